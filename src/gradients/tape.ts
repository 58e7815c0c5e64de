// The tape: a queue that remembers its tasks, so that it can enqueue their gradients in reverse.
import type { AlgorithmCall } from "../algorithms/call.ts";
import { type ElementType, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, show } from "../core/shapes.ts";
import type { DeviceBuffer, Queue, ReadonlyView } from "../runtime/api.ts";
import { LaunchTask, ReadyTask } from "../runtime/launch.ts";
import { sameElements } from "../runtime/overlap.ts";
import { checkQueue, TaskQueue } from "../runtime/queue.ts";
import { CheckedTask } from "../runtime/task.ts";
import { CopyTask, checkFill, checkMemset, type PatternTask } from "../runtime/transfers.ts";
import type { ElementTypeOf, TypedArray } from "../runtime/typed-arrays.ts";
import { checkView, type StridedView } from "../runtime/view.ts";
import { type Follower, follow } from "./algorithms.ts";
import { BackwardPass } from "./backward.ts";
import type { Entry } from "./entry.ts";
import { LaunchEntry } from "./launches.ts";
import { hasFloats, homeOf } from "./layouts.ts";
import { copyEntry, fillEntry, opaqueEntry } from "./linear.ts";
import { type Change, Outside } from "./outside.ts";
import { Pool } from "./pool.ts";
import { Recording } from "./recording.ts";

/** The buffer that holds the gradient by a view or a typed array. It has `f32` where that has half floats. */
export type GradientOf<V> =
  V extends ReadonlyView<infer T, infer R>
    ? DeviceBuffer<T extends "f16" | "bf16" ? "f32" : T, R>
    : V extends TypedArray
      ? DeviceBuffer<ElementTypeOf<V>, 1>
      : never;

/** A queue that remembers its tasks. Make one with {@link createTape}. */
export interface Tape extends Queue {
  /**
   * Enqueues the backward pass, and gives a new buffer for each view: the derivative of the one element of `loss` by
   * what that view held when the tape began. The other buffers keep their values, and the tape may go on.
   */
  gradients<const V extends readonly (ReadonlyView | TypedArray)[]>(
    loss: ReadonlyView | TypedArray,
    views: V,
  ): { -readonly [N in keyof V]: GradientOf<V[N]> };
  /** Marks a place from which the backward pass runs the tasks again, in place of keeping all that they overwrite. */
  checkpoint(): void;
  /** Frees what the tape has saved. The gradients that it has given stay valid. */
  dispose(): void;
  /** The same, for `using`. */
  [Symbol.dispose](): void;
}

/** What is behind the public `Tape`. */
class RecordingQueue extends TaskQueue {
  readonly #queue: TaskQueue;
  readonly #pool: Pool;
  readonly #outside: Outside;
  readonly #changes = new Map<Entry | undefined, Change[]>();
  readonly #scratch = new Map<string, StridedView>();
  #recording: Recording | undefined;
  /** While this is set, launches go here and no further. */
  #heldBack: Entry[] | undefined;

  constructor(queue: TaskQueue) {
    super(queue);
    this.#queue = queue;
    this.#pool = new Pool(queue);
    this.#outside = new Outside(queue);
    this.#recording = new Recording(this.#pool, true);
  }

  override copy(target: unknown, source: unknown, extent?: unknown): void {
    this.enqueue(new CopyTask(target, source, extent));
  }

  override fill(view: unknown, value: unknown, extent?: unknown): void {
    this.enqueue(checkFill(view, value, extent));
  }

  override memset(view: unknown, byte: unknown, extent?: unknown): void {
    this.enqueue(checkMemset(view, byte, extent));
  }

  override launch(kernel: unknown, grid: unknown, ...values: unknown[]): void {
    this.enqueue(new LaunchTask(kernel, grid, values));
  }

  override enqueue(task: unknown): void {
    const queue = this.#queue;
    this.#open();
    if (!(task instanceof CheckedTask)) {
      queue.enqueue(task);
      this.#outside.noteHostFunction();
      return;
    }
    task.checkUsable();
    if (task instanceof LaunchTask) {
      const launch = task.resolve(TaskQueue.contextOf(queue));
      if (elementCount(launch.placement.gridDim) === 0) return;
      if (this.#heldBack) this.#heldBack.push(new LaunchEntry(launch));
      else this.#record(new LaunchEntry(launch), () => queue.enqueue(new ReadyTask(launch)));
    } else if (task instanceof CopyTask) {
      if (!sameElements(task.target, task.source))
        this.#record(copyEntry(task.target, task.source), () => queue.enqueue(task));
    } else {
      const fill = task as PatternTask;
      this.#record(
        fillEntry(fill.view, (other, [view]) => other.enqueue(fill.on(view))),
        () => queue.enqueue(fill),
      );
    }
  }

