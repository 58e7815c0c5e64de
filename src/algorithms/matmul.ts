// The product of matrices: its rules for shapes and types. matmul-plan.ts picks the kernels.
import { type ElementType, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, MAX_EXTENT, sameShape, show } from "../core/shapes.ts";
import type { Queue } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import { Call } from "./call.ts";
import { Sequence } from "./fusion.ts";
import { Region } from "./layout.ts";
import { planDots, planProduct, readsOnce } from "./matmul-plan.ts";
import type { Planner } from "./plan.ts";
import { repeat } from "./repeats.ts";
import { checkShaped } from "./sources.ts";
import { storeInto } from "./transform.ts";
import type { Elements, MatmulOptions, Output } from "./types.ts";
import { isNumber, nameOf, widestFloat } from "./value-types.ts";

/** The views that each type of output takes. */
const FACTOR_TYPES: Readonly<Record<string, readonly ElementType[]>> = {
  f32: ["f32", "f16", "bf16"],
  f64: ["f64"],
  i32: ["i8", "u8", "u8clamped"],
};

function checkType(out: ElementType, factor: Sequence, name: string): void {
  if (factor.term instanceof Region) {
    const { type } = factor.term;
    if (FACTOR_TYPES[out as string].includes(type)) return;
    throw new UsageError(
      "type-mismatch",
      `The factor ${name} of matmul is a view of ${typeName(type)}, but an output of ${out} takes ` +
        `${FACTOR_TYPES[out as string].join(", ")}. Use another output, or convert with map((x) => x, ${name}).`,
    );
  }
  const type = factor.valueType();
  if (isNumber(type) && (out !== "i32" || !widestFloat(type as ElementType))) return;
  throw new UsageError(
    "type-mismatch",
    `The factor ${name} of matmul has values of type ${nameOf(type)}, but an output of ${out} takes ` +
      (out === "i32"
        ? "32-bit integers. End its function with | 0, or use an output of floats."
        : "numbers. Return one."),
  );
}

