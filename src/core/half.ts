const SMALLEST_NORMAL = 2 ** -14;

export function roundHalfEven(x: number): number {
  const nearest = Math.round(x);
  const even = Math.abs(x % 1) === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
  return even === 0 && x < 0 ? -0 : even;
}

/** The bits of the IEEE half-precision float nearest to `x`. Node 20 has no `Float16Array`. */
export function encodeHalf(x: number): number {
  if (Number.isNaN(x)) return 0x7e00;
  const sign = x < 0 || Object.is(x, -0) ? 0x8000 : 0;
  const size = Math.abs(x);
  if (size >= 65520) return sign | 0x7c00;
  if (size < SMALLEST_NORMAL) return sign | roundHalfEven(size * 2 ** 24);
  const exponent = 17 - Math.clz32(size * 2 ** 14);
  // A mantissa that rounds up to 2048 carries into the exponent, which is the right result.
  return sign | (((exponent + 14) << 10) + roundHalfEven(size * 2 ** (10 - exponent)));
}

export function decodeHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const mantissa = bits & 1023;
  if (exponent === 31) return mantissa ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1024 + mantissa) * 2 ** (exponent - 25) : mantissa * 2 ** -24);
}
