// From the grid that the user asked for to the grids that the hardware runs.

import type { LaunchFacts } from "../../codegen/facts.ts";
import { sweepBoxOf } from "../../codegen/gpu/sweep-box.ts";
import { type GpuKernel, MOST_BLOCKS, MOST_THREADS_ALONG_Z } from "../../codegen/gpu-c/abi.ts";
import { elementCount } from "../../core/shapes.ts";
import type { Dim3 } from "../../ir/nodes.ts";
import type { Launch } from "../../runtime/driver.ts";

export interface Grid {
  readonly blocks: Dim3;
  readonly threads: Dim3;
}

export interface Slice extends Grid {
  readonly firstBlock: Dim3;
}

/** A block, each of whose threads takes 16 elements, may reach past the box by this much. Its indices must fit. */
const LARGEST_COVERED_EXTENT = 2 ** 31 - 16 * 1024;
/** Beyond this a box would take too many slices. */
const MOST_COVERED_ELEMENTS = 2 ** 40;

/** The box that the grid can be laid over, with the dimensions beyond the third folded into `z`. */
export function coveredBox(launch: Launch): Dim3 | undefined {
  const box = launch.sweep === undefined ? undefined : sweepBoxOf(launch.program)?.(launch);
  if (!box) return undefined;
  const folded: Dim3 = [box.at(-1) ?? 1, box.at(-2) ?? 1, box.length > 2 ? elementCount(box.slice(0, -2)) : 1];
  const fits = folded.every((extent) => extent <= LARGEST_COVERED_EXTENT);
  return fits && elementCount(folded) <= MOST_COVERED_ELEMENTS ? folded : undefined;
}

const powerOfTwoFor = (count: number): number => (count <= 1 ? 1 : 2 ** (32 - Math.clz32(count - 1)));

/** Rows get as many of a block's threads as they can use. An empty box still gets a block, as checks may precede it. */
function cover([columns, rows, layers]: Dim3, mostThreads: number, elementsPerThread: number): Grid {
  const items = Math.ceil(columns / elementsPerThread);
  // Neighbouring rows in one block share their cache lines, which serves stencils.
  const x = Math.min(powerOfTwoFor(items), mostThreads, rows >= 4 ? 64 : mostThreads);
  const y = Math.min(powerOfTwoFor(rows), Math.floor(mostThreads / x));
  const z = Math.min(powerOfTwoFor(layers), Math.floor(mostThreads / x / y), MOST_THREADS_ALONG_Z);
  const count = (extent: number, threads: number): number => Math.max(1, Math.ceil(extent / threads));
  return { blocks: [count(items, x), count(rows, y), count(layers, z)], threads: [x, y, z] };
}

const passesLimits = (blocks: Dim3): boolean =>
  blocks[0] > MOST_BLOCKS[0] || blocks[1] > MOST_BLOCKS[1] || blocks[2] > MOST_BLOCKS[2];

export function gridFacts(launch: Launch): Pick<LaunchFacts, "covers" | "large"> {
  const box = coveredBox(launch);
  const threads = elementCount(launch.program.blockDim);
  // More elements to a thread never make more blocks.
  if (box) return { covers: true, large: passesLimits(cover(box, threads, 1).blocks) };
  return { covers: false, large: passesLimits(launch.gridDim) || elementCount(launch.gridDim) * threads > 2 ** 31 };
}

export function wholeGrid(
  { blockDim, elementsPerThread }: Pick<GpuKernel, "blockDim" | "elementsPerThread">,
  launch: Launch,
  mostThreads = Number.POSITIVE_INFINITY,
): Grid {
  const box = coveredBox(launch);
  if (!box) return { blocks: launch.gridDim, threads: blockDim };
  return cover(box, Math.min(elementCount(blockDim), mostThreads), elementsPerThread);
}

/** The largest slice of the grid that has no more than `count` blocks, and one at least. */
export function largestSlice({ blocks }: Grid, count: number, limits: Dim3 = MOST_BLOCKS): Dim3 {
  let left = count;
  return blocks.map((extent, axis) => {
    const taken = Math.max(1, Math.min(extent, limits[axis], Math.floor(left)));
    left /= taken;
    return taken;
  }) as unknown as Dim3;
}

/** The hardware launches that make up a grid. Nearly always there is one. */
export function slicesOf({ blocks, threads }: Grid, most: Dim3 = MOST_BLOCKS): Slice[] {
  const slices: Slice[] = [];
  const size = (axis: number, first: number): number => Math.min(blocks[axis] - first, most[axis]);
  for (let z = 0; z < blocks[2]; z += most[2]) {
    for (let y = 0; y < blocks[1]; y += most[1]) {
      for (let x = 0; x < blocks[0]; x += most[0]) {
        slices.push({ blocks: [size(0, x), size(1, y), size(2, z)], threads, firstBlock: [x, y, z] });
      }
    }
  }
  return slices;
}
