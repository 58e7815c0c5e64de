/**
 * The reverse of a loop, in memory that does not grow with its turns. There are three ways, the cheapest first.
 *
 * - In order: if turns only add to sums, raise a maximum or replace a choice, each has its gradient by itself, so the
 *   loop keeps its order and its shape.
 * - By checkpoints: the state at every 16^k-th turn goes on a stack, and the turns between are run again from there.
 *   That takes about log16(n) forward passes, and never more than 114 entries.
 * - In lockstep: each turn is reached from the loop's start. This takes quadratic time, but all threads do the same at
 *   each step, as barriers and warp operations need, and it can reverse a loop whose indices the back end deals out.
 */
import type { AnyLoop } from "../analysis/sums.ts";
import { computationOf, type Definitions, definitionsOf, dependsOn } from "../analysis/use-def.ts";
import { containsEffect, Effect } from "../effects.ts";
import type { Carried, Distribute, Label, Loop, Operand, Place, Statement, Variable } from "../nodes.ts";
import { isInteger, variable } from "../types.ts";
import { escapesOf, fallsThrough, resultsOf, someStatement } from "../walk.ts";
import { type Carrier, type Location, locationOf } from "./activity.ts";
import { type Adjoints, type Terms, Totals } from "./adjoints.ts";
import { Checkpoints, type ClosedForm } from "./checkpoints.ts";
import type { History } from "./history.ts";
import { type Choice, type Reduction, reductionOf } from "./reductions.ts";
import type { Replay } from "./replay.ts";
import type { Usage } from "./usage.ts";
import { int, type Writer, zeroOf } from "./writer.ts";

/** Values, each with the code for what is added to its adjoint if control reaches the end of a list. */
export type Ending = readonly (readonly [value: Operand, adjoint: () => Operand])[];

/** What the loops need of the pass that they are part of. */
export interface Sweeper {
  readonly out: Writer;
  readonly replay: Replay;
  readonly history: History;
  readonly adjoints: Adjoints;
  readonly definitions: Definitions;
  isActive(carrier: Carrier): boolean;
  hasWork(statement: Statement): boolean;
  isProbed(label: Label): boolean;
  /** The adjoints of the results of a block that is being reversed. */
  seedsAt(label: Label): readonly (Operand | undefined)[];
  /** Without what no turn hands on to another. */
  usageByTurns(loop: AnyLoop): Usage;
  sweep(list: readonly Statement[], ending?: Ending): void;
  /** Has `write` reverse the statements, which an earlier run has shown to jump away, or not. */
  agreeing(statements: readonly Statement[], haveLeft: Operand, write: () => void): void;
}

interface Share {
  readonly term: Operand;
  of(value: Operand): Operand;
  /** What goes to the value that the loop starts from, if that is another share. */
  readonly ofFirst?: Operand;
}

const DIGIT_BITS = 4;
const MOST_TURNS = 2 ** 31 - 1;

const TOO_LONG = "this loop has 2^31 turns or more, which is too many for a gradient. Split it into two nested loops.";

const carry = (variables: readonly Variable[], initial: readonly Operand[], next: readonly Operand[]): Carried[] =>
  variables.map((one, n) => ({ variable: one, initial: initial[n], next: next[n] }));

const fresh = (like: readonly Operand[]): Variable[] => like.map(({ type }) => variable(type));

export function reverseLoop(sweeper: Sweeper, loop: AnyLoop): void {
  new LoopReversal(sweeper, loop).write();
}

class LoopReversal {
  readonly #sweeper: Sweeper;
  readonly #out: Writer;
  readonly #loop: AnyLoop;
  readonly #usage: Usage;
  readonly #active: readonly Carried[];
  readonly #initial: readonly Operand[];
  /** What turns both read and write. */
  readonly #changing: readonly Location[];
  /** For each choice's statement, the counter of the last turn that replaces, and a value that it has in no turn. */
  readonly #winners = new Map<Statement, { choice: Choice; winner: Operand; nobody: Operand }>();

