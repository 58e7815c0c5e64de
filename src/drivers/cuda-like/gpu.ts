import { DeviceError } from "../../core/errors.ts";
import { askInBackground, type Job } from "../native/background.ts";
import { type Calls, type Card, type Connection, SHARED_CONSTANTS, type Vendor } from "./vendor.ts";

/** The driver gives times as `f32` milliseconds, which blur as they grow. */
const REBASE_MILLISECONDS = 1000;

/** A stream that has work. */
export interface Busy {
  /** Resolves once all that it has given to the driver so far has ended. */
  settled(): Promise<void> | undefined;
  /** The event that ends next. */
  readonly nextEvent: number | undefined;
}

/** An open GPU: calls to it, their failures, its events and its clock. */
export class Gpu {
  readonly vendor: Vendor;
  readonly card: Card;
  /** The vendor's, but each makes this GPU current for as long as it runs. */
  readonly calls: Calls;
  lost: DeviceError | undefined;
  readonly #connection: Connection;
  readonly #word = new BigUint64Array(1);
  readonly #milliseconds = new Float32Array(1);
  /** Every event, with the list that it goes back to. */
  readonly #events = new Map<number, number[]>();
  readonly #spareEvents = { timed: [] as number[], untimed: [] as number[] };
  #clock: { readonly event: number; readonly time: number } | undefined;
  readonly #busyStreams = new Set<Busy>();
  readonly #chores = new Set<() => void>();
  #holds = 1;

  constructor(vendor: Vendor, card: Card, connection: Connection) {
    this.vendor = vendor;
    this.card = card;
    this.#connection = connection;
    const within =
      (call: (...values: never[]) => unknown) =>
      (...values: never[]): unknown => {
        const status = connection.enter();
        if (status !== 0) return status;
        try {
          return call(...values);
        } finally {
          connection.leave();
        }
      };
    const entries = Object.entries(vendor.calls).map(([role, call]) => [role, within(call)]);
    this.calls = Object.fromEntries(entries);
  }

  /** `what` ends the sentence "It could not ...". */
  check(status: number, what: string): void {
    if (status === 0) return;
    const { fatalStatuses, statusCommand } = this.vendor;
    if (this.lost || fatalStatuses.includes(status)) throw this.#lose(status);
    const failed = `${this.card.info.name} could not ${what} (${this.vendor.statusName(status)}).`;
    if (status !== SHARED_CONSTANTS.outOfMemory) {
      throw new DeviceError(
        "driver-failed",
        `${failed} Check the GPU with \`${statusCommand}\`, and update its driver.`,
      );
    }
    const advice = `Dispose of buffers that are no longer needed; \`${statusCommand}\` shows who holds its memory.`;
    throw new DeviceError("out-of-memory", `${failed} ${advice}`);
  }

  /** The handle or address that `make` leaves in the place that it is given. */
  create(what: string, make: (place: BigUint64Array) => number): number {
    this.check(make(this.#word), what);
    return Number(this.#word[0]);
  }

  freeBytes(): number {
    const total = new BigUint64Array(1);
    return this.create("tell its free memory", (place) => this.calls.memoryInfo(place, total));
  }

  /** A stream that waits for no other, not even for the default stream that other libraries use. */
  createStream(): number {
    return this.create("open a stream", (place) => this.calls.createStream(place, SHARED_CONSTANTS.nonBlockingStream));
  }

  /** An event that ends when all that the stream has been given so far does. A timed one costs the GPU more. */
  record(stream: number, timed = false): number {
    const [spare, flags] = timed
      ? [this.#spareEvents.timed, 0]
      : [this.#spareEvents.untimed, SHARED_CONSTANTS.untimedEvent];
    const event = spare.pop() ?? this.create("make an event", (place) => this.calls.createEvent(place, flags));
    this.#events.set(event, spare);
    this.check(this.calls.recordEvent(event, stream), "record an event");
    return event;
  }

  /** Like `record`, but a failure loses the device: without an event, nobody can tell when its memory is free. */
  recordOrLose(stream: number, timed: boolean): number | undefined {
    try {
      if (!this.lost) return this.record(stream, timed);
    } catch (cause) {
      this.lost ??= new DeviceError("device-lost", `${(cause as Error).message} Open the device again.`, { cause });
    }
    return undefined;
  }

  /** On a lost device everything has ended. */
  hasEnded(event: number): boolean {
    if (this.lost) return true;
    const status = this.calls.queryEvent(event);
    if (status === SHARED_CONSTANTS.notReady) return false;
    if (status !== 0) this.#lose(status);
    return true;
  }

  /** Calls `wake` soon after some busy stream has got further, unless the function that this gives is called first. */
  wakeAtProgress(wake: () => void): () => void {
    const { path, prototypes } = this.vendor;
    const events = [...this.#busyStreams].flatMap(({ nextEvent }) => nextEvent ?? []);
    const questions = events.map((event) => [path, prototypes.queryEvent, event] as const);
    return askInBackground(this.#connection.enterInBackground, questions, SHARED_CONSTANTS.notReady, wake);
  }

  /** When a timed event ended, in milliseconds since the first that was asked about. */
  timeOf(event: number): number {
    const base = this.#clock;
    this.#milliseconds[0] = 0;
    const status = base && !this.lost ? this.calls.timeBetween(this.#milliseconds, base.event, event) : 0;
    if (status !== 0) this.#lose(status);
    const time = (base?.time ?? 0) + this.#milliseconds[0];
    if (!base || this.#milliseconds[0] > REBASE_MILLISECONDS) {
      this.#clock = { event, time };
      if (base) this.recycle(base.event);
    }
    return time;
  }

  recycle(event: number): void {
    if (event !== this.#clock?.event) this.#events.get(event)!.push(event);
  }

  /**
   * Calls that may wait for running kernels, on another thread. They start only after those kernels, since
   * `process.exit` waits for a thread that is inside a call.
   */
  *afterKernels<T>(job: Job<T>): Job<T> {
    this.hold();
    try {
      yield () => Promise.all([...this.#busyStreams].map((native) => native.settled()));
      this.check(yield this.#connection.enterInBackground, "be reached from a worker thread");
      return yield* job;
    } finally {
      this.letGo();
    }
  }

  /** Freeing memory or code makes the caller wait for every running kernel, so it is put off until there is none. */
  whenIdle(chore: () => void): void {
    if (this.#busyStreams.size === 0) chore();
    else this.#chores.add(chore);
  }

  noteBusy(native: Busy): void {
    this.#busyStreams.add(native);
  }

  noteIdle(native: Busy): void {
    this.#busyStreams.delete(native);
    if (this.#busyStreams.size > 0 || this.#chores.size === 0) return;
    const chores = [...this.#chores];
    this.#chores.clear();
    for (const chore of chores) chore();
  }

  /** Keeps the context, even after the device has been closed. Its opener holds it from the start. */
  hold(): void {
    this.#holds++;
  }

  letGo(): void {
    if (--this.#holds > 0) return;
    for (const event of this.#events.keys()) this.calls.destroyEvent(event);
    this.#connection.release();
  }

  #lose(status: number): DeviceError {
    const { statusCommand } = this.vendor;
    this.lost ??= new DeviceError(
      "device-lost",
      `${this.card.info.name} is lost (${this.vendor.statusName(status)}), and only a new process can use it again. ` +
        "The usual causes are a bad index in a kernel with checks: false, a wrong pointer given to wrapPointer, and " +
        `a kernel that ran too long for a GPU that drives a display. Else check it with \`${statusCommand}\`.`,
    );
    return this.lost;
  }
}
