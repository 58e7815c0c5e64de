import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { Device, FormatOptions, QueueEvent } from "./api.ts";
import type { Context } from "./context.ts";
import { checkStyle, formatElements } from "./format.ts";
import { LaunchTask } from "./launch.ts";
import { CheckedTask } from "./task.ts";
import { type Point, Timeline } from "./timeline.ts";
import { CopyTask, checkFill, checkMemset, hostTwinOf } from "./transfers.ts";
import { decodeElements, elementReader } from "./values.ts";
import { checkView, type StridedView } from "./view.ts";

/** Beyond these, JavaScript's heap would overflow, which ends the process. */
const MOST_OBJECTS = 2 ** 24;
/** The longest typed array of Node 20. */
const MOST_ELEMENTS = 2 ** 32;

function checkReadable({ size }: StridedView, most: number, call: string, advice: string): void {
  if (size <= most) return;
  throw new UsageError("array-too-large", `${call} gives at most ${most} such elements, and got ${size}. ${advice}`);
}

class RecordedEvent implements QueueEvent {
  readonly #point: Point;

  constructor(point: Point) {
    this.#point = point;
  }

  static pointOf(event: unknown, call: string): Point {
    if (typeof event === "object" && event !== null && #point in event) return event.#point;
    throw new UsageError("not-an-event", `${call} got ${show(event)}. Pass what queue.record() returns.`);
  }

  get done(): boolean {
    if (!this.#point.isReached) this.#point.timeline.poll(false);
    return this.#point.isReached;
  }

  wait(): Promise<void> {
    return this.#point.wait();
  }

  millisecondsSince(start: QueueEvent): Promise<number> {
    const [from, to] = [RecordedEvent.pointOf(start, "millisecondsSince"), this.#point];
    if (from.timeline.context !== to.timeline.context) {
      throw new UsageError(
        "wrong-device",
        "millisecondsSince got events of two devices, and each has its own clock. Record both on one device.",
      );
    }
    return Promise.all([from.wait(), to.wait()]).then(() => to.time - from.time);
  }
}

/** What is behind the public `Queue`. */
export class TaskQueue {
  readonly #timeline: Timeline;

  constructor(context: Context) {
    this.#timeline = new Timeline(context, context.trace?.newQueue());
  }

  get device(): Device {
    return this.#timeline.context.device;
  }

  copy(target: unknown, source: unknown, extent?: unknown): void {
    const timeline = this.#open();
    new CopyTask(target, source, extent).enqueueOn(timeline);
  }

  fill(view: unknown, value: unknown, extent?: unknown): void {
    const timeline = this.#open();
    checkFill(view, value, extent).enqueueOn(timeline);
  }

  memset(view: unknown, byte: unknown, extent?: unknown): void {
    const timeline = this.#open();
    checkMemset(view, byte, extent).enqueueOn(timeline);
  }

  launch(kernel: unknown, grid: unknown, ...values: unknown[]): void {
    const timeline = this.#open();
    new LaunchTask(kernel, grid, values).enqueueOn(timeline);
  }

  enqueue(task: unknown): void {
    const timeline = this.#open();
    if (task instanceof CheckedTask) {
      task.checkUsable();
      task.enqueueOn(timeline);
    } else if (typeof task === "function") {
      timeline.enqueue({ kind: "host", storages: [], name: task.name, run: () => task() });
    } else {
      throw new UsageError(
        "not-a-task",
        `enqueue got ${show(task)}. Pass a function, or a task from copyTask, fillTask, memsetTask or launchTask.`,
      );
    }
  }

  read(value: unknown): Promise<unknown> {
    const view = checkView(value, "the argument of read");
    if (typeof view.type === "string") checkReadable(view, MOST_ELEMENTS, "read", "Read it in sub-views.");
    else checkReadable(view, MOST_OBJECTS, "read", "Read it in sub-views, or one field at a time.");
    return this.#snapshot(view).then((bytes) => decodeElements(view.type, bytes));
  }

  format(value: unknown, options?: FormatOptions): Promise<string> {
    const view = checkView(value, "the argument of format");
    const style = checkStyle(options);
    checkReadable(view, MOST_OBJECTS, "format", "Format a sub-view.");
    return this.#snapshot(view).then((bytes) => formatElements(view.shape, elementReader(view.type, bytes), style));
  }

  record(): QueueEvent {
    return new RecordedEvent(this.#open().point(true));
  }

  waitFor(event: unknown): void {
    this.#open().after(RecordedEvent.pointOf(event, "waitFor"));
  }

  async wait(): Promise<void> {
    await this.#open().point(false).wait();
  }

  #open(): Timeline {
    this.#timeline.context.checkOpen();
    return this.#timeline;
  }

  /** Misuse is thrown at the call. What goes wrong with the device rejects, as it would have a moment later. */
  #snapshot(view: StridedView): Promise<ArrayBuffer> {
    try {
      const timeline = this.#open();
      view.storage.checkUsable();
      const twin = hostTwinOf(view);
      new CopyTask(twin, view).enqueueOn(timeline);
      const copied = timeline.point(false).wait();
      return copied.then(() => twin.storage.host!.buffer as ArrayBuffer);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      return Promise.reject(error);
    }
  }
}

export const isQueue = (value: unknown): boolean => value instanceof TaskQueue;
