/**
 * Stores into views, and what they mean for objects in registers. A struct is loaded whole, and keeps its element as its
 * home: a write to it is a store there, and a store to one of its fields has it load that field again. A store of a
 * whole struct or row copies. Where JavaScript would show the difference, the object refuses to be written or read.
 */
import { ANY_ITEM, type ArrayType, type ElementType, isArrayType, typeName } from "../../core/element-types.ts";
import { distance } from "../../ir/analysis/affine.ts";
import type { Operand } from "../../ir/nodes.ts";
import { loadedType } from "../../ir/types.ts";
import { liveAliases } from "./aliasing.ts";
import { countedLoop } from "./carrying.ts";
import type { Context } from "./context.ts";
import { storedOperand } from "./conversions.ts";
import { dispatch } from "./flow.ts";
import { fieldOf, withItems } from "./objects.ts";
import { int } from "./operands.ts";
import { IS_COPY, mayBeInStack } from "./stack-items.ts";
import {
  type Aggregate,
  type Contents,
  describe,
  isArray,
  optionsOf,
  placeOfKey,
  typed,
  UNDEFINED,
  unusable,
  type Value,
  type View,
} from "./values.ts";
import { currentView, entriesOfShape, itemOfView, load, memberViews, narrow, placeOf } from "./views.ts";

/** A longer row of another view is copied by a loop. */
const MOST_COPIED_AT_ONCE = 16;

const WAS_STORED = unusable(
  "shared-object",
  "This has been stored in a view. JavaScript would hold the very object there, but a view holds a copy, which this " +
    "write would not reach. Store a copy of your own, as in ps[i] = { ...p } or m[y] = [...row].",
);

const WAS_REPLACED = unusable(
  "shared-object",
  "This struct came from a view, and its element there may since have been replaced as a whole. Write to the view, " +
    "as in ps[i].x = 0, or work on a copy, as in { ...ps[i] }.",
);

const MAY_HAVE_CHANGED = unusable(
  "shared-object",
  "This may be one object with an element of a view in JavaScript, and a store may since have changed it there. Read " +
    "the view again, or keep the old values in a copy, as in { ...p } or [...row].",
);

const ROW_WAS_REPLACED = unusable(
  "shared-object",
  "This row of a view may since have been replaced as a whole. JavaScript would keep the old row, but a view has " +
    "only the new one. Copy a short one first, as in [...m[y]], and swap long ones an element at a time.",
);

/** Stands for all the structs at this path in a view or, with a rank, for all the rows. */
const homeKey = (path: readonly string[], rank = 0): string => JSON.stringify([path, rank]);

/** Nothing if the two may or may not be equal. It tells `2 * i` from `2 * i + 1`. */
function areEqual(cx: Context, a: Operand, b: Operand): boolean | undefined {
  const apart = distance(cx.formOf(a), cx.formOf(b));
  return apart === undefined ? undefined : apart % 2 ** 32 === 0;
}

/** Whether `inner` is the element `outer`, or lies inside it. Nothing if only the running kernel can tell. */
function liesIn(cx: Context, inner: Value, outer: View): boolean | undefined {
  if (inner.kind !== "view" || inner.root.homes !== outer.root.homes) return false;
  if (!outer.path.every((step, n) => step === inner.path[n])) return false;
  if (inner.root !== outer.root) return undefined;
  let answer: true | undefined = true;
  for (let n = 0; n < outer.origin.length; n++) {
    const isEqual = outer.axes.includes(n) || areEqual(cx, outer.origin[n], inner.origin[n]);
    if (isEqual === false) return false;
    answer &&= isEqual;
  }
  return answer;
}

/** The places of the items in the object that a store to this member of it may change. */
function placesHit({ keys, items }: Contents, { path, origin }: View): number[] {
  const [step, index] = [path[path.length - 1], origin[origin.length - 1]];
  if (step !== ANY_ITEM) return [keys ? placeOfKey(keys, step) : -1].filter((place) => place >= 0);
  return [...items.keys()].filter((place) => index.kind !== "constant" || index.value === place);
}

