import type { ElementType, Value } from "../core/element-types.ts";
import type { KernelValue } from "../language/value-types.ts";
import type { Queue, View } from "../runtime/api.ts";
import { checkOptions } from "../runtime/options.ts";
import { checkFlag, checkNoOverlap, checkOutput, checkQueue } from "./inputs.ts";
import { checkOperator, Monoid } from "./monoid.ts";
import { scanInto } from "./scan-passes.ts";
import { checkSequence } from "./sequence.ts";
import type { Input, Operator, ScanOptions } from "./types.ts";
import { checkConverts, valueTypeOf } from "./value-types.ts";

/**
 * Sets each element of `out` to the input's elements up to that one, in row-major order, combined with an associative
 * function in the type of `out`. `neutral` is the value that changes nothing. `out` may be the input.
 *
 * @example
 * scan(queue, offsets, lengths, (a, b) => a + b, 0, { exclusive: true });
 */
export function scan<T extends ElementType>(
  queue: Queue,
  out: View<T>,
  input: Input,
  op: Operator<KernelValue<NoInfer<T>>>,
  neutral: NoInfer<Value<T>>,
  options?: ScanOptions,
): void {
  checkQueue(queue, "scan");
  const exclusive = checkFlag(checkOptions(options, ["exclusive"], "scan").exclusive, "exclusive", "scan");
  const view = checkOutput(out, "The output of scan");
  const sequence = checkSequence("scan", input, view.type, view.shape);
  const callee = checkOperator(op, "scan");
  checkNoOverlap(view, "The output of scan", sequence.found);
  const type = valueTypeOf(view.type);
  checkConverts("scan", sequence.valueType(), type, "the output");
  const monoid = new Monoid("scan", type, callee, neutral, sequence.float);
  scanInto({ queue, monoid, options: sequence.options(callee) }, view, sequence, { isHeld: false, exclusive });
}
