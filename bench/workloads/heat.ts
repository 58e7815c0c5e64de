// One step of a five-point stencil.
import { heatStep } from "../../examples/heat/step.ts";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

const RATE = 0.2;

function plainStep(next: Float64Array, u: Float64Array, size: number): void {
  for (let y = 1; y < size - 1; y++) {
    for (let i = y * size + 1; i < (y + 1) * size - 1; i++) {
      next[i] = u[i] + RATE * (u[i - size] + u[i - 1] + u[i + 1] + u[i + size] - 4 * u[i]);
    }
  }
}

export const heat: Workload = ({ device, queue, quick }) => {
  const size = quick ? 64 : 4096;
  const data = fillRandom(new Float64Array(size * size));
  const out = new Float64Array(size * size);
  const [current, next] = [device.from(data, [size, size]), device.alloc("f64", [size, size])];
  const inC = cFunction("workloads/heat.c", "void heat_step(void *, void *, long, double)");
  const input = cArray(data);

  return {
    size: `${size}² f64`,
    tolerance: 1e-14,
    peers: [
      warpweftPeer(
        queue,
        () => heatStep(queue, next, current, RATE),
        () => queue.read(next),
      ),
      openMpPeer(out, (result) => inC(result, input, size, RATE)),
      javaScriptPeer(out, () => plainStep(out, data, size)),
    ],
  };
};
