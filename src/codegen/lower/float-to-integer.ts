// Processors agree only on converting a float that fits a signed integer. These reduce JavaScript's rules to that case,
// which is written as a `wrap` to `i32` or `i64`.
import { mayBe } from "../../ir/analysis/float-intervals.ts";
import { I32_MAX, type Interval, Trait } from "../../ir/analysis/intervals.ts";
import { ANY_LAUNCH, analyseNumbers, type Subject } from "../../ir/analysis/ranges.ts";
import type { Builder } from "../../ir/builder.ts";
import { ScopedMap } from "../../ir/maps.ts";
import type { Compute, IntegerType, Operand, Statement } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, INTEGER_RANGES, isFloat, isSigned } from "../../ir/types.ts";
import { bodiesOf, countStatements, someStatement } from "../../ir/walk.ts";

export function truncateFitting(build: Builder, type: IntegerType, value: Operand): Operand {
  return build.cast("convert", type, build.cast("wrap", bitsOf(type) === 32 ? "i32" : "i64", value));
}

/** Added to a whole double, it leaves that in the low bits, in two's complement. */
const LOW_BITS_SHIFT = 1.5 * 2 ** 52;

/** Wraps a whole double of less than 2^51 in size to 32 bits. */
export const lowBitsOf = (build: Builder, type: IntegerType, value: Operand): Operand =>
  build.cast("convert", type, build.cast("bitcast", "u64", build.compute("add", value, LOW_BITS_SHIFT)));

/**
 * The conversions to `i32` that may take any float to fit: those of a value that has been required to lie between small
 * constants or to equal an `i32`, and those that are at once required to have changed nothing. Indices are made so.
 */
export function fittingConversions(body: readonly Statement[]): Set<Operand> {
  const found = new Set<Operand>();
  const computations = new Map<Operand, Compute>();
  const bounded = new ScopedMap<Operand, true>();
  const operandsOf = (value: Operand | undefined, operation: Operation): readonly Operand[] => {
    const made = value && computations.get(value);
    return made?.operation === operation ? made.operands : [];
  };
  const isSmall = (bound: Operand | undefined): boolean =>
    bound?.kind === "constant" && Math.abs(Number(bound.value)) <= 2 ** 30;

  function noteRequirement(condition: Operand, before: Statement | undefined): void {
    const [[low, value], [same, high]] = [0, 1].map((n) => operandsOf(operandsOf(condition, "and")[n], "le"));
    if (isSmall(low) && isSmall(high) && value === same) bounded.set(value, true);
    const [back, original] = operandsOf(condition, "eq");
    const [converted] = operandsOf(back, "convert");
    const isAtOnce = before?.kind === "compute" && before.result === converted && converted.type === "i32";
    if (isAtOnce && operandsOf(converted, "saturate")[0] === original) {
      found.add(converted);
      bounded.set(original, true);
    }
  }

  function visit(list: readonly Statement[]): void {
    for (const [n, one] of list.entries()) {
      if (one.kind === "compute") {
        const { operation, operands, result } = one;
        computations.set(result, one);
        const converts = (operation === "wrap" || operation === "saturate") && result.type === "i32";
        if (converts && isFloat(operands[0].type) && bounded.get(operands[0])) found.add(result);
      } else if (one.kind === "require") {
        // Only the way back and the comparison can stand between, so nothing else has used the conversion yet.
        noteRequirement(one.condition, list[n - 3]);
      } else for (const inner of bodiesOf(one)) bounded.scope(() => visit(inner));
    }
  }
  visit(body);
  return found;
}

/** Beyond this the analysis would show in the time to compile, and a few conversions hardly in the time to run. */
const MOST_ANALYSED_STATEMENTS = 1500;

