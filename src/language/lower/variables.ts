import type { Cell, Scope, Value } from "./values.ts";

/** The variables that differ from some earlier point, with their values. */
export type Changes = Map<Cell, Value>;

/** The current value of every variable, with a log through which a branch can go back to an earlier state. */
export class Variables {
  /** The variables that may hold an object, and so may have to learn of a write to it. */
  readonly holdingObjects = new Set<Cell>();
  readonly #written: Cell[] = [];
  readonly #before: (Value | undefined)[] = [];

  get mark(): number {
    return this.#written.length;
  }

  set(cell: Cell, value: Value): void {
    this.#written.push(cell);
    this.#before.push(cell.value);
    cell.value = value;
    if (value.kind === "aggregate" || value.kind === "choice") this.holdingObjects.add(cell);
  }

  changesSince(mark: number): Changes {
    const changes: Changes = new Map();
    for (let n = mark; n < this.#written.length; n++) {
      const cell = this.#written[n];
      if (!cell.ended) changes.set(cell, cell.value as Value);
    }
    return changes;
  }

  undo(mark: number): void {
    while (this.#written.length > mark) (this.#written.pop() as Cell).value = this.#before.pop();
  }

  /** Drops from the log what no branch will ask for, or inlining would make it as long as the whole program. */
  compact(mark: number): void {
    let kept = mark;
    for (let n = mark; n < this.#written.length; n++) {
      if (this.#written[n].ended) continue;
      this.#written[kept] = this.#written[n];
      this.#before[kept++] = this.#before[n];
    }
    while (this.#written.length > kept) {
      this.#written.pop();
      this.#before.pop();
    }
  }

  end(cell: Cell): void {
    cell.ended = true;
    if (this.holdingObjects.size > 0) this.holdingObjects.delete(cell);
  }

  leave(scope: Scope): void {
    if (!scope.captured) for (const cell of scope.cells.values()) this.end(cell);
  }
}
