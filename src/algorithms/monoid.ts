// Makes a user's operator and start value into a monoid, which kernels need as they begin many runs of elements anew.
// - A fold such as `total + v * v` becomes `+`, with each element first folded into the identity.
// - An operator whose start changes nothing is a monoid as it is.
// - Any other gets a neutral value added: each total carries a flag that says whether it is absent.
// - `p > q ? p : q` forgets all before a NaN, and is associative only with a second flag that tells of one.

import { BoundedMap } from "../core/bounded-map.ts";
import type { ElementType, ScalarType } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { isHalf } from "../core/half.ts";
import { show } from "../core/shapes.ts";
import { isPick, type Merge } from "../language/folds.ts";
import { Algebra } from "../language/operators.ts";
import type { ValueType } from "../language/returned-type.ts";
import { INTEGER_RANGES, loadedType, type Scalar } from "../language/scalars.ts";
import { pushArgument } from "../runtime/values.ts";
import type { Call } from "./call.ts";
import { type AnyFunction, type Callee, calleeOf, checkParameters } from "./functions.ts";
import type { Sequence } from "./fusion.ts";
import type * as kernels from "./kernels/collectives.ts";
import { combineOptional, combineRestarting, merge } from "./kernels/elements.generated.ts";
import type { Shortcut } from "./kernels/reduce.ts";
import type { Region } from "./layout.ts";
import { Code, type Given, KernelBuilder } from "./plan.ts";
import {
  checkConverts,
  conversionText,
  converts,
  type Float,
  heldType,
  leafText,
  nameOf,
  openedText,
  partOfType,
  scalarConversion,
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
function stepText(kernel: KernelBuilder, op: Callee, type: ValueType): string {
  const result = kernel.guarded(op, true, [new Code("a"), new Code("b")]);
  return `(a, b) => {
    const result = ${result};
    return ${conversionText(type, "result", false)}; // takes what your operator returns as ${JSON.stringify(nameOf(type))}
  }`;
}

/** `input` is the type that the elements have before they convert to `element`. */
function analyse(op: Callee, type: ValueType, element: ValueType, input: ValueType, float: Float): Signature {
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

export function identityText(operation: Merge, type: ScalarType): string {
  if (isPick(operation)) return operation[0] === "<" ? "Infinity" : "-Infinity";
  if (operation !== "min" && operation !== "max")
    return { add: "-0", mul: "1", and: "-1", or: "0", xor: "0" }[operation];
  const [least, most] = INTEGER_RANGES[loadedType(type) as "i32"] ?? ["-Infinity", "Infinity"];
  return `${operation === "min" ? most : least}`;
}

const withFlags = (type: ValueType, flags: readonly string[]): ValueType => ({
  isArray: false,
  parts: [...flags.map((flag) => [flag, "bool"] as const), ["value", type]],
});

export class Monoid {
  /** One of the library's operators on integers, for which 0 is neutral. */
  static ofSums(fn: AnyFunction, type: "i32" | "u32"): Monoid {
    const op = calleeOf(fn);
    return new Monoid(analyse(op, type, type, type, "f32"), op, { scalars: [0], isNeutral: true });
  }

  /** What its values are in registers and in scratch memory. */
  readonly held: ElementType;
  readonly commutes: boolean;
  readonly #signature: Signature;
  readonly #op: Callee;
  readonly #start: Start;
  readonly #isOptional: boolean;
  readonly #restarts: boolean;
  /** The type of the totals, with their flag if they have one. */
  readonly #carried: ValueType;

  constructor(signature: Signature, op: Callee, start: Start) {
    this.#signature = signature;
    this.#op = op;
    this.#start = start;
    this.#isOptional = !signature.algebra.merges && !start.isNeutral;
    this.#restarts = signature.algebra.choice?.atNaN === "restarts";
    const flags = this.#restarts ? ["isSome", "restarts"] : ["isSome"];
    this.#carried = this.#isOptional ? withFlags(signature.type, flags) : signature.type;
    this.held = heldType(this.#carried);
    this.commutes = signature.algebra.commutes;
  }

  /** Only a launch that `isFinal` starts from the value that the user gave. */
  bind(kernel: KernelBuilder, isFinal: boolean): Code<kernels.Monoid> {
    const { type, algebra } = this.#signature;
    const carried = this.#carried;
    const [operation] =
      typeof type === "string" && type === loadedType(type) && type !== "bool" ? (algebra.merges ?? []) : [];
    const given = (isSome: boolean): string => {
      let count = 0;
      const value = valueText(type, (leaf) => `${kernel.scalar(loadedType(leaf), this.#start.scalars[count++])}`, true);
      return this.#isOptional ? this.#flagged(`${isSome}`, "false", value) : value;
    };
    const neutral = (): Code => new Code(algebra.merges ? this.#identity(true) : given(false));
    const combined = `(${this.#combineText(kernel)})(${openedText(carried, "a")}, ${openedText(carried, "b")})`;
    return kernel.code<kernels.Monoid>({
      type: kernel.code<ElementType>(this.held) as Code,
      neutral: neutral(),
      start: isFinal ? new Code(given(true)) : neutral(),
      operation: !operation || operation === "mul" || isPick(operation) ? undefined : operation,
      combine: new Code(`(a, b) => ${this.#hold(combined)}`),
    });
  }

  /**
   * A reader of the monoid's values, from one of the input's. A kernel that `joinsElements` combines them with each
   * other, and not only into totals.
   */
  lift(kernel: KernelBuilder, reader: Code<unknown>, joinsElements = false): Code {
    const { type, element, algebra } = this.#signature;
    let value = conversionText(element, "value", false);
    if (this.#isOptional) {
      const failsOrder = "Number.isNaN(value)";
      value = this.#flagged(algebra.choice?.atNaN === "skips" ? `!${failsOrder}` : "true", failsOrder, value);
    } else if (algebra.merges ? !algebra.isPlain : joinsElements) {
      let count = 0;
      const given = (leaf: ScalarType): string => `${kernel.scalar(loadedType(leaf), this.#start.scalars[count++])}`;
      const neutral = algebra.merges ? this.#identity(false) : valueText(type, given);
      value = `(${stepText(kernel, this.#op, type)})(${neutral}, ${value})`;
    }
    return new Code(`(...position) => ((value) => ${this.#hold(value)})((${reader})(...position))`);
  }

  /** For an operator that chooses among floats: how to find the extreme of the reader's elements in any order. */
  shortcut(kernel: KernelBuilder, reader: Code<unknown>): Code<Shortcut> | undefined {
    const { type, algebra } = this.#signature;
    if (!algebra.choice) return undefined;
    const { merge, atNaN } = algebra.choice;
    const neutral = new Code(scalarConversion(type as ScalarType, identityText(merge, "f64")));
    const combine = new Code(atNaN === "skips" ? stepText(kernel, this.#op, type) : `Math.${merge}`);
    return kernel.code<Shortcut>({
      extremes: {
        type: kernel.code<ElementType>(heldType(type)) as Code,
        neutral,
        start: neutral,
        operation: undefined,
        combine,
      },
      read: new Code(`(...position) => ${conversionText(type, `(${reader})(...position)`, false)}`),
      lift: this.lift(kernel, new Code("(extreme) => extreme")),
    });
  }

  /** A reader of the monoid's values, from one of an earlier pass's results. */
  reread(reader: Code<unknown>): Code {
    const value = this.#hold(openedText(this.#carried, "value"));
    return new Code(`(...position) => ((value) => ${value})((${reader})(...position))`);
  }

  /** A writer of final totals, from one of the output's elements. */
  lower(writer: Code<unknown>): Code {
    return new Code(this.#isOptional ? `(n, total) => (${writer})(n, total.value)` : writer.text);
  }

  #flagged(isSome: string, restarts: string, value: string): string {
    return `{ isSome: ${isSome}, ${this.#restarts ? `restarts: ${restarts}, ` : ""}value: ${value} }`;
  }

  /** A fresh copy of a value, as a struct. */
  #hold(value: string): string {
    const held = valueText(this.#carried, (_, path) => leafText("total", path), true);
    return typeof this.#carried === "string" ? value : `((total) => (${held}))(${value})`;
  }

  #identity(isHeld: boolean): string {
    const merges = [...(this.#signature.algebra.merges as Merge[])];
    const leaf = (type: ScalarType): string =>
      scalarConversion(type, `(${identityText(merges.shift() as Merge, type)})`);
    return valueText(this.#signature.type, leaf, isHeld);
  }

  #combineText(kernel: KernelBuilder): string {
    const { type, algebra } = this.#signature;
    if (!algebra.merges || algebra.isPlain) {
      const step = stepText(kernel, this.#op, type);
      return this.#isOptional
        ? `(a, b) => ${kernel.code<AnyFunction>(this.#restarts ? combineRestarting : combineOptional)}(${step}, a, b)`
        : step;
    }
    const merges = [...algebra.merges];
    const merged = valueText(type, (leaf, path) => {
      const operation = merges.shift() as Merge;
      const [a, b] = ["a", "b"].map((total) => new Code(leafText(total, path)));
      const isWord = /^[iu]32$/.test(loadedType(leaf));
      return `${kernel.call(merge, operation === "mul" && isWord ? "imul" : operation, a, b)}`;
    });
    return `(a, b) => ((result) => (${conversionText(type, "result", false)}))(${merged})`;
  }
}
