/**
 * Every pass between a kernel's IR and its code, in the order in which they run.
 *
 * This page imports no pass, so that a program loads only those of its own device. The files in targets/ give each
 * name its function, and `tsc` refuses a name without one.
 */
import { optional, required } from "./pass.ts";

const SIMPLIFY = optional("simplify", "Folds constants, reuses equal values, flattens cheap branches, drops dead code");
const BLOCK_SUMS = optional("block-sums", "Adds up each marked sum in blocks");
const CONFINE_EXITS = required("confine-exits", "Lets code between barriers always run to its end");

const OPENING = [
  required("zero-shared", "Zeroes the shared arrays that may be read before they are written"),
  required("lower-clears", "Turns the clearing of arrays into loops of stores"),
  SIMPLIFY,
];

const OPTIMISING = [
  optional("fuse", "Turns a * b + c into one operation, where the target has it and the kernel's math allows it"),
  optional("unroll", "Writes out short loops of known length"),
  optional("prove-checks", "Drops the bounds checks that earlier conditions imply"),
  optional("find-sums", "Marks the long f32 sums, where the kernel's math allows regrouping them"),
];

/** On the IR, for every target. */
export const COMMON = [...OPENING, ...OPTIMISING];

/** For `cpu` and `wasm`, on the IR, before it is known how many threads share a vector. */
export const PROCESSOR_IR = [
  optional("update-in-tables", "Sends the updates that the kernel never reads to a table of each call's own"),
  optional("bind-channels", "Makes a last extent of a few channels a constant"),
  optional("unroll-channels", "Gives each lane all the channels of one pixel"),
  optional("promote-arrays", "Writes out the loops over small local arrays, and keeps their elements in registers"),
  ...OPENING,
  optional("thread-jumps", "Moves a branch on `a && b` to where `b` is worked out, so that they share a load"),
  optional("normalise-loops", "Gives a loop one counter, a bare test, and constant bounds where it can have them"),
  optional("sink-exits", "Moves what a loop computes on its way out to after it"),
  optional("interchange-loops", "Swaps two inner loops, of which only the outer goes along the rows"),
  optional("promote-cells", "Keeps an element that a loop keeps updating in a variable"),
  optional("split-loops", "Makes two loops of one that goes along rows for one view, and down columns for another"),
  optional("carry-loads", "Keeps the best element of a search in a variable, beside its place"),
  ...OPTIMISING,
  optional("clip-ranges", "Leaves out of an elements loop the turns that a guard on their indices skips"),
  optional("promote-fields", "Keeps the fields of a turn's own struct in variables, if a branch stores to some"),
  optional("compare-in-words", "Compares the sum of two integers with a third in 32 bits"),
  optional("hoist-loads", "Gathers before a loop what does not change in it"),
  optional("merge-stores", "Makes one store of what the two arms of a branch leave in one element"),
  optional("join-bytes", "Moves the four bytes of a pixel as one word, where they would be gathered or scattered"),
  optional("update-in-registers", "Collects such updates in a register while their address stays the same"),
];

export const PLAN_NESTS = optional("plan-nests", "Chooses by the strides which loop of a nest the lanes take");

export const SUM_IN_WORDS = optional("sum-in-words", "Adds up small integers in 32 bits, by blocks, for a wider sum");

