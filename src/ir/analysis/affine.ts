// Affine forms: an integer as a constant plus constant multiples of other values, such as `4 * i + j - 1`.
// The other values are atoms of any kind, so this serves the front end, the IR and the vector IR alike.

import type { Constant, Operand, Type } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { bitsOf, isInteger } from "../types.ts";
import { computationOf, type Definitions } from "./use-def.ts";

export interface Affine<Atom = Operand> {
  /** The coefficient of each atom, which is never 0. */
  readonly terms: ReadonlyMap<Atom, number>;
  readonly offset: number;
}

/** A variable or a register, or a constant. */
type Value = { readonly kind: "variable" | "register"; readonly type: Type } | Constant;

const NO_TERMS: ReadonlyMap<never, number> = new Map<never, number>();

/** A number, or a value taken as it is. */
export function affine(value: Operand | number): Affine;
export function affine<Atom extends Value>(value: Atom | number): Affine<Atom>;
export function affine(value: Value | number): Affine<Value> {
  if (typeof value === "number") return { terms: NO_TERMS, offset: value };
  return value.kind === "constant" ? affine(Number(value.value)) : { terms: new Map([[value, 1]]), offset: 0 };
}

/** `a + factor * b` */
export function sum<Atom>(a: Affine<Atom>, b: Affine<Atom> | number, factor = 1): Affine<Atom> {
  const offset = a.offset + factor * (typeof b === "number" ? b : b.offset);
  if (typeof b === "number" || b.terms.size === 0) return { terms: a.terms, offset };
  if (a.terms.size === 0 && factor === 1) return { terms: b.terms, offset };
  const terms = new Map(a.terms);
  for (const [atom, count] of b.terms) {
    const total = (terms.get(atom) ?? 0) + factor * count;
    if (total === 0) terms.delete(atom);
    else terms.set(atom, total);
  }
  return { terms, offset };
}

/** The form's value, if it has no terms. */
export const constantOf = <Atom>({ terms, offset }: Affine<Atom>): number | undefined =>
  terms.size === 0 ? offset : undefined;

/** `a - b`, if that is a constant. */
export function distance<Atom>(a: Affine<Atom>, b: Affine<Atom>): number | undefined {
  if (a.terms.size !== b.terms.size) return undefined;
  if (a.terms !== b.terms) for (const [atom, count] of a.terms) if (b.terms.get(atom) !== count) return undefined;
  return a.offset - b.offset;
}

/** Equal for forms that differ only in their offsets. */
export function keyOfTerms<Atom>({ terms }: Affine<Atom>, number: (atom: Atom) => number): string {
  const keys: string[] = [];
  for (const [atom, count] of terms) keys.push(`${count}*${number(atom)}`);
  return keys.sort().join();
}

/** Whether sums of a few such forms are exact, both as JavaScript numbers and in 64 bits. */
export function isSmall<Atom>({ terms, offset }: Affine<Atom>): boolean {
  let weight = 0;
  for (const count of terms.values()) weight += Math.abs(count);
  return Math.abs(offset) <= 2 ** 40 && weight <= 2 ** 24;
}

/**
 * If an integer operation is linear, the factor by which each operand enters its result, before that wraps.
 * `known` has the operands that are constants. One that only scales another has a factor of 0.
 */
export function coefficientsOf(
  operation: Operation,
  [a, b]: readonly (number | undefined)[],
  bits: 32 | 64 = 32,
): readonly number[] | undefined {
  switch (operation) {
    case "convert":
    case "wrap":
      return [1];
    case "neg":
      return [-1];
    case "add":
      return [1, 1];
    case "sub":
      return [1, -1];
    case "mul":
      return b !== undefined ? [b, 0] : a !== undefined ? [0, a] : undefined;
    case "shl":
      return b === undefined ? undefined : [2 ** (b & (bits - 1)), 0];
    default:
      return undefined;
  }
}

export interface Computation<Atom> {
  readonly operation: Operation;
  readonly operands: readonly Atom[];
}

/** Past these a value is an atom, which keeps the time linear and the stack short. */
const MOST_TERMS = 16;
const MOST_DEPTH = 200;
/** Two forms with the same terms are then less than 2^31 apart, so no wrap can hide their distance. */
const MOST_OFFSET = 2 ** 30;

/**
 * Gives the form of any integer. It looks into the operations on integers that `computationOf` gives, and all else is
 * an atom. A form equals its value if none of those operations wraps, and else in the bits that they all keep.
 */
export function affineForms<Atom extends Value>(
  computationOf: (value: Atom) => Computation<Atom> | undefined,
  isWhole: (type: Type) => boolean = isInteger,
): (value: Atom) => Affine<Atom> {
  const forms = new Map<Atom, Affine<Atom>>();
  function expand(value: Atom, depth: number): Affine<Atom> | undefined {
    const computation = depth < MOST_DEPTH ? computationOf(value) : undefined;
    if (!computation?.operands.every(({ type }) => isWhole(type))) return undefined;
    const parts = computation.operands.map((operand) => formOf(operand, depth + 1));
    const factors = coefficientsOf(computation.operation, parts.map(constantOf), bitsOf(value.type));
    if (!factors || !parts.every(isSmall)) return undefined;
    const form = parts.reduce((total, part, n) => sum(total, part, factors[n]), affine<Atom>(0));
    return form.terms.size <= MOST_TERMS && Math.abs(form.offset) < MOST_OFFSET && isSmall(form) ? form : undefined;
  }
  function formOf(value: Atom, depth: number): Affine<Atom> {
    if (value.kind === "constant") return affine<Atom>(value);
    let form = forms.get(value);
    if (!form) {
      form = expand(value, depth) ?? affine(value);
      forms.set(value, form);
    }
    return form;
  }
  return (value) => formOf(value, 0);
}

/** Forms over the variables of the IR, which equal their values modulo 2^32. `Ranges` has forms that are exact. */
export const wrappingFormsOf = (definitions: Definitions): ((operand: Operand) => Affine) =>
  affineForms((operand) => computationOf(operand, definitions));
