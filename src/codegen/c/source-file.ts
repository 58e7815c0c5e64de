import { memoised } from "../../ir/maps.ts";
import type { Constant, Type } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import type { SimdMachine, StoredType, WarpLayout } from "../vector-ir/instructions.ts";
import type { InstructionSet } from "./abi.ts";

const NATIVE = { addressType: "i64" } as const;
const X86 = { ...NATIVE, hasSad: true };

export const MACHINES: Readonly<Record<InstructionSet, SimdMachine>> = {
  avx512: { ...X86, registerBytes: 64, vectorRegisters: 32, hasFma: true, leastMaskedBytes: 1 },
  avx2: { ...X86, registerBytes: 32, vectorRegisters: 16, hasFma: true, leastMaskedBytes: 4 },
  neon: { ...NATIVE, registerBytes: 16, vectorRegisters: 32, hasFma: true },
  portable: { ...NATIVE, registerBytes: 16, vectorRegisters: 16, hasFma: false },
};

/** The short names that generated code uses. The x86 built-ins insist on exactly these C types. */
export const SCALAR_TYPES = `typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
`;

export type Element = StoredType | "char";

export const bytesOf = (element: Element): number => (element === "char" ? 1 : Number(element.slice(1)) / 8);

export const scalarType = (type: Type): string => (type === "bool" ? "_Bool" : type);

/** The numbers from 0 up to `length`. */
export const count = memoised((length: number): readonly number[] => Array.from({ length }, (_, n) => n));

/** Whether a shuffle of eight lanes takes one out of its pair, other than by moving whole halves. */
const crossesPairs = (indices: readonly number[]): boolean =>
  indices.some((index, lane) => (index % 8) >> 1 !== lane >> 1) &&
  indices.some((index, lane) => index % 4 !== lane % 4 || index >> 2 !== indices[lane & 4] >> 2);

export function literal({ type, value }: Pick<Constant, "type" | "value">): string {
  if (type === "bool") return value ? "1" : "0";
  if (type === "u32" || type === "u64") return `${value}${type === "u32" ? "u" : "ull"}`;
  if (type === "i32") return value === -(2 ** 31) ? "(-2147483647 - 1)" : Number(value) < 0 ? `(${value})` : `${value}`;
  if (type === "i64") return Number(value) < 0 ? `((i64)${BigInt.asUintN(64, value as bigint)}ull)` : `${value}ll`;
  const suffix = type === "f32" ? "f" : "";
  if (Number.isNaN(value)) return `__builtin_nan${suffix}("")`;
  const size = Math.abs(Number(value));
  const digits = /[.e]/.test(`${size}`) ? `${size}` : `${size}.0`;
  const text = Number.isFinite(size) ? digits + suffix : `__builtin_inf${suffix}()`;
  return Number(value) < 0 || Object.is(value, -0) ? `(-${text})` : text;
}

/**
 * One C file's types and helper functions, each declared at its first use. A vector of the IR is printed as *parts*
 * that each fill one machine register, because gcc compares and selects in larger vectors one lane at a time.
 */
export class SourceFile {
  readonly instructions: InstructionSet;
  readonly layout: WarpLayout;
  readonly isX86: boolean;
  readonly #declarations = new Map<string, string>();
  readonly #shuffles = new Map<string, string>();

  constructor(instructions: InstructionSet, layout: WarpLayout) {
    this.instructions = instructions;
    this.layout = layout;
    this.isX86 = instructions === "avx512" || instructions === "avx2";
  }

