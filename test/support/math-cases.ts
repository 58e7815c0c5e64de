// What the math functions are tried on, and what they must give. The back ends and the prelude share these.
import type { Decimal } from "decimal.js";
import { expect } from "vitest";
import { erf, fma, remainder, roundHalfAway } from "../../src/ir/special-functions.ts";
import { errorFrom, REFERENCES, toReal, unitInLastPlace } from "./math-reference.ts";

export type FloatType = "f32" | "f64";
export type Operands = readonly number[];

/** The error bounds in ULP, as docs/math.md gives them. */
export const BOUNDS = {
  rem: 0,
  remainder: 0,
  round: 0,
  roundHalfAway: 0,
  fma: 0,
  rsqrt: 1.5,
  cbrt: 1,
  hypot: 1.5,
  pow: 1,
  exp: 1.5,
  expm1: 2,
  log: 1,
  log1p: 1.5,
  log2: 2,
  log10: 2.5,
  sin: 2,
  cos: 2,
  tan: 4,
  asin: 2.5,
  acos: 1.5,
  atan: 2,
  atan2: 2,
  sinh: 2.5,
  cosh: 2,
  tanh: 3,
  asinh: 2.5,
  acosh: 2.5,
  atanh: 2.5,
  erf: 2,
};
export type FunctionName = keyof typeof BOUNDS;
export const FUNCTION_NAMES = Object.keys(BOUNDS) as FunctionName[];

const roundTo = (type: FloatType) => (type === "f32" ? Math.fround : Number);

/** The result in double precision. Those that `Math` lacks have tests of their own, in special-functions.test.ts. */
function inJavaScript(name: FunctionName, type: FloatType, [a, b, c]: Operands): number {
  if (name === "rem") return a % b;
  if (name === "rsqrt") return 1 / Math.sqrt(a);
  if (name === "fma") return fma(a, b, c, type);
  return ({ erf, remainder, roundHalfAway }[name] ?? Math[name])(a, b);
}

/** Whether the result is settled without `ieee`: nothing is zero, infinite, NaN or near the subnormal numbers. */
export const isOrdinary = (name: FunctionName, type: FloatType, operands: Operands) =>
  [...operands, inJavaScript(name, type, operands)].every(
    (x) => Math.abs(x) >= 2 ** -102 && Number.isFinite(roundTo(type)(x)),
  );

const times = <T>(length: number, item: (index: number) => T) => Array.from({ length }, (_, index) => item(index));
const bothSigns = (values: number[]) => values.flatMap((x) => [x, -x]);

const LIMITS = {
  f32: { digits: 24, lowest: -149, highest: 128, largest: 2 ** 128 - 2 ** 104 },
  f64: { digits: 53, lowest: -1074, highest: 1024, largest: Number.MAX_VALUE },
};

/** Seeded draws of several kinds. */
function drawing(type: FloatType) {
  const { digits, lowest, highest } = LIMITS[type];
  let state = 0x9e3779b9;
  const word = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 0;
  };
  const between = (from: number, to: number) => from + (to - from) * (word() / 2 ** 32 + word() / 2 ** 64);
  const whole = (from: number, to: number) => Math.floor(between(from, to));
  const sign = () => (word() & 256 ? 1 : -1);
  const sized = (from: number, to: number) => roundTo(type)(sign() * between(1, 2) * 2 ** whole(from, to));
  return { between, whole, sign, sized, any: () => sized(lowest, highest), small: () => sized(-digits, 0) };
}

