import type { Outcome } from "./driver.ts";
import type { Point } from "./point.ts";

interface Report {
  /** For an event, with the order of the wait for it. Absent for a mark. */
  readonly wait?: { readonly leader: Point; readonly order: number };
  /** Set once there is something to tell. */
  tell?(): void;
}

/**
 * The events that one stream waits for on the device. That orders the work, but not its reports, and a task can be
 * judged only once the failures before those events are known. So the stream's outcomes are held back until then.
 */
export class Leaders {
  readonly #reports: Report[] = [];

  get isEmpty(): boolean {
    return this.#reports.length === 0;
  }

  /** `pass` is called when the event has been reached, between the outcomes of the marks before and after now. */
  add(leader: Point, order: number, pass: () => void): void {
    this.#reports.push({ wait: { leader, order }, tell: pass });
    leader.reached().then(this.catchUp);
  }

  /** What a mark that is set now should call in place of `settle`. */
  behind(settle: (outcome: Outcome) => void): (outcome: Outcome) => void {
    const report: Report = {};
    this.#reports.push(report);
    return (outcome) => {
      report.tell = () => settle(outcome);
      this.catchUp();
    };
  }

  readonly catchUp = (): void => {
    const reports = this.#reports;
    while (reports[0]?.tell && (reports[0].wait?.leader.isReached ?? true)) reports.shift()!.tell!();
  };

  /** Blocks this thread until no wait up to that order holds anything back. */
  finish(order: number): void {
    for (let wait = this.#reports[0]?.wait; wait && wait.order <= order; wait = this.#reports[0]?.wait) {
      wait.leader.finish();
      this.catchUp();
    }
  }
}
