// Reading and writing the members of any value.
import type { AssignmentProperty, MethodDefinition, Property, PropertyDefinition } from "acorn";
import { isArrayType } from "../../core/element-types.ts";
import type { Operand } from "../../ir/nodes.ts";
import { didYouMean } from "../spelling.ts";
import { staticKey } from "../syntax/toolchains.ts";
import { constantText } from "./arithmetic.ts";
import { isList, itemOfArray, itemsOf, resize, setItem, withoutHole, withoutNullish } from "./arrays.ts";
import { compare } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { truthy } from "./conversions.ts";
import { dispatch, failUnlessSetLater } from "./flow.ts";
import { isNumeric, pick } from "./forms.ts";
import { checkedIndex } from "./indices.ts";
import { storeInStack, truncateStack } from "./local-arrays.ts";
import { fieldOf } from "./objects.ts";
import { int, select } from "./operands.ts";
import { makeStack, sitesOf } from "./placement.ts";
import { lookUpProperty, propertiesOf, readOnly } from "./prototypes.ts";
import { store } from "./stores.ts";
import { characterAt, stringMember } from "./strings.ts";
import {
  ABSENT,
  type Aggregate,
  type Cell,
  type Choice,
  describe,
  isArray,
  isNullish,
  isSameLiteral,
  knownValue,
  literal,
  optionsOf,
  typeOf,
  UNDEFINED,
  type Value,
  type View,
} from "./values.ts";
import { currentView, failWithoutMember, fieldView, itemView, load, selectAlong, viewMember } from "./views.ts";
import { setField } from "./writes.ts";

/** What a chain of members has reached, before it is read or written. */
export type Reference =
  | { readonly kind: "value"; readonly value: Value }
  /** `self` is what an accessor gets as `this`, if that is not the holder. */
  | { readonly kind: "member"; readonly holder: Value; readonly key: Value; readonly self?: Value }
  /** An element in memory, as a view of rank 0, or a row. */
  | { readonly kind: "element"; readonly view: View }
  /** It waits for a choice of holders or of keys, so that a whole chain such as `src[y][x]` needs only one branch. */
  | { readonly kind: "pending"; readonly choice: Choice; follow(option: Value): Reference };

export const referTo = (value: Value): Reference => ({ kind: "value", value });

const nameOf = (key: Value): string | undefined =>
  key.kind === "literal" && typeof key.value === "string" && !/^(0|[1-9]\d*)$/.test(key.value) ? key.value : undefined;

const asIndex = (key: Value): Value =>
  key.kind === "literal" && typeof key.value === "string" ? literal(Number(key.value)) : key;

export function keyText(cx: Context, key: Value): string {
  if (key.kind === "literal" || knownValue(key) !== undefined) return constantText(cx, key);
  return cx.fail("bad-index", "The key of an object must be known at compile time. Use an array to index by a number.");
}

export function keyOf(
  cx: Context,
  property: Property | AssignmentProperty | MethodDefinition | PropertyDefinition,
): string {
  const key = staticKey(property) ?? constantText(cx, cx.evaluate(property.key as Property["key"]));
  return key === "__proto__" ? cx.fail("unsupported-syntax", "A kernel cannot set __proto__. Use a class.") : key;
}

function stepIntoElement(cx: Context, view: View, key: Value): Reference {
  const { element } = view;
  const name = nameOf(key);
  if (typeof element === "string" || (isArrayType(element) && name !== undefined)) {
    return member(cx, referTo(load(cx, view)), key);
  }
  const part = isArrayType(element)
    ? itemView(view, checkedIndex(cx, asIndex(key), int(element.length)))
    : fieldView(cx, view, keyText(cx, key));
  return { kind: "element", view: part };
}

/** As in `hit = inside && { t }`: a path on which it has no such member most likely never gets to read it. */
function lacksMember(cx: Context, option: Value, { options }: Choice, key: Value): boolean {
  if (isNumeric(option)) return !options.every(isNumeric);
  const name = nameOf(key);
  return isArray(option) && name !== undefined && !namedInArray(cx, option, name);
}

