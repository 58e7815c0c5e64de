import { UsageError } from "../core/errors.ts";
import { checkShape, elementCount, show } from "../core/shapes.ts";
import { checkInteger, checkOptions } from "../runtime/options.ts";
import type { Part, SplitOptions } from "./api.ts";

function checkParts(parts: unknown, extents: readonly number[], size: number): number[] {
  const counts = checkShape(parts ?? extents.map((_, axis) => (axis === 0 ? size : 1)), "The option parts");
  if (counts.length === extents.length && elementCount(counts) === size) return counts;
  throw new UsageError(
    "bad-option",
    `split cannot cut the shape ${show(extents)} into ${show(counts)} parts. Give the option parts an entry for each ` +
      `dimension, with the world's size, ${size}, as their product.`,
  );
}

function checkPeriodic(periodic: unknown, dimensions: number): readonly boolean[] {
  const flags: unknown[] = Array.isArray(periodic) ? periodic : new Array(dimensions).fill(periodic);
  if (flags.length === dimensions && flags.every((flag) => typeof flag === "boolean")) return flags;
  throw new UsageError(
    "bad-option",
    `The option periodic is ${show(periodic)}. Pass a boolean, or one for each of the ${dimensions} dimensions.`,
  );
}

/** Ranks take the parts in row-major order. Along each dimension, the first parts are the longer ones. */
export function splitShape(shape: unknown, options: SplitOptions | undefined, ownRank: number, size: number): Part {
  const extents = checkShape(shape, "The shape of split");
  const { parts, periodic = false, rank = ownRank } = checkOptions(options, ["parts", "periodic", "rank"], "split");
  const counts = checkParts(parts, extents, size);
  const wraps = checkPeriodic(periodic, extents.length);
  checkInteger(rank, 0, size - 1, "The option rank");

  const axes = extents.map((extent, axis) => {
    const [count, stride] = [counts[axis], elementCount(counts.slice(axis + 1))];
    const index = Math.floor(rank / stride) % count;
    const startOf = (part: number): number => part * Math.floor(extent / count) + Math.min(part, extent % count);
    // An empty part has no edge to give, so it is nobody's neighbour.
    const filled = Math.min(count, extent);
    const neighbour = (step: number): number | null => {
      const other = wraps[axis] ? (index + step + filled) % filled : index + step;
      return index < filled && other >= 0 && other < filled ? rank + (other - index) * stride : null;
    };
    return { start: startOf(index), end: startOf(index + 1), before: neighbour(-1), after: neighbour(1) };
  });
  return {
    offset: axes.map(({ start }) => start),
    shape: axes.map(({ start, end }) => end - start),
    before: axes.map(({ before }) => before),
    after: axes.map(({ after }) => after),
  };
}
