// The math functions to about 35 digits or more, and the distance of a float from such a value.
import { Decimal } from "decimal.js";

const Real = Decimal.clone({ precision: 50 });
const Long = Decimal.clone({ precision: 400 });
const TWO_PI = Long.acos(-1).times(2);
const LN2 = Real.ln(2);

export const toReal = (x: number): Decimal => new Real(Math.abs(x) >= 2 ** 53 ? `${BigInt(x)}` : x.toPrecision(60));

/** For an `f` that is the identity near zero, where its formula would cancel all digits. */
const throughZero = (f: (x: Decimal) => Decimal) => (x: Decimal) => (x.abs().lt(1e-25) ? x : f(x));
const odd = (f: (x: Decimal) => Decimal) => throughZero((x) => f(x.abs()).times(x.s));
const inOneTurn = (x: Decimal) => new Real(new Long(x).mod(TWO_PI).toSignificantDigits(50));
const sinh = (x: Decimal) => x.exp().minus(x.neg().exp()).div(2);
const cosh = (x: Decimal) => x.exp().plus(x.neg().exp()).div(2);
const complement = (x: Decimal) => Real.sub(1, x.pow(2)).sqrt();

/** Halves the angle until the library's series is quick, which it is not near 1. */
const atan = (x: Decimal): Decimal => (x.abs().lt(0.1) ? x.atan() : atan(x.div(Real.hypot(1, x).plus(1))).times(2));

function atan2(y: Decimal, x: Decimal) {
  const angle = atan(y.div(x));
  return x.isNegative() ? angle.plus(TWO_PI.div(2).times(y.s)) : angle;
}

function erf(x: Decimal) {
  if (x.gt(7)) return new Real(1);
  const square = x.pow(2);
  let sum = x;
  for (let n = 1, term = x; term.gt(sum.times(1e-40)); n++) {
    term = term.times(square).div(n + 0.5);
    sum = sum.plus(term);
  }
  return sum.times(square.neg().exp()).div(Real.div(TWO_PI, 8).sqrt());
}

/** Each takes finite operands that are not zero, and for which its result is finite. */
export const REFERENCES: Record<string, (x: Decimal, y: Decimal) => Decimal> = {
  rsqrt: (x) => Real.div(1, x.sqrt()),
  cbrt: (x) => x.cbrt(),
  hypot: (x, y) => Real.hypot(x, y),
  pow: (x, y) =>
    x
      .abs()
      .ln()
      .times(y)
      .exp()
      .times(x.isNegative() && !y.mod(2).isZero() ? -1 : 1),
  exp: (x) => x.exp(),
  expm1: throughZero((x) => Real.max(x, -100).exp().minus(1)),
  log: (x) => x.ln(),
  log1p: throughZero((x) => x.plus(1).ln()),
  log2: (x) => x.ln().div(LN2),
  log10: (x) => x.ln().div(Real.ln(10)),
  sin: (x) => inOneTurn(x).sin(),
  cos: (x) => inOneTurn(x).cos(),
  tan: (x) => inOneTurn(x).sin().div(inOneTurn(x).cos()),
  asin: (x) => atan(x.div(complement(x).plus(1))).times(2),
  acos: (x) => atan2(complement(x), x),
  atan,
  atan2,
  sinh: throughZero(sinh),
  cosh,
  tanh: odd((x) => (x.gt(50) ? new Real(1) : sinh(x).div(cosh(x)))),
  asinh: odd((x) => x.plus(Real.hypot(x, 1)).ln()),
  acosh: (x) => x.plus(x.pow(2).minus(1).sqrt()).ln(),
  atanh: throughZero((x) => x.plus(1).div(Real.sub(1, x)).ln().div(2)),
  erf: (x) => erf(x.abs()).times(x.s),
};

const cell = new DataView(new ArrayBuffer(8));

/** The spacing of the floats of this type around `x`. */
export function unitInLastPlace(x: number, type: "f32" | "f64"): number {
  cell.setFloat64(0, x);
  const exponent = ((cell.getUint16(0) >> 4) & 0x7ff) - 1023;
  return type === "f32" ? 2 ** Math.max(exponent - 23, -149) : 2 ** Math.max(exponent, -1022) * Number.EPSILON;
}

/** The error of an `f64` result in ULP. */
export const errorFrom = (exact: Decimal, actual: number): number =>
  toReal(actual)
    .minus(exact)
    .abs()
    .div(toReal(unitInLastPlace(exact.toNumber(), "f64")))
    .toNumber();