/** Kinds of operands, each of which is drawn equally often. */
function kindsFor(name: FunctionName, type: FloatType): (() => number | number[])[] {
  const { between, whole, sign, sized, any, small } = drawing(type);
  const { digits, lowest, highest } = LIMITS[type];
  const round = roundTo(type);
  const anyLogarithm = () => between(lowest - 2, highest + 2) * Math.LN2;
  const powerOf = (x: number) => [x, anyLogarithm() / Math.log(round(x))];
  const nearMultiple = (y: number) => [(y * Math.round(sized(0, digits))) / 2, y];
  const cancelling = (a: number, b: number) => [a, b, -a * b];
  const near = (exponent: number) => sized(exponent - 3, exponent + 3);
  // Products of such factors are often ties, which an addend far below them must break.
  const sparse = (exponent: number) => sign() * (1 + 2 ** -whole(1, digits)) * 2 ** exponent;
  const pairs = [() => [any(), any()], () => [between(-4, 4), between(-4, 4)], () => [sized(-20, 20), sized(-20, 20)]];
  const extremePairs = [lowest + 9, lowest / 2, highest / 2, highest - 3].map((e) => () => [near(e), near(e)]);
  const singles = [any, small, () => between(-1, 1), () => between(-7, 7), () => sign() * (1 + small())];
  switch (name) {
    case "fma":
      return [
        () => [any(), any(), any()],
        () => [sized(-9, 9), sized(-9, 9), sized(-digits, digits)],
        () => cancelling(any(), sized(-9, 9)),
        () => [sparse(0), sparse(0), sized(lowest, 0)],
        () => [sparse(-80), sparse(lowest + 80 + whole(-2, digits)), sign() * whole(0, 9) * 2 ** lowest],
        () => [near(highest / 2), near(highest / 2), near(highest - 3)],
      ];
    case "pow":
      return [
        ...pairs,
        () => powerOf(Math.abs(any())),
        () => powerOf(between(0.5, 2)),
        () => powerOf(1 + small()),
        () => [between(-9, 9), whole(-30, 30)],
      ];
    case "rem":
    case "remainder":
      return [...pairs, ...extremePairs, () => nearMultiple(sized(-9, 9)), () => nearMultiple(whole(1, 99))];
    case "atan2":
    case "hypot":
      return [...pairs, ...pairs, ...extremePairs];
    case "round":
    case "roundHalfAway":
      return [...singles, () => Math.round(sized(0, digits + 1)) / 2, () => sign() * (0.5 + small())];
    case "sin":
    case "cos":
    case "tan":
      return [...singles, () => sized(0, 50), () => (Math.round(sized(0, digits)) * Math.PI) / 2];
    default:
      return [...singles, anyLogarithm];
  }
}

/** Every combination of zeros, infinities, NaN, the ends of the range and a few plain values. */
function specialOperands(arity: number, type: FloatType): number[][] {
  const { digits, lowest, largest } = LIMITS[type];
  const plain = arity < 3 ? [0.5, 2, 2.5, 3, 2 ** (lowest + digits - 1), 2 ** digits - 1, 2 ** digits] : [];
  const values = [Number.NaN, ...bothSigns([0, 1, 2 ** lowest, largest, Number.POSITIVE_INFINITY, ...plain])];
  const rests = arity > 1 ? specialOperands(arity - 1, type) : [[]];
  return values.flatMap((value) => rests.map((rest) => [value, ...rest]));
}

/** Floats that are closest to a multiple of pi / 2, and the edges of the range of `exp`, `sinh` and `cosh`. */
const HARD_OPERANDS = {
  f32: [252.89820861816406, 16367173 * 2 ** 72, 88.72283, 88.72284, 89.41598, 89.41599, 103.97, 103.98],
  f64: [
    45.553093477052,
    6381956970095103 * 2 ** 797,
    1e22,
    709.782712893384,
    709.7827128933841,
    710.47,
    745.13,
    745.14,
  ],
};

/** Only inexact `f64` results need the slow reference. */
const drawsFor = (name: FunctionName, type: FloatType) => (type === "f64" && BOUNDS[name] > 0 ? 300 : 3000);

/** The special operands, and then `count` drawn ones. */
export function operandsFor(name: FunctionName, type: FloatType, count = drawsFor(name, type)): Operands[] {
  const kinds = kindsFor(name, type);
  const drawn = times(count, (i) => [kinds[i % kinds.length]()].flat());
  const arity = drawn[0].length;
  const hard = arity === 1 ? bothSigns(HARD_OPERANDS[type]).map((x) => [x]) : [];
  return [...specialOperands(arity, type), ...hard, ...drawn].map((operands) => operands.map(roundTo(type)));
}

const exactValues = new Map<string, Decimal>();

function exactValue(name: FunctionName, operands: Operands): Decimal {
  const key = `${name} ${operands}`;
  if (!exactValues.has(key)) exactValues.set(key, REFERENCES[name](toReal(operands[0]), toReal(operands[1] ?? 0)));
  return exactValues.get(key)!;
}

/** How many `f64` results, spread over all, meet the slow reference even though they agree with JavaScript. */
const SAMPLED = 60;

