// One pass of a reduction, which leaves one value for each chunk of each row.
import type { Acc } from "../../language/index.ts";
import { type Block, type Held, type Monoid, reduceBlock } from "./collectives.ts";

export interface Pass {
  readonly monoid: Monoid;
  readonly rows: number;
  readonly length: number;
  readonly chunks: number;
  readonly chunkLength: number;
  read(row: number, along: number): Held;
  write(n: number, total: Held): void;
}

/** An operator that picks among floats gives their extremes, unless it meets NaN, or zeros that differ in sign. */
export interface Shortcut {
  readonly extremes: Monoid;
  read(row: number, along: number): Held;
  /** Whether the test holds for any picked float. An extreme that equals `unsure` may be of no term at all. */
  some(value: Held, test: (picked: number, unsure: number) => boolean): boolean;
  lift(extreme: Held): Held;
}

/** The most independent sums in a thread, which hide the latency of loads and of the operator. */
export const SUMS = 4;

/** Combines a thread's share of `count` elements. */
type Order = (monoid: Monoid, thread: number, threads: number, count: number, at: (j: number) => Held) => Held;

function inAnyOrder(ways: number): Order {
  return ({ neutral, combine }, thread, threads, count, at) => {
    const sums = [neutral, neutral, neutral, neutral];
    let done = 0;
    for (; done <= count - SUMS * threads; done += SUMS * threads) {
      for (const k of [0, 1, 2, 3]) sums[k % ways] = combine(sums[k % ways], at(done + k * threads + thread));
    }
    let own = neutral;
    for (let j = done + thread; j < count; j += threads) own = combine(own, at(j));
    for (const k of [0, 1, 2, 3]) if (k < ways) own = combine(own, sums[k]);
    return own;
  };
}

function inOrder(monoid: Monoid, thread: number, threads: number, count: number, at: (j: number) => Held): Held {
  const run = Math.ceil(count / threads);
  let own = monoid.neutral;
  for (let k = 0; k < run; k++) if (thread * run + k < count) own = monoid.combine(own, at(thread * run + k));
  return own;
}

/** A block takes each chunk. The results are `[rows, chunks]`. */
export function reduceByBlocks(
  acc: Acc,
  pass: Pass & {
    readonly block: Block;
    readonly sums: number;
    readonly commutes: boolean;
    readonly shortcut: Shortcut | undefined;
  },
): void {
  const { monoid, block, rows, length, chunks, chunkLength, shortcut } = pass;
  const thread = acc.threadIdx.x;
  for (const [row, chunk] of acc.tiles([rows, chunks])) {
    const first = chunk * chunkLength;
    const count = Math.min(chunkLength, length - first);
    const shareOf = (order: Order, of: Monoid, read: Pass["read"]): Held =>
      order(of, thread, block.threads, count, (j) => read(row, first + j));
    const ownShare = (): Held => {
      if (shortcut) {
        const { extremes, read, some, lift } = shortcut;
        const extreme = reduceBlock(acc, block, extremes, shareOf(inAnyOrder(pass.sums), extremes, read));
        const has = (test: Parameters<typeof some>[1]): boolean =>
          acc.syncBlockAny(thread === 0 && some(extreme, test));
        const hasMinusZero = (): boolean => {
          const isMinusZero = (value: number): boolean => value === 0 && acc.math.copysign(1, value) < 0;
          let isFound = false;
          for (let j = thread; j < count; j += block.threads)
            if (some(read(row, first + j), isMinusZero)) isFound = true;
          return acc.syncBlockAny(isFound);
        };
        const isUnsure = has((value, unsure) => Number.isNaN(value) || value === unsure);
        if (!isUnsure && !(has((value) => value === 0) && hasMinusZero()))
          return thread === 0 ? lift(extreme) : monoid.neutral;
      }
      return shareOf(pass.commutes ? inAnyOrder(pass.sums) : inOrder, monoid, pass.read);
    };
    const total = reduceBlock(acc, block, monoid, ownShare());
    if (thread === 0) pass.write(row * chunks + chunk, monoid.combine(monoid.start, total));
  }
}

/** A thread takes each chunk. The results are `[chunks, rows]`. */
export function reduceByThreads(acc: Acc, { monoid, rows, length, chunks, chunkLength, read, write }: Pass): void {
  for (const [chunk, row] of acc.elements([chunks, rows])) {
    const first = chunk * chunkLength;
    const count = Math.min(chunkLength, length - first);
    let total = monoid.start;
    for (let j = 0; j < count; j++) total = monoid.combine(total, read(row, first + j));
    write(chunk * rows + row, total);
  }
}
