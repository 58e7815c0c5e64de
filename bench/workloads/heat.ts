// One step of a five-point stencil.
import { heatStep } from "../../examples/heat/step.ts";
import { CACHED_OR_STREAMING, fillRandom, ONE_WAY, queued, workload } from "../workload.ts";

export const RATE = 0.2;

function plainStep(next: Float64Array, u: Float64Array, size: number): void {
  for (let y = 1; y < size - 1; y++) {
    for (let i = y * size + 1; i < (y + 1) * size - 1; i++) {
      next[i] = u[i] + RATE * (u[i - size] + u[i - 1] + u[i + 1] + u[i + size] - 4 * u[i]);
    }
  }
}

export const heat = workload({
  title: (size) => `Heat equation by stencil, ${size}² f64`,
  sizes: { usual: 4096, quick: 128 },
  target: { over: "c", ratio: 1 },
  tolerance: 1e-14,
  indexes: true,
  input: (size) => ({ size, grid: fillRandom(new Float64Array(size * size)) }),
  output: (size) => new Float64Array(size * size),
  warpweft(queue, { size, grid }) {
    const [current, next] = [queue.device.from(grid, [size, size]), queue.device.alloc("f64", [size, size])];
    return queued(
      queue,
      () => heatStep(queue, next, current, RATE),
      () => queue.read(next),
    );
  },
  native: {
    source: "heat",
    prototype: "void heat_step(void *, void *, long, double)",
    arguments: ({ size, grid }) => [grid, size, RATE],
    ways: { c: ONE_WAY, ispc: CACHED_OR_STREAMING },
  },
  javaScript: (out, { size, grid }) => plainStep(out, grid, size),
});
