import { DeviceError } from "../../core/errors.ts";
import type { Program } from "../../ir/nodes.ts";
import { type Inspector, vectorise } from "../simd/index.ts";
import { forEachInstruction } from "../simd/instructions.ts";
import type { LaunchFacts } from "../simd/launch-facts.ts";
import { removeUnused } from "../simd/tidy.ts";
import type { WasmKernel, WasmTarget } from "./abi.ts";
import { append, encodeModule } from "./module.ts";
import { separateOffsets } from "./offsets.ts";
import { applyPeepholes } from "./peepholes.ts";
import { chooseAnchors, hoistInvariants } from "./placement.ts";
import { loadIntoAllLanes } from "./splat-loads.ts";
import { writeList } from "./statements.ts";
import { writeWarmUp } from "./support.ts";
import { PARAMETER_TYPES, PART_BYTES, Unit } from "./unit.ts";

/** The limits that all engines set on one function. */
const MOST_CODE_BYTES = 7_654_321;
const MOST_LOCALS = 50_000;

/** A whole module for the kernel. */
export function generateWasm(
  program: Program,
  facts: LaunchFacts,
  { isShared, isRelaxed }: WasmTarget,
  inspect?: Inspector,
): WasmKernel {
  const target = {
    registerBytes: PART_BYTES,
    vectorRegisters: 16,
    hasFma: isRelaxed,
    canPrefetch: false,
    // V8 makes all the loads of straight code first, and runs out of registers.
    mostUnrolledLoads: 12,
    spillsScalars: true,
    addressType: "i32",
  } as const;
  const vectorised = vectorise(program, facts, target, inspect);
  const body = [...vectorised.body];
  applyPeepholes(body);
  loadIntoAllLanes(body);
  const offsets = separateOffsets(body);
  removeUnused(body, []);
  hoistInvariants(body);
  const tuned = { ...vectorised, body };
  let mostReported = 0;
  forEachInstruction(body, (instruction) => {
    if (instruction.kind === "report") mostReported = Math.max(mostReported, instruction.values.length);
  });

  const unit = new Unit(tuned, { mostReported, isRelaxed, offsets, anchors: chooseAnchors(tuned) });
  writeWarmUp(unit);
  writeList(unit, body);

  const prologue = append([], unit.prologue);
  const run = {
    name: "run",
    parameters: PARAMETER_TYPES,
    results: [],
    locals: unit.locals.types.slice(PARAMETER_TYPES.length),
    instructions: [prologue, unit.bytes],
    hints: unit.hints.map(({ at, taken }) => ({ at: prologue.length + at, taken })),
  };
  const module = encodeModule([run], isShared, program.name);
  if (module.length > MOST_CODE_BYTES || unit.locals.types.length > MOST_LOCALS) {
    throw new DeviceError(
      "too-large",
      `Kernel ${program.name} takes ${module.length} bytes of code and ${unit.locals.types.length} variables, and ` +
        `WebAssembly allows ${MOST_CODE_BYTES} and ${MOST_LOCALS}. Split it up, or give it a smaller warpSize.`,
    );
  }
  return {
    module,
    data: Uint8Array.from(unit.data),
    scratchBytes: unit.scratchBytes,
    reports: vectorised.reports,
  };
}
