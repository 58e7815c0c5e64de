// scan, and filter, which scans a 1 for each element that it keeps.
import { type ElementType, sizeOf, type Value } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, show } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import type { KernelValue } from "../language/value-types.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import type { ElementTypeOf, TypedArray } from "../runtime/typed-arrays.ts";
import { Call } from "./call.ts";
import { checkParameters } from "./functions.ts";
import { Sequence, sequenceOf, writer } from "./fusion.ts";
import type { Block, Monoid as Combiner } from "./kernels/collectives.ts";
import { add, addCapped, MOST_COUNTED } from "./kernels/elements.generated.ts";
import {
  compaction,
  fencedBoard,
  finishTiles,
  packedBoard,
  prefixes,
  scanInOnePass,
  scanTileAfterTile,
  totalTiles,
} from "./kernels/scan.generated.ts";
import type * as kernels from "./kernels/scan.ts";
import { type Piece, piecesOf, type Region } from "./layout.ts";
import { Monoid } from "./monoid.ts";
import { ACC, Code, type KernelBuilder, NONCE, type Planner } from "./plan.ts";
import { repeat } from "./repeats.ts";
import { checkStart, signatureInto } from "./signatures.ts";
import { applied, checkShaped } from "./sources.ts";
import { blockFor, blockOf, clamp, isOwnProcessor } from "./strategy.ts";
import type { Elements, Input, Operator, Output, ScanOptions, ValueOf, Values } from "./types.ts";
import { checkConverts, valueTypeOf } from "./value-types.ts";

interface Scanner {
  readonly planner: Planner;
  readonly monoid: Monoid;
  readonly options: KernelOptions;
}

interface Scan extends Scanner {
  readonly shape: readonly number[];
  /** Whether it starts from the value that the user gave. */
  readonly isFinal: boolean;
  /** The shared memory that `ends` takes for each element of a tile. */
  readonly sharedBytes: number;
  ends(kernel: KernelBuilder, monoid: Code<Combiner>, piece: Piece, tileLength: number): Code<kernels.Ends>;
}

/** A processor's two tiles stay in its second-level cache. A GPU's leaves room for other blocks. */
const PROCESSOR_TILE_BYTES = 2 ** 17;
const GPU_TILE_BYTES = 2 ** 15;
const GPU_STEPS = 23;

function tilingFor({ planner: { strategy }, monoid, options, sharedBytes }: Scan): { block: Block; steps: number } {
  const { isGpu, mostSteps } = strategy;
  const room = Math.min(isGpu ? GPU_TILE_BYTES : PROCESSOR_TILE_BYTES, 0.75 * strategy.sharedMemoryBytes);
  const elements = room / ((isOwnProcessor(strategy) ? 2 : 1) * sizeOf(monoid.held) + sharedBytes);
  let block = blockFor(strategy, options.warpSize);
  while (block.warps > 1 && block.threads > elements) block = blockOf(block.threads / 2, block.warpSize);
  const steps = clamp(Math.floor(elements / block.threads), 1, Math.min(mostSteps, isGpu ? GPU_STEPS : elements));
  // Runs of odd length start in different banks of shared memory.
  return { block, steps: isGpu ? (steps - 1) | 1 : steps };
}

/**
 * Every word of a board's states starts as a blank that differs from call to call. A device that skips the fill and
 * still runs the launch then has blocks that find no tile, and do not wait for ever.
 */
function emptyBoard(
  { planner, monoid }: Scanner,
  tiles: number,
): (kernel: KernelBuilder, monoid: Code<Combiner>) => Code<kernels.Board> {
  const { held } = monoid;
  const packs = (held === "i32" || held === "u32" || held === "f32") && planner.strategy.features.has("atomic64");
  const states = planner.take(packs ? "u64" : "i32", [tiles + 1]);
  planner.fill(states.relaid([(tiles + 1) * (packs ? 2 : 1)], [4], "i32"), NONCE);
  const rest = (kernel: KernelBuilder): [Code, Code] => [kernel.view(states, "write"), kernel.scalar("i32", NONCE)];
  if (packs) return (kernel) => kernel.call(packedBoard, ACC, held, ...rest(kernel));
  const published = planner.take(held, [tiles, 2]);
  return (kernel, bound) => kernel.call(fencedBoard, ACC, bound, kernel.view(published, "write"), ...rest(kernel));
}

