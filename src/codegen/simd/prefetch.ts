// A loop that a whole block steps through reads a short piece in each turn, which no processor's prefetcher follows.
import { Builder } from "../../ir/builder.ts";
import type { Loop, Operand, Statement } from "../../ir/nodes.ts";
import { mapBodies } from "../../ir/rewrite.ts";
import { constant } from "../../ir/types.ts";
import { someStatement } from "../../ir/walk.ts";
import { definitionsOf, stepOf } from "./origins.ts";

const TURNS_AHEAD = 4;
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

export function markLoadsAhead(body: readonly Statement[]): Statement[] {
  return body.flatMap((old) => {
    const statement = mapBodies(old, markLoadsAhead);
    const isBlockWide = statement.kind === "loop" && someStatement(statement.body, ({ kind }) => kind === "barrier");
    return isBlockWide ? withLoadsAhead(statement) : statement;
  });
}
