// Shared and local arrays, and atomics.
import {
  type ArrayType,
  columnsOf,
  type ElementType,
  isArrayType,
  leavesOf,
  SCALAR_SIZES,
  typeName,
} from "../../core/element-types.ts";
import { MAX_EXTENT, MAX_RANK } from "../../core/shapes.ts";
import type { ArrayMemory, Atomic, AtomicOperation, Operand } from "../../ir/nodes.ts";
import { isFloat, loadedType } from "../../ir/types.ts";
import { type Context, callPathOf } from "../lower/context.ts";
import { knownInteger, knownWord, storedOperand } from "../lower/conversions.ts";
import { dispatch } from "../lower/flow.ts";
import { isNumeric } from "../lower/forms.ts";
import { checkedIndex, wholeNumber } from "../lower/indices.ts";
import { getMember } from "../lower/members.ts";
import { newArray, newObject } from "../lower/objects.ts";
import { int } from "../lower/operands.ts";
import { MAX_LOCAL_BYTES, tooMuchLocal } from "../lower/rules.ts";
import { checkWritable, noteStore } from "../lower/stores.ts";
import {
  describe,
  isUndefined,
  literal,
  type Root,
  typed,
  UNDEFINED,
  unusable,
  type Value,
  type View,
} from "../lower/values.ts";
import { entriesOfShape, itemView, memberViews, narrow, placeOf, selectAlong, viewOfRoot } from "../lower/views.ts";
import { elementTypeOf } from "./casts.ts";
import { library } from "./library.ts";
import { builtinFunction, type FunctionRow, fn, type Table } from "./tables.ts";

const STEPS_PER_ARRAY = 32;

export const SCOPES = ["block", "device"] as const;

const sharedArrays = (): Map<string, View> => new Map();

function allocate(cx: Context, space: "shared" | "local", [type, given]: readonly Value[]): Value {
  cx.spend(STEPS_PER_ARRAY);
  const element = elementTypeOf(cx, type);
  const shape = entriesOfShape(cx, given).map((extent) => knownInteger(cx, extent, `The shape of acc.${space}()`));
  if (shape.length > MAX_RANK)
    cx.fail("bad-rank", `This array has rank ${shape.length}, and the limit is ${MAX_RANK}.`);
  if (shape.some((extent) => extent < 0 || extent > MAX_EXTENT)) {
    cx.fail("bad-shape", `The shape is [${shape.join(", ")}], but an extent must be from 0 to 2^31 - 1.`);
  }
  const leaves = leavesOf(element);
  const bytes = shape.reduce(
    (size, extent) => size * extent,
    leaves.reduce((size, leaf) => size + SCALAR_SIZES[leaf.type], 0),
  );
  if (space === "local" && bytes > MAX_LOCAL_BYTES) cx.fail("local-too-large", tooMuchLocal(bytes));

  // One allocation for each place in the inlined text, however often a loop passes it.
  const key = `${callPathOf(cx)} ${cx.node.start} ${cx.node.end} ${typeName(element)} ${shape}`;
  const known = space === "shared" ? cx.once(sharedArrays).get(key) : undefined;
  if (known) return known;

  let name: string | undefined;
  const memories = new Map<string, ArrayMemory>();
  for (const { path, type: scalar, arrays } of columnsOf(element)) {
    const memory: ArrayMemory = {
      space,
      element: scalar,
      shape: [...shape, ...arrays.map(({ length }) => length)],
      unzeroed: space === "shared" && !cx.checks,
      get name() {
        return [name ?? space, ...path].join(".");
      },
    };
    memories.set(JSON.stringify(path), memory);
    if (space === "local") cx.emit({ kind: "clear", memory, site: cx.site });
  }
  const locate: Root["locate"] = (path) => {
    const memory = memories.get(JSON.stringify(path)) as ArrayMemory;
    return { memory, type: memory.element, offset: 0 };
  };
  const suggestName = (suggested: string): void => {
    name ??= suggested;
  };
  const view = viewOfRoot({ element, space, birth: cx.clock++, homes: new Map(), locate, suggestName }, shape.map(int));
  if (space === "shared") cx.once(sharedArrays).set(key, view);
  return view;
}

type Request = Pick<Atomic, "operation" | "scope">;

/** These commute, so they end the same whether or not a whole array changes at once. */
const ON_EACH: readonly AtomicOperation[] = ["add", "sub", "min", "max"];

/** `target` has rank 0 and holds a scalar. */
function atomicOnScalar(cx: Context, { operation, scope }: Request, target: View, values: readonly Value[]): Value {
  const { element } = target;
  const needsInteger = ["and", "or", "xor", "inc", "dec"].includes(operation);
  const type = typeof element === "string" && element !== "bool" ? loadedType(element) : undefined;
  if (!type || type !== element || (needsInteger && isFloat(type))) {
    const types = needsInteger ? "i32, u32, i64 or u64" : "i32, u32, i64, u64, f32 or f64";
    cx.fail("bad-type", `This atomic works on ${types}, but the view holds ${typeName(element)}.`);
  }
  if (operation !== "load") checkWritable(cx, target);
  const operands = values.map((value) => storedOperand(cx, value, type));
  const result = cx.variable(type);
  cx.emit({ kind: "atomic", result, operation, place: placeOf(target), operands, scope, site: cx.site });
  if (operation !== "load") noteStore(cx, target);
  return operation === "store" ? UNDEFINED : typed(result);
}

