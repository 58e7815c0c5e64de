// Powers and roots. They carry extra digits where that makes an exact result, such as 10 ** 15, come out exactly.
import { helper } from "../language/index.ts";
import type { Arithmetic, Split, Toolkit } from "./arithmetic.ts";
import { exp, reduceByLn2, scaleExtreme } from "./exponential.ts";
import { log, splitAny } from "./logarithm.ts";

/** An `f32` power needs about 34 bits on the way, and short `f64` polynomials are cheaper than pairs of `f32`. */
function singlePower(m: Toolkit, { exponent, mantissa }: Split, y: number): number {
  const { double, coefficients } = m;
  const head = double.float(mantissa - 1);
  const s = head / (head + 2);
  const s2 = s * s;
  const atanh = double.mulAdd(s * s2, double.polynomial(s2, coefficients.powLog), s);
  const log2 = double.mulAdd(atanh, 2 * Math.LOG2E, double.float(exponent));
  const z = double.atMost(double.atLeast(log2 * y, -200), 200);
  const offset = double.rounder + double.exponentBias;
  const biased = z + offset;
  const r = z - (biased - offset);
  return m.float(double.mulAdd(r, double.polynomial(r, coefficients.powExp), 1) * double.powerOfBiased(biased));
}

/** A number with more digits than a float has. */
interface Pair {
  readonly high: number;
  readonly low: number;
}

/** To about 12 bits more than the type has, by the series of `2 * atanh(s)` with its first two terms as pairs. */
function preciseLog(m: Arithmetic, { exponent, mantissa }: Split): Pair {
  const { ln2 } = m.coefficients;
  const powLog = m.isDouble ? m.coefficients.powLog : [1 / 5, 1 / 7, 1 / 9, 1 / 11, 1 / 13];
  const head = mantissa - 1;
  const divisor = head + 2;
  const inverse = 1 / divisor;
  const s = head * inverse;
  const back = s * divisor;
  const sLow = (head - back - m.productError(s, divisor, back) - s * (head - (divisor - 2))) * inverse;

  const s2 = s * s;
  const s3 = s2 * s;
  const s3Low = m.mulAdd(m.productError(s, s, s2), s, m.productError(s2, s, s3));
  const third = s3 * (1 / 3);
  // Both differences are exact, so this is what `third` lacks.
  const thirdLow = (s3 - 2 * third - third + s3Low) * (1 / 3);
  const slope = m.mulAdd(s2, s2 + 1, 1);
  const rest = m.mulAdd(s3 * s2, m.polynomial(s2, powLog), m.mulAdd(sLow, slope, thirdLow));

  const whole = exponent * ln2[0];
  const first = whole + 2 * s;
  const second = first + 2 * third;
  const lost = whole - first + 2 * s + (first - second + 2 * third);
  const low = m.mulAdd(rest, 2, m.mulAdd(exponent, ln2[1], lost));
  const high = second + low;
  return { high, low: second - high + low };
}

const preciseExp = helper(
  (m: Arithmetic, x: Pair): number => {
    const { k, scale, head, low } = reduceByLn2(m, x.high, 0);
    const small = low + x.low;
    const r = head + small;
    const square = r * r;
    const first = 1 + r;
    const second = first + 0.5 * square;
    const lost = 1 - first + r + (first - second + 0.5 * square) + 0.5 * m.productError(r, r, square);
    const series = m.isDouble ? m.coefficients.powExp : [1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040, 1 / 40320];
    const cubic = square * r * m.polynomial(r, series);
    const mantissa = second + (m.mulAdd(head - r + small, second, lost) + cubic);
    let result = mantissa * scale;
    if (Math.abs(x.high) > m.expOrdinary) result = scaleExtreme(m, x.high, mantissa, k);
    return result;
  },
  { uses: () => ({ reduceByLn2, scaleExtreme }) },
);

const pairedPower = helper(
  (m: Arithmetic, x: Split, y: number): number => {
    const logarithm = preciseLog(m, x);
    // A larger power would change no result, and would overflow in `productError`.
    const power = m.atMost(m.atLeast(y, -m.huge), m.huge);
    const high = power * logarithm.high;
    return preciseExp(m, { high, low: m.mulAdd(power, logarithm.low, m.productError(power, logarithm.high, high)) });
  },
  { uses: () => ({ preciseLog, preciseExp }) },
);

const positivePower = helper(
  (m: Toolkit, x: number, y: number): number => {
    if (m.fast) return exp(m, y * log(m, x));
    return m.isDouble || m.onlyF32 ? pairedPower(m, splitAny(m, x), y) : singlePower(m, splitAny(m, x), y);
  },
  { uses: () => ({ exp, log, splitAny, singlePower, pairedPower }) },
);

export const pow = helper(
  (m: Toolkit, x: number, y: number): number => {
    const size = Math.abs(x);
    let result = positivePower(m, size, y);
    if (!(x > 0 && x < Infinity && Math.abs(y) < Infinity)) {
      const isWhole = Math.floor(y) === y;
      if (size === 0 || size === Infinity) result = Number.isNaN(y) ? y : y > 0 ? size : 1 / size;
      else if ((x < 0 && !isWhole) || (size === 1 && Math.abs(y) === Infinity)) result = NaN;
      if (isWhole && Math.floor(0.5 * y) !== 0.5 * y) result = m.copysign(result, x);
      if (y === 0) result = 1;
    }
    return result;
  },
  { uses: () => ({ positivePower }) },
);

export const cbrt = helper(
  (m: Arithmetic, x: number): number => {
    const { exponent, mantissa } = splitAny(m, Math.abs(x));
    const third = m.mulAdd(exponent, 1 / 3, m.rounder) - m.rounder;
    const left = m.mulAdd(third, -3, exponent);
    const reduced = mantissa * m.powerOfTwo(left);
    const estimate = m.polynomial(mantissa - 1, m.coefficients.cbrt);
    const root = m.upperHalf(left === 0 ? estimate : estimate * (left < 0 ? m.float(Math.cbrt(0.5)) : Math.cbrt(2)));
    // One step of Halley's method triples the number of right digits.
    const quotient = reduced / (root * root);
    const refined = m.mulAdd(root, (quotient - root) / (root + root + quotient), root);
    return Math.abs(exponent) < Infinity ? m.copysign(refined * m.powerOfTwo(third), x) : x;
  },
  { uses: () => ({ splitAny }) },
);

export function hypot(m: Arithmetic, x: number, y: number): number {
  const square = m.mulAdd(x, x, y * y);
  let result = Math.sqrt(square);
  if (!(square > m.smallestNormal / m.epsilon && square < Infinity)) {
    const scale = square > 1 ? m.float(1 / (m.huge * m.huge)) : m.huge * m.huge;
    const a = x * scale;
    const b = y * scale;
    const isInfinite = Math.abs(x) === Infinity || Math.abs(y) === Infinity;
    result = isInfinite ? Infinity : Math.sqrt(m.mulAdd(a, a, b * b)) / scale;
  }
  return result;
}

export function rsqrt(_: Arithmetic, x: number): number {
  return 1 / Math.sqrt(x);
}
