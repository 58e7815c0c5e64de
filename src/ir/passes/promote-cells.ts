/**
 * Scalar promotion: an element that a loop keeps updating stays in a variable, and is stored once.
 *
 *     for (k < n) y[i] += x[k]   =>   if (0 < n) { s = y[i]; for (k < n) s += x[k]; y[i] = s }
 *
 * An element that it updates only under a condition is stored only if it has changed, as another thread may own it.
 */
import { type Access, Cells, isWriter } from "../analysis/cells.ts";
import { hoistingFrom, invarianceIn } from "../analysis/invariance.ts";
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { identityOf } from "../analysis/updates.ts";
import { Builder } from "../builder.ts";
import { Effect, hasEffect, hasOnly } from "../effects.ts";
import type {
  ArgumentMemory,
  ArrayMemory,
  Atomic,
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
import { bitsOf, constant, isFloat, sameOperand, variable } from "../types.ts";
import { bodiesOf, escapesOf, forEachStatement, someStatement } from "../walk.ts";
import { heldPlace, toValues } from "./promote-arrays.ts";

interface Setting {
  readonly cells: Cells;
  /** The local arrays that stand for variables. */
  readonly arrays: ArrayMemory[];
  /** Otherwise a load may owe its safety to another's check, which stays in the loop. */
  readonly hasAllChecks: boolean;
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

/** Adds what all the turns of a counted loop would repeat: checks, and loads such as an index. Gives the rest. */
function withStartTakenOut(build: Builder, loop: Loop, { cells, hasAllChecks }: Setting): Loop | undefined {
  const counted = countedLoopOf(loop);
  if (!counted) return undefined;
  const { isInvariant, takeOut } = invarianceIn([{ ...loop, body: counted.turn }]);
  const writers: Access[] = [];
  forEachStatement(loop.body, (one) => "place" in one && one.kind !== "load" && writers.push(one));
  const start: Statement[] = [];
  for (const one of counted.turn) {
    // Such a check may guard a cell, and cannot go before the loop with its load.
    if (one.kind === "checkIndex" && isInvariant(one.index) && !isInvariant(one.extent)) return undefined;
    const repeats =
      one.kind === "load"
        ? hasAllChecks &&
          one.place.memory.space === "argument" &&
          writers.every((writer) => cells.areApart(one, writer))
        : hasOnly(one, Effect.faults);
    if (repeats && takeOut(one)) start.push(one);
  }
  leaveIfEmpty(build, loop, counted);
  build.add(start);
  return { ...loop, body: loop.body.filter((one) => !counted.hoisted.includes(one) && !start.includes(one)) };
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

/** What stands for a loop with one way out. */
function promote(whole: Loop, setting: Setting): Statement[] | undefined {
  const { cells, arrays, hasAllChecks } = setting;
  const build = new Builder(whole.site);
  const started = withStartTakenOut(build, whole, setting);
  const loop = started ?? whole;
  const isCertain = (one: Access): boolean => started?.body.includes(one) === true;
  const before = hoistingFrom(build, [loop]);
  const [twins, after] = [new Map<Statement, Statement[]>(), new Builder(loop.site)];

  /** A variable with this first value: its place, a store to that, and its last value. */
  function hold({ site, place: old }: Access, first: Operand) {
    const [place, last] = [heldPlace({ ...old, type: first.type }), variable(first.type)];
    const set = (value: Operand): Store => ({ kind: "store", site, place, value });
    arrays.push(place.memory);
    build.add([set(first)]);
    after.add([{ kind: "load", site, place, result: last }]);
    return { place, set, last };
  }

  /** Puts statements after the loop, for if it has reached the access. Gives what notes that. */
  function ifReached(access: Access, late: readonly Statement[]): Statement[] {
    if (isCertain(access)) {
      after.add(late);
      return [];
    }
    const { set, last } = hold(access, constant("bool", false));
    after.block([], () => after.if(last, () => after.add(late)));
    return [set(constant("bool", true))];
  }

  /** The loop only notes what it would store. That leaves its branch nothing to check, so it can become a selection. */
  function putOff(store: Store, place: Place): void {
    const fixed = before(store.value);
    const held = fixed ? undefined : hold(store, constant(store.value.type, 0));
    const checks = checksBefore(store, loop);
    for (const check of checks) twins.set(check, []);
    const late = checks.map((check) => ({ ...check, index: before(check.index)! }));
    const noting = ifReached(store, [...late, { ...store, place, value: fixed ?? held!.last }]);
    twins.set(store, held ? [...noting, held.set(store.value)] : noting);
  }

  function collect(update: Atomic, place: Place): void {
    const sum = hold(update, identityOf("add", place.type));
    const [step, result] = [new Builder(update.site), variable(sum.last.type)];
    step.add([{ kind: "load", site: update.site, place: sum.place, result }]);
    step.add([sum.set(step.compute("add", result, update.operands[0]))]);
    twins.set(update, [...step.statements, ...ifReached(update, [{ ...update, place, operands: [sum.last] }])]);
  }

  function keep(store: Store, accesses: readonly Access[], place: Place): void {
    // An element that no turn need reach may be out of bounds.
    const exists = (hasAllChecks && accesses.some(isCertain)) || place.indices.length === 0;
    if (!exists && place.arrays?.length) return;
    const load: Load = { kind: "load", site: store.site, place, result: variable(store.value.type) };
    if (exists) build.add([load]);
    const first = exists ? load.result : loadIfInBounds(build, load, place.indices);
    const held = hold(store, first);
    for (const one of accesses) twins.set(one, [{ ...one, place: held.place }]);
    const late = { ...store, place, value: held.last };
    if (accesses.some((one) => one.kind === "store" && isCertain(one))) after.add([late]);
    else storeIfChanged(after, late, first);
  }

  for (const { writer, accesses } of cells.of(loop)) {
    const place = { ...writer.place, indices: writer.place.indices.map((index) => before(index)!) };
    if (writer.kind === "atomic") collect(writer, place);
    else if (accesses.length === 0) putOff(writer, place);
    else keep(writer, accesses, place);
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
export function promoteCells(program: Program, hasAllChecks = true): readonly Statement[] {
  if (!someStatement(program.body, ({ kind }) => kind === "loop")) return program.body;
  const setting: Setting = { cells: new Cells(program), arrays: [], hasAllChecks };
  // The outermost loop that can hold an element does.
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => {
      const suits = one.kind === "loop" && someStatement(one.body, isWriter) && !someStatement(one.body, isSeen);
      const twin = (suits && escapesOf([one]).size === 1 && promote(one, setting)) || [one];
      return twin.map((part) => mapBodies(part, visit));
    });
  const body = visit(program.body);
  return setting.arrays.length > 0 ? toValues(body, setting.arrays) : program.body;
}
