// Prints the milliseconds to a program's first result, in a process that has compiled nothing.
import { openDevice } from "warpweft";
import { PROGRAMS } from "./programs.ts";

export interface ColdStart {
  readonly name: string;
  readonly backend: string;
  readonly threads: number;
  readonly quick: boolean;
  /** An empty folder. */
  readonly cache: string;
  /** The clock starts once the device has its threads, and not before it is opened. */
  readonly isDeviceReady: boolean;
}

const { name, backend, threads, quick, cache, isDeviceReady }: ColdStart = JSON.parse(process.argv[2]);
process.env.WARPWEFT_CACHE_DIR = cache;
const problem = PROGRAMS[name](quick);

let start = performance.now();
const device = await openDevice(backend, { threads });
const queue = device.createQueue();
if (isDeviceReady) {
  queue.fill(device.alloc("i32", 1), 0);
  await queue.wait();
  start = performance.now();
}
await problem.on(queue).run();
console.log(performance.now() - start);
await device.close();
