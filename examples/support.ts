// What the examples share: their command line, a stopwatch and the check of a result.
import { parseArgs } from "node:util";
import type { Device } from "warpweft";

export function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** Reads `[--size N] [file...]`. The `debug` device interprets kernels, so it gets a smaller size by default. */
export function commandLine(device: Device, sizes: { usual: number; debug: number }, mostFiles = 0) {
  try {
    const { values, positionals } = parseArgs({ options: { size: { type: "string" } }, allowPositionals: true });
    const size = Number(values.size ?? (device.backend === "debug" ? sizes.debug : sizes.usual));
    if (!Number.isInteger(size) || size < 1) fail(`--size takes a whole number above 0, not "${values.size}".`);
    if (positionals.length > mostFiles) fail(`"${positionals[mostFiles]}" is one argument too many.`);
    return { size, files: positionals };
  } catch (error) {
    return fail((error as Error).message);
  }
}

export async function milliseconds(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The median time of up to 15 runs, or of as many as start within a second. */
export async function medianMilliseconds(work: () => unknown): Promise<number> {
  const times: number[] = [];
  const deadline = performance.now() + 1000;
  do times.push(await milliseconds(work));
  while (times.length < 15 && performance.now() < deadline);
  return median(times);
}

/** Ends the program unless every value is within `tolerance` of the expected one. */
export function check(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number, against: string) {
  if (actual.length !== expected.length) fail(`there are ${actual.length} values, not ${expected.length}.`);
  let largest = 0;
  for (let i = 0; i < expected.length; i++) {
    const difference = Math.abs(actual[i] - expected[i]);
    if (!(difference <= tolerance)) fail(`value ${i} is ${actual[i]}, but ${against} gives ${expected[i]}.`);
    largest = Math.max(largest, difference);
  }
  console.log(`Checked against ${against}: the largest difference is ${Number(largest.toPrecision(2))}.`);
}

export function randomFloats(length: number): Float32Array {
  return new Float32Array(length).map(Math.random);
}
