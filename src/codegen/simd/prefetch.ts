// Hints at what a loop will read next.
import { sizeOf } from "../../core/element-types.ts";
import { Builder } from "../../ir/builder.ts";
import type { Loop, Memory, Operand, Statement } from "../../ir/nodes.ts";
import { mapBodies } from "../../ir/rewrite.ts";
import { constant } from "../../ir/types.ts";
import { bodiesOf, countStatements, someStatement } from "../../ir/walk.ts";
import type { Interior } from "./interior/index.ts";
import { definitionsOf, stepOf } from "./origins.ts";

const TURNS_AHEAD = 4;
const BYTES_AHEAD = 4096;
const LEAST_STATEMENTS = 20;
const STILL = constant("i32", 0);

function withLoadsAhead(loop: Loop): Statement[] {
  const build = new Builder(loop.site);
  const inside = definitionsOf([loop]);
  const remembered = (find: (operand: Operand) => Operand | undefined) => {
    const known = new Map<Operand, Operand | undefined>();
    return (operand: Operand): Operand | undefined =>
      (known.has(operand) ? known : known.set(operand, find(operand))).get(operand);
  };

  /** The value, computed before the loop, if it is the same in every turn. */
  const fixed = remembered((operand) => {
    const definition = inside.get(operand);
    if (definition?.kind === "position") return build.position(definition.of, definition.axis);
    if (definition?.kind !== "compute") return definition ? undefined : operand;
    const operands = definition.operands.map(fixed);
    if (!operands.every((one) => one !== undefined)) return undefined;
    const result = { ...definition.result };
    build.add([{ ...definition, result, operands }]);
    return result;
  });

  /** What each turn adds to the value. */
  const rate = remembered((operand): Operand | undefined => {
    const definition = inside.get(operand);
    if (operand.type !== "i32") return undefined;
    if (fixed(operand)) return STILL;
    const step = definition === loop && stepOf(loop, operand, inside);
    if (step) return fixed(step);
    if (definition?.kind !== "compute") return undefined;
    const { operation, operands } = definition;
    const [a, b] = fixed(operands[0]) ? operands.toReversed() : operands;
    const terms =
      operation === "mul"
        ? [rate(a), fixed(b)]
        : operation === "add" || operation === "sub"
          ? operands.map(rate)
          : [undefined];
    return terms.every((term) => term !== undefined) ? build.compute(operation, ...terms) : undefined;
  });

  const mark = (list: readonly Statement[]): Statement[] =>
    list.map((statement) => {
      if (statement.kind !== "load") return "carried" in statement ? statement : mapBodies(statement, mark);
      const rates = statement.place.memory.space === "argument" ? statement.place.indices.map(rate) : [];
      if (rates.every((one) => one === STILL) || !rates.every((one) => one !== undefined)) return statement;
      return { ...statement, ahead: rates.map((one) => build.compute("mul", one, TURNS_AHEAD)) };
    });
  const marked = { ...loop, body: mark(loop.body) };
  return [...build.statements, marked];
}

/** A loop that a whole block steps through reads a short piece in each turn, which no prefetcher follows. */
export function markLoadsAhead(body: readonly Statement[]): Statement[] {
  return body.flatMap((old) => {
    const statement = mapBodies(old, markLoadsAhead);
    const isBlockWide = statement.kind === "loop" && someStatement(statement.body, ({ kind }) => kind === "barrier");
    return isBlockWide ? withLoadsAhead(statement) : statement;
  });
}

/** With much to do in a turn, a core looks too few turns ahead to keep its memory busy. Each row needs only one hint. */
export function markRowsAhead(body: readonly Statement[], interior: Interior, large: ReadonlySet<Memory>): void {
  const rows = new Set<string>();
  function visit(statement: Statement): void {
    if (!("carried" in statement)) for (const inner of bodiesOf(statement)) inner.forEach(visit);
    const row = statement.kind === "load" && large.has(statement.place.memory) && interior.rowOf(statement.place);
    if (!row || rows.has(row)) return;
    rows.add(row);
    const { indices, memory } = statement.place;
    const elements = constant("i32", BYTES_AHEAD / sizeOf(memory.element));
    interior.replace(statement, {
      ...statement,
      ahead: indices.map((_, axis) => (axis === indices.length - 1 ? elements : STILL)),
    });
  }
  if (countStatements(body) >= LEAST_STATEMENTS) body.forEach(visit);
}
