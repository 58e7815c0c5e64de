// One pass of topK, which leaves the k best of each chunk of each row, best first. The best is the least key, and of
// equal keys the earliest. Once k are known, most others fail one comparison with the worst of them.
import type { Acc } from "../../language/index.ts";
import type { Block } from "./collectives.ts";
import { type Key, lesser, withMagnitudeFlipped } from "./keys.ts";
import { quotient, repeat, tabulate } from "./matrices.ts";

export interface Order {
  /** That of the values, once they are loaded. */
  readonly type: "i32" | "u32" | "i64" | "u64" | "f32" | "f64" | "bool";
  /** All bits if the largest value is the best, else none. */
  readonly flip: Key;
}

export interface Selection {
  readonly keyType: "i32" | "i64";
  readonly k: number;
  readonly rows: number;
  readonly length: number;
  readonly chunks: number;
  /** The last chunk also takes what is left over, so that each has k keys. */
  readonly chunkLength: number;
  read(row: number, along: number): Key;
  write(n: number, key: Key, row: number, along: number): void;
}

/** The place of an entry that holds no key yet. */
const NOWHERE = 0x7fffffff;

function mostOf(keyType: string): Key {
  return keyType === "i64" ? (0x7fffffffffffffffn as never) : 0x7fffffff;
}

/** Turns the bits of a value into a signed integer that orders as it does, and back. */
function reordered(type: Order["type"], bits: Key): Key {
  const most = mostOf(typeof bits === "bigint" ? "i64" : "i32");
  if (type === "u32" || type === "u64") return bits ^ ~most;
  return type === "f32" || type === "f64" ? withMagnitudeFlipped(bits, most) : bits;
}

export function keyOf(acc: Acc, { type, flip }: Order, value: number): Key {
  const keyType = (typeof flip === "bigint" ? "i64" : "i32") as "i32";
  if (type !== "f32" && type !== "f64") return reordered(type, acc.cast(keyType, acc.cast(type, value))) ^ flip;
  const key = reordered(type, acc.bitcast(keyType, acc.cast(type, value)));
  return (Number.isNaN(value) ? mostOf(keyType) : key) ^ flip;
}

export function valueFrom(acc: Acc, { type, flip }: Order, key: Key): unknown {
  const bits = reordered(type, key ^ flip);
  return type === "bool" ? bits !== 0 : acc.bitcast(type, acc.cast(typeof flip === "bigint" ? "i64" : "i32", bits));
}

interface Entry {
  readonly key: Key;
  readonly place: number;
}

function isBetter(a: Entry, b: Entry): boolean {
  return a.key < b.key || (a.key === b.key && a.place < b.place);
}

interface Entries {
  get(slot: number): Entry;
  set(slot: number, entry: Entry): void;
}

function sharedEntries(acc: Acc, keyType: string, capacity: number): Entries {
  const keys = acc.shared(keyType as "i32", capacity);
  const places = acc.shared("i32", capacity);
  return {
    get: (slot) => ({ key: keys[slot], place: places[slot] }),
    set(slot, { key, place }) {
      keys[slot] = key;
      places[slot] = place;
    },
  };
}

interface Chunk {
  readonly first: number;
  readonly end: number;
  read(along: number): Key;
  write(slot: number, entry: Entry): void;
}

function eachChunk(acc: Acc, selection: Selection, visit: (chunk: Chunk) => void): void {
  const { k, rows, length, chunks, chunkLength, read, write } = selection;
  for (const [row, chunk] of acc.tiles([rows, chunks])) {
    const first = Math.imul(chunk, chunkLength);
    const results = Math.imul(Math.imul(row, chunks) + chunk, k);
    visit({
      first,
      end: chunk === chunks - 1 ? length : (first + chunkLength) | 0,
      read: (along) => read(row, along),
      write: (slot, { key, place }) => write((results + slot) | 0, key, row, place),
    });
    acc.syncBlock();
  }
}

/** The best keys so far, for one warp. They come in the order of their places. */
interface Best {
  /** The worst of them, once there are k. */
  limit(): Key;
  offer(entry: Entry): void;
  finish(chunk: Chunk): void;
}

