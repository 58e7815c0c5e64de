// A matrix product in shared tiles, against the loops in i, k, j order.
import { multiply } from "../../examples/matmul/multiply.ts";
import { plainMultiply } from "../../examples/matmul/plain.ts";
import { fillRandom, ONE_WAY, queued, workload } from "../workload.ts";

export const matmul = workload({
  title: (size) => `Matrix product in shared tiles, ${size}² f32`,
  sizes: { usual: 1024, quick: 48 },
  target: { over: "c", ratio: 1 },
  tolerance: 1e-5,
  indexes: true,
  input(size) {
    const [left, right] = [0, 1].map(() => fillRandom(new Float32Array(size * size)));
    return { size, left, right };
  },
  output: (size) => new Float32Array(size * size),
  warpweft(queue, { size, left, right }) {
    const [a, b] = [left, right].map((array) => queue.device.from(array, [size, size]));
    const c = queue.device.alloc("f32", [size, size]);
    return queued(
      queue,
      () => multiply(queue, c, a, b),
      () => queue.read(c),
    );
  },
  native: {
    source: "matmul",
    prototype: "void multiply(void *, void *, void *, long)",
    arguments: ({ size, left, right }) => [left, right, size],
    ways: { c: ONE_WAY, ispc: ONE_WAY },
  },
  javaScript: (out, { size, left, right }) => plainMultiply(out, left, right, size),
});
