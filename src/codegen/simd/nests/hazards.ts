/**
 * Run-time dependence tests. Where only a launch can tell whether a turn uses another's store, the loop goes in lanes
 * for as far as none can, then takes a few turns one by one, and asks again.
 *
 *     for (j < n) d[i][j] = min(d[i][j], d[i][k] + d[k][j])   =>   in lanes up to k; a few in order; in lanes up to n
 */
import { type CountedLoop, countedLoopOf } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Loop, Operand, Place, Statement } from "../../../ir/nodes.ts";
import { inline } from "../../../ir/rewrite.ts";
import { constant } from "../../../ir/types.ts";
import { MOST_LANES } from "../layout.ts";
import type { Hazard } from "./independence.ts";
import { inStretches } from "./stretches.ts";

/** Enough to pay for the test, where it fails every time. */
const TURNS_IN_ORDER = 8;
const NO_LIMIT = constant("u32", 2 ** 32 - 1);

/** For how many turns from `start` on the two accesses stay out of each other's way, as a `u32`. */
function roomFor(build: Builder, { counter, turn }: CountedLoop, hazard: Hazard, start: Operand): Operand {
  const indicesOf = ({ indices }: Place): readonly Operand[] => {
    const body = backwardSlice(indices, definitionsOf(turn), () => true);
    return inline(build, { parameters: [counter.variable], body, results: indices }, [start]);
  };
  const [stored, other] = [hazard.store, hazard.other].map(indicesOf);
  const gap = build.cast("convert", "u32", build.compute("sub", other.at(-1)!, stored.at(-1)!));
  const meets: Operand[] = stored.slice(0, -1).map((index, axis) => build.compute("eq", index, other[axis]));
  if (hazard.moves) {
    const isNear = build.compute("lt", build.compute("add", gap, MOST_LANES), 2 * MOST_LANES);
    meets.push(isNear, build.compute("ne", gap, 0));
  }
  const room = hazard.moves ? constant("u32", 0) : gap;
  return meets.reduce((limit, holds) => build.compute("select", holds, limit, NO_LIMIT), room);
}

/** What stands for a counted loop that is to run in lanes. */
export function aroundHazards(build: Builder, loop: Loop, hazards: readonly Hazard[]): readonly Statement[] {
  const counted = countedLoopOf(loop)!;
  return build.collect(() =>
    inStretches(build, loop, counted, (held, start, take) => {
      const rooms = hazards.map((hazard) => roomFor(build, counted, hazard, start));
      const room = rooms.reduce((a, b) => build.compute("min", a, b));
      return take(take(held, room, { inLanes: true }), constant("u32", TURNS_IN_ORDER));
    }),
  );
}
