// Host arrays in tasks that cannot work on them in place: the memory that stands in for them, and the way there and back.

import { oldestOrder } from "./busy-timelines.ts";
import type { Access, Uses } from "./contents.ts";
import { isRead, isStillToBeWritten, isWritten, markOutputs, spoiledInputs } from "./contents.ts";
import { copyStep } from "./copies.ts";
import type { HostBytes } from "./driver.ts";
import { lastOrder } from "./failure.ts";
import { copyBytes, sameBytes } from "./host-transfers.ts";
import { Storage } from "./storage.ts";
import type { Timeline } from "./timeline.ts";
import { bytesOf, StridedView } from "./view.ts";

/** Where a task needs its operands: kernels on their device, and copies anywhere. */
export type Reach = "device" | "anywhere";

/** No element needs more. */
const ALIGNMENT = 8;
/** Smaller snapshots are cheaper to repeat than to compare. */
const SHARED_SNAPSHOT_BYTES = 2 ** 16;
/** More than the host arrays that one turn of a loop is likely to pass. */
const MOST_REUSABLE = 16;

/** The views that lie in one stretch of a storage, which move together so that they overlap as before. */
interface Group {
  readonly storage: Storage;
  readonly start: number;
  end: number;
  readonly members: number[];
}

interface Snapshot {
  readonly copy: Storage;
  /** The same bytes where JavaScript can compare them. */
  readonly witness: HostBytes | undefined;
}

/** This turn's last large snapshot of each host buffer. */
const snapshots = new Map<Storage, Snapshot>();
/** A queue runs in order, so the stand-ins of its pending tasks can serve its later ones too. */
const reusable = new WeakMap<Timeline, Storage[]>();

export function needsStandIn(view: StridedView, { context, manner }: Timeline, reach: Reach): boolean {
  const { storage } = view;
  if (storage.context === context || !storage.host) return false;
  if (reach === "device" && !context.hasHostMemory) return storage.origin !== "device" && storage.origin !== "wrapped";
  if (manner.blocking || storage.origin !== "host") return false;
  return view.isBare || !storage.lend(context.driver);
}

function groupsOf(views: readonly StridedView[], moved: readonly number[]): Group[] {
  const groups: Group[] = [];
  for (const n of moved.toSorted((a, b) => views[a].byteOffset - views[b].byteOffset)) {
    const { storage, byteOffset, span } = views[n];
    const group = groups.findLast((one) => one.storage === storage && one.end > byteOffset);
    if (!group) {
      groups.push({ storage, start: byteOffset - (byteOffset % ALIGNMENT), end: byteOffset + span, members: [n] });
    } else {
      group.end = Math.max(group.end, byteOffset + span);
      group.members.push(n);
    }
  }
  return groups;
}

/** From here on in the queue, what the memory holds is of no concern, and so no failure's mark stays on it. */
export function forgetContents(timeline: Timeline, memory: Storage | StridedView): void {
  const view = memory instanceof Storage ? bytesOf(memory, 0, memory.bytes) : memory;
  timeline.enqueue({ kind: "transfer", views: [view], accesses: ["overwrite"] });
}

/** The stand-ins of one call, which it holds until its tasks do. */
class StandIns {
  readonly #timeline: Timeline;
  readonly #taken: Storage[] = [];

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  /** Memory that has the group's contents when the queue gets here, if the task needs them. */
  for(group: Group, uses: Uses, isOnDevice: boolean): Storage {
    const { views, accesses } = uses;
    const bytes = group.end - group.start;
    if (accesses.every((access, n) => access === "overwrite" || access === "none" || views[n].size === 0))
      return this.#room(bytes, isOnDevice);
    if (views.every((view) => view.isBare && !isStillToBeWritten(view))) {
      const spoilers = spoiledInputs(uses, lastOrder() + 1);
      const copy = this.#snapshot(group, isOnDevice, spoilers.length === 0 && !accesses.some(isWritten));
      const whole: Uses = { views: [bytesOf(copy, 0, bytes)], accesses: ["write"] };
      for (const failure of spoilers) markOutputs(whole, failure, oldestOrder);
      return copy;
    }
    const storage = this.#room(bytes, isOnDevice);
    const source = bytesOf(
      group.storage,
      group.start,
      bytes,
      views.some(({ isBare }) => isBare),
    );
    // Marks come along from the views that the task reads, and not from the bytes between them.
    const inputs = views.filter((_, n) => isRead(accesses[n]));
    this.move(bytesOf(storage, 0, bytes), source, "overwrite", inputs);
    return storage;
  }

