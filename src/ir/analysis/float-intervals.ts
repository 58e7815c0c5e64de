// Interval arithmetic on floats, which also follows whether a value may be a fraction, NaN, -0, or too fine for an f32.
import type { Compute, FloatType, TableMemory } from "../nodes.ts";
import { evaluator } from "../operations.ts";
import { isBigint, isFloat } from "../types.ts";
import {
  contains,
  corners,
  hull,
  type Interval,
  magnitudeOf,
  Trait,
  TYPE_INTERVALS,
  traitsOf,
  withTraits,
} from "./intervals.ts";

const { fraction, nan, negativeZero, double } = Trait;
const INFINITY = Number.POSITIVE_INFINITY;

export const ANY_FLOAT: Readonly<Record<FloatType, Interval>> = {
  f32: [-INFINITY, INFINITY, fraction | nan | negativeZero],
  f64: [-INFINITY, INFINITY, fraction | nan | negativeZero | double],
};

/** Up to here, doubles hold every whole number. */
export const SAFE_INTEGER = 2 ** 53;
/** The same for `f32`. */
export const SAFE_SINGLE = 2 ** 24;

export const mayBe = (interval: Interval, traits: number): boolean => (traitsOf(interval) & traits) !== 0;
export const mayBeZero = ([low, high]: Interval): boolean => low <= 0 && high >= 0;
const mayBeInfinite = (interval: Interval): boolean => magnitudeOf(interval) === INFINITY;
const mayHaveSign = (interval: Interval): boolean => interval[0] < 0 || mayBe(interval, negativeZero);

/** Whether it holds only whole numbers of at most that size. */
export const isWholeUpTo = (interval: Interval, size: number): boolean =>
  !mayBe(interval, fraction | nan) && magnitudeOf(interval) <= size;

/** Whether an `f32` holds each of its values. */
export const isSingle = (interval: Interval): boolean =>
  !mayBe(interval, double) || (!mayBe(interval, fraction) && magnitudeOf(interval) <= SAFE_SINGLE);

export function intervalOfFloat(value: number): Interval {
  if (Number.isNaN(value)) return [0, 0, nan];
  const traits = (value % 1 ? fraction : 0) | (Math.fround(value) === value ? 0 : double);
  return withTraits(value + 0, value + 0, Object.is(value, -0) ? negativeZero : traits);
}

const tableIntervals = new WeakMap<TableMemory, Interval>();

export function intervalOfTable(table: TableMemory): Interval {
  const values = table.values as number[];
  const ofValue = (value = 0): Interval => (isFloat(table.element) ? intervalOfFloat(value) : [value, value]);
  const all =
    tableIntervals.get(table) ?? values.reduce((found, value) => hull(found, ofValue(value)), ofValue(values[0]));
  tableIntervals.set(table, all);
  return all;
}

const when = (holds: boolean, trait: number): number => (holds ? trait : 0);

/** A corner such as `0 * Infinity` is NaN, which is no bound. */
const bounded = ([low, high]: Interval, traits: number): Interval =>
  Number.isNaN(low) || Number.isNaN(high) ? [-INFINITY, INFINITY, traits | nan] : withTraits(low, high, traits);

/** Of the operation in `f64`. */
function inDoubles({ operation, operands }: Compute, [a, b, c]: readonly Interval[]): Interval | undefined {
  const both = traitsOf(a) | traitsOf(b ?? a);
  const rounded = (both & (fraction | nan)) | double;
  switch (operation) {
    case "select":
      return hull(b, c);
    case "min":
    case "max":
      return bounded(corners(a, b, Math[operation]), both);
    case "neg":
      return withTraits(-a[1], -a[0], (both & ~negativeZero) | when(mayBeZero(a), negativeZero));
    case "abs":
      return withTraits(Math.max(a[0], -a[1], 0), magnitudeOf(a), both & ~negativeZero);
    case "add":
      return bounded(
        corners(a, b, (x, y) => x + y),
        rounded | (traitsOf(a) & traitsOf(b) & negativeZero),
      );
    case "sub":
      return bounded(
        corners(a, b, (x, y) => x - y),
        rounded | when(mayBeZero(b), traitsOf(a) & negativeZero),
      );
    case "mul": {
      const [low, high] = corners(a, b, (x, y) => (x && y ? x * y : 0));
      if (operands[0] === operands[1]) return [Math.max(low, 0), high, rounded];
      const isTiny = (x: Interval): boolean => mayBeZero(x) || mayBe(x, fraction);
      const signed =
        mayBe(a, negativeZero) || mayBe(b, negativeZero) || (isTiny(a) && b[0] < 0) || (isTiny(b) && a[0] < 0);
      const undecided = (mayBeZero(a) && mayBeInfinite(b)) || (mayBeZero(b) && mayBeInfinite(a));
      return [low, high, rounded | when(signed, negativeZero) | when(undecided, nan)];
    }
    case "div": {
      if (mayBeZero(b)) return undefined;
      const vanishes = mayBe(a, fraction) || mayBeInfinite(b);
      const signed = mayBe(a, negativeZero) || (vanishes ? a[0] < 0 || b[0] < 0 : mayBeZero(a) && b[0] < 0);
      return bounded(
        corners(a, b, (x, y) => x / y),
        rounded | fraction | when(signed, negativeZero),
      );
    }
    case "rem": {
      const largest = Math.max(magnitudeOf(b) - when(!(both & fraction), 1), 0);
      const traits = (both & ~negativeZero) | when(mayBeZero(b) || mayBeInfinite(a), nan);
      const [low, high] = [Math.max(-largest, Math.min(a[0], 0)), Math.min(largest, Math.max(a[1], 0))];
      return withTraits(low, high, traits | when(mayHaveSign(a), negativeZero));
    }
    case "sqrt":
      return [0, Math.sqrt(Math.max(a[1], 0)), both | fraction | double | when(a[0] < 0, nan)];
    case "floor":
    case "ceil":
    case "trunc":
    case "round":
    case "roundHalfEven":
    case "roundHalfAway": {
      const round = evaluator(operation, "f64", "f64") as (x: number) => number;
      const signed = operation !== "floor" && mayBe(a, fraction) && a[0] < 0;
      return withTraits(round(a[0]) + 0, round(a[1]) + 0, (both & ~fraction) | when(signed, negativeZero));
    }
    default:
      return undefined;
  }
}

