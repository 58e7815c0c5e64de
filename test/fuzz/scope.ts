// What the generator knows at one point of a kernel.
import type { Code } from "./code.ts";

/** The types of values. `small` is an `i32` below 2^10 in size, so that arithmetic on it needs no `| 0`. */
export const KINDS = ["small", "i32", "u32", "f32", "f64", "i64", "u64", "bool"] as const;
export type Kind = (typeof KINDS)[number];

export const isBig = (kind: string) => kind === "i64" || kind === "u64";

/** What a load from memory of this type gives. */
export const kindOf = (type: string): Kind =>
  type === "f16" ? "f32" : /^.8/.test(type) ? "small" : /^.16/.test(type) ? "i32" : (type as Kind);

export class Dice {
  private names = 0;
  readonly below: (limit: number) => number;

  /** For a device with no features: no `f64`, no 64-bit atomic, and no float that depends on the order of sums. */
  readonly modest: boolean;

  constructor(below: (limit: number) => number, modest = false) {
    this.below = below;
    this.modest = modest;
  }

  between(low: number, high: number) {
    return low + this.below(high - low + 1);
  }

  chance(percent: number) {
    return this.below(100) < percent;
  }

  pick<T>(items: readonly T[]): T {
    const item = items[this.below(items.length)];
    return this.modest && item === "f64" ? ("f32" as T) : item;
  }

  /** Calls one of the options, by weight. One whose weight is 0 or `false` is never chosen. */
  choose<T>(...options: [weight: number | false | undefined, make: () => T][]): T {
    let rest = this.below(options.reduce((total, [weight]) => total + (weight || 0), 0));
    return options.find(([weight]) => (rest -= weight || 0) < 0)![1]();
  }

  name(prefix: string) {
    return `${prefix}${this.names++}`;
  }
}

export interface Variable {
  readonly text: string;
  readonly kind: Kind;
  readonly mutable?: boolean;
}

/** A `small` value from 0 up to `limit`. */
export interface Coordinate {
  readonly text: string;
  readonly limit: number;
}

/** A view, table or array that this thread may read anywhere, and write anywhere if it is `private`. */
export interface Indexed {
  readonly name: string;
  readonly type: string;
  readonly shape: readonly number[];
  /** The text that follows the indices, such as a struct's field. */
  readonly field?: string;
  readonly isView?: boolean;
  /** An array literal converts nothing that is stored in it. */
  readonly private?: "local" | "literal";
  readonly isLiteral?: boolean;
}

/** An element of a view that is this thread's alone. */
export interface Cell {
  readonly text: string;
  readonly type: string;
}

export interface Callable {
  /** The call up to its first operand, such as `h(acc, `. */
  readonly opening: string;
  readonly parameters: readonly Kind[];
  readonly result: Kind;
}

/** What holds for the whole kernel. */
export interface Setting {
  readonly dice: Dice;
  /** Keeps to what plain JavaScript computes alike, one thread after the other. */
  readonly plain: boolean;
  readonly float: "f32" | "f64";
  readonly warpSize: number;
  readonly blockSize: number;
  /** How many more statements to write, and how many indices that may be out of bounds. */
  readonly budget: { statements: number; risks: number };
}

export interface Scope extends Setting {
  readonly variables: readonly Variable[];
  readonly coordinates: readonly Coordinate[];
  /** `small` values that the whole block shares. */
  readonly uniforms: readonly string[];
  readonly arrays: readonly Indexed[];
  readonly cells: readonly Cell[];
  readonly functions: readonly Callable[];
  /** Views for atomics, each with the one operation that it takes, so that order cannot matter. */
  readonly counters: readonly (Indexed & { readonly operation: string })[];
  /** `i32` variables that may only be added to. */
  readonly totals: readonly string[];
  /** The ways to leave that any thread may take by itself. */
  readonly exits: readonly ((scope: Scope) => Code)[];
  readonly warps: boolean;
  readonly depth: number;
}

export const emptyScope = (setting: Setting): Scope => ({
  ...setting,
  variables: [],
  coordinates: [],
  uniforms: [],
  arrays: [],
  cells: [],
  functions: [],
  counters: [],
  totals: [],
  exits: [],
  warps: false,
  depth: 0,
});

type Lists = Pick<
  Scope,
  "variables" | "coordinates" | "uniforms" | "arrays" | "cells" | "functions" | "totals" | "exits"
>;

export const extended = (scope: Scope, more: Partial<Lists>): Scope => ({
  ...scope,
  ...Object.fromEntries(Object.entries(more).map(([key, items]) => [key, [...scope[key], ...items]])),
});
