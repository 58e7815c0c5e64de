/**
 * Where arrays live, and which loops are unrolled for their sake. Every array starts in registers. When its use shows
 * that this will not do, the decision is noted for the place in the text that made it, and that text is compiled again:
 *
 *     for (let k = 0; k < 3; k++) v[k] *= 2      the loop is unrolled, and `v` stays in registers
 *     counts[x[i]]++                             `counts` moves to memory, unless it is short
 *     while (n > 0) pending.push(n--)            `pending` becomes a stack
 *     image[y][x].map(f)                         the kernel is specialised on that extent of `image`
 */
import { CompileError } from "../../core/errors.ts";
import type { Operand } from "../../ir/nodes.ts";
import { type Context, type Counter, siteKey } from "./context.ts";
import type { Contents, Stack, Value, View } from "./values.ts";

/** Up to this many items, a run-time index is a chain of selections. */
export const MOST_SELECTED = 16;
const MOST_TURNS_TO_INDEX = 32;
export const MOST_TURNS_TO_BUILD = 64;
/** Rows that a loop made would be copied through registers, whereas unrolled they can share one memory. */
export const MOST_TURNS_TO_NEST = 256;
export const MOST_UNROLLED_OPERATIONS = 4000;

export interface Plan {
  place: "memory" | "stack" | "registers";
  /** Whether its arrays are rows of one memory, since a run-time choice among them is indexed. */
  readonly isPooled: boolean;
  /** What has been stored in them, as far as it has widened their form. */
  readonly samples: Value[];
  /** Whether the objects in this stack may be changed (see `stack-items.ts`). */
  ownsItems?: boolean;
}

export const stackPlan = (): Plan => ({ place: "stack", isPooled: false, samples: [] });

const decisions = () => ({
  plans: new Map<string, Plan>(),
  unrolled: new Set<string>(),
  /** The calls of `slice()` that must make their copy. */
  copied: new Set<string>(),
  /** For each loop, the variables that take a new stack into the next turn, each with how to make room for its items. */
  spares: new Map<string, Map<string, () => Stack>>(),
  /** The operations in one turn of each loop. */
  costs: new Map<string, number>(),
  /** Code has been emitted for a plan that has changed since. */
  isStale: false,
});

export const decisionsOf = (cx: Context): ReturnType<typeof decisions> => cx.once(decisions);

const REPLANNED = Symbol("replanned");

/** Runs `build` until no plan changes under it. */
export function untilPlaced(cx: Context, build: () => void): void {
  const decided = decisionsOf(cx);
  const rollBack = cx.checkpoint();
  for (;;) {
    decided.isStale = false;
    try {
      build();
      if (!decided.isStale) return;
    } catch (thrown) {
      if (thrown !== REPLANNED && !(decided.isStale && thrown instanceof CompileError)) throw thrown;
    }
    rollBack();
  }
}

/** For an array that cannot be in memory after all. It returns if that is the only place for it. */
export function keepInRegisters(plan: Plan): void {
  if (plan.place !== "memory") return;
  plan.place = "registers";
  throw REPLANNED;
}

/** For an array in memory, one of whose objects is written to. It returns if nothing more can be tried. */
export function letItemsChange(plan: Plan): void {
  keepInRegisters(plan);
  if (plan.place !== "stack" || plan.ownsItems) return;
  plan.ownsItems = true;
  plan.samples.length = 0;
  throw REPLANNED;
}

/** Unrolls the loop, by throwing its counter to it, unless that would make too much code. */
function tryUnrolling(cx: Context, counter: Counter, mostTurns: number): void {
  const { unrolled, costs } = decisionsOf(cx);
  const { site, turns } = counter;
  if (typeof turns !== "number" || turns > mostTurns) return;
  if (turns * (costs.get(site) ?? 0) > MOST_UNROLLED_OPERATIONS) return;
  unrolled.add(site);
  throw counter;
}

/** Adds the loops that would make the operand a constant if they were unrolled. Returns whether there are such loops. */
function findCounters(cx: Context, operand: Operand, found: Set<Counter>, seen: Set<Operand>): boolean {
  if (operand.kind === "constant" || seen.has(operand)) return true;
  seen.add(operand);
  const counter = cx.counters.find(({ cell: { value } }) => value?.kind === "typed" && value.operand === operand);
  if (counter && typeof counter.turns === "number") {
    found.add(counter);
    return true;
  }
  const sources = (counter?.turns as readonly Operand[] | undefined) ?? cx.indexOperations.get(operand)?.operands;
  return !!sources?.every((source) => findCounters(cx, source, found, seen));
}

