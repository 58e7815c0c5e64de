import { lowerDistributes } from "../../codegen/gpu/lower-distribute.ts";
import { lowerWarps } from "../../codegen/gpu/lower-warps.ts";
import type { GpuKernel, GpuMachine } from "../../codegen/gpu-c/abi.ts";
import { DIALECTS } from "../../codegen/gpu-c/dialects.ts";
import { gatherChecks } from "../../codegen/gpu-c/gather-checks.ts";
import { printGpuC } from "../../codegen/gpu-c/index.ts";
import { planPacking } from "../../codegen/gpu-c/packs.ts";
import { sinkSharedStores } from "../../codegen/gpu-c/sink-stores.ts";
import { addSumsInBlocks } from "../../ir/passes/block-sums.ts";
import type { Target } from "../compile.ts";
import { type Rewrites, runPasses } from "../pass.ts";
import { GPU_C_PIPELINE } from "../pipelines.ts";
import { COMMON_REWRITES, type CommonContext } from "./common.ts";

export function gpuCTarget(machine: GpuMachine): Target<GpuKernel> {
  const rewrites: Rewrites<typeof GPU_C_PIPELINE, CommonContext> = {
    ...COMMON_REWRITES,
    "block-sums": ({ body }) => addSumsInBlocks(body),
    "lower-distribute": (program, { facts }) =>
      lowerDistributes(program, facts, (loop) => planPacking(loop, program, facts)),
    "lower-warps": (program) => lowerWarps(program, DIALECTS[machine.dialect].shufflesBy !== undefined),
    "sink-stores": ({ body }) => sinkSharedStores(body),
    "gather-checks": ({ body }) => gatherChecks(body),
  };
  return {
    machine,
    passes: GPU_C_PIPELINE,
    generate: (program, context) =>
      printGpuC(runPasses(GPU_C_PIPELINE, rewrites, program, { ...context, hasFma: true }), context.facts, machine),
  };
}
