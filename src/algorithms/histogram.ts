import { roundUp, type ScalarType, sizeOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_EXTENT, show } from "../core/shapes.ts";
import { isBigint, loadedType } from "../language/scalars.ts";
import type { Queue, ReadonlyView, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import type { StridedView } from "../runtime/view.ts";
import { type Bins, binning } from "./bins.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import { checkApart, checkOutput, checkQueue } from "./inputs.ts";
import { type Piece, piecesOf } from "./pieces.ts";
import { withScratch } from "./scratch.ts";
import { checkSequence, writer } from "./sequence.ts";
import { blockFor, clamp, strategyFor } from "./strategy.ts";
import type { HistogramRange, Source } from "./types.ts";
import { nameOf } from "./value-types.ts";

/** Tables of a block, which cost a GPU room for other blocks. */
const TABLE_SIZES = [2 ** 10, 2 ** 12, 2 ** 14];
/** Increments of one counter wait for each other, so a lone thread takes turns among several tables. */
const SERIAL_TABLES = 4;
const BYTE_VALUES = 256;
const WANTED_BLOCKS = { processor: 64, gpu: 2048 };
const LEAST_CHUNK_LENGTHS = { processor: 2 ** 15, gpu: 2 ** 12 };

/** Counts each byte value, and finds the bins of those 256 afterwards. */
const byBytes = (type: ScalarType, tables: number): string => `
  const TABLES = ${tables}, LEAST = ${type === "i8" ? -128 : 0}, tables = acc.shared("u32", [TABLES, ${BYTE_VALUES}]);
  const tally = (table, byte) => acc.atomicAdd(tables[table], byte - LEAST, 1);
  for (const [table, byte] of acc.tileElements(tables.shape)) tables[table][byte] = 0;
  acc.syncBlock();
  let done = 0;
  for (; done <= length - 4 * threads; done += 4 * threads) {
    const at = (k) => read(begin + done + k * threads + thread), bytes = [at(0), at(1), at(2), at(3)];
    for (const k of [0, 1, 2, 3]) tally(k % TABLES, bytes[k]);
  }
  for (let j = done + thread; j < length; j += threads) tally(0, read(begin + j));
  acc.syncBlock();
  for (const byte of acc.tileElements(${BYTE_VALUES})) {
    let count = acc.u32(0);
    for (let table = 0; table < TABLES; table++) count += tables[table][byte];
    if (count > 0) withBin(byte + LEAST, (bin) => add(bin, count));
  }`;

const byTable = (size: number): string => `
  const table = acc.shared("u32", ${size});
  for (const bin of acc.tileElements(bins)) table[bin] = 0;
  acc.syncBlock();
  for (const j of acc.tileElements(length)) withBin(read(begin + j), (bin) => acc.atomicAdd(table, bin, 1));
  acc.syncBlock();
  for (const bin of acc.tileElements(bins)) if (table[bin] > 0) add(bin, table[bin]);`;

const DIRECTLY = `
  for (const j of acc.tileElements(length)) withBin(read(begin + j), (bin) => add(bin, 1));`;

function planFor(queue: Queue, type: ScalarType, bins: number, warpSize?: number): { threads: number; text: string } {
  const { isGpu } = strategyFor(queue);
  const { threads } = blockFor(queue, warpSize);
  if (sizeOf(type) === 1) return { threads: isGpu ? threads : 1, text: byBytes(type, isGpu ? 1 : SERIAL_TABLES) };
  const size = TABLE_SIZES.find((entries) => entries >= bins && 4 * entries <= queue.device.sharedMemoryBytes);
  return { threads, text: size ? byTable(size) : DIRECTLY };
}

function chunkLengthFor(queue: Queue, { size }: Piece, threads: number): number {
  const { isGpu, mostSteps } = strategyFor(queue);
  const kind = isGpu ? "gpu" : "processor";
  return roundUp(clamp(size / WANTED_BLOCKS[kind], LEAST_CHUNK_LENGTHS[kind], mostSteps * BYTE_VALUES), threads);
}

function checkCounts(counts: unknown): StridedView {
  const view = checkOutput(counts, "The view of counts of histogram");
  if (view.type !== "u32") {
    throw new UsageError("type-mismatch", `histogram counts in a view of u32, and got one of ${typeName(view.type)}.`);
  }
  if (view.size > 0 && view.size <= MAX_EXTENT) return view;
  throw new UsageError("bad-shape", `histogram got ${view.size} bins. Pass a view of 1 to ${MAX_EXTENT} counts.`);
}

function checkBins(count: number, range: unknown, type: ScalarType): Bins {
  const { min, max } = checkOptions(range as Partial<Bins> | undefined, ["min", "max"], "histogram");
  const isBound = (bound: unknown): bound is number | bigint =>
    Number.isFinite(bound) || (typeof bound === "bigint" && isBigint(loadedType(type)));
  if (isBound(min) && isBound(max) && min <= max) return { count, min, max };
  throw new UsageError(
    "bad-range",
    `The bins of histogram go from ${show(min)} to ${show(max)}. Give two finite numbers, the smaller first, as in ` +
      "{ min: 0, max: 255 }.",
  );
}

/**
 * Overwrites `counts` with the number of values in each of its bins, which are of equal width from `min` to `max`. A bin
 * includes its start, and the last one `max` too. Other values are left out.
 *
 * @example
 * histogram(queue, device.alloc("u32", 256), pixels, { min: 0, max: 255 });
 */
export function histogram<I extends ReadonlyView<ScalarType> | Source<number | bigint | boolean>>(
  queue: Queue,
  counts: View<"u32">,
  input: I,
  range: HistogramRange<I extends ReadonlyView<"i64" | "u64"> | Source<bigint> ? number | bigint : number>,
): void {
  checkQueue(queue, "histogram");
  const view = checkCounts(counts);
  const sequence = checkSequence("histogram", input);
  const type = sequence.valueType();
  if (typeof type !== "string") {
    throw new UsageError(
      "bad-type",
      `histogram cannot count values of type ${nameOf(type)}. Pass one field, or a map.`,
    );
  }
  const bins = checkBins(view.size, range, type);
  checkApart(view, "The view of counts of histogram", sequence.found);
  const options = sequence.options();
  const { threads, text } = planFor(queue, type, bins.count, options.warpSize);

  withScratch(queue, (take) => {
    const declareBins = binning(queue, type === "bool" ? "i32" : loadedType(type), bins, take);
    const launch = (piece: Piece, size: number): void => {
      const kernel = new GeneratedKernel();
      const chunkLength = chunkLengthFor(queue, piece, threads);
      const body = `${kernel.integers({ size, chunkLength, bins: bins.count })}
${declareBins(kernel)}
  const read = ${sequence.reader(kernel, piece)};
  const add = ${writer(kernel, view, (row, index) => `acc.atomicAdd(${row}, ${index}, value)`)};
  const thread = acc.threadIdx.x, threads = acc.blockDim.x;
  const begin = acc.blockIdx.x * chunkLength, length = Math.min(chunkLength, size - begin);${text}`;
      kernel.launch(queue, { blocks: Math.ceil(size / chunkLength), threads }, body, options);
    };
    const pieces = piecesOf(sequence.shape, strategyFor(queue).mostElements);
    // A launch without blocks refuses what a real one would, before the counts are lost.
    launch(pieces[0], 0);
    queue.fill(counts, 0);
    for (const piece of pieces) launch(piece, piece.size);
  });
}
