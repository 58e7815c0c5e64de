/**
 * Sizes that a kernel works out from its arguments. No range shows that they are whole, but each launch can tell.
 *
 *     n = x.length / rows; x[i * n + k]   =>   n = (x.length / rows) | 0; …   for launches in which that changes nothing
 */
import type { Interval } from "../analysis/intervals.ts";
import { computationOf, type Definitions, definitionsOf, mergesOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { memoised } from "../maps.ts";
import type { Compute, Operand, Program, Scalar, Statement, Variable } from "../nodes.ts";
import { COMPARISONS, evaluator, type Operation } from "../operations.ts";
import { mapStatement } from "../rewrite.ts";
import { forEachStatement } from "../walk.ts";
import { RING, ROUNDINGS } from "./representation.ts";

/** Stands for a size that is negative, has a fraction, or does not fit 31 bits. */
export const NO_SIZE = -1;

const MOST_SIZES = 8;
const MOST_DEPTH = 8;
/** Far more than a device may differ from the host by. So near a step, a rounding may go either way. */
const SLACK = 2 ** -40;
/** They give a whole number if they get such. */
const KEEP_WHOLE: readonly Operation[] = [...RING, "abs", "min", "max", "rem", "select", "convert"];
/** Every device computes these as the host does. */
const EXACT: readonly Operation[] = [...KEEP_WHOLE, ...ROUNDINGS, "div", "sqrt"];

/** From the values of the program's scalars, and the shapes of its views. */
type Formula = (scalars: readonly Scalar[], views: readonly { readonly shape: readonly number[] }[]) => Scalar;

export interface DerivedSize {
  readonly value: Variable;
  /** The places of the scalars that it is made from. */
  readonly scalars: readonly number[];
  readonly formula: Formula;
  /** A quotient of two integers, which needs no `f64`. */
  readonly isQuotient: boolean;
}

const isFraction = (one: Operand): boolean =>
  one.kind === "constant" && one.type === "f64" && !Number.isInteger(one.value);

/** Adds to `read` the places of the scalars that it takes. Only the last step, or one that is then rounded, may be inexact. */
function formulaOf(
  value: Operand,
  program: Program,
  definitions: Definitions,
  read: number[],
  depth = 0,
  isLast = true,
): Formula | undefined {
  if (value.kind === "constant") return () => value.value;
  if (value.type === "f32") return undefined;
  const place = program.scalars.indexOf(value);
  if (place >= 0) {
    read.push(place);
    return (scalars) => scalars[place];
  }
  for (const [view, { extents }] of program.views.entries()) {
    const axis = extents.indexOf(value);
    if (axis >= 0) return (_, views) => views[view].shape[axis];
  }
  const made = computationOf(value, definitions);
  if (!made || depth > MOST_DEPTH || (!isLast && value.type === "f64" && !EXACT.includes(made.operation)))
    return undefined;
  const isRounding = depth === 0 && ROUNDINGS.has(made.operation);
  const parts = made.operands.map((one) => formulaOf(one, program, definitions, read, depth + 1, isRounding));
  if (!parts.every((part) => part !== undefined)) return undefined;
  const evaluate = evaluator(made.operation, made.operands.at(-1)!.type, value.type);
  if (!isRounding) return (scalars, views) => evaluate(...parts.map((part) => part(scalars, views)));
  return (scalars, views) => {
    const near = parts[0](scalars, views) as number;
    const size = evaluate(near * (1 - SLACK));
    return size === evaluate(near * (1 + SLACK)) ? size : NO_SIZE;
  };
}

/** Those that indices are made from, and the bounds of the loops that count them. */
export function derivedSizesOf(program: Program, hasF64: boolean): DerivedSize[] {
  const [definitions, merges] = [definitionsOf(program.body), mergesOf(program.body)];
  const isWhole = memoised((value: Operand): boolean => {
    if (value.kind === "constant" || value.type !== "f64") return value.type !== "f32" && !isFraction(value);
    const made = computationOf(value, definitions);
    return made !== undefined && KEEP_WHOLE.includes(made.operation) && made.operands.every(isWhole);
  });
  const isQuotient = (made?: Compute): boolean => made?.operation === "div" && made.operands.every(isWhole);

  const wanted = new Set<Operand>();
  const limitsOf = memoised<Operand, Operand[]>(() => []);
  forEachStatement(program.body, (one) => {
    const indices = "place" in one ? one.place.indices : one.kind === "distribute" ? [...one.begin, ...one.end] : [];
    for (const index of indices) wanted.add(index);
    if (one.kind !== "compute" || !COMPARISONS.has(one.operation)) return;
    for (const side of one.operands) if (definitions.get(side)?.kind === "loop") limitsOf(side).push(...one.operands);
  });

  const sizes: DerivedSize[] = [];
  function consider(value: Operand): void {
    const [made, scalars] = [computationOf(value, definitions), [] as number[]];
    const suits = value.type === "f64" ? hasF64 || isQuotient(made) : value.type === "u32" && !definitions.has(value);
    const formula = suits && sizes.length < MOST_SIZES && formulaOf(value, program, definitions, scalars);
    if (formula && value.kind === "variable") sizes.push({ value, scalars, formula, isQuotient: isQuotient(made) });
  }
  // A set's iterator also visits what is added on the way.
  for (const value of wanted) {
    const made = computationOf(value, definitions);
    if (made && ROUNDINGS.has(made.operation)) {
      const inner = computationOf(made.operands[0], definitions);
      if (!isQuotient(inner) && !isWhole(made.operands[0])) consider(value);
      if (inner && !EXACT.includes(inner.operation)) consider(inner.result);
      continue;
    }
    for (const input of [...(made?.operands ?? merges.get(value) ?? []), ...limitsOf(value)]) wanted.add(input);
    if (!made || !KEEP_WHOLE.includes(made.operation) || made.operands.some(isFraction)) consider(value);
  }
  return sizes;
}

export function sizeIn({ formula }: DerivedSize, ...launch: Parameters<Formula>): number {
  const size = formula(...launch) as number;
  return Object.is(size, size & 0x7fffffff) ? size : NO_SIZE;
}

/** The body for launches in which each size lies within its bounds, and the integers in it that then do. */
export function withWholeSizes(
  { body, scalars }: Program,
  sizes: readonly DerivedSize[],
  bounds: readonly Interval[],
): { body: readonly Statement[]; known: Map<Operand, Interval> } {
  const known = new Map<Operand, Interval>();
  if (bounds.every(([low]) => low === NO_SIZE)) return { body, known };
  const twins = new Map<Operand, Operand>();
  function makeWhole(value: Operand, site: Statement["site"]): Statement[] {
    const n = sizes.findIndex((size) => size.value === value);
    if (n < 0 || bounds[n][0] === NO_SIZE) return [];
    const build = new Builder(site);
    // A device's own functions may miss a whole number by a last bit.
    const whole = value.type === "u32" || sizes[n].isQuotient ? value : build.compute("round", value);
    const word = build.cast(value.type === "u32" ? "convert" : "wrap", "i32", whole);
    known.set(word, bounds[n]);
    twins.set(value, value.type === "u32" ? word : build.cast("convert", "f64", word));
    return build.statements;
  }
  /** A `u32` keeps its type but on its way to a plain number. */
  const useIn = (one: Statement) => (operand: Operand) =>
    operand.type === "f64" || (one.kind === "compute" && one.operation === "convert" && one.result.type === "f64")
      ? (twins.get(operand) ?? operand)
      : operand;
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => [
      mapStatement(one, useIn(one), visit),
      ...(one.kind === "compute" ? makeWhole(one.result, one.site) : []),
    ]);
  return { body: [...scalars.flatMap((scalar) => makeWhole(scalar, body[0].site)), ...visit(body)], known };
}
