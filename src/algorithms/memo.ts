/** Remembers the values of the keys that were asked for last. */
export class Memo<Value> {
  readonly #limit: number;
  // Two generations give nearly least-recently-used order, and a hit stays one look-up.
  #recent = new Map<string, Value>();
  #older = new Map<string, Value>();

  /** It holds at most `limit` values. */
  constructor(limit: number) {
    this.#limit = limit;
  }

  get(key: string, make: () => Value): Value {
    let value = this.#recent.get(key);
    if (value !== undefined) return value;
    value = this.#older.get(key) ?? make();
    if (this.#recent.size >= this.#limit / 2) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(key, value);
    return value;
  }
}
