// Which roundings `math: "default"` keeps, since losing them would change a result by more than its last bits.
import type { Compute, Label, Memory, Operand, Statement } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { isFloat, isInteger, loadedType } from "../types.ts";
import { bodiesOf, escapesOf, forEachStatement, operandsOf, resultsOf, someStatement } from "../walk.ts";
import { computationOf, definitionsOf, Liveness, mergesOf } from "./use-def.ts";

/** A remainder has a whole quotient inside it. */
const TO_WHOLE: ReadonlySet<Operation> = new Set([
  ...(["floor", "ceil", "trunc", "round", "roundHalfEven", "roundHalfAway", "rem", "remainder"] as const),
]);

function givesInteger(statement: Statement): boolean {
  if (statement.kind === "exit") return statement.values.some(({ type }) => !isFloat(type));
  return (statement.kind === "store" || statement.kind === "atomic") && !isFloat(loadedType(statement.place.type));
}

/** All that is on the way to a whole number: by operations, merges and memory, or as the condition that picks one. */
export function sourcesOfWholeNumbers(body: readonly Statement[]): ReadonlySet<Operand | Memory> {
  const flow = new Liveness<Operand | Memory>();
  const resultsAt = new Map<Label, readonly Operand[]>();
  for (const [merged, values] of mergesOf(body)) flow.feed(merged, values);
  forEachStatement(body, (statement) => {
    const operands = operandsOf(statement);
    if (statement.kind === "if") {
      if (someStatement([statement], givesInteger)) flow.keep(operands);
      // A choice between floats may be rounded later.
      for (const label of escapesOf([statement]))
        for (const result of resultsAt.get(label)!) flow.feed(result, operands);
    } else if (statement.kind === "block") {
      resultsAt.set(statement.label, statement.results);
    } else if ("place" in statement) {
      flow.feed(statement.place.memory, operands);
      for (const result of resultsOf(statement)) flow.feed(result, [statement.place.memory]);
      if (givesInteger(statement)) flow.keep(operands);
    } else if (!("body" in statement)) {
      const isRounded = statement.kind === "compute" && TO_WHOLE.has(statement.operation);
      for (const result of resultsOf(statement)) {
        if (isRounded || isInteger(result.type)) flow.keep(operands);
        else flow.feed(result, operands);
      }
    }
  });
  return flow.solve();
}

/** The kinds of product among the terms of a sum, as bits. A `running` sum goes on from a loop's earlier turns. */
const Terms = { square: 1, negatedSquare: 2, other: 4, running: 8 };

const negated = (terms: number): number =>
  (terms & ~(Terms.square | Terms.negatedSquare)) |
  ((terms & Terms.square) << 1) |
  ((terms & Terms.negatedSquare) >> 1);

/**
 * The terms of sums that have two products or more, unless these are squares of one sign. If one product were rounded
 * and the other not, equal ones would not cancel. What is added to a loop's running value counts by itself.
 */
export function cancellingTerms(body: readonly Statement[]): ReadonlySet<Operand> {
  const [definitions, merges] = [definitionsOf(body), mergesOf(body)];
  const flow = new Liveness<Operand>();
  const found = new Map<Operand, number>();
  const termsIn = (operand: Operand): number => found.get(operand) ?? 0;

  function merge(result: Operand, values: readonly Operand[]): void {
    found.set(
      result,
      values.reduce((terms, value) => terms | termsIn(value), 0),
    );
    flow.feed(result, values);
  }

  function compute({ operation, operands, result }: Compute): void {
    if (operation === "mul") found.set(result, operands[0] === operands[1] ? Terms.square : Terms.other);
    else if (operation === "select" || operation === "convert" || operation === "abs") merge(result, operands);
    else if (operation === "neg" || operation === "add" || operation === "sub") {
      const [last, first = 0] = operands.map(termsIn).reverse();
      const second = operation === "add" ? last : negated(last);
      const terms = first | second;
      found.set(result, terms & Terms.running ? Terms.running : terms);
      if (terms & Terms.running) return;
      flow.feed(result, operands);
      if (first && second && terms !== Terms.square && terms !== Terms.negatedSquare) flow.keep(operands);
    }
  }

  function visit(statement: Statement): void {
    // Narrowing may have made one of the products an integer's.
    if (statement.kind === "compute") compute(statement);
    for (const { variable, next } of "carried" in statement ? statement.carried : []) {
      const holdsProduct = computationOf(next, definitions)?.operation === "mul";
      found.set(variable, holdsProduct ? Terms.other : Terms.running);
      if (holdsProduct) flow.feed(variable, [next]);
    }
    for (const list of bodiesOf(statement)) list.forEach(visit);
    if ("results" in statement) for (const result of statement.results) merge(result, merges.get(result)!);
  }
  body.forEach(visit);
  return flow.solve();
}
