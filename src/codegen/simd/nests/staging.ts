/**
 * A short row that a turn goes through many times is gathered once, into a local array, whose lanes lie side by side.
 *
 *     for (c < k) for (f < d) s += g(x[i][f], c)
 *       =>   for (f < d) row[f] = x[i][f]; for (c < k) for (f < d) s += g(row[f], c)
 */
import type { ScalarType } from "../../../core/element-types.ts";
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { type Counter, countedLoopOf, hasInnerLoop, stepsByOne } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf, freeVariablesOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import type { ArrayMemory, Block, Distribute, Load, Loop, Operand, Place, Statement } from "../../../ir/nodes.ts";
import { inline, instantiate, mapBodies } from "../../../ir/rewrite.ts";
import { loadIfInBounds } from "../../../ir/speculation.ts";
import { constant, sameOperand } from "../../../ir/types.ts";
import { forEachStatement, isWritten, operandsOf } from "../../../ir/walk.ts";
import { LANES, type NestCosts } from "./costs.ts";
import { isRegular } from "./strides.ts";

export interface Staged {
  readonly loop: Distribute;
  /** They stand before it, and give the two conditions. */
  readonly statements: readonly Statement[];
  /** The rows fit their arrays. Only then may the loop run. */
  readonly fits: Operand;
  /** There are turns for the lanes, and each goes through its rows often enough to make up for the gathers. */
  readonly pays: Operand;
}

/** Longer rows fill the lanes by themselves. */
const LONGEST_ROW = 32;
const LEAST_PASSES = 4;
const MOST_ROWS = 4;

/** With the lanes on the last index. The views must not overlap. */
export function stageRows(turns: Distribute, costs: NestCosts): Staged | undefined {
  const lanes = costs.along(turns.indices.at(-1)!);
  const guard = new Builder(turns.site);
  const known = hoistingFrom(guard, [turns]);
  const span = (first: Operand, end: Operand): Operand => guard.compute("sub", end, first);
  const fits: Operand[] = [];
  const pays: Operand[] = [guard.compute("le", 2 * LANES, span(turns.begin.at(-1)!, turns.end.at(-1)!))];
  let rows = 0;

  /** The block of a loop, after the filling of the rows that its inner loops read alike in all its turns. */
  function staged(block: Block, outer: Loop): Statement[] {
    const passes = countedLoopOf(outer)?.counter;
    const [from, to] = passes?.rises ? [passes.initial, passes.limit].map(known) : [];
    if (!from || !to || from.type !== "i32") return [block];
    const [build, inside] = [new Builder(block.site), definitionsOf([block])];
    const twins = new Map<Statement, Statement[]>();

    function stage(inner: Loop, { variable: index }: Counter, end: Operand): void {
      const sliceOf = (one: Statement): Statement[] => backwardSlice(operandsOf(one), inside, () => true);
      const repeats = (one: Statement): boolean =>
        freeVariablesOf([...sliceOf(one), one]).every((free) => free === index || !inside.has(free));
      const isGather = (one: Statement): one is Load =>
        one.kind === "load" &&
        one.place.memory.space === "argument" &&
        !one.place.arrays?.length &&
        !isRegular(lanes.ofPlace(one.place)) &&
        !isWritten(turns.body, one.place.memory);
      const loads = inner.body
        .filter(isGather)
        .filter(repeats)
        .slice(0, MOST_ROWS - rows);
      if (loads.length === 0) return;
      rows += loads.length;
      // The checks go with the loads only if the first pass is sure to make them all.
      const isSure = block.body[0] === outer && outer.body.some((one) => one.kind === "block" && one.body[0] === inner);
      const checks = isSure ? inner.body.filter((one) => one.kind === "checkIndex" && repeats(one)) : [];
      for (const check of checks) twins.set(check, []);

      const fill = (at: Operand): [] => {
        const copy = (body: Statement[], results: readonly Operand[] = []) =>
          inline(build, { parameters: [index], body, results }, [at]);
        for (const check of checks) copy([...sliceOf(check), check]);
        for (const load of loads) {
          const element = load.result.type as ScalarType;
          const { name } = load.place.memory;
          const memory: ArrayMemory = { space: "local", name, element, shape: [LONGEST_ROW], unzeroed: true };
          const cell = (place: Operand): Place => ({ memory, indices: [place], type: element, offset: 0 });
          const value = loadIfInBounds(build, load, copy(sliceOf(load), load.place.indices));
          build.add([{ kind: "store", site: load.site, place: cell(at), value }]);
          twins.set(load, [{ ...load, place: cell(index) }]);
        }
        return [];
      };
      const hasPass = build.compute(passes!.reachesLimit ? "le" : "lt", from!, to!);
      build.if(hasPass, () => build.count(constant("i32", 0), end, [], fill), true);
      fits.push(guard.compute("le", end, LONGEST_ROW));
      // A sum of so few terms is one block.
      const carried = inner.carried.map((one) => (one.blocks?.isInner ? one : { ...one, blocks: undefined }));
      twins.set(inner, [{ ...inner, carried }]);
    }

    forEachStatement(outer.body, (inner) => {
      if (inner.kind !== "loop" || hasInnerLoop(inner.body)) return;
      const counter = countedLoopOf(inner)?.counter;
      if (!counter?.rises || counter.reachesLimit) return;
      const isPlain = sameOperand(counter.initial, constant("i32", 0)) && stepsByOne(counter);
      const end = isPlain && known(counter.limit);
      if (end) stage(inner, counter, end);
    });
    if (twins.size === 0) return [block];
    pays.push(guard.compute("le", LEAST_PASSES, span(from, to)));
    const replaced = (list: readonly Statement[]): Statement[] =>
      list.flatMap((one) => twins.get(one) ?? one).map((one) => mapBodies(one, replaced));
    return [...build.statements, ...replaced([block])];
  }

  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => {
      const outer = one.kind === "block" && one.body.find((inner) => inner.kind === "loop");
      return outer ? staged(one, outer) : mapBodies(one, visit);
    });
  const body = visit(turns.body);
  if (rows === 0) return undefined;
  const [loop] = instantiate({ parameters: [], body: [{ ...turns, body }], results: [] }, []).body;
  const all = (tests: readonly Operand[]): Operand => tests.reduce((a, b) => guard.compute("and", a, b));
  return { loop: loop as Distribute, fits: all(fits), pays: all(pays), statements: guard.statements };
}
