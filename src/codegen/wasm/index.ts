import { DeviceError } from "../../core/errors.ts";
import type { LaunchFacts } from "../facts.ts";
import type { Schedule } from "../schedule.ts";
import type { SimdMachine, VectorProgram } from "../vector-ir/instructions.ts";
import { forEachInstruction } from "../vector-ir/instructions.ts";
import type { WasmEngine, WasmKernel } from "./abi.ts";
import { FunctionWriter, PARAMETER_TYPES, PART_BYTES } from "./function-writer.ts";
import { append, encodeModule } from "./module.ts";
import { writeList } from "./statements.ts";
import { writeWarmUp } from "./support.ts";

/** The limits that all engines set on one function. */
const MOST_CODE_BYTES = 7_654_321;
const MOST_LOCALS = 50_000;

export const machineOf = ({ isRelaxed }: WasmEngine): SimdMachine => ({
  registerBytes: PART_BYTES,
  vectorRegisters: 16,
  hasFma: isRelaxed,
  hasSad: true,
  addressType: "i32",
});

/** A whole module for the kernel. */
export function encodeKernel(
  program: VectorProgram,
  { isShared, isRelaxed }: WasmEngine,
  { cancellable = false }: LaunchFacts,
  schedule: Schedule,
): WasmKernel {
  const { body } = program;
  let mostReported = 0;
  forEachInstruction(body, (instruction) => {
    if (instruction.kind === "report") mostReported = Math.max(mostReported, instruction.values.length);
  });

  const writer = new FunctionWriter(program, { mostReported, isRelaxed, polls: cancellable, schedule });
  writeWarmUp(writer);
  writeList(writer, body);

  const prologue = append([], writer.prologue);
  const run = {
    name: "run",
    parameters: PARAMETER_TYPES,
    results: [],
    locals: writer.locals.types.slice(PARAMETER_TYPES.length),
    instructions: [prologue, writer.bytes],
    hints: writer.hints.map(({ at, taken }) => ({ at: prologue.length + at, taken })),
  };
  const module = encodeModule([run], isShared, program.name);
  if (module.length > MOST_CODE_BYTES || writer.locals.types.length > MOST_LOCALS) {
    throw new DeviceError(
      "too-large",
      `Kernel ${program.name} takes ${module.length} bytes of code and ${writer.locals.types.length} variables, and ` +
        `WebAssembly allows ${MOST_CODE_BYTES} and ${MOST_LOCALS}. Split it up, or give it a smaller warpSize.`,
    );
  }
  return {
    module,
    data: Uint8Array.from(writer.data),
    scratchBytes: writer.scratchBytes,
    reports: program.reports,
  };
}
