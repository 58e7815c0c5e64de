// `Array`, and the typed arrays.
import type { AnyNode } from "acorn";
import { SCALAR_SIZES, type ScalarType } from "../../core/element-types.ts";
import { asElement, createArray, elementOf, fixLengthOf, isList, itemsOf, MAX_LENGTH } from "../lower/arrays.ts";
import type { Context } from "../lower/context.ts";
import { dispatch } from "../lower/flow.ts";
import { isNumeric } from "../lower/forms.ts";
import { newStack } from "../lower/local-arrays.ts";
import { getMember } from "../lower/members.ts";
import { newArray } from "../lower/objects.ts";
import { fixLength, stackPlan } from "../lower/placement.ts";
import { tooMuchLocal } from "../lower/rules.ts";
import {
  type Builtin,
  HOLE,
  isAbsent,
  isArray,
  knownValue,
  literal,
  type Typed,
  typeOf,
  UNDEFINED,
  type Value,
} from "../lower/values.ts";
import { builtinObject, fn, type Table } from "./tables.ts";

export const TYPED_ARRAYS: Readonly<Record<string, ScalarType>> = {
  Int8Array: "i8",
  Uint8Array: "u8",
  Uint8ClampedArray: "u8clamped",
  Int16Array: "i16",
  Uint16Array: "u16",
  Int32Array: "i32",
  Uint32Array: "u32",
  Float32Array: "f32",
  Float64Array: "f64",
  BigInt64Array: "i64",
  BigUint64Array: "u64",
};

/** The items of a new array of that length. */
function emptyItems(cx: Context, given: Value, element?: ScalarType): Value[] {
  fixLength(cx, given);
  const length = knownValue(given) as number | undefined;
  if (length === undefined) {
    cx.fail(
      "not-constant",
      "The length of a new array must be known at compile time. Build it from literals, constant() parameters " +
        "and the shapes of the views in a launch, or push() to an empty array.",
    );
  }
  if (!Number.isInteger(length) || length < 0) cx.fail("bad-shape", `An array cannot have a length of ${length}.`);
  if (length > MAX_LENGTH) cx.fail("local-too-large", tooMuchLocal(length * (element ? SCALAR_SIZES[element] : 4)));
  return new Array<Value>(length).fill(
    element ? asElement(cx, literal(/^[iu]64/.test(element) ? 0n : 0), element) : HOLE,
  );
}

/** An array for the caller to fill from its start. One whose length is not known grows as that goes on. */
export function blankArray(cx: Context, length: Value, element?: ScalarType): Value {
  fixLength(cx, length);
  if (knownValue(length) !== undefined) return createArray(cx, emptyItems(cx, length, element), element, true);
  return element ? newStack(cx, stackPlan(), [], element) : createArray(cx, []);
}

/** Whether the current node calls a method of the array that `new Array(n)` has just made, which has no name yet. */
export function isFreshlyHoled(cx: Context, list: Value): boolean {
  const node = cx.node as AnyNode;
  const made =
    node.type === "CallExpression" && node.callee.type === "MemberExpression" ? node.callee.object : undefined;
  const maker = made?.type === "NewExpression" || made?.type === "CallExpression" ? made.callee : undefined;
  return maker?.type === "Identifier" && maker.name === "Array" && isArray(list) && list.items.every(isAbsent);
}

function from(cx: Context, element: ScalarType | undefined, [given, ...rest]: readonly Value[]): Value {
  return dispatch(cx, given, (one) => {
    const source = one.kind === "iteration" || one.kind === "literal" ? newArray(cx, itemsOf(cx, one)) : one;
    fixLengthOf(cx, source);
    const length = getMember(cx, source, literal("length"));
    const known = knownValue(length);
    const array = isList(source)
      ? blankArray(cx, length, element)
      : createArray(cx, emptyItems(cx, length, element), element, true);
    // An object such as `{ length: 3 }` has no items, and `Array(3)` none that are read.
    const isEmpty =
      source.kind === "aggregate" && (source.keys ? source.keys.length === 1 : source.items.every(isAbsent));
    const values = [known === undefined ? length : literal(known), isEmpty ? UNDEFINED : source, ...rest];
    return cx.call(cx.arrayMethod(" from") as Value, values, array);
  });
}

function of(cx: Context, element: ScalarType | undefined, values: readonly Value[]): Value {
  return createArray(cx, element ? values.map((value) => asElement(cx, value, element)) : values, element);
}

const isPlainArray = (value: Value): boolean => isList(value) && elementOf(value) === undefined;

function arrayType(cx: Context, name: string, element: ScalarType | undefined, more: Table): Builtin {
  const table: Table = {
    from: fn(1, (_, values) => from(cx, element, values)),
    of: fn(0, (_, values) => of(cx, element, values)),
    ...more,
  };
  const construct = (values: readonly Value[]): Value => {
    const [first = literal(0)] = values;
    const isLength = values.length <= 1 && isNumeric(first) && typeOf(first as Typed) === "number";
    if (isLength) return createArray(cx, emptyItems(cx, first, element), element);
    if (!element) return of(cx, element, values);
    if (values.length > 1)
      cx.fail("bad-argument", `new ${name}() takes a length or an array in a kernel. Use subarray().`);
    return from(cx, element, values);
  };
  const hasInstance = (value: Value): boolean => (element ? elementOf(value) === element : isPlainArray(value));
  return { ...builtinObject(cx, name, table), construct, hasInstance, call: element ? undefined : construct };
}

export function arrayTypes(cx: Context): [string, Value][] {
  const isArrayRow = fn(1, (_, [value]) => dispatch(cx, value, (one) => literal(isPlainArray(one))));
  return [
    ["Array", arrayType(cx, "Array", undefined, { isArray: isArrayRow })],
    ...Object.entries(TYPED_ARRAYS).map(([name, element]): [string, Value] => [
      name,
      arrayType(cx, name, element, { BYTES_PER_ELEMENT: () => literal(SCALAR_SIZES[element]) }),
    ]),
  ];
}
