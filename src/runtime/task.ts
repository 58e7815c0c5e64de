import { brand } from "../core/copies.ts";
import type { Timeline } from "./timeline.ts";
import type { StridedView } from "./view.ts";

/** What is behind the public `Task`: work whose arguments have been checked, as far as no device is needed for it. */
export abstract class CheckedTask {
  static {
    brand(CheckedTask.prototype, "A task");
  }

  readonly #views: readonly StridedView[];

  constructor(views: readonly StridedView[]) {
    this.#views = views;
    this.checkUsable();
  }

  checkUsable(): void {
    for (const view of this.#views) view.storage.checkUsable();
  }

  /** Enqueues one run, or throws and enqueues nothing. */
  abstract enqueueOn(timeline: Timeline): void;
}