/** One more member of a chain. */
export function member(cx: Context, from: Reference, key: Value): Reference {
  // A write elsewhere may replace a member of an object, but not a row of a view.
  if (from.kind === "pending" && from.choice.options.every(({ kind }) => kind === "view")) {
    return { ...from, follow: (option) => member(cx, from.follow(option), key) };
  }
  const given = from.kind === "element" && from.view.axes.length === 0 ? undefined : read(cx, from);
  const reached = given ? referTo(withoutNullish(cx, given)) : from;
  if (key.kind === "choice" && key.options.some((option) => nameOf(option) !== undefined)) {
    return { kind: "pending", choice: key, follow: (option) => member(cx, reached, option) };
  }
  if (reached.kind === "element") return stepIntoElement(cx, reached.view, key);
  const holder = read(cx, reached);
  if (holder.kind === "choice") {
    const follow = (one: Value): Reference =>
      lacksMember(cx, one, holder, key) ? referTo(UNDEFINED) : member(cx, referTo(one), key);
    return { kind: "pending", choice: holder, follow };
  }
  if (given?.kind === "choice" && isArray(holder) && lacksMember(cx, holder, given, key)) return referTo(UNDEFINED);
  if (holder.kind === "view" && nameOf(key) === undefined) {
    return { kind: "element", view: selectAlong(cx, holder, 0, asIndex(key)) };
  }
  const isValue = holder.kind === "view" && holder.axes.length === 0 && nameOf(key) === "value";
  return isValue ? { kind: "element", view: holder } : { kind: "member", holder, key };
}

function namedInArray(cx: Context, { items, traits }: Aggregate, name: string): Value | undefined {
  return name === "length" ? literal(items.length) : (items[traits.named?.indexOf(name) ?? -1] ?? cx.arrayMethod(name));
}

function arrayMember(cx: Context, array: Aggregate, key: Value): Value {
  const name = nameOf(key);
  if (name === undefined) return itemOfArray(cx, array, checkedIndex(cx, asIndex(key), int(array.items.length)));
  return namedInArray(cx, array, name) ?? failWithoutMember(cx, name);
}

/** An object whose keys are numbers, such as the values of an enum, is looked up by comparing them. */
function numberedField(cx: Context, object: Aggregate, key: Value): Value {
  const keys = (object.keys ?? []).filter((one) => String(Number(one)) === one);
  if (keys.length === 0) keyText(cx, key);
  const place = keys.reduce<Operand>(
    (other, one, n) => select(cx, truthy(cx, compare(cx, "===", key, literal(Number(one)))), int(n), other),
    int(keys.length),
  );
  return pick(cx, place, [...keys.map((one) => fieldOf(object, one) as Value), ABSENT]);
}

function objectMember(cx: Context, holder: Value, key: Value, self: Value): Value {
  if (holder.kind === "aggregate" && key.kind !== "literal" && knownValue(key) === undefined) {
    return numberedField(cx, holder, key);
  }
  const name = keyText(cx, key);
  const found = lookUpProperty(cx, holder, name);
  if (found?.kind === "accessor") return found.get ? cx.call(found.get, [], self) : UNDEFINED;
  if (found) return found;
  const method = holder.kind !== "aggregate" && functionMethod(cx, name);
  if (method) return method;
  // JavaScript would find these, so they must not pass for `undefined`.
  const isBuiltIn = name in (holder.kind === "aggregate" ? Object : Function).prototype;
  return name[0] === "#" || isBuiltIn
    ? cx.fail("unknown-member", `This is ${describe(holder)}, whose ${name} a kernel cannot read.`)
    : UNDEFINED;
}

const functionMethods = (cx: Context): Record<string, Value> => {
  const method = (name: string, call: (values: readonly Value[], fn: Value) => Value): Value => ({
    kind: "builtin",
    name,
    call: (values, fn = UNDEFINED) => call(values, fn),
  });
  return {
    call: method("call()", ([self, ...values], fn) => cx.call(fn, values, self)),
    apply: method("apply()", ([self, list = UNDEFINED], fn) =>
      cx.call(fn, isNullish(list) ? [] : itemsOf(cx, list), self),
    ),
  };
};

