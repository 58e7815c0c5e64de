// What the operator of a reduction is: what its code proves, and what a trial on a few values shows.

import { type ScalarType, sizeOf } from "../core/element-types.ts";
import { CompileError } from "../core/errors.ts";
import { isHalf } from "../core/half.ts";
import type { Compute, Exit, FloatType, Memory, Operand, Routine, Scalar, Statement } from "../ir/nodes.ts";
import { COMMUTATIVE, evaluator, type Operation } from "../ir/operations.ts";
import { removeDeadCode } from "../ir/passes/dead-code.ts";
import { simplifyRoutine } from "../ir/passes/simplify.ts";
import { rewrite } from "../ir/rewrite.ts";
import { bitsOf, coerce, isFloat, isInteger, loadedType } from "../ir/types.ts";
import { forEachStatement, operandsOf, someStatement } from "../ir/walk.ts";
import { compileRoutine } from "./compile.ts";
import { type Contest, contestsOf, type Sample } from "./contests.ts";
import { foldOf, isConstant, MERGES, type Merge, type Picking } from "./folds.ts";

/** Casts between integers of one width keep the bits. */
const keepsBits = ({ operation, operands: [{ type }], result }: Compute): boolean =>
  (operation === "wrap" || operation === "convert") &&
  isInteger(type) &&
  isInteger(result.type) &&
  bitsOf(type) === bitsOf(result.type);

/** Numbers the values of a routine without branches, so that values which must be equal get equal numbers. */
class Numbering {
  readonly #numbers = new Map<string, number>();

