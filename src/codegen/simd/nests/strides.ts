// How a nest's accesses move through memory as one of its indices rises. It guides choices, and proves nothing.
import { sizeOf } from "../../../core/element-types.ts";
import { coefficientsOf } from "../../../ir/analysis/affine.ts";
import type { Stride } from "../../../ir/analysis/divergence.ts";
import { stepOf } from "../../../ir/analysis/loops.ts";
import { type Definitions, freeVariablesOf } from "../../../ir/analysis/use-def.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Compute, Memory, Operand, Place, Program } from "../../../ir/nodes.ts";
import { isFloat } from "../../../ir/types.ts";
import { boundBy, operandsOf } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { MOST_SPREAD } from "../../vector-ir/instructions.ts";

/** A smaller divisor cuts consecutive values into runs that fill no vector. */
const LEAST_RUN = 16;

/** Away from the edges, where a clamp changes nothing and a quotient stays the same. */
function usualStride({ operation, operands, result }: Compute, strides: readonly Stride[]): Stride {
  if (isFloat(result.type)) return undefined;
  if (operation === "select") return strides[1] === 0 ? strides[2] || undefined : strides[1];
  if (strides.includes(undefined)) return undefined;
  const [a, b] = strides as number[];
  const known = operands.map((operand) => (operand.kind === "constant" ? Number(operand.value) : undefined));
  const factors = coefficientsOf(operation, known);
  if (factors) return factors[0] * a + (factors[1] ?? 0) * (b ?? 0);
  if (operation === "min" || operation === "max") return a === 0 || b === 0 ? a + b : undefined;
  const hasRuns = a === 1 && b === 0 && (known[1] ?? LEAST_RUN) >= LEAST_RUN;
  return hasRuns ? { div: 0, rem: 1, and: 1 }[operation as string] : undefined;
}

/** Whether lanes so many elements apart are moved without a gather or a scatter. */
export const isRegular = (stride: Stride): boolean => stride !== undefined && Math.abs(stride) <= MOST_SPREAD;

/** Whether the place goes from row to row with one index, and along a row with the other. */
export const crosses = (place: Place, across: Strides, along: Strides): boolean =>
  !isRegular(across.ofPlace(place)) && isRegular(along.ofPlace(place)) && along.ofPlace(place) !== 0;

export interface Strides {
  ofValue(operand: Operand): Stride;
  /** In elements. */
  ofPlace(place: Place): Stride;
}

/** For each index or counter, the steps that values and places take with it. */
export function stridesIn(program: Program, facts: LaunchFacts, definitions: Definitions): (index: Operand) => Strides {
  function pitchesOf(memory: Memory): readonly (number | null)[] {
    if (memory.space === "argument") return facts.views[program.views.indexOf(memory)].pitches;
    return memory.shape.map((_, axis) => (axis === memory.shape.length - 1 ? sizeOf(memory.element) : null));
  }

  return memoised((index: Operand): Strides => {
    const stays = (operand: Operand): boolean => ofValue(operand) === 0;
    const ofValue = memoised((operand: Operand): Stride => {
      const definition = definitions.get(operand);
      const step = definition?.kind === "loop" ? stepOf(definition, operand, definitions) : undefined;
      if (operand === index) return step?.kind === "constant" ? Number(step.value) : 1;
      if (!definition || definition.kind === "distribute") return 0;
      if (definition.kind === "loop") {
        const { initial } = definition.carried.find(({ variable }) => variable === operand)!;
        if (step && (step.kind === "constant" || !definitions.has(step))) return ofValue(initial);
        if (boundBy(definition).some((other) => other === index)) return undefined;
      }
      if (("body" in definition ? freeVariablesOf([definition]) : operandsOf(definition)).every(stays)) return 0;
      return definition.kind === "compute" ? usualStride(definition, definition.operands.map(ofValue)) : undefined;
    });
    function ofPlace({ memory, indices, type }: Place): Stride {
      const pitches = pitchesOf(memory);
      const bytes = indices.map((one, axis) =>
        stays(one) ? 0 : (ofValue(one) ?? Number.NaN) * (pitches[axis] ?? Number.NaN),
      );
      const stride = bytes.reduce((a, b) => a + b, 0) / sizeOf(type);
      return Number.isInteger(stride) ? stride : undefined;
    }
    return { ofValue, ofPlace };
  });
}
