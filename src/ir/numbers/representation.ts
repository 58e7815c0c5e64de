/**
 * Representation selection: the cheapest type in which each `f64` of the front end can be worked out, given where it
 * lies and what its users look at.
 */
import { isSingle, isWholeUpTo, mayBe, mayBeZero, SAFE_INTEGER, SAFE_SINGLE } from "../analysis/float-intervals.ts";
import { contains, hull, I32_MAX, type Interval, magnitudeOf, Trait, TYPE_INTERVALS } from "../analysis/intervals.ts";
import { analyseNumbers, type LaunchBounds, type Subject } from "../analysis/ranges.ts";
import { computationOf, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Compute, IntegerType, Label, Memory, Operand, Statement, Type, Variable } from "../nodes.ts";
import { COMPARISONS, type Operation } from "../operations.ts";
import { bitsOf, constant, sameOperand } from "../types.ts";
import { forEachStatement, operandsOf } from "../walk.ts";

export interface NumberRules {
  readonly hasF64: boolean;
  /** Fractions may be rounded to `f32`. */
  readonly allowsSingle: boolean;
}

/** What the users of a value look at, as bits. */
export const Demand = {
  /** What `| 0` gives. */
  low: 1,
  /** The value if it can be an index, and else only that it cannot. */
  index: 2,
  /** The value rounded to `f32`. */
  single: 4,
  value: 8,
  /** The sign of a zero. */
  sign: 16,
  /** It is used as a whole number, so a device without `f64` may not round it. */
  whole: 32,
} as const;

const { low, index, single, value, sign, whole } = Demand;
const EVERYTHING = value | sign;

/** How an operation is carried out. */
export interface Method {
  /** That of its operands, and of its result if that was an `f64`. */
  readonly type: Type;
  /** Set if it is a whole quotient of these integers, and does without its own operand. */
  readonly division?: Compute;
  /** How that is rounded, if the operation itself does not tell. */
  readonly rounding?: Operation;
}

export const ROUNDINGS: ReadonlySet<Operation> = new Set([
  "floor",
  "ceil",
  "trunc",
  "round",
  "roundHalfEven",
  "roundHalfAway",
]);
/** Their low bits follow from those of whole operands. */
export const RING: ReadonlySet<Operation> = new Set(["add", "sub", "mul", "neg"]);
/** On `f32` operands, rounding their `f64` result gives what `f32` itself gives. */
const ROUND_ONCE: ReadonlySet<Operation> = new Set(["add", "sub", "mul", "div", "sqrt"]);
/** They give one of their operands, up to its sign, so rounding before them is like rounding after. */
const PICKS: ReadonlySet<Operation> = new Set(["neg", "abs", "min", "max"]);

/** Of the window of 15 x 15. */
const MOST_COUNT = 225;

/** What stands for all the numbers in a memory, if they may be narrowed. */
export const contentOf = (memory: Memory): Variable | undefined => ("content" in memory ? memory.content : undefined);

const isOnly = (demand: number, allowed: number): boolean => (demand & ~(allowed | sign | whole)) === 0;

/** Whether the type holds all its values, up to the sign of a zero. */
const holds = (type: IntegerType | undefined, interval: Interval): boolean =>
  type !== undefined &&
  !mayBe(interval, Trait.fraction | Trait.nan) &&
  contains(TYPE_INTERVALS[type]!, [interval[0], interval[1]]);

/** Of a sum by a small count, as of a pixel's neighbours. That is a constant away from the edges, which integers gain by. */
const isMean = (sum: Interval, count: Interval): boolean =>
  contains([0, I32_MAX - MOST_COUNT, Trait.negativeZero | Trait.double], sum) &&
  contains([0, MOST_COUNT, Trait.double], count);

const integerTypeOf = (interval: Interval): IntegerType | undefined =>
  (["i32", "u32"] as const).find((type) => holds(type, interval));

export class Representation {
  readonly definedAs: (operand: Operand) => Interval;
  readonly rules: NumberRules;
  readonly #operandsAt: ReadonlyMap<Statement, readonly Interval[]>;
  readonly #definitions: Definitions;
  readonly #demands = new Map<Operand, number>();
  /** What flows into each result of a block, and into each value that a loop carries. */
  readonly #inputsOf = memoised<Operand, Operand[]>(() => []);
  /** Those whose demand has grown since they last passed it on. */
  readonly #pending = new Set<Variable>();

