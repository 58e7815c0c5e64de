// One pass of a radix sort. Keys are unsigned integers here, so every NaN stays as it is and no float arithmetic is needed.
import type { Acc, KernelRow, KernelRows } from "../../language/index.ts";
import { type Block, eachPowerBelow, type Monoid, scanBlock } from "./collectives.ts";

type Key = number | bigint;

/** Each block takes one chunk of one line of the keys. */
export interface Pass {
  readonly size: number;
  readonly length: number;
  readonly chunkLength: number;
  readonly radix: number;
  /** `places[line][digit][chunk]` is first the count of the chunk's keys with that digit, and then where the first goes. */
  readonly places: KernelRows<"i32", 3>;
  digitOf(key: Key): number;
  readKey(n: number): Key;
}

export interface Scatter extends Pass {
  readonly keyType: "u8" | "u16" | "u32" | "u64";
  writeKey(place: number, key: Key): void;
  readonly values: { read(n: number): unknown; write(place: number, value: unknown): void } | undefined;
}

export interface KeyFormat {
  readonly keyBits: number;
  /** For floats, the bits of infinity at the top of an `i32` or an `i64`. Whatever lies above is NaN. */
  readonly infinity: Key | undefined;
}

export interface Digit extends KeyFormat {
  readonly radix: number;
  readonly shift: number;
  /** The bits of the digit that sort the other way round. */
  readonly flip: number;
}

/** For a float, an integer that, read without a sign, orders as it does. An integer keeps its bits. */
function ordered(acc: Acc, { keyBits, infinity }: KeyFormat, key: Key): Key {
  if (typeof key === "bigint") {
    const bits = acc.i64(key);
    if (infinity === undefined) return bits;
    return (bits & 0x7fffffffffffffffn) > infinity ? -1n : bits ^ ((bits >> 63n) | -0x8000000000000000n);
  }
  if (infinity === undefined) return key | 0;
  const bits = key << (32 - keyBits);
  return (bits & 0x7fffffff) > infinity ? -1 : bits ^ ((bits >> 31) | -0x80000000);
}

export function digitReader(acc: Acc, digit: Digit): Pass["digitOf"] {
  const { radix, shift, flip } = digit;
  return (key) => {
    const bits = ordered(acc, digit, key);
    return ((typeof bits === "bigint" ? acc.i32(bits >> BigInt(shift & 63)) : bits >> shift) & (radix - 1)) ^ flip;
  };
}

/** For short lines: each key's place is the count of those that go before it. With `flip`, keys order as signed integers. */
export function sortByCounting(
  acc: Acc,
  lines: Pick<Scatter, "size" | "length" | "readKey" | "writeKey" | "values"> & KeyFormat & { readonly flip: Key },
): void {
  const { size, length, flip, readKey } = lines;
  const rankOf = (n: number): number => (ordered(acc, lines, readKey(n)) as number) ^ (flip as number);
  for (const n of acc.elements(size)) {
    const first = Math.imul((n / length) | 0, length);
    const own = rankOf(n);
    let place = first;
    for (let j = 0; j < length; j++) {
      const other = (first + j) | 0;
      const rank = rankOf(other);
      if (rank < own || (rank === own && other < n)) place = (place + 1) | 0;
    }
    put(lines, place, readKey(n), n);
  }
}

interface Chunk {
  readonly begin: number;
  readonly length: number;
  /** Its entry for each digit. */
  readonly places: KernelRow<"i32">;
}

function chunkOf(acc: Acc, { length, chunkLength, places }: Pass): Chunk {
  const chunks = places.shape[2];
  const [line, chunk] = [(acc.blockIdx.x / chunks) | 0, (acc.blockIdx.x % chunks) | 0];
  const start = Math.imul(chunk, chunkLength);
  return {
    begin: (Math.imul(line, length) + start) | 0,
    length: Math.min(chunkLength, (length - start) | 0),
    places: places[line].select(1, chunk),
  };
}

