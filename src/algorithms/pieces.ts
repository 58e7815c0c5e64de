// Indices are `i32`, so a shape with more elements than that is worked on in pieces.
import { elementCount } from "../core/shapes.ts";
import type { StridedView } from "../runtime/view.ts";

/** A box whose elements follow each other in the row-major order of the whole shape. */
export interface Piece {
  /** The whole shape has none. */
  readonly origin?: readonly number[];
  readonly extents: readonly number[];
  readonly size: number;
}

export const wholeOf = (shape: readonly number[]): Piece => ({ extents: shape, size: elementCount(shape) });

/** At least one piece, in row-major order. */
export function piecesOf(shape: readonly number[], mostElements: number): Piece[] {
  if (elementCount(shape) <= mostElements) return [wholeOf(shape)];
  const [length, ...inner] = shape;
  const innerPieces = piecesOf(inner, mostElements);
  const step = Math.max(Math.floor(mostElements / elementCount(inner)), 1);
  const pieces: Piece[] = [];
  for (let first = 0; first < length; first += step) {
    const count = Math.min(step, length - first);
    for (const { origin = inner.map(() => 0), extents, size } of innerPieces) {
      pieces.push({ origin: [first, ...origin], extents: [count, ...extents], size: count * size });
    }
  }
  return pieces;
}

export const partOf = (view: StridedView, { origin, extents }: Piece): StridedView =>
  origin ? view.subView(origin, extents) : view;
