/**
 * The functions, conversions and stored types that hardware lacks, in terms of those that it has.
 *
 *     y = exp x           =>   the statements of the prelude's exp
 *     store flags[i], b   =>   store flags[i] as u8, (select b, 1, 0)
 */
import { isHalf } from "../../core/half.ts";
import type { Builder } from "../../ir/builder.ts";
import { decodeHalf, encodeHalf } from "../../ir/half.ts";
import { memoised } from "../../ir/maps.ts";
import type {
  Compute,
  Constant,
  IntegerType,
  Load,
  Operand,
  Program,
  Routine,
  Statement,
  Store,
} from "../../ir/nodes.ts";
import { hasExactReciprocal } from "../../ir/passes/algebra.ts";
import { inline, rewrite } from "../../ir/rewrite.ts";
import { constant, isFloat, variable } from "../../ir/types.ts";
import { forEachStatement } from "../../ir/walk.ts";
import { mayHaveRoutine, preludeRoutine } from "../../prelude/index.ts";
import {
  boundedConversions,
  clampFloat,
  fittingConversions,
  saturateFloat,
  truncateBounded,
  truncateFitting,
  wrapFloat,
} from "./float-to-integer.ts";

export interface NumberOptions {
  readonly hasFma: boolean;
  readonly fast: boolean;
}

function routineFor({ operation, result }: Compute, options: NumberOptions): Routine | undefined {
  if (!isFloat(result.type) || !mayHaveRoutine(operation) || (operation === "fma" && options.hasFma)) return undefined;
  return preludeRoutine(operation, result.type, options);
}

export const isByPowerOfTwo = ({ operation, operands: [, b] }: Compute): boolean =>
  operation === "rem" &&
  isFloat(b.type) &&
  b.kind === "constant" &&
  Number(b.value) >= 1 &&
  hasExactReciprocal(Number(b.value));

/** As in `n % 2` and `x % 1`. No step rounds in a way that shows, and an infinity gives NaN. */
function remainderByPowerOfTwo(build: Builder, { operands: [a, b] }: Compute): Operand {
  const quotient = build.compute("trunc", build.compute("mul", a, 1 / Number((b as Constant).value)));
  return build.compute("copysign", build.compute("sub", a, build.compute("mul", quotient, b)), a);
}

/** Replaces each float function that processors lack by its routine from the prelude. */
export function inlinePrelude(body: readonly Statement[], options: NumberOptions): Statement[] {
  const whole = memoised((routine: Routine): Routine => {
    // The prelude's loops are for huge arguments.
    const hinted = rewrite(inlinePrelude(routine.body, options), (loop, build) => {
      if (loop.kind !== "loop") return undefined;
      build.add([{ ...loop, rarelyRepeats: true }]);
      return [];
    });
    return { ...routine, body: hinted };
  });
  return rewrite(body, (statement, build) => {
    if (statement.kind !== "compute") return undefined;
    if (isByPowerOfTwo(statement)) return [remainderByPowerOfTwo(build, statement)];
    const routine = routineFor(statement, options);
    return routine && inline(build, whole(routine), statement.operands);
  });
}

/** The count of statements that `inlinePrelude` would give. */
export function sizeWithPrelude(body: readonly Statement[], options: NumberOptions): number {
  const sizes = new Map<Routine, number>();
  let size = 0;
  forEachStatement(body, (statement) => {
    const routine =
      statement.kind === "compute" && !isByPowerOfTwo(statement) ? routineFor(statement, options) : undefined;
    if (routine && !sizes.has(routine)) sizes.set(routine, sizeWithPrelude(routine.body, options));
    size += routine ? (sizes.get(routine) as number) : 1;
  });
  return size;
}

/** Against a constant, one comparison settles NaN and the signs of zero, which otherwise take several. */
function boundByConstant(build: Builder, operation: "min" | "max", value: Operand, bound: Constant): Operand {
  const winsTies = Object.is(bound.value, operation === "min" ? -0 : 0);
  const order = operation === "min" ? [bound, value] : [value, bound];
  return build.compute("select", build.compute(winsTies ? "le" : "lt", ...order), bound, value);
}

function lowerCompute(build: Builder, { operation, operands: [a, b], result }: Compute): Operand | undefined {
  if (!isFloat(a.type)) {
    if (operation !== "wrap") return undefined;
    return a.type === result.type ? a : build.cast("convert", result.type, a);
  }
  if (operation === "wrap") return wrapFloat(build, result.type as IntegerType, a);
  if (operation === "saturate") return saturateFloat(build, result.type as IntegerType, a);
  if ((operation === "min" || operation === "max") && b.kind === "constant" && !Number.isNaN(b.value)) {
    return boundByConstant(build, operation, a, b);
  }
  return undefined;
}

const STORED_AS = { f16: "u16", bf16: "u16", bool: "u8", u8clamped: "u8" } as const;

function lowerAccess(build: Builder, access: Load | Store): Operand[] | undefined {
  const { type } = access.place;
  if (!isHalf(type) && type !== "bool" && type !== "u8clamped") return undefined;
  const place = { ...access.place, type: STORED_AS[type] };
  if (access.kind === "store") {
    let { value } = access;
    if (isHalf(type)) value = encodeHalf(build, type, value);
    if (type === "bool") value = build.compute("select", value, constant("i32", 1), 0);
    build.add([{ ...access, place, value }]);
    return [];
  }
  const result = variable("i32");
  build.add([{ ...access, place, result }]);
  if (isHalf(type)) return [decodeHalf(build, type, result)];
  return [type === "bool" ? build.compute("ne", result, 0) : result];
}

/** Loads and stores of `f16`, `bf16` and `bool` as those of integers. */
export const lowerAccesses = (body: readonly Statement[]): Statement[] =>
  rewrite(body, (statement, build) =>
    statement.kind === "load" || statement.kind === "store" ? lowerAccess(build, statement) : undefined,
  );

/** Leaves only conversions and stored types that processors have. It must run once only: see `wrapFloat`. */
export function lowerNumbers(program: Program): Statement[] {
  const { body } = program;
  const origins = new Map<Operand, Compute>();
  const [fitting, bounded] = [fittingConversions(body), boundedConversions(program)];
  return rewrite(body, (statement, build) => {
    if (statement.kind === "load" || statement.kind === "store") return lowerAccess(build, statement);
    if (statement.kind !== "compute") return undefined;
    if (fitting.has(statement.result)) return [truncateFitting(build, "i32", statement.operands[0])];
    const [[source], interval] = [statement.operands, bounded.get(statement.result)];
    if (interval) return [truncateBounded(build, source, interval, origins.get(source))];
    const value = clampFloat(build, statement, origins) ?? lowerCompute(build, statement);
    origins.set(value ?? statement.result, statement);
    return value && [value];
  });
}
