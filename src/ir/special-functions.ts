// The meanings of the operations that JavaScript's `Math` lacks, in double precision.

export const copysign = (size: number, sign: number): number =>
  sign < 0 || Object.is(sign, -0) ? -Math.abs(size) : Math.abs(size);

export const roundHalfAway = (x: number): number => copysign(Math.round(Math.abs(x)), x);

/** The number `digits * 2 ** exponent`. */
type Exact = readonly [digits: bigint, exponent: number];

const FORMATS = { f32: { precision: 24, lowestBit: -149 }, f64: { precision: 53, lowestBit: -1074 } };

const cell = new DataView(new ArrayBuffer(8));

function toExact(x: number): Exact {
  cell.setFloat64(0, x);
  const biased = (cell.getUint16(0) >> 4) & 0x7ff;
  const digits = BigInt.asUintN(52, cell.getBigUint64(0)) | (biased ? 1n << 52n : 0n);
  return [x < 0 ? -digits : digits, Math.max(biased, 1) - 1075];
}

/** Built from bits, as engines do not promise that `2 ** exponent` is exact. */
function powerOfTwo(exponent: number): number {
  if (exponent > 1023) return Number.POSITIVE_INFINITY;
  cell.setBigUint64(0, exponent < -1022 ? 1n << BigInt(exponent + 1074) : BigInt(exponent + 1023) << 52n);
  return cell.getFloat64(0);
}

function roundExact([digits, exponent]: Exact, type: "f32" | "f64"): number {
  if (digits === 0n) return 0;
  if (digits < 0n) return -roundExact([-digits, exponent], type);
  const { precision, lowestBit } = FORMATS[type];
  const dropped = Math.max(digits.toString(2).length - precision, lowestBit - exponent, 0);
  const shift = BigInt(dropped);
  const kept = digits >> shift;
  const twiceRest = (digits - (kept << shift)) * 2n;
  const roundsUp = twiceRest + (kept & 1n) > 1n << shift;
  const result = Number(roundsUp ? kept + 1n : kept) * powerOfTwo(exponent + dropped);
  return type === "f32" ? Math.fround(result) : result;
}

/** `a * b + c`, rounded once to `type`. */
export function fma(a: number, b: number, c: number, type: "f32" | "f64"): number {
  if (a === 0 || b === 0 || !Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  if (type === "f32") {
    // Rounding twice does no harm unless the first result is next to a tie.
    const sum = a * b + c;
    const below = Math.fround(sum * (1 - Number.EPSILON));
    if (below === Math.fround(sum * (1 + Number.EPSILON))) return below;
  }
  const [[aDigits, aExponent], [bDigits, bExponent], [cDigits, cExponent]] = [toExact(a), toExact(b), toExact(c)];
  const exponent = Math.min(aExponent + bExponent, cExponent);
  const product = (aDigits * bDigits) << BigInt(aExponent + bExponent - exponent);
  return roundExact([product + (cDigits << BigInt(cExponent - exponent)), exponent], type);
}

/** IEEE's remainder: `a - n * b` for the whole `n` nearest to `a / b`, the even one at a tie. It is exact. */
export function remainder(a: number, b: number): number {
  const divisor = Math.abs(b);
  // Taking out an even multiple first leaves the quotient's parity to be read from the size of the rest.
  let rest = Math.abs(a) % (2 * divisor);
  if (2 * rest > divisor) {
    rest -= divisor;
    if (2 * rest >= divisor) rest -= divisor;
  }
  return copysign(1, a) * rest;
}

const TWO_OVER_ROOT_PI_LESS_ONE = 0.1283791670955126;
const ONE_OVER_ROOT_PI = 0.5641895835477563;

/** Maclaurin's series, arranged as a small correction to `x`. */
function erfNearZero(x: number): number {
  const square = x * x;
  let series = 0;
  for (let n = 20; n > 0; n--) series = (-square / n) * (1 / (2 * n + 1) + series);
  return x + x * (TWO_OVER_ROOT_PI_LESS_ONE + TWO_OVER_ROOT_PI_LESS_ONE * series + series);
}

/** `1 - erf(x)` by the even part of Laplace's continued fraction, from its far end. */
function erfComplement(x: number): number {
  const square = x * x;
  let fraction = 0;
  for (let n = Math.ceil(110 / square) + 8; n > 0; n--) fraction = (n * (n - 0.5)) / (square + 2 * n + 0.5 - fraction);
  return (Math.exp(-square) * x * ONE_OVER_ROOT_PI) / (square + (0.5 - fraction));
}

export function erf(x: number): number {
  const size = Math.abs(x);
  if (size >= 6) return Math.sign(x);
  return size >= 1 ? copysign(1 - erfComplement(size), x) : erfNearZero(x);
}
