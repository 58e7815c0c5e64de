// Copies and fills: their checks, and their way to a driver.
import { type ElementType, sameType, sizeOf, typeName } from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import { checkShape, elementCount, sameShape, show } from "../core/shapes.ts";
import type { Context } from "./context.ts";
import type { Axis, Copy, Fill, Memory, Runs } from "./driver.ts";
import { copyOnHost, fillOnHost } from "./host-transfers.ts";
import { checkInteger } from "./options.ts";
import { overlaps, sameElements } from "./overlap.ts";
import { Storage } from "./storage.ts";
import { CheckedTask } from "./task.ts";
import { type Step, Timeline } from "./timeline.ts";
import { elementTypeOf, isTypedArray } from "./typed-arrays.ts";
import { encodeElements } from "./values.ts";
import { checkView, denseView, isView, type StridedView } from "./view.ts";

/** Orders the dimensions by the target's pitches, and joins those that follow each other on both sides. */
function runsOf(target: StridedView, source: StridedView): Pick<Runs, "axes" | "runBytes"> {
  const sorted = target.shape
    .map((extent, axis) => ({ extent, targetPitch: target.pitches[axis], sourcePitch: source.pitches[axis] }))
    .filter(({ extent }) => extent > 1)
    .sort((a, b) => a.targetPitch - b.targetPitch);
  let inner: Axis = { extent: sizeOf(target.type), targetPitch: 1, sourcePitch: 1 };
  const axes: Axis[] = [];
  for (const axis of sorted) {
    if (
      axis.targetPitch === inner.extent * inner.targetPitch &&
      axis.sourcePitch === inner.extent * inner.sourcePitch
    ) {
      inner = { ...inner, extent: inner.extent * axis.extent };
    } else {
      axes.unshift(inner);
      inner = axis;
    }
  }
  axes.unshift(inner);
  return { runBytes: axes.pop()!.extent, axes };
}

/** The view's memory and its first byte in it: on that device, or on the host. */
function locate({ storage, byteOffset }: StridedView, context: Context | undefined): [Memory, number] {
  if (!context) return [{ host: storage.host }, byteOffset];
  return [storage.memoryOn(context)!, storage.startOn(context) + byteOffset];
}

function copyOf(to: StridedView, from: StridedView, context?: Context): Copy {
  const [[target, targetOffset], [source, sourceOffset]] = [locate(to, context), locate(from, context)];
  return { target, targetOffset, source, sourceOffset, ...runsOf(to, from) };
}

function fillOf(view: StridedView, pattern: Uint8Array, context?: Context): Fill {
  const [target, targetOffset] = locate(view, context);
  return { target, targetOffset, pattern, ...runsOf(view, view) };
}

/** Runs a step on the device that alone reaches its memory, and holds this queue until it has ended. */
function elsewhere(context: Context, step: Step, transfer: "copy" | "fill"): Step {
  const run = (): Promise<void> => {
    const timeline = new Timeline(context);
    timeline.enqueue(step);
    return timeline.point(false).wait();
  };
  return { kind: "host", storages: step.storages, transfer, run };
}

const isReachable = ({ storage }: StridedView, context: Context): boolean => storage.memoryOn(context) !== undefined;

const isDeviceWork = (views: readonly StridedView[], context: Context): boolean =>
  context.hasHostMemory || views.some(({ storage }) => storage.context === context);

/** One side at least is in host memory, or else both are on one device. They do not overlap. */
function copyStep(target: StridedView, source: StridedView, context: Context): Step {
  const storages = [target.storage, source.storage];
  const owner = [target, source].find((view) => !isReachable(view, context))?.storage.context;
  if (owner) return elsewhere(owner, copyStep(target, source, owner), "copy");
  if (isDeviceWork([target, source], context)) {
    const copy = copyOf(target, source, context);
    return { kind: "device", storages, submit: (stream) => stream.copy(copy) };
  }
  return { kind: "host", storages, transfer: "copy", run: () => copyOnHost(copyOf(target, source)) };
}

