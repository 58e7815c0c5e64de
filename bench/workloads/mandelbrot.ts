// A loop that neighbouring threads leave at different times.
import { ONE_WAY, queued, workload } from "../workload.ts";
import { draw, escapeTime } from "./mandelbrot-kernel.ts";

const LIMIT = 256;

function plainDraw(counts: Int32Array, size: number, limit: number, left: number, top: number, step: number): void {
  for (let y = 0; y < size; y++) {
    for (let x = 0; x < size; x++) counts[y * size + x] = escapeTime(left + x * step, top + y * step, limit);
  }
}

export const mandelbrot = workload({
  title: (size) => `Mandelbrot, ${size}², ${LIMIT} steps`,
  sizes: { usual: 1024, quick: 128 },
  target: { over: "c", ratio: 7 },
  tolerance: 0,
  // Orbits at the rim of the set are chaotic, and JavaScript follows them in f64.
  outliers: 0.005,
  indexes: true,
  input(size) {
    const step = 3 / size;
    return { size, window: [LIMIT, -2 + step * Math.random(), -1.5 + step * Math.random(), step] as const };
  },
  output: (size) => new Int32Array(size * size),
  warpweft(queue, { size, window }) {
    const counts = queue.device.alloc("i32", [size, size]);
    return queued(
      queue,
      () => queue.launch(draw, { elements: counts.shape }, counts, ...window),
      () => queue.read(counts),
    );
  },
  native: {
    source: "mandelbrot",
    prototype: "void mandelbrot(void *, int, int, float, float, float)",
    arguments: ({ size, window }) => [size, ...window],
    ways: { c: ONE_WAY, ispc: ONE_WAY },
  },
  javaScript: (out, { size, window }) => plainDraw(out, size, ...window),
});
