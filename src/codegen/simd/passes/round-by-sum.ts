/**
 * `Math.round` takes five operations, as `floor(x + 0.5)` errs just below a half. A half less its last bit errs only
 * at -0.5 and in the sign of zero. Neither shows in a pixel's value, which is never negative or is clamped at 0.
 *
 *     max(min(round x, 255), 0)   =>   max(min(floor(x + 0.49999999999999994), 255), 0)
 */
import { mayBe } from "../../../ir/analysis/float-intervals.ts";
import { Trait } from "../../../ir/analysis/intervals.ts";
import type { Subject } from "../../../ir/analysis/ranges.ts";
import { computationOf, definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Operand, Statement } from "../../../ir/nodes.ts";
import { rewrite } from "../../../ir/rewrite.ts";
import { countUses, forEachStatement } from "../../../ir/walk.ts";
import { operandIntervals } from "../../lower/float-to-integer.ts";

/** The values of which it does not matter whether they are -1 or -0, as their only use raises both to 0 or more. */
function raisedToZero(body: readonly Statement[]): Set<Operand> {
  const [definitions, uses, raised] = [definitionsOf(body), countUses(body), new Set<Operand>()];
  function follow(value: Operand): void {
    if (uses.get(value) !== 1) return;
    raised.add(value);
    const made = computationOf(value, definitions);
    const isToWord = made?.result.type === "i32" && (made.operation === "wrap" || made.operation === "saturate");
    if (isToWord || made?.operation === "min") made.operands.forEach(follow);
  }
  forEachStatement(body, (one) => {
    if (one.kind !== "compute" || one.operation !== "max") return;
    const [value, bound] = one.operands;
    if (bound.kind === "constant" && Number(bound.value) >= 0 && !Object.is(bound.value, -0)) follow(value);
  });
  return raised;
}

export function roundBySum(program: Subject): readonly Statement[] {
  const { body } = program;
  const intervals = operandIntervals(program, ({ operation }) => operation === "round");
  if (intervals.size === 0) return body;
  const raised = raisedToZero(body);
  return rewrite(body, (one, build) => {
    const interval = one.kind === "compute" && intervals.get(one.result)?.[0];
    if (!interval || (!raised.has(one.result) && !(interval[0] >= 0 && !mayBe(interval, Trait.negativeZero))))
      return undefined;
    const nearlyHalf = 0.5 - (one.result.type === "f32" ? 2 ** -25 : 2 ** -54);
    return [build.compute("floor", build.compute("add", one.operands[0], nearlyHalf))];
  });
}
