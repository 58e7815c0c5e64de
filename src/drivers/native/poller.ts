/**
 * Waiting for a GPU by asking it. No thread ever blocks in its driver, so a kernel that never ends holds up neither
 * `process.exit` nor file I/O. The process stays alive exactly while something is watched.
 */

import { clearTimeout, now, setImmediate, setTimeout } from "../../core/timers.ts";
import { PAUSE_SHARE } from "./background.ts";

export interface Polled {
  /** Deals with the work that has ended, and says whether there was any. */
  advance(): boolean;
}

/** Since the last progress: for how long to ask at every turn of the event loop, and not once a millisecond. */
const EAGER_MILLISECONDS = 2;
const SPIN_MILLISECONDS = 0.03;
/** For how long waits may be answered on the spot before the event loop gets a turn. */
const FAIRNESS_MILLISECONDS = 1;

const NEVER_CHANGED = new Int32Array(new SharedArrayBuffer(4));

/** Has `wake` called soon after some work has ended, and gives the function that calls this off. */
export type Alarm = (wake: () => void) => () => void;

/** What `Stream.finish` asks for. It spins at first, and then sleeps between looks. */
export function blockUntil(isDone: () => boolean, advance: () => boolean): void {
  for (let lastProgress = now(); !isDone(); ) {
    if (advance()) lastProgress = now();
    const waited = now() - lastProgress;
    if (waited > EAGER_MILLISECONDS) Atomics.wait(NEVER_CHANGED, 0, 0, Math.min(waited * PAUSE_SHARE, 1));
  }
}

export class Poller {
  readonly #watched = new Set<Polled>();
  #lastProgress = 0;
  /** When the check that is due at the event loop's next turn was asked for. */
  #dueSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  readonly #alarm: Alarm | undefined;
  #stopAlarm: (() => void) | undefined;

  /** Without an alarm, long work is noticed only at the timer's next tick. */
  constructor(alarm?: Alarm) {
    this.#alarm = alarm;
  }

  watch(polled: Polled): void {
    this.#watched.add(polled);
    this.#lastProgress = now();
    this.#checkAtNextTurn();
  }

  forget(polled: Polled): void {
    this.#watched.delete(polled);
    this.#silenceAlarm();
  }

  /** What `Stream.poll` asks for: one look, or if `awaited`, looks for some microseconds until it is forgotten. */
  poll(polled: Polled, awaited: boolean): void {
    if (!this.#watched.has(polled)) return;
    const start = now();
    if (awaited && start - (this.#dueSince ?? start) > FAIRNESS_MILLISECONDS) return;
    do polled.advance();
    while (awaited && this.#watched.has(polled) && now() - start < SPIN_MILLISECONDS);
  }

  #checkAtNextTurn(): void {
    if (this.#dueSince !== undefined) return;
    this.#dueSince = now();
    clearTimeout(this.#timer);
    this.#silenceAlarm();
    setImmediate(() => {
      this.#dueSince = undefined;
      this.#check();
    });
  }

  #silenceAlarm(): void {
    this.#stopAlarm?.();
    this.#stopAlarm = undefined;
  }

  #check(): void {
    for (const polled of [...this.#watched]) {
      if (this.#watched.has(polled) && polled.advance()) this.#lastProgress = now();
    }
    if (this.#watched.size === 0 || this.#dueSince !== undefined) return;
    if (now() - this.#lastProgress < EAGER_MILLISECONDS) {
      this.#checkAtNextTurn();
      return;
    }
    this.#stopAlarm ??= this.#alarm?.(() => this.#checkAtNextTurn());
    this.#timer = setTimeout(() => this.#check(), 1);
  }
}
