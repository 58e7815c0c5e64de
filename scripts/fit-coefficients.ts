// Derives the prelude's polynomials and constants, and prints the error of each fit.
// Run: npx tsx scripts/fit-coefficients.ts && npx biome format --write src/prelude/coefficients.ts
import { writeFileSync } from "node:fs";
import { Decimal } from "decimal.js";

const Real = Decimal.clone({ precision: 70 });
const ONE = new Real(1);
const PI = Real.acos(-1);
const LN2 = Real.ln(2);

const NODES = 120;
const REWEIGHTINGS = 20;

interface Problem {
  readonly from: number;
  readonly to: number;
  /** The value that the polynomial should have at `x`, and how much a unit of error there changes the final result. */
  readonly at: (x: Decimal) => readonly [value: Decimal, weight: Decimal];
}

type Round = (x: Decimal) => number;

const sum = (terms: readonly Decimal[]): Decimal => terms.reduce((a, b) => a.plus(b), new Real(0));

const horner = (coefficients: readonly Decimal.Value[], x: Decimal): Decimal =>
  coefficients.reduceRight<Decimal>((total, coefficient) => total.times(x).plus(coefficient), new Real(0));

/** The value of a double with no detour through its shortest decimal form. */
const exactly = (x: number): Decimal => new Real(x.toPrecision(70));

/** Gaussian elimination on an augmented, positive definite matrix. */
function solve(rows: Decimal[][]): Decimal[] {
  for (const [i] of rows.entries()) {
    const pivot = rows[i].map((entry) => entry.div(rows[i][i]));
    for (const [j, row] of rows.entries()) {
      rows[j] = j === i ? pivot : row.map((entry, k) => entry.minus(pivot[k].times(row[i])));
    }
  }
  return rows.map((row) => row[rows.length]);
}

/**
 * A near-minimax polynomial, lowest power first, by Lawson's reweighted least squares on Chebyshev nodes.
 * Coefficients are rounded one at a time, so that the later ones make up for the rounding of the earlier.
 */
function fit(name: string, { from, to, at }: Problem, count: number, round: Round): number[] {
  const nodes = Array.from({ length: NODES }, (_, i) => {
    const x = PI.times(i + 0.5)
      .div(NODES)
      .cos()
      .plus(1)
      .div(2)
      .times(to - from)
      .plus(from);
    const [value, weight] = at(x);
    const powers = Array.from({ length: 2 * count }, (_, n) => x.pow(n));
    return { x, value, weight, powers, emphasis: weight.pow(2) };
  });
  const errors = (coefficients: readonly Decimal[]): Decimal[] =>
    nodes.map(({ x, value, weight }) => horner(coefficients, x).minus(value).times(weight).abs());
  const leastSquares = (fixed: readonly Decimal[]): Decimal[] => {
    const moments = nodes[0].powers.map((_, n) => sum(nodes.map((node) => node.emphasis.times(node.powers[n]))));
    const rests = nodes.map((node) => node.value.minus(horner(fixed, node.x)).times(node.emphasis));
    const free = Array.from({ length: count - fixed.length }, (_, i) => fixed.length + i);
    const rightSide = (n: number): Decimal => sum(nodes.map((node, i) => rests[i].times(node.powers[n])));
    return [...fixed, ...solve(free.map((n) => [...free.map((k) => moments[n + k]), rightSide(n)]))];
  };

  for (let turn = 0; turn < REWEIGHTINGS; turn++) {
    for (const [i, error] of errors(leastSquares([])).entries()) nodes[i].emphasis = nodes[i].emphasis.times(error);
  }
  const rounded: Decimal[] = [];
  while (rounded.length < count) rounded.push(exactly(round(leastSquares(rounded)[rounded.length])));
  const worst = Math.log2(Real.max(...errors(rounded)).toNumber());
  console.log(`${name}: ${count} coefficients, error 2^${worst.toFixed(1)}`);
  return rounded.map((coefficient) => coefficient.toNumber());
}

function erf(x: Decimal): Decimal {
  let total = x;
  for (let n = 1, term = x; term.gt(total.times(1e-68)); n++) {
    term = term
      .times(x)
      .times(x)
      .times(2)
      .div(2 * n + 1);
    total = total.plus(term);
  }
  return total.times(x.pow(2).neg().exp()).times(2).div(PI.sqrt());
}

/** `P` in `f(x) = head(x) + x ** power * P(x)`, for the least relative error in `f`. */
const tail = (from: number, to: number, power: number, f: (x: Decimal) => Decimal, head: number[]): Problem => ({
  from,
  to,
  at: (x) => [f(x).minus(horner(head, x)).div(x.pow(power)), x.pow(power).div(f(x)).abs()],
});

/** `P` in `f(x) = x + x ** 3 * P(x * x)`, for `x` up to `limit`. */
const odd = (limit: number, f: (x: Decimal) => Decimal): Problem =>
  tail(0, limit ** 2, 1, (square) => f(square.sqrt()).div(square.sqrt()), [1]);

const EXP_LIMIT = 0.3467;
const ANGLE_LIMIT = 0.795;
const [LOG_FROM, LOG_TO] = [Math.SQRT1_2 - 1, Math.SQRT2 - 1];
const LOG_RATIO_LIMIT = 0.1716;

