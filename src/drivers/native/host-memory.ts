// Device memory for the back ends whose device is the processor.
import { DeviceError } from "../../core/errors.ts";
import type { HostBytes } from "../../runtime/driver.ts";
import { copyBytes } from "../../runtime/host-transfers.ts";

/** What to assume where the system does not tell, as in a browser. */
const UNKNOWN_MEMORY_BYTES = 2 ** 32;

/** The machine's memory, or the container's if that is less. */
export async function hostMemoryBytes(): Promise<number> {
  const os = await import("node:os").catch(() => undefined);
  if (!os?.totalmem) return UNKNOWN_MEMORY_BYTES;
  return Math.min(os.totalmem(), process.constrainedMemory?.() || Number.POSITIVE_INFINITY);
}

/**
 * Zeros in an `ArrayBuffer`. The system maps a large one lazily, and the garbage collector knows its weight, so that
 * buffers which nobody disposes of are freed in time, even in a loop that never yields.
 */
export function reserve(bytes: number): ArrayBuffer {
  try {
    return new ArrayBuffer(bytes);
  } catch (cause) {
    const message = `There is no room for a buffer of ${bytes} bytes. Dispose of buffers that are no longer needed.`;
    throw new DeviceError("out-of-memory", message, { cause });
  }
}

export function initialise(host: HostBytes, bytes: number, contents: HostBytes | undefined): HostBytes {
  if (contents) copyBytes(host, 0, contents, 0, bytes);
  return host;
}