  of(description: string): number {
    if (!this.#numbers.has(description)) this.#numbers.set(description, this.#numbers.size);
    return this.#numbers.get(description) as number;
  }

  ofOperation(operation: Operation, type: string, operands: number[]): number {
    return this.of(`${operation} ${type} ${COMMUTATIVE.has(operation) ? operands.toSorted() : operands}`);
  }

  ofResults({ parameters, body, results }: Routine, given: readonly number[]): number[] | undefined {
    const known = new Map<Operand, number>(parameters.map((parameter, n) => [parameter, given[n]]));
    const numberOf = (operand: Operand): number =>
      operand.kind === "constant"
        ? this.of(`${operand.type} ${Object.is(operand.value, -0) ? "-0" : operand.value}`)
        : (known.get(operand) as number);
    for (const statement of body) {
      if (statement.kind !== "compute") return undefined;
      const { operation, operands, result } = statement;
      const numbers = operands.map(numberOf);
      const type = `${operands[operands.length - 1].type} ${result.type}`;
      known.set(result, keepsBits(statement) ? numbers[0] : this.ofOperation(operation, type, numbers));
    }
    return results.map(numberOf);
  }
}

/** Nothing if the operands do not commute. Else, for each scalar, the one operation that makes it, if there is one. */
function symmetryOf(routine: Routine): (Merge | undefined)[] | undefined {
  const {
    parameters,
    results: { length },
  } = routine;

  const numbering = new Numbering();
  const given = parameters.map((_, n) => numbering.of(`parameter ${n}`));
  const results = numbering.ofResults(routine, given);
  const swapped = numbering.ofResults(routine, [...given.slice(length), ...given.slice(0, length)]);
  if (!results || String(results) !== String(swapped)) return undefined;
  return results.map((result, n) => {
    const { type } = parameters[n];
    const isAll = (merge: Operation, of: string): boolean =>
      numbering.ofOperation(merge, `${of} ${of}`, [given[n], given[length + n]]) === result;
    // JavaScript's bitwise operators take every 32-bit integer as signed.
    return MERGES.find(
      (one) => isAll(one, type) || (type === "u32" && one !== "min" && one !== "max" && isAll(one, "i32")),
    );
  });
}

const MOST_STEPS = 2000;

/** The routine's results, or nothing if it faults, runs long or needs other threads. */
function evaluate({ parameters, body, results }: Routine, given: readonly Scalar[]): Scalar[] | undefined {
  const values = new Map<Operand, Scalar>(parameters.map((parameter, n) => [parameter, given[n]]));
  const of = (operand: Operand): Scalar =>
    operand.kind === "constant" ? operand.value : (values.get(operand) as Scalar);
  const assign = (targets: readonly Operand[], sources: readonly Operand[]): void =>
    sources.map(of).forEach((value, n) => void values.set(targets[n], value));
  const arrays = new Map<Memory, Scalar[]>();
  let steps = 0;

  /** Gives the exit that left the statements, if one did. */
  function run(statements: readonly Statement[]): (Statement & { kind: "exit" }) | "stuck" | undefined {
    for (const statement of statements) {
      let left: ReturnType<typeof run>;
      if (++steps > MOST_STEPS) return "stuck";
      if (statement.kind === "compute") {
        const { operation, operands, result } = statement;
        values.set(result, evaluator(operation, operands[operands.length - 1].type, result.type)(...operands.map(of)));
      } else if (statement.kind === "exit") return statement;
      else if (statement.kind === "if") left = run(of(statement.condition) ? statement.whenTrue : statement.whenFalse);
      else if (statement.kind === "block") {
        left = run(statement.body);
        if (typeof left === "object" && left.label === statement.label)
          left = void assign(statement.results, left.values);
      } else if (statement.kind === "loop") {
        const variables = statement.carried.map(({ variable }) => variable);
        for (let from: "initial" | "next" = "initial"; !left; from = "next") {
          assign(
            variables,
            statement.carried.map((one) => one[from]),
          );
          left = ++steps > MOST_STEPS ? "stuck" : run(statement.body);
        }
      } else if (statement.kind === "clear") arrays.set(statement.memory, []);
      else if (statement.kind === "load" || statement.kind === "store") {
        const { memory, indices, type } = statement.place;
        const array = memory.space === "table" ? (memory.values as Scalar[]) : arrays.get(memory);
        if (!array || !("shape" in memory) || loadedType(type) !== type) return "stuck";
        const at = indices.map((index) => of(index) as number);
        if (at.some((index, axis) => index < 0 || index >= memory.shape[axis])) return "stuck";
        const flat = at.reduce((sum, index, axis) => sum * memory.shape[axis] + index, 0);
        if (statement.kind === "store") array[flat] = of(statement.value);
        else values.set(statement.result, array[flat] ?? coerce(statement.result.type, 0));
      } else if (
        statement.kind === "require" ? !of(statement.condition) : !["print", "checkIndex"].includes(statement.kind)
      )
        return "stuck";
      if (left) return left;
    }
    return undefined;
  }
  return run(body) ? undefined : results.map(of);
}

/** An operator that gives the lesser or the greater of its operands, as `(p, q) => (q > p ? q : p)` does. */
interface Choice {
  readonly extreme: "min" | "max";
  /** Among floats, unless it treats NaN in some other way than a plain comparison does. */
  readonly pick: Picking | undefined;
}

/** Whether it does nothing but compare its parameters with each other, and pass one of them on. */
function onlyChooses({ parameters, body }: Routine): boolean {
  const isAllowed = (statement: Statement): boolean => {
    if (operandsOf(statement).some(({ kind, type }) => kind === "constant" && type !== "bool")) return false;
    if (statement.kind !== "compute") return ["block", "if", "exit"].includes(statement.kind);
    const { operation, operands, result } = statement;
    if (result.type !== "bool") return operation === "select" || keepsBits(statement);
    return operands.every((operand) => operand.type === "bool" || parameters.some((one) => one === operand));
  };
  return !someStatement(body, (statement) => !isAllowed(statement));
}

/** Without the cuts to a narrow integer, which change nothing in a routine that only chooses among such. */
function withoutNarrowing(routine: Routine, type: ScalarType): Routine {
  const spare = 32 - 8 * sizeOf(type);
  if (spare <= 0 || !isInteger(loadedType(type))) return routine;
  const shifted = new Map<Operand, Operand>();
  const leave: Exit = { kind: "exit", site: routine.body[0]?.site, label: { name: "end" }, values: routine.results };
  const body = rewrite([...routine.body, leave], (one) => {
    if (one.kind !== "compute" || one.operands.length !== 2) return undefined;
    const [a, b] = one.operands;
    if (one.operation === "shl" && isConstant(b, spare)) shifted.set(one.result, a);
    if (type[0] === "u") return one.operation === "and" && isConstant(b, -1 >>> spare) ? [a] : undefined;
    return one.operation === "shr" && isConstant(b, spare) && shifted.has(a) ? [shifted.get(a)!] : undefined;
  });
  const { values: results } = body.pop() as Exit;
  return { ...routine, body: removeDeadCode(body, results), results };
}

/** What such a routine does follows from how its operands compare, so a few trials prove it. */
function choiceOf(routine: Routine): Choice | undefined {
  const [{ type }, ...others] = routine.parameters;
  if (others.length !== 1 || type === "bool" || !onlyChooses(routine)) return undefined;
  const gives = (a: number, b: number, wanted: number): boolean =>
    Object.is(evaluate(routine, [coerce(type, a), coerce(type, b)])?.[0], coerce(type, wanted));
  const extreme = (["min", "max"] as const).find((one) => gives(1, 2, Math[one](1, 2)) && gives(2, 1, Math[one](1, 2)));
  if (!extreme || !isFloat(type)) return extreme && { extreme, pick: undefined };
  const [staysNaN, becomesNaN] = [gives(Number.NaN, 1, Number.NaN), gives(1, Number.NaN, Number.NaN)];
  const relation = (extreme === "min") === staysNaN ? "<" : ">";
  const pick: Picking = `${staysNaN ? "" : "!"}${relation}${gives(0, -0, -0) === staysNaN ? "=" : ""}`;
  return { extreme, pick: staysNaN === becomesNaN ? undefined : pick };
}

/** Small and distinct, so that nothing overflows, and no two count as a run of equal keys. 0 and 1 often mark something. */
const TRIPLES = [
  [2, 3, 5],
  [7, 4, 2],
  [3, 9, 6],
  [8, 2, 5],
  [5, 7, 3],
];
const SIGNED_TRIPLES = [
  [2, -7, 3],
  [-4, 9, -2],
  [3, 6, -8],
  [-5, -3, -9],
  [2, -9, -4],
];
const LANDMARKS = [0, 1, -1, 2, 7, -5, 100, -100, 3e4, -3e4, 2e9, -2e9, 1e30, -1e30];
/** Regrouping floats changes their last bits. */
const TOLERANCE = 1e-3;

/** Samples that could not be worked out prove nothing, and neither does an overflow. A NaN counts if `minds`. */
function differences(first: Sample, second: Sample, types: readonly ScalarType[], minds: boolean): number[] {
  if (!first || !second) return [];
  return [...first.keys()].filter((n) => {
    if (first[n] === second[n] || !isFloat(loadedType(types[n]))) return first[n] !== second[n];
    const [x, y] = [first[n] as number, second[n] as number];
    if (!Number.isFinite(x - y)) return minds && Number.isNaN(x) !== Number.isNaN(y);
    return Math.abs(x - y) > TOLERANCE * (1 + Math.abs(x));
  });
}

const comparesFloats = (statement: Statement): boolean =>
  statement.kind === "compute" && statement.result.type === "bool" && isFloat(statement.operands[0].type);

/** What NaN does to an operator that is no fold. */
export interface AtNaN {
  readonly contests: readonly Contest[];
  /** A NaN in these scalars of an element makes the result depend on the grouping in some other way. */
  readonly unsafe: readonly number[];
}

/** An operator from a total and an element to a new total. */
export class Algebra {
  /** Elements may be combined in any order. */
  readonly commutes: boolean;
  /** If it is a fold, how each scalar of two partial totals merges. */
  readonly merges: readonly Merge[] | undefined;
  /** It is no more than those merges. */
  readonly isPlain: boolean;
  /** If it chooses among floats, whose order matters only for zeros and NaN. Among integers it simply commutes. */
  readonly choice: "min" | "max" | undefined;
  /** If it chooses the lesser or the greater, among numbers of any kind. */
  readonly extreme: "min" | "max" | undefined;
  readonly #routine: Routine | undefined;
  readonly #types: readonly ScalarType[];
  readonly #triples: readonly (readonly Sample[])[];
  /** Values that may not compare: with a NaN, or all zeros, whose quotient is one. */
  readonly #odds: readonly Sample[];
  #isAssociative: boolean | undefined;
  #atNaN: AtNaN | undefined;
  #last: { readonly start: readonly Scalar[]; readonly isNeutral: boolean } | undefined;

