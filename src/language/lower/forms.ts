/**
 * Wherever paths meet, one value must stand for several. A form is what those values have in common, with a slot for
 * each operand in which they differ. Blocks, loops and run-time indices all merge through it.
 */
import { sameType } from "../../core/element-types.ts";
import type { FloatType, Operand, Scalar, Type } from "../../ir/nodes.ts";
import { constant, isFloat } from "../../ir/types.ts";
import { type Context, isYounger } from "./context.ts";
import { fits, mix, mixWithLiteral, ownType, SIGN_UNKNOWN } from "./number-types.ts";
import { convert, equals, int, mayBeNegative, sameOperand, select } from "./operands.ts";
import {
  type Aggregate,
  knownValue,
  type Literal,
  partsOf,
  placeOfKey,
  type Quotient,
  type Range,
  type Typed,
  typed,
  typeOf,
  unusable,
  type Value,
  type View,
  withParts,
} from "./values.ts";

export type Form =
  | { readonly kind: "fixed"; readonly value: Value }
  | { readonly kind: "slot"; readonly type: Type; readonly signUnknown: boolean }
  | { readonly kind: "quotient"; readonly float: FloatType; readonly parts: readonly Form[] }
  | { readonly kind: "compound"; readonly model: Aggregate | View | Range; readonly parts: readonly Form[] }
  | { readonly kind: "choice"; readonly models: readonly Value[]; readonly parts: readonly Form[] };

type Numeric = Literal | Typed | Quotient;

const SCALAR_FAMILIES = new Set(["number", "bigint", "boolean"]);

const sameList = <T>(a: readonly T[], b: readonly T[]): boolean =>
  a === b || (a.length === b.length && a.every((item, n) => item === b[n]));

export const isNumeric = (value: Value): value is Numeric =>
  value.kind === "typed" ||
  value.kind === "quotient" ||
  (value.kind === "literal" && SCALAR_FAMILIES.has(typeof value.value));

/** Whether operands alone can tell the two apart. */
export function areAlike(a: Value, b: Value): boolean {
  if (a === b) return true;
  if (isNumeric(a)) return isNumeric(b) && typeOf(a) === typeOf(b);
  switch (a.kind) {
    case "aggregate": {
      if (b.kind !== a.kind || a.items.length !== b.items.length) return false;
      const [own, other] = [a.keys, b.keys];
      return own && other ? sameList(own, other) || own.every((key) => placeOfKey(other, key) >= 0) : own === other;
    }
    case "view":
      return b.kind === a.kind && a.root === b.root && sameList(a.path, b.path) && sameList(a.axes, b.axes);
    case "range":
      return b.kind === a.kind && a.over === b.over && a.bare === b.bare && a.end.length === b.end.length;
    case "struct":
      return b.kind === a.kind && sameType(a.type, b.type);
    default:
      return isSameLiteral(a, b);
  }
}

const isSameLiteral = (a: Value, b: Value): boolean =>
  a.kind === "literal" && b.kind === "literal" && Object.is(a.value, b.value);

function isSameScalar(a: Value, b: Value): boolean {
  if (a.kind !== "typed" || b.kind !== "typed") return isSameLiteral(a, b);
  return sameOperand(a.operand, b.operand) && !a.signUnknown === !b.signUnknown && a.signed === b.signed;
}

/** The value's parts, in the order of the model's. */
export function partsLike(model: Value, value: Value): readonly Value[] {
  if (model.kind === "aggregate" && value.kind === "aggregate" && model.keys && value.keys) {
    const { keys, items } = value;
    if (!sameList(model.keys, keys)) return model.keys.map((key) => items[placeOfKey(keys, key)]);
  }
  return partsOf(value) as readonly Value[];
}

const fractionOf = (value: Value): readonly Value[] =>
  value.kind === "quotient" ? [typed(value.dividend), typed(value.divisor)] : [value, { kind: "literal", value: 1 }];

