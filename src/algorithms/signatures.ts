// What an algorithm knows of a user's operator and start value, for the types that it is called with.

import { BoundedMap } from "../core/bounded-map.ts";
import type { ScalarType } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { isHalf } from "../core/half.ts";
import { show } from "../core/shapes.ts";
import { Algebra } from "../language/operators.ts";
import type { ValueType } from "../language/returned-type.ts";
import type { Scalar } from "../language/scalars.ts";
import { pushArgument } from "../runtime/values.ts";
import type { Call } from "./call.ts";
import { type Callee, checkParameters } from "./functions.ts";
import type { Sequence } from "./fusion.ts";
import type { Region } from "./layout.ts";
import { Code, type Given, KernelBuilder } from "./plan.ts";
import {
  checkConverts,
  conversionText,
  converts,
  type Float,
  leafText,
  nameOf,
  partOfType,
  scalarsIn,
  valueText,
  valueTypeOf,
} from "./value-types.ts";

/** What is known of an operator on totals of one type and elements of another. */
export interface Signature {
  readonly type: ValueType;
  readonly element: ValueType;
  readonly algebra: Algebra;
}

export interface Start {
  readonly scalars: readonly (Given | Scalar)[];
  readonly isNeutral: boolean;
}

const signatures = new BoundedMap<string, Signature>(512);

/** A function of a total and an element, in the forms that users know, that converts what the operator returns. */
export function stepText(kernel: KernelBuilder, op: Callee, type: ValueType): string {
  const result = kernel.guarded(op, true, [new Code("a"), new Code("b")]);
  return `(a, b) => {
    const result = ${result};
    return ${conversionText(type, "result", false)}; // takes what your operator returns as ${JSON.stringify(nameOf(type))}
  }`;
}

/** `input` is the type that the elements have before they convert to `element`. */
export function analyse(op: Callee, type: ValueType, element: ValueType, input: ValueType, float: Float): Signature {
  return signatures.getOrMake(JSON.stringify([op.id, op.takesAcc, float, type, element, input]), () => {
    const kernel = new KernelBuilder();
    let count = 0;
    const operands = [type, element].map((one) => valueText(one, () => `scalars[${count++}]`));
    const results = scalarsIn(type).map(({ path }) => leafText("total", path));
    const fn = kernel.routine(
      `const total = (${stepText(kernel, op, type)})(${operands});\nreturn [${results}];`,
      op.options.warpSize,
    );
    const [types, elements] = [type, element].map((one) => scalarsIn(one).map((scalar) => scalar.type));
    const isSame = nameOf(type) === nameOf(element);
    const sources = scalarsIn(element).map(({ path }) => path.reduce(partOfType, input) as ScalarType);
    return { type, element, algebra: new Algebra(fn, types, isSame ? undefined : elements, sources, float) };
  });
}

/** A fold sees each element as it is, or as a float that holds it. */
export function foldSignature(op: Callee, type: ValueType, input: ValueType, float: Float): Signature | undefined {
  const widens = typeof input === "string" && (type === "f64" || (type === "f32" && input !== "f64"));
  const signature = analyse(op, type, widens && !/^[iu]64$/.test(input) ? type : input, input, float);
  return signature.algebra.merges && signature;
}

/** Any other operator gets elements of the totals' type. `what` names that type in errors, as in "the output". */
export function signatureFor(
  call: string,
  op: Callee,
  type: ValueType,
  input: ValueType,
  float: Float,
  what: string,
): Signature {
  checkParameters(op, 2, call);
  const converted = converts(input, type) ? analyse(op, type, type, input, float) : undefined;
  const signature = converted?.algebra.isPlain ? converted : (foldSignature(op, type, input, float) ?? converted);
  if (!signature) checkConverts(call, input, type, what);
  return signature as Signature;
}

/** For totals in the type of an output. */
export const signatureInto = (out: Region, input: Sequence, op: Callee): Signature =>
  signatureFor(input.call, op, valueTypeOf(out.type), input.valueType(), input.float, "the output");

/** The scalars of a start value, which must fit the type. */
export function startScalars(call: string, type: ValueType, start: unknown, path = ""): Scalar[] {
  const subject = (): string => `The start${path} of ${call}`;
  if (typeof type === "string") {
    const scalars: Scalar[] = [];
    pushArgument(scalars, isHalf(type) ? "f32" : type, start, subject);
    return scalars;
  }
  const keys = typeof start === "object" && start !== null ? Object.keys(start) : undefined;
  if (Array.isArray(start) !== type.isArray || !keys?.every((key) => partOfType(type, key))) {
    throw new UsageError("bad-value", `${subject()} is ${show(start)}, but must have the form ${nameOf(type)}.`);
  }
  return type.parts.flatMap(([key, part]) =>
    startScalars(call, part, Reflect.get(start as object, key), path + (type.isArray ? `[${key}]` : `.${key}`)),
  );
}

export function checkStart(call: Call, { type, algebra }: Signature, start: unknown): Start {
  const scalars = startScalars(call.name, type, start);
  const isNeutral = call.setting(!algebra.merges && algebra.isNeutral(scalars));
  if (algebra.merges || isNeutral || algebra.isAssociative) {
    // Any other operator's plan rests on whether its start is neutral.
    const { name } = call;
    const renewal = (other: Scalar) =>
      algebra.merges || Object.is(other, start) ? startScalars(name, type, other)[0] : undefined;
    return { scalars: scalars.map((scalar) => call.value(scalar, renewal)), isNeutral };
  }
  throw new UsageError(
    "not-associative",
    `The operator of ${call.name} is not associative: op(op(a, b), c) differs from op(a, op(b, c)), so elements ` +
      "cannot be combined in parallel. Do the work on each element in map(fn, input), and combine the results with " +
      "an operator such as (a, b) => a + b. What needs the total so far takes a loop in a kernel of one thread.",
  );
}