/**
 * The error in ULP. Double precision is reference enough for `f32`. For `f64`, JavaScript's own result, which is
 * within 1 ULP or so, vouches for those that are close to it.
 */
function errorOf(name: FunctionName, type: FloatType, operands: Operands, actual: number, sampled: boolean): number {
  const expected = inJavaScript(name, type, operands);
  const rounded = roundTo(type)(expected);
  const isPlain = (x: number) => x !== 0 && Number.isFinite(x);
  if (BOUNDS[name] === 0 || !isPlain(expected) || !Number.isFinite(rounded)) {
    return Object.is(actual, rounded) ? 0 : Number.POSITIVE_INFINITY;
  }
  const distance = Math.abs(actual - expected) / unitInLastPlace(expected, type);
  if (type === "f32" || !Number.isFinite(actual) || !operands.every(isPlain)) return distance;
  return sampled || distance + 1 > BOUNDS[name] ? errorFrom(exactValue(name, operands), actual) : distance;
}

export function expectWithinBound(name: FunctionName, type: FloatType, inputs: Operands[], results: ArrayLike<number>) {
  expect(results.length).toBe(inputs.length);
  const step = Math.ceil(inputs.length / SAMPLED) | 1;
  const failures = inputs.flatMap((operands, i) => {
    const error = errorOf(name, type, operands, results[i], i % step === 0);
    return error <= BOUNDS[name] ? [] : [{ name, operands, result: results[i], error }];
  });
  expect(failures.slice(0, 5)).toEqual([]);
}

/** Results that people compare with `===`, as operands followed by the result. */
export function exactCases(name: FunctionName, type: FloatType): { inputs: Operands[]; results: number[] } {
  const { digits, lowest, highest } = LIMITS[type];
  const powersOfTwo = [[lowest, type === "f32" ? 2 ** -149 : Number.MIN_VALUE]];
  for (let k = lowest + 1; k < highest; k++) powersOfTwo.push([k, 2 * powersOfTwo.at(-1)![1]]);
  const powersOfTen = times(type === "f32" ? 11 : 23, (k) => [k, Number(`1e${k}`)]);
  const wholePowers = bothSigns([3, 5, 6, 7, 11, 13, 99])
    .flatMap((x) => times(34, (k) => [x, k, Number(BigInt(x) ** BigInt(k))]))
    .filter(([, , power]) => Math.abs(power) < 2 ** digits);
  const { PI } = Math;
  const cases: Partial<Record<FunctionName, number[][]>> = {
    pow: [
      ...powersOfTwo.map((pair) => [2, ...pair]),
      ...powersOfTen.map((pair) => [10, ...pair]),
      ...wholePowers,
      ...times(99, (n) => [n * n, 0.5, n]),
    ],
    log2: powersOfTwo.map(([k, power]) => [power, k]),
    log10: powersOfTen.map(([k, power]) => [power, k]),
    cbrt: bothSigns(times(256, (n) => n)).map((n) => [n * n * n, n]),
    hypot: [
      [3, 4, 5],
      [-5, 12, 13],
      [0, -7, 7],
    ],
    rsqrt: [[4, 0.5]],
    exp: [[0, 1]],
    cosh: [[0, 1]],
    log: [[1, 0]],
    sin: [[PI / 2, 1]],
    cos: [
      [0, 1],
      [PI, -1],
    ],
    asin: [[1, PI / 2]],
    acos: [
      [-1, PI],
      [0, PI / 2],
    ],
    atan: [
      [1, PI / 4],
      [Number.POSITIVE_INFINITY, PI / 2],
    ],
    atan2: [
      [1, 1, PI / 4],
      [1, 0, PI / 2],
      [0, -1, PI],
      [-1, -1, (-3 * PI) / 4],
    ],
    tanh: [
      [30, 1],
      [Number.NEGATIVE_INFINITY, -1],
    ],
    erf: [
      [7, 1],
      [Number.NEGATIVE_INFINITY, -1],
    ],
    expm1: [[Number.NEGATIVE_INFINITY, -1]],
  };
  const rows = (cases[name] ?? []).map((row) => row.map(roundTo(type)));
  return { inputs: rows.map((row) => row.slice(0, -1)), results: rows.map((row) => row.at(-1)!) };
}
