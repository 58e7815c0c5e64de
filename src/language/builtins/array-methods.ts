/**
 * The methods of arrays, which serve typed arrays, stacks and views too. Most are loops in the kernel language, as text
 * that no bundler rewrites. Each gets the functions of `TOOLS` as `_`, and the array as `a`. A loop with the label
 * `unrolled` is unrolled if its bounds are literals, as they are for a short array in registers.
 */

import { distance } from "../../ir/analysis/affine.ts";
import { Definition } from "../definition.ts";
import { arithmetic } from "../lower/arithmetic.ts";
import { createArray, elementOf, fixLengthOf, isList, resize, withoutHole } from "../lower/arrays.ts";
import type { Context } from "../lower/context.ts";
import { numeric, wrapTo } from "../lower/conversions.ts";
import { dispatch } from "../lower/flow.ts";
import { pickOperand } from "../lower/forms.ts";
import { popFromStack, storeInStack } from "../lower/local-arrays.ts";
import { getMember, slotOf } from "../lower/members.ts";
import { isWhole } from "../lower/number-types.ts";
import { addIndices, FALSE, TRUE } from "../lower/operands.ts";
import { closureOf } from "../lower/outside.ts";
import { asSlice, forceIntoMemory } from "../lower/placement.ts";
import { checkCopy } from "../lower/stores.ts";
import {
  ABSENT,
  type Aggregate,
  describe,
  type Iteration,
  isAbsent,
  isArray,
  isHole,
  knownValue,
  literal,
  optionsOf,
  type Stack,
  typed,
  UNDEFINED,
  type Value,
  type View,
} from "../lower/values.ts";
import { currentView } from "../lower/views.ts";
import { NO_OPTIONS } from "../options.ts";
import { blankArray, isFreshlyHoled } from "./array-types.ts";
import { builtinObject, fn, type Table } from "./tables.ts";

const each = (body: string, from = "0", to = "a.length"): string =>
  `unrolled: for (let k = ${from}, n = ${to}; k < n; k++) { ${body} }`;
const eachBackwards = (body: string, from = "a.length - 1"): string =>
  `unrolled: for (let k = ${from}; k >= 0; k--) { ${body} }`;
/** Most methods pass over an item that was never set. */
const visit = (body: string): string => `const item = _.slot(a, k); if (!_.isHole(item)) ${body}`;
/** The newer methods copy a hole as `undefined`. */
/** A spread would fill them with `undefined`, which later loops would visit. */
const REFUSE_HOLES = `const whole = (a) => {
  if (_.mayHaveHoles(a)) ${each('if (_.isHole(_.slot(a, k))) throw "This array has an item that was never set. Fill it first.";')}
  return a;
};`;

const DENSE_COPY = "(_.mayHaveHoles(a) ? Array.from(a) : a.slice())";
const CALLBACK = "f.call(self, item, k, a)";

/** An index that counts from the end if it is negative, and stops at either end. */
const relative = (name: string): string =>
  `${name} = Math.trunc(${name}) || 0; ${name} = ${name} < 0 ? Math.max(a.length + ${name}, 0) : Math.min(${name}, a.length);`;
const RANGE = `if (begin === undefined) begin = 0; else { ${relative("begin")} }
  if (end === undefined) end = a.length; else { ${relative("end")} }`;

const search = (loop: typeof each, found: string, missing: string): string =>
  `(f, self) => { ${loop(`const item = a[k]; if (${CALLBACK}) return ${found};`)} return ${missing}; }`;
const lookFor = (test: string, found: string, missing: string): string =>
  `(wanted, begin, end) => { ${RANGE} ${each(`const item = a[k]; if (${test}) return ${found};`, "begin")} return ${missing}; }`;

