// What the kernels of the numeric library share: arrays in registers, stacks of matrices, and a block's tasks.
import type { Acc } from "../../language/index.ts";

/** A view of rank 2 or more, of which the last two dimensions are a matrix. */
export interface Stack<V = number> {
  readonly shape: readonly number[];
  select(axis: number, index: number): Stack<V>;
}

export interface Matrix<V = number> {
  readonly [row: number]: { [column: number]: V };
  readonly shape: readonly [rows: number, columns: number];
  transposed(): Matrix<V>;
}

const DIGITS = [0, 1, 2, 3, 4, 5, 6, 7];

/** Visits each number below a count of up to 64 as a literal, so that the arrays which it indexes stay in registers. */
export function repeat(count: number, visit: (n: number) => void): void {
  for (const high of DIGITS) {
    for (const low of DIGITS) {
      if (8 * high + low >= count) return;
      visit(8 * high + low);
    }
  }
}

export function tabulate<V>(count: number, make: (n: number) => V): V[] {
  let items: V[] = [];
  repeat(count, (n) => {
    items = [...items, make(n)];
  });
  return items;
}

export function quotient(dividend: number, divisor: number): number {
  return (dividend / divisor) | 0;
}

/** The matrix with this number, counted in row-major order. */
export function matrixOf<V>(stack: Stack<V>, n: number): Matrix<V> {
  let part = stack;
  let rest = n;
  for (const axis of [5, 4, 3, 2, 1, 0]) {
    if (axis >= stack.shape.length - 2) continue;
    part = part.select(axis, axis === 0 ? rest : (rest % stack.shape[axis]) | 0);
    rest = quotient(rest, stack.shape[axis]);
  }
  return part as unknown as Matrix<V>;
}

/** Each block takes `share` tasks that follow each other. */
export interface Tasks {
  readonly count: number;
  readonly share: number;
}

export function eachTask(acc: Acc, { count, share }: Tasks, visit: (task: number) => void): void {
  const first = Math.imul(acc.blockIdx.x, share);
  const own = Math.min(share, (count - first) | 0);
  for (let n = 0; n < own; n++) visit((first + n) | 0);
}

/** Each lane has one column of a square, and gets one row of it. */
export function transposeInWarp({ warp }: Acc, column: readonly number[]): number[] {
  let values = [...column];
  for (const bit of [1, 2, 4, 8, 16, 32]) {
    if (bit >= column.length) continue;
    const isLow = (warp.lane & bit) === 0;
    values = tabulate(column.length, (n) => {
      const [own, other] = [values[n], warp.shflXor(values[n ^ bit], bit)];
      if ((n & bit) === 0) return isLow ? own : other;
      return isLow ? other : own;
    });
  }
  return values;
}
