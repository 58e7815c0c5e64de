// The prefix sums under scan, filter and sort. A block scans one tile in shared memory, learns the total of the tiles
// before it, and hands on each element's result.
import type { Acc, KernelRow, KernelRows } from "../../language/index.ts";
import { type Block, type Held, type HeldType, type Monoid, reduceWarp, scanBlock, scanWarp } from "./collectives.ts";

/** Where the values come from and go to. Element `n` of the piece is element `j` of its tile. */
export interface Ends<V = Held> {
  read(n: number, j: number): V;
  /** `before` is the total of the earlier tiles, and `upTo(j)` that of this tile's first `j` elements. */
  finish(n: number, j: number, before: V, upTo: (j: number) => V): void;
}

export interface Scan {
  readonly monoid: Monoid;
  readonly block: Block;
  /** The elements of a tile that each thread takes. */
  readonly steps: number;
  /** Whether a thread scans a run of its own, which suits a GPU. If not, the block's one warp scans vector by vector. */
  readonly byRuns: boolean;
  readonly size: number;
  /** The number of this piece, and the total up to the end of each. A lone piece whose total nobody wants has none. */
  readonly carry: { readonly piece: number; readonly totals: KernelRow<HeldType> } | undefined;
  readonly ends: Ends;
}

interface Tile {
  readonly total: Held;
  finish(before: Held): void;
}

/** The sums start a cache line into their array, with the neutral value before them. */
const MARGIN = 16;

/** What stands before the piece. */
function initialOf({ carry, monoid }: Scan): Held {
  return carry && carry.piece > 0 ? carry.totals[carry.piece - 1] : monoid.start;
}

/** The elements from the start of the tile to the end of the piece. */
function restFrom({ size, steps, block }: Scan, tile: number): number {
  return (size - Math.imul(tile, steps * block.threads)) | 0;
}

function countOf(scan: Scan, tile: number): number {
  return Math.min(Math.max(restFrom(scan, tile), 0), scan.steps * scan.block.threads);
}

/** One thread calls it, with the total up to the end of the tile. */
function carryOn(scan: Scan, tile: number, through: Held): void {
  const { carry } = scan;
  if (carry && countOf(scan, tile) === restFrom(scan, tile)) carry.totals[carry.piece] = through;
}

/** Stores the sums of one vector of a tile, and gives the total after it. A tile that may be short has a `count`. */
function scanVector(
  acc: Acc,
  { monoid, block, ends }: Scan,
  sums: KernelRow<HeldType>,
  first: number,
  j: number,
  running: Held,
  count: number | undefined,
): Held {
  const scanned = scanWarp(acc, block, monoid, ends.read((first + j) | 0, j));
  sums[MARGIN + j] = monoid.combine(running, scanned);
  if (count !== undefined && j - acc.warp.lane + block.warpSize >= count) return running;
  return monoid.combine(running, acc.warp.shfl(scanned, block.warpSize - 1));
}

function scanTile(acc: Acc, scan: Scan, tile: number): Tile {
  const { monoid, block, steps, ends } = scan;
  const { neutral, combine } = monoid;
  const { threads } = block;
  const thread = acc.threadIdx.x;
  const length = steps * threads;
  const sums = acc.shared(monoid.type, MARGIN + length);
  const upTo = (j: number): Held => sums[MARGIN - 1 + j];
  const first = Math.imul(tile, length);
  const count = countOf(scan, tile);
  const eachOfTile = (visit: (j: number, count?: number) => void): void => {
    if (count === length) for (let k = 0; k < steps; k++) visit(k * threads + thread);
    else for (let j = thread; j < count; j += threads) visit(j, count);
  };
  const eachOfRun = (visit: (place: number) => void): void => {
    for (let k = 0; k < steps; k++) if (thread * steps + k < count) visit(MARGIN + thread * steps + k);
  };

  if (thread === 0) sums[MARGIN - 1] = neutral;
  let running = neutral;
  if (scan.byRuns) {
    eachOfTile((j) => {
      sums[MARGIN + j] = ends.read((first + j) | 0, j);
    });
    acc.syncBlock();
    eachOfRun((place) => {
      running = combine(running, sums[place]);
    });
    running = scanBlock(acc, block, monoid, running);
    eachOfRun((place) => {
      running = combine(running, sums[place]);
      sums[place] = running;
    });
  } else {
    eachOfTile((j, count) => {
      running = scanVector(acc, scan, sums, first, j, running, count);
    });
  }
  acc.syncBlock();
  return {
    total: upTo(count),
    finish: (before) => eachOfTile((j) => ends.finish((first + j) | 0, j, before, upTo)),
  };
}

