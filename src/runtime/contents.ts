// What is known of the contents of memory: which failures have spoiled them, and whether queued work will change them.
import { sizeOf } from "../core/element-types.ts";
import type { Access } from "../ir/analysis/view-access.ts";
import { type Failure, lastOrder, NEVER, NO_FAILURES } from "./failure.ts";
import { overlaps, sameElements } from "./overlap.ts";
import type { Storage } from "./storage.ts";
import type { StridedView } from "./view.ts";

export type { Access };

export const isRead = (access: Access): boolean => access === "read" || access === "update";
export const isWritten = (access: Access): boolean => access !== "read" && access !== "none";

/** What one step of an algorithm's plan does with each view, where its author knows better than the compiler can. */
export type Declared = readonly (Access | undefined)[];

/** The memory that a task names, and what it does with each view. */
export interface Uses {
  readonly views: readonly StridedView[];
  readonly accesses: readonly Access[];
}

/** It holds for the tasks whose order is above `from` and at most `until`. */
interface Mark {
  readonly failure: Failure;
  readonly view: StridedView;
  readonly from: number;
  until: number;
}

/** A loop may fail on one buffer any number of times. Its queue still reports those whose marks have gone. */
const MOST_ALIKE = 16;

const marks = new WeakMap<Storage, Mark[]>();
/** For a host array's buffer: how many queued tasks write each view of it. */
const queuedWrites = new WeakMap<Storage, Map<StridedView, number>>();

/** A buffer is marked as a whole. Host arrays are told apart, as unrelated ones may share an `ArrayBuffer`. */
const isArray = ({ storage }: StridedView): boolean => storage.owner.origin === "host";

const endOf = ({ until, failure }: Mark): number => Math.min(until, failure.clearedAt);
const holdsAt = (mark: Mark, order: number): boolean => mark.from < order && order <= endOf(mark);
const meets = (view: StridedView, mark: Mark): boolean => (isArray(view) ? overlaps(view, mark.view) : view.size > 0);

function covers(view: StridedView, { view: marked }: Mark): boolean {
  const bytes = view.size * sizeOf(view.type);
  if (!isArray(view)) return view.span >= bytes && bytes >= view.storage.owner.elementBytes;
  const start = marked.byteOffset - view.byteOffset;
  return (view.span === bytes && start >= 0 && start + marked.span <= bytes) || sameElements(view, marked);
}

/** The failures that have spoiled the view, for a task of that order. */
export function spoilersOf(view: StridedView, order: number): readonly Failure[] {
  const all = marks.get(view.storage.owner);
  return all?.filter((mark) => holdsAt(mark, order) && meets(view, mark)).map(({ failure }) => failure) ?? NO_FAILURES;
}

/** Those that have spoiled what the task reads. */
export function spoiledInputs({ views, accesses }: Uses, order: number): readonly Failure[] {
  let found = NO_FAILURES;
  for (let n = 0; n < views.length; n++) {
    if (!isRead(accesses[n]) || !marks.has(views[n].storage.owner)) continue;
    found = [...new Set([...found, ...spoilersOf(views[n], order)])];
  }
  return found;
}

/** `oldest` gives the least order of all queued work, and `from` spares the tasks up to that order. */
export function markOutputs({ views, accesses }: Uses, failure: Failure, oldest: () => number, from = 0): void {
  for (const [n, view] of views.entries()) {
    if (!isWritten(accesses[n]) || view.size === 0) continue;
    const { owner } = view.storage;
    const kept = marks.get(owner)?.filter((mark) => endOf(mark) === NEVER || endOf(mark) >= oldest()) ?? [];
    const alike = kept.filter((mark) => !isArray(view) || sameElements(view, mark.view));
    if (alike.some((mark) => mark.failure === failure && mark.from <= from && mark.until === NEVER)) continue;
    if (alike.length >= MOST_ALIKE) kept.splice(kept.indexOf(alike[0]), 1);
    marks.set(owner, [...kept, { failure, view, from, until: NEVER }]);
  }
}

/** The task has run, so what it overwrote is sound again. */
export function unmarkOutputs({ views, accesses }: Uses, order: number): void {
  for (let n = 0; n < views.length; n++) {
    const all = accesses[n] === "overwrite" && marks.get(views[n].storage.owner);
    if (!all) continue;
    const kept = all.filter((mark) => mark.from >= order || !covers(views[n], mark));
    if (kept.length > 0) marks.set(views[n].storage.owner, kept);
    else marks.delete(views[n].storage.owner);
  }
}

/** A read of the view has rejected with these failures, so work from now on may use what they left. */
export function forgive(view: StridedView, failures: readonly Failure[]): void {
  for (const mark of marks.get(view.storage.owner) ?? []) {
    const isReported = failures.some(({ error }) => error === mark.failure.error);
    if (isReported && meets(view, mark)) mark.until = Math.min(mark.until, lastOrder());
  }
}

function countWrite(view: StridedView, change: number): void {
  const { owner } = view.storage;
  owner.writers += change;
  if (change > 0) owner.changes++;
  if (owner.origin !== "host") return;
  const counts = queuedWrites.get(owner) ?? new Map<StridedView, number>();
  const count = (counts.get(view) ?? 0) + change;
  if (count > 0) counts.set(view, count);
  else counts.delete(view);
  queuedWrites.set(owner, counts);
}

/** They hear of each task of every queue, as an open tape must. */
export const witnesses = new Set<(uses: Uses) => void>();

/** The task has been enqueued. */
export function retain(uses: Uses): void {
  const { views, accesses } = uses;
  if (witnesses.size > 0) for (const witness of witnesses) witness(uses);
  for (let n = 0; n < views.length; n++) {
    views[n].storage.retain();
    if (isWritten(accesses[n])) countWrite(views[n], 1);
  }
}

/** The task has ended, in whatever way. */
export function release({ views, accesses }: Uses): void {
  for (let n = 0; n < views.length; n++) {
    if (isWritten(accesses[n])) countWrite(views[n], -1);
    views[n].storage.release();
  }
}

/** Whether some queue has yet to write a part of the view. */
export function isStillToBeWritten(view: StridedView): boolean {
  const { owner } = view.storage;
  if (owner.writers === 0 || !isArray(view)) return owner.writers > 0;
  for (const written of queuedWrites.get(owner)!.keys()) if (overlaps(view, written)) return true;
  return false;
}
