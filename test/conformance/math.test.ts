import { describe, expect } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { type Context, conformance } from "../support/conformance.ts";
import {
  exactCases,
  expectWithinBound,
  type FloatType,
  FUNCTION_NAMES,
  type FunctionName,
  isOrdinary,
  type Operands,
  operandsFor,
} from "../support/math-cases.ts";

const NAMED = Object.fromEntries(FUNCTION_NAMES.map((name, index) => [name, index]));

function apply(acc, named, which, a, b, c) {
  switch (which) {
    case named.rem:
      return a % b;
    case named.remainder:
      return acc.math.remainder(a, b);
    case named.round:
      return Math.round(a);
    case named.roundHalfAway:
      return acc.math.roundHalfAway(a);
    case named.fma:
      return acc.math.fma(a, b, c);
    case named.rsqrt:
      return acc.math.rsqrt(a);
    case named.cbrt:
      return Math.cbrt(a);
    case named.hypot:
      return Math.hypot(a, b);
    case named.pow:
      return a ** b;
    case named.exp:
      return Math.exp(a);
    case named.expm1:
      return Math.expm1(a);
    case named.log:
      return Math.log(a);
    case named.log1p:
      return Math.log1p(a);
    case named.log2:
      return Math.log2(a);
    case named.log10:
      return Math.log10(a);
    case named.sin:
      return Math.sin(a);
    case named.cos:
      return Math.cos(a);
    case named.tan:
      return Math.tan(a);
    case named.asin:
      return Math.asin(a);
    case named.acos:
      return Math.acos(a);
    case named.atan:
      return Math.atan(a);
    case named.atan2:
      return Math.atan2(a, b);
    case named.sinh:
      return Math.sinh(a);
    case named.cosh:
      return Math.cosh(a);
    case named.tanh:
      return Math.tanh(a);
    case named.asinh:
      return Math.asinh(a);
    case named.acosh:
      return Math.acosh(a);
    case named.atanh:
      return Math.atanh(a);
    default:
      return acc.math.erf(a);
  }
}

const settledOn =
  ({ device }: Context, name: FunctionName, type: FloatType) =>
  (operands: Operands) =>
    device.features.has("ieee") || isOrdinary(name, type, operands);

describe.each<FloatType>(["f32", "f64"])("math in %s", (type) => {
  const everyFunction = kernel(
    ["i32", readonlyView(type), readonlyView(type), readonlyView(type), view(type)],
    (acc, which, a, b, c, results) => {
      for (const i of acc.elements(results.length)) {
        results[i] = apply(acc, NAMED, which, a[i], b[i], c[i]);
      }
    },
    { uses: () => ({ apply, NAMED }) },
  );

  async function run({ device, queue, read, needs }: Context, name: FunctionName, inputs: Operands[]) {
    needs(type === "f32" || device.features.has("f64"), "f64");
    // The shortest lists are padded, so that all launches share one compiled kernel.
    const length = Math.max(inputs.length, 16);
    const Numbers = type === "f32" ? Float32Array : Float64Array;
    const [a, b, c] = [0, 1, 2].map((n) => device.from(Numbers.from({ length }, (_, i) => inputs[i]?.[n] ?? 0)));
    const results = device.alloc(type, length);
    queue.launch(everyFunction, { elements: length, threads: 64 }, NAMED[name], a, b, c, results);
    return (await read(results)).slice(0, inputs.length) as number[];
  }

  for (const name of FUNCTION_NAMES) {
    conformance(`${name} is within its bound`, async (context) => {
      const inputs = operandsFor(name, type).filter(settledOn(context, name, type));
      expectWithinBound(name, type, inputs, await run(context, name, inputs));
    });

    const { inputs, results } = exactCases(name, type);
    if (inputs.length === 0) continue;
    conformance(`${name} is exact where the result is well known`, async (context) => {
      const isSettled = (_, n) => settledOn(context, name, type)(inputs[n]);
      expect((await run(context, name, inputs)).filter(isSettled)).toEqual(results.filter(isSettled));
    });
  }
});
