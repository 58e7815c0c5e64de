// Makes a user's operator and start value into a monoid, which kernels need as they begin many runs of elements anew.
// - A fold such as `total + v * v` becomes `+`, with each element first folded into the identity.
// - An operator whose start changes nothing is a monoid as it is.
// - Any other gets a neutral value added: each total carries a flag that says whether it is absent.
// - A comparison that meets NaN is not associative: `p > q ? p : q` forgets all before it. Further flags tell of that.

import type { ElementType, ScalarType } from "../core/element-types.ts";
import type { Contest } from "../language/contests.ts";
import { extremeOf, isPick, type Merge, restarts } from "../language/folds.ts";
import type { ValueType } from "../language/returned-type.ts";
import { INTEGER_RANGES, loadedType, type Scalar } from "../language/scalars.ts";
import { type AnyFunction, type Callee, calleeOf } from "./functions.ts";
import type * as kernels from "./kernels/collectives.ts";
import { combineOptional, merge, refuseNaN } from "./kernels/elements.generated.ts";
import type { Shortcut } from "./kernels/reduce.ts";
import { ACC, Code, type KernelBuilder } from "./plan.ts";
import { analyse, type Signature, type Start, stepText } from "./signatures.ts";
import {
  conversionText,
  heldType,
  leafText,
  openedText,
  scalarConversion,
  scalarsIn,
  valueText,
} from "./value-types.ts";

function identityText(operation: Merge, type: ScalarType): string {
  if (isPick(operation)) return restarts(operation) ? "NaN" : identityText(extremeOf(operation), type);
  if (operation !== "min" && operation !== "max")
    return { add: "-0", mul: "1", and: "-1", or: "0", xor: "0" }[operation];
  const [least, most] = INTEGER_RANGES[loadedType(type) as "i32"] ?? ["-Infinity", "Infinity"];
  return `${operation === "min" ? most : least}`;
}

/** The same extreme, with a NaN that stays where it would make the total start anew. */
export const inAnyOrder = (merge: Merge): Merge => (isPick(merge) && restarts(merge) ? extremeOf(merge) : merge);

/** A value of the type, whose nth scalar `leaf` writes. */
function scalarsText(type: ValueType, leaf: (n: number, type: ScalarType, path: readonly string[]) => string): string {
  let count = 0;
  return valueText(type, (scalar, path) => leaf(count++, scalar, path));
}

export const identitiesText = (type: ValueType, merges: readonly Merge[]): string =>
  scalarsText(type, (n, scalar) => scalarConversion(scalar, `(${identityText(merges[n], scalar)})`));

/** A fresh copy of a value, as a struct. */
function heldText(type: ValueType, value: string): string {
  const held = valueText(type, (_, path) => leafText("total", path), true);
  return typeof type === "string" ? value : `((total) => (${held}))(${value})`;
}

