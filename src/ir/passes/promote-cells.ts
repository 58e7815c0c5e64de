/**
 * Scalar promotion: an element that a loop updates in every turn stays in a variable, and is stored once.
 *
 *     for (k < n) y[i] += x[k]   =>   if (0 < n) { s = y[i]; for (k < n) s += x[k]; y[i] = s }
 */
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect } from "../effects.ts";
import type { Load, Loop, Operand, Place, Statement, Store } from "../nodes.ts";
import { mapStatement, rewrite } from "../rewrite.ts";
import { variable } from "../types.ts";
import { forEachStatement, operandsOf } from "../walk.ts";
import { isCheap } from "./if-conversion.ts";

/** The only two accesses that the loop has to an element. */
interface Cell {
  readonly load: Load;
  readonly store: Store;
}

const isSame = (a: Operand, b: Operand): boolean =>
  a === b || (a.kind === "constant" && b.kind === "constant" && a.value === b.value);

function cellsOf(turn: readonly Statement[], isInvariant: (operand: Operand) => boolean): Cell[] {
  const accesses: (Statement & { place: Place })[] = [];
  forEachStatement(turn, (one) => "place" in one && accesses.push(one));
  return turn.flatMap((store): Cell[] => {
    if (store.kind !== "store" || store.place.memory.space !== "argument") return [];
    const { memory, offset, indices, type } = store.place;
    const [load, ...others] = accesses.filter(({ place }) => place.memory === memory && place.offset === offset);
    if (load.kind !== "load" || !turn.includes(load) || others.length > 1 || type !== store.value.type) return [];
    const stays = indices.every((index, axis) => isInvariant(index) && isSame(index, load.place.indices[axis]));
    return stays ? [{ load, store }] : [];
  });
}

/** The loop's exit, as it is taken where the carried values are these. */
const exitWith = ({ carried }: Loop, { exit }: CountedLoop, values: readonly Operand[]): Statement => ({
  ...exit,
  values: exit.values.map((value) => values[carried.findIndex((one) => one.variable === value)] ?? value),
});

/** Adds the loop's invariants, and then leaves as it would if it has no turn. */
export function leaveIfEmpty(build: Builder, loop: Loop, counted: CountedLoop): void {
  const { counter, hoisted } = counted;
  build.add(hoisted);
  const [low, high] = counter.rises ? [counter.initial, counter.limit] : [counter.limit, counter.initial];
  const isEmpty = build.compute(counter.reachesLimit ? "lt" : "le", high, low);
  const initial = loop.carried.map((one) => one.initial);
  build.if(isEmpty, () => build.add([exitWith(loop, counted, initial)]));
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
  const firsts = cells.map(({ load }) => ({ ...load, result: variable(load.result.type) }));
  build.add([...checks, ...firsts]);
  const held = cells.map(({ load, store }, n) => ({
    variable: load.result,
    initial: firsts[n].result,
    next: store.value,
  }));
  const carried = [...loop.carried, ...held];
  const label = { name: "promoted" };
  const leave: Statement = { ...exit, label, values: carried.map((one) => one.variable) };
  const test = mapStatement(
    counter.test,
    (condition) => condition,
    (arm) => arm.map(() => leave),
  );
  const moved = new Set([...hoisted, ...checks, ...cells.flatMap(({ load, store }) => [load, store])]);
  const body = loop.body.filter((one) => !moved.has(one)).map((one) => (one === counter.test ? test : one));
  const results = carried.map((one) => ({ ...one.variable }));
  build.add([{ kind: "block", site: loop.site, label, results, body: [{ ...loop, carried, body }] }]);
  build.add(cells.map(({ store }, n) => ({ ...store, value: results[loop.carried.length + n] })));
  build.add([exitWith(loop, counted, results)]);
}

/** A guarded store to an element that the turn has loaded anyway may as well store what was there. */
function withoutGuardedStores(loop: Loop): Loop {
  const unguarded = (branch: Statement, at: number): readonly Statement[] => {
    const store = branch.kind === "if" && branch.whenFalse.length === 0 ? branch.whenTrue.at(-1) : undefined;
    if (branch.kind !== "if" || store?.kind !== "store" || !branch.whenTrue.slice(0, -1).every(isCheap))
      return [branch];
    const { memory, offset, indices } = store.place;
    const isOwn = (one: Statement): one is Load =>
      one.kind === "load" &&
      one.place.memory === memory &&
      one.place.offset === offset &&
      one.place.indices.every((index, axis) => isSame(index, indices[axis]));
    const load = loop.body.slice(0, at).find(isOwn);
    if (load?.result.type !== store.value.type) return [branch];
    const build = new Builder(store.site);
    build.add(branch.whenTrue.slice(0, -1));
    build.add([{ ...store, value: build.compute("select", branch.condition, store.value, load.result) }]);
    return build.statements;
  };
  return { ...loop, body: loop.body.flatMap(unguarded) };
}

/** For views that do not overlap. */
export const promoteCells = (body: readonly Statement[]): Statement[] =>
  rewrite(body, (old, build) => {
    if (old.kind !== "loop") return undefined;
    const loop = withoutGuardedStores(old);
    const stores = loop.body.filter((one) => one.kind === "store");
    if (stores.length === 0) return undefined;
    const counted = countedLoopOf(loop);
    if (!counted || containsEffect(loop.body, Effect.synchronises | Effect.prints | Effect.meetsWarp)) return undefined;
    const changing = definitionsOf([{ ...loop, body: counted.turn }]);
    const isInvariant = (operand: Operand): boolean => !changing.has(operand);
    const cells = cellsOf(counted.turn, isInvariant);
    const isFine = (store: Store): boolean => old.body.includes(store) || cells.some((cell) => cell.store === store);
    if (cells.length === 0 || !stores.every(isFine)) return undefined;
    const isCheck = (one: Statement): boolean => one.kind === "checkIndex" || one.kind === "require";
    promote(
      build,
      loop,
      counted,
      cells,
      counted.turn.filter((one) => isCheck(one) && operandsOf(one).every(isInvariant)),
    );
    return [];
  });