const TEXTS: Readonly<Record<string, string>> = {
  forEach: `(f, self) => { ${each(visit(CALLBACK))} }`,
  map: `(f, self) => {
    _.fixLength(a);
    const out = _.like(a, a.length);
    ${each(`const item = _.slot(a, k); out[k] = _.isHole(item) ? item : ${CALLBACK};`)}
    return out;
  }`,
  filter: `(f, self) => { const out = _.like(a); ${each(visit(`if (${CALLBACK}) out.push(item);`))} return out; }`,
  reduce: `(f, ...start) => {
    let total = start.length > 0 ? start[0] : a[0];
    ${each(visit("total = f(total, item, k, a);"), "start.length > 0 ? 0 : 1")}
    return total;
  }`,
  reduceRight: `(f, ...start) => {
    let total = start.length > 0 ? start[0] : a[a.length - 1];
    ${eachBackwards(visit("total = f(total, item, k, a);"), "a.length - (start.length > 0 ? 1 : 2)")}
    return total;
  }`,
  some: `(f, self) => { ${each(visit(`if (${CALLBACK}) return true;`))} return false; }`,
  every: `(f, self) => { ${each(visit(`if (!${CALLBACK}) return false;`))} return true; }`,
  find: search(each, "item", "undefined"),
  findIndex: search(each, "k", "-1"),
  findLast: search(eachBackwards, "item", "undefined"),
  findLastIndex: search(eachBackwards, "k", "-1"),
  indexOf: lookFor("item === wanted && !_.isHole(_.slot(a, k))", "k", "-1"),
  includes: lookFor("item === wanted || (Number.isNaN(item) && Number.isNaN(wanted))", "true", "false"),
  lastIndexOf: `(wanted, last = a.length) => {
    last = Math.trunc(last) || 0;
    ${eachBackwards("if (a[k] === wanted && !_.isHole(_.slot(a, k))) return k;", "last < 0 ? a.length + last : Math.min(last, a.length - 1)")}
    return -1;
  }`,
  at: `(k) => { k = Math.trunc(k) || 0; if (k < 0) k += a.length; return k >= 0 && k < a.length ? a[k] : _.absent; }`,
  fill: `(value, begin, end) => { ${RANGE} ${each("a[k] = value;", "begin", "end")} return a; }`,
  set: `(source, offset = 0) => {
    if (_.isAhead(a, offset, source)) { ${eachBackwards("a[offset + k] = source[k];", "source.length - 1")} }
    else { ${each("a[offset + k] = source[k];", "0", "source.length")} }
  }`,
  slice: `(begin, end) => {
    let length = _.fixedDistance(a, begin, end);
    const shared = _.isReadOnly(a) && _.asSlice(a.subarray(begin, end), length !== undefined);
    if (shared) return shared;
    if (begin === undefined && end === undefined) { begin = 0; length = a.length; }
    if (length === undefined) { ${RANGE} length = Math.max(end - begin, 0); }
    const out = _.like(a, length);
    ${each("out[k] = _.slot(a, begin + k);", "0", "_.asLiteral(length)")}
    return out;
  }`,
  subarray: `(begin, end) => { ${RANGE} return _.window(a, begin, Math.max(end - begin, 0)); }`,
  copyWithin: `(to, begin, end) => {
    ${relative("to")} ${RANGE}
    const count = Math.min(end - begin, a.length - to);
    if (begin < to) { ${eachBackwards("a[to + k] = _.slot(a, begin + k);", "count - 1")} }
    else { ${each("a[to + k] = _.slot(a, begin + k);", "0", "Math.max(count, 0)")} }
    return a;
  }`,
  splice: `(...given) => {
    let [begin = 0, count = given.length === 1 ? a.length : 0, ...items] = given;
    ${relative("begin")}
    const end = begin + Math.max(Math.trunc(count) || 0, 0), removed = a.slice(begin, end), rest = a.slice(end);
    a.length = begin;
    a.push(...items, ...rest);
    return removed;
  }`,
  concat: `(...more) => {
    ${REFUSE_HOLES}
    return more.reduce((all, one) => (Array.isArray(one) ? [...all, ...whole(one)] : [...all, one]), [...whole(a)]);
  }`,
  flat: `(depth = 1) => {
    let all = a.concat();
    ${each("all = [].concat(...all);", "0", "Math.min(depth, 8)")}
    return all;
  }`,
  flatMap: `(f, self) => { const out = []; ${each(visit(`out.push(...[].concat(${CALLBACK}));`))} return out; }`,
  with: `(k, value) => { const out = ${DENSE_COPY}; out[k < 0 ? k + a.length : k] = value; return out; }`,
  reverse: `() => {
    ${each("const item = _.slot(a, k); a[k] = _.slot(a, a.length - 1 - k); a[a.length - 1 - k] = item;", "0", "a.length >> 1")}
    return a;
  }`,
  // Both ways are stable. The first has no branch, and suits a few items in registers.
  sort: `(f) => {
    if (!f && !_.isTyped(a)) throw "Without a function, sort() compares a plain array's items as strings. Pass (a, b) => a - b.";
    const isAfter = f ? (x, y) => f(y, x) < 0 : (x, y) => x > y || (_.isFloat(a) && (x !== x ? y === y : x === y && 1 / x > 1 / y));
    if (_.isInRegisters(a) && a.length <= 16) {
      unrolled: for (let i = 1; i < a.length; i++) unrolledInner: for (let k = i; k > 0; k--) {
        const x = a[k - 1], y = a[k];
        [a[k - 1], a[k]] = isAfter(x, y) ? [y, x] : [x, y];
      }
    } else for (let i = 1; i < a.length; i++) {
      const item = a[i];
      let k = i;
      for (; k > 0 && isAfter(a[k - 1], item); k--) a[k] = a[k - 1];
      a[k] = item;
    }
    return a;
  }`,
  toReversed: `() => ${DENSE_COPY}.reverse()`,
  toSorted: `(f) => ${DENSE_COPY}.sort(f)`,
  shift: `() => { const first = a.at(0); ${each("a[k - 1] = _.slot(a, k);", "1")} a.pop(); return first; }`,
  unshift: `(...items) => {
    const { length } = a;
    a.push(...items);
    ${eachBackwards("a[k + items.length] = _.slot(a, k);", "length - 1")}
    a.set(items);
    return a.length;
  }`,
  /** No method, but `a[k]` where the text allows for `undefined`. */
  " item": "(k) => (k >= 0 && k < a.length && _.isWhole(k) ? a[k] : undefined)",
  /** No method, but a spread into the arguments of a function that folds. */
  " fold": "(f) => a.reduce((total, item) => f(total, item), f())",
  /** No method, but a `filter` of which only the length is asked, and which so needs no room. */
  " count": `(f, self) => { let length = 0; ${each(visit(`if (${CALLBACK}) length++;`))} return { length }; }`,
  /** No method, but `[...a]`. */
  " copy": "() => Array.from(a)",
  /** No method, but a spread into a stack. */
  " append": `(source) => { ${each("a.push(source[k]);", "0", "source.length")} return a.length; }`,
  /** No method, but the loop of `Array.from`. It gets the length and the source as arguments, and fills `a`. */
  " from": `(length, source, f, self) => {
    ${each("const item = source ? source[k] : source; a[k] = f ? f.call(self, item, k) : item;", "0", "length")}
    return a;
  }`,
};

