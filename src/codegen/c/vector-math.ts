// Operations on one part of a vector. What C's vector extensions lack is one instruction in inline assembly, which gcc
// and clang spell alike in every version, or else a loop over the lanes.
import type { FloatType, IntegerType, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isBigint, isFloat, isSigned, unsignedOf } from "../../ir/types.ts";
import type { Masks } from "./masks.ts";
import { FLOAT_BUILTINS, INFIX, scalarExpression, wrappingArithmetic } from "./scalar-math.ts";
import { type Element, literal, type SourceFile } from "./source-file.ts";

const ROUNDING_MODES: Partial<Record<Operation, number>> = { roundHalfEven: 8, floor: 9, ceil: 10, trunc: 11 };
const NEON_FLOAT: Partial<Record<Operation, string>> = {
  sqrt: "fsqrt",
  ...{ roundHalfEven: "frintn", floor: "frintm", ceil: "frintp", trunc: "frintz" },
};

/** gcc would do these in halves. */
const X86_WIDENINGS: Readonly<Record<string, string>> = {
  ...{ "f32 f64": "vcvtps2pd", "i32 f64": "vcvtdq2pd" },
  ...{ "i32 i64": "vpmovsxdq", "u32 i64": "vpmovzxdq" },
};

/** A statement that sets `to` by one x86 instruction. */
export function x86(file: SourceFile, instruction: string, to: string, ...from: string[]): string {
  const kind = file.instructions === "avx512" ? "v" : "x";
  const operands = from.map((_, n) => `%${from.length - n}, `).join("");
  return `__asm__("${instruction} ${operands}%0" : "=${kind}"(${to}) : ${from.map((x) => `"${kind}"(${x})`).join(", ")});`;
}

function neon(instruction: string, type: Type, ...from: string[]): string {
  const operands = ["r", ...from].map((_, n) => `%${n}.${bitsOf(type) === 32 ? "4s" : "2d"}`).join(", ");
  return `__asm__("${instruction} ${operands}" : "=w"(r) : ${from.map((x) => `"w"(${x})`).join(", ")});`;
}

export class VectorMath {
  readonly #file: SourceFile;
  readonly #masks: Masks;

  constructor(file: SourceFile, masks: Masks) {
    this.#file = file;
    this.#masks = masks;
  }

  /** An operation whose operands and result all have `type`. */
  part(operation: Operation, type: FloatType | IntegerType, operands: readonly string[]): string {
    const file = this.#file;
    const typeOf = (element: Type): string => file.vector(element as Element, file.lanesOf(type));
    const result = typeOf(type);
    if (operation === "mul" && file.instructions === "avx2" && isBigint(type)) return this.#longProduct(type, operands);
    const wrapping = isFloat(type) ? undefined : wrappingArithmetic(operation, type, operands, typeOf);
    if (wrapping) return wrapping;
    if (operation === "neg") return `-${operands[0]}`;
    if (INFIX[operation]) return operands.join(` ${INFIX[operation]} `);
    const names = operands.map((_, n) => "abc"[n]);
    return file.call(`${operation}_${result}`, operands, () => {
      const body = isFloat(type) ? this.#floatBody(operation, type, names) : this.#integerBody(operation, type);
      return {
        result,
        parameters: names.map((name) => `${result} ${name}`).join(", "),
        body: `${result} r;\n${body}\nreturn r;`,
      };
    });
  }

  /** Of one part of `u32`. */
  popcount(part: string): string {
    const file = this.#file;
    const [result, words] = (["i32", "u32"] as const).map((element) => file.vector(element, file.lanesOf(element)));
    const byFields = `a -= a >> 1 & 0x55555555;
a = (a & 0x33333333) + (a >> 2 & 0x33333333);
a = ((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;`;
    const native = `#ifdef __AVX512VPOPCNTDQ__\n${x86(file, "vpopcntd", "a", "a")}\n#else\n${byFields}\n#endif`;
    const body = `${file.instructions === "avx512" ? native : byFields}\nreturn (${result})a;`;
    return file.call(`popcount_${words}`, [part], () => ({ result, parameters: `${words} a`, body }));
  }