/** The first of two passes, for a device whose blocks cannot wait for each other. */
export function totalTiles(acc: Acc, scan: Scan & { readonly totals: KernelRow<HeldType> }): void {
  const { totals } = scan;
  const { total } = scanTile(acc, scan, acc.blockIdx.x);
  if (acc.threadIdx.x === 0) totals[acc.blockIdx.x] = total;
}

/** The second, once the totals have been scanned. A lone tile needs none. */
export function finishTiles(acc: Acc, scan: Scan & { readonly totals?: KernelRow<HeldType> }): void {
  const { monoid, totals } = scan;
  const tile = acc.blockIdx.x;
  const { total, finish } = scanTile(acc, scan, tile);
  const initial = initialOf(scan);
  const before = totals && tile > 0 ? monoid.combine(initial, totals[tile - 1]) : initial;
  if (acc.threadIdx.x === 0) carryOn(scan, tile, monoid.combine(before, total));
  finish(before);
}

// A single pass, by decoupled look-back. Each tile publishes its own total as soon as it has it, and then the total of
// all up to its end. A tile combines totals of the first kind back to one of the second.
const OWN = 1;
const COMPLETE = 2;

interface Status {
  /** 0 until the tile has published anything. */
  readonly state: number;
  readonly total: Held;
}

/** What the tiles of one launch tell each other. */
export interface Board {
  /** Tiles go out in the order in which blocks start, so a block waits only for blocks that are running. */
  takeTile(): number;
  publish(tile: number, state: number, total: Held): void;
  poll(tile: number): Status;
  fetch(tile: number, seen: Status): Held;
}

/** `states` has a word for each tile, and then the count of tiles that have started. All 32 bits start as `blank`. */
function takeTile(acc: Acc, states: KernelRow<"i32" | "u64">, blank: number): number {
  const ticket = acc.shared("i32", 1);
  if (acc.threadIdx.x === 0) {
    ticket[0] = (acc.i32(acc.atomicAdd(states, states.length - 1, acc.cast(states.type, 1))) - blank) | 0;
  }
  acc.syncBlock();
  return ticket[0];
}

/** A state and a 32-bit total fit in one atomic word, which then needs no fences. */
export function packedBoard(acc: Acc, type: "i32" | "u32" | "f32", states: KernelRow<"u64">, blank: number): Board {
  return {
    takeTile: () => takeTile(acc, states, blank),
    publish(tile, state, total) {
      const bits = acc.bitcast("u32", total as unknown as number);
      acc.atomicStore(states, tile, (acc.u64((blank + state) >>> 0) << 32n) | acc.u64(bits));
    },
    poll(tile) {
      const word = acc.atomicLoad(states, tile);
      return { state: (acc.i32(word >> 32n) - blank) | 0, total: acc.bitcast(type, acc.u32(word)) as unknown as Held };
    },
    fetch: (_, seen) => seen.total,
  };
}

export function fencedBoard(
  acc: Acc,
  { neutral }: Monoid,
  published: KernelRows<HeldType, 2>,
  states: KernelRow<"i32">,
  blank: number,
): Board {
  return {
    takeTile: () => takeTile(acc, states, blank),
    publish(tile, state, total) {
      published[tile][state - 1] = total;
      acc.fence("device");
      acc.atomicStore(states, tile, (blank + state) | 0);
    },
    poll: (tile) => ({ state: (acc.atomicLoad(states, tile) - blank) | 0, total: neutral }),
    fetch(tile, seen) {
      acc.fence("device");
      return published[tile][seen.state - 1];
    },
  };
}

/** For a whole warp, whose first lane gets the total of all before the tile. */
export function lookBack(acc: Acc, block: Block, monoid: Monoid, board: Board, tile: number, initial: Held): Held {
  const { warp } = acc;
  const { lane } = warp;
  let before = monoid.neutral;
  for (let end = tile; ; end = (end - block.warpSize) | 0) {
    const other = (end - block.warpSize + lane) | 0;
    let seen: Status = { state: COMPLETE, total: initial };
    do {
      if (other >= 0) seen = board.poll(other);
    } while (warp.any(seen.state === 0));
    const complete = warp.ballot(seen.state === COMPLETE);
    let total = monoid.neutral;
    if (lane >= 63 - acc.clz(complete)) total = other >= 0 ? board.fetch(other, seen) : initial;
    total = reduceWarp(acc, block, monoid, total);
    if (lane === 0) before = monoid.combine(total, before);
    if (complete !== 0n) return before;
  }
}

