// JavaScript's arrays, plain and typed: making them, and reading and writing those that are in registers.
import { SCALAR_SIZES, type ScalarType } from "../../core/element-types.ts";
import type { Operand } from "../../ir/nodes.ts";
import { type Context, siteKey } from "./context.ts";
import { storedOperand } from "./conversions.ts";
import { dispatch, fault } from "./flow.ts";
import { either, isNumeric, pick, without } from "./forms.ts";
import { checkedIndex } from "./indices.ts";
import { arrayInMemory, newStack, overflowMessage, stackCapacity } from "./local-arrays.ts";
import { allocate, contentsOf, newArray, withField, withItems } from "./objects.ts";
import { and, equals, int, not } from "./operands.ts";
import {
  decisionsOf,
  fixLength,
  MOST_SELECTED,
  MOST_TURNS_TO_BUILD,
  MOST_TURNS_TO_NEST,
  makeStack,
  moveToMemory,
  sitesOf,
  unrollToIndex,
} from "./placement.ts";
import { noteChanged } from "./stack-items.ts";
import { store } from "./stores.ts";
import {
  ABSENT,
  type Aggregate,
  describe,
  type Iteration,
  isAbsent,
  isArray,
  isHole,
  isNullish,
  isSameLiteral,
  knownValue,
  literal,
  optionsOf,
  typed,
  UNDEFINED,
  type Value,
} from "./values.ts";
import { currentView, itemOfView, itemView, load } from "./views.ts";
import { change, writeTo } from "./writes.ts";

/** An array of one byte an item is then as large as a thread's memory. */
export const MAX_LENGTH = 65536;
const STEPS_PER_ELEMENT = 6;
/** Rows of objects that hold vectors. Data that go deeper count as changing. */
const DEEPEST_CONSTANTS = 4;

/** What reading a typed array's element gives after the value has been written to it. */
export function asElement(cx: Context, value: Value, element: ScalarType): Value {
  const operand = storedOperand(cx, value, element);
  const spare = 32 - 8 * SCALAR_SIZES[element];
  if (spare <= 0 || element === "u8clamped") return typed(operand);
  if (element[0] === "u") return typed(cx.compute("and", [operand, int(-1 >>> spare)]));
  return typed(cx.compute("shr", [cx.compute("shl", [operand, int(spare)]), int(spare)]));
}

/**
 * The array that the current node makes, in the place that its uses call for. The items of a typed one are elements
 * already. If it `isBlank`, the caller writes each item before anything reads it.
 */
export function createArray(cx: Context, items: readonly Value[], element?: ScalarType, isBlank = false): Value {
  const site = `${siteKey(cx)} ${element} ${items.length}`;
  const plan = decisionsOf(cx).plans.get(site);
  if (plan?.place === "stack") return newStack(cx, plan, items);
  if (plan?.place === "memory") return arrayInMemory(cx, plan, items.length, element, isBlank ? undefined : items);
  return allocate(cx, { ...contentsOf(items), origins: [{ site }] }, { element });
}

function isConstant(value: Value, depth = DEEPEST_CONSTANTS): boolean {
  if (value.kind !== "aggregate") return value.kind === "literal" || knownValue(value) !== undefined;
  return value.cell.birth < 0 || (depth > 0 && value.items.every((item) => isConstant(item, depth - 1)));
}

const isScalar = (value: Value): boolean =>
  optionsOf(value).every(({ kind }) => kind === "typed" || kind === "literal");

/** A row of constants remembers where it came from, so that `rows[y][x]` is one load from a table. */
function pickConstant(cx: Context, index: Operand, items: readonly Value[]): Value {
  const { clock } = cx;
  const item = pick(cx, index, items);
  if (isArray(item) && item.cell.birth >= clock) {
    const rows = items.map((row) => (row as Aggregate).items);
    const pickedFrom = rows.every((row) => row.every(isNumeric)) ? { rows, index } : undefined;
    cx.variables.set(item.cell, { ...item.contents, pickedFrom });
  }
  return item;
}

