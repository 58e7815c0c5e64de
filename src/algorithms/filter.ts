import { type ElementType, sizeOf } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, show } from "../core/shapes.ts";
import { helperFromText } from "../language/compile.ts";
import type { Queue, View } from "../runtime/api.ts";
import { type AnyFunction, calleeOf } from "./functions.ts";
import { checkApart, checkOutput, checkQueue } from "./inputs.ts";
import { checkOperator, Monoid } from "./monoid.ts";
import { runScan, type Scan } from "./scan-passes.ts";
import { withScratch } from "./scratch.ts";
import { checkSequence } from "./sequence.ts";
import { strategyFor } from "./strategy.ts";
import type { Elements, ValueOf } from "./types.ts";
import { checkConverts, valueTypeOf } from "./value-types.ts";

/** One more than any output has room for. */
const MOST_COUNTED = 2 ** 31;

let adders: Record<"plain" | "capped", AnyFunction> | undefined;

/** A count that is carried from launch to launch could wrap around, so it stops at a limit. */
function counting(isCarried: boolean): Monoid {
  adders ??= {
    plain: helperFromText("(a, b) => a + b", {}),
    capped: helperFromText(`(a, b) => Math.min(a + b, ${MOST_COUNTED})`, {}),
  };
  return new Monoid("filter", "u32", calleeOf(isCarried ? adders.capped : adders.plain), 0, "f32");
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
 * If they do not all fit, it fills `out` and rejects with a `UsageError`.
 *
 * @example
 * const count = await filter(queue, positives, values, (x) => x > 0);
 */
export function filter<I extends Elements>(
  queue: Queue,
  out: View<ElementType, 1>,
  input: I,
  predicate: (value: NoInfer<ValueOf<I>>) => unknown,
): Promise<number> {
  checkQueue(queue, "filter");
  const view = checkOutput(out, "The output of filter");
  if (view.rank !== 1) {
    throw new UsageError(
      "rank-mismatch",
      `The output of filter has shape ${show(view.shape)}, but must have rank 1. Use reshape or select.`,
    );
  }
  const sequence = checkSequence("filter", input, view.type);
  const callee = checkOperator(predicate, "filter");
  checkApart(view, "The output of filter", sequence.found);
  checkConverts("filter", sequence.valueType(), valueTypeOf(view.type), "the output");

  const declare: Scan["declare"] = (kernel, piece) => `
  const out = ${kernel.view(view, true)}, values = acc.shared(out.type, TILE);
  const source = ${sequence.reader(kernel, piece)};
  const read = (n, j) => {
    const value = source(n);
    values[j] = value; // stores the input's values in the output
    return acc.u32(!!${kernel.callee(callee)}(${callee.takesAcc ? "acc, " : ""}value));
  };
  const finish = (n, j, before) => {
    const place = before + upTo(j);
    if (upTo(j + 1) !== upTo(j) && place < out.length) out[place | 0] = values[j];
  };`;
  const { shape } = sequence;
  const monoid = counting(elementCount(shape) > strategyFor(queue).mostElements);
  const options = sequence.options(callee);
  const scan = { queue, monoid, options, shape, isFinal: true, sharedBytes: sizeOf(view.type), declare };
  const reading = withScratch(queue, (take) => queue.read(runScan(scan, take) as unknown as View<"u32">));
  return reading.then(([count]) => checkCount(count, view.length));
}
