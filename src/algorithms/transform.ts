import { UsageError } from "../core/errors.ts";
import { sameShape, show } from "../core/shapes.ts";
import type { Queue, View } from "../runtime/api.ts";
import { overlaps } from "../runtime/overlap.ts";
import type { StridedView } from "../runtime/view.ts";
import { Fusion, loopsFor } from "./fusion.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import { checkNoOverlap, checkOutput, checkQueue, floatOfViews, sharedOptions, survey } from "./inputs.ts";
import { gridFor } from "./loops.ts";
import { applied, type Mapped } from "./sources.ts";
import type { ElementFunction, Input, Results } from "./types.ts";

/**
 * Sets each element of `out` to `fn` of the inputs' elements at the same position. With an array of outputs, `fn`
 * returns an array. An output may be one of the inputs, but may not overlap them in any other way.
 *
 * @example
 * transform(queue, y, (x, y, a) => a * x + y, x, y, 2);
 */
export function transform<const O extends View | readonly View[], I extends Input[]>(
  queue: Queue,
  out: O,
  // No value has the type `[never]`. It makes tsc read a returned array literal as a tuple.
  fn: ElementFunction<I, Results<O> | readonly [never]>,
  ...inputs: I
): void {
  checkQueue(queue, "transform");
  const outputs = Array.isArray(out) ? checkOutputs(out) : checkOutput(out, "The output of transform");
  const { shape } = Array.isArray(outputs) ? outputs[0] : outputs;
  store(queue, "transform", outputs, applied("transform", fn, inputs, shape));
}

function checkOutputs(list: readonly unknown[]): StridedView[] {
  if (list.length === 0) throw new UsageError("not-a-view", "transform got an empty array of outputs. Pass a view.");
  const outputs = Array.from(list, (out, n) => checkOutput(out, `Output ${n + 1} of transform`));
  outputs.forEach((out, n) => {
    if (!sameShape(out.shape, outputs[0].shape)) {
      throw new UsageError(
        "shape-mismatch",
        `Output ${n + 1} of transform has shape ${show(out.shape)}, but the first has ${show(outputs[0].shape)}. ` +
          "Use one transform for each shape.",
      );
    }
    const other = outputs.findIndex((earlier, m) => m < n && overlaps(earlier, out));
    if (other >= 0) {
      throw new UsageError(
        "overlap",
        `Outputs ${other + 1} and ${n + 1} of transform overlap. Give each its own memory.`,
      );
    }
  });
  return outputs;
}

/** Enqueues one kernel that stores the source's values, which are arrays if `out` is one. All have the same shape. */
export function store(queue: Queue, call: string, out: StridedView | StridedView[], source: Mapped): void {
  const outputs = Array.isArray(out) ? out : [out];
  const found = survey(source);
  for (const output of outputs) checkNoOverlap(output, `The output of ${call}`, found);

  const kernel = new GeneratedKernel();
  const loops = loopsFor(outputs[0].shape, outputs, found, true);
  const viewFloat = floatOfViews(outputs, found);
  const float = found.callees.get(source)?.options.float ?? viewFloat ?? "f64";
  const fusion = new Fusion(kernel, loops, found, viewFloat !== undefined);
  const names = outputs.map((output) => fusion.nameOf(output, true));
  const result = fusion.expressionFor(source, float);

  let body = `  for (const [${fusion.position.join(", ")}] of acc.elements(${names[0]}.shape)) {\n${fusion.statements}`;
  if (Array.isArray(out)) {
    const wrongCount = `The function must return an array with one value for each output, and there are ${out.length}.`;
    body += `    if (${result}.length !== ${out.length}) throw "${wrongCount}";\n`;
    body += `    [${names.map((name) => fusion.elementOf(name)).join(", ")}] = ${result}; // stores what your function returns\n  }`;
  } else {
    body += `    ${fusion.elementOf(names[0])} = ${result}; // stores what your function returns\n  }`;
  }
  const { name, math, warpSize } = sharedOptions(call, found.callees.values());
  kernel.launch(queue, { elements: gridFor(loops) }, body, { name, float, math, warpSize });
}
