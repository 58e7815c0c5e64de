/**
 * The IR: what one thread of a kernel does, as a tree of structured statements in single-assignment form.
 *
 * Every function is inlined, and objects, arrays and derived views are gone: only scalars are left. One statement
 * defines each variable, which is then visible in the rest of that statement's list and in the lists nested there.
 * So a value leaves a `block` only as one of its results, and changes from turn to turn of a loop only as one of
 * its carried values. Those two are the only merges, which keeps every analysis a walk over a tree.
 *
 * Accesses are not checked by themselves. The `checkIndex` and `require` statements before them are: a thread that
 * fails one makes no further access and leaves its loops, and the launch ends in a `KernelError`.
 */
import type { ArrayAxis, ElementType, ScalarType } from "../core/element-types.ts";
import type { Site } from "../core/source.ts";
import type { Operand, Scalar, Type, Variable } from "./operands.ts";
import type { Operation } from "./operations.ts";

export type * from "./operands.ts";

/** A view that the launch passes in. Its address and pitches are the back end's business. */
export interface ArgumentMemory {
  readonly space: "argument";
  readonly name: string;
  readonly element: ElementType;
  readonly writable: boolean;
  /** `i32` variables, slowest dimension first, that are defined when the body starts. */
  readonly extents: readonly Variable[];
}

/** Dense memory per block (`shared`) or per thread (`local`). An array of structs is one of these for each leaf. */
export interface ArrayMemory {
  readonly space: "shared" | "local";
  readonly name: string;
  readonly element: ScalarType;
  readonly shape: readonly number[];
  /** It starts as zeros, in each block or at each `clear`, unless this is set. To read an unwritten element is then a mistake. */
  readonly unzeroed?: boolean;
  /** For plain numbers in `f64`: stands for all that it holds, so that narrowing can treat it as one more merge. */
  readonly content?: Variable;
}

/** Dense, read-only data that is part of the program. */
export interface TableMemory {
  readonly space: "table";
  readonly name: string;
  readonly element: Type;
  readonly shape: readonly number[];
  readonly values: readonly Scalar[];
}

export type Memory = ArgumentMemory | ArrayMemory | TableMemory;

/**
 * One scalar in memory. A load of a narrow integer gives `i32`, of `f16` or `bf16` gives `f32`, and of `bool` whether
 * the byte is not 0. A store of a narrow integer keeps the low bits of an `i32` (`u8clamped` was clamped before), and
 * one of `f16` or `bf16` rounds an `f32` or an `f64`. Otherwise the value has the place's type. The passes for
 * processors may take four bytes of a view as one `u32`.
 */
export interface Place {
  readonly memory: Memory;
  /** One `i32` for each dimension of the memory, and then one for each of `arrays`. */
  readonly indices: readonly Operand[];
  readonly type: ScalarType;
  /** The scalar's offset in bytes within an element, for item 0 of each array. So other offsets mean other bytes. */
  readonly offset: number;
  /** The arrays within an argument's element that hold the scalar, outermost first. */
  readonly arrays?: readonly ArrayAxis[];
}

/** Labels are told apart by identity. */
export interface Label {
  readonly name: string;
}

export interface Blocks {
  /** Of one block, a power of two. */
  readonly turns: number;
  /** The sum goes on in an outer loop, so what it holds at the start is no part of the first block. */
  readonly isInner: boolean;
}

export interface Carried {
  readonly variable: Variable;
  readonly initial: Operand;
  /** Read at the end of the body, in its scope. All carried values change at once. */
  readonly next: Operand;
  /** On a long sum, from the pass that finds it until the one that cuts it up. */
  readonly blocks?: Blocks;
}

interface Node {
  readonly site: Site;
}

export interface Compute extends Node {
  readonly kind: "compute";
  readonly result: Variable;
  readonly operation: Operation;
  readonly operands: readonly Operand[];
}

export type Axis = 0 | 1 | 2;

/** An `i32` that tells a thread where it is. Axis 0 is `x`; `lane` and `warpIndex` have only that one. */
export interface Position extends Node {
  readonly kind: "position";
  readonly result: Variable;
  readonly of: "threadIdx" | "blockIdx" | "gridDim" | "lane" | "warpIndex";
  readonly axis: Axis;
}

