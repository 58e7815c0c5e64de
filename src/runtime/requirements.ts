// What a program needs of a device.
import { sizeOf } from "../core/element-types.ts";
import { DeviceError } from "../core/errors.ts";
import { elementCount, volumeOf } from "../core/shapes.ts";
import { excerpt, type Site } from "../core/source.ts";

import { ignoresGridShape } from "../ir/analysis/grid-use.ts";
import { type ViewAccess, viewAccessesOf } from "../ir/analysis/view-access.ts";
import type { Dim3, Operand, Program, Statement } from "../ir/nodes.ts";
import { forEachStatement, memoriesOf, operandsOf, resultsOf } from "../ir/walk.ts";
import type { Device, Feature } from "./api.ts";
import type { DeviceInfo } from "./driver.ts";

export interface Traits {
  readonly ignoresGridShape: boolean;
  readonly sharedBytes: number;
  readonly views: readonly ViewAccess[];
  /** Each feature, with the first place that needs it. */
  readonly features: readonly (readonly [Feature, Site | undefined])[];
}

const ADVICE: Partial<Record<Feature, string>> = {
  f64: 'Use f32 views, and the kernel option float: "f32".',
  atomic64: "Use atomics on 32-bit elements.",
  ieee: 'Drop the kernel option math: "exact".',
  deviceSync: "Split the kernel in two launches.",
};

const isDouble = ({ kind, type }: Operand): boolean => kind === "variable" && type === "f64";

function featuresOf(statement: Statement): Feature[] {
  const features: Feature[] = [];
  const type = "place" in statement ? statement.place.type : undefined;
  // An `f64` argument is no statement's result. A constant needs nothing, as it is folded or only printed.
  if (type === "f64" || resultsOf(statement).some(isDouble) || operandsOf(statement).some(isDouble))
    features.push("f64");
  if (statement.kind === "atomic" && sizeOf(statement.place.type) === 8) features.push("atomic64");
  if (statement.kind === "fence" && statement.scope === "device") features.push("deviceSync");
  return features;
}

function analyse(program: Program): Traits {
  const features = new Map<Feature, Site | undefined>(program.math === "exact" ? [["ieee", undefined]] : []);
  forEachStatement(program.body, (statement) => {
    for (const feature of featuresOf(statement)) if (!features.has(feature)) features.set(feature, statement.site);
  });
  let sharedBytes = 0;
  for (const memory of memoriesOf(program.body)) {
    if (memory.space === "shared") sharedBytes += elementCount(memory.shape) * sizeOf(memory.element);
  }
  return {
    ignoresGridShape: ignoresGridShape(program),
    sharedBytes,
    views: viewAccessesOf(program),
    features: [...features],
  };
}

const traits = new WeakMap<Program, Traits>();

export function traitsOf(program: Program): Traits {
  let found = traits.get(program);
  if (!found) {
    found = analyse(program);
    traits.set(program, found);
  }
  return found;
}

export function checkWarpSize(warpSize: number, info: DeviceInfo, who: string): void {
  if (info.warpSizes.includes(warpSize)) return;
  throw new DeviceError(
    "warp-size",
    `${who} asks for warps of ${warpSize}, which ${info.name} does not offer. Use one of ${info.warpSizes.join(", ")}.`,
  );
}

export function checkBlockSize(kernelName: string, threads: Dim3, device: Device): void {
  if (volumeOf(threads) <= device.maxThreadsPerBlock) return;
  throw new DeviceError(
    "too-many-threads",
    `Kernel ${kernelName}: a block of ${volumeOf(threads)} threads is more than the ${device.backend} device's ` +
      `limit of ${device.maxThreadsPerBlock}. Use more blocks of fewer threads.`,
  );
}

export function checkFits(program: Program, device: Device, workBytes = 0): void {
  const room = Math.max(device.sharedMemoryBytes, workBytes);
  const { sharedBytes } = traitsOf(program);
  if (sharedBytes > room) {
    throw new DeviceError(
      "too-much-shared-memory",
      `Kernel ${program.name} needs ${sharedBytes} bytes of shared memory, and the ${device.backend} device has ` +
        `${room} for each block. Use smaller shared arrays.`,
    );
  }
  checkFeatures(program, device.name, device.features);
}

export function checkFeatures(program: Program, who: string, offered: ReadonlySet<Feature>): void {
  for (const [feature, site] of traitsOf(program).features) {
    if (offered.has(feature)) continue;
    throw new DeviceError(
      "missing-feature",
      `Kernel ${program.name} needs the feature "${feature}", which ${who} lacks.\n` +
        `${site ? `${excerpt(site)}\n` : ""}${ADVICE[feature]}`,
    );
  }
}
