import { type Cell, type Contents, isUndefined, type Scope, type Value } from "./values.ts";

/** The variables that differ from some earlier point, with their values. */
export type Changes = Map<Cell, Value>;

const mayBeView = ({ kind }: Value): boolean => kind === "view" || kind === "choice";

/** Those of the cells that exist on this path, with their values. */
function living(cells: Set<Cell>): [Cell, Value][] {
  for (const cell of cells) if (!cell.value) cells.delete(cell);
  return Array.from(cells, (cell) => [cell, cell.value as Value]);
}

/** The current value of every variable, with a log through which a branch can go back to an earlier state. */
export class Variables {
  /** The cells of objects that are in a view or have been stored in one, and so must learn of stores. */
  readonly #inViews = new Set<Cell>();
  /** The cells that may hold a view, and so must learn of a store that replaces a whole row. */
  readonly #holdingViews = new Set<Cell>();
  readonly #written: Cell[] = [];
  readonly #before: (Value | undefined)[] = [];

  get mark(): number {
    return this.#written.length;
  }

  set(cell: Cell, value: Value): void {
    this.#written.push(cell);
    this.#before.push(cell.value);
    cell.value = value;
    if (value.kind === "contents" && (value.storedIn || !isUndefined(value.home))) this.#inViews.add(cell);
    if (value.kind === "contents" ? value.items.some(mayBeView) : mayBeView(value)) this.#holdingViews.add(cell);
  }

  objectsInViews(): [Cell, Contents][] {
    return living(this.#inViews) as [Cell, Contents][];
  }

  holdersOfViews(): [Cell, Value][] {
    return living(this.#holdingViews);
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
    this.#holdingViews.delete(cell);
  }

  leave(scope: Scope): void {
    if (!scope.captured) for (const cell of scope.cells.values()) this.end(cell);
  }
}