/** `array[index]`, for an index that has been checked. */
export function itemOfArray(cx: Context, array: Aggregate, index: Operand): Value {
  const { items, pickedFrom, home, frozen } = array.contents;
  if (items.length === 0) return ABSENT;
  if (index.kind === "constant") return pick(cx, index, items);
  if (pickedFrom) {
    const start = cx.compute("mul", [pickedFrom.index, int(items.length)]);
    return pick(cx, cx.compute("add", [start, index]), pickedFrom.rows.flat());
  }
  if (isConstant(array)) return pickConstant(cx, index, items);
  unrollToIndex(cx, index);
  if (home.kind === "view" && home.root.space === "argument" && !frozen) return load(cx, itemView(home, index));
  if (items.every(isScalar)) moveToMemory(cx, array.contents);
  return pick(cx, index, items);
}

/** Gives a plain array in registers other items, which may be more or fewer. */
export function resize(cx: Context, array: Aggregate, items: readonly Value[]): void {
  if (array.traits.element || !isNullish(array.contents.home)) {
    cx.fail("changing-shape", "The length of a typed array, or of an array in a view, is fixed. Use a plain array.");
  }
  const capacity = stackCapacity(cx);
  if (items.length > Math.max(capacity, array.items.length))
    fault(cx, "stack-overflow", ...overflowMessage(int(capacity)));
  change(cx, array, (old, isSame) =>
    isSame.kind === "constant" ? withItems(old, items) : makeStack(cx, sitesOf(old)),
  );
  noteChanged(cx, array, UNDEFINED);
}

function setInRegisters(cx: Context, array: Aggregate, index: Operand, value: Value): void {
  if (index.kind === "variable") {
    unrollToIndex(cx, index, isScalar(value) ? undefined : MOST_TURNS_TO_NEST);
    if (array.items.every(isScalar)) moveToMemory(cx, array.contents);
  }
  change(cx, array, (old, isSame) => {
    if (index.kind === "constant") {
      const item = old.items[index.value as number];
      return item ? withField(old, index.value as number, either(cx, isSame, value, item)) : old;
    }
    const items = old.items.map((item, n) => either(cx, and(cx, isSame, equals(cx, index, n)), value, item));
    return withItems(old, items);
  });
}

/** `array[key] = given`. A plain array grows by an item at its end. */
export function setItem(cx: Context, array: Aggregate, key: Value, given: Value): void {
  const { items, contents, traits } = array;
  const known = knownValue(key);
  if (array.cell.birth < 0 && isSameLiteral(items[known as number], given)) return;
  if (!traits.element && contents.origins && isNullish(contents.home)) {
    const mayGrow = known === items.length || (items.length === 0 && Number.isInteger(known) && Number(known) > 0);
    if (mayGrow && Number(known) < MAX_LENGTH) {
      resize(cx, array, withField(contents, Number(known), given).items);
      return;
    }
    if (known === undefined && items.length === 0 && !contents.frozen) makeStack(cx, sitesOf(contents));
  }
  const value = traits.element ? asElement(cx, given, traits.element) : given;
  const index = checkedIndex(cx, key, int(items.length));
  writeTo(
    cx,
    array,
    (home) => store(cx, itemView(home, index), value),
    () => setInRegisters(cx, array, index, value),
  );
}

/** JavaScript throws on a member of `null`, so a thread that gets there faults. What is left has none. */
export function withoutNullish(cx: Context, choice: Value): Value {
  if (isAbsent(choice)) fault(cx, "missing-value", "this is undefined, which has no members.");
  if (choice.kind !== "choice") return choice;
  const { selector, options } = choice;
  if (options.every(isNullish)) return choice;
  for (const [n, option] of options.entries()) {
    if (!isNullish(option)) continue;
    cx.require(not(cx, equals(cx, selector, n)), "missing-value", `this is ${describe(option)}, which has no members.`);
  }
  return without(cx, choice, isNullish);
}

