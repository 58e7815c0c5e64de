// Picks the kernel and the tiles for a product, from its shape and from the way its operands lie in memory.
import { type ElementType, roundUp, sizeOf } from "../core/element-types.ts";
import { elementCount } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import type { Core } from "../runtime/driver.ts";
import { cacheRoomOf, coreOf, dealTasks, lanesFor, threadsFor } from "./cores.ts";
import { Sequence } from "./fusion.ts";
import {
  addChunks,
  multiplyByDots,
  multiplyByElements,
  multiplyByMatrices,
  multiplyByPanels,
  multiplyBySweeps,
  multiplyByTiles,
  PANEL_DEPTH,
  SWEPT_COLUMNS,
  sourceFactor,
  viewFactor,
} from "./kernels/matmul.generated.ts";
import type { Factor, SumType } from "./kernels/matmul.ts";
import { joinedLoops, type Region, stepsIn, wholeOf } from "./layout.ts";
import type { Code, KernelBuilder, Planner } from "./plan.ts";
import { blockFor, blockOf, clamp, type Strategy } from "./strategy.ts";

/** Stacks of matrices whose batches have one shape. No extent is 0. */
export interface Operands<A = Region> {
  readonly out: Region;
  readonly a: A;
  readonly b: Region;
}

/** Up to so many columns, most lanes of a tile would be idle. */
const FEW_COLUMNS = 8;
/** With so few rows, `b` is read where it lies, and not packed. */
const FEW_ROWS = 4;
/** Shorter sums gain less from going along k than it costs to add up a warp's lanes. */
const LEAST_DOT_LENGTH = 16;
/** A product of no more multiplications is done before its tiles would be filled. */
const SMALL_PRODUCT = 8 ** 3;
/** So many matrices, of up to `FEW_ROWS` to a side, repay a kernel that is compiled for their shape. */
const LONG_BATCH = 1024;
/** The rows of dot products that share the loads of a column, and the other way round. */
const DOT_TILE = 4;
/** Of `a`, for a task of a processor: enough to hide its start, and few enough to stay in the cache for the next columns. */
const DOT_TASK_ELEMENTS = 2 ** 16;

/** k is cut into chunks until there are so many tasks. The device's size has no say, so that it changes no bit. */
const WANTED_TASKS = { processor: 32, gpu: 1024 };
/** On a processor, a smaller box of the result spends too much of its time on packing. */
const TASK_SIDE = 64;
const LEAST_CHUNK_LENGTH = { processor: 4096, gpu: 512 };
/** Software adapters of WebGPU end a thread's loops after 65,535 turns in all. */
const MOST_GPU_CHUNK_LENGTH = 2 ** 14;
/** It bounds the roundings of a sum that is kept in memory. */
const MOST_SWEPT_CHUNK_LENGTH = 2048;

/** The multiplications that are worth a thread of a processor: in tiles, and where each needs a load from memory. */
const THREAD_WORK = { tiled: 2 ** 19, streamed: 2 ** 16 };
/** What packing costs, as further rows and columns of a box. */
const PACKING = { rows: 16, columns: 24 };

const rowsOf = ({ shape }: Pick<Region, "shape">): number => shape[shape.length - 2];
const columnsOf = ({ shape }: Pick<Region, "shape">): number => shape[shape.length - 1];

const swapped = (entries: readonly number[]): number[] => [...entries.slice(0, -2), ...entries.slice(-2).reverse()];
const transposed = (stack: Region): Region => stack.relaid(swapped(stack.shape), swapped(stack.pitches));

/** The transposed result, as the product of the transposed factors in the other order. */
const mirrored = ({ out, a, b }: Operands): Operands => ({ out: transposed(out), a: transposed(b), b: transposed(a) });

/** Whether its columns lie along memory rather than its rows. */
function isTransposed(stack: Region): boolean {
  const [down, across] = stack.pitches.slice(-2);
  return rowsOf(stack) > 1 && (columnsOf(stack) === 1 || down < across);
}

/** The view with its batch in as few dimensions as it allows, and no pitch that would compile a kernel for nothing. */
function stackFor(stack: Region): Region {
  const batch = joinedLoops(stack.shape.slice(0, -2), [stack.pitches]);
  const [down, across] = stack.pitches.slice(-2);
  return stack.relaid(
    [...batch.extents, ...stack.shape.slice(-2)],
    [
      ...stepsIn(batch, stack.pitches, 0),
      rowsOf(stack) > 1 ? down : 0,
      columnsOf(stack) > 1 ? across : sizeOf(stack.type),
    ],
  );
}

