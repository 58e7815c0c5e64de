// The kinds of number, and which kind several make together.
import type { FloatType, Operand, Type } from "../../ir/nodes.ts";
import { constant, INTEGER_RANGES, isBigint, isFloat } from "../../ir/types.ts";
import type { Context } from "./context.ts";
import { knownValue, type Plain, type Typed, typeOf } from "./values.ts";

export interface NumberLiteral {
  readonly kind: "literal";
  readonly value: number | bigint;
}

/** A number or a bigint. */
export type Numeric = NumberLiteral | Typed;

/** All of a number but its value. */
export interface Kind extends Pick<Typed, "plain" | "standsForLiteral"> {
  readonly type: Type;
}

export const ofKind = (operand: Operand, { plain, standsForLiteral }: Omit<Kind, "type">): Typed => ({
  kind: "typed",
  operand,
  plain,
  standsForLiteral,
});

export const isBig = (value: Numeric): boolean => typeOf(value) === "bigint";

export function fits(value: number | bigint, type: Type): boolean {
  if (type === "bool" || (typeof value === "bigint") !== isBigint(type)) return false;
  if (type === "f64") return true;
  if (type === "f32") {
    const rounded = Math.fround(value as number);
    return !Number.isFinite(value) || value === 0 || (rounded !== 0 && Number.isFinite(rounded));
  }
  const [low, high] = INTEGER_RANGES[type];
  return (
    (typeof value === "bigint" || (Number.isInteger(value) && !Object.is(value, -0))) && value >= low && value <= high
  );
}

/** Nothing for `f32` and `f64` data. */
export function plainOf(value: Numeric): Plain | undefined {
  if (value.kind === "typed") return isFloat(value.operand.type) ? value.plain : "integer";
  const number = (value.value as number) + 0;
  if (number === (number | 0) || number === number >>> 0) return "integer";
  if (!Number.isFinite(number)) return "whole";
  return number % 1 !== 0 ? "real" : Math.abs(number) > 2 ** 53 ? "power" : "whole";
}

export const isWhole = (value: Numeric): boolean => plainOf(value) === "integer" || plainOf(value) === "whole";

/** Whether `float: "f32"` must leave it alone, as it may be whole. Only `f64` can hold a literal past 2^53. */
export const mayBeWhole = (cx: Context, value: Numeric): boolean =>
  isWhole(value) || (plainOf(value) === "power" && (value.kind === "typed" || !cx.machine.lacksF64));

function joinPlain(a: Plain, b: Plain): Plain {
  if (a === b || a === "integer" || b === "integer") return a === "integer" ? b : a;
  return [a, b].every((one) => one === "whole" || one === "power") ? "power" : "real";
}

/** For numbers that are all plain. */
export const commonPlain = (values: readonly Numeric[]): Plain =>
  values.map((value) => plainOf(value) ?? "real").reduce(joinPlain);

const hasData = (values: readonly Numeric[], type: FloatType): boolean =>
  values.some((value) => value.kind === "typed" && value.operand.type === type && !value.plain);

/** A helper that asks for `f64` in a kernel of `f32` gives data, which its caller does not round. */
export const doubleKind = (cx: Context, plain: Plain): Kind & { readonly type: "f64" } =>
  cx.float === "f64" && cx.kernelFloat === "f32" ? { type: "f64" } : { type: "f64", plain };

/** The kind of a result that may be a fraction. An `f32` would turn 1e-60 into 0 with no word of warning. */
export function fractionKind(cx: Context, values: readonly Numeric[]): Kind & { readonly type: FloatType } {
  if (hasData(values, "f64")) return { type: "f64" };
  if (cx.float === "f64" && !hasData(values, "f32")) return doubleKind(cx, "real");
  return { type: values.every((value) => value.kind === "typed" || fits(value.value, "f32")) ? "f32" : "f64" };
}

/** The kind of a sum, a product or a remainder. */
export const arithmeticKind = (cx: Context, values: readonly Numeric[]): Kind =>
  values.every((value) => mayBeWhole(cx, value))
    ? { type: "f64", plain: commonPlain(values) }
    : fractionKind(cx, values);

/** Whether it may become an `f32` where it meets one in a merge, which rounds no whole number. */
function joinsSingle(value: Numeric): boolean {
  if (value.kind === "typed" && (value.operand.type === "f32" || value.standsForLiteral)) return true;
  const known = knownValue(value) as number | undefined;
  if (known === undefined) return false;
  return Object.is(Math.fround(known), known) || (!isWhole({ kind: "literal", value: known }) && fits(known, "f32"));
}

/** The kind of one of several numbers. A loop's variable will not stay among the literals that it has had so far. */
export function mergedKind(cx: Context, values: readonly Numeric[], isCarried = false): Kind {
  if (hasData(values, "f64")) return { type: "f64" };
  const [plain, areSingle] = [commonPlain(values), values.every(joinsSingle)];
  if (
    areSingle &&
    (hasData(values, "f32") || (cx.float === "f32" && (plain === "real" || (plain === "power" && cx.machine.lacksF64))))
  )
    return { type: "f32" };
  const areLiterals = values.every((value) => value.kind === "literal");
  const standsForLiteral = areSingle && !isCarried;
  const type = (["i32", "u32"] as const).find((one) =>
    values.every((value) => (value.kind === "literal" ? fits(value.value, one) : value.operand.type === one)),
  );
  return type && !(isCarried && areLiterals) ? { type, standsForLiteral } : { type: "f64", plain, standsForLiteral };
}

/** The type of a bigint that has no other operand to take one from. */
export const ownBigType = (value: Numeric): Type =>
  value.kind === "typed" ? value.operand.type : value.value < 2n ** 63n ? "i64" : "u64";

/** The type in which bigints meet. It is unsigned if one of them is. */
export const commonBigType = (values: readonly Numeric[]): "i64" | "u64" =>
  values.some((value) => ownBigType(value) === "u64") ? "u64" : "i64";

/** The value, converted to a type that it mixes into. Of a bigint that is its low bits. */
export function widen(cx: Context, value: Numeric, type: Type): Operand {
  if (value.kind === "literal") return constant(type, value.value);
  return value.operand.type === type ? value.operand : cx.compute("convert", [value.operand], type);
}
