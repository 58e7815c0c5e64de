import type { ScalarType, StructType, Value } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";

interface Arrays<Memory extends ArrayBufferLike = ArrayBufferLike> {
  i8: Int8Array<Memory>;
  u8: Uint8Array<Memory>;
  u8clamped: Uint8ClampedArray<Memory>;
  i16: Int16Array<Memory>;
  u16: Uint16Array<Memory>;
  i32: Int32Array<Memory>;
  u32: Uint32Array<Memory>;
  f32: Float32Array<Memory>;
  i64: BigInt64Array<Memory>;
  u64: BigUint64Array<Memory>;
  f64: Float64Array<Memory>;
}

/** Any typed array, a Node `Buffer` included. */
export type TypedArray = Arrays[keyof Arrays];

/** The element type of a typed array. */
export type ElementTypeOf<A extends TypedArray> = {
  [T in keyof Arrays]: A extends Arrays[T] ? T : never;
}[keyof Arrays];

/** The typed array whose elements have the type `T`, if there is one. */
export type TypedArrayOf<T> = T extends keyof Arrays ? Arrays[T] : never;

/** A view's own memory: `f16` as its bits, and `bool` and structs as bytes. */
export type HostArray<T> = T extends keyof Arrays ? Arrays[T] : T extends "f16" ? Uint16Array : Uint8Array;

/** What `queue.read` gives for an element type. */
export type ReadResult<T> = T extends StructType
  ? Value<T>[]
  : Arrays<ArrayBuffer>[T extends keyof Arrays ? T : T extends "f16" ? "f32" : "u8"];

type ArrayClass = new (buffer: ArrayBufferLike, byteOffset?: number, length?: number) => TypedArray;

export const ARRAY_CLASSES: Readonly<Record<ScalarType, ArrayClass>> = {
  i8: Int8Array,
  u8: Uint8Array,
  u8clamped: Uint8ClampedArray,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f64: Float64Array,
  bool: Uint8Array,
  f16: Uint16Array,
};

// By name, since `instanceof` fails for arrays from another realm, as under Jest.
const TYPES_BY_TAG: Readonly<Record<string, ScalarType>> = {
  Int8Array: "i8",
  Uint8Array: "u8",
  Uint8ClampedArray: "u8clamped",
  Int16Array: "i16",
  Uint16Array: "u16",
  Float16Array: "f16",
  Int32Array: "i32",
  Uint32Array: "u32",
  Float32Array: "f32",
  BigInt64Array: "i64",
  BigUint64Array: "u64",
  Float64Array: "f64",
};

export const isTypedArray = (value: unknown): value is TypedArray =>
  ArrayBuffer.isView(value) && Object.hasOwn(TYPES_BY_TAG, (value as TypedArray)[Symbol.toStringTag]);

export function elementTypeOf(array: unknown, what: string): ScalarType {
  if (isTypedArray(array)) return TYPES_BY_TAG[array[Symbol.toStringTag]];
  throw new UsageError("not-a-typed-array", `${what} is ${show(array)}. Pass a typed array, such as a Float32Array.`);
}

function isDetached(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength > 0) return false;
  // Node 20 has no `detached` property, but refuses to make an array on such a buffer.
  try {
    new Uint8Array(buffer);
    return false;
  } catch {
    return true;
  }
}

export function checkAttached(buffer: ArrayBufferLike): void {
  if (!isDetached(buffer)) return;
  throw new UsageError(
    "detached-array",
    "The array is detached: its memory was transferred elsewhere. Use the array that received it.",
  );
}

export function checkFixedLength(buffer: ArrayBufferLike): void {
  const { resizable, growable } = buffer as { resizable?: boolean; growable?: boolean };
  if (!resizable && !growable) return;
  throw new UsageError(
    "resizable-array",
    "The array's buffer is resizable, so its memory could go while a task uses it. Pass a copy: array.slice().",
  );
}
