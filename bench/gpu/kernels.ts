import { kernel, readonlyView, view } from "warpweft";
import { Body, SOFTENING, TILE, Vector } from "../../examples/nbody/gravity.ts";

/** The example's tiled kernel as CUDA's programmers write it: with the hardware's `rsqrt`, and no division. */
export const gravityByRsqrt = kernel(
  [view(Vector), readonlyView(Body)],
  (acc, accelerations, bodies) => {
    const tile = acc.shared(Body, TILE);
    const [thread, i] = [acc.threadIdx.x, acc.globalIdx.x];
    const body = bodies[Math.min(i, bodies.length - 1)];
    const total = { x: 0, y: 0, z: 0 };
    for (let start = 0; start < bodies.length; start += TILE) {
      const count = Math.min(TILE, bodies.length - start);
      if (thread < count) tile[thread] = bodies[start + thread];
      acc.syncBlock();
      for (let j = 0; j < count; j++) {
        const { x, y, z, mass } = tile[j];
        const [dx, dy, dz] = [x - body.x, y - body.y, z - body.z];
        const strength = mass * acc.math.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING) ** 3;
        total.x += dx * strength;
        total.y += dy * strength;
        total.z += dz * strength;
      }
      acc.syncBlock();
    }
    if (i < bodies.length) accelerations[i] = total;
  },
  { math: "fast" },
);