function slotFor(cx: Context, values: readonly Numeric[]): Form {
  if (typeOf(values[0]) === "boolean") return { kind: "slot", type: "bool", signUnknown: false };
  const types = new Set<Type>();
  const literals: (number | bigint)[] = [];
  for (const value of values) {
    if (value.kind === "literal") literals.push(value.value as number | bigint);
    else types.add(value.kind === "typed" ? value.operand.type : value.float);
  }
  if (types.size === 0) {
    // Among literals alone nothing asks for an integer, which would lose the sign of -0.
    const own = literals.map((value) => (Object.is(value, -0) ? cx.float : ownType(cx, value)));
    types.add(own.reduce(mix));
  }
  let type = [...types].reduce(mix);
  for (const value of literals) type = mixWithLiteral(cx, type, value);

  const wasUnknown = values.some((value) => value.kind === "typed" && value.signUnknown);
  if (wasUnknown && isFloat(type)) return { kind: "fixed", value: unusable("sign-unknown", SIGN_UNKNOWN) };
  const isSigned = (value: Numeric): boolean =>
    value.kind === "typed" &&
    value.operand.type === "i32" &&
    (!value.standsForLiteral || mayBeNegative(cx, value.operand));
  const mayBeSigned = wasUnknown || values.some(isSigned) || literals.some((value) => !fits(value, "u32"));
  return { kind: "slot", type, signUnknown: type === "u32" && mayBeSigned };
}

/** Quotients stay exact where they meet each other or integers, unless their parts would lose that. */
function quotientForm(cx: Context, values: readonly Numeric[], since: number): Form | undefined {
  const floats = values.flatMap((value) => (value.kind === "quotient" ? [value.float] : []));
  if (floats.length === 0) return undefined;
  const [dividends, divisors] = [0, 1].map((n) => values.map((value) => fractionOf(value)[n] as Numeric));
  const areWhole = divisors.every((divisor) => knownValue(divisor) === 1);
  const parts = [dividends, areWhole ? [typed(int(1))] : divisors].map((part) => numericForm(cx, part, since));
  const isExact = parts.every((part) =>
    part.kind === "slot" ? !isFloat(part.type) && !part.signUnknown : part.kind === "fixed" && isNumeric(part.value),
  );
  return isExact ? { kind: "quotient", float: floats.includes("f64") ? "f64" : "f32", parts } : undefined;
}

function numericForm(cx: Context, values: readonly Numeric[], since: number): Form {
  const [first] = values;
  const isVisible = first.kind !== "typed" || !isYounger(first.operand, since);
  if (isVisible && values.every((value) => isSameScalar(first, value))) return { kind: "fixed", value: first };
  return quotientForm(cx, values, since) ?? slotFor(cx, values);
}

function alikeForm(cx: Context, values: readonly Value[], since: number): Form {
  const [first] = values;
  if (isNumeric(first)) return numericForm(cx, values as Numeric[], since);
  if (first.kind !== "aggregate" && first.kind !== "view" && first.kind !== "range") {
    return { kind: "fixed", value: first };
  }
  const rows = values.map((value) => partsLike(first, value));
  const parts = rows[0].map((_, n) =>
    formOf(
      cx,
      rows.map((row) => row[n]),
      since,
    ),
  );
  if (first.kind !== "aggregate") return { kind: "compound", model: first, parts };
  const identities = [...new Set(values.flatMap((value) => (value as Aggregate).identities))];
  return { kind: "compound", model: { ...first, identities }, parts };
}

/** Operands defined at or after `since` are out of scope where the paths meet, so they need a slot even if equal. */
export function formOf(cx: Context, values: readonly Value[], since: number): Form {
  cx.spend(2 + values.length / 2);
  const groups: Value[][] = [];
  for (const value of values) {
    for (const option of value.kind === "choice" ? value.options : [value]) {
      if (option.kind === "unusable") return { kind: "fixed", value: option };
      const group = groups.find(([model]) => areAlike(model, option));
      if (group) group.push(option);
      else groups.push([option]);
    }
  }
  const parts = groups.map((group) => alikeForm(cx, group, since));
  if (parts.length === 1) return parts[0];
  const spoilt = parts.find((part) => part.kind === "fixed" && part.value.kind === "unusable");
  return spoilt ?? { kind: "choice", models: groups.map(([model]) => model), parts };
}

