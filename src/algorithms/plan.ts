// A plan is what a call of an algorithm enqueues: launches, fills and copies on regions of memory, and the scratch that
// they need. It names no buffer, queue or user's function, so it serves every later call of the same form.
import { BoundedMap } from "../core/bounded-map.ts";
import { type ElementType, isCompoundType, type ScalarType, sizeOf, typeName } from "../core/element-types.ts";
import { densePitches, elementCount } from "../core/shapes.ts";
import { helperFromText, kernelFromText } from "../language/compile.ts";
import { type Acc, type Kernel, type KernelOptions, type Parameter, readonlyView, view } from "../language/index.ts";
import { returnedType, type ValueType } from "../language/returned-type.ts";
import type { Scalar } from "../language/scalars.ts";
import type { Grid } from "../runtime/api.ts";
import type { Access } from "../runtime/contents.ts";
import { type AnyFunction, type Callee, calleeOf } from "./functions.ts";
import { Region } from "./layout.ts";
import type { Strategy } from "./strategy.ts";

/** A scalar that each call brings: the one at this place among its values. */
export interface Given {
  readonly place: number;
}

export type Argument = Region | Given | Scalar;

export type Step =
  | {
      readonly kind: "launch";
      readonly kernel: Kernel;
      readonly grid: Grid;
      readonly args: readonly Argument[];
      /** For each view, what the kernel does with it, where the compiler cannot tell. */
      readonly accesses: readonly (Access | undefined)[];
    }
  | { readonly kind: "fill" | "copy"; readonly args: readonly [target: Region, source: Argument] }
  | { readonly kind: "forget"; readonly args: readonly [Region] };

export interface Plan {
  readonly steps: readonly Step[];
  /** The bytes of each block of scratch. They take the slots after those of the call's own views. */
  readonly scratch: readonly number[];
  /** What the call reads back. */
  readonly result: Region | undefined;
}

/** An `i32` that differs from call to call. */
export const NONCE: Given = { place: 0 };

/** The golden ratio of 2^32, whose multiples stay far apart. */
const NONCE_STEP = 0x9e3779b9 | 0;
let nonce = 0;

export function nextNonce(): number {
  nonce = (nonce + NONCE_STEP) | 0;
  return nonce;
}

/** An expression of a kernel's text that gives a `T`. */
export class Code<out T = never> {
  declare readonly gives: T;
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toString(): string {
    return this.text;
  }
}

export const ACC = new Code<Acc>("acc");

/** What a plan passes for a kernel function's `T`: code, or a value that is then known at compile time. */
export type Bound<T> = Code<T> | (T extends AnyFunction ? T : { readonly [Key in keyof T]: Bound<T[Key]> });

const kernels = new BoundedMap<string, Kernel>(512);
/** With `f64`, and without. */
const returnedTypes = [new WeakMap<Kernel, ValueType>(), new WeakMap<Kernel, ValueType>()];

const CALL = "(fn, ...values) => fn(...values)";
const CHECKED = /* @__PURE__ */ helperFromText(CALL, () => ({}), { name: "checked", checks: true });
const UNCHECKED = /* @__PURE__ */ helperFromText(CALL, () => ({}), { name: "unchecked", checks: false });

/** Writes the few lines of a kernel whose arity varies: its parameters, and how they reach a typed kernel function. */
export class KernelBuilder {
  readonly args: Argument[] = [];
  readonly accesses: (Access | undefined)[] = [];
  readonly #signature: Parameter[] = [];
  readonly #names: string[] = [];
  readonly #uses: Record<string, unknown> = {};
  /** With the text and the options, this tells one kernel from another. */
  #key = "";

  scalar<T = never>(type: ScalarType, value: Given | Scalar): Code<T> {
    return this.#declare("value", type, type, value);
  }

  /** An `i32` argument for each of the values. */
  integers<Name extends string>(values: Record<Name, Given | number>): Record<Name, Code<number>> {
    const entries = Object.entries<Given | number>(values).map(([name, value]) => [name, this.scalar("i32", value)]);
    return Object.fromEntries(entries);
  }

  /** Only an `overwrite`, which sets every element, frees a view of an earlier failure's mark. */
  view(region: Region, access: "read" | "write" | "overwrite"): Code {
    const { type, shape } = region;
    const writable = access !== "read";
    this.accesses.push(access === "overwrite" ? access : undefined);
    const parameter = (writable ? view : readonlyView)(type, shape.length);
    return this.#declare(writable ? "out" : "input", parameter, `${shape.length}${typeName(type)}`, region);
  }

