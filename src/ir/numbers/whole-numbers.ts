// Exact arithmetic on whole numbers without `f64`.
import { isWholeUpTo, mayBeZero, SAFE_INTEGER } from "../analysis/float-intervals.ts";
import { type Interval, magnitudeOf } from "../analysis/intervals.ts";
import type { Builder } from "../builder.ts";
import type { Constant, IntegerType, Operand, Type } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { constant, INTEGER_RANGES, isFloat } from "../types.ts";

export function failUnless(build: Builder, condition: Operand, code: string, ...message: (string | Operand)[]): void {
  build.add([{ kind: "require", site: build.site, condition, code, message }]);
}

/** `a / b` of one integer type, rounded as named. By zero it is 0. To the nearest, it takes no signs and one known `b`. */
export function divideWhole(
  build: Builder,
  rounding: Operation,
  a: Operand,
  b: Operand,
  intervals: readonly Interval[],
): Operand {
  const quotient = build.compute("div", a, b);
  if (rounding.startsWith("round")) {
    const divisor = intervals[1][0];
    const isKnown = divisor === intervals[1][1];
    const half = isKnown ? divisor >> 1 : build.compute("shr", b, 1);
    const hasEvenTies = rounding === "roundHalfEven" && !(isKnown && divisor % 2 === 1);
    let tie = hasEvenTies ? build.compute("sub", build.compute("and", quotient, 1), 1) : 0;
    if (hasEvenTies && !isKnown)
      tie = build.compute("select", build.compute("eq", build.compute("and", b, 1), 0), tie, 0);
    return build.compute("div", build.compute("add", build.compute("add", a, half), tie), b);
  }
  const signs = [a, b].flatMap((one, n) => (intervals[n][0] < 0 ? build.compute("lt", one, 0) : []));
  if (rounding === "trunc" || (rounding === "floor" && signs.length === 0)) return quotient;
  let step = build.compute("ne", build.compute("rem", a, b), 0);
  if (signs.length > 0) {
    const isNegative = signs.length === 1 ? signs[0] : build.compute("ne", signs[0], signs[1]);
    step = build.compute("and", step, rounding === "floor" ? isNegative : build.compute("not", isNegative));
  }
  return build.compute(rounding === "floor" ? "sub" : "add", quotient, build.cast("convert", a.type, step));
}

/** Compares an integer with an `f32` by value. */
export function compareWithSingle(build: Builder, relation: Operation, a: Operand, b: Operand): Operand {
  const [integer, float] = isFloat(a.type) ? [b, a] : [a, b];
  const compare = (one: Operand, other: Operand): Operand =>
    integer === a ? build.compute(relation, one, other) : build.compute(relation, other, one);
  const wide = new Whole64(build);
  const rounded = integer.type === "i64" ? wide.toFloat(integer, "f32") : build.cast("convert", "f32", integer);
  // Rounding keeps the order, so only a tie is in doubt, and the float is then whole.
  const tied = build.compute("max", build.compute("min", float, INFINITE), -INFINITE);
  const onTie = compare(build.cast("convert", "i64", integer), build.cast("saturate", "i64", tied));
  return build.compute("select", build.compute("eq", rounded, float), onTie, compare(rounded, float));
}

/** Stands for infinity, which it resembles in its order and in its low bits. */
const INFINITE = 2 ** 62;

const ADVICE =
  'which a device without "f64" cannot hold. Wrap it with | 0 or Math.imul, or compute in a bigint or an f32.';

/** Whole numbers as `i64`. Where JavaScript would round one, or give NaN, the kernel faults. */
export class Whole64 {
  readonly #build: Builder;

  constructor(build: Builder) {
    this.#build = build;
  }

  /** Any constant past 2^53 counts as infinite, so arithmetic on it faults. */
  static constantOf(value: number): Constant {
    return constant("i64", Math.abs(value) <= SAFE_INTEGER ? value : value < 0 ? -INFINITE : INFINITE);
  }

