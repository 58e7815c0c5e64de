/**
 * Dead-code elimination: drops the statements, block results and carried values on which no effect or branch depends.
 *
 *     a = load x[i]; b = a * 2; store y[i], a   =>   a = load x[i]; store y[i], a
 */

import { Liveness } from "../analysis/use-def.ts";
import { isRemovable } from "../effects.ts";
import type { Label, Operand, Statement, Variable } from "../nodes.ts";
import { forEachStatement, operandsOf } from "../walk.ts";

/** `kept` are read after the body. */
export function removeDeadCode(
  body: readonly Statement[],
  kept: readonly Operand[] = [],
  mayRemove = isRemovable,
): Statement[] {
  const resultsAt = new Map<Label, readonly Variable[]>();
  const liveness = new Liveness<Operand>();
  liveness.keep(kept);
  forEachStatement(body, (statement) => {
    if (statement.kind === "compute" && mayRemove(statement)) {
      liveness.feed(statement.result, statement.operands);
    } else if (statement.kind === "block") {
      resultsAt.set(statement.label, statement.results);
    } else if (statement.kind === "exit") {
      for (const [n, result] of (resultsAt.get(statement.label) ?? []).entries())
        liveness.feed(result, [statement.values[n]]);
    } else if ("carried" in statement) {
      for (const { variable, initial, next } of statement.carried) liveness.feed(variable, [initial, next]);
      if (statement.kind === "loop") return;
      for (const [n, result] of statement.results.entries()) liveness.feed(result, [statement.carried[n].variable]);
      liveness.keep([...statement.begin, ...statement.end]);
    } else if ("result" in statement && mayRemove(statement)) {
      liveness.feed(statement.result, operandsOf(statement));
    } else {
      liveness.keep(operandsOf(statement));
    }
  });
  const live = liveness.solve();

  function pruneList(list: readonly Statement[]): Statement[] {
    const left: Statement[] = [];
    for (const old of list) {
      if (old.kind === "compute" || "result" in old) {
        if (live.has(old.result) || !mayRemove(old)) left.push(old);
        continue;
      }
      const pruned = prune(old);
      if (pruned.kind !== "if" || pruned.whenTrue.length + pruned.whenFalse.length > 0) left.push(pruned);
    }
    return left;
  }

  function prune(statement: Statement): Statement {
    switch (statement.kind) {
      case "if":
        return { ...statement, whenTrue: pruneList(statement.whenTrue), whenFalse: pruneList(statement.whenFalse) };
      case "block": {
        const results = statement.results.filter((result) => live.has(result));
        return { ...statement, results, body: pruneList(statement.body) };
      }
      case "exit": {
        const results = resultsAt.get(statement.label) ?? [];
        return { ...statement, values: statement.values.filter((_, n) => live.has(results[n])) };
      }
      case "loop":
      case "distribute": {
        const isKept = (_: unknown, n: number): boolean => live.has(statement.carried[n].variable);
        const loop = { ...statement, carried: statement.carried.filter(isKept), body: pruneList(statement.body) };
        return loop.kind === "loop" ? loop : { ...loop, results: loop.results.filter(isKept) };
      }
      default:
        return statement;
    }
  }
  return pruneList(body);
}
