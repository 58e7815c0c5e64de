// The types of values that are the same for every element. They are launch arguments, so a new value compiles nothing.
import { type ElementType, type ScalarType, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { BorderValue } from "./types.ts";

export type Float = "f32" | "f64";
export type Uniform = number | bigint | boolean;

/** A value whose type is settled. */
export interface Argument {
  readonly type: ScalarType;
  readonly value: Uniform;
}

export const isUniform = (value: unknown): value is Uniform =>
  typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";

/** The wider of `float` and the floats in `type`, if there are any. */
export function widestFloat(type: ElementType, float?: Float): Float | undefined {
  if (typeof type !== "string") {
    return Object.values(type.fields).reduce<Float | undefined>((widest, field) => widestFloat(field, widest), float);
  }
  if (type === "f64") return type;
  return float ?? (type === "f32" || type === "f16" ? "f32" : undefined);
}

/** The type that a literal of this value gets when it must become a run-time value. */
export function literalType(value: Uniform, float: Float): ScalarType {
  if (typeof value === "boolean") return "bool";
  if (typeof value === "number") return (value | 0) === value ? "i32" : value >>> 0 === value ? "u32" : float;
  if (BigInt.asIntN(64, value) === value) return "i64";
  if (BigInt.asUintN(64, value) === value) return "u64";
  throw new UsageError("bad-value", `${value}n does not fit in 64 bits. Wrap it with BigInt.asUintN(64, value).`);
}

// Two numbers below 2^15 can be multiplied in an i32, and two below 2^30 added.
const RANGE_STARTS = [-(2 ** 31), -(2 ** 30), -(2 ** 15), 0, 2 ** 15, 2 ** 30, 2 ** 31, 2 ** 32];

/** The least and the greatest of the integers that share their kernels with this one. */
export function rangeOf(value: number): [low: number, high: number] {
  const next = RANGE_STARTS.findIndex((start) => start > value);
  return [RANGE_STARTS[next - 1], RANGE_STARTS[next] - 1];
}

function misfit(border: BorderValue | undefined, type: ElementType): never {
  throw new UsageError(
    "bad-option",
    `A stencil's border is ${show(border)}, which cannot stand for an element of type ${typeName(type)}. ` +
      'Give a value of that type, or "clamp", "wrap" or "mirror".',
  );
}

/** Like a literal at a merge, a border takes the type of the elements if it fits, and keeps its value if not. */
function scalarBorder(border: BorderValue | undefined, type: ScalarType, float: Float): Argument {
  if (!isUniform(border)) return misfit(border, type);
  if (type === "i64" || type === "u64") {
    if (typeof border === "number" && !Number.isInteger(border)) return misfit(border, type);
    const value = BigInt(border);
    return { type: type === "u64" && BigInt.asUintN(64, value) === value ? type : literalType(value, float), value };
  }
  if (typeof border === "bigint") return misfit(border, type);
  const value = Number(border);
  if (type === "bool") return value === 0 || value === 1 ? { type, value: value === 1 } : misfit(border, type);
  if (type === "u32" && value >>> 0 === value) return { type, value };
  return { type: widestFloat(type) ?? literalType(value, float), value };
}

/** The text of a constant border for elements of `type`. `pass` makes each of its scalars an argument, and names it. */
export function borderText(
  border: BorderValue | undefined,
  type: ElementType,
  float: Float,
  pass: (argument: Argument) => string,
): string {
  if (typeof type === "string") return pass(scalarBorder(border, type, float));
  const fields = Object.entries(type.fields).map(([name, field]) => {
    const part = typeof border === "object" ? border?.[name] : border;
    return `${JSON.stringify(name)}: ${borderText(part, field, float, pass)}`;
  });
  return `{ ${fields.join(", ")} }`;
}
