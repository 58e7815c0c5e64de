// An algorithm on a tape. Its sources become kernels that store them, which the tape follows like any other.
import type { AlgorithmCall, Reduction } from "../algorithms/call.ts";
import { withAcc } from "../algorithms/functions.ts";
import { merge, refuseNaN } from "../algorithms/kernels/elements.generated.ts";
import { identitiesText, inAnyOrder } from "../algorithms/monoid.ts";
import { checkShaped } from "../algorithms/sources.ts";
import { conversionText, leafText, scalarsIn, valueText, valueTypeOf } from "../algorithms/value-types.ts";
import { columnsOf, type ElementType, sameType } from "../core/element-types.ts";
import { elementCount } from "../core/shapes.ts";
import { holdsFloats } from "../ir/gradients/activity.ts";
import { helperFromText, kernelFromText } from "../language/compile.ts";
import { restarts } from "../language/folds.ts";
import { readonlyView, view } from "../language/index.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import { checkView, isView, type StridedView } from "../runtime/view.ts";
import type { Entry } from "./entry.ts";
import { adjointTypeOf, hasFloats } from "./layouts.ts";
import { fusedSumEntry, productEntry, run, scanEntry, sumEntry } from "./linear.ts";

/** What this needs of a tape. */
export interface Follower {
  readonly tape: TaskQueue;
  /** Memory for one role in a call, which the next such call gets again. */
  scratch(role: string, type: ElementType, shape: readonly number[]): StridedView;
  /** Records the entry, and enqueues it: by default through its `repeat`. */
  perform(entry: Entry, enqueue?: (queue: TaskQueue) => void): void;
  /** The launches that `work` gives the tape, which neither records nor runs them. */
  launchesOf(work: () => void): Entry[];
}

/** How many elements a thread combines, at each level of a reduction that is no sum. */
const FAN_IN = 16;

const functionOf = (text: string, uses: object = {}): unknown => helperFromText(text, () => uses);

/** A view of the input's values, after `fn`. One that has the right type is taken as it is, if nothing changes it. */
function stored(
  follower: Follower,
  role: string,
  type: ElementType,
  input: unknown,
  shape: readonly number[],
  fn?: unknown,
): StridedView {
  const [operand] = checkShaped(role, input, shape);
  if (!fn && isView(operand) && sameType(operand.type, type)) return operand;
  const values = follower.scratch(role, type, shape);
  run.transform(follower.tape, values, fn ?? functionOf("(value) => value"), input);
  return values;
}

/** For a fold such as `total + v * v`, what each element adds. A tree has no flags, so it refuses a NaN that needs one. */
function termOf({ op, algebra }: Reduction, type: ElementType): unknown {
  const { merges, isPlain, atNaN } = algebra;
  if (isPlain) return undefined;
  const form = valueTypeOf(type);
  const tests = scalarsIn(form).flatMap(({ path }, n) => {
    const isRisky = merges
      ? restarts(merges[n])
      : atNaN.unsafe.includes(n) || atNaN.contests.some((one) => one.scalars.includes(n));
    return isRisky ? [`Number.isNaN(${leafText("term", path)})`] : [];
  });
  const term = merges ? `op(${identitiesText(form, merges.map(inAnyOrder))}, value)` : "value";
  const text = `(acc, value) => { const term = ${term}; refuseNaN(acc, ${tests.join(" || ") || false}); return term; }`;
  return withAcc(functionOf(text, { op, refuseNaN }) as never);
}

function combinerOf({ op, algebra: { merges, isPlain } }: Reduction, type: ElementType): unknown {
  if (!merges || isPlain) return op;
  const left = [...merges];
  const text = valueText(
    valueTypeOf(type),
    (_, path) => `merge("${left.shift()}", ${leafText("a", path)}, ${leafText("b", path)})`,
  );
  return functionOf(`(a, b) => (${text})`, { merge });
}

