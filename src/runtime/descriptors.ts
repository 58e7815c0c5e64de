import { DeviceError } from "../core/errors.ts";
import { hasNode } from "../core/platform.ts";

/** As Node, the C library and the dynamic loader say it. */
const NO_DESCRIPTORS = /\bE[MN]FILE\b|Too many open files|No file descriptors available|: Error 2[34]\b/;

/** Any step may fail for want of file descriptors. That passes, and says nothing about what is installed. */
export function checkDescriptors(cause: unknown): void {
  if ((cause as DeviceError).code === "too-many-files") throw cause;
  if (!hasNode || !NO_DESCRIPTORS.test(String(cause))) return;
  throw new DeviceError(
    "too-many-files",
    "The process or the system has run out of file descriptors. Close files and sockets, or raise the limit " +
      `(ulimit -n), and try again.\n${(cause as Error).message}`,
    { cause },
  );
}
