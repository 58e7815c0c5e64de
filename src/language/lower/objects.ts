// Making objects and arrays in registers. Each has a cell for its contents, so branches and loops treat it as a variable.
import type { Context } from "./context.ts";
import { int } from "./operands.ts";
import {
  Aggregate,
  type Contents,
  HOLE,
  placeOfKey,
  type Traits,
  typed,
  UNDEFINED,
  unusable,
  type Value,
} from "./values.ts";

/** What one costs in time, counted in expressions. */
const STEPS_PER_OBJECT = 6;
const NO_TRAITS: Traits = {};

export function allocate(cx: Context, contents: Contents, traits = NO_TRAITS, tag?: Value): Aggregate {
  cx.spend(STEPS_PER_OBJECT + contents.items.length / 4);
  const cell = cx.newCell("");
  cell.isMovable = true;
  cx.variables.set(cell, contents);
  // No tag is 0, which is what a merge gives an object that a path lacks.
  return new Aggregate(cell, tag ?? typed(int(++cx.clock)), traits);
}

export const contentsOf = (items: readonly Value[], keys?: readonly string[], frozen?: string): Contents => ({
  kind: "contents",
  keys,
  items,
  home: UNDEFINED,
  frozen: frozen === undefined ? undefined : unusable("read-only", frozen),
});

/** An array that stays in registers. `createArray` makes one that moves to memory if it has to. */
export const newArray = (cx: Context, items: readonly Value[], frozen?: string, traits?: Traits): Aggregate =>
  allocate(cx, contentsOf(items, undefined, frozen), traits);

export function newObject(
  cx: Context,
  fields: Iterable<readonly [string, Value]>,
  frozen?: string,
  traits?: Traits,
): Aggregate {
  const map = new Map(fields);
  return allocate(cx, contentsOf([...map.values()], [...map.keys()], frozen), traits);
}

/** An object that was there before the kernel began, whichever path is the first to ask for it. */
export function timelessObject(cx: Context, contents: Contents, traits = NO_TRAITS): Aggregate {
  const cell = { ...cx.newCell(""), birth: -1, value: contents, isMovable: true };
  return new Aggregate(cell, typed(int(-cx.clock)), traits);
}

export const fieldOf = ({ keys, items }: Pick<Contents, "keys" | "items">, key: string): Value | undefined =>
  keys && items[placeOfKey(keys, key)];

/** Sets a field or an item, which may be a new one. */
export function withField(contents: Contents, key: string | number, value: Value): Contents {
  const { keys, items } = contents;
  const place = keys ? placeOfKey(keys, String(key)) : Number(key);
  if (keys && place < 0) return { ...contents, keys: [...keys, String(key)], items: [...items, value] };
  if (place < items.length) return withItems(contents, items.with(place, value));
  return withItems(contents, [...items, ...new Array<Value>(place - items.length).fill(HOLE), value]);
}

export const withItems = (contents: Contents, items: readonly Value[]): Contents => ({
  ...contents,
  items,
  pickedFrom: undefined,
});
