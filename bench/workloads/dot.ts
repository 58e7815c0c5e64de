// A dot product, as a reduction over a map.
import { map, reduce } from "warpweft";
import { ONE_WAY, powerOfTwo, smallWholeFloats, workload } from "../workload.ts";

function plainDot(total: Float32Array, x: Float32Array, y: Float32Array): void {
  let sum = 0;
  for (let i = 0; i < x.length; i++) sum += x[i] * y[i];
  total[0] = sum;
}

export const dot = workload({
  title: (n) => `Dot product by reduce and map, ${powerOfTwo(n)} f32`,
  sizes: { usual: 2 ** 25, quick: 2 ** 12 },
  target: { over: "c", ratio: 0.95 },
  tolerance: 0,
  input: (n) => [smallWholeFloats(n), smallWholeFloats(n)] as const,
  output: () => new Float32Array(1),
  warpweft(queue, input) {
    const [x, y] = input.map((array) => queue.device.from(array));
    let total = Number.NaN;
    async function run(): Promise<void> {
      const products = map((a, b) => a * b, x, y);
      total = await reduce(queue, products, (a, b) => a + b, 0);
    }
    return { run, result: () => [total] };
  },
  native: {
    source: "dot",
    prototype: "void dot(void *, void *, void *, int)",
    arguments: ([x, y]) => [x, y, x.length],
    ways: { c: ONE_WAY, ispc: ONE_WAY },
  },
  javaScript: (out, input) => plainDot(out, ...input),
});
