/**
 * Wherever paths meet, one value must stand for several. A form is what those values have in common, with a slot for
 * each operand in which they differ. Blocks, loops and run-time indices all merge through it. Objects come as snapshots.
 * Unless they are one and the same, the merge makes a new object that stands for them (see `aliasing.ts`).
 */
import { sameType } from "../../core/element-types.ts";
import type { Operand, Scalar, TableMemory, Type } from "../../ir/nodes.ts";
import { constant, sameOperand } from "../../ir/types.ts";
import { aliasesAmong, linkAliases, type Source, snapshots } from "./aliasing.ts";
import { highOf, isExactIn } from "./bigints.ts";
import { type Context, isYounger } from "./context.ts";
import { commonBigType, type Kind, mergedKind, type Numeric, ofKind } from "./number-types.ts";
import { allocate } from "./objects.ts";
import { convert, equals, int, select, ZERO } from "./operands.ts";
import { letGrow } from "./placement.ts";
import {
  ABSENT,
  type Aggregate,
  type Compound,
  type Contents,
  isSameLiteral,
  type Literal,
  optionsOf,
  partsOf,
  placeOfKey,
  type Snapshot,
  type Typed,
  typeOf,
  unusable,
  type Value,
  type View,
  withParts,
} from "./values.ts";

export type Form =
  | { readonly kind: "fixed"; readonly value: Value }
  /** A bigint that `hasHigh` takes two operands. */
  | ({ readonly kind: "slot"; readonly hasHigh?: boolean } & Kind)
  | { readonly kind: "compound"; readonly model: Compound; readonly parts: readonly Form[] }
  | { readonly kind: "choice"; readonly models: readonly Value[]; readonly parts: readonly Form[] };

/** The object that was made for each form of one. */
export type Made = Map<Form, Aggregate>;

const CONTAINS_ITSELF = unusable(
  "shared-object",
  "This object contains itself, and a branch or a loop chooses it at run time. Link such objects by their indices.",
);

/** A number, a bigint or a boolean. */
type Simple = Literal | Typed;

const SCALAR_FAMILIES = new Set(["number", "bigint", "boolean"]);

const sameList = <T>(a: readonly T[], b: readonly T[]): boolean =>
  a === b || (a.length === b.length && a.every((item, n) => item === b[n]));

export const isNumeric = (value: Value): value is Simple =>
  value.kind === "typed" || (value.kind === "literal" && SCALAR_FAMILIES.has(typeof value.value));

function haveOneShape({ object: a, contents: own }: Snapshot, { object: b, contents: other }: Snapshot): boolean {
  if (!own || !other || a.traits.prototype !== b.traits.prototype || a.traits.element !== b.traits.element)
    return false;
  const [keys, otherKeys] = [own.keys, other.keys];
  if (own.items.length !== other.items.length) return false;
  if (!keys || !otherKeys) return keys === otherKeys;
  return sameList(keys, otherKeys) || keys.every((key) => placeOfKey(otherKeys, key) >= 0);
}

/** Whether operands alone can tell the two apart. */
export function areAlike(a: Value, b: Value): boolean {
  if (a === b) return true;
  if (isNumeric(a)) return isNumeric(b) && typeOf(a) === typeOf(b);
  switch (a.kind) {
    case "snapshot":
      return b.kind === a.kind && (a.object === b.object || haveOneShape(a, b));
    case "contents":
      return b.kind === a.kind && (a.keys ? b.keys !== undefined : !b.keys && a.items.length === b.items.length);
    case "view":
      return b.kind === a.kind && a.root === b.root && sameList(a.path, b.path) && sameList(a.axes, b.axes);
    case "range":
      return b.kind === a.kind && a.over === b.over && a.bare === b.bare && a.end.length === b.end.length;
    case "struct":
      return b.kind === a.kind && sameType(a.type, b.type);
    default:
      return isSameLiteral(a, b);
  }
}

function isSameScalar(a: Value, b: Value): boolean {
  if (a.kind !== "typed" || b.kind !== "typed") return isSameLiteral(a, b);
  return sameOperand(a.operand, b.operand) && a.plain === b.plain && a.high === b.high;
}

