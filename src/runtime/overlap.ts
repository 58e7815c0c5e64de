import { sameType, sizeOf } from "../core/element-types.ts";
import { greatestCommonDivisor, sameShape } from "../core/shapes.ts";
import type { Context } from "./context.ts";
import { StridedView } from "./view.ts";

/** The general problem is NP-complete, but views cut from one buffer take a few steps for each dimension. */
const MOST_STEPS = 20_000;

const isShared = (buffer: ArrayBufferLike): boolean => buffer[Symbol.toStringTag] === "SharedArrayBuffer";

/** The bytes from `a`'s first element to `b`'s, or nothing if they are in different memories. */
export function distance(a: StridedView, b: StridedView, context: Context | undefined): number | undefined {
  const [first, second] = [a.storage, b.storage];
  if (first === second) return b.byteOffset - a.byteOffset;
  const [x, y] = [first.host, second.host];
  if (x && y && x.buffer === y.buffer) return y.byteOffset + b.byteOffset - x.byteOffset - a.byteOffset;
  // Only addresses tell about a wrapped pointer, or about two objects for one shared buffer.
  const wrapper = first.origin === "wrapped" ? first.context : second.origin === "wrapped" ? second.context : undefined;
  const judge = wrapper ?? (x && y && isShared(x.buffer) && isShared(y.buffer) ? context : undefined);
  const [from, to] = [a.addressOn(judge), b.addressOn(judge)];
  return from === undefined || to === undefined ? undefined : Number(to - from);
}

/** Whether some sum of each pitch times a count up to its bound lies from `target - slack` to `target`. */
function reaches(bounds: ReadonlyMap<number, number>, target: number, slack: number): boolean {
  const terms = [...bounds].sort(([a], [b]) => b - a);
  const reach = terms.map((_, from) => terms.slice(from + 1).reduce((sum, [pitch, most]) => sum + pitch * most, slack));
  const divisors = terms.map((_, from) => terms.slice(from).reduce((d, [pitch]) => greatestCommonDivisor(d, pitch), 0));
  let steps = 0;
  const search = (term: number, rest: number): boolean => {
    if (term === terms.length) return rest <= slack;
    if (rest % divisors[term] > slack) return false;
    const [pitch, bound] = terms[term];
    const most = Math.min(bound, Math.floor(rest / pitch));
    for (let count = Math.max(0, Math.ceil((rest - reach[term]) / pitch)); count <= most; count++) {
      if (++steps > MOST_STEPS || search(term + 1, rest - count * pitch)) return true;
    }
    return false;
  };
  return search(0, target);
}

/** Whether the views share a byte. It errs, towards yes, only on layouts that would take long to decide. */
export function overlaps(a: StridedView, b: StridedView, context?: Context): boolean {
  if (a.size === 0 || b.size === 0) return false;
  const gap = distance(a, b, context);
  if (gap === undefined || gap >= a.span || -gap >= b.span) return false;
  if (gap === 0) return true;
  // A common byte is so many steps forward from a's first byte, and so many back from b's last.
  const bounds = new Map<number, number>();
  for (const { shape, pitches } of [a, b]) {
    pitches.forEach((pitch, axis) => {
      if (pitch > 0 && shape[axis] > 1) bounds.set(pitch, (bounds.get(pitch) ?? 0) + shape[axis] - 1);
    });
  }
  return reaches(bounds, gap + b.span - 1, sizeOf(a.type) + sizeOf(b.type) - 2);
}

/** Whether the views have one shape, and each index names the very same bytes in both. */
export function sameElements(a: StridedView, b: StridedView, context?: Context): boolean {
  if (distance(a, b, context) !== 0 || !sameShape(a.shape, b.shape) || sizeOf(a.type) !== sizeOf(b.type)) return false;
  return a.pitches.every((pitch, axis) => pitch === b.pitches[axis] || a.shape[axis] <= 1);
}

export const isSameView = (a: StridedView, b: StridedView): boolean =>
  a === b || (sameElements(a, b) && sameType(a.type, b.type));

/** Pitches that were given by hand can make two elements share their bytes. */
export function overlapsItself(view: StridedView): boolean {
  const { shape, pitches } = StridedView.plainLayoutOf(view);
  for (let axis = 0, inner = view.span; axis < shape.length && view.size > 0; axis++) {
    inner -= (shape[axis] - 1) * pitches[axis];
    if (shape[axis] === 1 || pitches[axis] >= inner) continue;
    // If any two slices along this axis meet, then the first meets a later one.
    const slices = (first: number, count: number): StridedView =>
      view.relaid(view.byteOffset + first * pitches[axis], [count, ...shape.slice(axis + 1)], pitches.slice(axis));
    if (overlaps(slices(0, 1), slices(1, shape[axis] - 1))) return true;
  }
  return false;
}