  constructor(sweeper: Sweeper, loop: AnyLoop) {
    this.#sweeper = sweeper;
    this.#out = sweeper.out;
    this.#loop = loop;
    this.#usage = sweeper.usageByTurns(loop);
    this.#active = loop.carried.filter((one) => sweeper.isActive(one.variable));
    this.#initial = loop.carried.map((one) => sweeper.replay.copyOf(one.initial));
    this.#changing = [...this.#usage.read].filter((location) => this.#usage.written.has(location));
  }

  write(): void {
    const { adjoints, replay } = this.#sweeper;
    const loop = this.#loop;
    const last: Terms = new Map();
    for (const one of this.#active) {
      const result = resultsOf(loop)[loop.carried.indexOf(one)];
      last.set(one.variable, (result && adjoints.take(result)) ?? zeroOf({ type: adjoints.typeFor(one.variable) }));
    }
    if (loop.kind === "loop" && !fallsThrough(loop.body)) {
      replay.enter(loop, this.#initial);
      this.#sweeper.sweep(loop.body);
    } else {
      const meets = containsEffect(loop.body, Effect.meetsBlock | Effect.meetsWarp);
      const terms =
        this.#inOrder(last) ??
        (loop.kind === "loop" && !meets ? this.#byCheckpoints(loop, last) : this.#inLockstep(last));
      adjoints.addAll(terms);
    }
    this.#out.site = loop.site;
    for (const one of this.#active) adjoints.add(one.initial, adjoints.take(one.variable));
  }

  /** A loop like the original, for `Totals` to finish. `turn` writes the body, and gives the next values. */
  #like(model: AnyLoop, initial: readonly Operand[], turn: (current: Variable[]) => readonly Operand[]): AnyLoop {
    const { renew, copyOf } = this.#sweeper.replay;
    const { site } = model;
    const current = fresh(initial);
    const indices = model.kind === "distribute" ? model.indices.map(renew) : [];
    let next: readonly Operand[] = [];
    const body = this.#out.collect(() => {
      next = turn(current);
    });
    const carried = carry(current, initial, next);
    if (model.kind === "loop") return { kind: "loop", site, carried, body };
    const [begin, end] = [model.begin.map(copyOf), model.end.map(copyOf)];
    return { ...model, indices, begin, end, carried, results: fresh(initial), body };
  }

