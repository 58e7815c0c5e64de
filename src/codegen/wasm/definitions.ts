import { forEachInstruction, type Input, type Instruction, writesOf } from "../simd/instructions.ts";

export type Definitions = Map<Input, Instruction>;

/** The instruction that sets each register, for those that only one sets. */
export function definitionsIn(body: readonly Instruction[]): Definitions {
  const definitions: Definitions = new Map();
  const seen = new Set<Input>();
  forEachInstruction(body, (instruction) => {
    for (const written of writesOf(instruction)) {
      if (seen.has(written) || !("result" in instruction)) definitions.delete(written);
      else definitions.set(written, instruction);
      seen.add(written);
    }
  });
  return definitions;
}

/** Puts what `replace` gives in the place of each instruction. */
export function replaceEach(list: Instruction[], replace: (instruction: Instruction) => readonly Instruction[]): void {
  for (const instruction of list.splice(0)) for (const replacement of replace(instruction)) list.push(replacement);
}
