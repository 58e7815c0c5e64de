// jax-js takes its threads from the web's `Worker`, which Node lacks. Without this it would run on one core.
import { resolveObjectURL } from "node:buffer";
import { Worker } from "node:worker_threads";

const PREAMBLE = `
const { parentPort } = require("node:worker_threads");
globalThis.self = globalThis;
globalThis.postMessage = (data) => parentPort.postMessage(data);
parentPort.on("message", (data) => self.onmessage({ data }));
`;

/** As much of it as jax-js uses: a script from a blob, that answers each message with one. */
class WebWorker {
  onmessage: ((event: { data: unknown }) => void) | undefined;
  readonly #worker: Promise<Worker>;

  constructor(url: string) {
    const script = resolveObjectURL(url);
    if (!script) throw new Error(`${url} is not a blob.`);
    this.#worker = script.text().then((text) => {
      const worker = new Worker(PREAMBLE + text, { eval: true, execArgv: [] });
      return worker.on("message", (data) => {
        worker.unref();
        this.onmessage?.({ data });
      });
    });
  }

  async postMessage(data: unknown): Promise<void> {
    const worker = await this.#worker;
    worker.ref();
    worker.postMessage(data);
  }
}

export function provideWebWorkers(threads: number): void {
  Object.defineProperty(globalThis, "Worker", { value: WebWorker, configurable: true });
  Object.defineProperty(globalThis, "navigator", { value: { hardwareConcurrency: threads }, configurable: true });
}
