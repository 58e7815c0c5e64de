import type { Label, Operand, Statement, Variable } from "../ir/nodes.ts";
import { bodiesOf, forEachStatement, operandsOf, resultsOf } from "../ir/walk.ts";

/**
 * For each statement, the variables of its own list that nothing after it reads. Reusing their registers keeps a
 * long kernel's memory small. The next values of a loop are listed under the loop.
 */
export function findLastUses(body: readonly Statement[]): Map<Statement, Variable[]> {
  const depths = new Map<Operand, number>();
  const lastUses = new Map<Operand, Statement>();
  const path: Statement[] = [];

  function visit(statements: readonly Statement[]): void {
    for (const statement of statements) {
      const depth = path.push(statement) - 1;
      for (const inner of bodiesOf(statement)) visit(inner);
      for (const operand of operandsOf(statement)) {
        const home = depths.get(operand);
        if (home !== undefined) lastUses.set(operand, path[Math.min(home, depth)]);
      }
      for (const result of resultsOf(statement)) {
        depths.set(result, depth);
        lastUses.set(result, statement);
      }
      path.pop();
    }
  }
  visit(body);

  const dying = new Map<Statement, Variable[]>();
  for (const [variable, statement] of lastUses) {
    if (!dying.has(statement)) dying.set(statement, []);
    dying.get(statement)?.push(variable as Variable);
  }
  return dying;
}

/**
 * The values that can change what the kernel does. The sanitizer minds only these: `const p = particles[j]` loads
 * every field, and one that is never used may well be another thread's to write.
 */
export function findNeeded(body: readonly Statement[]): Set<Operand> {
  const inputs = new Map<Operand, Operand[]>();
  const blockResults = new Map<Label, readonly Variable[]>();
  const needed = new Set<Operand>();
  const feed = (variable: Variable, operands: readonly Operand[]): void => {
    if (!inputs.has(variable)) inputs.set(variable, []);
    inputs.get(variable)?.push(...operands);
  };
  const need = (operands: readonly Operand[]): void => {
    for (const operand of operands) needed.add(operand);
  };

  forEachStatement(body, (statement) => {
    switch (statement.kind) {
      case "compute":
      case "shuffle":
      case "warpVote":
      case "warpCombine":
        return feed(statement.result, operandsOf(statement));
      case "block":
        return void blockResults.set(statement.label, statement.results);
      case "exit":
        for (const [n, result] of (blockResults.get(statement.label) ?? []).entries()) {
          feed(result, [statement.values[n]]);
        }
        return;
      case "loop":
      case "distribute":
        for (const [n, { variable, initial, next }] of statement.carried.entries()) {
          feed(variable, [initial, next]);
          if (statement.kind === "distribute") feed(statement.results[n], [variable]);
        }
        return need(statement.kind === "distribute" ? [...statement.begin, ...statement.end] : []);
      default:
        return need(operandsOf(statement));
    }
  });
  // A set's iterator also visits what is added on the way.
  for (const operand of needed) need(inputs.get(operand) ?? []);
  return needed;
}
