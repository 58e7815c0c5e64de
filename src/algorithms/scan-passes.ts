// The prefix sums under scan and filter. A block scans one tile in shared memory, learns the total of the tiles before
// it, and hands on each element's result.
import { sizeOf } from "../core/element-types.ts";
import type { KernelOptions } from "../language/index.ts";
import type { Queue } from "../runtime/api.ts";
import type { StridedView } from "../runtime/view.ts";
import { blockText, reduceWarpText, scanBlockText, scanWarpText } from "./collectives.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import { emptyBoard, lookBackText } from "./look-back.ts";
import type { Monoid } from "./monoid.ts";
import { type Piece, partOf, piecesOf } from "./pieces.ts";
import { type TakeScratch, withScratch } from "./scratch.ts";
import { type Sequence, sequenceOf, writer } from "./sequence.ts";
import { type Block, blockFor, blockOf, clamp, strategyFor } from "./strategy.ts";

export interface Scan {
  readonly queue: Queue;
  readonly monoid: Monoid;
  readonly options: KernelOptions;
  readonly shape: readonly number[];
  /** Whether it starts from the value that the user gave. */
  readonly isFinal: boolean;
  /** The shared memory that `declare` takes for each element of a tile. */
  readonly sharedBytes: number;
  /**
   * Defines `read(n, j)` and `finish(n, j, before)` for element `n` of the piece, which is element `j` of its tile.
   * `before` is the total of the earlier tiles, and `upTo(j)` that of the tile's first `j` elements.
   */
  declare(kernel: GeneratedKernel, piece: Piece): string;
}

interface Tiling {
  readonly block: Block;
  readonly steps: number;
}

/** A processor's tile stays in its second-level cache. A GPU's leaves room for other blocks. */
const PROCESSOR_TILE_BYTES = 2 ** 16;
const GPU_TILE_BYTES = 2 ** 15;
const GPU_STEPS = 23;
/** The sums start a cache line into their array, with the neutral value before them. */
const MARGIN = 16;

const BY_VECTORS = `
  const scanTile = () => {
    let running = neutral;
    eachOfTile((j) => {
      const scanned = scanWarp(read(first + j, j));
      sums[MARGIN + j] = combine(running, scanned);
      if (count === TILE || j - lane + LANES < count) running = combine(running, warp.shfl(scanned, LANES - 1));
    });
  };`;

const BY_RUNS = `
  const scanTile = () => {
    eachOfTile((j) => {
      sums[MARGIN + j] = read(first + j, j);
    });
    acc.syncBlock();
    const eachOfRun = (visit) => {
      for (let k = 0; k < STEPS; k++) if (thread * STEPS + k < count) visit(MARGIN + thread * STEPS + k);
    };
    let running = neutral;
    eachOfRun((place) => {
      running = combine(running, sums[place]);
    });
    running = scanBlock(running);
    eachOfRun((place) => {
      running = combine(running, sums[place]);
      sums[place] = running;
    });
  };`;

const FINISH = "eachOfTile((j) => finish(first + j, j, before));";

const SINGLE_PASS = `
  const found = acc.shared(Held, 1);
  if (warp.index === 0) {
    if (lane === 0) publish(tile, OWN, total);
    const earlier = lookBack(tile, initial);
    if (lane === 0) {
      const through = combine(earlier, total);
      publish(tile, COMPLETE, through);
      found[0] = earlier;
      if (isLast) carries[piece] = through;
    }
  }
  acc.syncBlock();
  const before = found[0];
  ${FINISH}`;

const TOTALS_PASS = `
  if (thread === 0) totals[tile] = total;`;

const LAST_PASS = `
  const before = tile > 0 ? combine(initial, totals[tile - 1]) : initial;
  if (thread === 0 && isLast) carries[piece] = combine(before, total);
  ${FINISH}`;

function tilingFor({ queue, monoid, options, sharedBytes }: Scan): Tiling {
  const { isGpu, mostSteps } = strategyFor(queue);
  const room = Math.min(isGpu ? GPU_TILE_BYTES : PROCESSOR_TILE_BYTES, 0.75 * queue.device.sharedMemoryBytes);
  const elements = room / (sizeOf(monoid.held) + sharedBytes);
  let block = blockFor(queue, options.warpSize);
  while (block.warps > 1 && block.threads > elements) block = blockOf(block.threads / 2, block.warpSize);
  const steps = clamp(Math.floor(elements / block.threads), 1, Math.min(mostSteps, isGpu ? GPU_STEPS : elements));
  // Runs of odd length start in different banks of shared memory.
  return { block, steps: isGpu ? (steps - 1) | 1 : steps };
}

