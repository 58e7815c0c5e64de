/**
 * The order of one queue's work.
 *
 * Its entries stand in one list, in three parts: those that have ended, those on the driver's stream, and those that
 * wait. Steps go to the stream in batches that each end in a mark, and are settled in order when it is reached. A stream
 * that has halted at a fault has skipped the rest, which goes back to waiting, and runs unless it reads what was spoiled.
 * An entry that cannot start yet stays first in line, and is tried again when something has changed.
 */
import { UsageError } from "../core/errors.ts";
import { addBusy, oldestOrder, removeBusy } from "./busy-timelines.ts";
import { isRead, markOutputs, release, retain, spoiledInputs, unmarkOutputs } from "./contents.ts";
import type { Context } from "./context.ts";
import type { Manner, Outcome, Stream } from "./driver.ts";
import { Failure, lastOrder, NEVER, NO_FAILURES, nextOrder } from "./failure.ts";
import { Leaders } from "./leaders.ts";
import { Point } from "./point.ts";
import type { DeviceStep, HostStep, Step } from "./step.ts";
import type { QueueTrace } from "./trace.ts";
import { Troubles } from "./troubles.ts";

/** An `after` without a point holds nothing up. */
type Entry = Step | Point | { readonly kind: "after"; readonly point?: Point };

/** Where entries are started from: inside a user's call, from the event loop, or by a call that waits for them. */
type Occasion = "call" | "turn" | "block";

/** A batch ends here at the latest, so that a long loop that never yields still gets its memory back. */
const BATCH_STEPS = 256;
/** On a processor a mark costs little, and V8 doubles its young generation for the steps that outlive collections. */
const PROCESSOR_BATCH_STEPS = 64;
const BATCH_BYTES = 2 ** 24;
/** The steps that a stream has at once if it cannot be cancelled, or right after a fault, which may not be the last. */
const NARROW_WINDOW = 8;

const PASSED: Entry = { kind: "after" };

const PLAIN: Manner = { blocking: false, cancellable: false };
const BLOCKING: Manner = { blocking: true, cancellable: false };
const CANCELLABLE: Manner = { blocking: false, cancellable: true };

const isStep = (entry: Entry): entry is Step => entry.kind !== "point" && entry.kind !== "after";

export interface TimelineOptions {
  readonly blocking?: boolean;
  readonly signal?: AbortSignal;
  readonly trace?: QueueTrace;
  /** It runs on this one, and not on any of the device's pool. */
  readonly stream?: Stream;
}

export class Timeline {
  readonly context: Context;
  readonly manner: Manner;
  readonly #signal: AbortSignal | undefined;
  readonly #trace: QueueTrace | undefined;
  readonly #troubles = new Troubles();
  #leaders: Leaders | undefined;
  #stream: Stream | undefined;
  #kept: Stream | undefined;
  #opening: Promise<unknown> | undefined;

  #entries: (Entry | undefined)[] = [];
  #orders: number[] = [];
  /** The first entry that has not ended, and the first that waits. */
  #first = 0;
  #next = 0;
  /** The entries on the stream since its last mark, and the memory that only they hold. */
  #batch = 0;
  #batchBytes = 0;
  #marks = 0;
  /** The entries that the stream's last mark stands for, until that is reached. */
  #lastMarked: { count: number } | undefined;
  #window = NEVER;
  #isHalted = false;

  /** The host step that has begun and not ended. */
  #running: HostStep | undefined;
  /** Why the step of that order cannot go to the stream. Earlier ones may fail too, so they are settled first. */
  #refusal: { readonly order: number; readonly error: unknown } | undefined;
  #abortion: Failure | undefined;
  #obstacle: Promise<unknown> | undefined;
  #lastAwaited = 0;
  #isBusy = false;
  #isTurnDue = false;

  constructor(context: Context, { blocking, signal, trace, stream }: TimelineOptions = {}) {
    this.context = context;
    this.manner = blocking ? BLOCKING : signal ? CANCELLABLE : PLAIN;
    this.#signal = signal;
    this.#trace = trace;
    this.#kept = stream && context.resources.keepStream(stream, this);
  }

  /** From the first time that this is asked, all work goes to that one stream. */
  get nativeStream(): bigint | undefined {
    const { driver, resources } = this.context;
    if (!driver.wrapStream) return undefined;
    const present = this.#stream && (this.#trace?.bare ?? this.#stream);
    this.#kept ??= resources.keepStream(present ?? (resources.takeStream(this.manner) as Stream), this);
    return this.#kept.native;
  }