const functionMethod = (cx: Context, name: string): Value | undefined =>
  name === "call" || name === "apply" ? cx.once(functionMethods)[name] : undefined;

function plainMember(cx: Context, value: Value, key: Value): Value {
  const name = nameOf(key);
  if (value.kind === "literal" && typeof value.value === "string") {
    const found = name === undefined ? characterAt(cx, value.value, asIndex(key)) : stringMember(cx, value.value, name);
    if (found) return found;
  }
  if (value.kind === "builtin") {
    const wanted = keyText(cx, key);
    const found = value.member?.(wanted) ?? (value.call && functionMethod(cx, wanted));
    if (found) return found;
    cx.fail("unknown-member", `In a kernel, ${value.name} has no ${wanted}.${didYouMean(wanted, value.keys ?? [])}`);
  }
  // The library's own text asks for a length to tell an array from a number.
  if (cx.frame.definition.internal && name === "length") return UNDEFINED;
  const what = name === undefined ? "cannot be indexed" : `has no ${name} in a kernel`;
  const advice = name === "toFixed" ? " To round to two places, write Math.round(x * 100) / 100." : "";
  const message = `This is ${describe(value)}, which ${what}.${advice}`;
  return isNullish(value) ? failUnlessSetLater(cx, "unknown-member", message) : cx.fail("unknown-member", message);
}

function readMember(cx: Context, holder: Value, key: Value, self: Value): Value {
  if (isArray(holder)) return arrayMember(cx, holder, key);
  switch (holder.kind) {
    case "aggregate":
    case "closure":
    case "class":
      return objectMember(cx, holder, key, self);
    case "stack":
      return getMember(cx, currentView(holder), key);
    case "view":
      return viewMember(cx, holder, nameOf(key) as string);
    default:
      return plainMember(cx, holder, key);
  }
}

export function read(cx: Context, reference: Reference): Value {
  const value = readAsItIs(cx, reference);
  // The text of an array method may keep a hole in a variable.
  return reference.kind === "value" ? value : withoutHole(cx, value);
}

/** `list[key]`, which may be a hole. */
export const slotOf = (cx: Context, list: Value, key: Value): Value => readAsItIs(cx, member(cx, referTo(list), key));

function readAsItIs(cx: Context, reference: Reference): Value {
  switch (reference.kind) {
    case "value":
      return cx.weigh(cx.usable(reference.value));
    case "member":
      return cx.weigh(cx.usable(readMember(cx, reference.holder, reference.key, reference.self ?? reference.holder)));
    case "element":
      return reference.view.axes.length > 0 ? reference.view : load(cx, reference.view);
    case "pending":
      return dispatch(cx, reference.choice, (option) => readAsItIs(cx, reference.follow(option)));
  }
}

export const getMember = (cx: Context, value: Value, key: Value): Value => read(cx, member(cx, referTo(value), key));

/** The same where the text allows for `undefined`, as `a[k] ?? 0` does. An index out of bounds then gives that. */
export function getMemberIfAny(cx: Context, value: Value, key: Value): Value {
  const isIndex = isNumeric(key) && typeOf(key) === "number";
  if (!isIndex || !optionsOf(value).some(isList)) return getMember(cx, value, key);
  return dispatch(cx, withoutNullish(cx, value), (one) =>
    isList(one) ? cx.call(cx.arrayMethod(" item") as Value, [key], one) : getMember(cx, one, key),
  );
}

/** For an update such as `p.x += 1`, the place in the view that `p` is in. Threads that meet there then lose nothing. */
export function inMemory(cx: Context, reference: Reference): Reference {
  if (reference.kind === "pending") return { ...reference, follow: (option) => inMemory(cx, reference.follow(option)) };
  if (reference.kind !== "member" || reference.holder.kind !== "aggregate") return reference;
  const { home, frozen } = reference.holder.contents;
  return home.kind === "view" && !frozen && !home.root.storage ? stepIntoElement(cx, home, reference.key) : reference;
}

