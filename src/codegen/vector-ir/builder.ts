import type { Site } from "../../core/source.ts";
import type { Conversion } from "../../ir/builder.ts";
import type { Constant, Scalar, Type } from "../../ir/nodes.ts";
import { evaluator, type Operation, resultType } from "../../ir/operations.ts";
import { coerce, constant, isFloat } from "../../ir/types.ts";
import {
  type Access,
  type Given,
  type Input,
  type Instruction,
  isVector,
  type JumpLabel,
  type LoopHints,
  type Register,
} from "./instructions.ts";

/** An input, or a number that takes the type of the input beside it. */
export type Term = Input | number | bigint;

export const TRUE = constant("bool", true);
export const FALSE = constant("bool", false);

export const register = (type: Type, vector: boolean, name?: string): Register => ({
  kind: "register",
  type,
  vector,
  name,
});

export const isTrue = (input: Input): boolean => input.kind === "constant" && input.value === true;

/** The operand that an operation with a constant comes down to, where it is one of them. */
function shortcut(operation: Operation, [a, b, c]: readonly Input[]): Input | undefined {
  if (operation === "select") return a.kind === "constant" ? (a.value ? b : c) : undefined;
  if (!b || c || isFloat(a.type)) return undefined;
  const [fixed, other] = b.kind === "constant" ? [b, a] : [a, b];
  if (fixed.kind !== "constant") return undefined;
  const value = Number(fixed.value);
  if (value === 0 && (operation === "add" || operation === "or")) return other;
  if (value === 0 && (operation === "mul" || operation === "and")) return fixed;
  return value === 1 && (operation === "mul" || (operation === "and" && a.type === "bool")) ? other : undefined;
}

/** Writes vector IR. */
export class VectorBuilder {
  readonly lanes: number;
  /** Of the statement that is being translated. */
  site: Site | undefined;
  /** The lists that are being written, outermost first. */
  readonly #open: Instruction[][] = [];

  constructor(lanes: number) {
    this.lanes = lanes;
  }

  add(instruction: Instruction): void {
    this.#open[this.#open.length - 1].push(instruction);
  }

  /** Runs `write` with `list` as the place that instructions go to. */
  into(list: Instruction[], write: () => void): Instruction[] {
    this.#open.push(list);
    write();
    this.#open.pop();
    return list;
  }

  /** Puts off `write` until its value is needed, and repeats it only where the last value is out of reach. */
  lazily(write: () => Input): () => Input {
    let last: { depth: number; list: Instruction[]; value: Input } | undefined;
    return () => {
      if (!last || this.#open[last.depth] !== last.list) {
        const depth = this.#open.length - 1;
        last = { depth, list: this.#open[depth], value: write() };
      }
      return last.value;
    };
  }

  compute(operation: Operation, ...terms: Term[]): Input {
    const { type } = terms.findLast((term) => typeof term === "object") as Input;
    const operands = terms.map((term) => (typeof term === "object" ? term : constant(type, term)));
    return this.apply(operation, resultType(operation, type), operands);
  }

  cast(operation: Conversion, type: Type, value: Input): Input {
    return value.type === type ? value : this.apply(operation, type, [value]);
  }

  apply(operation: Operation, type: Type, operands: readonly Input[]): Input {
    if (operation !== "bitcast" && operands.every((operand): operand is Constant => operand.kind === "constant")) {
      const evaluate = evaluator(operation, operands[operands.length - 1].type, type);
      return constant(type, evaluate(...operands.map(({ value }) => value)));
    }
    if (operation === "convert" && operands[0].type === "bool")
      return this.compute("select", operands[0], constant(type, 1), 0);
    const existing = shortcut(operation, operands);
    if (existing) return existing;
    const result = register(type, operands.some(isVector));
    this.add({ kind: "compute", result, operation, operands });
    return result;
  }

  /** A register that later moves may change. */
  mutable(initial: Input, vector: boolean, name?: string): Register {
    const result = register(initial.type, vector, name);
    this.move(result, initial);
    return result;
  }

  move(result: Register, value: Input): void {
    if (result !== value) this.add({ kind: "move", result, value });
  }

  asVector(value: Input): Register {
    return isVector(value) ? value : this.mutable(value, true);
  }

  given(type: Type, given: Given, name?: string): Register {
    const result = register(type, false, name);
    this.add({ kind: "given", result, given });
    return result;
  }

  /** The `sources` of a permutation, from the lane that each lane reads. */
  sources(sourceOf: (lane: number) => number): number[] {
    return Array.from({ length: this.lanes }, (_, lane) => sourceOf(lane));
  }

  perLane(type: Type, valueAt: (lane: number) => Scalar): Register {
    const result = register(type, true);
    const values: Scalar[] = [];
    for (let lane = 0; lane < this.lanes; lane++) values.push(coerce(type, valueAt(lane)));
    this.add({ kind: "lanes", result, values });
    return result;
  }

  any(mask: Input): Input {
    return isVector(mask) ? this.#summarise("any", mask) : mask;
  }

  all(mask: Input): Input {
    return isVector(mask) ? this.#summarise("all", mask) : mask;
  }

  bits(mask: Input): Input {
    if (isVector(mask)) return this.#summarise("bits", mask);
    return this.compute("select", mask, constant("u64", 2n ** BigInt(this.lanes) - 1n), 0);
  }

  #summarise(of: "any" | "all" | "bits", mask: Register): Register {
    const result = register(of === "bits" ? "u64" : "bool", false);
    this.add({ kind: "summarise", result, of, mask });
    return result;
  }

