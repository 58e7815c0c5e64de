// A rank's program: runs every case on each device that is named. "a,b" gives a to even ranks and b to odd ones.
import { openDevice } from "warpweft";
import { openWorld } from "warpweft/mpi";
import { CASES, CASES_OF_SEVERAL, contextOf } from "./cases.ts";

const world = await openWorld();
let passed = 0;
for (const names of process.argv.slice(2).map((list) => list.split(","))) {
  const device = await openDevice(names[world.rank % names.length]);
  for (const [name, run] of Object.entries({ ...CASES, ...CASES_OF_SEVERAL })) {
    const context = contextOf(world, device);
    try {
      await run(context);
      await context.queue.wait();
    } catch (cause) {
      throw new Error(`On ${device.backend}: ${name}`, { cause });
    }
    passed++;
  }
  await device.close();
}
await world.close();
console.log(`${world.rank} of ${world.size}: ${passed}`);