/** By their results, where the operands of the chosen operations lie in any launch. A large program has no answers. */
export function operandIntervals(program: Subject, isChosen: (one: Compute) => boolean): Map<Operand, Interval[]> {
  const isAsked = (one: Statement): one is Compute => one.kind === "compute" && isChosen(one);
  if (!someStatement(program.body, isAsked) || countStatements(program.body) > MOST_ANALYSED_STATEMENTS)
    return new Map();
  const { answers } = analyseNumbers(program, ANY_LAUNCH, (one, { intervalOf }) =>
    isAsked(one) ? one.operands.map(intervalOf) : undefined,
  );
  return new Map([...answers].map(([one, intervals]) => [(one as Compute).result, intervals]));
}

/** The conversions to `i32` whose float is sure to fit unless it is NaN, each with where that lies. */
export function boundedConversions(program: Subject): Map<Operand, Interval> {
  const converts = ({ operation, operands, result }: Compute): boolean =>
    (operation === "wrap" || operation === "saturate") && result.type === "i32" && isFloat(operands[0].type);
  const all = [...operandIntervals(program, converts)].map(([result, [interval]]) => [result, interval] as const);
  return new Map(all.filter(([, [least, most]]) => least >= -I32_MAX - 1 && most <= I32_MAX));
}

export function truncateBounded(build: Builder, value: Operand, interval: Interval, origin?: Compute): Operand {
  const isFloored = origin?.operation === "floor" && interval[0] >= 0;
  const source = isFloored ? origin.operands[0] : value;
  const number = mayBe(interval, Trait.nan)
    ? build.compute("select", build.compute("eq", source, source), source, 0)
    : source;
  return truncateFitting(build, "i32", number);
}

export function wrapFloat(build: Builder, type: IntegerType, value: Operand): Operand {
  const modulus = 2 ** bitsOf(type);
  const [fitting] = build.block([value.type], (exit) => {
    build.if(build.compute("lt", build.compute("abs", value), modulus / 2), () => exit(value), true);
    const whole = build.compute("trunc", value);
    const turns = build.compute("roundHalfEven", build.compute("mul", whole, 1 / modulus));
    const rest = build.compute("sub", whole, build.compute("mul", turns, modulus));
    // The rest is half the modulus at most, and NaN for NaN and the infinities.
    const atEdge = build.compute("select", build.compute("eq", rest, rest), build.compute("neg", rest), 0);
    exit(build.compute("select", build.compute("lt", rest, modulus / 2), rest, atEdge));
  });
  return truncateFitting(build, type, fitting);
}

export function saturateFloat(build: Builder, type: IntegerType, value: Operand): Operand {
  const [min, max] = INTEGER_RANGES[type];
  const raised = build.compute("select", build.compute("lt", Number(min), value), value, Number(min));
  let fitting = build.compute("select", build.compute("lt", value, Number(max + 1n)), raised, 0);
  if (!isSigned(type)) {
    const modulus = 2 ** bitsOf(type);
    const negative = build.compute("sub", build.compute("trunc", fitting), modulus);
    fitting = build.compute("select", build.compute("lt", fitting, modulus / 2), fitting, negative);
  }
  const inside = truncateFitting(build, type, fitting);
  return build.compute("select", build.compute("le", Number(max + 1n), value), max, inside);
}

/** `min(max(saturate(x), 0), most)`, as a store to `u8clamped` has it. A float that is clamped first always fits. */
export function clampFloat(
  build: Builder,
  { operation, operands, result }: Compute,
  origins: ReadonlyMap<Operand, Compute>,
): Operand | undefined {
  const [raised, most] = [origins.get(operands[0]), operands[1]];
  if (operation !== "min" || result.type !== "i32" || most.kind !== "constant" || raised?.operation !== "max")
    return undefined;
  const [conversion, least] = [origins.get(raised.operands[0]), raised.operands[1]];
  const limit = Number(most.value);
  if (
    conversion?.operation !== "saturate" ||
    least.kind !== "constant" ||
    least.value !== 0 ||
    limit < 0 ||
    limit > 2 ** 24
  )
    return undefined;
  const [value] = conversion.operands;
  const positive = build.compute("select", build.compute("lt", 0, value), value, 0);
  return truncateFitting(build, "i32", build.compute("select", build.compute("lt", positive, limit), positive, limit));
}
