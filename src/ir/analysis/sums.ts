// Running sums: the carried values that a loop only adds to, and how many terms they may get.
import { elementCount } from "../../core/shapes.ts";
import { memoised } from "../maps.ts";
import type { Carried, Combiner, Compute, Distribute, Label, Loop, Operand, Program, Statement } from "../nodes.ts";
import { bodiesOf, escapesOf, fallsThrough, forEachStatement, operandsOf } from "../walk.ts";
import { counterOf, countTurns } from "./loops.ts";
import { analyseRanges, type Ranges } from "./ranges.ts";
import { definitionsOf, mergesOf } from "./use-def.ts";

export type AnyLoop = Loop | Distribute;

/** The values that a sum takes in one turn, each with the most terms that have been added on the way to it. */
export type Chain = ReadonlyMap<Operand, number>;

/** For each list in the loop, the place from which its statements are sure to leave the loop. */
export function waysOutOf(loop: AnyLoop): (list: readonly Statement[]) => number {
  const inner = new Set<Label>();
  forEachStatement(loop.body, (statement) => statement.kind === "block" && inner.add(statement.label));
  const mayStay = (statement: Statement): boolean => [...escapesOf([statement])].some((label) => inner.has(label));
  return (list) => (fallsThrough(list) ? list.length : list.findLastIndex(mayStay) + 1);
}

/** A loop may carry dozens of values, each of which is asked about. */
const structures = new WeakMap<AnyLoop, readonly [ReturnType<typeof mergesOf>, ReturnType<typeof waysOutOf>]>();

/** The terms in the result, if the operation only adds to a value of the chain, or chooses between two. */
function termsAfter({ operation, operands }: Compute, chain: Chain, combiner: Combiner): number | undefined {
  const [a, b, c] = operands.map((operand) => chain.get(operand));
  const held = [a, b, c].map((terms) => (terms === undefined ? "-" : "s")).join("");
  if (operation === "select") return held === "-ss" ? Math.max(b!, c!) : undefined;
  const others: Record<string, string[]> = combiner === "add" ? { sub: ["s--"], fma: ["--s"] } : {};
  const adds = { ...others, [combiner]: ["s--", "-s-"] }[operation as string]?.includes(held);
  return adds ? (a ?? b ?? c)! + 1 : undefined;
}

/**
 * Nothing if the loop does more with the value than add to it, other than on its way out. `weigh` says how many terms
 * an inner loop counts for, given those of one of its turns. With another `combiner`, that takes the place of adding.
 */
export function chainOf(
  loop: AnyLoop,
  sum: Carried,
  weigh: (inner: Carried, terms: number) => number,
  combiner: Combiner = "add",
): Chain | undefined {
  if (!structures.has(loop)) structures.set(loop, [mergesOf(loop.body), waysOutOf(loop)]);
  const [merges, wayOutOf] = structures.get(loop)!;
  const chain = new Map<Operand, number>([[sum.variable, 0]]);
  const isLink = (operand: Operand): boolean => chain.has(operand);
  const isWhole = (values: readonly Operand[]): boolean => values.every(isLink) || !values.some(isLink);

  const onlyAdds = (list: readonly Statement[]): boolean => list.slice(0, wayOutOf(list)).every(follows);

  function follows(statement: Statement): boolean {
    if (statement.kind === "compute") {
      if (!statement.operands.some(isLink)) return true;
      const terms = termsAfter(statement, chain, combiner);
      if (terms !== undefined) chain.set(statement.result, terms);
      return terms !== undefined;
    }
    if (statement.kind === "exit") return true;
    const carried = "carried" in statement ? statement.carried : undefined;
    if (!carried && operandsOf(statement).some(isLink)) return false;
    const before = chain.size;
    for (const one of carried ?? []) if (isLink(one.initial)) chain.set(one.variable, chain.get(one.initial)!);
    if (!bodiesOf(statement).every(onlyAdds)) return false;
    for (const one of carried ?? []) {
      if (!isWhole([one.initial, one.next])) return false;
      if (!isLink(one.next)) continue;
      const first = chain.get(one.initial)!;
      const added = weigh(one, chain.get(one.next)! - first);
      // It may be left from anywhere in its last turn.
      for (const link of [...chain.keys()].slice(before)) chain.set(link, first + added);
    }
    for (const result of "results" in statement ? statement.results : []) {
      const values = merges.get(result)!;
      if (!isWhole(values)) return false;
      if (values.some(isLink)) chain.set(result, Math.max(...values.map((value) => chain.get(value)!)));
    }
    return true;
  }

  const isSum = onlyAdds(loop.body) && loop.carried.every((one) => isLink(one.next) === (one === sum));
  return isSum ? chain : undefined;
}

/** An upper bound of the trip count of the loop that carries a value. Only a counter shows one above `mostTried`. */
export function tripCountsOf(program: Program, mostTried: number): (carried: Carried) => number {
  const definitions = definitionsOf(program.body);
  const questions = new Map<Statement, readonly [AnyLoop, (ranges: Ranges) => number]>();
  forEachStatement(program.body, (loop) => {
    if (loop.kind === "distribute") {
      const size = ({ gap }: Ranges): number =>
        elementCount(loop.end.map((end, n) => Math.max(gap(end, loop.begin[n]), 1)));
      questions.set(loop, [loop, size]);
    }
    if (loop.kind !== "loop") return;
    const counter = counterOf(loop, definitions);
    if (counter?.step.kind !== "constant" || counter.step.type !== "i32") return;
    const { initial, limit, rises, reachesLimit, test } = counter;
    const step = Number(counter.step.value) * (rises ? 1 : -1);
    const [low, high] = rises ? [initial, limit] : [limit, initial];
    if (step > 0) questions.set(test, [loop, ({ gap }) => Math.ceil((gap(high, low) + Number(reachesLimit)) / step)]);
  });
  const answers = analyseRanges(program, (statement, ranges) => questions.get(statement)?.[1](ranges));
  const bounds = new Map([...answers].map(([statement, most]) => [questions.get(statement)![0], most]));
  const mostOf = memoised(
    (loop: AnyLoop) => bounds.get(loop) ?? countTurns(loop as Loop, mostTried) ?? Number.POSITIVE_INFINITY,
  );
  return ({ variable }) => mostOf(definitions.get(variable) as AnyLoop);
}
