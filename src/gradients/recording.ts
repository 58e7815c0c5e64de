/**
 * The tasks of a tape, and the values that their gradients need. A value stays where it is until a task is about to
 * overwrite it, and is copied then.
 *
 * Checkpoints cut the tasks into segments. Of those only the inputs are kept: what a segment reads and has not made.
 * The backward pass runs each segment again, on memory of its own, and keeps the values of that one segment.
 */
import { memoised } from "../ir/maps.ts";
import { isRead, isWritten } from "../runtime/contents.ts";
import { distance, isSameView, overlaps } from "../runtime/overlap.ts";
import type { Storage } from "../runtime/storage.ts";
import type { StridedView } from "../runtime/view.ts";
import type { Entry } from "./entry.ts";
import { homeOf, isSolid } from "./layouts.ts";
import type { Pool } from "./pool.ts";

/** What a view held when one or more tasks read it. */
export interface Value {
  readonly view: StridedView;
  /** Where it is now. It is nowhere if it was overwritten and not copied. */
  place: StridedView | undefined;
  /** It is an input of some segment. */
  isInput: boolean;
  readonly needs: (() => boolean)[];
}

export interface Step {
  readonly entry: Entry;
  /** For each view that it reads. */
  readonly values: readonly (Value | undefined)[];
  /** The views that are inputs of its segment. */
  readonly inputs: readonly number[];
}

function contains(outer: StridedView, inner: StridedView): boolean {
  const gap = distance(outer, inner, undefined) ?? -1;
  return isSameView(outer, inner) || (gap >= 0 && gap + inner.span <= outer.span && isSolid(outer));
}

export const isCopied = ({ view, place }: Value): boolean => place !== undefined && place !== view;

export class Recording {
  readonly segments: Step[][] = [[]];
  readonly #pool: Pool;
  readonly #mayBeCut: boolean;
  /** The values that are still in their views. */
  readonly #current = new Map<Storage, Value[]>();
  /** The views whose contents a second run of the last segment would have at this point. */
  #known = memoised((_: Storage): StridedView[] => []);

  constructor(pool: Pool, mayBeCut: boolean) {
    this.#pool = pool;
    this.#mayBeCut = mayBeCut;
  }

  get isCut(): boolean {
    return this.segments.length > 1;
  }

  /** Call it before the task is enqueued, and the result once that has succeeded. `views` stand for the entry's own. */
  prepare(entry: Entry, views = entry.views): () => void {
    const { accesses } = entry;
    const inputs: number[] = [];
    const values = views.map((view, n) => {
      if (!isRead(accesses[n]) || view.size === 0) return undefined;
      const value = this.#valueIn(view);
      // JavaScript may change such memory at any time, unseen.
      const { isExposed } = homeOf(view);
      if (this.#mayBeCut && (isExposed || !this.#known(homeOf(view)).some((known) => contains(known, view)))) {
        inputs.push(n);
        value.isInput = true;
      }
      if (!this.isCut) value.needs.push(() => entry.needs(n));
      if (isExposed) this.beforeWrite(view);
      return value;
    });
    for (const [n, view] of views.entries()) if (isWritten(accesses[n])) this.beforeWrite(view);
    return () => {
      this.segments.at(-1)!.push({ entry, values, inputs });
      if (this.#mayBeCut) this.#learn(entry, inputs);
    };
  }

  beforeWrite(view: StridedView): void {
    const current = this.#current.get(homeOf(view)) ?? [];
    const hit = current.filter((value) => overlaps(value.view, view));
    for (const value of hit) {
      const isWanted = value.isInput || value.needs.some((needs) => needs());
      value.place = isWanted ? this.#pool.copyOf(value.view) : undefined;
      current.splice(current.indexOf(value), 1);
    }
  }

  /** The buffer has changed, or may have, and there was no chance to copy anything. */
  lose(home: Storage): void {
    for (const value of this.#current.get(home) ?? []) value.place = undefined;
    this.#current.delete(home);
    this.#known(home).length = 0;
  }

  cut(): void {
    if (!this.isCut) this.#release((value) => !value.isInput);
    this.segments.push([]);
    this.#known = memoised(() => []);
  }

  release(): void {
    this.#release(() => true);
  }

  #release(mayGo: (value: Value) => boolean): void {
    for (const value of this.segments.flat().flatMap(({ values }) => values)) {
      if (!value || !mayGo(value)) continue;
      value.needs.length = 0;
      if (!isCopied(value)) continue;
      this.#pool.giveBack(value.place!.storage);
      value.place = undefined;
    }
  }

  #valueIn(view: StridedView): Value {
    const current = this.#current.get(homeOf(view)) ?? [];
    this.#current.set(homeOf(view), current);
    const found = current.findLast((value) => isSameView(value.view, view));
    return found ?? current[current.push({ view, place: view, isInput: false, needs: [] }) - 1];
  }

  #learn({ views, accesses, repeat }: Entry, inputs: readonly number[]): void {
    for (const n of inputs) if (!homeOf(views[n]).isExposed) this.#known(homeOf(views[n])).push(views[n]);
    for (const [n, view] of views.entries()) {
      const known = this.#known(homeOf(view));
      if (!repeat && isWritten(accesses[n]))
        known.splice(0, known.length, ...known.filter((one) => !overlaps(one, view)));
      else if (accesses[n] === "overwrite" && !known.some((one) => contains(one, view))) known.push(view);
    }
  }
}
