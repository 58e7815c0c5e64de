// The types of values that algorithms carry: scalars, objects and arrays. In memory the last two are structs.
import { type ElementType, type ScalarType, struct } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import type { ValueType } from "../language/returned-type.ts";
import { loadedType } from "../language/scalars.ts";

export type Compound = Exclude<ValueType, ScalarType>;

export const valueTypeOf = (type: ElementType): ValueType =>
  typeof type === "string"
    ? type
    : { isArray: false, parts: Object.entries(type.fields).map(([key, field]) => [key, valueTypeOf(field)]) };

export function nameOf(type: ValueType): string {
  if (typeof type === "string") return type;
  const parts = type.parts.map(([key, part]) => (type.isArray ? "" : `${key}: `) + nameOf(part)).join(", ");
  return type.isArray ? `[${parts}]` : `{ ${parts} }`;
}

/** A struct's field cannot be named by a number. */
export const fieldFor = (key: string): string => (/^\d+$/.test(key) ? `#${key}` : key);

/** The element type that holds such values, with narrow types as they load. */
export const heldType = (type: ValueType): ElementType =>
  typeof type === "string"
    ? loadedType(type)
    : struct(Object.fromEntries(type.parts.map(([key, part]) => [fieldFor(key), heldType(part)])));

const member = (value: string, key: string): string => `${value}[${JSON.stringify(key)}]`;

const objectText = (fields: readonly (readonly [key: string, text: string])[]): string =>
  `{ ${fields.map(([key, text]) => `${JSON.stringify(key)}: ${text}`).join(", ")} }`;

/** A held value, each of whose scalars `leaf` writes. `path` is the keys that lead to it. */
export function heldText(
  type: ValueType,
  leaf: (type: ScalarType, path: readonly string[]) => string,
  path: readonly string[] = [],
): string {
  if (typeof type === "string") return leaf(type, path);
  return objectText(type.parts.map(([key, part]) => [fieldFor(key), heldText(part, leaf, [...path, key])]));
}

/** Converts as a store does, but for `f16`, which stays `f32`, and between numbers and bigints, which it casts. */
function scalarConversion(type: ScalarType, value: string): string {
  if (type === "bool") return `!!${value}`;
  if (type === "f16") return `acc.f32(${value})`;
  if (!/^[iu](8|16|32)$/.test(type)) return `acc.cast("${type}", ${value})`;
  return `acc.cast("${type}", typeof ${value} === "bigint" ? ${value} : ${value} | 0)`;
}

/** The held form of a value that comes from a view or from a user's function. */
export const conversionText = (type: ValueType, value: string): string =>
  heldText(type, (scalar, path) => scalarConversion(scalar, path.reduce(member, value)));

/** A copy of a held value in the form that users' functions know, which they may change. */
export function openedText(type: ValueType, value: string): string {
  if (typeof type === "string") return value;
  const fields = type.parts.map(([key, part]) => [key, openedText(part, member(value, fieldFor(key)))] as const);
  return type.isArray ? `[${fields.map(([, text]) => text).join(", ")}]` : objectText(fields);
}

/** The same, for a value that `queue.read` gave. */
export function opened(type: ValueType, held: unknown): unknown {
  if (typeof type === "string") return type === "bool" ? Boolean(held) : held;
  const fields = type.parts.map(([key, part]) => [key, opened(part, Reflect.get(held as object, fieldFor(key)))]);
  return type.isArray ? fields.map(([, value]) => value) : Object.fromEntries(fields);
}

export const partOfType = ({ parts }: Compound, key: string): ValueType | undefined =>
  parts.find(([other]) => other === key)?.[1];

function converts(from: ValueType | undefined, to: ValueType): boolean {
  if (typeof to === "string") return typeof from === "string";
  return typeof from === "object" && to.parts.every(([key, part]) => converts(partOfType(from, key), part));
}

/** `what` names the wanted type in errors, as in "the output". */
export function checkConverts(call: string, from: ValueType, to: ValueType, what: string): void {
  if (converts(from, to)) return;
  throw new UsageError(
    "type-mismatch",
    `The input of ${call} has values of type ${nameOf(from)}, but ${what} takes ${nameOf(to)}. Convert them with ` +
      "map, or pass a field of the view.",
  );
}
