// Compiling for people and without a device: what `emit` prints.
import type { InstructionSet } from "../codegen/c/abi.ts";
import { denseFacts, type LaunchFacts } from "../codegen/facts.ts";
import { sweepBoxOf } from "../codegen/gpu/sweep-box.ts";
import type { DialectName } from "../codegen/gpu-c/abi.ts";
import type { VectorProgram } from "../codegen/vector-ir/instructions.ts";
import { printVectorProgram } from "../codegen/vector-ir/print.ts";
import { validateVectorProgram } from "../codegen/vector-ir/validate.ts";
import type { Program } from "../ir/nodes.ts";
import { printProgram } from "../ir/print.ts";
import { validateProgram } from "../ir/validate.ts";
import { someStatement } from "../ir/walk.ts";
import type { Artifact } from "./artifact.ts";
import { compile, type Target } from "./compile.ts";
import type { Observer } from "./pass.ts";
import { asSweep } from "./sweeps.ts";

export type TextLanguage = "c" | DialectName | "wgsl";

const USUAL_BLOCKS = 64;
const USUAL_LANES = { cuda: 32, hip: 64, opencl: 16 };

/** A language on its usual hardware. C is by default in the portable forms, so that it is the same on every machine. */
export async function usualTarget(
  language: TextLanguage,
  warpSize: number,
  instructions: InstructionSet = "portable",
): Promise<Target<Artifact & { readonly source: string }>> {
  if (language === "c") return (await import("./targets/c.ts")).cTarget(instructions);
  if (language === "wgsl") {
    const { wgslTarget } = await import("./targets/wgsl.ts");
    return wgslTarget({ lanes: undefined, pieceBytes: 2 ** 27, mayCutLoops: false });
  }
  const { gpuCTarget } = await import("./targets/gpu-c.ts");
  return gpuCTarget({ dialect: language, lanes: Math.max(USUAL_LANES[language], warpSize) });
}

/** For any target, on dense views that do not overlap. `sweep` says that the launch leaves the grid to the library. */
export const usualFacts = (program: Program, sweep: boolean, shapes?: readonly (readonly number[])[]): LaunchFacts => ({
  ...denseFacts(program.views, sweep, shapes),
  hasTables: true,
  covers: sweep && sweepBoxOf(program) !== undefined,
});

/** What a processor runs for a launch with many blocks along each axis that the kernel asks about. */
export function asProcessorsRun(program: Program, sweep: boolean): { program: Program; sweep: boolean } {
  const blocksAlong = (axis: number): number =>
    someStatement(program.body, (one) => one.kind === "position" && one.axis === axis) ? USUAL_BLOCKS : 1;
  const gridDim = [blocksAlong(0), blocksAlong(1), blocksAlong(2)] as const;
  const swept = sweep ? undefined : asSweep({ program, gridDim, sweep: undefined, scalars: [] }).program;
  return swept && swept !== program ? { program: swept, sweep: true } : { program, sweep };
}

export async function emitSource(source: Program, isOpen: boolean, language: TextLanguage): Promise<string> {
  const { program, sweep } = language === "c" ? asProcessorsRun(source, isOpen) : { program: source, sweep: isOpen };
  return compile(program, usualFacts(program, sweep), await usualTarget(language, program.warpSize)).source;
}

export const printCode = (code: Program | VectorProgram): string =>
  "layout" in code ? printVectorProgram(code) : printProgram(code);

/** Throws an `Error` that names the pass, and the first rule that its result breaks. */
export const validateAfter: Observer = (pass, code) => {
  try {
    if ("layout" in code) validateVectorProgram(code);
    else validateProgram(code, { isLowered: true });
  } catch (cause) {
    throw new Error(`After the pass ${pass.name}: ${(cause as Error).message}`, { cause });
  }
};