function factorFor(kernel: KernelBuilder, operand: Region | Sequence): Code<Factor> {
  if (operand instanceof Sequence) {
    const { shape } = operand;
    const read = operand.reader(kernel, wholeOf(shape.slice(0, -1)), shape.length - 1);
    return kernel.call(sourceFactor, read, kernel.scalar<number>("i32", rowsOf(operand)));
  }
  const turns = isTransposed(operand);
  return kernel.call(viewFactor, kernel.view(stackFor(turns ? transposed(operand) : operand), "read"), turns);
}

/** One product, with k cut into chunks whose results are summed afterwards. */
class Job {
  readonly planner: Planner;
  readonly strategy: Strategy;
  readonly operands: Operands<Region | Sequence>;
  readonly type: SumType;
  readonly batches: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly options: KernelOptions;
  readonly #accumulates: boolean;
  #chunkLength: number;
  #partial: Region | undefined;

  constructor(planner: Planner, operands: Operands<Region | Sequence>, accumulates: boolean) {
    const { out, a, b } = operands;
    this.planner = planner;
    this.strategy = planner.strategy;
    this.operands = operands;
    this.type = out.type as SumType;
    this.batches = elementCount(out.shape.slice(0, -2));
    this.m = rowsOf(out);
    this.n = columnsOf(out);
    this.k = rowsOf(b);
    this.options = a instanceof Sequence ? a.options() : { name: "matmul" };
    this.#accumulates = accumulates;
    this.#chunkLength = this.k;
  }

