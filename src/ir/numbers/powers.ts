/**
 * Powers of whole numbers on a device without `f64`. One whose last digits can show is multiplied out, and is then a
 * whole number like any other. One that only ends in an `f32` is computed in that type, and so is what follows from it.
 *
 *     p = pow.f64 2, k; store.i32 p - 1   =>   require k >= 0; p = (k & 1 ? 2 : 1) * (k & 2 ? 4 : 1) * …
 */
import { mayBe, SAFE_INTEGER } from "../analysis/float-intervals.ts";
import { type Interval, magnitudeOf, Trait } from "../analysis/intervals.ts";
import { Liveness, mergesOf } from "../analysis/use-def.ts";
import type { Builder } from "../builder.ts";
import type { Compute, Operand, Statement, Variable } from "../nodes.ts";
import { COMPARISONS, type Operation } from "../operations.ts";
import { rewrite } from "../rewrite.ts";
import { constant } from "../types.ts";
import { forEachStatement, operandsOf } from "../walk.ts";
import { contentOf, type Representation, ROUNDINGS } from "./representation.ts";
import { failUnless } from "./whole-numbers.ts";

/** With this exponent, only the powers of 0, 1 and -1 stay within 2^53. */
const LARGEST_EXPONENT = 63;
const ARITHMETIC: ReadonlySet<Operation> = new Set(["add", "sub", "mul", "div", "pow"]);

const NEGATIVE_EXPONENT =
  ', but its result is used as a whole number, on a device without "f64". Write acc.f32(base) ** exponent for a fraction.';

const isDouble = ({ type }: Operand): boolean => type === "f64";
const isWhole = (interval: Interval): boolean => !mayBe(interval, Trait.fraction);

function powersIn(body: readonly Statement[]): Compute[] {
  const powers: Compute[] = [];
  forEachStatement(body, (one) => {
    if (one.kind === "compute" && one.operation === "pow" && isDouble(one.result)) powers.push(one);
  });
  return powers;
}

/** Which doubles are made from the powers, and which are used in some other way than by rounding them to `f32`. */
function flowOf(body: readonly Statement[], powers: readonly Compute[]): Record<"derived" | "precise", Set<Operand>> {
  const [readers, sources] = [new Liveness<Operand>(), new Liveness<Operand>()];
  const connect = (result: Operand, operands: readonly Operand[]): void => {
    for (const operand of operands) readers.feed(operand, [result]);
    sources.feed(result, operands);
  };
  // An `f32` holds these exactly, whatever the sign of the exponent.
  const ofTwo = new Set<Operand>(
    powers.flatMap(({ operands: [base], result }) => (base.kind === "constant" && base.value === 2 ? result : [])),
  );
  for (const [merged, values] of mergesOf(body)) if (isDouble(merged)) connect(merged, values);
  forEachStatement(body, (statement) => {
    const operands = operandsOf(statement).filter(isDouble);
    const content = "place" in statement ? contentOf(statement.place.memory) : undefined;
    if (content) {
      if (statement.kind === "load") connect(statement.result, [content]);
      else connect(content, operands);
      return;
    }
    if ("result" in statement && isDouble(statement.result)) connect(statement.result, operands);
    if (statement.kind === "checkIndex" || statement.kind === "print") sources.keep(operands);
    if (statement.kind !== "compute") return;
    const { operation, result } = statement;
    if (COMPARISONS.has(operation)) sources.keep(operands.filter((one) => !ofTwo.has(one)));
    else if (ROUNDINGS.has(operation) || operation === "rem" || !result.type.startsWith("f")) sources.keep(operands);
  });
  return { derived: readers.solve(powers.map(({ result }) => result)), precise: sources.solve() };
}

/** Ends the statements that stand for an operation with one that defines its result. */
function define(build: Builder, result: Variable, operation: Operation, ...operands: Operand[]): Operand[] {
  build.add([{ kind: "compute", site: build.site, result, operation, operands }]);
  return [result];
}

/** By repeated squaring. No square is made that the result does not contain, so only the result can overflow. */
function multiplyOut(build: Builder, { operands: [base, exponent], result }: Compute, range: Interval): Operand[] {
  if (range[0] < 0) {
    const isUnit = build.compute("eq", build.compute("abs", base), 1);
    const givesWhole = build.compute("or", build.compute("le", 0, exponent), isUnit);
    failUnless(build, givesWhole, "integer-overflow", "the exponent here is ", exponent, NEGATIVE_EXPONENT);
  }
  const size = build.compute("min", build.compute("abs", exponent), LARGEST_EXPONENT);
  const [bits, low] = [size, exponent].map((one) => build.cast("wrap", "i32", one));
  const has = (word: Operand, bit: number): Operand => build.compute("ne", build.compute("and", word, bit), 0);
  const one = constant("f64", 1);
  let product: Operand = build.compute("select", has(low, 1), base, one);
  let square = base;
  for (let bit = 2; bit <= Math.min(magnitudeOf(range), LARGEST_EXPONENT); bit *= 2) {
    const root = build.compute("select", build.compute("le", bit, bits), square, one);
    square = build.compute("mul", root, root);
    product = build.compute("mul", product, build.compute("select", has(bits, bit), square, one));
  }
  return define(build, result, "mul", product, one);
}

function roundDerived(body: readonly Statement[], derived: Set<Operand>, numbers: Representation): Statement[] {
  const rounded = new Set<Operand>();
  forEachStatement(body, (one) => {
    if (one.kind !== "compute" || !ARITHMETIC.has(one.operation) || !derived.has(one.result)) return;
    // Any other fraction is an `f64` that the user has asked for, which the device must refuse.
    const intervals = numbers.operandsAt(one);
    if (one.operands.every((operand, n) => derived.has(operand) || isWhole(intervals[n]))) rounded.add(one.result);
  });
  return rewrite(body, (one, build) => {
    if (one.kind !== "compute" || !rounded.has(one.result)) return undefined;
    const operands = one.operands.map((operand) => build.cast("convert", "f32", operand));
    return define(build, one.result, "convert", build.compute(one.operation, ...operands));
  });
}

/** Gives the same body if it has no such power. */
export function settlePowers(
  body: readonly Statement[],
  represent: (body: readonly Statement[]) => Representation,
): readonly Statement[] {
  const powers = powersIn(body);
  if (powers.length === 0) return body;
  const numbers = represent(body);
  const { allowsSingle } = numbers.rules;
  const { derived, precise } = flowOf(body, powers);
  const exponents = new Map<Operand, Interval>();
  for (const power of powers) {
    const [base, exponent] = numbers.operandsAt(power);
    if (!isWhole(base) || !isWhole(exponent) || (exponent[0] < 0 && exponent[1] <= 0)) continue;
    const surelyFits = exponent[0] >= 0 && magnitudeOf(base) ** exponent[1] <= SAFE_INTEGER;
    if (surelyFits || precise.has(power.result) || !allowsSingle) exponents.set(power.result, exponent);
  }
  if (exponents.size === 0) return allowsSingle ? roundDerived(body, derived, numbers) : body;
  const multiplied = rewrite(body, (one, build) =>
    one.kind === "compute" && exponents.has(one.result)
      ? multiplyOut(build, one, exponents.get(one.result)!)
      : undefined,
  );
  // A power of a power is known to be whole only now.
  return settlePowers(multiplied, represent);
}
