// A merge sort of keys alone, for a processor: a block is one warp, and so one vector. It sorts a tile in the cache,
// and a later pass merges up to 64 sorted runs at once. Within a tile no branch depends on a single key.
import type { Acc, KernelRow, KernelRows } from "../../language/index.ts";
import { type Key, lesser, shifted, withMagnitudeFlipped } from "./keys.ts";

export const LANES = 16;
const ROWS = [0, 1, 2, 3];
/** The keys that stay in registers together: one vector for each row. */
export const STEP = LANES * ROWS.length;
/** The most runs that one pass merges, and the lanes of the warp that cuts them. */
export const MOST_WAYS = 64;

/** Maps the bits of keys, one to one, to signed integers that order as the keys do. */
export interface Coding {
  readonly type: "i32" | "i64";
  /** The largest integer of that type. */
  readonly most: Key;
  /** The bits that count the other way round if the sign is set. */
  readonly magnitude: Key;
  /** Taking it off brings the least key to the least integer, and negative NaNs round to the top. */
  readonly offset: Key;
  /** What lies above is NaN. */
  readonly top: Key;
  /** All bits for a descending sort, else none. */
  readonly flip: Key;
}

/** Each block takes one tile of a line. */
export interface Tiles {
  readonly coding: Coding;
  readonly length: number;
  readonly tileLength: number;
  readonly tilesPerLine: number;
  read(n: number): Key;
}

export interface Sorting extends Tiles {
  /** The longest tile, known at compile time. */
  readonly capacity: number;
  write(n: number, bits: Key): void;
}

/** Each `ways` runs of a line are a group, which becomes one run. */
export interface Runs {
  readonly tilesPerRun: number;
  readonly ways: number;
  /** `cuts[tile][way]` is the first key of that run which goes to this tile or a later one. */
  readonly cuts: KernelRows<"i32", 2>;
}

function wrapped(key: Key): Key {
  return typeof key === "bigint" ? (BigInt.asIntN(64, key) as never) : key | 0;
}

function encoded(coding: Coding, bits: Key): Key {
  return wrapped(withMagnitudeFlipped(bits, coding.magnitude) - coding.offset) ^ coding.flip;
}

function decoded(coding: Coding, key: Key): Key {
  return withMagnitudeFlipped(wrapped((key ^ coding.flip) + coding.offset), coding.magnitude);
}

function isNotANumber({ top, flip }: Coding, key: Key): boolean {
  return (key ^ flip) > top;
}

function inOrder(a: Key, b: Key): [Key, Key] {
  return [lesser(a, b), a < b ? b : a];
}

/** A perfect shuffle: the lanes of two vectors in turn. */
function interleaved({ warp }: Acc, a: Key, b: Key): [Key, Key] {
  const from = (first: number): Key => {
    const source = first + (warp.lane >> 1);
    const [even, odd] = [warp.shfl(a, source), warp.shfl(b, source)];
    return (warp.lane & 1) === 0 ? even : odd;
  };
  return [from(0), from(LANES / 2)];
}

/** Sorts each of two bitonic vectors, by Stone's network: every shuffle brings the next partners into one lane. */
function sortedPair(acc: Acc, a: Key, b: Key): [Key, Key] {
  let pair = interleaved(acc, a, b);
  for (const _ of [8, 4, 2, 1]) pair = interleaved(acc, ...inOrder(...pair));
  return pair;
}

/** Sorts rows whose keys rise and then fall. */
function sortedBitonic(acc: Acc, rows: readonly Key[]): Key[] {
  const [a, c] = inOrder(rows[0], rows[2]);
  const [b, d] = inOrder(rows[1], rows[3]);
  return [...sortedPair(acc, ...inOrder(a, b)), ...sortedPair(acc, ...inOrder(c, d))];
}

/** Batcher's bitonic sort. It numbers the keys by columns, so that most partners share a lane, and transposes at the end. */
function sortedRows(acc: Acc, unsorted: readonly Key[]): Key[] {
  const { warp } = acc;
  let rows = [...unsorted];
  /** Partners' numbers differ in `bits`, and the one with `upper` set takes the larger key. */
  const exchange = (bits: number, upper: number): void => {
    const next = [...rows];
    for (const row of ROWS) {
      const other = rows[row ^ (bits & 3)];
      const [low, high] = inOrder(rows[row], bits > 3 ? warp.shflXor(other, bits >> 2) : other);
      next[row] = (upper > 3 ? warp.lane & (upper >> 2) : row & upper) === 0 ? low : high;
    }
    rows = next;
  };
  for (const half of [1, 2, 4, 8, 16, 32]) {
    exchange(2 * half - 1, half);
    for (const bit of [16, 8, 4, 2, 1]) if (bit < half) exchange(bit, bit);
  }
  for (const _ of [1, 2]) rows = [...interleaved(acc, rows[0], rows[2]), ...interleaved(acc, rows[1], rows[3])];
  return rows;
}

