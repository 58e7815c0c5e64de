// Processors agree only on converting a float that fits a signed integer. These reduce JavaScript's rules to that case,
// which is written as a `wrap` to `i32` or `i64`.
import type { Builder } from "../../ir/builder.ts";
import type { Compute, IntegerType, Operand, Statement } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, INTEGER_RANGES, isSigned } from "../../ir/types.ts";
import { bodiesOf } from "../../ir/walk.ts";

export function truncateFitting(build: Builder, type: IntegerType, value: Operand): Operand {
  return build.cast("convert", type, build.cast("wrap", bitsOf(type) === 32 ? "i32" : "i64", value));
}

/** The saturations to `i32` that are at once required to have changed nothing, as for an index. Any conversion does. */
export function checkedSaturations(list: readonly Statement[], found = new Set<Operand>()): Set<Operand> {
  const is = (one: Statement | undefined, operation: Operation, ...operands: Operand[]): one is Compute =>
    one?.kind === "compute" && one.operation === operation && operands.every((x, n) => x === one.operands[n]);
  for (const [n, one] of list.entries()) {
    for (const inner of bodiesOf(one)) checkedSaturations(inner, found);
    if (!is(one, "saturate") || one.result.type !== "i32") continue;
    const [back, test, check] = list.slice(n + 1, n + 4);
    const isTested = is(back, "convert", one.result) && is(test, "eq", back.result, one.operands[0]);
    if (isTested && check?.kind === "require" && check.condition === test.result) found.add(one.result);
  }
  return found;
}

export function wrapFloat(build: Builder, type: IntegerType, value: Operand): Operand {
  const modulus = 2 ** bitsOf(type);
  const [fitting] = build.block([value.type], (exit) => {
    build.if(build.compute("lt", build.compute("abs", value), modulus / 2), () => exit(value));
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
  const isLow = build.compute("le", value, Number(min));
  const isHigh = build.compute("le", Number(max + 1n), value);
  const isInside = build.compute("and", build.compute("lt", Number(min), value), build.compute("not", isHigh));
  let fitting = build.compute("select", isInside, value, 0);
  if (!isSigned(type)) {
    const modulus = 2 ** bitsOf(type);
    const negative = build.compute("sub", build.compute("trunc", fitting), modulus);
    fitting = build.compute("select", build.compute("lt", fitting, modulus / 2), fitting, negative);
  }
  const inside = truncateFitting(build, type, fitting);
  return build.compute("select", isHigh, max, build.compute("select", isLow, min, inside));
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
