import { expect } from "vitest";
import { UsageError } from "warpweft";

export const pause = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A promise for a host function to hold its queue with, until the test opens it. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open: open!, hold: () => opened };
}

/** `work` must throw at once, with this code. */
export function refused(code: string, work: () => unknown, errorClass = UsageError) {
  expect(work).toThrow(expect.objectContaining({ code }));
  expect(work).toThrow(errorClass);
}

export const rejection = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable("the promise was fulfilled"),
    (error) => error,
  );
