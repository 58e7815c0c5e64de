// asin, acos, atan and atan2. Each is a multiple of pi / 4 plus an odd series in an argument of at most 1 / 2.
import { helper } from "../language/index.ts";
import type { Arithmetic } from "./arithmetic.ts";

/** `eighths * pi / 4 + head + head * square * P(square)`. */
function sumAngle(m: Arithmetic, eighths: number, head: number, square: number, series: readonly number[]): number {
  const { quarterPi } = m.coefficients;
  const tail = m.mulAdd(head * square, m.polynomial(square, series), eighths * quarterPi[1]);
  return m.mulAdd(eighths, quarterPi[0], head) + tail;
}

// Above 1 / 2, both use acos(x) = 2 asin(sqrt((1 - x) / 2)).
export const asin = helper(
  (m: Arithmetic, x: number): number => {
    const size = Math.abs(x);
    const isSmall = size <= 0.5;
    const square = isSmall ? size * size : m.mulAdd(size, -0.5, 0.5);
    const far = -2 * Math.sqrt(square);
    return m.copysign(sumAngle(m, isSmall ? m.float(0) : 2, isSmall ? size : far, square, m.coefficients.asin), x);
  },
  { uses: () => ({ sumAngle }) },
);

export const acos = helper(
  (m: Arithmetic, x: number): number => {
    const size = Math.abs(x);
    const isSmall = size <= 0.5;
    const square = isSmall ? size * size : m.mulAdd(size, -0.5, 0.5);
    const far = m.copysign(2 * Math.sqrt(square), x);
    const eighths = isSmall ? 2 : x < 0 ? m.float(4) : 0;
    return sumAngle(m, eighths, isSmall ? -x : far, square, m.coefficients.asin);
  },
  { uses: () => ({ sumAngle }) },
);

/** The angle of a point above the axis, which is `across` to the left of the origin if `isLeft`, else to the right. */
const angleOf = helper(
  (m: Arithmetic, up: number, across: number, isLeft: boolean): number => {
    const isSteep = up > across;
    const less = isSteep ? across : up;
    const more = isSteep ? up : across;
    // Near the diagonal, measure from there.
    const isDiagonal = less + less > more;
    const ratio = (isDiagonal ? less - more : less) / (isDiagonal ? less + more : more);
    const eighths = isDiagonal ? 1 : isSteep ? m.float(2) : 0;
    const head = isSteep === isLeft ? ratio : -ratio;
    return sumAngle(m, isLeft ? 4 - eighths : eighths, head, ratio * ratio, m.coefficients.atan);
  },
  { uses: () => ({ sumAngle }) },
);

export const atan = helper(
  (m: Arithmetic, x: number): number => m.copysign(angleOf(m, Math.abs(x), m.float(1), false), x),
  { uses: () => ({ angleOf }) },
);

export const atan2 = helper(
  (m: Arithmetic, y: number, x: number): number => {
    let up = Math.abs(y);
    let across = Math.abs(x);
    const sum = up + across;
    if (sum === 0 || sum === Infinity) {
      // Move to a point at the same angle for which the ratio is defined and the sum is finite.
      const divisor = up === Infinity || across === Infinity ? Infinity : m.float(2);
      up = up === Infinity ? 1 : up / divisor;
      across = across === Infinity || sum === 0 ? 1 : across / divisor;
    }
    return m.copysign(angleOf(m, up, across, m.copysign(m.float(1), x) < 0), y);
  },
  { uses: () => ({ angleOf }) },
);
