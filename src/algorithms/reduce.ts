// Reduces rows of equal length. Each pass combines chunks of them, until one value of each is left.
import {
  checkElementType,
  type ElementType,
  roundUp,
  type ScalarType,
  sizeOf,
  type Value,
} from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import { elementCount, sameShape, show } from "../core/shapes.ts";
import type { Merge } from "../language/folds.ts";
import type { KernelOptions } from "../language/index.ts";
import type { ValueType } from "../language/returned-type.ts";
import { coerce, INTEGER_RANGES, loadedType } from "../language/scalars.ts";
import type { KernelValue } from "../language/value-types.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkInteger, checkOptions } from "../runtime/options.ts";
import type { ElementTypeOf, TypedArray } from "../runtime/typed-arrays.ts";
import { Call } from "./call.ts";
import type { Callee } from "./functions.ts";
import { Sequence, sequenceOf, writer } from "./fusion.ts";
import type { Block } from "./kernels/collectives.ts";
import { add } from "./kernels/elements.generated.ts";
import { reduceByBlocks, reduceByThreads, SUMS } from "./kernels/reduce.generated.ts";
import type { Pass } from "./kernels/reduce.ts";
import { type Piece, piecesOf, type Region, wholeOf } from "./layout.ts";
import { Monoid } from "./monoid.ts";
import { type Bound, Code, type KernelBuilder, type Planner } from "./plan.ts";
import { repeat } from "./repeats.ts";
import { checkStart, foldSignature, type Signature, signatureFor, signatureInto, startScalars } from "./signatures.ts";
import { checkShaped } from "./sources.ts";
import { blockFor, blockOf, clamp } from "./strategy.ts";
import type {
  Elements,
  Operator,
  Output,
  Plain,
  Reduced,
  ReduceIntoOptions,
  ReduceOptions,
  Source,
  ValueOf,
  Widest,
} from "./types.ts";
import { heldType, mapScalars, nameOf, opened, scalarsIn, valueTypeOf, widestFloat } from "./value-types.ts";

export interface Reduction {
  readonly planner: Planner;
  readonly monoid: Monoid;
  readonly options: KernelOptions;
}

/** Without an axis, the piece is one row. With one, the rows lie along it, and the piece is of the other dimensions. */
interface Rows {
  readonly input: Sequence;
  readonly piece: Piece;
  readonly axis?: number;
  /** They hold results of an earlier pass. */
  readonly isHeld?: boolean;
}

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

/** The block that takes a chunk, or nothing if single threads do. Pitches have no say, so they never change a bit. */
function blockForRows({ planner, options }: Reduction, { input, axis }: Rows): Block | undefined {
  const block = blockFor(planner.strategy, options.warpSize);
  if (axis === undefined) return block;
  const length = input.shape[axis];
  if (length < SHORT_ROW || elementCount(input.shape.slice(axis + 1)) >= MANY_BESIDE) return undefined;
  const fillsWarp = block.warpSize >= SUMS && length < SUMS * block.threads;
  return fillsWarp ? blockOf(block.warpSize, block.warpSize) : block;
}

/** A processor's sums must leave half of its registers free. */
function sumsFor({ planner: { strategy }, monoid }: Reduction, { warpSize }: Block): number {
  const { core } = strategy;
  const room = core && (core.vectorRegisters * core.registerBytes) / 2 / (warpSize * sizeOf(monoid.held));
  return room === undefined ? SUMS : Math.min(2 ** Math.floor(Math.log2(Math.max(room, 1))), SUMS);
}

function chunkLengthFor({ planner, monoid }: Reduction, block: Block | undefined, elements: number): number {
  const { isGpu, mostSteps } = planner.strategy;
  const least = ELEMENTS_PER_BYTE * sizeOf(monoid.held);
  if (!block) return Math.min(least, mostSteps);
  const { threads } = block;
  const [onProcessor, onGpu] = monoid.commutes ? [PROCESSOR_STEPS, GPU_STEPS] : [PROCESSOR_RUN, GPU_RUN];
  const steps = isGpu ? clamp(roundUp(elements / (GPU_BLOCKS * threads), SUMS), SUMS, onGpu) : onProcessor;
  return Math.max(threads * Math.min(Math.max(steps, Math.ceil(least / threads)), mostSteps), 2);
}

