// From any number to an `i32` that is checked to be an index, an extent or a bound.
import type { Message, Operand } from "../../ir/nodes.ts";
import { constant } from "../../ir/types.ts";
import { compareNumbers } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { numeric } from "./conversions.ts";
import { fits, isBig, type Numeric, plainOf, widen } from "./number-types.ts";
import { and, convert, FALSE, int, TRUE, wrap, ZERO } from "./operands.ts";
import { describe, isAbsent, knownValue, optionsOf, type Typed, typeOf, type Value } from "./values.ts";

export interface Whole {
  /** The number, if `isValid`. */
  readonly operand: Operand;
  /** Whether the number is whole, and an `i32` holds it. */
  readonly isValid: Operand;
  /** The number as the user had it, for a fault's message. */
  readonly shown: Message;
}

/** From 2^24 on, `f32` data may have been rounded to another whole number. */
const isUnrounded = (cx: Context, { operand }: Typed): Operand =>
  cx.compute("lt", [cx.compute("abs", [operand]), constant("f32", 2 ** 24)]);

const isSingleData = (value: Typed): boolean => value.operand.type === "f32" && !plainOf(value);

function toWhole(cx: Context, value: Numeric): Whole {
  const known = value.kind === "typed" && value.high ? undefined : knownValue(value);
  if (value.kind === "literal" || known !== undefined) {
    const isValid = fits(Number(known) + 0, "i32");
    return { operand: isValid ? int(Number(known)) : ZERO, isValid: isValid ? TRUE : FALSE, shown: [`${known}`] };
  }
  const source = value.operand;
  if (source.type === "i32") return { operand: source, isValid: TRUE, shown: [source] };
  if (isBig(value) || source.type === "u32") {
    const isBelow = compareNumbers(cx, "lt", value, { kind: "literal", value: 2 ** 31 });
    const isAbove =
      source.type === "u32" ? TRUE : compareNumbers(cx, "le", { kind: "literal", value: -(2 ** 31) }, value);
    const shown = value.high ? convert(cx, source, "i64") : source;
    return { operand: wrap(cx, source, "i32"), isValid: and(cx, isBelow, isAbove), shown: [shown] };
  }
  const float = isSingleData(value) ? source : widen(cx, value, "f64");
  const operand = cx.compute("saturate", [float], "i32");
  const isExact = cx.compute("eq", [convert(cx, operand, float.type), float]);
  return {
    operand,
    isValid: isSingleData(value) ? and(cx, isExact, isUnrounded(cx, value)) : isExact,
    shown: [source],
  };
}

export const wholeNumber = (cx: Context, value: Value): Whole => toWhole(cx, numeric(cx, value));

/** An `i32` that is within `0 <= index < extent` in every thread that has not faulted. */
export function checkedIndex(cx: Context, key: Value, extent: Operand): Operand {
  // As for most items of an array in registers.
  if (key.kind === "literal" && typeof key.value === "number" && key.value === (key.value | 0)) {
    const index = int(key.value);
    if (isKnownBelow(index, extent)) return index;
  }
  return checkedAtRunTime(cx, key, extent);
}

function checkedAtRunTime(cx: Context, key: Value, extent: Operand): Operand {
  const options = optionsOf(key).filter((option) => !isAbsent(option));
  if (options.some((option) => !["number", "bigint"].includes(typeOf(option as Typed)))) {
    const advice = options.some((option) => typeOf(option as Typed) === "boolean") ? " Write x ? 1 : 0." : "";
    cx.fail("bad-index", `An index must be a number, but this is ${describe(cx.usable(key))}.${advice}`);
  }
  const value = numeric(cx, key);
  const check = (index: Operand): void => {
    if (cx.checks && !isKnownBelow(index, extent)) cx.emit({ kind: "checkIndex", index, extent, site: cx.site });
  };
  if (value.kind === "typed" && value.operand.kind === "variable" && !isBig(value) && !isSingleData(value)) {
    // Narrowing makes of this what the number's range calls for.
    const index = value.operand.type === "f32" ? widen(cx, value, "f64") : value.operand;
    check(index);
    cx.wholes.add(index);
    return wrap(cx, index, "i32");
  }
  const { operand, isValid, shown } = toWhole(cx, value);
  const message = ["index ", ...shown, " is out of bounds for an extent of ", extent];
  if (cx.checks)
    cx.require(isValid, "index-out-of-bounds", ...message, ". An index must be whole, and an f32 one below 2^24.");
  check(operand);
  return operand;
}

const isKnownBelow = (index: Operand, extent: Operand): boolean =>
  index.kind === "constant" && extent.kind === "constant" && Number(index.value) >= 0 && index.value < extent.value;
