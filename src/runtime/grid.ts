import { UsageError } from "../core/errors.ts";
import { checkShape, elementCount, MAX_EXTENT, show, volumeOf } from "../core/shapes.ts";
import type { Dim3 } from "../ir/nodes.ts";

export type CheckedGrid =
  | { readonly blocks: Dim3; readonly threads: Dim3; readonly elements?: undefined }
  /** Dimensions beyond the third are folded into `z`. */
  | { readonly elements: Dim3; readonly threads: Dim3 | undefined; readonly blocks?: undefined };

/** The block shapes that the library picks from. Each costs a compilation, so there are few. */
export const LINE: Dim3 = [256, 1, 1];
const COLUMN: Dim3 = [4, 64, 1];
const TILE: Dim3 = [32, 8, 1];
const BRICK: Dim3 = [32, 4, 2];

const FORMS = "Pass { blocks, threads }, { elements } or { elements, threads }.";

function toDim3(shape: readonly number[]): Dim3 {
  return [shape.at(-1) ?? 1, shape.at(-2) ?? 1, shape.length < 3 ? 1 : elementCount(shape.slice(0, -2))];
}

export function checkDim3(shape: unknown, what: string): Dim3 {
  const extents = checkShape(shape, what);
  if (extents.length >= 1 && extents.length <= 3) return toDim3(extents);
  throw new UsageError("bad-grid", `${what} is ${show(shape)}. Give 1 to 3 dimensions.`);
}

const asShape = ([x, y, z]: Dim3): string => show(z !== 1 ? [z, y, x] : y !== 1 ? [y, x] : [x]);

function checkGridSize(blocks: Dim3, threads: Dim3, mostThreads: number): Dim3 {
  const fits = blocks.every((count, axis) => count * threads[axis] <= mostThreads);
  if (fits && volumeOf(blocks) <= Number.MAX_SAFE_INTEGER) return blocks;
  throw new UsageError(
    "grid-too-large",
    `A grid of ${asShape(blocks)} blocks of ${asShape(threads)} threads is too large: the limits are ${MAX_EXTENT} ` +
      "threads along one dimension, and 2^53 blocks in all. Launch fewer, and loop with acc.elements.",
  );
}

export function checkGrid(grid: unknown): CheckedGrid {
  if (typeof grid !== "object" || grid === null || Array.isArray(grid)) {
    throw new UsageError("bad-grid", `The grid is ${show(grid)}. ${FORMS}`);
  }
  for (const key in grid) {
    if (key !== "blocks" && key !== "threads" && key !== "elements") {
      throw new UsageError("bad-grid", `A grid has no entry ${show(key)}. ${FORMS}`);
    }
  }
  const given = grid as { blocks?: unknown; threads?: unknown; elements?: unknown };
  const threads = given.threads === undefined ? undefined : checkDim3(given.threads, "The grid's threads");
  if (given.elements !== undefined && given.blocks === undefined) {
    return { elements: toDim3(checkShape(given.elements, "The grid's elements")), threads };
  }
  if (!threads || given.blocks === undefined || given.elements !== undefined) {
    throw new UsageError("bad-grid", `The grid is { ${Object.keys(grid).join(", ")} }. ${FORMS}`);
  }
  return { blocks: checkGridSize(checkDim3(given.blocks, "The grid's blocks"), threads, MAX_EXTENT), threads };
}

const sameDim3 = (a: Dim3 | undefined, b: Dim3 | undefined): boolean =>
  a && b ? a[0] === b[0] && a[1] === b[1] && a[2] === b[2] : a === b;

export const sameGrid = (a: CheckedGrid, b: CheckedGrid): boolean =>
  sameDim3(a.elements, b.elements) && sameDim3(a.blocks, b.blocks) && sameDim3(a.threads, b.threads);

/** Halves the longest side until the device takes the block. */
export function fitBlock(block: Dim3, mostThreads: number): Dim3 {
  if (volumeOf(block) <= mostThreads) return block;
  const longest = block.indexOf(Math.max(...block));
  const [x, y, z] = block.map((extent, axis) => (axis === longest ? extent >> 1 : extent));
  return fitBlock([x, y, z], mostThreads);
}

export function blockFor([x, y, z]: Dim3): Dim3 {
  if (y <= 1 && z <= 1) return LINE;
  if (x <= COLUMN[0] && y >= COLUMN[1]) return COLUMN;
  return z <= 1 ? TILE : BRICK;
}

/** Rounding up may give 2^31 threads, whose indices all still fit. */
export function blocksFor([x, y, z]: Dim3, threads: Dim3): Dim3 {
  const blocks: Dim3 = [Math.ceil(x / threads[0]), Math.ceil(y / threads[1]), Math.ceil(z / threads[2])];
  return checkGridSize(blocks, threads, MAX_EXTENT + 1);
}

/** One row of blocks, for a kernel to which all grids are alike. */
export function rowOfBlocks(elements: number, threads: Dim3): Dim3 {
  const perBlock = volumeOf(threads);
  return [Math.min(Math.ceil(elements / perBlock), Math.floor(MAX_EXTENT / perBlock)), 1, 1];
}
