/**
 * Native calls that take long, such as a compiler's, on worker threads of our own. `koffi.async` would take the threads
 * that do Node's file I/O. Memory that a call writes must be shared memory, or be passed by its address.
 */
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { DeviceError } from "../../core/errors.ts";
import type { Argument } from "./libraries.ts";
import { packagePath } from "./packages.ts";

/** A call of the function with this C prototype in the library at `path`, which the JavaScript thread has loaded too. */
export type Call = readonly [path: string, prototype: string, ...values: Argument[]];

/**
 * Work that yields its calls and gets their statuses, so that one text serves callers who can await and those who cannot.
 * Calls in a row go to one thread. It may also yield something to await first, which a blocking run skips.
 */
export type Job<T> = Generator<Call | (() => Promise<unknown>), T, number>;

const [PENDING, RETURNED, THREW] = [0, 1, 2];

/** The states of questions that a thread asks again and again. */
const [PAUSED, ASKING, CALLED_OFF] = [0, 1, 2];

/** Between two looks at a GPU, this share of the time so far is slept. Windows sleeps no less than a tick of 15.6 ms. */
export const PAUSE_SHARE = process.platform === "win32" ? 0 : 1 / 32;
const SHORTEST_PAUSE_MILLISECONDS = 2 * PAUSE_SHARE;

const MOST_THREADS = Math.max(2, Math.min(availableParallelism(), 4));

/** Text, so that no bundler has a file to find. Compilers recurse deeply, so they get the largest stack there is. */
const WORKER_SOURCE = `
const { parentPort, workerData } = require("node:worker_threads");
const functions = new Map();
let koffi;
function make([path, prototype, ...values]) {
  if (!koffi) (koffi = require(workerData)).config({ sync_stack_size: 16 * 2 ** 20 });
  const key = path + " " + prototype;
  if (!functions.has(key)) functions.set(key, koffi.load(path).func(prototype));
  return functions.get(key)(...values);
}
function keepAsking(first, { questions, pending, state }) {
  const start = process.uptime();
  for (let round = 0; Atomics.compareExchange(state, 0, ${PAUSED}, ${ASKING}) === ${PAUSED}; round++) {
    try {
      if ((round === 0 && make(first) !== 0) || questions.some((call) => make(call) !== pending)) break;
    } finally {
      Atomics.store(state, 0, ${PAUSED});
    }
    Atomics.wait(state, 0, ${PAUSED}, ${SHORTEST_PAUSE_MILLISECONDS} + (process.uptime() - start) * ${1000 * PAUSE_SHARE});
  }
  return 0;
}
parentPort.on("message", ({ call, asking, answer }) => {
  let state = ${THREW};
  try {
    const status = asking ? keepAsking(call, asking) : make(call);
    if (!answer) return parentPort.postMessage(status);
    answer[1] = status;
    state = ${RETURNED};
  } finally {
    if (answer) Atomics.store(answer, 0, state), Atomics.notify(answer, 0);
  }
});`;

export const koffiPath = (): string => packagePath("koffi") ?? "koffi";

interface Asking {
  readonly questions: readonly Call[];
  readonly pending: number;
  readonly state: Int32Array;
}

class Thread {
  readonly #worker = new Worker(WORKER_SOURCE, { eval: true, execArgv: [], workerData: koffiPath() });
  #pending: { resolve(result: number): void; reject(error: Error): void } | undefined;
  failure: DeviceError | undefined;

  constructor() {
    this.#worker.on("message", (result) => {
      this.#worker.unref();
      this.#pending?.resolve(result);
    });
    this.#worker.on("error", (cause) => {
      const failure = this.#fail(cause);
      this.#pending?.reject(failure);
    });
    this.#worker.unref();
  }

  call(call: Call, asking?: Asking): Promise<number> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.#pending = { resolve, reject };
      this.#worker.postMessage({ call, asking });
      this.#worker.ref();
    });
  }

  callBlocking(call: Call): number {
    const answer = new Int32Array(new SharedArrayBuffer(8));
    this.#worker.postMessage({ call, answer });
    Atomics.wait(answer, 0, PENDING);
    if (answer[0] === RETURNED) return answer[1];
    throw this.#fail(`in ${call[1]}`);
  }

  #fail(cause: unknown): DeviceError {
    const advice = "Check that worker threads are allowed, and keep the package koffi out of bundles.";
    this.failure = new DeviceError("no-native-calls", `A worker thread failed (${cause}). ${advice}`, { cause });
    return this.failure;
  }
}

/** An idle thread keeps no process alive. */
const idle: Thread[] = [];
const waiting: (() => void)[] = [];
let busy = 0;

function putBack(thread: Thread | undefined): void {
  if (thread && !thread.failure) idle.push(thread);
}

/** Makes calls until the job ends or pauses. */
async function callsInARow<T>(job: Job<T>, first: Call): Promise<ReturnType<Job<T>["next"]>> {
  if (busy < MOST_THREADS) busy++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  let thread: Thread | undefined;
  const make = async (call: Call): Promise<number> => {
    thread ??= idle.pop() ?? new Thread();
    return thread.call(call);
  };
  try {
    for (let call = first; ; ) {
      const step = await make(call).then(job.next.bind(job), job.throw.bind(job));
      if (step.done || typeof step.value === "function") return step;
      call = step.value;
    }
  } finally {
    putBack(thread);
    const next = waiting.shift();
    if (next) next();
    else busy--;
  }
}

export async function inBackground<T>(job: Job<T>): Promise<T> {
  let step = job.next();
  while (!step.done) {
    if (typeof step.value !== "function") step = await callsInARow(job, step.value);
    else step = await step.value().then(() => job.next());
  }
  return step.value;
}

/** The calls still go to another thread, for the sake of its stack. */
export function blockingOn<T>(job: Job<T>): T {
  let thread: Thread | undefined;
  try {
    for (let step = job.next(); ; ) {
      if (step.done) return step.value;
      let status = 0;
      try {
        if (typeof step.value !== "function") {
          if (!thread || thread.failure) thread = idle.pop() ?? new Thread();
          status = thread.callBlocking(step.value);
        }
      } catch (error) {
        step = job.throw(error);
        continue;
      }
      step = job.next(status);
    }
  } finally {
    putBack(thread);
  }
}

/**
 * Makes the call `first` on another thread, then the questions again and again, and calls `answered` once one has
 * another status than `pending`. The function that this gives calls it off: when that returns, no call is running.
 */
export function askInBackground(
  first: Call,
  questions: readonly Call[],
  pending: number,
  answered: () => void,
): () => void {
  const state = new Int32Array(new SharedArrayBuffer(4));
  const stop = (): void => {
    process.off("exit", stop);
    while (Atomics.compareExchange(state, 0, PAUSED, CALLED_OFF) === ASKING);
    Atomics.notify(state, 0);
  };
  process.on("exit", stop);
  const thread = idle.pop() ?? new Thread();
  const end = (): void => {
    putBack(thread);
    if (state[0] !== CALLED_OFF) answered();
  };
  thread.call(first, { questions, pending, state }).then(end, end);
  return stop;
}

/** Zeros that both threads see. */
export const sharedBytes = (length: number): Uint8Array => new Uint8Array(new SharedArrayBuffer(length));

/** A place for a call to leave one handle or size. */
export const sharedWord = (): BigUint64Array => new BigUint64Array(new SharedArrayBuffer(8));
