/**
 * One native stream, fed so that no call on it ever blocks. The driver would make its caller wait once about a thousand
 * commands are pending, and for every copy of pageable memory. So work is a generator that yields wherever it has to
 * wait, and is resumed as the events before it end.
 */
import type { MemoryKind } from "../../runtime/api.ts";
import { blockUntil, type Polled, type Poller } from "../native/poller.ts";
import type { Block } from "./block-pool.ts";
import type { Busy, Gpu } from "./gpu.ts";
import type { Allocator } from "./memory.ts";

export type Work<Result = void> = Generator<undefined, Result, undefined>;

const MOST_COMMANDS = 512;
const MOST_SCRATCH_BYTES = 2 ** 24;

export interface Checkpoint {
  /** Missing on a lost device, and once it has been passed. */
  event: number | undefined;
  readonly commands: number;
  readonly scratch: readonly Block[];
  reached?(event: number | undefined): void;
  waiters?: (() => void)[];
}

export class NativeStream implements Polled, Busy {
  readonly gpu: Gpu;
  readonly handle: number;
  /** The JavaScript thread is blocked until work has ended, so that work can await nothing. */
  isBlocking = false;
  readonly #isOwn: boolean;
  readonly #allocator: Allocator;
  readonly #poller: Poller;
  #error: Error | undefined;
  #lateError: Error | undefined;
  #backlog: Work[] = [];
  #backlogHead = 0;
  readonly #checkpoints: Checkpoint[] = [];
  #commands = 0;
  #scratchBytes = 0;
  /** What has been issued since the last checkpoint. */
  #open: { commands: number; scratch: Block[] } = { commands: 0, scratch: [] };
  #lastZeroFill = 0;
  #isBusy = false;
  /** What is to be told to the runtime, which may answer with more work or by closing the stream. */
  readonly #news: (() => void)[] = [];
  #isTelling = false;

  constructor(gpu: Gpu, allocator: Allocator, poller: Poller, foreign?: number) {
    this.gpu = gpu;
    this.handle = foreign ?? gpu.createStream();
    this.#isOwn = foreign === undefined;
    this.#allocator = allocator;
    this.#poller = poller;
  }

