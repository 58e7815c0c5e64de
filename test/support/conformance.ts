import { test } from "vitest";
import { type Device, DeviceError, openDevice, type Queue } from "warpweft";
import { isInShare } from "./shares.ts";

// Vitest has the variables here in a browser too.
const backEnd = import.meta.env.WARPWEFT_DEVICE ?? "debug";
const required = (import.meta.env.WARPWEFT_REQUIRE ?? "").split(",").includes(backEnd.split(":")[0]);

// All the files that a process runs share this device, and so the kernels that it has compiled.
const opened = await openDevice(backEnd).catch((error) => {
  if (required || !(error instanceof DeviceError)) throw error;
  return error;
});

export interface Context {
  device: Device;
  queue: Queue;
  /** The view's elements as a plain array. */
  read(view): Promise<unknown[]>;
  /** Skips the case, visibly, unless `holds`. */
  needs(holds: boolean, what: string): void;
}

/** A case that runs once on each back end, with a queue of its own. */
export function conformance(name: string, run: (context: Context) => unknown) {
  test(name, async ({ skip }) => {
    if (opened instanceof DeviceError) return skip(opened.message);
    skip(!isInShare(name), "it is in another share");
    const queue = opened.createQueue();
    await run({
      device: opened,
      queue,
      read: async (view) => Array.from(await queue.read(view)),
      needs: (holds, what) => skip(!holds, `needs ${what}`),
    });
    await queue.wait();
  });
}

/** A page that is not isolated has its wasm device on a worker, which answers by messages. */
export const canBlock = ({ backend }) => backend !== "webgpu" && globalThis.crossOriginIsolated !== false;

export const ONE_THREAD = { blocks: 1, threads: 1 };

export const range = <T = number>(length: number, item = (index: number) => index as T) =>
  Array.from({ length }, (_, index) => item(index));