export interface Load extends Node {
  readonly kind: "load";
  readonly result: Variable;
  readonly place: Place;
  /** A hint: added to the indices, these give a place that will soon be read, or one out of bounds. */
  readonly ahead?: readonly Operand[];
  /** That place is read so soon that it belongs in the nearest cache. */
  readonly isNear?: boolean;
}

export interface Store extends Node {
  readonly kind: "store";
  readonly place: Place;
  readonly value: Operand;
  /** Equal for stores that write one and the same value in all threads. They may meet, in any order. */
  readonly agreed?: string;
}

/** Fills this thread's local array with zeros. It stands before every access to the array. */
export interface Clear extends Node {
  readonly kind: "clear";
  readonly memory: ArrayMemory;
}

export type Combiner = "add" | "min" | "max" | "and" | "or" | "xor";
export type Reducer = Combiner | "mul";
export type AtomicOperation = Reducer | "sub" | "exchange" | "inc" | "dec" | "cas" | "load" | "store";

/**
 * A relaxed atomic access to 32 or 64 bits. `result` is the old value, and means nothing for `store`. `load` and `cas`
 * also take the bits of any scalar of an argument, as the unsigned type of its size. Only the passes for processors
 * make a `mul`, or other operations on narrow integers.
 */
export interface Atomic extends Node {
  readonly kind: "atomic";
  readonly result: Variable;
  readonly operation: AtomicOperation;
  readonly place: Place;
  /** Nothing for `load`, the expected and the new value for `cas`, otherwise the one value. */
  readonly operands: readonly Operand[];
  readonly scope: "block" | "device";
  /** The plain update that it stands for, or is a step of. Only the threads of its own launch can meet it. */
  readonly implied?: { readonly kind: Reducer | "sub"; readonly type: ScalarType };
  /** On a processor: the number of the private table that it updates, in place of its view. */
  readonly table?: number;
  /** On a processor: the number of the register that collects its terms. */
  readonly accumulator?: number;
}

/** Faults unless `0 <= index < extent`. The index is `i32` or `u32`, and the extent an `i32` that is not negative. */
export interface CheckIndex extends Node {
  readonly kind: "checkIndex";
  readonly index: Operand;
  readonly extent: Operand;
}

/** Text with run-time values in it. The parts are joined with nothing between them. */
export type Message = readonly (string | Operand)[];

/** Faults, with this error code and message, unless the condition holds. */
export interface Require extends Node {
  readonly kind: "require";
  readonly condition: Operand;
  readonly code: string;
  readonly message: Message;
}

export interface Print extends Node {
  readonly kind: "print";
  readonly message: Message;
}

/** Its site is the condition's. */
export interface If extends Node {
  readonly kind: "if";
  readonly condition: Operand;
  /** The outcome that is far more common, if a pass knows of one. */
  readonly expected?: boolean;
  readonly whenTrue: readonly Statement[];
  readonly whenFalse: readonly Statement[];
}

/** Runs its body once. A block that has results is left only by an `exit`, never by reaching its end. */
export interface Block extends Node {
  readonly kind: "block";
  readonly label: Label;
  readonly results: readonly Variable[];
  readonly body: readonly Statement[];
}

/** Goes to the end of an enclosing block, and gives it its results. It is the last statement of its list. */
export interface Exit extends Node {
  readonly kind: "exit";
  readonly label: Label;
  readonly values: readonly Operand[];
}

/** Repeats its body until an `exit` leaves it. */
export interface Loop extends Node {
  readonly kind: "loop";
  /** On a processor: its turns may run side by side, and are to have a lane each. */
  readonly inLanes?: boolean;
  /** A hint that it mostly has one turn or none, as a loop over the blocks of a sum does. */
  readonly rarelyRepeats?: boolean;
  /** A hint that each of its turns is so many of the user's, written out. */
  readonly copies?: number;
  readonly carried: readonly Carried[];
  readonly body: readonly Statement[];
}