  push(work: Work): void {
    if (!this.#isBusy) {
      this.#isBusy = true;
      this.gpu.noteBusy(this);
      this.#poller.watch(this);
    }
    if (this.#backlog.push(work) - this.#backlogHead === 1) this.#pump();
  }

  /** The first failure of work since this was last asked. */
  takeError(): Error | undefined {
    const error = this.#error;
    this.#error = undefined;
    return error;
  }

  /** The same for what is done at checkpoints, such as writing to an array that has been detached meanwhile. */
  takeLateError(): Error | undefined {
    const error = this.#lateError;
    this.#lateError = undefined;
    return error;
  }

  /** Calls `listener` once the stream is in no state of change. */
  tell(listener: () => void): void {
    this.#news.push(listener);
  }

  /** Counts a command that has been given to the stream, or throws its failure. */
  issued(status: number, what: string): void {
    this.gpu.check(status, what);
    this.#commands++;
    this.#open.commands++;
  }

  /** Holds later commands until the block's zero fill has ended. */
  use(block: Block | undefined): void {
    if (!block || block.fill <= this.#lastZeroFill) return;
    this.#lastZeroFill = this.#allocator.zeroFills.orderBefore(this.handle, block.fill);
  }

  get isFull(): boolean {
    return this.#commands >= MOST_COMMANDS || this.#scratchBytes >= MOST_SCRATCH_BYTES;
  }

  /** Waits until a few more commands and blocks of scratch are fine. */
  *room(): Work {
    while (this.isFull) {
      this.#sealOpenWork();
      yield;
    }
  }

  /** Waits until all that has been issued has ended. */
  *drain(): Work {
    this.#sealOpenWork();
    while (this.#checkpoints.length > 0) yield;
  }

  /** Memory that goes back to the pool at the next checkpoint. Its user may not yield before its last command. */
  scratch(kind: MemoryKind, bytes: number): Block {
    const block = this.#allocator.pool.take(kind, bytes);
    this.giveBackLater(block);
    this.use(block);
    return block;
  }

  /** Returns a block to the pool at the next checkpoint. */
  giveBackLater(block: Block): void {
    this.#open.scratch.push(block);
    this.#scratchBytes += block.bytes;
  }

  /** A block of pinned scratch, for JavaScript. */
  bufferOf(block: Block): ArrayBuffer {
    block.buffer ??= this.gpu.vendor.koffi.view(BigInt(block.address), block.bytes);
    return block.buffer;
  }

  /** Calls `reached` once all that has been issued has ended, or the device is lost. */
  checkpoint(reached?: Checkpoint["reached"], timed = false): Checkpoint {
    const { commands, scratch } = this.#open;
    this.#open = { commands: 0, scratch: [] };
    this.#commands++;
    const checkpoint = { event: this.gpu.recordOrLose(this.handle, timed), commands: commands + 1, scratch, reached };
    this.#checkpoints.push(checkpoint);
    return checkpoint;
  }

  /** Holds later commands until another stream has reached its checkpoint. */
  // biome-ignore lint/correctness/useYield: as work, it keeps its place behind what is still to be issued
  *waitFor({ event }: Checkpoint): Work {
    if (event !== undefined) this.issued(this.gpu.calls.waitForEvent(this.handle, event, 0), "order two streams");
  }

  get nextEvent(): number | undefined {
    return this.#checkpoints[0]?.event;
  }

  settled(): Promise<void> | undefined {
    this.#sealOpenWork();
    const last = this.#checkpoints.at(-1);
    return last && new Promise((resolve) => (last.waiters = [...(last.waiters ?? []), resolve]));
  }

  advance(): boolean {
    let hasProgressed = false;
    for (let next = this.#checkpoints[0]; next; next = this.#checkpoints[0]) {
      if (next.event !== undefined && !this.gpu.hasEnded(next.event)) break;
      this.#checkpoints.shift();
      this.#pass(next);
      hasProgressed = true;
    }
    this.#pump();
    const hasWork = this.#checkpoints.length + this.#open.commands > 0 || this.#backlogHead < this.#backlog.length;
    if (this.#isBusy && !hasWork) this.#rest();
    this.#tellNews();
    return hasProgressed;
  }

  /** A listener may call this too, and then hears the rest of the news within its own call. */
  blockUntil(isDone: () => boolean): void {
    const { isBlocking } = this;
    const isTelling = this.#isTelling;
    [this.isBlocking, this.#isTelling] = [true, false];
    try {
      blockUntil(isDone, () => this.advance());
    } finally {
      [this.isBlocking, this.#isTelling] = [isBlocking, isTelling];
    }
  }

  close(): void {
    if (this.#isBusy) this.#rest();
    if (this.#isOwn) this.gpu.calls.destroyStream(this.handle);
  }

  #rest(): void {
    this.#isBusy = false;
    this.#poller.forget(this);
    this.gpu.noteIdle(this);
  }

  #tellNews(): void {
    if (this.#isTelling) return;
    this.#isTelling = true;
    try {
      while (this.#news.length > 0) this.#news.shift()!();
    } finally {
      this.#isTelling = false;
    }
  }

  #pass(checkpoint: Checkpoint): void {
    const { event, commands, scratch, reached, waiters = [] } = checkpoint;
    checkpoint.event = undefined;
    for (const waiter of waiters) waiter();
    try {
      reached?.(event);
    } catch (error) {
      this.#lateError ??= error as Error;
    }
    if (event !== undefined) this.gpu.recycle(event);
    this.#commands -= commands;
    for (const block of scratch) {
      this.#scratchBytes -= block.bytes;
      this.#allocator.pool.give(block);
    }
  }

  #sealOpenWork(): void {
    if (this.#open.commands > 0 || this.#open.scratch.length > 0) this.checkpoint();
  }

  #pump(): void {
    while (this.#backlogHead < this.#backlog.length) {
      if (this.isFull) {
        this.#sealOpenWork();
        return;
      }
      try {
        if (!this.#backlog[this.#backlogHead].next().done) return;
      } catch (error) {
        this.#error ??= error as Error;
      }
      if (++this.#backlogHead * 2 >= this.#backlog.length) {
        this.#backlog = this.#backlog.slice(this.#backlogHead);
        this.#backlogHead = 0;
      }
    }
  }
}
