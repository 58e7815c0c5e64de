// Putting an operation on a queue, with the copies that bring its views to dense host memory and back.
import { sizeOf } from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import { isDense } from "../core/shapes.ts";
import type { Access } from "../runtime/contents.ts";
import { overlaps } from "../runtime/overlap.ts";
import { forgetContents, needsStandIn } from "../runtime/stand-ins.ts";
import type { Storage } from "../runtime/storage.ts";
import { CheckedTask } from "../runtime/task.ts";
import type { Timeline } from "../runtime/timeline.ts";
import { CopyTask, hostTwinOf } from "../runtime/transfers.ts";
import { denseView, type StridedView } from "../runtime/view.ts";
import { type Bytes, NO_BYTES } from "./bytes.ts";

/** What an operation does when its queue reaches it. One of the two is called. */
export interface Work {
  run(input: Bytes, output: Bytes): Promise<void>;
  /** The queue has failed. Other ranks must hear of that, or they would wait for ever. */
  skip(error: Error): unknown;
}

export interface Plan {
  /** The call's name. */
  readonly name: string;
  readonly rank: number;
  /** The same view twice is worked on in place. */
  readonly input?: StridedView;
  readonly output?: StridedView;
  /** Takes the operation's place in the order of calls, once nothing can go wrong with enqueuing it. */
  commit(timeline: Timeline): Work;
}

/**
 * Host memory that each queue uses again, for input and for output: a loop may enqueue thousands of steps before the
 * first has run. It lives only as long as steps hold it.
 */
const stagings = new WeakMap<Timeline, WeakRef<Storage>[]>();

function stagingFor(view: StridedView, timeline: Timeline, side: 0 | 1): StridedView {
  const sides = stagings.get(timeline) ?? [];
  stagings.set(timeline, sides);
  const storage = sides[side]?.deref();
  if (storage && storage.bytes >= view.size * sizeOf(view.type)) {
    forgetContents(timeline, storage);
    return denseView(storage, view.type, view.shape);
  }
  const twin = hostTwinOf(view);
  sides[side] = new WeakRef(twin.storage);
  return twin;
}

function isDenseOnHost(view: StridedView, timeline: Timeline): boolean {
  const { storage, shape, pitches, type, size } = view;
  if (size === 0) return true;
  return (
    storage.host !== undefined && isDense(shape, pitches, sizeOf(type)) && !needsStandIn(view, timeline, "anywhere")
  );
}

function bytesOf(view: StridedView | undefined): Bytes {
  if (!view?.size) return NO_BYTES;
  view.storage.checkAttached();
  const { buffer, byteOffset } = view.storage.host!;
  return { buffer, byteOffset: byteOffset + view.byteOffset, byteLength: view.span };
}

export class Operation extends CheckedTask {
  readonly #plan: Plan;
  /** Fulfilled when the operation, once enqueued, has ended in whatever way. */
  ended: Promise<unknown> | undefined;

  constructor(plan: Plan) {
    super([plan.input, plan.output].filter((view) => view !== undefined));
    this.#plan = plan;
  }

  enqueueOn(timeline: Timeline): void {
    const { name, rank, input, output, commit } = this.#plan;
    if (timeline.manner.blocking) {
      throw new UsageError(
        "would-block",
        `${name} needs the event loop, so it takes no blocking queue. Use an ordinary one.`,
      );
    }
    const [source, target] = this.#onHost(timeline);
    const pack = source !== input && new CopyTask(source, input);
    const unpack = target !== output && new CopyTask(output, target);
    const work = commit(timeline);
    let hasRun = false;
    const run = (): Promise<void> => {
      const [from, to] = [bytesOf(source), bytesOf(target)];
      hasRun = true;
      return work.run(from, to);
    };
    if (pack) pack.enqueueOn(timeline);
    const views = [source ?? [], target ?? []].flat();
    const accesses = [source ? "read" : [], target ? "overwrite" : []].flat() as Access[];
    timeline.enqueue({ kind: "host", name, views, accesses, run });
    const point = timeline.point("wait");
    if (unpack) unpack.enqueueOn(timeline);
    this.ended = point.reached().then(() => hasRun || work.skip(skipped(name, rank, point.failures[0]?.error)));
  }

  #onHost(timeline: Timeline): [StridedView | undefined, StridedView | undefined] {
    const { input, output } = this.#plan;
    const target = output && (isDenseOnHost(output, timeline) ? output : stagingFor(output, timeline, 1));
    if (!input || input === output) return [input && target, target];
    const isInPlace = isDenseOnHost(input, timeline) && !(target && overlaps(input, target, timeline.context));
    return [isInPlace ? input : stagingFor(input, timeline, 0), target];
  }
}

function skipped(name: string, rank: number, cause: unknown): Error {
  // The first failure is the one to tell, however many ranks it has passed through.
  if (cause instanceof DeviceError && cause.code === "rank-failed") return cause;
  const reason = cause instanceof Error ? `${cause.name}: ${cause.message}` : String(cause);
  return new DeviceError("rank-failed", `Rank ${rank} skipped its ${name}, as its queue had failed with ${reason}`);
}
