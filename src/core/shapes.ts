import { checkOwnCopy } from "./copies.ts";
import { UsageError } from "./errors.ts";

export const MAX_RANK = 8;
export const MAX_EXTENT = 2 ** 31 - 1;

/** Extents or indices, slowest dimension first. A bare number `n` means `[n]`. */
export type Shape = number | readonly number[];

/** The number of dimensions of a shape, or `number` where its type does not tell. */
export type RankOf<S extends Shape> = S extends readonly number[] ? S["length"] : 1;

/** A short description of any value, for an error message. For another copy's object it throws the better error. */
export function show(value: unknown): string {
  checkOwnCopy(value);
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}...` : value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) {
    const isShort = value.length <= 2 * MAX_RANK && !value.some(Array.isArray);
    return isShort ? `[${value.map(show).join(", ")}]` : `an array of ${value.length}`;
  }
  return ArrayBuffer.isView(value) || value instanceof Promise ? `a ${value.constructor.name}` : "an object";
}

function checkExtent(extent: number, shape: unknown, what: string): number {
  if (!Number.isInteger(extent) || extent < 0) {
    throw new UsageError("bad-shape", `${what} is ${show(shape)}. Each entry must be a whole number, 0 or more.`);
  }
  if (extent > MAX_EXTENT) {
    throw new UsageError(
      "extent-too-large",
      `${what} is ${show(shape)}, and the limit for one dimension is ${MAX_EXTENT} (2^31 - 1). Use more dimensions.`,
    );
  }
  return Math.abs(extent);
}

/** Gives a private copy of `shape` as an array. `what` starts the sentence of an error. */
export function checkShape(shape: unknown, what: string): number[] {
  if (typeof shape === "number") return [checkExtent(shape, shape, what)];
  if (!Array.isArray(shape)) {
    throw new UsageError("bad-shape", `${what} is ${show(shape)}. Pass a number or an array of numbers.`);
  }
  if (shape.length > MAX_RANK) {
    throw new UsageError("bad-rank", `${what} has ${shape.length} dimensions, and the limit is ${MAX_RANK}.`);
  }
  const extents: number[] = [];
  for (const extent of shape) extents.push(checkExtent(extent, shape, what));
  return extents;
}

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < shape.length; axis++) count *= shape[axis];
  return count;
}

/** The same for a grid or a block. `elementCount` meets so many kinds of array that V8 makes it slow. */
export const volumeOf = (dim: readonly [number, number, number]): number => dim[0] * dim[1] * dim[2];

/** The indices of the element that comes at this position in row-major order. */
export function coordinatesOf(position: number, shape: readonly number[]): number[] {
  return shape.map((extent, axis) => Math.floor(position / elementCount(shape.slice(axis + 1))) % extent);
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

export const greatestCommonDivisor = (a: number, b: number): number => (b ? greatestCommonDivisor(b, a % b) : a);

/** Row-major pitches, with that of the rows rounded up to a multiple of `rowAlignment`. */
export function densePitches(shape: readonly number[], elementBytes: number, rowAlignment = 1): number[] {
  const pitches = shape.map(() => elementBytes);
  for (let axis = shape.length - 2; axis >= 0; axis--) {
    const pitch = pitches[axis + 1] * shape[axis + 1];
    pitches[axis] = Math.ceil(pitch / rowAlignment) * rowAlignment;
  }
  return pitches;
}

/** The bytes from the start of the first element to the end of the last. */
export function spanOf(shape: readonly number[], pitches: readonly number[], elementBytes: number): number {
  let span = elementBytes;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 0) return 0;
    span += (shape[axis] - 1) * pitches[axis];
  }
  return span;
}

/** Whether the elements follow each other in row-major order with no gaps. */
export function isDense(shape: readonly number[], pitches: readonly number[], elementBytes: number): boolean {
  const dense = densePitches(shape, elementBytes);
  return shape.includes(0) || shape.every((extent, axis) => extent === 1 || pitches[axis] === dense[axis]);
}
