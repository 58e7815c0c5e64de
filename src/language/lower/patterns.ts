// Destructuring, and all else that takes a value apart.
import type {
  ArrayPattern,
  AssignmentProperty,
  Expression,
  Identifier,
  MemberExpression,
  ObjectPattern,
  Pattern,
  Property,
} from "acorn";
import { staticKey } from "../syntax/toolchains.ts";
import { constantText } from "./arithmetic.ts";
import { compare } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { truthy } from "./conversions.ts";
import { branch, dispatch } from "./flow.ts";
import { assignVariable, getMember, withoutNullish, write } from "./members.ts";
import { Held, newArray, newObject, pick } from "./objects.ts";
import { int } from "./operands.ts";
import { referenceOf } from "./references.ts";
import {
  type Cell,
  describe,
  isArray,
  isNullish,
  isUndefined,
  literal,
  lookUp,
  UNDEFINED,
  type Value,
} from "./values.ts";
import { load, narrow } from "./views.ts";

const STEPS_PER_ELEMENT = 6;

const LENGTH_VARIES = "The length of this array depends on the path taken, but must be fixed here. Use acc.local().";

/** All the items of an array, or of a view whose length is known at compile time. */
export function itemsOf(cx: Context, value: Value): readonly Value[] {
  if (isArray(value)) return value.items;
  if (value.kind === "choice") {
    const array = dispatch(cx, withoutNullish(cx, value), (option) => newArray(cx, itemsOf(cx, option)));
    return isArray(array) ? array.items : cx.fail("changing-shape", LENGTH_VARIES);
  }
  const length = value.kind === "view" ? value.extents[0] : undefined;
  if (value.kind !== "view" || length?.kind !== "constant") {
    const advice = length ? "Its length is not known at compile time. Index it instead." : "";
    return cx.fail("not-iterable", `This is ${describe(value)}, which cannot be spread into items. ${advice}`.trim());
  }
  cx.spend(STEPS_PER_ELEMENT * (length.value as number));
  return Array.from({ length: length.value as number }, (_, n) => {
    const item = narrow(cx, value, 0, int(n));
    return item.axes.length > 0 ? item : load(cx, item);
  });
}

/** What spreading the value into an object copies. */
export function fieldsOf(cx: Context, value: Value): [string, Value][] {
  if (value.kind === "aggregate") return value.items.map((item, n) => [value.keys?.[n] ?? String(n), item]);
  const isEmpty = value.kind === "typed" || (value.kind === "literal" && typeof value.value !== "string");
  return isEmpty ? [] : cx.fail("not-iterable", `This is ${describe(value)}, which cannot be spread into an object.`);
}

export function keyOf(cx: Context, property: Property | AssignmentProperty): string {
  const key = staticKey(property) ?? constantText(cx, cx.evaluate(property.key));
  return key === "__proto__" ? cx.fail("unsupported-syntax", "An object in a kernel has no prototype.") : key;
}

/** The variable that an assignment to this name changes. */
export function assignedCell(cx: Context, node: Identifier): Cell {
  const { name } = node;
  const cell = lookUp(cx.scope, name);
  if (cell?.value && !cell.constant) return cell;
  cx.node = node;
  if (!cell) {
    cx.fail("free-name", `${name} is outside the function, and cannot be assigned to. Write results to a view.`);
  }
  return cx.fail(
    "bad-assignment",
    cell.value ? `${name} is a constant. Declare it with let.` : `${name} is assigned before its declaration.`,
  );
}

/** One item for an array pattern, which gives `undefined` past an end that is known. */
const itemAt = (cx: Context, source: Value, place: number): Value =>
  dispatch(cx, source, (value) => {
    const length = value.kind === "view" ? value.extents[0] : undefined;
    if (!length) return cx.usable(itemsOf(cx, value)[place] ?? UNDEFINED);
    return length.kind === "constant" && place >= Number(length.value)
      ? UNDEFINED
      : getMember(cx, value, literal(place));
  });

function bindArray(cx: Context, pattern: ArrayPattern, source: Held, declares: boolean): void {
  for (const [n, element] of pattern.elements.entries()) {
    if (!element) continue;
    cx.node = element;
    if (element.type !== "RestElement") bind(cx, element, itemAt(cx, source.at(0), n), declares);
    else bind(cx, element.argument, newArray(cx, itemsOf(cx, source.at(0)).slice(n)), declares);
  }
}

function bindObject(cx: Context, pattern: ObjectPattern, source: Held, declares: boolean): void {
  const taken: string[] = [];
  if (isNullish(source.at(0))) cx.fail("unknown-member", `This is ${describe(source.at(0))}, which has no members.`);
  for (const property of pattern.properties) {
    cx.node = property;
    if (property.type === "RestElement") {
      const rest = fieldsOf(cx, source.at(0)).filter(([key]) => !taken.includes(key));
      bind(cx, property.argument, newObject(cx, rest), declares);
    } else {
      const key = keyOf(cx, property);
      taken.push(key);
      bind(cx, property.value, getMember(cx, source.at(0), literal(key)), declares);
    }
  }
}

/** A value that is known not to be one of the options that `isAbsent` finds. */
export function without(cx: Context, value: Value, isAbsent: (option: Value) => boolean): Value {
  const present = value.kind === "choice" && value.options.find((option) => !isAbsent(option));
  if (!present || !value.options.some(isAbsent)) return value;
  const options = value.options.map((option) => (isAbsent(option) ? present : option));
  return pick(cx, value.selector, options);
}

function orDefault(cx: Context, value: Value, fallback: Expression): Value {
  const isMissing = truthy(cx, compare(cx, "===", value, UNDEFINED));
  return branch(
    cx,
    isMissing,
    () => cx.evaluate(fallback),
    () => without(cx, value, isUndefined),
  );
}

/** Gives the value to a pattern, which `declares` its names or assigns to them. */
export function bind(cx: Context, pattern: Pattern, value: Value, declares: boolean): void {
  if (pattern.type === "Identifier") {
    assignVariable(cx, declares ? (lookUp(cx.scope, pattern.name) as Cell) : assignedCell(cx, pattern), value);
    return;
  }
  cx.node = pattern;
  if (pattern.type === "AssignmentPattern") {
    bind(cx, pattern.left, orDefault(cx, value, pattern.right), declares);
    return;
  }
  const source = new Held(cx);
  source.add(pattern.type === "MemberExpression" ? value : withoutNullish(cx, value));
  if (pattern.type === "ArrayPattern") bindArray(cx, pattern, source, declares);
  else if (pattern.type === "ObjectPattern") bindObject(cx, pattern, source, declares);
  else {
    const reference = referenceOf(cx, pattern as MemberExpression);
    cx.node = pattern;
    write(cx, reference, source.at(0));
  }
  source.release();
}
