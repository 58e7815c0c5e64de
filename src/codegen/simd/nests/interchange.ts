/**
 * Loop interchange: where the innermost loop would gather and the one around it goes along the rows, they swap. Each
 * element still gets its updates in the same order.
 *
 *     for (k < m) for (j < n) c[j] += a[j][k]   =>   for (j < n) for (k < m) c[j] += a[j][k]
 */
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { type Counter, countedLoopOf, hasInnerLoop, stepsByOne } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect, hasOnly } from "../../../ir/effects.ts";
import type { Block, Loop, Operand, Place, Program, Statement } from "../../../ir/nodes.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { isWritten, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { hazardsOf, reductionsOf } from "./independence.ts";
import { placesIn } from "./planner.ts";
import { crosses, stridesIn } from "./strides.ts";

/** The loop of a block, if that only counts up by one. */
function plainLoopIn(block: Statement | undefined) {
  const [loop, ...others] = block?.kind === "block" ? block.body : [];
  const counted = loop?.kind === "loop" && loop.carried.length === 1 ? countedLoopOf(loop) : undefined;
  if (!counted?.counter.rises || others.length > 0 || counted.exit.label !== (block as Block).label) return undefined;
  const isPlain =
    counted.counter.variable.type === "i32" && stepsByOne(counted.counter) && counted.exit.values.length === 0;
  return isPlain ? { ...counted, loop: loop as Loop } : undefined;
}

/** For views that do not overlap. */
export function interchangeLoops(program: Program, facts: LaunchFacts): readonly Statement[] {
  if (!someStatement(program.body, (one) => one.kind === "loop" && hasInnerLoop(one.body))) return program.body;
  const definitions = definitionsOf(program.body);
  const along = stridesIn(program, facts, definitions);

  function swapped(block: Statement): Statement[] | undefined {
    const outer = plainLoopIn(block);
    const at = outer?.turn.findIndex((one) => hasInnerLoop([one])) ?? -1;
    const inner = plainLoopIn(outer?.turn[at]);
    if (!outer || !inner || hasInnerLoop(inner.turn)) return undefined;
    const [before, after] = [outer.turn.slice(0, at), outer.turn.slice(at + 1)];
    const isQuiet = (one: Statement): boolean => hasOnly(one, Effect.reads | Effect.faults);
    if (!before.every(isQuiet) || after.some(({ kind }) => kind !== "compute")) return undefined;

    const [k, j] = [outer.counter.variable, inner.counter.variable];
    const places = placesIn(inner.turn);
    const gathers = (across: Operand, down: Operand): boolean =>
      places.some((one) => crosses(one, along(across), along(down)));
    if (!gathers(j, k) || gathers(k, j)) return undefined;

    // What is written must be each column's own, and the same in every turn of the outer loop.
    const inside = definitionsOf([block]);
    const isUpdated = ({ memory }: Place): boolean => isWritten(inner.turn, memory);
    const staysPut = ({ indices }: Place): boolean =>
      [...indices, ...backwardSlice(indices, inside, () => true).flatMap(({ operands }) => operands)].every(
        (one) => one === j || (inside.get(one)?.kind ?? "compute") === "compute",
      );
    const reductions = reductionsOf(inner.loop, program.math);
    if (!reductions || hazardsOf(inner.loop, reductions, definitions, false)?.length !== 0) return undefined;
    if (someStatement(inner.turn, ({ kind }) => kind === "atomic")) return undefined;
    if (placesIn(before).some(isUpdated) || !places.filter(isUpdated).every(staysPut)) return undefined;

    const build = new Builder(block.site);
    const known = hoistingFrom(build, [block]);
    function rangeOf({ initial, limit, reachesLimit }: Counter): Operand[] {
      const [first, last] = [initial, limit].map(known);
      return first && last ? [first, build.compute("add", last, Number(reachesLimit))] : [];
    }
    const [[left, right], [top, bottom]] = [inner.counter, outer.counter].map(rangeOf);
    if (!left || !top) return undefined;
    const turn = {
      parameters: [k, j],
      body: [...outer.hoisted, ...before, ...inner.hoisted, ...inner.turn],
      results: [],
    };
    build.count(left, right, [], (column) => build.count(top, bottom, [], (row) => inline(build, turn, [row, column])));
    if (containsEffect(before, Effect.faults)) {
      // With no column, the outer loop's own checks are still made.
      const checks = { parameters: [k], body: [...outer.hoisted, ...before], results: [] };
      const isEmpty = build.compute("le", right, left);
      build.if(isEmpty, () => build.count(top, bottom, [], (row) => inline(build, checks, [row])), false);
    }
    return build.statements;
  }

  let hasChanged = false;
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => {
      const twin = swapped(one);
      hasChanged ||= twin !== undefined;
      return twin ?? mapBodies(one, visit);
    });
  const body = visit(program.body);
  return hasChanged ? body : program.body;
}
