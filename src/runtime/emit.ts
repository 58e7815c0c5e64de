import { UsageError } from "../core/errors.ts";
import { elementCount, type Shape, show } from "../core/shapes.ts";
import type { Program, Scalar } from "../ir/nodes.ts";
import { asItIs, type Cost, shareOut } from "../ir/passes/share-out.ts";
import { compileKernel, isLibraryKernel } from "../language/compile.ts";
import type { Kernel } from "../language/index.ts";
import { constantTypesOf } from "../language/parameters.ts";
import { checkKernel } from "./arguments.ts";
import { type DeviceInfo, PROCESSOR_LIMITS } from "./driver.ts";
import { checkDim3, LINE } from "./grid.ts";
import { checkOptions } from "./options.ts";
import { checkFeatures, traitsOf } from "./requirements.ts";
import { pushArgument } from "./values.ts";

/** The languages that `emit` knows by name. */
export type EmitTarget = "ir" | "c" | "cuda" | "hip" | "opencl" | "wgsl";

/** What `emit` specialises a kernel on. */
export interface EmitOptions {
  /** The block shape; 256 by default. */
  readonly threads?: Shape;
  /** The value of each `constant` entry of the signature, in order. */
  readonly constants?: readonly Scalar[];
}

/** `sweep` says that the launch would leave the grid to the back end. */
export type Generate = (program: Program, sweep: boolean, target: EmitTarget) => Promise<string>;

export const EMIT_TARGETS: readonly EmitTarget[] = ["ir", "c", "cuda", "hip", "opencl", "wgsl"];

export type Machine = Pick<
  DeviceInfo,
  | "isGpu"
  | "warpSize"
  | "maxThreadsPerBlock"
  | "sharedMemoryBytes"
  | "workBytes"
  | "features"
  | "multiprocessors"
  | "core"
>;

const GPUS: { readonly [Name in EmitTarget]?: Partial<Machine> } = {
  cuda: { warpSize: 32, sharedMemoryBytes: 48 * 1024 },
  hip: { warpSize: 64, sharedMemoryBytes: 63 * 1024 },
  opencl: { sharedMemoryBytes: 32 * 1024, features: ["f64"] },
  wgsl: { warpSize: 32, sharedMemoryBytes: 16 * 1024, features: [] },
};

/** A usual device of the target. */
export const machineFor = (target: EmitTarget): Machine => ({
  ...PROCESSOR_LIMITS,
  isGpu: target in GPUS,
  ...GPUS[target],
});

function checkConstants({ name, signature }: Kernel, values: unknown): Scalar[] {
  const types = constantTypesOf(signature);
  if (!Array.isArray(values) || values.length !== types.length) {
    throw new UsageError(
      "argument-count",
      `Kernel ${name} has ${types.length} constant parameters, and emit got ${show(values)}. ` +
        "Pass their values in order, as { constants: [...] }.",
    );
  }
  const constants: Scalar[] = [];
  for (const [index, type] of types.entries()) {
    pushArgument(constants, type, values[index], () => `Constant ${index + 1} of kernel ${name}`);
  }
  return constants;
}

/** The program that `emit` prints, and whether a launch of it would leave the grid to the back end. */
export function specialise(
  kernel: Kernel,
  target: EmitTarget,
  options: EmitOptions | undefined,
): { program: Program; sweep: boolean; costs: readonly Cost[] } {
  const { threads, constants = [] } = checkOptions(options, ["threads", "constants"], "emit");
  const blockDim = threads === undefined ? LINE : checkDim3(threads, "The option threads");
  const warpSize = kernel.options.warpSize ?? machineFor(target).warpSize;
  const { maxThreadsPerBlock, warpSizes } = PROCESSOR_LIMITS;
  if (elementCount(blockDim) === 0 || elementCount(blockDim) > maxThreadsPerBlock) {
    throw new UsageError("bad-grid", `The option threads is ${show(threads)}. A block has 1 to ${maxThreadsPerBlock}.`);
  }
  if (!warpSizes.includes(warpSize)) {
    throw new UsageError("warp-size", `No target has warps of ${warpSize}. Use one of ${warpSizes.join(", ")}.`);
  }
  if ((target === "cuda" || target === "wgsl") && warpSize > 32) {
    throw new UsageError("warp-size", `${target.toUpperCase()} has no warps of ${warpSize}. Use 32 or fewer.`);
  }
  const lacksF64 = target === "wgsl";
  const source = compileKernel(kernel, { blockDim, warpSize, constants: checkConstants(kernel, constants), lacksF64 });
  const { program, costs, isInOrder } = isLibraryKernel(kernel)
    ? asItIs(source)
    : shareOut(source, { overlaps: [], hasAtomic64: target !== "wgsl", isSingle: elementCount(blockDim) === 1 });
  if (target === "wgsl") checkFeatures(program, "WGSL", new Set());
  return { program, costs, sweep: threads === undefined && !isInOrder && traitsOf(source).ignoresGridShape };
}

export async function emitWith(
  generate: Generate,
  kernel: unknown,
  target: EmitTarget,
  options: EmitOptions | undefined,
): Promise<string> {
  checkKernel(kernel, "emit");
  if (!EMIT_TARGETS.includes(target)) {
    throw new UsageError(
      "bad-target",
      `This version of warpweft cannot emit ${show(target)}. Use ${EMIT_TARGETS.map(show).join(" or ")}.`,
    );
  }
  const { program, sweep } = specialise(kernel, target, options);
  return generate(program, sweep, target);
}
