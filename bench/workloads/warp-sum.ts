// A sum by warp shuffles, against OpenMP's reduction.
import { sumInto } from "../../examples/warp-sum/sum.ts";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

function plainSum(total: Float32Array, values: Float32Array): void {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  total[0] = sum;
}

export const warpSum: Workload = ({ device, queue, quick }) => {
  const n = quick ? 2 ** 12 : 2 ** 25;
  // Small whole numbers add up exactly in any order, so that a single lost value shows.
  const data = fillRandom(new Float32Array(n), -4.5, 4.5).map(Math.round);
  const out = new Float32Array(1);
  const [total, values] = [device.alloc("f32", 1), device.from(data)];
  const inC = cFunction("workloads/warp-sum.c", "void sum(void *, void *, int)");
  const input = cArray(data);

  return {
    size: `2^${Math.log2(n)} f32`,
    tolerance: 0,
    peers: [
      warpweftPeer(
        queue,
        () => sumInto(queue, total, values),
        () => queue.read(total),
      ),
      openMpPeer(out, (result) => inC(result, input, n)),
      javaScriptPeer(out, () => plainSum(out, data)),
    ],
  };
};
