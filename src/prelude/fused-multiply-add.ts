// A correctly rounded `a * b + c` for targets with no such instruction, after Boldo and Melquiond.
import { helper } from "../language/index.ts";
import { sumError, type Toolkit } from "./arithmetic.ts";
import { splitAny } from "./logarithm.ts";

/** A sum whose last bit is set if it is inexact. Rounding that again to fewer digits is like rounding once. */
const sumToOdd = helper(
  ({ acc, isDouble, onlyF32 }: Toolkit, a: number, b: number): number => {
    const sum = a + b;
    const error = sumError(a, b, sum);
    if (onlyF32 && !isDouble) {
      const word = acc.bitcast("i32", sum);
      return Math.abs(error) > 0 ? acc.bitcast("f32", (word + ((word ^ acc.bitcast("i32", error)) >> 31)) | 1) : sum;
    }
    const bits = acc.bitcast("u64", sum);
    const towardZero = bits - ((bits ^ acc.bitcast("u64", error)) >> 63n);
    const odd = acc.bitcast("f64", towardZero | 1n);
    return Math.abs(error) > 0 ? odd : sum;
  },
  { uses: () => ({ sumError }) },
);

/** Two numbers whose sum rounds as `a * b + c` does, if nothing is near overflow or underflow. */
const fusedTerms = helper(
  (m: Toolkit, a: number, b: number, c: number): readonly [number, number] => {
    const product = a * b;
    const sum = product + c;
    return [sum, sumToOdd(m, sumError(product, c, sum), m.productError(a, b, product))];
  },
  { uses: () => ({ sumError, sumToOdd }) },
);

/** For any finite operands but zeros. It works on their mantissas, and scales the result. */
const fusedAtAnyScale = helper(
  (m: Toolkit, a: number, b: number, c: number): number => {
    const x = splitAny(m, Math.abs(a));
    const y = splitAny(m, Math.abs(b));
    const z = splitAny(m, Math.abs(c));
    const gap = z.exponent - x.exponent - y.exponent;
    const [widestGap, dominantGap, extreme] = m.isDouble ? [200, 110, 1300] : [60, 30, 190];
    // An addend far below the product only breaks ties, which it does from any distance.
    const addend = m.copysign(z.mantissa, c) * m.powerOfTwo(m.atMost(m.atLeast(gap, -widestGap), widestGap));
    const [high, low] = fusedTerms(m, m.copysign(x.mantissa, a), m.copysign(y.mantissa, b), addend);
    const sum = high + low;

    const exponent = m.atMost(m.atLeast(x.exponent + y.exponent, -extreme), extreme);
    const half = Math.floor(0.5 * exponent);
    const halfway = sum * m.powerOfTwo(exponent - half);
    const scale = m.powerOfTwo(half);
    const result = halfway * scale;

    // A subnormal result has been rounded twice, which goes wrong where the first rounding made a tie.
    const smallest = m.smallestNormal * m.epsilon;
    const dropped = halfway - result / scale;
    const isFalseTie = 2 * Math.abs(dropped) === smallest / scale && m.flipSign(sumError(high, low, sum), dropped) > 0;
    const corrected = isFalseTie && dropped !== 0 ? result + m.copysign(m.float(smallest), dropped) : result;
    return gap > dominantGap ? c : corrected;
  },
  { uses: () => ({ splitAny, fusedTerms, sumError }) },
);

export const fma = helper(
  (m: Toolkit, a: number, b: number, c: number): number => {
    if (!m.isDouble && !m.onlyF32) return m.float(sumToOdd(m, m.double.float(a) * b, m.double.float(c)));
    const [high, low] = fusedTerms(m, a, b, c);
    const product = a * b;
    let result = high + low;
    const largest = Math.abs(a) + Math.abs(b) + Math.abs(c) + Math.abs(product);
    if (!(Math.abs(product) > 2 ** (m.isDouble ? -900 : -70) && largest < 2 ** (m.isDouble ? 990 : 110))) {
      if (a === 0 || b === 0 || !Number.isFinite(a) || !Number.isFinite(b)) result = product + c;
      else if (!Number.isFinite(c)) result = c;
      else if (c === 0) result = product;
      else result = fusedAtAnyScale(m, a, b, c);
    }
    return result;
  },
  { uses: () => ({ sumToOdd, fusedTerms, fusedAtAnyScale }) },
);
