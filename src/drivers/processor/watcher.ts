// How JavaScript's thread learns that a processor's streams have reached their marks.
import { removeFrom } from "../../core/lists.ts";
import { now, setImmediate } from "../../core/timers.ts";

/** For how long waits may be answered on the spot before the event loop gets a turn. */
const FAIRNESS_MILLISECONDS = 1;

export interface Watched {
  /** Gives short work the time to end, which saves a trip through the event loop. */
  linger(): void;
  /** Reports the marks that have been reached. */
  collect(): void;
}

/** The workers' way to have `check` called from the event loop. */
export interface Bell {
  /** The next mark that is reached is to ring it. */
  arm(): void;
  /** A mark is pending, so the process must stay alive to hear it. */
  listen(): void;
  /** None is. */
  rest(): void;
}

export class Watcher {
  readonly #bell: Bell;
  readonly #pending: Watched[] = [];
  /** When the check that has not run yet was asked for. */
  #dueSince: number | undefined;
  /** The stream whose wait has been put off until that check. */
  #putOff: Watched | undefined;

  constructor(bell: Bell) {
    this.#bell = bell;
  }

  watch(stream: Watched): void {
    this.#pending.push(stream);
    this.checkSoon();
  }

  forget(stream: Watched): void {
    removeFrom(this.#pending, stream);
    if (this.#putOff === stream) this.#putOff = undefined;
    if (this.#pending.length === 0) this.#bell.rest();
  }

  /** Answers a wait on the spot if it can, but many waits, in a loop or all at once, must still let timers and I/O run. */
  answer(stream: Watched): void {
    if (this.#dueSince === undefined) this.checkSoon();
    else if (now() - this.#dueSince > FAIRNESS_MILLISECONDS) {
      this.#putOff = stream;
      return;
    }
    stream.linger();
    stream.collect();
  }

  checkSoon(schedule: (task: () => void) => unknown = setImmediate): void {
    if (this.#dueSince !== undefined) return;
    this.#dueSince = now();
    schedule(() => {
      const putOff = this.#putOff;
      this.#dueSince = this.#putOff = undefined;
      putOff?.linger();
      putOff?.collect();
      this.check();
    });
  }

  check(): void {
    if (this.#pending.length === 0) return;
    // Before looking, or a mark that is reached in between would ring no bell.
    this.#bell.arm();
    for (const stream of [...this.#pending]) stream.collect();
    if (this.#pending.length > 0) this.#bell.listen();
  }
}
