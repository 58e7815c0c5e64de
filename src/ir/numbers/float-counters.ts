/**
 * A loop around a place that the data name counts in floats, as that place may be NaN or huge. This gives it bounds
 * that are sure to be small and whole, so that it counts in integers.
 *
 *     for (y = c - 1; y <= c + 1; y++) f(y)               =>   for (d = -1; d <= 1; d++) if (c + d <= c + 1) f(c + d)
 *     for (y = max(a, 0); y <= min(b, h); y++) f(y)       =>   the same with both bounds saturated, and no turn for NaN
 */
import { mayBe } from "../analysis/float-intervals.ts";
import { Trait } from "../analysis/intervals.ts";
import { repeatedStartOf } from "../analysis/invariance.ts";
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect } from "../effects.ts";
import type { Loop, Operand, Statement, Variable } from "../nodes.ts";
import { MOST_FIXED_TURNS } from "../passes/normalise-loops.ts";
import { inline, mapBodies } from "../rewrite.ts";
import { constant, isFloat } from "../types.ts";
import { someStatement } from "../walk.ts";
import { Demand, type Representation } from "./representation.ts";

const SMALL = 2 ** 31 - 2;

const isWhole = (numbers: Representation, value: Operand): boolean => !mayBe(numbers.definedAs(value), Trait.fraction);

/** Each use of a narrower number has a conversion of its own. */
function sourceOf(numbers: Representation, value: Operand): Operand {
  const made = numbers.computationOf(value);
  return made?.operation === "convert" ? made.operands[0] : value;
}

/** Each way to take a bound as `centre + offset`, which may be clamped by another value. */
function readingsOf(numbers: Representation, bound: Operand, clamp: "min" | "max") {
  const made = numbers.computationOf(bound);
  const pairs = made?.operation === clamp ? [made.operands, made.operands.toReversed()] : [[bound]];
  return pairs.flatMap(([value, edge]: readonly (Operand | undefined)[]) => {
    const { operation, operands: [centre, term] = [] } = numbers.computationOf(value!) ?? {};
    const sign = operation === "add" ? 1 : operation === "sub" ? -1 : 0;
    const offset = term?.kind === "constant" ? sign * Number(term.value) : 0;
    const bare = { centre: value!, offset: 0, edge };
    return offset !== 0 && Number.isInteger(offset) && Math.abs(offset) < 2 ** 20
      ? [{ centre, offset, edge }, bare]
      : [bare];
  });
}

/** Writes the loop anew, with a turn for each integer from `begin` up to `end`, unless that is not taken. */
type Recount = (
  begin: Operand,
  end: Operand,
  counterAt: (count: Operand) => { readonly value: Operand; readonly isTaken?: Operand },
) => true;

function asWindow(numbers: Representation, build: Builder, { counter }: CountedLoop, recount: Recount): boolean {
  const { initial, limit, comparison, reachesLimit } = counter;
  for (const low of readingsOf(numbers, initial, "max")) {
    for (const high of readingsOf(numbers, limit, "min")) {
      const turns = high.offset - low.offset + Number(reachesLimit);
      const isWindow =
        sourceOf(numbers, low.centre) === sourceOf(numbers, high.centre) && turns > 0 && turns <= MOST_FIXED_TURNS;
      if (!isWindow || !isWhole(numbers, low.centre)) continue;
      return recount(constant("i32", low.offset), constant("i32", low.offset + turns), (count) => {
        const value = build.compute("add", low.centre, build.cast("convert", "f64", count));
        const isBelow = build.compute(comparison.operation, value, high.edge ?? limit);
        return {
          value,
          isTaken: low.edge ? build.compute("and", build.compute("le", low.edge, value), isBelow) : isBelow,
        };
      });
    }
  }
  return false;
}

function withinSmallBounds(
  numbers: Representation,
  build: Builder,
  { counter }: CountedLoop,
  recount: Recount,
): boolean {
  const { initial, limit, comparison, reachesLimit } = counter;
  const [least] = numbers.definedAs(initial);
  if (least < -SMALL || numbers.definedAs(limit)[1] > SMALL) return false;
  const past = reachesLimit ? build.compute("add", build.compute("floor", limit), 1) : build.compute("ceil", limit);
  const end = build.compute("select", build.compute(comparison.operation, initial, limit), past, Math.min(least, 0));
  const [first, last] = [initial, end].map((bound) => build.cast("saturate", "i32", bound));
  return recount(first, last, (count) => ({ value: build.cast("convert", "f64", count) }));
}

function inIntegers(numbers: Representation, old: Loop, visit: (list: readonly Statement[]) => readonly Statement[]) {
  if (!old.carried.some(({ variable }) => variable.type === "f64" && isFloat(numbers.typeOfMerge(variable))))
    return undefined;
  const start = repeatedStartOf(old, true);
  const counted = countedLoopOf({ ...old, body: old.body.filter((one) => !start.includes(one)) });
  if (!counted) return undefined;
  const { counter, hoisted, turn, exit } = counted;
  const { variable: index, initial, step, rises, test } = counter;
  const isPlain = rises && test.whenTrue.length === 0 && step.kind === "constant" && step.value === 1;
  if (!isPlain || index.type !== "f64" || !isFloat(numbers.typeOfMerge(index)) || !isWhole(numbers, initial))
    return undefined;
  const showsSign = mayBe(numbers.definedAs(initial), Trait.negativeZero) && numbers.demandOn(index) & Demand.sign;
  // The lanes would skip different turns, and so meet others.
  if (showsSign || exit.values.includes(index) || containsEffect(turn, Effect.meetsWarp | Effect.meetsBlock))
    return undefined;

  const build = new Builder(old.site);
  build.add([...start, ...hoisted]);
  const others = old.carried.filter(({ variable }) => variable !== index);
  const parameters = others.map(({ variable }) => variable);
  const recount: Recount = (begin, end, counterAt) => {
    const routine = { parameters: [index, ...parameters], body: visit(turn), results: others.map(({ next }) => next) };
    const starts = others.map((one) => one.initial);
    const after = build.count(begin, end, starts, (count, held) => {
      const { value, isTaken } = counterAt(count);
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
    return true;
  };
  const isDone = asWindow(numbers, build, counted, recount) || withinSmallBounds(numbers, build, counted, recount);
  return isDone ? build.statements : undefined;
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
