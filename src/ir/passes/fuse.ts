/**
 * Contraction: makes one fused operation of a product and a sum, where nothing else needs the rounded product.
 *
 *     p = a * b; s = p + c   =>   s = fma(a, b, c)
 *
 * It runs before loops are unrolled, as the turns of a dot product would then look like products that may cancel.
 */
import { cancellingTerms, sourcesOfWholeNumbers } from "../analysis/contraction.ts";
import { isWholeValue } from "../analysis/updates.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import type { Compute, Operand, Program, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { isFloat } from "../types.ts";
import { countUses, someStatement } from "../walk.ts";

const isFloatProduct = (statement: Statement): boolean =>
  statement.kind === "compute" && statement.operation === "mul" && isFloat(statement.result.type);

export function fuseMultiplyAdds({ body, math }: Program): readonly Statement[] {
  if (math === "exact" || !someStatement(body, isFloatProduct)) return body;
  const kept = math === "fast" ? [] : [sourcesOfWholeNumbers(body), cancellingTerms(body)];
  const [uses, definitions] = [countUses(body), definitionsOf(body)];
  const products = new Map<Operand, Compute>();
  return rewrite(body, (statement, build) => {
    if (statement.kind !== "compute" || !isFloat(statement.result.type)) return undefined;
    const { operation, operands, result } = statement;
    const mayFuse = operation === "mul" && uses.get(result) === 1 && !kept.some((set) => set.has(result));
    // Whole numbers give JavaScript's answer, which past 2^53 is that of a rounded product.
    if (mayFuse && (math === "fast" || result.type === "f32" || !isWholeValue(result, definitions)))
      products.set(result, statement);
    if (operation !== "add" && operation !== "sub") return undefined;
    const [left, right] = operands;
    const signed = (value: Operand): Operand => (operation === "sub" ? build.compute("neg", value) : value);
    const [leftFactors, rightFactors] = [products.get(left)?.operands, products.get(right)?.operands];
    if (rightFactors) return [build.compute("fma", signed(rightFactors[0]), rightFactors[1], left)];
    return leftFactors && [build.compute("fma", ...leftFactors, signed(right))];
  });
}
