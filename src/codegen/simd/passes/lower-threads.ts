/**
 * Expresses thread indices, shuffles and the loops that share out work through the warp's index and the lane alone.
 *
 *     t = threadIdx.x                =>   t = warpIndex * width + lane
 *     for i of elements(n) { … }     =>   a loop over this warp's run of the range, with i = position + lane
 */
import type { Builder } from "../../../ir/builder.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Dim3, Operand, Position, Program, Statement } from "../../../ir/nodes.ts";
import { rewrite } from "../../../ir/rewrite.ts";
import { constant } from "../../../ir/types.ts";
import { lowerShuffle } from "../../lower/shuffle.ts";
import type { WarpLayout } from "../../vector-ir/instructions.ts";
import { laneOf, warpStartOf } from "../layout.ts";
import { lowerDistribute } from "./lower-distribute.ts";
import type { Plan } from "./turns.ts";
import { type Setting, uniformValuesOf } from "./turns.ts";

function threadIndex(build: Builder, { axis }: Position, blockDim: Dim3, layout: WarpLayout): Operand {
  if (blockDim[axis] === 1) return constant("i32", 0);
  const [start, lane] = [warpStartOf(build, layout), laneOf(build, layout)];
  if (blockDim[axis] === layout.threads) return build.compute("add", start, lane);
  const staysInRow = blockDim[0] % layout.width === 0;
  const linear = build.cast("convert", "u32", staysInRow ? start : build.compute("add", start, lane));
  const below = blockDim.slice(0, axis).reduce((product, size) => product * size, 1);
  const index = build.cast("convert", "i32", build.compute("rem", build.compute("div", linear, below), blockDim[axis]));
  return staysInRow && axis === 0 ? build.compute("add", index, lane) : index;
}

export function lowerThreads(program: Program, plan: Plan): Statement[] {
  const { layout } = plan;
  const setting: Setting = { ...plan, program, uniformIn: memoised(uniformValuesOf) };
  return rewrite(program.body, (statement, build) => {
    if (statement.kind === "distribute") {
      return lowerDistribute(build, statement, setting);
    }
    if (statement.kind === "shuffle") return [lowerShuffle(build, statement, layout.width, true)];
    if (statement.kind !== "position") return undefined;
    if (statement.of === "lane") return [laneOf(build, layout)];
    return statement.of === "threadIdx" ? [threadIndex(build, statement, program.blockDim, layout)] : undefined;
  });
}
