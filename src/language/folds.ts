// Proves from an operator's code that it is a fold, whose partial totals can be merged.

import { type ScalarType, sizeOf } from "../core/element-types.ts";
import { ANY_FLOAT, floatResultInterval, intervalOfFloat, mayBe } from "../ir/analysis/float-intervals.ts";
import { type Interval, Trait, TYPE_INTERVALS, UNBOUNDED } from "../ir/analysis/intervals.ts";
import { isWholeValue } from "../ir/analysis/updates.ts";
import { computationOf, definitionsOf } from "../ir/analysis/use-def.ts";
import { memoised } from "../ir/maps.ts";
import type { Compute, FloatType, Label, Operand, Routine, Scalar, Statement } from "../ir/nodes.ts";
import { bitsOf, isFloat, isInteger, loadedType, sameOperand } from "../ir/types.ts";
import { bodiesOf, operandsOf } from "../ir/walk.ts";

export const MERGES = ["add", "mul", "min", "max", "and", "or", "xor"] as const;

/**
 * A float takes the total's place if it compares so with it, or with `!`, unless it does. Unlike `Math.max`, `>` skips
 * NaN and keeps the first zero. With `!<` a NaN takes the total's place, and loses it to the next term.
 */
export type Picking = `${"" | "!"}${"<" | ">"}${"" | "="}`;

export type Merge = (typeof MERGES)[number] | Picking;

export const isPick = (merge: Merge): merge is Picking => /^[!<>]/.test(merge);

/** Whether a NaN makes the total forget all before it. */
export const restarts = (merge: Merge): boolean => merge[0] === "!";

export const extremeOf = (pick: Picking): "min" | "max" => (/^(<|!>)/.test(pick) ? "min" : "max");

export interface Fold {
  /** For each scalar of the total. */
  readonly merges: readonly Merge[];
  readonly commutes: boolean;
}

/** One scalar of the total, merged with terms that do not depend on the total. Without `merge` it is the scalar alone. */
interface Running {
  readonly scalar: number;
  readonly merge?: Merge;
  /** It has lost high bits, which only modular merges can bear. */
  readonly isWrapped?: boolean;
}

/** `other` depends on the total in any other way. */
type Dependence = Running | "none" | "other";

function merged(value: Dependence, merge: Merge | undefined): Dependence {
  if (typeof value === "string" || !merge) return value;
  return (value.merge ?? merge) === merge ? { ...value, merge } : "other";
}

/**
 * Proves that each scalar of the result is that of the total, merged with something of the element alone, as in
 * `total + v * v` and `v > 0 ? count + 1 : count`. `sources` are the types that the element's scalars were converted from.
 */