/** The value that has this form, with an operand from `fill` in each slot. */
export function instantiate(form: Form, fill: (type: Type) => Operand): Value {
  if (form.kind === "fixed") return form.value;
  if (form.kind === "slot") return { kind: "typed", operand: fill(form.type), signUnknown: form.signUnknown };
  const parts = form.parts.map((part) => instantiate(part, fill));
  if (form.kind === "compound") return withParts(form.model, parts);
  if (form.kind === "choice") return { kind: "choice", selector: fill("i32"), options: parts };
  const [dividend, divisor] = parts.map((part) => (part as Typed).operand);
  return { kind: "quotient", dividend, divisor, float: form.float };
}

export function quotientAsFloat(cx: Context, { dividend, divisor, float }: Quotient): Operand {
  const whole = convert(cx, dividend, float);
  return divisor.kind === "constant" && divisor.value === 1
    ? whole
    : cx.compute("div", [whole, convert(cx, divisor, float)]);
}

/** Appends what each slot holds for this value. A value that is absent will never be read, and gets zeros. */
export function fillSlots(cx: Context, form: Form, value: Value | undefined, slots: Operand[]): void {
  if (form.kind === "fixed") return;
  if (form.kind === "slot") {
    const scalar = value as Numeric | undefined;
    if (!scalar || scalar.kind === "literal") slots.push(constant(form.type, (scalar?.value ?? 0) as Scalar));
    else slots.push(convert(cx, scalar.kind === "typed" ? scalar.operand : quotientAsFloat(cx, scalar), form.type));
    return;
  }
  if (form.kind !== "choice") {
    const parts = value && (form.kind === "quotient" ? fractionOf(value) : partsLike(form.model, value));
    for (const [n, part] of form.parts.entries()) fillSlots(cx, part, parts?.[n], slots);
    return;
  }
  const options = value?.kind === "choice" ? value.options : value ? [value] : [];
  const numbers = options.map((option) => form.models.findIndex((model) => areAlike(model, option)));
  for (const [n, part] of form.parts.entries()) fillSlots(cx, part, options[numbers.indexOf(n)], slots);
  if (value?.kind !== "choice") slots.push(int(numbers[0] ?? 0));
  else if (numbers.every((number, n) => number === n)) slots.push(value.selector);
  else slots.push(pickOperand(cx, value.selector, numbers.map(int)));
}

export function sameForm(a: Form, b: Form): boolean {
  if (a.kind === "fixed") {
    if (b.kind !== "fixed" || a.value.kind !== b.value.kind) return false;
    return a.value.kind === "unusable" || areAlike(a.value, b.value);
  }
  if (a.kind === "slot") return b.kind === "slot" && a.type === b.type && a.signUnknown === b.signUnknown;
  if (b.kind !== a.kind || a.parts.length !== b.parts.length) return false;
  if (a.kind === "quotient" && b.kind === "quotient" && a.float !== b.float) return false;
  if (a.kind === "compound" && b.kind === "compound" && a.model.kind === "aggregate") {
    if (!sameList(a.model.identities, (b.model as Aggregate).identities)) return false;
  }
  return a.parts.every((part, n) => sameForm(part, b.parts[n]));
}

/** `operands[index]`, or the last one if the index is none of the others. */
export function pickOperand(
  cx: Context,
  index: Operand,
  operands: readonly Operand[],
  isAt = (n: number): Operand => equals(cx, index, n),
): Operand {
  let picked = operands[operands.length - 1];
  for (let n = operands.length - 2; n >= 0; n--) {
    if (!sameOperand(operands[n], picked)) picked = select(cx, isAt(n), operands[n], picked);
  }
  return picked;
}

/** Merges values that are all in scope, without a branch. `pick` chooses among what they hold in one slot. */
export function blend(cx: Context, values: readonly Value[], pick: (column: Operand[]) => Operand): Value {
  cx.spend(values.length);
  const form = formOf(cx, values, Infinity);
  const rows = values.map((value) => {
    const slots: Operand[] = [];
    fillSlots(cx, form, value, slots);
    return slots;
  });
  let slot = -1;
  return instantiate(form, () => {
    slot++;
    return pick(rows.map((row) => row[slot]));
  });
}

export function either(cx: Context, condition: Operand, a: Value, b: Value): Value {
  if (condition.kind === "constant") return condition.value ? a : b;
  return a === b ? a : blend(cx, [a, b], ([first, second]) => select(cx, condition, first, second));
}
