/**
 * How the `cpu` driver calls generated code.
 *
 * The library exports one function, `ENTRY_POINT`, which runs the blocks from `first` up to `end` by linear index
 * (`x` fastest) on the calling thread. Its arguments are 8-byte slots, each with its value in the first bytes:
 * the grid's `x`, `y` and `z` (`i32`), of which a sweep has only `x`; every scalar of the program (`bool` as an `i32`);
 * then for each view its address, its extents (`i32`) and its pitches (`i64`). With `LaunchFacts.hasTables`,
 * `MERGE_LOCKS` slots of zeros follow, which all calls of the launch share and write. Each private table then has three
 * `i64`: its view's lowest address, its bytes (0 to update the view itself), and its offset in `scratch`.
 */
import type { Report } from "../../ir/reports.ts";
import type { Schedule } from "../schedule.ts";

export const ENTRY_POINT = "ww_kernel";

/** The declarations that the thread pool and every kernel share. */
export const ABI_DECLARATIONS = `typedef struct ww_context {
  /* This worker's own memory: at least scratchBytes long, aligned to 64 bytes, and not initialised. */
  unsigned char *scratch;
  /* Not 0 once the launch has faulted. Loops that wait on atomics poll it. */
  const int *faulted;
  /* Takes a fault or a printed line: its index in the kernel's reports, and its values as argument-style slots. */
  void (*report)(struct ww_context *context, int is_fault, int index, int count, const unsigned long long *values);
} ww_context;
`;

/** `void ww_kernel(const void *arguments, long long first, long long end, ww_context *context)`, and its needs. */
export interface CKernel {
  readonly source: string;
  /** They follow `REQUIRED_FLAGS`. */
  readonly flags: readonly string[];
  readonly scratchBytes: number;
  readonly reports: readonly Report[];
  readonly rival?: Schedule;
}

/** The vector instructions to write for. `portable` is plain 128-bit vector extensions, for any processor. */
export type InstructionSet = "avx512" | "avx2" | "neon" | "portable";

const GCC_FLAGS: readonly string[] = [
  // gcc 12 has a fault in this pass, which can use the lanes of a vector before it has loaded them.
  "-fno-tree-pre",
  // Allocating registers loop by loop takes a sixth of gcc's time, and moves values about where the loops meet.
  "-fira-region=one",
  // A running sum that shares its name with values outside its loop is often kept on the stack, with registers to spare.
  "-fno-tree-coalesce-vars",
  // These take a tenth of gcc's time, and find nothing in code that has its vectors and its common values already.
  "-fno-tree-vectorize",
  "-fno-code-hoisting",
  "-fno-tree-tail-merge",
  "-fno-tree-pta",
  "-fno-rerun-cse-after-loop",
];

/** Past this, a kernel has more values than registers, and what gcc would keep for later is spilled. */
const LONG_SOURCE = 2 ** 16;

export const gccFlagsFor = (source: string): readonly string[] =>
  source.length > LONG_SOURCE ? [...GCC_FLAGS, "-fno-gcse"] : GCC_FLAGS;

/** Flags that generated code needs, besides the one that selects the processor. */
export const REQUIRED_FLAGS: readonly string[] = [
  "-std=gnu11",
  "-O2",
  "-fPIC",
  "-shared",
  "-ffp-contract=off",
  "-fno-math-errno",
  "-fno-strict-aliasing",
];
