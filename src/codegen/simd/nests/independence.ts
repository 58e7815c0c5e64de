// Whether the turns of an inner loop may run side by side: what it carries is reduced, and no turn uses another's stores.
import { type Affine, distance, wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { type Access, Dependences } from "../../../ir/analysis/dependence.ts";
import { type CountedLoop, countedLoopOf } from "../../../ir/analysis/loops.ts";
import { tracePaths } from "../../../ir/analysis/paths.ts";
import { chainOf } from "../../../ir/analysis/sums.ts";
import { computationOf, type Definitions, definitionsOf } from "../../../ir/analysis/use-def.ts";
import { containsEffect, Effect, hasOnly } from "../../../ir/effects.ts";
import { memoised } from "../../../ir/maps.ts";
import type {
  ArgumentMemory,
  Carried,
  Combiner,
  Distribute,
  Loop,
  MathMode,
  Operand,
  Place,
  Program,
} from "../../../ir/nodes.ts";
import { isFloat } from "../../../ir/types.ts";
import { countUses, forEachStatement, isWritten, someStatement } from "../../../ir/walk.ts";
import { MOST_SPREAD } from "../../vector-ir/instructions.ts";

/** A value that the loop only combines with terms. */
export interface Fold {
  readonly carried: Carried;
  readonly combiner: Combiner;
}

/** `if (x > key) { key = x; other = … }`, as in a search for the place of a maximum. */
export interface Selection {
  readonly key: Carried;
  readonly others: readonly Carried[];
  readonly condition: Operand;
  readonly candidate: Operand;
  /** The condition is for keeping the key, as in `key = key > x ? key : x`. A NaN then starts the search again. */
  readonly isInverted: boolean;
  readonly seeks: "min" | "max";
  /** Of equal keys, the first stays. */
  readonly isStrict: boolean;
}

export interface Reductions extends CountedLoop {
  readonly step: number;
  readonly folds: readonly Fold[];
  readonly selections: readonly Selection[];
}

function foldOf(loop: Loop, carried: Carried, math: MathMode): Fold | undefined {
  const { type } = carried.variable;
  const rounding: Combiner[] = math === "exact" ? [] : ["add"];
  const ofIntegers: Combiner[] = type === "bool" ? ["and", "or"] : ["add", "min", "max", "and", "or", "xor"];
  const combiners: Combiner[] = isFloat(type) ? [...rounding, "min", "max"] : ofIntegers;
  const combiner = combiners.find((one) => chainOf(loop, carried, () => 1, one));
  return combiner && { carried, combiner };
}

function selectionsIn({ turn }: CountedLoop, rest: readonly Carried[], all: readonly Carried[]): Selection[] {
  const [definitions, uses] = [definitionsOf(turn), countUses(turn)];
  const usesOf = (operand: Operand): number =>
    (uses.get(operand) ?? 0) + all.filter(({ next }) => next === operand).length;
  function choiceOf({
    variable,
    next,
  }: Carried): Pick<Selection, "condition" | "candidate" | "isInverted"> | undefined {
    const choice = computationOf(next, definitions);
    if (choice?.operation !== "select" || usesOf(next) !== 1) return undefined;
    const [condition, a, b] = choice.operands;
    const isInverted = a === variable;
    return isInverted || b === variable ? { condition, candidate: isInverted ? b : a, isInverted } : undefined;
  }
  return rest.flatMap((key): Selection[] => {
    const choice = choiceOf(key);
    if (!choice || usesOf(key.variable) !== 2) return [];
    const { condition, candidate, isInverted } = choice;
    const test = computationOf(condition, definitions);
    const isGuarded = test?.operation === "and" && !isInverted;
    const parts = isGuarded ? test.operands.map((part) => computationOf(part, definitions)) : [test];
    const comparison = parts.find((part) => part?.operands.includes(key.variable) && part.operands.includes(candidate));
    if (comparison?.operation !== "lt" && comparison?.operation !== "le") return [];
    const others = rest.filter((one) => {
      const other = choiceOf(one);
      return other?.condition === condition && other.isInverted === isInverted && usesOf(one.variable) === 1;
    });
    // Some lane makes a choice exactly if the turns in order do.
    const flags = all.filter(({ variable, next }) => {
      const either = computationOf(next, definitions);
      const isRaised =
        either?.operation === "or" && [condition, variable].every((one) => either.operands.includes(one));
      return isRaised && !isInverted && !rest.some((one) => one.variable === variable);
    });
    if (usesOf(condition) !== 1 + others.length + flags.length) return [];
    if (isGuarded && usesOf(comparison.result) !== 1) return [];
    // To start again, the loop is run a second time.
    if (isInverted && containsEffect(turn, Effect.writes)) return [];
    const seeks = (comparison.operands[0] === key.variable) !== isInverted ? "max" : "min";
    return [{ ...choice, key, others, seeks, isStrict: (comparison.operation === "lt") !== isInverted }];
  });
}

/** For a loop that counts by a small constant, if all else that it carries can be worked out in parts. */
export function reductionsOf(loop: Loop, math: MathMode): Reductions | undefined {
  const counted = countedLoopOf(loop);
  if (!counted) return undefined;
  const { variable, rises } = counted.counter;
  const step = counted.counter.step.kind === "constant" ? Number(counted.counter.step.value) : 0;
  if (variable.type !== "i32" || Math.sign(step) !== (rises ? 1 : -1) || Math.abs(step) > MOST_SPREAD) return undefined;
  const carried = loop.carried.filter((one) => one.variable !== variable);
  const folds = carried.flatMap((one) => foldOf(loop, one, math) ?? []);
  const rest = carried.filter((one) => !folds.some((fold) => fold.carried === one));
  const selections = selectionsIn(counted, rest, carried);
  const selected = selections.flatMap(({ key, others }) => [key, ...others]);
  return rest.every((one) => selected.includes(one)) ? { ...counted, step, folds, selections } : undefined;
}

/** So that no two lanes' indices wrap around to one. */
export const MOST_STEP = 2 ** 16;

/** A store that goes along a row, and an access to the same view that does too, or stays at one element. */
export interface Hazard {
  readonly store: Place;
  readonly other: Place;
  readonly moves: boolean;
}

/** Each is tested whenever the loop starts. */
const MOST_HAZARDS = 8;

/**
 * What a launch must rule out for each element that the loop stores to or updates to be one turn's own. Nothing if
 * that cannot be had. `definitions` are those of the whole program.
 */
export function hazardsOf(
  loop: Loop,
  { counter: { variable: counter }, step }: Reductions,
  definitions: Definitions,
  isAliased: boolean,
): Hazard[] | undefined {
  const allowed = Effect.reads | Effect.writes | Effect.faults | Effect.branches | Effect.repeats;
  if (someStatement(loop.body, (one) => one.kind !== "atomic" && !hasOnly(one, allowed))) return undefined;
  const [inside, formOf] = [definitionsOf([loop]), wrappingFormsOf(definitions)];
  const isInvariant = memoised(
    (operand: Operand): boolean =>
      !inside.has(operand) || !!computationOf(operand, inside)?.operands.every(isInvariant),
  );
  const tellsTurn = ({ terms }: Affine): boolean =>
    Math.abs(terms.get(counter) ?? Number.NaN) <= MOST_STEP &&
    [...terms.keys()].every((atom) => atom === counter || isInvariant(atom));

  const [places, stored]: Place[][] = [[], []];
  forEachStatement(loop.body, (one) => {
    // Updates that the kernel cannot see may come in any order.
    if (one.kind === "atomic" && one.accumulator !== undefined) return;
    if ("place" in one) places.push(one.place);
    if (one.kind === "store" || one.kind === "atomic") stored.push(one.place);
  });
  /** With a step of 4, `i` and `i + 1` never name the same element. */
  const isOwn = (store: Affine, other: Affine): boolean => {
    const apart = distance(store, other);
    return (
      apart !== undefined &&
      (apart === 0 || (Math.abs(apart) <= MOST_STEP && apart % (step * store.terms.get(counter)!) !== 0))
    );
  };
  const areApart = (store: Place, other: Place): boolean =>
    store.memory !== other.memory
      ? !isAliased || store.memory.space !== "argument" || other.memory.space !== "argument"
      : store.indices.some(
          (index, axis) =>
            tellsTurn(formOf(index)) &&
            (store.offset === other.offset || axis < (store.memory as ArgumentMemory).extents.length) &&
            isOwn(formOf(index), formOf(other.indices[axis])),
        );
  /** 1 for a place that goes along a row, and 0 for one that stays. */
  function paceOf({ indices, arrays }: Place): number | undefined {
    if (arrays?.length || indices.length === 0 || !indices.slice(0, -1).every(isInvariant)) return undefined;
    const form = formOf(indices.at(-1)!);
    return isInvariant(indices.at(-1)!) ? 0 : tellsTurn(form) && form.terms.get(counter) === 1 ? 1 : undefined;
  }

  const hazards = stored.flatMap((store) =>
    places.filter((other) => !areApart(store, other)).map((other) => ({ store, other, moves: paceOf(other) === 1 })),
  );
  const canBeTested = ({ store, other }: Hazard): boolean =>
    store.memory === other.memory &&
    paceOf(store) === 1 &&
    paceOf(other) !== undefined &&
    // The test would always fail.
    !store.indices.every((index, axis) => distance(formOf(index), formOf(other.indices[axis])) !== undefined);
  // In the turns that run one by one, every lane would make an update.
  const isPlain =
    loop.carried.every(({ blocks }) => !blocks) && !someStatement(loop.body, ({ kind }) => kind === "atomic");
  const mayBeCut = step === 1 && hazards.length <= MOST_HAZARDS && isPlain;
  return hazards.length === 0 || (mayBeCut && hazards.every(canBeTested)) ? hazards : undefined;
}

/** The solver takes each pair on its own. */
const MOST_SOLVED_ACCESSES = 12;

/** Whether no two turns of these `elements` loops of the program meet at an element that one stores. No views may overlap. */
export function neverCollide(program: Program, loops: readonly Distribute[]): boolean {
  const accesses: Access[] = [];
  forEachStatement(loops, (one) => {
    if ((one.kind === "load" || one.kind === "store") && isWritten(loops, one.place.memory)) accesses.push(one);
  });
  const isPlain =
    accesses.every(({ place }) => place.memory.space === "argument") &&
    !someStatement(loops, ({ kind }) => kind === "atomic");
  if (!isPlain || accesses.length > MOST_SOLVED_ACCESSES) return false;
  const dependences = new Dependences(
    tracePaths(program, () => false),
    [],
  );
  const areApart = (a: Access, b: Access): boolean =>
    a.kind === "load" || a.place.memory !== b.place.memory || dependences.collision(a, b) === "never";
  return accesses.every((a) => accesses.every((b) => areApart(a, b)));
}
