// Pure operations. The common ones have loops of their own, for speed; the rest call their row of `OPERATIONS`.
import type { Compute } from "../ir/nodes.ts";
import { COMPARISONS, evaluator, OPERATIONS, type Operation } from "../ir/operations.ts";
import { isBigint, isFloat } from "../ir/types.ts";
import type { Step } from "./machine.ts";
import { move, type Register } from "./registers.ts";
import type { Translation } from "./translation.ts";

const ARITHMETIC: readonly Operation[] = ["add", "sub", "mul", "div", "neg", "abs"];
const BITWISE: readonly Operation[] = ["and", "or", "xor", "shl", "shr"];

function arithmetic(operation: Operation, a: number, b: number): number {
  switch (operation) {
    case "add":
      return a + b;
    case "mul":
      return a * b;
    case "sub":
      return a - b;
    case "div":
      return a / b;
    case "neg":
      return -a;
    default:
      return Math.abs(a);
  }
}

/** The typed array wraps or rounds. Only a product of integers needs more. */
function arithmeticOf(
  operation: Operation,
  { values: result, type }: Register,
  { values: a }: Register,
  { values: b }: Register,
): Step {
  const wraps = operation === "mul" && !isFloat(type);
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++)
      result[ids[n]] = wraps ? Math.imul(a[ids[n]], b[ids[n]]) : arithmetic(operation, a[ids[n]], b[ids[n]]);
  };
}

function bitwise(
  operation: Operation,
  { words: result }: Register,
  { words: a, type }: Register,
  { words: b }: Register,
): Step {
  const signed = type === "i32";
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const thread = ids[n];
      const x = a[thread];
      const y = b[thread];
      if (operation === "and") result[thread] = x & y;
      else if (operation === "or") result[thread] = x | y;
      else if (operation === "xor") result[thread] = x ^ y;
      else if (operation === "shl") result[thread] = x << y;
      else result[thread] = signed ? x >> y : x >>> y;
    }
  };
}

function comparison(
  operation: Operation,
  { words: result }: Register,
  { values: a }: Register,
  { values: b }: Register,
): Step {
  const whenLess = Number(operation !== "eq");
  const whenEqual = Number(operation === "eq" || operation === "le");
  const otherwise = Number(operation === "ne");
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const x = a[ids[n]];
      const y = b[ids[n]];
      result[ids[n]] = x < y ? whenLess : x === y ? whenEqual : otherwise;
    }
  };
}

function select(result: Register, [{ words: condition }, a, b]: readonly Register[]): Step {
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) result.copy(ids[n], condition[ids[n]] ? a : b, ids[n]);
  };
}

function numberConversion({ values: result }: Register, { values: from }: Register): Step {
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) result[ids[n]] = from[ids[n]];
  };
}

function byMeaning(operation: Operation, result: Register, operands: readonly Register[]): Step {
  const [{ values: a, type }, { values: b } = operands[0], { values: c } = operands[0]] = operands;
  const { values } = result;
  // The typed array does the wrapping and rounding, unless bigints take part.
  const meaning = (
    isBigint(type) || isBigint(result.type) || operation === "saturate"
      ? evaluator(operation, type, result.type)
      : OPERATIONS[operation].meaning(type, result.type)
  ) as (...values: number[]) => number;
  const arity = operands.length;
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const t = ids[n];
      values[t] = arity === 1 ? meaning(a[t]) : arity === 2 ? meaning(a[t], b[t]) : meaning(a[t], b[t], c[t]);
    }
  };
}

export function compute({ registers }: Translation, statement: Compute): Step {
  const { operation } = statement;
  const operands = statement.operands.map((operand) => registers.of(operand));
  const [a, b = a] = operands;
  const result = registers.define(statement.result);
  if (operation === "select") return select(result, operands);
  if (operation === "bitcast") return move(result, a);
  if (isBigint(a.type) || isBigint(result.type)) return byMeaning(operation, result, operands);
  if (operation === "convert" || operation === "wrap") return numberConversion(result, a);
  if (COMPARISONS.has(operation)) return comparison(operation, result, a, b);
  if (BITWISE.includes(operation)) return bitwise(operation, result, a, b);
  return ARITHMETIC.includes(operation)
    ? arithmeticOf(operation, result, a, b)
    : byMeaning(operation, result, operands);
}