/** Leaves one value for each row in `out`. With `isFinal`, each starts from the value that the user gave. */
function reduceRows(reduction: Reduction, source: Rows, out: Region, isFinal: boolean): void {
  const { planner, monoid, options } = reduction;
  const { input, piece, axis, isHeld } = source;
  const [rows, length] = axis === undefined ? [1, piece.size] : [piece.size, input.shape[axis]];
  const block = blockForRows(reduction, source);
  const chunkLength = chunkLengthFor(reduction, block, rows * length);
  const chunks = Math.max(Math.ceil(length / chunkLength), 1);
  const shape = axis === undefined ? [chunks] : block ? [rows, chunks] : [chunks, rows];
  const target = chunks === 1 ? out : planner.take(monoid.held, shape);
  const isLast = isFinal && chunks === 1;

  const readerFor = (kernel: KernelBuilder): Code => {
    const reader = input.reader(kernel, piece, axis);
    return new Code(axis === undefined ? `(row, n) => (${reader})(n)` : reader.text);
  };
  const pass = (kernel: KernelBuilder, reader = readerFor(kernel)): Exclude<Bound<Pass>, Code<Pass>> => ({
    ...kernel.integers({ rows, length, chunks, chunkLength }),
    monoid: monoid.bind(kernel, isLast),
    read: isHeld ? monoid.reread(reader) : monoid.lift(kernel, reader),
    write: isLast ? monoid.lower(writer(kernel, target)) : writer(kernel, target),
  });
  if (block) {
    const grid = { blocks: Math.min(rows * chunks, MOST_BLOCKS), threads: block.threads };
    planner.launch(reduceByBlocks, grid, options, (kernel) => {
      const reader = readerFor(kernel);
      const shortcut = isHeld ? undefined : monoid.shortcut(kernel, reader);
      return { ...pass(kernel, reader), block, sums: sumsFor(reduction, block), commutes: monoid.commutes, shortcut };
    });
  } else planner.launch(reduceByThreads, { elements: [chunks, rows] }, options, pass);
  if (chunks === 1) return;

  const next = { input: sequenceOf(input.call, target), isHeld: true };
  if (axis === undefined) reduceRows(reduction, { ...next, piece: wholeOf(shape) }, out, isFinal);
  else reduceRows(reduction, { ...next, piece: wholeOf([rows]), axis: block ? 1 : 0 }, out, isFinal);
}

/** Combines each column of a matrix of partial results, and the start, into one element of `out`. */
export function reduceColumns(reduction: Reduction, partial: Region, out: Region): void {
  const input = sequenceOf(reduction.options.name as string, partial);
  reduceRows(reduction, { input, piece: wholeOf(out.shape), axis: 0, isHeld: true }, out, true);
}

function reduceAll(reduction: Reduction, input: Sequence, out: Region): void {
  const { planner, monoid } = reduction;
  const pieces = piecesOf(input.shape, planner.strategy.mostElements);
  if (pieces.length === 1) {
    reduceRows(reduction, { input, piece: pieces[0] }, out, true);
    return;
  }
  const totals = planner.take(monoid.held, [pieces.length]);
  for (const [n, piece] of pieces.entries()) {
    planner.scoped(() => reduceRows(reduction, { input, piece }, totals.element(n), false));
  }
  reduceRows(
    reduction,
    { input: sequenceOf(input.call, totals), piece: wholeOf(totals.shape), isHeld: true },
    out,
    true,
  );
}

/** A start value with the name of its kind in place of each scalar, as text. */
function outlineOf(start: unknown): string {
  if (typeof start !== "object") return `"${typeof start}"`;
  try {
    return JSON.stringify(start, (_, value) => (typeof value === "object" ? value : typeof value));
  } catch {
    return "null";
  }
}

/** The type that holds values of this outline, if there is one. */
function typeOfOutline(outline: unknown, float: ScalarType): ValueType | undefined {
  if (typeof outline === "string") return ({ number: float, bigint: "i64", boolean: "bool" } as const)[outline];
  const parts = Object.entries(outline ?? {}).map(([key, part]) => [key, typeOfOutline(part, float)] as const);
  const isWhole = parts.length > 0 && parts.every(([, type]) => type);
  return isWhole ? ({ isArray: Array.isArray(outline), parts } as ValueType) : undefined;
}

