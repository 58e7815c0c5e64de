// A sum by warp shuffles, against OpenMP's reduction.
import { sumInto } from "../../examples/warp-sum/sum.ts";
import { ONE_WAY, powerOfTwo, queued, smallWholeFloats, workload } from "../workload.ts";

function plainSum(total: Float32Array, values: Float32Array): void {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  total[0] = sum;
}

export const warpSum = workload({
  title: (n) => `Sum by warp shuffles, ${powerOfTwo(n)} f32`,
  sizes: { usual: 2 ** 25, quick: 2 ** 12 },
  target: { over: "c", ratio: 0.5 },
  tolerance: 0,
  indexes: true,
  input: smallWholeFloats,
  output: () => new Float32Array(1),
  warpweft(queue, input) {
    const [total, values] = [queue.device.alloc("f32", 1), queue.device.from(input)];
    return queued(
      queue,
      () => sumInto(queue, total, values),
      () => queue.read(total),
    );
  },
  native: {
    source: "warp-sum",
    prototype: "void sum(void *, void *, int)",
    arguments: (values) => [values, values.length],
    ways: { c: ONE_WAY, ispc: ONE_WAY },
  },
  javaScript: plainSum,
});
