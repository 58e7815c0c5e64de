import { roundUp } from "../../core/element-types.ts";
import type { Scalar, TableMemory, Type } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import type { Schedule } from "../schedule.ts";
import type { WarpLayout } from "../vector-ir/instructions.ts";
import {
  CACHE_LINE_BYTES,
  type Input,
  isVector,
  type JumpLabel,
  type Register,
  type VectorProgram,
} from "../vector-ir/instructions.ts";
import { PARAMETERS } from "./abi.ts";
import { assignLocals, Locals } from "./locals.ts";
import { append, type BranchHint, NO_RESULT, type ValueType } from "./module.ts";
import { access, type Code, get, i32, op, set, unsigned } from "./opcodes.ts";
import { bytesOfValue, literal, splat, valueTypeOf } from "./scalar-math.ts";

export const PART_BYTES = 16;
/** In each part of a short vector. */
export const shortLanesOf = ({ isByte }: Pick<Register, "isByte">): number => (isByte ? PART_BYTES : PART_BYTES / 2);
export const PARAMETER_TYPES: readonly ValueType[] = ["i32", "i32", "i32", "i32", "f64", "f64"];

export const count = (length: number): number[] => Array.from({ length }, (_, n) => n);

export interface Settings {
  /** The most values that one report has. */
  readonly mostReported: number;
  readonly isRelaxed: boolean;
  readonly polls: boolean;
  readonly schedule: Schedule;
}

/**
 * One kernel's function as it is being written. A vector of the IR is held in *parts* of 128 bits. A mask has a lane
 * of all ones or all zeros, as wide as the values that the kernel mostly works on.
 */
export class FunctionWriter {
  readonly layout: WarpLayout;
  readonly isRelaxed: boolean;
  readonly polls: boolean;
  readonly locals = new Locals(PARAMETER_TYPES);
  readonly bytes: number[] = [];
  readonly hints: BranchHint[] = [];
  /** What must run before `bytes`. */
  readonly prologue: Code[] = [];
  readonly data: number[] = [];
  /** Where the program's own scratch memory starts, after the values of a report. */
  readonly scratchStart: number;
  readonly schedule: Schedule;
  #workTop: number;
  #scratchEnd: number;
  readonly #assigned: Map<Register, number[]>;
  readonly #temporaries: number[] = [];
  readonly #labels: (JumpLabel | undefined)[] = [];
  readonly #constants = new Map<string, Code>();
  readonly #tables = new Map<TableMemory, number>();

