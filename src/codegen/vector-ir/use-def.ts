import {
  forEachInstruction,
  type Input,
  type Instruction,
  type JumpLabel,
  type Register,
  writesOf,
} from "./instructions.ts";

export type Definitions = Map<Input, Instruction>;

/** The instruction that sets each register, for those that only one sets. */
export function definitionsIn(body: readonly Instruction[]): Definitions {
  const definitions: Definitions = new Map();
  const others = new Set<Input>();
  forEachInstruction(body, (instruction) => {
    if (instruction.kind === "eachWarp" || instruction.kind === "eachLane") {
      for (const written of writesOf(instruction)) others.add(written);
    } else if ("result" in instruction) {
      if (definitions.has(instruction.result)) others.add(instruction.result);
      else definitions.set(instruction.result, instruction);
    }
  });
  for (const other of others) definitions.delete(other);
  return definitions;
}

/** Whether some jump in it goes to a label outside it. */
export function jumpsOut(instruction: Instruction): boolean {
  const inside = new Set<JumpLabel>();
  let leaves = false;
  forEachInstruction([instruction], (inner) => {
    if (inner.kind === "block") inside.add(inner.target);
    leaves ||= inner.kind === "jump" && !inside.has(inner.target);
  });
  return leaves;
}

/** Puts what `replace` gives in the place of each instruction. */
export function replaceEach(list: Instruction[], replace: (instruction: Instruction) => readonly Instruction[]): void {
  for (const instruction of list.splice(0)) for (const replacement of replace(instruction)) list.push(replacement);
}

/** A copy that reads other registers. It shares its inner lists and its target with the original. */
export function withReads(instruction: Instruction, rename: (register: Register) => Register): Instruction {
  if (instruction.kind === "compute")
    return {
      ...instruction,
      operands: instruction.operands.map((one) => (one.kind === "register" ? rename(one) : one)),
    };
  const { body, whenTrue, whenFalse, ...own } = instruction as Instruction & Record<string, unknown>;
  return { ...instruction, ...renamed(own as Instruction, rename) } as Instruction;
}

const OPAQUE: ReadonlySet<string | undefined> = new Set(["given", "region", "site"]);

/** A copy on other registers, with targets of its own for the blocks inside it. */
export function renamed(
  instruction: Instruction,
  rename: (register: Register) => Register,
  targets = new Map<JumpLabel, JumpLabel>(),
): Instruction {
  if (instruction.kind === "block") targets.set(instruction.target, { ...instruction.target });
  function copy(part: unknown, key?: string): unknown {
    if (typeof part !== "object" || part === null || OPAQUE.has(key)) return part;
    if (key === "target") return targets.get(part as JumpLabel) ?? part;
    if (Array.isArray(part)) return part.map((item) => copy(item));
    const { kind } = part as Partial<Input | Instruction>;
    if (kind === "constant") return part;
    if (kind === "register") return rename(part as Register);
    if (kind && part !== instruction) return renamed(part as Instruction, rename, targets);
    return Object.fromEntries(Object.entries(part).map(([name, value]) => [name, copy(value, name)]));
  }
  return copy(instruction) as Instruction;
}
