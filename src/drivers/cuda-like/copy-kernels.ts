// The kernels behind every copy and fill that the driver has no call for.

import { MOST_BLOCKS } from "../../codegen/gpu-c/abi.ts";
import { MAX_RANK } from "../../core/shapes.ts";
import type { Axis } from "../../runtime/driver.ts";
import type { Grid } from "../gpu/grids.ts";
import { blockingOn, inBackground } from "../native/background.ts";
import type { Module, Modules, Source } from "./modules.ts";
import type { NativeStream, Work } from "./native-stream.ts";

/** Runs of adjacent bytes, between addresses that the GPU reaches. */
export interface Box {
  readonly target: number;
  readonly source: number;
  readonly runBytes: number;
  readonly axes: readonly Axis[];
}

export type Issue = (box: Box) => void;
type Shape = Pick<Box, "runBytes" | "axes">;

/** A view's own, one that repeats a fill's pattern, and one along a run. */
const MOST_AXES = MAX_RANK + 2;
const HEADER_WORDS = 5;
const WORDS = HEADER_WORDS + 3 * MOST_AXES;
const THREADS = 256;
const BLOCKS_PER_MULTIPROCESSOR = 64;
const UNITS = [16, 8, 4, 2, 1];

/** The side of the squares that a transposing copy takes through shared memory, and how many rows a block has. */
const TILE = 32;
const TILE_ROWS = THREADS / TILE;
const WIDEST_TILED_BYTES = 8;

const sourceOf = (entry: string, text: string): Source => ({
  name: "copy",
  entry,
  options: [],
  dynamicSharedBytes: 0,
  layout: { offsets: [0], bytes: 8 * WORDS },
  source: `typedef unsigned long long word;
struct Axis { word extent, target_pitch, source_pitch; };
struct Box { char *target; const char *source; word count, unit, rank; Axis axes[${MOST_AXES}]; };

// Moves on by the item's index along each axis from "first" on, of which the fastest comes first.
template <int first> static __device__ __forceinline__ void place(const Box &box, word item, char *&to, const char *&from) {
#pragma unroll
  for (int axis = first; axis < ${MOST_AXES}; axis++) {
    if ((word)axis >= box.rank) break;
    const word outer = (word)axis + 1 == box.rank ? 0 : item / box.axes[axis].extent;
    const word index = item - outer * box.axes[axis].extent;
    to += index * box.axes[axis].target_pitch;
    from += index * box.axes[axis].source_pitch;
    item = outer;
  }
}

${text}`,
});

/** Each of `count` items is one unit. */
export const STRIDED_COPY = sourceOf(
  "strided_copy",
  `struct alignas(16) Pack { word low, high; };

extern "C" __global__ void __launch_bounds__(${THREADS}) strided_copy(
    const Box box) {
  const word step = (word)gridDim.x * ${THREADS};
  for (word item = (word)blockIdx.x * ${THREADS} + threadIdx.x; item < box.count; item += step) {
    char *to = box.target;
    const char *from = box.source;
    place<0>(box, item, to, from);
    if (box.unit == 16) *(Pack *)to = *(const Pack *)from;
    else if (box.unit == 8) *(word *)to = *(const word *)from;
    else if (box.unit == 4) *(unsigned *)to = *(const unsigned *)from;
    else if (box.unit == 2) *(unsigned short *)to = *(const unsigned short *)from;
    else *to = *from;
  }
}
`,
);

/**
 * Each of `count` items is a plane of the first two axes. Neighbouring threads read along the first, which is the
 * source's fastest, and write along the second, which is the target's.
 */
export const TRANSPOSING_COPY = sourceOf(
  "transposing_copy",
  `template <typename T> static __device__ __forceinline__ void transpose(const Box &box, T *tile) {
  const Axis across = box.axes[0], down = box.axes[1];
  const unsigned x = threadIdx.x, y = threadIdx.y;
  for (word item = blockIdx.z; item < box.count; item += gridDim.z) {
    char *to = box.target;
    const char *from = box.source;
    place<2>(box, item, to, from);
    for (word top = (word)blockIdx.y * ${TILE}; top < down.extent; top += (word)gridDim.y * ${TILE}) {
      for (word left = (word)blockIdx.x * ${TILE}; left < across.extent; left += (word)gridDim.x * ${TILE}) {
        const unsigned columns = min(across.extent - left, (word)${TILE}), rows = min(down.extent - top, (word)${TILE});
        const char *read = from + (left + x) * across.source_pitch + (top + y) * down.source_pitch;
        char *written = to + (left + y) * across.target_pitch + (top + x) * down.target_pitch;
        T held[${TILE / TILE_ROWS}] = {};
#pragma unroll
        for (unsigned k = 0; k < ${TILE}; k += ${TILE_ROWS}) {
          if (x < columns && y + k < rows) held[k / ${TILE_ROWS}] = *(const T *)(read + k * down.source_pitch);
        }
        // One more than the side puts a column's elements in different banks.
#pragma unroll
        for (unsigned k = 0; k < ${TILE}; k += ${TILE_ROWS}) tile[(y + k) * ${TILE + 1} + x] = held[k / ${TILE_ROWS}];
        __syncthreads();
#pragma unroll
        for (unsigned k = 0; k < ${TILE}; k += ${TILE_ROWS}) {
          if (x < rows && y + k < columns) *(T *)(written + k * across.target_pitch) = tile[x * ${TILE + 1} + y + k];
        }
        __syncthreads();
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(${THREADS}) transposing_copy(
    const Box box) {
  __shared__ word tile[${TILE * (TILE + 1)}];
  if (box.unit == 8) transpose(box, tile);
  else if (box.unit == 4) transpose(box, (unsigned *)tile);
  else if (box.unit == 2) transpose(box, (unsigned short *)tile);
  else transpose(box, (char *)tile);
}
`,
);