  constructor({ layout, body, scratchBytes }: VectorProgram, settings: Settings) {
    const { mostReported, isRelaxed } = settings;
    this.schedule = settings.schedule;
    this.layout = layout;
    this.isRelaxed = isRelaxed;
    this.polls = settings.polls;
    this.scratchStart = roundUp(8 * mostReported, CACHE_LINE_BYTES);
    this.#workTop = this.#scratchEnd = this.scratchStart + scratchBytes;
    this.#assigned = assignLocals(body, this.locals, ({ type, vector, isShort, isByte }) =>
      vector
        ? count(isShort ? layout.lanes / shortLanesOf({ isByte }) : this.partsOf(type)).map(() => "v128")
        : [valueTypeOf(type)],
    );
  }

  get scratchBytes(): number {
    return roundUp(this.#scratchEnd, CACHE_LINE_BYTES);
  }

  bitsOfLane(type: Type): 32 | 64 {
    return type === "bool" ? this.layout.mainBits : bitsOf(type);
  }

  lanesOf(type: Type): number {
    return (8 * PART_BYTES) / this.bitsOfLane(type);
  }

  partsOf(type: Type): number {
    return this.layout.lanes / this.lanesOf(type);
  }

  write(...code: Code[]): void {
    append(this.bytes, code);
  }

  scalar(input: Input): Code {
    return input.kind === "constant" ? literal(input) : get(this.#localsOf(input)[0]);
  }

  /** The input as a vector. */
  parts(input: Input): Code[] {
    if (isVector(input)) return this.#localsOf(input).map(get);
    const isMask = input.type === "bool";
    const type = isMask ? "i32" : input.type;
    const part =
      input.kind === "constant"
        ? this.repeated(type, isMask ? -input.value : input.value)
        : this.hold(splat(type, isMask ? op("i32.sub", i32(0), this.scalar(input)) : this.scalar(input)));
    return count(this.partsOf(input.type)).map(() => part);
  }

  /** All parts are computed before any is set, so they may read the register. */
  assign(register: Register, values: readonly Code[]): void {
    this.write(
      values,
      this.#localsOf(register)
        .toReversed()
        .map((local) => set(local)),
    );
    if (!register.isAnchored) return;
    const store = `${register.vector ? "v128" : valueTypeOf(register.type)}.store`;
    const offset = this.work(PART_BYTES);
    for (const local of this.#localsOf(register))
      this.write(access(store, offset, get(PARAMETERS.scratch), get(local)));
  }

  #localsOf(register: Register): number[] {
    return this.#assigned.get(register) as number[];
  }

  /** Temporaries and work memory that `write` takes are free again when it ends. */
  scoped(write: () => void): void {
    const [temporaries, workTop] = [this.#temporaries.length, this.#workTop];
    write();
    for (const local of this.#temporaries.splice(temporaries)) this.locals.giveBack(local);
    this.#workTop = workTop;
  }

  temporary(type: ValueType, value: Code): number {
    const local = this.locals.take(type);
    this.#temporaries.push(local);
    this.write(set(local, value));
    return local;
  }

  /** Computes the value now, and gives code that reads it. */
  hold(value: Code, type: ValueType = "v128"): Code {
    return get(this.temporary(type, value));
  }

  /** Sets bytes of scratch memory aside, and gives their offset. */
  work(bytes: number): number {
    const offset = this.#workTop;
    this.#workTop += roundUp(bytes, PART_BYTES);
    this.#scratchEnd = Math.max(this.#scratchEnd, this.#workTop);
    return offset;
  }

  /** Copies the parts to work memory, where lanes can be indexed, and gives their offset. */
  spill(parts: readonly Code[]): number {
    const offset = this.work(parts.length * PART_BYTES);
    this.write(parts.map((part, n) => access("v128.store", offset + n * PART_BYTES, get(PARAMETERS.scratch), part)));
    return offset;
  }

  /** One part. It comes from memory, as V8 would otherwise build it anew from integers in every turn of a loop. */
  constant(type: Type, values: readonly Scalar[]): Code {
    const bytes = values.flatMap((value) => bytesOfValue(type, value));
    if (bytes.every((byte) => byte === bytes[0]) && bytes[0] % 255 === 0) return [op("v128.const"), bytes];
    const key = bytes.join();
    let code = this.#constants.get(key);
    if (code) return code;
    code = access("v128.load", this.#place(bytes), get(PARAMETERS.data));
    if (this.#constants.size < this.schedule.mostHeldConstants) {
      const local = this.locals.types.push("v128") - 1;
      this.prologue.push(set(local, code));
      code = get(local);
    }
    this.#constants.set(key, code);
    return code;
  }

  repeated(type: Type, value: Scalar): Code {
    return this.constant(type, new Array(this.lanesOf(type)).fill(value));
  }

  /** The table's offset in the data. */
  table(table: TableMemory): number {
    const { element, values } = table;
    const bytesOf = (value: Scalar): number[] => (element === "bool" ? [Number(value)] : bytesOfValue(element, value));
    if (!this.#tables.has(table)) this.#tables.set(table, this.#place(values.flatMap(bytesOf)));
    return this.#tables.get(table) as number;
  }

  #place(bytes: readonly number[]): number {
    const offset = this.data.length;
    append(this.data, bytes);
    while (this.data.length % PART_BYTES !== 0) this.data.push(0);
    return offset;
  }

  /** A jump to `target` leaves a block, and repeats a loop. */
  nest(kind: "block" | "loop" | "if", target: JumpLabel | undefined, body: () => void): void {
    this.write(op(kind), NO_RESULT);
    this.#labels.push(target);
    body();
    this.#labels.pop();
    this.write(op("end"));
  }

  if(condition: Code, whenTrue: () => void, whenFalse?: () => void, expected?: boolean): void {
    this.write(condition);
    if (expected !== undefined) this.hints.push({ at: this.bytes.length, taken: expected });
    this.nest("if", undefined, () => {
      whenTrue();
      if (whenFalse) this.write(op("else"));
      whenFalse?.();
    });
  }

  jump(target: JumpLabel, condition?: Code): void {
    const depth = this.#labels.length - 1 - this.#labels.lastIndexOf(target);
    this.write(condition ? op("br_if", condition) : op("br"), unsigned(depth));
  }

  /** Runs the body, and again for as long as the condition that it gives holds. */
  repeat(body: () => Code | undefined): void {
    const again = { name: "again" };
    this.nest("loop", again, () => this.jump(again, body()));
  }
}
