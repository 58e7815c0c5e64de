// What a file in workloads/ exports, and what it is given to work with.
import type { Device, Queue } from "warpweft";

/** One implementation of a workload. */
export interface Peer {
  readonly name: string;
  /** Does the work once, to its end. This is what is timed. */
  run(): unknown;
  /** What the last run computed. */
  result(): ArrayLike<number> | Promise<ArrayLike<number>>;
}

export interface Contest {
  readonly size: string;
  /** The first is warpweft. The last is plain JavaScript, against whose result all others are checked. */
  readonly peers: readonly Peer[];
  /** How far a value may be off, relative to the larger of 1 and the expected value. */
  readonly tolerance: number;
  /** The share of values that may be further off than that, where rounding decides a result. */
  readonly outliers?: number;
  /** How many operations one run makes, where the time of a single one is of interest. */
  readonly operations?: number;
}

export interface Setting {
  readonly device: Device;
  readonly queue: Queue;
  /** Asks for a tiny size, to see that the workload runs at all. */
  readonly quick: boolean;
}

export type Workload = (setting: Setting) => Contest;

export const WARPWEFT = "warpweft";

export function warpweftPeer(queue: Queue, enqueue: () => unknown, result: Peer["result"]): Peer {
  const run = async (): Promise<void> => {
    await enqueue();
    await queue.wait();
  };
  return { name: WARPWEFT, run, result };
}

/** `run` writes its result into `out`. */
export const javaScriptPeer = (out: ArrayLike<number>, run: () => void): Peer => ({
  name: "JavaScript",
  run,
  result: () => out,
});

export function fillRandom<T extends Float32Array | Float64Array | Int32Array | Uint32Array>(
  array: T,
  min = 0,
  max = 1,
): T {
  for (let i = 0; i < array.length; i++) array[i] = min + (max - min) * Math.random();
  return array;
}
