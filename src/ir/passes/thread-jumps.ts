/**
 * Jump threading: a branch on `c && t` moves to where `t` is worked out, if it loads from a view that `t` does. Then
 * `simplify` can reuse that load, and turn the inner branch into a select.
 *
 *     r = c && x[i] < m; if (r) m = x[i]   =>   if (c) { if (x[i] < m) m = x[i] }
 */
import type { Block, Exit, If, Statement } from "../nodes.ts";
import { mapBodies } from "../rewrite.ts";
import { constant, sameOperand } from "../types.ts";
import { countUses, escapesOf, memoriesOf, someStatement } from "../walk.ts";

const branchOf = (one: Statement | undefined): If | undefined =>
  one?.kind === "block" && one.body.length === 1 && one.body[0].kind === "if" ? one.body[0] : undefined;

/** The two blocks as one, if the first is an `&&` and the second does nothing but leave where that fails. */
function threaded(test: Block, user: Block): Block | undefined {
  const [first, second] = [branchOf(test), branchOf(user)];
  if (!first || !second || test.results.length !== 1 || second.condition !== test.results[0]) return undefined;
  const leaves = (one: Statement | undefined, { label }: Block): one is Exit =>
    one?.kind === "exit" && one.label === label;
  const [steps, last, [otherwise]] = [first.whenTrue.slice(0, -1), first.whenTrue.at(-1), first.whenFalse];
  const isAnd = leaves(otherwise, test) && sameOperand(otherwise.values[0], constant("bool", false));
  if (!isAnd || !leaves(last, test) || escapesOf(steps).size > 0) return undefined;
  const tested = memoriesOf(steps);
  const loadsAgain = someStatement(second.whenTrue, (one) => one.kind === "load" && tested.includes(one.place.memory));
  if (!loadsAgain || !second.whenFalse.every((one) => leaves(one, user))) return undefined;

  const { site } = user;
  const [outer, results] = [{ ...user.label }, user.results.map((result) => ({ ...result }))];
  const inner: Block = { ...user, results, body: [{ ...second, condition: last.values[0] }] };
  const whenTrue: Statement[] = [...steps, inner, { kind: "exit", site, label: outer, values: results }];
  const whenFalse = second.whenFalse.map((exit) => ({ ...(exit as Exit), label: outer }));
  return { ...user, label: outer, body: [{ ...first, whenTrue, whenFalse }] };
}

/** Gives the same list if nothing changes. */
export function threadJumps(body: readonly Statement[]): readonly Statement[] {
  let [uses, hasChanged]: [ReturnType<typeof countUses>?, boolean?] = [];
  function visit(list: readonly Statement[]): Statement[] {
    const statements: Statement[] = [];
    for (const old of list) {
      const [before, one] = [statements.at(-1), mapBodies(old, visit)];
      const joined = before?.kind === "block" && one.kind === "block" && threaded(before, one);
      if (joined) uses ??= countUses(body);
      if (joined && uses!.get(before.results[0]) === 1) {
        statements[statements.length - 1] = joined;
        hasChanged = true;
      } else statements.push(one);
    }
    return statements;
  }
  const result = visit(body);
  return hasChanged ? result : body;
}
