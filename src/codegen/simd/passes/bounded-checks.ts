/**
 * A loaded byte cannot be outside a table of 256, so one test before a loop can stand for such checks inside it.
 *
 *     k = load u8 x[i]; check k >> 2, n   =>   k = load u8 x[i], if 63 < n
 */
import { analyseRanges } from "../../../ir/analysis/ranges.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { CheckIndex, Operand, Program, Statement } from "../../../ir/nodes.ts";
import { mapBodies } from "../../../ir/rewrite.ts";

/** A table is seldom as long as a larger bound. */
const MOST_INDEX = 2 ** 16;

/** The body without those checks, and the test, if it has any. `given` are the values that are known before it. */
export function withoutBoundedChecks(
  build: Builder,
  program: Program,
  given: ReadonlySet<Operand>,
): { body: Statement[]; condition: Operand } | undefined {
  const highest = analyseRanges(program, (check, { intervalOf }) => {
    if (check.kind !== "checkIndex" || !given.has(check.extent)) return undefined;
    const [low, high] = intervalOf(check.index);
    return low >= 0 && high <= MOST_INDEX ? high : undefined;
  });
  if (highest.size === 0) return undefined;
  const tests = [...highest].map(([check, high]) => build.compute("lt", high, (check as CheckIndex).extent));
  const prune = (list: readonly Statement[]): Statement[] =>
    list.filter((one) => !highest.has(one)).map((one) => mapBodies(one, prune));
  return { body: prune(program.body), condition: tests.reduce((a, b) => build.compute("and", a, b)) };
}
