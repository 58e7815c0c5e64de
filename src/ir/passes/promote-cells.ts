/**
 * Scalar promotion: an element that a loop keeps updating stays in a variable, and is stored once.
 *
 *     for (k < n) y[i] += x[k]   =>   if (0 < n) { s = y[i]; for (k < n) s += x[k]; y[i] = s }
 *
 * An element that it updates only under a condition is stored only if it has changed, as another thread may own it.
 */
import { type Affine, distance, wrappingFormsOf } from "../analysis/affine.ts";
import { areOtherFields } from "../analysis/dependence.ts";
import { hoistingFrom } from "../analysis/invariance.ts";
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { analyseRanges, type Ranges } from "../analysis/ranges.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { Effect, hasEffect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type {
  ArgumentMemory,
  ArrayMemory,
  CheckIndex,
  Exit,
  Load,
  Loop,
  Operand,
  Place,
  Program,
  Statement,
  Store,
} from "../nodes.ts";
import { mapBodies, mapStatement } from "../rewrite.ts";
import { loadIfInBounds } from "../speculation.ts";
import { bitsOf, constant, isFloat, loadedType, sameOperand, variable } from "../types.ts";
import { bodiesOf, escapesOf, forEachStatement, operandsOf, someStatement } from "../walk.ts";
import { heldPlace, toValues } from "./promote-arrays.ts";

type Access = Extract<Statement, { place: Place }>;

/** More would not stay in registers. */
const MOST_CELLS = 12;

/** A store, and all the accesses that the loop has to its element. There are none if it only stores there, in a branch. */
type Cell = readonly [Store, ...Access[]];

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

