import type { Program, Statement } from "./nodes.ts";
import { bodiesOf, escapesOf, someStatement } from "./walk.ts";

function knowsItsPlace(statement: Statement): boolean {
  if ("place" in statement) return statement.place.memory.space === "shared";
  if (statement.kind === "distribute") return statement.over !== "elements";
  return ["position", "barrier", "warpVote", "shuffle", "warpCombine"].includes(statement.kind);
}

const leavesTrace = (statement: Statement): boolean =>
  statement.kind === "atomic" || statement.kind === "print" || statement.kind === "store";

function threadsAreInterchangeable(body: readonly Statement[]): boolean {
  return body.every((statement) => {
    if (statement.kind !== "distribute") {
      return (
        !leavesTrace(statement) && statement.kind !== "clear" && bodiesOf(statement).every(threadsAreInterchangeable)
      );
    }
    const nested = someStatement(statement.body, (inner) => inner.kind === "distribute");
    return statement.carried.length === 0 && escapesOf(statement.body).size === 0 && !nested;
  });
}

/**
 * Whether the kernel does the same on a grid of any shape: all its effects stand in `elements` loops, which it never
 * leaves early and which carry nothing from one index to the next.
 */
export const ignoresGridShape = (program: Pick<Program, "body">): boolean =>
  !someStatement(program.body, knowsItsPlace) && threadsAreInterchangeable(program.body);