const VISITORS = /^(forEach|map|filter|reduce|reduceRight|some|every|flatMap)$/;

const asIndex = (cx: Context, value: Value) => wrapTo(cx, numeric(cx, value), "i32");

const asLiteral = (value: Value): Value => (knownValue(value) === undefined ? value : literal(knownValue(value)));

const TOOLS: Table = {
  absent: () => ABSENT,
  asLiteral: fn(1, (_, [value]) => asLiteral(value)),
  isTyped: fn(1, (_, [list]) => literal(elementOf(list) !== undefined)),
  isFloat: fn(1, (_, [list]) => literal(/f/.test(elementOf(list) ?? ""))),
  isInRegisters: fn(1, (_, [list]) => literal(isArray(list))),
  mayHaveHoles: fn(1, (_, [list]) => literal(!elementOf(list) && (list.kind !== "view" || !!list.root.storage))),
  slot: fn(2, (cx, [list, key]) => slotOf(cx, list, key)),
  isHole: fn(1, (cx, [item]) => {
    const answers = optionsOf(item).map((one) => (isHole(one) ? TRUE : FALSE));
    return typed(item.kind === "choice" ? pickOperand(cx, item.selector, answers) : answers[0]);
  }),
  isWhole: fn(1, (cx, [given]) => {
    const k = numeric(cx, given);
    if (k.kind === "literal" || isWhole(k)) return literal(isWhole(k));
    return typed(cx.compute("eq", [cx.compute("trunc", [k.operand]), k.operand]));
  }),
  isReadOnly: fn(1, (_, [list]) => literal(list.kind === "view" && !!list.root.frozen && !list.root.overlaps?.size)),
  asSlice: fn(2, (cx, [part, isFixed]) => asSlice(cx, part as View, !!knownValue(isFixed)) ?? UNDEFINED),
  fixLength: fn(1, (cx, [list]) => {
    fixLengthOf(cx, list);
    return UNDEFINED;
  }),
  like: fn(1, (cx, [list, length = UNDEFINED]) => blankArray(cx, length, elementOf(list))),
  /** For `v.slice(3 * i, 3 * i + 3)`, which then faults at an end of `v` where JavaScript would give fewer items. */
  fixedDistance: fn(3, (cx, [list, ...bounds]) => {
    if (list.kind !== "view" || list.root.array) return UNDEFINED;
    const [first, last] = bounds.map(knownValue) as number[];
    if (Number.isInteger(first) && Number.isInteger(last) && first >= 0 && last >= first) {
      return list.extents[0].kind === "variable" ? literal(last - first) : UNDEFINED;
    }
    const [begin, end] = bounds.map((one) =>
      one.kind === "typed" && one.operand.kind === "variable" ? one.operand : undefined,
    );
    const apart = begin && end && distance(cx.formOf(end), cx.formOf(begin));
    return apart !== undefined && apart >= 0 ? literal(apart) : UNDEFINED;
  }),
  window: fn(3, (cx: Context, [given, begin, length]) => {
    const list = elementOf(given) ? currentView(given) : given;
    if (isArray(list) && list.traits.element) forceIntoMemory(cx, list.contents);
    if (list.kind !== "view")
      cx.fail("unknown-member", `This is ${describe(list)}, which has no subarray here. Use slice().`);
    const [axis] = list.axes;
    const origin = list.origin.with(axis, addIndices(cx, list.origin[axis], asIndex(cx, begin)));
    return { ...list, origin, extents: list.extents.with(0, asIndex(cx, length)) };
  }),
  /** Whether copying forwards would overwrite items of the source before they are read. */
  isAhead: fn(3, (cx, [target, offset, given]) => {
    const [list, source] = [currentView(target), currentView(given)];
    if (list.kind !== "view" || source.kind !== "view") return literal(false);
    checkCopy(cx, list, source);
    if (list.root !== source.root && !list.root.overlaps?.has(source.root)) return literal(false);
    const start = ({ origin, axes }: View) => origin[axes[0]];
    return typed(cx.compute("lt", [start(source), asIndex(cx, arithmetic(cx, "+", typed(start(list)), offset))]));
  }),
};

