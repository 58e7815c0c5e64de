// `Math` and `acc.math`.
import { nearestHalf } from "../../core/half.ts";
import type { Operand } from "../../ir/nodes.ts";
import { evaluator, OPERATIONS, type Operation } from "../../ir/operations.ts";
import { constant } from "../../ir/types.ts";
import { arithmetic, changeSign } from "../lower/arithmetic.ts";
import { eitherBig, isExactIn } from "../lower/bigints.ts";
import { compareNumbers } from "../lower/comparisons.ts";
import type { Context } from "../lower/context.ts";
import { beforeHalf, checkNotMixed, inFloats, numeric, wrapTo } from "../lower/conversions.ts";
import {
  commonBigType,
  isBig,
  isWhole,
  mergedKind,
  type Numeric,
  ofKind,
  plainOf,
  widen,
} from "../lower/number-types.ts";
import { newArray } from "../lower/objects.ts";
import { convert, select } from "../lower/operands.ts";
import { literal, type Typed, typed, type Value } from "../lower/values.ts";
import { roundToF16 } from "./casts.ts";
import { type FunctionRow, fn, type Row, type Table } from "./tables.ts";

type Emit = (cx: Context, ...values: Numeric[]) => Value;

/** A function of numbers that `meaning` works out on literals. An `arity` of 0 takes any number of them. */
function ofNumbers(arity: number, meaning: (...values: number[]) => number, emit: Emit): FunctionRow {
  return fn(arity, (cx, given) => {
    const values = (arity ? given.slice(0, arity) : given).map((value) => numeric(cx, value));
    if (values.some(isBig)) cx.fail("mixed-bigint", "This takes numbers, not bigints. Convert them with Number(x).");
    const literals = values.flatMap((value) => (value.kind === "literal" ? [value.value as number] : []));
    return literals.length === values.length ? literal(meaning(...literals)) : emit(cx, ...values);
  });
}

const meaningOf = (operation: Operation): ((...values: number[]) => number) =>
  evaluator(operation, "f64", "f64") as (...values: number[]) => number;

const floatFunction = (operation: Operation): FunctionRow =>
  ofNumbers(OPERATIONS[operation].arity, meaningOf(operation), (cx, ...values) => {
    const [operands, kind] = inFloats(cx, values);
    return ofKind(cx.compute(operation, operands), kind);
  });

/** Of one argument, which is then no literal. */
const ofTyped = (meaning: (x: number) => number, emit: (cx: Context, x: Typed) => Value): FunctionRow =>
  ofNumbers(1, meaning, (cx, x) => emit(cx, x as Typed));

const rounding = (operation: Operation): FunctionRow =>
  ofTyped(meaningOf(operation), (cx, x) =>
    isWhole(x) ? x : ofKind(cx.compute(operation, [x.operand]), { plain: x.plain === "ratio" ? "integer" : "whole" }),
  );

function sign(cx: Context, x: Typed): Value {
  const { operand } = x;
  const of = (value: number): Operand => constant(operand.type, value);
  // Zeros of either sign and NaN pass through, by way of an operation whose derivative is 0.
  const rest = isWhole(x) ? operand : cx.compute("trunc", [operand]);
  const below = operand.type === "u32" ? operand : select(cx, cx.compute("lt", [operand, of(0)]), of(-1), rest);
  return ofKind(select(cx, cx.compute("lt", [of(0), operand]), of(1), below), { plain: x.plain });
}

function extremeOfBigints(cx: Context, operation: "min" | "max", a: Numeric, b: Numeric): Numeric {
  if (a.kind === "literal" && b.kind === "literal") return a.value < b.value === (operation === "min") ? a : b;
  const type = commonBigType([a, b]);
  if (isExactIn(a, type) && isExactIn(b, type))
    return typed(cx.compute(operation, [widen(cx, a, type), widen(cx, b, type)]));
  const isLess = compareNumbers(cx, "lt", a, b);
  return operation === "min" ? eitherBig(cx, isLess, a, b) : eitherBig(cx, isLess, b, a);
}

