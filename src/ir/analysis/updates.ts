// Updates such as `v[k] += x`, found by their data flow: a store whose value one kind of operation makes from the old one.
import type { ScalarType } from "../../core/element-types.ts";
import { isHalf } from "../../core/half.ts";
import { memoised } from "../maps.ts";
import type { Compute, Constant, If, IntegerType, Load, Operand, Reducer, Statement, Store } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { bitsOf, constant, INTEGER_RANGES, isFloat, loadedType } from "../types.ts";
import { operandsOf } from "../walk.ts";
import { intervalIn } from "./dependence.ts";
import { contains, type Interval, TYPE_INTERVALS, UNBOUNDED } from "./intervals.ts";
import type { Path, Paths } from "./paths.ts";
import { computationOf, type Definitions, inputsOf } from "./use-def.ts";

export interface Update {
  readonly load: Load;
  readonly store: Store;
  /** All that lies between the two, in order. */
  readonly chain: readonly Compute[];
  /** The operations of the chain that bring in another value. */
  readonly steps: readonly { readonly operation: Operation; readonly term: Operand }[];
  /** Updates of one kind give the same in any order, but for the rounding of floats. Absent if the order matters. */
  readonly kind: Reducer | "sub" | undefined;
  /** Whether it can happen in one step: nothing else uses the old value or the new, or writes between them. */
  readonly isIsolated: boolean;
  /** The branch around the store, if that is what picks the extreme. The chain is then empty. */
  readonly guard?: If;
}

const COMBINING: readonly Operation[] = ["add", "sub", "mul", "min", "max", "and", "or", "xor"];
const CONVERTING: readonly Operation[] = ["convert", "wrap", "saturate", "roundHalfEven", "ne"];
const KEEP_WHOLE: readonly Operation[] = ["add", "sub", "mul", "neg", "abs", "min", "max", "convert", "select"];
const MAKE_WHOLE: readonly Operation[] = ["floor", "ceil", "trunc", "round", "roundHalfEven", "roundHalfAway"];
const MOST_DEPTH = 16;
/** A product of a 32-bit integer and one of these is exact in an `f64`. */
const SMALL_FACTORS: Interval = [-(2 ** 21), 2 ** 21];

/** Elements of these types clamp or are encoded, so no single operation on their bits updates them. */
export const isEncoded = (type: ScalarType): boolean => type === "bool" || type === "u8clamped" || isHalf(type);

/** The value that leaves any other as it is, as a load from a number of this type gives it. */
export function identityOf(reducer: Reducer, type: ScalarType): Constant {
  if (type === "bool") return constant(type, reducer === "and");
  const loaded = loadedType(type);
  const ends = isFloat(loaded) ? [-Infinity, Infinity] : (TYPE_INTERVALS[type] ?? INTEGER_RANGES[type as IntegerType]);
  const [lowest, highest] = [ends[0], ends[1]];
  const ones = lowest < 0 ? -1 : highest;
  return constant(loaded, { add: -0, mul: 1, min: highest, max: lowest, and: ones, or: 0, xor: 0 }[reducer]);
}

/** Whether the operations that made it can give no fraction. */
export function isWholeValue(operand: Operand, definitions: Definitions, depth = 0): boolean {
  if (!isFloat(operand.type)) return true;
  if (operand.kind === "constant") return Number.isInteger(operand.value);
  const made = depth < MOST_DEPTH ? definitions.get(operand) : undefined;
  if (made?.kind === "compute" && MAKE_WHOLE.includes(made.operation)) return true;
  const keeps = made?.kind === "block" || (made?.kind === "compute" && KEEP_WHOLE.includes(made.operation));
  return keeps && inputsOf(made, operand).every((one) => isWholeValue(one, definitions, depth + 1));
}

function intervalOfTerm(paths: Paths, term: Operand): Interval {
  const made = computationOf(term, paths.definitions);
  const isWidened = made?.operation === "convert" && (isFloat(term.type) || term.type === "i64");
  return isWidened ? intervalOfTerm(paths, made.operands[0]) : intervalIn(paths, term);
}

function kindOf(
  paths: Paths,
  { place: { type } }: Store,
  chain: readonly Compute[],
  steps: Update["steps"],
): Update["kind"] {
  const kind = (steps[0].operation === "sub" ? "add" : steps[0].operation) as NonNullable<Update["kind"]>;
  const ranges = (): Interval[] =>
    steps.map(({ operation, term }) => {
      const [low, high] = intervalOfTerm(paths, term);
      return operation === "sub" ? [-high, -low] : [low, high];
    });
  const areIn = (wanted: Interval): boolean => ranges().every((range) => contains(wanted, range));
  if (isFloat(loadedType(type))) return chain.every(({ result }) => isFloat(result.type)) ? kind : undefined;
  if (type === "bool") return kind === "and" || kind === "or" ? kind : undefined;
  if (kind === "min" || kind === "max") return kind;
  // An integer drops a fraction at each turn, and a clamped one drops what passes its ends.
  if (!steps.every(({ term }) => isWholeValue(term, paths.definitions))) return undefined;
  if (type === "u8clamped" && kind === "add")
    return areIn([0, UNBOUNDED[1]]) ? "add" : areIn([UNBOUNDED[0], 0]) ? "sub" : undefined;
  if (type === "u8clamped") return kind === "and" || areIn([0, 255]) ? kind : undefined;
  return kind !== "mul" || !isFloat(steps[0].term.type) || (steps.length === 1 && areIn(SMALL_FACTORS))
    ? kind
    : undefined;
}

