/**
 * A loop around a place that the data name counts in floats, as that place may be NaN or huge. This gives it bounds
 * that are sure to be small and whole, so that it counts in integers.
 *
 *     for (y = c - 1; y <= c + 1; y++) f(y)               =>   for (d = 0; d < 3; d++) if (c - 1 + d <= c + 1) f(c - 1 + d)
 *     for (y = max(a, 0); y <= min(b, h); y++) f(y)       =>   the same with both bounds saturated, and no turn for NaN
 */
import { mayBe } from "../analysis/float-intervals.ts";
import { Trait } from "../analysis/intervals.ts";
import { repeatedStartOf } from "../analysis/invariance.ts";
import { type CountedLoop, countedLoopOf, hasInnerLoop, stepsByOne } from "../analysis/loops.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect } from "../effects.ts";
import type { Loop, Operand, Statement, Variable } from "../nodes.ts";
import { MOST_FIXED_TURNS } from "../passes/normalise-loops.ts";
import { inline, mapBodies } from "../rewrite.ts";
import { constant, isFloat } from "../types.ts";
import { someStatement } from "../walk.ts";
import { Demand, type Representation } from "./representation.ts";

const SMALL = 2 ** 31 - 2;
/** A minimum and a maximum on each bound, and one to spare. */
const MOST_CLAMPS = 5;

const isWhole = (numbers: Representation, value: Operand): boolean => !mayBe(numbers.definedAs(value), Trait.fraction);

/** As a base and a constant. Each use of a narrower number has a conversion of its own, so that is the base. */
function partsOf(numbers: Representation, value: Operand): readonly [base: Operand | undefined, offset: number] {
  if (value.kind === "constant") return [undefined, Number(value.value)];
  const { operation, operands: [first, term] = [] } = (value.type === "f64" && numbers.computationOf(value)) || {};
  if (operation === "convert") return [first, 0];
  if ((operation !== "add" && operation !== "sub") || term.kind !== "constant") return [value, 0];
  const [base, offset] = partsOf(numbers, first);
  return [base, offset + (operation === "add" ? 1 : -1) * Number(term.value)];
}

/** An upper bound of `high - low`, where both follow from one value by constants and clamps. */
function spanOf(numbers: Representation, high: Operand, low: Operand, depth = MOST_CLAMPS): number {
  const [[top, above], [bottom, below]] = [high, low].map((one) => partsOf(numbers, one));
  if (top === bottom) return above - below;
  const armsOf = (base: Operand | undefined, clamp: "min" | "max"): readonly Operand[] => {
    const made = depth > 0 && base?.type === "f64" ? numbers.computationOf(base) : undefined;
    return made?.operation === clamp ? made.operands : [];
  };
  const downTo = (arm: Operand): number => spanOf(numbers, high, arm, depth - 1) - below;
  const upTo = (arm: Operand): number => spanOf(numbers, arm, low, depth - 1) + above;
  // Either arm of these may be the value, so both must be near. Of the others, any one is a bound.
  const all = armsOf(bottom, "min").length > 0 ? armsOf(bottom, "min").map(downTo) : armsOf(top, "max").map(upTo);
  return all.length > 0
    ? Math.max(...all)
    : Math.min(...armsOf(top, "min").map(upTo), ...armsOf(bottom, "max").map(downTo));
}

/** A turn for each integer from `begin` up to `end`, unless that is not taken. */
interface Counting {
  readonly begin: Operand;
  readonly end: Operand;
  counterAt(count: Operand): { readonly value: Operand; readonly isTaken?: Operand };
}