  get isIdle(): boolean {
    return !this.#isBusy && !this.#signal?.aborted;
  }

  get isEmpty(): boolean {
    this.poll();
    return !this.#isBusy;
  }

  get isOnStream(): boolean {
    return this.#marks > 0;
  }

  get oldestOrder(): number {
    return this.#orders[this.#first] ?? NEVER;
  }

  /** Whether a wait, here or on another queue, is pending on one of its points. */
  get isAwaited(): boolean {
    return this.#lastAwaited >= this.oldestOrder;
  }

  enqueue(step: Step): void {
    const order = nextOrder();
    if (this.#isAborted()) {
      this.#drop(step, order);
      return;
    }
    retain(step);
    this.#push(step, order);
  }

  point(purpose: Point["purpose"]): Point {
    const point = new Point(this, purpose);
    this.#isAborted();
    this.#push(point, point.order);
    return point;
  }

  after(point: Point): void {
    point.timeline.expects(point);
    if (!this.#isAborted()) this.#push({ kind: "after", point }, nextOrder());
  }

  /** Somebody waits for one of its points. */
  expects(point: Point): void {
    this.#lastAwaited = Math.max(this.#lastAwaited, point.order);
  }

  /** The same, and this thread has nothing else to do. */
  awaits(point: Point): void {
    this.expects(point);
    this.#stream?.poll(true);
  }

  /** Moves on as far as it can without waiting. */
  poll(): void {
    this.#flush();
    this.#stream?.poll(false);
    this.#leaders?.catchUp();
    this.#advance("call");
  }

  /** Blocks this thread until all work up to that order has ended. */
  finish(order = lastOrder()): void {
    // For what comes after that order, or is left when this throws.
    this.#soon();
    while (this.oldestOrder <= order) {
      const before = this.oldestOrder;
      this.#advance("block", order);
      this.#flush();
      if (this.#marks > 0 && this.#stream!.finish) this.#stream!.finish();
      else if (this.oldestOrder === before) throw this.#wouldBlock();
      this.#leaders?.finish(order);
    }
  }

  /** Drops the work that waits, and stops that which has begun. Its points are reached once the stream stands still. */
  abort(): void {
    if (this.#abortion) return;
    this.#stream?.poll(false);
    this.#abortion = new Failure(this.#signal!.reason);
    const begun = this.#next + (this.#running ? 1 : 0);
    for (let at = this.#first; at < this.#entries.length; at++) {
      const entry = this.#entries[at]!;
      if (isStep(entry)) this.#drop(entry, at < begun ? 0 : this.#orders[at]);
    }
    // A host function may never end, so it is left behind, with its hold on memory.
    if (this.#running) this.#entries[this.#next] = PASSED;
    this.#running = undefined;
    this.#flush();
    if (this.#marks > 0 && this.#stream!.cancel) {
      this.#isHalted = true;
      this.#stream!.cancel();
    }
    this.#soon();
  }

  #isAborted(): boolean {
    if (this.#signal?.aborted) this.abort();
    return this.#abortion !== undefined;
  }

  /** A step that never began spoils nothing for the tasks that were enqueued before it. */
  #drop(step: Step, from: number): void {
    if (this.#abortion!.clearedAt !== NEVER) this.#abortion = new Failure(this.#abortion!.error);
    markOutputs(step, this.#abortion!, oldestOrder, from);
  }

  #push(entry: Entry, order: number): void {
    if (!this.#isBusy) addBusy(this, this.#signal);
    this.#isBusy = true;
    const isFirstInLine = this.#next === this.#entries.length;
    this.#entries.push(entry);
    this.#orders.push(order);
    if (isFirstInLine) this.#advance(this.manner.blocking ? "block" : "call");
  }

  #soon(): void {
    if (this.#isTurnDue) return;
    this.#isTurnDue = true;
    Promise.resolve().then(this.#turn);
  }

  readonly #turn = (): void => {
    this.#isTurnDue = false;
    this.#advance("turn");
    this.#flush();
  };

  #advance(occasion: Occasion, upTo = NEVER): void {
    while (this.#next < this.#entries.length && this.#orders[this.#next] <= upTo && !this.#isHalted && !this.#running) {
      if (!this.#start(this.#entries[this.#next]!, this.#orders[this.#next], occasion)) return;
    }
  }

  /** Gives false if it must be called again later, which it has then seen to. */
  #start(entry: Entry, order: number, occasion: Occasion): boolean {
    if (entry.kind === "point") return this.#startPoint(entry, occasion);
    if (entry.kind === "after") return this.#startAfter(this.#abortion ? undefined : entry.point, order, occasion);
    if (this.#abortion) {
      release(entry);
      return this.#startAfter(undefined, order, occasion);
    }
    const isRefused = this.#refusal?.order === order;
    const causes = this.#reasonsToSkip(entry, order);
    if (causes.length === 0 && !isRefused && entry.kind !== "host") return this.#startOnDevice(entry, order, occasion);
    // What is on the stream may yet set marks, or take them away.
    if (this.#first < this.#next) return this.#drain();
    if (causes.length > 0) this.#skip(entry, order, causes);
    else if (isRefused) this.#fail(entry, order, this.#refusal!.error);
    else return this.#startOnHost(entry as HostStep, order, occasion);
    this.#refusal = undefined;
    this.#endFirst();
    return true;
  }

  /** Gives whether the stream has ended its work at once. */
  #drain(): boolean {
    this.#flush();
    return this.#first === this.#next;
  }

  #startOnDevice(step: DeviceStep, order: number, occasion: Occasion): boolean {
    // Memory that JavaScript may take away can fail a whole batch, so such a step gets one of its own.
    let isAlone = false;
    try {
      if (!this.#hasStream(occasion) || !this.#isSettled(step.prepare?.(this.#mannerOn(occasion)))) return false;
      const window = this.manner.cancellable && !this.#stream!.cancel ? NARROW_WINDOW : this.#window;
      if (this.#next - this.#first >= window) return this.#drain();
      for (const { storage } of step.views) {
        storage.checkAttached();
        isAlone ||= storage.origin === "host" && !this.context.driver.pin;
        if (storage.isUsedOnce) this.#batchBytes += storage.bytes;
      }
      if (isAlone && this.#batch > 0) {
        this.#flush();
        return true;
      }
      step.submit?.(this.#stream!);
    } catch (error) {
      this.#refusal = { order, error };
      return true;
    }
    this.#next++;
    const mostSteps = this.context.driver.info.core ? PROCESSOR_BATCH_STEPS : BATCH_STEPS;
    if (++this.#batch >= mostSteps || isAlone || (this.#batchBytes >= BATCH_BYTES && this.#batch > 1)) {
      this.#flush();
      this.#stream?.poll(false);
    } else {
      this.#soon();
    }
    return true;
  }

  #startOnHost(step: HostStep, order: number, occasion: Occasion): boolean {
    // A user's function never runs inside an unrelated call.
    if (occasion === "call" && !step.transfer) {
      this.#soon();
      return false;
    }
    const endSpan = this.#trace?.onHost(step.transfer ?? "host", step.transfer ?? (step.name || "host function"));
    const end = (hasFailed: boolean, error?: unknown): void => {
      endSpan?.(error);
      // An abort has left it behind.
      if (this.#running !== step) {
        release(step);
        return;
      }
      this.#running = undefined;
      if (hasFailed) this.#fail(step, order, error);
      else unmarkOutputs(step, order);
      this.#endFirst();
    };
    this.#running = step;
    try {
      for (const { storage } of step.views) storage.checkAttached();
      const result = step.run(occasion === "block");
      if (typeof Object(result).then !== "function") end(false);
      else
        Promise.resolve(result)
          .then(end.bind(undefined, false, undefined), end.bind(undefined, true))
          .then(this.#turn);
    } catch (error) {
      end(true, error);
    }
    return true;
  }

  #startAfter(point: Point | undefined, order: number, occasion: Occasion): boolean {
    if (occasion === "block") point?.finish();
    const pass = (): void => {
      for (const failure of point?.failures ?? NO_FAILURES) this.#troubles.add(failure, order);
    };
    const isPending = point?.isReached === false;
    if (!isPending) pass();
    else if (!this.#follow(point, order, pass)) return false;
    this.#entries[this.#next] = PASSED;
    if (this.#first === this.#next && !isPending) {
      this.#endFirst();
    } else {
      this.#next++;
      this.#batch++;
      this.#soon();
    }
    return true;
  }

  /** Has the stream itself wait for the point if it can. If not, there will be another turn. */
  #follow(point: Point, order: number, pass: () => void): boolean {
    // An abort could not end a wait on the device.
    if (point.timeline.context !== this.context || this.manner.cancellable) return this.#isSettled(point.reached());
    if (!point.place) return this.#isSettled(point.placed());
    try {
      if (!this.#hasStream("turn")) return false;
      this.#flush();
      this.#stream!.waitFor!(point.place);
    } catch {
      // The next step meets the same failure, and reports it.
      return this.#isSettled(point.reached());
    }
    this.#leaders ??= new Leaders();
    this.#leaders.add(point, order, pass);
    return true;
  }

  #startPoint(point: Point, occasion: Occasion): boolean {
    const isTimed = point.purpose === "event" && !this.#abortion && this.#refusal?.order !== point.order;
    try {
      if (isTimed && !this.#hasStream(occasion)) return false;
    } catch (error) {
      this.#troubles.add(this.#failureOf(error), point.order);
      this.#refusal = { order: point.order, error };
      return true;
    }
    if (!isTimed && this.#batch === 0 && this.#lastMarked) {
      // The mark that is under way will do.
      this.#next++;
      this.#lastMarked.count++;
    } else if (isTimed || this.#first < this.#next) {
      this.#next++;
      this.#batch++;
      this.#flush(isTimed);
      if (isTimed) point.setPlace(this.#stream?.placeOfMark?.());
    } else {
      this.#reach(point, 0);
      this.#endFirst();
    }
    return true;
  }

  #mannerOn(occasion: Occasion): Manner {
    const { manner } = this;
    return occasion === "block" && !manner.blocking && this.context.driver.canBlock
      ? { ...manner, blocking: true }
      : manner;
  }

  /** Gives false for a promise, after which there will be another turn. */
  #isSettled(obstacle: Promise<unknown> | undefined): boolean {
    if (obstacle && obstacle !== this.#obstacle) obstacle.then(this.#turn, this.#turn);
    this.#obstacle = obstacle;
    return obstacle === undefined;
  }

  #hasStream(occasion: Occasion): boolean {
    const { context } = this;
    if (this.#stream || (this.#opening && occasion !== "block")) return this.#stream !== undefined;
    const use = (stream: Stream): void => {
      if (this.#stream || !this.#isBusy) context.resources.returnStream(stream);
      else this.#stream = this.#trace?.around(stream) ?? stream;
    };
    const stream = this.#kept ?? context.resources.takeStream(this.#mannerOn(occasion));
    if (!(stream instanceof Promise)) {
      use(stream);
      return true;
    }
    const order = this.#orders[this.#next];
    const refuse = (error: unknown): void => {
      if (this.#orders[this.#next] !== order) return;
      this.#refusal = { order, error };
      if (this.#entries[this.#next]!.kind === "point") this.#troubles.add(this.#failureOf(error), order);
    };
    context.hold();
    this.#opening = stream.then(use, refuse).then(() => {
      this.#opening = undefined;
      this.#turn();
      context.letGo();
    });
    return false;
  }

  #flush(timed = false): void {
    if (this.#batch === 0) return;
    const marked = { count: this.#batch };
    this.#lastMarked = marked;
    this.#batch = this.#batchBytes = 0;
    this.#marks++;
    const settle = (outcome: Outcome): void => this.#settle(marked, outcome);
    this.#stream!.mark(this.#leaders?.isEmpty === false ? this.#leaders.behind(settle) : settle, timed);
  }

  /** The first so many entries were a batch. */
  #settle(marked: { readonly count: number }, { time, lines, faults, error }: Outcome): void {
    if (marked === this.#lastMarked) this.#lastMarked = undefined;
    const stream = this.#stream!;
    let hasRun = !this.#isHalted;
    const ruin = error && hasRun && !this.#abortion ? this.#failureOf(error) : undefined;
    for (let left = marked.count, launch = 0, seen = 0; left > 0 && hasRun; left--) {
      const entry = this.#entries[this.#first]!;
      const order = this.#orders[this.#first];
      const fault = entry.kind === "launch" && faults?.[seen]?.launch === launch++ ? faults[seen++] : undefined;
      if (fault && stream.resume) hasRun = false;
      if (ruin) this.#troubles.add(ruin, order);
      if (entry.kind === "point") this.#reach(entry, time);
      else if (isStep(entry) && !this.#abortion) this.#settleStep(entry, order, ruin, fault?.error);
      this.#retire();
    }
    this.#marks--;
    this.#isHalted = !hasRun;
    if (this.#isHalted) this.#resumeWhenStill(stream);
    else this.#window *= 2;
    if (this.#next < this.#entries.length) this.#soon();
    this.#tidyUp();
    for (const line of lines) console.log(line);
  }

  #settleStep(step: Step, order: number, ruin: Failure | undefined, fault: Error | undefined): void {
    // A stream that does not halt has run steps on spoiled data, whose own faults then mean nothing.
    const causes = this.#reasonsToSkip(step, order);
    if (causes.length > 0) this.#skip(step, order, causes);
    else if (fault) this.#fail(step, order, fault);
    else if (ruin) markOutputs(step, ruin, oldestOrder);
    else unmarkOutputs(step, order);
  }

  #resumeWhenStill(stream: Stream): void {
    if (this.#batch > 0) this.#flush();
    if (this.#marks > 0 || !this.#isHalted) return;
    stream.resume!();
    this.#isHalted = false;
    this.#next = this.#first;
    this.#window = NARROW_WINDOW;
  }

  #reach(point: Point, time: number): void {
    if (this.#abortion) point.reach(time, [this.#abortion]);
    else if (point.purpose === "read" || this.#troubles.isEmpty) point.reach(time, NO_FAILURES);
    else point.reach(time, this.#troubles.at(point.order));
  }

  #reasonsToSkip(step: Step, order: number): readonly Failure[] {
    const causes = spoiledInputs(step, order);
    if (causes.length > 0 || this.#troubles.isEmpty) return causes;
    if (step.kind === "host" && !step.transfer) return this.#troubles.at(order).slice(0, 1);
    // A host function that did not end well may have been meant to fill memory that the program has lent.
    const readsLent = step.views.some(
      ({ storage, isBare }, n) => storage.isExposed && !isBare && isRead(step.accesses[n]),
    );
    return readsLent ? this.#troubles.ofHostFunctionsAt(order) : NO_FAILURES;
  }

  #skip(step: Step, order: number, causes: readonly Failure[]): void {
    for (const cause of causes) {
      // Lest this queue's next wait resolve as if the step had run.
      const isKnown = this.#troubles.has(cause, order);
      this.#spoil(step, order, isKnown ? cause : new Failure(cause.error, this.context.device, cause));
    }
  }

  #fail(step: Step, order: number, error: unknown): void {
    this.#spoil(step, order, this.#failureOf(error));
  }

  #spoil(step: Step, order: number, failure: Failure): void {
    this.#troubles.add(failure, order, step.kind === "host" && step.views.length === 0);
    markOutputs(step, failure, oldestOrder);
  }

  #failureOf(error: unknown): Failure {
    return this.context.lossBy(error) ?? new Failure(error, this.context.device);
  }

  #retire(): void {
    const entry = this.#entries[this.#first]!;
    this.#entries[this.#first++] = undefined;
    if (isStep(entry)) release(entry);
  }

  /** Ends the first entry that waits, with nothing on the stream. */
  #endFirst(): void {
    this.#next++;
    this.#retire();
    this.#tidyUp();
  }

  #tidyUp(): void {
    const ended = this.#first;
    if (ended * 2 >= this.#entries.length && ended > 0) {
      this.#entries = this.#entries.slice(ended);
      this.#orders = this.#orders.slice(ended);
      this.#first = 0;
      this.#next -= ended;
    }
    if (!this.#troubles.isEmpty) this.#troubles.forgetBefore(this.oldestOrder);
    if (this.#entries.length > 0 || this.#marks > 0 || !this.#isBusy) return;
    if (this.#stream) this.context.resources.returnStream(this.#trace?.bare ?? this.#stream);
    this.#stream = this.#obstacle = undefined;
    this.#window = NEVER;
    this.#isBusy = false;
    removeBusy(this, this.#signal);
  }

  #wouldBlock(): UsageError {
    const reason = this.#running
      ? "a host function, or other work that needs the event loop, has not ended"
      : `the ${this.context.device.backend} device answers only through the event loop`;
    return new UsageError(
      "would-block",
      `This call cannot wait for its queue, as ${reason}. Use an ordinary queue, and await its wait or read.`,
    );
  }
}