  /** Each algorithm calls this, in place of enqueuing its steps. */
  follow(call: AlgorithmCall): Promise<unknown> | undefined {
    this.#open();
    if (follow(this.#follower, call)) return undefined;
    return this.#record(opaqueEntry(call.name, call), () => call.run(this.#queue));
  }

  gradients(loss: unknown, views: unknown): StridedView[] {
    const [recording, outside] = [this.#open(), this.#outside];
    const total = checkView(loss, "the loss of gradients");
    if (total.size !== 1 || typeof total.type !== "string" || !hasFloats(total.type)) {
      throw new UsageError(
        total.size === 1 ? "bad-type" : "shape-mismatch",
        `The loss of gradients is a view of ${typeName(total.type)} with shape ${show(total.shape)}, but must be one ` +
          "float. Sum it with reduceInto(tape, loss, values, (a, b) => a + b, 0).",
      );
    }
    if (!Array.isArray(views)) {
      throw new UsageError(
        "not-a-view",
        `gradients takes an array of views second, and got ${show(views)}. Write [view].`,
      );
    }
    const wanted = views.map((view, n) => checkView(view, `view ${n + 1} of gradients`));
    total.storage.checkUsable();
    for (const home of outside.stale) recording.lose(home);
    // Handing the loss to JavaScript, to look at it, does no harm by now.
    this.#changes.set(
      undefined,
      outside.changesOf(total).filter(({ origins, isFirst }) => isFirst || !origins),
    );
    outside.watch(false);
    try {
      return new BackwardPass(this.#queue, this.#pool, recording, this.#changes).run(total, wanted);
    } finally {
      this.#pool.trim();
    }
  }

  checkpoint(): void {
    this.#open().cut();
    this.#pool.trim();
  }

  dispose(): void {
    this.#recording = undefined;
    this.#changes.clear();
    this.#outside.watch(false);
    this.#pool.dispose();
  }

  // Some browsers have no Symbol.dispose, and compilers then fall back on the registered symbol.
  [Symbol.dispose ?? Symbol.for("Symbol.dispose")](): void {
    this.dispose();
  }

  get #follower(): Follower {
    return {
      tape: this,
      scratch: (role: string, type: ElementType, shape: readonly number[]) => {
        const key = `${role} ${typeName(type)} ${shape}`;
        if (!this.#scratch.has(key)) this.#scratch.set(key, this.#pool.dense(type, shape));
        return this.#scratch.get(key)!;
      },
      perform: (entry, enqueue = (queue) => entry.repeat!(queue, entry.views)) =>
        this.#record(entry, () => enqueue(this.#queue)),
      launchesOf: (work) => {
        this.#heldBack = [];
        try {
          work();
          return this.#heldBack;
        } finally {
          this.#heldBack = undefined;
        }
      },
    };
  }

  #open(): Recording {
    if (this.#recording) return this.#recording;
    throw new UsageError("disposed", "The tape has been disposed. Make another with createTape(queue).");
  }

  #record<T>(entry: Entry, enqueue: () => T): T {
    const [recording, outside] = [this.#open(), this.#outside];
    outside.watch(true);
    return outside.own(() => {
      const changes = entry.views.flatMap((view) => outside.changesOf(view));
      for (const home of entry.views.map(homeOf)) if (outside.isStale(home)) recording.lose(home);
      const commit = recording.prepare(entry);
      const result = enqueue();
      commit();
      outside.catchUp(entry);
      if (changes.length > 0) this.#changes.set(entry, changes);
      return result;
    });
  }
}

/**
 * A queue that passes its work on to `queue`, and remembers it for {@link Tape.gradients}. Algorithms take it in the
 * place of a queue.
 *
 * @example
 * const tape = createTape(queue);
 * tape.launch(step, { elements: n }, next, u, rates);
 * reduceInto(tape, loss, map((v) => v * v, next), (a, b) => a + b, 0);
 * const [byRates] = tape.gradients(loss, [rates]);
 */
export function createTape(queue: Queue): Tape {
  if (queue instanceof RecordingQueue) {
    throw new UsageError(
      "not-a-queue",
      "createTape got a tape, and tapes do not nest. Pass the queue that it was made from.",
    );
  }
  return new RecordingQueue(checkQueue(queue, "createTape")) as unknown as Tape;
}
