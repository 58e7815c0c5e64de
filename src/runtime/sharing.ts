// What a launch tells the compiler about its shared-out loops, and what it does with the answer.
import { columnsOf, type ElementType, sameType } from "../core/element-types.ts";
import { volumeOf } from "../core/shapes.ts";
import { excerpt } from "../core/source.ts";
import type { Overlap } from "../ir/analysis/dependence.ts";
import type { Operand, Program, Scalar } from "../ir/nodes.ts";
import { type Sharing, shareOut } from "../ir/passes/share-out.ts";
import type { Context } from "./context.ts";
import type { Launch } from "./driver.ts";
import { warn } from "./failure.ts";
import { distance, overlaps, sameElements } from "./overlap.ts";
import { StridedView } from "./view.ts";

export type Placement = Pick<Launch, "program" | "gridDim" | "sweep">;

export interface Arguments {
  readonly scalars: Scalar[];
  readonly constants: Scalar[];
  readonly views: StridedView[];
  /** For each view, whether the kernel may write it. */
  readonly writes: boolean[];
}

/** From here on, one thread of a GPU takes milliseconds for what the whole grid does in microseconds. */
const MANY_THREADS = 2 ** 14;

const NO_OVERLAPS: readonly Overlap[] = [];
const warned = new WeakSet<Program>();

const holdsArrays = (type: ElementType): boolean => columnsOf(type).some(({ arrays }) => arrays.length > 0);

/** The pairs of views that share bytes, of which the kernel may write one. */
export function overlapsAmong({ views, writes }: Arguments, context: Context): readonly Overlap[] {
  let found = NO_OVERLAPS;
  for (let second = 1; second < views.length; second++) {
    for (let first = 0; first < second; first++) {
      const [a, b] = [views[first], views[second]];
      if (!(writes[first] || writes[second]) || !overlaps(a, b, context)) continue;
      const layouts = [StridedView.plainLayoutOf(a), StridedView.plainLayoutOf(b)] as const;
      // An index into an array inside the elements means the same bytes only in the same type.
      const isAlike = sameType(a.type, b.type) || !(holdsArrays(a.type) || holdsArrays(b.type));
      const shift = isAlike && sameElements(a, b, context) ? undefined : { gap: distance(a, b, context)!, layouts };
      found = [...found, { views: [first, second], shift }];
    }
  }
  return found;
}

/** The value of a constant, a scalar argument or an extent. Of any other operand it gives -1. */
export function argumentFor(operand: Operand, program: Program, { scalars, views }: Arguments): Scalar {
  if (operand.kind === "constant") return operand.value;
  for (let n = 0; n < views.length; n++) {
    const axis = program.views[n].extents.indexOf(operand);
    if (axis >= 0) return StridedView.plainLayoutOf(views[n]).shape[axis];
  }
  const value = scalars[program.scalars.indexOf(operand)] ?? -1;
  return operand.type === "f32" ? Math.fround(value as number) : value;
}

function warnOfOneThread({ program, costs }: Sharing): void {
  if (costs.length === 0 || warned.has(program)) return;
  warned.add(program);
  warn(
    "one-thread",
    `Kernel ${program.name} runs on one thread of the GPU, as its result depends on the order of its turns.\n` +
      `${excerpt(costs[0].site)}\nRun warpweft explain on it for the remedy, or launch { blocks: 1, threads: 1 }.`,
  );
}

/** The launch that gives the result of the kernel's loops run in order. */
export function inOrder(
  planned: Placement,
  argument: (operand: Operand) => Scalar,
  overlaps: readonly Overlap[],
  context: Context,
): Placement {
  const { program, gridDim, sweep } = planned;
  const threads = volumeOf(gridDim) * volumeOf(program.blockDim);
  // A sweep would put the turns of that one thread in lanes.
  if (threads <= 1) return { ...planned, sweep: undefined };
  const sharing = shareOut(program, {
    overlaps,
    hasAtomic64: context.device.features.has("atomic64"),
    isSingle: sweep === 1,
    argument,
  });
  if (!sharing.isInOrder) return sharing.program === program ? planned : { ...planned, program: sharing.program };
  if (context.driver.info.isGpu && threads >= MANY_THREADS) warnOfOneThread(sharing);
  return { program: sharing.program, gridDim: [1, 1, 1], sweep: undefined };
}