const exp = tail(-EXP_LIMIT, EXP_LIMIT, 2, (x) => x.exp(), [1, 1]);
const expm1 = tail(-EXP_LIMIT, EXP_LIMIT, 2, (x) => x.exp().minus(1), [0, 1]);
const atanh = odd(LOG_RATIO_LIMIT, (x) => x.atanh());
const sin = odd(ANGLE_LIMIT, (x) => x.sin());
const cos = tail(0, ANGLE_LIMIT ** 2, 1, (square) => square.sqrt().cos(), [1]);
const asin = odd(0.5, (x) => x.asin());
const atan = odd(0.5, (x) => x.atan());
const cbrt = tail(LOG_FROM, LOG_TO, 0, (x) => x.plus(1).cbrt(), []);
const erfNear = tail(0, 1, 0, (square) => erf(square.sqrt()).div(square.sqrt()), [1]);

/** `P` in `erf(1 + x) = 1 - P(x) ** 4`. */
const erfFar = (limit: number): Problem => ({
  from: 0,
  to: limit - 1,
  at(x) {
    const root = ONE.minus(erf(x.plus(1)))
      .sqrt()
      .sqrt();
    return [root, root.pow(3).times(4)];
  },
});

/** `P` in `atanh(x) = x + x ** 3 / 3 + x ** 5 * P(x * x)`. */
const atanhAfterCube: Problem = {
  ...atanh,
  at: (square) => [atanh.at(square)[0].minus(ONE.div(3)).div(square), square.pow(2)],
};

const toF32: Round = (x) => Math.fround(x.toNumber());
const toF64: Round = (x) => x.toNumber();

/** Parts that add up to `x`: the leading ones cut off below each of these powers of two, and then the rounded rest. */
function parts(x: Decimal, lowestBits: readonly number[], round: Round, mode: Decimal.Rounding): number[] {
  if (lowestBits.length === 0) return [round(x)];
  const head = x.toNearest(Real.pow(2, lowestBits[0]), mode);
  return [head.toNumber(), ...parts(x.minus(head), lowestBits.slice(1), round, mode)];
}

/** The rest is positive, so that an infinite multiple of both parts is not NaN. */
const headAndRest = (x: Decimal, lowestBit: number, round: Round): number[] =>
  parts(x, [lowestBit], round, Real.ROUND_DOWN);

const fullParts = (x: Decimal, count: number, round: Round): number[] =>
  count === 0 ? [] : [round(x), ...fullParts(x.minus(exactly(round(x))), count - 1, round)];

function coefficientsOf(type: "f32" | "f64"): Record<string, number[]> {
  const pick = <T>(narrow: T, wide: T): T => (type === "f32" ? narrow : wide);
  const round = pick(toF32, toF64);
  const problems: Record<string, [Problem, count: number, Round?]> = {
    exp: [exp, pick(5, 10)],
    expm1: [expm1, pick(5, 11)],
    log: pick([tail(LOG_FROM, LOG_TO, 2, (x) => x.plus(1).ln(), [0, 1]), 9], [atanh, 7]),
    powLog: pick([atanh, 4, toF64], [atanhAfterCube, 8]),
    powExp: pick(
      [tail(-0.5, 0.5, 1, (x) => x.times(LN2).exp(), [1]), 7, toF64],
      [tail(-EXP_LIMIT, EXP_LIMIT, 3, (x) => x.exp(), [1, 1, 0.5]), 11],
    ),
    sin: [sin, pick(3, 6)],
    cos: [cos, pick(4, 7)],
    asin: [asin, pick(5, 12)],
    atan: [atan, pick(5, 12)],
    cbrt: [cbrt, pick(4, 8)],
    erfNear: [erfNear, pick(7, 12)],
    erfFar: [erfFar(pick(4, 6)), pick(9, 21)],
  };
  const polynomials = Object.entries(problems).map(([name, [problem, count, ownRound]]) => [
    name,
    fit(`${type} ${name}`, problem, count, ownRound ?? round),
  ]);
  return {
    ...Object.fromEntries(polynomials),
    ln2: headAndRest(LN2, pick(-15, -42), round),
    log10Of2: headAndRest(Real.log10(2), pick(-16, -43), round),
    log2OfE: fullParts(ONE.div(LN2), 2, round),
    log10OfE: fullParts(ONE.div(Real.ln(10)), 2, round),
    quarterPi: headAndRest(PI.div(4), pick(-22, -51), round),
    halfPi: fullParts(PI.div(2), 3, round),
    halfPiShort: parts(PI.div(2), pick([-11, -24, -37], [-26, -53, -84]), round, Real.ROUND_HALF_EVEN),
  };
}

function digitsOfTwoOverPi(count: number): number[] {
  const Long = Decimal.clone({ precision: 8 * count });
  const whole = BigInt(
    Long.pow(2, 24 * count + 1)
      .div(Long.acos(-1))
      .floor()
      .toFixed(),
  );
  return Array.from({ length: count }, (_, i) => Number(BigInt.asUintN(24, whole >> BigInt(24 * (count - 1 - i)))));
}

const literal = (value: unknown): string => JSON.stringify(value).replaceAll('"', "");

writeFileSync(
  new URL("../src/prelude/coefficients.ts", import.meta.url),
  `// Written by scripts/fit-coefficients.ts, which says what each list approximates. Do not edit.
// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: the parts of a constant are rounded on purpose

/** Polynomials, lowest power first, and constants as sums of parts, largest first. */
export const COEFFICIENTS = ${literal({ f32: coefficientsOf("f32"), f64: coefficientsOf("f64") })};

/** The fraction 2 / pi in base 2 ** 24. */
export const TWO_OVER_PI_DIGITS = ${literal(digitsOfTwoOverPi(48))};
`,
);
