import type { FloatType, Routine } from "../ir/nodes.ts";
import type { Operation } from "../ir/operations.ts";

/** What a routine may count on. */
export interface PreludeTarget {
  /** The `fma` operation is a single instruction. */
  readonly hasFma: boolean;
  /** The kernel allows approximations. */
  readonly fast: boolean;
}

/** The routine that computes a float operation, or `undefined` for one that every target has itself. */
export function preludeRoutine(_operation: Operation, _type: FloatType, _target: PreludeTarget): Routine | undefined {
  return undefined;
}
