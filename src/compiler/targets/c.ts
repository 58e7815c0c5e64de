import type { CKernel, InstructionSet } from "../../codegen/c/abi.ts";
import { printC } from "../../codegen/c/index.ts";
import { MACHINES } from "../../codegen/c/source-file.ts";
import type { Target } from "../compile.ts";
import { C_PIPELINE } from "../pipelines.ts";
import { tuneForProcessor, vectorise } from "./processor.ts";

export type CTarget = Target<CKernel, { readonly instructions: InstructionSet }>;

export const cTarget = (instructions: InstructionSet): CTarget => ({
  machine: { instructions },
  passes: C_PIPELINE,
  tune: (program, facts) => tuneForProcessor(program, facts, MACHINES[instructions]),
  generate(program, context) {
    const vectors = vectorise(program, MACHINES[instructions], context);
    return { ...printC(vectors, instructions), rival: vectors.rival };
  },
});