type Publishing = Scan & { readonly board: Board };

/** Publishes a tile's totals, and gives every thread the total of all before it. */
function settle(acc: Acc, scan: Publishing, tile: number, total: Held): Held {
  const { monoid, block, board } = scan;
  const found = acc.shared(monoid.type, 1);
  if (acc.warp.index === 0) {
    if (acc.warp.lane === 0) board.publish(tile, OWN, total);
    const earlier = lookBack(acc, block, monoid, board, tile, initialOf(scan));
    if (acc.warp.lane === 0) {
      const through = monoid.combine(earlier, total);
      board.publish(tile, COMPLETE, through);
      found[0] = earlier;
      carryOn(scan, tile, through);
    }
  }
  acc.syncBlock();
  return found[0];
}

export function scanInOnePass(acc: Acc, scan: Publishing): void {
  const tile = scan.board.takeTile();
  if (tile < 0 || tile >= acc.gridDim.x) return;
  const { total, finish } = scanTile(acc, scan, tile);
  finish(settle(acc, scan, tile, total));
}

/** For a processor, whose memory is fastest when it reads and writes at once: a block finishes a tile as it scans its next. */
export function scanTileAfterTile(acc: Acc, scan: Publishing & { readonly tiles: number }): void {
  const { monoid, block, steps, ends, board, tiles } = scan;
  const length = steps * block.threads;
  const thread = acc.threadIdx.x;
  const sums = acc.shared(monoid.type, [2, MARGIN + length]);
  if (thread === 0) for (const side of [0, 1]) sums[side][MARGIN - 1] = monoid.neutral;
  let last = { first: 0, count: 0, before: monoid.neutral };
  for (let side = 0; ; side ^= 1) {
    const tile = board.takeTile();
    const first = Math.imul(tile, length);
    const count = tile >= 0 && tile < tiles ? countOf(scan, tile) : 0;
    const upTo = (j: number): Held => sums[side ^ 1][MARGIN - 1 + j];
    const finish = (j: number): void => ends.finish((last.first + j) | 0, j, last.before, upTo);
    let running = monoid.neutral;
    const scanOn = (j: number, isWhole: boolean): void => {
      running = scanVector(acc, scan, sums[side], first, j, running, isWhole ? undefined : count);
    };
    if (count === length && last.count === length) {
      for (let k = 0; k < steps; k++) {
        finish(k * block.threads + thread);
        scanOn(k * block.threads + thread, true);
      }
    } else {
      for (let j = thread; j < last.count; j += block.threads) finish(j);
      for (let j = thread; j < count; j += block.threads) scanOn(j, false);
    }
    acc.syncBlock();
    if (count === 0) return;
    last = { first, count, before: settle(acc, scan, tile, sums[side][MARGIN - 1 + count]) };
  }
}

/** The ends of a scan. `included` is 1, or 0 for an exclusive one. */
export function prefixes(
  { combine }: Monoid,
  read: (n: number) => Held,
  write: (n: number, value: Held) => void,
  included: number,
): Ends {
  return { read: (n) => read(n), finish: (n, j, before, upTo) => write(n, combine(before, upTo(j + included))) };
}

/** The ends of a filter, which scans a 1 for each value that it keeps. `source` gives that, and any further inputs. */
export function compaction(
  acc: Acc,
  tileLength: number,
  out: KernelRow<HeldType>,
  source: (n: number) => Held[],
  keeps: (...values: Held[]) => unknown,
): Ends<number> {
  const values = acc.shared(out.type, tileLength);
  return {
    read(n, j) {
      const given = source(n);
      values[j] = given[0]; // stores the input's values in the output
      return acc.u32(!!keeps(...given));
    },
    finish(_, j, before, upTo) {
      const place = (before + upTo(j)) >>> 0;
      if (upTo(j + 1) !== upTo(j) && place < out.length) out[place | 0] = values[j];
    },
  };
}
