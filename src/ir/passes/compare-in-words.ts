/**
 * The sum of two integers may pass 32 bits, and so is a double. To compare it with a third, as a shortest path or a
 * knapsack does, its low word and whether that has wrapped are enough. A vector then has twice the lanes.
 *
 *     convert.f64 a + convert.f64 b < convert.f64 c   =>   s = a + b; select (s < a) != (b < 0), b < 0, s < c
 */
import { computationOf, definitionsOf } from "../analysis/use-def.ts";
import type { Builder } from "../builder.ts";
import type { Operand, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { constant } from "../types.ts";
import { someStatement } from "../walk.ts";
import { removeDeadCode } from "./dead-code.ts";

/** A whole number by its low word, and for a sum or difference by how that came about. */
interface Wide {
  readonly low: Operand;
  readonly sum?: { readonly operation: "add" | "sub"; readonly a: Operand; readonly b: Operand };
}

type Maker = (build: Builder) => Wide;
/** One of the two is a sum. */
type Comparer = (build: Builder, order: "lt" | "le", first: Wide, second: Wide) => Operand;

const byMasks: Comparer = (build, order, first, second) => {
  const { low, sum } = first.sum ? first : second;
  const { operation, a, b } = sum!;
  const isNegative = build.compute("lt", b, 0);
  const hasWrapped = build.compute(
    "xor",
    build.compute("lt", ...(operation === "add" ? [low, a] : [a, low])),
    isNegative,
  );
  const ifWrapped = (operation === "add") === (sum === first.sum) ? isNegative : build.compute("not", isNegative);
  const usually = build.compute("and", build.compute("not", hasWrapped), build.compute(order, first.low, second.low));
  return build.compute("or", usually, build.compute("and", hasWrapped, ifWrapped));
};

/** A sum that has wrapped shows the opposite sign, so its low word then takes the other's place, against -1 or 0. */
const byBits: Comparer = (build, order, first, second) => {
  const [{ low, sum }, { low: word }] = first.sum ? [first, second] : [second, first];
  const { operation, a, b } = sum!;
  const differ = (x: Operand, y: Operand): Operand => build.compute("xor", x, y);
  const wrapped = build.compute(
    "shr",
    build.compute("and", differ(low, a), differ(operation === "add" ? low : a, b)),
    31,
  );
  const ofSum =
    (order === "lt") === (sum === first.sum)
      ? build.compute("or", low, wrapped)
      : build.compute("and", low, build.compute("not", wrapped));
  const ofWord = differ(word, build.compute("and", differ(word, low), wrapped));
  return build.compute(order, ...(first.sum ? [ofSum, ofWord] : [ofWord, ofSum]));
};

/** With `hasTernaryLogic`, as on AVX-512, bits of three words combine in one instruction, and masks only by a detour. */
export function compareInWords(body: readonly Statement[], hasTernaryLogic: boolean): readonly Statement[] {
  const isWidening = (one: Statement): boolean =>
    one.kind === "compute" &&
    one.operation === "convert" &&
    one.result.type === "f64" &&
    one.operands[0].type === "i32";
  if (!someStatement(body, isWidening)) return body;
  const definitions = definitionsOf(body);

  function wordOf(value: Operand): Operand | undefined {
    if (value.type !== "f64") return undefined;
    if (value.kind === "constant")
      return value.value === (Number(value.value) | 0) ? constant("i32", Number(value.value) | 0) : undefined;
    const made = computationOf(value, definitions);
    // A loop's limit is worked out once, and later passes must still know its test.
    const word = made && isWidening(made) ? made.operands[0] : undefined;
    return word && definitions.get(word)?.kind !== "loop" ? word : undefined;
  }

  function sumOf(value: Operand): Maker | undefined {
    const { operation, operands = [] } = computationOf(value, definitions) ?? {};
    const [a, b] = operands.map(wordOf);
    if (!a || !b || (operation !== "add" && operation !== "sub")) return undefined;
    return (build) => ({ low: build.compute(operation, a, b), sum: { operation, a, b } });
  }

  /** If one is such a sum and the other a word. */
  function pairOf(build: Builder, operands: readonly Operand[]): Wide[] | undefined {
    const [words, sums] = [operands.map(wordOf), operands.map(sumOf)];
    if (!(words[0] && sums[1]) && !(sums[0] && words[1])) return undefined;
    return words.map((low, n) => (low ? { low } : sums[n]!(build)));
  }

  let hasChanged = false;
  const rewritten = rewrite(body, (one, build) => {
    if (one.kind !== "compute") return undefined;
    const isWrapped = one.operation === "wrap" && one.result.type === "i32";
    const { operation, operands } = (isWrapped && computationOf(one.operands[0], definitions)) || one;
    const applies = isWrapped ? operation === "min" || operation === "max" : operation === "lt" || operation === "le";
    const [a, b] = (applies && pairOf(build, operands)) || [];
    if (!a) return undefined;
    hasChanged = true;
    const isLess = (hasTernaryLogic ? byBits : byMasks)(build, operation === "le" ? "le" : "lt", a, b);
    const picked = operation === "min" ? [a.low, b.low] : [b.low, a.low];
    build.add([
      {
        ...one,
        operation: isWrapped ? "select" : "or",
        operands: isWrapped ? [isLess, ...picked] : [isLess, constant("bool", false)],
      },
    ]);
    return [one.result];
  });
  return hasChanged ? removeDeadCode(rewritten) : body;
}
