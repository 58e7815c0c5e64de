/**
 * Where values are computed. Newer versions of V8 move nothing out of a loop. Older ones, as in Node 20, put off each
 * computation until its first use, even into a loop, or until after so many loads that those fill all registers. A
 * store of the value, which nothing reads, *anchors* it where it stands.
 *
 *     loop { v = mul x, (sqrt n) }   =>   anchored r: <f32> = sqrt n; loop { v = mul x, r }
 */
import { analyseInvariance } from "../../../ir/analysis/invariance.ts";
import { bitsOf } from "../../../ir/types.ts";
import type { Schedule } from "../../schedule.ts";
import { register } from "../../vector-ir/builder.ts";
import { isPureInstruction } from "../../vector-ir/effects.ts";
import {
  forEachInstruction,
  type Input,
  type Instruction,
  listsOf,
  type Register,
  readsOf,
  usualListsOf,
  type VectorProgram,
  writesOf,
} from "../../vector-ir/instructions.ts";
import { definitionsIn, replaceEach } from "../../vector-ir/use-def.ts";
import { shortLanesOf } from "../function-writer.ts";
import type { Compute } from "../vector-math.ts";

const isLoop = ({ kind }: Instruction): boolean => kind === "loop" || kind === "eachWarp";

const hasLoop = (list: readonly Instruction[]): boolean =>
  list.some((one) => isLoop(one) || listsOf(one).some(hasLoop));

/** A list that seldom runs may still take long, if it has a loop. */
const listsWorthTuning = (instruction: Instruction): Instruction[][] =>
  listsOf(instruction).filter((list) => usualListsOf(instruction).includes(list) || hasLoop(list));

/** Whether the operand is spread over the lanes, if it is a scalar. */
export const isSplat = ({ operation }: Compute, position: number): boolean =>
  operation === "select" ? position > 0 : position === 0 || (operation !== "shl" && operation !== "shr");

/** Moves what does not change in a loop, the spreading of scalars included, to before it. Nothing of that can trap. */
export function hoistInvariants(body: Instruction[]): void {
  const movable = new Set(definitionsIn(body).keys());

  function takeInvariants(loop: Instruction): Instruction[] {
    const written: Register[] = [];
    forEachInstruction([loop], (inner) => written.push(...writesOf(inner)));
    const invariance = analyseInvariance(written, readsOf, writesOf);
    const hoisted: Instruction[] = [];
    const splats = new Map<Input, Register>();
    function asVector(value: Input): Input {
      if (value.kind === "constant" || value.vector || !invariance.isInvariant(value)) return value;
      if (!splats.has(value)) {
        const result = register(value.type, true);
        splats.set(value, result);
        movable.add(result);
        hoisted.push({ kind: "move", result, value });
      }
      return splats.get(value) as Register;
    }
    const visit = (list: Instruction[]): void =>
      replaceEach(list, (inner) => {
        // An inner loop has been through this already.
        if (!isLoop(inner)) usualListsOf(inner).forEach(visit);
        if (!("result" in inner) || !isPureInstruction(inner)) return [inner];
        if (movable.has(inner.result) && invariance.takeOut(inner)) {
          hoisted.push(inner);
          return [];
        }
        if (inner.kind !== "compute" || !inner.result.vector) return [inner];
        return [{ ...inner, operands: inner.operands.map((one, n) => (isSplat(inner, n) ? asVector(one) : one)) }];
      });
    listsOf(loop).forEach(visit);
    return hoisted;
  }

  const hoistIn = (list: Instruction[]): void =>
    replaceEach(list, (instruction) => {
      listsOf(instruction).forEach(hoistIn);
      return isLoop(instruction) ? [...takeInvariants(instruction), instruction] : [instruction];
    });
  hoistIn(body);
}

/** How a value came about since the last anchors. */
interface Lineage {
  readonly depth: number;
  readonly steps: number;
  readonly loads: ReadonlySet<Register>;
}

function stepsOf(instruction: Instruction & { result: Register }): number {
  const { type, vector } = instruction.result;
  if (instruction.kind === "lanes") return 0;
  if (instruction.kind === "move") return readsOf(instruction).some((read) => read.vector !== vector) ? 2 : 0;
  if (instruction.kind !== "compute") return 2;
  if (vector || type === "f32" || type === "f64" || ["div", "rem"].includes(instruction.operation)) return 2;
  return instruction.operation === "convert" || type === "bool" ? 0 : 1;
}

export function anchorValues({ body, layout }: VectorProgram, schedule: Schedule): void {
  const definitions = definitionsIn(body);
  const lineages = new Map<Register, Lineage>();
  function sizeOf(loaded: Register): number {
    const load = definitions.get(loaded);
    if (load?.kind !== "load" || !load.access.spread) return 1;
    return loaded.isShort ? layout.lanes / shortLanesOf(loaded) : (layout.lanes * bitsOf(loaded.type)) / 128;
  }
  function anchor(value: Register): void {
    value.isAnchored = true;
    lineages.delete(value);
  }

  function visit(list: readonly Instruction[], depth: number): void {
    for (const instruction of list) {
      let steps = 0;
      const loads = new Set<Register>();
      for (const read of readsOf(instruction)) {
        const lineage = lineages.get(read);
        if (lineage && lineage.depth < depth && lineage.steps >= schedule.leastAnchoredSteps) anchor(read);
        else if (lineage) steps += lineage.steps;
        if (lineage?.depth === depth) for (const load of lineage.loads) loads.add(load);
      }
      for (const inner of listsWorthTuning(instruction)) visit(inner, depth + Number(isLoop(instruction)));
      if (!("result" in instruction) || !definitions.has(instruction.result)) continue;
      const { result } = instruction;
      if (instruction.kind === "load") lineages.set(result, { depth, steps: 0, loads: new Set([result]) });
      if (!isPureInstruction(instruction)) continue;
      lineages.set(result, { depth, steps: steps + stepsOf(instruction), loads });
      if (loads.size > 2 && [...loads].reduce((sum, load) => sum + sizeOf(load), 0) >= schedule.mostWaitingRegisters)
        anchor(result);
    }
  }
  visit(body, 0);
}
