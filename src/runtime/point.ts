import type { Context } from "./context.ts";
import { type Failure, NO_FAILURES, nextOrder, reportAll } from "./failure.ts";

/** What the holder of a point may ask of its timeline. */
export interface PointsTimeline {
  readonly context: Context;
  expects(point: Point): void;
  awaits(point: Point): void;
  poll(): void;
  finish(order: number): void;
}

/** What a wait throws. From then on the marks of those failures are gone. */
export function reportToWait(failures: readonly Failure[]): unknown {
  for (const failure of failures) failure.clear();
  return reportAll(failures);
}

/** A place in a timeline. That of a read takes no notice of failures, and that of an event is timed. */
export class Point {
  readonly kind = "point";
  readonly timeline: PointsTimeline;
  readonly purpose: "read" | "wait" | "event";
  readonly order = nextOrder();
  isReached = false;
  time = 0;
  /** Those of the work before it that had not been reported when it was enqueued. */
  failures = NO_FAILURES;
  /** Set once the device's other streams can wait for it. */
  place: object | undefined;
  #placed: Promise<void> | undefined;
  #tellPlaced: (() => void) | undefined;
  #reached: Promise<void> | undefined;
  #resolve: (() => void) | undefined;

  constructor(timeline: PointsTimeline, purpose: Point["purpose"]) {
    this.timeline = timeline;
    this.purpose = purpose;
  }

  reach(time: number, failures: readonly Failure[]): void {
    this.isReached = true;
    this.time = time;
    this.failures = failures;
    this.#resolve?.();
    this.#tellPlaced?.();
  }

  setPlace(place: object | undefined): void {
    this.place = place;
    if (place) this.#tellPlaced?.();
  }

  /** For one that has no place yet: resolves when it gets one, or is reached without. */
  placed(): Promise<void> {
    this.#placed ??= new Promise((resolve) => (this.#tellPlaced = resolve));
    return this.#placed;
  }

  /** Blocks this thread until it has been reached. */
  finish(): void {
    this.timeline.finish(this.order);
  }

  /** Never rejects. It always yields, so that work enqueued in the same turn counts as before the report. */
  reached(): Promise<void> {
    this.#reached ??= this.isReached ? Promise.resolve() : new Promise((resolve) => (this.#resolve = resolve));
    return this.#reached;
  }

  /** The same, for a program that has nothing else to do. */
  awaited(): Promise<void> {
    if (!this.isReached) this.timeline.awaits(this);
    return this.reached();
  }

  wait(): Promise<void> {
    return this.awaited().then(() => this.check());
  }

  check(): void {
    if (this.failures.length > 0) throw reportToWait(this.failures);
  }
}