  /** Only JavaScript touches an array that might be detached, so its way may lead through a twin on the host. */
  move(target: StridedView, source: StridedView, access: Access, inputs = [source]): void {
    const timeline = this.#timeline;
    const [isOut, isIn] = [target, source].map((view) => needsStandIn(view, timeline, "anywhere"));
    if ((isOut || isIn) && !(target.storage.host && source.storage.host)) {
      const twin = StridedView.movedTo(target, this.#room(target.span, false), 0);
      this.move(twin, source, "overwrite", inputs);
      this.move(target, twin, access);
      return;
    }
    const step = copyStep(target, source, isOut || isIn ? undefined : timeline.context);
    const accesses: Access[] = [access, "none", ...inputs.map((): Access => "read")];
    timeline.enqueue({ ...step, views: [target, source, ...inputs], accesses });
  }

  release(): void {
    for (const storage of this.#taken) storage.release();
  }

  #take(storage: Storage): Storage {
    storage.retain();
    this.#taken.push(storage);
    return storage;
  }

  #allocate(bytes: number, isOnDevice: boolean, contents?: HostBytes): Storage {
    if (isOnDevice) return Storage.onDevice(this.#timeline.context, bytes, contents);
    const storage = Storage.onHost(bytes);
    if (contents) copyBytes(storage.host!, 0, contents, 0, bytes);
    return storage;
  }

  #isReusable(storage: Storage, bytes: number, isOnDevice: boolean): boolean {
    const context = isOnDevice ? this.#timeline.context : undefined;
    return !storage.isIdle && storage.bytes === bytes && storage.context === context && !this.#taken.includes(storage);
  }

  /** It holds anything at all. */
  #room(bytes: number, isOnDevice: boolean): Storage {
    const pending = reusable.get(this.#timeline)?.filter(({ isIdle }) => !isIdle) ?? [];
    const found = pending.find((one) => this.#isReusable(one, bytes, isOnDevice));
    const storage = this.#take(found ?? this.#allocate(bytes, isOnDevice));
    if (found) forgetContents(this.#timeline, storage);
    else reusable.set(this.#timeline, [storage, ...pending].slice(0, MOST_REUSABLE));
    return storage;
  }

  /** The group's bytes as they are now. A loop that passes one large array again and again shares a copy. */
  #snapshot({ storage, start, end }: Group, isOnDevice: boolean, mayShare: boolean): Storage {
    const bytes = end - start;
    const contents = { buffer: storage.host!.buffer, byteOffset: storage.host!.byteOffset + start };
    if (!mayShare || bytes < SHARED_SNAPSHOT_BYTES) return this.#take(this.#allocate(bytes, isOnDevice, contents));
    const last = snapshots.get(storage);
    const isRepeat = last !== undefined && this.#isReusable(last.copy, bytes, isOnDevice);
    if (isRepeat && last.witness && sameBytes(last.witness, contents, bytes)) return this.#take(last.copy);
    const copy = this.#take(this.#allocate(bytes, isOnDevice, contents));
    if (snapshots.size === 0) Promise.resolve().then(() => snapshots.clear());
    if (snapshots.size >= MOST_REUSABLE) snapshots.clear();
    const witness = copy.host ?? (isRepeat ? this.#allocate(bytes, false, contents).host : undefined);
    snapshots.set(storage, { copy, witness });
    return copy;
  }
}

/**
 * Calls `enqueue` with views that the queue's device can use. A bare array is read now, unless queued work is still to
 * write it. Other host memory is read in the queue's order, and all that is written goes back in that order.
 */
export function withStandIns<T>(
  timeline: Timeline,
  { views, accesses }: Uses,
  reach: Reach,
  enqueue: (views: readonly StridedView[]) => T,
): T {
  const moved = [...views.keys()].filter((n) => needsStandIn(views[n], timeline, reach));
  const placed = [...views];
  const standIns = new StandIns(timeline);
  try {
    for (const group of groupsOf(views, moved)) {
      const { members, start } = group;
      const uses = { views: members.map((n) => views[n]), accesses: members.map((n) => accesses[n]) };
      const storage = standIns.for(group, uses, reach === "device" || timeline.context.hasHostMemory);
      for (const n of members) placed[n] = StridedView.movedTo(views[n], storage, views[n].byteOffset - start);
    }
    const result = enqueue(placed);
    for (const n of moved) {
      if (isWritten(accesses[n]) && views[n].size > 0)
        standIns.move(views[n], placed[n], accesses[n] === "overwrite" ? "overwrite" : "write");
    }
    return result;
  } finally {
    standIns.release();
  }
}