/** Tells the objects in registers of a store to the view. `stored` is what a load there would now give. */
export function noteStore(cx: Context, view: View, stored?: Value): void {
  const { root, path, axes } = view;
  const isMember = path.length > 0 && axes.length === 0;
  const rowToken = root.homes.get(homeKey(path, axes.length + 1));
  if (!isMember && !rowToken) return;
  const parentToken = isMember ? root.homes.get(homeKey(path.slice(0, -1))) : undefined;

  const isParent = (one: Value): one is View =>
    isMember && one.kind === "view" && one.path.length === path.length - 1 && liesIn(cx, view, one) !== false;
  for (const [cell, contents] of cx.variables.objectsInViews()) {
    const { home, frozen, storedIn = [] } = contents;
    const isHit = optionsOf(home).some(isParent);
    if (!isHit && storedIn.length === 0) continue;
    const items = [...contents.items];
    if (rowToken && storedIn.includes(rowToken)) items.fill(MAY_HAVE_CHANGED);
    else if ((parentToken && storedIn.includes(parentToken)) || (isHit && frozen)) {
      for (const place of placesHit(contents, view)) items[place] = MAY_HAVE_CHANGED;
    } else if (isHit) {
      for (const place of placesHit(contents, view)) {
        items[place] = dispatch(cx, home, (one) => {
          if (!isParent(one)) return items[place];
          const key = contents.keys?.[place] ?? String(place);
          const [, member] = memberViews(cx, one).find(([name]) => name === key) as [string, View];
          return stored && liesIn(cx, view, member) ? stored : load(cx, member);
        });
      }
    } else continue;
    cx.spend(1 + items.length / 16);
    cx.variables.set(cell, withItems(contents, items));
  }
}

/** The structs that were in this part of the view keep their values, and are no longer surely there. */
function noteReplaced(cx: Context, view: View): void {
  for (const [cell, contents] of cx.variables.objectsInViews()) {
    const answers = optionsOf(contents.home).map((home) => liesIn(cx, home, view));
    if (answers.every((answer) => answer === false)) continue;
    const home = answers.every((answer) => answer) ? UNDEFINED : contents.home;
    cx.variables.set(cell, { ...contents, home, frozen: contents.frozen ?? WAS_REPLACED });
  }
}

/** The same for the rows that variables hold, which have no values to keep. */
function noteRowReplaced(cx: Context, row: View): void {
  const isPart = (one: Value): boolean =>
    one.kind === "view" &&
    one.root === row.root &&
    one.axes.every((axis) => row.axes.includes(axis)) &&
    liesIn(cx, one, row) !== false;
  const isHit = (value: Value): boolean => optionsOf(value).some(isPart);
  const spoil = (value: Value): Value => (isHit(value) ? ROW_WAS_REPLACED : value);
  for (const [cell, value] of cx.variables.holdersOfViews()) {
    if (value.kind !== "contents" ? !isHit(value) : !value.items.some(isHit)) continue;
    cx.variables.set(cell, value.kind === "contents" ? withItems(value, value.items.map(spoil)) : ROW_WAS_REPLACED);
  }
}

function noteCopied(cx: Context, object: Aggregate, { root: { homes }, path, axes }: View): void {
  if (object.cell.birth < 0) return;
  if (mayBeInStack(object.contents)) cx.usable(IS_COPY);
  const key = homeKey(path, axes.length);
  const token = homes.get(key) ?? {};
  homes.set(key, token);
  for (const { cell, contents } of [object, ...liveAliases(object)]) {
    const { storedIn = [], frozen = WAS_STORED } = contents;
    if (!storedIn.includes(token)) cx.variables.set(cell, { ...contents, frozen, storedIn: [...storedIn, token] });
  }
}

/** The items of an array, or of a row whose length is known, which must be as many as the type has. */
function itemsFor(cx: Context, type: ArrayType<ElementType>, value: Value): readonly Value[] {
  const items = entriesOfShape(cx, value);
  if (items.length === type.length && items[0] !== value) return items;
  return cx.fail("bad-struct", `This is ${describe(value)}, but ${typeName(type)} needs an array of ${type.length}.`);
}

