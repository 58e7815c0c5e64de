// The front end emits a block for every join and a value for every field, needed or not. This leaves those that are.

import { Effect, hasOnly } from "../../ir/effects.ts";
import type {
  Block,
  Distribute,
  Exit,
  Label,
  Loop,
  Memory,
  Operand,
  Routine,
  Statement,
  Variable,
} from "../../ir/nodes.ts";
import { removeDeadCode } from "../../ir/passes/dead-code.ts";
import { mapStatement } from "../../ir/rewrite.ts";
import { sameOperand } from "../../ir/types.ts";
import { bodiesOf, boundBy, fallsThrough, operandsOf, resultsOf } from "../../ir/walk.ts";

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

export type Code = Omit<Routine, "parameters">;

/** A warp operation stays even if nothing reads it, for `debug` to check. */
const onlyGivesValue = (statement: Statement): boolean => hasOnly(statement, Effect.reads);

/** Drops the exits to `label` that stand where control would go there anyway, and returns their number. */
function dropFinalExits(body: Statement[], label: Label): number {
  const last = body.at(-1);
  if (last?.kind === "if") {
    return dropFinalExits(last.whenTrue as Statement[], label) + dropFinalExits(last.whenFalse as Statement[], label);
  }
  if (last?.kind !== "exit" || last.label !== label) return 0;
  body.pop();
  return 1;
}

/** Makes each block as small as it can be, and drops those that are not needed. */
function shrinkBlocks(code: Code, beforeExit: ReadonlyMap<Statement, readonly Statement[]>): Code {
  const replaced = new Map<Operand, Operand>();
  const use = (operand: Operand): Operand => replaced.get(operand) ?? operand;
  const exits = new Map<Label, Mutable<Exit>[]>();
  /** The order in which variables were defined, which tells whether one is older than a block. */
  const order = new Map<Operand, number>();
  const define = (variables: readonly Variable[]): void => {
    for (const variable of variables) order.set(variable, order.size);
  };
  const put = (statement: Statement, out: Statement[]): void => {
    out.push(statement);
    define(resultsOf(statement));
  };

  function block(statement: Block, out: Statement[]): void {
    const { label, site } = statement;
    const arrivals: Mutable<Exit>[] = [];
    exits.set(label, arrivals);
    // What stands before the first exit to the block can stand before the block.
    let [start, opened] = [out.length, order.size];
    for (const inner of statement.body) {
      if (arrivals.length === 0) [start, opened] = [out.length, order.size];
      if (!visit(inner, out)) break;
    }
    while (start < out.length - 1 && onlyGivesValue(out[start])) {
      opened = (order.get(resultsOf(out[start++])[0]) as number) + 1;
    }
    const body = out.splice(start);
    const kept = statement.results.flatMap((result, n) => {
      const first = arrivals[0]?.values[n];
      const isSame = first && arrivals.every(({ values }) => sameOperand(values[n], first));
      if (!isSame || (order.get(first) ?? -1) >= opened) return [n];
      replaced.set(result, first);
      return [];
    });
    for (const exit of arrivals) exit.values = kept.map((n) => exit.values[n]);
    const results = kept.map((n) => statement.results[n]);

    const [only] = body;
    if (body.length === 1 && only.kind === "if" && arrivals.length === 2) {
      const [a, b] = arrivals;
      if (only.whenTrue[0] === a && only.whenFalse[0] === b) {
        for (const [n, result] of results.entries()) {
          const operands = [only.condition, a.values[n], b.values[n]];
          put({ kind: "compute", result, operation: "select", operands, site }, out);
        }
        return;
      }
    }
    if (results.length > 0 || dropFinalExits(body, label) < arrivals.length) put({ ...statement, results, body }, out);
    else for (const inner of body) out.push(inner);
  }

  /** A loop need not carry what it never changes, such as the selector of a choice in an object that it writes to. */
  function loop(statement: Loop | Distribute, out: Statement[]): void {
    const results = resultsOf(statement);
    const changes = statement.carried.map(({ variable, next }) => next !== variable);
    for (const [n, { variable, initial }] of statement.carried.entries()) {
      if (changes[n]) continue;
      replaced.set(variable, use(initial));
      if (results[n]) replaced.set(results[n], use(initial));
    }
    define(boundBy(statement));
    const body = list(statement.body);
    const carried = statement.carried
      .filter((_, n) => changes[n])
      .map((one) => ({ ...one, initial: use(one.initial), next: use(one.next) }));
    const more = statement.kind === "distribute" ? { results: results.filter((_, n) => changes[n]) } : {};
    put({ ...statement, ...more, carried, body }, out);
  }

  /** Returns whether control goes on after the statement. */
  function visit(original: Statement, out: Statement[]): boolean {
    for (const conversion of beforeExit.get(original) ?? []) visit(conversion, out);
    const isStale = replaced.size > 0 && operandsOf(original).some((operand) => replaced.has(operand));
    const statement = isStale ? mapStatement(original, use, (inner) => inner) : original;
    if (statement.kind === "block") block(statement, out);
    else if (statement.kind === "if") {
      out.push({ ...statement, whenTrue: list(statement.whenTrue), whenFalse: list(statement.whenFalse) });
    } else if (statement.kind === "exit") {
      const exit = { ...statement };
      exits.get(exit.label)?.push(exit);
      out.push(exit);
    } else if ("carried" in statement) loop(statement, out);
    else put(statement, out);
    return fallsThrough(out);
  }

  function list(body: readonly Statement[]): Statement[] {
    const out: Statement[] = [];
    for (const statement of body) if (!visit(statement, out)) break;
    return out;
  }

  return { body: list(code.body), results: code.results.map(use) };
}

const withoutDeadCode = ({ body, results }: Code): Code => ({
  body: removeDeadCode(body, results, onlyGivesValue),
  results,
});

/** A local array that is made in a branch may be used after it, and then needs a `clear` that all accesses can see. */
function clearEscapedLocals(code: Code): Code {
  const clears = new Map<Memory, Statement>();
  const visible = new Set<Memory>();
  const escaped = new Set<Statement>();
  const visit = (body: readonly Statement[]): void => {
    for (const statement of body) {
      if (statement.kind === "clear") {
        clears.set(statement.memory, statement);
        visible.add(statement.memory);
      }
      const clear = "place" in statement && !visible.has(statement.place.memory) && clears.get(statement.place.memory);
      if (clear) escaped.add(clear);
      bodiesOf(statement).forEach(visit);
    }
    for (const statement of body) if (statement.kind === "clear") visible.delete(statement.memory);
  };
  visit(code.body);
  return { ...code, body: [...Array.from(escaped, (clear) => ({ ...clear })), ...code.body] };
}

export function cleanUp(code: Code, beforeExit: ReadonlyMap<Statement, readonly Statement[]>): Code {
  // Each step makes work for the other: fewer results free a block, and fewer blocks free their conditions.
  const once = withoutDeadCode(shrinkBlocks(code, beforeExit));
  return clearEscapedLocals(withoutDeadCode(shrinkBlocks(once, new Map())));
}