  /** Code for any value, of which all that is not code already becomes a literal. */
  code<T>(value: Bound<T>): Code<T> {
    return new Code(this.#spell(value));
  }

  /** A call of one of the library's kernel functions. */
  call<A extends unknown[], R>(fn: (...args: A) => R, ...args: NoInfer<{ [N in keyof A]: Bound<A[N]> }>): Code<R> {
    return new Code(`${this.#spell(fn)}(${args.map((one) => this.#spell(one)).join(", ")})`);
  }

  /** A call that checks its indices or not, whatever the kernel does with its own. */
  guarded({ fn, takesAcc }: Pick<Callee, "fn" | "takesAcc">, checks: boolean, args: readonly unknown[]): Code {
    const all = [fn, ...(takesAcc ? [ACC] : []), ...args] as never[];
    return this.call(checks ? CHECKED : UNCHECKED, ...all) as Code;
  }

  kernel(body: string, options: KernelOptions): Kernel {
    const { name, float, math, warpSize, checks } = options;
    const text = `(acc, ${this.#names.join(", ")}) => {\n${body}\n}`;
    const key = `${this.#key}${float} ${math} ${warpSize} ${checks} ${JSON.stringify(name)}${text}`;
    return kernels.getOrMake(key, () => kernelFromText(this.#signature, text, this.#uses, options));
  }

  /** A function `(acc, ...scalars)` for analyses to read. */
  routine(body: string, warpSize: number | undefined): AnyFunction {
    return helperFromText(`(acc, ...scalars) => {\n${body}\n}`, () => this.#uses, { warpSize });
  }

  /** The type of what `body` returns. Nothing is run. */
  typeReturnedBy(body: string, options: KernelOptions, lacksF64: boolean): ValueType {
    const [kernel, known] = [this.kernel(body, options), returnedTypes[Number(lacksF64)]];
    if (!known.has(kernel)) known.set(kernel, returnedType(kernel, lacksF64));
    return known.get(kernel) as ValueType;
  }

  #declare<T>(stem: string, parameter: Parameter, key: string, argument: Argument): Code<T> {
    const name = `${stem}${this.args.length}`;
    this.#key += `${key},`;
    this.#names.push(name);
    this.#signature.push(parameter);
    this.args.push(argument);
    return new Code(name);
  }

  #use(name: string, value: unknown, key = name): string {
    this.#key += `${key},`;
    this.#uses[name] = value;
    return name;
  }

  #spell(value: unknown): string {
    if (value instanceof Code) return value.text;
    const count = Object.keys(this.#uses).length;
    if (typeof value === "function") {
      const { fn, id } = calleeOf(value as AnyFunction);
      return this.#use(`fn${count}`, fn, `#${id}`);
    }
    if (isCompoundType(value)) return this.#use(`Type${count}`, value, typeName(value));
    if (Array.isArray(value)) return `[${value.map((item) => this.#spell(item)).join(", ")}]`;
    if (typeof value === "object" && value !== null) {
      const fields = Object.entries(value).map(([key, field]) => `\n  ${JSON.stringify(key)}: ${this.#spell(field)}`);
      return `{${fields.join(",")}\n}`;
    }
    if (typeof value === "string") return JSON.stringify(value);
    return typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);
  }
}

export class Planner {
  readonly strategy: Strategy;
  readonly #operands: readonly Region[];
  readonly #accesses: readonly Access[];
  readonly #steps: Step[] = [];
  readonly #scratch: number[] = [];
  /** The blocks of scratch that steps to come may still read. */
  readonly #taken: number[] = [];

  constructor(strategy: Strategy, operands: readonly Region[], accesses: readonly Access[]) {
    this.strategy = strategy;
    this.#operands = operands;
    this.#accesses = accesses;
  }

  /** Dense scratch memory, which holds anything at all. */
  take(type: ElementType, shape: readonly number[]): Region {
    const bytes = elementCount(shape) * sizeOf(type);
    let block = this.#scratch.findIndex((room, n) => room >= bytes && !this.#taken.includes(n));
    if (block < 0) block = this.#scratch.push(bytes) - 1;
    this.#taken.push(block);
    return new Region(this.#operands.length + block, type, shape, densePitches(shape, sizeOf(type)), 0);
  }

  /** Later steps may reuse the scratch that `work` takes. */
  scoped(work: () => void): void {
    const { length } = this.#taken;
    work();
    this.#taken.length = length;
  }

  fill(target: Region, value: Given | Scalar): void {
    this.#steps.push({ kind: "fill", args: [target, value] });
  }

  copy(target: Region, source: Region): void {
    this.#steps.push({ kind: "copy", args: [target, source] });
  }

  /** Launches a kernel function on what `bind` gives. The plan vouches for its indices, and `debug` checks them. */
  launch<A>(
    body: (acc: Acc, args: A) => void,
    grid: Grid,
    options: KernelOptions,
    bind: (kernel: KernelBuilder) => NoInfer<Bound<A>>,
  ): void {
    this.launchText(grid, options, (kernel) => `${kernel.call<[Acc, A], void>(body, ACC, bind(kernel))};`);
  }

  launchText(grid: Grid, options: KernelOptions, write: (kernel: KernelBuilder) => string): void {
    const builder = new KernelBuilder();
    const kernel = builder.kernel(write(builder), { ...options, checks: this.strategy.checks });
    this.#steps.push({ kind: "launch", kernel, grid, args: builder.args, accesses: builder.accesses });
  }

  /** What the steps do with an operand, all in all. */
  accessTo({ slot }: Region): Access {
    return this.#accesses[slot];
  }

  finish(result: unknown): Plan {
    let steps = this.#steps;
    const isWhole = (output: Region) => (one: Argument) =>
      one instanceof Region && one.slot === output.slot && one.size === output.size;
    // No step overwrites an output that is written in pieces, so its mark has to go beforehand.
    for (const output of this.#operands) {
      if (this.accessTo(output) !== "overwrite" || steps.some(({ args }) => args.some(isWhole(output)))) continue;
      steps = [{ kind: "forget", args: [output] }, ...steps];
    }
    // A launch without blocks refuses what a real one would, and so does it before an output has been touched.
    if (steps[0] && steps[0].kind !== "launch" && steps[0].args[0].slot < this.#operands.length) {
      const idle = (grid: Grid): Grid => (grid.elements === undefined ? { ...grid, blocks: 0 } : { elements: 0 });
      steps = [
        ...steps.flatMap((step) => (step.kind === "launch" ? { ...step, grid: idle(step.grid) } : [])),
        ...steps,
      ];
    }
    return { steps, scratch: this.#scratch, result: result instanceof Region ? result : undefined };
  }
}
