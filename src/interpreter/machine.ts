import { KernelError } from "../core/errors.ts";
import { excerpt, type Site } from "../core/source.ts";
import type { Dim3, Program } from "../ir/nodes.ts";
import { Ordering } from "./sanitizer/ordering.ts";

/** Some threads of the block, by linear index, in increasing order. Only the first `count` ids count. */
export interface Threads {
  readonly ids: Int32Array;
  count: number;
}

/** Runs one statement in all of `active`, which is never empty, and removes those that leave by an `exit`. */
export type Step = (active: Threads) => void;

export const volume = ([x, y, z]: Dim3): number => x * y * z;

export const coordinatesOf = (linear: number, [x, y]: Dim3): Dim3 => [
  linear % x,
  Math.floor(linear / x) % y,
  Math.floor(linear / (x * y)),
];

function positionText(linear: number, sizes: Dim3): string {
  const [x, y, z] = coordinatesOf(linear, sizes);
  if (sizes[2] > 1) return `(x ${x}, y ${y}, z ${z})`;
  return sizes[1] > 1 ? `(x ${x}, y ${y})` : `${x}`;
}

/** The state of the running launch that is not in registers or memory. */
export class Machine {
  readonly program: Program;
  readonly blockSize: number;
  /** For each thread, the depth of the `block` statement to whose end it has gone ahead, or 0 while it runs. */
  readonly waitingAt: Int32Array;
  readonly ordering: Ordering;
  /** What statements must do before each launch. */
  readonly resets: (() => void)[] = [];
  gridDim: Dim3 = [1, 1, 1];
  blockIdx: Dim3 = [0, 0, 0];
  /** The running block's linear index. */
  block = 0;
  /** Set by whatever changes memory, so that a loop can tell that it waits in vain. */
  progressed = false;
  print: ((line: string) => void) | undefined;

  constructor(program: Program) {
    this.program = program;
    this.blockSize = volume(program.blockDim);
    this.waitingAt = new Int32Array(this.blockSize);
    this.ordering = new Ordering(this.blockSize);
  }

  startLaunch(gridDim: Dim3): void {
    this.gridDim = gridDim;
    this.waitingAt.fill(0);
    this.ordering.startLaunch(volume(gridDim));
    for (const reset of this.resets) reset();
  }

  startBlock(block: number): void {
    this.block = block;
    this.blockIdx = coordinatesOf(block, this.gridDim);
    this.ordering.startBlock(block);
  }

  /** Removes the threads that have left by an `exit`. */
  dropWaiting(threads: Threads): void {
    const { waitingAt } = this;
    const { ids, count } = threads;
    let kept = 0;
    for (let n = 0; n < count; n++) if (waitingAt[ids[n]] === 0) ids[kept++] = ids[n];
    threads.count = kept;
  }

  threadName(thread: number, block = this.block): string {
    return `thread ${positionText(thread, this.program.blockDim)} of block ${positionText(block, this.gridDim)}`;
  }

  error(code: string, problem: string, details: readonly (string | Site)[]): KernelError {
    const lines = details.map((detail) => (typeof detail === "string" ? detail : excerpt(detail)));
    return new KernelError(code, [`Kernel ${this.program.name}: ${problem}`, ...lines].join("\n"));
  }
}
