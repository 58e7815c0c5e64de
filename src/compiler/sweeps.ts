// On a processor, runs a launch in the style of CUDA as a sweep, which goes along whole rows and not block by block.
import { I32_MAX } from "../ir/analysis/intervals.ts";
import { memoised } from "../ir/maps.ts";
import type { Axis, Dim3, Program, Scalar } from "../ir/nodes.ts";
import { overGlobalIndices } from "../ir/passes/global-indices.ts";

interface Grid {
  readonly program: Program;
  readonly gridDim: Dim3;
  readonly sweep: number | undefined;
  readonly scalars: readonly Scalar[];
}

/** A smaller block may be meant to have a core to itself, and a shorter row would leave lanes idle. */
const LEAST_THREADS = 32;
const AXES: readonly Axis[] = [2, 1, 0];

/** By the axes that a launch has, as a string of digits. */
const sweeps = new WeakMap<Program, (axes: string) => Program | undefined>();

/** The same launch, if it cannot be one. Otherwise it has more scalars, which follow from the grid alone. */
export function asSweep<T extends Grid>(launch: T): T {
  const { program, gridDim, sweep, scalars } = launch;
  const [x, y, z] = program.blockDim;
  if (sweep !== undefined || program.isInOrder || x * y * z < LEAST_THREADS) return launch;
  const extentOf = (axis: Axis): number => gridDim[axis] * program.blockDim[axis];
  const axes = AXES.filter((axis) => extentOf(axis) > 1);
  const extents = axes.map(extentOf);
  if (extents.at(-1)! < LEAST_THREADS || Math.max(...extents) > I32_MAX) return launch;
  if (!sweeps.has(program))
    sweeps.set(
      program,
      memoised((key: string) => overGlobalIndices(program, [...key].map(Number) as Axis[])),
    );
  const loop = sweeps.get(program)!(axes.join(""));
  if (!loop) return launch;
  return {
    ...launch,
    asked: launch,
    program: loop,
    gridDim: [1, 1, 1],
    sweep: extents.reduce((a, b) => a * b),
    scalars: [...scalars, ...extents],
  };
}
