// How a tile of a single-pass scan learns what came before it. Each tile publishes its own total as soon as it has it,
// and then the total of all up to its end. A tile combines totals of the first kind back to one of the second.
import type { Queue, View } from "../runtime/api.ts";
import type { StridedView } from "../runtime/view.ts";
import type { GeneratedKernel } from "./generated-kernel.ts";
import type { Monoid } from "./monoid.ts";
import type { TakeScratch } from "./scratch.ts";
import { strategyFor } from "./strategy.ts";

/** A state and a 32-bit total fit in one atomic word, which then needs no fences. */
const PACKED = `
  const publish = (tile, state, total) => {
    acc.atomicStore(states, tile, (acc.u64((blank + state) >>> 0) << 32n) | acc.u64(acc.bitcast("u32", total)));
  };
  const poll = (tile) => {
    const word = acc.atomicLoad(states, tile);
    return { state: (acc.i32(word >> 32n) - blank) | 0, total: acc.bitcast(Held, acc.u32(word)) };
  };
  const fetch = (tile, seen) => seen.total;`;

const FENCED = `
  const publish = (tile, state, total) => {
    published[tile][state - 1] = total;
    acc.fence("device");
    acc.atomicStore(states, tile, blank + state);
  };
  const poll = (tile) => ({ state: (acc.atomicLoad(states, tile) - blank) | 0, total: neutral });
  const fetch = (tile, seen) => {
    acc.fence("device");
    return published[tile][seen.state - 1];
  };`;

/** Defines `lookBack(tile, initial)` for a whole warp, whose first lane gets the result. */
const LOOK_BACK = `
  const lookBack = (tile, initial) => {
    let before = neutral;
    for (let end = tile; ; end -= LANES) {
      const other = end - LANES + lane;
      let seen = { state: COMPLETE, total: initial };
      do {
        if (other >= 0) seen = poll(other);
      } while (warp.any(seen.state === 0));
      const complete = warp.ballot(seen.state === COMPLETE);
      let total = neutral;
      if (lane >= 63 - acc.clz(complete)) total = other >= 0 ? fetch(other, seen) : initial;
      total = reduceWarp(total);
      if (lane === 0) before = combine(total, before);
      if (complete !== 0n) return before;
    }
  };`;

/** What the tiles of one launch tell each other. */
export interface Board {
  /**
   * What every word of the states starts as. After a failure, a queue may skip the fill and still run the launch. With
   * another blank each time, its blocks then find that they have no tile, and do not wait for ever.
   */
  readonly blank: number;
  /** One for each tile, and then the count of tiles that have started. */
  readonly states: StridedView;
  /** Two totals for each tile, unless they are in the states. */
  readonly published?: StridedView;
}

/** The golden ratio of 2^32, whose multiples stay far apart. */
const BLANK_STEP = 0x9e3779b9;

let lastBlank = 0;

export function emptyBoard(queue: Queue, { held }: Monoid, tiles: number, take: TakeScratch): Board {
  const packs = (held === "i32" || held === "u32" || held === "f32") && strategyFor(queue).features.has("atomic64");
  const states = take(packs ? "u64" : "i32", [tiles + 1]);
  lastBlank = (lastBlank + BLANK_STEP) | 0;
  const word = packs ? BigInt(lastBlank >>> 0) * 0x100000001n : lastBlank;
  // A lone tile reads nothing from it.
  if (tiles > 1) queue.fill(states as unknown as View<"u64" | "i32">, word);
  return { blank: lastBlank, states, published: packs ? undefined : take(held, [tiles, 2]) };
}

/** Defines `takeTile`, `publish` with its states `OWN` and `COMPLETE`, and `lookBack`. */
export const lookBackText = (kernel: GeneratedKernel, { blank, states, published }: Board): string => `
${kernel.integers({ blank })}
  const OWN = 1, COMPLETE = 2;
  const states = ${kernel.view(states, true)}${published ? `, published = ${kernel.view(published, true)}` : ""};
  // Tiles go out in the order in which blocks start, so a block waits only for blocks that are running.
  const takeTile = () => {
    const ticket = acc.shared("i32", 1), tiles = states.length - 1;
    if (thread === 0) ticket[0] = tiles > 1 ? acc.i32(acc.atomicAdd(states, tiles, acc.cast(states.type, 1))) - blank : 0;
    acc.syncBlock();
    return ticket[0];
  };${published ? FENCED : PACKED}${LOOK_BACK}`;