interface Sizes {
  readonly batch: readonly number[];
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/** NumPy's rules: a vector is a row on the left and a column on the right, and batches broadcast. */
function checkShapes(out: readonly number[], a: readonly number[], b: readonly number[]): Sizes {
  const factors = `matmul got factors of shapes ${show(a)} and ${show(b)}`;
  if (a.length === 0 || b.length === 0) {
    throw new UsageError("rank-mismatch", `${factors}. Each needs a dimension; to scale by a number, use transform.`);
  }
  const [rows, columns] = [a.slice(-2, -1), b.length > 1 ? b.slice(-1) : []];
  const [k, depth] = [a[a.length - 1], b[Math.max(b.length - 2, 0)]];
  if (k !== depth) {
    throw new UsageError(
      "shape-mismatch",
      `${factors}: rows of ${k} elements, and columns of ${depth}. Make them equal with transposed, permute or subView.`,
    );
  }
  const rank = Math.max(a.length, b.length, 2) - 2;
  const batch = Array.from({ length: rank }, (_, axis) => {
    const [ofA, ofB] = [a, b].map((shape) => shape[axis - rank + shape.length - 2] ?? 1);
    if (ofA === ofB || ofA === 1 || ofB === 1) return ofA === 1 ? ofB : ofA;
    throw new UsageError(
      "shape-mismatch",
      `${factors}, with batches of ${ofA} and of ${ofB} matrices. Make them equal, or make one of them 1.`,
    );
  });
  const wanted = [...batch, ...rows, ...columns];
  // A typed array cannot have rank 0.
  if (!sameShape(out, wanted) && !(wanted.length === 0 && sameShape(out, [1]))) {
    throw new UsageError(
      "shape-mismatch",
      `${factors}, whose product has shape ${show(wanted)}, but the output has ${show(out)}. Pass one of that shape.`,
    );
  }
  if (elementCount(wanted) > MAX_EXTENT) {
    throw new UsageError(
      "extent-too-large",
      `${factors}, whose product has more than ${MAX_EXTENT} elements. Compute it in parts, with subView.`,
    );
  }
  return { batch, m: rows[0] ?? 1, n: columns[0] ?? 1, k };
}

/** The region with a dimension of one element more. */
const withAxis = (region: Region, axis: number): Region =>
  region.relaid(region.shape.toSpliced(axis, 0, 1), region.pitches.toSpliced(axis, 0, 0));

/** The matrices, repeated where the batch has more. */
function overBatch(stack: Region, batch: readonly number[]): Region {
  const missing = batch.length + 2 - stack.shape.length;
  const pitches = batch.map((extent, axis) =>
    stack.shape[axis - missing] === extent ? stack.pitches[axis - missing] : 0,
  );
  return stack.relaid([...batch, ...stack.shape.slice(-2)], [...pitches, ...stack.pitches.slice(-2)]);
}

/** A source is stored first, so that each of its values is computed once. */
function stored(planner: Planner, factor: Sequence, type: ElementType): Region {
  if (factor.term instanceof Region) return factor.term;
  const values = planner.take(type, factor.shape);
  storeInto(planner, [values], factor);
  return values;
}

function plan(planner: Planner, given: Region, left: Sequence, right: Sequence, accumulates: boolean): void {
  const { batch, m, n, k } = checkShapes(given.shape, left.shape, right.shape);
  checkType(given.type, left, "a");
  checkType(given.type, right, "b");
  if (given.size === 0 || k === 0) {
    if (!accumulates) planner.fill(given, 0);
    return;
  }
  const [isRow, isColumn] = [left.shape.length === 1, right.shape.length === 1];
  const [down = 0, across = 0] = given.pitches.slice(batch.length);
  const pitches = [...given.pitches.slice(0, batch.length), ...(isRow ? [0, down] : [down, across])];
  const out = given.relaid([...batch, m, n], pitches);

  const ofRight = stored(planner, right, out.type);
  const b = overBatch(isColumn ? withAxis(ofRight, 1) : ofRight, batch);
  if (!(left.term instanceof Region) && sameShape(left.shape, [...batch, m, k]) && readsOnce(left.shape, n)) {
    planDots(planner, { out, a: left, b }, accumulates);
    return;
  }
  const ofLeft = stored(planner, left, out.type);
  planProduct(planner, { out, a: overBatch(isRow ? withAxis(ofLeft, 0) : ofLeft, batch), b }, accumulates);
}

/**
 * Sets `out` to the product of `a`, of shape `[..., m, k]`, and `b`, of shape `[..., k, n]`. As in NumPy, either may be
 * a vector `[k]`, and batches broadcast. An `out` of `f32` takes `f32`, `f16` and `bf16`, one of `f64` takes `f64`, and
 * one of `i32` takes `i8` and `u8`. It may not overlap the factors.
 *
 * @example
 * matmul(queue, scores, queries, embeddings.transposed());
 */
export function matmul(queue: Queue, out: Output, a: Elements, b: Elements, options?: MatmulOptions): void {
  const { accumulate: option } = checkOptions(options, ["accumulate"], "matmul");
  const invocation = { name: "matmul", option, operands: [out, a, b] };
  if (repeat(queue, invocation)) return;
  const call = new Call("matmul", queue, invocation);
  const accumulates = call.flag(option, "accumulate");
  const region = call.output(out, "The output of matmul", accumulates ? "update" : "overwrite");
  if (typeof region.type !== "string" || !Object.hasOwn(FACTOR_TYPES, region.type)) {
    throw new UsageError(
      "bad-type",
      `matmul cannot sum in ${typeName(region.type)}. Pass an output of f32, f64 or i32.`,
    );
  }
  const factors = [a, b].map((factor) => {
    const [operand, shape] = checkShaped("matmul", factor);
    return { term: call.input(operand), shape };
  });
  call.checkApart(region, "The output of matmul");
  const details = { kind: "product", out, factors: [a, b], accumulates } as const;
  call.run((planner) => {
    const [left, right] = factors.map(({ term, shape }) => new Sequence(call, term, shape, [region.type]));
    plan(planner, region, left, right, accumulates);
  }, details);
}
