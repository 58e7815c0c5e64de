import { checkElementType, type ElementType, type Value } from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import { sameShape, show } from "../core/shapes.ts";
import type { ValueType } from "../language/returned-type.ts";
import { loadedType } from "../language/scalars.ts";
import type { KernelValue } from "../language/value-types.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkInteger, checkOptions } from "../runtime/options.ts";
import type { StridedView } from "../runtime/view.ts";
import { checkApart, checkOutput, checkQueue } from "./inputs.ts";
import { checkOperator, Monoid } from "./monoid.ts";
import { partOf, piecesOf, wholeOf } from "./pieces.ts";
import { type Reduction, reduceRows } from "./reduce-passes.ts";
import { withScratch } from "./scratch.ts";
import { checkSequence, type Sequence, sequenceOf } from "./sequence.ts";
import { strategyFor } from "./strategy.ts";
import type { Elements, Operator, Plain, Reduced, ReduceIntoOptions, ReduceOptions, Source } from "./types.ts";
import { checkConverts, opened, valueTypeOf } from "./value-types.ts";

/** The type in which JavaScript would combine such values. The fields of an object keep theirs where `f64` is lacking. */
function accumulatorFor(type: ValueType, neutral: unknown, hasF64: boolean): ValueType {
  if (typeof type !== "string") {
    const parts = type.parts.map(([key, part]) => {
      const wide = accumulatorFor(part, Reflect.get(Object(neutral), key), hasF64);
      return [key, wide === "f64" && !hasF64 ? (part === "bool" ? "i32" : loadedType(part as "i32")) : wide] as const;
    });
    return { ...type, parts };
  }
  const loaded = loadedType(type);
  return loaded === "i32" || loaded === "u32" || (loaded === "bool" && typeof neutral === "number") ? "f64" : loaded;
}

function defaultAccumulator(queue: Queue, input: Sequence, neutral: unknown): ValueType {
  const hasF64 = strategyFor(queue).features.has("f64");
  const type = accumulatorFor(input.valueType(), neutral, hasF64);
  if (type !== "f64" || hasF64) return type;
  throw new DeviceError(
    "missing-feature",
    `reduce combines these values in f64, which ${queue.device.name} lacks. Choose a type, as in { type: "i32" }.`,
  );
}

function reduceAll(reduction: Reduction, input: Sequence, out: StridedView): void {
  const { queue, monoid, take } = reduction;
  const pieces = piecesOf(input.shape, strategyFor(queue).mostElements);
  if (pieces.length === 1) {
    reduceRows(reduction, { input, piece: pieces[0] }, out, true);
    return;
  }
  const totals = take(monoid.held, [pieces.length]);
  for (const [n, piece] of pieces.entries()) {
    withScratch(queue, (own) => reduceRows({ ...reduction, take: own }, { input, piece }, totals.select(0, n), false));
  }
  const rows = { input: sequenceOf(input.call, totals), piece: wholeOf(totals.shape), isHeld: true };
  reduceRows(reduction, rows, out, true);
}

/**
 * Combines all elements, in row-major order, with an associative function. `neutral` is the value that changes
 * nothing, and the result for no elements. Every run gives the same bits.
 *
 * @example
 * const dot = await reduce(queue, map((a, b) => a * b, x, y), (a, b) => a + b, 0);
 */
export function reduce<I extends Elements, const T extends ElementType | undefined = undefined>(
  queue: Queue,
  input: I,
  op: NoInfer<Operator<Reduced<I, T>>>,
  neutral: NoInfer<Plain<Reduced<I, T>>>,
  options?: ReduceOptions<T>,
): Promise<NoInfer<Plain<Reduced<I, T>>>>;
/** The same, with booleans that count as 0 and 1. */
export function reduce(
  queue: Queue,
  input: View<"bool", number, boolean> | Source<boolean>,
  op: Operator<number>,
  neutral: number,
): Promise<number>;
export function reduce(
  queue: Queue,
  input: unknown,
  op: unknown,
  neutral: unknown,
  options?: ReduceOptions<ElementType | undefined>,
): Promise<unknown> {
  checkQueue(queue, "reduce");
  const { type: chosen } = checkOptions(options, ["type"], "reduce");
  if (chosen !== undefined) checkElementType(chosen, "The option type of reduce");
  const sequence = checkSequence("reduce", input, chosen);
  const callee = checkOperator(op, "reduce");
  const type = chosen ? valueTypeOf(chosen) : defaultAccumulator(queue, sequence, neutral);
  if (chosen) checkConverts("reduce", sequence.valueType(), type, "the option type");
  const monoid = new Monoid("reduce", type, callee, neutral, sequence.float);
  const reading = withScratch(queue, (take) => {
    const out = take(chosen ?? monoid.held, [1]);
    reduceAll({ queue, monoid, options: sequence.options(callee), take }, sequence, out);
    return queue.read(out as unknown as View);
  });
  return reading.then((results) => opened(type, results[0]));
}

function checkResultShape({ shape, size }: StridedView, input: readonly number[], axis: number | undefined): void {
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
  neutral: NoInfer<Value<T>>,
  options?: ReduceIntoOptions,
): void {
  checkQueue(queue, "reduceInto");
  const { axis } = checkOptions(options, ["axis"], "reduceInto");
  const view = checkOutput(out, "The output of reduceInto");
  const sequence = checkSequence("reduceInto", input, view.type);
  const callee = checkOperator(op, "reduceInto");
  checkResultShape(view, sequence.shape, axis);
  checkApart(view, "The output of reduceInto", sequence.found);
  const type = valueTypeOf(view.type);
  checkConverts("reduceInto", sequence.valueType(), type, "the output");
  const monoid = new Monoid("reduceInto", type, callee, neutral, sequence.float);
  const common = { queue, monoid, options: sequence.options(callee) };
  if (axis === undefined || sequence.shape.length === 1) {
    withScratch(queue, (take) => reduceAll({ ...common, take }, sequence, view));
    return;
  }
  for (const piece of piecesOf(view.shape, strategyFor(queue).mostElements)) {
    const rows = { input: sequence, piece, axis };
    withScratch(queue, (take) => reduceRows({ ...common, take }, rows, partOf(view, piece), true));
  }
}
