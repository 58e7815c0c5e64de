// Rounding to whole numbers, and remainders. All of these are exact.
import { helper } from "../language/index.ts";
import type { Arithmetic } from "./arithmetic.ts";

/** Coming from above, a zero has the right sign by itself. */
export function round(m: Arithmetic, x: number): number {
  const above = m.float(Math.ceil(x));
  return above - 0.5 > x ? above - 1 : above;
}

export function roundHalfAway(m: Arithmetic, x: number): number {
  const size = Math.abs(x);
  const below = Math.floor(size);
  return m.copysign(size - below >= 0.5 ? below + 1 : below, x);
}

/** `a % b` from the rounded `a / b`, which must be small enough that multiples of `b` can be taken off exactly. */
function takeMultiple(m: Arithmetic, a: number, b: number, quotient: number): number {
  const whole = Math.floor(quotient);
  const high = m.truncatedHalf(b);
  const rest = m.hasFma ? m.mulAdd(-whole, b, a) : a - whole * high - whole * (b - high);
  // The quotient may have been rounded up to a whole number.
  return rest < 0 ? rest + b : rest;
}

/** `a % b` for operands that are not negative. */
const modulo = helper(
  (m: Arithmetic, a: number, b: number): number => {
    const radix = m.hasFma ? 1 / m.epsilon : m.halfDigits / 2;
    let rest = a;
    let quotient = a / b;
    if (quotient >= radix && b > 0 && a < Infinity) {
      // Long division, with digits as large as one step can take.
      let divisor = b * radix;
      while (a / divisor >= radix) divisor *= radix;
      for (; divisor > b; divisor /= radix) rest = takeMultiple(m, rest, divisor, rest / divisor);
      quotient = rest / b;
    }
    const result = takeMultiple(m, rest, b, quotient);
    return a < b ? a : result;
  },
  { uses: () => ({ takeMultiple }) },
);

export const rem = helper(
  (m: Arithmetic, x: number, y: number): number => m.copysign(modulo(m, Math.abs(x), Math.abs(y)), x),
  { uses: () => ({ modulo }) },
);

export const remainder = helper(
  (m: Arithmetic, x: number, y: number): number => {
    const divisor = Math.abs(y);
    // Taking out an even multiple first leaves the quotient's parity to be read from the size of the rest.
    const rest = modulo(m, Math.abs(x), divisor + divisor);
    const once = rest - divisor;
    const twice = once - divisor;
    const reduced = once + once >= divisor ? twice : once;
    return m.flipSign(rest + rest > divisor ? reduced : rest, x);
  },
  { uses: () => ({ modulo }) },
);
