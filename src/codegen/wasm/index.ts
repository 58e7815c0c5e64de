import type { Program } from "../../ir/nodes.ts";
import { type Inspector, vectorise } from "../simd/index.ts";
import { forEachInstruction } from "../simd/instructions.ts";
import type { LaunchFacts } from "../simd/launch-facts.ts";
import type { WasmKernel, WasmTarget } from "./abi.ts";
import { append, encodeModule } from "./module.ts";
import { writeList } from "./statements.ts";
import { writeWarmUp } from "./support.ts";
import { PARAMETER_TYPES, PART_BYTES, Unit } from "./unit.ts";

/** A whole module for the kernel. */
export function generateWasm(
  program: Program,
  facts: LaunchFacts,
  { isShared, isRelaxed }: WasmTarget,
  inspect?: Inspector,
): WasmKernel {
  const target = { registerBytes: PART_BYTES, hasFma: isRelaxed, addressType: "i32" } as const;
  const vectorised = vectorise(program, facts, target, inspect);
  let mostReported = 0;
  forEachInstruction(vectorised.body, (instruction) => {
    if (instruction.kind === "report") mostReported = Math.max(mostReported, instruction.values.length);
  });

  const unit = new Unit(vectorised, mostReported, isRelaxed);
  writeWarmUp(unit);
  writeList(unit, vectorised.body);

  const prologue = append([], unit.prologue);
  const run = {
    name: "run",
    parameters: PARAMETER_TYPES,
    results: [],
    locals: unit.locals.types.slice(PARAMETER_TYPES.length),
    instructions: [prologue, unit.bytes],
    hints: unit.hints.map(({ at, taken }) => ({ at: prologue.length + at, taken })),
  };
  return {
    module: encodeModule([run], isShared, program.name),
    data: Uint8Array.from(unit.data),
    scratchBytes: unit.scratchBytes,
    reports: vectorised.reports,
  };
}
