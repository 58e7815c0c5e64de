// Workers under Node, Bun and Deno.
import { setImmediate } from "node:timers";
import { Worker } from "node:worker_threads";
import { defaultThreadCount } from "../native/processor.ts";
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
  soon: (task) => void setImmediate(task),
});
