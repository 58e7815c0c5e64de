// What the kernels import: constants, a table, plain functions, a helper and a default export.
import { type Acc, helper } from "warpweft";

export const TILE = 16;
export const WEIGHTS = [1, 4, 6, 4, 1];
export const LIMITS = { low: -900, high: 1e3 };

export enum Parity {
  Even,
  Odd,
}

export function square(value: number): number {
  return value * value;
}

export const same = (value: number): number => value;

export const clamped = helper((value: number) => Math.min(Math.max(value, LIMITS.low), LIMITS.high), {
  uses: () => ({ LIMITS }),
});

export default function meet(acc: Acc): void {
  acc.syncBlock();
}

export function digitsIn(value: number): number {
  let digits: number = value < 0 ? 1 : 0;

  // A loop, as SWC folds a constant into its one use, and its map then gives several lines for that place.
  while (digits < value && /\d+/.test("1")) digits++; // line: imported
  return digits;
}