  productOfLowHalves(type: IntegerType, a: string, b: string): string {
    const file = this.#file;
    const [result, unsigned] = [type, "u64" as const].map((element) => file.vector(element, file.lanesOf(type)));
    const body = file.isX86
      ? `${result} r;\n${x86(file, "vpmuludq", "r", "a", "b")}\nreturn r;`
      : `return (${result})(((${unsigned})a & 0xffffffff) * ((${unsigned})b & 0xffffffff));`;
    return file.call(`mul_halves_${result}`, [a, b], () => ({ result, parameters: `${result} a, ${result} b`, body }));
  }

  /** Given a constant, gcc would use dozens of shifts and sums. */
  #longProduct(type: IntegerType, operands: readonly string[]): string {
    const file = this.#file;
    const [result, unsigned] = [type, "u64" as const].map((element) => file.vector(element, file.lanesOf(type)));
    const product = (a: string, b: string): string => this.productOfLowHalves("u64", a, b);
    return `(${result})${file.call(
      `mul_${unsigned}`,
      operands.map((operand) => `(${unsigned})${operand}`),
      () => ({
        result: unsigned,
        parameters: `${unsigned} a, ${unsigned} b`,
        body: `return ${product("a", "b")} + ((${product("a >> 32", "b")} + ${product("a", "b >> 32")}) << 32);`,
      }),
    )}`;
  }

  /** `count` is a part like `value`, or one scalar for all lanes. */
  shift(operation: "shl" | "shr", type: IntegerType, value: string, count: string, isScalarCount: boolean): string {
    const file = this.#file;
    const [own, unsigned] = [type, unsignedOf(type)].map((element) => file.vector(element, file.lanesOf(type)));
    const masked = `(${count} & ${bitsOf(type) - 1})`;
    if (operation === "shr") return `${value} >> ${masked}`;
    return `(${own})((${unsigned})${value} << (${isScalarCount ? unsignedOf(type) : unsigned})${masked})`;
  }

  /** A `convert`, `wrap` or `bitcast` of a whole vector, whose parts may change in number. */
  convert(operation: Operation, from: Element & Type, to: Element & Type, parts: readonly string[]): string[] {
    const file = this.#file;
    const lanes = Math.min(file.lanesOf(from), file.lanesOf(to));
    const [source, result] = [file.vector(from, lanes), file.vector(to, lanes)];
    const keepsBits = operation === "bitcast" || (!isFloat(from) && !isFloat(to) && bitsOf(from) === bitsOf(to));
    const converted = file.regroup(from, parts, lanes).map((part) => {
      if (keepsBits) return `(${result})${part}`;
      const widening = file.isX86 && lanes >= 4 && X86_WIDENINGS[`${from} ${isBigint(to) ? "i64" : to}`];
      if (operation === "convert" && widening) {
        const body = `${result} r;\n${x86(file, widening, "r", "a")}\nreturn r;`;
        return file.call(`${source}_to_${to}`, [part], () => ({ result, parameters: `${source} a`, body }));
      }
      if (operation === "convert") return `__builtin_convertvector(${part}, ${result})`;
      return file.call(`truncate_${source}_${to}`, [part], () => ({
        result,
        parameters: `${source} a`,
        body: this.#truncateBody(from as FloatType, to, lanes),
      }));
    });
    return file.regroup(to, converted, file.lanesOf(to));
  }

  /** Lanes that are switched off may not fit, which C leaves undefined and the processors do not. */
  #truncateBody(from: FloatType, to: Element & Type, lanes: number): string {
    const file = this.#file;
    const [source, result] = [file.vector(from, lanes), file.vector(to, lanes)];
    if (file.instructions === "avx512" || (file.isX86 && to === "i32")) {
      return `${result} r;\n${x86(file, `vcvtt${from === "f32" ? "ps" : "pd"}2${to === "i32" ? "dq" : "qq"}`, "r", "a")}\nreturn r;`;
    }
    const limit = literal({ type: from, value: 2 ** (bitsOf(to) - 1) });
    const bits = file.vector(unsignedOf(from), lanes);
    return `return __builtin_convertvector((${source})((${bits})a & (${bits})((a >= -${limit}) & (a < ${limit}))), ${result});`;
  }

  #eachLane(operation: Operation, type: Type, names: readonly string[]): string {
    const lane = scalarExpression(
      this.#file,
      operation,
      type,
      type,
      names.map((name) => `${name}[n]`),
    );
    return `r = a;\nfor (int n = 0; n < ${this.#file.lanesOf(type)}; n++) r[n] = ${lane};`;
  }

  #floatBody(operation: Operation, type: FloatType, names: readonly string[]): string {
    const file = this.#file;
    const lanes = file.lanesOf(type);
    const [own, bits] = [file.vector(type, lanes), file.vector(unsignedOf(type), lanes)];
    const sign = type === "f32" ? "0x80000000u" : "0x8000000000000000ull";
    const letters = type === "f32" ? "ps" : "pd";
    if (operation === "abs") return `r = (${own})((${bits})a & ~${sign});`;
    if (operation === "copysign") return `r = (${own})(((${bits})a & ~${sign}) | ((${bits})b & ${sign}));`;
    if (operation === "fma") return this.#fmaBody(type);
    if (file.instructions === "neon" && NEON_FLOAT[operation]) return neon(NEON_FLOAT[operation], type, ...names);
    if (!FLOAT_BUILTINS[operation]) throw new Error(`C has no spelling for ${operation} on vectors of ${type}.`);
    if (!file.isX86) return this.#eachLane(operation, type, names);
    if (operation === "sqrt") return x86(file, `vsqrt${letters}`, "r", "a");
    return x86(
      file,
      `${file.instructions === "avx512" ? "vrndscale" : "vround"}${letters} $${ROUNDING_MODES[operation]},`,
      "r",
      "a",
    );
  }

  /** Built-ins rather than assembly, so that the compiler can choose the form and fold negations into it. */
  #fmaBody(type: FloatType): string {
    const file = this.#file;
    const bits = file.lanesOf(type) * bitsOf(type);
    const builtin = `__builtin_ia32_vfmadd${type === "f32" ? "ps" : "pd"}`;
    const arrangement = type === "f32" ? "4s" : "2d";
    const native = !file.isX86
      ? `r = c;\n__asm__("fmla %0.${arrangement}, %1.${arrangement}, %2.${arrangement}" : "+w"(r) : "w"(a), "w"(b));`
      : bits === 512
        ? `r = ${builtin}512_mask(a, b, c, -1, 4);`
        : `r = ${builtin}${bits === 256 ? 256 : ""}(a, b, c);`;
    return `#if defined(__clang__) && __clang_major__ >= 18\nr = __builtin_elementwise_fma(a, b, c);\n#else\n${native}\n#endif`;
  }

  #integerBody(operation: Operation, type: IntegerType): string {
    const file = this.#file;
    const bits = bitsOf(type);
    if (operation === "abs" && !isSigned(type)) return "r = a;";
    const names = operation === "abs" ? ["a"] : ["a", "b"];
    const sign = isSigned(type) ? "s" : "u";
    if (file.instructions === "avx512" || (file.isX86 && bits === 32)) {
      return x86(file, `vp${operation}${operation === "abs" ? "" : sign}${bits === 32 ? "d" : "q"}`, "r", ...names);
    }
    if (file.instructions === "neon" && bits === 32)
      return neon(operation === "abs" ? operation : sign + operation, type, ...names);
    const mask = (condition: string): string => `(${this.#masks.type(bits)})(${condition})`;
    if (operation === "abs")
      return `r = ${this.#masks.select(type, mask("a < 0"), this.part("neg", type, ["a"]), "a")};`;
    return `r = ${this.#masks.select(type, mask(operation === "min" ? "a < b" : "a > b"), "a", "b")};`;
  }
}