  get chunks(): number {
    return Math.ceil(this.k / this.#chunkLength);
  }

  get parts(): number {
    return this.batches * this.chunks;
  }

  get multiplications(): number {
    return this.batches * this.m * this.n * this.k;
  }

  /** Cuts k where each matrix of the result has only so many tasks, and that leaves the device idle. */
  cut(tasks: number, longest = this.k, shortest?: number): void {
    const { mostSteps } = this.strategy;
    const kind = coreOf(this.strategy) ? "processor" : "gpu";
    const wanted = Math.max(Math.floor(WANTED_TASKS[kind] / (this.batches * tasks)), 1);
    const least = Math.min(shortest ?? LEAST_CHUNK_LENGTH[kind], mostSteps * PANEL_DEPTH);
    const length = Math.max(roundUp(this.k / wanted, PANEL_DEPTH), least);
    this.#chunkLength = Math.min(length, longest, this.k, kind === "gpu" ? MOST_GPU_CHUNK_LENGTH : this.k);
    if (this.chunks > 1) this.#partial = this.planner.take(this.type, [this.parts, this.m, this.n]);
  }

  /** Boxes of at most this size, dealt out to blocks. */
  boxes(height: number, width: number, threads: number) {
    const [down, across] = [Math.ceil(this.m / height), Math.ceil(this.n / width)];
    const { blocks, ...tasks } = dealTasks(this.strategy, this.parts * down * across, threads);
    return { blocks, boxes: { ...tasks, down, across, height, width } };
  }

  bind(kernel: KernelBuilder) {
    const { type, m, n, k, chunks, operands } = this;
    const accumulates = Number(this.#accumulates && !this.#partial);
    return {
      ...kernel.integers({ m, n, k, chunks, chunkLength: this.#chunkLength, accumulates }),
      type,
      a: factorFor(kernel, operands.a),
      b: factorFor(kernel, operands.b),
      out: this.#partial ? kernel.view(this.#partial, "overwrite") : this.#outFor(kernel),
    };
  }

  finish(): void {
    const { type, batches, m, n, chunks } = this;
    const partial = this.#partial;
    if (!partial) return;
    this.planner.launch(addChunks, { elements: [batches, m, n] }, { name: "matmul" }, (kernel) => ({
      ...kernel.integers({ batches, chunks, accumulates: Number(this.#accumulates) }),
      type,
      partial: kernel.view(partial, "read"),
      out: this.#outFor(kernel),
    }));
  }

  #outFor(kernel: KernelBuilder): Code {
    return kernel.view(stackFor(this.operands.out), this.#accumulates ? "write" : "overwrite");
  }
}

const gpuBlockFor = (strategy: Strategy, warpSize?: number) => blockFor({ ...strategy, isGpu: true }, warpSize);

function byElements(job: Job): void {
  const { planner, strategy, m, n } = job;
  job.cut(Math.ceil((m * n) / gpuBlockFor(strategy).threads));
  const { parts } = job;
  planner.launch(multiplyByElements, { elements: [parts, m, n] }, job.options, (kernel) => ({
    ...job.bind(kernel),
    ...kernel.integers({ parts }),
  }));
}

function byMatrices(job: Job): void {
  const { planner, parts, m, n, k } = job;
  planner.launch(multiplyByMatrices, { elements: parts }, job.options, (kernel) => ({
    ...job.bind(kernel),
    ...kernel.integers({ parts }),
    ...{ m, n, k, chunks: 1 },
  }));
}

function bySweeps(job: Job, core: Core): void {
  const { planner, strategy, m, n } = job;
  const lanes = lanesFor(core, sizeOf(job.type));
  const across = Math.ceil(n / Math.min(SWEPT_COLUMNS, lanes * strategy.mostSteps));
  job.cut(across, MOST_SWEPT_CHUNK_LENGTH, PANEL_DEPTH);
  const threads = threadsFor(strategy, job.multiplications / THREAD_WORK.streamed);
  const { blocks, boxes } = job.boxes(m, roundUp(n / across, lanes), threads);
  planner.launch(multiplyBySweeps, { blocks, threads: lanes }, job.options, (kernel) => ({
    ...job.bind(kernel),
    ...{ boxes: kernel.integers(boxes), rows: m === 1 ? 1 : FEW_ROWS },
  }));
}

function byDots(job: Job): void {
  const { planner, strategy, options, m, n } = job;
  const core = coreOf(strategy);
  const warpSize = options.warpSize ?? (core ? lanesFor(core, sizeOf(job.type)) : strategy.warpSize);
  const block = core ? blockOf(warpSize, warpSize) : gpuBlockFor(strategy, warpSize);
  const hasRoom = !core || core.vectorRegisters > DOT_TILE ** 2;
  const [rows, columns] = [DOT_TILE, n === 1 ? 1 : hasRoom ? DOT_TILE : DOT_TILE / 2];
  const height = rows * block.warps;
  job.cut(Math.ceil(m / height) * Math.ceil(n / columns));
  const worthwhile = Math.min(DOT_TASK_ELEMENTS / (rows * job.k), m / (rows * WANTED_TASKS.processor));
  const tiles = core ? clamp(Math.floor(worthwhile), 1, strategy.mostSteps) : 1;
  const { blocks, boxes } = job.boxes(
    height * tiles,
    columns,
    threadsFor(strategy, job.multiplications / THREAD_WORK.streamed),
  );
  planner.launch(multiplyByDots, { blocks, threads: block.threads }, { ...options, warpSize }, (kernel) => ({
    ...job.bind(kernel),
    ...{ boxes: kernel.integers(boxes), block, rows, columns, tiles: core ? kernel.scalar<number>("i32", tiles) : 1 },
  }));
}

/** The height and width of the boxes with which the last thread ends soonest. */
function boxFor(job: Job, threads: number, tileRows: number, tileColumns: number, widest: number): [number, number] {
  const { m, n, parts } = job;
  const fewest = Math.ceil(n / widest);
  let [best, leastTime]: [[number, number], number] = [[m, n], Number.POSITIVE_INFINITY];
  for (let across = fewest; across < fewest + threads; across++) {
    for (let down = 1; down <= threads; down++) {
      const [height, width] = [roundUp(m / down, tileRows), roundUp(n / across, tileColumns)];
      const rounds = Math.ceil((parts * Math.ceil(m / height) * Math.ceil(n / width)) / threads);
      const time = rounds * (height + PACKING.rows) * (width + PACKING.columns);
      if (time < leastTime) [best, leastTime] = [[height, width], time];
    }
  }
  return best;
}

/**
 * The sums of a tile take three quarters of the registers, and leave the rest to a row of a panel
 * and an element of a strip. Four registers to a row need the fewest loads, and two waste less of a narrow result.
 */
function tileFor({ registerBytes, vectorRegisters }: Core, bytes: number, n: number): [rows: number, columns: number] {
  const paddedFor = (registers: number): number => roundUp(n, (registers * registerBytes) / bytes);
  const perRow = vectorRegisters >= 32 && paddedFor(4) <= 1.1 * paddedFor(2) ? 4 : 2;
  return [(0.75 * vectorRegisters) / perRow, (perRow * registerBytes) / bytes];
}

const isByte = (type: ElementType): boolean => sizeOf(type) === 1;

function byPanels(job: Job, core: Core): void {
  const { planner, strategy, m, n } = job;
  const { a, b } = job.operands as Operands;
  // Processors multiply floats much faster than integers.
  const panelType = isByte(a.type) && isByte(b.type) ? "f32" : job.type;
  const bytes = sizeOf(panelType);
  const lanes = lanesFor(core, bytes);
  const [rows, width] = tileFor(core, bytes, n);
  const widest =
    width * clamp(Math.floor(cacheRoomOf(strategy) / (PANEL_DEPTH * width * bytes)), 1, strategy.mostSteps);

  job.cut(Math.ceil(m / TASK_SIDE) * Math.ceil(n / TASK_SIDE));
  const threads = threadsFor(strategy, job.multiplications / THREAD_WORK.tiled);
  const { blocks, boxes } = job.boxes(...boxFor(job, threads, rows, width, widest), threads);
  planner.launch(multiplyByPanels, { blocks, threads: lanes }, { ...job.options, warpSize: lanes }, (kernel) => ({
    ...job.bind(kernel),
    ...{ boxes: kernel.integers(boxes), panelType, rows, vectors: width / lanes, lanes, widest },
  }));
}

function byTiles(job: Job): void {
  const { planner, strategy, batches, m, n } = job;
  const side = 2 ** Math.floor(Math.log2(Math.min(strategy.maxThreadsPerBlock, 256)) / 2);
  const countOf = (reach: number): number => Math.ceil(m / (side * reach)) * Math.ceil(n / (side * reach));
  // A large tile loads half as much for each product, but needs many registers, and enough work for all the device.
  const isLarge =
    sizeOf(job.type) === 4 &&
    Math.min(m, n) >= 8 * side &&
    batches * countOf(8) >= 2 * (strategy.multiprocessors ?? 32);
  const [reach, step] = isLarge ? [8, 8] : [4, 16];
  job.cut(countOf(4));
  const { blocks, boxes } = job.boxes(side * reach, side * reach, 1);
  planner.launch(multiplyByTiles, { blocks, threads: side * side }, job.options, (kernel) => ({
    ...job.bind(kernel),
    ...{ boxes: kernel.integers(boxes), side, reach, step },
  }));
}

/** The columns of `b` along memory. It is small beside the other factor, so a copy costs little. */
function withDenseColumns(planner: Planner, b: Region): Region {
  if (b.pitches[b.pitches.length - 2] === sizeOf(b.type)) return b;
  // What a batch repeats is copied once.
  const own = b.shape.map((extent, axis) => (axis < b.shape.length - 2 && b.pitches[axis] === 0 ? 1 : extent));
  const copy = transposed(planner.take(b.type, swapped(own)));
  planner.copy(copy, b.relaid(own, b.pitches));
  const pitches = copy.pitches.map((pitch, axis) => (own[axis] === b.shape[axis] ? pitch : 0));
  return copy.relaid(b.shape, pitches);
}

/** Whether `planDots` takes a left factor of this shape, and reads each of its elements once. */
export const readsOnce = (a: readonly number[], n: number): boolean => n === 1 && a[a.length - 1] >= LEAST_DOT_LENGTH;

/** For a few columns, and a left factor whose rows lie along memory or are computed. */
export function planDots(planner: Planner, { out, a, b }: Operands<Region | Sequence>, accumulates: boolean): void {
  const job = new Job(planner, { out, a, b: withDenseColumns(planner, b) }, accumulates);
  byDots(job);
  job.finish();
}

export function planProduct(planner: Planner, given: Operands, accumulates: boolean): void {
  function plan(operands: Operands, method: (job: Job) => void): void {
    const job = new Job(planner, operands, accumulates);
    method(job);
    job.finish();
  }
  const tall = rowsOf(given.out) >= columnsOf(given.out) ? given : mirrored(given);
  const [m, n, k] = [rowsOf(tall.out), columnsOf(tall.out), rowsOf(tall.b)];
  const alongOut = isTransposed(given.out) ? mirrored(given) : given;
  const core = coreOf(planner.strategy);
  if (core && Math.max(m, k) <= FEW_ROWS && given.out.size >= LONG_BATCH * m * n) plan(alongOut, byMatrices);
  else if (m * n * k <= SMALL_PRODUCT) plan(alongOut, byElements);
  else if (n <= FEW_COLUMNS && k >= LEAST_DOT_LENGTH && !isTransposed(tall.a)) planDots(planner, tall, accumulates);
  else if (n <= FEW_ROWS) plan(mirrored(tall), core ? (job) => bySweeps(job, core) : byElements);
  else plan(alongOut, core ? (job) => byPanels(job, core) : byTiles);
}
