import type { FloatType } from "../ir/nodes.ts";
import { COEFFICIENTS } from "./coefficients.ts";

/** What a routine may count on. */
export interface PreludeTarget {
  /** The `fma` operation is a single instruction. */
  readonly hasFma: boolean;
  /** The kernel allows approximations. */
  readonly fast: boolean;
  /** No `f64` may be used. Without `hasFma`, an `fma` operation may then round once or twice, as in WGSL. */
  readonly onlyF32?: boolean;
}

/** All that the routines know of a float type and of the target. In a routine, each entry is a compile-time value. */
export interface Format extends PreludeTarget {
  readonly isDouble: boolean;
  /** The distance from 1 to the next number. */
  readonly epsilon: number;
  readonly smallestNormal: number;
  readonly exponentBias: number;
  /** Adding it rounds a number to a whole one, and leaves that in the low bits of the sum. */
  readonly rounder: number;
  /** A power of two whose square is in range, and which lifts any subnormal number well into the normal ones. */
  readonly huge: number;
  /** Two to the half of the number of digits, rounded up. */
  readonly halfDigits: number;
  /** Up to this size of `x`, `exp(x)` and its half are normal numbers. */
  readonly expOrdinary: number;
  /** Beyond this size of `x`, `exp(x)` and its half are 0 or infinite. */
  readonly expExtreme: number;
  /** The first whole `x` whose `exp(x)` is infinite. */
  readonly expOverflow: number;
  /** Up to this angle, a few parts of pi / 2 are enough to reduce it. */
  readonly ordinaryAngle: number;
  /** From here on `erf` rounds to 1. */
  readonly erfLimit: number;
  readonly coefficients: (typeof COEFFICIENTS)[FloatType];
}

export function formatOf(type: FloatType, { hasFma, fast, onlyF32 = false }: PreludeTarget): Format {
  const pick = <T>(narrow: T, wide: T): T => (type === "f32" ? narrow : wide);
  return {
    isDouble: type === "f64",
    hasFma,
    fast,
    onlyF32,
    epsilon: pick(2 ** -23, 2 ** -52),
    smallestNormal: pick(2 ** -126, 2 ** -1022),
    exponentBias: pick(127, 1023),
    rounder: 1.5 * pick(2 ** 23, 2 ** 52),
    huge: pick(2 ** 50, 2 ** 300),
    halfDigits: pick(2 ** 12, 2 ** 27),
    expOrdinary: pick(86, 707),
    expExtreme: pick(105, 750),
    expOverflow: pick(89, 710),
    ordinaryAngle: hasFma ? pick(2 ** 17, 2 ** 40) : pick(6400, 2 ** 22),
    erfLimit: pick(4, 6),
    coefficients: COEFFICIENTS[type],
  };
}
