/** A map whose changes are undone at the end of the scope that made them. */
export class ScopedMap<Key, Value> {
  readonly #entries = new Map<Key, Value | undefined>();
  readonly #undo: [Key, Value | undefined][] = [];

  get(key: Key): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.#undo.push([key, this.#entries.get(key)]);
    this.#entries.set(key, value);
  }

  scope<Result>(work: () => Result): Result {
    const mark = this.#undo.length;
    const result = work();
    for (const [key, value] of this.#undo.splice(mark).reverse()) this.#entries.set(key, value);
    return result;
  }
}

/** Gives each object a number, for use in text keys. */
export function numbering(): (object: object) => number {
  const numbers = new Map<object, number>();
  return (object) => {
    if (!numbers.has(object)) numbers.set(object, numbers.size);
    return numbers.get(object) as number;
  };
}
