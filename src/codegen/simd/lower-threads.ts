import type { Builder } from "../../ir/builder.ts";
import type { Dim3, Operand, Position, Program, Shuffle, Statement } from "../../ir/nodes.ts";
import { rewrite } from "../../ir/rewrite.ts";
import { constant, isBigint, variable } from "../../ir/types.ts";
import { laneOf, type WarpLayout, warpStartOf } from "./layout.ts";
import { lowerDistribute } from "./lower-distribute.ts";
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

/** The lane that a shuffle reads, which is the caller's own where the rules say so. */
function sourceLane(build: Builder, { mode, selector, width }: Shuffle, layout: WarpLayout): Operand {
  const lane = laneOf(build, layout);
  const last = build.compute("sub", width, 1);
  const place = build.compute("and", lane, last);
  if (mode === "index")
    return build.compute("or", build.compute("xor", lane, place), build.compute("and", selector, last));
  if (mode === "xor") {
    const partner = build.compute("xor", lane, build.compute("and", selector, layout.width - 1));
    return build.compute("select", build.compute("le", partner, build.compute("or", lane, last)), partner, lane);
  }
  const room = mode === "up" ? place : build.compute("sub", last, place);
  const fits = build.compute("le", build.cast("convert", "u32", selector), build.cast("convert", "u32", room));
  return build.compute("select", fits, build.compute(mode === "up" ? "sub" : "add", lane, selector), lane);
}

/** Any shuffle as reads of 32-bit values from a given lane. */
function lowerShuffle(build: Builder, shuffle: Shuffle, layout: WarpLayout): Operand {
  const selector = sourceLane(build, shuffle, layout);
  function read(value: Operand): Operand {
    const { type } = value;
    if (type === "bool") return build.compute("ne", read(build.cast("convert", "i32", value)), 0);
    if (type === "f64") return build.cast("bitcast", type, read(build.cast("bitcast", "u64", value)));
    if (isBigint(type)) {
      const half = (word: Operand): Operand => build.cast("convert", type, read(build.cast("convert", "u32", word)));
      return build.compute("or", build.compute("shl", half(build.compute("shr", value, 32)), 32), half(value));
    }
    const result = variable(type);
    build.add([{ ...shuffle, result, value, selector, mode: "index", width: constant("i32", layout.width) }]);
    return result;
  }
  return read(shuffle.value);
}

/** Expresses thread indices, shuffles and the loops that share out work through the warp's index and the lane alone. */
export function lowerThreads(program: Program, given: Omit<Setting, "program" | "uniform">): Statement[] {
  const { layout } = given;
  const setting = { ...given, program, uniform: uniformValuesOf(program) };
  return rewrite(program.body, (statement, build) => {
    if (statement.kind === "distribute") return lowerDistribute(build, statement, setting);
    if (statement.kind === "shuffle")
      return [layout.width === 1 ? statement.value : lowerShuffle(build, statement, layout)];
    if (statement.kind !== "position") return undefined;
    if (statement.of === "lane") return [laneOf(build, layout)];
    return statement.of === "threadIdx" ? [threadIndex(build, statement, program.blockDim, layout)] : undefined;
  });
}
