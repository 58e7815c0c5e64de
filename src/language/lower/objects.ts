// Objects and arrays. They are copied like numbers, and it is an error to read a copy that sharing would have changed.
import type { Operand, Scalar, TableMemory } from "../../ir/nodes.ts";
import type { Context } from "./context.ts";
import { blend, pickOperand } from "./forms.ts";
import { equals } from "./operands.ts";
import { type Aggregate, type Cell, type Identity, placeOfKey, type Unusable, unusable, type Value } from "./values.ts";

/** From this many constants on, a load from a table is cheaper than a chain of selections. */
const MIN_TABLE_LENGTH = 5;

export function newArray(cx: Context, items: readonly Value[], frozen?: string): Aggregate {
  cx.spend(items.length / 4);
  return { kind: "aggregate", items, identities: [{ birth: cx.clock++, frozen }] };
}

export function newObject(cx: Context, fields: Iterable<readonly [string, Value]>, frozen?: string): Aggregate {
  const map = new Map(fields);
  cx.spend(map.size / 2);
  return { ...newArray(cx, [...map.values()], frozen), keys: [...map.keys()] };
}

export const fieldOf = ({ keys, items }: Aggregate, key: string): Value | undefined =>
  keys && items[placeOfKey(keys, key)];

/** Sets a field, an item, or with no key every item. */
export function withField(object: Aggregate, key: string | number | undefined, value: Value): Aggregate {
  const { keys, items } = object;
  if (key === undefined) return { ...object, items: items.map(() => value) };
  const place = keys ? keys.indexOf(String(key)) : Number(key);
  if (keys && place < 0) return { ...object, keys: [...keys, String(key)], items: [...items, value] };
  return place < items.length ? { ...object, items: items.with(place, value) } : object;
}

export const mayBeSame = (a: readonly Identity[], b: readonly Identity[]): boolean => a.some((one) => b.includes(one));

/** Applies `change` to every object inside the value, innermost first. What does not change stays the same value. */
export function mapObjects(cx: Context, value: Value, change: (object: Aggregate) => Value): Value {
  if (value.kind !== "aggregate" && value.kind !== "choice") return value;
  const before = value.kind === "choice" ? value.options : value.items;
  cx.spend(1 + before.length / 64);
  let after: Value[] | undefined;
  for (let n = 0; n < before.length; n++) {
    const part = mapObjects(cx, before[n], change);
    if (part === before[n]) continue;
    after ??= [...before];
    after[n] = part;
  }
  if (value.kind === "choice") return after ? { ...value, options: after } : value;
  return change(after ? { ...value, items: after } : value);
}

/** Applies `change` to the objects in every variable but one. */
export function changeEverywhere(cx: Context, change: (object: Aggregate) => Value, except?: Cell): void {
  for (const cell of cx.variables.holdingObjects) {
    if (cell === except || !cell.value) continue;
    const changed = mapObjects(cx, cell.value, change);
    if (changed !== cell.value) cx.variables.set(cell, changed);
  }
}

/** What a write to this key of an object does to the other copies of that object. */
export function spoiler(
  identities: readonly Identity[],
  key: string | number | undefined,
  reason: Unusable,
): (object: Aggregate) => Value {
  return (object) => (mayBeSame(object.identities, identities) ? withField(object, key, reason) : object);
}

export const sharedWrite = (written: string): Unusable =>
  unusable(
    "shared-object",
    `This object is shared: in JavaScript, the write to ${written} would show here too, but a kernel holds objects ` +
      "as copies. Read it through the name that wrote it, or make the copy plain with { ...object } or [...array].",
  );

/** Keeps values that no variable holds where they learn of writes, while more of their expression is evaluated. */
export class Held {
  readonly #cx: Context;
  readonly #values: Value[] = [];
  #cells: Map<number, Cell> | undefined;

  constructor(cx: Context) {
    this.#cx = cx;
  }

  add(value: Value): void {
    if (value.kind === "aggregate" || value.kind === "choice") {
      const cell = this.#cx.newCell("");
      this.#cx.variables.set(cell, value);
      this.#cells ??= new Map();
      this.#cells.set(this.#values.length, cell);
    }
    this.#values.push(value);
  }

  at(place: number): Value {
    return this.#cells?.get(place)?.value ?? this.#values[place];
  }

  release(): Value[] {
    for (const [place, cell] of this.#cells ?? []) {
      this.#values[place] = cell.value as Value;
      this.#cx.variables.end(cell);
    }
    return this.#values;
  }
}

const tablesByContent = (): Map<string, TableMemory> => new Map();

function loadConstant(cx: Context, index: Operand, column: readonly Operand[]): Operand {
  const [{ type }] = column;
  const values = column.map((operand) => (operand as { value: Scalar }).value);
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
