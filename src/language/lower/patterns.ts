// Destructuring, and giving values to names.
import type { ArrayPattern, Expression, Identifier, MemberExpression, ObjectPattern, Pattern } from "acorn";
import { createArray, itemsOf, withoutHole, withoutNullish } from "./arrays.ts";
import { compare } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { truthy } from "./conversions.ts";
import { branch, dispatch, failUnlessSetLater } from "./flow.ts";
import { without } from "./forms.ts";
import { assignVariable, fieldsOf, getMember, keyOf, write } from "./members.ts";
import { newObject } from "./objects.ts";
import { int } from "./operands.ts";
import { freeValue } from "./outside.ts";
import { referenceOf } from "./references.ts";
import {
  ABSENT,
  type Cell,
  describe,
  isArray,
  isNullish,
  isSameLiteral,
  isUndefined,
  literal,
  lookUp,
  UNDEFINED,
  type Value,
} from "./values.ts";
import { currentView } from "./views.ts";

/** `name = value`. A variable outside the kernel may only be given the value that it has. */
export function assignName(cx: Context, node: Identifier, value: Value): void {
  const { name } = node;
  const cell = lookUp(cx.scope, name);
  if (cell?.value && !cell.constant) {
    assignVariable(cx, cell, value);
    return;
  }
  cx.node = node;
  if (cell) {
    const problem = cell.value ? "is a constant. Declare it with let." : "is assigned before its declaration.";
    cx.fail("bad-assignment", `${name} ${problem}`);
  }
  const old = freeValue(cx, [name]);
  if (old === value || isSameLiteral(old, value)) return;
  cx.fail(
    "read-only",
    `${name} is a variable outside the kernel: all threads would share it, and the host would not see the change. ` +
      "Declare it inside the kernel, or write results to a view.",
  );
}

/** One item for an array pattern. Past the end it is `undefined`, but a fault for a view unless it has a default. */
const itemAt = (cx: Context, source: Value, place: number, hasDefault: boolean): Value =>
  dispatch(cx, source, (given) => {
    const value = currentView(given);
    const length = value.kind === "view" ? value.extents[0] : undefined;
    if (!length)
      return cx.usable(withoutHole(cx, (isArray(value) ? value.items : itemsOf(cx, value))[place] ?? UNDEFINED));
    const item = (): Value => getMember(cx, value, literal(place));
    if (length.kind === "variable" && given.kind === "view" && !hasDefault) return item();
    return branch(cx, cx.compute("lt", [int(place), length]), item, () =>
      length.kind === "variable" ? ABSENT : UNDEFINED,
    );
  });

function bindArray(cx: Context, pattern: ArrayPattern, source: Value, declares: boolean): void {
  for (const [n, element] of pattern.elements.entries()) {
    if (!element) continue;
    cx.node = element;
    if (element.type !== "RestElement")
      bind(cx, element, itemAt(cx, source, n, element.type === "AssignmentPattern"), declares);
    else bind(cx, element.argument, createArray(cx, itemsOf(cx, source).slice(n)), declares);
  }
}

function bindObject(cx: Context, pattern: ObjectPattern, source: Value, declares: boolean): void {
  const taken: string[] = [];
  if (isNullish(source)) failUnlessSetLater(cx, "unknown-member", `This is ${describe(source)}, which has no members.`);
  for (const property of pattern.properties) {
    cx.node = property;
    if (property.type === "RestElement") {
      const rest = (one: Value): Value =>
        newObject(
          cx,
          fieldsOf(cx, one).filter(([key]) => !taken.includes(key)),
        );
      bind(cx, property.argument, dispatch(cx, source, rest), declares);
    } else {
      const key = keyOf(cx, property);
      taken.push(key);
      bind(cx, property.value, getMember(cx, source, literal(key)), declares);
    }
  }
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
    if (declares) assignVariable(cx, lookUp(cx.scope, pattern.name) as Cell, value);
    else assignName(cx, pattern, value);
    return;
  }
  cx.node = pattern;
  if (pattern.type === "AssignmentPattern") {
    bind(cx, pattern.left, orDefault(cx, value, pattern.right), declares);
    return;
  }
  if (pattern.type === "ArrayPattern") bindArray(cx, pattern, withoutNullish(cx, value), declares);
  else if (pattern.type === "ObjectPattern") bindObject(cx, pattern, withoutNullish(cx, value), declares);
  else {
    const reference = referenceOf(cx, pattern as MemberExpression);
    cx.node = pattern;
    write(cx, reference, value);
  }
}
