import { brand } from "../core/copies.ts";
import { summaryOf } from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { Device, FormatOptions, QueueEvent, QueueOptions } from "./api.ts";
import type { Declared } from "./contents.ts";
import { forgive, spoilersOf, type Uses } from "./contents.ts";
import type { Context } from "./context.ts";
import type { Stream } from "./driver.ts";
import { reportAll } from "./failure.ts";
import { checkStyle, formatElements } from "./format.ts";
import { checkOptions } from "./options.ts";
import type { Point } from "./point.ts";
import { RecentLaunches } from "./recent-launches.ts";
import { forgetContents, withStandIns } from "./stand-ins.ts";
import { CheckedTask } from "./task.ts";
import { Timeline } from "./timeline.ts";
import { CopyTask, checkFill, checkMemset, hostTwinOf } from "./transfers.ts";
import { decodeElements, elementReader } from "./values.ts";
import { checkView, type StridedView } from "./view.ts";

/** Beyond these, JavaScript's heap would overflow, which ends the process. */
const MOST_OBJECTS = 2 ** 24;
const MOST_SCALARS_IN_OBJECTS = 2 ** 28;
/** The longest typed array of Node 20. */
const MOST_ELEMENTS = 2 ** 32;

function checkReadable({ size, type }: StridedView, limit: number, call: string, advice: string): void {
  const most =
    typeof type === "string" ? limit : Math.min(limit, Math.floor(MOST_SCALARS_IN_OBJECTS / summaryOf(type).scalars));
  if (size <= most) return;
  throw new UsageError("array-too-large", `${call} gives at most ${most} such elements, and got ${size}. ${advice}`);
}

class RecordedEvent implements QueueEvent {
  static {
    brand(RecordedEvent.prototype, "An event");
  }

  readonly #point: Point;

  constructor(point: Point) {
    this.#point = point;
  }

