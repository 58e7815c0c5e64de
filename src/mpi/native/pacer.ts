/**
 * Waiting for MPI, which has no way to wake a thread and works only while it is asked. The longer nothing has happened,
 * the more rarely it is asked, so that a short wait ends promptly and a long one costs next to nothing.
 */
import { clearTimeout, now, setImmediate, setTimeout } from "../../core/timers.ts";
import { isAnyStreamBusy } from "../../runtime/busy-timelines.ts";

/** For how long after the last news to ask without a pause. */
const EAGER_MILLISECONDS = 0.1;
/** The same for a core that has nothing else to do. */
const IDLE_MILLISECONDS = 1.5;
/** The same while a long payload is passing, as some transports move a few kilobytes each time that both sides ask. */
const TRANSFER_MILLISECONDS = 3;
const SPIN_MILLISECONDS = 0.02;
/** Timers count whole milliseconds, so early pauses are naps, which hold the thread. The event loop turns after each. */
const NAPS = { share: 1 / 3, longestMilliseconds: 0.4 };
/** A pause is a share of the time waited so far. Timers take over once theirs has grown to a millisecond. */
const TIMERS = { share: 1 / 24, longestMilliseconds: 4 };

const nobodyWakes = new Int32Array(new SharedArrayBuffer(4));

export const nap = (milliseconds: number): unknown => Atomics.wait(nobodyWakes, 0, 0, milliseconds);

export interface Paced {
  /** Gives whether there was news. */
  advance(): boolean;
  readonly isWaiting: boolean;
}

/** It keeps the process alive exactly while something is waited for. */
export class Pacer {
  readonly #paced: Paced;
  readonly #hasOwnCore: boolean;
  #lastNews = 0;
  #eagerUntil = 0;
  #isDue = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** Without `hasOwnCore`, the rank that is waited for may need this very core. */
  constructor(paced: Paced, hasOwnCore: boolean) {
    this.#hasOwnCore = hasOwnCore;
    this.#paced = paced;
  }

  /** There is something new to wait for. */
  stir(): void {
    this.#hear(EAGER_MILLISECONDS);
    this.#askAtNextTurn();
  }

  expectTransfer(): void {
    this.#hear(TRANSFER_MILLISECONDS);
  }

  /** For a process whose event loop will not turn again. */
  waitHere(): void {
    this.#hear(EAGER_MILLISECONDS);
    while (this.#paced.isWaiting) if (!this.#ask()) nap(this.#pause());
  }

  #hear(eagerness: number): void {
    this.#lastNews = now();
    this.#eagerUntil = Math.max(this.#eagerUntil, this.#lastNews + eagerness);
  }

  #pause(): number {
    const time = now();
    const waited = time - this.#lastNews;
    if (time < this.#eagerUntil || (waited < IDLE_MILLISECONDS && this.#hasOwnCore && !isAnyStreamBusy())) return 0;
    const { share, longestMilliseconds } = waited * TIMERS.share < 1 ? NAPS : TIMERS;
    return Math.min(waited * share, longestMilliseconds);
  }

  #ask(): boolean {
    const end = Math.min(now() + SPIN_MILLISECONDS, this.#eagerUntil);
    do {
      if (!this.#paced.advance()) continue;
      this.#hear(EAGER_MILLISECONDS);
      return true;
    } while (now() < end);
    return false;
  }

  #askAtNextTurn(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    clearTimeout(this.#timer);
    setImmediate(() => {
      this.#isDue = false;
      this.#turn();
    });
  }

  #turn(): void {
    if (!this.#paced.isWaiting) return;
    const pause = this.#pause();
    if (pause > 0 && pause < 1) nap(pause);
    const hasNews = this.#ask();
    if (!this.#paced.isWaiting || this.#isDue) return;
    if (hasNews || pause < 1) this.#askAtNextTurn();
    else this.#timer = setTimeout(() => this.#turn(), pause);
  }
}