/** Combines in a tree of small kernels, whose gradients the tape finds by itself. */
function reduceByTree(follower: Follower, out: StridedView, reduction: Reduction, shape: readonly number[]): void {
  const { input, start, axis, algebra } = reduction;
  const type = adjointTypeOf(out.type);
  const op = combinerOf(reduction, type);
  const copy = `(value) => (${conversionText(valueTypeOf(type), "value", false)})`;
  const level = kernelFromText(
    [view(type), readonlyView(type), "i32", "i32", "i32", "i32", "i32"],
    `(acc, out, input, inner, length, chunks, apart, step) => {
      const copy = ${copy};
      for (const n of acc.elements(out.length)) {
        const i = n % inner, line = Math.trunc(n / inner);
        const chunk = line % chunks, outer = Math.trunc(line / chunks);
        const at = (k) => copy(input[(outer * length + chunk * apart + k * step) * inner + i]);
        let total = at(0);
        for (let k = 1; k < ${FAN_IN} && chunk * apart + k * step < length; k++) total = copy(op(total, at(k)));
        out[n] = total;
      }
    }`,
    { op },
    { name: "reduceInto" },
  );
  const inner = axis === undefined ? 1 : elementCount(shape.slice(axis + 1));
  const term = termOf(reduction, type) ?? functionOf("(value) => value");
  let values = stored(follower, "terms", type, input, shape, term).reshape([elementCount(shape)]);
  for (let length = values.size / out.size; length > 1; ) {
    const chunks = Math.ceil(length / FAN_IN);
    const totals = follower.scratch("totals", type, [out.size * chunks]);
    const [apart, step] = algebra.commutes ? [1, chunks] : [FAN_IN, 1];
    follower.tape.launch(level, { elements: totals.size }, totals, values, inner, length, chunks, apart, step);
    [values, length] = [totals, chunks];
  }
  const last = withAcc(functionOf(`(acc, total) => op((${copy})(start), total)`, { op, start }) as never);
  run.transform(follower.tape, out, last, values.reshape(out.shape));
}

/** Enqueues and records the call, unless a tape cannot follow it. */
export function follow(follower: Follower, { name, details, run: enqueue }: AlgorithmCall): boolean {
  if (name === "transform" || name === "iota") {
    enqueue(follower.tape);
    return true;
  }
  const out = details && checkView(details.out, "the output");
  if (!out || !hasFloats(out.type) || out.size === 0) return false;
  const type = adjointTypeOf(out.type);
  if (details.kind === "product") {
    const [a, b] = details.factors.map((factor, n) => {
      const [operand, shape] = checkShaped(name, factor);
      return isView(operand) ? operand : stored(follower, `factor ${n}`, type, factor, shape);
    });
    follower.perform(productEntry(out, a, b, details.accumulates));
    return true;
  }

  const { input, start, algebra, axis, exclusive } = details;
  const [, shape] = checkShaped(name, input, details.kind === "scan" ? out.shape : undefined);
  const isSum = algebra.merges?.every((one) => one === "add") && columnsOf(type).every(holdsFloats);
  if (elementCount(shape) === 0 || (!isSum && details.kind === "scan")) return false;
  if (isSum && details.kind === "reduce" && axis === undefined && (!isView(input) || !algebra.isPlain)) {
    let terms = out;
    const [launch, ...others] = follower.launchesOf(() => {
      terms = stored(follower, "fused terms", type, input, shape, termOf(details, type));
    });
    if (launch && others.length === 0) {
      follower.perform(fusedSumEntry(out, launch, terms, start), enqueue);
      return true;
    }
  }
  if (isSum) {
    const terms = stored(follower, "terms", type, input, shape, termOf(details, type));
    follower.perform(
      details.kind === "scan" ? scanEntry(out, terms, start, exclusive === true) : sumEntry(out, terms, start, axis),
    );
  } else {
    reduceByTree(follower, out, details, shape);
  }
  return true;
}
