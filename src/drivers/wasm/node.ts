// The `wasm` back end under Node, Bun and Deno: their workers, the compile cache and the tuner.

import { Worker } from "node:worker_threads";
import type { BackEnd } from "../../runtime/driver.ts";
import { cachedCompile } from "../native/artifact-cache.ts";
import { DiskCache } from "../native/cache.ts";
import { defaultThreadCount } from "../native/processor.ts";
import { Tuner } from "../processor/tuner.ts";
import { wasmBackEnd } from "./index.ts";
import type { Threads } from "./threads.ts";
import { WORKER_SOURCE } from "./worker.generated.ts";

const GLUE = `const port = require("node:worker_threads").parentPort;
port.on("message", warpweft.serve((message, transfer) => port.postMessage(message, transfer)));`;

export const nodeThreads = (): Threads => ({
  count: defaultThreadCount(),
  canShareMemory: true,
  start(receive) {
    // With no flags and no environment, it skips the loaders and agents of the program, and starts sooner.
    const worker = new Worker(WORKER_SOURCE + GLUE, { eval: true, execArgv: [], env: {}, name: "warpweft" });
    worker.on("message", receive);
    worker.on("error", (error) => receive({ kind: "lost", message: String(error) }));
    worker.unref();
    return { post: (message, transfer) => worker.postMessage(message, transfer), stop: () => void worker.terminate() };
  },
});

export function nodeWasmBackEnd(): BackEnd {
  // Deno would stop to ask for leave to write.
  if (process.versions.deno) return wasmBackEnd(nodeThreads());
  const cache = new DiskCache("wasm");
  return wasmBackEnd(nodeThreads(), cachedCompile(cache), () => new Tuner(cache));
}
