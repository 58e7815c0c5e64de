// Dependence analysis: whether two threads that share out a kernel's `elements` loops may meet at one element.
import { sizeOf } from "../../core/element-types.ts";
import { memoised } from "../maps.ts";
import type { Exit, Load, Loop, Memory, Operand, Place, Statement, Store } from "../nodes.ts";
import { escapesOf } from "../walk.ts";
import { affineForms, constantOf, distance, sum, wrappingFormsOf } from "./affine.ts";
import {
  all,
  any,
  atMost,
  between,
  DOUBT,
  differ,
  equal,
  FALSE,
  type Formula,
  fixed,
  type Linear,
  solve,
  TRUE,
  type Verdict,
} from "./constraints.ts";
import { Instance, type Quantity, quantitiesIn, type Setting } from "./instances.ts";
import { I32_MAX, type Interval, TYPE_INTERVALS, UNBOUNDED } from "./intervals.ts";
import { counterOf } from "./loops.ts";
import type { Path, Paths, Point } from "./paths.ts";
import { analyseRanges } from "./ranges.ts";
import { computationOf } from "./use-def.ts";

export type Access = Load | Store;

export interface Layout {
  readonly shape: readonly number[];
  readonly pitches: readonly number[];
}

/** Two views, by their places among the views, that share bytes. */
export interface Overlap {
  readonly views: readonly [number, number];
  /** Absent if each index names the same bytes in both. `gap` is the bytes from the first's start to the second's. */
  readonly shift?: { readonly gap: number; readonly layouts: readonly [Layout, Layout] };
}

export const overlapOf = (overlaps: readonly Overlap[], views: readonly Memory[], a: Memory, b: Memory) =>
  a === b ? undefined : overlaps.find((one) => one.views.every((n) => views[n] === a || views[n] === b));

/** Whether they are other fields of their elements, and so cannot meet unless their views are shifted. */
export const areOtherFields = (a: Place, b: Place): boolean =>
  a.offset - b.offset >= sizeOf(b.type) || b.offset - a.offset >= sizeOf(a.type);

const intervalsByPaths = new WeakMap<Paths, Map<Statement, Interval>>();

/** The bounds of a value where it is defined. */
export function intervalIn(paths: Paths, operand: Operand): Interval {
  if (operand.kind === "constant") return [Number(operand.value), Number(operand.value)];
  if (operand.type === "bool") return [0, 1];
  const { program, definitions } = paths;
  if (program.views.some(({ extents }) => extents.includes(operand))) return [0, I32_MAX];
  if (!intervalsByPaths.has(paths)) {
    const intervals = analyseRanges(program, (one, ranges) =>
      "result" in one ? ranges.intervalOf(one.result) : undefined,
    );
    intervalsByPaths.set(paths, intervals);
  }
  return intervalsByPaths.get(paths)!.get(definitions.get(operand)!) ?? TYPE_INTERVALS[operand.type] ?? UNBOUNDED;
}

const stepsOf = (path: Path | undefined): Path[] => {
  const steps: Path[] = [];
  for (let step = path; step; step = step.before) steps.push(step);
  return steps.reverse();
};

/** Answers for any launch, or for one whose parameters are `known`. */
export class Dependences {
  readonly #paths: Paths;
  readonly #overlaps: readonly Overlap[];
  readonly #one: Instance;
  readonly #other: Instance;
  readonly #known: Setting["known"];

  constructor(paths: Paths, overlaps: readonly Overlap[], known?: Setting["known"], isGranted?: Setting["isGranted"]) {
    const setting = { paths, known, isGranted, intervalOf: (operand: Operand) => intervalIn(paths, operand) };
    this.#known = known;
    this.#paths = paths;
    this.#overlaps = overlaps;
    this.#one = new Instance(setting);
    this.#other = new Instance(setting, this.#one);
  }

