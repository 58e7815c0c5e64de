// Reduces rows of equal length. Each pass combines chunks of them, until one value of each is left.
import { roundUp, sizeOf } from "../core/element-types.ts";
import { elementCount } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import type { Queue } from "../runtime/api.ts";
import type { StridedView } from "../runtime/view.ts";
import { blockText, reduceBlockText } from "./collectives.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import type { Monoid } from "./monoid.ts";
import { type Piece, wholeOf } from "./pieces.ts";
import type { TakeScratch } from "./scratch.ts";
import { type Sequence, sequenceOf, writer } from "./sequence.ts";
import { type Block, blockFor, blockOf, clamp, strategyFor } from "./strategy.ts";

export interface Reduction {
  readonly queue: Queue;
  readonly monoid: Monoid;
  readonly options: KernelOptions;
  readonly take: TakeScratch;
}

/** Without an axis, the piece is one row. With one, the rows lie along it, and the piece is of the other dimensions. */
export interface Rows {
  readonly input: Sequence;
  readonly piece: Piece;
  readonly axis?: number;
  /** They hold results of an earlier pass. */
  readonly isHeld?: boolean;
}

/** Independent sums in a thread, which hide the latency of loads and of the operator. */
const SUMS = 4;
const PROCESSOR_STEPS = 2048;
const GPU_STEPS = 64;
/** Lanes that read runs of a power of two would compete for one set of the cache. */
const PROCESSOR_RUN = 1040;
const GPU_RUN = 16;
/** Enough blocks to fill a GPU, which gets smaller chunks until it has them. */
const GPU_BLOCKS = 1024;
const MOST_BLOCKS = 2 ** 20;
/** A chunk has at least this many elements for each byte of its result, which keeps scratch under 1% of any input. */
const ELEMENTS_PER_BYTE = 128;
/** A thread takes a row alone if the row is shorter than this, or has this many right beside it. */
const SHORT_ROW = 64;
const MANY_BESIDE = 8;

const IN_ANY_ORDER = `
    const sums = [${Array(SUMS).fill("neutral").join(", ")}];
    let done = 0;
    for (; done <= count - ${SUMS} * THREADS; done += ${SUMS} * THREADS) {
      for (const k of [${[...Array(SUMS).keys()]}]) sums[k] = combine(sums[k], at(done + k * THREADS + thread));
    }
    let own = neutral;
    for (let j = done + thread; j < count; j += THREADS) own = combine(own, at(j));
    for (const sum of sums) own = combine(own, sum);`;

const IN_ORDER = `
    const run = Math.ceil(count / THREADS);
    let own = neutral;
    for (let k = 0; k < run; k++) if (thread * run + k < count) own = combine(own, at(thread * run + k));`;

const byBlocksText = (block: Block, { commutes }: Monoid): string => `${blockText(block)}${reduceBlockText(block)}
  for (const [row, chunk] of acc.tiles([rows, chunks])) {
    const first = chunk * chunkLength, count = Math.min(chunkLength, length - first);
    const at = (j) => readAlong(row, first + j);${commutes ? IN_ANY_ORDER : IN_ORDER}
    const total = reduceBlock(own);
    if (thread === 0) write(row * chunks + chunk, combine(start, total));
  }`;

const BY_THREADS = `
  for (const [chunk, row] of acc.elements([chunks, rows])) {
    const first = chunk * chunkLength, count = Math.min(chunkLength, length - first);
    let total = start;
    for (let j = 0; j < count; j++) total = combine(total, readAlong(row, first + j));
    write(chunk * rows + row, total);
  }`;

/** The block that takes a chunk, or nothing if single threads do. Pitches have no say, so they never change a bit. */
function blockForRows({ queue, options }: Reduction, { input, axis }: Rows): Block | undefined {
  const block = blockFor(queue, options.warpSize);
  if (axis === undefined) return block;
  const length = input.shape[axis];
  if (length < SHORT_ROW || elementCount(input.shape.slice(axis + 1)) >= MANY_BESIDE) return undefined;
  const fillsWarp = block.warpSize >= SUMS && length < SUMS * block.threads;
  return fillsWarp ? blockOf(block.warpSize, block.warpSize) : block;
}

function chunkLengthFor({ queue, monoid }: Reduction, block: Block | undefined, elements: number): number {
  const { isGpu, mostSteps } = strategyFor(queue);
  const least = ELEMENTS_PER_BYTE * sizeOf(monoid.held);
  if (!block) return Math.min(least, mostSteps);
  const { threads } = block;
  const gpuSteps = roundUp(elements / (GPU_BLOCKS * threads), SUMS);
  const steps = isGpu
    ? clamp(gpuSteps, SUMS, monoid.commutes ? GPU_STEPS : GPU_RUN)
    : monoid.commutes
      ? PROCESSOR_STEPS
      : PROCESSOR_RUN;
  return Math.max(threads * Math.min(Math.max(steps, Math.ceil(least / threads)), mostSteps), 2);
}

/** Leaves one value for each row in `out`. With `isFinal`, each starts from the value that the user gave. */
export function reduceRows(reduction: Reduction, source: Rows, out: StridedView, isFinal: boolean): void {
  const { queue, monoid, options, take } = reduction;
  const { input, piece, axis, isHeld = false } = source;
  const [rows, length] = axis === undefined ? [1, piece.size] : [piece.size, input.shape[axis]];
  const block = blockForRows(reduction, source);
  const chunkLength = chunkLengthFor(reduction, block, rows * length);
  const chunks = Math.max(Math.ceil(length / chunkLength), 1);
  const shape = axis === undefined ? [chunks] : block ? [rows, chunks] : [chunks, rows];
  const target = chunks === 1 ? out : take(monoid.held, shape);

  const kernel = new GeneratedKernel();
  const body = `${kernel.integers({ rows, length, chunks, chunkLength })}
${monoid.declare(kernel, isFinal && chunks === 1)}
${monoid.declareRead(input.reader(kernel, piece, axis), isHeld)}
  const readAlong = ${axis === undefined ? "(row, n) => read(n)" : "read"};
  const write = ${writer(kernel, target)};${block ? byBlocksText(block, monoid) : BY_THREADS}`;
  const grid = block
    ? { blocks: Math.min(rows * chunks, MOST_BLOCKS), threads: block.threads }
    : { elements: [chunks, rows] };
  kernel.launch(queue, grid, body, options);
  if (chunks === 1) return;

  const next = { input: sequenceOf(input.call, target), isHeld: true };
  if (axis === undefined) reduceRows(reduction, { ...next, piece: wholeOf(shape) }, out, isFinal);
  else reduceRows(reduction, { ...next, piece: wholeOf([rows]), axis: block ? 1 : 0 }, out, isFinal);
}
