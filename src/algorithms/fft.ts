// The discrete Fourier transform: its rules for axes and types. fft-plan.ts cuts it into passes.
import { type ComplexType, complex64, complex128, sameType, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_EXTENT, show } from "../core/shapes.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import { Call } from "./call.ts";
import { methodFor, Transformer, tablesOf } from "./fft-plan.ts";
import { viewsOf } from "./fft-tables.ts";
import { calleeOf } from "./functions.ts";
import { Sequence } from "./fusion.ts";
import { toComplex } from "./kernels/fft.generated.ts";
import { Region } from "./layout.ts";
import type { Planner } from "./plan.ts";
import { repeat } from "./repeats.ts";
import { checkShaped } from "./sources.ts";
import { storeInto } from "./transform.ts";
import type { Elements, FftOptions } from "./types.ts";
import { isNumber, nameOf, partOfType } from "./value-types.ts";

/** Each axis once, counted from the slowest. */
function checkAxes(axes: unknown, shape: readonly number[]): number[] {
  const rank = shape.length;
  if (axes === undefined) return [...shape.keys()];
  const isAxis = (axis: number): boolean => Number.isInteger(axis) && axis >= -rank && axis < rank;
  const found =
    Array.isArray(axes) && Array.from(axes).every(isAxis) ? axes.map((axis) => (axis + rank) % rank) : undefined;
  if (found && new Set(found).size === found.length) return found;
  throw new UsageError(
    "bad-value",
    `The option axes of fft is ${show(axes)}, and the shape is ${show(shape)}. Pass an array of different dimensions, ` +
      "counted from 0 for the slowest, or from -1 for the fastest.",
  );
}

/** The input as a region that a pass can read. Anything else is converted into the output first. */
function sourceFor(planner: Planner, call: Call, out: Region, input: Sequence, isCopy: boolean): Region {
  const { term, shape } = input;
  const { re } = (out.type as ComplexType).fields;
  if (term === out || (term instanceof Region && !isCopy && (sameType(term.type, out.type) || term.type === re)))
    return term;
  const type = input.valueType();
  const isComplex =
    typeof type === "object" && type.parts.length === 2 && ["re", "im"].every((key) => isNumber(partOfType(type, key)));
  if (!isComplex && !isNumber(type)) {
    throw new UsageError(
      "type-mismatch",
      `The input of fft has values of type ${nameOf(type)}. Pass real or complex numbers, or convert them with map.`,
    );
  }
  const converted = { kind: "map", callee: calleeOf(toComplex), inputs: [term] } as const;
  storeInto(planner, [out], new Sequence(call, converted, shape, [out.type]));
  return out;
}

/**
 * Sets `out`, of `complex64` or `complex128`, to the discrete Fourier transform of the input, with NumPy's signs and
 * scaling. Any length takes time in proportion to n log n. The input may be real, a source, or `out` itself.
 *
 * @example
 * fft(queue, spectra, frames, { axes: [-1] });
 */
export function fft(queue: Queue, out: View<ComplexType>, input: Elements, options?: FftOptions): void {
  const given = checkOptions(options, ["inverse", "axes"], "fft");
  const option = Array.isArray(given.axes) ? [given.inverse, true, ...given.axes] : [given.inverse, false, given.axes];
  const invocation = { name: "fft", option, operands: [out, input] };
  if (repeat(queue, invocation)) return;
  const call = new Call("fft", queue, invocation);
  const inverse = call.flag(given.inverse, "inverse");
  const region = call.output(out, "The output of fft");
  const { shape, size } = region;
  const complex = [complex64, complex128].find((type) => sameType(type, region.type));
  if (!complex) {
    throw new UsageError(
      "bad-type",
      `The output of fft is a view of ${typeName(region.type)}. Pass one of complex64 or complex128; for a typed ` +
        "array of pairs, createView(array).as(complex64) is one.",
    );
  }
  if (size > MAX_EXTENT) {
    throw new UsageError(
      "extent-too-large",
      `fft takes at most ${MAX_EXTENT} elements, and got ${size}. Work in parts.`,
    );
  }
  const axes = checkAxes(given.axes, shape);
  call.setting(axes.reduce((bits, axis) => bits | (1 << axis), 0));
  const term = call.input(checkShaped("fft", input, shape)[0]);
  call.checkInPlace(region);

  // In the output's own order, scratch memory lies as the output does.
  const { order, methods, tables } = call.remember(() => {
    const order = [...shape.keys()].sort((a, b) => region.pitches[b] - region.pitches[a]);
    const extents = order.map((axis) => shape[axis]);
    const methods = order
      .flatMap((axis, place) => (size > 0 && shape[axis] > 1 && axes.includes(axis) ? place : []))
      .map((place) => methodFor(call.strategy, complex.fields.re, extents, place, inverse))
      .reverse();
    return { order, methods, tables: [...new Map(methods.flatMap(tablesOf).map((one) => [one.key, one])).values()] };
  });
  const constants = viewsOf(tables, complex.fields.re, queue.device).map((view) => call.view(view));

  call.run((planner) => {
    const inOrder = (one: Region): Region =>
      one.relaid(
        order.map((axis) => one.shape[axis]),
        order.map((axis) => one.pitches[axis]),
      );
    const first = sourceFor(planner, call, region, new Sequence(call, term, shape, [complex]), methods.length === 0);
    const target = inOrder(region);
    const source = first === region ? target : inOrder(first);
    const transformer = new Transformer(planner, complex, new Map(tables.map(({ key }, n) => [key, constants[n]])));
    for (const [n, method] of methods.entries())
      transformer.transform(method, n === 0 ? source : target, target, inverse);
  });
}
