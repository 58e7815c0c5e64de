// From any number to an `i32` that is checked to be an index, an extent or a bound.
import type { Message, Operand } from "../../ir/nodes.ts";
import { constant, isBigint, isFloat } from "../../ir/types.ts";
import { compare } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { type Numeric, numeric, truthy } from "./conversions.ts";
import { remainder, wholeQuotient } from "./division.ts";
import { fits } from "./number-types.ts";
import { and, bounded, convert, equals, FALSE, int, isConstant, TRUE, wrap, ZERO } from "./operands.ts";
import { describe, literal, type Typed, typed, typeOf, type Value } from "./values.ts";

const MAX_EXTENT = 2 ** 31 - 1;

export interface Whole {
  /** The number, if `isValid`. */
  readonly operand: Operand;
  /** Whether the number is whole, and an `i32` holds it. */
  readonly isValid: Operand;
  /** The number as the user had it, for a fault's message. */
  readonly shown: Message;
}

/** A `u32` stays one if `keepUnsigned`, for a caller whose own check covers its range. */
function toWhole(cx: Context, value: Numeric, keepUnsigned: boolean): Whole {
  if (value.kind === "literal") {
    const isValid = fits(Number(value.value), "i32");
    return {
      operand: isValid ? int(Number(value.value)) : ZERO,
      isValid: isValid ? TRUE : FALSE,
      shown: [`${value.value}`],
    };
  }
  if (value.kind === "quotient") {
    const { dividend, divisor } = value;
    const whole = toWhole(cx, wholeQuotient(cx, value, "trunc"), keepUnsigned);
    if (isConstant(divisor, 1)) return whole;
    const rest = remainder(cx, dividend, divisor);
    const isValid = and(cx, whole.isValid, equals(cx, rest.signed ?? rest.operand, 0));
    return { operand: whole.operand, isValid, shown: [dividend, " / ", divisor] };
  }
  const source = value.signed ?? (value.signUnknown ? convert(cx, value.operand, "i32") : value.operand);
  const { type } = source;
  if (type === "i32" || (type === "u32" && keepUnsigned)) return { operand: source, isValid: TRUE, shown: [source] };
  const holds = (operator: "<" | ">=", limit: number): Operand =>
    truthy(cx, compare(cx, operator, typed(source), literal(limit)));
  if (!isFloat(type)) {
    const isValid = and(cx, holds("<", 2 ** 31), isBigint(type) ? holds(">=", -(2 ** 31)) : TRUE);
    return { operand: wrap(cx, source, "i32"), isValid, shown: [source] };
  }
  // From 2^24 on, an f32 may have been rounded to another whole number.
  const operand = cx.compute("saturate", [source], "i32");
  const isSmall = cx.compute("lt", [cx.compute("abs", [source]), constant(type, type === "f32" ? 2 ** 24 : 2 ** 31)]);
  return {
    operand,
    isValid: and(cx, cx.compute("eq", [convert(cx, operand, type), source]), isSmall),
    shown: [source],
  };
}

export const wholeNumber = (cx: Context, value: Value): Whole => toWhole(cx, numeric(cx, value), false);

/** An `i32` that is within `0 <= index < extent` in every thread that has not faulted. */
export function checkedIndex(cx: Context, key: Value, extent: Operand): Operand {
  const options = key.kind === "choice" ? key.options : [key];
  if (options.some((option) => !["number", "bigint"].includes(typeOf(option as Typed)))) {
    const advice = options.some((option) => typeOf(option as Typed) === "boolean") ? " Write x ? 1 : 0." : "";
    cx.fail("bad-index", `An index must be a number, but this is ${describe(cx.usable(key))}.${advice}`);
  }
  const { operand: index, isValid, shown } = toWhole(cx, numeric(cx, key), true);
  if (cx.checks) {
    const advice = ". An index must be whole, and an f32 one below 2^24.";
    cx.require(
      isValid,
      "index-out-of-bounds",
      "index ",
      ...shown,
      " is out of bounds for an extent of ",
      extent,
      advice,
    );
    const isSafe = isKnownBelow(index, extent);
    if (!isSafe) cx.emit({ kind: "checkIndex", index, extent, site: cx.site });
  }
  return convert(cx, index, "i32");
}

export const isKnownBelow = (index: Operand, extent: Operand): boolean =>
  index.kind === "constant" && extent.kind === "constant" && Number(index.value) >= 0 && index.value < extent.value;

export const asExtent = (cx: Context, operand: Operand): Operand => bounded(cx, operand, 0, MAX_EXTENT);
