// Views inside a kernel. A derived view is a mapping to its root's indices, so it leaves no trace in the IR.

import {
  ANY_ITEM,
  type ArrayType,
  type CompoundType,
  columnsOf,
  type ElementType,
  isArrayType,
  isStructType,
  membersOf,
  typeName,
} from "../../core/element-types.ts";
import type { Memory, Operand, Place } from "../../ir/nodes.ts";
import { constant, loadedType } from "../../ir/types.ts";
import { didYouMean } from "../spelling.ts";
import { arithmetic } from "./arithmetic.ts";
import type { Context } from "./context.ts";
import { knownInteger } from "./conversions.ts";
import { dispatch } from "./flow.ts";
import { checkedIndex, wholeNumber } from "./indices.ts";
import { ofKind } from "./number-types.ts";
import { newArray, newObject } from "./objects.ts";
import { addIndices, and, int, TRUE, ZERO } from "./operands.ts";
import { itemIn } from "./stack-items.ts";
import {
  type Aggregate,
  describe,
  isArray,
  literal,
  type Root,
  type Typed,
  typed,
  UNDEFINED,
  type Value,
  type View,
} from "./values.ts";

/** A view of all of a memory whose elements lie in it whole. */
export function viewOfMemory(cx: Context, memory: Memory, extents: readonly Operand[], more?: Partial<Root>): View {
  const { element, space } = memory;
  const columns = new Map(columnsOf(element).map((column) => [JSON.stringify(column.path), column]));
  const locate: Root["locate"] = (path) => {
    const { type, offset, arrays } = columns.get(JSON.stringify(path))!;
    return arrays.length > 0 ? { memory, type, offset, arrays } : { memory, type, offset };
  };
  return viewOfRoot({ element, space, birth: cx.clock++, homes: new Map(), locate, ...more }, extents);
}

export function viewOfRoot(root: Root, extents: readonly Operand[]): View {
  const [origin, axes] = [extents.map(() => ZERO), extents.map((_, axis) => axis)];
  return { kind: "view", root, element: root.element, path: [], origin, axes, extents };
}

const typeValue = (type: ElementType): Value => (typeof type === "string" ? literal(type) : { kind: "struct", type });

/** The view of one rank less, at an index that is known to be within bounds. */
export function narrow(cx: Context, view: View, axis: number, index: Operand): View {
  const rootAxis = view.axes[axis];
  const origin = view.origin.with(rootAxis, addIndices(cx, view.origin[rootAxis], index));
  const [axes, extents] = [view.axes.toSpliced(axis, 1), view.extents.toSpliced(axis, 1)];
  // A slice shares its rows with the original.
  return { ...view, origin, axes, extents, slice: axes.length === 0 ? view.slice : undefined };
}

export function selectAlong(cx: Context, view: View, axis: number, key: Value): View {
  if (view.axes.length === 0) cx.fail("bad-index", "A view of rank 0 has no index. Use its .value.");
  // The items of `v.slice(3 * i, 3 * i + 3)` are quicker to reach without the clamps at the ends of `v`.
  if (view.slice?.hasFixedLength && key.kind === "literal" && !cx.frame.definition.internal) view.slice.copy();
  return narrow(cx, view, axis, checkedIndex(cx, key, view.extents[axis]));
}

export function fieldView(cx: Context, view: View, name: string): View {
  const { element } = view;
  if (!isStructType(element) || !Object.hasOwn(element.fields, name)) {
    const guess = didYouMean(name, isStructType(element) ? Object.keys(element.fields) : []);
    cx.fail("unknown-member", `An element of type ${typeName(element)} has no field ${name}.${guess}`);
  }
  return { ...view, element: element.fields[name], path: [...view.path, name] };
}

/** One item of an element that is an array, at an index that is known to be within bounds. */
export function itemView(view: View, index: Operand): View {
  const { item } = view.element as ArrayType<ElementType>;
  return { ...view, element: item, path: [...view.path, ANY_ITEM], origin: [...view.origin, index] };
}

