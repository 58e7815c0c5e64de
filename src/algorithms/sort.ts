// A radix sort, least significant digit first. Each pass counts the digits in each chunk of the keys, scans the
// counts, and moves every key to its place in a second array.
import { roundUp, type ScalarType, sizeOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_EXTENT, sameShape, show } from "../core/shapes.ts";
import { helperFromText } from "../language/compile.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import { overlaps } from "../runtime/overlap.ts";
import type { StridedView } from "../runtime/view.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import { checkFlag, checkOutput, checkQueue } from "./inputs.ts";
import { wholeOf } from "./pieces.ts";
import { scan } from "./scan.ts";
import { withScratch } from "./scratch.ts";
import { sequenceOf, writer } from "./sequence.ts";
import { COUNT_IN_TURN, COUNT_TOGETHER, SCATTER_IN_TURN, scatterByTiles } from "./sort-kernels.ts";
import { asBits, type Digit, digitsOf, digitText } from "./sort-keys.ts";
import { blockFor, clamp, strategyFor } from "./strategy.ts";
import type { Operator, SortOptions } from "./types.ts";

interface Plan {
  readonly bits: number;
  readonly threads: number;
  readonly chunkLength: number;
  readonly count: string;
  readonly scatter: string;
}

/** The keys, and then the values if there are any. */
type Arrays = readonly StridedView[];

const WIDE_DIGIT_BITS = 8;
/** For blocks with too few threads to give one to each wide digit, or too many warps to give each its own counts. */
const NARROW_DIGIT_BITS = 4;
const PROCESSOR_CHUNKS = 32;
const PROCESSOR_CHUNK_LENGTHS = [2 ** 14, 2 ** 18] as const;
const GPU_CHUNKS = 4096;
const GPU_STEPS = 16;

let add: Operator<number> | undefined;

function planFor(queue: Queue, { type, size }: StridedView): Plan {
  const { isGpu, mostSteps } = strategyFor(queue);
  const block = blockFor(queue);
  const { threads, warps } = block;
  if (!isGpu) {
    const chunkLength = Math.min(
      clamp(Math.ceil(size / PROCESSOR_CHUNKS), ...PROCESSOR_CHUNK_LENGTHS),
      mostSteps * 2 ** WIDE_DIGIT_BITS,
    );
    return { bits: WIDE_DIGIT_BITS, threads, chunkLength, count: COUNT_IN_TURN, scatter: SCATTER_IN_TURN };
  }
  const room = 0.9 * queue.device.sharedMemoryBytes;
  const tableBytes = (bits: number): number => 4 * (warps + 1) * 2 ** bits;
  const isWide = threads >= 2 ** WIDE_DIGIT_BITS && tableBytes(WIDE_DIGIT_BITS) <= room / 2;
  const bits = isWide ? WIDE_DIGIT_BITS : NARROW_DIGIT_BITS;
  const fitting = Math.floor((room - tableBytes(bits)) / (threads * (sizeOf(type) + 2)));
  const steps = clamp(fitting, 1, Math.min(sizeOf(type) === 8 ? GPU_STEPS / 2 : GPU_STEPS, mostSteps));
  // Two tiles keep the table of counts small beside the keys.
  const chunkLength = roundUp(Math.max(size / GPU_CHUNKS, 2 * steps * threads), steps * threads);
  return { bits, threads, chunkLength, count: COUNT_TOGETHER, scatter: scatterByTiles(block, steps, 2 ** bits) };
}

function sortByDigit(queue: Queue, plan: Plan, type: ScalarType, digit: Digit, from: Arrays, to: Arrays): void {
  const { bits, threads, chunkLength } = plan;
  const [{ size, shape }] = from;
  const blocks = Math.ceil(size / chunkLength);
  const reader = (kernel: GeneratedKernel, view: StridedView): string =>
    sequenceOf("sort", view).reader(kernel, wholeOf(shape));

  withScratch(queue, (take) => {
    const places = take("i32", [2 ** bits, blocks]);
    const launch = (kernel: GeneratedKernel, writesPlaces: boolean, text: string): void => {
      const body = `${kernel.integers({ size, chunkLength, ...digit })}${digitText(type, bits)}
  const Key = "${from[0].type}", places = ${kernel.view(places, writesPlaces)};
  const block = acc.blockIdx.x, begin = block * chunkLength, length = Math.min(chunkLength, size - begin);
  const readKey = ${reader(kernel, from[0])};${text}`;
      kernel.launch(queue, { blocks, threads }, body, { name: "sort" });
    };
    launch(new GeneratedKernel(), true, plan.count);

    add ??= helperFromText("(a, b) => a + b", {}) as Operator<number>;
    const table = places as unknown as View<"i32">;
    scan(queue, table, table, add, 0, { exclusive: true });

    const kernel = new GeneratedKernel();
    const moveValue = from[1] ? `(${writer(kernel, to[1])})(place, (${reader(kernel, from[1])})(n));` : "";
    // Keys that another queue changes meanwhile no longer match their counts, and must still stay inside.
    const moves = `
  const HAS_VALUES = ${from.length > 1}, writeKey = ${writer(kernel, to[0])};
  const put = (place, key, n) => {
    if (place >>> 0 >= size >>> 0) return;
    writeKey(place, key);
    ${moveValue}
  };`;
    launch(kernel, false, moves + plan.scatter);
  });
}

function checkValues(values: unknown, keys: StridedView): StridedView {
  const view = checkOutput(values, "The option values of sort");
  if (!sameShape(view.shape, keys.shape)) {
    throw new UsageError(
      "shape-mismatch",
      `The values of sort have shape ${show(view.shape)}, but the keys have ${show(keys.shape)}. Make them equal ` +
        "with subView, transposed or reshape.",
    );
  }
  if (!overlaps(view, keys)) return view;
  throw new UsageError("overlap", "The values of sort overlap its keys. Give each its own memory.");
}

/**
 * Sorts the keys in place, in row-major order. Equal keys keep their order. Floats order as in a typed array: -0 comes
 * before 0, and NaN last.
 *
 * @example
 * sort(queue, scores, { values: names, descending: true });
 */
export function sort(queue: Queue, keys: View<ScalarType>, options?: SortOptions): void {
  checkQueue(queue, "sort");
  const given = checkOptions(options, ["values", "descending"], "sort");
  const descending = checkFlag(given.descending, "descending", "sort");
  const view = checkOutput(keys, "The view of keys of sort");
  const { type, size } = view;
  if (typeof type !== "string") {
    throw new UsageError("bad-type", `sort cannot order keys of type ${typeName(type)}. Pass one field as the keys.`);
  }
  if (size > MAX_EXTENT) {
    throw new UsageError("extent-too-large", `sort takes at most ${MAX_EXTENT} keys, and got ${size}. Sort in parts.`);
  }
  const arrays = (given.values === undefined ? [view] : [view, checkValues(given.values, view)]).map(asBits);
  const plan = planFor(queue, view);
  withScratch(queue, (take) => {
    let [from, to] = [arrays, arrays.map((array) => take(array.type, array.shape))];
    for (const digit of digitsOf(type, plan.bits, descending)) {
      sortByDigit(queue, plan, type, digit, from, to);
      [from, to] = [to, from];
    }
    if (from === arrays) return;
    for (const [n, array] of arrays.entries()) queue.copy(array as unknown as View, from[n] as unknown as View);
  });
}
