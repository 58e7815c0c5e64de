// Float operations that processors lack, written in the kernel language so that they vectorise like any other code.
import type { FloatType, Routine } from "../ir/nodes.ts";
import { OPERATIONS, type Operation } from "../ir/operations.ts";
import { compileRoutine } from "../language/compile.ts";
import type { PreludeTarget } from "./formats.ts";
import { mayHaveRoutine, preludeFunction } from "./functions.ts";

export { mayHaveRoutine, type PreludeTarget };

const routines = new Map<string, Routine | undefined>();

/** The routine that computes a float operation, or `undefined` for one that the target has itself. */
export function preludeRoutine(operation: Operation, type: FloatType, target: PreludeTarget): Routine | undefined {
  const key = `${operation} ${type} ${target.hasFma} ${target.fast} ${target.onlyF32}`;
  if (!routines.has(key)) {
    const source = preludeFunction(operation, type, target);
    const parameterTypes = new Array<FloatType>(OPERATIONS[operation].arity).fill(type);
    routines.set(key, source && compileRoutine(source, parameterTypes, { float: type, lacksF64: target.onlyF32 }));
  }
  return routines.get(key);
}