/** The value's parts, in the order of the model's. */
export function partsLike(model: Value, value: Value): readonly Value[] {
  if (model.kind === "contents" && value.kind === "contents" && model.keys && value.keys) {
    const { keys, items, home } = value;
    if (!sameList(model.keys, keys)) return [...model.keys.map((key) => items[placeOfKey(keys, key)] ?? ABSENT), home];
  }
  return partsOf(value) as readonly Value[];
}

function slotFor(cx: Context, values: readonly Simple[], isCarried: boolean): Form {
  const family = typeOf(values[0]);
  const numbers = values as Numeric[];
  if (family === "number") return { kind: "slot", ...mergedKind(cx, numbers, isCarried) };
  if (family === "boolean") return { kind: "slot", type: "bool" };
  const type = commonBigType(numbers);
  return { kind: "slot", type, hasHigh: !numbers.every((value) => isExactIn(value, type)) };
}

function scalarForm(cx: Context, values: readonly Simple[], since: number, isCarried: boolean): Form {
  const [first] = values;
  const isVisible =
    first.kind !== "typed" || !(isYounger(first.operand, since) || isYounger(first.high ?? ZERO, since));
  if (isVisible && values.every((value) => isSameScalar(first, value))) return { kind: "fixed", value: first };
  return slotFor(cx, values, isCarried);
}

function union<T>(lists: readonly (readonly T[] | undefined)[]): readonly T[] | undefined {
  const [first] = lists;
  return lists.every((list) => list === first) ? first : [...new Set(lists.flatMap((list) => list ?? []))];
}

/** One object may have gained fields on some paths. An array that has changed its length must become a stack. */
function commonContents(cx: Context, all: readonly Contents[], isCarried: boolean): Contents {
  const { items, home } = all[0];
  const keys = union(all.map((one) => one.keys));
  if (!keys && all.some((one) => one.items.length !== items.length)) letGrow(cx, all, isCarried);
  return {
    kind: "contents",
    keys,
    items,
    home,
    frozen: all.find((one) => one.frozen)?.frozen,
    storedIn: union(all.map((one) => one.storedIn)),
    hasOptionalFields: all.some((one) => one.hasOptionalFields || one.keys?.length !== keys?.length),
    origins: union(all.map((one) => one.origins)),
  };
}

function compoundForm(cx: Context, model: Compound, values: readonly Value[], since: number, isCarried: boolean): Form {
  const rows = values.map((value) => partsLike(model, value));
  const parts = rows[0].map((_, n) =>
    formOf(
      cx,
      rows.map((row) => row[n]),
      since,
      isCarried,
    ),
  );
  return { kind: "compound", model, parts };
}

function alikeForm(cx: Context, values: readonly Value[], since: number, isCarried: boolean): Form {
  const [first] = values;
  if (isNumeric(first)) return scalarForm(cx, values as Simple[], since, isCarried);
  if (first.kind === "snapshot") {
    const all = values as Snapshot[];
    const { object } = first;
    // One from an attempt at a loop that was thrown away has no contents any more.
    const lasts = !object.cell.isMovable || (object.cell.birth < since && object.cell.value);
    if (lasts && all.every((one) => one.object === object)) return { kind: "fixed", value: object };
    if (all.some((one) => !one.contents)) return { kind: "fixed", value: CONTAINS_ITSELF };
  } else if (first.kind === "view") {
    const latest = (values as View[]).reduce((a, b) => ((b.birth ?? 0) > (a.birth ?? 0) ? b : a));
    return compoundForm(cx, latest, values, since, isCarried);
  } else if (first.kind !== "range") return { kind: "fixed", value: first };
  return compoundForm(cx, first, values, since, isCarried);
}

/** Operands defined at or after `since` are out of scope where the paths meet, so they need a slot even if equal. */
export function formOf(cx: Context, values: readonly Value[], since: number, isCarried = false): Form {
  cx.spend(2 + values.length / 2);
  if (values[0]?.kind === "contents") {
    return compoundForm(cx, commonContents(cx, values as Contents[], isCarried), values, since, isCarried);
  }
  const groups: Value[][] = [];
  for (const value of values) {
    for (const option of optionsOf(value)) {
      if (option.kind === "unusable") return { kind: "fixed", value: option };
      const group = groups.find(([model]) => areAlike(model, option));
      if (group) group.push(option);
      else groups.push([option]);
    }
  }
  const parts = groups.map((group) => alikeForm(cx, group, since, isCarried));
  if (parts.length === 1) return parts[0];
  const spoilt = parts.find((part) => part.kind === "fixed" && part.value.kind === "unusable");
  return spoilt ?? { kind: "choice", models: groups.map(([model]) => model), parts };
}

