import { expect } from "vitest";
import { KernelError, kernel, openDevice, view } from "warpweft";

export const device = await openDevice("debug");

/** Launches the kernel on `debug`, and gives the fault that it ends in, if any. */
export async function faultOf(launched, grid, ...args) {
  const queue = device.createQueue();
  queue.launch(launched, grid, ...args);
  const error = await queue.wait().catch((error) => error);
  if (error) expect(error).toBeInstanceOf(KernelError);
  return error;
}

/** The fault of a body that takes two zero-filled `i32` views of 256 elements. */
export const faultIn = (grid, body, options = {}) =>
  faultOf(kernel([view("i32"), view("i32")], body, options), grid, device.alloc("i32", 256), device.alloc("i32", 256));
