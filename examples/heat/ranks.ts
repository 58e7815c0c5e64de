// The heat equation on several ranks: mpirun -np 3 node --import tsx examples/heat/ranks.ts [--size N]
import { createView, openDevice } from "warpweft";
import { openWorld } from "warpweft/mpi";
import { commandLine, milliseconds } from "../support.ts";
import { fingerprint, Slab, stepAmongRanks } from "./slab.ts";
import { Wave } from "./wave.ts";

// The world comes first, so that the device is this rank's share of the machine.
const world = await openWorld();
const device = await openDevice();
const wave = new Wave(commandLine(device, { usual: 256, debug: 24 }).size);
const { points, steps } = wave;

const inner = [points - 2, points] as const;
const part = world.split(inner);
const slab = new Slab(device, wave.rows(part.offset[0], part.shape[0] + 2), points);

const time = await milliseconds(async () => {
  for (let step = 0; step < steps; step++) stepAmongRanks(world, part, slab);
  await slab.queue.wait();
});

const result = world.rank === 0 ? new Float64Array(inner[0] * points) : undefined;
world.gather(slab.queue, result && createView(result, inner), slab.ownRows, 0);
await slab.queue.wait();

if (result) {
  console.log(`${steps} steps on ${points} x ${points} points in ${time.toFixed(0)} ms, compiling included`);
  console.log(`Ranks: ${world.size}. The first has ${device.backend}, ${device.name}`);
  console.log(`Fingerprint: ${fingerprint(result)}`);
  wave.check(result, 1);
}
await world.close();
