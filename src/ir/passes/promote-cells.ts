/**
 * Scalar promotion: an element that a loop updates in every turn stays in a variable, and is stored once.
 *
 *     for (k < n) y[i] += x[k]   =>   if (0 < n) { s = y[i]; for (k < n) s += x[k]; y[i] = s }
 *
 * An element that it updates only under a condition is stored only if it has changed.
 */
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { analyseRanges, type Ranges } from "../analysis/ranges.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { Effect, hasEffect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type { Load, Loop, Operand, Place, Program, Statement, Store } from "../nodes.ts";
import { mapStatement, rewrite } from "../rewrite.ts";
import { loadIfInBounds } from "../speculation.ts";
import { bitsOf, isFloat, sameOperand, variable } from "../types.ts";
import { bodiesOf, forEachStatement, operandsOf, someStatement } from "../walk.ts";
import { isCheap } from "./if-conversion.ts";

/** The only two accesses that the loop has to an element. */
interface Cell {
  readonly load: Load;
  readonly store: Store;
  /** The loop may never store there. Another thread may then own the element. */
  readonly isGuarded: boolean;
  /** It may never load it either, and so the element may be out of bounds. */
  readonly isSpeculated: boolean;
}

const isSameElement = (a: Place, b: Place): boolean =>
  a.memory === b.memory &&
  a.offset === b.offset &&
  a.indices.every((index, axis) => sameOperand(index, b.indices[axis]));

/** Whether a load never reads the element that its loop stores to, as in `for (k < j) a[i][j] -= a[i][k] * a[j][k]`. */
type Avoids = (load: Load, place: Place) => boolean;

function avoidanceIn(program: Program): Avoids {
  const stored = memoised<Statement, Place[]>(() => []);
  let isAsked = false;
  forEachStatement(program.body, (loop) => {
    for (const store of loop.kind === "loop" ? loop.body : []) {
      if (store.kind !== "store" || store.place.memory.space !== "argument" || store.place.arrays?.length) continue;
      const loads = bodiesOf(loop)[0].filter(
        (one): one is Load => one.kind === "load" && one.place.memory === store.place.memory,
      );
      if (loads.length < 2 || !loads.some(({ place }) => isSameElement(place, store.place))) continue;
      for (const load of loads) stored(load).push(store.place);
      isAsked = true;
    }
  });
  // By the loads' results, which outlast a rewrite.
  const avoided = new Map<Operand, Place[]>();
  function ask(load: Statement, { gap }: Ranges): undefined {
    if (load.kind !== "load") return;
    const differs = (index: Operand, axis: number): boolean =>
      gap(index, load.place.indices[axis]) < 0 || gap(load.place.indices[axis], index) < 0;
    avoided.set(
      load.result,
      stored(load).filter(({ indices }) => indices.some(differs)),
    );
  }
  if (isAsked) analyseRanges(program, ask);
  return (load, place) => avoided.get(load.result)?.some((other) => isSameElement(other, place)) === true;
}

function cellsOf(
  old: Loop,
  turn: readonly Statement[],
  isInvariant: (operand: Operand) => boolean,
  avoids: Avoids,
): Cell[] {
  const accesses: (Statement & { place: Place })[] = [];
  forEachStatement(turn, (one) => "place" in one && accesses.push(one));
  return turn.flatMap((store): Cell[] => {
    if (store.kind !== "store" || store.place.memory.space !== "argument") return [];
    const { memory, offset, indices, type } = store.place;
    const mayReach = (one: (typeof accesses)[number]): boolean =>
      one.place.memory === memory && one.place.offset === offset && !(one.kind === "load" && avoids(one, store.place));
    const [load, ...others] = accesses.filter(mayReach);
    if (load.kind !== "load" || !turn.includes(load) || others.length > 1 || type !== store.value.type) return [];
    const stays = indices.every((index, axis) => isInvariant(index) && sameOperand(index, load.place.indices[axis]));
    return stays ? [{ load, store, isGuarded: !old.body.includes(store), isSpeculated: !old.body.includes(load) }] : [];
  });
}

/** The loop's exit, as it is taken where the carried values are these. */
const exitWith = ({ carried }: Loop, { exit }: CountedLoop, values: readonly Operand[]): Statement => ({
  ...exit,
  values: exit.values.map((value) => values[carried.findIndex((one) => one.variable === value)] ?? value),
});

/** The loop's test, on another condition and with another exit. */
const testWith = ({ counter }: CountedLoop, condition: Operand, exit: Statement): Statement =>
  mapStatement(
    counter.test,
    () => condition,
    (arm) => arm.map(() => exit),
  );

/** Adds the loop's invariants, and then leaves as it would if it has no turn. */
export function leaveIfEmpty(build: Builder, loop: Loop, counted: CountedLoop): void {
  const { variable: counter, initial, comparison } = counted.counter;
  build.add(counted.hoisted);
  const operands = comparison.operands.map((one) => (one === counter ? initial : one));
  const starts = loop.carried.map((one) => one.initial);
  build.add([testWith(counted, build.compute(comparison.operation, ...operands), exitWith(loop, counted, starts))]);
}