  get declarations(): string[] {
    return [...this.#declarations.values()];
  }

  declare(name: string, text: () => string): string {
    if (!this.#declarations.has(name)) this.#declarations.set(name, text());
    return name;
  }

  /** Declares `ww_NAME` as an inline function, and returns a call of it. */
  call(
    name: string,
    values: readonly string[],
    define: () => { result: string; parameters: string; body: string; isCold?: boolean },
  ): string {
    this.declare(`ww_${name}`, () => {
      const { result, parameters, body, isCold } = define();
      const lines = body.split("\n").map((line) => (line.startsWith("#") ? line : `  ${line}`));
      const linkage = isCold ? "static __attribute__((noinline))" : "WW_INLINE";
      return `${linkage} ${result} ww_${name}(${parameters}) {\n${lines.join("\n")}\n}`;
    });
    return `ww_${name}(${values.join(", ")})`;
  }

  /** The lanes in each part of a vector whose elements have this many bits. */
  lanesFor(bits: number): number {
    return Math.min(this.layout.lanes, (MACHINES[this.instructions].registerBytes * 8) / bits);
  }

  lanesOf(type: Type): number {
    return this.lanesFor(type === "bool" ? this.layout.mainBits : bitsOf(type));
  }

  partsOf(type: Type): number {
    return this.layout.lanes / this.lanesOf(type);
  }

  vector(element: Element, lanes: number): string {
    const name = `${element}x${lanes}`;
    return this.declare(
      name,
      () => `typedef ${element} ${name} __attribute__((vector_size(${bytesOf(element) * lanes})));`,
    );
  }

  /** The scalar at an address or a pointer. A `u32` may be four bytes of a row, and so need not be aligned. */
  scalarAt(element: Element, address: string): string {
    const type = element === "u32" ? this.#unaligned(element) : element;
    return `*(${type} *)${address}`;
  }

  #unaligned(type: string): string {
    return this.declare(`${type}u`, () => `typedef ${type} ${type}u __attribute__((aligned(1)));`);
  }

  /** The vector at an address that need not be aligned, to read or to assign. */
  vectorAt(element: Element, lanes: number, address: string): string {
    return `(*(${this.#unaligned(this.vector(element, lanes))} *)(${address}))`;
  }

  splat(element: Element, lanes: number, scalar: string): string {
    const result = this.vector(element, lanes);
    return this.call(`splat_${result}`, [scalar], () => {
      const each = count(lanes).map(() => "x");
      return { result, parameters: `${element} x`, body: `return (${result}){${each.join(", ")}};` };
    });
  }

  /** The vector of the lanes at `indices`, counted across `parts`. If they come from more than two parts, they fill one. */
  pick(element: Element, parts: readonly string[], partLanes: number, indices: readonly number[]): string {
    const used = [...new Set(indices.map((index) => Math.floor(index / partLanes)))];
    if (used.length > 2) {
      const isLast = (index: number): boolean => Math.floor(index / partLanes) === used.at(-1);
      const others = this.pick(
        element,
        parts,
        partLanes,
        indices.map((index) => (isLast(index) ? indices[0] : index)),
      );
      const merged = indices.map((index, lane) => (isLast(index) ? partLanes + (index % partLanes) : lane));
      return this.pick(element, [others, parts[used[used.length - 1]]], partLanes, merged);
    }
    const local = indices.map((index) => used.indexOf(Math.floor(index / partLanes)) * partLanes + (index % partLanes));
    if (local.length === partLanes && local.every((index, n) => index === n)) return parts[used[0]];
    const key = `${element} ${partLanes} ${local}`;
    if (!this.#shuffles.has(key)) this.#shuffles.set(key, `shuffle${this.#shuffles.size}`);
    return this.call(this.#shuffles.get(key) as string, [parts[used[0]], parts[used[1] ?? used[0]]], () => {
      const [source, result] = [partLanes, local.length].map((lanes) => this.vector(element, lanes));
      const each = local.map((index) => `${index < partLanes ? "a" : "b"}[${index % partLanes}]`);
      const mayBeMisread = partLanes === 8 && bytesOf(element) === 8 && crossesPairs(local);
      const start = mayBeMisread ? `#ifndef __clang__\n${this.#hiddenShuffle(source, result, local)}\n#elif` : "#if";
      const body = `${start} defined(__clang__) || __GNUC__ >= 12
return __builtin_shufflevector(a, b, ${local.join(", ")});
#else
return (${result}){${each.join(", ")}};
#endif`;
      return { result, parameters: `${source} a, ${source} b`, body };
    });
  }

  /**
   * gcc 12 takes some shuffles of eight doubles, such as 0 1 2 7 4 5 6 7, for ones within pairs, and drops the move
   * between halves. It cannot if it does not see the indices, which most such shuffles need in a register anyway.
   */
  #hiddenShuffle(source: string, result: string, indices: readonly number[]): string {
    const sources = indices.some((index) => index >= 8) ? "a, b" : "a";
    const lanes = count(indices.length).map((lane) => `all[${lane}]`);
    return `${this.vector("i64", 8)} from = {${indices.join(", ")}};
__asm__("" : "+v"(from));
${source} all = __builtin_shuffle(${sources}, from);
return ${result === source ? "all" : `(${result}){${lanes.join(", ")}}`};`;
  }

  /** The same lanes in parts of another length. */
  regroup(element: Element, parts: readonly string[], lanes: number): string[] {
    const total = this.layout.lanes;
    return count(total / lanes).map((part) =>
      this.pick(
        element,
        parts,
        total / parts.length,
        count(lanes).map((lane) => part * lanes + lane),
      ),
    );
  }
}