/** The value that has this form, with an operand from `fill` in each slot. */
export function instantiate(cx: Context, form: Form, fill: (type: Type) => Operand, made?: Made): Value {
  if (form.kind === "fixed") return form.value;
  if (form.kind === "slot") return { ...ofKind(fill(form.type), form), high: form.hasHigh ? fill("i32") : undefined };
  const parts = form.parts.map((part) => instantiate(cx, part, fill, made));
  if (form.kind === "choice") return { kind: "choice", selector: fill("i32"), options: parts };
  if (form.model.kind !== "snapshot") return withParts(form.model, parts);
  const object = allocate(cx, parts[1] as Contents, form.model.object.traits, parts[0]);
  made?.set(form, object);
  return object;
}

/** Appends the objects in the value, each with the form of the object that will stand for it. */
export function findSources(form: Form, value: Value | undefined, sources: Source<Form>[]): void {
  if (!value || form.kind === "fixed" || form.kind === "slot") return;
  for (const option of optionsOf(value)) {
    if (form.kind === "choice") {
      const part = form.parts[form.models.findIndex((model) => areAlike(model, option))];
      if (part) findSources(part, option, sources);
    } else if (option.kind === "snapshot" || option.kind === "contents") {
      if (option.kind === "snapshot") sources.push([form, option.object]);
      const parts = partsLike(form.model, option);
      for (const [n, part] of form.parts.entries()) findSources(part, parts?.[n], sources);
    }
  }
}

/** For a choice whose options have come to look alike, as objects can by gaining fields. */
function fillFromEach(cx: Context, form: Form, selector: Operand, options: readonly Value[], slots: Operand[]): void {
  const rows = options.map((option) => slotsFor(cx, form, option));
  for (const n of rows[0].keys()) {
    const column = rows.map((row) => row[n]);
    slots.push(pickOperand(cx, selector, column));
  }
}

export function slotsFor(cx: Context, form: Form, value: Value | undefined): Operand[] {
  const slots: Operand[] = [];
  fillSlots(cx, form, value, slots);
  return slots;
}

/** Appends what each slot holds for this value. A value that is absent will never be read, and gets zeros. */
export function fillSlots(cx: Context, form: Form, value: Value | undefined, slots: Operand[]): void {
  if (form.kind === "fixed") return;
  const options = value ? optionsOf(value) : [];
  const models = form.kind === "choice" ? form.models : [];
  const numbers = options.map((option) => models.findIndex((model) => areAlike(model, option)));
  if (value?.kind === "choice" && (form.kind !== "choice" || new Set(numbers).size < numbers.length)) {
    fillFromEach(cx, form, value.selector, options, slots);
    return;
  }
  if (form.kind === "slot") {
    const scalar = value as Simple | undefined;
    if (!scalar || scalar.kind === "literal") slots.push(constant(form.type, (scalar?.value ?? 0) as Scalar));
    else slots.push(convert(cx, scalar.operand, form.type));
    if (form.hasHigh) slots.push(scalar ? highOf(cx, scalar as Numeric) : ZERO);
    return;
  }
  if (form.kind !== "choice") {
    const parts = value && partsLike(form.model, value);
    for (const [n, part] of form.parts.entries()) fillSlots(cx, part, parts?.[n], slots);
    return;
  }
  for (const [n, part] of form.parts.entries()) fillSlots(cx, part, options[numbers.indexOf(n)], slots);
  if (value?.kind !== "choice") slots.push(int(numbers[0] ?? 0));
  else if (numbers.every((number, n) => number === n)) slots.push(value.selector);
  else slots.push(pickOperand(cx, value.selector, numbers.map(int)));
}

export const hasSlots = (form: Form): boolean =>
  form.kind === "compound" ? form.parts.some(hasSlots) : form.kind !== "fixed";

