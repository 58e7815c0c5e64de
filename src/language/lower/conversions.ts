// From values to operands of a wanted type, by the rules of JavaScript and of typed arrays.
import type { ScalarType } from "../../core/element-types.ts";
import { type HalfType, isHalf, nearestHalf } from "../../core/half.ts";
import { Builder } from "../../ir/builder.ts";
import { roundToOdd } from "../../ir/half.ts";
import type { IntegerType, Message, Operand } from "../../ir/nodes.ts";
import { constant, isBigint, isFloat, loadedType } from "../../ir/types.ts";
import { bySign, exactBig } from "./bigints.ts";
import type { Context } from "./context.ts";
import { failUnlessSetLater } from "./flow.ts";
import { blend, isNumeric, pickOperand, without } from "./forms.ts";
import {
  fractionKind,
  isBig,
  isWhole,
  type Kind,
  mergedKind,
  type NumberLiteral,
  type Numeric,
  plainOf,
  widen,
} from "./number-types.ts";
import { and, convert, equals, FALSE, int, not, TRUE, wrap, ZERO } from "./operands.ts";
import {
  describe,
  isAbsent,
  isNullish,
  isUndefined,
  knownValue,
  literal,
  optionsOf,
  RUN_TIME_STRING,
  typed,
  typeOf,
  type Value,
} from "./values.ts";

function failNotNumeric(cx: Context, value: Value): never {
  const options = value.kind === "choice" ? value.options : [value];
  const advice = options.some(isUndefined)
    ? "Give it a value on every path, and check the spelling of any field."
    : options.some((option) => option.kind === "literal" && typeof option.value === "string")
      ? "A kernel does not turn strings into numbers."
      : options.every(isNumeric)
        ? "Convert one of them with BigInt(x) or Number(x)."
        : "Index it, or name one of its fields.";
  if (value.kind === "text") cx.usable(RUN_TIME_STRING);
  const message = `A number is needed here, but this is ${describe(value)}. ${advice}`;
  return isUndefined(value) ? failUnlessSetLater(cx, "not-a-number", message) : cx.fail("not-a-number", message);
}

/** A thread faults rather than compute with an item that is not there, so that whole numbers need no room for NaN. */
function withoutAbsent(cx: Context, value: Value): Value {
  const options = optionsOf(value);
  const selector = value.kind === "choice" ? value.selector : ZERO;
  const message = "this is undefined, as an item is that no array has yet, or no longer. A number is needed here.";
  for (const [n, option] of options.entries()) {
    if (isAbsent(option)) cx.require(not(cx, equals(cx, selector, n)), "missing-value", message);
  }
  return options.every(isAbsent) ? literal(0) : without(cx, value, isAbsent);
}

/** The value as a number or a bigint. A boolean counts as 0 or 1. */
export function numeric(cx: Context, value: Value): Numeric {
  if (value.kind === "typed") {
    const { operand } = value;
    return operand.type === "bool" ? typed(convert(cx, operand, "i32")) : value;
  }
  if (optionsOf(value).some(isAbsent)) return numeric(cx, withoutAbsent(cx, value));
  if (value.kind === "literal") {
    if (typeof value.value === "number" || typeof value.value === "bigint") return value as NumberLiteral;
    if (typeof value.value === "boolean" || value.value === null)
      return { kind: "literal", value: Number(value.value) };
  }
  if (value.kind !== "choice") return failNotNumeric(cx, cx.usable(value));

  const defined = value.options.filter((option) => !isUndefined(option));
  if (!defined.every((option) => isNullish(option) || isNumeric(option))) {
    failNotNumeric(cx, value);
  }
  const options = value.options.map((option) => numeric(cx, isUndefined(option) ? literal(Number.NaN) : option));
  if (options.some((option) => isBig(option) !== isBig(options[0]))) failNotNumeric(cx, value);
  return cx.usable(blend(cx, options, (column) => pickOperand(cx, value.selector, column))) as Numeric;
}

/** A `bool` that tells whether the value is truthy. */
export function truthy(cx: Context, value: Value): Operand {
  switch (value.kind) {
    case "literal":
      return value.value ? TRUE : FALSE;
    case "typed": {
      const { type } = value.operand;
      if (type === "bool") return value.operand;
      const isNotZero = (operand: Operand): Operand => cx.compute("ne", [operand, constant(operand.type, 0)]);
      if (!isFloat(type)) return isBigint(type) ? bySign(cx, value, isNotZero) : isNotZero(value.operand);
      // This form stays cheap once the number has become an integer.
      if (value.plain) return and(cx, isNotZero(value.operand), cx.compute("eq", [value.operand, value.operand]));
      return cx.compute("lt", [constant(type, 0), cx.compute("abs", [value.operand])]);
    }
    case "choice":
      return pickOperand(
        cx,
        value.selector,
        value.options.map((option) => truthy(cx, option)),
      );
    default:
      cx.usable(value);
      return TRUE;
  }
}

export function checkNotMixed(cx: Context, values: readonly Numeric[]): void {
  if (values.every((value) => isBig(value) === isBig(values[0]))) return;
  cx.fail("mixed-bigint", "A number and a bigint cannot be mixed. Convert one of them with BigInt(x) or Number(x).");
}

