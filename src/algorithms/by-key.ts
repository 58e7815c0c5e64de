// Plans reduceByKey. Threads fill tables of their own, which a reduction then joins. A GPU has too many threads for
// that unless the keys are few, and sorts the elements by key.
import type { ElementType, Value } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, MAX_EXTENT, sameShape, show } from "../core/shapes.ts";
import type { KernelValue } from "../language/value-types.ts";
import type { Queue, View } from "../runtime/api.ts";
import type { ElementTypeOf, TypedArray } from "../runtime/typed-arrays.ts";
import { Call } from "./call.ts";
import type { Callee } from "./functions.ts";
import { Sequence, writer } from "./fusion.ts";
import { combineLevel, fillTables, LEVEL_BITS, storePairs, totalGroups } from "./kernels/by-key.generated.ts";
import { Region, wholeOf } from "./layout.ts";
import { Monoid } from "./monoid.ts";
import type { KernelBuilder } from "./plan.ts";
import { radixSort } from "./radix-sort.ts";
import { type Reduction, reduceColumns } from "./reduce.ts";
import { checkStart, type Signature, signatureFor, signatureInto } from "./signatures.ts";
import { checkShaped, shapeOfInput } from "./sources.ts";
import { clamp, isOwnProcessor, powerOfTwoFrom } from "./strategy.ts";
import type { Elements, Input, Operator, Output } from "./types.ts";
import { checkScalar, mapScalars, widestFloat } from "./value-types.ts";

interface Grouping extends Reduction {
  readonly keys: Sequence;
  readonly values: Sequence;
  readonly out: Region;
}

const LEAST_PROCESSOR_CHUNK = 2 ** 15;
const MOST_PROCESSOR_CHUNKS = 256;
/** A thread of a GPU takes this many elements. With up to `FEW_KEYS`, its table is a small part of that work. */
const GPU_CHUNK = 256;
const FEW_KEYS = 64;
const GPU_THREADS = 64;

function pairsOf({ keys, values, monoid, out }: Grouping, kernel: KernelBuilder, joinsElements: boolean) {
  const whole = wholeOf(keys.shape);
  return {
    ...kernel.integers({ size: whole.size, groups: out.size }),
    readKey: keys.reader(kernel, whole),
    read: monoid.lift(kernel, values.reader(kernel, whole), joinsElements),
  };
}

function groupInTables(grouping: Grouping): void {
  const { planner, monoid, options, keys, out } = grouping;
  const { strategy } = planner;
  const size = elementCount(keys.shape);
  // More tables serve more threads, and cost more to join. So both grow with the square root of the elements per key.
  const worthwhile = powerOfTwoFrom(Math.sqrt(size / Math.max(out.size, 1) / 2));
  const wanted = isOwnProcessor(strategy)
    ? Math.max(size / clamp(worthwhile, 1, MOST_PROCESSOR_CHUNKS), LEAST_PROCESSOR_CHUNK)
    : GPU_CHUNK;
  const chunkLength = Math.ceil(Math.min(wanted, strategy.mostSteps * GPU_CHUNK));
  const chunks = Math.max(Math.ceil(size / chunkLength), 1);
  const threads = isOwnProcessor(strategy) ? 1 : Math.min(GPU_THREADS, strategy.maxThreadsPerBlock);
  const tables = planner.take(monoid.held, [chunks, out.size]);
  planner.launch(fillTables, { blocks: Math.ceil(chunks / threads), threads }, options, (kernel) => ({
    ...pairsOf(grouping, kernel, false),
    ...kernel.integers({ chunkLength }),
    monoid: monoid.bind(kernel, false),
    tables: kernel.view(tables, "overwrite"),
  }));
  reduceColumns(grouping, tables, out);
}

function groupBySorting(grouping: Grouping): void {
  const { planner, monoid, options, out } = grouping;
  const size = elementCount(grouping.keys.shape);
  const [keys, values] = [planner.take("i32", [size]), planner.take(monoid.held, [size])];
  const stored = (kernel: KernelBuilder, keysAre: "read" | "overwrite", valuesAre: "read" | "write" | "overwrite") => ({
    keys: kernel.view(keys, keysAre),
    values: kernel.view(values, valuesAre),
  });
  planner.launch(storePairs, { elements: size }, options, (kernel) => ({
    ...pairsOf(grouping, kernel, true),
    ...stored(kernel, "overwrite", "overwrite"),
  }));
  planner.scoped(() => radixSort(planner, [keys, values], size, false, Math.log2(powerOfTwoFrom(out.size))));
  let shift = 0;
  while (2 ** (shift + LEVEL_BITS) < size) {
    shift += LEVEL_BITS;
    planner.launch(combineLevel, { elements: Math.ceil(size / 2 ** shift) }, options, (kernel) => ({
      ...stored(kernel, "read", "write"),
      ...kernel.integers({ shift }),
      monoid: monoid.bind(kernel, false),
    }));
  }
  planner.launch(totalGroups, { elements: out.size }, options, (kernel) => ({
    ...stored(kernel, "read", "read"),
    ...kernel.integers({ groups: out.size, shift }),
    monoid: monoid.bind(kernel, true),
    write: monoid.lower(writer(kernel, out)),
  }));
}