/** The number of items of a row or of an array element, which must be as many as `value` has. */
function matchedLength(cx: Context, { element, extents }: View, value: Value): Operand {
  const [extent = int((element as ArrayType<ElementType>).length)] = extents;
  const count = wholeNumber(cx, getMember(cx, value, literal("length"))).operand;
  const message = ["an atomic got ", count, " values for a row or an array of ", extent, "."];
  cx.require(cx.compute("eq", [count, extent]), "index-out-of-bounds", ...message);
  return extent.kind === "constant" ? extent : count;
}

const loops = library("an atomic", {}, "() => ({ times(count, visit) { for (let n = 0; n < count; n++) visit(n); } })");

const NO_OLD_VALUES = unusable(
  "not-constant",
  "This atomic cannot give its old values, as their number is not known at compile time. Pass an array, such as " +
    "[row[0], row[1], row[2]].",
);

function atomicOnItems(cx: Context, request: Request, target: View, value: Value): Value {
  const length = matchedLength(cx, target, value);
  const update = (index: Operand, given: Value): Value =>
    atomicOnEach(cx, request, target.axes.length > 0 ? narrow(cx, target, 0, index) : itemView(target, index), given);
  if (length.kind === "variable") {
    const visit = fn(1, (_, [n]) => update(checkedIndex(cx, n, length), getMember(cx, value, n)));
    loops(cx, "times", [typed(length), builtinFunction(cx, "visit", visit)]);
    return NO_OLD_VALUES;
  }
  cx.spend(Number(length.value));
  // All are read first, as they may lie in the memory that is about to change.
  const items = Array.from({ length: Number(length.value) }, (_, n) => getMember(cx, value, literal(n)));
  return newArray(
    cx,
    items.map((item, n) => update(int(n), item)),
  );
}

/** One operation for each scalar of a row, an array or a struct. Gives the old values in the same form. */
function atomicOnEach(cx: Context, request: Request, target: View, value: Value): Value {
  const { element, axes } = target;
  if (axes.length === 0 && typeof element === "string") return atomicOnScalar(cx, request, target, [value]);
  if (isNumeric(value)) {
    const advice = "Pass a view of rank 1 and an index, as in (m[y], x, value), or a value for each scalar.";
    cx.fail("bad-argument", `This atomic has one number for a whole row, array or struct. ${advice}`);
  }
  if (axes.length > 0 || isArrayType(element)) return atomicOnItems(cx, request, target, value);
  const fields = memberViews(cx, target).map(([key, field]) => ({
    key,
    field,
    given: getMember(cx, value, literal(key)),
  }));
  return newObject(
    cx,
    fields.map(({ key, field, given }) => [key, atomicOnEach(cx, request, field, given)]),
  );
}

function atomicOn(cx: Context, operation: AtomicOperation, view: Value, [index, ...rest]: readonly Value[]): Value {
  const takesMany = ON_EACH.includes(operation);
  if (view.kind !== "view" || view.axes.length === 0 || (view.axes.length > 1 && !takesMany)) {
    cx.fail(
      "bad-argument",
      `An atomic takes a view of rank 1 and an index, as in (m[y], x), but got ${describe(view)}.`,
    );
  }
  const { space } = view.root;
  if (space === "local" || space === "table") {
    cx.fail("bad-argument", "An atomic takes an argument or a shared array. No other thread can reach this one.");
  }
  const count = operandCount(operation);
  const target = selectAlong(cx, view, 0, index);
  return dispatch(cx, rest[count] ?? UNDEFINED, (given) => {
    const wanted = isUndefined(given) ? "device" : knownWord(cx, given, SCOPES, "The scope");
    const request = { operation, scope: space === "shared" ? "block" : wanted } as const;
    return takesMany
      ? atomicOnEach(cx, request, target, rest[0])
      : atomicOnScalar(cx, request, target, rest.slice(0, count));
  });
}

const operandCount = (operation: AtomicOperation): number => (operation === "load" ? 0 : operation === "cas" ? 2 : 1);

const atomic = (operation: AtomicOperation): FunctionRow =>
  fn(2 + operandCount(operation), (cx, [target, ...rest]) =>
    dispatch(cx, target, (view) => atomicOn(cx, operation, view, rest)),
  );

export const MEMORY: Table = {
  shared: fn(2, (cx, values) => allocate(cx, "shared", values)),
  local: fn(2, (cx, values) => allocate(cx, "local", values)),
  atomicAdd: atomic("add"),
  atomicSub: atomic("sub"),
  atomicMin: atomic("min"),
  atomicMax: atomic("max"),
  atomicExchange: atomic("exchange"),
  atomicAnd: atomic("and"),
  atomicOr: atomic("or"),
  atomicXor: atomic("xor"),
  atomicInc: atomic("inc"),
  atomicDec: atomic("dec"),
  atomicCas: atomic("cas"),
  atomicLoad: atomic("load"),
  atomicStore: atomic("store"),
};