export function foldOf(
  { parameters, body, results }: Routine,
  types: readonly ScalarType[],
  sources: readonly ScalarType[],
): Fold | undefined {
  const definitions = definitionsOf(body);
  const known = new Map<Operand, Dependence>(types.map((_, scalar) => [parameters[scalar], { scalar }]));
  const of = (operand: Operand): Dependence => known.get(operand) ?? "none";
  const isFree = (operand: Operand): boolean => of(operand) === "none";
  const flagOf = (operand: Operand): Scalar | undefined =>
    operand.kind === "constant" && operand.type === "bool" ? operand.value : undefined;

  function join(a: Dependence, b: Dependence): Dependence {
    if (typeof a === "string" || typeof b === "string") return a === b ? a : "other";
    return a.scalar === b.scalar ? merged({ ...a, isWrapped: a.isWrapped || b.isWrapped }, b.merge) : "other";
  }

  /** What a value is on a path that a boolean of the total has chosen: `ok ? x : false` is `ok && x`. */
  function under([condition, outcome]: Guard, operand: Operand): Dependence {
    if (operand.type !== "bool" || !isFree(operand))
      return operand.type === "bool" ? join(condition, of(operand)) : "other";
    return flagOf(operand) === outcome ? condition : merged(condition, outcome ? "and" : "or");
  }

  /** A boolean constant is any boolean merged with it, as `true` is `x || true`. */
  function either(ways: readonly (readonly [Operand, Guard?])[]): Dependence {
    const open = ways.filter(([operand, guard]) => guard || flagOf(operand) === undefined);
    const [first = "none", ...rest] = open.map(([operand, guard]) => (guard ? under(guard, operand) : of(operand)));
    const flags = ways.filter((way) => !open.includes(way)).map(([operand]) => flagOf(operand));
    return flags.reduce<Dependence>((all, flag) => merged(all, flag ? "or" : "and"), rest.reduce(join, first));
  }

  const intervalOf = memoised((operand: Operand): Interval => {
    if (operand.kind === "constant") return intervalOfFloat(Number(operand.value));
    const made = computationOf(operand, definitions);
    if (made && isFloat(operand.type)) return floatResultInterval(made, made.operands.map(intervalOf))!;
    const source = sources[parameters.indexOf(operand) - types.length];
    return TYPE_INTERVALS[source] ?? TYPE_INTERVALS[operand.type] ?? ANY_FLOAT[operand.type as FloatType] ?? UNBOUNDED;
  });
  let commutes = true;

  /** `term > total ? term : total`, where conditions on the element may stand beside, or `total > term ? total : term`. */
  function picked(condition: Operand, taken: Operand, kept: Operand, isBare = true): Dependence | undefined {
    const { operation, operands = [] } = computationOf(condition, definitions) ?? {};
    if (operation === "and" && operands.some(isFree))
      return picked(operands.find((one) => !isFree(one))!, taken, kept, false);
    const at = operands.findIndex((one) => sameOperand(one, taken));
    if ((operation !== "lt" && operation !== "le") || at < 0 || !sameOperand(operands[1 - at], kept)) return undefined;
    if (!isFloat(kept.type) && (isFree(taken) || (isBare && isFree(kept))))
      return merged(of(isFree(taken) ? kept : taken), at === 0 ? "min" : "max");
    const keepsIfTrue = !isFree(taken);
    const [total, term] = keepsIfTrue ? [of(taken), kept] : [of(kept), taken];
    if (!isFree(term) || typeof total === "string" || types[total.scalar] !== kept.type) return undefined;
    // A second term of the same element would hide that the first was NaN.
    if (keepsIfTrue && (!isBare || total.merge)) return undefined;
    commutes &&= !keepsIfTrue && !mayBe(intervalOf(term), Trait.negativeZero);
    const relation = (at === 0) === keepsIfTrue ? ">" : "<";
    return merged(total, `${keepsIfTrue ? "!" : ""}${relation}${operation === "le" ? "=" : ""}`);
  }

  function computed({ operation, operands, result }: Compute): Dependence {
    const [a, b, c] = operands;
    if (operation === "select" && isFree(a)) return either([[b], [c]]);
    if (operation === "select")
      return (
        picked(a, b, c) ??
        either([
          [b, [of(a), true]],
          [c, [of(a), false]],
        ])
      );
    const inner = computationOf(a, definitions);
    if (operation === "not" && inner?.operation === "not") return of(inner.operands[0]);
    const isExtension =
      operation === "shr" &&
      inner?.operation === "shl" &&
      b.kind === "constant" &&
      isConstant(inner.operands[1], b.value);
    const [carrier, ...others] = (isExtension ? inner.operands : operands).filter((operand) => !isFree(operand));
    const value = carrier ? of(carrier) : "none";
    if (typeof value === "string" || others.length > 0) return others.length > 0 ? "other" : value;
    const bits = 8 * sizeOf(types[value.scalar]);
    if (isExtension) return b.value === 32 - bits ? { ...value, isWrapped: true } : "other";
    if (operation === "and" && bits < 32 && isConstant(b, 2 ** bits - 1)) return { ...value, isWrapped: true };
    // An integer total is a double while a term is added that may pass 32 bits. Wrapping it back drops no fraction.
    if (operation === "convert" && isInteger(a.type) && bits <= 32 && result.type === "f64") return value;
    if (operation === "wrap" && a.type === "f64" && isInteger(loadedType(types[value.scalar]))) {
      return value.merge === "add" && isWholeValue(a, definitions) ? { ...value, isWrapped: true } : "other";
    }
    if (operation === "wrap" || operation === "convert") {
      if (a.type === "bool" || isFloat(a.type) !== isFloat(result.type) || bitsOf(result.type) < bits) return "other";
      return isFloat(a.type) || a.type === result.type ? value : { ...value, isWrapped: true };
    }
    if ((operation === "sub" && carrier === a) || (operation === "fma" && carrier === c)) return merged(value, "add");
    return MERGES.includes(operation as never) ? merged(value, operation as Merge) : "other";
  }

  type Guard = readonly [condition: Dependence, outcome: boolean];
  const exits = new Map<Label, [readonly Operand[], Guard?][]>();

  /** Whether nothing but values depends on the total: no store, check or jump out of a loop. */
  const visit = (statements: readonly Statement[], guard?: Guard): boolean =>
    statements.every((statement) => {
      switch (statement.kind) {
        case "compute":
          known.set(statement.result, computed(statement));
          return true;
        case "exit":
          exits.get(statement.label)?.push([statement.values, guard]);
          return !guard || statement.values.length > 0;
        case "if": {
          const condition = of(statement.condition);
          if (condition === "none") return bodiesOf(statement).every((arm) => visit(arm, guard));
          return !guard && bodiesOf(statement).every((arm, n) => visit(arm, [condition, n === 0]));
        }
        case "block": {
          const ways: [readonly Operand[], Guard?][] = [];
          exits.set(statement.label, ways);
          if (!visit(statement.body, guard)) return false;
          // Within the guarded path itself, its guard chooses nothing.
          const own = (one?: Guard): Guard | undefined => (one === guard ? undefined : one);
          for (const [n, result] of statement.results.entries()) {
            known.set(result, either(ways.map(([values, one]) => [values[n], own(one)])));
          }
          return true;
        }
        case "loop":
          for (const { variable, initial } of statement.carried) known.set(variable, of(initial));
          for (let before = ""; ; ) {
            const now = JSON.stringify(statement.carried.map(({ variable }) => of(variable)));
            if (now === before) return true;
            before = now;
            if (!visit(statement.body, guard)) return false;
            for (const { variable, next } of statement.carried) known.set(variable, join(of(variable), of(next)));
          }
        default:
          return (
            (!guard || statement.kind === "load") &&
            statement.kind !== "distribute" &&
            operandsOf(statement).every(isFree)
          );
      }
    });

  if (!visit(body)) return undefined;
  const merges = results.map((result, n) => {
    const value = of(result);
    if (typeof value === "string" || value.scalar !== n) return undefined;
    const { merge = types[n] === "bool" ? "or" : "add" } = value;
    const isOrder = merge === "min" || merge === "max";
    return types[n] === "u8clamped" || (isOrder && value.isWrapped) ? undefined : merge;
  });
  return merges.includes(undefined) ? undefined : { merges: merges as Merge[], commutes };
}

export const isConstant = (operand: Operand, value: Scalar): boolean =>
  operand.kind === "constant" && operand.value === value;