/** All of the kernel up to the point where the tile's `total` is known. `tile` is an expression. */
function tileText({ queue, monoid }: Scan, { block, steps }: Tiling, tile: string): string {
  const scanTile = strategyFor(queue).isGpu
    ? scanBlockText(block, monoid.operation) + BY_RUNS
    : scanWarpText(block, monoid.operation) + BY_VECTORS;
  return `${reduceWarpText(block)}${scanTile}
  const STEPS = ${steps}, MARGIN = ${MARGIN};
  const sums = acc.shared(Held, MARGIN + TILE), upTo = (j) => sums[MARGIN - 1 + j];
  const tile = ${tile};
  if (tile < 0 || tile >= acc.gridDim.x) return;
  const first = tile * TILE, count = Math.min(TILE, size - first), isLast = count === size - first;
  const eachOfTile = (visit) => {
    if (count === TILE) for (let k = 0; k < STEPS; k++) visit(k * THREADS + thread);
    else for (let j = thread; j < count; j += THREADS) visit(j);
  };
  if (thread === 0) sums[MARGIN - 1] = neutral;
  scanTile();
  acc.syncBlock();
  const total = upTo(count), initial = piece > 0 ? carries[piece - 1] : start;`;
}

function scanPiece(scan: Scan, piece: Piece, number: number, carries: StridedView, take: TakeScratch): void {
  const { queue, monoid, options } = scan;
  const tiling = tilingFor(scan);
  const { block } = tiling;
  const tileSize = block.threads * tiling.steps;
  const tiles = Math.max(Math.ceil(piece.size / tileSize), 1);
  const launch = (shared: (kernel: GeneratedKernel) => string, tile: string, ending: string): void => {
    const kernel = new GeneratedKernel();
    const body = `${kernel.integers({ size: piece.size, piece: number })}${blockText(block)}
  const TILE = ${tileSize}, carries = ${kernel.view(carries, true)};
${monoid.declare(kernel, scan.isFinal)}
${scan.declare(kernel, piece)}${shared(kernel)}${tileText(scan, tiling, tile)}${ending}`;
    kernel.launch(queue, { blocks: tiles, threads: block.threads }, body, options);
  };

  if (strategyFor(queue).features.has("deviceSync")) {
    const board = emptyBoard(queue, monoid, tiles, take);
    launch((kernel) => lookBackText(kernel, board), "takeTile()", SINGLE_PASS);
    return;
  }
  const totals = take(monoid.held, [tiles]);
  const declareTotals = (kernel: GeneratedKernel): string => `\n  const totals = ${kernel.view(totals, true)};`;
  if (tiles > 1) {
    launch(declareTotals, "acc.blockIdx.x", TOTALS_PASS);
    scanInto(scan, totals, sequenceOf(options.name as string, totals), { isHeld: true, exclusive: false });
  }
  launch(declareTotals, "acc.blockIdx.x", LAST_PASS);
}

/** Gives a view of one element, which will hold the total. */
export function runScan(scan: Scan, take: TakeScratch): StridedView {
  const { queue, monoid, shape } = scan;
  const pieces = piecesOf(shape, strategyFor(queue).mostElements);
  const carries = take(monoid.held, [pieces.length]);
  for (const [number, piece] of pieces.entries()) {
    withScratch(queue, (own) => scanPiece(scan, piece, number, carries, own));
  }
  return carries.select(0, pieces.length - 1);
}

/** `isHeld` says that the input holds totals of an earlier pass. */
export function scanInto(
  { queue, monoid, options }: Pick<Scan, "queue" | "monoid" | "options">,
  out: StridedView,
  input: Sequence,
  { isHeld, exclusive }: { readonly isHeld: boolean; readonly exclusive: boolean },
): void {
  const declare: Scan["declare"] = (kernel, piece) => `${kernel.integers({ included: exclusive ? 0 : 1 })}
${monoid.declareRead(input.reader(kernel, piece), isHeld)}
  const write = ${writer(kernel, partOf(out, piece))};
  const finish = (n, j, before) => write(n, combine(before, upTo(j + included)));`;
  const scan = { queue, monoid, options, shape: input.shape, isFinal: !isHeld, sharedBytes: 0, declare };
  withScratch(queue, (take) => runScan(scan, take));
}