/** Some devices divide, or take roots, a few ULP off. */
const SINGLE_SLACK = 2 ** -20;

function asSingle(interval: Interval, slack: number): Interval {
  if (isSingle(interval)) return withTraits(interval[0], interval[1], traitsOf(interval) & ~double);
  const [low, high] = interval;
  const traits = (traitsOf(interval) & ~double) | when(mayBe(interval, fraction) && low < 0, negativeZero);
  // Subnormal numbers may be flushed to zero.
  const outward = (x: number, sign: number): number =>
    Math.abs(x) < 2 ** -126 && x * sign <= 0 ? 0 : Math.fround(x * (1 + Math.sign(x) * sign * slack));
  return withTraits(outward(low, -1), outward(high, 1), traits);
}

/** 2^53 + 1 rounds to 2^53, which must not pass for a bound within which nothing has rounded. */
const pastSafe = (bound: number): number => (Math.abs(bound) === SAFE_INTEGER ? bound + 2 * Math.sign(bound) : bound);

/** Whether the result may be anything if one operand may. A sum of doubles is seldom -0, which is worth knowing. */
function keepsAny({ operation, operands }: Compute, intervals: readonly Interval[]): boolean {
  if (operation === "mul") return operands[0] !== operands[1] && intervals.every((one) => magnitudeOf(one) > 0);
  return (operation === "add" || operation === "sub") && operands[0].type === "f32";
}

/** Where the result lies, of an operation that takes or gives a float. */
export function floatResultInterval(statement: Compute, intervals: readonly Interval[]): Interval | undefined {
  const { operation, operands, result } = statement;
  const { type: from } = operands[operands.length - 1];
  const a = intervals[0];
  if (!isFloat(result.type)) {
    const all = TYPE_INTERVALS[result.type];
    if (!all || (operation !== "wrap" && operation !== "saturate")) return undefined;
    const whole: Interval = [Math.trunc(a[0]) + 0, Math.trunc(a[1]) + 0];
    const exact = mayBe(a, nan) ? hull(whole, [0, 0]) : whole;
    return contains(all, exact) ? exact : undefined;
  }
  // Most floats come from data, and so may be anything.
  const any = ANY_FLOAT[result.type];
  if (intervals.includes(any) && keepsAny(statement, intervals)) return any;
  if (operation === "bitcast") return from === result.type ? a : ANY_FLOAT[result.type];
  const whole: Interval = from === "bool" ? [0, 1] : isBigint(from) ? [from === "i64" ? -(2 ** 63) : 0, 2 ** 64] : a;
  const converted = isFloat(from) ? a : withTraits(whole[0], whole[1], when(magnitudeOf(whole) > SAFE_SINGLE, double));
  const exact = operation === "convert" ? converted : inDoubles(statement, intervals);
  if (!exact) return ANY_FLOAT[result.type];
  const mayRound = operation === "add" || operation === "sub" || operation === "mul";
  if (result.type === "f64" && mayRound) return withTraits(pastSafe(exact[0]), pastSafe(exact[1]), traitsOf(exact));
  return result.type === "f64" ? exact : asSingle(exact, operation === "convert" ? 0 : SINGLE_SLACK);
}