/**
 * Merges the runs from `first` to `middle` and from there to `end`. The lesser of each pair, with the next keys of one
 * run facing those of the other in reverse, are the least of all. It reads and writes up to a step too far.
 */
function mergeTwo(acc: Acc, most: Key, work: KernelRow<"i32">, [first, middle, end]: number[], target: number): void {
  const { warp } = acc;
  let [left, right] = [first, middle];
  for (let done = 0; done < ((end - first) | 0); done = (done + STEP) | 0) {
    const rows = [most, most, most, most];
    let taken = 0;
    const pairUp = (keyAt: (start: number, place: number, end: number) => Key): void => {
      for (const row of ROWS) {
        const place = row * LANES + warp.lane;
        const [a, b] = [keyAt(left, place, middle), keyAt(right, STEP - 1 - place, end)];
        rows[row] = lesser(a, b);
        taken += acc.popcount(warp.ballot(a <= b));
      }
    };
    const inside = (start: number, place: number): Key => work[(start + place) | 0];
    const padded = (start: number, place: number, limit: number): Key => {
      const key = inside(start, place);
      return place < ((limit - start) | 0) ? key : most;
    };
    if (((middle - left) | 0) >= STEP && ((end - right) | 0) >= STEP) pairUp(inside);
    else pairUp(padded);
    // Padding is taken only once all keys that are left equal it.
    left = Math.min((left + taken) | 0, middle);
    right = (right + STEP - taken) | 0;
    const sorted = sortedBitonic(acc, rows);
    for (const row of ROWS) work[(target + done + row * LANES + warp.lane) | 0] = sorted[row];
  }
  acc.syncBlock();
}

/** Two halves, between which the runs go back and forth. */
function workFor(acc: Acc, { coding, capacity }: Sorting): KernelRow<"i32"> {
  return acc.shared(coding.type as "i32", 2 * (capacity + 2 * STEP));
}

/** Merges the runs at the start of `work` into one, and gives where that starts. `startOf(runs)` is their end. */
function mergeAll(acc: Acc, most: Key, work: KernelRow<"i32">, runs: number, startOf: (run: number) => number): number {
  let from = 0;
  for (let width = 1; width < runs; width <<= 1) {
    const to = from ^ (work.length / 2);
    for (let run = 0; run < runs; run = (run + 2 * width) | 0) {
      const border = (n: number): number => (from + startOf(Math.min((run + n * width) | 0, runs))) | 0;
      mergeTwo(acc, most, work, [border(0), border(1), border(2)], (to + startOf(run)) | 0);
    }
    from = to;
  }
  return from;
}

interface Tile {
  readonly lineStart: number;
  /** Its number within its line. */
  readonly number: number;
  readonly first: number;
  readonly count: number;
}

function tileOf(acc: Acc, { length, tileLength, tilesPerLine }: Tiles): Tile {
  const lineStart = Math.imul((acc.blockIdx.x / tilesPerLine) | 0, length);
  const number = (acc.blockIdx.x % tilesPerLine) | 0;
  const start = Math.imul(number, tileLength);
  return { lineStart, number, first: (lineStart + start) | 0, count: Math.min(tileLength, (length - start) | 0) };
}

/** Writes the sorted keys out. NaNs count as equal, so they are first put back in the order in which they came. */
function finish(
  acc: Acc,
  { coding, read, write }: Sorting,
  { first, count }: Tile,
  keys: { readonly work: KernelRow<"i32">; readonly start: number },
  eachSource: (visit: (n: number) => void) => void,
): void {
  const { work, start } = keys;
  const end = (start + count) | 0;
  if (acc.threadIdx.x === 0 && (isNotANumber(coding, work[start]) || isNotANumber(coding, work[(end - 1) | 0]))) {
    let place = start;
    while (!isNotANumber(coding, work[place])) place = (place + 1) | 0;
    eachSource((n) => {
      const key = encoded(coding, read(n));
      if (place >= end || !isNotANumber(coding, key)) return;
      work[place] = key;
      place = (place + 1) | 0;
    });
  }
  acc.syncBlock();
  for (const j of acc.tileElements(count)) write((first + j) | 0, decoded(coding, work[(start + j) | 0]));
}