  /**
   * `fn(acc, ...scalars)` takes the scalars of a total and then those of an element, and gives those of the new total.
   * Elements of the total's own type need no `elements`. `sources` are the types that the element's scalars were converted from.
   */
  constructor(
    fn: (...args: never[]) => unknown,
    types: readonly ScalarType[],
    elements: readonly ScalarType[] | undefined,
    sources: readonly ScalarType[],
    float: FloatType,
  ) {
    this.#types = types;
    try {
      this.#routine = compileRoutine(fn, [...types, ...(elements ?? types)].map(loadedType), { float });
    } catch (error) {
      // The kernel that calls the operator reports this, and shows more of its surroundings.
      if (!(error instanceof CompileError)) throw error;
    }
    const routine = this.#routine;
    const symmetry = routine && !elements ? symmetryOf(routine) : undefined;
    this.isPlain = symmetry !== undefined && !symmetry.includes(undefined);
    const choice = routine && !elements && !this.isPlain ? choiceOf(withoutNarrowing(routine, types[0])) : undefined;
    // Only without branches, and with equal values shared, does a comparison show what it picks.
    const fold =
      routine && !this.isPlain && !choice
        ? (foldOf(routine, types, sources) ?? foldOf(simplifyRoutine(routine, false, MOST_STEPS), types, sources))
        : undefined;
    const amongFloats = isFloat(loadedType(sources[0])) && isFloat(loadedType(types[0])) ? choice : undefined;
    this.merges = this.isPlain ? (symmetry as Merge[]) : amongFloats?.pick ? [amongFloats.pick] : fold?.merges;
    this.choice = amongFloats?.extreme;
    this.extreme = choice?.extreme;
    this.commutes = symmetry !== undefined || fold?.commutes || (choice !== undefined && !this.choice);

    // Remainders and Euclid's loop are meant for natural numbers, and the fields of an object are often counts.
    const isNatural =
      types.length > 1 ||
      someStatement(
        routine?.body ?? [],
        (one) => one.kind === "loop" || (one.kind === "compute" && one.operation === "rem"),
      );
    const both = (pattern: RegExp): boolean => !isNatural && pattern.test(types[0]) && pattern.test(sources[0]);
    const scale = both(/^b?f/) ? 0.7 : 1;
    const triples = both(/^(i|b?f)/) ? [...TRIPLES, ...SIGNED_TRIPLES] : TRIPLES;
    this.#triples = triples.map((_, n) =>
      [0, 1, 2].map((k) => this.#sample((scalar) => scale * triples[(n + scalar) % triples.length][k])),
    );
    const mayBeNaN = [...types.keys()].filter((n) => [types[n], sources[n]].every((one) => /^b?f/.test(one)));
    this.#odds = someStatement(routine?.body ?? [], comparesFloats)
      ? [...mayBeNaN.map((n) => this.#triples[0][1]!.with(n, Number.NaN)), this.#sample(() => 0)]
      : [];
  }

  /** False only if a trial has shown otherwise. */
  get isAssociative(): boolean {
    const op = this.#apply;
    this.#isAssociative ??= this.#triples.every(
      ([a, b, c]) => differences(op(op(a, b), c), op(a, op(b, c)), this.#types, false).length === 0,
    );
    return this.#isAssociative;
  }

  get atNaN(): AtNaN {
    if (this.#atNaN) return this.#atNaN;
    const { contests, unexplained } = contestsOf(this.merges ? [] : this.#odds, {
      apply: this.#apply,
      differences: (a, b) => differences(a, b, this.#types, true),
      pairs: this.#triples.flatMap(([a, b]) => [[a, b] as const, [b, a] as const]),
    });
    this.#atNaN = { contests, unsafe: unexplained.map((odd) => odd!.findIndex(Number.isNaN)).filter((n) => n >= 0) };
    return this.#atNaN;
  }

  /** Whether, in a trial, every run of elements may begin from `start` anew without changing the total. */
  isNeutral(start: readonly Scalar[]): boolean {
    if (this.#last?.start.every((value, n) => Object.is(value, start[n]))) return this.#last.isNeutral;
    const op = this.#apply;
    const joins = (before: Sample, ...run: Sample[]): boolean => {
      const total = op(start, before);
      const [apart, along] = [op(total, run.reduce(op, start)), run.reduce(op, total)];
      // Where a trial proves nothing, the start had better count once.
      return differences(apart, along, this.#types, true).length === 0;
    };
    const holdsAtLandmarks = (): boolean => {
      const samples = this.#landmarks(start);
      return samples.every((a, n) => joins(a) && joins(a, samples[(n + 1) % samples.length]) && joins(a, samples[0]));
    };
    const isNeutral =
      !start.some((value, n) => value === 0 && this.#takesTies(start, n)) &&
      op(start, start)?.every((value, n) => value === start[n]) === true &&
      this.#triples.every(([a, b, c]) => joins(a, b, c)) &&
      this.#odds.every((odd) =>
        this.#triples.every(([a, b]) => joins(a, odd) && joins(a, odd, b) && joins(a, b, odd) && joins(odd, a, b)),
      ) &&
      holdsAtLandmarks();
    this.#last = { start, isNeutral };
    return isNeutral;
  }

  /** Whether a start of 0 would take the place of a total of -0, or the reverse. */
  #takesTies(start: readonly Scalar[], n: number): boolean {
    const total = this.#apply(start, start.with(n, -start[n]));
    return this.#odds.length > 0 && !Object.is(this.#apply(total, start)?.[n], total?.[n]);
  }

  readonly #apply = (a: Sample, b: Sample): Sample => a && b && this.#routine && evaluate(this.#routine, [...a, ...b]);

  #sample(pick: (scalar: number) => number): Scalar[] {
    return this.#types.map((type, n) => {
      const value = pick(n);
      if (type === "bool") return value % 2 !== 0;
      const bits = 8 * sizeOf(type);
      if (bits >= 32 || isHalf(type)) return coerce(loadedType(type), value);
      return type[0] === "i" ? (value << (32 - bits)) >> (32 - bits) : value & (2 ** bits - 1);
    });
  }

  /** Values of every size, and on both sides of the start and of each constant in the code. */
  #landmarks(start: readonly Scalar[]): Sample[] {
    const marks = new Set(start.map(Number));
    forEachStatement(this.#routine?.body ?? [], (statement) => {
      for (const operand of operandsOf(statement)) if (operand.kind === "constant") marks.add(Number(operand.value));
    });
    const near = [...marks]
      .filter(Number.isFinite)
      .slice(0, LANDMARKS.length)
      .flatMap((mark) => [mark - 1, mark, mark + 1]);
    const all = [...LANDMARKS, ...near, ...start.map(Number).filter((mark) => Math.abs(mark) === Infinity)];
    return all.map((_, n) => this.#sample((scalar) => all[(n + scalar) % all.length]));
  }
}
