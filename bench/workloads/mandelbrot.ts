// A loop that neighbouring threads leave at different times.
import { cFunction, openMpPeer } from "../openmp.ts";
import { javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";
import { draw, escapeTime } from "./mandelbrot-kernel.ts";

const LIMIT = 256;

function plainDraw(counts: Int32Array, size: number, limit: number, left: number, top: number, step: number): void {
  for (let y = 0; y < size; y++) {
    for (let x = 0; x < size; x++) counts[y * size + x] = escapeTime(left + x * step, top + y * step, limit);
  }
}

export const mandelbrot: Workload = ({ device, queue, quick }) => {
  const size = quick ? 128 : 1024;
  const step = 3 / size;
  const window = [LIMIT, -2 + step * Math.random(), -1.5 + step * Math.random(), step] as const;
  const out = new Int32Array(size * size);
  const counts = device.alloc("i32", [size, size]);
  const inC = cFunction("workloads/mandelbrot.c", "void mandelbrot(void *, int, int, float, float, float)");

  return {
    size: `${size}², ${LIMIT} steps`,
    tolerance: 0,
    // Orbits at the rim of the set are chaotic, and JavaScript follows them in f64.
    outliers: 0.005,
    peers: [
      warpweftPeer(
        queue,
        () => queue.launch(draw, { elements: counts.shape }, counts, ...window),
        () => queue.read(counts),
      ),
      openMpPeer(out, (result) => inC(result, size, ...window)),
      javaScriptPeer(out, () => plainDraw(out, size, ...window)),
    ],
  };
};
