/**
 * Privatises the updates whose result the kernel never sees, so that they need no lock. `../private-updates.ts` writes
 * their code.
 *
 *     atomic add counts[key], 1   =>   the same in a table of this call's own, which is merged as the call ends
 *     atomic add total[0], x      =>   the same in a register, for as long as the address stays the same
 */
import type { ScalarType } from "../../../core/element-types.ts";
import { invarianceIn } from "../../../ir/analysis/invariance.ts";
import { counterOf, countTurns } from "../../../ir/analysis/loops.ts";
import { definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import { memoised, numbering } from "../../../ir/maps.ts";
import type { ArgumentMemory, Atomic, Operand, Place, Program, Reducer, Statement } from "../../../ir/nodes.ts";
import { joinSwapLoops } from "../../../ir/passes/atomic-updates.ts";
import { mapBodies } from "../../../ir/rewrite.ts";
import { isFloat } from "../../../ir/types.ts";
import { bodiesOf, countUses, escapesOf, fallsThrough, forEachStatement, someStatement } from "../../../ir/walk.ts";

/** It has the layout of its view, and starts as the reducer's identity. */
export interface Table {
  /** An index in the program's views. */
  readonly view: number;
  readonly type: ScalarType;
  /** Absent where no table can stand in for the view, as with sums that clamp. One call must then do all the work. */
  readonly reducer: Reducer | undefined;
}

export interface Privatisation {
  readonly tables: readonly Table[];
  /** No other launch may update the views meanwhile, so a call that does all the work can use them as its tables. */
  readonly isExclusive: boolean;
  /** Estimates for one turn of a thread. */
  readonly updates: number;
  readonly statements: number;
}

/** The locks of a launch, under which its calls merge their tables part by part. */
export const MERGE_LOCKS = 16;

/** A guess at a loop of unknown length. It is high, as to overrate the work costs only some idle tables. */
const UNKNOWN_TURNS = 64;
/** More would not stay in registers, and each has its own code to compile. */
const MOST_ACCUMULATORS = 24;
const REDUCERS: readonly string[] = ["add", "mul", "min", "max", "and", "or", "xor"] satisfies Reducer[];

export function reducerOf({ operation }: Atomic): Reducer | undefined {
  return operation === "sub" ? "add" : REDUCERS.includes(operation) ? (operation as Reducer) : undefined;
}

function mayOverlap(a: Place, b: Place): boolean {
  if (a.memory !== b.memory || a.offset !== b.offset) return false;
  const differ = (x: Operand, y: Operand): boolean =>
    x.kind === "constant" && y.kind === "constant" && x.value !== y.value;
  return !a.indices.some((index, axis) => differ(index, b.indices[axis]));
}

/** Whether it goes on until one element changes. Whoever is to change that may first need to see the updates. */
function mayWait(loop: Statement): boolean {
  if (loop.kind !== "loop" || counterOf(loop, definitionsOf([loop]))) return false;
  const { isInvariant, takeOut } = invarianceIn([loop]);
  // The element's load may have been hoisted, which leaves no way out that depends on the turn.
  const isFixedTest = (one: Statement): boolean =>
    one.kind === "if" && isInvariant(one.condition) && !(fallsThrough(one.whenTrue) && fallsThrough(one.whenFalse));
  if (loop.body.every((one) => isFixedTest(one) || escapesOf([one]).size === 0)) return true;
  return someStatement(loop.body, (one) => {
    if (one.kind === "compute") takeOut(one);
    const reads = one.kind === "load" || (one.kind === "atomic" && !one.implied && !reducerOf(one));
    return reads && (one.place.memory as ArgumentMemory).writable === true && one.place.indices.every(isInvariant);
  });
}

/** The atomics that may take effect as late as the kernel's end: it meets their elements only in others of their kind. */
function unseenUpdates({ body, math }: Program): Set<Atomic> {
  const mayPublish = someStatement(body, (one) => one.kind === "fence" && one.scope === "device");
  if (mayPublish || !someStatement(body, ({ kind }) => kind === "atomic") || someStatement(body, mayWait))
    return new Set();
  const uses = countUses(body);
  function kindOf(access: Statement): string | undefined {
    if (access.kind !== "atomic" || access.place.memory.space !== "argument") return undefined;
    const reducer = reducerOf(access);
    if (!reducer) return access.implied && "swap";
    const rounds = isFloat(access.result.type) && reducer !== "min" && reducer !== "max";
    return uses.has(access.result) || (rounds && math === "exact") ? undefined : `${reducer} ${access.place.type}`;
  }
  const accesses: { access: Statement; place: Place; kind: string | undefined }[] = [];
  forEachStatement(body, (access) => {
    if ("place" in access) accesses.push({ access, place: access.place, kind: kindOf(access) });
  });
  const unlike = memoised((kind: string) => accesses.filter((other) => other.kind !== kind));
  const unseen = accesses.filter(
    ({ place, kind }) => kind && !unlike(kind).some((other) => mayOverlap(place, other.place)),
  );
  return new Set(unseen.map(({ access }) => access as Atomic));
}

/** The tables, and which of them each update goes to. Updates of a few fixed elements need none. */
function assignTables(program: Program): { tables: Table[]; assigned: Map<Atomic, number> } {
  const unseen = [...unseenUpdates(program)];
  const tables: Table[] = [];
  const assigned = new Map<Atomic, number>();
  if (unseen.length === 0) return { tables, assigned };
  const definitions = definitionsOf(program.body);
  const moves = dependsOn(definitions, (operand) => (definitions.get(operand)?.kind ?? "compute") !== "compute");
  const groups = new Map<string, { table: Table; updates: Atomic[] }>();
  for (const update of unseen) {
    const { memory, type } = update.place;
    const table = { view: program.views.indexOf(memory as ArgumentMemory), type, reducer: reducerOf(update) };
    const key = JSON.stringify(table);
    if (!groups.get(key)?.updates.push(update)) groups.set(key, { table, updates: [update] });
  }
  for (const { table, updates } of groups.values()) {
    const fitsRegisters = table.reducer && unseen.length <= MOST_ACCUMULATORS;
    if (fitsRegisters && !updates.some(({ place }) => place.indices.some(moves))) continue;
    for (const update of updates) assigned.set(update, tables.length);
    tables.push(table);
  }
  return { tables, assigned };
}

function weigh(body: readonly Statement[], counts: (statement: Statement) => boolean): number {
  let total = 0;
  for (const statement of body) {
    const begun = statement.kind === "loop" ? countTurns(statement, UNKNOWN_TURNS) : 1;
    const turns = Math.max((begun ?? UNKNOWN_TURNS) - 1, 1);
    total += Number(counts(statement));
    for (const inner of bodiesOf(statement)) total += turns * weigh(inner, counts);
  }
  return total;
}

/** What a driver must know to give a kernel its tables. */
export function privatisationOf(source: Program): Privatisation | undefined {
  const program = { ...source, body: joinSwapLoops(source.body) };
  const { tables, assigned } = assignTables(program);
  if (tables.length === 0) return undefined;
  return {
    tables,
    isExclusive: [...assigned.keys()].every(({ implied }) => implied),
    updates: weigh(program.body, (statement) => assigned.has(statement as Atomic)),
    statements: weigh(program.body, () => true),
  };
}

function marked(body: readonly Statement[], markOf: (update: Atomic) => Partial<Atomic> | undefined): Statement[] {
  return body.map((one) =>
    one.kind === "atomic" ? { ...one, ...markOf(one) } : mapBodies(one, (inner) => marked(inner, markOf)),
  );
}

/** It must come first, so as to number the tables as the driver does. */
export function updateInTables(program: Program, hasTables: boolean): readonly Statement[] {
  const body = joinSwapLoops(program.body);
  if (!hasTables) return body;
  const { assigned } = assignTables({ ...program, body });
  return marked(body, (update) => ({ table: assigned.get(update) }));
}

/** Gives a register to each update whose address stays the same for many turns. */
export function updateInRegisters(program: Program): readonly Statement[] {
  const unseen = unseenUpdates(program);
  if (unseen.size === 0) return program.body;
  const definitions = definitionsOf(program.body);
  const changesSoon = dependsOn(definitions, (operand) => {
    const made = definitions.get(operand);
    if (made?.kind === "distribute") return !made.indices.slice(0, -1).some((index) => index === operand);
    if (made?.kind === "position") return made.of !== "blockIdx" && made.of !== "gridDim";
    return made !== undefined && made.kind !== "compute" && made.kind !== "block";
  });
  const number = numbering();
  const accumulators = new Map<string, number>();
  return marked(program.body, (update) => {
    const { memory, offset, indices } = update.place;
    if (!unseen.has(update) || !reducerOf(update) || indices.some(changesSoon)) return undefined;
    const element = indices.map((index) => (index.kind === "constant" ? `=${index.value}` : number(index)));
    const key = `${number(memory)} ${offset} ${element}`;
    if (!accumulators.has(key) && accumulators.size < MOST_ACCUMULATORS) accumulators.set(key, accumulators.size);
    return { accumulator: accumulators.get(key) };
  });
}
