/**
 * Jump threading: a branch on `c && t` moves to where `t` is worked out, if it loads from a view that `t` does. Then
 * `simplify` can reuse that load, and turn the inner branch into a select.
 *
 *     r = c && x[i] < m; if (r) m = x[i]   =>   if (c) { if (x[i] < m) m = x[i] }
 */
import type { Block, Exit, If, Statement } from "../nodes.ts";
import { mapBodies } from "../rewrite.ts";
import { constant, sameOperand } from "../types.ts";
import { countUses, escapesOf, isWritten, memoriesOf, someStatement } from "../walk.ts";

const branchOf = (one: Statement | undefined): If | undefined =>
  one?.kind === "block" && one.body.length === 1 && one.body[0].kind === "if" ? one.body[0] : undefined;

const leaves = (one: Statement | undefined, { label }: Block): one is Exit =>
  one?.kind === "exit" && one.label === label;

/** The parts of `c && t`, if the branch is on that: the branch on `c`, and the steps that give `t`. */
function conjunctionOf(test: Block, user: If | undefined): { first: If; steps: Statement[]; last: Exit } | undefined {
  const first = branchOf(test);
  if (!first || test.results.length !== 1 || user?.condition !== test.results[0]) return undefined;
  const [steps, last, [otherwise]] = [first.whenTrue.slice(0, -1), first.whenTrue.at(-1), first.whenFalse];
  const isAnd = leaves(otherwise, test) && sameOperand(otherwise.values[0], constant("bool", false));
  return isAnd && leaves(last, test) && escapesOf(steps).size === 0 ? { first, steps, last } : undefined;
}

/** The two blocks as one, if the first is an `&&` and the second does nothing but leave where that fails. */
function threaded(test: Block, user: Statement): Block | undefined {
  const second = branchOf(user);
  const parts = conjunctionOf(test, second);
  if (!parts || !second || user.kind !== "block") return undefined;
  const { first, steps, last } = parts;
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

/** One branch in another, if the second stores to a view that the end of its `&&` has loaded from. */
function nested(test: Block, user: Statement): If | undefined {
  const parts = user.kind === "if" && user.whenFalse.length === 0 && conjunctionOf(test, user);
  if (!parts || !memoriesOf(parts.steps).some((memory) => isWritten(user.whenTrue, memory))) return undefined;
  return { ...parts.first, whenTrue: [...parts.steps, { ...user, condition: parts.last.values[0] }], whenFalse: [] };
}

/** Each gives the same list if nothing changes. */
export const threadJumps = (body: readonly Statement[]): readonly Statement[] => joinedBy(threaded, body);
export const nestGuardsOfStores = (body: readonly Statement[]): readonly Statement[] => joinedBy(nested, body);

function joinedBy(
  join: (test: Block, user: Statement) => Statement | undefined,
  body: readonly Statement[],
): readonly Statement[] {
  let [uses, hasChanged]: [ReturnType<typeof countUses>?, boolean?] = [];
  function visit(list: readonly Statement[]): Statement[] {
    const statements: Statement[] = [];
    for (const old of list) {
      const [before, one] = [statements.at(-1), mapBodies(old, visit)];
      const joined = before?.kind === "block" && join(before, one);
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