  constructor(program: Subject, results: readonly Operand[], launch: LaunchBounds, rules: NumberRules) {
    const isWide = ({ type }: Operand): boolean => type === "f64";
    const { answers, definedAs } = analyseNumbers(program, launch, (statement, { intervalOf }) => {
      const operands = statement.kind === "compute" || statement.kind === "checkIndex" ? operandsOf(statement) : [];
      return operands.some(isWide) ? operands.map(intervalOf) : undefined;
    });
    this.definedAs = definedAs;
    this.rules = rules;
    this.#operandsAt = answers;
    this.#definitions = definitionsOf(program.body);
    const resultsAt = new Map<Label, readonly Variable[]>();
    forEachStatement(program.body, (statement) => this.#seed(statement, resultsAt));
    for (const result of results) this.#demand(result, EVERYTHING);
    // A set's iterator also visits what is added on the way.
    for (const variable of this.#pending) {
      this.#pending.delete(variable);
      this.#passOn(variable);
    }
  }

  computationOf(operand: Operand): Compute | undefined {
    return computationOf(operand, this.#definitions);
  }

  /** Nothing if it has no user left. */
  demandOn(operand: Operand): number {
    return this.#demands.get(operand) ?? 0;
  }

  /** Where its operands lie, at an operation or a check on an `f64`. */
  operandsAt(statement: Statement): readonly Interval[] {
    return this.#operandsAt.get(statement)!;
  }

  /** The type of a value that is only passed on, as by a merge, a shuffle or a table. */
  typeOfMerge(variable: Variable): Type {
    if (variable.type !== "f64") return variable.type;
    const [interval, demand] = [this.definedAs(variable), this.demandOn(variable)];
    const integer = this.#losesSign(variable) ? undefined : integerTypeOf(interval);
    if (integer || this.#wraps(variable)) return integer ?? "i32";
    if (isSingle(interval) || isOnly(demand, single)) return "f32";
    if (this.rules.hasF64) return "f64";
    return !mayBe(interval, Trait.fraction) ? "i64" : this.rules.allowsSingle ? "f32" : "f64";
  }

  /** The type of a sum or an extreme across a warp. */
  typeOfCombination(result: Variable): Type {
    const interval = this.definedAs(result);
    const integer = this.#losesSign(result) ? undefined : integerTypeOf(interval);
    if (integer || (this.#wraps(result) && isWholeUpTo(interval, SAFE_INTEGER))) return integer ?? "i32";
    return !this.rules.hasF64 && !mayBe(interval, Trait.fraction) ? "i64" : "f64";
  }

  /** For an operation that has an `f64` operand. */
  methodOf(statement: Compute): Method {
    const { operation, result } = statement;
    if (operation === "select") return { type: this.typeOfMerge(result) };
    const operands = this.operandsAt(statement);
    const all = operands.reduce(hull);
    const isCutLater = operation === "div" && isOnly(this.demandOn(result), this.rules.hasF64 ? low : low | index);
    const isWhole = operation === "div" && integerTypeOf(this.definedAs(result)) && !this.#losesSign(result);
    const quotient =
      operation === "wrap" || ROUNDINGS.has(operation) || isCutLater || isWhole
        ? this.#asQuotient(statement)
        : undefined;
    if (quotient) return quotient;
    const mean = this.#asMean(statement);
    if (mean) return mean;
    if (result.type !== "f64" && !COMPARISONS.has(operation)) return { type: "f64" };

    const [interval, demand] = [this.definedAs(result), this.demandOn(result)];
    const isExact = RING.has(operation) || PICKS.has(operation) || ROUNDINGS.has(operation) || operation === "rem";
    if (COMPARISONS.has(operation) || (isExact && !this.#losesSign(result))) {
      const type = this.#integerMethod(statement, all);
      if (type) return { type };
    }
    if (this.#isSingle(statement)) return { type: "f32" };
    const { hasF64, allowsSingle } = this.rules;
    const isRatio = (operation === "div" || operation === "pow") && !mayBe(all, Trait.fraction);
    if (isRatio && allowsSingle && (!hasF64 || isOnly(demand, single))) return { type: "f32" };
    if (hasF64 || !(isExact || COMPARISONS.has(operation))) return { type: "f64" };
    if (!mayBe(all, Trait.fraction)) return { type: "i64" };
    const mayRound = allowsSingle && (!RING.has(operation) || operation === "neg" || isSingle(interval));
    return { type: mayRound ? "f32" : "f64" };
  }

  #losesSign(result: Variable): boolean {
    return this.rules.hasF64 && mayBe(this.definedAs(result), Trait.negativeZero) && (this.demandOn(result) & sign) > 0;
  }

  /** Whether its users would do with its low 32 bits. An index from 2^31 up to 2^32 then fails as a negative one. */
  #wraps(result: Variable): boolean {
    const [interval, demand] = [this.definedAs(result), this.demandOn(result)];
    const isNear = isWholeUpTo(interval, 2 ** 32 - 1) && interval[0] >= -(2 ** 31);
    return isOnly(demand, isNear ? low | index : low);
  }

  #integerMethod(statement: Compute, all: Interval): IntegerType | undefined {
    const { operation, result } = statement;
    const type = this.#commonInteger(statement, all);
    if (COMPARISONS.has(operation)) return type;
    const interval = this.definedAs(result);
    if (RING.has(operation)) {
      if (!isWholeUpTo(hull(all, interval), SAFE_INTEGER)) return undefined;
      return integerTypeOf(interval) ?? (this.#wraps(result) ? "i32" : undefined);
    }
    // A remainder by zero is 0, as the low bits of NaN are. The size of -2^31 has its own low bits.
    return type && (holds(type, interval) || isOnly(this.demandOn(result), low)) ? type : undefined;
  }

  /** A `u32` stays one if it can, as later passes know nothing of the launch, and would take it for negative. */
  #commonInteger({ operands }: Compute, all: Interval): IntegerType | undefined {
    const isUnsigned = (operand: Operand): boolean => this.computationOf(operand)?.operands[0].type === "u32";
    return operands.some(isUnsigned) && holds("u32", all) ? "u32" : integerTypeOf(all);
  }

  #isSingle(statement: Compute): boolean {
    const { operation, result } = statement;
    const areSingle = this.operandsAt(statement).every(isSingle);
    if (COMPARISONS.has(operation) || ROUNDINGS.has(operation) || operation === "rem") return areSingle;
    const isRounded = isOnly(this.demandOn(result), single);
    if (PICKS.has(operation)) return areSingle || isRounded;
    return ROUND_ONCE.has(operation) && areSingle && (isRounded || isSingle(this.definedAs(result)));
  }

  /** A quotient of whole numbers that is made whole needs no division of doubles. */
  #asQuotient(statement: Compute): Method | undefined {
    const { operation, operands, result } = statement;
    const division = operation === "div" ? statement : this.#definitions.get(operands[0]);
    if (division?.kind !== "compute" || division.operation !== "div") return undefined;
    const [dividend, divisor] = this.operandsAt(division);
    const both = hull(dividend, divisor);
    if (mayBe(both, Trait.fraction)) return undefined;
    if (operation.startsWith("round")) {
      const isByConstant = divisor[0] === divisor[1] && divisor[0] > 0 && dividend[0] >= 0;
      // A quotient by 0 has the low bits of an infinity.
      const isByCount = isMean(dividend, divisor) && (divisor[0] > 0 || isOnly(this.demandOn(result), low));
      const isPlain = isByCount || (isByConstant && holds("i32", both) && holds("i32", [0, dividend[1] + divisor[1]]));
      if (isPlain && !this.#losesSign(result)) return { type: "i32", division };
      // Such a quotient is further from a tie than an f32 is from it. Not every device divides as exactly.
      const isSafe = magnitudeOf(dividend) < SAFE_SINGLE / 2 && magnitudeOf(divisor) <= SAFE_SINGLE;
      return isSafe ? { type: "f32", division } : undefined;
    }
    const isLow = operation === "wrap" ? bitsOf(result.type) === 32 : isOnly(this.demandOn(result), low);
    const type = this.#commonInteger(division, both);
    const fits = !mayBeZero(divisor) && !this.#losesSign(result) && holds(type, this.definedAs(result));
    if (type && (isLow || (operation !== "wrap" && fits))) return { type, division };
    return this.rules.hasF64 ? undefined : { type: "i64", division };
  }

  /** A rounded mean on its way into a `u8clamped`, or one that is rounded by adding a half and cutting. */
  #asMean({ operation, operands: [given], result }: Compute): Method | undefined {
    const made = given.type === "f64" ? this.computationOf(given) : undefined;
    const [quotient, half] = made?.operands ?? [];
    const isClamped = operation === "saturate" && result.type === "i32" && made?.operation.startsWith("round");
    const cuts = operation === "floor" || operation === "trunc" || (operation === "wrap" && bitsOf(result.type) === 32);
    const isCut = cuts && made?.operation === "add" && sameOperand(half, constant("f64", 0.5));
    const division = isClamped || isCut ? this.computationOf(quotient) : undefined;
    if (division?.operation !== "div") return undefined;
    const [sum, count] = this.operandsAt(division);
    if (!isMean(sum, count) || (isCut && count[0] === 0 && operation !== "wrap")) return undefined;
    return { type: "i32", division, rounding: isCut ? "round" : made!.operation };
  }

  #demand(operand: Operand, demand: number): void {
    const before = this.demandOn(operand);
    if (operand.kind === "constant" || operand.type !== "f64" || (before | demand) === before) return;
    this.#demands.set(operand, before | demand);
    this.#pending.add(operand);
  }

  #seed(statement: Statement, resultsAt: Map<Label, readonly Variable[]>): void {
    if (statement.kind === "block") {
      resultsAt.set(statement.label, statement.results);
    } else if (statement.kind === "exit") {
      for (const [n, result] of resultsAt.get(statement.label)!.entries())
        this.#inputsOf(result).push(statement.values[n]);
    } else if ("carried" in statement) {
      for (const [n, { variable, initial, next }] of statement.carried.entries()) {
        this.#inputsOf(variable).push(initial, next);
        if (statement.kind === "distribute") this.#inputsOf(statement.results[n]).push(variable);
      }
    } else if ((statement.kind === "load" || statement.kind === "store") && contentOf(statement.place.memory)) {
      const content = contentOf(statement.place.memory)!;
      if (statement.kind === "load") this.#inputsOf(statement.result).push(content);
      else this.#inputsOf(content).push(statement.value);
    } else if (statement.kind === "checkIndex") {
      this.#demand(statement.index, index | whole);
    } else if ("result" in statement && statement.result.type === "f64" && statement.kind !== "atomic") {
      // A warp's lanes must all take part, whether or not the result is used.
      if (statement.kind !== "compute" && statement.kind !== "load") this.#demand(statement.result, low);
    } else if (statement.kind === "compute") {
      if (this.#operandsAt.has(statement)) this.#passThrough(statement);
    } else {
      for (const operand of operandsOf(statement))
        this.#demand(operand, statement.kind === "require" ? value : EVERYTHING);
    }
  }

  #passOn(variable: Variable): void {
    const [definition, demand] = [this.#definitions.get(variable), this.demandOn(variable)];
    if (definition?.kind === "compute") {
      if (this.#operandsAt.has(definition)) this.#passThrough(definition);
    } else if (definition?.kind === "warpCombine") {
      this.#demand(definition.value, value | (demand & sign));
    } else {
      const inputs = definition?.kind === "shuffle" ? [definition.value] : this.#inputsOf(variable);
      for (const input of inputs) this.#demand(input, this.#demandOfMerge(variable));
    }
  }

  #demandOfMerge(variable: Variable): number {
    const demand = this.demandOn(variable);
    if (this.#wraps(variable)) return low | whole;
    return isOnly(demand, single) ? demand : value | (demand & (sign | whole));
  }

  #passThrough(statement: Compute): void {
    const { operation, operands, result } = statement;
    const demand = this.demandOn(result);
    const { type, division } = this.methodOf(statement);
    const [a, b] = operands;
    if (division) {
      const signs = type === "f32" ? sign : 0;
      for (const operand of division.operands) this.#demand(operand, value | whole | signs);
    } else if (operation === "select") {
      for (const operand of operands) this.#demand(operand, this.#demandOfMerge(result));
    } else if (operation === "wrap" || operation === "saturate") {
      this.#demand(a, (operation === "wrap" && bitsOf(result.type) === 32 ? low : value) | whole);
    } else if (operation === "convert") {
      this.#demand(a, single | sign);
    } else if (COMPARISONS.has(operation)) {
      for (const operand of operands)
        this.#demand(operand, value | (operation === "eq" || operation === "ne" ? whole : 0));
    } else if (RING.has(operation) && (type === "i32" || type === "u32")) {
      for (const operand of operands) this.#demand(operand, low | whole);
    } else {
      const isRounded = PICKS.has(operation) && type === "f32" && isOnly(demand, single);
      const base = (isRounded ? single : value) | (demand & whole);
      const [first, second] = this.#signsThatMatter(statement);
      this.#demand(a, base | first);
      for (const operand of b ? operands.slice(1) : []) this.#demand(operand, base | second);
    }
  }

  /** For its first operand and for the others, `sign` if the sign of a zero there shows in what is used of the result. */
  #signsThatMatter(statement: Compute): [number, number] {
    const { operation, result } = statement;
    const passed = this.demandOn(result) & sign;
    const [a, b] = this.operandsAt(statement).map((one) => (mayBe(one, Trait.negativeZero) ? passed : 0));
    if (operation === "add") return [b, a];
    if (operation === "sub") return [passed, a];
    if (operation === "abs" || operation === "rem") return [operation === "rem" ? passed : 0, 0];
    if (operation === "div") return [passed, sign];
    return RING.has(operation) || PICKS.has(operation) || ROUNDINGS.has(operation) ? [passed, passed] : [sign, sign];
  }
}