/** By its bits, so that -0 replaces 0 and a NaN does not replace itself. */
function storeIfChanged(build: Builder, store: Store, before: Operand): void {
  const [a, b] = [before, store.value].map((one) =>
    isFloat(one.type) ? build.cast("bitcast", bitsOf(one.type) === 64 ? "u64" : "u32", one) : one,
  );
  build.block([], () => build.if(build.compute("ne", a, b), () => build.add([store])));
}

function promote(
  build: Builder,
  loop: Loop,
  counted: CountedLoop,
  cells: readonly Cell[],
  checks: readonly Statement[],
): void {
  const { counter, hoisted, exit } = counted;
  leaveIfEmpty(build, loop, counted);
  build.add(checks);
  const firsts = cells.map(({ load, isSpeculated }): Operand => {
    if (isSpeculated) return loadIfInBounds(build, load, load.place.indices);
    const result = variable(load.result.type);
    build.add([{ ...load, result }]);
    return result;
  });
  const held = cells.map(({ load, store }, n) => ({
    variable: load.result,
    initial: firsts[n],
    next: store.value,
  }));
  const carried = [...loop.carried, ...held];
  const label = { name: "promoted" };
  const leave: Statement = { ...exit, label, values: carried.map((one) => one.variable) };
  const test = testWith(counted, counter.test.condition, leave);
  const moved = new Set([...hoisted, ...checks, ...cells.flatMap(({ load, store }) => [load, store])]);
  const body = loop.body.filter((one) => !moved.has(one)).map((one) => (one === counter.test ? test : one));
  const results = carried.map((one) => ({ ...one.variable }));
  build.add([{ kind: "block", site: loop.site, label, results, body: [{ ...loop, carried, body }] }]);
  for (const [n, { store, isGuarded }] of cells.entries()) {
    const last = { ...store, value: results[loop.carried.length + n] };
    if (isGuarded) storeIfChanged(build, last, firsts[n]);
    else build.add([last]);
  }
  build.add([exitWith(loop, counted, results)]);
}

/**
 * Where its guard fails, a store to an element that the turn loads stores that. A load under the same guard is made in
 * every turn, and only the checks keep the guard. It is right only for a cell.
 */
function withoutGuardedStores(loop: Loop): Loop {
  const unguarded = (branch: Statement, at: number): readonly Statement[] => {
    const store = branch.kind === "if" && branch.whenFalse.length === 0 ? branch.whenTrue.at(-1) : undefined;
    if (branch.kind !== "if" || store?.kind !== "store") return [branch];
    const isOwn = (one: Statement): one is Load => one.kind === "load" && isSameElement(one.place, store.place);
    const arm = branch.whenTrue.slice(0, -1);
    const load = [...loop.body.slice(0, at), ...arm].find(isOwn);
    const isInArm =
      load !== undefined && arm.includes(load) && store.place.indices.length > 0 && !store.place.arrays?.length;
    const others = arm.filter((one) => !isInArm || (one !== load && one.kind !== "checkIndex"));
    if (load?.result.type !== store.value.type || !others.every(isCheap)) return [branch];
    const build = new Builder(store.site);
    const checks = arm.filter(({ kind }) => kind === "checkIndex");
    build.add(arm.filter(({ kind }) => kind !== "checkIndex"));
    if (checks.length > 0) build.add([{ ...branch, whenTrue: checks }]);
    build.add([{ ...store, value: build.compute("select", branch.condition, store.value, load.result) }]);
    return build.statements;
  };
  return { ...loop, body: loop.body.flatMap(unguarded) };
}

/** For views that do not overlap. */
export function promoteCells(program: Program): Statement[] {
  const avoids = avoidanceIn(program);
  // No other thread can tell when a private table is updated.
  const isSeen = (one: Statement): boolean =>
    hasEffect(one, Effect.synchronises | Effect.prints | Effect.meetsWarp) &&
    !(one.kind === "atomic" && one.table !== undefined);
  return rewrite(program.body, (old, build) => {
    if (old.kind !== "loop") return undefined;
    const loop = withoutGuardedStores(old);
    const stores = loop.body.filter((one) => one.kind === "store");
    if (stores.length === 0) return undefined;
    const counted = countedLoopOf(loop);
    if (!counted || someStatement(loop.body, isSeen)) return undefined;
    const changing = definitionsOf([{ ...loop, body: counted.turn }]);
    const isInvariant = (operand: Operand): boolean => !changing.has(operand);
    const cells = cellsOf(old, counted.turn, isInvariant, avoids);
    const isFine = (store: Store): boolean => old.body.includes(store) || cells.some((cell) => cell.store === store);
    if (cells.length === 0 || !stores.every(isFine)) return undefined;
    // Such a check may guard a cell, and cannot go before the loop with its load.
    if (counted.turn.some((one) => one.kind === "checkIndex" && isInvariant(one.index) && !isInvariant(one.extent)))
      return undefined;
    const checks = counted.turn.filter((one) => hasEffect(one, Effect.faults) && operandsOf(one).every(isInvariant));
    promote(build, loop, counted, cells, checks);
    return [];
  });
}
