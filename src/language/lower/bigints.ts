/**
 * Bigints. The operand always has the right low 64 bits. A result that may not fit its type has a `high` word too,
 * which is dead code unless some use needs more than those bits, and then tells its sign or that it has overflowed.
 */
import type { Operand, Type } from "../../ir/nodes.ts";
import { constant } from "../../ir/types.ts";
import type { Context } from "./context.ts";
import { commonBigType, fits, type Numeric, ownBigType, widen } from "./number-types.ts";
import { and, convert, equals, FALSE, int, not, or, select, TRUE, ZERO } from "./operands.ts";
import { type Typed, typed } from "./values.ts";

/** Up to here an `f32` estimate tells the high word exactly. Past it the word is `LOST`, and stays so. */
const MOST_HIGH = 2 ** 10;
const LOST = int(2 ** 20);
/** The same, for a value that is known not to be negative. */
const LOST_ABOVE = int(2 ** 21);
const WORD = 2 ** 64;

const OVERFLOW = "a bigint here does not fit in 64 bits. If it is meant to wrap, write BigInt.asUintN(64, x).";

/** Runs `build`, whose statements together count as one operation. */
export function asOneOperation<T>(cx: Context, build: () => T): T {
  const { operations } = cx;
  const result = build();
  cx.operations = Math.min(cx.operations, operations + 1);
  return result;
}

const isBelowZero = (cx: Context, low: Operand): Operand =>
  cx.compute("lt", [convert(cx, low, "i64"), constant("i64", 0)]);
const topBit = (cx: Context, low: Operand): Operand => convert(cx, isBelowZero(cx, low), "i32");
const plus = (cx: Context, a: Operand, b: Operand): Operand =>
  a === ZERO ? b : b === ZERO ? a : cx.compute("add", [a, b]);

export const isExactIn = (value: Numeric, type: Type): boolean =>
  value.kind === "literal" ? fits(value.value, type) : !value.high && value.operand.type === type;

export function highOf(cx: Context, value: Numeric): Operand {
  if (value.kind === "typed") return value.high ?? (value.operand.type === "i64" ? ZERO : topBit(cx, value.operand));
  const whole = value.value as bigint;
  const high = Number((whole - BigInt.asIntN(64, whole)) >> 64n);
  return high === 0 ? ZERO : Math.abs(high) <= MOST_HIGH ? int(high) : LOST;
}

/** With the word `high`, unless that or one of the words that it comes from is out of range. */
function withHigh(cx: Context, operand: Operand, high: Operand, from: readonly Operand[] = []): Typed {
  const isKnown = [high, ...from]
    .map((word) => cx.compute("le", [cx.compute("abs", [word]), int(MOST_HIGH)]))
    .reduce((a, b) => and(cx, a, b));
  return { kind: "typed", operand, high: select(cx, isKnown, high, LOST) };
}

export function estimateOf(cx: Context, value: Numeric): Operand {
  if (value.kind === "typed" && !value.high) return convert(cx, value.operand, "f32");
  const upper = cx.compute("mul", [convert(cx, highOf(cx, value), "f32"), constant("f32", WORD)]);
  return cx.compute("add", [upper, convert(cx, widen(cx, value, "i64"), "f32")]);
}

/** The bigint with these low bits that is nearest to an `f32`. */
export function nearEstimate(cx: Context, operand: Operand, estimate: Operand): Typed {
  const rest = cx.compute("sub", [estimate, convert(cx, convert(cx, operand, "i64"), "f32")]);
  const words = cx.compute("roundHalfEven", [cx.compute("mul", [rest, constant("f32", 1 / WORD)])]);
  const isKnown = cx.compute("le", [cx.compute("abs", [words]), constant("f32", MOST_HIGH)]);
  return { kind: "typed", operand, high: select(cx, isKnown, cx.compute("saturate", [words], "i32"), LOST) };
}

/** Whether `i64` or `u64` holds it. */
function fitsWord(cx: Context, value: Numeric): Operand {
  const high = highOf(cx, value);
  return or(cx, equals(cx, high, 0), and(cx, isBelowZero(cx, widen(cx, value, "i64")), equals(cx, high, 1)));
}

