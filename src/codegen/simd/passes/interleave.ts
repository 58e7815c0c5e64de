/**
 * Several warps in one turn hide each other's latency, and load once what they all read.
 *
 *     for w of 16 warps { s += load a[w] * load b }
 *     =>  for g of 8 warps { t = load b; s0 += load a[2 * g] * t; s1 += load a[2 * g + 1] * t }
 */
import { Effect } from "../../../ir/effects.ts";
import type { Scalar } from "../../../ir/nodes.ts";
import { evaluator } from "../../../ir/operations.ts";
import { constant } from "../../../ir/types.ts";
import type { Schedule } from "../../schedule.ts";
import { register, VectorBuilder } from "../../vector-ir/builder.ts";
import { instructionHas } from "../../vector-ir/effects.ts";
import type { VectorProgram } from "../../vector-ir/instructions.ts";
import {
  countInstructions,
  type EachWarp,
  forEachInstruction,
  type Input,
  type Instruction,
  listsOf,
  type Register,
  readsOf,
  writesOf,
} from "../../vector-ir/instructions.ts";
import { definitionsIn, jumpsOut, renamed } from "../../vector-ir/use-def.ts";

/** Whether the warps can neither see each other's progress nor show their order. */
export function areIndependent(body: readonly Instruction[]): boolean {
  let hasEffects = false;
  forEachInstruction(body, (one) => {
    hasEffects ||= one.kind === "eachLane" || instructionHas(one, Effect.writes | Effect.synchronises | Effect.prints);
  });
  return !hasEffects;
}

/** For 32-bit integers that follow from the warp's index alone: the step from each warp of a group to the next, if fixed. */
function stepsInGroups(
  { index, count, body }: EachWarp,
  groups: readonly (readonly number[])[],
): Map<Register, number> {
  const definitions = definitionsIn(body);
  const byWarp = new Map<Input, Scalar[]>([[index, Array.from({ length: count }, (_, warp) => warp)]]);
  const steps = new Map<Register, number>();
  forEachInstruction(body, (instruction) => {
    if (instruction.kind !== "compute" || !definitions.has(instruction.result)) return;
    const { operation, operands, result } = instruction;
    if (!operands.every((operand) => operand.kind === "constant" || byWarp.has(operand))) return;
    const evaluate = evaluator(operation, operands[operands.length - 1].type, result.type);
    const values = Array.from({ length: count }, (_, warp) =>
      evaluate(
        ...operands.map((operand) => (operand.kind === "constant" ? operand.value : byWarp.get(operand)![warp])),
      ),
    );
    byWarp.set(result, values);
    if (result.type !== "i32" && result.type !== "u32") return;
    const distance = (from: number, to: number): number => Number(values[to]) - Number(values[from]);
    const step = distance(groups[0][0], groups[0][1]);
    if (groups.every((group) => group.every((warp, n) => distance(group[0], warp) === n * step)))
      steps.set(result, step);
  });
  return steps;
}

/** The registers of which each warp of a group needs its own. */
function ownRegisters(loop: EachWarp, steps: ReadonlyMap<Register, number>): Set<Register> {
  const own = new Set([loop.index]);
  function visit(list: readonly Instruction[], isParted: boolean): void {
    for (const instruction of list) {
      const differs = readsOf(instruction).some((read) => own.has(read));
      for (const written of writesOf(instruction))
        if (isParted || (differs && steps.get(written) !== 0)) own.add(written);
      for (const inner of listsOf(instruction)) visit(inner, isParted || differs);
    }
  }
  for (let known = 0; known < own.size; visit(loop.body, false)) known = own.size;
  return own;
}

/** Gives the loop itself if nothing is gained. */
function interleaved(
  loop: EachWarp,
  { layout, machine, blockDim: [x, y] }: VectorProgram,
  schedule: Schedule,
): EachWarp {
  const { liveBytes } = loop;
  const { mostInterleavedInstructions, leastSharedLoads } = schedule;
  if (liveBytes === undefined || countInstructions(loop.body) > mostInterleavedInstructions) return loop;
  // Warps in one column of the block have the most in common.
  const perRow = y > 1 && x % layout.width === 0 ? x / layout.width : 1;
  const room = (machine.vectorRegisters * machine.registerBytes) / 2;
  const together = [8, 4, 2].find((size) => (loop.count / perRow) % size === 0 && size * liveBytes <= room);
  if (!together) return loop;
  const groups = Array.from({ length: loop.count / together }, (_, group) => {
    const first = Math.floor(group / perRow) * perRow * together + (group % perRow);
    return Array.from({ length: together }, (_, member) => first + member * perRow);
  });
  const steps = stepsInGroups(loop, groups);
  const own = ownRegisters(loop, steps);
  const renamings = groups[0].map((_, member) => {
    const copies = new Map([...own].map((old) => [old, member === 0 ? old : { ...old }]));
    return (old: Register): Register => copies.get(old) ?? old;
  });

  let [gain, isPossible] = [0, true];
  const interleave = (list: readonly Instruction[]): Instruction[] =>
    list.flatMap((one): Instruction[] => {
      const written = writesOf(one);
      const step = steps.get(written[0]);
      if (step) {
        // As sums with a constant, the warps' addresses can share a register.
        const offsetCopies = renamings.slice(1).map((rename, n): Instruction => {
          const operands = [written[0], constant(written[0].type, (n + 1) * step)];
          return { kind: "compute", result: rename(written[0]), operation: "add", operands };
        });
        return [one, ...offsetCopies];
      }
      if ((written.length > 0 ? written : readsOf(one)).some((touched) => own.has(touched))) {
        isPossible &&= !jumpsOut(one);
        return renamings.map((rename) => renamed(one, rename));
      }
      gain += one.kind === "loop" ? leastSharedLoads : Number(one.kind === "load");
      if (one.kind === "if")
        return [{ ...one, whenTrue: interleave(one.whenTrue), whenFalse: interleave(one.whenFalse) }];
      return ["body" in one ? { ...one, body: interleave(one.body) } : one];
    });
  const body = interleave(loop.body);
  if (!isPossible || gain < leastSharedLoads) return loop;

  const index = register("i32", false, "warps");
  const out = new VectorBuilder(layout.lanes);
  const head = out.into([], () => {
    const column = out.compute("rem", index, perRow);
    const first = out.compute("add", out.compute("mul", out.compute("sub", index, column), together), column);
    for (const [member, rename] of renamings.entries())
      out.move(rename(loop.index), out.compute("add", first, member * perRow));
  });
  return { kind: "eachWarp", index, count: groups.length, body: [...head, ...body] };
}

export function interleaveWarps(program: VectorProgram, schedule: Schedule): void {
  forEachInstruction(program.body, (one) => {
    if (one.kind === "eachWarp") Object.assign(one, interleaved(one, program, schedule));
  });
}
