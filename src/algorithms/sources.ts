// The inputs of an algorithm: a tree with functions at its forks, and views, counters and numbers as its leaves.
import { UsageError } from "../core/errors.ts";
import { checkShape, elementCount, MAX_EXTENT, type Shape, sameShape, show } from "../core/shapes.ts";
import { isView, type StridedView } from "../runtime/view.ts";
import { type AnyFunction, checkFunction } from "./functions.ts";
import type { ElementFunction, Input, Source } from "./types.ts";
import { type Argument, isUniform, type Uniform } from "./uniforms.ts";

const MAX_DEPTH = 200;

export type Operand = StridedView | Mapped | Counter | Uniform | Argument;

/** The row-major index of each element. */
export class Counter {
  readonly shape: readonly number[];

  constructor(shape: readonly number[]) {
    this.shape = shape;
  }
}

/** A function of other operands. */
export class Mapped {
  readonly fn: AnyFunction;
  readonly inputs: readonly Operand[];
  /** It has none if all its inputs are single values. */
  readonly shape: readonly number[] | undefined;
  readonly depth: number = 1;

  /** `outputShape`, where the call has one, is the shape that all inputs must have. */
  constructor(call: string, fn: AnyFunction, inputs: readonly Operand[], outputShape?: readonly number[]) {
    this.fn = fn;
    this.inputs = inputs;
    this.shape = outputShape;
    for (let n = 0; n < inputs.length; n++) {
      const input = inputs[n];
      if (input instanceof Mapped) this.depth = Math.max(this.depth, input.depth + 1);
      const shape = shapeOf(input);
      this.shape ??= shape;
      if (!shape || !this.shape || sameShape(shape, this.shape)) continue;
      throw new UsageError(
        "shape-mismatch",
        `Input ${n + 1} of ${call} has shape ${show(shape)}, but ${outputShape ? "the output" : "an earlier one"} has ` +
          `${show(this.shape)}. Make them equal with subView, transposed or reshape.`,
      );
    }
  }
}

export const shapeOf = (input: Operand): readonly number[] | undefined =>
  typeof input === "object" && "shape" in input ? input.shape : undefined;

/** `what` names it in errors, as in "The input of scan". */
export function checkInput(input: unknown, what: string): Operand {
  if (isUniform(input) || isView(input) || input instanceof Mapped || input instanceof Counter) return input;
  const advice = ArrayBuffer.isView(input)
    ? "Pass device.from(array) or createView(array)."
    : "Pass a view, a number, a bigint, a boolean, map(...) or indices(...).";
  throw new UsageError("bad-input", `${what} is ${show(input)}. ${advice}`);
}

/** Checks what a user passed as a function and its inputs. */
export function applied(call: string, fn: unknown, inputs: readonly unknown[], shape?: readonly number[]): Mapped {
  checkFunction(fn, call);
  const operands = inputs.map((input, n) => checkInput(input, `Input ${n + 1} of ${call}`));
  return new Mapped(call, fn, operands, shape);
}

/**
 * A source whose values are `fn` of the inputs' values, which may be objects. It holds no memory: the algorithm that
 * consumes it computes each value on the way, and reads the inputs when it runs.
 *
 * @example
 * transform(queue, lengths, Math.sqrt, map((a, b) => a * a + b * b, x, y));
 */
export function map<I extends Input[], R>(fn: ElementFunction<I, R>, ...inputs: I): Source<R> {
  const source = applied("map", fn, inputs);
  if (source.depth > MAX_DEPTH) {
    throw new UsageError(
      "too-deep",
      `Sources are nested more than ${MAX_DEPTH} deep. Store a step in a buffer with transform, and go on from there.`,
    );
  }
  return source as unknown as Source<R>;
}

/** A source whose value is each element's row-major index in `shape`, as an `i32`. */
export function indices(shape: Shape): Source<number> {
  const extents = checkShape(shape, "The shape of indices");
  if (elementCount(extents) > MAX_EXTENT) {
    throw new UsageError(
      "extent-too-large",
      `indices(${show(extents)}) would count ${elementCount(extents)} elements, and an i32 ends at ${MAX_EXTENT}. ` +
        "Work on the view in parts, or take the position from a stencil's index.",
    );
  }
  return new Counter(extents) as unknown as Source<number>;
}