/** For an index into an array in registers. It returns if unrolling cannot make the index a constant. */
export function unrollToIndex(cx: Context, index: Operand, mostTurns = MOST_TURNS_TO_INDEX): void {
  const found = new Set<Counter>();
  if (!findCounters(cx, index, found, new Set())) return;
  const counters = cx.counters.filter((counter) => found.has(counter));
  const innermost = counters.at(-1);
  if (innermost && counters.every(({ turns }) => Number(turns) <= mostTurns)) tryUnrolling(cx, innermost, mostTurns);
}

/** It returns if the array cannot be in memory. */
export function forceIntoMemory(cx: Context, contents: Contents): void {
  const { plans } = decisionsOf(cx);
  const sites = sitesOf(contents);
  if (sites.length === 0 || sites.some((site) => plans.has(site))) return;
  const plan: Plan = { place: "memory", isPooled: sites.length > 1, samples: [] };
  for (const site of sites) plans.set(site, plan);
  throw REPLANNED;
}

/** For an array in registers that has a run-time index. It returns if the array is to stay there. */
export function moveToMemory(cx: Context, contents: Contents): void {
  if (contents.items.length * sitesOf(contents).length > MOST_SELECTED) forceIntoMemory(cx, contents);
}

/** For an array in memory whose length turns out to change. */
export function turnIntoStack(plan: Plan): never {
  Object.assign(plan, { place: "stack", isPooled: false });
  throw REPLANNED;
}

export function makeStack(cx: Context, sites: readonly string[]): never {
  const { plans } = decisionsOf(cx);
  if (sites.length === 0 || sites.some((site) => plans.get(site)?.place === "stack")) {
    cx.fail("changing-shape", "The length of this array cannot change at run time. Copy it first, with [...array].");
  }
  for (const site of sites) plans.set(site, stackPlan());
  throw REPLANNED;
}

/** For an array whose length differs between paths that meet, or `inLoop` between the turns of a loop. */
export function letGrow(cx: Context, versions: readonly Contents[], inLoop: boolean): never {
  const counter = cx.counters.at(-1);
  if (inLoop && counter?.node === cx.node) tryUnrolling(cx, counter, MOST_TURNS_TO_BUILD);
  return makeStack(cx, versions.flatMap(sitesOf));
}

/** For a stack that one turn of a loop makes, and the next reads by this name. It returns if that has been tried. */
export function keepInSpare(cx: Context, loop: string, name: string, stack: Stack): void {
  const { spares } = decisionsOf(cx);
  if (spares.get(loop)?.has(name)) return;
  spares.set(loop, new Map(spares.get(loop)).set(name, stack.planSpare()));
  throw REPLANNED;
}

/** An extent of an argument, as this launch has it. */
interface Extent {
  readonly length: number;
  /** Makes it a constant of the program. */
  fix(): void;
}

export const launchExtents = (): Map<Operand, Extent> => new Map();

/** The extents that the operand follows from, unless it takes more than those, or one of them is over `most`. */
function extentsUnder(cx: Context, operand: Operand, most: number): Extent[] | undefined {
  cx.spend(1);
  if (operand.kind === "constant") return [];
  const extent = cx.once(launchExtents).get(operand);
  if (extent) return extent.length <= most ? [extent] : undefined;
  const source = cx.indexOperations.get(operand);
  // The last few items of a long view are not worth a program for each of its lengths.
  const limit = source?.operation === "min" || source?.operation === "max" ? Math.min(most, MOST_TURNS_TO_BUILD) : most;
  const parts = source?.operands.map((one) => extentsUnder(cx, one, limit));
  return parts?.every(Boolean) ? (parts.flat() as Extent[]) : undefined;
}

/** For the length of a new array. It returns unless specialising on extents of the arguments makes that a constant. */
export function fixLength(cx: Context, length: Value, most = Number.POSITIVE_INFINITY): void {
  const extents = length.kind === "typed" && extentsUnder(cx, length.operand, most);
  if (!extents || extents.length === 0) return;
  for (const extent of extents) extent.fix();
  throw REPLANNED;
}

/** What cannot change needs no copy. The part stands for a slice until it is written, or its items are to be in registers. */
export function asSlice(cx: Context, part: View, hasFixedLength: boolean): View | undefined {
  const [{ copied }, site] = [decisionsOf(cx), siteKey(cx)];
  const copy = (): never => {
    copied.add(site);
    throw REPLANNED;
  };
  return copied.has(site) ? undefined : { ...part, slice: { hasFixedLength, copy } };
}

export const sitesOf = ({ origins = [] }: Contents): string[] => origins.map(({ site }) => site);
