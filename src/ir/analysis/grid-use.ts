// Whether a kernel can tell the shape of its grid. One that cannot may be run as a sweep.
import { containsEffect, Effect, hasEffect } from "../effects.ts";
import type { Program, Statement } from "../nodes.ts";
import { bodiesOf, escapesOf, someStatement } from "../walk.ts";

function threadsAreInterchangeable(body: readonly Statement[], mayLeave: boolean): boolean {
  return body.every((statement) => {
    if (statement.kind !== "distribute") {
      const isSilent = !hasEffect(statement, Effect.writes | Effect.prints);
      return isSilent && bodiesOf(statement).every((list) => threadsAreInterchangeable(list, mayLeave));
    }
    const nested = someStatement(statement.body, (inner) => inner.kind === "distribute");
    return statement.carried.length === 0 && (mayLeave || escapesOf(statement.body).size === 0) && !nested;
  });
}

/**
 * Whether the kernel does the same on a grid of any shape: all its effects stand in `elements` loops, which carry
 * nothing from one index to the next. It may leave them early only if `share-out` will see to that.
 */
export const ignoresGridShape = ({ body }: Pick<Program, "body">): boolean =>
  !containsEffect(body, Effect.seesGrid) && threadsAreInterchangeable(body, !containsEffect(body, Effect.synchronises));
