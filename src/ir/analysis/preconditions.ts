// Bounds of 32-bit integers as affine forms of what is known before a region starts, and the run-time conditions under
// which they hold. The atoms are `i64` values, which stay within 2^33 of zero while all those conditions are met.

import type { Builder } from "../builder.ts";
import { numbering } from "../maps.ts";
import type { Operand, Statement, Type } from "../nodes.ts";
import { constant, INTEGER_RANGES } from "../types.ts";
import { type Affine, affine, constantOf, isSmall, keyOfTerms, sum } from "./affine.ts";

/** `form + stride * step >= 0` at every step, unless `when` is false. */
export interface Precondition {
  readonly form: Affine;
  readonly stride: number;
  readonly when?: Operand;
}

export const isUnsatisfiable = ({ form }: Precondition): boolean => (constantOf(form) ?? 0) < 0;

export function evaluate(build: Builder, { terms, offset }: Affine): Operand {
  let total: Operand = constant("i64", 0);
  for (const [atom, count] of terms) {
    total =
      count === -1 ? build.compute("sub", total, atom) : build.compute("add", total, build.compute("mul", atom, count));
  }
  return build.compute("add", total, offset);
}

/** Stands for a need that does not apply. No form comes near it. */
const AMPLE: Operand = constant("i64", 2n ** 61n);

/** Of needs that differ only in their offsets, it keeps the strictest. */
export class Preconditions {
  readonly #strictest = new Map<string, Precondition>();
  readonly #number = numbering();

  add(need: Precondition): void {
    const { form, stride } = need;
    if (stride >= 0 && (constantOf(form) ?? -1) >= 0) return;
    const key = this.#keyOf(need);
    if (form.offset < (this.#strictest.get(key)?.form.offset ?? Number.POSITIVE_INFINITY))
      this.#strictest.set(key, need);
  }

  /**
   * For how many steps, up to `most`, all are met. It may be negative. The test runs again for each start, so needs
   * that differ only in what does not follow from that start are first combined, which can be hoisted.
   */
  reach(build: Builder, most: Operand, follows: (operand: Operand) => boolean): Operand {
    const groups = new Map<string, Precondition & { readonly least: Operand }>();
    for (const { form, stride, when } of this.#strictest.values()) {
      const part = (isMoving: boolean): Affine => ({
        terms: new Map([...form.terms].filter(([atom]) => follows(atom) === isMoving)),
        offset: isMoving ? 0 : form.offset,
      });
      const [moving, own] = [part(true), evaluate(build, part(false))];
      const [early, late] = when && follows(when) ? [undefined, when] : [when, undefined];
      const value = early ? build.compute("select", early, own, AMPLE) : own;
      const key = this.#keyOf({ form: moving, stride, when: late });
      const other = groups.get(key)?.least;
      groups.set(key, { form: moving, stride, when: late, least: other ? build.compute("min", other, value) : value });
    }
    let [steps, slack] = [most, AMPLE];
    for (const { form, stride, when, least } of groups.values()) {
      const value = build.compute("add", evaluate(build, form), least);
      const own = stride >= 0 ? value : build.compute("div", build.compute("sub", value, stride), -stride);
      const needed = when ? build.compute("select", when, own, AMPLE) : own;
      if (stride >= 0) slack = build.compute("min", slack, needed);
      else steps = build.compute("min", steps, needed);
    }
    return build.compute("select", build.compute("le", 0, slack), steps, 0);
  }

  #keyOf({ form, stride, when }: Precondition): string {
    return `${keyOfTerms(form, this.#number)} ${Math.min(stride, 0)} ${when && this.#number(when)}`;
  }
}

/**
 * At step `n` the value is a number from `low + stride * n` to `high + stride * n`, wrapped to 32 bits. That is true
 * if `needs` are met, here and in all the ranges that it rests on.
 */
export interface SymbolicRange {
  readonly low: Affine;
  /** The very same object as `low`, if the value is known exactly. */
  readonly high: Affine;
  readonly stride: number;
  readonly needs?: readonly Precondition[];
  readonly restsOn?: readonly SymbolicRange[];
  /** A statement, and the simpler one that then does the same. */
  readonly simplifies?: readonly [Statement, Statement];
}

export const isIndexType = (type: Type): type is "i32" | "u32" => type === "i32" || type === "u32";

export function exactly(value: Affine | Operand | number, stride = 0): SymbolicRange {
  const form = typeof value === "object" && "terms" in value ? value : affine(value);
  return { low: form, high: form, stride };
}

/** It has one value throughout. */
export const isFixed = ({ low, high, stride }: SymbolicRange): boolean => low === high && stride === 0;

export const knownNumber = (range: SymbolicRange): number | undefined =>
  isFixed(range) ? constantOf(range.low) : undefined;

/** `a + factor * b` */
export function added(a: SymbolicRange, b: SymbolicRange, factor = 1): SymbolicRange | undefined {
  const [least, most] = factor < 0 ? [b.high, b.low] : [b.low, b.high];
  const low = sum(a.low, least, factor);
  const high = a.low === a.high && least === most ? low : sum(a.high, most, factor);
  const stride = a.stride + factor * b.stride;
  return isSmall(low) && isSmall(high) && Math.abs(stride) <= 2 ** 24
    ? { low, high, stride, restsOn: [a, b] }
    : undefined;
}

/** That `a + gap <= b`, for the exact numbers. */
export const atMost = (a: SymbolicRange, b: SymbolicRange, gap = 0, when?: Operand): Precondition => ({
  form: sum(sum(b.low, a.high, -1), -gap),
  stride: b.stride - a.stride,
  when,
});

/** That nothing has wrapped, so that the value is the exact number. */
export function fits(range: SymbolicRange, type: "i32" | "u32"): Precondition[] {
  const [least, most] = INTEGER_RANGES[type].map((limit) => exactly(Number(limit)));
  return [atMost(least, range), atMost(range, most)];
}

export const unless = (failure: Operand): Precondition => ({ form: affine(-1), stride: 0, when: failure });
