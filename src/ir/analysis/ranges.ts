/**
 * Range analysis: the bounds of numbers, and of the differences of 32-bit integers, at each place in a program. They come
 * from types, constants, positions and loop bounds, and from the conditions and checks on the way to that place.
 */
import { memoised, numbering, ScopedMap } from "../maps.ts";
import type { Compute, Dim3, Distribute, Label, Loop, Operand, Program, Statement, Variable } from "../nodes.ts";
import { isFloat, sameOperand } from "../types.ts";
import { fallsThrough } from "../walk.ts";
import { type Affine, affineForms, keyOfTerms, sum } from "./affine.ts";
import {
  ANY_FLOAT,
  floatResultInterval,
  intervalOfFloat,
  intervalOfTable,
  isWholeUpTo,
  mayBe,
  SAFE_INTEGER,
  SAFE_SINGLE,
} from "./float-intervals.ts";
import { Growths, MOST_TURNS, reachOf, repeated, type Source, turnsBy, turnsInWindow } from "./growth.ts";
import {
  contains,
  hull,
  I32_MAX,
  type Interval,
  positionInterval,
  resultInterval,
  Trait,
  TYPE_INTERVALS,
  traitsOf,
  UNBOUNDED,
  withTraits,
} from "./intervals.ts";
import { counterOf } from "./loops.ts";
import { dividendOfExact } from "./use-def.ts";

/** What is known at one place. */
export interface Ranges {
  intervalOf(operand: Operand): Interval;
  /** An upper bound of `a - b`. */
  gap(a: Operand, b: Operand): number;
  /** A form that equals the integer exactly: it looks only into operations that cannot wrap. */
  formOf(operand: Operand): Affine;
}

/** What a launch tells: where its scalars, extents and derived sizes lie, and the most blocks that it has along each axis. */
export interface LaunchBounds {
  readonly arguments: ReadonlyMap<Operand, Interval>;
  readonly gridDim: Dim3;
}

export const ANY_LAUNCH: LaunchBounds = { arguments: new Map(), gridDim: [I32_MAX, I32_MAX, I32_MAX] };

export type Subject = Pick<Program, "body" | "views" | "blockDim" | "warpSize">;
type Question<Answer> = (statement: Statement, ranges: Ranges) => Answer | undefined;

/** What rounds learn about the values that loops carry. */
interface Guesses {
  /** How often the bounds of each have been guessed wrong, and the traits that it has shown. */
  readonly refuted: Map<Variable, { readonly stage: number; readonly traits: number }>;
  proven: ReadonlyMap<Variable, Interval>;
  /** What each memory of plain numbers holds, by its `content`. It starts as zeros. */
  readonly stored: Map<Variable, Interval>;
}

interface Round<Answer> {
  readonly answers: Map<Statement, Answer>;
  /** Where a value lies at its definition, and so everywhere. */
  definedAs(operand: Operand): Interval;
  /** Where each carried value stays, which may be less than the round took for granted. */
  readonly reaches: ReadonlyMap<Variable, Interval>;
}

const ALL_TRAITS = traitsOf(ANY_FLOAT.f64);
/** Each bounds the sums of one more level of nested loops. */
const MOST_REFINEMENTS = 4;
/** Of the operations through which a bound is followed back. */
const MOST_DEPTH = 4;
const WIDE_GUESSES: readonly Interval[] = [
  [0, 2 ** 24],
  [-(2 ** 24), 2 ** 24],
  [-I32_MAX - 1, I32_MAX],
  [-SAFE_INTEGER, SAFE_INTEGER],
];

/**
 * Puts a question about each statement, and gives the answers that are not `undefined`. `ranges` covers the result of
 * an operation, a position or a load, but not what the statement checks or tests, and holds only during the call.
 * `ask` may be called for a statement again, after a wrong guess about a loop, so it must change nothing.
 * It follows only 32-bit integers.
 */
export const analyseRanges = <Answer>(program: Subject, ask: Question<Answer>): Map<Statement, Answer> =>
  soundRound(program, ask, { refuted: new Map(), proven: new Map(), stored: new Map() }).answers;

/** The same for one launch, in more depth: it follows floats and merges too, and bounds sums by their loops' turns. */
export function analyseNumbers<Answer>(program: Subject, launch: LaunchBounds, ask: Question<Answer>): Round<Answer> {
  const guesses: Guesses = { refuted: new Map(), proven: new Map(), stored: new Map() };
  for (let refinements = 0; ; refinements++) {
    const round = soundRound(program, ask, guesses, launch);
    const isTighter = [...round.reaches].some(([variable, reach]) => !contains(reach, round.definedAs(variable)));
    if (!isTighter || refinements === MOST_REFINEMENTS) return round;
    guesses.proven = round.reaches;
  }
}

