import { type ScalarType, typeName, type Value } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_EXTENT, show } from "../core/shapes.ts";
import { helperFromText } from "../language/compile.ts";
import type { Queue, View } from "../runtime/api.ts";
import type { StridedView } from "../runtime/view.ts";
import type { AnyFunction } from "./functions.ts";
import { checkOutput, checkQueue } from "./inputs.ts";
import { Counter, Mapped } from "./sources.ts";
import { store } from "./transform.ts";
import { type Argument, widestFloat } from "./uniforms.ts";

let adders: Record<string, AnyFunction> | undefined;

/** `start` in a type in which adding an index, and then storing the sum, gives what JavaScript would. */
function startArgument(queue: Queue, { type, size }: StridedView, start: number | bigint): Argument {
  if (typeof start === "bigint") return { type: "i64", value: BigInt.asIntN(64, start) };
  const wraps = type !== "u8clamped" && !widestFloat(type);
  const fits = (start | 0) === start && start + size <= MAX_EXTENT;
  if (fits || (wraps && Number.isInteger(start))) return { type: "i32", value: start | 0 };
  return { type: queue.device.features.has("f64") ? "f64" : "f32", value: start };
}

/** An integer view drops the start's fraction, toward zero. Counting in integers is then exact without `f64` too. */
const isCutOff = ({ type }: StridedView, start: number | bigint): start is number =>
  typeof start === "number" && Math.abs(start % 1) > 0 && type !== "u8clamped" && !widestFloat(type);

function cutOffArguments(start: number): Argument[] {
  const negatives = Math.min(Math.max(-Math.floor(start), 0), MAX_EXTENT);
  return [Math.floor(start) | 0, negatives].map((value) => ({ type: "i32", value }));
}

function count(queue: Queue, out: StridedView, start: number | bigint): void {
  if (out.size <= MAX_EXTENT) {
    adders ??= {
      number: helperFromText("(start, index) => start + index", {}),
      bigint: helperFromText("(start, index) => start + BigInt(index)", {}),
      cutOff: helperFromText("(floor, negatives, index) => floor + index + (index < negatives ? 1 : 0)", {}),
    };
    const [adder, ...values] = isCutOff(out, start)
      ? [adders.cutOff, ...cutOffArguments(start)]
      : [adders[typeof start], startArgument(queue, out, start)];
    store(queue, "iota", out, new Mapped("iota", adder, [...values, new Counter(out.shape)]));
    return;
  }
  // An index is an i32, so a larger view is counted in halves.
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
  start: number | Value<NoInfer<T>> = 0,
): void {
  checkQueue(queue, "iota");
  const view = checkOutput(out, "The output of iota");
  const { type } = view;
  if (typeof type !== "string" || type === "bool") {
    throw new UsageError("bad-type", `iota cannot count in ${typeName(type)}. Pass a view of numbers, or a field.`);
  }
  const isWide = type === "i64" || type === "u64";
  if (isWide ? typeof start !== "bigint" && !Number.isInteger(start) : typeof start !== "number") {
    const wanted = isWide ? "a bigint or a whole number" : "a number";
    throw new UsageError("bad-value", `The start of iota is ${show(start)}, but a view of ${type} takes ${wanted}.`);
  }
  count(queue, view, isWide ? BigInt(start) : (start as number));
}
