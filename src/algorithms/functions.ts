// The functions that algorithms apply to elements, and the wrappers that change how they are called.
import { BoundedMap } from "../core/bounded-map.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import { describeFunction, isClosedText, textOfFunction, wrappedBy } from "../language/compile.ts";
import { type Acc, helper, type KernelOptions } from "../language/index.ts";
import type { Border, Cursors, ElementFunction, StencilOptions, WithoutCursors } from "./types.ts";

export type AnyFunction = (...args: never[]) => unknown;

interface Convention {
  readonly takesAcc?: boolean;
  readonly isStencil?: boolean;
  readonly border?: Border;
}

/** A function, and all that the code around a call of it depends on. */
export interface Callee extends Convention {
  /** Stands for the function with what it captured at this call. Only kernels can call it. */
  readonly fn: AnyFunction;
  /** How many parameters it names. */
  readonly arity: number;
  /** Equal only for functions that are the same. It is short, while an identity holds the text and every table. */
  readonly id: number;
  readonly options: KernelOptions;
}

const NAMED_BORDERS: readonly unknown[] = ["clamp", "wrap", "mirror"];
const SCALAR_KINDS = ["number", "bigint", "boolean"];
/** Their `length` is 2, though they take any number of values. */
const VARIADIC: readonly unknown[] = [Math.max, Math.min, Math.hypot];

const conventions = new WeakMap<object, Convention>();
const ids = new BoundedMap<string, number>(1024);
let lastId = 0;

export function checkFunction(fn: unknown, call: string): asserts fn is AnyFunction {
  if (typeof fn === "function") return;
  throw new UsageError("bad-function", `${call} needs a function such as (x) => 2 * x, and got ${show(fn)}.`);
}

/** A helper is called as the function inside it is. */
const conventionOf = (fn: object | undefined): Convention =>
  fn ? (conventions.get(fn) ?? conventionOf(wrappedBy(fn))) : {};

function arityOf(fn: AnyFunction): number {
  const inner = wrappedBy(fn) as AnyFunction | undefined;
  return inner ? arityOf(inner) : VARIADIC.includes(fn) ? 0 : fn.length;
}

/** This reads what the function captures. `place` tells the functions of one call apart. */
export function calleeOf(given: AnyFunction, place?: number): Callee {
  const { fn, identity, options } = describeFunction(given, place);
  const { takesAcc, isStencil, border } = conventionOf(given);
  const id = ids.getOrMake(identity, () => ++lastId);
  return { fn, id, arity: arityOf(given), options, takesAcc, isStencil, border };
}

/** A parameter that gets nothing would be `undefined`, where its author expects an index as from `Array.prototype.map`. */
export function checkParameters({ arity, takesAcc }: Callee, count: number, call: string): void {
  const named = arity - Number(takesAcc === true);
  if (named <= count) return;
  throw new UsageError(
    "argument-count",
    `A function in this ${call} names ${named} ${named === 1 ? "parameter" : "parameters"}` +
      `${takesAcc ? " after acc" : ""}, and gets only ${count}. Remove the others, or pass an input for each: for ` +
      "the index, give indices(shape) to transform or map.",
  );
}

/** By their text and settings. They are held weakly, as a wrapper holds its function's scope. */
const closedWrappers = new BoundedMap<string, WeakRef<AnyFunction>>(1024);
/** The texts of the wrappers whose settings cannot change. */
const fixedTexts = new WeakMap<object, string>();

/** Whether it is a wrapper that means the same at every call, as its function names nothing outside itself. */
export const isClosedWrapper = (fn: object): boolean => fixedTexts.has(fn) && isClosedText(fixedTexts.get(fn)!);

/** Nothing if a setting is an object, which may change, or is -0, which would read as 0. */
function keyOfSettings(settings: object): string | undefined {
  let key = "";
  for (const [name, value] of Object.entries(settings)) {
    if (Object(value) === value || Object.is(value, -0)) return undefined;
    key += `${name} ${typeof value} ${String(value)}\0`;
  }
  return key;
}

/** A loop often wraps one arrow at each step. To note its source line and capture it would cost more than the launch. */
function wrap(fn: AnyFunction, options: KernelOptions | undefined, convention: Convention): AnyFunction {
  const text = textOfFunction(fn);
  const settings =
    options === undefined || isRecord(options) ? keyOfSettings({ ...options, ...convention }) : undefined;
  const key = settings && isClosedText(text) && `${settings}${fn.name}\0${text}`;
  const known = key && closedWrappers.get(key)?.deref();
  if (known) return known;
  const wrapper = helper(fn, options);
  conventions.set(wrapper, { ...conventionOf(fn), ...convention });
  if (settings) fixedTexts.set(wrapper, text);
  if (key) closedWrappers.set(key, new WeakRef(wrapper));
  return wrapper;
}

/**
 * Gives a function of elements `acc` as its first parameter. Use the result with `transform`, `map` or `stencil`.
 *
 * @example
 * transform(queue, out, withAcc((acc, x) => acc.math.erf(x)), input);
 */
export function withAcc<A extends unknown[] = number[], R = unknown>(
  fn: (acc: Acc, ...values: A) => R,
  options?: KernelOptions,
): (...values: A) => R {
  checkFunction(fn, "withAcc");
  return wrap(fn, options, { takesAcc: true }) as (...values: A) => R;
}

/**
 * Lets a function read an element's neighbours: each view arrives as a {@link Cursor}, and other inputs as values.
 *
 * @example
 * transform(queue, slope, stencil((u) => (u.at(1) - u.at(-1)) / 2, { border: "clamp" }), heights);
 */
export function stencil<I extends unknown[], R>(
  fn: (...cursors: [I] extends [infer J extends unknown[]] ? Cursors<J> : never) => R,
  options?: StencilOptions,
): unknown[] extends I ? (...values: number[]) => R : ElementFunction<I, R>;
/** The same, for a function whose parameters have their types written out. */
export function stencil<A extends unknown[], R>(
  fn: (...cursors: A) => R,
  options?: StencilOptions,
): (...values: WithoutCursors<A>) => R;
export function stencil(fn: AnyFunction, options: StencilOptions = {}): AnyFunction {
  checkFunction(fn, "stencil");
  if (!isRecord(options)) {
    throw new UsageError("bad-option", `The options of stencil are ${show(options)}. Write { border: "clamp" }.`);
  }
  const { border, ...rest } = options;
  if (border === undefined) return wrap(fn, rest, { isStencil: true });
  const isConstant = SCALAR_KINDS.includes(typeof border) || isRecord(border) || Array.isArray(border);
  if (!NAMED_BORDERS.includes(border) && !isConstant) {
    throw new UsageError(
      "bad-option",
      `A stencil's border is ${show(border)}. Use "clamp", "wrap", "mirror" or a constant such as 0.`,
    );
  }
  return wrap(fn, rest, { isStencil: true, border });
}

const isRecord = (value: unknown): boolean => typeof value === "object" && value !== null && !Array.isArray(value);
