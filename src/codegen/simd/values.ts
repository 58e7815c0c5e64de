import { type Divergence, strideOfResult } from "../../ir/analysis/divergence.ts";
import type { Compute, Operand, Scalar, Type, Variable } from "../../ir/nodes.ts";
import { evaluator } from "../../ir/operations.ts";
import { isFloat, sameOperand } from "../../ir/types.ts";
import { isTrue, register, TRUE, type VectorBuilder } from "../vector-ir/builder.ts";
import { type Input, isVector, type Register } from "../vector-ir/instructions.ts";
import { applyToLanes } from "./vector-operations.ts";

/**
 * While `guard` holds, lane `n` is `first + n * stride`. The guard is constant for uniform and linear values. For an
 * index that is clamped, wrapped or split into row and column, it holds in every warp but those that cross an edge.
 */
export interface Pattern {
  readonly first: Input;
  readonly stride: number;
  readonly guard: Input;
  /** How many operations must be redone on vectors when the guard fails. */
  readonly cost: number;
}

/** An IR value across the lanes of a warp. */
export interface Value {
  readonly pattern?: Pattern;
  /** Each lane's value, if all are known at compile time. */
  readonly known?: readonly Scalar[];
  /** It is the lanes of another vector, in an order that is known at compile time. */
  readonly permuted?: { readonly vector: Register; readonly sources: readonly number[] };
  /** It is an `i32` plus a small positive constant, and both are uniform, or both without a pattern. */
  readonly sum?: { readonly base: Value; readonly offset: number };
  /** All the lanes: a vector, or a scalar for a uniform value. */
  lanes(): Input;
}

/** With it, the base of a valid index is too near 0 for its offset in bytes to wrap. */
const MOST_OFFSET = 2 ** 10;

const isIndexLike = (type: Type): boolean => type === "i32" || type === "u32" || type === "bool";

export class Values {
  readonly #out: VectorBuilder;
  readonly #divergence: Divergence;
  readonly #mostGuarded: number;
  readonly #values = new Map<Operand, Value>();
  readonly #comparisons = new Map<Operand, Compute>();

  constructor(out: VectorBuilder, divergence: Divergence, mostGuarded: number) {
    this.#mostGuarded = mostGuarded;
    this.#out = out;
    this.#divergence = divergence;
  }

