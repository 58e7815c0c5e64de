/**
 * Each lane goes along a row of its own, as it must where a turn waits for the last. In place of a gather in every
 * turn, a square of the rows is loaded and transposed now and then. The order of all arithmetic stays.
 *
 *     for (k < n) h = f(h, a[i + lane][k])
 *       =>   for (k < n) { if (k % width == 0) t = transpose of a[i + r][k + lane]; h = f(h, t[k % width]) }
 */
import type { ScalarType } from "../../../core/element-types.ts";
import { type Counter, countedLoopOf, hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf, freeVariablesOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect } from "../../../ir/effects.ts";
import type { ArrayMemory, Load, Loop, Operand, Place, Routine, Statement, Variable } from "../../../ir/nodes.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { constant, sameOperand } from "../../../ir/types.ts";
import { escapesOf, isWritten, operandsOf } from "../../../ir/walk.ts";
import { crosses, type Strides } from "./strides.ts";
import { transposed } from "./transpose.ts";

/** An inner loop that all lanes run alike. */
export interface RowWalk {
  readonly loop: Loop;
  readonly counter: Counter;
  /** Each with what gives its value, from the lanes' index and the counter. */
  readonly loads: ReadonlyMap<Load, Routine>;
}

/** Each is written out for every lane. */
const MOST_LOADS = 3;

/** A load may be made early unless it follows a statement that `mayFail`. The views must not overlap. */
function rowWalksOf(
  turn: readonly Statement[],
  index: Variable,
  along: (index: Operand) => Strides,
  mayFail: (statement: Statement) => boolean,
): RowWalk[] {
  const definitions = definitionsOf(turn);
  const sliceOf = (one: Statement): Statement[] => [...backwardSlice(operandsOf(one), definitions, () => true), one];
  const walks: RowWalk[] = [];
  let room = MOST_LOADS;
  for (const block of turn) {
    if (escapesOf([block]).size > 0) break;
    const loop = block.kind === "block" ? block.body.find((one) => containsEffect([one], Effect.branches)) : undefined;
    const counted = loop?.kind === "loop" && !hasInnerLoop(loop.body) ? countedLoopOf(loop) : undefined;
    if (loop?.kind !== "loop" || !counted?.counter.rises || !sameOperand(counted.counter.step, constant("i32", 1)))
      continue;
    const { counter } = counted;
    const bounds = [counter.initial, counter.limit];
    const inputs = [...bounds, ...backwardSlice(bounds, definitions, () => true).flatMap(operandsOf)];
    if (inputs.some((one) => one === index || (definitions.get(one)?.kind ?? "compute") !== "compute")) continue;
    const loads = new Map<Load, Routine>();
    for (const load of counted.turn) {
      if (mayFail(load) || room === 0) break;
      if (load.kind !== "load" || load.place.memory.space !== "argument" || isWritten(turn, load.place.memory))
        continue;
      const body = sliceOf(load);
      const isKnown = freeVariablesOf(body).every((free) => free === counter.variable || !definitions.has(free));
      if (!isKnown || !crosses(load.place, along(index), along(counter.variable))) continue;
      loads.set(load, { parameters: [index, counter.variable], body, results: [load.result] });
      room--;
    }
    if (loads.size > 0) walks.push({ loop, counter, loads });
  }
  return walks;
}

/** The loop's body for the lanes from `left` on, which must all be on. */
function bodyInSquares({ loop, counter, loads }: RowWalk, left: Operand, width: number): Statement[] {
  const { variable: at, initial, limit, reachesLimit } = counter;
  return loop.body.flatMap((load) => {
    const routine = load.kind === "load" && loads.get(load);
    if (!routine) return load;
    const build = new Builder(load.site);
    const [element, lane] = [load.result.type as ScalarType, build.position("lane")];
    const { name } = load.place.memory;
    // The last square ends with the row, so it starts in the lower half.
    const memory: ArrayMemory = { space: "local", name, element, shape: [2 * width], unzeroed: true };
    const cell = (step: Operand): Place => ({
      memory,
      indices: [build.compute("add", step, width)],
      type: element,
      offset: 0,
    });
    const keep = (step: Operand, value: Operand): [] => {
      build.add([{ kind: "store", site: load.site, place: cell(step), value }]);
      return [];
    };
    const stepsTo = (from: Operand): Operand => build.cast("convert", "u32", build.compute("sub", limit, from));
    const lastStep = width - Number(reachesLimit);
    function transpose(): void {
      const back = build.compute(
        "sub",
        build.cast("convert", "i32", build.compute("min", stepsTo(at), lastStep)),
        lastStep,
      );
      const columns = build.compute("add", build.compute("add", at, back), lane);
      const rows = Array.from(
        { length: width },
        (_, n) => inline(build, routine as Routine, [build.compute("add", left, n), columns])[0],
      );
      for (const [n, value] of transposed(build, rows).entries()) keep(build.compute("add", back, n), value);
    }
    function gather(): void {
      const turns = build.compute("add", build.compute("sub", limit, at), Number(reachesLimit));
      const own = build.compute("add", left, lane);
      build.count(constant("i32", 0), turns, [], (step) =>
        keep(step, inline(build, routine as Routine, [own, build.compute("add", at, step)])[0]),
      );
    }
    const step = build.compute("and", build.compute("sub", at, initial), width - 1);
    build.if(build.compute("eq", step, 0), () => {
      const isLong = build.compute("le", lastStep, stepsTo(initial));
      build.if(isLong, transpose, true);
      build.if(build.compute("not", isLong), gather, false);
    });
    const place = cell(step);
    return [...build.statements, { ...load, place }];
  });
}

function withRowsInSquares(
  turn: readonly Statement[],
  walks: readonly RowWalk[],
  left: Operand,
  width: number,
): Statement[] {
  const visit = (one: Statement): Statement => {
    const walk = walks.find(({ loop }) => loop === one);
    return walk ? { ...walk.loop, body: bodyInSquares(walk, left, width) } : mapBodies(one, (list) => list.map(visit));
  };
  return turn.map(visit);
}

export const ROW_SQUARES = { rowWalksOf, withRowsInSquares };
