/**
 * Without `f64`, a quotient of whole numbers is exact only where it is rounded at once. So a rounding of a choice among
 * quotients moves into the arms.
 *
 *     Math.floor(c ? a / 3 : 7)   =>   c ? Math.floor(a / 3) : Math.floor(7)
 */
import { computationOf, definitionsOf, inputsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Compute, Label, Operand, Statement, Variable } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { variable } from "../types.ts";
import { forEachStatement } from "../walk.ts";
import { ROUNDINGS } from "./representation.ts";

/** A further result of a block: its result at `position`, rounded. */
interface Rounded {
  readonly rounding: Compute;
  readonly position: number;
  readonly result: Variable;
}

export function roundBeforeMerges(body: readonly Statement[]): readonly Statement[] {
  const definitions = definitionsOf(body);
  const isQuotient = (value: Operand): boolean => computationOf(value, definitions)?.operation === "div";
  const addedTo = memoised<Label, Rounded[]>(() => []);
  const moved = new Map<Operand, Variable | Compute>();
  forEachStatement(body, (rounding) => {
    if (rounding.kind !== "compute" || !ROUNDINGS.has(rounding.operation) || rounding.result.type !== "f64") return;
    const [merged] = rounding.operands;
    const merge = definitions.get(merged);
    if (!merge || !inputsOf(merge, merged).some(isQuotient)) return;
    if (merge.kind === "compute" && merge.operation === "select") moved.set(rounding.result, merge);
    if (merge.kind !== "block") return;
    const result = variable("f64");
    addedTo(merge.label).push({ rounding, result, position: merge.results.indexOf(merged as Variable) });
    moved.set(rounding.result, result);
  });
  if (moved.size === 0) return body;

  const now = new Map<Operand, readonly Operand[]>();
  return rewrite(body, (one, build) => {
    if (one.kind === "exit") {
      const more = addedTo(one.label).map(({ rounding, position }) =>
        build.compute(rounding.operation, one.values[position]),
      );
      build.add([{ ...one, values: [...one.values, ...more] }]);
      return [];
    }
    if (one.kind === "block") {
      build.add([{ ...one, results: [...one.results, ...addedTo(one.label).map(({ result }) => result)] }]);
      return one.results;
    }
    if (one.kind !== "compute") return undefined;
    // A choice may itself read a rounding that has been replaced.
    if (one.operation === "select") now.set(one.result, one.operands);
    const source = moved.get(one.result);
    if (source?.kind !== "compute") return source && [source];
    const [condition, ...arms] = now.get(source.result)!;
    return [build.compute("select", condition, ...arms.map((arm) => build.compute(one.operation, arm)))];
  });
}
