// A dot product, as a reduction over a map.
import { map, reduce } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, WARPWEFT, type Workload } from "../workload.ts";

function plainDot(total: Float32Array, x: Float32Array, y: Float32Array): void {
  let sum = 0;
  for (let i = 0; i < x.length; i++) sum += x[i] * y[i];
  total[0] = sum;
}

export const dot: Workload = ({ device, queue, quick }) => {
  const n = quick ? 2 ** 12 : 2 ** 25;
  // Small whole numbers add up exactly in any order, so that a single lost value shows.
  const data = [0, 1].map(() => fillRandom(new Float32Array(n), -4.5, 4.5).map(Math.round));
  const out = new Float32Array(1);
  const [x, y] = data.map((array) => device.from(array));
  const inC = cFunction("workloads/dot.c", "void dot(void *, void *, void *, int)");
  const inputs = data.map(cArray);

  let total = Number.NaN;
  async function run(): Promise<void> {
    const products = map((a, b) => a * b, x, y);
    total = await reduce(queue, products, (a, b) => a + b, 0);
  }

  return {
    size: `2^${Math.log2(n)} f32`,
    tolerance: 0,
    peers: [
      { name: WARPWEFT, run, result: () => [total] },
      openMpPeer(out, (result) => inC(result, ...inputs, n)),
      javaScriptPeer(out, () => plainDot(out, data[0], data[1])),
    ],
  };
};