export function assignVariable(cx: Context, cell: Cell, value: Value): void {
  if (value.kind === "typed" && value.operand.kind === "variable") value.operand.name ??= cell.name;
  if (value.kind === "aggregate") value.cell.name ||= cell.name;
  const view = value.kind === "stack" ? value.view : value;
  if (view.kind === "view") view.root.suggestName?.(cell.name);
  cx.variables.set(cell, value);
}

function setLength(cx: Context, array: Aggregate, value: Value): void {
  const length = knownValue(value) as number;
  if (!Number.isInteger(length) || length < 0 || length > array.items.length) makeStack(cx, sitesOf(array.contents));
  resize(cx, array, array.items.slice(0, length));
}

function writeMember(cx: Context, holder: Value, key: Value, self: Value, value: Value): void {
  const name = nameOf(key);
  if (holder.kind === "view" && holder.root.array === "plain" && name === "length") holder.root.letGrow?.();
  if (holder.kind === "stack" && name === "length") truncateStack(cx, holder, value);
  else if (holder.kind === "stack" && name === undefined) storeInStack(cx, holder, asIndex(key), value);
  else if (isArray(holder) && name === "length") setLength(cx, holder, value);
  else if (isArray(holder) && name === undefined) setItem(cx, holder, asIndex(key), value);
  else {
    const object = propertiesOf(cx, self);
    if (isNullish(holder))
      failUnlessSetLater(cx, "bad-assignment", `This is ${describe(holder)}, which has no members.`);
    if (!object?.keys) {
      const advice = name === undefined || isNumeric(holder) ? "" : " Keep the value in an object or a variable.";
      cx.fail(
        "bad-assignment",
        `This is ${describe(holder)}, whose ${name ?? "items"} cannot be assigned to.${advice}`,
      );
    }
    const text = keyText(cx, key);
    const found = lookUpProperty(cx, holder, text);
    if (found?.kind !== "accessor") setField(cx, object, text, value);
    else cx.call(found.set ?? cx.fail("bad-assignment", `${text} has a getter, but no setter.`), [value], self);
  }
}

export function write(cx: Context, reference: Reference, value: Value): void {
  if (reference.kind === "element") store(cx, reference.view, value);
  else if (reference.kind === "member") {
    writeMember(cx, reference.holder, reference.key, reference.self ?? reference.holder, value);
  } else if (reference.kind === "pending") {
    dispatch(cx, reference.choice, (option) => {
      write(cx, reference.follow(option), value);
      return UNDEFINED;
    });
  } else if (!isSameLiteral(reference.value, value)) cx.fail("read-only", readOnly("This"));
}

const SOME_PATHS_ONLY = "has a field on some paths only. Give it the field where it is made, even as undefined.";

/** What spreading the value into an object copies. */
export function fieldsOf(cx: Context, value: Value): [string, Value][] {
  if (isArray(value)) return value.items.map((item, n) => [String(n), item]);
  if (value.kind === "aggregate") {
    const { keys = [], items } = value;
    const fields = keys.map((key, n): [string, Value] => [key, items[n]]).filter(([key]) => key[0] !== "#");
    if (value.contents.hasOptionalFields) cx.fail("changing-shape", `This object ${SOME_PATHS_ONLY}`);
    return fields;
  }
  const isEmpty = value.kind === "typed" || (value.kind === "literal" && typeof value.value !== "string");
  return isEmpty ? [] : cx.fail("not-iterable", `This is ${describe(value)}, which cannot be spread into an object.`);
}

/** `key in holder`. */
export function hasMember(cx: Context, holder: Value, key: Value): Value {
  return dispatch(cx, holder, (one) => {
    const object = propertiesOf(cx, one);
    if (!object?.keys)
      cx.fail("unsupported-syntax", `in takes an object, but this is ${describe(one)}. Use its length.`);
    if (object.contents.hasOptionalFields) cx.fail("changing-shape", `This object ${SOME_PATHS_ONLY}`);
    return dispatch(cx, key, (name) => literal(lookUpProperty(cx, one, keyText(cx, name)) !== undefined));
  });
}
