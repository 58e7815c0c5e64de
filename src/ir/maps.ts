// The maps that analyses keep their facts in.

/** A map whose changes are undone at the end of the scope that made them. */
export class ScopedMap<Key, Value> {
  readonly #entries = new Map<Key, Value | undefined>();
  readonly #changed: Key[] = [];
  readonly #before: (Value | undefined)[] = [];

  get(key: Key): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.#changed.push(key);
    this.#before.push(this.#entries.get(key));
    this.#entries.set(key, value);
  }

  scope<Result>(work: () => Result): Result {
    const mark = this.#changed.length;
    const result = work();
    while (this.#changed.length > mark) this.#entries.set(this.#changed.pop() as Key, this.#before.pop());
    return result;
  }
}

/** Gives each object a number, for use in text keys. */
export function numbering(): (object: object) => number {
  let count = 0;
  return memoised(() => count++);
}

/** Calls `find` once for each key. */
export function memoised<Key, Value>(find: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => known.get(key) ?? ((known.has(key) ? known : known.set(key, find(key))).get(key) as Value);
}
