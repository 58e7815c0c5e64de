import { openDevice } from "warpweft";
import { openWorld } from "warpweft/mpi";

const world = await openWorld();
const device = await openDevice();
const queue = device.createQueue();

const { shape, before, after } = world.split([8, 6]);
const grid = device.alloc("f32", shape);
grid.rank satisfies 2;
world.exchange(queue, grid.select(0, 1).asReadonly(), before[0], grid.select(0, 0), after[0]);
world.gather(queue, world.rank === 0 ? device.alloc("f32", [8, 6]) : null, grid.asReadonly(), 0);

// @ts-expect-error: a receive writes
world.receive(queue, grid.asReadonly(), 0);
// @ts-expect-error: so does allReduce
world.allReduce(queue, grid.asReadonly(), "add");
// @ts-expect-error: there is no such operation
world.allReduce(queue, grid, "sum");
// @ts-expect-error: the element types differ
world.gather(queue, device.alloc("f64", [8, 6]), grid, 0);
