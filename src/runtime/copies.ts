// Copies and fills on their way to whoever reaches their memory: the queue's device, another one, or JavaScript.
import { sizeOf } from "../core/element-types.ts";
import type { Context } from "./context.ts";
import type { Axis, Copy, Fill, Memory, Runs } from "./driver.ts";
import { copyOnHost, fillOnHost } from "./host-transfers.ts";
import type { HostStep, Step } from "./step.ts";
import { Timeline } from "./timeline.ts";
import type { StridedView } from "./view.ts";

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

export function copyOf(to: StridedView, from: StridedView, context?: Context): Copy {
  const [[target, targetOffset], [source, sourceOffset]] = [locate(to, context), locate(from, context)];
  return { target, targetOffset, source, sourceOffset, isCold: to.storage.isCold, ...runsOf(to, from) };
}

function fillOf(view: StridedView, pattern: Uint8Array, context?: Context): Fill {
  const [target, targetOffset] = locate(view, context);
  return { target, targetOffset, pattern, ...runsOf(view, view) };
}

/** Runs a step on the device that alone reaches its memory, and holds this queue until it has ended. */
function elsewhere(context: Context, step: Step, transfer: "copy" | "fill"): HostStep {
  const run = (blocking: boolean): Promise<void> | void => {
    const timeline = new Timeline(context);
    timeline.enqueue({ ...step, accesses: step.accesses.map(() => "none") });
    const point = timeline.point("wait");
    if (!blocking || !context.driver.canBlock) return point.wait();
    timeline.finish();
    point.check();
  };
  return { kind: "host", views: step.views, accesses: step.accesses, transfer, run };
}

export const isReachable = ({ storage }: StridedView, context: Context): boolean =>
  storage.memoryOn(context) !== undefined;

const isDeviceWork = (views: readonly StridedView[], context: Context): boolean =>
  context.hasHostMemory || views.some(({ storage }) => storage.context === context);

/** One side at least is in host memory, or else both are on one device. They do not overlap. */
export function copyStep(target: StridedView, source: StridedView, context: Context | undefined): Step {
  const [views, accesses] = [[target, source], ["overwrite", "read"] as const];
  const owner = context && views.find((view) => !isReachable(view, context))?.storage.context;
  if (owner) return elsewhere(owner, copyStep(target, source, owner), "copy");
  if (!context || !isDeviceWork(views, context)) {
    return { kind: "host", views, accesses, transfer: "copy", run: () => copyOnHost(copyOf(target, source)) };
  }
  const copy = copyOf(target, source, context);
  return { kind: "transfer", views, accesses, submit: (stream) => stream.copy(copy) };
}

export function fillStep(view: StridedView, pattern: Uint8Array, context: Context | undefined): Step {
  const [views, accesses] = [[view], ["overwrite"] as const];
  if (context && !isReachable(view, context)) {
    const owner = view.storage.context!;
    return elsewhere(owner, fillStep(view, pattern, owner), "fill");
  }
  if (!context || !isDeviceWork(views, context)) {
    return { kind: "host", views, accesses, transfer: "fill", run: () => fillOnHost(fillOf(view, pattern)) };
  }
  const fill = fillOf(view, pattern, context);
  return { kind: "transfer", views, accesses, submit: (stream) => stream.fill(fill) };
}
