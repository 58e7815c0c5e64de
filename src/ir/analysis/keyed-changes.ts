// Changes of an element by its key, which no atomic can make. Keys are there to repeat, so their order matters.
import type { Load, Operand, Place, Statement, Store } from "../nodes.ts";
import { escapesOf } from "../walk.ts";
import { areOtherFields } from "./dependence.ts";
import type { Paths, Point } from "./paths.ts";
import { unwidened } from "./updates.ts";
import { computationOf, dependsOn } from "./use-def.ts";

/** Whether the two are worked out alike, be it in different branches. */
function areAlike(paths: Paths, a: Operand, b: Operand): boolean {
  if (paths.keyOf([a]) === paths.keyOf([b])) return true;
  const [first, second] = [a, b].map((one) => paths.definitions.get(one));
  if (first?.kind === "load" && second?.kind === "load") return isSameElement(paths, first.place, second.place);
  if (first?.kind !== "compute" || second?.kind !== "compute" || first.operation !== second.operation) return false;
  return first.operands.every((one, n) => areAlike(paths, one, second.operands[n]));
}

const isSameElement = (paths: Paths, a: Place, b: Place): boolean =>
  a.memory === b.memory && a.offset === b.offset && a.indices.every((one, n) => areAlike(paths, one, b.indices[n]));

/** Whether other elements of its view have a say, as for shortest paths. Such a kernel is repeated until it settles. */
function isRelaxation(paths: Paths, store: Store): boolean {
  const { definitions, points } = paths;
  const { place } = store;
  const follows = dependsOn(definitions, (operand) => {
    const made = definitions.get(operand);
    if (made?.kind !== "load" || made.place.memory !== place.memory) return false;
    return !areOtherFields(made.place, place) && !isSameElement(paths, made.place, place);
  });
  const { first } = points.get(store)!;
  const mayGuard = (one: Statement, at: Point): boolean =>
    one.kind === "if" && at.first < first && (first <= at.last || escapesOf([one]).size > 0) && follows(one.condition);
  return follows(store.value) || [...points].some(([one, at]) => mayGuard(one, at));
}

/** The writes that happen or not by what the load has found. */
function writesDecidedBy({ definitions, points }: Paths, load: Load): Store[] {
  const follows = dependsOn(definitions, (one) => one === load.result);
  const spans = [...points].flatMap(([one, { first, last, shared }]) => {
    if (one.kind !== "if" || !follows(one.condition)) return [];
    return [[first, shared && escapesOf([one]).size > 0 ? points.get(shared)!.last : last]];
  });
  const isDecided = (at: number): boolean => spans.some(([first, last]) => first < at && at <= last);
  return [...points].flatMap(([one, { first }]) => (one.kind === "store" && isDecided(first) ? [one] : []));
}

/** Whether the stored value is compared with the one that it replaces, as in a depth buffer. */
function keepsBest(paths: Paths, store: Store, load: Load): boolean {
  const made = computationOf(store.value, paths.definitions);
  const values = [store.value, ...(made?.operation === "convert" || made?.operation === "wrap" ? made.operands : [])];
  const has = (sides: readonly Operand[], wanted: Operand): boolean =>
    sides.some((side) => areAlike(paths, unwidened(paths, side), unwidened(paths, wanted)));
  return [...paths.points.keys()].some((one) => {
    const sides = one.kind === "compute" && (one.operation === "lt" || one.operation === "le") ? one.operands : [];
    return has(sides, load.result) && values.some((value) => has(sides, value));
  });
}

/**
 * As in `seen[key] = (seen[key] * 31 + v) % p` and `if (owner[key] < 0) owner[key] = i`. An index that an inner loop
 * moves on is more likely in a run of the turn's own, as in a row of a sparse matrix.
 */
export function isKeyedChange(paths: Paths, store: Store, load: Load, isData: (operand: Operand) => boolean): boolean {
  const { definitions, isInvariant, keyOf } = paths;
  const { place, value } = store;
  if (!isSameElement(paths, place, load.place)) return false;
  const isCounted = place.indices.some(dependsOn(definitions, (one) => definitions.get(one)?.kind === "loop"));
  if (dependsOn(definitions, (one) => one === load.result)(value)) return !isCounted && place.indices.some(isData);

  const decided = writesDecidedBy(paths, load);
  if (!decided.includes(store) || isRelaxation(paths, store)) return false;
  // Two turns that both find a flag unset may both set it.
  const isFlag = ({ place: { indices }, value }: Store): boolean =>
    isInvariant(value) && (indices.every(isInvariant) || keyOf(indices) === keyOf(place.indices));
  return !decided.every(isFlag) && (!isCounted || keepsBest(paths, store, load));
}

/** Whether it happens only if its element passes a test. It then reads and writes that in two steps, as an update does. */
export function isTested(paths: Paths, store: Store): boolean {
  const decides = (one: Statement): boolean =>
    one.kind === "load" && isSameElement(paths, one.place, store.place) && writesDecidedBy(paths, one).includes(store);
  return [...paths.points.keys()].some(decides) && !isRelaxation(paths, store);
}
