// Gathering, and the shapes that it allows.
import { sameType, sizeOf, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { elementCount, MAX_RANK, sameShape, show } from "../core/shapes.ts";
import type { StridedView } from "../runtime/view.ts";
import { type Bytes, copyInSlices, partOf } from "./bytes.ts";
import { allEnded, type Collective } from "./collective.ts";

type Extents = readonly number[];

/** A part is one entry along the first dimension of `out`, or a run of them. Any other would land askew. */
const suits = (out: Extents, part: Extents): boolean =>
  out.length <= 1 ||
  elementCount(part) === 0 ||
  sameShape(out.slice(1), part) ||
  (part.length === out.length && sameShape(out.slice(1), part.slice(1)));

const fills = (out: Extents, parts: readonly Extents[]): boolean =>
  parts.every((part) => suits(out, part)) &&
  parts.reduce((sum, part) => sum + elementCount(part), 0) === elementCount(out);

function misfit(out: Extents, parts: readonly Extents[], size: number): UsageError {
  const shapes = [...new Set(parts.map(show))].slice(0, 8).join(", ");
  return new UsageError(
    "shape-mismatch",
    `gather: the target has shape ${show(out)}, which views of shape ${shapes} from ${size} rank(s) do not fill. It must ` +
      "hold them exactly: stacked along a new first dimension, joined along their first, or flat.",
  );
}

/** What the root can tell by itself. Where parts are joined, it learns the others' lengths only later. */
export function checkGather(out: StridedView, view: StridedView, size: number): void {
  if (!sameType(out.type, view.type)) {
    throw new UsageError(
      "type-mismatch",
      `gather's target holds ${typeName(out.type)} and its source ${typeName(view.type)}. Give both the same type.`,
    );
  }
  const isKnown = size === 1 || out.rank > view.rank;
  const isPossible = isKnown
    ? suits(out.shape, view.shape) && out.size === size * view.size
    : suits(out.shape, view.shape) && out.size >= view.size;
  if (!isPossible) throw misfit(out.shape, [view.shape], size);
}

/** The rank, and then the extents. */
const newShapeRecord = (): Int32Array => new Int32Array(1 + MAX_RANK);

export async function gatherTo(root: number, collective: Collective, shape: Extents, part: Bytes): Promise<void> {
  await collective.agree();
  const record = newShapeRecord();
  record.set([shape.length, ...shape]);
  await allEnded([collective.send(root, record), collective.send(root, part)]);
}

export async function gatherHere(
  collective: Collective,
  [out, whole]: readonly [StridedView, Bytes],
  [view, part]: readonly [StridedView, Bytes],
): Promise<void> {
  await collective.agree();
  const ranks = Array.from({ length: collective.size }, (_, rank) => rank);
  const others = ranks.filter((rank) => rank !== collective.rank);
  const records = ranks.map(newShapeRecord);
  records[collective.rank].set([view.rank, ...view.shape]);
  await allEnded(others.map((rank) => collective.receive(rank, records[rank])));
  const shapes = records.map((record) => [...record.subarray(1, 1 + record[0])]);
  if (!fills(out.shape, shapes)) {
    for (const rank of others) collective.skip(rank);
    throw misfit(out.shape, shapes, collective.size);
  }
  let end = 0;
  await allEnded(
    shapes.map((shape, rank) => {
      const place = partOf(whole, end, elementCount(shape) * sizeOf(out.type));
      end += place.byteLength;
      return rank === collective.rank ? copyInSlices(place, part) : collective.receive(rank, place);
    }),
  );
}