/** Moves element `n`. Keys that another queue changes meanwhile no longer match their counts, and must still stay inside. */
function put(
  { size, writeKey, values }: Pick<Scatter, "size" | "writeKey" | "values">,
  place: number,
  key: Key,
  n: number,
): void {
  if (place >>> 0 >= size >>> 0) return;
  writeKey(place, key);
  if (values) values.write(place, values.read(n));
}

const BATCH = 64;

/** For a processor: a warp finds the digits of a batch of keys, and then one thread counts those on from `tallies`. */
function inTurn(
  acc: Acc,
  pass: Pass,
  tallies: Record<number, number>,
  visit: (tally: number, n: number) => void,
): void {
  const { begin, length } = chunkOf(acc, pass);
  const digits = acc.shared("i32", BATCH);
  for (let done = 0; done < length; done += BATCH) {
    const first = begin + done;
    const count = Math.min(BATCH, length - done);
    for (const j of acc.tileElements(count)) digits[j] = pass.digitOf(pass.readKey(first + j));
    acc.syncBlock();
    if (acc.threadIdx.x === 0) {
      let j = 0;
      for (; j < count - 3; j += 4) for (const k of [0, 1, 2, 3]) visit(tallies[digits[j + k]]++, first + j + k);
      for (; j < count; j++) visit(tallies[digits[j]]++, first + j);
    }
    acc.syncBlock();
  }
}

export function countInTurn(acc: Acc, pass: Pass): void {
  const { radix } = pass;
  const { places } = chunkOf(acc, pass);
  const tallies = acc.shared("i32", radix);
  for (const digit of acc.tileElements(radix)) tallies[digit] = 0;
  inTurn(acc, pass, tallies, () => {});
  for (const digit of acc.tileElements(radix)) places[digit] = tallies[digit];
}

export function scatterInTurn(acc: Acc, pass: Scatter): void {
  const { places } = chunkOf(acc, pass);
  const tallies = acc.shared("i32", pass.radix);
  for (const digit of acc.tileElements(pass.radix)) tallies[digit] = places[digit];
  inTurn(acc, pass, tallies, (place, n) => put(pass, place, pass.readKey(n), n));
}

export function countTogether(acc: Acc, pass: Pass): void {
  const { radix, digitOf, readKey } = pass;
  const { places, begin, length } = chunkOf(acc, pass);
  const [thread, threads] = [acc.threadIdx.x, acc.blockDim.x];
  const counts = acc.shared("i32", radix);
  for (const digit of acc.tileElements(radix)) counts[digit] = 0;
  acc.syncBlock();
  const tally = (key: Key): number => acc.atomicAdd(counts, digitOf(key), 1);
  let done = 0;
  // Loads that stand together wait for memory together.
  for (; done <= length - 4 * threads; done += 4 * threads) {
    const at = (k: number): Key => readKey(begin + done + k * threads + thread);
    for (const key of [at(0), at(1), at(2), at(3)]) tally(key);
  }
  for (let j = done + thread; j < length; j += threads) tally(readKey(begin + j));
  acc.syncBlock();
  for (const digit of acc.tileElements(radix)) places[digit] = counts[digit];
}

/** The most keys of a tile that one thread holds. */
export const MOST_STEPS = 16;

function registers<V>(v: V): V[] {
  return [v, v, v, v, v, v, v, v, v, v, v, v, v, v, v, v];
}

/** Each step is a literal, so that the arrays of a thread stay in registers. */
function eachStep(steps: number, visit: (k: number) => void): void {
  for (const half of [0, 8]) for (const k of [0, 1, 2, 3, 4, 5, 6, 7]) if (half + k < steps) visit(half + k);
}

