// How far the values that a loop carries can move in all its turns, from what one turn adds to each.
import type { Carried, Compute, Operand } from "../nodes.ts";
import { isWholeUpTo, SAFE_INTEGER } from "./float-intervals.ts";
import { hull, type Interval, magnitudeOf, traitsOf } from "./intervals.ts";
import type { Counter } from "./loops.ts";
import { computationOf, type Definitions } from "./use-def.ts";

/** One way in which a value comes about: as `from`, which lies in `interval` there, plus `offset`. */
export interface Source {
  readonly from?: Operand;
  readonly interval: Interval;
  readonly offset?: Interval;
  /** Where a loop adds the offset: the `step` of its growth. */
  readonly step?: number;
}

/** A value is a loop's variable plus `by`, or else lies in `reset`. */
interface Growth {
  readonly by: Interval;
  readonly reset?: Interval;
  /** The most that it moves if each inner loop has one turn. */
  readonly step: number;
}

/** No nest of loops has more turns than this, which would take weeks. */
export const MOST_TURNS = 2 ** 50;
/** A larger term could make a sum round on its way, though another takes it off again. */
const MOST_OFFSET = 2 ** 51;
/** Past this a value counts as unrelated, which keeps the stack short. */
const MOST_DEPTH = 200;

const plus = (a: Interval, b: Interval = [0, 0]): Interval => [a[0] + b[0], a[1] + b[1]];
const either = (a: Interval | undefined, b: Interval | undefined): Interval | undefined =>
  a && b ? hull(a, b) : (a ?? b);
const isExact = (interval: Interval): boolean => isWholeUpTo(interval, SAFE_INTEGER);

/** What up to so many turns add. */
export const repeated = ([low, high]: Interval, turns: number): Interval => [
  Math.min(low, 0) * turns,
  Math.max(high, 0) * turns,
];

/** The same for a growth. Inner loops that may each have the most turns cannot have them every time. */
function inTurns({ by, step }: Growth, turns: number): Interval {
  const [low, high] = repeated(by, turns);
  return [Math.max(low, -step * MOST_TURNS) + 0, Math.min(high, step * MOST_TURNS)];
}

/** Collects how values are made from each other, by sums that cannot wrap and by merges. */
export class Growths {
  /** For each sum, the operands that it can be seen to add to. */
  readonly #sums = new Map<Operand, readonly Source[]>();
  readonly #merges = new Map<Operand, readonly Source[]>();

  noteOperation({ operation, operands, result }: Compute, sourceOf: (operand: Operand) => Source): void {
    if (operation !== "select" && operation !== "add" && operation !== "sub") return;
    const [a, b, c] = operands.map(sourceOf);
    const [low, high, traits] = b.interval;
    if (operation === "select") this.#merges.set(result, [b, c]);
    else if (operation === "sub") this.#sums.set(result, [{ ...a, offset: [-high, -low, traits] }]);
    else
      this.#sums.set(result, [
        { ...a, offset: b.interval },
        { ...b, offset: a.interval },
      ]);
  }

  noteMerge(result: Operand, sources: readonly Source[]): void {
    this.#merges.set(result, sources);
  }

  /** To the loops around it, a carried value is its first one plus what all turns add. */
  noteLoop({ variable, initial }: Carried, growth: Growth | undefined, start: Interval, turns: number): void {
    if (!growth) return;
    const offset = inTurns(growth, turns);
    const resets = growth.reset ? [{ interval: growth.reset, offset }] : [];
    this.#merges.set(variable, [{ from: initial, interval: start, offset, step: growth.step }, ...resets]);
  }

  /** What one turn does to it, if that can be told. */
  of({ variable, next }: Carried): Growth | undefined {
    const known = new Map<Operand, Growth | undefined>([[variable, { by: [0, 0], step: 0 }]]);
    const through = (
      { from, offset, step = offset ? magnitudeOf(offset) : 0 }: Source,
      depth: number,
    ): Growth | undefined => {
      const growth = from && (!offset || isWholeUpTo(offset, MOST_OFFSET)) && find(from, depth + 1);
      if (!growth) return undefined;
      return {
        by: plus(growth.by, offset),
        reset: growth.reset && plus(growth.reset, offset),
        step: growth.step + step,
      };
    };
    const derive = (operand: Operand, depth: number): Growth | undefined => {
      for (const source of this.#sums.get(operand) ?? []) {
        const growth = through(source, depth);
        if (growth) return growth;
      }
      let [by, reset]: (Interval | undefined)[] = [];
      let step = 0;
      for (const source of this.#merges.get(operand) ?? []) {
        const growth = through(source, depth);
        if (!growth && !isExact(source.interval)) return undefined;
        by = either(by, growth?.by);
        step = Math.max(step, growth?.step ?? 0);
        reset = either(reset, growth ? growth.reset : plus(source.interval, source.offset));
      }
      return by && { by, reset, step };
    };
    const find = (operand: Operand, depth: number): Growth | undefined => {
      if (!known.has(operand)) known.set(operand, depth < MOST_DEPTH ? derive(operand, depth) : undefined);
      return known.get(operand);
    };
    return find(next, 0);
  }
}