/** Each loop counter is first guessed only to rise, then only to fall. A round that refutes a guess is void. */
function soundRound<Answer>(
  program: Subject,
  ask: Question<Answer>,
  guesses: Guesses,
  launch?: LaunchBounds,
): Round<Answer> {
  for (;;) {
    const round = tryGuesses(program, ask, guesses, launch);
    if (round) return round;
  }
}

function tryGuesses<Answer>(
  program: Subject,
  ask: Question<Answer>,
  { refuted, proven, stored }: Guesses,
  launch: LaunchBounds | undefined,
): Round<Answer> | undefined {
  const answers = new Map<Statement, Answer>();
  const defined = new Map<Operand, Interval>(launch?.arguments);
  /** What the conditions on the way here have added. */
  const intervals = new ScopedMap<Operand, Interval>();
  /** The least upper bound that is known of each sum of terms. */
  const bounds = new ScopedMap<string, number>();
  const definitions = new Map<Operand, Compute>();
  /** The operations on integers that cannot wrap. */
  const exact = new Map<Operand, Compute>();
  const reaches = new Map<Variable, Interval>();
  const growths = launch && new Growths();
  const arrivalsAt = memoised<Label, Source[][]>(() => []);
  const number = numbering();
  const formOf = affineForms<Operand>((operand) => exact.get(operand));
  const scope = (work: () => void): void => intervals.scope(() => bounds.scope(work));
  let isSound = true;

  /** All the values of its type, if that is followed. */
  const allOf = ({ type }: Operand): Interval | undefined =>
    isFloat(type) ? launch && ANY_FLOAT[type] : TYPE_INTERVALS[type];

  function definedAs(operand: Operand): Interval {
    const all = allOf(operand);
    if (!all || operand.kind === "variable") return all ? (defined.get(operand) ?? all) : UNBOUNDED;
    const value = operand.value as number;
    return isFloat(operand.type) ? intervalOfFloat(value) : [value, value];
  }

  const intervalOf = (operand: Operand): Interval => intervals.get(operand) ?? definedAs(operand);
  const sourceOf = (from: Operand): Source => ({ from, interval: intervalOf(from) });

  function gap(a: Operand, b: Operand): number {
    if (!TYPE_INTERVALS[a.type] || !TYPE_INTERVALS[b.type]) return UNBOUNDED[1];
    const difference = sum(formOf(a), formOf(b), -1);
    const known = difference.terms.size === 0 ? 0 : bounds.get(keyOfTerms(difference, number));
    return Math.min((known ?? UNBOUNDED[1]) + difference.offset, intervalOf(a)[1] - intervalOf(b)[0]);
  }
  const ranges = { intervalOf, gap, formOf };

  /** The operand lies within those limits too, and has none but their traits. */
  function narrow(operand: Operand, limits: Interval, depth = 0): void {
    if (operand.kind === "constant") return;
    const old = intervalOf(operand);
    const traits = traitsOf(old) & traitsOf(limits);
    const [low, high] = traits & Trait.fraction ? limits : [Math.ceil(limits[0]) + 0, Math.floor(limits[1])];
    const narrowed = withTraits(Math.max(old[0], low), Math.min(old[1], high), traits);
    // An empty interval means that the code is never reached, where any interval will do.
    if (narrowed[0] > narrowed[1]) return;
    intervals.set(operand, narrowed);
    const made = operand.type === "f64" ? definitions.get(operand) : undefined;
    const [a, b] = made?.operands ?? [];
    if (made?.operation === "convert" && allOf(a)) narrow(a, limits);
    // As in `d * d <= n`. One more covers the rounding.
    const root = Math.sqrt(narrowed[1]) + 1;
    if (made?.operation === "mul" && a === b && root < I32_MAX) narrow(a, [-root, root, ALL_TRAITS]);
    else if (made && isWholeUpTo(narrowed, 2 ** 32) && depth < MOST_DEPTH) narrowTerms(made, narrowed, depth + 1);
  }

  /** A small sum or multiple of whole numbers has not rounded. So the check of `x[2 * node + 1]` bounds `node` too. */
  function narrowTerms({ operation, operands }: Compute, [low, high]: Interval, depth: number): void {
    if (operation !== "add" && operation !== "mul") return;
    for (const [n, term] of operands.entries()) {
      const [own, other] = [definedAs(term), intervalOf(operands[1 - n])];
      if (mayBe(own, Trait.fraction) || isWholeUpTo(own, SAFE_SINGLE - 1) || !isWholeUpTo(other, 2 ** 32)) continue;
      const traits = ALL_TRAITS & ~Trait.nan;
      if (operation === "add") narrow(term, [low - other[1], high - other[0], traits], depth);
      else if (other[0] > 0) narrow(term, [Math.min(low, 0) / other[0], Math.max(high, 0) / other[0], traits], depth);
    }
  }

  /** Records `a <= b + slack`, and so that neither is NaN. */
  function assumeAtMost(a: Operand, b: Operand, slack: number): void {
    // Past 2^53 there is no whole number one less.
    const moved = (bound: number, by: number): number => (Math.abs(bound) < SAFE_INTEGER ? bound + by : bound);
    narrow(a, [UNBOUNDED[0], moved(intervalOf(b)[1], slack), ALL_TRAITS & ~Trait.nan]);
    narrow(b, [moved(intervalOf(a)[0], -slack), UNBOUNDED[1], ALL_TRAITS & ~Trait.nan]);
    if (isFloat(a.type)) return;
    const difference = sum(formOf(a), formOf(b), -1);
    const key = keyOfTerms(difference, number);
    bounds.set(key, Math.min(bounds.get(key) ?? UNBOUNDED[1], slack - difference.offset));
  }

  function assume(condition: Operand, holds: boolean, depth = 0): void {
    const definition = definitions.get(condition);
    if (!definition || depth > 8) return;
    const { operation, operands } = definition;
    const [a, b] = operands;
    if (operation === "not") {
      assume(a, !holds, depth + 1);
    } else if (operation === (holds ? "and" : "or")) {
      for (const part of operands) assume(part, holds, depth + 1);
    } else if ((operation === "lt" || operation === "le") && allOf(a)) {
      const both = hull(intervalOf(a), intervalOf(b));
      const slack = (operation === "lt") === holds && !mayBe(both, Trait.fraction) ? -1 : 0;
      if (holds) assumeAtMost(a, b, slack);
      else if (!mayBe(both, Trait.nan)) assumeAtMost(b, a, slack);
      // A test that fails bounds all but NaN, as after `if (x < 0) continue`.
      else if (!mayBe(intervalOf(b), Trait.nan)) narrow(a, [intervalOf(b)[0], UNBOUNDED[1], ALL_TRAITS]);
      else if (!mayBe(intervalOf(a), Trait.nan)) narrow(b, [UNBOUNDED[0], intervalOf(a)[1], ALL_TRAITS]);
    } else if (launch && operation === (holds ? "ne" : "eq") && b.kind === "constant" && allOf(a)) {
      // It tells something only at the end of an interval, as of a divisor that is not 0.
      const [low, high, traits = 0] = intervalOf(a);
      if (traits & Trait.fraction || !Number.isSafeInteger(b.value)) return;
      narrow(a, [low === b.value ? low + 1 : low, high === b.value ? high - 1 : high, ALL_TRAITS]);
    }
  }

  /** Of `x < bound ? bound : x` and its like, which is what `Math.max` becomes on a processor. */
  function clampedInterval({ operation, operands: [condition, bound, value] }: Compute): Interval | undefined {
    if (operation !== "select" || bound.kind !== "constant" || !Number.isFinite(bound.value)) return undefined;
    const test = definitions.get(condition);
    const at = test?.kind === "compute" && test.operation === "lt" ? test.operands.indexOf(value) : -1;
    if (at < 0 || !sameOperand((test as Compute).operands[1 - at], bound)) return undefined;
    const [low, high, traits = 0] = hull(intervalOf(bound), intervalOf(value));
    // Whole numbers may yet become integers, which must hold both arms.
    if (!(traits & (Trait.fraction | Trait.nan))) return undefined;
    return at === 0 ? [intervalOf(bound)[0], high, traits] : [low, intervalOf(bound)[1], traits];
  }

  /** Of `(a - a % b) / b`, which is whole if they are. */
  function exactQuotientInterval(statement: Compute): Interval | undefined {
    const a = dividendOfExact(statement, (operand) => definitions.get(operand));
    const intervals = a && statement.operands.map(intervalOf);
    if (!intervals || ![intervalOf(a), intervals[1]].every((one) => isWholeUpTo(one, SAFE_INTEGER))) return undefined;
    const [low, high, traits = 0] = floatResultInterval(statement, intervals)!;
    return withTraits(Math.ceil(low) + 0, Math.floor(high), traits & ~Trait.fraction);
  }

  function compute(statement: Compute): void {
    const { operation, operands, result } = statement;
    definitions.set(result, statement);
    const hasFloat = isFloat(result.type) || isFloat(operands[operands.length - 1].type);
    const interval = hasFloat
      ? launch &&
        (launch.arguments.get(result) ??
          clampedInterval(statement) ??
          exactQuotientInterval(statement) ??
          floatResultInterval(statement, operands.map(intervalOf)))
      : resultInterval(statement, intervalOf);
    if (!interval) return;
    defined.set(result, interval);
    if (result.type !== "f32") growths?.noteOperation(statement, sourceOf);
    if (hasFloat) return;
    exact.set(result, statement);
    if (operation === "min") for (const bound of operands) assumeAtMost(result, bound, 0);
    if (operation === "rem" && intervalOf(operands[1])[0] > 0) assumeAtMost(result, operands[1], -1);
  }

  function heldBy(content: Variable): Interval {
    const held = stored.get(content) ?? [0, 0];
    defined.set(content, held);
    return held;
  }

  /** A wrong guess gives way to the narrowest of a few wide ones, since a store may feed on the loads before it. */
  function judgeStore(content: Variable, interval: Interval): void {
    if (contains(heldBy(content), interval)) return;
    const both = hull(heldBy(content), interval);
    const wider = WIDE_GUESSES.find(([low, high]) => low <= both[0] && both[1] <= high) ?? UNBOUNDED;
    const traits = traitsOf(both);
    stored.set(
      content,
      traits & Trait.fraction ? ANY_FLOAT.f64 : withTraits(wider[0], wider[1], traits | Trait.double),
    );
    isSound = false;
  }

  /** Of the one result of a statement that is no operation. */
  function intervalGivenBy(statement: Statement): Interval | undefined {
    if (statement.kind === "position") {
      const [low, high] = positionInterval(statement, program);
      const blocks = launch?.gridDim[statement.axis] ?? UNBOUNDED[1];
      return [
        low,
        Math.min(high, statement.of === "gridDim" ? blocks : statement.of === "blockIdx" ? blocks - 1 : high),
      ];
    }
    if (statement.kind === "load") {
      const { memory, type } = statement.place;
      if (launch && "content" in memory && memory.content) return heldBy(memory.content);
      return launch && memory.space === "table" && allOf(statement.result)
        ? intervalOfTable(memory)
        : TYPE_INTERVALS[type];
    }
    // Other lanes may have come another way.
    if (launch && statement.kind === "shuffle") return definedAs(statement.value);
    if (!launch || statement.kind !== "warpCombine" || statement.result.type !== "f64") return undefined;
    const each = intervalOf(statement.value);
    if (statement.combiner !== "add") return each;
    const [low, high] = repeated(each, program.warpSize);
    if (mayBe(each, Trait.fraction)) return undefined;
    // A sum that rounds is still whole.
    const isExact = Math.max(-low, high) <= SAFE_INTEGER;
    return isExact ? [low, high, traitsOf(each) | Trait.double] : [-Infinity, Infinity, ALL_TRAITS & ~Trait.fraction];
  }

  function list(body: readonly Statement[]): void {
    for (const statement of body) {
      if (statement.kind === "compute") {
        compute(statement);
      } else if ("result" in statement) {
        const interval = intervalGivenBy(statement);
        if (interval) defined.set(statement.result, interval);
      }
      const answer = ask(statement, ranges);
      if (answer !== undefined) answers.set(statement, answer);
      pass(statement);
    }
  }

  /** Goes through the statement, and keeps what holds after it. */
  function pass(statement: Statement): void {
    switch (statement.kind) {
      case "checkIndex":
        narrow(statement.index, [0, I32_MAX, Trait.negativeZero | Trait.double]);
        assumeAtMost(statement.index, statement.extent, -1);
        break;
      case "store": {
        const { memory } = statement.place;
        if (launch && "content" in memory && memory.content) judgeStore(memory.content, intervalOf(statement.value));
        break;
      }
      case "barrier":
        if (statement.vote) defined.set(statement.vote.result, [0, program.blockDim.reduce((a, b) => a * b)]);
        break;
      case "if":
        for (const holds of [true, false]) {
          scope(() => {
            assume(statement.condition, holds);
            list(holds ? statement.whenTrue : statement.whenFalse);
          });
        }
        if (!fallsThrough(statement.whenTrue)) assume(statement.condition, false);
        else if (!fallsThrough(statement.whenFalse)) assume(statement.condition, true);
        break;
      case "exit":
        if (launch) arrivalsAt(statement.label).push(statement.values.map(sourceOf));
        break;
      case "block":
        scope(() => list(statement.body));
        for (const [n, result] of launch ? statement.results.entries() : []) {
          const sources = arrivalsAt(statement.label).map((values) => values[n]);
          growths?.noteMerge(result, sources);
          if (sources.length > 0) defined.set(result, sources.map(({ interval }) => interval).reduce(hull));
        }
        break;
      case "loop":
      case "distribute":
        scope(() => loop(statement));
        break;
    }
  }

  // Nearly every sum may need a double, so guessing otherwise would only cost a round.
  const refutationOf = (variable: Variable) =>
    refuted.get(variable) ?? { stage: 0, traits: variable.type === "f64" ? Trait.double : 0 };

  function guess(variable: Variable, start: Interval): Interval {
    const { stage, traits } = refutationOf(variable);
    if ((traits | traitsOf(start)) & Trait.fraction) return ANY_FLOAT.f64;
    const [low, high] = TYPE_INTERVALS[variable.type] ?? (stage < 3 ? [-SAFE_INTEGER, SAFE_INTEGER] : UNBOUNDED);
    return hull(start, withTraits(stage === 0 ? start[0] : low, stage === 1 ? start[1] : high, traits));
  }

  function judge(variable: Variable, reach: Interval): void {
    const guessed = definedAs(variable);
    const [low, high] = [Math.max(reach[0], guessed[0]), Math.min(reach[1], guessed[1])];
    reaches.set(variable, low > high ? guessed : withTraits(low, high, traitsOf(reach) & traitsOf(guessed)));
    if (contains(guessed, reach) || proven.has(variable)) return;
    const { stage, traits } = refutationOf(variable);
    const isInside = reach[0] >= guessed[0] && reach[1] <= guessed[1];
    refuted.set(variable, { stage: isInside ? stage : stage + 1, traits: traits | traitsOf(reach) });
    isSound = false;
  }

  function loop(statement: Loop | Distribute): void {
    let turns = statement.kind === "loop" ? MOST_TURNS : 1;
    for (const [n, index] of statement.kind === "distribute" ? statement.indices.entries() : []) {
      const [begin, end] = [(statement as Distribute).begin[n], (statement as Distribute).end[n]];
      turns = Math.min(turns * Math.max(gap(end, begin), 0), MOST_TURNS);
      assumeAtMost(begin, index, 0);
      assumeAtMost(index, end, -1);
      defined.set(index, intervalOf(index));
    }
    const carried = statement.carried.filter(({ variable }) => variable.type !== "f32" && allOf(variable));
    const starts = carried.map(({ initial }) => intervalOf(initial));
    for (const [n, { variable }] of carried.entries())
      defined.set(variable, proven.get(variable) ?? guess(variable, starts[n]));
    list(statement.body);

    const nexts = carried.map(({ next }) => intervalOf(next));
    const found = carried.map((one) => growths?.of(one));
    for (const [n, growth] of found.entries()) turns = Math.min(turns, turnsBy(growth, starts[n], nexts[n]));
    const counter = launch && statement.kind === "loop" && carried.length > 1 && counterOf(statement, definitions);
    if (counter) turns = Math.min(turns, turnsInWindow(counter, definitions, definedAs));
    for (const [n, one] of carried.entries()) {
      judge(one.variable, reachOf(found[n], turns, starts[n], nexts[n]));
      growths?.noteLoop(one, found[n], starts[n], turns);
    }
    for (const [n, result] of launch && statement.kind === "distribute" ? statement.results.entries() : []) {
      const { variable } = statement.carried[n];
      defined.set(result, definedAs(variable));
      growths?.noteMerge(result, [{ from: variable, interval: definedAs(variable) }]);
    }
  }

  for (const extent of program.views.flatMap((view) => view.extents)) {
    if (!defined.has(extent)) defined.set(extent, [0, I32_MAX]);
  }
  list(program.body);
  return isSound ? { answers, definedAs, reaches } : undefined;
}
