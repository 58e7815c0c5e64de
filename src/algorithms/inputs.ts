// What an algorithm has to know of its inputs before it writes a kernel, and the rules that they must keep.
import { sameType } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import type { Queue } from "../runtime/api.ts";
import { overlaps, sameElements } from "../runtime/overlap.ts";
import { isQueue } from "../runtime/queue.ts";
import { checkView, isView, type StridedView } from "../runtime/view.ts";
import { type Callee, calleeOf } from "./functions.ts";
import { Counter, Mapped, type Operand } from "./sources.ts";
import { type Float, widestFloat } from "./uniforms.ts";

/** All that an input reaches, through any sources. */
export interface Survey {
  /** The views that are read at the element's own position. */
  readonly views: StridedView[];
  /** The views that stencils read. */
  readonly neighbourhoods: StridedView[];
  /** Outermost first. */
  readonly callees: Map<Mapped, Callee>;
  counts: boolean;
}

export function survey(input: Operand): Survey {
  const found: Survey = { views: [], neighbourhoods: [], callees: new Map(), counts: false };
  const visit = (operand: Operand, inStencil: boolean | undefined): void => {
    if (isView(operand)) (inStencil ? found.neighbourhoods : found.views).push(operand);
    else if (operand instanceof Counter) found.counts = true;
    else if (operand instanceof Mapped && !found.callees.has(operand)) {
      const callee = calleeOf(operand.fn);
      found.callees.set(operand, callee);
      for (const inner of operand.inputs) visit(inner, callee.isStencil);
    }
  };
  visit(input, false);
  return found;
}

/** The widest float among all the views, if they hold any. */
export function floatOfViews(outputs: readonly StridedView[], { views, neighbourhoods }: Survey): Float | undefined {
  let float: Float | undefined;
  for (const list of [outputs, views, neighbourhoods]) for (const { type } of list) float = widestFloat(type, float);
  return float;
}

/** The options that hold for a whole kernel. Its `math` is the strictest that any of its functions asks for. */
export function sharedOptions(
  call: string,
  callees: Iterable<Callee>,
): Pick<KernelOptions, "name" | "math" | "warpSize"> {
  let name: string | undefined;
  let math: KernelOptions["math"];
  let warpSize: number | undefined;
  for (const { options } of callees) {
    name ??= options.name;
    if (math === undefined || math === "fast" || options.math === "exact") math = options.math ?? "default";
    warpSize ??= options.warpSize;
    if (options.warpSize !== undefined && options.warpSize !== warpSize) {
      throw new UsageError(
        "bad-option",
        `The functions of this ${call} ask for warps of ${warpSize} and of ${options.warpSize}, but they run as one ` +
          "kernel. Give them the same warpSize.",
      );
    }
  }
  return { name: name ?? call, math, warpSize };
}

export function checkQueue(queue: unknown, call: string): asserts queue is Queue {
  if (isQueue(queue)) return;
  throw new UsageError("not-a-queue", `${call} takes a queue first, and got ${show(queue)}. Use device.createQueue().`);
}

export function checkFlag(value: unknown, option: string, call: string): boolean {
  if (value === undefined || typeof value === "boolean") return value === true;
  throw new UsageError("bad-option", `The option ${option} of ${call} is ${show(value)}. Pass true or false.`);
}

export const isSameView = (a: StridedView, b: StridedView): boolean =>
  a === b || (sameElements(a, b) && sameType(a.type, b.type));

/** Pitches that were given by hand can make two elements share their bytes. */
function overlapsItself(view: StridedView): boolean {
  const { shape, pitches, byteOffset } = view;
  for (let axis = 0, inner = view.span; axis < shape.length && view.size > 0; axis++) {
    inner -= (shape[axis] - 1) * pitches[axis];
    if (shape[axis] === 1 || pitches[axis] >= inner) continue;
    // If any two slices along this axis meet, then the first meets a later one.
    const slices = (first: number, count: number): StridedView =>
      view.relaid(byteOffset + first * pitches[axis], [count, ...shape.slice(axis + 1)], pitches.slice(axis));
    if (overlaps(slices(0, 1), slices(1, shape[axis] - 1))) return true;
  }
  return false;
}

/** `what` names it in errors, as in "The output of iota". */
export function checkOutput(out: unknown, what: string): StridedView {
  const view = checkView(out, what);
  if (!view.writable) throw new UsageError("read-only", `${what} is a read-only view. Pass one that may be written.`);
  if (!overlapsItself(view)) return view;
  throw new UsageError(
    "overlap",
    `${what} has pitches ${show(view.pitches)}, by which its elements overlap each other. Write to another view.`,
  );
}

/** For an output whose elements do not line up with those of the input. */
export function checkApart(out: StridedView, what: string, { views, neighbourhoods }: Survey): void {
  if (![...views, ...neighbourhoods].some((input) => overlaps(out, input))) return;
  throw new UsageError(
    "overlap",
    `${what} overlaps the input, which would change while it is being read. Write to another buffer.`,
  );
}

/** Elements are written in no set order, so an output may share memory with an input only element for element. */
export function checkNoOverlap(out: StridedView, what: string, { views, neighbourhoods }: Survey): void {
  if (neighbourhoods.some((input) => overlaps(out, input))) {
    throw new UsageError(
      "overlap",
      `${what} overlaps a view that a stencil reads, so neighbours would change under it. Write to another buffer.`,
    );
  }
  if (views.some((input) => overlaps(out, input) && !isSameView(out, input))) {
    throw new UsageError(
      "overlap",
      `${what} overlaps an input without being the same view, so the result would depend on the order of the ` +
        "elements. Write to another buffer, or copy the input first.",
    );
  }
}