/**
 * A loop over this thread's share of a box of `i32` indices, from `begin` up to `end` (empty if any `end` is not
 * above its `begin`). `elements` gives each index to one thread of the grid, `tiles` to one whole block, and
 * `tileElements` to one thread of this block. The bounds must be the same in all threads that share the box.
 *
 * Who gets which index is the back end's choice, within these rules: equal boxes are shared out equally throughout
 * a launch; each taker meets its indices in row-major order; with at least as many takers as indices, taker `n`
 * (by linear index) gets the `n`th index alone; and the lanes of a warp that are in one turn are its first ones.
 */
export interface Distribute extends Node {
  readonly kind: "distribute";
  readonly over: "elements" | "tiles" | "tileElements";
  readonly indices: readonly Variable[];
  readonly begin: readonly Operand[];
  readonly end: readonly Operand[];
  readonly carried: readonly Carried[];
  /** The carried values after the last turn. */
  readonly results: readonly Variable[];
  readonly body: readonly Statement[];
}

/** Waits for the whole block. `count` gives an `i32`, and the other votes a `bool`. */
export interface Barrier extends Node {
  readonly kind: "barrier";
  readonly vote?: { readonly of: "count" | "all" | "any"; readonly predicate: Operand; readonly result: Variable };
}

/** `warp` is `warp.sync()`. */
export interface Fence extends Node {
  readonly kind: "fence";
  readonly scope: "warp" | "block" | "device";
}

/** Over the active lanes. `ballot` gives a `u64`, and the others a `bool`. */
export interface WarpVote extends Node {
  readonly kind: "warpVote";
  readonly result: Variable;
  readonly of: "ballot" | "all" | "any";
  readonly predicate: Operand;
}

/** `selector` is the source lane, the delta or the mask, an `i32`. `width` is a power of two up to the warp size. */
export interface Shuffle extends Node {
  readonly kind: "shuffle";
  readonly result: Variable;
  readonly mode: "index" | "up" | "down" | "xor";
  readonly value: Operand;
  readonly selector: Operand;
  readonly width: Operand;
}

/**
 * Combines numbers across a warp, in which inactive lanes hold the combiner's identity (-0 for a float sum). The
 * order is fixed so that float sums have the same bits everywhere: `reduce` pairs lane `n` with `n ^ step` for
 * steps from half the warp size down to 1, and `scan` adds lane `n - step` to lane `n` for steps 1, 2, 4 and so on.
 */
export interface WarpCombine extends Node {
  readonly kind: "warpCombine";
  readonly result: Variable;
  readonly mode: "reduce" | "scan";
  readonly combiner: Combiner;
  readonly value: Operand;
}

export type Statement =
  | Compute
  | Position
  | Load
  | Store
  | Clear
  | Atomic
  | CheckIndex
  | Require
  | Print
  | If
  | Block
  | Exit
  | Loop
  | Distribute
  | Barrier
  | Fence
  | WarpVote
  | Shuffle
  | WarpCombine;

export type MathMode = "default" | "exact" | "fast";

/** Sizes along `x`, `y` and `z`, in that order: the reverse of a shape's. */
export type Dim3 = readonly [x: number, y: number, z: number];

/** A kernel, specialised on its block shape, warp size and `constant` arguments. */
export interface Program {
  readonly name: string;
  /**
   * The scalar arguments in signature order, with a struct as its leaves. Narrow types arrive as they load.
   * A launch may give any double for an `f32`, which is rounded as it is passed.
   */
  readonly scalars: readonly Variable[];
  /** The view arguments in signature order. */
  readonly views: readonly ArgumentMemory[];
  readonly blockDim: Dim3;
  readonly warpSize: number;
  readonly math: MathMode;
  /** Its result depends on the order of its turns, so it is only launched as one thread. */
  readonly isInOrder?: boolean;
  /** A `return` is an exit from a block around all of it. */
  readonly body: readonly Statement[];
}

/** A function of scalars, for a pass to inline. `results` are read at the end of the body. */
export interface Routine {
  readonly parameters: readonly Variable[];
  readonly body: readonly Statement[];
  readonly results: readonly Operand[];
}