  of(operand: Operand): Value {
    return operand.kind === "constant" ? this.linear(operand, 0) : (this.#values.get(operand) as Value);
  }

  readonly lanesOf = (operand: Operand): Input => this.of(operand).lanes();

  /** The form in which a register for `variable` holds this operand: all its lanes, or just the first. */
  heldAs(variable: Variable, operand: Operand): Input {
    return this.#divergence.strideOf(variable) === undefined ? this.lanesOf(operand) : this.of(operand).pattern!.first;
  }

  registerFor(variable: Variable): Register {
    const { type, name, isPartialSum } = variable;
    return { ...register(type, this.#divergence.strideOf(variable) === undefined, name), isPartialSum };
  }

  /** `input` is all the lanes of a varying variable, and the first lane of any other. */
  bind(variable: Variable, input: Input, likely?: Pattern): void {
    const stride = this.#divergence.strideOf(variable);
    if (input.kind === "register") input.name ??= variable.name;
    this.#values.set(
      variable,
      stride === undefined ? { pattern: likely, lanes: () => input } : this.linear(input, stride),
    );
  }

  bindPermuted(variable: Variable, vector: Register, sources: readonly number[]): void {
    this.bind(variable, this.#out.permute(vector, sources));
    this.#values.set(variable, { ...this.of(variable), permuted: { vector, sources } });
  }

  linear(first: Input, stride: number): Value {
    const pattern = { first, stride, guard: TRUE, cost: 0 };
    const lanes = stride === 0 ? () => first : this.#out.lazily(() => this.spread(pattern));
    if (first.kind !== "constant" || !isIndexLike(first.type)) return { pattern, lanes };
    if (stride === 0) return { pattern, known: new Array<Scalar>(this.#out.lanes).fill(first.value), lanes };
    const add = evaluator("add", first.type, first.type);
    const known = Array.from({ length: this.#out.lanes }, (_, lane) => add(first.value, lane * stride));
    return { pattern, known, lanes };
  }

  spread({ first, stride }: Pattern): Input {
    const out = this.#out;
    return stride === 0
      ? first
      : out.compute(
          "add",
          out.perLane(first.type, (lane) => lane * stride),
          first,
        );
  }

  lastOf({ first, stride }: Pattern): Input {
    return stride === 0 ? first : this.#out.compute("add", first, stride * (this.#out.lanes - 1));
  }

  compute(statement: Compute): void {
    const out = this.#out;
    const { operation, result } = statement;
    if (operation === "lt" || operation === "le") this.#comparisons.set(result, statement);
    if (operation === "select" && this.#pick(statement)) return;
    const operands = statement.operands.map((operand) => this.of(operand));
    if (this.#divergence.strideOf(result) !== undefined) {
      this.bind(
        result,
        out.apply(
          operation,
          result.type,
          operands.map(({ pattern }) => pattern!.first),
        ),
      );
      this.#noteSum(statement);
      return;
    }
    const computeLanes = (): Input => {
      const lanes =
        (operation === "select" && this.#mergeOf(operands)) ||
        applyToLanes(
          out,
          operation,
          result.type,
          operands.map((operand) => operand.lanes()),
        );
      if (lanes.kind === "register") lanes.name ??= result.name;
      return lanes;
    };
    const known = this.#knownLanes(statement, operands);
    const pattern = this.#likelyPattern(statement, operands);
    if (pattern && operation !== "div" && operation !== "rem") {
      this.#values.set(result, { pattern, known, lanes: out.lazily(computeLanes) });
    } else if (pattern) {
      // Division is too long to write again wherever a guard may fail, and too slow to run when this one holds.
      const lanes = this.registerFor(result);
      out.if(
        pattern.guard,
        () => out.move(lanes, this.spread(pattern)),
        () => out.move(lanes, computeLanes()),
        true,
      );
      this.#values.set(result, { pattern: { ...pattern, cost: 0 }, known, lanes: () => lanes });
    } else {
      const lanes = computeLanes();
      this.#values.set(result, { known, lanes: () => lanes });
      this.#noteSum(statement);
    }
  }

  #noteSum({ operation, operands: [a, b], result }: Compute): void {
    const offset = operation === "add" && result.type === "i32" && b.kind === "constant" ? Number(b.value) : 0;
    if (offset <= 0 || offset > MOST_OFFSET) return;
    const base = this.of(a);
    if (base.pattern && this.#divergence.strideOf(result) !== 0) return;
    this.#values.set(result, { ...this.of(result), sum: { base, offset } });
  }

  /** Writes a choice of the lesser or the greater of two floats as one instruction, if it is such a choice. */
  #pick({ operands: [condition, a, b], result }: Compute): boolean {
    const comparison = this.#comparisons.get(condition);
    if (!comparison || !isFloat(result.type)) return false;
    const [lesser, greater] = comparison.operands;
    const operation =
      sameOperand(a, lesser) && sameOperand(b, greater)
        ? "min"
        : sameOperand(a, greater) && sameOperand(b, lesser) && "max";
    // Equal floats differ only if they are zeros.
    const isStrict = comparison.operation === "lt" || [a, b].some((one) => one.kind === "constant" && one.value !== 0);
    if (!operation || !isStrict) return false;
    const operands = [a, b].map(this.lanesOf);
    const picked = register(result.type, operands.some(isVector));
    this.#out.add({ kind: "compute", result: picked, operation, operands, picks: true });
    this.bind(result, picked);
    return true;
  }

  /** A choice by the lane alone, among shuffled vectors, is one shuffle of two. */
  #mergeOf([{ known }, ...arms]: readonly Value[]): Input | undefined {
    if (!known || !arms.some(({ permuted }) => permuted)) return undefined;
    const [a, b] = arms.map((arm) => arm.permuted ?? { vector: arm.lanes(), sources: [...known.keys()] });
    if (!isVector(a.vector) || !isVector(b.vector)) return undefined;
    const sources = known.map((holds, lane) => (holds ? a.sources[lane] : known.length + b.sources[lane]));
    return this.#out.merge(a.vector, b.vector, sources);
  }

  #knownLanes({ operation, operands, result }: Compute, values: readonly Value[]): Scalar[] | undefined {
    if (!isIndexLike(result.type) || !values.every(({ known }) => known)) return undefined;
    const evaluate = evaluator(operation, operands[operands.length - 1].type, result.type);
    return Array.from({ length: this.#out.lanes }, (_, lane) => evaluate(...values.map(({ known }) => known![lane])));
  }

  #likelyPattern(statement: Compute, values: readonly Value[]): Pattern | undefined {
    const out = this.#out;
    const { operation, operands, result } = statement;
    if (operation === "select" && values[1].pattern?.stride !== values[2].pattern?.stride)
      return this.#movingArm(values);
    const patterns = values.flatMap(({ pattern }) => pattern ?? []);
    const cost = patterns.reduce((sum, pattern) => sum + pattern.cost, 1);
    const isIndexing = [result, ...operands].every(({ type }) => isIndexLike(type));
    // Lanes that are known, and not linear, are the same irregular lanes in every warp.
    if (
      patterns.length < values.length ||
      !isIndexing ||
      cost > this.#mostGuarded ||
      values.every(({ known }) => known)
    ) {
      return undefined;
    }
    const first = out.apply(
      operation,
      result.type,
      patterns.map((pattern) => pattern.first),
    );
    const exact = strideOfResult(
      statement,
      patterns.map(({ stride }) => stride),
    );
    const guess = exact === undefined ? this.#guess(statement, patterns, first) : { stride: exact, conditions: [] };
    if (!guess) return undefined;
    const conditions = new Set([...patterns.map(({ guard }) => guard), ...guess.conditions].filter((x) => !isTrue(x)));
    const guard = [...conditions].reduce((all, one) => out.compute("and", all, one), TRUE);
    return { first, stride: guess.stride, guard, cost };
  }

  /** Of two unlike arms, the one with consecutive values is the rule, and the other is for an edge. */
  #movingArm([{ pattern: condition }, ...arms]: readonly Value[]): Pattern | undefined {
    const out = this.#out;
    const usual = arms.findIndex(({ pattern }) => pattern?.stride === 1);
    if (!condition || usual < 0) return undefined;
    const arm = arms[usual].pattern as Pattern;
    const cost = arms.reduce((sum, { pattern }) => sum + (pattern?.cost ?? 0), condition.cost + 1);
    const isTaken = out.compute(
      "and",
      condition.guard,
      usual === 0 ? condition.first : out.compute("not", condition.first),
    );
    return cost > this.#mostGuarded ? undefined : { ...arm, cost, guard: out.compute("and", isTaken, arm.guard) };
  }

  /** Judges a piecewise linear operation by its first and last lanes: what lies on one piece at both ends does between. */
  #guess(
    { operation, result }: Compute,
    patterns: readonly Pattern[],
    first: Input,
  ): { stride: number; conditions: Input[] } | undefined {
    const out = this.#out;
    const [a, b] = patterns;
    const ends = patterns.map((pattern) => this.lastOf(pattern));
    const doNotWrap = patterns.flatMap((pattern, n) => {
      const ordered = pattern.stride > 0 ? [pattern.first, ends[n]] : [ends[n], pattern.first];
      return pattern.stride === 0 ? [] : [out.compute("lt", ...ordered)];
    });
    const continuesBy = (stride: number, ...more: Input[]): { stride: number; conditions: Input[] } => {
      const expected = this.lastOf({ ...a, first, stride });
      return {
        stride,
        conditions: [...doNotWrap, ...more, out.compute("eq", out.apply(operation, result.type, ends), expected)],
      };
    };
    switch (operation) {
      case "lt":
      case "le":
        return continuesBy(0);
      case "eq":
      case "ne": {
        const staysApart = (x: number, y: number): Input =>
          out.compute(
            "and",
            out.compute("lt", patterns[x].first, patterns[y].first),
            out.compute("lt", ends[x], ends[y]),
          );
        return { stride: 0, conditions: [...doNotWrap, out.compute("or", staysApart(0, 1), staysApart(1, 0))] };
      }
      case "min":
      case "max":
        return a.stride === 0 || b.stride === 0 ? continuesBy(a.stride || b.stride) : undefined;
      case "abs":
        return {
          stride: a.stride,
          conditions: [...doNotWrap, out.compute("le", 0, out.compute("min", a.first, ends[0]))],
        };
      case "div":
      case "shr":
        return this.#hasLongRuns(operation, a, b) ? continuesBy(0, out.compute("le", 0, b.first)) : undefined;
      case "rem":
        return this.#hasLongRuns(operation, a, b) ? continuesBy(1, out.compute("lt", 0, b.first)) : undefined;
      case "and": {
        if (!this.#hasLongRuns(operation, a, b)) return undefined;
        const keepsLowBits = out.compute("eq", out.compute("and", b.first, out.compute("add", b.first, 1)), 0);
        return continuesBy(1, keepsLowBits);
      }
      default:
        return undefined;
    }
  }

  /** Whether consecutive values are cut into runs that may be as long as a warp. */
  #hasLongRuns(operation: Compute["operation"], value: Pattern, by: Pattern): boolean {
    if (value.stride !== 1 || by.stride !== 0) return false;
    if (by.first.kind !== "constant") return true;
    const size = Number(by.first.value);
    return (operation === "shr" ? 2 ** size : operation === "and" ? size + 1 : size) >= this.#out.lanes;
  }
}
