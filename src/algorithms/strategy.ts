// How the algorithms cut up their work on a device. It follows from the device's properties alone.
import { MAX_EXTENT } from "../core/shapes.ts";
import type { Feature, Queue } from "../runtime/api.ts";
import { Context } from "../runtime/context.ts";

export interface Strategy {
  /** A GPU gets blocks of many warps and small tiles. A processor gets blocks of one warp and cache-sized tiles. */
  readonly isGpu: boolean;
  readonly features: ReadonlySet<Feature>;
  /** The most elements that one launch takes. */
  readonly mostElements: number;
  /** The most elements that one thread takes from a tile. */
  readonly mostSteps: number;
}

/** The threads of a block, which is a whole number of warps. */
export interface Block {
  readonly threads: number;
  readonly warpSize: number;
  readonly warps: number;
}

const FEWEST_GPU_THREADS = 64;
const MOST_GPU_THREADS = 256;
/** One thread goes through the warps' results, so there should be few. */
const USUAL_WARPS = 16;

const adjustments = new WeakMap<Queue, Partial<Strategy>>();

/** Lets tests run every strategy on any device, and cross the borders of tiles and launches with small inputs. */
export function adjustStrategy(queue: Queue, changes: Partial<Strategy>): void {
  adjustments.set(queue, changes);
}

export function strategyFor(queue: Queue): Strategy {
  const { device } = queue;
  const { isGpu } = (Context.of(device) as Context).driver.info;
  const usual = { isGpu, features: device.features, mostElements: MAX_EXTENT, mostSteps: Number.POSITIVE_INFINITY };
  return Object.assign(usual, adjustments.get(queue));
}

export const blockOf = (threads: number, warpSize: number): Block => ({ threads, warpSize, warps: threads / warpSize });

export function blockFor(queue: Queue, warpSize = queue.device.warpSize): Block {
  if (!strategyFor(queue).isGpu) return blockOf(warpSize, warpSize);
  const wanted = Math.min(Math.max(USUAL_WARPS * warpSize, FEWEST_GPU_THREADS), MOST_GPU_THREADS);
  const offered = 2 ** Math.floor(Math.log2(queue.device.maxThreadsPerBlock));
  return blockOf(Math.max(Math.min(wanted, offered), warpSize), warpSize);
}

export const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);
