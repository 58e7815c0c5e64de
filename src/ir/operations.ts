import { roundHalfEven } from "../core/half.ts";
import type { FloatType, IntegerType, Scalar, Type } from "./operands.ts";
import { copysign, erf, fma, remainder, roundHalfAway } from "./special-functions.ts";
import { bitsOf, coerce, INTEGER_RANGES, isBigint, isFloat, isInteger } from "./types.ts";

/** Gives the function for one operand type and result type. `evaluate` wraps or rounds what that returns. */
type Meaning = (type: Type, result: Type) => (...values: never[]) => Scalar;

export interface OperationRow {
  readonly arity: number;
  /** The types that it takes. All operands have the same one, but for the condition of `select`. */
  readonly accepts: (type: Type) => boolean;
  /** `same` is the operands' type; a conversion gives the type of its result variable. */
  readonly gives: "same" | "bool" | "i32" | "conversion";
  readonly meaning: Meaning;
}

const anyType = (): boolean => true;
const isNumeric = (type: Type): boolean => type !== "bool";
const hasBits = (type: Type): boolean => !isFloat(type);

const row = (
  arity: number,
  accepts: OperationRow["accepts"],
  meaning: Meaning,
  gives: OperationRow["gives"] = "same",
): OperationRow => ({ arity, accepts, gives, meaning });

const floatFunction = (meaning: (...values: number[]) => number, arity = 1): OperationRow =>
  row(arity, isFloat, () => meaning);

const comparison = (accepts: OperationRow["accepts"], meaning: (a: Scalar, b: Scalar) => boolean): OperationRow =>
  row(2, accepts, () => meaning, "bool");

/** Counts in the value's binary digits, most significant first. */
const bitCount = (count: (digits: string) => number): OperationRow => {
  const digits = (type: Type, x: number | bigint): string =>
    BigInt.asUintN(bitsOf(type), BigInt(x)).toString(2).padStart(bitsOf(type), "0");
  return row(1, isInteger, (type) => (x: number | bigint) => count(digits(type, x)), "i32");
};

const shiftRight: Meaning = (type) => {
  if (isBigint(type)) return (a: bigint, b: bigint) => a >> (b & 63n);
  return type === "i32" ? (a: number, b: number) => a >> b : (a: number, b: number) => a >>> b;
};

const saturate: Meaning = (_, result) => {
  const [min, max] = INTEGER_RANGES[result as IntegerType];
  return (x: number) => (x <= min ? min : x >= max ? max : x);
};

const scratch = new ArrayBuffer(8);
const CELLS = {
  i32: new Int32Array(scratch),
  u32: new Uint32Array(scratch),
  f32: new Float32Array(scratch),
  i64: new BigInt64Array(scratch),
  u64: new BigUint64Array(scratch),
  f64: new Float64Array(scratch),
};

const bitcast: Meaning = (type, result) => {
  const [from, to] = [CELLS[type as keyof typeof CELLS], CELLS[result as keyof typeof CELLS]];
  return (x: number | bigint) => {
    from[0] = x;
    return to[0];
  };
};

/**
 * Every pure operation. None can trap: integers wrap, a quotient or remainder of integers by zero is 0, and a shift
 * count, which has the shifted value's type, is taken modulo the width. Float operations are JavaScript's.
 */
