// What code may assume of a launch. Equal facts share one compiled kernel.
// A device gives only the facts that its code uses, so that no other makes it compile again.
import { sizeOf } from "../core/element-types.ts";
import { elementCount } from "../core/shapes.ts";
import type { ArgumentMemory } from "../ir/nodes.ts";

export interface ViewFacts {
  /** The pitch in bytes of each dimension, or `null` where it is read at run time. */
  readonly pitches: readonly (number | null)[];
  /** Its elements may lie 2 GiB or more apart. */
  readonly wide?: boolean;
  /** On a processor: with an input of its size it would not stay in the caches. */
  readonly streams?: boolean;
  /** On a processor: it has many rows, and each fills only a few vectors. */
  readonly hasShortRows?: boolean;
  /** On a GPU: its address, and every pitch but the last, is a multiple of `PACK_BYTES`. */
  readonly aligned?: boolean;
  /** On `cuda` and `hip`, in a kernel with atomics: it may lie in the host's memory. */
  readonly onHost?: boolean;
  /** On WebGPU: an index in `windows`. */
  readonly window?: number;
}

/** A range of a buffer that holds one view or more. WebGPU forbids writable bindings that overlap. */
export interface WindowFacts {
  readonly writable: boolean;
  readonly pieces: number;
}

export interface LaunchFacts {
  readonly views: readonly ViewFacts[];
  /** Some writable view may share bytes with another view. */
  readonly aliased: boolean;
  /**
   * On a processor: the kernel ignores the grid's shape, and the launch leaves it open. The grid is then
   * one-dimensional, and its blocks are equal shares of each `elements` loop, as many as the driver likes.
   */
  readonly sweep?: boolean;
  /** In a sweep with a loop that starts where the data say: the turns that the views' sizes suggest, if those are many. */
  readonly raggedTurns?: number;
  /** In a sweep with a few long turns: a bound on those that each thread gets. */
  readonly turnsPerThread?: number;
  /** On a processor: each call is given private tables for the updates that can use them. */
  readonly hasTables?: boolean;
  /** On a GPU: the grid is laid over the box of the kernel's one `elements` loop, and no thread takes a second turn. */
  readonly covers?: boolean;
  /** On a GPU: the grid may pass 2^31 threads, or the hardware's limits. It then runs in slices. */
  readonly large?: boolean;
  readonly windows?: readonly WindowFacts[];
  /** On `wasm`: the launch may be cancelled, so every loop must look whether it has been. Nothing else can stop it. */
  readonly cancellable?: boolean;
}

/** A GPU's widest access to memory. */
export const PACK_BYTES = 16;
/** Past a cache line, each lane is loaded on its own whatever the pitch, so knowing it would only add variants. */
const LARGEST_KNOWN_PITCH = 64;
/** Those of a pixel, or of a point in space. */
export const MOST_CHANNELS = 4;
/** With so many rows of up to so many elements, starting each row takes as long as its work. */
const [MANY_ROWS, SHORT_ROW] = [128, 128];
/** Two such views fill a last-level cache of the usual 32 MiB. */
const STREAMING_BYTES = 16 * 2 ** 20;

/**
 * Pitches are known only for the last dimension, for the one before a few channels, and for the dense one of a
 * transposed view, so extents never recompile.
 */
export function viewFacts(elementBytes: number, shape: readonly number[], pitches: readonly number[]): ViewFacts {
  const last = shape.length - 1;
  const hasChannels = last > 0 && shape[last] <= MOST_CHANNELS && pitches[last - 1] === shape[last] * pitches[last];
  const span = shape.reduce((sum, extent, axis) => sum + (extent - 1) * Math.abs(pitches[axis]), elementBytes);
  const isTurned = (axis: number): boolean =>
    pitches[last] > LARGEST_KNOWN_PITCH && pitches[axis] === elementBytes && shape[axis] > 1;
  const isKnown = (axis: number): boolean => axis === last || (axis === last - 1 && hasChannels) || isTurned(axis);
  return {
    pitches: pitches.map((pitch, axis) => (isKnown(axis) && pitch >= 0 && pitch <= LARGEST_KNOWN_PITCH ? pitch : null)),
    wide: span >= 2 ** 31,
    streams: span >= STREAMING_BYTES,
    hasShortRows: !hasChannels && shape[last] <= SHORT_ROW && elementCount(shape) >= MANY_ROWS * shape[last],
  };
}

export const isAligned = (address: number, pitches: readonly number[]): boolean =>
  address % PACK_BYTES === 0 && pitches.every((pitch, axis) => axis === pitches.length - 1 || pitch % PACK_BYTES === 0);

/** Of a launch on dense views, each in a buffer of its own. Without `shapes` they are small, and have no channels. */
export function denseFacts(
  views: readonly ArgumentMemory[],
  sweep: boolean,
  shapes?: readonly (readonly number[])[],
): LaunchFacts {
  function dense({ element, extents }: ArgumentMemory, window: number): ViewFacts {
    const shape = shapes?.[window] ?? extents.map(() => PACK_BYTES);
    const pitches = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, sizeOf(element)));
    const facts = { ...viewFacts(sizeOf(element), shape, pitches), aligned: isAligned(0, pitches), window };
    return shapes ? facts : { ...facts, wide: false, streams: false, hasShortRows: false };
  }
  const windows = views.map(({ writable }) => ({ writable, pieces: 1 }));
  return { views: views.map(dense), aliased: false, sweep, windows };
}

/** Goes by the keys, so that it stays right when a generator learns a new fact. Both must come from one device. */
export function sameFacts<T extends LaunchFacts | ViewFacts>(a: T, b: T): boolean {
  if (a === b) return true;
  for (const key in a) {
    const [x, y] = [a[key], b[key]];
    if (x === y) continue;
    if (!Array.isArray(x) || !Array.isArray(y) || x.length !== y.length) return false;
    for (let index = 0; index < x.length; index++) {
      const isRecord = typeof x[index] === "object" && x[index] !== null;
      if (isRecord ? !sameFacts(x[index], y[index]) : x[index] !== y[index]) return false;
    }
  }
  return true;
}
