import type { ScalarType } from "../core/element-types.ts";
import { isHalf } from "../core/half.ts";
import type { Constant, FloatType, IntegerType, Scalar, Type, Variable } from "./operands.ts";

export const isFloat = (type: Type): type is FloatType => type === "f32" || type === "f64";
export const isInteger = (type: Type): type is IntegerType => type !== "bool" && !isFloat(type);
export const isSigned = (type: Type): boolean => type === "i32" || type === "i64";
export const isBigint = (type: Type): type is "i64" | "u64" => type === "i64" || type === "u64";
export const bitsOf = (type: Type): 32 | 64 => (type === "f64" || isBigint(type) ? 64 : 32);
export const unsignedOf = (type: Type): "u32" | "u64" => (bitsOf(type) === 32 ? "u32" : "u64");

export const INTEGER_RANGES: Readonly<Record<IntegerType, readonly [min: bigint, max: bigint]>> = {
  i32: [-(2n ** 31n), 2n ** 31n - 1n],
  u32: [0n, 2n ** 32n - 1n],
  i64: [-(2n ** 63n), 2n ** 63n - 1n],
  u64: [0n, 2n ** 64n - 1n],
};

/** The type that a load from memory of this type gives. */
export function loadedType(type: ScalarType): Type {
  if (isHalf(type)) return "f32";
  return type === "i8" || type === "u8" || type === "u8clamped" || type === "i16" || type === "u16" ? "i32" : type;
}

function bigintToF32(value: bigint): number {
  // Going through an f64 would round twice, so the bits that it would drop are kept as one sticky bit.
  const size = value < 0n ? -value : value;
  const sticky = size >> 53n && size & 0x7ffn ? (size & ~0x7ffn) | 0x800n : size;
  return Math.fround(Number(value < 0n ? -sticky : sticky));
}

/** Converts as a store into a typed array does: floats round, and integers wrap, with NaN and infinities as 0. */
export function coerce(type: Type, value: Scalar): Scalar {
  if (type === "bool") return Boolean(value);
  if (type === "f64") return Number(value);
  if (type === "f32") return typeof value === "bigint" ? bigintToF32(value) : Math.fround(Number(value));
  if (!isBigint(type)) {
    const number = typeof value === "bigint" ? Number(BigInt.asIntN(32, value)) : Number(value);
    return type === "i32" ? number | 0 : number >>> 0;
  }
  const whole = typeof value === "number" ? BigInt(Number.isFinite(value) ? Math.trunc(value) : 0) : BigInt(value);
  return type === "i64" ? BigInt.asIntN(64, whole) : BigInt.asUintN(64, whole);
}

export const constant = (type: Type, value: Scalar): Constant => ({
  kind: "constant",
  type,
  value: coerce(type, value),
});

/** Constants are told apart by their values, and all else by identity. It also serves the vector IR. */
export const sameOperand = <Value extends { readonly kind: "variable" | "register" }>(
  a: Value | Constant,
  b: Value | Constant,
): boolean =>
  a === b || (a.kind === "constant" && b.kind === "constant" && a.type === b.type && Object.is(a.value, b.value));

export const variable = (type: Type, name?: string): Variable => ({ kind: "variable", type, name });
