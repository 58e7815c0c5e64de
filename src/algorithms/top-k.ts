// Plans topK. Each pass leaves the best of each chunk of a row, until one chunk is left. Where that would save little,
// the rows are sorted.
import { type ElementType, type ScalarType, sizeOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { sameShape, show } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import { isBigint, loadedType, type Type } from "../language/scalars.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import type { TypedArray } from "../runtime/typed-arrays.ts";
import { Call } from "./call.ts";
import { indexWriter, Sequence, writer } from "./fusion.ts";
import {
  keyOf,
  MOST_LOADS,
  MOST_VECTORS,
  selectByBlocks,
  selectByWarps,
  takeFirst,
  valueFrom,
} from "./kernels/top-k.generated.ts";
import type { Order, Selection } from "./kernels/top-k.ts";
import { piecesOf, type Region } from "./layout.ts";
import { ACC, Code, type KernelBuilder, type Planner } from "./plan.ts";
import { sortLines } from "./sort.ts";
import { checkShaped } from "./sources.ts";
import { blockFor, clamp, isOwnProcessor, powerOfTwoFrom, type Strategy } from "./strategy.ts";
import type { Elements, IndexOutput, TopKOptions } from "./types.ts";
import { checkIndices, checkScalar } from "./value-types.ts";

/** Rows of keys. Those of a later pass know the `indices` that they had in the input. */
interface Candidates {
  readonly length: number;
  read(kernel: KernelBuilder): Code<Selection["read"]>;
  readonly indices?: Region;
}

/** Gives the writers of keys and of indices. */
type Sink = (kernel: KernelBuilder) => [keys: Code<unknown>, indices: Code<unknown>];

interface Search {
  readonly planner: Planner;
  readonly options: KernelOptions;
  readonly keyType: Selection["keyType"];
  readonly rows: number;
  readonly k: number;
}

/** In a shorter row, each element counts those that are better, which is how `sort` takes it. */
const SHORT_ROW = { processor: 16, gpu: 128 };
/** A chunk starts without a limit, so it should be long beside k. */
const LEAST_CHUNK_LENGTH = { processor: 2 ** 17, gpu: 2 ** 14 };
const CHUNK_PER_RESULT = { processor: 1024, gpu: 32 };
/** With fewer keys than this for each result, a sort is quicker than a heap. */
const LEAST_PER_HEAP_ENTRY = 16;
const MOST_IN_HEAP = 2 ** 16;
const MOST_IN_BUFFER = 2048;
const MOST_BLOCKS = 2 ** 20;

/** The entries that a block has room for. */
function capacityFor(strategy: Strategy, keyType: ScalarType): number {
  const [bytes, most] = isOwnProcessor(strategy)
    ? [strategy.workBytes, MOST_IN_HEAP]
    : [strategy.sharedMemoryBytes, MOST_IN_BUFFER];
  return Math.min(powerOfTwoFrom((0.9 * bytes) / (sizeOf(keyType) + 4)) / 2, most);
}

function bind({ keyType, rows, k }: Search, from: Candidates, sink: Sink, chunks: number, chunkLength: number) {
  return (kernel: KernelBuilder) => {
    const [keys, indices] = sink(kernel);
    const index = from.indices ? `${kernel.view(from.indices, "read")}[row][along]` : "along";
    return {
      ...kernel.integers({ k, rows, length: from.length, chunks, chunkLength }),
      keyType,
      read: from.read(kernel),
      write: new Code(`(n, key, row, along) => {\n    (${keys})(n, key);\n    (${indices})(n, ${index});\n  }`),
    };
  };
}

/** Scratch memory for rows of keys and their indices. */
function stored({ planner, keyType, rows }: Search, length: number): Candidates & { sink: Sink; both: Region[] } {
  const [keys, indices] = [planner.take(keyType, [rows, length]), planner.take("i32", [rows, length])];
  return {
    length,
    indices,
    both: [keys, indices],
    read: (kernel) => new Code(`(row, along) => ${kernel.view(keys, "read")}[row][along]`),
    sink: (kernel) => [writer(kernel, keys), writer(kernel, indices)],
  };
}

function selectBySorting(search: Search, from: Candidates, sink: Sink): void {
  const { planner, options, rows, k } = search;
  const { length } = from;
  const all = stored(search, length);
  planner.launch(takeFirst, { elements: rows * length }, options, bind({ ...search, k: length }, from, all.sink, 1, 0));
  sortLines(planner, all.both, length, false);
  planner.launch(takeFirst, { elements: rows * k }, options, bind(search, all, sink, 1, 0));
}

function select(search: Search, from: Candidates, sink: Sink): void {
  const { planner, options, keyType, rows, k } = search;
  const { strategy } = planner;
  const kind = isOwnProcessor(strategy) ? "processor" : "gpu";
  const capacity = capacityFor(strategy, keyType);
  const block = blockFor({ ...strategy, isGpu: kind === "gpu" }, options.warpSize);
  const vectors = k <= MOST_VECTORS * block.warpSize ? powerOfTwoFrom(k / block.warpSize) : 0;
  const fits =
    kind === "gpu"
      ? Math.max(k, block.threads) <= capacity / 2
      : vectors > 0 || k <= Math.min(capacity, from.length / LEAST_PER_HEAP_ENTRY);
  if (!fits || (!from.indices && from.length <= SHORT_ROW[kind])) {
    selectBySorting(search, from, sink);
    return;
  }

  const wanted = Math.max(LEAST_CHUNK_LENGTH[kind], CHUNK_PER_RESULT[kind] * k);
  const chunkLength = Math.min(wanted, strategy.mostSteps * Math.max(block.threads, k), from.length);
  const chunks = Math.floor(from.length / chunkLength);
  const next = chunks > 1 ? stored(search, chunks * k) : undefined;
  const common = bind(search, from, next?.sink ?? sink, chunks, chunkLength);
  const grid = { blocks: Math.min(rows * chunks, MOST_BLOCKS), threads: block.threads };
  if (kind === "gpu") {
    const steps = clamp(capacity / 2 / block.threads, 1, MOST_LOADS);
    planner.launch(selectByBlocks, grid, options, (kernel) => ({ ...common(kernel), steps, capacity }));
  } else planner.launch(selectByWarps, grid, options, (kernel) => ({ ...common(kernel), block, vectors, capacity }));
  if (next) select(search, next, sink);
}

function checkShapes(values: readonly number[], indices: readonly number[], input: readonly number[]): number {
  if (input.length === 0) throw new UsageError("bad-rank", "The input of topK has rank 0, and so no axis to search.");
  const k = values[values.length - 1];
  if (values.length !== input.length || !sameShape(values, input.with(-1, k))) {
    throw new UsageError(
      "shape-mismatch",
      `The values of topK have shape ${show(values)}, but the input has ${show(input)}. Pass a view of shape ` +
        `[${[...input.slice(0, -1), "k"].join(", ")}].`,
    );
  }
  if (!sameShape(indices, values)) {
    throw new UsageError(
      "shape-mismatch",
      `The indices of topK have shape ${show(indices)}, but the values have ${show(values)}. Give both the same.`,
    );
  }
  if (k <= input[input.length - 1]) return k;
  throw new UsageError(
    "shape-mismatch",
    `topK is asked for ${k} values of each row, and a row has only ${input.at(-1)}. Shorten the values and the ` +
      "indices with subView.",
  );
}

/** As a typed array, a view of numbers takes no bigint, and one of bigints no number. */
function checkHolds(values: ElementType, input: Type): void {
  if (typeof values === "string" && isBigint(loadedType(values)) === isBigint(input)) return;
  throw new UsageError(
    "type-mismatch",
    `The view of values of topK has type ${typeName(values)}, which cannot hold the input's ${input}. Pass one that can.`,
  );
}

/**
 * Finds the largest elements along the input's last axis, best first, and where they are. Their number is the last
 * extent of `values`. Ties go to the lower index. Floats order as in {@link sort}, so NaN is the largest.
 *
 * @example
 * const [best, rows] = [new Float32Array(10), new Int32Array(10)];
 * topK(queue, best, rows, scores);
 */
export function topK(
  queue: Queue,
  values: View<ScalarType> | TypedArray,
  indices: IndexOutput,
  input: Elements,
  options?: TopKOptions,
): void {
  const call = new Call("topK", queue);
  const smallest = call.flag(checkOptions(options, ["smallest"], "topK").smallest, "smallest");
  const outputs = [
    call.output(values, "The view of values of topK"),
    call.output(indices, "The view of indices of topK"),
  ];
  checkIndices(outputs[1].type, "The view of indices of topK");
  const [operand, shape] = checkShaped("topK", input);
  const term = call.input(operand);
  const k = checkShapes(outputs[0].shape, outputs[1].shape, shape);
  call.checkApart(outputs[0], "The view of values of topK");
  call.checkApart(outputs[1], "The view of indices of topK");

  call.run((planner) => {
    const elements = new Sequence(call, term, shape, [outputs[0].type]);
    const type = loadedType(checkScalar(elements.valueType(), "The input of topK"));
    checkHolds(outputs[0].type, type);
    if (outputs[0].size === 0) return;
    const keyType = sizeOf(type) === 8 ? "i64" : "i32";
    const flip = smallest ? 0 : -1;
    const order = (kernel: KernelBuilder): Code<Order> =>
      kernel.code<Order>({ type, flip: kernel.scalar(keyType, keyType === "i64" ? BigInt(flip) : flip) });
    const axis = shape.length - 1;
    const length = shape[axis];
    for (const piece of piecesOf(shape.slice(0, -1), Math.max(planner.strategy.mostElements / length, 1))) {
      const [best, places] = outputs.map((output) =>
        output.part({ origin: piece.origin && [...piece.origin, 0], extents: [...piece.extents, k] }),
      );
      const read = (kernel: KernelBuilder): Code => {
        const value = new Code(`(${elements.reader(kernel, piece, axis)})(row, along)`);
        return new Code(`(row, along) => ${kernel.call(keyOf, ACC, order(kernel), value)}`);
      };
      const sink: Sink = (kernel) => {
        const value = kernel.call(valueFrom, ACC, order(kernel), new Code("key"));
        return [new Code(`(n, key) => (${writer(kernel, best)})(n, ${value})`), indexWriter(kernel, places)];
      };
      const search = { planner, options: elements.options(), keyType, rows: piece.size, k } as const;
      planner.scoped(() => select(search, { length, read }, sink));
    }
  });
}
