import type { Program } from "../../ir/nodes.ts";
import type { GpuFacts, GpuKernel, GpuTarget } from "./abi.ts";

export declare function generateGpuC(program: Program, facts: GpuFacts, target: GpuTarget): GpuKernel;