/** The operands of a function of floats, and the kind of its result. */
export function inFloats(cx: Context, values: readonly Numeric[]): [Operand[], Kind] {
  checkNotMixed(cx, values);
  if (isBig(values[0])) cx.fail("mixed-bigint", "This takes numbers, not bigints. Convert them with Number(x).");
  const kind = fractionKind(cx, values);
  return [values.map((value) => widen(cx, value, kind.type)), kind];
}

/** A number or a bigint, rounded to a float. */
export const toFloat = (cx: Context, value: Numeric, type: "f32" | "f64"): Operand =>
  value.kind === "typed" && isBig(value) ? bySign(cx, value, (one) => convert(cx, one, type)) : widen(cx, value, type);

/** The `f32` with the bits that `write` computes, in the manner of a pass. */
export function floatFromBits(cx: Context, write: (build: Builder) => Operand): Operand {
  const build = new Builder(cx.site);
  const bits = write(build);
  for (const statement of build.statements) cx.emit(statement);
  return cx.compute("bitcast", [bits], "f32");
}

/** What rounds to the right 16-bit float, and is an `f64` only if the value is a fraction in one. */
export function beforeHalf(cx: Context, type: HalfType, value: Numeric): Operand {
  if (value.kind === "literal") return constant("f32", nearestHalf(type, Number(value.value)));
  if (!isBig(value) && !isWhole(value)) return toFloat(cx, value, fractionKind(cx, [value]).type);
  // An f32 holds every whole number that does not overflow an f16. On the way to bf16 it could round one to a tie.
  if (type === "f16" || value.operand.type === "f32") return toFloat(cx, value, "f32");
  const wide = toFloat(cx, value, "f64");
  return floatFromBits(cx, (build) => roundToOdd(build, wide));
}

/** The value as one operand. */
export function operandOf(cx: Context, value: Value): Operand {
  if (value.kind !== "choice" && typeOf(value) === "boolean") return truthy(cx, value);
  const number = numeric(cx, value);
  if (isBig(number)) return exactBig(cx, number);
  return number.kind === "typed" ? number.operand : widen(cx, number, mergedKind(cx, [number]).type);
}

/** A string or a number, as a fault or a printed line shows it. */
export const messageOf = (cx: Context, value: Value): Message =>
  (value.kind === "text" ? value.parts : [value]).map((part) =>
    part.kind === "literal" ? String(part.value) : operandOf(cx, part),
  );

/** The low bits, as `| 0` gives them. */
export const wrapTo = (cx: Context, value: Numeric, type: IntegerType): Operand =>
  value.kind === "literal" ? constant(type, value.value) : wrap(cx, value.operand, type);

export function clampInteger(cx: Context, operand: Operand, low: number, high: number): Operand {
  const { type } = operand;
  const above = type === "u32" || type === "u64" ? operand : cx.compute("max", [operand, constant(type, low)]);
  return convert(cx, cx.compute("min", [above, constant(type, high)]), "i32");
}

export function clampToByte(cx: Context, value: Numeric): Operand {
  if (value.kind === "literal") return int(Uint8ClampedArray.of(Number(value.value))[0]);
  if (isBig(value)) return bySign(cx, value, (one) => clampInteger(cx, one, 0, 255));
  const { operand } = value;
  if (!isFloat(operand.type)) return clampInteger(cx, operand, 0, 255);
  const rounded = isWhole(value) ? operand : cx.compute("roundHalfEven", [operand]);
  return clampInteger(cx, cx.compute("saturate", [rounded], "i32"), 0, 255);
}

/** What a store into memory of this type takes. */
export function storedOperand(cx: Context, value: Value, element: ScalarType): Operand {
  if (element === "bool") {
    return truthy(cx, isNumeric(value) || value.kind === "choice" ? value : numeric(cx, value));
  }
  const type = loadedType(element);
  const number = numeric(cx, value);
  if (isBig(number) !== isBigint(type) && (value.kind === "choice" || typeOf(value) !== "boolean")) {
    const [given, fix] = isBig(number)
      ? ["bigint", "Number(x) or a cast"]
      : ["number", "BigInt(x), or a literal like 1n"];
    cx.fail("mixed-bigint", `A ${given} cannot be stored as ${element}, as in a typed array. Use ${fix}.`);
  }
  if (element === "u8clamped") return clampToByte(cx, number);
  if (!isFloat(type)) return wrapTo(cx, number, type as IntegerType);
  const isRounded = cx.float === "f32" && plainOf(number) === "ratio";
  if (isHalf(element)) return beforeHalf(cx, element, number);
  return isRounded ? convert(cx, widen(cx, number, "f32"), type) : widen(cx, number, type);
}

/** The value, which must be a whole number that is known at compile time. */
export function knownInteger(cx: Context, value: Value, what: string): number {
  const given = knownValue(numeric(cx, value));
  if (given === undefined) {
    cx.fail(
      "not-constant",
      `${what} must be known at compile time. Build it from literals, acc.blockDim and constant() parameters.`,
    );
  }
  const known = Number(given);
  return Number.isInteger(known) ? known : cx.fail("not-whole", `${what} is ${known}, but must be a whole number.`);
}

/** The value, which must be one of these strings. */
export function knownWord<Word extends string>(cx: Context, value: Value, words: readonly Word[], what: string): Word {
  const word = words.find((one) => value.kind === "literal" && value.value === one);
  const list = words.map((one) => `"${one}"`).join(", ");
  return word ?? cx.fail("bad-argument", `${what} is ${describe(value)}. Use one of ${list}.`);
}
