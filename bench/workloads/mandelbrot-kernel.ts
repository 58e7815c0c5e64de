import { kernel, view } from "warpweft";

export function escapeTime(cr: number, ci: number, limit: number): number {
  let re = 0;
  let im = 0;
  let count = 0;
  while (count < limit && re * re + im * im <= 4) {
    const next = re * re - im * im + cr;
    im = 2 * re * im + ci;
    re = next;
    count++;
  }
  return count;
}

export const draw = kernel(
  [view("i32", 2), "i32", "f32", "f32", "f32"],
  (acc, counts, limit, left, top, step) => {
    for (const [y, x] of acc.elements(counts.shape)) counts[y][x] = escapeTime(left + x * step, top + y * step, limit);
  },
  { name: "mandelbrot", uses: () => ({ escapeTime }) },
);