/** Gives a function that counts each lane's digit on from the warp's row of `counts`, in the order of the lanes. */
function ranking(acc: Acc, block: Block, radix: number, counts: KernelRows<"i32", 2>): (digit: number) => number {
  const { warp } = acc;
  // A mask of more than 32 lanes is a bigint, which has the same operators.
  const mask = (bits: Key): number => acc.cast(block.warpSize > 32 ? "i64" : "i32", bits) as number;
  const below = (lane: number): number =>
    block.warpSize > 32 ? mask(BigInt.asUintN(64, (1n << BigInt(lane)) - 1n)) : lane < 32 ? ~(-1 << lane) : -1;
  const lanesBelow = below(warp.lane);
  return (digit) => {
    let peers = below(block.warpSize);
    eachPowerBelow(radix, (bit) => {
      const isSet = (digit & bit) !== 0;
      const votes = mask(warp.ballot(isSet));
      peers &= isSet ? votes : ~votes;
    });
    const earlier = counts[warp.index][digit];
    const rank = acc.popcount(peers & lanesBelow);
    warp.sync();
    if (rank === 0) counts[warp.index][digit] = earlier + acc.popcount(peers);
    warp.sync();
    return earlier + rank;
  };
}

/**
 * Sorts a tile at a time in shared memory, so that neighbouring threads write neighbouring keys. Each warp ranks a run
 * of the tile, and thread `d` keeps the books for digit `d`.
 */
export function scatterByTiles(acc: Acc, pass: Scatter & { readonly block: Block; readonly steps: number }): void {
  const { radix, keyType, values, block, steps, digitOf, readKey } = pass;
  const { threads, warps, warpSize } = block;
  const { places, begin, length } = chunkOf(acc, pass);
  const { warp } = acc;
  const thread = acc.threadIdx.x;
  const sum: Monoid<number> = { type: "i32", neutral: 0, start: 0, operation: "add", combine: (a, b) => (a + b) | 0 };
  const tileLength = steps * threads;
  const counts = acc.shared("i32", [warps, radix]);
  const shifts = acc.shared("i32", radix);
  const sorted = acc.shared(keyType, tileLength);
  const origins = acc.shared("u16", tileLength);
  const rankInWarp = ranking(acc, block, radix, counts);

  let next = thread < radix ? places[thread] : 0;
  for (let done = 0, first = begin; done < length; done += tileLength, first = (first + tileLength) | 0) {
    const count = Math.min(tileLength, length - done);
    const run = warp.index * steps * warpSize + warp.lane;
    // Each step compares a literal, where an index of its own would be kept in a register from tile to tile.
    const has = (k: number): boolean => k * warpSize < count - run;
    const keys = registers<Key>(acc.cast(keyType, 0));
    // A key's rank in its warp and its digit share a register.
    const ranked = registers(0);
    eachStep(steps, (k) => {
      if (has(k)) keys[k] = readKey((first + run + k * warpSize) | 0);
    });
    for (let digit = warp.lane; digit < radix; digit += warpSize) counts[warp.index][digit] = 0;
    warp.sync();
    // What lies past the end ranks behind all keys, and so needs no test until they are written out.
    eachStep(steps, (k) => {
      const digit = has(k) ? digitOf(keys[k]) : radix - 1;
      ranked[k] = (rankInWarp(digit) << 16) | digit;
    });
    acc.syncBlock();

    let total = 0;
    if (thread < radix) for (let other = 0; other < warps; other++) total = (total + counts[other][thread]) | 0;
    let start = scanBlock(acc, block, sum, total) | 0;
    if (thread < radix) {
      shifts[thread] = next - start;
      next = (next + total) | 0;
      for (let other = 0; other < warps; other++) {
        const counted = counts[other][thread];
        counts[other][thread] = start;
        start = (start + counted) | 0;
      }
    }
    acc.syncBlock();

    eachStep(steps, (k) => {
      const place = counts[warp.index][ranked[k] & 0xffff] + (ranked[k] >> 16);
      sorted[place] = keys[k];
      if (values) origins[place] = run + k * warpSize;
    });
    acc.syncBlock();
    eachStep(steps, (k) => {
      if (k * threads >= count - thread) return;
      const j = k * threads + thread;
      const key = sorted[j];
      put(pass, shifts[digitOf(key)] + j, key, values ? (first + origins[j]) | 0 : 0);
    });
  }
}