  /** Whether two threads reach the same bytes, one by each access. With `isGiven`, the first counts as unguarded. */
  collision(a: Access, b: Access, isGiven = false): Verdict {
    const [at, other] = [this.#at(a), this.#at(b)];
    if (this.#areOwn(a, b)) return "never";
    const same = this.#sameBytes(a, b);
    if (same === FALSE) return "never";
    const meet = all(same, this.#twoThreads(at, other), this.#strideRules(a, b));
    // Most pairs are settled without their conditions, which may be many.
    if (solve(meet) === "never") return "never";
    const reached = [isGiven ? TRUE : this.#one.contextOf(at.path), this.#other.contextOf(other.path)];
    return solve(all(meet, this.#checked(this.#one, a), this.#checked(this.#other, b), ...reached));
  }

  /**
   * Whether each turn reads an element a fixed way from the one that it stores, but for edges, and only tests of data
   * can keep the turns from meeting there: `if (isNaN(x[i])) x[i] = x[i - 1]`.
   */
  passesToNeighbour(store: Store, load: Access, isData: (operand: Operand) => boolean): boolean {
    const { definitions, isInvariant, original } = this.#paths;
    if (load.kind !== "load" || load.place.memory !== store.place.memory) return false;
    const formOf = affineForms<Operand>((operand) => {
      if (original(operand) !== operand) return { operation: "convert", operands: [original(operand)] };
      const made = computationOf(operand, definitions);
      if (!made || !["min", "max", "rem"].includes(made.operation)) return made;
      const moving = made.operands.filter((one) => !isInvariant(one));
      return moving.length === 1 ? { operation: "convert", operands: moving } : made;
    });
    const isFixedWay = store.place.indices.every((index, axis) =>
      [...sum(formOf(index), formOf(load.place.indices[axis]), -1).terms.keys()].every(isInvariant),
    );
    const isTestOfData = (condition: Operand): boolean =>
      isData(condition) &&
      definitions.get(condition)?.kind !== "block" &&
      computationOf(condition, definitions)?.operands[0].type !== "bool";
    return (
      isFixedWay &&
      new Dependences(this.#paths, this.#overlaps, this.#known, isTestOfData).collision(store, load) === "surely"
    );
  }

  /** Whether an exit from a shared-out loop may keep a statement from running, other than in its own turn. */
  skipping(exit: Exit, statement: Statement): Verdict {
    const [at, other] = [this.#at(exit), this.#at(statement)];
    const taken = this.#one.contextOf(at.path);
    if (other.shared !== at.shared) return solve(taken);
    const isLater = at.shared!.indices.reduceRight((rest, index) => {
      const [mine, theirs] = [this.#one.formOf(index), this.#other.formOf(index)];
      return any(atMost(mine, theirs, 1), all(equal(mine, theirs), rest));
    }, FALSE);
    return solve(all(isLater, taken, this.#other.contextOf(other.path)));
  }

  /** Whether a load may read what none of these stores has written before it in its own turn. */
  exposure(load: Load, stores: readonly Store[]): Verdict {
    const { path, shared, first } = this.#at(load);
    const earlier = stores.filter(
      (store) => shared && this.#at(store).shared === shared && this.#at(store).first < first,
    );
    const indices = load.place.indices.map((index) => this.#one.formOf(index));
    const misses = earlier.map((store) => {
      const box = this.#boxFilledBy(store, stepsOf(path));
      if (!box) return TRUE;
      return any(
        ...box.flatMap(([low, high], axis) => [atMost(indices[axis], low, 1), atMost(high, indices[axis], 1)]),
      );
    });
    const { memory } = load.place;
    const inBounds = "shape" in memory ? indices.map((index, axis) => between(0, index, memory.shape[axis] - 1)) : [];
    return solve(all(...inBounds, ...misses, this.#one.contextOf(path)));
  }

  /**
   * Whether the access has the shape of a visit to each record in a listed order: an index is `k * key + c`, with the
   * key as it was loaded, along an axis that has exactly `k` elements for each turn. It takes a launch to tell.
   */
  looksPermuted(access: Access): boolean {
    const { memory, indices } = access.place;
    const { shared } = this.#at(access);
    if (!shared || memory.space !== "argument") return false;
    const { definitions, isInvariant } = this.#paths;
    const valueAt = (operand: Operand): number => constantOf(this.#one.exactFormOf(operand)) ?? Number.NaN;
    const turns = shared.end.reduce((all, end, axis) => all * (valueAt(end) - valueAt(shared.begin[axis])), 1);
    const formOf = wrappingFormsOf(definitions);
    return memory.extents.some((extent, axis) => {
      const [key, ...others] = formOf(indices[axis]).terms;
      const isKey = key && others.length === 0 && definitions.get(key[0])?.kind === "load" && !isInvariant(key[0]);
      return isKey && valueAt(extent) === key[1] * turns;
    });
  }

  /** Whether the indices come from data alone, so that no launch can tell more of them. */
  isIndexedByData({ place }: Access, isData: (operand: Operand) => boolean): boolean {
    return place.indices.every((index) =>
      quantitiesIn(this.#one.formOf(index)).every(({ opaque }) => opaque && isData(opaque)),
    );
  }

  #at(statement: Statement): Point {
    return this.#paths.points.get(statement)!;
  }

  #overlapOf(a: Access, b: Access): Overlap | undefined {
    return overlapOf(this.#overlaps, this.#paths.program.views, a.place.memory, b.place.memory);
  }

  /** The usual case, which needs no solver: both are indexed by all the indices of one loop. */
  #areOwn(a: Access, b: Access): boolean {
    const { shared, loops } = this.#at(a);
    if (!shared || shared !== this.#at(b).shared || this.#overlapOf(a, b)?.shift) return false;
    if (loops.length > 0 && ![...shared.begin, ...shared.end].every(this.#paths.isInvariant)) return false;
    return shared.indices.every((index) =>
      a.place.indices.some((one, n) => one === index && b.place.indices[n] === index),
    );
  }

  #sameBytes(a: Access, b: Access): Formula {
    const [mine, theirs] = [a.place, b.place];
    const overlap = this.#overlapOf(a, b);
    const meet = (apart: Linear): Formula => between(1 - sizeOf(mine.type), apart, sizeOf(theirs.type) - 1);
    let apart = fixed(mine.offset - theirs.offset);
    if (!overlap?.shift && areOtherFields(mine, theirs)) return FALSE;
    const indices = [
      mine.indices.map((index) => this.#one.formOf(index)),
      theirs.indices.map((index) => this.#other.formOf(index)),
    ];
    if (!overlap?.shift) return all(...indices[0].map((index, axis) => this.#equalIndices(index, indices[1][axis])));

    const { gap, layouts } = overlap.shift;
    const isFirst = this.#paths.program.views[overlap.views[0]] === mine.memory;
    const inBounds: Formula[] = [];
    for (const [side, { shape, pitches }] of (isFirst ? layouts : layouts.toReversed()).entries()) {
      const { arrays = [] } = side === 0 ? mine : theirs;
      const axes = [...shape.map((length, axis) => ({ length, pitch: pitches[axis] })), ...arrays];
      for (const [axis, { length, pitch }] of axes.entries()) {
        apart = sum(apart, indices[side][axis], side === 0 ? pitch : -pitch);
        inBounds.push(between(0, indices[side][axis], length - 1));
      }
    }
    return all(meet(sum(apart, isFirst ? -gap : gap)), ...inBounds);
  }

  /** An offset that was loaded is the same in all turns, but only the data say whether it makes them meet. */
  #equalIndices(a: Linear, b: Linear): Formula {
    const isLoaded = ({ opaque }: Quantity): boolean => opaque !== undefined && !this.#paths.isParameter(opaque);
    return all(equal(a, b), quantitiesIn(sum(a, b, -1)).some(isLoaded) ? DOUBT : TRUE);
  }

  /** Equal boxes are shared out equally, so there one index means one thread. */
  #twoThreads({ shared: mine }: Point, { shared: theirs }: Point): Formula {
    if (!mine || !theirs) return TRUE;
    const [one, other] = [this.#one, this.#other];
    const bounds = [...theirs.begin, ...theirs.end];
    const isSame = (bound: Operand, n: number): boolean => distance(one.formOf(bound), other.formOf(bounds[n])) === 0;
    const areEqual = mine.indices.length === theirs.indices.length && [...mine.begin, ...mine.end].every(isSame);
    if (!areEqual && mine !== theirs) return TRUE;
    const repeats = areEqual ? [] : this.#at(mine).loops;
    return any(
      ...mine.indices.map((index, axis) => differ(one.formOf(index), other.formOf(theirs.indices[axis]))),
      ...repeats.map((loop) => differ(one.turnOf(loop), other.turnOf(loop))),
    );
  }

  /** Two multiples of one stride are equal, or at least that stride apart. */
  #strideRules(a: Access, b: Access): Formula {
    type Product = { readonly value: Linear; readonly stride: Operand; readonly of: Linear };
    const productsIn = (form: Linear): Product[] =>
      quantitiesIn(form).flatMap((unknown) =>
        (unknown.products ?? []).flatMap((product) => [
          { ...product, value: { terms: new Map([[unknown, 1]]), offset: 0 } },
          ...productsIn(product.of),
        ]),
      );
    const mine = a.place.indices.flatMap((index) => productsIn(this.#one.formOf(index)));
    const theirs = b.place.indices.flatMap((index) => productsIn(this.#other.formOf(index)));
    const rules = mine.flatMap((p) =>
      theirs.flatMap((q) => {
        if (p.stride !== q.stride) return [];
        const stride = this.#one.exactFormOf(p.stride);
        const isBelow = (low: Product, high: Product): Formula =>
          all(atMost(low.of, high.of, 1), any(atMost(sum(low.value, stride), high.value), atMost(stride, -1)));
        return [any(all(equal(p.of, q.of), equal(p.value, q.value)), isBelow(p, q), isBelow(q, p))];
      }),
    );
    return all(...rules);
  }

  /** The checks that bound a part of the index which is otherwise unknown, as those of a sub-view do. */
  #checked(instance: Instance, access: Access): Formula {
    const parts = access.place.indices.flatMap((index) => quantitiesIn(instance.formOf(index)));
    const loose = parts.filter(({ opaque }) => opaque && !this.#paths.isInvariant(opaque));
    const found: Formula[] = [];
    for (let link = this.#at(access).checks; link && loose.length > 0; link = link.before) {
      const index = instance.formOf(link.check.index);
      const isPart = loose.some((part) => index.terms.has(part)) && !access.place.indices.includes(link.check.index);
      if (isPart) found.push(between(0, index, sum(instance.formOf(link.check.extent), -1)));
    }
    return all(...found);
  }

  readonly #fullRangeOf = memoised((loop: Loop) => {
    const counter = counterOf(loop, this.#paths.definitions);
    if (!counter?.rises || this.#one.stepOf(loop, counter.variable) !== 1) return undefined;
    if (escapesOf(loop.body.filter((statement) => statement !== counter.test)).size > 0) return undefined;
    const [low, limit] = [counter.initial, counter.limit].map((bound) => this.#one.exactFormOf(bound));
    const isFixed = [counter.initial, counter.limit].every(this.#paths.isInvariant);
    return isFixed ? { ...counter, low, high: sum(limit, counter.reachesLimit ? 0 : -1) } : undefined;
  });

  /** The indices that a store has surely written by the end of a later path, if it stands only in counted loops of its own. */
  #boxFilledBy(store: Store, later: readonly Path[]): (readonly [Linear, Linear])[] | undefined {
    const box = store.place.indices.map((index): [Linear, Linear] => [
      this.#one.formOf(index),
      this.#one.formOf(index),
    ]);
    const own = stepsOf(this.#at(store).path).filter((step) => !later.includes(step));
    const axes = new Set<number>();
    for (let n = 0; n < own.length; n += 2) {
      const [step, next] = [own[n], own[n + 1]];
      const range = step.kind === "loop" && step.loop.kind === "loop" ? this.#fullRangeOf(step.loop) : undefined;
      if (!range || next?.kind !== "past" || next.statement !== range.test) return undefined;
      const counter = this.#one.formOf(range.variable);
      const axis = box.findIndex(([index], at) => !axes.has(at) && distance(index, counter) !== undefined);
      if (axis < 0) return undefined;
      const offset = distance(box[axis][0], counter)!;
      box[axis] = [sum(range.low, offset), sum(range.high, offset)];
      axes.add(axis);
    }
    const isFixed = store.place.indices.every((index, axis) => axes.has(axis) || this.#paths.isInvariant(index));
    return own.length === 0 || isFixed ? box : undefined;
  }
}
