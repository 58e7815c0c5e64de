// Questions about views, and other views of the same layout.
import { columnsOf, type ElementType, leavesOf, sizeOf } from "../core/element-types.ts";
import { isHalf } from "../core/half.ts";
import { holdsFloats } from "../ir/gradients/activity.ts";
import type { Storage } from "../runtime/storage.ts";
import { StridedView } from "../runtime/view.ts";

export const hasFloats = (type: ElementType): boolean => columnsOf(type).some(holdsFloats);

/** The buffer that it lies in, also where it has come by way of `hostArray`. */
export const homeOf = (view: StridedView): Storage => view.storage.owner;

/** Where it starts in its home. */
const startOf = ({ storage, byteOffset }: StridedView): number =>
  storage.owner === storage ? byteOffset : byteOffset - storage.owner.host!.byteOffset;

/** The writable view at the same place in a buffer that mirrors its home, each byte by `scale` bytes. */
export function mirrored(view: StridedView, mirror: Storage, type = view.type, scale = 1): StridedView {
  const [shape, pitches] = [view.shape, view.pitches.map((pitch) => pitch * scale)];
  return new StridedView(mirror, { type, shape, pitches, byteOffset: startOf(view) * scale, writable: true });
}

/** The axes along which it repeats one element. */
export const repeatsOf = ({ shape, pitches }: StridedView): number[] =>
  shape.flatMap((extent, axis) => (extent > 1 && pitches[axis] === 0 ? axis : []));

/** The view without those repeats. */
export function compact(view: StridedView): StridedView {
  const shape = view.shape.map((extent, axis) => (view.pitches[axis] === 0 ? Math.min(extent, 1) : extent));
  return view.relaid(view.byteOffset, shape, view.pitches);
}

/** Whether its elements fill the bytes from its first to its last. */
export const isSolid = (view: StridedView): boolean => compact(view).size * sizeOf(view.type) === view.span;

/** Whether it has all the elements of its home. */
export const isWhole = (view: StridedView): boolean =>
  repeatsOf(view).length === 0 && view.size * sizeOf(view.type) >= homeOf(view).elementBytes;

/** A view of each scalar of its elements. */
export const leafViewsOf = ({ type, storage, byteOffset, shape, pitches, writable }: StridedView) =>
  leavesOf(type).map((leaf) => ({
    path: leaf.path,
    view: new StridedView(storage, { type: leaf.type, byteOffset: byteOffset + leaf.offset, shape, pitches, writable }),
  }));

/** A half float would lose most gradients, so its adjoint is an `f32`. */
export const adjointTypeOf = (type: ElementType): ElementType =>
  typeof type === "string" && isHalf(type) ? "f32" : type;
