// Device memory for the back ends whose device is the processor.
import { DeviceError } from "../../core/errors.ts";
import type { HostBytes } from "../../runtime/driver.ts";
import { copyBytes } from "../../runtime/host-transfers.ts";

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