const tools = (cx: Context): Value => builtinObject(cx, "tools", TOOLS);
const definitions = new Map<string, Definition>();

function runText(cx: Context, name: string, list: Value, values: readonly Value[]): Value {
  if (isArray(list) && VISITORS.test(name) && list.items.length > 0 && list.items.every(isAbsent)) {
    cx.fail(
      "bad-argument",
      `Array(n) has no items yet, so ${name}() would skip them all. Use Array.from({ length: n }).`,
    );
  }
  const text = `(_, a, ${TEXTS[name].slice(1)}`;
  const definition = definitions.get(name) ?? new Definition(text, `${name.trim()}()`, NO_OPTIONS, { internal: true });
  definitions.set(name, definition);
  return cx.call(closureOf(cx, definition), [cx.once(tools), list, ...values]);
}

function growable(cx: Context, list: Value): Aggregate | Stack {
  if (list.kind === "aggregate" || list.kind === "stack") return list;
  if (list.kind === "view") list.slice?.copy();
  if (list.kind === "view" && list.root.array === "plain") list.root.letGrow?.();
  return cx.fail("changing-shape", `This is ${describe(list)}, whose length is fixed. Use a plain array.`);
}

const iterator =
  (yields: Iteration["yields"]) =>
  (_: Context, list: Value): Value => ({ kind: "iteration", list, yields });

const DIRECT: Readonly<Record<string, (cx: Context, list: Value, values: readonly Value[]) => Value>> = {
  push(cx, given, values) {
    const list = growable(cx, given);
    if (list.kind === "aggregate") resize(cx, list, [...list.items, ...values]);
    else for (const value of values) storeInStack(cx, list, undefined, value);
    return getMember(cx, list, literal("length"));
  },
  pop(cx, given) {
    const list = growable(cx, given);
    if (list.kind === "stack") return withoutHole(cx, popFromStack(cx, list));
    const last = list.items.at(-1) ?? ABSENT;
    resize(cx, list, list.items.slice(0, -1));
    return withoutHole(cx, last);
  },
  fill(cx, list, values) {
    // `new Array(n).fill(0)` is made full, so that its items need no room for `undefined`.
    if (values.length !== 1 || !isFreshlyHoled(cx, list)) return runText(cx, "fill", list, values);
    return createArray(
      cx,
      (list as Aggregate).items.map(() => values[0]),
    );
  },
  entries: iterator("entries"),
  keys: iterator("keys"),
  values: iterator("values"),
};

const methods = (): Map<string, Value> => new Map();

export function arrayMethod(cx: Context, name: string): Value | undefined {
  if (!Object.hasOwn(DIRECT, name) && !Object.hasOwn(TEXTS, name)) return undefined;
  const call = (values: readonly Value[], self: Value = UNDEFINED): Value =>
    dispatch(cx, self, (list) => {
      if (!isList(list)) cx.fail("bad-argument", `${name}() must be called on an array, as in a.${name}(...).`);
      return Object.hasOwn(DIRECT, name) ? DIRECT[name](cx, list, values) : runText(cx, name, list, values);
    });
  const method = cx.once(methods).get(name) ?? { kind: "builtin", name: `${name}()`, call };
  cx.once(methods).set(name, method);
  return method;
}