/** JavaScript copies as if through a spare array. A loop can do the same only if it knows which way to go. */
export function checkCopy(cx: Context, target: View, source: View): void {
  if (target.root.overlaps?.get(source.root) !== "shifted") return;
  cx.fail(
    "shared-object",
    "This copies between arguments that overlap in this launch, and might overwrite elements before it has read them. " +
      "Pass one view and copy within it, or pass views that do not overlap.",
  );
}

function storeRow(cx: Context, row: View, given: Value, isCopy: boolean): void {
  const source = currentView(given);
  if (!isArray(source) && (source.kind !== "view" || source.axes.length === 0)) {
    cx.fail("bad-assignment", `This is a row of a view, which takes an array, not ${describe(source)}. Use fill().`);
  }
  const [extent, length] = [row.extents[0], source.kind === "view" ? source.extents[0] : int(source.items.length)];
  const message = ["a row of ", extent, " elements cannot take an array of ", length, "."];
  if (cx.checks) cx.require(cx.compute("eq", [extent, length]), "wrong-length", ...message);
  const put = (index: Operand, item: Value): void => storeLeaves(cx, narrow(cx, row, 0, index), item, isCopy);
  if (source.kind !== "view") for (const [n, item] of source.items.entries()) put(int(n), item);
  else if (length.kind === "constant" && Number(length.value) <= MOST_COPIED_AT_ONCE) {
    const items = Array.from({ length: Number(length.value) }, (_, n) => itemOfView(cx, source, int(n)));
    for (const [n, item] of items.entries()) put(int(n), item);
  } else {
    checkCopy(cx, row, source);
    countedLoop(
      cx,
      () => length,
      (index) => put(index, itemOfView(cx, source, index)),
    );
  }
}

/** A value that is no copy is a struct on its way back to its own element. */
function storeLeaves(cx: Context, view: View, value: Value, isCopy: boolean): void {
  const { element, axes } = view;
  if (typeof element === "string" && axes.length === 0) {
    cx.emit({ kind: "store", place: placeOf(view), value: storedOperand(cx, value, element), site: cx.site });
    return;
  }
  dispatch(cx, cx.usable(value), (object) => {
    if (axes.length > 0) storeRow(cx, view, object, isCopy);
    else {
      const items = isArrayType(element) ? itemsFor(cx, element, object) : undefined;
      for (const [n, [key, part]] of memberViews(cx, view).entries()) {
        const given = items?.[n] ?? (object.kind === "aggregate" ? fieldOf(object, key) : undefined);
        if (!given)
          cx.fail("bad-struct", `This is ${describe(object)}, but ${typeName(element)} needs a field ${key}.`);
        storeLeaves(cx, part, given, isCopy);
      }
    }
    if (isCopy && object.kind === "aggregate") noteCopied(cx, object, view);
    return UNDEFINED;
  });
}

export function checkWritable(cx: Context, { root, slice }: View): void {
  slice?.copy();
  if (root.frozen) cx.fail("read-only", root.frozen);
}

/** Stores an element in a view of rank 0, or a whole row in any other. */
export function store(cx: Context, view: View, value: Value): void {
  const { element, axes, root, path } = view;
  checkWritable(cx, view);
  if (root.storage) root.storage.write(view.origin, value);
  else if (typeof element === "string" && axes.length === 0) {
    const operand = storedOperand(cx, value, element);
    cx.emit({ kind: "store", place: placeOf(view), value: operand, site: cx.site });
    noteStore(cx, view, loadedType(element) === element ? typed(operand) : undefined);
  } else {
    const { home, frozen } = value.kind === "aggregate" ? value.contents : { home: UNDEFINED, frozen: undefined };
    const isOwn = !frozen && axes.length === 0 && liesIn(cx, home, view) && (home as View).path.length === path.length;
    if (axes.length > 0) noteRowReplaced(cx, view);
    if (!isOwn) noteReplaced(cx, view);
    storeLeaves(cx, view, value, !isOwn);
    if (!isOwn) noteStore(cx, view);
  }
}