export const OPERATIONS = {
  add: row(2, isNumeric, () => (a: number, b: number) => a + b),
  sub: row(2, isNumeric, () => (a: number, b: number) => a - b),
  mul: row(2, isNumeric, (type) => (isFloat(type) || isBigint(type) ? (a: number, b: number) => a * b : Math.imul)),
  /** Truncates for integers. */
  div: row(2, isNumeric, (type) => (a: number, b: number) => (isBigint(type) && !b ? 0 : a / b)),
  rem: row(2, isNumeric, (type) => (a: number, b: number) => (isBigint(type) && !b ? 0 : a % b)),
  neg: row(1, isNumeric, () => (x: number) => -x),
  abs: row(1, isNumeric, (type) => (isFloat(type) ? Math.abs : (x: number) => (x < 0 ? -x : x))),
  min: row(2, isNumeric, (type) => (isFloat(type) ? Math.min : (a: number, b: number) => (a < b ? a : b))),
  max: row(2, isNumeric, (type) => (isFloat(type) ? Math.max : (a: number, b: number) => (a > b ? a : b))),

  and: row(2, hasBits, () => (a: number, b: number) => a & b),
  or: row(2, hasBits, () => (a: number, b: number) => a | b),
  xor: row(2, hasBits, () => (a: number, b: number) => a ^ b),
  not: row(1, hasBits, (type) => (x: number) => (type === "bool" ? !x : ~x)),
  shl: row(2, isInteger, (type) =>
    isBigint(type) ? (a: bigint, b: bigint) => a << (b & 63n) : (a: number, b: number) => a << b,
  ),
  /** Keeps the sign of a signed type. */
  shr: row(2, isInteger, shiftRight),
  popcount: bitCount((digits) => digits.replaceAll("0", "").length),
  clz: bitCount((digits) => `${digits}1`.indexOf("1")),
  ffs: bitCount((digits) => (digits.includes("1") ? digits.length - digits.lastIndexOf("1") : 0)),

  eq: comparison(anyType, (a, b) => a === b),
  ne: comparison(anyType, (a, b) => a !== b),
  lt: comparison(isNumeric, (a, b) => a < b),
  le: comparison(isNumeric, (a, b) => a <= b),
  select: row(3, anyType, () => (condition: boolean, a: Scalar, b: Scalar) => (condition ? a : b)),

  /** To a float from any type, or to an integer from an integer or a `bool`. */
  convert: row(1, anyType, () => (x: Scalar) => x, "conversion"),
  /** To an integer from any number, as `| 0` does. */
  wrap: row(1, isNumeric, () => (x: Scalar) => x, "conversion"),
  /** To the nearest integer in range, toward zero, from a float. NaN is 0. */
  saturate: row(1, isFloat, saturate, "conversion"),
  bitcast: row(1, isNumeric, bitcast, "conversion"),

  floor: floatFunction(Math.floor),
  ceil: floatFunction(Math.ceil),
  trunc: floatFunction(Math.trunc),
  round: floatFunction(Math.round),
  roundHalfEven: floatFunction(roundHalfEven),
  roundHalfAway: floatFunction(roundHalfAway),
  copysign: floatFunction(copysign, 2),
  fma: row(3, isFloat, (type) => (a: number, b: number, c: number) => fma(a, b, c, type as FloatType)),
  remainder: floatFunction(remainder, 2),
  sqrt: floatFunction(Math.sqrt),
  rsqrt: floatFunction((x) => 1 / Math.sqrt(x)),
  cbrt: floatFunction(Math.cbrt),
  hypot: floatFunction(Math.hypot, 2),
  pow: floatFunction(Math.pow, 2),
  exp: floatFunction(Math.exp),
  expm1: floatFunction(Math.expm1),
  log: floatFunction(Math.log),
  log1p: floatFunction(Math.log1p),
  log2: floatFunction(Math.log2),
  log10: floatFunction(Math.log10),
  sin: floatFunction(Math.sin),
  cos: floatFunction(Math.cos),
  tan: floatFunction(Math.tan),
  asin: floatFunction(Math.asin),
  acos: floatFunction(Math.acos),
  atan: floatFunction(Math.atan),
  atan2: floatFunction(Math.atan2, 2),
  sinh: floatFunction(Math.sinh),
  cosh: floatFunction(Math.cosh),
  tanh: floatFunction(Math.tanh),
  asinh: floatFunction(Math.asinh),
  acosh: floatFunction(Math.acosh),
  atanh: floatFunction(Math.atanh),
  erf: floatFunction(erf),
} satisfies Record<string, OperationRow>;

export type Operation = keyof typeof OPERATIONS;

export const COMPARISONS: ReadonlySet<Operation> = new Set(["eq", "ne", "lt", "le"]);

export const COMMUTATIVE: ReadonlySet<Operation> = new Set([
  "add",
  "mul",
  "and",
  "or",
  "xor",
  "eq",
  "ne",
  "min",
  "max",
]);

/** The operation as a function, for operands of `type` (the last operand's) and a result of `result`. */
export function evaluator(operation: Operation, type: Type, result: Type): (...values: Scalar[]) => Scalar {
  const meaning = OPERATIONS[operation].meaning(type, result) as (...values: Scalar[]) => Scalar;
  return (...values) => coerce(result, meaning(...values));
}

/** The type of an operation's result, for any but a conversion. */
export function resultType(operation: Operation, type: Type): Type {
  const { gives } = OPERATIONS[operation];
  return gives === "bool" || gives === "i32" ? gives : type;
}
