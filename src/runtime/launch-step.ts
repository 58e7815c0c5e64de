import type { Scalar } from "../ir/nodes.ts";
import type { Access } from "./contents.ts";
import type { Driver, Launch, Manner, Stream } from "./driver.ts";
import type { DeviceStep } from "./step.ts";
import type { StridedView } from "./view.ts";

/** A loop may enqueue a million launches while their code is being compiled, so they share one of these. */
interface Compilation {
  /** Gone once it has ended. */
  pending: Promise<unknown> | undefined;
  code?: unknown;
  error?: unknown;
}

const compilations = new WeakMap<Promise<unknown>, Compilation>();

function follow(promise: Promise<unknown>): Compilation {
  const end = (result: Partial<Compilation>): unknown => Object.assign(compilation, result, { pending: undefined });
  const pending = promise.then(
    (code) => end({ code }),
    (error) => end({ error }),
  );
  const compilation: Compilation = { pending };
  compilations.set(promise, compilation);
  return compilation;
}

/** A launch in a timeline. It keeps its code loaded until it has ended. */
export class LaunchStep implements DeviceStep {
  readonly kind = "launch";
  readonly views: readonly StridedView[];
  readonly accesses: readonly Access[];
  readonly #driver: Driver;
  readonly #launch: Launch;
  #code: unknown;
  #memo: Launch["memo"];
  #compilation: Compilation | undefined;

  constructor(
    views: readonly StridedView[],
    accesses: readonly Access[],
    driver: Driver,
    launch: Launch,
    code: unknown,
  ) {
    this.views = views;
    this.accesses = accesses;
    this.#driver = driver;
    this.#launch = launch;
    if (code instanceof Promise) this.#compilation = compilations.get(code) ?? follow(code);
    else this.#code = code;
  }

  get isCompiled(): boolean {
    return this.#compilation === undefined;
  }

  prepare(manner: Manner): Promise<unknown> | undefined {
    if (!this.#compilation) return undefined;
    const { pending, code, error } = this.#compilation;
    if (pending && !manner.blocking) return pending;
    if (error) throw error;
    this.#code = pending ? this.#driver.compile(this.#launch, manner) : code;
    this.#compilation = undefined;
    return undefined;
  }

  submit(stream: Stream): void {
    stream.launch(this.#code, this.#launch);
  }

  submitWith(stream: Stream, given: readonly Scalar[]): void {
    const { program, gridDim, sweep, views, aliased, asked, scalars: first } = this.#launch;
    const scalars = given.length === first.length ? given : given.concat(first.slice(given.length));
    this.#memo ??= {};
    stream.launch(this.#code, { program, gridDim, sweep, scalars, views, aliased, asked, memo: this.#memo });
  }
}

/** A step that has been compiled, once more and with other scalars. It is small, as thousands may be queued. */
export class RepeatedStep implements DeviceStep {
  readonly kind = "launch";
  readonly views: readonly StridedView[];
  readonly accesses: readonly Access[];
  readonly #first: LaunchStep;
  readonly #scalars: readonly Scalar[];

  constructor(first: LaunchStep, scalars: readonly Scalar[]) {
    this.views = first.views;
    this.accesses = first.accesses;
    this.#first = first;
    this.#scalars = scalars;
  }

  submit(stream: Stream): void {
    this.#first.submitWith(stream, this.#scalars);
  }
}
