import { randomFloats } from "../support.ts";
import { SOFTENING } from "./gravity.ts";

/** Bodies in the unit cube, as x, y, z and mass in turn. Together they weigh about 1. */
export const randomBodies = (count: number): Float32Array =>
  randomFloats(4 * count).map((value, i) => (i % 4 === 3 ? (2 * value) / count : value));

export const asObjects = (bodies: Float32Array) =>
  Array.from({ length: bodies.length / 4 }, (_, i) => {
    const [x, y, z, mass] = bodies.subarray(4 * i);
    return { x, y, z, mass };
  });

/** The same sums in plain JavaScript. `accelerations` holds x, y and z in turn. */
export function plainGravity(accelerations: Float32Array, bodies: Float32Array): void {
  const softening = SOFTENING;
  for (let i = 0; i < bodies.length / 4; i++) {
    const x = bodies[4 * i];
    const y = bodies[4 * i + 1];
    const z = bodies[4 * i + 2];
    let ax = 0;
    let ay = 0;
    let az = 0;
    for (let j = 0; j < bodies.length; j += 4) {
      const dx = bodies[j] - x;
      const dy = bodies[j + 1] - y;
      const dz = bodies[j + 2] - z;
      const squared = dx * dx + dy * dy + dz * dz + softening;
      const strength = bodies[j + 3] / (squared * Math.sqrt(squared));
      ax += dx * strength;
      ay += dy * strength;
      az += dz * strength;
    }
    accelerations.set([ax, ay, az], 3 * i);
  }
}
