// `Object`, and the errors.
import type { Operand } from "../../ir/nodes.ts";
import { arithmetic } from "../lower/arithmetic.ts";
import { createArray } from "../lower/arrays.ts";
import { compare } from "../lower/comparisons.ts";
import type { Context } from "../lower/context.ts";
import { truthy } from "../lower/conversions.ts";
import { dispatch } from "../lower/flow.ts";
import { fieldsOf, keyText, member, referTo, write } from "../lower/members.ts";
import { fieldOf, newArray, newObject } from "../lower/objects.ts";
import { not, or, select } from "../lower/operands.ts";
import { propertiesOf } from "../lower/prototypes.ts";
import {
  type Aggregate,
  type Builtin,
  describe,
  isNullish,
  literal,
  type Typed,
  typed,
  typeOf,
  unusable,
  type Value,
} from "../lower/values.ts";
import { setField } from "../lower/writes.ts";
import { builtinObject, type FunctionRow, fn, type Table } from "./tables.ts";

const ERRORS = ["Error", "RangeError", "TypeError", "SyntaxError", "ReferenceError", "EvalError"];

const FROZEN = unusable("read-only", "This object is frozen. Change a copy of it, as in { ...object }.");

function objectIn(cx: Context, value: Value): Aggregate {
  const object = propertiesOf(cx, value);
  return object?.keys ? object : cx.fail("bad-argument", `This takes an object, but got ${describe(value)}.`);
}

/** JavaScript lists the keys that are indices first, in their order, as an object of its own does here. */
const listing = (itemFor: (cx: Context, key: Value, value: Value) => Value): FunctionRow =>
  fn(1, (cx, [object]) =>
    createArray(
      cx,
      Object.entries(Object.fromEntries(fieldsOf(cx, object))).map(([key, value]) => itemFor(cx, literal(key), value)),
    ),
  );

/** `Object.is`, which unlike `===` tells the two zeros apart, and takes NaN for itself. */
function isSameValue(cx: Context, a: Value, b: Value): Value {
  const equal = (x: Value, y: Value): Operand => truthy(cx, compare(cx, "===", x, y));
  if (typeOf(a as Typed) !== "number" || typeOf(b as Typed) !== "number") return typed(equal(a, b));
  const [x, y] = [a, b].map((one) => compare(cx, "<", arithmetic(cx, "/", literal(1), one), literal(0)));
  const haveOneSign = or(cx, not(cx, equal(a, literal(0))), equal(x, y));
  return typed(select(cx, equal(a, b), haveOneSign, not(cx, or(cx, equal(a, a), equal(b, b)))));
}

const OBJECT: Table = {
  is: fn(2, (cx, [a, b]) => dispatch(cx, a, (x) => dispatch(cx, b, (y) => isSameValue(cx, x, y)))),
  keys: listing((_, key) => key),
  values: listing((cx, _, value) => cx.usable(value)),
  entries: listing((cx, key, value) => newArray(cx, [key, value])),
  assign: fn(1, (cx, [target, ...sources]) => {
    for (const [key, value] of sources.flatMap((source) => fieldsOf(cx, source))) {
      write(cx, member(cx, referTo(target), literal(key)), value);
    }
    return target;
  }),
  freeze: fn(1, (cx, [value]) => {
    if (value.kind === "aggregate" && !value.contents.frozen)
      cx.variables.set(value.cell, { ...value.contents, frozen: FROZEN });
    return value;
  }),
  create: fn(1, (cx, [given]) => {
    const prototype = isNullish(given) ? undefined : objectIn(cx, given);
    if (prototype) prototype.cell.isMovable = false;
    return newObject(cx, [], undefined, { prototype });
  }),
  // Compilers define the fields of a class with it, for older targets.
  defineProperty: fn(3, (cx: Context, [target, key, descriptor]) => {
    const value = fieldOf(objectIn(cx, descriptor), "value");
    if (!value)
      cx.fail("bad-argument", "In a kernel, Object.defineProperty() takes a value. Write an accessor in a class.");
    setField(cx, objectIn(cx, target), keyText(cx, key), value);
    return target;
  }),
};

function errorType(cx: Context, name: string): Builtin {
  const construct: Builtin["construct"] = ([message = literal(name)], self = newObject(cx, [])) => {
    setField(cx, self, "message", message);
    return self;
  };
  return { kind: "builtin", name, construct, call: (values) => construct(values) };
}

export function objectTypes(cx: Context): [string, Value][] {
  const hasInstance = ({ kind }: Value): boolean => kind !== "literal" && kind !== "typed";
  return [
    ["Object", { ...builtinObject(cx, "Object", OBJECT), hasInstance }],
    ...ERRORS.map((name): [string, Value] => [name, errorType(cx, name)]),
  ];
}
