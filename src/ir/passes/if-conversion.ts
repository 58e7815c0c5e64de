/**
 * If-conversion, a step of `simplify`: a block whose branches only choose among cheap values becomes selects.
 *
 *     r = a: { if (c) exit a(x + 1); exit a(y) }   =>   r = select c, x + 1, y
 */
import { Builder } from "../builder.ts";
import { isPure } from "../effects.ts";
import type { Block, Operand, Statement } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { someStatement } from "../walk.ts";

/** How many operations may run although their arm was not taken. More than that is worth a branch. */
export const MOST_SPECULATED = 12;

const CHEAP: ReadonlySet<Operation> = new Set([
  ...(["add", "sub", "mul", "fma", "neg", "abs", "min", "max", "copysign", "floor", "ceil", "trunc"] as const),
  ...(["and", "or", "xor", "not", "shl", "shr", "eq", "ne", "lt", "le", "select", "convert", "bitcast"] as const),
]);

export const isCheap = (statement: Statement): boolean =>
  statement.kind === "compute" ? CHEAP.has(statement.operation) : isPure(statement);

export interface Flattened {
  readonly statements: readonly Statement[];
  readonly results: readonly Operand[];
}

/** The block as straight-line code, if it is left only at its end, or its branches are cheap enough to be selects. */
export function flatten(block: Block, mostSpeculated: number, mayRun = isCheap): Flattened | undefined {
  const { body, label } = block;
  const leaves = (statement: Statement): boolean => statement.kind === "exit" && statement.label === label;
  const firstExit = body.findIndex((statement) => someStatement([statement], leaves));
  if (firstExit < 0) return { statements: body, results: [] };

  const build = new Builder(block.site);
  let budget = mostSpeculated;
  function speculate(list: readonly Statement[]): readonly Operand[] | undefined {
    for (const [n, statement] of list.entries()) {
      if (statement.kind === "exit") return leaves(statement) ? statement.values : undefined;
      if (--budget < 0) return undefined;
      if (statement.kind === "if") {
        // Selects would make every run wait for the rare arm.
        if (statement.expected !== undefined) return undefined;
        const rest = list.slice(n + 1);
        const a = speculate([...statement.whenTrue, ...rest]);
        const b = a && speculate([...statement.whenFalse, ...rest]);
        return b && a.map((value, k) => build.compute("select", statement.condition, value, b[k]));
      }
      // A statement that both arms reach would be defined twice.
      if (!mayRun(statement) || build.statements.includes(statement)) return undefined;
      build.add([statement]);
    }
    return [];
  }
  const results = speculate(body.slice(firstExit));
  return results && { statements: [...body.slice(0, firstExit), ...build.statements], results };
}