/** The views of an element's fields or items, with their keys. */
export const memberViews = (cx: Context, view: View): [key: string, view: View][] =>
  membersOf(view.element as CompoundType).map(([key], n) => [
    key,
    isArrayType(view.element) ? itemView(view, int(n)) : fieldView(cx, view, key),
  ]);

export const placeOf = ({ root, path, origin }: View): Place => ({ ...root.locate(path), indices: origin });

/** An entry of a table at constant indices is known at compile time. */
function tableEntry({ literals }: Root, { memory, indices }: Place): Value | undefined {
  if (memory.space !== "table") return undefined;
  let flat = 0;
  for (const [axis, index] of indices.entries()) {
    if (index.kind !== "constant") return undefined;
    flat = flat * memory.shape[axis] + (index.value as number);
  }
  return literals ? literal(literals[flat] ?? literals[0]) : typed(constant(memory.element, memory.values[flat] ?? 0));
}

/** The object or the array that stands for a value of this type. */
export const compoundValue = (
  cx: Context,
  type: CompoundType,
  members: readonly (readonly [string, Value])[],
): Aggregate =>
  isArrayType(type)
    ? newArray(
        cx,
        members.map(([, item]) => item),
      )
    : newObject(cx, members);

/** The element of a view of rank 0. Loads of fields that nothing reads are dropped later. */
export function load(cx: Context, view: View): Value {
  const { root, element } = view;
  if (typeof element !== "string") {
    const members = memberViews(cx, view).map(([key, part]) => [key, load(cx, part)] as const);
    const object = compoundValue(cx, element, members);
    cx.variables.set(object.cell, { ...object.contents, home: view });
    return object;
  }
  if (root.storage) return itemIn(cx, view);
  const place = placeOf(view);
  const known = tableEntry(root, place);
  if (known) return known;
  const result = cx.variable(loadedType(element));
  cx.emit({ kind: "load", result, place, site: cx.site });
  return ofKind(result, root.kind ?? {});
}

/** The element or the row at an index that is known to be within bounds. */
export function itemOfView(cx: Context, view: View, index: Operand): Value {
  const item = narrow(cx, view, 0, index);
  return item.axes.length > 0 ? item : load(cx, item);
}

/** For a stack, the view of the items that it has now. Any other value stays as it is. */
export const currentView = (value: Value): Value =>
  value.kind === "stack" ? { ...value.view, extents: [(value.length.value as Typed).operand] } : value;

/** The entries of a shape, of which a bare number is the only one. */
export function entriesOfShape(cx: Context, shape: Value): readonly Value[] {
  if (shape.kind === "view" && shape.axes.length === 1 && shape.extents[0].kind === "constant") {
    cx.spend(shape.extents[0].value as number);
    return Array.from({ length: shape.extents[0].value as number }, (_, n) => load(cx, narrow(cx, shape, 0, int(n))));
  }
  return isArray(shape) ? shape.items : [shape];
}

function subView(cx: Context, view: View, offset: Value, shape: Value): View {
  const [starts, lengths] = [entriesOfShape(cx, offset), entriesOfShape(cx, shape)];
  const rank = view.axes.length;
  if (starts.length !== rank || lengths.length !== rank) {
    cx.fail(
      "bad-rank",
      `This view has rank ${rank}, so subView() takes an offset and a shape of ${rank} entries each.`,
    );
  }
  const origin = [...view.origin];
  const extents = view.extents.map((extent, axis) => {
    const [start, length] = [wholeNumber(cx, starts[axis]), wholeNumber(cx, lengths[axis])];
    const atMost = (a: Operand, b: Operand): Operand => cx.compute("le", [a, b]);
    if (cx.checks) {
      const message = ["subView() at index ", ...start.shown, " with length ", ...length.shown];
      const check = (...conditions: Operand[]): void => {
        const all = conditions.reduce((a, b) => and(cx, a, b), TRUE);
        cx.require(all, "index-out-of-bounds", ...message, " is out of bounds for an extent of ", extent, ".");
      };
      // Once the start is known not to be negative, the subtraction cannot overflow.
      check(start.isValid, length.isValid, atMost(ZERO, start.operand), atMost(ZERO, length.operand));
      check(atMost(length.operand, cx.compute("sub", [extent, start.operand])));
    }
    origin[view.axes[axis]] = addIndices(cx, origin[view.axes[axis]], start.operand);
    return length.operand;
  });
  return { ...view, origin, extents };
}

