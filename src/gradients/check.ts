// Checks a tape's gradients against finite differences.
import { columnsOf } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { coordinatesOf, show } from "../core/shapes.ts";
import type { Queue, ReadonlyView, View } from "../runtime/api.ts";
import { checkInteger, checkOptions } from "../runtime/options.ts";
import { checkQueue } from "../runtime/queue.ts";
import { checkWritable } from "../runtime/transfers.ts";
import type { TypedArray } from "../runtime/typed-arrays.ts";
import { checkView, type StridedView } from "../runtime/view.ts";
import { hasFloats, leafViewsOf } from "./layouts.ts";
import { createTape } from "./tape.ts";

/** The options of {@link checkGradients}. */
export interface CheckGradientsOptions {
  /** How far each element is moved, as a share of its size or of 1. By default 2^-8, and 2^-18 if all is `f64`. */
  readonly step?: number;
  /** The share by which the two may differ, beyond the loss's rounding. By default 0.01, and 1e-5 if all is `f64`. */
  readonly tolerance?: number;
  /** The most elements that are tried in each view, spread evenly. Each takes two runs. By default 256. */
  readonly elements?: number;
}

const SINGLE = { step: 2 ** -8, tolerance: 1e-2, rounding: 2 ** -22 };
const DOUBLE = { step: 2 ** -18, tolerance: 1e-5, rounding: 2 ** -50 };
const ELEMENTS = 256;

function checkShare(value: unknown, option: string): number | undefined {
  if (value === undefined || (typeof value === "number" && value > 0 && value < 1)) return value;
  throw new UsageError(
    "bad-option",
    `The option ${option} of checkGradients is ${show(value)}. Pass a number between 0 and 1.`,
  );
}

/**
 * Compares a tape's gradients with central differences, and rejects with the first element at which they differ.
 * `compute` enqueues the work on the queue that it gets, and returns the loss. The views are put back before each run
 * and at the end; any other buffer that the work changes, it must set itself.
 *
 * @example
 * await checkGradients(queue, (queue) => {
 *   reduceInto(queue, loss, map(energy, x), (a, b) => a + b, 0);
 *   return loss;
 * }, [x]);
 */
export async function checkGradients(
  queue: Queue,
  compute: (queue: Queue) => ReadonlyView | TypedArray,
  views: readonly (View | TypedArray)[],
  options?: CheckGradientsOptions,
): Promise<void> {
  const plain = checkQueue(queue, "checkGradients");
  if (typeof compute !== "function" || !Array.isArray(views)) {
    throw new UsageError(
      "bad-value",
      "Call checkGradients(queue, compute, views), with a function and an array of views.",
    );
  }
  const given = checkOptions(options, ["step", "tolerance", "elements"], "checkGradients");
  const most = checkInteger(
    given.elements ?? ELEMENTS,
    1,
    Number.MAX_SAFE_INTEGER,
    "The option elements of checkGradients",
  );
  const [ownStep, ownTolerance] = [checkShare(given.step, "step"), checkShare(given.tolerance, "tolerance")];
  const inputs = views.map((view, n) =>
    checkWritable(checkView(view, `view ${n + 1} of checkGradients`), `View ${n + 1} of checkGradients`),
  );
  const originals = inputs.map(({ type, shape }) => queue.device.alloc(type, shape) as unknown as StridedView);
  const restore = (): void => inputs.forEach((input, n) => void plain.copy(input, originals[n]));
  const read = (view: StridedView): Promise<ArrayLike<number>> => plain.read(view) as Promise<ArrayLike<number>>;
  for (const [n, input] of inputs.entries()) plain.copy(originals[n], input);

  const tape = createTape(queue);
  let gradients: StridedView[] = [];
  try {
    const loss = checkView(compute(tape), "what the function of checkGradients returns");
    gradients = tape.gradients(loss as never, views) as unknown as StridedView[];
    const isDouble = [loss, ...inputs].every(({ type }) =>
      columnsOf(type).every((one) => one.type === "f64" || !hasFloats(one.type)),
    );
    const usual = isDouble ? DOUBLE : SINGLE;
    const [step, tolerance] = [ownStep ?? usual.step, ownTolerance ?? usual.tolerance];

    /** The element as it was stored, and the loss with it. */
    const tryWith = async (element: StridedView, value: number): Promise<[number, number]> => {
      restore();
      plain.fill(element, value);
      const stored = read(element);
      const total = read(checkView(compute(queue), "the loss"));
      return (await Promise.all([stored, total])).map((one) => one[0]) as [number, number];
    };
    for (const [n, input] of inputs.entries()) {
      const [before, slopes] = [leafViewsOf(originals[n]), leafViewsOf(gradients[n])];
      for (const [leaf, { view, path }] of leafViewsOf(input).entries()) {
        if (!hasFloats(view.type)) continue;
        const [values, found] = await Promise.all([read(before[leaf].view), read(slopes[leaf].view)]);
        const count = Math.min(most, view.size);
        for (let k = 0; k < count; k++) {
          const place = Math.floor((k * view.size) / count);
          const index = coordinatesOf(place, view.shape);
          const element = index.reduce((rest, entry) => rest.select(0, entry), view);
          const by = step * Math.max(Math.abs(values[place]), 1);
          const [[high, above], [low, below]] = [
            await tryWith(element, values[place] + by),
            await tryWith(element, values[place] - by),
          ];
          const expected = (above - below) / (high - low);
          const noise = (usual.rounding * Math.max(Math.abs(above), Math.abs(below))) / by;
          if (Math.abs(found[place] - expected) <= tolerance * Math.abs(expected) + noise + step * step) continue;
          throw new UsageError(
            "gradient-mismatch",
            `The gradient by element ${show(index)}${path.map((key) => `.${key}`).join("")} of view ${n + 1} is ` +
              `${found[place]}, but finite differences give ${expected}. Check any withDerivative and stopGradient, ` +
              "and that the function sets every other buffer that it changes. Near a kink or a sharp bend, try a smaller step.",
          );
        }
      }
    }
  } finally {
    restore();
    tape.dispose();
    for (const { storage } of [...originals, ...gradients]) storage.dispose();
  }
}
