import type { Arithmetic } from "./arithmetic.ts";

/** From 1 on, the fourth root of `1 - erf(x)` is smooth enough for one polynomial, which saves an `exp`. */
export function erf(m: Arithmetic, x: number): number {
  const size = m.atMost(Math.abs(x), m.erfLimit);
  const near = m.mulAdd(size, m.polynomial(size * size, m.coefficients.erfNear), size);
  const root = m.polynomial(size - 1, m.coefficients.erfFar);
  const square = root * root;
  const far = m.mulAdd(-square, square, 1);
  return m.copysign(size < 1 ? near : far, x);
}
