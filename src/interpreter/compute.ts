// Pure operations. The common ones have loops of their own, for speed; the rest call their row of `OPERATIONS`.
import type { Site } from "../core/source.ts";
import type { Compute } from "../ir/nodes.ts";
import { evaluator, OPERATIONS, type Operation } from "../ir/operations.ts";
import { isBigint, isFloat } from "../ir/types.ts";
import type { Step } from "./machine.ts";
import { isInteger32, move, type Register } from "./registers.ts";
import { equalityChecks, overflowChecks } from "./sanitizer/overflow.ts";
import { sequence, type Translation } from "./translation.ts";

/** The operations whose result depends on more than an integer's low 32 bits, as a report names them. */
const EXACT_USES: Partial<Record<Operation, string>> = {
  div: "a division",
  rem: "a remainder",
  lt: "a comparison",
  le: "a comparison",
  min: "a minimum",
  max: "a maximum",
  abs: "an absolute value",
};

const ARITHMETIC: readonly Operation[] = ["add", "sub", "mul", "div", "neg", "abs"];
const BITWISE: readonly Operation[] = ["and", "or", "xor", "shl", "shr"];
const COMPARISONS: readonly Operation[] = ["lt", "le", "eq", "ne"];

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

function floatArithmetic(
  operation: Operation,
  { values: result }: Register,
  { values: a }: Register,
  { values: b }: Register,
): Step {
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) result[ids[n]] = arithmetic(operation, a[ids[n]], b[ids[n]]);
  };
}

/** Computes the wrapped value and, beside it, the one that JavaScript would. */
function integerArithmetic(operation: Operation, result: Register, a: Register, b: Register, site: Site): Step {
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const thread = ids[n];
      const x = a.values[thread];
      const y = b.values[thread];
      let exact = arithmetic(operation, x + a.excess[thread], y + b.excess[thread]);
      if (operation === "div") exact = y === 0 ? 0 : Math.trunc(exact);
      result.values[thread] = operation === "mul" ? Math.imul(x, y) : arithmetic(operation, x, y);
      const excess = exact - result.values[thread];
      result.excess[thread] = excess;
      if (excess !== 0) result.origins[thread] = originOf(a, thread) ?? originOf(b, thread) ?? site;
    }
  };
}

const originOf = (register: Register, thread: number): Site | undefined =>
  register.excess[thread] === 0 ? undefined : register.origins[thread];

/** Between `i32` and `u32`. It is no origin of an overflow: `u + -1` is in range again. */
function changeSign(result: Register, from: Register): Step {
  return ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const thread = ids[n];
      result.words[thread] = from.words[thread];
      result.excess[thread] = from.values[thread] + from.excess[thread] - result.values[thread];
      result.origins[thread] = originOf(from, thread);
    }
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

function calculate({ registers }: Translation, statement: Compute, operands: readonly Register[]): Step {
  const { operation, site } = statement;
  const [a, b = a] = operands;
  const define = (mayOverflow = false): Register => registers.define(statement.result, mayOverflow);
  const to = statement.result.type;
  if (operation === "select") return select(define(b.tracked || operands[2].tracked), operands);
  if (operation === "bitcast") return move(define(), a);
  if (isBigint(a.type) || isBigint(to)) return byMeaning(operation, define(), operands);
  if (operation === "convert" && isInteger32(a.type) && isInteger32(to)) return changeSign(define(true), a);
  if (operation === "wrap" && !isFloat(a.type)) return move(define(), a);
  if (operation === "convert" || operation === "wrap") return numberConversion(define(), a);
  if (COMPARISONS.includes(operation)) return comparison(operation, define(), a, b);
  if (BITWISE.includes(operation)) return bitwise(operation, define(), a, b);
  if (!ARITHMETIC.includes(operation)) return byMeaning(operation, define(), operands);
  return isFloat(to)
    ? floatArithmetic(operation, define(), a, b)
    : integerArithmetic(operation, define(true), a, b, site);
}

function checks({ machine }: Translation, { operation, result, site }: Compute, operands: readonly Register[]): Step[] {
  if (operation === "eq" || operation === "ne") return equalityChecks(machine, operands[0], operands[1], site);
  const widens = operation === "convert" && !isInteger32(result.type);
  const use = widens ? `a conversion to ${result.type}` : EXACT_USES[operation];
  return use ? overflowChecks(machine, operands, use, site) : [];
}

export function compute(translation: Translation, statement: Compute): Step {
  const operands = statement.operands.map((operand) => translation.registers.of(operand));
  return sequence([...checks(translation, statement, operands), calculate(translation, statement, operands)]);
}
