import type { Launch, Stream } from "./driver.ts";
import type { Storage } from "./storage.ts";
import type { DeviceStep } from "./timeline.ts";

interface Compilation {
  /** Gone once there is code. */
  pending: Promise<unknown> | undefined;
  code?: unknown;
}

const compilations = new WeakMap<Promise<unknown>, Compilation>();

function follow(pending: Promise<unknown>): Compilation {
  const compilation: Compilation = { pending };
  // The timeline reports a failed compilation when it gets there, unless it skips the step.
  pending.then(
    (code) => Object.assign(compilation, { code, pending: undefined }),
    () => {},
  );
  compilations.set(pending, compilation);
  return compilation;
}

/** A launch whose code is still being compiled. A loop may enqueue a million of these, so none has a promise of its own. */
export class WaitingLaunch implements DeviceStep {
  readonly kind = "device";
  readonly storages: readonly Storage[];
  readonly #launch: Launch;
  readonly #compilation: Compilation;

  constructor(storages: readonly Storage[], launch: Launch, code: Promise<unknown>) {
    this.storages = storages;
    this.#launch = launch;
    this.#compilation = compilations.get(code) ?? follow(code);
  }

  get ready(): Promise<unknown> | undefined {
    return this.#compilation.pending;
  }

  submit(stream: Stream): unknown {
    const { code } = this.#compilation;
    stream.launch(code, this.#launch);
    return code;
  }
}
