// Cells: the elements that a loop keeps coming back to, and that it reaches by no other name.
import { isHalf } from "../../core/half.ts";
import { greatestCommonDivisor } from "../../core/shapes.ts";
import { Builder } from "../builder.ts";
import { memoised } from "../maps.ts";
import type { Atomic, Loop, Operand, Place, Program, Statement, Store } from "../nodes.ts";
import { loadedType } from "../types.ts";
import { countUses, forEachStatement } from "../walk.ts";
import { type Affine, constantOf, sum, wrappingFormsOf } from "./affine.ts";
import { areOtherFields } from "./dependence.ts";
import { contains, TYPE_INTERVALS } from "./intervals.ts";
import { hoistingFrom } from "./invariance.ts";
import { analyseRanges } from "./ranges.ts";
import { computationOf, definitionsOf } from "./use-def.ts";

export type Access = Extract<Statement, { place: Place }>;

export interface Cell {
  /** A store, or a sum into a private table, which needs no order with the loop's other updates. */
  readonly writer: Store | Atomic;
  /** All that the loop has to the element. There are none if it never needs the element's value. */
  readonly accesses: readonly Access[];
}

/** More would not stay in registers. */
const MOST_CELLS = 12;

/** What ranges tell of an access. */
interface Bounded {
  /** The stores that it never meets, as in `for (k < j) a[i][j] -= a[i][k] * a[j][k]`. */
  readonly misses: readonly Store[];
  /** It stores a value that its element holds as it is. */
  readonly fits: boolean;
}

function boundsOfAccesses(program: Program): ReadonlyMap<Statement, Bounded> {
  const beside = memoised<Statement, Store[]>(() => []);
  forEachStatement(program.body, (loop) => {
    const accesses = loop.kind === "loop" ? loop.body.filter((one) => "place" in one) : [];
    for (const store of accesses.filter((one) => one.kind === "store"))
      for (const one of accesses) if (one.place.memory === store.place.memory) beside(one).push(store);
  });
  return analyseRanges(program, (one, { gap, intervalOf }) => {
    if (!("place" in one) || one.place.arrays?.length) return undefined;
    const { indices, type } = one.place;
    const differs = (index: Operand, axis: number): boolean =>
      gap(index, indices[axis]) < 0 || gap(indices[axis], index) < 0;
    const held = TYPE_INTERVALS[type];
    return {
      misses: beside(one).filter(({ place }) => !place.arrays?.length && place.indices.some(differs)),
      fits: one.kind === "store" && held !== undefined && contains(held, intervalOf(one.value)),
    };
  });
}

/** Whether the element is only added to, so that its low bits are right however late it wraps. */
function isOnlySummed(loop: Loop, [load, store, ...others]: readonly Access[]): boolean {
  if (load.kind !== "load" || store?.kind !== "store" || others.length > 0) return false;
  const [sum, uses] = [computationOf(store.value, definitionsOf([loop])), countUses([loop])];
  const adds = (sum?.operation === "add" || sum?.operation === "sub") && sum.operands.includes(load.result);
  return adds && uses.get(load.result) === 1 && uses.get(store.value) === 1;
}

export const isWriter = (one: Statement): one is Store | Atomic =>
  (one.kind === "store" && one.place.memory.space === "argument") ||
  (one.kind === "atomic" && one.table !== undefined && (one.operation === "add" || one.operation === "sub"));

/** For a program whose views do not overlap. Most never ask, so each analysis waits until then. */
export class Cells {
  readonly #program: Program;
  #forms: ((index: Operand) => Affine) | undefined;
  #bounds: ReadonlyMap<Statement, Bounded> | undefined;

  constructor(program: Program) {
    this.#program = program;
  }

  /** The difference of two places in one view, along each axis. */
  #gaps(a: Place, b: Place): Affine[] {
    this.#forms ??= wrappingFormsOf(definitionsOf(this.#program.body));
    const formOf = this.#forms;
    return a.indices.map((index, axis) => sum(formOf(index), formOf(b.indices[axis]), -1));
  }

  /** Whether two accesses of one turn are to other elements, as `p[8 * i + 3]` and `p[8 * j]` are. */
  areApart({ place: a }: Access, { place: b }: Access): boolean {
    if (a.memory !== b.memory || areOtherFields(a, b)) return true;
    // An index may have wrapped, so only powers of two count.
    const misses = ({ terms, offset }: Affine): boolean =>
      offset % [...terms.values()].reduce(greatestCommonDivisor, 2 ** 32) !== 0;
    return this.#gaps(a, b).some(misses);
  }

  #boundsOf(access: Access): Bounded | undefined {
    this.#bounds ??= boundsOfAccesses(this.#program);
    return this.#bounds.get(access);
  }

  of(loop: Loop): Cell[] {
    const all: Access[] = [];
    forEachStatement(loop.body, (one) => "place" in one && all.push(one));
    const isFixed = hoistingFrom(new Builder(loop.site), [loop]);
    const cells: Cell[] = [];
    for (const writer of all.filter(isWriter)) {
      const { place } = writer;
      if (cells.length === MOST_CELLS || cells.some(({ accesses }) => accesses.includes(writer))) continue;
      const isNarrow = loadedType(place.type) !== place.type;
      if ((isNarrow && writer.kind === "atomic") || isHalf(place.type) || !place.indices.every(isFixed)) continue;
      const ofView = all.filter((one) => one.place.memory === place.memory);
      if (writer.kind === "atomic" || (ofView.length === 1 && !loop.body.includes(writer))) {
        cells.push({ writer, accesses: [] });
        continue;
      }
      const near = ofView.filter((one) => !this.areApart(one, writer));
      const isSame = ({ kind, place: other }: Access): boolean =>
        kind !== "atomic" &&
        other.type === place.type &&
        this.#gaps(other, place).every((gap) => constantOf(gap) === 0);
      const accesses = near.filter(isSame);
      const isHarmless = (one: Access): boolean =>
        accesses.includes(one) || this.#boundsOf(one)?.misses.includes(writer) === true;
      if (!accesses.some(({ kind }) => kind === "load") || !near.every(isHarmless)) continue;
      const neverWraps = (one: Access): boolean => one.kind === "load" || this.#boundsOf(one)?.fits === true;
      if (!isNarrow || isOnlySummed(loop, accesses) || accesses.every(neverWraps)) cells.push({ writer, accesses });
    }
    return cells;
  }
}