/** The most vectors of a list. */
export const MOST_VECTORS = 8;
/** The keys that a thread loads before it compares any. */
export const MOST_LOADS = 4;

/** A sorted list with an entry in each lane of some vectors, of which it uses the last k. Inserting takes no branch. */
function listInLanes({ warp }: Acc, { keyType, k }: Selection, warpSize: number, vectors: number): Best {
  const most = mostOf(keyType);
  const slotIn = (vector: number): number => (vector * warpSize + warp.lane + k - vectors * warpSize) | 0;
  const keys = tabulate(vectors, (vector) => (slotIn(vector) < 0 ? ~most : most));
  const places = tabulate<number>(vectors, (vector) => (slotIn(vector) < 0 ? 0 : NOWHERE));
  // From the last, as each takes an entry from the one before it.
  const eachVector = (visit: (vector: number) => void): void => repeat(vectors, (n) => visit(vectors - 1 - n));
  return {
    limit: () => warp.shfl(keys[vectors - 1], warpSize - 1),
    offer(entry) {
      const givesWay = ({ key, place }: Entry): boolean => entry.key < key || place === NOWHERE;
      eachVector((vector) => {
        const before = (values: number[], first: number): number => {
          const inside = warp.shflUp(values[vector], 1);
          const outside = vector > 0 ? warp.shfl(values[vector - 1], warpSize - 1) : first;
          return warp.lane > 0 ? inside : outside;
        };
        const previous = { key: before(keys, ~most), place: before(places, 0) };
        const [shifts, changes] = [givesWay(previous), givesWay({ key: keys[vector], place: places[vector] })];
        keys[vector] = shifts ? previous.key : changes ? entry.key : keys[vector];
        places[vector] = shifts ? previous.place : changes ? entry.place : places[vector];
      });
    },
    finish: ({ write }) =>
      eachVector((vector) => {
        if (slotIn(vector) >= 0) write(slotIn(vector), { key: keys[vector], place: places[vector] });
      }),
  };
}

/** A binary heap with the worst on top, which one thread keeps. */
function heapOf(acc: Acc, { keyType, k }: Selection, capacity: number): Best {
  const { get, set } = sharedEntries(acc, keyType, capacity);
  const alone = (work: () => void): void => {
    acc.warp.sync();
    if (acc.threadIdx.x === 0) work();
    acc.warp.sync();
  };
  const replaceTop = (entry: Entry, size: number): void => {
    let slot = 0;
    for (let left = 1; left < size; left = (2 * slot + 1) | 0) {
      const right = Math.min((left + 1) | 0, (size - 1) | 0);
      const worse = isBetter(get(left), get(right)) ? right : left;
      if (!isBetter(entry, get(worse))) break;
      set(slot, get(worse));
      slot = worse;
    }
    set(slot, entry);
  };
  for (const slot of acc.tileElements(k)) set(slot, { key: mostOf(keyType), place: NOWHERE });
  acc.warp.sync();
  return {
    limit: () => get(0).key,
    offer: (entry) =>
      alone(() => {
        if (isBetter(entry, get(0))) replaceTop(entry, k);
      }),
    finish({ write }) {
      alone(() => {
        for (let size = (k - 1) | 0; size > 0; size--) {
          const last = get(size);
          set(size, get(0));
          replaceTop(last, size);
        }
      });
      for (const slot of acc.tileElements(k)) write(slot, get(slot));
    },
  };
}