  static pointOf(event: unknown, call: string): Point {
    if (typeof event === "object" && event !== null && #point in event) return event.#point;
    throw new UsageError("not-an-event", `${call} got ${show(event)}. Pass what queue.record() returns.`);
  }

  get done(): boolean {
    if (!this.#point.isReached) this.#point.timeline.poll();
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

function checkQueueOptions(options: QueueOptions | undefined): QueueOptions {
  const { blocking, signal, nativeStream } = checkOptions(
    options,
    ["blocking", "signal", "nativeStream"],
    "createQueue",
  );
  if (blocking !== undefined && typeof blocking !== "boolean") {
    throw new UsageError("bad-option", `The option blocking of createQueue is ${show(blocking)}. Pass true or false.`);
  }
  // By its looks, since `instanceof` fails for one from another realm.
  if (signal !== undefined && typeof Object(signal).throwIfAborted !== "function") {
    throw new UsageError(
      "bad-option",
      `The option signal of createQueue is ${show(signal)}. Pass an AbortSignal, such as controller.signal.`,
    );
  }
  return { blocking, signal, nativeStream };
}

function wrapStream({ driver, device }: Context, native: unknown): Stream {
  if (driver.wrapStream && typeof native === "bigint" && native >= 0n && native < 2n ** 53n)
    return driver.wrapStream(native);
  const advice = driver.wrapStream
    ? "Pass the stream's handle as a bigint."
    : `The ${device.backend} device has no such streams, so leave it out.`;
  throw new UsageError("bad-option", `The option nativeStream of createQueue is ${show(native)}. ${advice}`);
}

function checkCanBlock({ driver, device }: Context, what: string): void {
  if (driver.canBlock) return;
  throw new DeviceError(
    "would-block",
    `The ${device.backend} device answers only through the event loop, so it has no ${what}. Use an ordinary queue, ` +
      "and await its wait or read; or open a device with openDeviceSync().",
  );
}

function checkReadSize(value: unknown, call: string): StridedView {
  const view = checkView(value, `the argument of ${call}`);
  if (typeof view.type === "string") checkReadable(view, MOST_ELEMENTS, call, "Read it in sub-views.");
  else
    checkReadable(view, MOST_OBJECTS, call, "Read it in sub-views, one field at a time, or as a flat view.as(type).");
  return view;
}

/** What is behind the public `Queue`. */
export class TaskQueue {
  static {
    brand(TaskQueue.prototype, "A queue");
  }

  readonly #recent = new RecentLaunches();
  readonly #timeline: Timeline;

  /** Made from another queue, it is a second way into that one. */
  constructor(context: Context | TaskQueue, options?: QueueOptions) {
    if (context instanceof TaskQueue) {
      this.#timeline = context.#timeline;
      return;
    }
    const { blocking, signal, nativeStream } = checkQueueOptions(options);
    if (blocking) checkCanBlock(context, "blocking queue");
    const stream = nativeStream === undefined ? undefined : wrapStream(context, nativeStream);
    this.#timeline = new Timeline(context, { blocking, signal, stream, trace: context.trace?.newQueue() });
  }

  static contextOf(queue: TaskQueue): Context {
    return queue.#open().context;
  }

  /** For work of several launches: `enqueue` gets views on the device, so that host arrays move only once. */
  static onDevice<T>(queue: TaskQueue, uses: Uses, enqueue: (views: readonly StridedView[]) => T): T {
    for (const { storage } of uses.views) storage.checkUsable();
    const result = withStandIns(queue.#open(), uses, "device", enqueue);
    queue.#endCall();
    return result;
  }

  /** For memory that is used again, or written in pieces: no mark of an earlier failure stays on it. */
  static forgetContents(queue: TaskQueue, view: StridedView): void {
    forgetContents(queue.#open(), view);
  }

  /** The task for a step of an algorithm's plan, which may be one that has just run. */
  static taskFor(
    queue: TaskQueue,
    kernel: unknown,
    grid: unknown,
    values: readonly unknown[],
    declared: Declared,
  ): CheckedTask {
    return queue.#recent.taskFor(kernel, grid, values, declared);
  }

  get device(): Device {
    return this.#timeline.context.device;
  }

  get nativeStream(): bigint | undefined {
    this.#timeline.context.checkOpen();
    return this.#timeline.nativeStream;
  }

  get isEmpty(): boolean {
    return this.#timeline.isEmpty;
  }

  copy(target: unknown, source: unknown, extent?: unknown): void {
    this.#run(this.#open(), new CopyTask(target, source, extent));
  }

  fill(view: unknown, value: unknown, extent?: unknown): void {
    this.#run(this.#open(), checkFill(view, value, extent));
  }

  memset(view: unknown, byte: unknown, extent?: unknown): void {
    this.#run(this.#open(), checkMemset(view, byte, extent));
  }

  launch(kernel: unknown, grid: unknown, ...values: unknown[]): void {
    this.#run(this.#open(), this.#recent.taskFor(kernel, grid, values));
  }

  enqueue(task: unknown): void {
    const timeline = this.#open();
    if (task instanceof CheckedTask) {
      task.checkUsable();
      this.#run(timeline, task);
    } else if (typeof task === "function") {
      timeline.enqueue({ kind: "host", views: [], accesses: [], name: task.name, run: () => task() });
      this.#endCall();
    } else {
      throw new UsageError(
        "not-a-task",
        `enqueue got ${show(task)}. Pass a function, or a task from copyTask, fillTask, memsetTask or launchTask.`,
      );
    }
  }

  read(value: unknown): Promise<unknown> {
    const view = checkReadSize(value, "read");
    return this.#snapshot(view, (bytes) => decodeElements(view.type, bytes));
  }

  readSync(value: unknown): unknown {
    const view = checkReadSize(value, "readSync");
    const timeline = this.#open();
    checkCanBlock(timeline.context, "readSync");
    timeline.finish();
    const { result } = this.#download(view);
    timeline.finish();
    return decodeElements(view.type, result());
  }

  format(value: unknown, options?: FormatOptions): Promise<string> {
    const view = checkView(value, "the argument of format");
    const style = checkStyle(options);
    checkReadable(view, MOST_OBJECTS, "format", "Format a sub-view.");
    return this.#snapshot(view, (bytes) => formatElements(view.shape, elementReader(view.type, bytes), style));
  }

  record(): QueueEvent {
    const point = this.#open().point("event");
    if (this.#timeline.manner.blocking) this.#timeline.finish();
    return new RecordedEvent(point);
  }

  waitFor(event: unknown): void {
    const timeline = this.#open();
    const point = RecordedEvent.pointOf(event, "waitFor");
    if (timeline.manner.blocking) point.finish();
    timeline.after(point);
    this.#endCall();
  }

  wait(): Promise<void> {
    try {
      return this.#open().point("wait").wait();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #open(): Timeline {
    this.#timeline.context.checkOpen();
    return this.#timeline;
  }

  #run(timeline: Timeline, task: CheckedTask): void {
    task.enqueueOn(timeline);
    this.#endCall();
  }

  /** On a blocking queue, each call ends in a wait. */
  #endCall(): void {
    const timeline = this.#timeline;
    if (!timeline.manner.blocking) return;
    const point = timeline.point("wait");
    timeline.finish();
    point.check();
  }

  /** Once the point has been reached, `result` gives the bytes, or throws the failures that have spoiled them. */
  #download(view: StridedView): { point: Point; result(): ArrayBuffer } {
    const timeline = this.#open();
    view.storage.checkUsable();
    const twin = hostTwinOf(view);
    new CopyTask(twin, view).enqueueOn(timeline);
    const point = timeline.point("read");
    const result = (): ArrayBuffer => {
      const spoilers = spoilersOf(twin, point.order);
      const failures = point.failures.length > 0 ? point.failures : spoilers;
      if (failures.length === 0) return twin.storage.host!.buffer as ArrayBuffer;
      forgive(view, failures);
      throw reportAll(failures);
    };
    return { point, result };
  }

  /** Misuse is thrown at the call. What goes wrong with the device rejects, as it would have a moment later. */
  #snapshot<T>(view: StridedView, decode: (bytes: ArrayBuffer) => T): Promise<T> {
    try {
      const { point, result } = this.#download(view);
      if (!this.#timeline.manner.blocking) return point.awaited().then(() => decode(result()));
      this.#timeline.finish();
      return Promise.resolve(decode(result()));
    } catch (error) {
      if (error instanceof UsageError) throw error;
      return Promise.reject(error);
    }
  }
}

export const isQueue = (value: unknown): value is TaskQueue => value instanceof TaskQueue;

export function checkQueue(queue: unknown, call: string): TaskQueue {
  if (queue instanceof TaskQueue) return queue;
  throw new UsageError("not-a-queue", `${call} takes a queue first, and got ${show(queue)}. Use device.createQueue().`);
}
