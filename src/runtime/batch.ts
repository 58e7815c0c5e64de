import type { Storage } from "./storage.ts";

/** A batch ends here at the latest, so that a long loop that never yields still gets its memory back. */
const BATCH_STEPS = 256;
const BATCH_BYTES = 2 ** 24;

/** The steps between two marks. It keeps only what they need, as thousands of them may be in flight. */
export class Batch {
  /** That of its first step. */
  readonly order: number;
  readonly #storages = new Set<Storage>();
  readonly #code = new Set<unknown>();
  #steps = 0;
  #bytes = 0;

  constructor(order: number) {
    this.order = order;
  }

  get isFull(): boolean {
    return this.#steps >= BATCH_STEPS || (this.#bytes >= BATCH_BYTES && this.#steps > 1);
  }

  /** Takes over the step's hold on its memory. */
  add(storages: readonly Storage[], code: unknown): void {
    this.#steps++;
    this.#code.add(code);
    for (const storage of storages) {
      if (storage.isUsedOnce) this.#bytes += storage.bytes;
      if (this.#storages.has(storage)) storage.release();
      else this.#storages.add(storage);
    }
  }

  release(): void {
    for (const storage of this.#storages) storage.release();
  }
}