/** A processor's thread adds up long runs in one cell, which an `f32` would round badly. */
function signatureOf(call: Call, out: Region, values: Sequence, op: Callee): Signature {
  const signature = signatureInto(out, values, op);
  if (!isOwnProcessor(call.strategy) || !signature.algebra.merges?.includes("add")) return signature;
  const wide = mapScalars(signature.type, (type) => (widestFloat(type) ? "f64" : type));
  const widened = signatureFor(call.name, op, wide, values.valueType(), values.float, "the output");
  return widened.algebra.merges ? widened : signature;
}

function checkShapes(out: readonly number[], keys: readonly number[], input: readonly number[] = keys): void {
  if (out.length !== 1) {
    throw new UsageError(
      "rank-mismatch",
      `The output of reduceByKey has shape ${show(out)}, but must have rank 1. Use reshape or select.`,
    );
  }
  if (!sameShape(keys, input)) {
    throw new UsageError(
      "shape-mismatch",
      `The input of reduceByKey has shape ${show(input)}, but the keys have ${show(keys)}. Make them equal with ` +
        "subView, broadcast or reshape.",
    );
  }
  if (elementCount(keys) <= MAX_EXTENT) return;
  throw new UsageError(
    "extent-too-large",
    `reduceByKey takes at most ${MAX_EXTENT} elements, and got ${elementCount(keys)}. Reduce them in parts.`,
  );
}

/**
 * Sets `out[key]` to `start` and all elements of the input that have this key, combined in the type of `out`. `op` is
 * as for {@link reduce}. A key that is no index of `out` is a `KernelError`.
 *
 * @example
 * reduceByKey(queue, revenue, shops, map((price, count) => price * count, prices, counts), (a, b) => a + b, 0);
 */
export function reduceByKey<T extends ElementType>(
  queue: Queue,
  out: View<T>,
  keys: Elements,
  input: Input,
  op: Operator<KernelValue<NoInfer<T>>>,
  start: NoInfer<Value<T>>,
): void;
/** The same, into a typed array. */
export function reduceByKey<A extends TypedArray>(
  queue: Queue,
  out: A,
  keys: Elements,
  input: Input,
  op: Operator<Value<ElementTypeOf<A>>>,
  start: Value<ElementTypeOf<A>>,
): void;
export function reduceByKey(
  queue: Queue,
  out: Output,
  keys: Elements,
  input: Input,
  op: unknown,
  start: unknown,
): void {
  const call = new Call("reduceByKey", queue);
  const target = call.output(out, "The output of reduceByKey");
  const [operand, shape] = checkShaped("reduceByKey", keys);
  checkShapes(target.shape, shape, shapeOfInput("reduceByKey", input));
  const items = [call.input(operand), call.input(checkShaped("reduceByKey", input, shape)[0])];
  const callee = call.operator(op);
  call.checkApart(target, "The output of reduceByKey");
  if (items[0] instanceof Region && widestFloat(items[0].type)) {
    throw new UsageError(
      "type-mismatch",
      "The keys of reduceByKey hold floats. Pass integers, or a source such as map(Math.floor, keys).",
    );
  }
  const both = (): Sequence => new Sequence(call, { kind: "list", items }, shape, [target.type]);
  const signature = call.remember(() => signatureOf(call, target, both().part(items[1], shape), callee));
  const first = checkStart(call, signature, start);
  call.run((planner) => {
    const pairs = both();
    const [keys, values] = items.map((item) => pairs.part(item, shape));
    checkScalar(keys.valueType(), "The view of keys of reduceByKey");
    const monoid = new Monoid(signature, callee, first);
    const group = isOwnProcessor(planner.strategy) || target.size <= FEW_KEYS ? groupInTables : groupBySorting;
    group({ planner, monoid, options: pairs.options(callee), keys, values, out: target });
  });
}
