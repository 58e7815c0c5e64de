/**
 * A sum of small integers that may outgrow 32 bits takes them in blocks, each of which cannot.
 *
 *     for (k < n) s: f64 += convert(x[k])   =>   for (;k < n;) { for (2^23 turns, while k < n) w: i32 += x[k]; s += convert(w) }
 */
import { I32_MAX, magnitudeOf } from "../../../ir/analysis/intervals.ts";
import { analyseRanges } from "../../../ir/analysis/ranges.ts";
import { computationOf, definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Carried, Loop, Operand, Program, Statement } from "../../../ir/nodes.ts";
import { removeDeadCode } from "../../../ir/passes/dead-code.ts";
import { inline, rewrite } from "../../../ir/rewrite.ts";
import { bitsOf, constant } from "../../../ir/types.ts";
import { someStatement } from "../../../ir/walk.ts";
import { type Reductions, reductionsOf } from "./independence.ts";
import { inStretches } from "./stretches.ts";

/** With shorter blocks, combining the lanes after each would cost what the narrow sum saves. */
const LEAST_TURNS = 2 ** 12;

/** The `i32` term of each sum that is taken in blocks. */
type Terms = ReadonlyMap<Carried, Operand>;

function inBlocks(build: Builder, loop: Loop, counted: Reductions, terms: Terms, turns: number): void {
  const { carried } = loop;
  const routine = {
    parameters: carried.map(({ variable }) => variable),
    body: counted.turn,
    results: carried.map((one) => terms.get(one) ?? one.next),
  };
  const isWord = (n: number): boolean => terms.has(carried[n]);
  inStretches(build, loop, counted, (totals, _, take) => {
    function turn(held: readonly Operand[]): Operand[] {
      const values = held.map((one, n) => (isWord(n) ? totals[n] : one));
      return inline(build, routine, values).map((one, n) => (isWord(n) ? build.compute("add", held[n], one) : one));
    }
    const starts = totals.map((total, n) => (isWord(n) ? constant("i32", 0) : total));
    return take(starts, constant("u32", turns), { inLanes: true, turn }).map((one, n) =>
      isWord(n) ? build.compute("add", totals[n], build.cast("convert", totals[n].type, one)) : one,
    );
  });
}

/** For the loops that are marked to run in lanes. */
export function sumInWords(program: Program): readonly Statement[] {
  const isSpread = (one: Statement): one is Loop => one.kind === "loop" && one.inLanes === true;
  if (!someStatement(program.body, (one) => isSpread(one) && one.carried.some(({ next }) => bitsOf(next.type) === 64)))
    return program.body;
  const widenings = analyseRanges(program, (one, { intervalOf }) =>
    one.kind === "compute" && one.operation === "convert" && one.operands[0].type === "i32"
      ? { result: one.result, size: magnitudeOf(intervalOf(one.operands[0])) }
      : undefined,
  );
  const sizes = new Map<Operand, number>([...widenings.values()].map(({ result, size }) => [result, size]));

  const body = rewrite(program.body, (loop, build) => {
    if (!isSpread(loop)) return undefined;
    const reductions = reductionsOf(loop, program.math);
    if (reductions?.step !== 1) return undefined;
    const definitions = definitionsOf(reductions.turn);
    const terms = new Map<Carried, Operand>();
    let largest = 1;
    for (const { carried } of reductions.folds) {
      const sum = computationOf(carried.next, definitions);
      const wide =
        sum?.operation === "add" && sum.operands.includes(carried.variable)
          ? sum.operands.find((one) => sizes.has(one))
          : undefined;
      const term = wide && computationOf(wide, definitions)?.operands[0];
      if (!term || bitsOf(wide.type) !== 64 || sizes.get(wide)! * LEAST_TURNS > I32_MAX) continue;
      terms.set(carried, term);
      largest = Math.max(largest, sizes.get(wide)!);
    }
    if (terms.size === 0) return undefined;
    inBlocks(build, loop, reductions, terms, 2 ** Math.floor(Math.log2(I32_MAX / largest)));
    return [];
  });
  return removeDeadCode(body);
}
