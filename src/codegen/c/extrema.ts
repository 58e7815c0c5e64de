// The lesser and the greater of two floats, without a branch, as one would often be mispredicted.
import type { FloatType } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import type { Masks } from "./masks.ts";
import type { SourceFile } from "./source-file.ts";
import { x86 } from "./vector-math.ts";

export interface Extremum {
  readonly operation: "min" | "max";
  readonly type: FloatType;
  /** It means `a < b ? a : b` or `a > b ? a : b`, and not `Math.min` or `Math.max`. */
  readonly picks: boolean;
  readonly isVector: boolean;
}

/** Statements that set `r` from `a` and `b`, which all have the C type `own`. */
function bodyOf(file: SourceFile, masks: Masks, { operation, type, picks, isVector }: Extremum, own: string): string {
  const bits = bitsOf(type);
  function pick(which: string, to: string, x: string, y: string): string {
    if (file.isX86) return x86(file, `v${which}${isVector ? "p" : "s"}${bits === 32 ? "s" : "d"}`, to, x, y);
    const test = `${x} ${which === "min" ? "<" : ">"} ${y}`;
    return `${to} = ${isVector ? masks.select(type, `(${masks.type(bits)})(${test})`, x, y) : `${test} ? ${x} : ${y}`};`;
  }
  if (picks) return pick(operation, "r", "a", "b");
  if (file.instructions === "neon") {
    const name = (n: number): string =>
      isVector ? `%${n}.${128 / bits}${bits === 32 ? "s" : "d"}` : `%${bits === 32 ? "s" : "d"}${n}`;
    return `__asm__("f${operation} ${[0, 1, 2].map(name).join(", ")}" : "=w"(r) : "w"(a), "w"(b));`;
  }
  if (operation === "max" && isVector && file.instructions === "avx512") {
    // `vrange` orders the zeros, but drops a NaN.
    const letters = bits === 32 ? "ps" : "pd";
    const steps = `vcmpunord${letters} %3, %2, %1; vrange${letters} $5, %3, %2, %0; vadd${letters} %3, %2, %0%{%1%}`;
    return `${masks.type(bits)} k;\n__asm__("${steps}" : "=&v"(r), "=&Yk"(k) : "v"(a), "v"(b));`;
  }
  if (!isVector && !file.isX86) {
    const [lesser, greater] = operation === "min" ? "ab" : "ba";
    return `r = a < b ? ${lesser} : b < a ? ${greater} : a != b ? a + b : __builtin_signbit(a) ? ${lesser} : ${greater};`;
  }
  // Taking both orders makes a NaN on either side show, and merging their bits settles the sign of zero.
  const flip = operation === "max" ? "-" : "";
  const words = isVector && file.vector(bits === 32 ? "u32" : "u64", file.lanesOf(type));
  const merge = words ? `r = (${own})((${words})r | (${words})s);` : x86(file, "vorps", "r", "r", "s");
  const steps = [pick("min", "r", "x", "y"), pick("min", "s", "y", "x"), merge];
  return `${own} x = ${flip}a, y = ${flip}b, s;\n${steps.join("\n")}\nr = ${flip}r;`;
}

/** The C expression, for scalars or for one part of a vector. */
export function extremumOf(file: SourceFile, masks: Masks, extremum: Extremum, operands: readonly string[]): string {
  const { operation, type, picks, isVector } = extremum;
  const own = isVector ? file.vector(type, file.lanesOf(type)) : type;
  return file.call(`${picks ? "pick_" : ""}${operation}_${own}`, operands, () => ({
    result: own,
    parameters: `${own} a, ${own} b`,
    body: `${own} r;\n${bodyOf(file, masks, extremum, own)}\nreturn r;`,
  }));
}
