/**
 * A sum or product of integers may pass 32 bits, so its remainder is one of doubles, whose routine is slow. Between whole
 * numbers a reciprocal finds the quotient, as half a step more keeps that clear of any rounding.
 *
 *     wrap.i32 (rem a, b)   =>   the low bits of a - b * trunc((a + 0.5) * (1 / b))
 */
import { mayBe } from "../../../ir/analysis/float-intervals.ts";
import { type Interval, magnitudeOf, Trait } from "../../../ir/analysis/intervals.ts";
import type { Subject } from "../../../ir/analysis/ranges.ts";
import { definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Compute, Operand, Statement } from "../../../ir/nodes.ts";
import { rewrite } from "../../../ir/rewrite.ts";
import { bitsOf, isFloat } from "../../../ir/types.ts";
import { someStatement } from "../../../ir/walk.ts";
import { lowBitsOf, operandIntervals } from "../../lower/float-to-integer.ts";
import { isByPowerOfTwo } from "../../lower/numbers.ts";

/** The reciprocal and the product each round, and together must move the quotient by less than half a step. */
const MOST_WHOLE = { f32: 2 ** 21, f64: 2 ** 50 };

const isRemainder = (one: Statement | undefined): boolean =>
  one?.kind === "compute" && one.operation === "rem" && isFloat(one.result.type);

const isWrap = ({ operation, operands, result }: Compute): boolean =>
  operation === "wrap" && operands[0].type === "f64" && bitsOf(result.type) === 32;

/** A divisor of 0 gives NaN, as its reciprocal is infinite. */
function remainderOf(build: Builder, [a, b]: readonly Operand[], ofDividend: Interval): Operand {
  const isSigned = ofDividend[0] < 0 || mayBe(ofDividend, Trait.negativeZero);
  const [size, step] = [isSigned ? build.compute("abs", a) : a, build.compute("abs", b)];
  const quotient = build.compute("mul", build.compute("add", size, 0.5), build.compute("div", 1, step));
  const rest = build.compute("sub", size, build.compute("mul", build.compute("trunc", quotient), step));
  return isSigned ? build.compute("copysign", rest, a) : rest;
}

export function wholeRemainders(program: Subject): readonly Statement[] {
  const { body } = program;
  if (!someStatement(body, isRemainder)) return body;
  const definitions = definitionsOf(body);
  // The bounds of a remainder no longer show once it has been written out, so its conversions are settled here too.
  const hasRemainder = dependsOn(definitions, (value) => isRemainder(definitions.get(value)));
  const intervals = operandIntervals(program, (one) =>
    isRemainder(one) ? !isByPowerOfTwo(one) : isWrap(one) && hasRemainder(one.operands[0]),
  );
  return rewrite(body, (one, build) => {
    const all = one.kind === "compute" && intervals.get(one.result);
    if (!all) return undefined;
    const most = MOST_WHOLE[one.operands[0].type as "f32" | "f64"];
    if (!all.every((interval) => !mayBe(interval, Trait.fraction) && magnitudeOf(interval) <= most)) return undefined;
    const [interval] = all;
    if (one.operation === "rem") return [remainderOf(build, one.operands, interval)];
    const [value] = one.operands;
    const number = mayBe(interval, Trait.nan)
      ? build.compute("select", build.compute("eq", value, value), value, 0)
      : value;
    return [lowBitsOf(build, one.result.type as "i32" | "u32", number)];
  });
}