  /** The lowest lane that is on. There must be one. */
  firstLane(mask: Input): Input {
    return this.compute("add", this.compute("ffs", this.bits(mask)), -1);
  }

  extract(vector: Input, lane: Input): Input {
    if (!isVector(vector)) return vector;
    if (vector.type === "bool") return this.compute("ne", this.extract(this.toInteger(vector), lane), 0);
    const result = register(vector.type, false);
    this.add({ kind: "extract", result, vector, lane });
    return result;
  }

  /** 1 where the mask is on, and 0 elsewhere. */
  toInteger(mask: Input): Input {
    return this.compute("select", mask, constant("i32", 1), 0);
  }

  permute(vector: Input, sources: readonly number[] | Input): Input {
    if (!isVector(vector)) return vector;
    if ("kind" in sources && !isVector(sources))
      return this.extract(vector, this.compute("and", sources, this.lanes - 1));
    const result = register(vector.type, true);
    this.add({ kind: "permute", result, vector, sources: sources as readonly number[] | Register });
    return result;
  }

  /** Lane `n` reads lane `sources[n]` of the two vectors, one after the other. */
  merge(first: Input, other: Input, sources: readonly number[]): Register {
    const result = register(first.type, true);
    this.add({ kind: "permute", result, vector: this.asVector(first), second: this.asVector(other), sources });
    return result;
  }

  load(type: Type, access: Access): Register {
    const result = register(type, access.spread !== undefined);
    this.add({ kind: "load", result, access });
    return result;
  }

  store(access: Access, value: Input, streaming = false): void {
    this.add({ kind: "store", access, value, streaming });
  }

  /** `expected` is the outcome that is far more common, if one is. */
  if(condition: Input, whenTrue: () => void, whenFalse?: () => void, expected?: boolean): void {
    if (condition.kind === "constant") {
      (condition.value ? whenTrue : whenFalse)?.();
      return;
    }
    const arms = { whenTrue: this.into([], whenTrue), whenFalse: whenFalse ? this.into([], whenFalse) : [] };
    this.add({ kind: "if", condition, expected, ...arms });
  }

  rarely(condition: Input, body: () => void): void {
    this.if(condition, body, undefined, false);
  }

  block(name: string, body: (target: JumpLabel) => void): void {
    const target = { name };
    this.add({ kind: "block", target, body: this.into([], () => body(target)) });
  }

  /** Keeps a place for instructions that may still change. */
  group(body: Instruction[]): void {
    this.add({ kind: "block", target: { name: "group" }, body });
  }

  jump(target: JumpLabel): void {
    this.add({ kind: "jump", target });
  }

  jumpUnless(condition: Input, target: JumpLabel): void {
    this.if(this.compute("not", condition), () => this.jump(target));
  }

  loop(body: () => void, hints: LoopHints = {}): void {
    this.add({ kind: "loop", ...hints, body: this.into([], body) });
  }

  /** Writes scalar code that runs for each lane that is on, and gathers what it returns. */
  eachLane<Result extends Input | undefined>(
    mask: Input,
    values: readonly Input[],
    body: (scalars: Input[]) => Result,
  ): Result {
    if (this.lanes === 1) return body([...values]);
    const vectors = values.map((value) => (isVector(value) && value.type === "bool" ? this.toInteger(value) : value));
    const scalars = vectors.map((vector) => (isVector(vector) ? register(vector.type, false) : vector));
    const inputs = vectors.flatMap((vector, n) =>
      isVector(vector) ? [{ vector, scalar: scalars[n] as Register }] : [],
    );
    let output: { vector: Register; scalar: Register } | undefined;
    const list = this.into([], () => {
      const result = body(scalars.map((x, n) => (x.type === values[n].type ? x : this.compute("ne", x, 0))));
      if (result) output = { scalar: this.mutable(result, false), vector: register(result.type, true) };
    });
    this.add({ kind: "eachLane", mask, inputs, output, body: list, site: this.site });
    return output?.vector as Result;
  }
}
