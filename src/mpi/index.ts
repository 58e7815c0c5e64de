// The entry point warpweft/mpi. Only under a launcher does it load anything that needs Node or an MPI library.
import { UsageError } from "../core/errors.ts";
import type { World } from "./api.ts";
import { findLauncher } from "./launcher.ts";
import { OpenWorld } from "./world.ts";

export type { Part, Reduction, SplitOptions, World } from "./api.ts";

let alone: OpenWorld | undefined;
let launched: Promise<OpenWorld> | undefined;

/**
 * Joins the other processes that `mpirun`, `mpiexec` or `srun` has started, or without a launcher gives a world of one.
 * Devices that are opened afterwards share the host's GPUs and cores with its other ranks. Calling it again gives the
 * same world.
 *
 * @example
 * const world = await openWorld();
 * const device = await openDevice();
 * const queue = device.createQueue();
 * const count = device.from(Int32Array.of(1));
 * world.allReduce(queue, count, "add");
 * console.log(await queue.read(count)); // The world's size
 * await world.close();
 */
export async function openWorld(): Promise<World> {
  const launcher = findLauncher(globalThis.process?.env ?? {});
  if (!launcher) {
    if (!alone || OpenWorld.isClosed(alone)) alone = new OpenWorld();
    return alone;
  }
  launched ??= import("./native/job.ts").then(async ({ joinJob }) => new OpenWorld(await joinJob(launcher)));
  const world = await launched;
  if (!OpenWorld.isClosed(world)) return world;
  throw new UsageError(
    "world-closed",
    "The world has been closed, and MPI starts only once in a process. Close it last.",
  );
}
