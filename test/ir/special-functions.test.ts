import { Decimal } from "decimal.js";
import { describe, expect, test } from "vitest";
import { erf, fma, remainder, roundHalfAway } from "../../src/ir/special-functions.ts";
import { type FloatType, operandsFor } from "../support/math-cases.ts";
import { errorFrom, REFERENCES, toReal } from "../support/math-reference.ts";

const { NaN: NAN, POSITIVE_INFINITY: INFINITY, MAX_VALUE, MIN_VALUE, EPSILON } = Number;

/** Enough digits for any sum of products of doubles. */
const Exact = Decimal.clone({ precision: 4000, modulo: Decimal.ROUND_HALF_EVEN });

function exactly(x: number): Decimal {
  let halvings = 0n;
  let whole = x;
  for (; !Number.isInteger(whole); halvings++) whole *= 2;
  return new Exact(`${BigInt(whole) * 5n ** halvings}e-${halvings}`);
}

/** Reading decimal text rounds correctly to `f64`. Only a false tie can spoil the further step to `f32`. */
function nearest(exact: Decimal, type: FloatType): number {
  const double = Number(exact.toString());
  if (type === "f64") return double;
  return Math.fround(double + exact.comparedTo(exactly(double)) * Math.abs(double) * EPSILON);
}

const isPlain = (x: number) => x !== 0 && Number.isFinite(x);

describe("fma", () => {
  test.each<FloatType>(["f32", "f64"])("rounds the exact result once in %s", (type) => {
    for (const [a, b, c] of operandsFor("fma", type, 1200).filter((operands) => operands.every(isPlain))) {
      const expected = nearest(exactly(a).times(exactly(b)).plus(exactly(c)), type);
      expect(fma(a, b, c, type), `fma(${a}, ${b}, ${c})`).toBe(expected);
    }
  });

  test("does not round an f32 result through f64", () => {
    expect(fma(1 + 2 ** -12, 1 + 2 ** -12, 2 ** -100, "f32")).toBe(1 + 2 ** -11 + 2 ** -23);
    expect(fma(1 + 2 ** -12, 1 + 2 ** -12, 0, "f32")).toBe(1 + 2 ** -11);
  });

  test.each([
    [0, INFINITY, 1, NAN],
    [INFINITY, 1, -INFINITY, NAN],
    [MAX_VALUE, MAX_VALUE, -INFINITY, -INFINITY],
    [MAX_VALUE, 2, -MAX_VALUE, MAX_VALUE],
    [-0, 1, -0, -0],
    [-0, 1, 0, 0],
    [-1, 1, 1, 0],
    [-MIN_VALUE, MIN_VALUE, 0, -0],
  ])("of %d, %d and %d is %d", (a, b, c, expected) => {
    expect(fma(a, b, c, "f64")).toBe(expected);
  });
});

describe("remainder", () => {
  test("is exact", () => {
    for (const [a, b] of operandsFor("remainder", "f64", 600).filter((operands) => operands.every(isPlain))) {
      const expected = nearest(exactly(a).mod(exactly(b)), "f64") || Math.sign(a) * 0;
      expect(remainder(a, b), `remainder(${a}, ${b})`).toBe(expected);
    }
  });

  test.each([
    [5, 2, 1],
    [7, 2, -1],
    [-0, 3, -0],
    [1, 0, NAN],
    [INFINITY, 1, NAN],
    [NAN, 1, NAN],
    [-MAX_VALUE, INFINITY, -MAX_VALUE],
  ])("of %d by %d is %d", (a, b, expected) => {
    expect(remainder(a, b)).toBe(expected);
  });
});

describe("erf", () => {
  test("is within 1.25 ULP", () => {
    const inputs = operandsFor("erf", "f64", 1200).flat().filter(isPlain);
    expect(Math.max(...inputs.map((x) => errorFrom(REFERENCES.erf(toReal(x), toReal(0)), erf(x))))).toBeLessThan(1.25);
  });

  test("has the known values", () => {
    expect([0, -0, INFINITY, -INFINITY, NAN].map(erf)).toEqual([0, -0, 1, -1, NAN]);
    expect(erf(1)).toBeCloseTo(0.8427007929497149, 15);
  });
});

test("roundHalfAway rounds ties away from zero, and nothing else", () => {
  const inputs = [0.5, -0.5, 2.5, -2.5, 0.5 - EPSILON / 4, -0.25, 2 ** 52 + 1];
  expect(inputs.map(roundHalfAway)).toEqual([1, -1, 3, -3, 0, -0, 2 ** 52 + 1]);
});
