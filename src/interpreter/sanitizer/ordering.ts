import { DeviceError } from "../../core/errors.ts";
import { advance, type Clock, join, timeOf } from "./clock.ts";

const LAST_TIME = 2 ** 32 - 1;

/** What the atomic writes to one cell have released, to all threads and to those of one block. */
export interface Released {
  readonly toDevice: Clock;
  readonly toBlock: Clock;
  readonly block: number;
}

/**
 * Knows which earlier accesses a thread is sure to come after on every device.
 *
 * One time runs through the launch, and moves on at each new block, barrier and fence. A thread comes after its own
 * accesses and those of its block before the last barrier. Only kernels with fences or `warp.sync()` need more, and
 * for them each thread has a clock of the accesses that it knows of: a key for each thread and one for each block.
 */
export class Ordering {
  /** Never 0 in a block. */
  now = 0;
  blockStart = 0;
  private lastBarrier = 0;
  private block = 0;
  private keyStride = 1;
  /** The blocks, and their times, that did not start right after their predecessor did. */
  private starts: { readonly block: number; readonly time: number }[] = [];
  private hasClocks = false;
  private readonly known: Clock[];
  /** What each thread's next atomic write passes on, having been fenced. */
  private readonly fencedToBlock: Clock[];
  private readonly fencedToDevice: Clock[];
  private readonly allClocks: readonly Clock[][];

  constructor(blockSize: number) {
    this.allClocks = [0, 1, 2].map(() => Array(blockSize).fill(undefined));
    [this.known, this.fencedToBlock, this.fencedToDevice] = this.allClocks;
  }

  startLaunch(blocks: number): void {
    this.keyStride = 2 ** Math.ceil(Math.log2(blocks));
    this.now = 0;
    this.blockStart = 0;
    this.starts = [{ block: 0, time: 1 }];
  }

  startBlock(block: number): void {
    this.tick();
    if (this.now !== this.blockStart + 1) this.starts.push({ block, time: this.now });
    this.block = block;
    this.blockStart = this.now;
    this.lastBarrier = this.now;
    if (this.hasClocks) for (const clocks of this.allClocks) clocks.fill(undefined);
    this.hasClocks = false;
  }

  /** The block that ran at that time. */
  blockAt(time: number): number {
    if (time >= this.blockStart) return this.block;
    const { starts } = this;
    let low = 0;
    for (let high = starts.length; high - low > 1; ) {
      const middle = (low + high) >>> 1;
      if (starts[middle].time <= time) low = middle;
      else high = middle;
    }
    const end = starts[low + 1]?.block ?? this.block;
    return Math.min(starts[low].block + time - starts[low].time, end - 1);
  }

  /** Whether what `earlier` did at `time` comes before what `thread`, of the running block, does now. */
  precedes(time: number, earlier: number, thread: number): boolean {
    if (time >= this.blockStart && (earlier === thread || time < this.lastBarrier)) return true;
    if (!this.hasClocks) return false;
    const clock = this.known[thread];
    if (!clock) return false;
    const block = this.blockAt(time);
    return time < timeOf(clock, block) || time < timeOf(clock, this.threadKey(block, earlier));
  }

  barrier(): void {
    this.tick();
    this.lastBarrier = this.now;
    if (this.hasClocks) for (const clocks of this.allClocks) clocks.fill(clocks.reduce(join));
  }

  /** `warp.sync()`, among the active lanes of one warp. */
  meet(threads: Int32Array): void {
    this.tick();
    this.hasClocks = true;
    for (const clocks of this.allClocks) {
      let common: Clock;
      for (const thread of threads) common = join(common, clocks[thread]);
      if (clocks === this.known) for (const thread of threads) common = this.withOwn(common, thread);
      for (const thread of threads) clocks[thread] = common;
    }
  }

  fence(threads: Int32Array, scope: "block" | "device"): void {
    this.tick();
    this.hasClocks = true;
    const fenced = scope === "device" ? this.fencedToDevice : this.fencedToBlock;
    const ofBlock = advance(undefined, this.block, this.lastBarrier);
    for (const thread of threads) {
      fenced[thread] = this.withOwn(join(join(this.known[thread], ofBlock), fenced[thread]), thread);
    }
  }

  /** An atomic read of a cell. */
  acquire(thread: number, { toDevice, toBlock, block }: Released): void {
    this.hasClocks = true;
    this.known[thread] = join(join(toDevice, this.known[thread]), block === this.block ? toBlock : undefined);
  }

  /** An atomic write. `before` is what the cell released until now, if the write builds on its old value. */
  release(thread: number, before: Released | undefined): Released | undefined {
    const [toDevice, toBlock] = [this.fencedToDevice[thread], this.fencedToBlock[thread]];
    if (!toDevice && !toBlock) return before;
    return {
      toDevice: join(before?.toDevice, toDevice),
      toBlock: join(before?.block === this.block ? before.toBlock : undefined, toBlock),
      block: this.block,
    };
  }

  /** A block's own key is its index. Those of its threads end in the same bits, which keeps them in one subtree. */
  private threadKey(block: number, thread: number): number {
    return block + (thread + 1) * this.keyStride;
  }

  private withOwn(clock: Clock, thread: number): Clock {
    return advance(clock, this.threadKey(this.block, thread), this.now);
  }

  private tick(): void {
    if (this.now++ < LAST_TIME) return;
    throw new DeviceError(
      "launch-too-long",
      `The debug device follows at most ${LAST_TIME} blocks, barriers and fences in one launch. Use a smaller input.`,
    );
  }
}