function selectMethod(cx: Context, view: View, axisValue: Value, index: Value): View {
  const axis = knownInteger(cx, axisValue, "The axis of select()");
  if (axis < 0 || axis >= view.axes.length) {
    cx.fail("bad-rank", `This view has rank ${view.axes.length}, so it has no axis ${axis}.`);
  }
  return selectAlong(cx, view, axis, index);
}

function fieldMethod(cx: Context, view: View, name: Value): Value {
  return dispatch(cx, name, (option) =>
    option.kind === "literal" && typeof option.value === "string"
      ? fieldView(cx, view, option.value)
      : cx.fail("bad-argument", `field() takes the name of a field, but this is ${describe(option)}.`),
  );
}

const METHODS: Record<string, (cx: Context, view: View, first: Value, second: Value) => Value> = {
  subView,
  select: selectMethod,
  field: fieldMethod,
  transposed: (_, view) => ({ ...view, axes: view.axes.toReversed(), extents: view.extents.toReversed() }),
};

const viewMethods = (cx: Context): Map<string, Value> =>
  new Map(
    Object.entries(METHODS).map(([name, method]) => {
      const call = ([first = UNDEFINED, second = UNDEFINED]: readonly Value[], self: Value = UNDEFINED): Value =>
        dispatch(cx, self, (view) =>
          view.kind === "view"
            ? method(cx, view, first, second)
            : cx.fail("not-a-view", `${name}() must be called on a view, as in v.${name}(...).`),
        );
      return [name, { kind: "builtin", name: `${name}()`, call }];
    }),
  );

const LIKELY_MEANT = "length push pop map forEach reduce filter fill indexOf includes find sort some every";

export function failWithoutMember(cx: Context, name: string): never {
  const advice = name === "buffer" ? " For the bits of a number, use acc.bitcast()." : " Write a loop instead.";
  return cx.fail(
    "unknown-member",
    `In a kernel, an array has no ${name}.${didYouMean(name, LIKELY_MEANT.split(" ")) || advice}`,
  );
}

/** Any member of a view but its elements. */
export function viewMember(cx: Context, view: View, name: string): Value {
  const { extents, root } = view;
  // A table of literals stands for nested arrays, whose lengths are literals too.
  const lengthOf = (extent: Operand): Value =>
    root.space === "table" && extent.kind === "constant" ? literal(extent.value) : typed(extent);
  if (name === "length" && extents.length > 0) return lengthOf(extents[0]);
  if (name === "shape") return newArray(cx, extents.map(lengthOf), "The shape of a view cannot be changed.");
  if (name === "rank") return literal(extents.length);
  if (name === "type") return typeValue(view.element);
  if (name === "size") {
    return extents
      .map(typed)
      .reduce<Value>((size, extent, n) => (n ? arithmetic(cx, "*", size, extent) : extent), typed(int(1)));
  }
  if (root.array && !Object.hasOwn(METHODS, name)) return cx.arrayMethod(name) ?? failWithoutMember(cx, name);
  const own = extents.length > 0 ? "length" : "value";
  return (
    cx.once(viewMethods).get(name) ??
    (extents.length > 0 ? cx.arrayMethod(name) : undefined) ??
    cx.fail(
      "unknown-member",
      `In a kernel, ${describe(view)} has no ${name}.` +
        didYouMean(name, [own, "shape", "size", "type", ...Object.keys(METHODS)]) +
        ` It has ${own}, shape, size, type, ${Object.keys(METHODS).join("(), ")}(), and most methods of an array.`,
    )
  );
}