/** Set in a total that has started anew in these scalars, or that has only had elements which they skip. */
type Flag = Pick<Contest, "scalars" | "atNaN"> & Partial<Contest>;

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
  readonly #flags: readonly Flag[];
  /** The type of the totals, with their flags if they have any. */
  readonly #carried: ValueType;

  constructor(signature: Signature, op: Callee, start: Start) {
    const { type, algebra } = signature;
    this.#signature = signature;
    this.#op = op;
    this.#start = start;
    this.#isOptional = !algebra.merges && !start.isNeutral;
    this.#flags = this.#isOptional
      ? algebra.atNaN.contests
      : (algebra.merges ?? []).flatMap((merge, n) => (restarts(merge) ? [{ scalars: [n], atNaN: "restarts" }] : []));
    const names = [...(this.#isOptional ? ["isSome"] : []), ...this.#flags.map((_, n) => `flag${n}`)];
    const parts = [...names.map((name) => [name, "bool"] as const), ["value", type] as const];
    this.#carried = names.length > 0 ? { isArray: false, parts } : type;
    this.held = heldType(this.#carried);
    this.commutes = algebra.commutes;
  }

  /** Only a launch that `isFinal` starts from the value that the user gave. */
  bind(kernel: KernelBuilder, isFinal: boolean): Code<kernels.Monoid> {
    const { type, algebra } = this.#signature;
    const [operation] =
      typeof type === "string" && type === loadedType(type) && type !== "bool" ? (algebra.merges ?? []) : [];
    const begin = (isSome: boolean): Code => {
      const value = algebra.merges && !isSome ? identitiesText(type, algebra.merges) : this.#startText(kernel);
      return new Code(
        heldText(
          this.#carried,
          this.#flagged(value, () => "false", isSome),
        ),
      );
    };
    return kernel.code<kernels.Monoid>({
      type: kernel.code<ElementType>(this.held) as Code,
      neutral: begin(false),
      start: begin(isFinal),
      operation: !operation || operation === "mul" || isPick(operation) ? undefined : operation,
      combine: onHeld(this.#carried, this.#combineText(kernel)),
    });
  }

  /**
   * A reader of the monoid's values, from one of the input's. A kernel that `joinsElements` combines them with each
   * other, and not only into totals.
   */
  lift(kernel: KernelBuilder, reader: Code<unknown>, joinsElements = false): Code {
    const { type, element, algebra } = this.#signature;
    const own = conversionText(element, "value", false);
    let value = own;
    if (algebra.merges ? !algebra.isPlain : joinsElements && !this.#isOptional) {
      const neutral = algebra.merges ? identitiesText(type, algebra.merges) : this.#startText(kernel);
      value = this.#step(kernel, neutral, own);
    }
    const lifted = heldText(
      this.#carried,
      this.#flagged(value, (flag) => this.#raises(kernel, flag, own)),
    );
    const unsafe = this.#isOptional ? algebra.atNaN.unsafe : [];
    const isUnsafe = unsafe.map((n) => `Number.isNaN(${leafText("value", scalarsIn(type)[n].path)})`).join(" || ");
    const checked = isUnsafe ? `(${kernel.call(refuseNaN, ACC, new Code(isUnsafe))}, ${lifted})` : lifted;
    return new Code(`(...position) => ((value) => ${checked})((${reader})(...position))`);
  }

  /** For an operator that picks among floats: how to find the extremes of the reader's elements in any order. */
  shortcut(kernel: KernelBuilder, reader: Code<unknown>): Code<Shortcut> | undefined {
    const { type, element, algebra } = this.#signature;
    const merges = algebra.merges ?? (algebra.choice && [algebra.choice]);
    if (algebra.commutes || !merges) return undefined;
    const quick = merges.map(inAnyOrder);
    const identities = identitiesText(type, quick);
    const neutral = new Code(heldText(type, identities));
    const own = conversionText(element, "value", false);
    const term = algebra.choice ? own : this.#step(kernel, identities, own);
    const tests = scalarsIn(type).flatMap(({ type: scalar, path }, n) => {
      const unsure = isPick(quick[n]) ? "NaN" : identityText(quick[n], scalar);
      return algebra.choice || isPick(merges[n]) ? [`test(${leafText("total", path)}, ${unsure})`] : [];
    });
    const skips = algebra.choice && isPick(quick[0]);
    return kernel.code<Shortcut>({
      extremes: {
        type: kernel.code<ElementType>(heldType(type)) as Code,
        neutral,
        start: neutral,
        operation: undefined,
        combine: onHeld(type, skips ? stepText(kernel, this.#op, type) : mergeText(kernel, type, quick)),
      },
      read: new Code(`(...position) => ((value) => ${heldText(type, term)})((${reader})(...position))`),
      some: new Code(`(held, test) => ((total) => ${tests.join(" || ")})(${openedText(type, "held")})`),
      lift: new Code(
        `(held) => ${heldText(
          this.#carried,
          this.#flagged(openedText(type, "held"), () => "false"),
        )}`,
      ),
    });
  }

  /** A reader of the monoid's values, from one of an earlier pass's results. */
  reread(reader: Code<unknown>): Code {
    const value = heldText(this.#carried, openedText(this.#carried, "value"));
    return new Code(`(...position) => ((value) => ${value})((${reader})(...position))`);
  }

  /** A writer of final totals, from one of the output's elements. */
  lower(writer: Code<unknown>): Code {
    return new Code(this.#hasFlags ? `(n, total) => (${writer})(n, total.value)` : writer.text);
  }

  get #hasFlags(): boolean {
    return this.#carried !== this.#signature.type;
  }

  #startText(kernel: KernelBuilder): string {
    const { scalars } = this.#start;
    return scalarsText(this.#signature.type, (n, leaf) => `${kernel.scalar(loadedType(leaf), scalars[n])}`);
  }

  #step(kernel: KernelBuilder, total: string, element: string): string {
    return `(${stepText(kernel, this.#op, this.#signature.type)})(${total}, ${element})`;
  }

  #flagged(value: string, flagText: (flag: Flag, n: number) => string, isSome = true): string {
    const flags = this.#flags.map((flag, n) => `flag${n}: ${flagText(flag, n)}, `).join("");
    return this.#hasFlags ? `{ ${this.#isOptional ? `isSome: ${isSome}, ` : ""}${flags}value: ${value} }` : value;
  }

  /** Whether an element sets the flag. Only the operator knows what it compares, so it is asked. */
  #raises(kernel: KernelBuilder, { scalars, atNaN, winner, loser }: Flag, element: string): string {
    const { type, algebra } = this.#signature;
    const step = (a: string, b: string): string => this.#step(kernel, a, b);
    const paths = scalarsIn(type).map(({ path }) => path);
    if (!winner || !loser) {
      const total = step(identitiesText(type, algebra.merges!.map(inAnyOrder)), element);
      return `Number.isNaN(${leafText(total, paths[scalars[0]])})`;
    }
    const [high, low] = [winner, loser].map((sample) =>
      scalarsText(type, (n, leaf) => scalarConversion(leaf, `(${kernel.code<Scalar>(sample[n])})`)),
    );
    const same = (one: string, other: string): string =>
      `((a, b) => ${scalars.map((n) => `${leafText("a", paths[n])} === ${leafText("b", paths[n])}`).join(" && ")})(${one}, ${other})`;
    return atNaN === "restarts"
      ? same(step(step(high, element), low), low)
      : `${same(step(low, element), low)} && !${same(step(element, high), high)}`;
  }

  #combineText(kernel: KernelBuilder): string {
    const { type, algebra } = this.#signature;
    const { merges, isPlain } = algebra;
    const combine = merges && !isPlain ? mergeText(kernel, type, merges) : stepText(kernel, this.#op, type);
    if (!this.#hasFlags) return combine;
    const value = scalarsText(type, (scalar, _, path) => {
      const n = this.#flags.findIndex(({ scalars }) => scalars.includes(scalar));
      const [joined, later] = [leafText("joined", path), leafText("later", path)];
      return n < 0 ? joined : `${this.#flags[n].atNaN === "skips" ? "a" : "b"}.flag${n} ? ${later} : ${joined}`;
    });
    const total = this.#flagged(value, ({ atNaN }, n) => `a.flag${n} ${atNaN === "skips" ? "&&" : "||"} b.flag${n}`);
    // The operator may change its operands, so the later one is copied first.
    const later = valueText(type, (_, path) => leafText("b.value", path));
    const both = `(a, b) => ((later, joined) => (${total}))(${later}, (${combine})(a.value, b.value))`;
    return this.#isOptional ? `(a, b) => ${kernel.code<AnyFunction>(combineOptional)}(${both}, a, b)` : both;
  }
}

/** A function of two held values, from one of two values in the form that users know. */
function onHeld(type: ValueType, combine: string): Code {
  return new Code(`(a, b) => ${heldText(type, `(${combine})(${openedText(type, "a")}, ${openedText(type, "b")})`)}`);
}

function mergeText(kernel: KernelBuilder, type: ValueType, merges: readonly Merge[]): string {
  const merged = scalarsText(type, (n, leaf, path) => {
    const [a, b] = ["a", "b"].map((total) => new Code(leafText(total, path)));
    const isWord = /^[iu]32$/.test(loadedType(leaf));
    return `${kernel.call(merge, merges[n] === "mul" && isWord ? "imul" : merges[n], a, b)}`;
  });
  return `(a, b) => ((result) => (${conversionText(type, "result", false)}))(${merged})`;
}
