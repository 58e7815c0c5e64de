// log and the functions that follow from it.
import { helper } from "../language/index.ts";
import type { Arithmetic, Split } from "./arithmetic.ts";

/** `split` for any number. Where the logarithm is infinite or NaN, the exponent is that, and the mantissa is finite. */
export function splitAny(m: Arithmetic, x: number): Split {
  let normal = x;
  let correction = m.float(0);
  if (!(x >= m.smallestNormal && x < Infinity)) {
    normal = Math.abs(x) * 2 ** 64;
    // The root is NaN or infinite where the logarithm is. Being slow, it also keeps this branch from becoming selects.
    correction = x === 0 ? -Infinity : x > 0 && x < 1 ? -64 : Math.sqrt(x);
  }
  const { exponent, mantissa } = m.split(normal);
  return { exponent: exponent + correction, mantissa };
}

/** `log(x) = exponent * ln(2) + head + tail`, where `head` is exact and `tail` is at most a fifth of it. */
interface Parts {
  readonly exponent: number;
  readonly head: number;
  readonly tail: number;
}

const logParts = helper(
  (m: Arithmetic, x: number): Parts => {
    const { exponent, mantissa } = splitAny(m, x);
    const head = mantissa - 1;
    if (!m.isDouble) return { exponent, head, tail: head * head * m.polynomial(head, m.coefficients.log) };
    // The logarithm is 2 atanh(s), whose series is a third as long. And 2 s = head - halfSquare + s * halfSquare.
    const s = head / (mantissa + 1);
    const s2 = s * s;
    const halfSquare = 0.5 * head * head;
    const rest = m.mulAdd(s2 + s2, m.polynomial(s2, m.coefficients.log), halfSquare);
    return { exponent, head, tail: m.mulAdd(s, rest, -halfSquare) };
  },
  { uses: () => ({ splitAny }) },
);

function sumParts(m: Arithmetic, exponent: number, head: number, tail: number): number {
  const { ln2 } = m.coefficients;
  return m.mulAdd(exponent, ln2[0], head + m.mulAdd(exponent, ln2[1], tail));
}

/** `(head + tail) * factor`, for a factor in two parts. */
function rescale(m: Arithmetic, head: number, tail: number, factor: readonly number[]): number {
  return m.mulAdd(head, factor[0], m.mulAdd(tail, factor[0], head * factor[1]));
}

export const log = helper(
  (m: Arithmetic, x: number): number => {
    const { exponent, head, tail } = logParts(m, x);
    return sumParts(m, exponent, head, tail);
  },
  { uses: () => ({ logParts, sumParts }) },
);

export const log2 = helper(
  (m: Arithmetic, x: number): number => {
    const { exponent, head, tail } = logParts(m, x);
    return exponent + rescale(m, head, tail, m.coefficients.log2OfE);
  },
  { uses: () => ({ logParts, rescale }) },
);

export const log10 = helper(
  (m: Arithmetic, x: number): number => {
    const { exponent, head, tail } = logParts(m, x);
    const { log10Of2, log10OfE } = m.coefficients;
    return m.mulAdd(exponent, log10Of2[0], m.mulAdd(exponent, log10Of2[1], rescale(m, head, tail, log10OfE)));
  },
  { uses: () => ({ logParts, rescale }) },
);

/** `log(1 + x)`, or `log(2 * (1 + x))` if `doubled`. The sign of a zero is lost. */
const logOfOnePlus = helper(
  (m: Arithmetic, x: number, doubled: boolean): number => {
    const sum = 1 + x;
    const { exponent, head, tail } = logParts(m, sum);
    const lost = (x - (sum - 1)) / sum;
    return sumParts(m, doubled ? exponent + 1 : exponent, head, Number.isNaN(lost) ? tail : tail + lost);
  },
  { uses: () => ({ logParts, sumParts }) },
);

export const log1p = helper((m: Arithmetic, x: number): number => (x === 0 ? x : logOfOnePlus(m, x, false)), {
  uses: () => ({ logOfOnePlus }),
});

export const asinh = helper(
  (m: Arithmetic, x: number): number => {
    const size = Math.abs(x);
    const isHuge = size > m.huge;
    const square = size * size;
    const excess = size + square / (1 + Math.sqrt(1 + square));
    return m.copysign(logOfOnePlus(m, isHuge ? size : excess, isHuge), x);
  },
  { uses: () => ({ logOfOnePlus }) },
);

export const acosh = helper(
  (m: Arithmetic, x: number): number => {
    const isHuge = x > m.huge;
    const above = x - 1;
    const excess = above + Math.sqrt(m.mulAdd(above, above, above + above));
    return logOfOnePlus(m, isHuge ? x : x < 1 ? NaN : excess, isHuge);
  },
  { uses: () => ({ logOfOnePlus }) },
);

export const atanh = helper(
  (m: Arithmetic, x: number): number => {
    const size = Math.abs(x);
    const twice = size + size;
    // Both are 2 x / (1 - x). The first keeps the rounding of `1 - size` out of the leading term.
    const isSmall = size < 0.5;
    const quotient = (isSmall ? twice * size : twice) / (1 - size);
    return m.copysign(0.5 * logOfOnePlus(m, isSmall ? twice + quotient : quotient, false), x);
  },
  { uses: () => ({ logOfOnePlus }) },
);
