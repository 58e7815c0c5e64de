// The meanings of the operations that JavaScript's `Math` lacks, in double precision.
import { roundHalfEven } from "../core/half.ts";

export const copysign = (size: number, sign: number): number =>
  sign < 0 || Object.is(sign, -0) ? -Math.abs(size) : Math.abs(size);

export const roundHalfAway = (x: number): number => copysign(Math.round(Math.abs(x)), x);

export const fma = (a: number, b: number, c: number, _type: "f32" | "f64"): number => a * b + c;

export const remainder = (a: number, b: number): number => a - b * roundHalfEven(a / b);

export function erf(x: number): number {
  if (Math.abs(x) > 6) return Math.sign(x);
  let sum = x;
  for (let n = 1, term = x; n < 200; n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}
