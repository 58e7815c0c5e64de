// The errors of tasks, from when they are found until somebody has seen them.
import { WarpweftError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";

export const NEVER = Number.POSITIVE_INFINITY;

/** How many errors one message spells out. */
const MOST_SHOWN = 10;

let clock = 0;

/** Numbers everything that is enqueued, on all queues, so that "before the report" has one meaning. */
export const nextOrder = (): number => ++clock;
export const lastOrder = (): number => clock;

export class Failure {
  readonly error: unknown;
  /** The device to ask for it. An abort has none, as its cause is known to whoever asked for it. */
  readonly device: object | undefined;
  /** The last order before a promise rejected with it. Waits and host functions with a higher one ignore it. */
  reportedAt = NEVER;
  /** The last order before a wait rejected with it. Tasks with a higher one ignore its marks. */
  clearedAt = NEVER;
  /** Set if a task was skipped for another failure, which its own queue had not met, or had reported already. */
  #cause: Failure | undefined;
  #record: Unseen | undefined;

  constructor(error: unknown, device?: object, cause?: Failure) {
    this.error = error;
    this.device = device;
    this.#cause = cause;
    // A failure may pass from buffer to buffer for ever, so the chain keeps only its two ends.
    if (cause) cause.#cause &&= cause.#cause.#cause ?? cause.#cause;
    if (device) this.#record = watch(this, cause !== undefined);
  }

  /** Gives the error, which the caller passes on to the user. */
  report(): unknown {
    this.reportedAt = Math.min(this.reportedAt, clock);
    if (this.#record) forget(this.#record);
    this.#record = undefined;
    this.#cause?.report();
    return this.error;
  }

  clear(): void {
    this.clearedAt = Math.min(this.clearedAt, clock);
    this.#cause?.clear();
  }
}

export const NO_FAILURES: readonly Failure[] = [];

const describe = (error: unknown): string => {
  const { name, message } = Object(error);
  return typeof message === "string" ? `${name}: ${message}` : show(error);
};

function listed(texts: readonly string[]): string {
  const rest = texts.length > MOST_SHOWN ? [`And ${texts.length - MOST_SHOWN} more.`] : [];
  return [...texts.slice(0, MOST_SHOWN), ...rest].join("\n\n");
}

/** The error for a promise to reject with. Several become one that is like the first, and has them all in `errors`. */
export function reportAll(failures: readonly Failure[]): unknown {
  const errors = [...new Set(failures.map((failure) => failure.report()))];
  const [first, ...others] = errors;
  if (others.length === 0) return first;
  const more = `${others.length} more ${others.length === 1 ? "task" : "tasks"} failed:\n\n${listed(others.map(describe))}`;
  if (!(first instanceof WarpweftError)) return new AggregateError(errors, `${describe(first)}\n\n${more}`);
  const Class = first.constructor as typeof WarpweftError;
  return new Class(first.code, `${first.message}\n\n${more}`, { errors });
}

/** A failure that no promise has reported. */
interface Unseen {
  /** Weak once the turn is over. A `WeakRef` would keep every failure of a loop that never yields. */
  failure: Failure | WeakRef<Failure>;
  /** What to print. It is no error, whose stack could keep the queue alive. */
  text?: string;
  /** Its cause speaks for it. */
  readonly isQuiet: boolean;
}

const unseen = new Set<Unseen>();
const fresh = new Set<Unseen>();
let isAgeingDue = false;
let isExitWatched = false;
let hasWarned = false;

const ADVICE = "Await queue.wait(), or a read of the task's result, to catch it.";

export function warn(code: string, message: string): void {
  if ("emitWarning" in Object(globalThis.process)) process.emitWarning(message, { type: "WarpweftWarning", code });
  else console.warn(message);
}

const collected = /* @__PURE__ */ new FinalizationRegistry<Unseen>((record) => {
  if (!unseen.delete(record) || record.isQuiet) return;
  hasWarned = true;
  warn("unseen-failure", `A task failed, and nothing is left that could report it. ${ADVICE}\n${record.text}`);
});

function watch(failure: Failure, isQuiet: boolean): Unseen {
  const record = { failure, isQuiet };
  unseen.add(record);
  fresh.add(record);
  if (!isAgeingDue) Promise.resolve().then(age);
  // First, since other listeners go by the exit code.
  if (!isExitWatched) globalThis.process?.prependListener?.("exit", printUnseen);
  isAgeingDue = isExitWatched = true;
  return record;
}

function forget(record: Unseen): void {
  unseen.delete(record);
  if (!fresh.delete(record)) collected.unregister(record);
}

function age(): void {
  isAgeingDue = false;
  for (const record of fresh) {
    const failure = record.failure as Failure;
    const { error } = failure;
    record.text = error instanceof WarpweftError ? describe(error) : (Object(error).stack ?? describe(error));
    record.failure = new WeakRef(failure);
    collected.register(failure, record, record);
  }
  fresh.clear();
}

function printUnseen(code: number): void {
  age();
  const texts = [...unseen].flatMap(({ text, isQuiet }) => (isQuiet ? [] : text!));
  if (texts.length > 0) console.error(`warpweft: a task failed, and nobody asked. ${ADVICE}\n${listed(texts)}`);
  if (code === 0 && (hasWarned || texts.length > 0)) process.exitCode ||= 1;
}

/** Those that the device's queues or buffers could still report. */
export function unseenOn(device: object): Failure[] {
  return [...unseen].flatMap(({ failure }) => {
    const held = failure instanceof Failure ? failure : failure.deref();
    return held?.device === device ? held : [];
  });
}
