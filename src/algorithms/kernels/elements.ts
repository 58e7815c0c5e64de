// The library's own functions of elements: a stencil's cursors, the counts of iota, and operators.
import type { Acc } from "../../language/index.ts";
import type { Cursor } from "../types.ts";

/** A view of any rank, or one of its elements. */
interface Nested {
  readonly [index: number]: Nested;
  readonly shape: readonly number[];
}

/** `root` is a stencil without a border. */
export type Edge = "root" | "clamp" | "wrap" | "mirror" | "constant";

const AXES = [0, 1, 2, 3, 4, 5, 6, 7];

/** Brings an index into an extent. The usual case stays apart from the divisions, so that the index is mostly linear. */
function fold(edge: Edge, j: number, extent: number): number {
  if (edge === "clamp") return Math.min(Math.max(j, 0), extent - 1);
  if (j >= 0 && j < extent) return j;
  if (edge === "wrap") {
    const rest = j % extent;
    return rest < 0 ? rest + extent : rest;
  }
  const span = Math.max(extent - 1, 1);
  const rest = Math.abs(j) % span;
  return Math.trunc(Math.abs(j) / span) % 2 === 0 ? rest : extent - 1 - rest;
}

function elementAt(view: Nested, rank: number, indexAlong: (axis: number) => number): Nested {
  let part = view;
  for (const axis of AXES) if (axis < rank) part = part[indexAlong(axis)];
  return part;
}

/** `extra` is the constant of a constant border. Without a border, `view` is the root, and `extra` the offset in it. */
export function cursor(edge: Edge, view: Nested, index: readonly number[], extra: unknown): Cursor<unknown> {
  const rank = index.length;
  return {
    index,
    at(...offsets) {
      if (offsets.length !== rank) throw `at() takes one offset for each dimension, and this view has ${rank}.`;
      // A view of rank 0 is passed as one of a single element.
      if (rank === 0) return view[0];
      const place = [...index];
      for (const axis of AXES) if (axis < rank) place[axis] += offsets[axis];
      if (edge === "root") return elementAt(view, rank, (axis) => (extra as number[])[axis] + place[axis]);
      if (edge !== "constant") return elementAt(view, rank, (axis) => fold(edge, place[axis], view.shape[axis]));
      let isInside = true;
      for (const axis of AXES)
        if (axis < rank) isInside = isInside && place[axis] >= 0 && place[axis] < view.shape[axis];
      return isInside ? elementAt(view, rank, (axis) => place[axis]) : extra;
    },
  };
}

export function countWords(start: number, index: number): number {
  return (start + index) | 0;
}

export function countBigints(start: bigint, index: number): bigint {
  return BigInt.asIntN(64, start + BigInt(index));
}

/** From a start with a fraction, which is cut off toward zero: so the first `negatives` sums are one above their floor. */
export function countCutOff(floor: number, negatives: number, index: number): number {
  return (floor + index + (index < negatives ? 1 : 0)) | 0;
}

export function add(a: number, b: number): number {
  return a + b;
}

/** One more than any output has room for. */
export const MOST_COUNTED = 2 ** 31;

export function addCapped(a: number, b: number): number {
  return Math.min(a + b, MOST_COUNTED);
}

/** How the partial results of a fold combine. `imul` multiplies integers of up to 32 bits. */
export function merge(operation: string, a: number, b: number): number {
  if (operation === "add") return a + b;
  if (operation === "mul") return a * b;
  if (operation === "imul") return Math.imul(a, b);
  if (operation === "min") return Math.min(a, b);
  if (operation === "max") return Math.max(a, b);
  // A picked total is NaN only if its start was, and then stays so.
  if (operation === "<") return b < a || Number.isNaN(b) ? b : a;
  if (operation === "<=") return b <= a || Number.isNaN(b) ? b : a;
  if (operation === ">") return b > a || Number.isNaN(b) ? b : a;
  if (operation === ">=") return b >= a || Number.isNaN(b) ? b : a;
  // Here NaN stands for no term. One that was a term has a flag.
  if (operation === "!<") return b < a || Number.isNaN(b) ? a : b;
  if (operation === "!<=") return b <= a || Number.isNaN(b) ? a : b;
  if (operation === "!>") return b > a || Number.isNaN(b) ? a : b;
  if (operation === "!>=") return b >= a || Number.isNaN(b) ? a : b;
  return operation === "and" ? a & b : operation === "or" ? a | b : a ^ b;
}

/** Gives any operator a neutral value: the one that is absent. */
export function combineOptional<V extends { readonly isSome: boolean }>(combine: (a: V, b: V) => V, a: V, b: V): V {
  if (!a.isSome) return b;
  return b.isSome ? combine(a, b) : a;
}

export function refuseNaN(acc: Acc, isFound: boolean): void {
  acc.assert(
    !isFound,
    "An element is NaN, and then this operator's result depends on how elements are grouped. Replace NaN first, with map.",
  );
}