/** Whether it is negative. If it fits neither `i64` nor `u64`, and `matters`, the kernel faults. */
export function isNegativeBig(cx: Context, value: Numeric, matters: Operand = TRUE): Operand {
  if (isExactIn(value, "u64")) return FALSE;
  const isBelow = isBelowZero(cx, widen(cx, value, "i64"));
  if (isExactIn(value, "i64")) return isBelow;
  if (cx.checks) cx.require(or(cx, fitsWord(cx, value), not(cx, matters)), "integer-overflow", OVERFLOW);
  return and(cx, equals(cx, highOf(cx, value), 0), isBelow);
}

/** What `use` makes of the value as an `i64` or as a `u64`, whichever holds it. */
export function bySign(cx: Context, value: Numeric, use: (operand: Operand) => Operand, matters?: Operand): Operand {
  const own = ownBigType(value);
  if (isExactIn(value, own)) return use(widen(cx, value, own));
  return select(cx, isNegativeBig(cx, value, matters), use(widen(cx, value, "i64")), use(widen(cx, value, "u64")));
}

/** The operand, for a use that takes one type. The kernel faults if that does not hold the value. */
export function exactBig(cx: Context, value: Numeric): Operand {
  const type = ownBigType(value);
  const operand = widen(cx, value, type);
  if (isExactIn(value, type) || !cx.checks) return operand;
  const wanted = type === "i64" ? ZERO : topBit(cx, operand);
  cx.require(cx.compute("eq", [highOf(cx, value), wanted]), "integer-overflow", OVERFLOW.replace("64 bits", type));
  return operand;
}

export function eitherBig(cx: Context, condition: Operand, a: Numeric, b: Numeric): Typed {
  const type = commonBigType([a, b]);
  const operand = select(cx, condition, widen(cx, a, type), widen(cx, b, type));
  if (isExactIn(a, type) && isExactIn(b, type)) return typed(operand);
  return { kind: "typed", operand, high: select(cx, condition, highOf(cx, a), highOf(cx, b)) };
}

/** Whether it is surely not negative, however large. */
function isNatural(cx: Context, value: Numeric): Operand {
  if (value.kind === "literal") return value.value >= 0 ? TRUE : FALSE;
  if (isExactIn(value, "u64")) return TRUE;
  const high = highOf(cx, value);
  const isAbove = cx.compute("lt", [ZERO, cx.compute("sub", [plus(cx, high, int(1)), topBit(cx, value.operand)])]);
  return and(cx, isAbove, not(cx, cx.compute("eq", [high, LOST])));
}

/** A sum or a product of natural numbers is one too, which is all that `% 2n ** 64n` needs of its high words. */
function keepingSign(cx: Context, result: Typed, a: Numeric, b: Numeric): Typed {
  const high = result.high as Operand;
  const isLostAbove = and(cx, cx.compute("eq", [high, LOST]), and(cx, isNatural(cx, a), isNatural(cx, b)));
  return { ...result, high: select(cx, isLostAbove, LOST_ABOVE, high) };
}

export function addBig(cx: Context, operation: "add" | "sub", a: Numeric, b: Numeric): Typed {
  const type = commonBigType([a, b]);
  const [x, y] = [widen(cx, a, type), widen(cx, b, type)];
  const operand = cx.compute(operation, [x, y]);
  // The signed sum has overflowed if it moved the other way than its second operand says.
  const [before, after] = [convert(cx, x, "i64"), convert(cx, operand, "i64")];
  const hasFallen = cx.compute("lt", operation === "add" ? [after, before] : [before, after]);
  const carry = cx.compute("sub", [convert(cx, hasFallen, "i32"), topBit(cx, y)]);
  const [first, second] = [highOf(cx, a), highOf(cx, b)];
  const result = withHigh(cx, operand, cx.compute(operation, [first, plus(cx, second, carry)]), [first, second]);
  return operation === "add" ? keepingSign(cx, result, a, b) : result;
}