/** The types in which JavaScript would combine such values. The fields of an object keep theirs where `f64` is lacking. */
function defaultSignature(call: Call, input: Sequence, op: Callee, outline: unknown): Signature {
  const hasF64 = !call.lacksF64;
  const [element, { float }] = [input.valueType(), input];
  const kindAt = (path: readonly string[]): unknown => path.reduce((part, key) => Object(part)[key], outline);
  const type = mapScalars(element, (scalar, path) => {
    const loaded = scalar === "bool" && kindAt(path) === "number" ? "i32" : loadedType(scalar);
    return (loaded === "i32" || loaded === "u32") && (hasF64 || path.length === 0) ? "f64" : loaded;
  });
  const usual = signatureFor("reduce", op, type, element, float, "the total");
  if (usual.algebra.isPlain) return usual;
  // A fold may give another kind of value than it gets, which its start tells. One that adds may count, so it is wide.
  const kindOf = (one: ScalarType): string => typeof coerce(loadedType(one), 0);
  let own: ValueType | undefined;
  const scalars = scalarsIn(type);
  const started = typeOfOutline(outline, hasF64 ? "f64" : float);
  if (
    started &&
    (scalarsIn(started).length !== scalars.length || scalars.some((one) => kindAt(one.path) !== kindOf(one.type)))
  ) {
    own = started;
  } else if (hasF64 && usual.algebra.merges?.some((merge) => merge === "add" || merge === "mul")) {
    own = mapScalars(type, (one) => (one === "f32" ? "f64" : one));
  }
  const fold = own && foldSignature(op, own, element, float);
  if (fold || !own || typeof own === typeof type) return fold || usual;
  throw new UsageError(
    "bad-value",
    `The start of reduce has the form ${nameOf(own)} and its elements ${nameOf(type)}, but the operator is no fold. ` +
      "In a fold, each part of the total only meets terms of the element, as in sum + v * v or v > most ? v : most. " +
      "For any other operator, bring the elements into the start's form with map(fn, input).",
  );
}

/** What the operator is, if the elements are integers and it is no more than one operation. */
function mergeOfIntegers({ algebra }: Signature, type: ValueType, start: unknown): Merge | undefined {
  if (typeof type !== "string" || widestFloat(type)) return undefined;
  // Only at these two does a comparison that selects differ from `Math.min` or `Math.max`.
  const isOrdinary = !Number.isNaN(start) && !Object.is(start, -0);
  return algebra.isPlain ? algebra.merges?.[0] : isOrdinary ? algebra.extreme : undefined;
}

/** Whether the sum of so many small integers, and at least one, fits an `i32`. */
function sumFitsWord(type: ValueType, count: number): boolean {
  const bytes = typeof type === "string" ? sizeOf(type) : 4;
  return bytes < 4 && count > 0 && count * 2 ** (8 * bytes) <= 2 ** 31;
}

/** Integers have their extremes in their own type, which is quicker. Without `f64`, they add up exactly in `i64`. */
function reduceIntegers(queue: Queue, input: Elements, merge: Merge | undefined, type: ValueType, start: number) {
  if (merge === "add") {
    return reduce(queue, input, add as never, 0n, { type: "i64" }).then((sum) => start + Number(sum));
  }
  if (merge === "min" || merge === "max") {
    const word = type === "u32" ? type : "i32";
    const identity = Number(INTEGER_RANGES[word][merge === "min" ? 1 : 0]);
    const [, shape] = checkShaped("reduce", input);
    const extreme = reduce(queue, input, Math[merge], identity, { type: word });
    return extreme.then((value) => (shape.includes(0) ? start : Math[merge](start, value)));
  }
  throw new DeviceError(
    "missing-feature",
    `reduce combines these values in f64, which this device lacks. Choose a type, as in { type: "i32" }.`,
  );
}

/**
 * Combines `start` and all elements, in row-major order. `op` is associative, or is a fold such as
 * `(total, v) => total + v * v`. Every run gives the same bits.
 *
 * @example
 * const dot = await reduce(queue, map((a, b) => a * b, x, y), (a, b) => a + b, 0);
 */
export function reduce<I extends Elements, const T extends ElementType | undefined = undefined>(
  queue: Queue,
  input: I,
  op: NoInfer<Operator<Reduced<I, T>>>,
  start: NoInfer<Plain<Reduced<I, T>>>,
  options?: ReduceOptions<T>,
): Promise<NoInfer<Plain<Reduced<I, T>>>>;
/** The same, with booleans that count as 0 and 1. */
export function reduce(
  queue: Queue,
  input: View<"bool", number, boolean> | Source<boolean>,
  op: Operator<number>,
  start: number,
): Promise<number>;
/** A fold whose total is of another kind than the elements, as in `(count, point) => count + (point.x > 0 ? 1 : 0)`. */
export function reduce<I extends Elements, S>(
  queue: Queue,
  input: I,
  op: NoInfer<(total: Widest<S>, element: ValueOf<I>) => Widest<S>>,
  start: S,
): Promise<Widest<S>>;
export function reduce(
  queue: Queue,
  input: Elements,
  op: unknown,
  start: unknown,
  options?: ReduceOptions<ElementType | undefined>,
): Promise<unknown> {
  const call = new Call("reduce", queue);
  const { type: chosen } = checkOptions(options, ["type"], "reduce");
  if (chosen !== undefined) checkElementType(chosen, "The option type of reduce");
  call.setting(chosen);
  const [operand, shape] = checkShaped("reduce", input);
  const term = call.input(operand);
  const callee = call.operator(op);
  const outline = call.setting(outlineOf(start));
  const sequence = (): Sequence => new Sequence(call, term, shape, chosen ? [chosen] : []);
  const [signature, element] = call.remember(() => {
    const elements = sequence();
    const type = elements.valueType();
    if (!chosen) return [defaultSignature(call, elements, callee, JSON.parse(outline)), type] as const;
    return [
      signatureFor("reduce", callee, valueTypeOf(chosen), type, elements.float, "the option type"),
      type,
    ] as const;
  });
  const merge = mergeOfIntegers(signature, element, start);
  if (!chosen && signature.type === "f64" && merge === "add" && sumFitsWord(element, elementCount(shape))) {
    const [first] = startScalars("reduce", "f64", start) as number[];
    return reduce(queue, input, add as never, 0, { type: "i32" }).then((sum) => first + sum);
  }
  if (!chosen && signature.type === "f64" && (call.lacksF64 || merge === "min" || merge === "max")) {
    return reduceIntegers(queue, input, merge, element, startScalars("reduce", "f64", start)[0] as number);
  }
  const first = checkStart(call, signature, start);
  const reading = call.run((planner) => {
    const [elements, out] = [sequence(), planner.take(chosen ?? heldType(signature.type), [1])];
    reduceAll(
      { planner, monoid: new Monoid(signature, callee, first), options: elements.options(callee) },
      elements,
      out,
    );
    return out;
  });
  return (reading as Promise<ArrayLike<unknown>>).then((results) => opened(signature.type, results[0]));
}

