// Encodes a launch on buffers of the device.
import { COVERING_THREADS, type Parameter } from "../../codegen/wgsl/abi.ts";
import { wordsOf } from "../../codegen/wgsl/expressions.ts";
import { roundUp } from "../../core/element-types.ts";
import { elementCount } from "../../core/shapes.ts";
import type { Dim3 } from "../../ir/nodes.ts";
import type { Launch } from "../../runtime/driver.ts";
import { type Grid, largestSlice, slicesOf, wholeGrid } from "../gpu/grids.ts";
import type { Batch } from "./batch.ts";
import type { Code } from "./kernels.ts";
import type { WebGpuMemory } from "./memory.ts";
import { bytesOf, type Plan, planWindows, type Window } from "./windows.ts";

const COVERING = { blockDim: [COVERING_THREADS, 1, 1], elementsPerThread: 1 } as const;

/** Enough for one block of the most threads, each with the largest local arrays. */
const MOST_LOCAL_BYTES = 2 ** 26;

/** What all slices of a launch have in common. */
interface Setting {
  readonly kernelId: number;
  readonly faultOffset: number;
  readonly launch: Launch;
  readonly plan: Plan;
  readonly whole: Grid;
}

function wordFor(parameter: Parameter, setting: Setting, firstBlock: Dim3): number {
  const { launch, plan, whole } = setting;
  switch (parameter.of) {
    case "scalar":
      return wordsOf(parameter.type, launch.scalars[parameter.index])[parameter.word];
    case "origin":
      return plan.places[parameter.view].origin / parameter.unit;
    case "pitch":
      return launch.views[parameter.view].pitches[parameter.axis] / parameter.unit;
    case "extent":
      return launch.views[parameter.view].shape[parameter.axis];
    case "gridDim":
      return whole.blocks[parameter.axis];
    case "firstBlock":
      return firstBlock[parameter.axis];
    case "sideBits":
      return 31 - Math.clz32(whole.threads[parameter.axis]);
    case "kernelId":
    case "faultOffset":
      return setting[parameter.of];
    case "zero":
      return 0;
  }
}

/** Copies a gathered window's ranges into its buffer, or the writable ones back. */
function exchange(batch: Batch, { ranges }: Window, gathered: GPUBuffer, way: "in" | "out"): void {
  let at = 0;
  for (const range of ranges) {
    const [own, bytes] = [range.memory.buffer!, bytesOf(range)];
    if (way === "in") batch.commands.copyBufferToBuffer(own, range.start, gathered, at, bytes);
    else if (range.writable) batch.commands.copyBufferToBuffer(gathered, at, own, range.start, bytes);
    at += bytes;
  }
}

function resourcesFor(
  batch: Batch,
  code: Code,
  { windows }: Plan,
  gathered: readonly (GPUBuffer | undefined)[],
  mostBlocks: Dim3,
): GPUBufferBinding[] {
  const { fixtures } = batch.parts;
  const storage = code.kernel.bindings.map((binding): GPUBufferBinding => {
    if (binding.of === "locals") return { buffer: fixtures.locals(elementCount(mostBlocks) * code.kernel.localBytes) };
    if (binding.of !== "window") {
      return { buffer: binding.of === "fault" ? fixtures.fault : binding.of === "log" ? batch.useLog() : code.tables! };
    }
    const { ranges, bytes, pieces } = windows[binding.window];
    const [buffer, start] = gathered[binding.window]
      ? [gathered[binding.window]!, 0]
      : [ranges[0].memory.buffer!, ranges[0].start];
    const before = binding.piece * code.room.pieceBytes;
    return {
      buffer,
      offset: start + before,
      size: binding.piece === pieces - 1 ? bytes - before : code.room.pieceBytes,
    };
  });
  return [{ buffer: fixtures.arguments, size: roundUp(4 * code.kernel.parameters.length, 16) }, ...storage];
}

function bindGroupFor(device: GPUDevice, code: Code, resources: readonly GPUBufferBinding[]): GPUBindGroup {
  const isSame = ({ buffer, offset, size }: GPUBufferBinding, n: number): boolean =>
    buffer === resources[n].buffer && offset === resources[n].offset && size === resources[n].size;
  if (!code.bound?.resources.every(isSame)) {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    code.bound = { resources, group: device.createBindGroup({ layout: code.layout, entries }) };
  }
  return code.bound.group;
}

/** `index` is the launch's since the last mark. The driver's own kernels have no checks, and need none. */
export function dispatch(batch: Batch, code: Code, launch: Launch<WebGpuMemory>, index = -1): void {
  const { device, abilities } = batch.parts.session;
  const plan = planWindows(launch, code.room);
  const gathered = plan.windows.map((window) =>
    window.ranges.length > 1 ? batch.temporary(window.bytes).buffer : undefined,
  );
  const exchangeAll = (way: "in" | "out"): void => {
    for (const [n, buffer] of gathered.entries()) if (buffer) exchange(batch, plan.windows[n], buffer, way);
  };
  exchangeAll("in");
  const whole = wholeGrid(COVERING, launch);
  const perAxis = abilities.limits.maxComputeWorkgroupsPerDimension;
  const most = largestSlice(whole, MOST_LOCAL_BYTES / code.kernel.localBytes, [perAxis, perAxis, perAxis]);
  const group = bindGroupFor(device, code, resourcesFor(batch, code, plan, gathered, most));
  const setting = { kernelId: code.id, faultOffset: batch.records.add(index, code) / 4, launch, plan, whole };
  for (const { blocks, firstBlock } of slicesOf(whole, most)) {
    const offset = batch.addArguments(code.kernel.parameters.map((one) => wordFor(one, setting, firstBlock)));
    const { pass } = batch;
    pass.setPipeline(code.pipeline);
    pass.setBindGroup(0, group, [offset]);
    pass.dispatchWorkgroups(...blocks);
  }
  exchangeAll("out");
  batch.held.add(code);
}
