/**
 * The vector IR: one worker's share of a launch, as instructions on mutable registers.
 *
 * A register is a scalar or a vector of `layout.lanes` lanes, however many machine registers that takes; a vector of
 * `bool` is a mask. A scalar may stand wherever a vector is read, and then fills every lane. All control flow is scalar.
 * Lanes that are switched off hold arbitrary values, so no computation may trap on any input.
 */
import type { Site } from "../../core/source.ts";
import type { Constant, Dim3, Scalar, TableMemory, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import type { Report } from "../../ir/reports.ts";

/** It is also the size of the widest register, so parts of scratch memory are aligned to it. */
export const CACHE_LINE_BYTES = 64;

/** What the vectoriser must know of the processor. */
export interface SimdMachine {
  readonly registerBytes: number;
  readonly vectorRegisters: number;
  readonly hasFma: boolean;
  /** The smallest elements that it loads and stores under a mask in one instruction, if it can at all. */
  readonly leastMaskedBytes?: number;
  /** It can sum the absolute differences of bytes without widening them first. */
  readonly hasSad?: boolean;
  readonly addressType: "i32" | "i64";
}

/** How the threads of a block are laid over SIMD lanes. */
export interface WarpLayout {
  /** The threads in a block. */
  readonly threads: number;
  /** The threads that run together. It is the kernel's warp size only if the kernel can tell. */
  readonly width: number;
  /** The lanes of a vector: `width`, or more where that would not fill the smallest register. */
  readonly lanes: number;
  readonly warps: number;
  /** The size of the values that the kernel mostly works on. */
  readonly mainBits: 32 | 64;
}

export interface Register {
  readonly kind: "register";
  readonly type: Type;
  readonly vector: boolean;
  name?: string;
  /** In WebAssembly its value is also stored, which keeps the engine from computing it later. */
  isAnchored?: boolean;
  /** Its lanes hold only their low 16 bits. Only `short`, a fixed `permute`, and accesses of narrow rows take it. */
  readonly isShort?: boolean;
  /** It is short, and its lanes hold only 8 bits. */
  readonly isByte?: boolean;
  /** It is short, and its values are from 0 to this. */
  readonly most?: number;
  /** Only the sum of its lanes matters. */
  readonly isPartialSum?: boolean;
}

export type Input = Register | Constant;

/** The types that memory holds. The narrow ones are `i32` in registers. */
export type StoredType = "i8" | "u8" | "i16" | "u16" | Exclude<Type, "bool">;

/** With more elements between lanes, loading whole vectors would take as many loads as a gather of eight lanes. */
export const MOST_SPREAD = 8;

export interface Access {
  readonly type: StoredType;
  /** The first lane's address. */
  readonly address: Input;
  /** Bytes that a WebAssembly access adds to the address. */
  readonly offset?: number;
  /**
   * Absent for a scalar. A number is the distance in elements from each lane to the next, up to `MOST_SPREAD`; unless that
   * is 1, all lanes are on, and only the Wasm generator makes it 0. A vector holds each lane's `i32` offset in bytes.
   */
  readonly spread?: number | Register;
  readonly mask: Input;
  /** Accesses to different regions share no byte. Without one, it may be to any. */
  readonly region?: object;
  /** Each lane of this gather or scatter is in another row of a view that is too large for the caches. */
  readonly crossesRows?: boolean;
  /** What a gather or a scatter was written for. */
  readonly site?: Site;
}

/** The end of a `block`, told apart by identity. */
export interface JumpLabel {
  readonly name: string;
}

export type Given =
  /** The value in a slot of the arguments, or that slot's own address. */
  | { readonly of: "argument" | "slotAddress"; readonly slot: number }
  | { readonly of: "table"; readonly table: TableMemory }
  /** `scratch` is the program's part of `allScratch`, the worker's memory. */
  | { readonly of: "firstBlock" | "endBlock" | "scratch" | "allScratch" | "faulted" };

export type NativeAtomic = "load" | "store" | "exchange" | "add" | "sub" | "and" | "or" | "xor" | "cas";

/** A vector, and the scalar that stands for one of its lanes. */
export interface LanePair {
  readonly vector: Register;
  readonly scalar: Register;
}

/**
 * An operation on short vectors and constants. A shift or a division is by a constant, and `shortReciprocalOf` bounds a dividend.
 * `splat` takes a scalar. `dot` adds the products of two short vectors to a full one, each to any of its lanes.
 * `sad` does the same with the absolute differences of two vectors of `u8`.
 */
export interface Short {
  readonly kind: "short";
  readonly result: Register;
  readonly operation: Operation | "splat" | "dot" | "sad";
  readonly operands: readonly Input[];
  readonly isSigned: boolean;
}

/** `(x * factor) >> shift` is the quotient for all `x` from 0 to `most`, which is at least 2^15 - 1. */
export function shortReciprocalOf(divisor: number): { factor: number; shift: number; most: number } {
  const shift = 15 + 32 - Math.clz32(divisor - 1);
  const factor = Math.ceil(2 ** shift / divisor);
  return { factor, shift, most: Math.min(Math.ceil(2 ** shift / (factor * divisor - 2 ** shift)) - 1, 0xffff) };
}

export interface LoopHints {
  readonly rarelyRepeats?: boolean;
  readonly copies?: number;
  /** Lanes leave it one by one. */
  readonly parts?: boolean;
  /** Each lane goes its own way through it, as through a tree, so that most lanes are off most of the time. */
  readonly wanders?: boolean;
}

export type Instruction =
  /**
   * Of the IR's operations, only what processors have: no function of the prelude, and no `saturate`. `wrap` takes a
   * float that fits. On vectors the only bit count is `popcount` of `u32`, and integers are divided only by
   * constants above 1.
   */
  | {
      readonly kind: "compute";
      readonly result: Register;
      readonly operation: Operation;
      readonly operands: readonly Input[];
      /** It is a product of 64-bit lanes that takes only the low 32 bits of each, without a sign. */
      readonly ofLowHalves?: boolean;
      /** It is a `min` of floats that means `a < b ? a : b`, or such a `max`. */
      readonly picks?: boolean;
    }
  | Short
  | { readonly kind: "move"; readonly result: Register; readonly value: Input }
  | { readonly kind: "given"; readonly result: Register; readonly given: Given }
  | { readonly kind: "lanes"; readonly result: Register; readonly values: readonly Scalar[] }
  /** `bits` gives a `u64` with a bit for each lane. */
  | {
      readonly kind: "summarise";
      readonly result: Register;
      readonly of: "any" | "all" | "bits";
      readonly mask: Register;
    }
  | { readonly kind: "extract"; readonly result: Register; readonly vector: Register; readonly lane: Input }
  /**
   * Lane `n` reads lane `sources[n]`, where the lanes of `second` follow those of `vector`. Sources in a register are
   * taken modulo the lanes, and move only 32-bit values that fill one or two machine registers.
   */
  | {
      readonly kind: "permute";
      readonly result: Register;
      readonly vector: Register;
      readonly second?: Register;
      readonly sources: readonly number[] | Register;
    }
  | { readonly kind: "load"; readonly result: Register; readonly access: Access }
  /** A `streaming` store need not stay in the caches. */
  | { readonly kind: "store"; readonly value: Input; readonly access: Access; readonly streaming: boolean }
  /** On a scalar integer. It gives the old value. */
  | {
      readonly kind: "atomic";
      readonly result: Register;
      readonly operation: NativeAtomic;
      /** For a `load` or a `cas` on less than the result's type. */
      readonly narrow?: "u8" | "u16";
      readonly address: Input;
      readonly operands: readonly Input[];
    }
  | { readonly kind: "fence" }
  /** The address need not be valid. */
  | { readonly kind: "prefetch"; readonly address: Input; readonly isNear?: boolean }
  /** Hands scalars to one of the kernel's reports. A fault also ends the call. */
  | { readonly kind: "report"; readonly index: number; readonly isFault: boolean; readonly values: readonly Input[] }
  | {
      readonly kind: "if";
      readonly condition: Input;
      readonly expected?: boolean;
      readonly whenTrue: Instruction[];
      readonly whenFalse: Instruction[];
    }
  | { readonly kind: "block"; readonly target: JumpLabel; readonly body: Instruction[] }
  | { readonly kind: "jump"; readonly target: JumpLabel }
  | ({ readonly kind: "loop"; readonly body: Instruction[] } & LoopHints)
  /** Runs the body with `index` from 0 up to `count`, for the warps of a block. Only a jump that ends the call leaves it. */
  | {
      readonly kind: "eachWarp";
      readonly index: Register;
      readonly count: number;
      /** It may stop after so many warps, which is at least 1, as the others would do nothing. */
      busy?: Input;
      /** The vectors that each warp holds throughout. Set only if warps can neither see each other nor show their order. */
      liveBytes?: number;
      readonly body: Instruction[];
    }
  /** Runs the body for each lane that is on, in order. It reads the lane of each input, and sets that of the output. */
  | {
      readonly kind: "eachLane";
      readonly mask: Input;
      readonly inputs: readonly LanePair[];
      readonly output?: LanePair;
      readonly site?: Site;
      readonly body: Instruction[];
    };

export type EachWarp = Extract<Instruction, { kind: "eachWarp" }>;

export interface VectorProgram {
  readonly name: string;
  readonly machine: SimdMachine;
  readonly blockDim: Dim3;
  readonly layout: WarpLayout;
  readonly body: Instruction[];
  /** The address of the worker's own memory, of which the program needs `scratchBytes`. */
  readonly scratch: Register;
  scratchBytes: number;
  readonly reports: readonly Report[];
}

export const isVector = (input: Input): input is Register => input.kind === "register" && input.vector;

export const isShort = (input: Input): input is Register & { readonly isShort: true } =>
  input.kind === "register" && input.isShort === true;

export function listsOf(instruction: Instruction): Instruction[][] {
  if (instruction.kind === "compute") return [];
  if (instruction.kind === "if") return [instruction.whenTrue, instruction.whenFalse];
  return "body" in instruction ? [instruction.body] : [];
}

/** The lists inside an instruction, but for those that seldom run. */
export function usualListsOf(instruction: Instruction): Instruction[][] {
  if (instruction.kind !== "if" || instruction.expected === undefined) return listsOf(instruction);
  return [instruction.expected ? instruction.whenTrue : instruction.whenFalse];
}

export function forEachInstruction(body: readonly Instruction[], visit: (instruction: Instruction) => void): void {
  for (let n = 0; n < body.length; n++) {
    const instruction = body[n];
    visit(instruction);
    if (instruction.kind === "compute") continue;
    if (instruction.kind === "if") {
      forEachInstruction(instruction.whenTrue, visit);
      forEachInstruction(instruction.whenFalse, visit);
    } else if ("body" in instruction) forEachInstruction(instruction.body, visit);
  }
}

export function countInstructions(body: readonly Instruction[]): number {
  let count = 0;
  forEachInstruction(body, () => count++);
  return count;
}

function inputsOf(instruction: Instruction): readonly (Input | readonly number[] | number | undefined)[] {
  switch (instruction.kind) {
    case "compute":
    case "short":
      return instruction.operands;
    case "move":
      return [instruction.value];
    case "summarise":
      return [instruction.mask];
    case "extract":
      return [instruction.vector, instruction.lane];
    case "permute":
      return [instruction.vector, instruction.second, instruction.sources];
    case "load":
    case "store": {
      const { address, spread, mask } = instruction.access;
      return [address, spread, mask, instruction.kind === "store" ? instruction.value : undefined];
    }
    case "atomic":
      return [instruction.address, ...instruction.operands];
    case "prefetch":
      return [instruction.address];
    case "report":
      return instruction.values;
    case "if":
      return [instruction.condition];
    case "eachWarp":
      return [instruction.busy];
    case "eachLane":
      return [instruction.mask, ...instruction.inputs.map(({ vector }) => vector), instruction.output?.scalar];
    default:
      return [];
  }
}

const isRegister = (input: unknown): input is Register => (input as Input | undefined)?.kind === "register";

/** The registers that the instruction itself reads. */
export const readsOf = (instruction: Instruction): Register[] => inputsOf(instruction).filter(isRegister);

/** The registers that the instruction itself writes. */
export function writesOf(instruction: Instruction): Register[] {
  if ("result" in instruction) return [instruction.result];
  if (instruction.kind === "eachWarp") return [instruction.index];
  if (instruction.kind !== "eachLane") return [];
  const scalars = instruction.inputs.map(({ scalar }) => scalar);
  return instruction.output ? [...scalars, instruction.output.vector] : scalars;
}
