/**
 * The backward pass over a recording. Each buffer that the gradient passes through gets a shadow, which mirrors it byte
 * for byte and holds its adjoint. So views that share memory share their adjoints in just the same way.
 */
import { columnsOf, sizeOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { isHalf } from "../core/half.ts";
import { isDense, show } from "../core/shapes.ts";
import { memoised } from "../ir/maps.ts";
import { kernelFromText } from "../language/compile.ts";
import { readonlyView, view as viewOf } from "../language/index.ts";
import { isWritten } from "../runtime/contents.ts";
import { LaunchTask } from "../runtime/launch.ts";
import { overlaps } from "../runtime/overlap.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import type { Storage } from "../runtime/storage.ts";
import { OwningView, type StridedView } from "../runtime/view.ts";
import type { Entry } from "./entry.ts";
import { adjointTypeOf, compact, hasFloats, homeOf, isWhole, leafViewsOf, mirrored } from "./layouts.ts";
import type { Change } from "./outside.ts";
import type { Pool } from "./pool.ts";
import { isCopied, Recording, type Step, type Value } from "./recording.ts";

const nameOf = ({ type, shape }: StridedView): string => `a view of ${typeName(type)} with shape ${show(shape)}`;

/** Whether some bytes are a float to one view, and something else to another. */
function isPunned(views: readonly StridedView[]): boolean {
  if (new Set(views.flatMap(({ type }) => columnsOf(type).map((column) => column.type))).size === 1) return false;
  const distinct = new Map(
    views.map((one) => [`${typeName(one.type)} ${one.byteOffset} ${one.shape} ${one.pitches}`, one]),
  );
  if (new Set(Array.from(distinct.values(), ({ type }) => typeName(type))).size === 1) return false;
  const leaves = [...distinct.values()].flatMap(leafViewsOf).map((leaf) => leaf.view);
  return leaves.some((a) => hasFloats(a.type) && leaves.some((b) => a.type !== b.type && overlaps(a, b)));
}

export class BackwardPass {
  readonly #queue: TaskQueue;
  readonly #pool: Pool;
  readonly #recording: Recording;
  /** What happened behind the tape's back before each step, and under `undefined` after the last. */
  readonly #changes: ReadonlyMap<Entry | undefined, readonly Change[]>;
  readonly #viewsIn = memoised((_: Storage): StridedView[] => []);
  readonly #isPunned = memoised((home: Storage) => isPunned(this.#viewsIn(home)));
  readonly #holdsFloats = memoised((home: Storage) => this.#viewsIn(home).some(({ type }) => hasFloats(type)));
  /** For each step, which of its views are varied before it, and after it. */
  readonly #varied = new Map<Entry, readonly [before: readonly boolean[], after: readonly boolean[]]>();
  /** The changes after which a buffer may be varied. */
  readonly #harmful = new Set<Change>();
  /** The buffers whose shadows may hold something. */
  readonly #useful = new Set<Storage>();
  readonly #shadows = [new Map<Storage, Storage>(), new Map<Storage, Storage>()];

  constructor(
    queue: TaskQueue,
    pool: Pool,
    recording: Recording,
    changes: ReadonlyMap<Entry | undefined, readonly Change[]>,
  ) {
    this.#queue = queue;
    this.#pool = pool;
    this.#recording = recording;
    this.#changes = changes;
  }

  run(loss: StridedView, wanted: readonly StridedView[]): StridedView[] {
    const { segments, isCut } = this.#recording;
    const entries = segments.flat().map(({ entry }) => entry);
    for (const view of [loss, ...wanted, ...entries.flatMap(({ views }) => views)])
      this.#viewsIn(homeOf(view)).push(view);
    this.#findVaried(entries, wanted);
    try {
      this.#seed(loss);
      this.#checkChanges(undefined);
      for (const steps of segments.toReversed()) {
        if (!isCut) this.#reverse(steps);
        else if (steps.some(({ entry }) => this.#matters(entry))) this.#runAgain(steps);
        else for (const { entry } of steps) this.#checkChanges(entry);
      }
      return wanted.map((view) => this.#collect(view, wanted));
    } finally {
      for (const shadow of this.#shadows.flatMap((some) => [...some.values()])) this.#pool.giveBack(shadow);
    }
  }

  #findVaried(entries: readonly Entry[], wanted: readonly StridedView[]): void {
    const varied = new Set(wanted.filter(({ type }) => hasFloats(type)).map(homeOf));
    const isVaried = (view: StridedView): boolean => {
      const home = homeOf(view);
      // Integers beside floats are no part of the gradient. By themselves, they are varied as the bits of floats.
      return (
        view.size > 0 && varied.has(home) && (hasFloats(view.type) || !this.#holdsFloats(home) || this.#isPunned(home))
      );
    };
    for (const entry of [...entries, undefined]) {
      for (const change of this.#changes.get(entry) ?? []) {
        const { home, origins } = change;
        const mayFollow = !origins || varied.has(home) || [...origins].some((origin) => varied.has(origin));
        if (!mayFollow || !this.#holdsFloats(home)) continue;
        // What was put there before the tape first used it counts as its first contents, unless it follows from others.
        if (change.isFirst && ![...origins!].some((origin) => origin !== home && varied.has(origin))) continue;
        this.#harmful.add(change);
        varied.add(home);
      }
      if (!entry) break;
      const { views, accesses } = entry;
      const before = views.map(isVaried);
      const after = before.includes(true) ? entry.spread(before) : before;
      this.#varied.set(entry, [before, after]);
      for (const [n, view] of views.entries())
        if (accesses[n] === "overwrite" && isWhole(view)) varied.delete(homeOf(view));
      for (const [n, view] of views.entries()) if (isWritten(accesses[n]) && after[n]) varied.add(homeOf(view));
    }
  }

  /** It counts as reading the loss, so a failure that has spoiled that spoils the gradients too. */
  #seed(loss: StridedView): void {
    const [adjoint, value] = [this.#adjointOf(loss), loss].map((one) => one.relaid(one.byteOffset, [1], [one.span]));
    const signature = [viewOf(adjoint.type), readonlyView(value.type)];
    const seed = kernelFromText(signature, "(acc, adjoint) => { adjoint[0] = 1; }", {}, { name: "gradients" });
    this.#queue.enqueue(new LaunchTask(seed, { blocks: 1, threads: 1 }, [adjoint, value], [undefined, "read"]));
  }

  #collect(view: StridedView, wanted: readonly StridedView[]): StridedView {
    const [home, type] = [homeOf(view), adjointTypeOf(view.type)];
    const adjoint = this.#useful.has(home) && hasFloats(type) ? this.#adjointOf(view) : undefined;
    const isAlone = wanted.filter((other) => homeOf(other) === home).length === 1;
    const { shape, pitches } = adjoint ?? view;
    if (adjoint && isAlone && adjoint.span === adjoint.storage.bytes && isDense(shape, pitches, sizeOf(type))) {
      // The shadow is just what a copy of it would be.
      for (const shadows of this.#shadows) if (shadows.get(home) === adjoint.storage) shadows.delete(home);
      this.#pool.disown(adjoint.storage);
      return new OwningView(adjoint.storage, { type, shape, pitches, byteOffset: 0, writable: true });
    }
    const result = this.#queue.device.alloc(type, shape) as unknown as StridedView;
    if (adjoint) this.#queue.copy(result, adjoint);
    return result;
  }

  #adjointOf(view: StridedView): StridedView {
    const home = homeOf(view);
    const type = adjointTypeOf(view.type);
    if (this.#isPunned(home)) {
      throw new UsageError(
        "no-gradient",
        `The gradient passes through ${nameOf(view)}, whose bytes the tape has also seen as another type. Give each ` +
          "type a buffer of its own, and convert with transform.",
      );
    }
    if (columnsOf(type).some((column) => isHalf(column.type))) {
      throw new UsageError(
        "no-gradient",
        `The gradient passes through ${nameOf(view)}, whose half floats could not hold it. Pass each field as a view ` +
          "of its own, or make those fields f32.",
      );
    }
    const scale = type === view.type ? 1 : 2;
    const shadows = this.#shadows[scale - 1];
    if (!shadows.has(home)) shadows.set(home, this.#pool.take(home.bytes * scale, true));
    this.#useful.add(home);
    return mirrored(view, shadows.get(home)!, type, scale);
  }

  #usefulOf(entry: Entry): boolean[] {
    const [before, after] = this.#varied.get(entry)!;
    return entry.views.map(
      (view, n) => isWritten(entry.accesses[n]) && (before[n] || after[n]) && this.#useful.has(homeOf(view)),
    );
  }

  #matters(entry: Entry): boolean {
    return this.#usefulOf(entry).includes(true);
  }

  #checkChanges(entry: Entry | undefined): void {
    const change = this.#changes.get(entry)?.find((one) => this.#harmful.has(one) && this.#useful.has(one.home));
    if (!change) return;
    throw new UsageError(
      "changed-outside-tape",
      `The loss depends on ${nameOf(this.#viewsIn(change.home)[0])}, which was changed ${change.how}, ` +
        `${entry ? `before ${entry.name}` : "after the tape's last task"}. Make that change through the tape.`,
    );
  }

  #placeOf(value: Value, entry: Entry): StridedView {
    const { view, place } = value;
    if (place?.storage.isDisposed === false) return place;
    throw new UsageError(
      place ? "disposed" : "changed-outside-tape",
      `The gradient of ${entry.name} needs what it read from ${nameOf(view)}, which has since been ` +
        (place
          ? "disposed. Dispose of it after tape.gradients."
          : "changed or handed to JavaScript without the tape's knowledge. Do that through the tape, or after tape.gradients."),
    );
  }

  #reverse(steps: readonly Step[]): void {
    const pool = this.#pool;
    for (const { entry, values } of steps.toReversed()) {
      const { views, accesses } = entry;
      const useful = this.#usefulOf(entry);
      if (useful.includes(true)) {
        // Nothing before a task that sets all of a buffer reaches the loss by it, unless the task has read there too.
        const spent = views.map(
          (view, n) =>
            useful[n] &&
            accesses[n] === "overwrite" &&
            isWhole(view) &&
            views.every((other, m) => m === n || homeOf(other) !== homeOf(view)),
        );
        const temporaries: StridedView[] = [];
        try {
          entry.reverse({
            queue: this.#queue,
            varied: this.#varied.get(entry)![0],
            useful,
            spent,
            // An empty view has no value.
            before: (n) => (values[n] ? this.#placeOf(values[n], entry) : views[n]),
            adjointOf: (n) => this.#adjointOf(views[n]),
            temporary: (type, shape) => temporaries[temporaries.push(pool.dense(type, shape)) - 1],
          });
        } finally {
          for (const { storage } of temporaries) pool.giveBack(storage);
        }
        for (const view of views.filter((_, n) => spent[n])) this.#spend(homeOf(view));
      }
      this.#checkChanges(entry);
    }
  }

  #spend(home: Storage): void {
    this.#useful.delete(home);
    for (const shadows of this.#shadows) {
      if (shadows.has(home)) this.#pool.giveBack(shadows.get(home)!);
      shadows.delete(home);
    }
  }

  /** Runs a segment forward on twins of the buffers that have changed since, keeping its values, and then reverses it. */
  #runAgain(steps: readonly Step[]): void {
    const [queue, pool] = [this.#queue, this.#pool];
    const twins = new Map<Storage, Storage>();
    for (const { entry, values, inputs } of steps) {
      for (const [n, view] of entry.views.entries()) {
        const needsTwin =
          (entry.repeat && isWritten(entry.accesses[n])) || (inputs.includes(n) && isCopied(values[n]!));
        if (needsTwin && !twins.has(homeOf(view))) twins.set(homeOf(view), pool.take(homeOf(view).bytes));
      }
    }
    const again = new Recording(pool, false);
    try {
      for (const { entry, values, inputs } of steps) {
        const views = entry.views.map((view) =>
          twins.has(homeOf(view)) ? mirrored(view, twins.get(homeOf(view))!) : view,
        );
        for (const n of inputs) {
          const value = this.#placeOf(values[n]!, entry);
          if (views[n] === entry.views[n]) continue;
          again.beforeWrite(views[n]);
          queue.copy(compact(views[n]), compact(value));
        }
        again.prepare(entry, views)();
        entry.repeat?.(queue, views);
      }
      this.#reverse(again.segments[0]);
    } finally {
      again.release();
      for (const twin of twins.values()) pool.giveBack(twin);
    }
  }
}