  /** From an integer of 32 bits, or a float that is whole. */
  from(source: Operand, interval: Interval): Operand {
    const build = this.#build;
    if (source.kind === "constant" && isFloat(source.type)) {
      const value = source.value as number;
      if (Number.isNaN(value) || (Number.isFinite(value) && Math.abs(value) > SAFE_INTEGER)) {
        this.#require(constant("bool", false), String(value));
      }
      return Whole64.constantOf(value);
    }
    if (!isFloat(source.type)) return build.cast("convert", "i64", source);
    if (!isWholeUpTo(interval, SAFE_INTEGER)) {
      this.#require(build.compute("le", build.compute("abs", source), SAFE_INTEGER), source);
    }
    return build.cast("saturate", "i64", source);
  }

  fromBigint(source: Operand): Operand {
    const build = this.#build;
    const isAbove = source.type === "i64" ? [build.compute("le", -SAFE_INTEGER, source)] : [];
    const fits = isAbove.reduce((a, b) => build.compute("and", a, b), build.compute("le", source, SAFE_INTEGER));
    this.#require(fits, source);
    return build.cast("convert", "i64", source);
  }

  toFloat(source: Operand, type: Type, interval?: Interval): Operand {
    const build = this.#build;
    const float = build.cast("convert", type, source);
    if (interval && magnitudeOf(interval) <= SAFE_INTEGER) return float;
    const isBounded = build.compute("lt", build.compute("abs", float), INFINITE);
    const infinity = build.compute("select", build.compute("lt", float, 0), -Infinity, constant(type, Infinity));
    return build.compute("select", isBounded, float, infinity);
  }

  /** From any integer type. */
  saturate(source: Operand, type: Type, [low, high]: Interval): Operand {
    const build = this.#build;
    const [least, most] = INTEGER_RANGES[type as IntegerType];
    const [from, to] = INTEGER_RANGES[source.type as IntegerType];
    const raised = low < least && least > from ? build.compute("max", source, least) : source;
    return build.cast("convert", type, high > most && most < to ? build.compute("min", raised, most) : raised);
  }

  compute(
    operation: Operation,
    operands: readonly Operand[],
    intervals: readonly Interval[],
    result: Interval,
  ): Operand {
    const build = this.#build;
    const [a, b] = operands;
    const isArithmetic = operation === "add" || operation === "sub" || operation === "mul" || operation === "rem";
    for (const [n, operand] of isArithmetic ? operands.entries() : []) {
      if (magnitudeOf(intervals[n]) > SAFE_INTEGER) this.check(operand);
    }
    if (operation === "rem" && mayBeZero(intervals[1])) this.checkDivisor(b);
    if (operation === "mul" && magnitudeOf(result) >= INFINITE) {
      const estimate = build.compute("mul", build.cast("convert", "f32", a), build.cast("convert", "f32", b));
      this.#require(build.compute("lt", build.compute("abs", estimate), INFINITE), estimate);
    }
    const made = build.compute(operation, ...operands);
    if (isArithmetic && magnitudeOf(result) > SAFE_INTEGER) this.check(made);
    return made;
  }

  check(value: Operand): void {
    this.#require(this.#build.compute("le", this.#build.compute("abs", value), SAFE_INTEGER), value);
  }

  checkDivisor(divisor: Operand): void {
    const message =
      'a whole number is divided by 0 here, whose result a device without "f64" cannot hold. Test the divisor first.';
    failUnless(this.#build, this.#build.compute("ne", divisor, 0), "integer-overflow", message);
  }

  /** `float` is what has become of `value`. */
  checkHeldBy(float: Operand, value: Operand): void {
    const build = this.#build;
    const isInfinite = build.compute("eq", build.compute("abs", value), INFINITE);
    const isSame = build.compute("or", isInfinite, build.compute("eq", build.cast("saturate", "i64", float), value));
    const advice = ' meets an f32 that cannot hold it, on a device without "f64". Write acc.f32(x) to round it.';
    failUnless(build, isSame, "integer-overflow", "the whole number ", value, advice);
  }

  #require(condition: Operand, shown: string | Operand): void {
    failUnless(this.#build, condition, "integer-overflow", "a whole number here is ", shown, `, ${ADVICE}`);
  }
}
