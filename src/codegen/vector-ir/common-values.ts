/**
 * Common-subexpression elimination for what the vectoriser itself repeats, such as the offsets of each field of a struct.
 *
 *     a = mul i, pitch; x = load [p + a]; b = mul i, pitch; y = load [q + b]   =>   …; y = load [q + a]
 */

import { Effect } from "../../ir/effects.ts";
import { numbering, ScopedMap } from "../../ir/maps.ts";
import { instructionHas } from "./effects.ts";
import {
  forEachInstruction,
  type Input,
  type Instruction,
  listsOf,
  type Register,
  readsOf,
  writesOf,
} from "./instructions.ts";
import { definitionsIn, withReads } from "./use-def.ts";

export function reuseValues(body: Instruction[]): void {
  const definitions = definitionsIn(body);
  const number = numbering();
  const available = new ScopedMap<string, Register>();
  const replaced = new Map<Register, Register>();
  /** How often each register may have been set so far. */
  const writes = new Map<Register, number>();

  const isReplaced = (read: Register): boolean => replaced.has(read);
  const noteWrite = (written: Register): unknown => writes.set(written, (writes.get(written) ?? 0) + 1);

  function noteWrites(instruction: Instruction): void {
    writesOf(instruction).forEach(noteWrite);
  }
  const keyOfInput = (input: Input): string =>
    input.kind === "register"
      ? `${number(input)}.${writes.get(input)}`
      : `${input.type}:${Object.is(input.value, -0) ? "-0" : input.value}`;

  function keyOf(instruction: Instruction): string | undefined {
    if (instruction.kind !== "compute" || !definitions.has(instruction.result)) return undefined;
    const { operation, operands, result, picks, ofLowHalves } = instruction;
    let key = `${operation} ${result.type}${result.vector ? "v" : ""}${picks ? "p" : ""}${ofLowHalves ? "h" : ""}`;
    for (let n = 0; n < operands.length; n++) key += ` ${keyOfInput(operands[n])}`;
    return key;
  }

  function visit(list: Instruction[]): void {
    let kept = 0;
    for (const old of list) {
      const isStale = readsOf(old).some(isReplaced);
      const instruction = isStale ? withReads(old, (read) => replaced.get(read) ?? read) : old;
      const key = keyOf(instruction);
      const earlier = key && available.get(key);
      if (earlier) {
        replaced.set(writesOf(instruction)[0], earlier);
        continue;
      }
      if (key) available.set(key, writesOf(instruction)[0]);
      // What a loop sets late in one turn, it has set before the next.
      if (instructionHas(instruction, Effect.repeats)) forEachInstruction([instruction], noteWrites);
      else noteWrites(instruction);
      for (const inner of listsOf(instruction)) available.scope(() => visit(inner));
      list[kept++] = instruction;
    }
    list.length = kept;
  }
  visit(body);
}
