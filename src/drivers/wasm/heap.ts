// Hands out ranges of addresses. Its books are kept in JavaScript, where no kernel can overwrite them.

/** A hole in the right bin may still be too small. After this many, a larger one is cut instead. */
const MOST_TRIES = 16;

const binOf = (bytes: number): number => 31 - Math.clz32(bytes);

export class Heap {
  /** All from here on is free. */
  top: number;
  readonly #limit: number;
  readonly #sizeByStart = new Map<number, number>();
  readonly #startByEnd = new Map<number, number>();
  /** The starts of the holes, by the logarithm of their size. */
  readonly #bins = Array.from({ length: 32 }, () => new Set<number>());

  /** Sizes that are multiples of an alignment keep it, if `start` has it. */
  constructor(start: number, limit: number) {
    this.top = start;
    this.#limit = limit;
  }

  /** The start of so many bytes, more than 0, unless there is no room. */
  take(bytes: number): number | undefined {
    if (bytes > this.#limit) return undefined;
    const fitsOnTop = this.top + bytes <= this.#limit;
    const start = this.#findHole(bytes, fitsOnTop ? MOST_TRIES : Number.POSITIVE_INFINITY);
    if (start !== undefined) {
      const rest = this.#removeHole(start) - bytes;
      if (rest > 0) this.#addHole(start + bytes, rest);
      return start;
    }
    if (!fitsOnTop) return undefined;
    this.top += bytes;
    return this.top - bytes;
  }

  giveBack(address: number, bytes: number): void {
    const start = this.#startByEnd.get(address) ?? address;
    if (start < address) this.#removeHole(start);
    let end = address + bytes;
    if (this.#sizeByStart.has(end)) end += this.#removeHole(end);
    if (end === this.top) this.top = start;
    else this.#addHole(start, end - start);
  }

  #findHole(bytes: number, mostTries: number): number | undefined {
    for (let bin = binOf(bytes); bin < this.#bins.length; bin++) {
      if (this.#bins[bin].size === 0) continue;
      let tries = 0;
      for (const start of this.#bins[bin]) {
        if ((this.#sizeByStart.get(start) as number) >= bytes) return start;
        if (++tries >= mostTries) break;
      }
    }
    return undefined;
  }

  #addHole(start: number, bytes: number): void {
    this.#sizeByStart.set(start, bytes);
    this.#startByEnd.set(start + bytes, start);
    this.#bins[binOf(bytes)].add(start);
  }

  #removeHole(start: number): number {
    const bytes = this.#sizeByStart.get(start) as number;
    this.#sizeByStart.delete(start);
    this.#startByEnd.delete(start + bytes);
    this.#bins[binOf(bytes)].delete(start);
    return bytes;
  }
}
