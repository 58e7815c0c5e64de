import { constant, isInteger } from "../../../ir/types.ts";
import { FALSE, register } from "../../vector-ir/builder.ts";
import {
  forEachInstruction,
  type Input,
  type Instruction,
  isVector,
  type JumpLabel,
  listsOf,
  writesOf,
} from "../../vector-ir/instructions.ts";
import { type Definitions, definitionsIn, replaceEach } from "../../vector-ir/use-def.ts";
import { type Compute, constantOf } from "../vector-math.ts";

/** Dissolves each block that is left only at its end. */
function dissolveBlocks(body: Instruction[]): void {
  const jumps = new Map<JumpLabel, number>();
  forEachInstruction(body, (instruction) => {
    if (instruction.kind === "jump") jumps.set(instruction.target, (jumps.get(instruction.target) ?? 0) + 1);
  });
  const visit = (list: Instruction[]): void =>
    replaceEach(list, (instruction) => {
      for (const inner of listsOf(instruction)) visit(inner);
      if (instruction.kind !== "block") return [instruction];
      const last = instruction.body.at(-1);
      const endsInJump = last?.kind === "jump" && last.target === instruction.target;
      if ((jumps.get(instruction.target) ?? 0) > Number(endsInJump)) return [instruction];
      return endsInJump ? instruction.body.slice(0, -1) : instruction.body;
    });
  visit(body);
}

/** `cleared` are the masks that are known to have no lane on. */
function improve(compute: Compute, definitions: Definitions, cleared: ReadonlySet<Input>): Instruction[] | undefined {
  const { operation, operands, result } = compute;
  const [a, b] = operands;
  const madeBy = (input: Input, wanted: Compute["operation"]): readonly Input[] | undefined => {
    const definition = definitions.get(input);
    return definition?.kind === "compute" && definition.operation === wanted ? definition.operands : undefined;
  };
  if (operation === "or" && cleared.has(a)) return [{ kind: "move", result, value: b }];
  if (operation === "select" && isInteger(result.type) && isVector(a)) {
    // To choose the term or 0 is one instruction, and to choose the sum is three, which a count would wait for.
    for (const arm of [1, 2]) {
      const [old, term] = madeBy(operands[arm], "add") ?? [];
      if (old !== operands[3 - arm] || term.kind !== "constant") continue;
      const [chosen, zero] = [register(result.type, true), constant(result.type, 0)];
      return [
        { ...compute, result: chosen, operands: [a, zero, zero].with(arm, term) },
        { ...compute, operation: "add", operands: [old, chosen] },
      ];
    }
  }
  if (operation === "select" || (operation === "and" && result.type === "bool")) {
    const [mask, whenOn, whenOff] = operation === "select" ? operands : [b, a, FALSE];
    const [negated] = madeBy(mask, "not") ?? [];
    if (!negated || !definitions.has(negated) || !isVector(negated)) return undefined;
    return [{ ...compute, operation: "select", operands: [negated, whenOff, whenOn] }];
  }
  if (operation === "convert" && a.type === "u32" && result.type === "f32") {
    // Processors convert only signed lanes in one step.
    const [, shift] = madeBy(a, "shr") ?? [];
    if (!shift || !(Number(constantOf(shift)) & 31)) return undefined;
    const signed = register("i32", true);
    return [
      { ...compute, result: signed },
      { ...compute, operands: [signed] },
    ];
  }
  return undefined;
}

export function applyPeepholes(body: Instruction[]): void {
  dissolveBlocks(body);
  const definitions = definitionsIn(body);
  function visit(list: Instruction[]): void {
    const cleared = new Set<Input>();
    replaceEach(list, (instruction) => {
      const isOnVectors = instruction.kind === "compute" && instruction.result.vector;
      const improved = isOnVectors ? improve(instruction, definitions, cleared) : undefined;
      for (const written of writesOf(instruction)) cleared.delete(written);
      if (instruction.kind === "move" && constantOf(instruction.value) === false) cleared.add(instruction.result);
      for (const inner of listsOf(instruction)) {
        visit(inner);
        cleared.clear();
      }
      return improved ?? [instruction];
    });
  }
  visit(body);
}
