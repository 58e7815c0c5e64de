// WebGPU's own copies take whole words, in one run, between two buffers. A kernel does all others.

import { elementCount } from "../../core/shapes.ts";
import type { Site } from "../../core/source.ts";
import type { ArgumentMemory, Program, Statement } from "../../ir/nodes.ts";
import { constant, loadedType, variable } from "../../ir/types.ts";
import type { Axis, Copy, Launch } from "../../runtime/driver.ts";
import { LINE, rowOfBlocks } from "../../runtime/grid.ts";
import type { Batch } from "./batch.ts";
import { dispatch } from "./dispatch.ts";
import type { WebGpuMemory } from "./memory.ts";

/** Copies of lower rank are padded to this one, so that few kernels serve them all. */
const LEAST_RANK = 3;
/** Extents are `i32`. */
const LONGEST_AXIS = 2 ** 30;

const programs = new Map<string, Program>();

function moverProgram(type: "u8" | "u32", rank: number): Program {
  // It has no check, so nothing ever shows a site.
  const site = {} as Site;
  const axes = () => Array.from({ length: rank }, () => variable("i32"));
  const viewOf = (name: string, writable: boolean): ArgumentMemory => ({
    space: "argument",
    name,
    element: type,
    writable,
    extents: axes(),
  });
  const [target, source, indices, value] = [
    viewOf("target", true),
    viewOf("source", false),
    axes(),
    variable(loadedType(type)),
  ];
  const turn: Statement[] = [
    { kind: "load", site, result: value, place: { memory: source, indices, type, offset: 0 } },
    { kind: "store", site, value, place: { memory: target, indices, type, offset: 0 } },
  ];
  const box = { indices, begin: indices.map(() => constant("i32", 0)), end: target.extents };
  const body: Statement[] = [
    { kind: "distribute", site, over: "elements", ...box, carried: [], results: [], body: turn },
  ];
  return { name: "copy", scalars: [], views: [target, source], blockDim: LINE, warpSize: 1, math: "default", body };
}

/** Both sides are on the device. The source's pitches may be 0. */
export function move(batch: Batch, copy: Copy<WebGpuMemory>): void {
  const steps = copy.axes.flatMap(({ targetPitch, sourcePitch }) => [targetPitch, sourcePitch]);
  const unit = [copy.targetOffset, copy.sourceOffset, copy.runBytes, ...steps].every((bytes) => bytes % 4 === 0)
    ? 4
    : 1;
  const run: Axis = { extent: copy.runBytes / unit, targetPitch: unit, sourcePitch: unit };
  const axes = [...copy.axes, run].filter(({ extent }) => extent > 1);
  while (axes.length < LEAST_RANK) axes.unshift({ extent: 1, targetPitch: 0, sourcePitch: 0 });
  const key = `${unit} ${axes.length}`;
  if (!programs.has(key)) programs.set(key, moverProgram(unit === 4 ? "u32" : "u8", axes.length));

  const longest = axes.reduce((a, b) => (b.extent > a.extent ? b : a));
  for (let done = 0; done < longest.extent; done += LONGEST_AXIS) {
    const shape = axes.map((axis) => (axis === longest ? Math.min(LONGEST_AXIS, axis.extent - done) : axis.extent));
    const sweep = elementCount(shape);
    const viewOn = (memory: WebGpuMemory, offset: number, pitch: "targetPitch" | "sourcePitch") => ({
      memory,
      byteOffset: offset + done * longest[pitch],
      shape,
      pitches: axes.map((axis) => axis[pitch]),
    });
    const views = [
      viewOn(copy.target, copy.targetOffset, "targetPitch"),
      viewOn(copy.source, copy.sourceOffset, "sourcePitch"),
    ];
    const launch: Launch<WebGpuMemory> = {
      program: programs.get(key)!,
      gridDim: rowOfBlocks(sweep, LINE),
      sweep,
      scalars: [],
      views,
      aliased: false,
    };
    dispatch(batch, batch.parts.kernels.compileNow(launch), launch);
  }
}
