import { type KernelOptions, type Queue, stencil, transform, type View } from "warpweft";

/** One explicit step of the heat equation. The rim of each grid holds its boundary values, and stays as it is. */
export function heatStep(
  queue: Queue,
  next: View<"f64">,
  current: View<"f64">,
  rate: number,
  options?: KernelOptions,
): void {
  const inside = current.shape.map((extent) => extent - 2);
  transform(
    queue,
    next.subView([1, 1], inside),
    // With no `border`, a stencil on a sub-view reads its neighbours from the buffer around it.
    stencil((u, r) => u.at(0, 0) + r * (u.at(-1, 0) + u.at(0, -1) + u.at(0, 1) + u.at(1, 0) - 4 * u.at(0, 0)), options),
    current.subView([1, 1], inside),
    rate,
  );
}
