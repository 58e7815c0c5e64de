// A loop over time steps repeats a few launches, on the same views and often with other scalars. To run such a task
// again takes a fraction of what making it does.

import type { Kernel } from "../language/index.ts";
import type { Parameter } from "../language/parameters.ts";
import type { Declared } from "./contents.ts";
import { LaunchTask } from "./launch.ts";
import { Recent } from "./recent.ts";
import { isView } from "./view.ts";

interface Entry {
  readonly kernel: unknown;
  /** A copy of the frozen one, which V8 reads slowly. */
  readonly signature: readonly Parameter[];
  readonly values: readonly unknown[];
  /** The grid of a step of an algorithm's plan, which is an object that never changes. */
  readonly planned: unknown;
  readonly declared: Declared | undefined;
  readonly task: LaunchTask;
}

const isImmutable = (value: unknown): boolean => typeof value !== "object" || isView(value);

function differsOnlyInScalars({ signature, values }: Entry, others: readonly unknown[]): boolean {
  for (let n = 0; n < values.length; n++) {
    if (typeof signature[n] !== "string" && !Object.is(values[n], others[n])) return false;
  }
  return values.length === others.length;
}

export class RecentLaunches {
  readonly #recent = new Recent<Entry>();

  /** The task is to be enqueued at once, as the next call may change it. */
  taskFor(kernel: unknown, grid: unknown, values: readonly unknown[], declared?: Declared): LaunchTask {
    const planned = declared && grid;
    for (const entry of this.#recent.search()) {
      if (entry.kernel !== kernel || entry.planned !== planned || !differsOnlyInScalars(entry, values)) continue;
      if (entry.declared !== declared || !(planned || entry.task.isOn(grid))) continue;
      this.#recent.found();
      entry.task.renew(entry.signature, values);
      return entry.task;
    }
    const task = new LaunchTask(kernel, grid, values, declared);
    if (this.#recent.isTrying && values.every(isImmutable)) {
      this.#recent.add({ kernel, signature: [...(kernel as Kernel).signature], values, planned, declared, task });
    }
    return task;
  }
}