function countingOf(numbers: Representation, build: Builder, { counter, turn }: CountedLoop): Counting | undefined {
  const { initial, limit, comparison, reachesLimit } = counter;
  const passes = (value: Operand): Operand => build.compute(comparison.operation, value, limit);
  const widened = (count: Operand): Operand => build.cast("convert", "f64", count);
  const span = spanOf(numbers, limit, initial);
  const turns = reachesLimit ? Math.floor(span) + 1 : Math.ceil(span);
  const isWindow = turns > 0 && turns <= MOST_FIXED_TURNS;

  const [least] = numbers.definedAs(initial);
  if (least >= -SMALL && numbers.definedAs(limit)[1] <= SMALL) {
    const past = reachesLimit ? build.compute("add", build.compute("floor", limit), 1) : build.compute("ceil", limit);
    const begin = build.cast("saturate", "i32", initial);
    const last = build.cast("saturate", "i32", build.compute("select", passes(initial), past, Math.min(least, 0)));
    // Later passes then see how few turns there are. An innermost loop they would write out, which only loses here.
    const end = isWindow && hasInnerLoop(turn) ? build.compute("min", build.compute("add", begin, turns), last) : last;
    return { begin, end, counterAt: (count) => ({ value: widened(count) }) };
  }
  function counterAt(count: Operand): ReturnType<Counting["counterAt"]> {
    const value = build.compute("add", initial, widened(count));
    return { value, isTaken: passes(value) };
  }
  return isWindow ? { begin: constant("i32", 0), end: constant("i32", turns), counterAt } : undefined;
}

function inIntegers(numbers: Representation, old: Loop, visit: (list: readonly Statement[]) => readonly Statement[]) {
  if (!old.carried.some(({ variable }) => variable.type === "f64" && isFloat(numbers.typeOfMerge(variable))))
    return undefined;
  const start = repeatedStartOf(old, true);
  const counted = countedLoopOf({ ...old, body: old.body.filter((one) => !start.includes(one)) });
  if (!counted) return undefined;
  const { counter, hoisted, turn, exit } = counted;
  const { variable: index, initial, rises, test } = counter;
  const isPlain = rises && test.whenTrue.length === 0 && stepsByOne(counter);
  if (!isPlain || index.type !== "f64" || !isFloat(numbers.typeOfMerge(index)) || !isWhole(numbers, initial))
    return undefined;
  const showsSign = mayBe(numbers.definedAs(initial), Trait.negativeZero) && numbers.demandOn(index) & Demand.sign;
  // The lanes would skip different turns, and so meet others.
  if (showsSign || exit.values.includes(index) || containsEffect(turn, Effect.meetsWarp | Effect.meetsBlock))
    return undefined;

  const build = new Builder(old.site);
  build.add([...start, ...hoisted]);
  const counting = countingOf(numbers, build, counted);
  if (!counting) return undefined;
  const others = old.carried.filter(({ variable }) => variable !== index);
  const parameters = others.map(({ variable }) => variable);
  const routine = { parameters: [index, ...parameters], body: visit(turn), results: others.map(({ next }) => next) };
  const starts = others.map((one) => one.initial);
  const after = build.count(counting.begin, counting.end, starts, (count, held) => {
    const { value, isTaken } = counting.counterAt(count);
    if (!isTaken) return inline(build, routine, [value, ...held]);
    return build.block(
      held.map(({ type }) => type),
      (leave) => {
        build.if(isTaken, () => leave(...inline(build, routine, [value, ...held])));
        leave(...held);
      },
    );
  });
  build.add([{ ...exit, values: exit.values.map((one) => after[parameters.indexOf(one as Variable)] ?? one) }]);
  return build.statements;
}

/** The same body if it has no such loop. */
export function countInIntegers(body: readonly Statement[], numbers: Representation): readonly Statement[] {
  let isChanged = false;
  const visit = (list: readonly Statement[]): readonly Statement[] =>
    list.flatMap((one) => {
      const recounted = one.kind === "loop" ? inIntegers(numbers, one, visit) : undefined;
      isChanged ||= recounted !== undefined;
      return recounted ?? mapBodies(one, visit);
    });
  const counting = someStatement(body, ({ kind }) => kind === "loop") ? visit(body) : body;
  return isChanged ? counting : body;
}
