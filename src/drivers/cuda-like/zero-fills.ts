import type { Block } from "./block-pool.ts";
import type { Gpu } from "./gpu.ts";

/**
 * Clears new device memory. A buffer belongs to no queue, so this has a stream of its own, and whatever uses the
 * block next must first wait for it. Fills are numbered, and one event stands for all so far.
 */
export class ZeroFills {
  readonly #gpu: Gpu;
  readonly #stream: number;
  #event: number | undefined;
  #issued = 0;
  #recorded = 0;
  #ended = 0;

  constructor(gpu: Gpu) {
    this.#gpu = gpu;
    this.#stream = gpu.createStream();
  }

  clear(block: Block, bytes: number): void {
    this.#gpu.check(this.#gpu.calls.setBytes(block.address, 0, bytes, this.#stream), "clear a new buffer");
    block.fill = ++this.#issued;
  }

  /** Holds the stream's later work until that fill has ended. Gives the last fill for which this is now so. */
  orderBefore(stream: number, fill: number): number {
    if (this.#hasEnded(fill)) return this.#ended;
    // The stream waits for the event as it is now, whatever is recorded in it later.
    this.#gpu.check(this.#gpu.calls.waitForEvent(stream, this.#event!, 0), "order two streams");
    return this.#recorded;
  }

  /** Blocks the JavaScript thread. */
  waitFor(fill: number): void {
    if (this.#hasEnded(fill)) return;
    this.#gpu.check(this.#gpu.calls.synchronizeEvent(this.#event!), "clear a new buffer");
    this.#ended = this.#recorded;
  }

  close(): void {
    this.#gpu.calls.synchronizeStream(this.#stream);
    this.#gpu.calls.destroyStream(this.#stream);
    this.#ended = this.#issued;
  }

  /** If not, the event covers that fill afterwards. */
  #hasEnded(fill: number): boolean {
    if (fill <= this.#ended) return true;
    if (fill > this.#recorded) {
      if (this.#event !== undefined)
        this.#gpu.check(this.#gpu.calls.recordEvent(this.#event, this.#stream), "record an event");
      this.#event ??= this.#gpu.record(this.#stream);
      this.#recorded = this.#issued;
    }
    if (this.#gpu.hasEnded(this.#event!)) this.#ended = this.#recorded;
    return fill <= this.#ended;
  }
}
