/**
 * Symbolic range analysis. Where `ranges.ts` proves constant bounds, this bounds a region's integers by values that are
 * computed before it, under preconditions that are tested there. An operation that is linear only piece by piece, such
 * as a clamp or a remainder, needs its operand to stay on one piece. Nothing is assumed until a range is relied on.
 */

import { Builder } from "../builder.ts";
import { Effect } from "../effects.ts";
import type { Block, Compute, Distribute, Loop, Operand, Program, Statement, Variable } from "../nodes.ts";
import { COMPARISONS } from "../operations.ts";
import { constant, variable } from "../types.ts";
import { countUses, fallsThrough, forEachStatement, resultsOf } from "../walk.ts";
import { type Affine, affine, coefficientsOf, constantOf, sum } from "./affine.ts";
import { usualOutcomesIn } from "./edge-tests.ts";
import { positionInterval } from "./intervals.ts";
import { hoistCopy } from "./invariance.ts";
import { type Counter, counterOf } from "./loops.ts";
import {
  added,
  atMost,
  evaluate,
  exactly,
  fits,
  isFixed,
  isIndexType,
  isUnsatisfiable,
  knownNumber,
  type Precondition,
  Preconditions,
  type SymbolicRange,
  unless,
} from "./preconditions.ts";
import { type Definitions, definitionsOf, dependsOn } from "./use-def.ts";

const ZERO = exactly(0);

/** Defines `result` as another name for `value`. */
export const copyInto = ({ site }: Statement, result: Variable, value: Operand): Compute => ({
  ...{ kind: "compute", site, result, operation: "select" },
  operands: [constant("bool", true), value, value],
});

/** So that a count of its turns cannot wrap. */
const MOST_WINDOW = 2 ** 30;

/** A window that slides with the index, as `for (k = i - r; k <= i + r; k++)` does, has the same turns in all lanes. */
function countingFromZero(loop: Loop, counter: Counter, span: Operand): Loop | undefined {
  const { variable: index, initial, step, reachesLimit, comparison, test } = counter;
  const at = loop.body.indexOf(test);
  const [turn, build] = [variable("i32", "turn"), new Builder(loop.site)];
  build.add(loop.body.slice(0, at).filter((one) => one !== comparison));
  const condition = build.compute(reachesLimit ? "le" : "lt", turn, span);
  build.add([{ ...test, condition, whenTrue: [], whenFalse: [...test.whenTrue, ...test.whenFalse] }]);
  const uses = countUses(build.statements);
  if (uses.has(index) || uses.has(comparison.result)) return undefined;
  build.add([{ kind: "compute", site: loop.site, result: index, operation: "add", operands: [initial, turn] }]);
  build.add([comparison, ...loop.body.slice(at + 1)]);
  const own = { variable: turn, initial: constant("i32", 0), next: build.compute("add", turn, step) };
  return { ...loop, carried: loop.carried.map((one) => (one.variable === index ? own : one)), body: build.statements };
}

/** Statements, and what their surroundings know. */
export interface Region {
  readonly program: Pick<Program, "blockDim" | "warpSize">;
  readonly body: readonly Statement[];
  /** The threads that run together. */
  readonly width: number;
  /** Of the body, and of any code before it that is worth looking into. */
  readonly definitions: Definitions;
  /** For a variable from outside the body that is the same in all threads, what holds it where the region starts. */
  given(operand: Operand): Operand | undefined;
  /** Whether it ranges over the whole problem, as a block's index does, and so is seldom near an edge. */
  isFarSource(operand: Operand): boolean;
  /** The index that rises by one with each step, and its first value as an `i64`. */
  readonly moving?: readonly [index: Variable, start: Operand];
  /** The most steps that it takes, as an `i64`. With it, a product of that index has bounds: those over all steps. */
  readonly steps?: Operand;
}

