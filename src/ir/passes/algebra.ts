/**
 * Algebraic simplification, a step of `simplify`.
 *
 *     (i + 2) - 3   =>   i + -1          x / 4.0   =>   x * 0.25          !(a < b)   =>   b <= a, for integers
 */

import { type DefinitionOf, dividendOfExact } from "../analysis/use-def.ts";
import type { Compute, Constant, Operand, Scalar } from "../nodes.ts";
import { COMMUTATIVE, evaluator, type Operation } from "../operations.ts";
import { coerce, constant, isFloat, isInteger } from "../types.ts";

/** What a computation comes down to: a value that exists already, or a simpler computation. */
export type Reduction = Operand | Pick<Compute, "operation" | "operands">;

const OPPOSITES: Partial<Record<Operation, Operation>> = { eq: "ne", ne: "eq", lt: "le", le: "lt" };

const isConstant = (operand: Operand): operand is Constant => operand.kind === "constant";
const is = (operand: Operand, value: Scalar): boolean =>
  isConstant(operand) && Object.is(operand.value, coerce(operand.type, value));

/** Whether dividing by it is the same as multiplying by its reciprocal. */
export function hasExactReciprocal(divisor: number): boolean {
  const exponent = Math.round(Math.log2(Math.abs(divisor)));
  return Math.abs(exponent) < 120 && Math.abs(divisor) === 2 ** exponent;
}

function reduceSelect([condition, a, b]: readonly Operand[], definitionOf: DefinitionOf): Reduction | undefined {
  if (isConstant(condition)) return condition.value ? a : b;
  if (a === b) return a;
  const inner = definitionOf(condition);
  if (inner?.operation === "not") return { operation: "select", operands: [inner.operands[0], b, a] };
  if (isInteger(a.type) && (inner?.operation === "lt" || inner?.operation === "le")) {
    const [lesser, greater] = inner.operands;
    if (a === lesser && b === greater) return { operation: "min", operands: inner.operands };
    if (a === greater && b === lesser) return { operation: "max", operands: inner.operands };
  }
  if (a.type !== "bool") return undefined;
  if (b === condition || is(b, false)) return { operation: "and", operands: [condition, a] };
  if (a === condition || is(a, true)) return { operation: "or", operands: [condition, b] };
  return is(a, false) && is(b, true) ? { operation: "not", operands: [condition] } : undefined;
}

function reduceInteger(
  operation: Operation,
  a: Operand,
  b: Constant,
  definitionOf: DefinitionOf,
): Reduction | undefined {
  if (is(b, 0)) {
    if (["add", "sub", "or", "xor", "shl", "shr"].includes(operation)) return a;
    if (["mul", "and", "div", "rem"].includes(operation)) return b;
  }
  if (is(b, 1) && (operation === "mul" || operation === "div")) return a;
  if (is(b, -1) && operation === "and") return a;
  if (operation === "sub") return { operation: "add", operands: [a, constant(b.type, -(b.value as number))] };
  const inner = definitionOf(a);
  if (operation === "add" && inner?.operation === "add" && isConstant(inner.operands[1])) {
    const sum = constant(b.type, (inner.operands[1].value as number) + (b.value as number));
    return { operation, operands: [inner.operands[0], sum] };
  }
  return undefined;
}

/** One step of simplification that changes no result, not even a float's last bit. */
export function reduce(statement: Compute, definitionOf: DefinitionOf): Reduction | undefined {
  const { operation, operands, result } = statement;
  const [a, b] = operands;
  const { type } = operands[operands.length - 1];
  if (operands.every(isConstant)) {
    const value = evaluator(operation, type, result.type)(...operands.map((operand) => operand.value));
    // A constant cannot hold the payload of a NaN.
    return operation === "bitcast" && Number.isNaN(value) ? undefined : constant(result.type, value);
  }
  if (COMMUTATIVE.has(operation) && isConstant(a)) return { operation, operands: [b, a] };
  switch (operation) {
    case "select":
      return reduceSelect(operands, definitionOf);
    case "convert":
    case "wrap":
    case "bitcast": {
      if (type === result.type) return a;
      if (isInteger(type) && isInteger(result.type) && operation !== "convert")
        return { operation: "convert", operands };
      const inner = definitionOf(a);
      const undoes =
        operation === "bitcast" && inner?.operation === "bitcast" && inner.operands[0].type === result.type;
      return undoes ? inner.operands[0] : undefined;
    }
    case "not": {
      const inner = definitionOf(a);
      if (inner?.operation === "not") return inner.operands[0];
      const opposite = inner && OPPOSITES[inner.operation];
      if (!opposite || (isFloat(inner.operands[0].type) && opposite !== "eq" && opposite !== "ne")) return undefined;
      return { operation: opposite, operands: inner.operands.toReversed() };
    }
  }
  const dividend = isInteger(type) && dividendOfExact(statement, definitionOf);
  if (dividend) return { operation, operands: [dividend, b] };
  if (operands.length !== 2 || !isConstant(b)) return undefined;
  if (isInteger(type)) return reduceInteger(operation, a, b, definitionOf);
  if (operation === "and") return b.value ? a : b;
  if (operation === "or") return b.value ? b : a;
  if ((operation === "mul" && is(b, 1)) || (operation === "add" && is(b, -0))) return a;
  if ((operation === "min" && is(b, Infinity)) || (operation === "max" && is(b, -Infinity))) return a;
  if (operation === "div" && hasExactReciprocal(Number(b.value))) {
    return { operation: "mul", operands: [a, constant(type, 1 / Number(b.value))] };
  }
  return undefined;
}
