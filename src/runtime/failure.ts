/** How long a failure waits for somebody to ask, as a program may await other things before it waits for a queue. */
const GRACE_MILLISECONDS = 750;

let clock = 0;

/** Numbers everything that is enqueued, on all queues, so that "before the report" has one meaning. */
export const nextOrder = (): number => ++clock;

/** A queue that a failure has reached. */
export interface Victim {
  /** Some wait is pending, which may yet report the failure. */
  readonly isAwaited: boolean;
  reported(failure: Failure): void;
}

/** The error of a task, from when it is found until it is reported. */
export class Failure {
  readonly error: unknown;
  /** Work with a higher order runs normally. */
  lastOrder = Number.POSITIVE_INFINITY;
  readonly #victims = new Set<Victim>();
  #timer: ReturnType<typeof setTimeout>;

  constructor(error: unknown) {
    this.error = error;
    this.#timer = setTimeout(() => this.#expire(), GRACE_MILLISECONDS);
  }

  get isReported(): boolean {
    return this.lastOrder !== Number.POSITIVE_INFINITY;
  }

  reach(victim: Victim): void {
    if (!this.isReported) this.#victims.add(victim);
  }

  /** Gives the error, which the caller passes on to the user. */
  report(): unknown {
    if (this.isReported) return this.error;
    this.lastOrder = clock;
    clearTimeout(this.#timer);
    for (const victim of this.#victims) victim.reported(this);
    this.#victims.clear();
    return this.error;
  }

  #expire(): void {
    if ([...this.#victims].some((victim) => victim.isAwaited)) {
      this.#timer = setTimeout(() => this.#expire(), GRACE_MILLISECONDS);
    } else {
      // Nobody handles this promise, so the host treats it as it treats any unhandled rejection.
      Promise.reject(this.report());
    }
  }
}