export class SymbolicRanges {
  readonly needs = new Preconditions();
  /** What stands for a statement where the needs are met. */
  readonly replacements = new Map<Statement, readonly Statement[]>();
  /** How many of those rest on a need. */
  simplifications = 0;
  readonly counters = new Map<Statement, Counter>();
  readonly #build: Builder;
  readonly #region: Region;
  readonly #inside: Definitions;
  readonly #isFar: (operand: Operand) => boolean;
  readonly #counts: (operand: Operand) => boolean;
  readonly #usualOutcomes: ReadonlyMap<Operand, boolean>;
  readonly #invariants = new Map<Operand, Operand | undefined>();
  readonly #ranges = new Map<Operand, SymbolicRange | undefined>();
  readonly #reliedOn = new Set<SymbolicRange>();

  /** What must be computed before the region goes to `build`. */
  constructor(build: Builder, region: Region) {
    const { body, definitions, moving } = region;
    this.#build = build;
    this.#region = region;
    this.#inside = definitionsOf(body);
    this.#isFar = dependsOn(definitions, region.isFarSource);
    this.#counts = dependsOn(definitions, (operand) => this.#inside.get(operand)?.kind === "loop");
    this.#usualOutcomes = moving ? usualOutcomesIn(body, definitions, this.#isFar) : new Map();
    if (moving) this.#ranges.set(moving[0], exactly(moving[1], 1));
    forEachStatement(body, (loop) => {
      const counter = loop.kind === "loop" && counterOf(loop, definitions);
      if (!counter) return;
      this.counters.set(loop, counter);
      this.#invariants.set(counter.comparison.result, undefined);
    });
  }

