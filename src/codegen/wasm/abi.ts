/**
 * How the `wasm` driver calls generated code.
 *
 * The module exports `run`, which runs the blocks from `first` up to `end` on the calling thread. Its arguments are
 * 8-byte slots, as for the `cpu` driver. `scratch` is this thread's own memory. A report's values are slots at its
 * start: a printed line calls `env.report(index, count)`, and a fault does the same with `~index` and then returns.
 * The word at `faulted` is not 0 once the launch is to stop. The first 8 bytes of the memory may be read at any time.
 */
import type { Report } from "../../ir/reports.ts";
import type { Schedule } from "../schedule.ts";

export const PAGE_BYTES = 2 ** 16;
/** One short of 4 GiB, so that every size and the end of every buffer fit 32 bits. */
export const MOST_PAGES = 2 ** 16 - 1;

/** An access may add so much to an address, which must not then wrap. So all that a kernel names lies well above. */
export const MOST_OFFSET = 2 ** 12 - 1;
export const LOWEST_ADDRESS = 2 ** 13;
/** A load takes the lanes that are off along with their neighbours, so there must be memory for 64 of 8 bytes beyond. */
export const OVERREAD_BYTES = 2 ** 9;

export type Entry = (slots: number, data: number, scratch: number, faulted: number, first: number, end: number) => void;

/** The parameters of `run`, as locals. The last two are `f64`, which JavaScript passes faster than `i64`. */
export const PARAMETERS = { slots: 0, data: 1, scratch: 2, faulted: 3, first: 4, end: 5 } as const;

export interface WasmKernel {
  readonly module: Uint8Array;
  /** Tables and constants, to be placed at `data`, aligned to 16 bytes. */
  readonly data: Uint8Array;
  readonly scratchBytes: number;
  readonly reports: readonly Report[];
  readonly rival?: Schedule;
}

export interface WasmEngine {
  readonly isShared: boolean;
  /** The engine has relaxed SIMD, and its multiply-add rounds once. */
  readonly isRelaxed: boolean;
}

/** The rows of a transposing copy that go together, so that few lines of the source are fetched twice. */
export const TURNED_ROWS = 8;

/** Copies one element or more. In several rows, it takes elements that lie side by side in the source. */
export type StridedCopy = (
  to: number,
  from: number,
  count: number,
  toPitch: number,
  fromPitch: number,
  toRowPitch: number,
) => void;
