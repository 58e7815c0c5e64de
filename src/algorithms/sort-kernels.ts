// The kernels of one pass of a radix sort. Each block takes the `length` keys from `begin` on, and `places[digit][block]`
// is first the count of its keys with that digit, and then where the first of them goes.
import { blockText, powersBelow, scanBlockText } from "./collectives.ts";
import type { Block } from "./strategy.ts";

export const COUNT_TOGETHER = `
  const thread = acc.threadIdx.x, threads = acc.blockDim.x;
  const counts = acc.shared("i32", RADIX);
  for (const digit of acc.tileElements(RADIX)) counts[digit] = 0;
  acc.syncBlock();
  const tally = (key) => acc.atomicAdd(counts, digitOf(key), 1);
  let done = 0;
  // Loads that stand together wait for memory together.
  for (; done <= length - 4 * threads; done += 4 * threads) {
    const at = (k) => readKey(begin + done + k * threads + thread);
    for (const key of [at(0), at(1), at(2), at(3)]) tally(key);
  }
  for (let j = done + thread; j < length; j += threads) tally(readKey(begin + j));
  acc.syncBlock();
  for (const digit of acc.tileElements(RADIX)) places[digit][block] = counts[digit];`;

/** For a processor, where a warp finds the digits of a batch of keys, and then one thread goes through those. */
const IN_TURN = `
  const BATCH = 64, digits = acc.shared("i32", BATCH), tallies = acc.shared("i32", RADIX);
  const inTurn = (visit) => {
    for (let done = 0; done < length; done += BATCH) {
      const first = begin + done, count = Math.min(BATCH, length - done);
      for (const j of acc.tileElements(count)) digits[j] = digitOf(readKey(first + j));
      acc.syncBlock();
      if (acc.threadIdx.x === 0) {
        let j = 0;
        for (; j < count - 3; j += 4) for (const k of [0, 1, 2, 3]) visit(tallies[digits[j + k]]++, first + j + k);
        for (; j < count; j++) visit(tallies[digits[j]]++, first + j);
      }
      acc.syncBlock();
    }
  };`;

export const COUNT_IN_TURN = `${IN_TURN}
  for (const digit of acc.tileElements(RADIX)) tallies[digit] = 0;
  inTurn(() => {});
  for (const digit of acc.tileElements(RADIX)) places[digit][block] = tallies[digit];`;

export const SCATTER_IN_TURN = `${IN_TURN}
  for (const digit of acc.tileElements(RADIX)) tallies[digit] = places[digit][block];
  inTurn((place, n) => put(place, readKey(n), n));`;

/**
 * Sorts a tile at a time in shared memory, so that neighbouring threads write neighbouring keys. Each warp ranks a run
 * of the tile, and thread `d` keeps the books for digit `d`.
 */
export function scatterByTiles(block: Block, steps: number, radix: number): string {
  const word = block.warpSize > 32 ? "u64" : "u32";
  const eachStep = Array.from({ length: steps }, (_, k) => `visit(${k});`).join(" ");
  return `${blockText(block)}
  const Held = "i32", neutral = 0, combine = (a, b) => a + b;${scanBlockText(block, "add")}
  const STEPS = ${steps}, TILE = STEPS * THREADS;
  // Written out, so that the arrays of a thread stay in registers.
  const eachStep = (visit) => { ${eachStep} };
  const counts = acc.shared("i32", [WARPS, RADIX]), shifts = acc.shared("i32", RADIX);
  const sorted = acc.shared(Key, TILE), origins = acc.shared("u16", TILE);
  const lanesBelow = acc.${word}((1n << BigInt(lane)) - 1n), allLanes = acc.${word}(${2n ** BigInt(block.warpSize) - 1n}n);
  const rankInWarp = (digit) => {
    let peers = allLanes;
    for (const bit of ${powersBelow(radix)}) {
      const isSet = (digit & bit) !== 0, votes = acc.${word}(warp.ballot(isSet));
      peers = acc.${word}(peers & (isSet ? votes : acc.${word}(~votes)));
    }
    const earlier = counts[warp.index][digit], rank = acc.popcount(peers & lanesBelow);
    warp.sync();
    if (rank === 0) counts[warp.index][digit] = earlier + acc.popcount(peers);
    warp.sync();
    return earlier + rank;
  };

  let next = thread < RADIX ? places[thread][block] : 0;
  for (let done = 0; done < length; done += TILE) {
    const first = begin + done, count = Math.min(TILE, length - done);
    const own = (k) => (warp.index * STEPS + k) * LANES + lane;
    const keys = [${Array(steps).fill("acc.cast(Key, 0)").join(", ")}], ranks = [${Array(steps).fill(0).join(", ")}];
    eachStep((k) => {
      if (own(k) < count) keys[k] = readKey(first + own(k));
    });
    for (let digit = lane; digit < RADIX; digit += LANES) counts[warp.index][digit] = 0;
    warp.sync();
    // What lies past the end ranks behind all keys.
    eachStep((k) => {
      ranks[k] = rankInWarp(own(k) < count ? digitOf(keys[k]) : RADIX - 1);
    });
    acc.syncBlock();

    let total = 0;
    if (thread < RADIX) for (let other = 0; other < WARPS; other++) total += counts[other][thread];
    let start = scanBlock(total);
    if (thread < RADIX) {
      shifts[thread] = next - start;
      next += total;
      for (let other = 0; other < WARPS; other++) {
        const counted = counts[other][thread];
        counts[other][thread] = start;
        start += counted;
      }
    }
    acc.syncBlock();

    eachStep((k) => {
      if (own(k) >= count) return;
      const place = counts[warp.index][digitOf(keys[k])] + ranks[k];
      sorted[place] = keys[k];
      if (HAS_VALUES) origins[place] = own(k);
    });
    acc.syncBlock();
    eachStep((k) => {
      const j = k * THREADS + thread;
      if (j >= count) return;
      const key = sorted[j];
      put(shifts[digitOf(key)] + j, key, HAS_VALUES ? first + origins[j] : 0);
    });
  }`;
}