function fillStep(view: StridedView, pattern: Uint8Array, context: Context): Step {
  const storages = [view.storage];
  if (!isReachable(view, context)) {
    const owner = view.storage.context!;
    return elsewhere(owner, fillStep(view, pattern, owner), "fill");
  }
  if (!isDeviceWork([view], context)) {
    return { kind: "host", storages, transfer: "fill", run: () => fillOnHost(fillOf(view, pattern)) };
  }
  const fill = fillOf(view, pattern, context);
  return { kind: "device", storages, submit: (stream) => stream.fill(fill) };
}

/** A dense view like this one, on new host memory. */
export function hostTwinOf({ type, shape, size }: StridedView): StridedView {
  const bytes = size * sizeOf(type);
  try {
    return denseView(Storage.ofHost(new ArrayBuffer(bytes)), type, shape);
  } catch (cause) {
    throw new DeviceError("out-of-memory", `The host has no room for ${bytes} bytes. Use smaller views.`, { cause });
  }
}

function deviceTwinOf({ type, shape, size }: StridedView, context: Context): StridedView {
  const bytes = size * sizeOf(type);
  return denseView(new Storage(context, "device", context.driver.allocate(bytes, "device"), bytes), type, shape);
}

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

function operand(value: unknown, other: unknown, hasExtent: boolean, what: string): StridedView {
  if (!isTypedArray(value)) return checkView(value, what);
  const storage = Storage.ofHost(value.buffer);
  const shape = shapeOfBare(value.length, other, hasExtent, what);
  return denseView(storage, elementTypeOf(value, what), shape, value.byteOffset);
}

function plainOperand(values: readonly unknown[], target: StridedView, hasExtent: boolean): StridedView {
  const shape = shapeOfBare(values.length, target, hasExtent, "the source of a copy");
  const buffer = encodeElements(target.type, values, (index) => `Element ${index} of the source of a copy`);
  return denseView(Storage.ofHost(buffer), target.type, shape);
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
  readonly #target: StridedView;
  readonly #source: StridedView;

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
    super([to.storage, from.storage]);
    this.#target = boxOf(to, extent, "the target");
    this.#source = boxOf(from, extent, "the source");
  }

  enqueueOn(timeline: Timeline): void {
    const [target, source, { context }] = [this.#target, this.#source, timeline];
    if (target.size === 0 || sameElements(target, source, context)) return;
    const between = this.#temporary(context);
    if (!between) {
      timeline.enqueue(copyStep(target, source, context));
      return;
    }
    const steps = [copyStep(between, source, context), copyStep(target, between, context)];
    for (const step of steps) timeline.enqueue(step);
    if (between.storage.context) between.storage.dispose();
  }

  /** Overlapping sides, and two devices that do not reach each other, need memory in between. */
  #temporary(context: Context): StridedView | undefined {
    const [target, source] = [this.#target, this.#source];
    const isHere = isReachable(target, context) && isReachable(source, context);
    if (overlaps(target, source, context)) return isHere ? deviceTwinOf(target, context) : hostTwinOf(target);
    const [to, from] = [target.storage, source.storage];
    return isHere || to.host || from.host || to.context === from.context ? undefined : hostTwinOf(target);
  }
}

class PatternTask extends CheckedTask {
  readonly #view: StridedView;
  readonly #pattern: Uint8Array;

  constructor(view: StridedView, pattern: Uint8Array) {
    super([view.storage]);
    this.#view = view;
    this.#pattern = pattern.every((byte) => byte === pattern[0]) ? pattern.subarray(0, 1) : pattern;
  }

  enqueueOn(timeline: Timeline): void {
    if (this.#view.size > 0) timeline.enqueue(fillStep(this.#view, this.#pattern, timeline.context));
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
