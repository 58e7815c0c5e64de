// The derivative of each operation. It is a column of `OPERATIONS`, kept here so that only its users load it.
import type { Builder, Term } from "../builder.ts";
import type { Operand } from "../nodes.ts";
import type { Operation } from "../operations.ts";
import { constant } from "../types.ts";

/** One execution of an operation, `y = f(a, b, c)`, and the loss's derivative `g` by its result. */
export interface Point {
  readonly of: Builder["compute"];
  readonly a: Operand;
  readonly b: Operand;
  readonly y: Operand;
  readonly g: Operand;
}

/** What the operation adds to the loss's derivative by one operand. */
type Partial = (point: Point) => Operand;

const either = ({ of, g }: Point, condition: Operand, first: Term, second: Term): Operand => {
  const [a, b] = [first, second].map((term) => (typeof term === "object" ? term : constant(g.type, term)));
  return of("select", condition, a, b);
};

const isTame = (factor: Operand): boolean =>
  factor.kind === "constant" && Number.isFinite(factor.value) && factor.value !== 0;

/**
 * A derivative of zero stays zero whatever it meets, so that a value which the loss does not use adds no NaN. With the
 * term in the first arm, a processor that has masks needs no instruction for the choice.
 */
const unlessUnused = (point: Point, term: Operand): Operand =>
  isTame(point.g) ? term : either(point, point.of("ne", point.g, 0), term, 0);

const scaled =
  (operation: "mul" | "div") =>
  (factor: Partial): Partial =>
  (point) => {
    const by = factor(point);
    const product = point.of(operation, point.g, by);
    return isTame(by) ? product : unlessUnused(point, product);
  };

const [times, over] = [scaled("mul"), scaled("div")];

const same: Partial = ({ g }) => g;
const negated: Partial = ({ of, g }) => of("neg", g);
const squared = ({ of }: Point, x: Operand): Operand => of("mul", x, x);
const oneLessSquare = ({ of, a }: Point): Operand => of("mul", of("sub", 1, a), of("add", 1, a));

/** `g` with the sign of `x`, and 0 at 0. */
const bySign = (point: Point, x: Operand): Operand =>
  either(point, point.of("lt", x, 0), negated(point), either(point, point.of("eq", x, 0), 0, point.g));

/** For an operand of `min` or `max`, which loses if `lesser < greater`. Equal operands get half each. */
const unlessBelow = (point: Point, lesser: Operand, greater: Operand): Operand => {
  const { of, g } = point;
  const share = either(point, of("eq", lesser, greater), of("mul", g, 0.5), g);
  return either(point, of("lt", lesser, greater), 0, share);
};

/** Of a quotient, by its divisor. It shares its division with the part for the dividend. */
const byDenominator: Partial = (point) => {
  const { of, g, b, y } = point;
  return unlessUnused(point, of("mul", of("div", g, b), of("neg", y)));
};

/** Of a remainder, by its divisor: minus the whole quotient. */
const byDivisor = times(({ of, a, b, y }) => of("round", of("div", of("sub", y, a), b)));

const cosineTo = (side: "a" | "b"): Partial =>
  times((point) => either(point, point.of("eq", point.y, 0), 0, point.of("div", point[side], point.y)));

function overSquaredLength({ of, a, b }: Point, x: Operand): Operand {
  const length = of("hypot", a, b);
  return of("div", of("div", x, length), length);
}

/** Of a product whose operands are one value. It is one term in place of two. */
export const OF_SQUARE = [times(({ of, a }) => of("add", a, a))];

/** For each operand its part, or nothing where the result does not follow it smoothly or at all. */
export const DERIVATIVES: Readonly<Record<Operation, readonly (Partial | undefined)[]>> = {
  add: [same, same],
  sub: [same, negated],
  mul: [times(({ b }) => b), times(({ a }) => a)],
  div: [over(({ b }) => b), byDenominator],
  rem: [same, byDivisor],
  neg: [negated],
  abs: [(point) => bySign(point, point.a)],
  min: [(point) => unlessBelow(point, point.b, point.a), (point) => unlessBelow(point, point.a, point.b)],
  max: [(point) => unlessBelow(point, point.a, point.b), (point) => unlessBelow(point, point.b, point.a)],

  and: [],
  or: [],
  xor: [],
  not: [],
  shl: [],
  shr: [],
  popcount: [],
  clz: [],
  ffs: [],

  eq: [],
  ne: [],
  lt: [],
  le: [],
  select: [undefined, (point) => either(point, point.a, point.g, 0), (point) => either(point, point.a, 0, point.g)],

  convert: [same],
  wrap: [],
  saturate: [],
  // From a float to a float it changes nothing. Any other is refused.
  bitcast: [same],

  floor: [],
  ceil: [],
  trunc: [],
  round: [],
  roundHalfEven: [],
  roundHalfAway: [],
  copysign: [(point) => bySign(point, point.of("copysign", point.a, point.of("mul", point.a, point.y)))],
  fma: [times(({ b }) => b), times(({ a }) => a), same],
  remainder: [same, byDivisor],
  // The division need not wait for `g`.
  sqrt: [times(({ of, y }) => of("div", 0.5, y))],
  rsqrt: [times((point) => point.of("mul", point.of("mul", point.y, -0.5), squared(point, point.y)))],
  cbrt: [over((point) => point.of("mul", squared(point, point.y), 3))],
  hypot: [cosineTo("a"), cosineTo("b")],
  pow: [
    times((point) => {
      const { of, a, b } = point;
      return either(point, of("eq", b, 0), 0, of("mul", b, of("pow", a, of("sub", b, 1))));
    }),
    times((point) => either(point, point.of("eq", point.y, 0), 0, point.of("mul", point.y, point.of("log", point.a)))),
  ],
  exp: [times(({ y }) => y)],
  expm1: [times(({ of, a }) => of("exp", a))],
  log: [over(({ a }) => a)],
  log1p: [over(({ of, a }) => of("add", a, 1))],
  log2: [over(({ of, a }) => of("mul", a, Math.LN2))],
  log10: [over(({ of, a }) => of("mul", a, Math.LN10))],
  sin: [times(({ of, a }) => of("cos", a))],
  cos: [times(({ of, a }) => of("neg", of("sin", a)))],
  tan: [times((point) => point.of("add", squared(point, point.y), 1))],
  asin: [over((point) => point.of("sqrt", oneLessSquare(point)))],
  acos: [over((point) => point.of("neg", point.of("sqrt", oneLessSquare(point))))],
  atan: [over((point) => point.of("add", squared(point, point.a), 1))],
  atan2: [
    times((point) => overSquaredLength(point, point.b)),
    times((point) => overSquaredLength(point, point.of("neg", point.a))),
  ],
  sinh: [times(({ of, a }) => of("cosh", a))],
  cosh: [times(({ of, a }) => of("sinh", a))],
  tanh: [times((point) => oneLessSquare({ ...point, a: point.y }))],
  asinh: [over(({ of, a }) => of("hypot", a, 1))],
  acosh: [over(({ of, a }) => of("mul", of("sqrt", of("sub", a, 1)), of("sqrt", of("add", a, 1))))],
  atanh: [over(oneLessSquare)],
  erf: [
    times((point) =>
      point.of("mul", point.of("exp", point.of("neg", squared(point, point.a))), 2 / Math.sqrt(Math.PI)),
    ),
  ],
};
