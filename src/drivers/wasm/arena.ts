// The device's one linear memory, cut into blocks. It grows on demand, and addresses never change.
import { LOWEST_ADDRESS, MOST_PAGES, OVERREAD_BYTES, PAGE_BYTES } from "../../codegen/wasm/abi.ts";
import { roundUp } from "../../core/element-types.ts";
import { DeviceError } from "../../core/errors.ts";
import { BUFFER_ALIGNMENT } from "../../runtime/driver.ts";
import { Heap } from "./heap.ts";

/** The driver's own blocks start out below this, where they cannot split the room for large buffers. */
const FIRST_BUFFER = 2 ** 24;
const END = MOST_PAGES * PAGE_BYTES - OVERREAD_BYTES;
export const BUFFER_BYTES = END - FIRST_BUFFER;
const GROWTH = 1.25;
const LARGE_BYTES = 2 ** 20;
/** Buffers that lie a power of two apart would compete for the same cache sets, index for index. */
const STAGGER_BYTES = 4096 + 3 * BUFFER_ALIGNMENT;

export interface Block {
  readonly address: number;
  readonly bytes: number;
  /** So many bytes at its start have been used before. The rest are zeros. */
  readonly dirtyBytes: number;
}

export class Arena {
  readonly #own = new Heap(LOWEST_ADDRESS, FIRST_BUFFER);
  readonly #buffers = new Heap(FIRST_BUFFER, END);
  readonly #growTo: (pages: number) => void;
  #pages = 1;
  #firstUnused = FIRST_BUFFER;
  #takenBytes = 0;

  /** `growTo` throws if the engine refuses. */
  constructor(growTo: (pages: number) => void) {
    this.#growTo = growTo;
  }

  /** The bytes in buffers, those that are garbage included. */
  get takenBytes(): number {
    return this.#takenBytes;
  }

  takeForBuffer(bytes: number): Block {
    const staggered = bytes >= LARGE_BYTES ? this.#take(this.#buffers, bytes + STAGGER_BYTES) : undefined;
    return staggered ?? this.#take(this.#buffers, bytes) ?? this.#refuse(bytes, "a buffer");
  }

  /** `what` is for the error. */
  takeForDriver(bytes: number, what: string): Block {
    return this.#take(this.#own, bytes) ?? this.#take(this.#buffers, bytes) ?? this.#refuse(bytes, what);
  }

  giveBack({ address, bytes }: Block): void {
    (address < FIRST_BUFFER ? this.#own : this.#buffers).giveBack(address, bytes);
    if (address >= FIRST_BUFFER) this.#takenBytes -= bytes;
  }

  #take(heap: Heap, wanted: number): Block | undefined {
    const bytes = roundUp(Math.max(wanted, 1), BUFFER_ALIGNMENT);
    const address = heap.take(bytes);
    if (address === undefined) return undefined;
    if (!this.#reach(address + bytes)) {
      heap.giveBack(address, bytes);
      return undefined;
    }
    const dirtyBytes = Math.max(0, Math.min(bytes, this.#firstUnused - address));
    this.#firstUnused = Math.max(this.#firstUnused, address + bytes);
    if (heap === this.#buffers) this.#takenBytes += bytes;
    return { address, bytes, dirtyBytes };
  }

  #reach(end: number): boolean {
    const needed = Math.ceil((end + OVERREAD_BYTES) / PAGE_BYTES);
    if (needed <= this.#pages) return true;
    const generous = Math.min(MOST_PAGES, Math.max(needed, Math.ceil(this.#pages * GROWTH)));
    return this.#tryToGrow(generous) || this.#tryToGrow(needed);
  }

  #tryToGrow(pages: number): boolean {
    try {
      this.#growTo(pages);
    } catch (error) {
      if (error instanceof RangeError) return false;
      throw error;
    }
    this.#pages = pages;
    return true;
  }

  #refuse(bytes: number, what: string): never {
    throw new DeviceError(
      "out-of-memory",
      `The wasm device has no room for ${what} of ${bytes} bytes: ${this.#takenBytes} of at most ${BUFFER_BYTES} ` +
        "are in use. Dispose of buffers that are no longer needed, and wait for the queues that use them.",
    );
  }
}