/** From here to `select-width`, once for full vectors and, if those look slow, once more for a thread at a time. */
export const PROCESSOR_LOWERING = [
  required("tile-nests", "Goes through a planned nest by strips, with the rows of a strip jammed or in a loop"),
  required("spread-loops", "Gives each lane a turn of the loops that were chosen, and combines the lanes after them"),
  optional("whole-remainders", "Finds the remainder of whole doubles by a reciprocal"),
  optional("whole-doubles", "Computes whole doubles as 64-bit integers, or else with no care for NaN and -0"),
  optional("round-by-sum", "Rounds by adding nearly a half, where a negative result cannot show"),
  optional("relax-extrema", "Takes the processor's own minimum and maximum where the sign of zero cannot show"),
  required("inline-prelude", "Writes out the float functions that processors lack"),
  optional("simplify-prelude", "Simplifies what that has brought in"),
  required("lower-numbers", "Leaves only the conversions and stored types that processors have"),
  optional("lockstep", "Has the warps of a block stride through a view together"),
  optional("prefetch", "Hints at what a loop will read next"),
  optional("split-interiors", "Gives code between barriers a second copy, without checks, for blocks inside the data"),
  required("lower-threads", "Turns thread indices into lanes, and elements loops into plain ones with interiors"),
  optional("simplify-threads", "Simplifies the index arithmetic that this has brought in"),
  optional("hoist-repeated-loads", "Loads before a loop without checks what all its turns would"),
  optional("hoist-checks", "Checks the counter once before a loop whose bounds are loaded"),
  optional("join-checks", "Tests once for the bounds of neighbouring elements, where one thread runs at a time"),
  BLOCK_SUMS,
  CONFINE_EXITS,
];

export const VECTORISE = required("vectorise", "Translates to the vector IR, with masks for branches");

/** On the vector IR. */
export const PROCESSOR_VECTORS = [
  optional("reuse-values", "Computes once what accesses have in common, such as the offsets of a struct's fields"),
  optional("merge-channels", "Takes channels that are all worked out alike as they lie in memory"),
  optional("join-fields", "Turns strided accesses that cover a struct or a pixel into whole vectors and shuffles"),
  optional(
    "short-lanes",
    "Works on bytes in lanes of 16 or 8 bits where their ranges allow, and sums their products in pairs",
  ),
  optional("widen-indices", "Steps the indices of an innermost loop in 64 bits, where they cannot have wrapped"),
  optional("narrow-products", "Marks the 64-bit products whose factors have 32 bits"),
  optional("dead-code", "Drops the instructions that nothing needs"),
  optional("rematerialise", "Computes an index again after a barrier, in place of keeping it"),
  required("privatise", "Gives each warp its own copy of the values that cross a barrier"),
  optional("interleave-warps", "Runs several warps in one turn where they share loads"),
];

export const SELECT_WIDTH = required("select-width", "Keeps the version whose estimated cost is lowest");

/** On the vector IR, for `wasm` alone: what a C compiler does by itself, and V8 does not. */
export const WASM_VECTORS = [
  optional("peepholes", "Dissolves needless blocks, and picks cheaper vector operations"),
  optional("splat-loads", "Loads a scalar straight into every lane"),
  optional("fold-offsets", "Moves the constant in an address into the access"),
  optional("dead-code", "Drops the instructions that nothing needs"),
  optional("hoist-invariants", "Moves what does not change in a loop to before it"),
  optional("anchor-values", "Keeps V8 from sinking a computation into a loop, or past many loads"),
];

export const C_PIPELINE = [
  ...PROCESSOR_IR,
  PLAN_NESTS,
  SUM_IN_WORDS,
  ...PROCESSOR_LOWERING,
  VECTORISE,
  ...PROCESSOR_VECTORS,
  SELECT_WIDTH,
];

export const WASM_PIPELINE = [...C_PIPELINE, ...WASM_VECTORS];

const GPU_LOWERING = [
  ...COMMON,
  BLOCK_SUMS,
  SIMPLIFY,
  required(
    "lower-distribute",
    "Turns elements loops into plain code, with neighbouring threads on neighbouring indices",
  ),
  required("lower-warps", "Leaves only the warp operations that the hardware has"),
];

/** For `cuda`, `hip` and `opencl`. */
export const GPU_C_PIPELINE = [
  ...GPU_LOWERING,
  SIMPLIFY,
  optional(
    "sink-stores",
    "Puts off stores to shared memory, so that the loads which fill tiles are in flight together",
  ),
  optional("gather-checks", "Puts bounds checks side by side, so that one branch serves them all"),
];

export const WGSL_PIPELINE = [
  ...GPU_LOWERING,
  required("lower-accesses", "Turns loads and stores of f16, bf16 and bool into those of integers"),
  SIMPLIFY,
  required("flatten-chains", "Lays long chains of branches out flat, as compilers limit nesting"),
  CONFINE_EXITS,
];