function checkResultShape({ shape, size }: Region, input: readonly number[], axis: number | undefined): void {
  if (axis === undefined) {
    if (size === 1) return;
    throw new UsageError(
      "shape-mismatch",
      `The output of reduceInto has shape ${show(shape)}, but there is one result. Pass a view of one element, or an axis.`,
    );
  }
  if (input.length === 0) throw new UsageError("bad-value", "The input of reduceInto has rank 0, and so no axis.");
  checkInteger(axis, 0, input.length - 1, "The axis of reduceInto");
  const wanted = input.toSpliced(axis, 1);
  if (sameShape(shape, wanted) || (wanted.length === 0 && size === 1)) return;
  throw new UsageError(
    "shape-mismatch",
    `The output of reduceInto has shape ${show(shape)}, but ${show(input)} without axis ${axis} is ${show(wanted)}. ` +
      "Pass a view of that shape.",
  );
}

/**
 * As {@link reduce}, but it accumulates in the type of `out` and leaves the result there, without waiting. `out` has
 * one element or, with an axis, the input's shape without that axis.
 *
 * @example
 * reduceInto(queue, rowSums, matrix, (a, b) => a + b, 0, { axis: 1 });
 */
export function reduceInto<T extends ElementType>(
  queue: Queue,
  out: View<T>,
  input: Elements,
  op: Operator<KernelValue<NoInfer<T>>>,
  start: NoInfer<Value<T>>,
  options?: ReduceIntoOptions,
): void;
/** The same, into a typed array. */
export function reduceInto<A extends TypedArray>(
  queue: Queue,
  out: A,
  input: Elements,
  op: Operator<Value<ElementTypeOf<A>>>,
  start: Value<ElementTypeOf<A>>,
  options?: ReduceIntoOptions,
): void;
export function reduceInto(
  queue: Queue,
  out: Output,
  input: Elements,
  op: unknown,
  start: unknown,
  options?: ReduceIntoOptions,
): void {
  const { axis } = checkOptions(options, ["axis"], "reduceInto");
  const invocation = { name: "reduceInto", fn: op, option: axis, operands: [out, input, start] };
  if (repeat(queue, invocation)) return;
  const call = new Call("reduceInto", queue, invocation);
  const target = call.output(out, "The output of reduceInto");
  const [operand, shape] = checkShaped("reduceInto", input);
  const term = call.input(operand);
  const callee = call.operator(op);
  checkResultShape(target, shape, axis);
  call.setting(axis);
  call.checkApart(target, "The output of reduceInto");
  const sequence = (): Sequence => new Sequence(call, term, shape, [target.type]);
  const signature = call.remember(() => signatureInto(target, sequence(), callee));
  const first = checkStart(call, signature, start);
  const details = { kind: "reduce", out, input, op, start, axis, algebra: signature.algebra } as const;
  call.run((planner) => {
    const elements = sequence();
    const reduction = { planner, monoid: new Monoid(signature, callee, first), options: elements.options(callee) };
    if (axis === undefined || shape.length === 1) return reduceAll(reduction, elements, target);
    for (const piece of piecesOf(target.shape, planner.strategy.mostElements)) {
      planner.scoped(() => reduceRows(reduction, { input: elements, piece, axis }, target.part(piece), true));
    }
  }, details);
}