function cellsOf(loop: Loop, formOf: (index: Operand) => Affine, avoids: Avoids): Cell[] {
  const accesses: Access[] = [];
  forEachStatement(loop.body, (one) => "place" in one && one.place.memory.space === "argument" && accesses.push(one));
  if (accesses.every(({ kind }) => kind !== "store")) return [];
  const isFixed = hoistingFrom(new Builder(loop.site), [loop]);
  const cells: Cell[] = [];
  for (const store of accesses) {
    if (store.kind !== "store" || cells.some((cell) => cell.includes(store))) continue;
    const { place } = store;
    if (cells.length === MOST_CELLS || loadedType(place.type) !== place.type || !place.indices.every(isFixed)) continue;
    const gapsTo = ({ place: { indices } }: Access): (number | undefined)[] =>
      indices.map((index, axis) => distance(formOf(index), formOf(place.indices[axis])));
    const mayReach = (one: Access): boolean =>
      one.place.memory === place.memory &&
      !areOtherFields(one.place, place) &&
      !gapsTo(one).some(Boolean) &&
      !(one.kind === "load" && avoids(one, place));
    const isSame = (one: Access): boolean =>
      one.kind !== "atomic" && one.place.type === place.type && gapsTo(one).every((gap) => gap === 0);
    const near = accesses.filter(mayReach);
    const isNoted =
      near.length === 1 &&
      !loop.body.includes(store) &&
      accesses.every((one) => one === store || one.place.memory !== place.memory);
    if (isNoted) cells.push([store]);
    else if (near.every(isSame) && near.some(({ kind }) => kind === "load")) cells.push([store, ...near]);
  }
  return cells;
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

/** The start of a loop that only its counter ends, with the checks that every turn would repeat. Gives the rest. */
function withStartTakenOut(build: Builder, loop: Loop): Loop | undefined {
  const counted = countedLoopOf(loop);
  if (!counted) return undefined;
  const changing = definitionsOf([{ ...loop, body: counted.turn }]);
  const isInvariant = (operand: Operand): boolean => !changing.has(operand);
  // Such a check may guard a cell, and cannot go before the loop with its load.
  if (counted.turn.some((one) => one.kind === "checkIndex" && isInvariant(one.index) && !isInvariant(one.extent)))
    return undefined;
  const checks = counted.turn.filter((one) => hasEffect(one, Effect.faults) && operandsOf(one).every(isInvariant));
  leaveIfEmpty(build, loop, counted);
  build.add(checks);
  return { ...loop, body: loop.body.filter((one) => !counted.hoisted.includes(one) && !checks.includes(one)) };
}

/** The checks of a store's own indices that run whenever it does. */
function checksBefore(store: Store, loop: Loop): CheckIndex[] {
  const { memory, indices } = store.place;
  const isOwn = (one: Statement): one is CheckIndex =>
    one.kind === "checkIndex" &&
    (memory as ArgumentMemory).extents.some((extent, n) => extent === one.extent && sameOperand(indices[n], one.index));
  let run: readonly Statement[] = [];
  forEachStatement([loop], (one) => {
    const before = bodiesOf(one).find((list) => list.includes(store));
    if (before) run = before.slice(0, before.indexOf(store));
  });
  return run.slice(run.findLastIndex((one) => hasEffect(one, Effect.branches)) + 1).filter(isOwn);
}

/** What stands for a loop with one way out. Each cell gets a local array, which is added to `arrays`. */
function promote(whole: Loop, cells: readonly Cell[], arrays: ArrayMemory[]): Statement[] | undefined {
  const build = new Builder(whole.site);
  const started = withStartTakenOut(build, whole);
  const loop = started ?? whole;
  const isCertain = (one: Access): boolean => started?.body.includes(one) === true;
  const before = hoistingFrom(build, [loop]);
  const [twins, after] = [new Map<Statement, Statement[]>(), new Builder(loop.site)];

  /** A variable with this first value: the store that sets it, and its last value. */
  function hold(like: Store, first: Operand): [(value: Operand) => Store, Operand] {
    const place = heldPlace({ ...like.place, type: first.type });
    const [set, result] = [(value: Operand) => ({ ...like, place, value }), variable(first.type)];
    arrays.push(place.memory);
    build.add([set(first)]);
    after.add([{ kind: "load", site: like.site, place, result }]);
    return [set, result];
  }

  /** The loop only notes what it would store. That leaves its branch nothing to check, so it can become a selection. */
  function putOff(store: Store, place: Place): void {
    const [mark, isStored] = hold(store, constant("bool", false));
    const fixed = before(store.value);
    const [set, value] = fixed ? [undefined, fixed] : hold(store, constant(store.value.type, 0));
    twins.set(store, [mark(constant("bool", true)), ...(set ? [set(store.value)] : [])]);
    const checks = checksBefore(store, loop);
    for (const check of checks) twins.set(check, []);
    const late = checks.map((check) => ({ ...check, index: before(check.index)! }));
    after.block([], () => after.if(isStored, () => after.add([...late, { ...store, place, value }])));
  }

  function keep([store, ...accesses]: Cell, place: Place): void {
    // An element that no turn need reach may be out of bounds.
    const exists = accesses.some(isCertain) || place.indices.length === 0;
    if (!exists && place.arrays?.length) return;
    const load: Load = { kind: "load", site: store.site, place, result: variable(store.value.type) };
    if (exists) build.add([load]);
    const first = exists ? load.result : loadIfInBounds(build, load, place.indices);
    const [set, value] = hold(store, first);
    for (const one of accesses) twins.set(one, [{ ...one, place: set(first).place }]);
    if (accesses.some((one) => one.kind === "store" && isCertain(one))) after.add([{ ...store, place, value }]);
    else storeIfChanged(after, { ...store, place, value }, first);
  }

  for (const cell of cells) {
    const place = { ...cell[0].place, indices: cell[0].place.indices.map((index) => before(index)!) };
    if (cell.length === 1) putOff(cell[0], place);
    else keep(cell, place);
  }
  if (twins.size === 0) return undefined;

  const [[outer], label] = [escapesOf(loop.body), { name: "promoted" }];
  let way!: Exit;
  function replaced(one: Statement): Statement | Statement[] {
    if (one.kind !== "exit" || one.label !== outer)
      return twins.get(one) ?? mapBodies(one, (list) => list.flatMap(replaced));
    way = one;
    return { ...one, label };
  }
  const body = [loop].flatMap(replaced);
  const results = way.values.map(({ type }) => variable(type));
  build.add([
    { kind: "block", site: loop.site, label, results, body },
    ...after.statements,
    { ...way, values: results },
  ]);
  return build.statements;
}

/** No other thread can tell when a private table is updated. */
const isSeen = (one: Statement): boolean =>
  hasEffect(one, Effect.synchronises | Effect.prints | Effect.meetsWarp) &&
  !(one.kind === "atomic" && one.table !== undefined);

/** For views that do not overlap. Gives the same list if nothing changes. */
export function promoteCells(program: Program): readonly Statement[] {
  if (!someStatement(program.body, ({ kind }) => kind === "loop")) return program.body;
  const [avoids, formOf] = [avoidanceIn(program), wrappingFormsOf(definitionsOf(program.body))];
  const arrays: ArrayMemory[] = [];
  // The outermost loop that can hold an element does.
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => {
      const cells = one.kind === "loop" ? cellsOf(one, formOf, avoids) : [];
      const suits = cells.length > 0 && escapesOf([one]).size === 1 && !someStatement([one], isSeen);
      const twin = (suits && promote(one as Loop, cells, arrays)) || [one];
      return twin.map((part) => mapBodies(part, visit));
    });
  const body = visit(program.body);
  return arrays.length > 0 ? toValues(body, arrays) : program.body;
}
