// What an author of a library exports. tsc can write its declarations only if the package names every inferred type.
import {
  type Acc,
  type complex64,
  helper,
  type KernelView,
  map,
  type Queue,
  type ReadonlyKernelView,
  type ReadonlyView,
  reduce,
  stencil,
  withAcc,
} from "warpweft";

export const newTile = helper((acc: Acc) => acc.shared("f32", [4, 4]));
export const firstCell = helper((grid: KernelView<"f32", 2>) => grid[0]!.select(0, 0));
export const rowOf = helper((cube: ReadonlyKernelView<"i32", 3>) => cube[0]![0]!);
export const cellOf = helper((row: ReadonlyKernelView<"i32">) => row.select(0, 0));
export const noise = withAcc((acc, seed) => acc.random(seed, 0).uniform());
export const slope = stencil((u) => u.at(1) - u.at(0));
export const doubled = (values: ReadonlyView<"f32">) => map((value) => 2 * value, values);
export const read = (queue: Queue, values: ReadonlyView<"f16">) => queue.read(values);
export const total = (queue: Queue, values: ReadonlyView<typeof complex64>) =>
  reduce(queue, values, (a, b) => a.add(b), { re: 0, im: 0 });
