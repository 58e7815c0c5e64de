// exp, the functions that follow from it, and erf.
import { helper } from "../language/index.ts";
import type { Arithmetic } from "./arithmetic.ts";

/** `x = k * ln(2) + head + low`, where `head` is exact and at most about `ln(2) / 2` in size. */
interface Reduced {
  readonly k: number;
  /** `2 ** (k + shift)`, where that is a normal number. */
  readonly scale: number;
  readonly head: number;
  readonly low: number;
}

export function reduceByLn2(m: Arithmetic, x: number, shift: number): Reduced {
  const { ln2 } = m.coefficients;
  const offset = m.rounder + m.exponentBias + shift;
  const biased = m.mulAdd(x, Math.LOG2E, offset);
  const k = biased - offset;
  return { k, scale: m.powerOfBiased(biased), head: m.mulAdd(k, -ln2[0], x), low: k * -ln2[1] };
}

/** `exp(x)` as `mantissa * 2 ** k`, for an `x` so large that `2 ** k` may be out of range. It rounds only once. */
export function scaleExtreme(m: Arithmetic, x: number, mantissa: number, k: number): number {
  const step = m.copysign(m.float(64), x);
  const scaled = mantissa * m.powerOfTwo(k - step) * m.powerOfTwo(step);
  return x > m.expExtreme ? Infinity : x < -m.expExtreme ? 0 : scaled;
}

/** `exp(x) * 2 ** shift`, for a shift of 0 or -1. */
const shiftedExp = helper(
  (m: Arithmetic, x: number, shift: number): number => {
    const { k, scale, head } = reduceByLn2(m, x, shift);
    const r = m.mulAdd(k, -m.coefficients.ln2[1], head);
    const mantissa = 1 + m.mulAdd(r * r, m.polynomial(r, m.coefficients.exp), r);
    let result = mantissa * scale;
    if (Math.abs(x) > m.expOrdinary) result = scaleExtreme(m, x, mantissa, k + shift);
    return result;
  },
  { uses: () => ({ reduceByLn2, scaleExtreme }) },
);

export const exp = helper((m: Arithmetic, x: number): number => shiftedExp(m, x, 0), { uses: () => ({ shiftedExp }) });

/** `(exp(x) - 1) * 2 ** shift`, where `exp(x) * 2 ** shift` is a normal number. */
const shiftedExpm1 = helper(
  (m: Arithmetic, x: number, shift: number): number => {
    const { scale, head, low } = reduceByLn2(m, x, shift);
    const r = head + low;
    const tail = m.mulAdd(r * r, m.polynomial(r, m.coefficients.expm1), low);
    return m.mulAdd(scale, tail, m.mulAdd(scale, head, scale - 2 ** shift));
  },
  { uses: () => ({ reduceByLn2 }) },
);

export const expm1 = helper(
  (m: Arithmetic, x: number): number => {
    // Working on the half keeps the scale finite for the largest results.
    const half = shiftedExpm1(m, m.atMost(m.atLeast(x, -40), m.expOverflow), -1);
    return Math.abs(x) < m.epsilon / 4 ? x : half + half;
  },
  { uses: () => ({ shiftedExpm1 }) },
);

export const sinh = helper(
  (m: Arithmetic, x: number): number => {
    const size = Math.abs(x);
    const grown = shiftedExpm1(m, size, 0);
    let result = 0.5 * (grown + grown / (grown + 1));
    if (size > m.expOrdinary) result = shiftedExp(m, size, -1);
    return m.copysign(result, x);
  },
  { uses: () => ({ shiftedExp, shiftedExpm1 }) },
);

export const cosh = helper(
  (m: Arithmetic, x: number): number => {
    const half = shiftedExp(m, Math.abs(x), -1);
    return half + 0.25 / half;
  },
  { uses: () => ({ shiftedExp }) },
);

export const tanh = helper(
  (m: Arithmetic, x: number): number => {
    const grown = shiftedExpm1(m, 2 * m.atMost(Math.abs(x), 20), 0);
    return m.copysign(grown / (grown + 2), x);
  },
  { uses: () => ({ shiftedExpm1 }) },
);

/** From 1 on, the fourth root of `1 - erf(x)` is smooth enough for one polynomial, which saves an `exp`. */
export function erf(m: Arithmetic, x: number): number {
  const size = m.atMost(Math.abs(x), m.erfLimit);
  const near = m.mulAdd(size, m.polynomial(size * size, m.coefficients.erfNear), size);
  const root = m.polynomial(size - 1, m.coefficients.erfFar);
  const square = root * root;
  const far = m.mulAdd(-square, square, 1);
  return m.copysign(size < 1 ? near : far, x);
}