const countOf = (axes: readonly Axis[]): number => axes.reduce((product, { extent }) => product * extent, 1);

/** The source's fastest axis and the target's, if they differ and would fill a good part of a tile. */
function transposedAxes({ runBytes, axes }: Shape): readonly [Axis, Axis] | undefined {
  if (runBytes > WIDEST_TILED_BYTES || axes.length < 2) return undefined;
  const [across, down] = (["sourcePitch", "targetPitch"] as const).map((side) =>
    axes.reduce((best, axis) => (Math.abs(axis[side]) < Math.abs(best[side]) ? axis : best)),
  );
  const fills = Math.min(across.extent, down.extent) >= TILE / 2;
  return across !== down && across.sourcePitch !== 0 && fills ? [across, down] : undefined;
}

interface Loading {
  module?: Module;
  error?: unknown;
}

export class CopyKernels {
  readonly #modules: Modules;
  readonly #loadings = new Map<Source, Loading>();

  constructor(modules: Modules) {
    this.#modules = modules;
  }

  /** Gives the function that issues a box with these very axes. */
  *wayFor(native: NativeStream, shape: Shape): Work<Issue> {
    const plane = transposedAxes(shape);
    const module = yield* this.#ready(native, plane ? TRANSPOSING_COPY : STRIDED_COPY);
    return (box) => this.#launch(module, native, box, plane);
  }

  /** Each is compiled at its first use, and again after a failure. */
  *#ready(native: NativeStream, source: Source): Work<Module> {
    let loading = this.#loadings.get(source);
    while (!loading?.module) {
      if (loading?.error) throw loading.error;
      if (native.isBlocking) {
        loading = { module: blockingOn(this.#modules.load(source)) };
        this.#loadings.set(source, loading);
      } else {
        loading ??= this.#startLoading(source);
        yield;
      }
    }
    return loading.module;
  }

  #startLoading(source: Source): Loading {
    const loading: Loading = {};
    this.#loadings.set(source, loading);
    inBackground(this.#modules.load(source)).then(
      (module) => (loading.module = module),
      (error) => {
        loading.error = error;
        this.#loadings.delete(source);
      },
    );
    return loading;
  }

  #launch(module: Module, native: NativeStream, box: Box, plane: readonly Axis[] = []): void {
    const { target, source, runBytes, axes } = box;
    const steps = [target, source, runBytes, ...axes.flatMap((axis) => [axis.targetPitch, axis.sourcePitch])];
    const unit = UNITS.find((bytes) => steps.every((step) => step % bytes === 0))!;
    const run: Axis[] = runBytes > unit ? [{ extent: runBytes / unit, targetPitch: unit, sourcePitch: unit }] : [];
    const outer = [...run, ...axes.filter((axis) => !plane.includes(axis)).toReversed()];
    const [all, count] = [[...plane, ...outer], countOf(outer)];
    const fields = all.flatMap(({ extent, targetPitch, sourcePitch }) => [extent, targetPitch, sourcePitch]);
    const words = new BigUint64Array(WORDS);
    words.set([target, source, count, unit, all.length, ...fields].map(BigInt));

    const [across, down] = plane.map(({ extent }, axis) => Math.min(Math.ceil(extent / TILE), MOST_BLOCKS[axis]));
    const mostBlocks = native.gpu.card.info.multiprocessors! * BLOCKS_PER_MULTIPROCESSOR;
    const grid: Grid =
      plane.length > 0
        ? { blocks: [across, down, Math.min(count, MOST_BLOCKS[2])], threads: [TILE, TILE_ROWS, 1] }
        : { blocks: [Math.min(Math.ceil(count / THREADS), mostBlocks), 1, 1], threads: [THREADS, 1, 1] };
    native.issued(this.#modules.launch(module, grid, new Uint8Array(words.buffer), native.handle), "copy");
  }
}