export function multiplyBig(cx: Context, a: Numeric, b: Numeric): Typed {
  const type = commonBigType([a, b]);
  const operand = cx.compute("mul", [widen(cx, a, type), widen(cx, b, type)]);
  return keepingSign(cx, nearEstimate(cx, operand, cx.compute("mul", [estimateOf(cx, a), estimateOf(cx, b)])), a, b);
}

export const negateBig = (cx: Context, value: Numeric): Typed =>
  addBig(cx, "sub", { kind: "literal", value: 0n }, value);

export function bitwiseBig(cx: Context, operation: "and" | "or" | "xor", a: Numeric, b: Numeric): Typed {
  const isMasked = operation === "and" && (isExactIn(a, "u64") || isExactIn(b, "u64"));
  const isShort = (value: Numeric): boolean => isExactIn(value, "u64") && isExactIn(value, "i64");
  const type = isMasked && !isShort(a) && !isShort(b) ? "u64" : commonBigType([a, b]);
  const [x, y] = [widen(cx, a, type), widen(cx, b, type)];
  const operand = cx.compute(operation, [x, y]);
  if (isMasked || (isExactIn(a, type) && isExactIn(b, type))) return typed(operand);
  // Less the top bit, a high word is the next bits in two's complement.
  const [first, second] = [highOf(cx, a), highOf(cx, b)];
  const above = [cx.compute("sub", [first, topBit(cx, x)]), cx.compute("sub", [second, topBit(cx, y)])];
  return withHigh(cx, operand, plus(cx, cx.compute(operation, above), topBit(cx, operand)), [first, second]);
}

export function divideBig(cx: Context, operation: "div" | "rem", given: Numeric, b: Numeric): Numeric {
  let a = given;
  const modulus = operation === "rem" && b.kind === "literal" ? (b.value as bigint) : 0n;
  if (a.kind === "typed" && a.high && modulus > 0n && 2n ** 64n % modulus === 0n) {
    // Of a natural number, only the low bits matter. Any other stays as it is, if it fits.
    const own = select(cx, fitsWord(cx, a), a.high, LOST);
    a = { ...a, high: select(cx, isNatural(cx, a), topBit(cx, a.operand), own) };
  }
  if (modulus === 2n ** 64n && a.kind === "typed") return a;
  const type = commonBigType([a, b]);
  const [x, y] = [widen(cx, a, type), widen(cx, b, type)];
  const mayOverflow = operation === "div" && type === "i64" && (y.kind === "variable" || y.value === -1n);
  const isSimple = isExactIn(a, type) && isExactIn(b, type);
  const signs = isSimple ? [] : [a, b].map((value) => isNegativeBig(cx, value));
  if (cx.checks) cx.require(not(cx, equals(cx, y, 0)), "division-by-zero", "a bigint is divided by 0n.");
  if (isSimple) {
    const operand = cx.compute(operation, [x, y]);
    const isLeast = mayOverflow && and(cx, cx.compute("eq", [x, constant("i64", -(2n ** 63n))]), equals(cx, y, -1));
    return isLeast ? { kind: "typed", operand, high: convert(cx, isLeast, "i32") } : typed(operand);
  }
  const sizes = [x, y].map((one, n) => convert(cx, select(cx, signs[n], cx.compute("neg", [one]), one), "u64"));
  const size = typed(cx.compute(operation, sizes));
  const result = eitherBig(cx, operation === "rem" ? signs[0] : cx.compute("ne", signs), negateBig(cx, size), size);
  return { ...result, operand: convert(cx, result.operand, type), high: highOf(cx, result) };
}

