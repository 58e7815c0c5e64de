/**
 * Loop unrolling: writes out short innermost loops of known length. Run `simplify` after it.
 *
 *     for (k = 0; k < 2; k++) s += x[k]   =>   s += x[0]; s += x[1]
 */
import { invarianceIn } from "../analysis/invariance.ts";
import { countTurns, hasInnerLoop, turnOf } from "../analysis/loops.ts";
import type { Builder } from "../builder.ts";
import { isPure } from "../effects.ts";
import type { Loop, Operand, Statement } from "../nodes.ts";
import { inline, rewrite } from "../rewrite.ts";
import { countStatements, fallsThrough, forEachStatement } from "../walk.ts";

type Limits = Readonly<Record<"mostUnrolledTurns" | "mostUnrolledStatements" | "mostUnrolledLoads", number>>;

/** `turns` is what `countTurns` gives. The result suits `rewrite`. */
export function writeOut(build: Builder, loop: Loop, turns: number): [] {
  let current: readonly Operand[] = loop.carried.map(({ initial }) => initial);
  for (let turn = 0; turn < turns; turn++) current = inline(build, turnOf(loop), current);
  // The last turn always leaves, so this empty loop is never reached. It only says that control ends here.
  build.add([{ ...loop, carried: [], body: [] }]);
  return [];
}

export function unrollShortLoops(body: readonly Statement[], limits: Limits): Statement[] {
  return rewrite(body, (loop, build) => {
    if (loop.kind !== "loop" || loop.rarelyRepeats || !fallsThrough(loop.body)) return undefined;
    // Other copies of such a loop must go on adding in the same order.
    if (loop.inLanes || loop.carried.some(({ blocks }) => blocks)) return undefined;
    const turns = countTurns(loop, limits.mostUnrolledTurns + 1);
    if (!turns || hasInnerLoop(loop.body)) return undefined;
    // The copies will share the rest.
    const { takeOut } = invarianceIn([loop]);
    const changing = loop.body.filter((one) => !isPure(one) || !takeOut(one));
    if ((turns - 1) * countStatements(changing) > limits.mostUnrolledStatements) return undefined;
    let loads = 0;
    forEachStatement(loop.body, ({ kind }) => kind === "load" && loads++);
    if ((turns - 1) * loads > limits.mostUnrolledLoads) return undefined;
    return writeOut(build, loop, turns);
  });
}