/** For a processor. It keeps a list of so many `vectors` or, if there are none, a heap with room for `capacity`. */
export function selectByWarps(
  acc: Acc,
  selection: Selection & { readonly block: Block; readonly vectors: number; readonly capacity: number },
): void {
  const { keyType, k, block, vectors, capacity } = selection;
  const { warpSize } = block;
  const { warp } = acc;
  const batch = acc.shared(keyType as "i32", MOST_LOADS * warpSize);
  eachChunk(acc, selection, (chunk) => {
    const { first, end, read } = chunk;
    const best = vectors > 0 ? listInLanes(acc, selection, warpSize, vectors) : heapOf(acc, selection, capacity);
    let limit = best.limit();
    for (let left = (end - first) | 0; left > 0; left = (left - batch.length) | 0) {
      const start = (end - left) | 0;
      // The first k get in whatever they are.
      const free = (k - (start - first)) | 0;
      const keys = tabulate(MOST_LOADS, () => limit);
      const eachOwn = (visit: (n: number, j: number) => void): void =>
        repeat(MOST_LOADS, (n) => visit(n, n * warpSize + warp.lane));
      const load = (n: number, j: number): void => {
        keys[n] = read((start + j) | 0);
      };
      if (left >= batch.length) eachOwn(load);
      else eachOwn((n, j) => j < left && load(n, j));
      if (!warp.any(lesser(lesser(keys[0], keys[1]), lesser(keys[2], keys[3])) < limit) && free <= 0) continue;

      eachOwn((n, j) => {
        batch[j] = keys[n];
      });
      warp.sync();
      for (let done = 0; done < batch.length; done += warpSize) {
        const own = done + warp.lane;
        for (let votes = warp.ballot(batch[own] < limit || own < free); votes !== 0n; votes &= votes - 1n) {
          const j = done + acc.ffs(votes) - 1;
          best.offer({ key: batch[j], place: (start + j) | 0 });
        }
        limit = best.limit();
      }
      warp.sync();
    }
    best.finish(chunk);
  });
}

/** A bitonic sort by the whole block. Every exchange puts the better first, so it needs no padding. */
function sortTogether(acc: Acc, { get, set }: Entries, count: number): void {
  // Runs of `half` are merged by exchanges at each distance `bit` from there down.
  for (let [half, bit] = [1, 1]; half < count; [half, bit] = bit > 1 ? [half, bit >> 1] : [half << 1, half << 1]) {
    const lowOf = (pair: number): number => (pair + (pair & -bit)) | 0;
    for (let pair = acc.threadIdx.x; lowOf(pair) < count; pair = (pair + acc.blockDim.x) | 0) {
      const low = lowOf(pair);
      const high = low ^ (bit === half ? 2 * half - 1 : bit);
      if (high >= count) continue;
      const [a, b] = [get(low), get(high)];
      if (!isBetter(b, a)) continue;
      set(low, b);
      set(high, a);
    }
    acc.syncBlock();
  }
}

/** For a GPU. Threads add what passes to a buffer, and sort that to find the next limit. k and a batch must fit in it. */
export function selectByBlocks(
  acc: Acc,
  selection: Selection & { readonly steps: number; readonly capacity: number },
): void {
  const { keyType, k, steps, capacity } = selection;
  const [thread, threads] = [acc.threadIdx.x, acc.blockDim.x];
  const buffer = sharedEntries(acc, keyType, capacity);
  const filled = acc.shared("i32", 1);
  const batch = steps * threads;
  eachChunk(acc, selection, ({ first, end, read, write }) => {
    let [limit, hasLimit] = [mostOf(keyType), false];
    if (thread === 0) filled[0] = 0;
    for (let left = (end - first) | 0; left > 0; left = (left - batch) | 0) {
      const keys = tabulate(steps, () => limit);
      const eachOwn = (visit: (n: number, place: number) => void): void =>
        repeat(steps, (n) => {
          if (n * threads + thread < left) visit(n, (end - left + n * threads + thread) | 0);
        });
      eachOwn((n, place) => {
        keys[n] = read(place);
      });
      acc.syncBlock();
      eachOwn((n, place) => {
        if (!hasLimit || keys[n] < limit) buffer.set(acc.atomicAdd(filled, 0, 1), { key: keys[n], place });
      });
      acc.syncBlock();
      const count = filled[0];
      if (left > batch && count <= Math.min((2 * k + threads) | 0, capacity - batch)) continue;
      acc.syncBlock();
      sortTogether(acc, buffer, count);
      if (thread === 0) filled[0] = k;
      [limit, hasLimit] = [buffer.get((k - 1) | 0).key, true];
    }
    for (const slot of acc.tileElements(k)) write(slot, buffer.get(slot));
  });
}

/** Passes on the first k keys of each row as they are: all of them before a sort, and the best after it. */
export function takeFirst(acc: Acc, { k, rows, read, write }: Selection): void {
  for (const n of acc.elements(Math.imul(rows, k))) {
    const [row, along] = [quotient(n, k), (n % k) | 0];
    write(n, read(row, along), row, along);
  }
}
