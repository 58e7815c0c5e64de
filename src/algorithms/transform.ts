// The algorithms that compute each element by itself.
import { type ScalarType, typeName, type Value } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_EXTENT, sameShape, show } from "../core/shapes.ts";
import type { Queue, View } from "../runtime/api.ts";
import { isQueue, TaskQueue } from "../runtime/queue.ts";
import type { ElementTypeOf, TypedArray } from "../runtime/typed-arrays.ts";
import { checkView, type StridedView } from "../runtime/view.ts";
import { Call } from "./call.ts";
import type { AnyFunction } from "./functions.ts";
import { Fusion, Sequence } from "./fusion.ts";
import { add, countBigints, countCutOff, countWords } from "./kernels/elements.generated.ts";
import { gridFor, type Region } from "./layout.ts";
import type { Planner } from "./plan.ts";
import { repeat } from "./repeats.ts";
import { applied, Counter, Mapped, type Typed } from "./sources.ts";
import type { ElementFunction, Input, Output, Results } from "./types.ts";
import { widestFloat } from "./value-types.ts";

/** Plans one kernel that stores the input's values, which are arrays if `isList`. All have the same shape. */
export function storeInto(planner: Planner, outputs: readonly Region[], input: Sequence, isList = false): void {
  const loops = input.loops(outputs);
  planner.launchText({ elements: gridFor(loops) }, input.options(), (kernel) => {
    const fusion = new Fusion(kernel, loops);
    const [first] = outputs.map((one) =>
      fusion.viewOf(one, planner.accessTo(one) === "overwrite" ? "overwrite" : "write"),
    );
    const result = fusion.expressionFor(input.term, input.float);
    const targets = outputs.map((output) => fusion.expressionFor(output, input.float)).join(", ");
    const count = outputs.length;
    const wrongCount = `The function must return an array with one value for each output, and there are ${count}.`;
    return `  for (const [${fusion.position.join(", ")}] of acc.elements(${first}.shape)) {
${fusion.statements}    ${isList ? `if (${result}.length !== ${count}) throw "${wrongCount}";` : ""}
    ${isList ? `[${targets}]` : targets} = ${result}; // stores what your function returns
  }`;
  });
}

function store(call: Call, outputs: readonly Region[], isList: boolean, source: Mapped): void {
  const term = call.input(source);
  for (const output of outputs) call.checkInPlace(output);
  call.run((planner) => {
    const types = outputs.map(({ type }) => type);
    storeInto(planner, outputs, new Sequence(call, term, outputs[0].shape, types), isList);
  });
}

function checkOutputs(call: Call, list: readonly unknown[]): Region[] {
  if (list.length === 0) throw new UsageError("not-a-view", "transform got an empty array of outputs. Pass a view.");
  const outputs = Array.from(list, (out, n) => call.output(out, `Output ${n + 1} of transform`));
  const odd = outputs.findIndex(({ shape }) => !sameShape(shape, outputs[0].shape));
  if (odd < 0) return outputs;
  throw new UsageError(
    "shape-mismatch",
    `Output ${odd + 1} of transform has shape ${show(outputs[odd].shape)}, but the first has ${show(outputs[0].shape)}. ` +
      "Use one transform for each shape.",
  );
}

/**
 * Sets each element of `out` to `fn` of the inputs' elements at the same position. With an array of outputs, `fn`
 * returns an array. An output may be one of the inputs, but may not overlap them in any other way.
 *
 * @example
 * transform(queue, y, (x, y, a) => a * x + y, x, y, 2);
 */
export function transform<const O extends Output | readonly Output[], I extends Input[]>(
  queue: Queue,
  out: O,
  // No value has the type `[never]`. It makes tsc read a returned array literal as a tuple.
  fn: ElementFunction<I, Results<O> | readonly [never]>,
  ...inputs: I
): void {
  // The count tells outputs from inputs.
  const listed: readonly unknown[] | undefined = Array.isArray(out) ? out : undefined;
  const invocation = { name: "transform", fn, option: listed?.length, operands: [...(listed ?? [out]), ...inputs] };
  if (repeat(queue, invocation)) return;
  const call = new Call("transform", queue, invocation);
  const isList = call.setting(Array.isArray(out));
  const outputs = isList ? checkOutputs(call, out as View[]) : [call.output(out, "The output of transform")];
  store(call, outputs, isList, applied("transform", fn, inputs, outputs[0].shape));
}

/** A function of some values and an index, which once it is stored gives what JavaScript would. */
function counterFor(call: Call, { type, size }: Region, start: number | bigint): [AnyFunction, ...Typed[]] {
  const word = (value: number): Typed => ({ type: "i32", value: value | 0 });
  if (typeof start === "bigint") return [countBigints, { type: "i64", value: BigInt.asIntN(64, start) }];
  const wraps = type !== "u8clamped" && !widestFloat(type);
  const fits = (start | 0) === start && start + size <= MAX_EXTENT;
  if (fits || (wraps && Number.isInteger(start))) return [countWords, word(start)];
  // Counting in integers is exact without `f64` too.
  if (wraps && Number.isFinite(start)) {
    return [countCutOff, word(Math.floor(start)), word(Math.min(Math.max(-Math.floor(start), 0), MAX_EXTENT))];
  }
  return [add, { type: call.lacksF64 ? "f32" : "f64", value: start }];
}

function count(queue: Queue, out: StridedView, start: number | bigint): void {
  const call = new Call("iota", queue);
  const region = call.output(out, "The output of iota");
  if (out.size <= MAX_EXTENT) {
    const [counter, ...values] = counterFor(call, region, start);
    store(call, [region], false, new Mapped("iota", counter, [...values, new Counter(region.shape)]));
    return;
  }
  // An index is an i32, so a larger view is counted in halves, neither of which overwrites it.
  if (isQueue(queue)) TaskQueue.forgetContents(queue, out);
  const axis = out.shape.findIndex((extent) => extent > 1);
  const half = out.shape[axis] >> 1;
  const origin = out.shape.map(() => 0);
  const first = out.subView(origin, out.shape.with(axis, half));
  const second = out.subView(origin.with(axis, half), out.shape.with(axis, out.shape[axis] - half));
  count(queue, first, start);
  count(queue, second, typeof start === "bigint" ? start + BigInt(first.size) : start + first.size);
}

/** Sets each element to `start` plus its row-major index. The sum converts as in a typed array. */
export function iota<T extends Exclude<ScalarType, "bool">>(
  queue: Queue,
  out: View<T>,
  start?: number | Value<NoInfer<T>>,
): void;
/** The same, for a typed array. */
export function iota<A extends TypedArray>(queue: Queue, out: A, start?: number | Value<ElementTypeOf<A>>): void;
export function iota(queue: Queue, out: Output, start: unknown = 0): void {
  const view = checkView(out, "The output of iota");
  const { type } = view;
  if (typeof type !== "string" || type === "bool") {
    throw new UsageError("bad-type", `iota cannot count in ${typeName(type)}. Pass a view of numbers, or a field.`);
  }
  const isWide = type === "i64" || type === "u64";
  if (isWide ? typeof start !== "bigint" && !Number.isInteger(start) : typeof start !== "number") {
    const wanted = isWide ? "a bigint or a whole number" : "a number";
    throw new UsageError("bad-value", `The start of iota is ${show(start)}, but a view of ${type} takes ${wanted}.`);
  }
  count(queue, view, isWide ? BigInt(start as bigint) : (start as number));
}