/** The most turns that can end, if the value moves one way in each, from `start` and never past `next`. */
export function turnsBy(growth: Growth | undefined, start: Interval, next: Interval): number {
  if (!growth || growth.reset || !isExact(start)) return MOST_TURNS;
  const [least, most] = growth.by;
  const turns = least > 0 ? (next[1] - start[0]) / least : most < 0 ? (next[0] - start[1]) / most : MOST_TURNS;
  return Math.min(Math.max(Math.floor(turns), 0), MOST_TURNS);
}

/** Of the sums and clamps that are followed from a loop's bound. */
const MOST_BOUND_DEPTH = 3;

/** The same for a window such as `y - r` to `y + r`, whose ends are far less apart than their intervals. */
export function turnsInWindow(
  { initial, limit, step, rises }: Counter,
  definitions: Definitions,
  intervalOf: (operand: Operand) => Interval,
): number {
  /** Values that the end lies at most so far above, or with a sign of -1, below. */
  function basesOf(end: Operand, sign: number, depth = 0): [Operand, number][] {
    if (end.type !== "f64" || !isWholeUpTo(intervalOf(end), MOST_OFFSET)) return [];
    const { operation, operands: [a, b] = [] } = computationOf(end, definitions) ?? {};
    const from = (part: Operand, by: number): [Operand, number][] =>
      depth < MOST_BOUND_DEPTH ? basesOf(part, sign, depth + 1).map(([base, reach]) => [base, reach + by]) : [];
    const most = (term: Operand, factor: number): number =>
      isExact(intervalOf(term)) ? Math.max(factor * intervalOf(term)[0], factor * intervalOf(term)[1]) : Infinity;
    const own: [Operand, number] = [operation === "convert" ? a : end, 0];
    if (operation === "add") return [own, ...from(a, most(b, sign)), ...from(b, most(a, sign))];
    if (operation === "sub") return [own, ...from(a, most(b, -sign))];
    return operation === (sign > 0 ? "min" : "max") ? [own, ...from(a, 0), ...from(b, 0)] : [own];
  }
  const size = step.kind === "constant" ? Number(step.value) : 0;
  if (!rises || size < 1 || !Number.isInteger(size)) return MOST_TURNS;
  const starts = basesOf(initial, -1);
  const spans = basesOf(limit, 1).flatMap(([base, above]) =>
    starts.flatMap(([other, below]) => (other === base ? above + below : [])),
  );
  return Math.min(Math.max(Math.floor(Math.min(...spans) / size) + 1, 0), MOST_TURNS);
}

/** Where a carried value stays: among its first and next values, and within reach of so many turns. */
export function reachOf(growth: Growth | undefined, turns: number, start: Interval, next: Interval): Interval {
  const seen = hull(start, next);
  if (!growth || !isExact(start)) return seen;
  const reach = plus(either(start, growth.reset)!, inTurns(growth, turns));
  // Beyond the whole numbers that doubles hold, sums round.
  if (magnitudeOf(reach) >= SAFE_INTEGER) return seen;
  const [low, high] = [Math.max(seen[0], reach[0]), Math.min(seen[1], reach[1])];
  return traitsOf(seen) ? [low, high, traitsOf(seen)] : [low, high];
}