/** `uses` counts how often each operand is read. */
export function updateBy(paths: Paths, store: Store, uses: ReadonlyMap<Operand, number>): Update | undefined {
  const { definitions, points, placeKey } = paths;
  const { type } = store.place;
  const seen = new Set<Operand>();
  function wayTo(value: Operand, depth: number): Statement[] | undefined {
    const made = definitions.get(value);
    if (made?.kind === "load") return placeKey(made.place) === placeKey(store.place) ? [made] : undefined;
    if (made?.kind !== "compute" || seen.has(value) || depth > MOST_DEPTH) return undefined;
    seen.add(value);
    if (!COMBINING.includes(made.operation) && !CONVERTING.includes(made.operation)) return undefined;
    for (const operand of made.operation === "sub" ? made.operands.slice(0, 1) : made.operands) {
      const way = wayTo(operand, depth + 1);
      if (way) return [...way, made];
    }
    return undefined;
  }
  const way = wayTo(store.value, 0) as [Load, ...Compute[]] | undefined;
  if (!way) return undefined;
  const [load, ...chain] = way;
  const isBound = (term: Operand, value: number): boolean => term.kind === "constant" && Number(term.value) === value;
  const steps: { operation: Operation; term: Operand }[] = [];
  for (const [n, { operation, operands }] of chain.entries()) {
    const term = operands.find((operand) => operand !== way[n].result) ?? operands[0];
    if (operation === "ne" && (type !== "bool" || !isBound(term, 0))) return undefined;
    if (operation === "roundHalfEven" && type !== "u8clamped") return undefined;
    const clamps = (operation === "min" && isBound(term, 255)) || (operation === "max" && isBound(term, 0));
    if (COMBINING.includes(operation) && !(clamps && type === "u8clamped")) steps.push({ operation, term });
  }
  if (new Set(steps.map(({ operation }) => (operation === "sub" ? "add" : operation))).size !== 1) return undefined;
  const isIsolated =
    way.every(({ result }) => uses.get(result) === 1) && points.get(load)!.version === points.get(store)!.version;
  const kindOnce = memoised(() => kindOf(paths, store, chain, steps));
  return {
    load,
    store,
    chain,
    steps,
    isIsolated,
    // Few updates are asked, and the answer may take a range analysis.
    get kind() {
      return kindOnce(store);
    },
  };
}

/** The first operand that is sure to have this one's value, be it in a narrower type. */
export function unwidened(paths: Paths, operand: Operand): Operand {
  const made = computationOf(operand, paths.definitions);
  const from = made?.operation === "convert" ? made.operands[0] : undefined;
  const isExact = from && operand.type === "f64" && bitsOf(from.type) === 32;
  return paths.original(isExact ? from : operand);
}

const isOnTheWay = (step: Path | undefined, path: Path | undefined): boolean =>
  step === path || (path !== undefined && isOnTheWay(step, path.before));

/**
 * `if (x > v[k]) v[k] = x` and its kin, as a maximum or a minimum with each `x` that is not NaN. They differ only in
 * which of 0 and -0 they keep.
 */
export function extremeBy(paths: Paths, guard: If, uses: ReadonlyMap<Operand, number>): Update | undefined {
  const { definitions, points, program, keyOf, placeKey, isInvariant } = paths;
  const [store, comparison] = [guard.whenTrue.at(-1), computationOf(guard.condition, definitions)];
  if (store?.kind !== "store" || guard.whenFalse.length > 0 || isInvariant(store.value)) return undefined;
  if (comparison?.operation !== "lt" && comparison?.operation !== "le") return undefined;
  const { place, value } = store;
  if (isEncoded(place.type) || (isFloat(value.type) && program.math === "exact")) return undefined;

  const converted = (operand: Operand): Operand => {
    const made = computationOf(operand, definitions);
    return made?.operation === "convert" && isFloat(operand.type) ? made.operands[0] : operand;
  };
  const loads = comparison.operands.map((side) => definitions.get(side.type === "f64" ? converted(side) : side));
  const at = loads.findIndex((one) => one?.kind === "load" && placeKey(one.place) === placeKey(place));
  if (at < 0) return undefined;
  const [load, old, term] = [loads[at] as Load, comparison.operands[at], unwidened(paths, comparison.operands[1 - at])];
  // Rounding to the element's float keeps the order of the terms, and wrapping to its integer does not.
  if (![value, converted(value)].some((one) => unwidened(paths, one) === term)) return undefined;
  const ends = TYPE_INTERVALS[place.type];
  if (value.type !== place.type && !contains(ends!, intervalIn(paths, term))) return undefined;

  const { path, first } = points.get(guard)!;
  const keyOfCheck = (one: Statement): string | undefined =>
    one.kind === "checkIndex" || one.kind === "require" ? keyOf(operandsOf(one)) : undefined;
  const earlier = [...points].filter(([, at]) => at.first < first && isOnTheWay(at.path, path));
  const passed = new Set(earlier.flatMap(([one]) => keyOfCheck(one) ?? []));
  const doesNothingNew = (one: Statement): boolean =>
    one.kind === "compute" || one.kind === "load" || passed.has(keyOfCheck(one)!);
  const isIsolated =
    guard.whenTrue.slice(0, -1).every(doesNothingNew) &&
    [load.result, old, guard.condition].every((one) => uses.get(one) === 1) &&
    points.get(load)!.version === points.get(store)!.version;
  const kind = at === 0 ? "max" : "min";
  return isIsolated
    ? { load, store, chain: [], steps: [{ operation: kind, term }], kind, isIsolated, guard }
    : undefined;
}
