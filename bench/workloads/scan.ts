// An inclusive prefix sum, against a serial loop in C.
import { scan } from "warpweft";
import { CACHED_OR_STREAMING, fillRandom, ONE_WAY, powerOfTwo, queued, workload } from "../workload.ts";

function plainScan(sums: Int32Array, values: Int32Array): void {
  let sum = 0;
  for (let i = 0; i < values.length; i++) {
    sum = (sum + values[i]) | 0;
    sums[i] = sum;
  }
}

export const prefixSum = workload({
  title: (n) => `Inclusive scan, ${powerOfTwo(n)} i32`,
  sizes: { usual: 2 ** 25, quick: 2 ** 18 },
  target: { over: "c", ratio: 1.2 },
  tolerance: 0,
  input: (n) => fillRandom(new Int32Array(n), -1000, 1000),
  output: (n) => new Int32Array(n),
  warpweft(queue, input) {
    const [sums, values] = [queue.device.alloc("i32", input.length), queue.device.from(input)];
    return queued(
      queue,
      () => scan(queue, sums, values, (a, b) => a + b, 0),
      () => queue.read(sums),
    );
  },
  native: {
    source: "scan",
    prototype: "void scan(void *, void *, int)",
    arguments: (values) => [values, values.length],
    ways: { c: ONE_WAY, ispc: CACHED_OR_STREAMING },
  },
  javaScript: plainScan,
});
