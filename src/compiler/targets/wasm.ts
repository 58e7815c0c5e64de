import { sizeWithPrelude } from "../../codegen/lower/numbers.ts";
import { removeDeadInstructions } from "../../codegen/vector-ir/dead-code.ts";
import type { WasmEngine, WasmKernel } from "../../codegen/wasm/abi.ts";
import { encodeKernel, machineOf } from "../../codegen/wasm/index.ts";
import { foldOffsets } from "../../codegen/wasm/passes/offsets.ts";
import { applyPeepholes } from "../../codegen/wasm/passes/peepholes.ts";
import { anchorValues, hoistInvariants } from "../../codegen/wasm/passes/placement.ts";
import { loadIntoAllLanes } from "../../codegen/wasm/passes/splat-loads.ts";
import type { Program } from "../../ir/nodes.ts";
import { someStatement } from "../../ir/walk.ts";
import type { Target } from "../compile.ts";
import { runVectorPasses, type VectorRewrites } from "../pass.ts";
import { WASM_PIPELINE, WASM_VECTORS } from "../pipelines.ts";
import { tuneForProcessor, vectorise } from "./processor.ts";

const REWRITES: VectorRewrites<typeof WASM_VECTORS> = {
  peepholes: ({ body }) => applyPeepholes(body),
  "splat-loads": ({ body }) => loadIntoAllLanes(body),
  "fold-offsets": ({ body }) => foldOffsets(body),
  "dead-code": ({ body }) => removeDeadInstructions(body, []),
  "hoist-invariants": ({ body }) => hoistInvariants(body),
  "anchor-values": anchorValues,
};

/** In so short a turn V8's steps of the loop itself show, and four registers for each value still fit. */
const MOST_WIDENED_STATEMENTS = 40;

/** Whether it does little for each element of one long row. More rows would have more ends, where wide vectors lose. */
const isShortRow = ({ body }: Program): boolean =>
  sizeWithPrelude(body, { hasFma: true, fast: false }) <= MOST_WIDENED_STATEMENTS &&
  !someStatement(body, (one) => one.kind === "loop" || (one.kind === "distribute" && one.indices.length > 1));

export const wasmTarget = (engine: WasmEngine): Target<WasmKernel, WasmEngine> => ({
  machine: engine,
  passes: WASM_PIPELINE,
  tune(program, facts) {
    const choices = tuneForProcessor(program, facts, machineOf(engine));
    return {
      // V8 makes all the loads of straight code first, and runs out of registers.
      mostUnrolledLoads: 12,
      mostJammedRegisters: 16,
      // With four lanes to a register, there are too few shuffles to share.
      mostJoinedReductions: 1,
      ...choices,
      ...(facts.sweep && isShortRow(program) && { registers: 4 }),
    };
  },
  generate(program, context) {
    const vectors = vectorise(program, machineOf(engine), context);
    const final = runVectorPasses(WASM_VECTORS, REWRITES, vectors, context);
    return { ...encodeKernel(final, engine, context.facts, context.schedule), rival: vectors.rival };
  },
});
