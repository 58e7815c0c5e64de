// What happens to a tape's buffers behind its back: tasks of other queues, host functions, and JavaScript's own stores.
import { isRead, isStillToBeWritten, isWritten, type Uses, witnesses } from "../runtime/contents.ts";
import { sameBytes } from "../runtime/host-transfers.ts";
import { isSameView, overlaps } from "../runtime/overlap.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import type { Storage } from "../runtime/storage.ts";
import type { StridedView } from "../runtime/view.ts";
import { homeOf } from "./layouts.ts";

export interface Change {
  readonly home: Storage;
  /** The buffers that the new contents may follow from. Without them, they may follow from any. */
  readonly origins?: ReadonlySet<Storage>;
  /** The tape had not used the buffer before. */
  readonly isFirst: boolean;
  /** How it came about, as the end of "The buffer was changed". */
  readonly how: string;
}

/** A view of memory that JavaScript reaches, and its bytes as the tape last saw them, once those are known. */
interface Sample {
  readonly view: StridedView;
  bytes?: Uint8Array;
}

interface Seen {
  changes: number;
  isExposed: boolean;
  /** How many host functions there had been. */
  calls: number;
  samples: Sample[];
}

/** For each buffer that other queues have written, those that it was made from. It holds nothing of the tape. */
class Witness {
  readonly origins = new WeakMap<Storage, Set<Storage>>();
  isMuted = false;

  readonly see = ({ views, accesses }: Uses): void => {
    if (this.isMuted) return;
    const read = views.filter((_, n) => isRead(accesses[n])).map(homeOf);
    const sources = read.flatMap((home) => [home, ...(this.origins.get(home) ?? [])]);
    for (const [n, view] of views.entries()) {
      if (!isWritten(accesses[n])) continue;
      const isFresh = accesses[n] === "overwrite" && view.span >= homeOf(view).elementBytes;
      this.origins.set(homeOf(view), new Set([...sources, ...((!isFresh && this.origins.get(homeOf(view))) || [])]));
    }
  };
}

const forgotten = /* @__PURE__ */ new FinalizationRegistry<Witness["see"]>((see) => witnesses.delete(see));

const isOnHost = (home: Storage): boolean => home.isExposed || home.origin === "private";

function bytesIn({ storage, byteOffset, span }: StridedView): Uint8Array {
  const { buffer, byteOffset: start } = storage.host!;
  return new Uint8Array(buffer, start + byteOffset, span);
}

function stillHolds({ view, bytes }: Sample): boolean {
  if (!bytes || isStillToBeWritten(view)) return true;
  const now = bytesIn(view);
  return sameBytes(now, bytes, now.length);
}

export class Outside {
  readonly #queue: TaskQueue;
  readonly #seen = new Map<Storage, Seen>();
  readonly #witness = new Witness();
  /** For each host function, the buffers that it could read. */
  readonly #calls: ReadonlySet<Storage>[] = [];

  constructor(queue: TaskQueue) {
    this.#queue = queue;
    forgotten.register(this, this.#witness.see);
    this.watch(true);
  }

  /** Watching costs each task of every queue a little, so it stops with the backward pass. */
  watch(isOn: boolean): void {
    witnesses[isOn ? "add" : "delete"](this.#witness.see);
  }

  /** Runs what enqueues the tape's own tasks. */
  own<T>(enqueue: () => T): T {
    const { isMuted } = this.#witness;
    this.#witness.isMuted = true;
    try {
      return enqueue();
    } finally {
      this.#witness.isMuted = isMuted;
    }
  }

  noteHostFunction(): void {
    this.#calls.push(new Set([...this.#seen.keys()].filter(isOnHost)));
  }

  /** The buffers that no longer hold for certain what the tape has left there. */
  get stale(): Storage[] {
    return [...this.#seen].flatMap(([home, seen]) => (this.isStale(home, seen) ? home : []));
  }

  isStale(home: Storage, seen = this.#seen.get(home)): boolean {
    return seen !== undefined && (seen.changes !== home.changes || seen.isExposed !== home.isExposed);
  }

  /** Whether another queue has written a buffer of the tape's. */
  isWritten(home: Storage): boolean {
    return (this.#seen.get(home)?.changes ?? home.changes) !== home.changes;
  }

  /** What has happened to the view since the tape last had it. */
  changesOf(view: StridedView): Change[] {
    const home = homeOf(view);
    const seen = this.#seen.get(home);
    const origins = this.#witness.origins.get(home);
    const changes: Change[] = [];
    const note = (how: string, from?: ReadonlySet<Storage>): number =>
      changes.push({ home, origins: from, isFirst: !seen, how });
    if (this.isWritten(home) || origins) note("by a task that did not go through the tape", seen ? undefined : origins);
    if (isOnHost(home) && this.#calls.length > (seen?.calls ?? 0))
      note("by a host function, or may have been", this.#calls.at(-1));
    const isNewlyExposed = seen !== undefined && seen.isExposed !== home.isExposed;
    if (isNewlyExposed || seen?.samples.some((one) => overlaps(one.view, view) && !stillHolds(one))) {
      note("from JavaScript, or may have been", new Set());
    }
    return changes;
  }

  /** A task of the tape has been enqueued, which had these views. */
  catchUp({ views, accesses }: Uses): void {
    for (const [n, view] of views.entries()) {
      const home = homeOf(view);
      const samples = this.#seen.get(home)?.samples ?? [];
      const seen = { changes: home.changes, isExposed: home.isExposed, calls: this.#calls.length, samples };
      this.#seen.set(home, seen);
      this.#witness.origins.delete(home);
      if (home.isExposed && view.size > 0) this.#sample(seen, view, isWritten(accesses[n]));
    }
  }

  #sample(seen: Seen, view: StridedView, isChanged: boolean): void {
    const isSame = (one: Sample): boolean => isSameView(one.view, view);
    const sample: Sample = { view };
    seen.samples = [...seen.samples.filter((one) => !(isChanged ? overlaps(one.view, view) : isSame(one))), sample];
    const take = (): void => {
      const isLatest = this.#seen.get(homeOf(view))!.samples.includes(sample);
      if (isLatest && !isStillToBeWritten(view)) sample.bytes = bytesIn(view).slice();
    };
    if (isStillToBeWritten(view)) this.#queue.enqueue(take);
    else take();
  }
}
