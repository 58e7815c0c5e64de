// Invariance: what a region, such as a loop's body, computes alike every time, and so may be computed before it.

import type { Builder } from "../builder.ts";
import { containsEffect, Effect, type Effects, hasEffect, hasOnly, isPure } from "../effects.ts";
import { memoised } from "../maps.ts";
import type { Loop, Memory, Operand, Statement } from "../nodes.ts";
import { inline } from "../rewrite.ts";
import { escapesOf, isWritten, operandsOf, resultsOf, someStatement } from "../walk.ts";
import { definitionsOf, freeVariablesOf } from "./use-def.ts";

/** For moving code out of a region, in order. The nodes may be statements or instructions. */
export interface Invariance<Node, Value> {
  isInvariant(value: Value): boolean;
  /** Whether the node reads only invariants. If so it counts as moved, so the caller must have weighed its effects. */
  takeOut(node: Node): boolean;
}

/** `defined` are all the values that the region sets. */
export function analyseInvariance<Node, Value>(
  defined: Iterable<Value>,
  readsOf: (node: Node) => readonly Value[],
  writesOf: (node: Node) => readonly Value[],
): Invariance<Node, Value> {
  const changing = new Set(defined);
  const isInvariant = (value: Value): boolean => !changing.has(value);
  function takeOut(node: Node): boolean {
    if (!readsOf(node).every(isInvariant)) return false;
    for (const value of writesOf(node)) changing.delete(value);
    return true;
  }
  return { isInvariant, takeOut };
}

export const invarianceIn = (region: readonly Statement[]): Invariance<Statement, Operand> =>
  analyseInvariance<Statement, Operand>(definitionsOf(region).keys(), operandsOf, resultsOf);

/**
 * For working out one value before a region, which stays as it is. Adds a copy of a pure statement or block to `build`
 * and gives the copy's results, if `before` has a value there for all that it reads, and it has none of `excluded`.
 */
export function hoistCopy(
  build: Builder,
  statement: Statement,
  before: (operand: Operand) => Operand | undefined,
  excluded: Effects = 0,
): readonly Operand[] | undefined {
  if (statement.kind === "compute") {
    const operands = statement.operands.map(before);
    if (!operands.every((operand) => operand !== undefined)) return undefined;
    const result = { ...statement.result };
    build.add([{ ...statement, result, operands }]);
    return [result];
  }
  const body = [statement];
  if (someStatement(body, (one) => !hasOnly(one, Effect.branches) || hasEffect(one, excluded))) return undefined;
  if (statement.kind === "position") return [build.position(statement.of, statement.axis)];
  const parameters = freeVariablesOf(body);
  const values = parameters.map(before);
  if (escapesOf(body).size > 0 || !values.every((value) => value !== undefined)) return undefined;
  return inline(build, { parameters, body, results: resultsOf(statement) }, values);
}

/** Gives a value as `build` computes it before the region, if operations alone make it from what is known there. */
export function hoistingFrom(build: Builder, region: readonly Statement[]): (operand: Operand) => Operand | undefined {
  const inside = definitionsOf(region);
  const before = memoised((operand: Operand): Operand | undefined => {
    const definition = inside.get(operand);
    if (!definition) return operand;
    return definition.kind === "compute" ? hoistCopy(build, definition, before)?.[0] : undefined;
  });
  return before;
}

/** The start of the first turn, as far as later turns would only repeat it. */
export function repeatedStartOf(loop: Loop, isAliased: boolean): Statement[] {
  const invariance = invarianceIn([loop]);
  const mayChange = (memory: Memory): boolean =>
    containsEffect(loop.body, Effect.synchronises) ||
    (isAliased || memory.space !== "argument"
      ? containsEffect(loop.body, Effect.writes)
      : isWritten(loop.body, memory));
  const repeats = (one: Statement): boolean =>
    one.kind === "load" ? !mayChange(one.place.memory) : hasOnly(one, Effect.faults);
  const start: Statement[] = [];
  for (const statement of loop.body) {
    if (repeats(statement) && invariance.takeOut(statement)) start.push(statement);
    else if (!isPure(statement)) break;
  }
  return start;
}
