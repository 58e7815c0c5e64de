/**
 * Inner-loop vectorisation: gives each lane a turn of the loops that are marked for it. The code around them has no
 * lanes, and so stays scalar. Each lane reduces its own terms, and the lanes are combined after the loop.
 *
 *     for (k < n) s += x[k]
 *       =>   for (k += width, while k + width <= n) p += x[k + lane]; if (k + lane < n) p += x[k + lane]; s += sum of p
 */

import { sizeOf } from "../../../core/element-types.ts";
import { hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { identityOf } from "../../../ir/analysis/updates.ts";
import { computationOf, definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect } from "../../../ir/effects.ts";
import type { Carried, Combiner, Loop, Operand, Program, Statement } from "../../../ir/nodes.ts";
import { inline, rewrite } from "../../../ir/rewrite.ts";
import { constant, isFloat, unsignedOf, variable } from "../../../ir/types.ts";
import { someStatement } from "../../../ir/walk.ts";
import type { SimdMachine } from "../../vector-ir/instructions.ts";
import { type Reductions, reductionsOf, type Selection } from "./independence.ts";
import { searchOf, spreadSearch } from "./searches.ts";

/** The turn at which a selection was last made, before any was. */
const NEVER = constant("i32", -(2 ** 31));

function combined(build: Builder, combiner: Combiner, value: Operand): Operand {
  if (value.type === "bool")
    return build.compute("ne", combined(build, combiner, build.cast("convert", "i32", value)), 0);
  return build.acrossWarp(combiner, value);
}

const bitsIn = (build: Builder, value: Operand): Operand =>
  build.cast(isFloat(value.type) ? "bitcast" : "convert", unsignedOf(value.type), value);

/** The value, bit for bit, of the lanes where `isWinner` holds. They must all have the same. */
function winning(build: Builder, isWinner: Operand, value: Operand): Operand {
  const { type } = value;
  const kept = combined(build, "or", build.compute("select", isWinner, bitsIn(build, value), 0));
  return type === "bool" ? build.compute("ne", kept, 0) : build.cast(isFloat(type) ? "bitcast" : "convert", type, kept);
}

/** An integer that is ordered as the number is, since the lanes' extreme is much quicker to find among those. */
function rankOf(build: Builder, key: Operand): Operand {
  if (!isFloat(key.type)) return key;
  const bits = build.cast("bitcast", key.type === "f32" ? "i32" : "i64", key);
  const size = build.compute("and", bits, identityOf("min", bits.type));
  return build.compute("select", build.compute("lt", bits, 0), build.compute("neg", size), size);
}

/** The lane that holds what the turns select in order: of those with the best key, the earliest or the latest if `turn` tells. */
function winnerOf(build: Builder, { seeks, isStrict }: Selection, key: Operand, turn?: Operand): Operand {
  // Only a first key can be NaN, and then every lane has kept it.
  const rank = rankOf(build, key);
  const isWorse = build.compute("ne", rank, combined(build, seeks, rank));
  if (!turn) return build.compute("not", isWorse);
  const order = isStrict ? "min" : "max";
  const tied = build.compute("select", isWorse, identityOf(order, "i32"), turn);
  return build.compute("and", build.compute("not", isWorse), build.compute("eq", turn, combined(build, order, tied)));
}

class Spreading {
  readonly #build: Builder;
  readonly #reductions: Reductions;
  readonly #width: number;
  /** What each lane carries: the folds first, and for a selection with more than a key, the turn that last made it. */
  readonly #partials: readonly Carried[];
  readonly #turnOf = new Map<Selection, Carried>();
  /** Those that hold just that turn, as the place of a maximum does. They need not be carried twice. */
  readonly #places = new Set<Carried>();
  /** For the inverted selections, whether each has met a NaN. */
  readonly #doubts: Carried[] = [];
  readonly #body: readonly Statement[];

  constructor(build: Builder, reductions: Reductions, width: number) {
    this.#build = build;
    this.#reductions = reductions;
    this.#width = width;
    const { counter, folds, selections, turn } = reductions;
    const [noted, definitions] = [new Builder(build.site), definitionsOf(turn)];
    const rising = counter.rises ? counter.variable : noted.compute("not", counter.variable);
    for (const selection of selections) {
      const { key, condition, candidate, isInverted } = selection;
      // Equal keys differ at most in the sign of a zero, and for that the loop can be run again, unless it stores.
      if (selection.others.length > 0 || (isFloat(candidate.type) && containsEffect(turn, Effect.writes))) {
        const last = variable("i32", "turn");
        const next = noted.compute("select", condition, ...(isInverted ? [last, rising] : [rising, last]));
        this.#turnOf.set(selection, { variable: last, initial: NEVER, next });
        for (const one of selection.others) {
          if (computationOf(one.next, definitions)!.operands[isInverted ? 2 : 1] === rising) this.#places.add(one);
        }
      }
      if (!isInverted || !isFloat(candidate.type)) continue;
      const [doubt, initial] = [variable("bool"), build.compute("ne", key.initial, key.initial)];
      this.#doubts.push({
        variable: doubt,
        initial,
        next: noted.compute("or", doubt, noted.compute("ne", candidate, candidate)),
      });
    }
    const placed = new Set([...this.#places].map(({ next }) => definitions.get(next)));
    this.#body = [...turn.filter((one) => !placed.has(one)), ...noted.statements];
    this.#partials = [
      ...folds.map(({ carried, combiner }) => ({
        ...carried,
        initial: identityOf(combiner, carried.variable.type),
        blocks: carried.blocks && { ...carried.blocks, isInner: false },
      })),
      ...selections.flatMap(({ key, others }) => [key, ...others.filter((one) => !this.#places.has(one))]),
      ...this.#turnOf.values(),
      ...this.#doubts,
    ];
  }

  #isIntegerSum(n: number): boolean {
    const fold = this.#reductions.folds.at(n);
    return fold?.combiner === "add" && !isFloat(fold.carried.variable.type);
  }

  /** An integer sum gets all of a turn's terms in one addition, which may then put them in any lane. */
  #turn(start: Operand, held: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    const { counter, step } = this.#reductions;
    const addsOnce = (n: number): boolean => this.#isIntegerSum(n);
    const parameters = [counter.variable, ...this.#partials.map((one) => one.variable)];
    const routine = { parameters, body: this.#body, results: this.#partials.map(({ next }) => next) };
    const index = build.compute("add", start, build.compute("mul", build.position("lane"), step));
    const next = inline(build, routine, [index, ...held.map((one, n) => (addsOnce(n) ? constant(one.type, 0) : one))]);
    return next.map((one, n) => (addsOnce(n) ? build.compute("add", held[n], one) : one));
  }

  wholeVectors(first: Operand, end: Operand): readonly Operand[] {
    const build = this.#build;
    const { step } = this.#reductions;
    const initial = this.#partials.map((one) => one.initial);
    return build.block(
      initial.map(({ type }) => type),
      (exit) =>
        build.loop(
          [first, ...initial],
          ([start, ...held]) => {
            build.if(build.compute("le", ...(step > 0 ? [end, start] : [start, end])), () => exit(...held));
            for (const [n, one] of held.entries()) one.isPartialSum = this.#isIntegerSum(n);
            return [build.compute("add", start, step * this.#width), ...this.#turn(start, held)];
          },
          [undefined, ...this.#partials.map(({ blocks }) => blocks)],
        ),
    );
  }

  maskedTurn(start: Operand, count: Operand, held: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    return build.block(
      held.map(({ type }) => type),
      (exit) => {
        build.if(build.compute("lt", 0, count), () => {
          build.if(build.compute("le", count, build.position("lane")), () => exit(...held));
          exit(...this.#turn(start, held));
        });
        exit(...held);
      },
    );
  }

  /** The value that each carried variable has after all those turns. Where the lanes cannot tell, `inOrder` runs, and must not come back. */
  combine(held: readonly Operand[], inOrder: () => void): Map<Operand, Operand> {
    const build = this.#build;
    const { folds, selections } = this.#reductions;
    const heldFor = ({ variable }: Carried): Operand =>
      held[this.#partials.findIndex((one) => one.variable === variable)];
    const values = new Map<Operand, Operand>();
    for (const { carried, combiner } of folds) {
      values.set(
        carried.variable,
        build.compute(combiner, carried.initial, combined(build, combiner, heldFor(carried))),
      );
    }
    const doubts = this.#doubts.map(heldFor);
    for (const selection of selections) {
      const { key, others } = selection;
      const turn = this.#turnOf.get(selection);
      const isWinner = winnerOf(build, selection, heldFor(key), turn && heldFor(turn));
      for (const one of [key, ...others]) {
        const isPlace = this.#places.has(one);
        const value = winning(build, isWinner, heldFor(isPlace ? turn! : one));
        values.set(
          one.variable,
          isPlace ? build.compute("select", build.compute("eq", value, NEVER), one.initial, value) : value,
        );
      }
      if (turn || !isFloat(key.variable.type)) continue;
      const differs = build.compute(
        "ne",
        ...[heldFor(key), values.get(key.variable)!].map((one) => bitsIn(build, one)),
      );
      doubts.push(build.compute("and", isWinner, differs));
    }
    if (doubts.length === 0) return values;
    const doubt = doubts.reduce((a, b) => build.compute("or", a, b));
    build.if(combined(build, "or", doubt), inOrder, false);
    return values;
  }
}

/** Whether the turns that fill no vector are quicker under a mask than one by one. */
function masksTail({ body }: Loop, { leastMaskedBytes = Number.POSITIVE_INFINITY }: SimdMachine): boolean {
  // In scalar code, every lane would make the update.
  if (someStatement(body, ({ kind }) => kind === "atomic")) return true;
  return (
    hasInnerLoop(body) || !someStatement(body, (one) => "place" in one && sizeOf(one.place.type) < leastMaskedBytes)
  );
}

/** As an `i32`, which may have wrapped. */
function turnsOf(build: Builder, { counter, step }: Reductions): Operand {
  // The counter gets at least as far, so this cannot wrap.
  const beyond = build.compute("add", counter.limit, counter.reachesLimit ? Math.sign(step) : 0);
  const [low, high] = counter.rises ? [counter.initial, beyond] : [beyond, counter.initial];
  const span = build.cast("convert", "u32", build.compute("sub", build.compute("max", low, high), low));
  const size = Math.abs(step);
  return build.cast("convert", "i32", build.compute("div", build.compute("add", span, size - 1), size));
}

export function spreadLoops(program: Program, width: number, machine: SimdMachine): Statement[] {
  return rewrite(program.body, (loop, build) => {
    if (loop.kind !== "loop" || !loop.inLanes) return undefined;
    const reductions = reductionsOf(loop, program.math);
    if (!reductions) {
      const search = searchOf(loop);
      if (search) spreadSearch(build, loop, search, width);
      return search && [];
    }
    const { counter, hoisted, exit } = reductions;
    build.add(hoisted);
    const turns = turnsOf(build, reductions);
    const left = build.compute("and", turns, width - 1);
    const [end, tail] = [turns, build.compute("sub", turns, left)].map((taken) =>
      build.compute("add", counter.initial, build.compute("mul", taken, reductions.step)),
    );

    const spreading = new Spreading(build, reductions, width);
    const isMasked = masksTail(loop, machine);
    const whole = spreading.wholeVectors(counter.initial, tail);
    const partials = isMasked ? spreading.maskedTurn(tail, left, whole) : whole;
    const plain = { ...loop, inLanes: false, body: loop.body.filter((one) => !hoisted.includes(one)) };
    const inOrder = (): unknown => inline(build, { parameters: [], body: [plain], results: [] }, []);
    const values = spreading.combine(partials, inOrder).set(counter.variable, isMasked ? end : tail);
    const carried = loop.carried.map(({ variable, next }) => ({ variable, initial: values.get(variable)!, next }));
    build.add([
      isMasked ? { ...exit, values: exit.values.map((one) => values.get(one) ?? one) } : { ...plain, carried },
    ]);
    return [];
  });
}