const extreme = (operation: "min" | "max"): FunctionRow =>
  fn(0, (cx, given) => {
    const values = given.map((value) => numeric(cx, value));
    checkNotMixed(cx, values);
    if (values.some(isBig)) return values.reduce((a, b) => extremeOfBigints(cx, operation, a, b));
    const literals = values.flatMap((value) => (value.kind === "literal" ? (value.value as number) : []));
    const known = { kind: "literal", value: Math[operation](...literals) } as const;
    const parts = [...values.filter(({ kind }) => kind === "typed"), ...(literals.length > 0 ? [known] : [])];
    if (parts.length < 2) return parts[0] ?? known;
    const kind = mergedKind(cx, parts);
    const operands = parts.map((value) => widen(cx, value, kind.type));
    return ofKind(
      operands.reduce((a, b) => cx.compute(operation, [a, b])),
      kind,
    );
  });

function hypot(cx: Context, ...values: Numeric[]): Value {
  const [[first, ...others], kind] = inFloats(cx, values);
  if (others.length === 0) return ofKind(cx.compute("abs", [first]), kind);
  return ofKind(
    others.reduce((sum, operand) => cx.compute("hypot", [sum, operand]), first),
    kind,
  );
}

/** JavaScript goes on in double precision after it has rounded, so data keep their type, and a plain number stays one. */
function roundedTo(cx: Context, x: Typed, rounded: Operand): Value {
  if (plainOf(x)) return ofKind(rounded, { plain: isWhole(x) ? "whole" : "real" });
  return typed(convert(cx, rounded, x.operand.type));
}

const FLOAT_FUNCTIONS = [
  ...["sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan"],
  ...["asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"],
] as Operation[];

const CONSTANTS = ["E", "LN10", "LN2", "LOG10E", "LOG2E", "PI", "SQRT1_2", "SQRT2"] as const;

const [MIN, MAX] = [extreme("min"), extreme("max")];
const [SIN, COS] = [floatFunction("sin"), floatFunction("cos")];

export const MATH: Table = {
  ...Object.fromEntries(FLOAT_FUNCTIONS.map((name) => [name, floatFunction(name)])),
  ...Object.fromEntries(CONSTANTS.map((name): [string, Row] => [name, () => literal(Math[name])])),
  floor: rounding("floor"),
  ceil: rounding("ceil"),
  trunc: rounding("trunc"),
  round: rounding("round"),
  abs: ofTyped(Math.abs, (cx, x) => changeSign(cx, "abs", x)),
  sign: ofTyped(Math.sign, sign),
  min: { ...MIN, folds: true },
  max: { ...MAX, folds: true },
  hypot: { ...ofNumbers(0, Math.hypot, hypot), folds: true },
  pow: ofNumbers(2, Math.pow, (cx, a, b) => arithmetic(cx, "**", a, b)),
  fround: ofTyped(Math.fround, (cx, x) => roundedTo(cx, x, widen(cx, x, "f32"))),
  f16round: ofTyped(
    (x) => nearestHalf("f16", x),
    (cx, x) => roundedTo(cx, x, roundToF16(cx, beforeHalf(cx, "f16", x))),
  ),
  clz32: ofNumbers(1, Math.clz32, (cx, x) => typed(cx.compute("clz", [wrapTo(cx, x, "u32")]))),
  imul: ofNumbers(2, Math.imul, (cx, a, b) => typed(cx.compute("mul", [wrapTo(cx, a, "i32"), wrapTo(cx, b, "i32")]))),
  random: (cx) =>
    cx.fail(
      "unsupported-function",
      "A kernel cannot use Math.random, which has one state for all threads. Use acc.random(seed, stream), with a " +
        "stream for each thread or element.",
    ),
};

export const ACC_MATH: Table = {
  rsqrt: floatFunction("rsqrt"),
  fma: floatFunction("fma"),
  erf: floatFunction("erf"),
  copysign: floatFunction("copysign"),
  remainder: floatFunction("remainder"),
  roundHalfAway: rounding("roundHalfAway"),
  clamp: fn(3, (cx, [x, low, high]) => MIN.call(cx, [MAX.call(cx, [x, low]), high])),
  sincos: fn(1, (cx, values) =>
    newArray(cx, [SIN.call(cx, values), COS.call(cx, values)], undefined, { named: ["sin", "cos"] }),
  ),
};
