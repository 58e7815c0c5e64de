/** Enough for a few kernels whose views swap after each step. */
const MOST_ENTRIES = 8;

/** A loop that passes new views each time would only pay for the search. It gets two rounds of it in so many calls. */
const CALLS_PER_TRIAL = 256;

const NONE: readonly never[] = [];

/** What a queue has been asked of late. It is held weakly, as it must not keep a buffer from being freed. */
export class Recent<Entry> {
  #entries: WeakRef<Entry[]> | undefined;
  #searchesInVain = 0;

  /** Whether the last search was made in earnest, so that what it missed is worth adding. */
  get isTrying(): boolean {
    return this.#searchesInVain % CALLS_PER_TRIAL <= 2 * MOST_ENTRIES;
  }

  /** The entries to look through. A caller that finds its own then calls `found`. */
  search(): readonly Entry[] {
    this.#searchesInVain++;
    return (this.isTrying && this.#entries?.deref()) || NONE;
  }

  found(): void {
    this.#searchesInVain = 0;
  }

  add(entry: Entry): void {
    const entries = this.#entries?.deref();
    if (!entries) this.#entries = new WeakRef([entry]);
    else if (entries.push(entry) > MOST_ENTRIES) entries.shift();
  }
}
