// The loops that visit a shape, chosen from its operands' pitches.
import { elementCount, MAX_EXTENT } from "../core/shapes.ts";

/** A nest of at least one loop, outermost first. */
export interface Loops {
  readonly extents: readonly number[];
  /** The axis of the shape by whose pitch each loop steps, or -1 for the lone loop over a single element. */
  readonly axes: readonly number[];
}

const ONE_ELEMENT: Loops = { extents: [1], axes: [-1] };

/** One loop for each axis, for functions that can tell where they are. */
export const loopPerAxis = (shape: readonly number[]): Loops =>
  shape.length === 0 ? ONE_ELEMENT : { extents: shape, axes: shape.map((_, axis) => axis) };

/**
 * The fewest and longest loops: axes that follow each other without a gap in every operand become one. With
 * `leading`, the loops follow those pitches through memory; without, elements are met in row-major order.
 */
export function joinedLoops(
  shape: readonly number[],
  operands: readonly (readonly number[])[],
  leading?: readonly number[],
): Loops {
  if (shape.includes(0)) return { extents: [0], axes: [-1] };
  const order: number[] = [];
  for (let axis = 0; axis < shape.length; axis++) if (shape[axis] > 1) order.push(axis);
  if (order.length === 0) return ONE_ELEMENT;
  if (leading && order.length > 1) order.sort((a, b) => leading[b] - leading[a]);

  const extents: number[] = [];
  const axes: number[] = [];
  for (const axis of order) {
    const outer = axes.length - 1;
    const joins =
      outer >= 0 &&
      extents[outer] * shape[axis] <= MAX_EXTENT &&
      operands.every((pitches) => pitches[axes[outer]] === pitches[axis] * shape[axis]);
    if (joins) {
      extents[outer] *= shape[axis];
      axes[outer] = axis;
    } else {
      extents.push(shape[axis]);
      axes.push(axis);
    }
  }
  return { extents, axes };
}

/** An operand's step in each loop. `unit` serves where a loop has no axis. */
export const stepsIn = ({ axes }: Loops, pitches: readonly number[], unit: number): number[] =>
  axes.map((axis) => (axis < 0 ? unit : pitches[axis]));

/** A grid has at most three dimensions. `acc.elements` visits every index even where the grid is too small. */
export function gridFor({ extents }: Loops): readonly number[] {
  if (extents.length <= 3) return extents;
  return [Math.min(elementCount(extents.slice(0, -2)), MAX_EXTENT), ...extents.slice(-2)];
}
