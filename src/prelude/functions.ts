import type { FloatType } from "../ir/nodes.ts";
import type { Operation } from "../ir/operations.ts";
import { type Acc, helper } from "../language/index.ts";
import { arithmetic, type Toolkit } from "./arithmetic.ts";
import { cosh, erf, exp, expm1, sinh, tanh } from "./exponential.ts";
import { formatOf, type PreludeTarget } from "./formats.ts";
import { fma } from "./fused-multiply-add.ts";
import { acos, asin, atan, atan2 } from "./inverse-trigonometric.ts";
import { acosh, asinh, atanh, log, log1p, log2, log10 } from "./logarithm.ts";
import { cbrt, hypot, pow, rsqrt } from "./power.ts";
import { rem, remainder, round, roundHalfAway } from "./rounding.ts";
import { cos, sin, tan } from "./trigonometric.ts";

type Definition = (m: Toolkit, ...operands: number[]) => number;

const DEFINITIONS: Partial<Record<Operation, Definition>> = {
  rem,
  remainder,
  round,
  roundHalfAway,
  fma,
  rsqrt,
  cbrt,
  hypot,
  pow,
  exp,
  expm1,
  log,
  log1p,
  log2,
  log10,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  atan2,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
};

export const mayHaveRoutine = (operation: Operation): boolean => DEFINITIONS[operation] !== undefined;

/** A kernel-language function. It is right only if its arithmetic is neither fused nor reordered afterwards. */
export type PreludeFunction = (acc: Acc, ...operands: number[]) => number;

/** The function for a float operation, or `undefined` for one that the target has itself. */
export function preludeFunction(
  operation: Operation,
  type: FloatType,
  target: PreludeTarget,
): PreludeFunction | undefined {
  const definition = DEFINITIONS[operation];
  if (!definition || (operation === "fma" && target.hasFma)) return undefined;
  const own = formatOf(type, target);
  const double = formatOf("f64", target);
  return helper(
    (acc: Acc, ...operands: number[]): number =>
      definition({ ...arithmetic(acc, own), acc, double: arithmetic(acc, double) }, ...operands),
    { uses: () => ({ definition, arithmetic, own, double }) },
  );
}
