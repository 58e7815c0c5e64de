/**
 * Blocked summation: a long `f32` sum that its loop does not otherwise read is moved into a total after each block of
 * turns. What the total cannot hold stays in the sum, so only the roundings within a block are lost.
 *
 *     for (i < n) s += x[i]; use(s)
 *       =>   for (;;) { for (256 turns, while i < n) s += x[i]; [total, s] = twoSum(total, s) }; use(total + s)
 *
 * Sums are marked early and cut up late. So the passes in between see the loops as they were written, and all the
 * copies that they make of one give the same bits. An `f64` sum is left as JavaScript computes it.
 */
import { repeatedStartOf } from "../analysis/invariance.ts";
import { type Counter, counterOf } from "../analysis/loops.ts";
import { type AnyLoop, chainOf, tripCountsOf, waysOutOf } from "../analysis/sums.ts";
import { definitionsOf, freeVariablesOf, Liveness, mergesOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type { Carried, Loop, Operand, Program, Statement, Variable } from "../nodes.ts";
import { mapBodies, mapStatement } from "../rewrite.ts";
import { constant, isInteger, variable } from "../types.ts";
import { bodiesOf, fallsThrough, forEachStatement, someStatement } from "../walk.ts";

/** The terms of a block. Their roundings come to at most 2^-17 of the sum of their sizes. */
const BLOCK = 256;
/** What a long inner loop counts for. The errors of nested blocks add up, so outer ones are shorter. */
const INNER_TERMS = 4;
/** Only this changes no sum, not even one of negative zeros. */
const NOTHING = constant("f32", -0);

/** Outer statements come first. */
const mapLoops = (list: readonly Statement[], map: (loop: AnyLoop) => Statement | Statement[]): Statement[] =>
  list
    .flatMap((statement) => ("carried" in statement && fallsThrough(statement.body) ? map(statement) : statement))
    .map((one) => (bodiesOf(one).length > 0 ? mapBodies(one, (inner) => mapLoops(inner, map)) : one));

export function markLongSums(program: Program): readonly Statement[] {
  if (program.math !== "default") return program.body;
  const tripCounts = memoised((subject: Program) => tripCountsOf(subject, BLOCK + 1));
  const termsInAll = (sum: Carried, terms: number): number => terms && terms * tripCounts(program)(sum);
  const weigh = (inner: Carried, terms: number): number =>
    termsInAll(inner, terms) > BLOCK ? INNER_TERMS : termsInAll(inner, terms);
  const links = new Set<Operand>();

  return mapLoops(program.body, (loop) => {
    const terms = loop.carried.map((sum) => {
      const chain = sum.variable.type === "f32" ? chainOf(loop, sum, weigh) : undefined;
      const isInner = links.has(sum.variable);
      for (const link of chain?.keys() ?? []) links.add(link);
      const perTurn = chain?.get(sum.next) ?? 0;
      return termsInAll(sum, perTurn) > BLOCK ? { perTurn, isInner } : undefined;
    });
    const most = Math.max(1, ...terms.map((one) => one?.perTurn ?? 0));
    const turns = Math.max(1, BLOCK / 2 ** Math.ceil(Math.log2(most)));
    const carried = loop.carried.map((sum, n) =>
      terms[n] ? { ...sum, blocks: { turns, isInner: terms[n].isInner } } : sum,
    );
    return { ...loop, carried };
  });
}

/** The rounded sum, and exactly what it lacks. An infinite one lacks nothing, where the formula gives NaN. */
function twoSum(build: Builder, a: Operand, b: Operand): Operand[] {
  const sum = build.compute("add", a, b);
  const ofB = build.compute("sub", sum, a);
  const ofA = build.compute("sub", sum, ofB);
  const excess = build.compute("add", build.compute("sub", ofA, a), build.compute("sub", ofB, b));
  const isNumber = build.compute("lt", build.compute("abs", excess), Number.POSITIVE_INFINITY);
  return [sum, build.compute("select", isNumber, build.compute("neg", excess), NOTHING)];
}

/** A sum, by its place among the loop's carried values, with the total of its earlier blocks. */
interface Sum {
  readonly at: number;
  readonly total: Variable;
}

/** The total for each value that is made from a sum. By now an addition may be many statements, as an emulated `fma` is. */
function totalsOf({ body, carried }: AnyLoop, sums: readonly Sum[]): Map<Operand, Variable> {
  const readers = new Liveness<Operand>();
  for (const [merged, values] of mergesOf(body)) for (const value of values) readers.feed(value, [merged]);
  forEachStatement(body, (one) => {
    if (one.kind === "compute") for (const operand of one.operands) readers.feed(operand, [one.result]);
  });
  return new Map(
    sums.flatMap(({ at, total }) => Array.from(readers.solve([carried[at].variable]), (one) => [one, total] as const)),
  );
}

/** Makes whatever leaves the loop read the total too. */
function withWholeSumsOut(loop: AnyLoop, totalOf: ReadonlyMap<Operand, Variable>): Statement[] {
  const wayOutOf = waysOutOf(loop);
  function visit(list: readonly Statement[]): Statement[] {
    const [start, build] = [wayOutOf(list), new Builder(loop.site)];
    const links = freeVariablesOf(list.slice(start)).filter((one) => totalOf.has(one));
    const wholes = new Map<Operand, Operand>(links.map((one) => [one, build.compute("add", totalOf.get(one)!, one)]));
    const read = (part: readonly Statement[]): Statement[] =>
      part.map((statement) => mapStatement(statement, (operand) => wholes.get(operand) ?? operand, read));
    return [
      ...list.slice(0, start).map((one) => mapBodies(one, visit)),
      ...build.statements,
      ...read(list.slice(start)),
    ];
  }
  return visit(loop.body);
}

/** `carried` with the sums starting from their blocks' ends, and the totals after them. */
function withTotals(carried: readonly Carried[], sums: readonly Sum[], moved: readonly Operand[]): Carried[] {
  const all: Carried[] = carried.map((one) => ({ ...one, blocks: undefined }));
  for (const [n, { at, total }] of sums.entries()) {
    const { initial, blocks } = carried[at];
    all[at] = { ...all[at], initial: blocks!.isInner ? NOTHING : initial, next: moved[2 * n + 1] };
    all.push({ variable: total, initial: blocks!.isInner ? initial : NOTHING, next: moved[2 * n] });
  }
  return all;
}

/** For any loop: each turn counts itself, and tests whether it ends a block. */
function countingTurns(loop: AnyLoop, sums: readonly Sum[], turns: number): Statement[] {
  const { site } = loop;
  const turn = new Builder(site);
  turn.add(loop.body);
  const pairs = sums.map(({ at, total }) => [total, loop.carried[at].next] as const);
  const move = (): Operand[] => pairs.flatMap((pair) => twoSum(turn, ...pair));
  const count = variable("i32", "turns");
  const next = turn.compute("add", count, 1);
  const moved =
    turns === 1
      ? move()
      : turn.block(
          pairs.flatMap(() => ["f32", "f32"] as const),
          (exit) => {
            turn.if(turn.compute("eq", turn.compute("and", next, turns - 1), 0), () => exit(...move()), false);
            exit(...pairs.flat());
          },
        );
  const carried = [...withTotals(loop.carried, sums, moved), { variable: count, initial: constant("i32", 0), next }];
  if (loop.kind === "loop") return [{ ...loop, body: turn.statements, carried }];

  const results = carried.map((one, n) =>
    n < loop.results.length && !sums.some(({ at }) => at === n) ? loop.results[n] : variable(one.variable.type),
  );
  const wholes = sums.map(({ at }, n): Statement => {
    const operands = [results[loop.carried.length + n], results[at]];
    return { kind: "compute", site, result: loop.results[at], operation: "add", operands };
  });
  return [{ ...loop, body: turn.statements, carried, results }, ...wholes];
}

/** Strip-mining: the counter's limit is brought forward to the end of the block, so a turn costs what it did. */
function stripMined(
  loop: Loop,
  counter: Counter,
  test: number,
  sums: readonly Sum[],
  step: number,
  turns: number,
): Statement {
  const { site } = loop;
  const { limit, rises, reachesLimit, comparison } = counter;
  const starts = loop.carried.map((one) => ({ ...one.variable }));
  const ends = loop.carried.map((one) => ({ ...one.variable }));
  const outer = new Builder(site);
  const first = starts[loop.carried.findIndex((one) => one.variable === counter.variable)];
  const ahead = outer.compute("add", first, step * (turns - Number(reachesLimit)));
  const fits = rises ? outer.compute("lt", first, ahead) : outer.compute("lt", ahead, first);
  const end = outer.compute("select", fits, outer.compute(rises ? "min" : "max", ahead, limit), limit);

  const label = { name: "block" };
  const head = new Builder(site);
  const condition = head.compute(
    comparison.operation,
    ...comparison.operands.map((one) => (one === limit ? end : one)),
  );
  const again = { ...comparison, result: variable("bool") };
  const leave: Statement[] = [
    again,
    { ...(loop.body[test] as Counter["test"]), condition: again.result },
    { kind: "exit", site, label, values: loop.carried.map((one) => one.variable) },
  ];
  const [whenTrue, whenFalse] = counter.test.whenTrue.length === 0 ? [[], leave] : [leave, []];
  head.add([{ ...counter.test, condition, whenTrue, whenFalse }]);
  const carried = loop.carried.map(({ variable, next }, n) => ({ variable, initial: starts[n], next }));
  const inner: Loop = { ...loop, carried, body: loop.body.toSpliced(test, 1, ...head.statements) };
  outer.add([{ kind: "block", site, label, results: ends, body: [inner] }]);
  const moved = sums.flatMap(({ at, total }) => twoSum(outer, total, ends[at]));
  const passed = loop.carried.map((one, n) => ({ ...one, variable: starts[n], next: ends[n] }));
  return { kind: "loop", site, rarelyRepeats: true, carried: withTotals(passed, sums, moved), body: outer.statements };
}

function inBlocks(marked: AnyLoop, mayStripMine: boolean): Statement[] {
  const sums = marked.carried.flatMap(({ blocks }, at) => (blocks ? { at, total: variable("f32", "total") } : []));
  const totalOf = totalsOf(marked, sums);
  const { turns } = marked.carried[sums[0].at].blocks!;
  const whole = <L extends AnyLoop>(loop: L): L => ({ ...loop, body: withWholeSumsOut(loop, totalOf) });

  if (marked.kind === "loop" && turns > 1 && mayStripMine && !containsEffect(marked.body, Effect.meetsWarp)) {
    const start = repeatedStartOf(marked, true);
    const loop = { ...marked, body: marked.body.filter((statement) => !start.includes(statement)) };
    const definitions = definitionsOf([loop]);
    const counter = counterOf(loop, definitions);
    const step = counter?.step.kind === "constant" && isInteger(counter.step.type) ? Number(counter.step.value) : 0;
    const isRegular = counter && (counter.rises ? step > 0 : step < 0) && Math.abs(step) * turns < 2 ** 30;
    if (isRegular && !definitions.has(counter.limit)) {
      return [...start, stripMined(whole(loop), counter, loop.body.indexOf(counter.test), sums, step, turns)];
    }
  }
  return countingTurns(whole(marked), sums, turns);
}

const isMarked = (statement: Statement): boolean =>
  "carried" in statement && statement.carried.some((one) => one.blocks);

/** `findRigid` gives a test for the loops that must not be strip-mined. Both forms give the same bits. */
export function addSumsInBlocks(
  body: readonly Statement[],
  findRigid?: () => (loop: Statement) => boolean,
): readonly Statement[] {
  if (!someStatement(body, isMarked)) return body;
  // Loops are copied on the way, and their variables are not.
  const [rigid, isRigid] = [new Set<Operand>(), findRigid?.()];
  forEachStatement(
    body,
    (loop) => loop.kind === "loop" && isMarked(loop) && isRigid?.(loop) && rigid.add(loop.carried[0].variable),
  );
  // What an outer loop adds on its ways out is on the inner loops' ways out too, so it must come first.
  return mapLoops(body, (loop) => (isMarked(loop) ? inBlocks(loop, !rigid.has(loop.carried[0].variable)) : loop));
}
