// Bytes into 256 bins, against a table for each thread in C.
import { histogram } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

function plainHistogram(counts: Uint32Array, values: Uint8ClampedArray): void {
  counts.fill(0);
  for (let i = 0; i < values.length; i++) counts[values[i]]++;
}

export const byteHistogram: Workload = ({ device, queue, quick }) => {
  const n = quick ? 2 ** 12 : 2 ** 25;
  const data = new Uint8ClampedArray(n).map(() => Math.floor(256 * Math.random()));
  const out = new Uint32Array(256);
  const [counts, values] = [device.alloc("u32", 256), device.from(new Uint8Array(data.buffer))];
  const inC = cFunction("workloads/histogram.c", "void histogram(void *, void *, int)");
  const input = cArray(data);

  return {
    size: `2^${Math.log2(n)} u8`,
    tolerance: 0,
    peers: [
      warpweftPeer(
        queue,
        () => histogram(queue, counts, values, { min: 0, max: 255 }),
        () => queue.read(counts),
      ),
      openMpPeer(out, (result) => inC(result, input, n)),
      javaScriptPeer(out, () => plainHistogram(out, data)),
    ],
  };
};