/** What a program gets when it reads the item. A hole stays in its array, or it would make one wherever it is stored. */
export function withoutHole(cx: Context, item: Value): Value {
  if (!optionsOf(item).some(isHole)) return item;
  const options = optionsOf(item).map((one) => (isHole(one) ? ABSENT : one));
  return item.kind === "choice" ? pick(cx, item.selector, options) : ABSENT;
}

/** What an iterator gives for one item. */
export function yielded(cx: Context, yields: Iteration["yields"], index: Value, item: Value): Value {
  if (yields === "keys") return index;
  return yields === "values" ? withoutHole(cx, item) : newArray(cx, [index, withoutHole(cx, item)]);
}

const LENGTH_VARIES = "The length of this array depends on the path taken, but must be fixed here. Use push().";

/** Whether it is a list, or a choice of lists, whose length is not known at compile time. */
export function hasVaryingLength(value: Value): boolean {
  const lists = optionsOf(value).filter(isList).map(currentView);
  const lengths = lists.map((list) =>
    list.kind === "view" ? knownValue(typed(list.extents[0])) : (list as Aggregate).items.length,
  );
  return lengths.some((length) => length === undefined || length !== lengths[0]);
}

/** Whether it is in memory, and has too many items to take one by one. */
export function isLongView(value: Value): boolean {
  const list = currentView(value);
  return list.kind === "view" && Number(knownValue(typed(list.extents[0]))) > MOST_SELECTED;
}

/** It returns unless the list can be given a length that is known at compile time. */
export function fixLengthOf(cx: Context, list: Value, most?: number): void {
  if (list.kind !== "view" || !hasVaryingLength(list)) return;
  if (list.slice?.hasFixedLength) list.slice.copy();
  fixLength(cx, typed(list.extents[0]), most);
}

/** All the items of an array or a string, or of a view whose length is known at compile time. */
export function itemsOf(cx: Context, given: Value): readonly Value[] {
  const value = currentView(given);
  if (isArray(value)) return value.items.map((one) => (isAbsent(one) ? UNDEFINED : withoutHole(cx, one)));
  if (value.kind === "iteration") {
    return itemsOf(cx, value.list).map((item, n) => yielded(cx, value.yields, literal(n), item));
  }
  if (value.kind === "choice") {
    const array = dispatch(cx, withoutNullish(cx, value), (option) => newArray(cx, itemsOf(cx, option)));
    return isArray(array) ? array.items : cx.fail("changing-shape", LENGTH_VARIES);
  }
  if (value.kind === "literal" && typeof value.value === "string") return Array.from(value.value, literal);
  fixLengthOf(cx, value, MOST_TURNS_TO_BUILD);
  if (value.kind === "view" && hasVaryingLength(value)) value.slice?.copy();
  const length = value.kind === "view" ? value.extents[0] : undefined;
  if (value.kind !== "view" || length?.kind !== "constant") {
    const advice = length ? "Its length is not known at compile time. Index it, or use reduce()." : "";
    return cx.fail("not-iterable", `This is ${describe(value)}, which cannot be spread into items. ${advice}`.trim());
  }
  cx.spend(STEPS_PER_ELEMENT * (length.value as number));
  return Array.from({ length: length.value as number }, (_, n) => withoutHole(cx, itemOfView(cx, value, int(n))));
}

export const isList = (value: Value): boolean =>
  isArray(value) || value.kind === "stack" || (value.kind === "view" && value.axes.length > 0);

/** The type of the elements, for all but a plain array. */
export function elementOf(given: Value): ScalarType | undefined {
  const list = currentView(given);
  if (list.kind !== "view") return list.kind === "aggregate" ? list.traits.element : undefined;
  const type = list.root.array ?? list.element;
  return typeof type === "string" && type !== "plain" && list.axes.length === 1 ? type : undefined;
}
