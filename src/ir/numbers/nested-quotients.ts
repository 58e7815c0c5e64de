/**
 * A quotient of 32-bit integers is further from the next whole number than two roundings can carry it. So one that is
 * divided again and then cut is a single quotient, which needs no doubles.
 *
 *     Math.floor(i / 4 / width)   =>   Math.floor(i / (4 * width))
 */
import { computationOf, definitionsOf } from "../analysis/use-def.ts";
import type { Operand, Statement } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { hasExactReciprocal } from "../passes/algebra.ts";
import { rewrite } from "../rewrite.ts";
import { constant } from "../types.ts";
import { forEachStatement } from "../walk.ts";

const CUTS: readonly Operation[] = ["floor", "ceil", "trunc", "wrap"];

export function joinQuotients(body: readonly Statement[]): readonly Statement[] {
  const definitions = definitionsOf(body);
  function isWord(value: Operand): boolean {
    if (value.kind === "constant") return value.value === (Number(value.value) | 0);
    const made = computationOf(value, definitions);
    return made?.operation === "convert" && ["i32", "u32"].includes(made.operands[0].type);
  }
  /** Its dividend and divisor. A division by a power of two has become a product. */
  function quotientOf(value: Operand): readonly Operand[] | undefined {
    const { operation, operands: [a, b] = [] } = (value.type === "f64" && computationOf(value, definitions)) || {};
    const isShift = operation === "mul" && b.kind === "constant" && hasExactReciprocal(Number(b.value));
    const divisor = isShift ? constant("f64", 1 / Number(b.value)) : operation === "div" ? b : undefined;
    return divisor && isWord(divisor) ? [a, divisor] : undefined;
  }

  const joined = new Map<Operand, readonly Operand[]>();
  forEachStatement(body, (one) => {
    if (one.kind !== "compute" || !CUTS.includes(one.operation)) return;
    const [inner, second] = quotientOf(one.operands[0]) ?? [];
    const [dividend, first] = (inner && quotientOf(inner)) ?? [];
    if (dividend && isWord(dividend)) joined.set(one.result, [dividend, first, second]);
  });
  if (joined.size === 0) return body;
  return rewrite(body, (one, build) => {
    const [dividend, first, second] = (one.kind === "compute" && joined.get(one.result)) || [];
    if (one.kind !== "compute" || !dividend) return undefined;
    build.add([{ ...one, operands: [build.compute("div", dividend, build.compute("mul", first, second))] }]);
    return [one.result];
  });
}
