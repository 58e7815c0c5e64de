// The tasks that copy and fill, and their checks.
import { type ElementType, sameType, sizeOf, summaryOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { checkShape, elementCount, isDense, sameShape, show } from "../core/shapes.ts";
import { isStillToBeWritten } from "./contents.ts";
import type { Context } from "./context.ts";
import { copyStep, fillStep, isReachable } from "./copies.ts";
import { checkInteger } from "./options.ts";
import { overlaps, sameElements } from "./overlap.ts";
import { needsStandIn, withStandIns } from "./stand-ins.ts";
import { Storage } from "./storage.ts";
import { CheckedTask } from "./task.ts";
import type { Timeline } from "./timeline.ts";
import { checkAttached, isTypedArray } from "./typed-arrays.ts";
import { encodeElements } from "./values.ts";
import { bareAs, bareView, checkView, denseView, isView, type StridedView } from "./view.ts";

/** A dense view like this one, on new host memory. */
export const hostTwinOf = ({ type, shape, size }: StridedView): StridedView =>
  denseView(Storage.onHost(size * sizeOf(type)), type, shape);

const deviceTwinOf = ({ type, shape, size }: StridedView, context: Context): StridedView =>
  denseView(Storage.onDevice(context, size * sizeOf(type)), type, shape);

export function checkWritable(view: StridedView, what: string): StridedView {
  if (view.writable) return view;
  throw new UsageError("read-only", `${what} is a read-only view. Pass the view that it was made from.`);
}

function boxOf(view: StridedView, extent: unknown, what: string): StridedView {
  if (extent === undefined) return view;
  const box = checkShape(extent, "The extent");
  if (box.length === view.rank && box.every((entry, axis) => entry <= view.shape[axis])) {
    return view.relaid(view.byteOffset, box, view.pitches);
  }
  throw new UsageError(
    "out-of-range",
    `The extent ${show(box)} does not fit in ${what}, of shape ${show(view.shape)}.`,
  );
}

/** A bare array has the other side's shape. Under an extent, a row of another length can only mean itself. */
function shapeOfBare(length: number, other: unknown, hasExtent: boolean, what: string): readonly number[] {
  if (!isView(other) || (hasExtent && other.rank === 1)) return checkShape(length, `The length of ${what}`);
  if (length === elementCount(other.shape)) return other.shape;
  throw new UsageError(
    "shape-mismatch",
    `The array that is ${what} has ${length} elements, but the other side, of shape ${show(other.shape)}, has ` +
      `${other.size}. Pass a flat array of that length, or createView(array, shape).`,
  );
}

function notFlat(type: ElementType, given: ElementType, what: string): UsageError {
  const { uniform } = summaryOf(type);
  const advice = uniform
    ? `Pass an array of ${uniform}.`
    : 'Its fields differ in type, so copy each view.field(name) by itself, or the bytes of view.as("u8").';
  return new UsageError(
    "type-mismatch",
    `The array that is ${what} holds ${typeName(given)}, and the other side ${typeName(type)}. ${advice}`,
  );
}

function operand(value: unknown, other: unknown, hasExtent: boolean, what: string): StridedView {
  if (!isTypedArray(value)) return checkView(value, what);
  checkAttached(value.buffer);
  if (isView(other) && typeof other.type !== "string") {
    const elements = bareAs(other.type, checkView(value, what), () => `The array that is ${what}`);
    if (elements.type !== other.type) throw notFlat(other.type, elements.type, what);
    return elements.reshape(shapeOfBare(elements.size, other, hasExtent, what));
  }
  return bareView(value, shapeOfBare(value.length, other, hasExtent, what));
}

function plainOperand(values: readonly unknown[], target: StridedView, hasExtent: boolean): StridedView {
  const shape = shapeOfBare(values.length, target, hasExtent, "the source of a copy");
  const buffer = encodeElements(target.type, values, (index) => `Element ${index} of the source of a copy`);
  return denseView(Storage.onHost(buffer), target.type, shape);
}

function checkSameType(target: ElementType, source: ElementType): void {
  if (sameType(target, source)) return;
  throw new UsageError(
    "type-mismatch",
    `A copy's target holds ${typeName(target)} and its source ${typeName(source)}, and a copy does not convert. ` +
      "Convert with transform, or pass the source as a plain array.",
  );
}

export class CopyTask extends CheckedTask {
  readonly target: StridedView;
  readonly source: StridedView;

  constructor(target: unknown, source: unknown, extent?: unknown) {
    const hasExtent = extent !== undefined;
    const to = checkWritable(operand(target, source, hasExtent, "the target of a copy"), "The target of a copy");
    const from = Array.isArray(source)
      ? plainOperand(source, to, hasExtent)
      : operand(source, to, hasExtent, "the source of a copy");
    checkSameType(to.type, from.type);
    if (!hasExtent && !sameShape(to.shape, from.shape)) {
      throw new UsageError(
        "shape-mismatch",
        `A copy's target has shape ${show(to.shape)} and its source ${show(from.shape)}. Pass an extent to copy a part.`,
      );
    }
    super([to, from]);
    this.target = boxOf(to, extent, "the target");
    this.source = boxOf(from, extent, "the source");
  }

  enqueueOn(timeline: Timeline): void {
    const [target, source] = [this.target, this.source];
    const { context } = timeline;
    if (target.size === 0 || sameElements(target, source, context)) return;
    const [isOut, isIn] = [needsStandIn(target, timeline, "anywhere"), needsStandIn(source, timeline, "anywhere")];
    if (!isOut && !isIn) enqueueCopy(timeline, target, source);
    else if (isDirect(timeline, target, source, isIn)) timeline.enqueue(copyStep(target, source, undefined));
    else {
      const uses = { views: [target, source], accesses: ["overwrite", "read"] as const };
      withStandIns(timeline, uses, "anywhere", ([to, from]) => enqueueCopy(timeline, to, from));
    }
  }
}

/** Whether JavaScript can do the copy with no stand-in. A source that is to be read now needs a queue that starts it now. */
function isDirect(timeline: Timeline, target: StridedView, source: StridedView, mayBeReadNow: boolean): boolean {
  const isPlain = ({ storage, shape, pitches, type }: StridedView): boolean =>
    storage.host !== undefined && isDense(shape, pitches, sizeOf(type));
  const isInTime = !mayBeReadNow || timeline.isIdle || isStillToBeWritten(source);
  return isInTime && isPlain(target) && isPlain(source) && !overlaps(target, source, timeline.context);
}

function enqueueCopy(timeline: Timeline, target: StridedView, source: StridedView): void {
  const { context } = timeline;
  const between = temporaryFor(target, source, context);
  const steps = between
    ? [copyStep(between, source, context), copyStep(target, between, context)]
    : [copyStep(target, source, context)];
  between?.storage.retain();
  for (const step of steps) timeline.enqueue(step);
  between?.storage.release();
}

/** Overlapping sides, and two devices that do not reach each other, need memory in between. */
function temporaryFor(target: StridedView, source: StridedView, context: Context): StridedView | undefined {
  const isHere = isReachable(target, context) && isReachable(source, context);
  if (overlaps(target, source, context)) return isHere ? deviceTwinOf(target, context) : hostTwinOf(target);
  const [to, from] = [target.storage, source.storage];
  return isHere || to.host || from.host || to.context === from.context ? undefined : hostTwinOf(target);
}

export class PatternTask extends CheckedTask {
  readonly view: StridedView;
  readonly #pattern: Uint8Array;

  constructor(view: StridedView, pattern: Uint8Array) {
    super([view]);
    this.view = view;
    this.#pattern = pattern.every((byte) => byte === pattern[0]) ? pattern.subarray(0, 1) : pattern;
  }

  /** The same fill of another view. */
  on(view: StridedView): PatternTask {
    return new PatternTask(view, this.#pattern);
  }

  enqueueOn(timeline: Timeline): void {
    const { view } = this;
    const context = needsStandIn(view, timeline, "anywhere") ? undefined : timeline.context;
    if (view.size > 0) timeline.enqueue(fillStep(view, this.#pattern, context));
  }
}

const boxToSet = (view: unknown, extent: unknown, call: string): StridedView =>
  boxOf(checkWritable(checkView(view, `the target of ${call}`), `The target of ${call}`), extent, "the view");

export function checkFill(view: unknown, value: unknown, extent: unknown): CheckedTask {
  const box = boxToSet(view, extent, "fill");
  return new PatternTask(box, new Uint8Array(encodeElements(box.type, [value], () => "The value of fill")));
}

export function checkMemset(view: unknown, byte: unknown, extent: unknown): CheckedTask {
  const box = boxToSet(view, extent, "memset");
  return new PatternTask(box, Uint8Array.of(checkInteger(byte, 0, 255, "The byte of memset")));
}