  #nextState(): Operand[] {
    return this.#loop.carried.map(({ next }) => this.#sweeper.replay.copyOf(next));
  }

  /** Reverses one turn, whose carried values have these adjoints at its end. */
  #sweepTurn(adjoints: readonly Operand[]): void {
    this.#sweeper.sweep(
      this.#loop.body,
      this.#active.map(({ next }, n) => [next, () => adjoints[n]]),
    );
  }

  /** Runs the loop with one more carried value, and gives that: as it is at an exit, or what `finish` makes of it. */
  #runWith(initial: Operand, step: (current: Operand) => Operand, finish = (last: Operand) => last): Operand {
    const { replay } = this.#sweeper;
    const [out, loop] = [this.#out, this.#loop];
    const [last] = out.block([initial.type], (exit) => {
      const again = this.#like(loop, [initial, ...this.#initial], ([current, ...state]) => {
        replay.enter(loop, state);
        replay.run(loop.body, () => exit(current));
        return fallsThrough(loop.body) ? [step(current), ...this.#nextState()] : [current, ...state];
      });
      out.add([again]);
      if (again.kind === "distribute") exit(finish(again.results[0]));
    });
    out.site = loop.site;
    return last;
  }

  // In order.

  #inOrder(last: Terms): Terms | undefined {
    const { adjoints, replay } = this.#sweeper;
    const loop = this.#loop;
    const [head, rest] = this.#splitOffTests();
    // What the next turn needs comes from a second run of this one.
    const runsTwice = this.#active.length < loop.carried.length || escapesOf(rest).size > 0;
    if (!this.#areTurnsApart() || (runsTwice && (this.#changing.length > 0 || !fallsThrough(rest)))) return undefined;
    const reductions = this.#active.map((one) => reductionOf(loop, one, this.#sweeper.isActive));
    if (!reductions.every((one) => one !== undefined)) return undefined;
    const shares = reductions.map((reduction, n) => this.#share(reduction, this.#active[n], last));

    const totals = new Totals(this.#out);
    const reversed = this.#like(loop, this.#initial, (state) => {
      replay.enter(loop, state);
      replay.run(head, () => totals.exit(totals.current));
      const ending: Ending = shares.map(({ term, of }) => [term, () => of(replay.copyOf(term))]);
      const terms = adjoints.apart(() => this.#sweeper.sweep(rest.map(this.#withWinnerAlone), ending));
      for (const one of this.#active) terms.delete(one.variable);
      totals.add(terms);
      if (containsEffect(rest, Effect.meetsBlock)) this.#out.barrier();
      if (!runsTwice) return state;
      replay.run(rest, () => totals.exit(totals.next));
      return this.#nextState();
    });
    const terms = totals.finish(reversed);
    for (const [n, one] of this.#active.entries())
      terms.set(one.variable, shares[n].ofFirst ?? shares[n].of(replay.copyOf(one.initial)));
    return terms;
  }

  /** What a turn brings to the reduction, and how much of the result's adjoint goes to a value that is brought. */
  #share({ wayOut, extreme, choice }: Reduction, { variable, initial, next }: Carried, last: Terms): Share {
    const { replay } = this.#sweeper;
    const out = this.#out;
    const atEnd = last.get(variable)!;
    const seed = out.cast(
      "convert",
      atEnd.type,
      (wayOut && this.#sweeper.seedsAt(wayOut.label)[wayOut.place]) ?? atEnd,
    );
    if (choice) {
      const { winner, nobody } = this.#findWinner(choice);
      const ofFirst = out.compute("select", out.compute("eq", winner, nobody), seed, zeroOf(seed));
      return { term: next, of: () => seed, ofFirst };
    }
    if (!extreme) return { term: next, of: () => seed };
    // All that equal the extreme share it alike.
    const { operation, term } = extreme;
    const first = replay.copyOf(initial);
    const result = this.#runWith(first, (current) => out.compute(operation, current, replay.copyOf(term)));
    const loses = (value: Operand): Operand =>
      out.compute("lt", ...(operation === "max" ? [value, result] : [result, value]));
    const wins = (value: Operand): Operand => out.compute("select", loses(value), int(0), int(1));
    const winners = this.#runWith(wins(first), (count) => out.compute("add", count, wins(replay.copyOf(term))));
    const share = out.compute("div", seed, out.cast("convert", seed.type, winners));
    return { term, of: (value) => out.compute("select", loses(value), zeroOf(share), share) };
  }

  #findWinner(choice: Choice): { winner: Operand; nobody: Operand } {
    const { statement, condition, keepsIf, counter } = choice;
    const { copyOf } = this.#sweeper.replay;
    const out = this.#out;
    if (!this.#winners.has(statement)) {
      const nobody = out.compute("sub", copyOf(counter.initial), counter.step);
      const winner = this.#runWith(nobody, (kept) => {
        const own = copyOf(counter.variable);
        return out.compute("select", copyOf(condition), keepsIf ? kept : own, keepsIf ? own : kept);
      });
      this.#winners.set(statement, { choice, winner, nobody });
    }
    return this.#winners.get(statement)!;
  }

  /** A choice for the turn that is being written, as if no turn but its winner replaced anything. */
  readonly #withWinnerAlone = (statement: Statement): Statement => {
    if (!this.#winners.has(statement)) return statement;
    const { choice, winner } = this.#winners.get(statement)!;
    const own = this.#sweeper.replay.copyOf(choice.counter.variable);
    return choice.decidedBy(this.#out.compute(choice.keepsIf ? "ne" : "eq", own, winner));
  };

  /** The tests at the top of the body, which only hand the sums out, and the rest. */
  #splitOffTests(): [Statement[], Statement[]] {
    const { hasWork, isActive, isProbed } = this.#sweeper;
    const { body, carried } = this.#loop;
    const isIdle = (value: Operand): boolean => !isActive(value) || carried.some((one) => one.variable === value);
    const ways = escapesOf(body);
    const counts = (statement: Statement): boolean =>
      statement.kind === "exit" && ways.has(statement.label)
        ? isProbed(statement.label) || !statement.values.every(isIdle)
        : statement.kind !== "if" && (hasWork(statement) || containsEffect([statement], Effect.writes));
    const end = body.findIndex((statement) => someStatement([statement], counts));
    const cut = body.slice(0, end < 0 ? undefined : end).findLastIndex((one) => escapesOf([one]).size > 0) + 1;
    return [body.slice(0, cut), body.slice(cut)];
  }

  /** Whether no turn can see or replace what another has stored. */
  #areTurnsApart(): boolean {
    const { replaced, places } = this.#usage;
    const loop = this.#loop;
    const ordered = new Set([...this.#changing, ...[...replaced].filter(this.#sweeper.isActive)]);
    if (loop.kind === "loop") return ordered.size === 0;
    return places.every((place) => !ordered.has(locationOf(place)) || this.#isSharedOut(place, loop));
  }

  /** Two turns that met at such a place would race, as they may be those of two threads. */
  #isSharedOut({ memory, indices }: Place, { over }: Distribute): boolean {
    const { definitions } = this.#sweeper;
    if (memory.space === "local" || (memory.space === "shared" && over !== "tileElements")) return false;
    const tellsTakers = dependsOn(definitions, (operand) => {
      const made = definitions.get(operand);
      if (made?.kind !== "position" || made.of === "gridDim") return false;
      return over === "elements" || (over === "tiles") === (made.of === "blockIdx");
    });
    return !indices.some(tellsTakers);
  }

  // Backward.

  /** Runs the loop, and gives the number of its last turn, from 0. */
  #findLastTurn(): Operand {
    const out = this.#out;
    const step = (turn: Operand): Operand => out.compute("add", out.compute("min", turn, MOST_TURNS - 1), 1);
    return this.#runWith(int(0), step, (turns) => out.compute("sub", turns, 1));
  }

  #closedFormOf({ variable: counter, initial, next }: Carried): ClosedForm {
    const { definitions, replay } = this.#sweeper;
    const out = this.#out;
    const made = computationOf(next, definitions);
    if (!made || (made.operation !== "add" && made.operation !== "sub")) return undefined;
    const [from, step] =
      made.operation === "add" && made.operands[1] === counter ? made.operands.toReversed() : made.operands;
    const isWhole = (operand: Operand): boolean => {
      if (operand.kind === "constant")
        return Number.isInteger(operand.value) && Math.abs(Number(operand.value)) < 2 ** 21;
      const source = computationOf(operand, definitions);
      return source?.operation === "convert" && source.operands[0].type === "i32";
    };
    const isExact =
      isInteger(counter.type) || (counter.type === "f64" && step.kind === "constant" && [initial, step].every(isWhole));
    if (from !== counter || !isExact || definitionsOf([this.#loop]).has(step)) return undefined;
    const [first, by] = [replay.copyOf(initial), replay.copyOf(step)];
    return (turn) =>
      out.compute(made.operation, first, out.compute("mul", out.cast("convert", counter.type, turn), by));
  }

  /** Writes `for (turn = last; turn >= 0; turn--)`. `reverse` gets and gives what else that loop carries. */
  #countDown(
    last: Operand,
    atEnd: Terms,
    initial: readonly Operand[],
    reverse: (turn: Variable, adjoints: readonly Operand[], current: Variable[]) => readonly Operand[],
  ): Terms {
    const out = this.#out;
    const totals = new Totals(out, atEnd);
    const model: Loop = { kind: "loop", site: this.#loop.site, carried: [], body: [] };
    const loop = this.#like(model, [last, ...initial], ([turn, ...current]) => {
      out.if(out.compute("lt", turn, 0), () => totals.exit(totals.current));
      out.require(out.compute("lt", turn, MOST_TURNS), "gradient-out-of-room", TOO_LONG);
      let next: readonly Operand[] = [];
      totals.add(
        this.#sweeper.adjoints.apart(() => {
          next = reverse(turn, totals.current.slice(), current);
        }),
      );
      return [out.compute("sub", turn, 1), ...next];
    });
    return totals.finish(loop);
  }

  #byCheckpoints(loop: Loop, atEnd: Terms): Terms {
    const { history, replay, agreeing } = this.#sweeper;
    const out = this.#out;
    const bookmark = history.bookmark(this.#changing, false);
    const last = this.#findLastTurn();
    const forms = loop.carried.map((one) => this.#closedFormOf(one));
    const stack = new Checkpoints(this.#sweeper, this.#initial, forms, bookmark);
    const powerAt = (bit: Operand): Operand => out.compute("shl", 1, out.compute("and", bit, -DIGIT_BITS));
    // The stack holds the turns that the leading digits of the wanted one make up.
    const checkpointAfter = (turn: Operand, wanted: Operand): Operand =>
      out.compute("add", turn, powerAt(out.compute("sub", 31, out.compute("clz", out.compute("sub", wanted, turn)))));

    const terms = this.#countDown(last, atEnd, [int(0), int(0)], (wanted, adjoints, [known, slot]) => {
      const start = [slot, checkpointAfter(known, wanted), ...stack.restore(slot)];
      const [top, , ...state] = out.count(known, wanted, start, (turn, [below, due, ...before]) => {
        const after = replay.turn(loop, stack.stateAt(turn, before));
        const [above, reached] = [out.compute("add", below, 1), out.compute("add", turn, 1)];
        const isDue = out.compute("eq", reached, due);
        stack.save(above, after, bookmark.heights());
        const next = out.compute("select", isDue, checkpointAfter(reached, wanted), due);
        return [out.compute("select", isDue, above, below), next, ...after];
      });
      replay.enter(loop, stack.stateAt(wanted, state));
      agreeing(loop.body, out.compute("eq", wanted, last), () => this.#sweepTurn(adjoints));
      const lowestDigit = powerAt(out.compute("sub", out.compute("ffs", wanted), 1));
      return [out.compute("sub", wanted, lowestDigit), out.compute("sub", top, 1)];
    });
    bookmark.close();
    return terms;
  }

  #inLockstep(atEnd: Terms): Terms {
    const { history, replay, adjoints, agreeing } = this.#sweeper;
    const [out, loop] = [this.#out, this.#loop];
    const hasBarrier = containsEffect(loop.body, Effect.meetsBlock);
    const bookmark = history.bookmark(this.#changing, hasBarrier);
    const last = this.#findLastTurn();
    // The lanes of a warp must be in the same turn, though some have fewer.
    const lanesPart = !hasBarrier && containsEffect(loop.body, Effect.meetsWarp);
    const forms = loop.carried.map((one) => this.#closedFormOf(one));

    const reversePlain = (wanted: Operand, ends: readonly Operand[]): void => {
      const reached = out.count(int(0), wanted, this.#initial, (turn, state) =>
        replay.turn(loop, state, lanesPart ? out.compute("le", turn, last) : undefined),
      );
      const state = reached.map((value, n) => forms[n]?.(wanted) ?? value);
      replay.enter(loop, state);
      const reverse = (): void => agreeing(loop.body, out.compute("eq", wanted, last), () => this.#sweepTurn(ends));
      if (lanesPart) adjoints.branch(out.compute("le", wanted, last), reverse);
      else reverse();
    };
    const reverseShared = (wanted: Operand, ends: readonly Operand[]): void => {
      const totals = new Totals(out);
      const again = this.#like(loop, [int(0), ...this.#initial], ([turn, ...state]) => {
        replay.enter(loop, state);
        const isWanted = out.compute("and", out.compute("eq", turn, wanted), out.compute("le", turn, last));
        totals.add(adjoints.apart(() => adjoints.branch(isWanted, () => this.#sweepTurn(ends))));
        const isEarlier = out.compute("and", out.compute("lt", turn, wanted), out.compute("le", turn, last));
        return [out.compute("add", turn, 1), ...replay.turn(loop, state, isEarlier)];
      });
      adjoints.addAll(totals.finish(again));
      adjoints.branch(out.compute("lt", last, wanted), () => {
        for (const [n, one] of this.#active.entries()) adjoints.add(one.variable, ends[n]);
      });
    };
    const terms = this.#countDown(lanesPart ? out.acrossWarp("max", last) : last, atEnd, [], (wanted, ends) => {
      if (hasBarrier) out.barrier();
      bookmark.rewind();
      (loop.kind === "loop" ? reversePlain : reverseShared)(wanted, ends);
      return [];
    });
    bookmark.close();
    return terms;
  }
}
