// JavaScript values on their way into memory or into a kernel's arguments, and back out of memory.
import { ARRAY_CLASSES } from "../core/array-classes.ts";
import {
  type CompoundType,
  type ElementType,
  isArrayType,
  membersOf,
  type ScalarType,
  sizeOf,
  typeName,
} from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { decodeHalf, encodeHalf, isHalf, nearestHalf } from "../core/half.ts";
import { show } from "../core/shapes.ts";
import type { Scalar } from "../ir/nodes.ts";
import { INTEGER_RANGES } from "../ir/types.ts";
import type { TypedArray } from "./typed-arrays.ts";

/** Names a value in an error. A function, so that the text is built only when it is needed. */
export type Subject = () => string;

const RANGES: Partial<Record<ScalarType, readonly [min: number | bigint, max: number | bigint]>> = {
  i8: [-128, 127],
  u8: [0, 255],
  u8clamped: [0, 255],
  i16: [-32768, 32767],
  u16: [0, 65535],
  i32: [-(2 ** 31), 2 ** 31 - 1],
  u32: [0, 2 ** 32 - 1],
  i64: INTEGER_RANGES.i64,
  u64: INTEGER_RANGES.u64,
};

function checkKind(type: ScalarType, value: unknown, subject: Subject): asserts value is Scalar {
  const kind = type === "bool" ? "boolean" : type === "i64" || type === "u64" ? "bigint" : "number";
  if (typeof value === kind) return;
  const example = kind === "bigint" ? ", such as 1n" : "";
  throw new UsageError("bad-value", `${subject()} is ${show(value)}, but ${type} takes a ${kind}${example}.`);
}

function checkCompound(type: CompoundType, value: unknown, subject: Subject): asserts value is Record<string, unknown> {
  const isObject = typeof value === "object" && value !== null;
  if (isObject && (!isArrayType(type) || Reflect.get(value, "length") === type.length)) return;
  const wanted = isArrayType(type) ? `an array of ${type.length} items, for` : "an object of the form";
  throw new UsageError("bad-value", `${subject()} is ${show(value)}. Pass ${wanted} ${typeName(type)}.`);
}

/** The subject of a field or an item of what `subject` names. */
export const memberOf =
  (subject: Subject, kind: "field" | "item", key: string): Subject =>
  () =>
    `${subject().replace(/,$/, "")}, ${kind} ${key},`;

const subjectOfMember = (type: CompoundType, key: string, subject: Subject): Subject =>
  memberOf(subject, isArrayType(type) ? "item" : "field", key);

export function scalarArgument(type: ScalarType, value: unknown, subject: Subject): Scalar {
  checkKind(type, value, subject);
  if (type === "f32") return Math.fround(value as number);
  if (isHalf(type)) return nearestHalf(type, value as number);
  const range = RANGES[type];
  if (!range) return value;
  const integer = value as number | bigint;
  if (integer >= range[0] && integer <= range[1] && (typeof integer === "bigint" || Number.isInteger(integer))) {
    return integer === 0 ? 0 : integer;
  }
  throw new UsageError(
    "bad-value",
    `${subject()} is ${show(value)}, but ${type} takes a whole number from ${range[0]} to ${range[1]}.`,
  );
}

/** Appends the scalars of a kernel's argument: floats rounded, and integers only if they fit. */
export function pushArgument(scalars: Scalar[], type: ElementType, value: unknown, subject: Subject): void {
  if (typeof type === "string") {
    scalars.push(scalarArgument(type, value, subject));
    return;
  }
  checkCompound(type, value, subject);
  for (const [key, member] of membersOf(type))
    pushArgument(scalars, member, value[key], subjectOfMember(type, key, subject));
}

type Writer = (byteOffset: number, value: unknown) => void;
type Reader = (byteOffset: number) => unknown;

function writerFor(type: ElementType, buffer: ArrayBuffer, subject: Subject): Writer {
  if (typeof type !== "string") {
    const members = membersOf(type).map(([key, member, offset]) => ({
      key: isArrayType(type) ? Number(key) : key,
      offset,
      write: writerFor(member, buffer, subjectOfMember(type, key, subject)),
    }));
    return (byteOffset, value) => {
      checkCompound(type, value, subject);
      for (const { key, offset, write } of members) write(byteOffset + offset, value[key]);
    };
  }
  const array = new ARRAY_CLASSES[type](buffer);
  return (byteOffset, given) => {
    // `read` gives booleans as 0 and 1, so those may come back.
    const value = type === "bool" && (given === 0 || given === 1) ? given === 1 : given;
    checkKind(type, value, subject);
    array[byteOffset / array.BYTES_PER_ELEMENT] = isHalf(type) ? encodeHalf(type, value as number) : (value as number);
  };
}

/** The values as dense elements, converted as a typed array converts them. */
export function encodeElements(
  type: ElementType,
  values: readonly unknown[],
  subject: (index: number) => string,
): ArrayBuffer {
  const size = sizeOf(type);
  const buffer = new ArrayBuffer(values.length * size);
  let index = 0;
  const write = writerFor(type, buffer, () => subject(index));
  for (; index < values.length; index++) write(index * size, values[index]);
  return buffer;
}

function readerFor(type: ElementType, buffer: ArrayBuffer): Reader {
  if (isArrayType(type)) {
    const [read, pitch] = [readerFor(type.item, buffer), sizeOf(type.item)];
    return (byteOffset) => {
      const items: unknown[] = [];
      for (let n = 0; n < type.length; n++) items.push(read(byteOffset + n * pitch));
      return items;
    };
  }
  if (typeof type !== "string") {
    const fields = Object.entries(type.fields).map(([name, field]) => ({ name, read: readerFor(field, buffer) }));
    return (byteOffset) => {
      const value: Record<string, unknown> = {};
      for (const { name, read } of fields) value[name] = read(byteOffset + type.offsets[name]);
      return value;
    };
  }
  const array = new ARRAY_CLASSES[type](buffer);
  if (type === "bool") return (byteOffset) => array[byteOffset] !== 0;
  if (isHalf(type)) return (byteOffset) => decodeHalf(type, array[byteOffset / 2] as number);
  return (byteOffset) => array[byteOffset / array.BYTES_PER_ELEMENT];
}

/** Gives the JavaScript value of each dense element by its index. */
export function elementReader(type: ElementType, buffer: ArrayBuffer): (index: number) => unknown {
  const [read, size] = [readerFor(type, buffer), sizeOf(type)];
  return (index) => read(index * size);
}

/** Dense elements in the form that `queue.read` gives. */
export function decodeElements(type: ElementType, buffer: ArrayBuffer): TypedArray | unknown[] {
  if (typeof type === "string" && !isHalf(type)) return new ARRAY_CLASSES[type](buffer);
  const read = elementReader(type, buffer);
  const length = buffer.byteLength / sizeOf(type);
  if (!isHalf(type)) return Array.from({ length }, (_, index) => read(index));
  return new Float32Array(length).map((_, index) => read(index) as number);
}
