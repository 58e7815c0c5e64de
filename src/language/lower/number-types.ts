// Which type a literal takes, and which type two types make together.
import type { Type } from "../../ir/nodes.ts";
import { INTEGER_RANGES, isBigint, isFloat } from "../../ir/types.ts";
import type { Context } from "./context.ts";

export function fits(value: number | bigint, type: Type): boolean {
  if (type === "bool" || (typeof value === "bigint") !== isBigint(type)) return false;
  if (type === "f64") return true;
  if (type === "f32") {
    const rounded = Math.fround(value as number);
    return !Number.isFinite(value) || value === 0 || (rounded !== 0 && Number.isFinite(rounded));
  }
  const [low, high] = INTEGER_RANGES[type];
  return (typeof value === "bigint" || Number.isInteger(value)) && value >= low && value <= high;
}

/** The type of a literal that has no other operand to take one from. */
export function ownType(cx: Context, value: number | bigint): Type {
  if (typeof value === "bigint") return value < 2n ** 63n ? "i64" : "u64";
  if (fits(value, "i32")) return "i32";
  if (fits(value, "u32")) return "u32";
  if (Number.isInteger(value)) cx.oversizedLiterals++;
  // An f32 would turn 1e-60 into 0 with no word of warning.
  return fits(value, cx.float) ? cx.float : "f64";
}

/** Both are numbers, or both are bigints. */
export function mix(a: Type, b: Type): Type {
  if (a === b) return a;
  if (isFloat(a) || isFloat(b)) return a === "f64" || b === "f64" ? "f64" : "f32";
  return isBigint(a) ? "u64" : "u32";
}

/** The type in which a literal and a value of this type meet. */
export const mixWithLiteral = (cx: Context, type: Type, value: number | bigint): Type =>
  fits(value, type) ? type : mix(type, ownType(cx, value));

export const SIGN_UNKNOWN =
  "The sign of this value is unknown: it is a u32 that was subtracted or negated, or that met an i32 where paths " +
  "merge. Write (x | 0) to read it as signed, or (x >>> 0) to read it as unsigned.";