  relyOn(range: SymbolicRange): void {
    if (this.#reliedOn.has(range)) return;
    this.#reliedOn.add(range);
    for (const need of range.needs ?? []) this.needs.add(need);
    for (const other of range.restsOn ?? []) this.relyOn(other);
    if (!range.simplifies) return;
    this.replacements.set(range.simplifies[0], [range.simplifies[1]]);
    this.simplifications++;
  }

  /** The value as it is computed before the region, if it stays the same. For a comparison, that becomes a need. */
  invariant(operand: Operand): Operand | undefined {
    if (operand.kind === "constant") return operand;
    if (!this.#invariants.has(operand))
      this.#invariants.set(operand, this.#asUsual(operand, this.#findInvariant(operand)));
    return this.#invariants.get(operand);
  }

  rangeOf(operand: Operand): SymbolicRange | undefined {
    if (!isIndexType(operand.type)) return undefined;
    if (operand.kind === "constant") return exactly(operand);
    if (!this.#ranges.has(operand)) {
      // A loop's limit or step may depend on its own counter.
      this.#ranges.set(operand, undefined);
      const range = this.#findRange(operand);
      if (!range?.needs?.some((need) => !need.when && isUnsatisfiable(need))) this.#ranges.set(operand, range);
    }
    return this.#ranges.get(operand);
  }

  /** A test for an edge becomes a constant, so that a window has no branches left. */
  #asUsual(test: Variable, outcome: Operand | undefined): Operand | undefined {
    const holds = this.#usualOutcomes.get(test);
    if (!outcome || holds === undefined) return outcome;
    const [comparison, usual] = [this.#inside.get(test)!, constant("bool", holds)];
    this.needs.add(unless(holds ? this.#build.compute("not", outcome) : outcome));
    this.replacements.set(comparison, [copyInto(comparison, test, usual)]);
    return usual;
  }

  #findInvariant(variable: Variable): Operand | undefined {
    const given = this.#inside.has(variable) ? undefined : this.#region.given(variable);
    const definition = this.#region.definitions.get(variable);
    if (given || !definition) return given;
    if (definition.kind === "block" && !this.#inside.has(variable)) return undefined;
    const copies = hoistCopy(this.#build, definition, (operand) => this.invariant(operand), Effect.varies);
    if (!copies) {
      return definition.kind === "compute" && COMPARISONS.has(definition.operation)
        ? this.#settle(definition)
        : undefined;
    }
    const results = resultsOf(definition);
    for (const [n, result] of results.entries()) this.#invariants.set(result, copies[n]);
    if (definition.kind !== "position") {
      this.replacements.set(
        definition,
        results.map((result, n) => copyInto(definition, result, copies[n])),
      );
    }
    return this.#invariants.get(variable);
  }

  /** The outcome of a test for an edge where the region starts, with the need that it stays so. */
  #settle(comparison: Compute): Operand | undefined {
    const build = this.#build;
    const { operation, operands } = comparison;
    const { type } = operands[0];
    // An inner loop may well run its counter past a far index every time.
    const counting = operands.filter(this.#counts);
    if (!isIndexType(type) || !operands.some(this.#isFar) || counting.length > 1 || !counting.every(this.#isFar)) {
      return undefined;
    }
    const [a, b] = operands.map((operand) => this.rangeOf(operand));
    if (!a || !b) return undefined;
    const isEquality = operation === "eq" || operation === "ne";
    const gap = operation === "le" ? 0 : 1;
    const isBelow = build.compute("le", 0, evaluate(build, atMost(a, b, gap).form));
    let staysSo = [atMost(a, b, gap, isBelow), atMost(b, a, isEquality ? 1 : 1 - gap, build.compute("not", isBelow))];
    let outcome = isEquality ? constant("bool", operation === "ne") : isBelow;
    // Indices that move in step, as `min(i, n)` and `i` do, may well be equal all the way.
    if (isEquality && a.stride === b.stride && [a, b].every(({ low, high }) => constantOf(sum(high, low, -1)) === 0)) {
      [staysSo, outcome] = [[], build.compute(operation, this.#value(sum(a.low, b.low, -1)), 0)];
    }
    const needs = [...fits(a, type), ...fits(b, type), ...staysSo];
    this.relyOn({
      ...a,
      needs,
      restsOn: [a, b],
      simplifies: [comparison, copyInto(comparison, comparison.result, outcome)],
    });
    return outcome;
  }

  #findRange(variable: Variable): SymbolicRange | undefined {
    const fixed = this.invariant(variable);
    if (fixed) return exactly(fixed.kind === "constant" ? fixed : this.#build.cast("convert", "i64", fixed));
    const definition = this.#region.definitions.get(variable);
    if (definition?.kind === "compute") return this.#operationRange(definition);
    if (definition?.kind === "position") {
      const [low, high] = positionInterval(definition, this.#region.program);
      return low === high ? exactly(low) : { low: affine(low), high: affine(high), stride: 0 };
    }
    if (!this.#inside.has(variable)) return undefined;
    if (definition?.kind === "loop") return this.#counterRange(definition, variable);
    if (definition?.kind === "block") return this.#usualResult(definition, variable);
    return definition?.kind === "distribute" ? this.#indexRange(definition, variable) : undefined;
  }

  #indexRange({ indices, begin, end }: Distribute, index: Variable): SymbolicRange | undefined {
    const axis = indices.indexOf(index);
    const [first, limit] = axis < 0 ? [] : [begin[axis], end[axis]].map((bound) => this.rangeOf(bound));
    if (!first || !limit || !isFixed(first) || !isFixed(limit)) return undefined;
    const needs = [...fits(first, "i32"), ...fits(limit, "i32")];
    return { low: first.low, high: sum(limit.high, -1), stride: 0, needs, restsOn: [first, limit] };
  }

  #counterRange(loop: Loop, variable: Variable): SymbolicRange | undefined {
    const build = this.#build;
    const counter = this.counters.get(loop);
    const { type } = variable;
    if (counter?.variable !== variable || !isIndexType(type)) return undefined;
    const [first, limit, step] = [counter.initial, counter.limit, counter.step].map((operand) => this.rangeOf(operand));
    if (!first || !limit || !step || !isFixed(step) || first.stride !== limit.stride) return undefined;
    const direction = counter.rises ? 1 : -1;
    let last = sum(counter.rises ? limit.high : limit.low, counter.reachesLimit ? 0 : -direction);
    if (isFixed(first) && isFixed(limit) && (step.low.terms.size > 0 || Math.abs(step.low.offset) > 1)) {
      const [distance, size] = [sum(last, first.low, -1), step.low].map((form) => evaluate(build, form));
      last = sum(last, affine(build.compute("rem", distance, size)), -1);
    }
    const taken = {
      ...(counter.rises ? { low: first.low, high: last } : { low: last, high: first.high }),
      stride: first.stride,
    };
    const beyond = added(taken, step);
    const advances = counter.rises ? atMost(exactly(1), step) : atMost(step, exactly(-1));
    if (!beyond) return undefined;
    const needs = [advances, ...[first, limit, beyond].flatMap((range) => fits(range, type))];
    const range = { ...taken, needs, restsOn: [first, limit, step] };
    const slides =
      counter.rises &&
      type === "i32" &&
      fallsThrough(loop.body) &&
      first.stride !== 0 &&
      first.low === first.high &&
      limit.low === limit.high;
    if (!slides) return range;
    needs.push(atMost(limit, first, -MOST_WINDOW));
    const span = build.cast("convert", type, build.compute("max", this.#value(sum(limit.low, first.low, -1)), -1));
    const simpler = countingFromZero(loop, counter, span);
    return { ...range, simplifies: simpler && [loop, simpler] };
  }

  /** A block that starts by giving an index back as it is, unless it lies past an edge. */
  #usualResult({ body, label, results }: Block, result: Variable): SymbolicRange | undefined {
    const at = body.findIndex(({ kind }) => kind !== "compute");
    const branch = body[at];
    if (branch?.kind !== "if") return undefined;
    for (const holds of [true, false]) {
      const [exit] = [...(holds ? branch.whenTrue : branch.whenFalse), ...body.slice(at + 1)];
      const usual = exit?.kind === "exit" && exit.label === label && exit.values[results.indexOf(result)];
      const range = usual && this.#isFar(usual) && this.rangeOf(usual);
      const condition = range && !isFixed(range) && this.invariant(branch.condition);
      if (!condition) continue;
      const needs = [unless(holds ? this.#build.compute("not", condition) : condition)];
      return {
        ...range,
        needs,
        restsOn: [range],
        simplifies: [branch, { ...branch, condition: constant("bool", holds) }],
      };
    }
    return undefined;
  }

  #operationRange(statement: Compute): SymbolicRange | undefined {
    const { operation, operands, result } = statement;
    if (operation === "select") return this.#select(statement);
    const ranges = operands.map((operand) => this.rangeOf(operand));
    if (!ranges.every((range) => range !== undefined)) return undefined;
    const [a, b] = ranges;
    const type = result.type as "i32" | "u32";
    const number = b && knownNumber(b);
    const factors = coefficientsOf(operation, ranges.map(knownNumber));
    if (factors) {
      const first = added(ZERO, a, factors[0]);
      return first && b ? added(first, b, factors[1]) : first;
    }
    switch (operation) {
      case "mul":
        return isFixed(b) ? this.#product(a, b) : isFixed(a) ? this.#product(b, a) : undefined;
      case "abs":
        return this.#asOperand(statement, 0, [atMost(ZERO, a), ...fits(a, type)], ranges);
      case "min":
      case "max": {
        const [inner, edge] = isFixed(b) ? [a, b] : [b, a];
        const isInside = operation === "min" ? atMost(inner, edge) : atMost(edge, inner);
        const needs = [isInside, ...fits(a, type), ...fits(b, type)];
        return isFixed(edge) && !isFixed(inner)
          ? this.#asOperand(statement, ranges.indexOf(inner), needs, ranges)
          : undefined;
      }
      case "div":
      case "rem":
        return this.#division(statement, operation === "div", a, b);
      case "shr":
        if (number === undefined) return undefined;
        return this.#division(statement, true, a, { ...exactly(2 ** (number & 31)), restsOn: [b] });
      case "and": {
        const size = isFixed(b) ? added(b, exactly(1)) : undefined;
        if (!size) return undefined;
        const [mask, above] = [b, size].map(({ low }) => this.#value(low));
        const hasGaps = this.#build.compute("ne", this.#build.compute("and", mask, above), 0);
        if (number !== undefined && (number & (number + 1)) !== 0) return undefined;
        return this.#division(statement, false, a, { ...size, needs: [unless(hasGaps)] });
      }
      default:
        return undefined;
    }
  }

  #value(form: Affine): Operand {
    return evaluate(this.#build, form);
  }

  #asOperand(
    statement: Compute,
    position: number,
    needs: Precondition[],
    restsOn: readonly SymbolicRange[],
  ): SymbolicRange | undefined {
    const operand = statement.operands[position];
    const simplifies = [statement, copyInto(statement, statement.result, operand)] as const;
    return this.#isFar(operand)
      ? { ...(this.rangeOf(operand) as SymbolicRange), needs, restsOn, simplifies }
      : undefined;
  }

  #overAllSteps(range: SymbolicRange): SymbolicRange | undefined {
    const { steps } = this.#region;
    if (range.stride === 0) return range;
    const taken = steps && { low: affine(0), high: sum(affine(steps), -1), stride: 0 };
    return taken && added({ low: range.low, high: range.high, stride: 0, restsOn: [range] }, taken, range.stride);
  }

  #product(moving: SymbolicRange, factor: SymbolicRange): SymbolicRange | undefined {
    const range = this.#overAllSteps(moving);
    if (!range) return undefined;
    const times = (form: Affine): Affine =>
      affine(this.#build.compute("mul", this.#value(form), this.#value(factor.low)));
    const low = times(range.low);
    const product = { low, high: isFixed(range) ? low : times(range.high), stride: 0 };
    const needs = [atMost(ZERO, factor), ...[range, factor, product].flatMap((one) => fits(one, "i32"))];
    return { ...product, needs, restsOn: [range, factor] };
  }

  #division(
    statement: Compute,
    givesQuotient: boolean,
    dividend: SymbolicRange,
    divisor: SymbolicRange,
  ): SymbolicRange | undefined {
    const build = this.#build;
    const { result, operands } = statement;
    const spread = constantOf(sum(dividend.high, dividend.low, -1)) ?? 0;
    const shortestPiece = 4 * (spread + Math.abs(dividend.stride) * this.#region.width);
    const isUseful = this.#isFar(operands[0]) && (knownNumber(divisor) ?? shortestPiece) >= shortestPiece;
    if (!isUseful || !isFixed(divisor) || isFixed(dividend)) return undefined;
    const quotient = build.compute("div", this.#value(dividend.low), this.#value(divisor.low));
    const start = build.compute("mul", quotient, this.#value(divisor.low));
    const rest = added(dividend, exactly(start), -1);
    if (!rest) return undefined;
    const needs = [
      ...[atMost(ZERO, dividend), atMost(exactly(1), divisor), atMost(ZERO, rest), atMost(rest, divisor, 1)],
      ...[dividend, divisor].flatMap((range) => fits(range, "i32")),
    ];
    const simpler = givesQuotient
      ? copyInto(statement, result, build.cast("convert", result.type, quotient))
      : ({
          ...statement,
          operation: "sub",
          operands: [operands[0], build.cast("convert", result.type, start)],
        } as const);
    return {
      ...(givesQuotient ? exactly(quotient) : rest),
      needs,
      restsOn: [dividend, divisor],
      simplifies: [statement, simpler],
    };
  }

  #select(statement: Compute): SymbolicRange | undefined {
    const build = this.#build;
    const [test, ...arms] = statement.operands;
    const [a, b] = arms.map((arm) => this.rangeOf(arm));
    const condition = (a || b) && this.invariant(test);
    if (!condition) return undefined;
    if (a && b && a.stride === b.stride && isFixed(a) === isFixed(b)) {
      const choose = (end: "low" | "high"): Affine =>
        affine(build.compute("select", condition, this.#value(a[end]), this.#value(b[end])));
      const low = choose("low");
      const high = a.low === a.high && b.low === b.high ? low : choose("high");
      return { low, high, stride: a.stride, needs: [...fits(a, "i32"), ...fits(b, "i32")], restsOn: [a, b] };
    }
    // Of two unlike arms, the one that rises is the rule, and the other is for an edge.
    const rank = (range?: SymbolicRange): number =>
      !range || isFixed(range) ? Number.NEGATIVE_INFINITY : range.stride;
    const holds = rank(a) > rank(b);
    const usual = holds ? a : b;
    if (!usual || isFixed(usual)) return undefined;
    return this.#asOperand(
      statement,
      holds ? 1 : 2,
      [unless(holds ? build.compute("not", condition) : condition)],
      [usual],
    );
  }
}
