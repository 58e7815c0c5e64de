// What project/src/program.ts must find, in plain JavaScript.
import { expect } from "vitest";

export const NUMBERS = Array.from({ length: 96 }, (_, i) => ((i * i * 7919 + 13 * i) % 1999) - 999);

const clamp = (value) => Math.min(Math.max(value, -900), 1000);

function sampleOf(number) {
  const path = [Math.abs(number) + 1];
  for (let last = path[0]; last !== 1; path.push(last)) last = last % 2 ? 3 * last + 1 : last / 2;
  const x = number / 1000;
  return {
    steps: path.slice(1).filter((value) => value > 100).length,
    peak: Math.max(...path),
    wave: expect.closeTo(Math.sin(3.5 * x) + Math.log(2 + x) + (2 + x) ** x + Math.atan2(x, 2), 12),
    bell: expect.closeTo(Math.exp(-x * x), 6),
  };
}

const sum = (values) => values.reduce((a, b) => a + b, 0);
const inRing = (i, step) => NUMBERS[i - (i % 16) + ((i + step) % 16)];
const blurred = NUMBERS.map((_, i) =>
  clamp((sum([1, 4, 6, 4, 1].map((weight, tap) => weight * inRing(i, tap))) / 16) | 0),
);

export const RESULTS = {
  blurred,
  total: sum(blurred.map((value) => value * value)),
  samples: NUMBERS.map(sampleOf),
  slopes: NUMBERS.map((_, i) => clamp(NUMBERS[(i + 1) % NUMBERS.length] - NUMBERS.at(i - 1))),
  sums: NUMBERS.map((_, i) => sum(NUMBERS.slice(0, i + 1))),
  counts: [-1000, -500, 0, 500].map((low) => NUMBERS.filter((value) => value >= low && value < low + 500).length),
  sorted: NUMBERS.toSorted((a, b) => a - b),
  odd: NUMBERS.filter((value) => value % 2 !== 0),
  largestSquare: Math.max(...NUMBERS.map((value) => value * value)),
};