function scanPiece(scan: Scan, piece: Piece, number: number, carries: Region | undefined): void {
  const { planner, monoid, options } = scan;
  const { block, steps } = tilingFor(scan);
  const tiles = Math.max(Math.ceil(piece.size / (block.threads * steps)), 1);
  const grid = { blocks: tiles, threads: block.threads };
  const common = (kernel: KernelBuilder) => {
    const bound = monoid.bind(kernel, scan.isFinal);
    return {
      monoid: bound,
      block,
      steps,
      byRuns: planner.strategy.isGpu,
      size: kernel.scalar("i32", piece.size),
      carry: carries && { piece: kernel.scalar("i32", number), totals: kernel.view(carries, "write") },
      ends: scan.ends(kernel, bound, piece, block.threads * steps),
    };
  };
  if (tiles === 1) planner.launch(finishTiles, grid, options, common);
  else if (planner.strategy.features.has("deviceSync")) {
    const board = emptyBoard(scan, tiles);
    const publishing = (kernel: KernelBuilder) => {
      const args = common(kernel);
      return { ...args, board: board(kernel, args.monoid) };
    };
    const { strategy } = planner;
    if (isOwnProcessor(strategy)) {
      const blocks = Math.min(tiles, strategy.multiprocessors ?? 1);
      planner.launch(scanTileAfterTile, { ...grid, blocks }, options, (kernel) => ({
        ...publishing(kernel),
        tiles: kernel.scalar("i32", tiles),
      }));
    } else planner.launch(scanInOnePass, grid, options, publishing);
  } else {
    const totals = planner.take(monoid.held, [tiles]);
    planner.launch(totalTiles, grid, options, (kernel) => ({
      ...common(kernel),
      totals: kernel.view(totals, "write"),
    }));
    scanInto(scan, totals, sequenceOf(options.name as string, totals), "totals");
    planner.launch(finishTiles, grid, options, (kernel) => ({
      ...common(kernel),
      totals: kernel.view(totals, "read"),
    }));
  }
}

/** If it `keepsTotal`, gives a region of one element, which will hold that. */
function planScan(scan: Scan, keepsTotal: boolean): Region | undefined {
  const { planner, monoid, shape } = scan;
  const pieces = piecesOf(shape, planner.strategy.mostElements);
  const carries = keepsTotal || pieces.length > 1 ? planner.take(monoid.held, [pieces.length]) : undefined;
  for (const [number, piece] of pieces.entries()) planner.scoped(() => scanPiece(scan, piece, number, carries));
  return carries?.element(pieces.length - 1);
}

/** `totals` is an inclusive scan of an earlier pass's results. */
export function scanInto(
  { planner, monoid, options }: Scanner,
  out: Region,
  input: Sequence,
  kind: "inclusive" | "exclusive" | "totals",
): void {
  const isFinal = kind !== "totals";
  const ends: Scan["ends"] = (kernel, bound, piece) => {
    const [reader, write] = [input.reader(kernel, piece), writer(kernel, out.part(piece))];
    return kernel.call(
      prefixes,
      bound,
      isFinal ? monoid.lift(kernel, reader, true) : monoid.reread(reader),
      isFinal ? monoid.lower(write) : write,
      kernel.scalar("i32", kind === "exclusive" ? 0 : 1),
    );
  };
  planner.scoped(() =>
    planScan({ planner, monoid, options, shape: input.shape, isFinal, sharedBytes: 0, ends }, false),
  );
}

/**
 * Sets each element of `out` to `start` and the input's elements up to that one, in row-major order, combined in the
 * type of `out`. `op` is as for {@link reduce}. `out` may be the input.
 *
 * @example
 * scan(queue, offsets, lengths, (a, b) => a + b, 0, { exclusive: true });
 */
