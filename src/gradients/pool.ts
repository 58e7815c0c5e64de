// A tape's own memory. Its queue runs in order, so a block can be used again as soon as its last task is enqueued.
import { type ElementType, sizeOf } from "../core/element-types.ts";
import { elementCount } from "../core/shapes.ts";
import { clearTimeout, setTimeout } from "../core/timers.ts";
import { memoised } from "../ir/maps.ts";
import { TaskQueue } from "../runtime/queue.ts";
import { Storage } from "../runtime/storage.ts";
import { bytesOf, denseView, type StridedView } from "../runtime/view.ts";
import { compact } from "./layouts.ts";

const LEAST_SPARE_BYTES = 2 ** 16;
/** A few saved values of this size fill a core's caches, long before the backward pass reads them. */
const LEAST_COLD_BYTES = 2 ** 20;
const PATIENCE_MILLISECONDS = 500;

/**
 * Blocks that wait a moment for a queue's next tape. The first use of fresh pages of the host costs more than a kernel
 * on them does. Other devices keep freed memory by themselves.
 */
class Spares {
  readonly #blocks: Storage[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** If none has that size, as many bytes go, so that spares never add to the most that is in use. */
  take(bytes: number): Storage | undefined {
    const found = this.#blocks.findLastIndex((block) => block.bytes === bytes);
    if (found >= 0) return this.#blocks.splice(found, 1)[0];
    if (bytes >= LEAST_SPARE_BYTES) this.#drop(bytes);
    return undefined;
  }

  offer(block: Storage): void {
    if (block.bytes < LEAST_SPARE_BYTES || !block.isCollected) {
      block.dispose();
      return;
    }
    this.#blocks.push(block);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#drop(Infinity), PATIENCE_MILLISECONDS);
    // Browsers have no unref, and no process to keep alive.
    this.#timer.unref?.();
  }

  #drop(bytes: number): void {
    for (let left = bytes; left > 0 && this.#blocks.length > 0; ) {
      const block = this.#blocks.shift()!;
      left -= block.bytes;
      block.dispose();
    }
  }
}

const sparesByQueue = new WeakMap<TaskQueue, Spares>();

export class Pool {
  readonly #queue: TaskQueue;
  readonly #spares: Spares;
  readonly #all = new Set<Storage>();
  readonly #free = memoised((_bytes: number): Storage[] => []);

  constructor(queue: TaskQueue) {
    this.#queue = queue;
    this.#spares = sparesByQueue.get(queue) ?? new Spares();
    sparesByQueue.set(queue, this.#spares);
  }

  take(bytes: number, isZeroed = false): Storage {
    const context = TaskQueue.contextOf(this.#queue);
    const used = this.#free(bytes).pop() ?? this.#spares.take(bytes);
    const block = used ?? new Storage(context, "device", context.driver.allocate(bytes, "device"), bytes);
    this.#all.add(block);
    block.isCold = false;
    // A fresh page of the host that is read first, as by `+=`, faults twice, and stops every thread the second time.
    if (isZeroed && (used || (block.isCollected && bytes >= LEAST_SPARE_BYTES)))
      this.#queue.memset(bytesOf(block, 0, bytes), 0);
    else if (used) TaskQueue.forgetContents(this.#queue, bytesOf(used, 0, bytes));
    return block;
  }

  dense(type: ElementType, shape: readonly number[]): StridedView {
    return denseView(this.take(elementCount(shape) * sizeOf(type)), type, shape);
  }

  /** What the view holds at this point of the queue. */
  copyOf(view: StridedView): StridedView {
    const source = compact(view);
    const copy = this.dense(view.type, source.shape);
    copy.storage.isCold = copy.span >= LEAST_COLD_BYTES;
    this.#queue.copy(copy, source);
    return source.size === view.size ? copy : copy.broadcast(view.shape);
  }

  giveBack(block: Storage): void {
    this.#free(block.bytes).push(block);
  }

  /** The block is its holder's from now on. Once that disposes of it, its memory may serve the next tape. */
  disown(block: Storage): void {
    const spares = this.#spares;
    const { context, bytes } = block;
    this.#all.delete(block);
    if (block.isCollected) block.heir = (memory) => spares.offer(new Storage(context, "device", memory, bytes));
  }

  /** Lets go of the blocks that nobody holds. */
  trim(): void {
    for (const block of [...this.#all].flatMap(({ bytes }) => this.#free(bytes).splice(0))) {
      this.#all.delete(block);
      this.#spares.offer(block);
    }
  }

  dispose(): void {
    for (const block of this.#all) this.#spares.offer(block);
    this.#all.clear();
  }
}
