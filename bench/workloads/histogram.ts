// Bytes into 256 bins, against a table for each thread in C.
import { histogram } from "warpweft";
import { fillRandom, ONE_WAY, powerOfTwo, queued, workload } from "../workload.ts";

function plainHistogram(counts: Uint32Array, values: Uint8Array): void {
  counts.fill(0);
  for (let i = 0; i < values.length; i++) counts[values[i]]++;
}

export const byteHistogram = workload({
  title: (n) => `Histogram, ${powerOfTwo(n)} u8`,
  sizes: { usual: 2 ** 25, quick: 2 ** 12 },
  target: { over: "c", ratio: 0.7 },
  tolerance: 0,
  input: (n) => fillRandom(new Uint8Array(n), 0, 256),
  output: () => new Uint32Array(256),
  warpweft(queue, input) {
    const [counts, values] = [queue.device.alloc("u32", 256), queue.device.from(input)];
    return queued(
      queue,
      () => histogram(queue, counts, values, { min: 0, max: 255 }),
      () => queue.read(counts),
    );
  },
  native: {
    source: "histogram",
    prototype: "void histogram(void *, void *, int)",
    arguments: (values) => [values, values.length],
    ways: { c: ONE_WAY, ispc: [[], ["TABLE_FOR_EACH_LANE"]] },
  },
  javaScript: plainHistogram,
});