export function sameForm(a: Form, b: Form): boolean {
  if (a.kind === "fixed") {
    if (b.kind !== "fixed" || a.value.kind !== b.value.kind) return false;
    return a.value.kind === "unusable" || areAlike(a.value, b.value);
  }
  if (a.kind === "slot")
    return b.kind === "slot" && a.type === b.type && a.plain === b.plain && a.hasHigh === b.hasHigh;
  if (b.kind !== a.kind || a.parts.length !== b.parts.length) return false;
  if (a.kind === "compound" && b.kind === "compound" && a.model.kind === "contents") {
    const other = b.model as Contents;
    if (!a.model.hasOptionalFields !== !other.hasOptionalFields) return false;
    if (!a.model.frozen !== !other.frozen || a.model.storedIn?.length !== other.storedIn?.length) return false;
  }
  return a.parts.every((part, n) => sameForm(part, b.parts[n]));
}

/** `operands[index]`, or the last one if the index is none of the others. */
export function pickOperand(
  cx: Context,
  index: Operand,
  operands: readonly Operand[],
  isAt = (n: number): Operand => equals(cx, index, n),
): Operand {
  let picked = operands[operands.length - 1];
  for (let n = operands.length - 2; n >= 0; n--) {
    if (!sameOperand(operands[n], picked)) picked = select(cx, isAt(n), operands[n], picked);
  }
  return picked;
}

/** Merges values that are all in scope, without a branch. `pick` chooses among what they hold in one slot. */
export function blend(cx: Context, values: readonly Value[], pick: (column: Operand[]) => Operand): Value {
  cx.spend(values.length);
  const taken = values.map(snapshots(cx));
  const form = formOf(cx, taken, Infinity);
  const rows = taken.map((value) => slotsFor(cx, form, value));
  let slot = -1;
  const fill = (): Operand => {
    slot++;
    return pick(rows.map((row) => row[slot]));
  };
  const made: Made = new Map();
  const blended = instantiate(cx, form, fill, made);
  if (made.size === 0) return blended;
  const paths = taken.map((value) => {
    const sources: Source<Form>[] = [];
    findSources(form, value, sources);
    return sources;
  });
  linkAliases(aliasesAmong(cx, paths, Infinity), made);
  return blended;
}

export function either(cx: Context, condition: Operand, a: Value, b: Value): Value {
  if (condition.kind === "constant") return condition.value ? a : b;
  return a === b ? a : blend(cx, [a, b], ([first, second]) => select(cx, condition, first, second));
}

/** From this many constants on, a load from a table is cheaper than a chain of selections. */
const MIN_TABLE_LENGTH = 5;

const tablesByContent = (): Map<string, TableMemory> => new Map();

function loadConstant(cx: Context, index: Operand, column: readonly Operand[]): Operand {
  const [{ type }] = column;
  const values = column.map((operand) => (operand as { value: Scalar }).value);
  if (type === "i32" && values.every((value, n) => value === n)) return index;
  const key = `${type} ${values.map((value) => (Object.is(value, -0) ? "-0" : value))}`;
  const tables = cx.once(tablesByContent);
  const memory = tables.get(key) ?? { space: "table", name: "table", element: type, shape: [values.length], values };
  tables.set(key, memory);
  const result = cx.variable(type);
  cx.emit({ kind: "load", result, place: { memory, indices: [index], type, offset: 0 }, site: cx.site });
  return result;
}

/** `items[index]`, for an index that has been checked. */
export function pick(cx: Context, index: Operand, items: readonly Value[]): Value {
  if (index.kind === "constant") return items[index.value as number] ?? items[0];
  const tests: Operand[] = [];
  const isAt = (n: number): Operand => {
    tests[n] ??= equals(cx, index, n);
    return tests[n];
  };
  return blend(cx, items, (column) =>
    column.length >= MIN_TABLE_LENGTH && column.every((operand) => operand.kind === "constant")
      ? loadConstant(cx, index, column)
      : pickOperand(cx, index, column, isAt),
  );
}

/** A value that is known not to be one of the options that `isRuledOut` finds. */
export function without(cx: Context, value: Value, isRuledOut: (option: Value) => boolean): Value {
  const present = value.kind === "choice" && value.options.find((option) => !isRuledOut(option));
  if (!present || !value.options.some(isRuledOut)) return value;
  const options = value.options.map((option) => (isRuledOut(option) ? present : option));
  return pick(cx, value.selector, options);
}