/** The first pass. It may write where it reads. */
export function sortTiles(acc: Acc, sorting: Sorting): void {
  const { coding, read } = sorting;
  const { most } = coding;
  const { lane } = acc.warp;
  const tile = tileOf(acc, sorting);
  const { first, count } = tile;
  const work = workFor(acc, sorting);
  for (let done = 0; done < count; done = (done + STEP) | 0) {
    const placeOf = (row: number): number => (done + row * LANES + lane) | 0;
    const rows = [most, most, most, most];
    for (const row of ROWS) if (placeOf(row) < count) rows[row] = encoded(coding, read((first + placeOf(row)) | 0));
    const sorted = sortedRows(acc, rows);
    for (const row of ROWS) work[placeOf(row)] = sorted[row];
  }
  acc.syncBlock();
  const runs = ((count + STEP - 1) / STEP) | 0;
  const start = mergeAll(acc, most, work, runs, (run) => Math.min(Math.imul(run, STEP), count));
  finish(acc, sorting, tile, { work, start }, (visit) => {
    for (let j = 0; j < count; j++) visit((first + j) | 0);
  });
}

/** Where a run of the tile's group starts. Those past the end of the line are empty. */
function runStart(pass: Tiles & Runs, { lineStart, number }: Tile, way: number): number {
  const { length, tileLength, tilesPerLine, tilesPerRun, ways } = pass;
  const tiles = (number - ((number % Math.imul(ways, tilesPerRun)) | 0) + Math.imul(way, tilesPerRun)) | 0;
  return (lineStart + (tiles < tilesPerLine ? Math.imul(tiles, tileLength) : length)) | 0;
}

/** Finds the keys that go before each tile, by bisecting the range of their values. Each lane searches one run. */
export function cutRuns(acc: Acc, pass: Tiles & Runs): void {
  const { coding, read, ways, cuts } = pass;
  const { warp } = acc;
  const tile = tileOf(acc, pass);
  const startOf = (way: number): number => runStart(pass, tile, Math.min(way, ways));
  const begin = startOf(warp.lane);
  const wanted = (tile.first - startOf(0)) | 0;
  const keysBefore = (place: number): number => warp.reduce((place - begin) | 0, "add") | 0;
  const keyAt = (n: number): Key => {
    const key = encoded(coding, read(n));
    return isNotANumber(coding, key) ? coding.most ^ coding.flip : key;
  };

  // The keys from `low` to `high` are still open, and have values from `least` to `most`.
  let [low, high] = [begin, startOf(warp.lane + 1)];
  let [least, most] = [wrapped(acc.cast(coding.type, ~coding.most) as Key), wrapped(coding.most)];
  while (least < most && keysBefore(low) < wanted) {
    const pivot = wrapped((least & most) + shifted(least ^ most, 1));
    let place = low;
    for (let end = high; place < end; ) {
      const middle = (place + end) >>> 1;
      if (keyAt(middle | 0) <= pivot) place = (middle + 1) | 0;
      else end = middle | 0;
    }
    // `-~` adds 1 to a number and to a bigint alike.
    if (keysBefore(place) <= wanted) [low, least] = [place, wrapped(-~pivot)];
    else [high, most] = [place, pivot];
  }
  // Of equal keys, those of earlier runs go first.
  const open = (high - low) | 0;
  const missing = (wanted - keysBefore(low) - (warp.scan(open, "add") - open)) | 0;
  cuts[acc.blockIdx.x][warp.lane] = low + acc.math.clamp(missing, 0, open);
}

/** Fetches the tile's share of each run, and merges those. */
export function mergeRuns(acc: Acc, pass: Sorting & Runs): void {
  const { coding, read, tilesPerLine, tilesPerRun, ways, cuts } = pass;
  const tile = tileOf(acc, pass);
  const block = acc.blockIdx.x;
  const next = (tile.number + 1) | 0;
  const endsGroup = next === tilesPerLine || ((next % Math.imul(ways, tilesPerRun)) | 0) === 0;
  const work = workFor(acc, pass);
  const starts = acc.shared("i32", MOST_WAYS + 1);
  const eachShare = (visit: (first: number, count: number) => void): void => {
    for (let way = 0; way < ways; way++) {
      const [first, end] = [cuts[block][way], endsGroup ? runStart(pass, tile, way + 1) : cuts[block + 1][way]];
      visit(first, (end - first) | 0);
    }
  };

  let [runs, filled] = [0, 0];
  if (acc.threadIdx.x === 0) starts[0] = 0;
  eachShare((first, wanted) => {
    // Keys that another queue changes meanwhile no longer match their cuts, and must still stay inside.
    const count = Math.min(wanted, (tile.count - filled) | 0);
    if (count <= 0) return;
    for (const j of acc.tileElements(count)) work[(filled + j) | 0] = encoded(coding, read((first + j) | 0));
    [runs, filled] = [(runs + 1) | 0, (filled + count) | 0];
    if (acc.threadIdx.x === 0) starts[runs] = filled;
  });
  acc.syncBlock();
  const start = mergeAll(acc, coding.most, work, runs, (run) => starts[run]);
  finish(acc, pass, tile, { work, start }, (visit) =>
    eachShare((first, count) => {
      for (let j = 0; j < count; j++) visit((first + j) | 0);
    }),
  );
}