export function scan<T extends ElementType>(
  queue: Queue,
  out: View<T>,
  input: Input,
  op: Operator<KernelValue<NoInfer<T>>>,
  start: NoInfer<Value<T>>,
  options?: ScanOptions,
): void;
/** The same, into a typed array. */
export function scan<A extends TypedArray>(
  queue: Queue,
  out: A,
  input: Input,
  op: Operator<Value<ElementTypeOf<A>>>,
  start: Value<ElementTypeOf<A>>,
  options?: ScanOptions,
): void;
export function scan(
  queue: Queue,
  out: Output,
  input: Input,
  op: unknown,
  start: unknown,
  options?: ScanOptions,
): void {
  const { exclusive: option } = checkOptions(options, ["exclusive"], "scan");
  const invocation = { name: "scan", fn: op, option, operands: [out, input, start] };
  if (repeat(queue, invocation)) return;
  const call = new Call("scan", queue, invocation);
  const exclusive = call.flag(option, "exclusive");
  const target = call.output(out, "The output of scan");
  const term = call.input(checkShaped("scan", input, target.shape)[0]);
  const callee = call.operator(op);
  call.checkInPlace(target);
  const sequence = (): Sequence => new Sequence(call, term, target.shape, [target.type]);
  const signature = call.remember(() => signatureInto(target, sequence(), callee));
  const first = checkStart(call, signature, start);
  const details = { kind: "scan", out, input, op, start, exclusive, algebra: signature.algebra } as const;
  call.run((planner) => {
    const elements = sequence();
    const scanner = { planner, monoid: new Monoid(signature, callee, first), options: elements.options(callee) };
    scanInto(scanner, target, elements, exclusive ? "exclusive" : "inclusive");
  }, details);
}

function checkCount(count: number, room: number): number {
  if (count <= room) return count;
  throw new UsageError(
    "output-too-small",
    `filter kept ${count}${count === MOST_COUNTED ? " or more" : ""} elements, but its output has room for ` +
      `${room}, and holds the first of them. Pass a longer output: one of the input's size always does.`,
  );
}

/**
 * Copies the elements for which `predicate` holds to the start of `out`, in row-major order, and gives their count.
 * If they do not all fit, it fills `out` and rejects with a `UsageError`. The predicate also gets the values of `more`
 * inputs, as a function of {@link transform} does.
 *
 * @example
 * const count = await filter(queue, positives, values, (x, least) => x > least, 0);
 */
export function filter<I extends Elements, More extends Input[]>(
  queue: Queue,
  out: View<ElementType, 1> | TypedArray,
  input: I,
  predicate: NoInfer<(value: ValueOf<I>, ...more: Values<More>) => unknown>,
  ...more: More
): Promise<number> {
  const call = new Call("filter", queue);
  const target = call.output(out, "The output of filter", "write");
  if (target.shape.length !== 1) {
    throw new UsageError(
      "rank-mismatch",
      `The output of filter has shape ${show(target.shape)}, but must have rank 1. Use reshape or select.`,
    );
  }
  const [operand, shape] = checkShaped("filter", input);
  const callee = call.operator(predicate);
  const { inputs } = applied("filter", predicate, [operand, ...more]);
  call.setting(inputs.length);
  const items = inputs.map((one) => call.input(one));
  call.checkApart(target, "The output of filter");
  const reading = call.run((planner) => {
    const elements = new Sequence(call, { kind: "list", items }, shape, [target.type]);
    checkParameters(callee, items.length, "filter");
    checkConverts("filter", elements.part(items[0]).valueType(), valueTypeOf(target.type), "the output");
    const ends: Scan["ends"] = (kernel, _, piece, tileLength) => {
      const keeps = new Code(`(...values) => ${kernel.guarded(callee, true, [new Code("...values")])}`);
      return kernel.call(
        compaction,
        ACC,
        tileLength,
        kernel.view(target, "write"),
        elements.reader(kernel, piece),
        keeps,
      ) as Code;
    };
    // A count that is carried from launch to launch could wrap around, so it stops at a limit.
    const monoid = Monoid.ofSums(elementCount(shape) > planner.strategy.mostElements ? addCapped : add, "u32");
    const sharedBytes = sizeOf(target.type);
    return planScan(
      { planner, monoid, options: elements.options(callee), shape, isFinal: true, sharedBytes, ends },
      true,
    );
  });
  return (reading as Promise<Uint32Array>).then(([count]) => checkCount(count, target.size));
}
