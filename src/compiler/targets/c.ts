import type { CKernel, InstructionSet } from "../../codegen/c/abi.ts";
import { printC } from "../../codegen/c/index.ts";
import { MACHINES } from "../../codegen/c/source-file.ts";
import { widenIndices } from "../../codegen/simd/passes/widen-indices.ts";
import type { Target } from "../compile.ts";
import { C_PIPELINE } from "../pipelines.ts";
import { type NativeRewrites, tuneForProcessor, vectorise } from "./processor.ts";

export type CTarget = Target<CKernel, { readonly instructions: InstructionSet }>;

const NATIVE: NativeRewrites = { "widen-indices": widenIndices };

export const cTarget = (instructions: InstructionSet): CTarget => ({
  machine: { instructions },
  passes: C_PIPELINE,
  tune(program, facts) {
    const { skip = [], ...choices } = tuneForProcessor(program, facts, MACHINES[instructions]);
    // A C compiler does that by itself, and here it would only tip the estimate towards gathers.
    return { ...choices, skip: [...skip, "thread-jumps"] };
  },
  generate(program, context) {
    const vectors = vectorise(program, MACHINES[instructions], context, NATIVE);
    return { ...printC(vectors, instructions), rival: vectors.rival };
  },
});