/** The count is not masked, and a negative one shifts the other way. */
export function shiftBig(cx: Context, isLeft: boolean, a: Numeric, b: Numeric): Typed {
  const limited = (count: bigint): Numeric => ({
    kind: "literal",
    value: count > 127n ? 127n : count < -127n ? -127n : count,
  });
  const given = b.kind === "literal" ? limited(b.value as bigint) : b;
  const isBackward = isNegativeBig(cx, given);
  const bits = widen(cx, given, "u64");
  const count = select(cx, isBackward, cx.compute("neg", [bits]), bits);
  const isAll = cx.compute("le", [constant("u64", 64), count]);
  const shifted = (operation: "shl" | "shr", value: Operand): Operand => {
    const by = convert(cx, count, value.type);
    if (operation === "shr" && value.type === "i64")
      return cx.compute("shr", [value, select(cx, isAll, constant("i64", 63), by)]);
    return select(cx, isAll, constant(value.type, 0), cx.compute(operation, [value, by]));
  };
  const type = ownBigType(a);
  const left = (): Typed => {
    const exponent = convert(cx, cx.compute("min", [count, constant("u64", 100)]), "i32");
    const factor = cx.compute(
      "bitcast",
      [cx.compute("shl", [cx.compute("add", [exponent, int(127)]), int(23)])],
      "f32",
    );
    return nearEstimate(cx, shifted("shl", widen(cx, a, type)), cx.compute("mul", [estimateOf(cx, a), factor]));
  };
  const goesLeft = isLeft ? not(cx, isBackward) : isBackward;
  const right = (): Typed => {
    const operand = bySign(cx, a, (value) => convert(cx, shifted("shr", value), type), not(cx, goesLeft));
    if (isExactIn(a, type)) return typed(operand);
    return { kind: "typed", operand, high: select(cx, equals(cx, count, 0), highOf(cx, a), ZERO) };
  };
  if (goesLeft.kind === "constant") return goesLeft.value ? left() : right();
  return eitherBig(cx, goesLeft, left(), right());
}

function lowBitsOfPower(cx: Context, base: Operand, count: Operand): Operand {
  const { site } = cx;
  const { type } = base;
  const [product, factor, left, result] = [type, type, "u64", type].map((one) => cx.variable(one as Type));
  const label = { name: "power" };
  const next: Operand[] = [];
  const body = cx.collect(() => {
    const whenTrue = [{ kind: "exit", label, values: [product], site } as const];
    cx.emit({ kind: "if", condition: equals(cx, left, 0), whenTrue, whenFalse: [], site });
    const isOdd = equals(cx, cx.compute("and", [left, constant("u64", 1)]), 1);
    next.push(select(cx, isOdd, cx.compute("mul", [product, factor]), product));
    next.push(cx.compute("mul", [factor, factor]), cx.compute("shr", [left, constant("u64", 1)]));
  });
  const initial = [constant(type, 1), base, count];
  const carried = [product, factor, left].map((variable, n) => ({ variable, initial: initial[n], next: next[n] }));
  cx.emit({ kind: "block", label, results: [result], body: [{ kind: "loop", carried, body, site }], site });
  return result;
}

export function powerBig(cx: Context, base: Numeric, exponent: Numeric): Numeric {
  const count = widen(cx, exponent, "u64");
  const shown = convert(cx, count, "i64");
  cx.require(not(cx, isNegativeBig(cx, exponent)), "bad-exponent", "the exponent of a bigint is negative: ", shown);
  const multiplyOut = (times: bigint): Numeric => {
    if (times < 2n) return times ? base : { kind: "literal", value: 1n };
    const half = multiplyOut(times / 2n);
    const square = multiplyBig(cx, half, half);
    return times % 2n ? multiplyBig(cx, square, base) : square;
  };
  if (count.kind === "constant") return multiplyOut(count.value as bigint);
  // An exponent of the same parity, which an f32 holds, and which makes as sure of an overflow.
  const small = cx.compute("or", [
    cx.compute("min", [cx.compute("and", [count, constant("u64", -2)]), constant("u64", 128)]),
    cx.compute("and", [count, constant("u64", 1)]),
  ]);
  const estimate = cx.compute("pow", [estimateOf(cx, base), convert(cx, convert(cx, small, "i32"), "f32")]);
  return nearEstimate(cx, lowBitsOfPower(cx, widen(cx, base, ownBigType(base)), count), estimate);
}
