// Tests for an edge, such as `x + dx < 0 || x + dx >= width`, and how they come out away from it. It proves nothing.
import { numbering } from "../maps.ts";
import type { Compute, Operand, Statement } from "../nodes.ts";
import { forEachStatement } from "../walk.ts";
import { keyOfTerms, sum, wrappingFormsOf } from "./affine.ts";
import { type Definitions, dependsOn } from "./use-def.ts";

/** The widest window's radius. */
const NEAR = 16;
/** One guard around a whole turn costs less than sending the rows that it skips to the code for edges. */
const LEAST_BRANCHES = 3;

interface Test {
  readonly comparison: Compute;
  /** It holds if the index is great. */
  readonly isRising: boolean;
  /** What the index is compared with, but for a small constant. It is empty at the lower edge. */
  readonly bound: string;
}

/** For a body that branches on many such tests. `isFar` tells the values that range over the whole problem. */
export function usualOutcomesIn(
  body: readonly Statement[],
  definitions: Definitions,
  isFar: (operand: Operand) => boolean,
): ReadonlyMap<Operand, boolean> {
  const [formOf, number] = [wrappingFormsOf(definitions), numbering()];
  const tests = new Map<Operand, Test[]>();
  const certain = new Map<Operand, boolean>();
  const conditions: Operand[] = [];
  forEachStatement(body, (one) => {
    if (one.kind === "if") conditions.push(one.condition);
    if (one.kind !== "compute" || one.operands[0].type !== "i32") return;
    if (one.operation !== "lt" && one.operation !== "le") return;
    const gap = sum(formOf(one.operands[1]), formOf(one.operands[0]), -1);
    // Only a wrap could make it come out otherwise.
    if (gap.terms.size === 0) certain.set(one.result, gap.offset >= Number(one.operation === "lt"));
    const [index, ...others] = [...gap.terms.keys()].filter(isFar);
    if (!index || others.length > 0) return;
    const sign = Math.sign(gap.terms.get(index)!);
    const rest = new Map([...gap.terms].flatMap(([atom, count]) => (atom === index ? [] : [[atom, sign * count]])));
    const bound = keyOfTerms({ terms: rest, offset: 0 }, number) + (Math.abs(gap.offset) > NEAR ? " far" : "");
    tests.set(index, [...(tests.get(index) ?? []), { comparison: one, isRising: sign > 0, bound }]);
  });

  const outcomes = new Map<Operand, boolean>();
  for (const all of tests.values()) {
    const bounds = new Set(all.map(({ bound }) => bound));
    // With any other bound, the middle of the data may lie on either side.
    if (!bounds.has("") || bounds.size > 2) continue;
    for (const { comparison, isRising, bound } of all) outcomes.set(comparison.result, isRising === (bound === ""));
  }
  const isForEdge = dependsOn(definitions, (operand) => outcomes.has(operand));
  return conditions.filter(isForEdge).length >= LEAST_BRANCHES ? new Map([...certain, ...outcomes]) : certain;
}
