import type { CKernel, InstructionSet } from "../../codegen/c/abi.ts";
import { printC } from "../../codegen/c/index.ts";
import { MACHINES } from "../../codegen/c/source-file.ts";
import type { LaunchFacts } from "../../codegen/facts.ts";
import { readsBehindStores } from "../../codegen/simd/layout.ts";
import { statementsOf } from "../../codegen/simd/nests/costs.ts";
import { ROW_SQUARES } from "../../codegen/simd/nests/row-squares.ts";
import { PREFETCHING } from "../../codegen/simd/passes/prefetch.ts";
import { widenIndices } from "../../codegen/simd/passes/widen-indices.ts";
import type { Program } from "../../ir/nodes.ts";
import { countStatements, someStatement } from "../../ir/walk.ts";
import type { Target } from "../compile.ts";
import { C_PIPELINE } from "../pipelines.ts";
import { type NativeRewrites, tuneForProcessor, vectorise } from "./processor.ts";

export type CTarget = Target<CKernel, { readonly instructions: InstructionSet }>;

const NATIVE: NativeRewrites = { "widen-indices": widenIndices };

// Sizes of a turn, in statements with the math functions written out.
const SHORT_TURN = 60;
const LONG_CHAIN = [150, 600];

/** For a sweep whose turns would mostly wait, the registers that one vector fills. More of them wait side by side. */
function registersAgainstWaits({ body }: Program, facts: LaunchFacts, set: InstructionSet): number | undefined {
  if (someStatement(body, ({ kind }) => kind === "loop")) return undefined;
  const size = statementsOf(body);
  if (size <= SHORT_TURN && readsBehindStores(body)) return MACHINES[set].vectorRegisters / 4;
  // Math functions are chains of operations. Twice the code takes twice as long to compile, which only a large launch repays.
  const isChain = size >= LONG_CHAIN[0] && size <= LONG_CHAIN[1] && size >= 2 * countStatements(body);
  return isChain && facts.views.some(({ streams }) => streams) ? 4 : undefined;
}

export const cTarget = (instructions: InstructionSet): CTarget => ({
  machine: { instructions },
  passes: C_PIPELINE,
  tune(program, facts) {
    const { skip = [], ...choices } = tuneForProcessor(program, facts, MACHINES[instructions]);
    const registers = facts.sweep && registersAgainstWaits(program, facts, instructions);
    // A C compiler threads jumps by itself, and here that would only tip the estimate towards gathers.
    return { ...choices, ...(registers && { registers }), skip: [...skip, "thread-jumps"] };
  },
  generate(program, context) {
    const machine = MACHINES[instructions];
    // With four lanes to a register, the shuffles of a square take as long as the loads that they save.
    const rowSquares = machine.registerBytes > 16 ? ROW_SQUARES : undefined;
    const vectors = vectorise(program, { ...machine, prefetching: PREFETCHING, rowSquares }, context, NATIVE);
    return { ...printC(vectors, instructions), rival: vectors.rival };
  },
});
