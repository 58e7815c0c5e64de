/**
 * Native calls that take long, such as a compiler's, on worker threads of our own. `koffi.async` would take the threads
 * that do Node's file I/O. Memory that a call writes must be shared memory, or be passed by its address.
 */
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { DeviceError } from "../../core/errors.ts";
import type { Argument } from "./libraries.ts";
import { packagePath } from "./packages.ts";

/** Calls the function with this C prototype in the library at `path`, which the JavaScript thread has loaded too. */
export type Call = (path: string, prototype: string, ...values: Argument[]) => Promise<number>;

const MOST_THREADS = Math.max(2, Math.min(availableParallelism(), 4));

/** Text, so that no bundler has a file to find. Compilers recurse deeply, so they get the largest stack there is. */
const WORKER_SOURCE = `
const { parentPort, workerData } = require("node:worker_threads");
const koffi = require(workerData);
koffi.config({ sync_stack_size: 16 * 2 ** 20 });
const functions = new Map();
parentPort.on("message", ({ path, prototype, values }) => {
  const key = path + " " + prototype;
  if (!functions.has(key)) functions.set(key, koffi.load(path).func(prototype));
  parentPort.postMessage(functions.get(key)(...values));
});`;

export const koffiPath = (): string => packagePath("koffi") ?? "koffi";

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
      const advice = "Check that worker threads are allowed, and keep the package koffi out of bundles.";
      this.failure = new DeviceError("no-native-calls", `A worker thread failed (${cause}). ${advice}`, { cause });
      this.#pending?.reject(this.failure);
    });
    this.#worker.unref();
  }

  readonly call: Call = (path, prototype, ...values) =>
    new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.#pending = { resolve, reject };
      this.#worker.postMessage({ path, prototype, values });
      this.#worker.ref();
    });
}

const idle: Thread[] = [];
const waiting: (() => void)[] = [];
let busy = 0;

/** Lends `work` one thread for all its calls, which it makes one at a time. An idle thread keeps no process alive. */
export async function inBackground<T>(work: (call: Call) => Promise<T>): Promise<T> {
  if (busy < MOST_THREADS) busy++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  let thread: Thread | undefined;
  try {
    thread = idle.pop() ?? new Thread();
    return await work(thread.call);
  } finally {
    if (thread && !thread.failure) idle.push(thread);
    const next = waiting.shift();
    if (next) next();
    else busy--;
  }
}

/** Zeros that both threads see. */
export const sharedBytes = (length: number): Uint8Array => new Uint8Array(new SharedArrayBuffer(length));

/** A place for a call to leave one handle or size. */
export const sharedWord = (): BigUint64Array => new BigUint64Array(new SharedArrayBuffer(8));
