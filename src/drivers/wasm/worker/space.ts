import { type Bulk, instantiate, type LinearMemory } from "../engine.ts";

/** A worker's views of the memory. */
export class Space {
  readonly memory: LinearMemory;
  readonly bulk: Bulk;
  words!: Int32Array;
  data!: DataView;

  constructor(memory: LinearMemory, bulk: Uint8Array) {
    this.memory = memory;
    this.bulk = instantiate(bulk, memory);
    this.grow(0);
  }

  /** Growing by nothing makes this thread's instances see what another thread has added. */
  grow(pages: number): void {
    this.memory.grow(pages);
    this.words = new Int32Array(this.memory.buffer);
    this.data = new DataView(this.memory.buffer);
  }

  /** The 8-byte number that starts at this word. */
  wide(at: number): number {
    return (this.words[at] >>> 0) + this.words[at + 1] * 2 ** 32;
  }
}
