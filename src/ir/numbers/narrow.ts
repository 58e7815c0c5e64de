/**
 * Narrowing: the front end computes every plain number as JavaScript does, in `f64`. This gives each the type that
 * `Representation` has chosen, and changes no result.
 *
 *     a = convert.f64 y; b = a * 640.0; check b; i = wrap.i32 b   =>   i = y * 640; check i       where y < 2^20
 */
import { isSingle, isWholeUpTo, mayBe, mayBeZero, SAFE_INTEGER } from "../analysis/float-intervals.ts";
import { I32_MAX, type Interval, Trait } from "../analysis/intervals.ts";
import { ANY_LAUNCH, type LaunchBounds, type Subject } from "../analysis/ranges.ts";
import { Builder } from "../builder.ts";
import { memoised } from "../maps.ts";
import type {
  ArrayMemory,
  Carried,
  CheckIndex,
  Compute,
  Label,
  Load,
  Message,
  Operand,
  Program,
  Routine,
  Statement,
  TableMemory,
  Type,
  Variable,
} from "../nodes.ts";
import { COMMUTATIVE, COMPARISONS, resultType } from "../operations.ts";
import { reduce } from "../passes/algebra.ts";
import { removeDeadCode } from "../passes/dead-code.ts";
import { mapStatement } from "../rewrite.ts";
import { coerce, constant, isFloat, isInteger, variable } from "../types.ts";
import { countInIntegers } from "./float-counters.ts";
import { roundBeforeMerges } from "./merged-quotients.ts";
import { joinQuotients } from "./nested-quotients.ts";
import { settlePowers } from "./powers.ts";
import { contentOf, Demand, type Method, type NumberRules, Representation, ROUNDINGS } from "./representation.ts";
import { splitIndices } from "./split-indices.ts";
import { compareWithSingle, divideWhole, failUnless, Whole64 } from "./whole-numbers.ts";

export type { NumberRules };

const MOST_SPLITTINGS = 3;
const INDEX_ADVICE = ". An index must be a whole number.";

/** Takes `results` as operands that are read after the body, and gives what stands for them. */
export function narrowNumbers(
  program: Subject & Partial<Pick<Program, "scalars">>,
  launch: LaunchBounds,
  rules: NumberRules,
  results: readonly Operand[] = [],
): { body: Statement[]; results: Operand[]; scalars: Variable[] } {
  const represent = (body: readonly Statement[]) => new Representation({ ...program, body }, results, launch, rules);
  const joined = joinQuotients(program.body);
  const settled = rules.hasF64 ? joined : settlePowers(roundBeforeMerges(joined), represent);
  let [split, numbers] = [settled, represent(settled)];
  const counting = results.length === 0 ? countInIntegers(split, numbers) : split;
  if (counting !== split) [split, numbers] = [counting, represent(counting)];
  // `k + 1` looks small after the check of `k`, until that check has been split.
  for (let round = 0; results.length === 0 && round < MOST_SPLITTINGS; round++) {
    const next = splitIndices(split, numbers);
    if (next === split) break;
    [split, numbers] = [next, represent(next)];
  }
  const narrowing = new Narrowing(numbers);
  const scalars = (program.scalars ?? []).map((scalar) => narrowing.argument(scalar));
  const body = narrowing.list(split);
  const kept = results.map(narrowing.current);
  return { body: removeDeadCode(body, kept, ({ kind }) => kind === "compute"), results: kept, scalars };
}

/** The same with nothing known of a launch. */
export function narrowRoutine(
  { results, ...program }: Omit<Routine, "parameters"> & Partial<Subject>,
  rules: NumberRules,
): Omit<Routine, "parameters"> {
  const subject = { views: [], blockDim: [1, 1, 1], warpSize: 1, ...program } as const;
  const { body, results: kept } = narrowNumbers(subject, ANY_LAUNCH, rules, results);
  return { body, results: kept };
}

class Narrowing {
  readonly #numbers: Representation;
  readonly #replaced = new Map<Operand, Operand>();
  readonly #resultsAt = new Map<Label, readonly Variable[]>();
  readonly #carried = new Set<Operand>();
  readonly #tables = memoised((table: TableMemory) =>
    memoised((element: Type): TableMemory => {
      const isWide = element === "i64";
      const convert = (value: number) => (isWide ? Whole64.constantOf(value).value : coerce(element, value));
      return element === table.element ? table : { ...table, element, values: (table.values as number[]).map(convert) };
    }),
  );
  readonly #arrays = memoised(({ content, ...memory }: ArrayMemory): ArrayMemory => {
    const element = this.#redefine(content!, this.#numbers.typeOfMerge(content!)).type;
    return { ...memory, element };
  });
  /** The last check of an index, whose integer serves the conversion that the front end puts right behind it. */
  #checked: { readonly made: CheckIndex; readonly index: Operand } | undefined;

  constructor(numbers: Representation) {
    this.#numbers = numbers;
  }

  readonly current = (operand: Operand): Operand => this.#replaced.get(operand) ?? operand;

  /** A double that is only ever rounded arrives rounded, which spares every thread of a GPU a slow conversion. */
  argument(scalar: Variable): Variable {
    const isRounded = scalar.type === "f64" && (this.#numbers.demandOn(scalar) & ~Demand.sign) === Demand.single;
    return isRounded && this.#numbers.rules.hasF64 ? this.#redefine(scalar, "f32") : scalar;
  }

  list(body: readonly Statement[], finish?: (out: Statement[]) => void): Statement[] {
    const out: Statement[] = [];
    for (const statement of body) {
      const build = new Builder(statement.site);
      build.statements = out;
      this.#statement(statement, build);
    }
    finish?.(out);
    return out;
  }

  /** The operand in that type: its low bits in an integer of 32, rounded in an `f32`, and else the same value. */
  #as(build: Builder, operand: Operand, type: Type, interval = this.#numbers.definedAs(operand)): Operand {
    const now = this.current(operand);
    if (now.type === type) return now;
    if (operand.type !== "f64") return now;
    if (type === "i64") return new Whole64(build).from(now, interval);
    if (now.kind === "constant" && now.type !== "i64") return constant(type, now.value);
    if (now.type === "i64" && isFloat(type)) return new Whole64(build).toFloat(now, type, interval);
    return build.cast(isInteger(type) && isFloat(now.type) ? "wrap" : "convert", type, now);
  }

  /** For a merge. Without `f64`, one of whole numbers and fractions is an `f32`, which must not round the whole ones. */
  #merged(build: Builder, operand: Operand, into: Variable, type: Type): Operand {
    const [interval, demand] = [this.#numbers.definedAs(operand), this.#numbers.demandOn(into)];
    const merged = this.#as(build, operand, type);
    const isRounded =
      type === "f32" && operand.type === "f64" && !isSingle(interval) && !mayBe(interval, Trait.fraction);
    const counts = operand.kind === "constant" ? Demand.whole : Demand.whole | Demand.value;
    if (isRounded && demand & counts && !isSingle(this.#numbers.definedAs(into))) {
      new Whole64(build).checkHeldBy(merged, this.#as(build, operand, "i64"));
    }
    return merged;
  }

  #redefine(old: Variable, type: Type): Variable {
    if (old.type === type) return old;
    const made = variable(type, old.name);
    this.#replaced.set(old, made);
    return made;
  }

  #statement(statement: Statement, build: Builder): void {
    const numbers = this.#numbers;
    const merge = (old: Variable): Variable => this.#redefine(old, numbers.typeOfMerge(old));
    const add = (made: Statement): void => build.add([made]);
    const message = (parts: Message): Message =>
      parts.map((part) => (typeof part === "string" ? part : this.current(part)));
    if (this.#arrayAccess(statement, build)) return;
    switch (statement.kind) {
      case "compute":
        this.#compute(statement, build);
        break;
      case "checkIndex":
        this.#checkIndex(statement, build);
        break;
      case "block": {
        this.#resultsAt.set(statement.label, statement.results);
        add({ ...statement, results: statement.results.map(merge), body: this.list(statement.body) });
        break;
      }
      case "exit": {
        const results = this.#resultsAt.get(statement.label)!;
        const values = statement.values.map((one, n) => this.#input(build, one, results[n]));
        add({ ...statement, values });
        break;
      }
      case "loop":
      case "distribute":
        this.#loop(statement, build);
        break;
      case "shuffle": {
        const result = merge(statement.result);
        const value = this.#input(build, statement.value, statement.result);
        add({
          ...statement,
          result,
          value,
          selector: this.current(statement.selector),
          width: this.current(statement.width),
        });
        break;
      }
      case "warpCombine": {
        const { result, value } = statement;
        const type = result.type === "f64" ? numbers.typeOfCombination(result) : result.type;
        add({ ...statement, result: this.#redefine(result, type), value: this.#as(build, value, type) });
        const mayRound = type !== result.type && !isWholeUpTo(numbers.definedAs(result), SAFE_INTEGER);
        if (type === "i64" && mayRound) new Whole64(build).check(this.current(result));
        break;
      }
      case "require": {
        const condition = this.current(statement.condition);
        if (condition.kind === "variable" || !condition.value) {
          add({ ...statement, condition, message: message(statement.message) });
        }
        break;
      }
      case "print":
        add({ ...statement, message: message(statement.message) });
        break;
      default: {
        const use = (one: Operand): Operand => this.#as(build, one, one.type);
        const mapped = mapStatement(statement, use, (body) => this.list(body));
        add(mapped.kind === "load" ? this.#load(mapped) : mapped);
      }
    }
  }

  /** An array of plain numbers takes one type for all of them. Returns whether the statement was about one. */
  #arrayAccess(statement: Statement, build: Builder): boolean {
    if (statement.kind !== "clear" && statement.kind !== "load" && statement.kind !== "store") return false;
    const wide = statement.kind === "clear" ? statement.memory : statement.place.memory;
    const content = contentOf(wide);
    if (!content) return false;
    const memory = this.#arrays(wide as ArrayMemory);
    if (this.#numbers.demandOn(content) === 0) return true;
    if (statement.kind === "clear") {
      build.add([{ ...statement, memory }]);
      return true;
    }
    const type = memory.element as Type;
    const place = { ...statement.place, memory, type, indices: statement.place.indices.map(this.current) };
    if (statement.kind === "load") build.add([{ ...statement, place, result: this.#redefine(statement.result, type) }]);
    else build.add([{ ...statement, place, value: this.#input(build, statement.value, content) }]);
    return true;
  }

  /** What flows into a merge. One that has no user left takes anything. */
  #input(build: Builder, operand: Operand, into: Variable): Operand {
    const { type } = this.current(into);
    const isDead = into.type === "f64" && this.#numbers.demandOn(into) === 0;
    return isDead ? constant(type, 0) : this.#merged(build, operand, into, type);
  }

  #load(load: Load): Load {
    const { result, place } = load;
    if (result.type !== "f64" || place.memory.space !== "table") return load;
    const type = this.#numbers.typeOfMerge(result);
    return {
      ...load,
      result: this.#redefine(result, type),
      place: { ...place, type, memory: this.#tables(place.memory)(type) },
    };
  }

  #loop(loop: Extract<Statement, { carried: unknown }>, build: Builder): void {
    const variables = loop.carried.map(({ variable: old }) => this.#redefine(old, this.#numbers.typeOfMerge(old)));
    for (const { variable: old } of loop.carried) this.#carried.add(old);
    const initial = loop.carried.map((one) => this.#input(build, one.initial, one.variable));
    const end = new Builder(loop.site);
    let carried: Carried[] = [];
    const body = this.list(loop.body, (out) => {
      carried = loop.carried.map((one, n) => ({
        variable: variables[n],
        initial: initial[n],
        next: this.#input(end, one.next, one.variable),
      }));
      // Nothing may follow an exit, and then no next turn needs the values.
      if (out.at(-1)?.kind !== "exit") out.push(...end.statements);
      else carried = carried.map((one) => ({ ...one, next: one.variable }));
    });
    if (loop.kind === "loop") {
      build.add([{ ...loop, carried, body }]);
      return;
    }
    const results = loop.results.map((old, n) => this.#redefine(old, variables[n].type));
    build.add([
      { ...loop, begin: loop.begin.map(this.current), end: loop.end.map(this.current), carried, results, body },
    ]);
  }

  #checkIndex(check: CheckIndex, build: Builder): void {
    const [index, extent] = [this.current(check.index), this.current(check.extent)];
    let narrow = index;
    const source = this.#numbers.computationOf(check.index);
    if (source?.operation === "div" && source.result.type === "f64" && isInteger(index.type)) {
      this.#checkQuotient(source, index.type, extent, build);
    }
    if (index.type !== "i32" && index.type !== "u32") {
      narrow = build.cast(isFloat(index.type) ? "saturate" : "convert", "i32", index);
      if (!isWholeUpTo(this.#numbers.operandsAt(check)[0], I32_MAX)) {
        const isValid = build.compute("eq", build.cast("convert", index.type, narrow), index);
        const message = ["index ", index, " is out of bounds for an extent of ", extent, INDEX_ADVICE];
        failUnless(build, isValid, "index-out-of-bounds", ...message);
      }
    }
    const made = { ...check, index: narrow, extent };
    build.add([made]);
    this.#checked = { made, index: check.index };
  }

  /** A quotient that has become a division of integers is an index only if that leaves nothing over. */
  #checkQuotient(quotient: Compute, type: Type, extent: Operand, build: Builder): void {
    const intervals = this.#numbers.operandsAt(quotient);
    const [a, b] = quotient.operands.map((one, n) => this.#as(build, one, type, intervals[n]));
    const isWhole = build.compute("and", build.compute("ne", b, 0), build.compute("eq", build.compute("rem", a, b), 0));
    const shown = build.compute("div", build.cast("convert", "f32", a), build.cast("convert", "f32", b));
    const message = ["index ", shown, " (", a, " / ", b, ") is out of bounds for an extent of ", extent];
    failUnless(build, isWhole, "index-out-of-bounds", ...message, INDEX_ADVICE);
  }

  #compute(statement: Compute, build: Builder): void {
    const { operands, result } = statement;
    const isWide = operands.some(({ type }) => type === "f64");
    if (result.type === "f64" && this.#numbers.demandOn(result) === 0) return;
    const made = isWide
      ? this.#fromDoubles(statement, build)
      : (this.#toDouble(statement, build) ?? this.#folded(statement));
    if (!made) build.add([{ ...statement, operands: operands.map(this.current) }]);
    else this.#replaced.set(result, made);
    if (made?.kind === "variable" && made === (build.statements.at(-1) as Compute | undefined)?.result) {
      made.name ??= result.name;
    }
  }

  /** A condition of which a part has turned out to be constant. */
  #folded(statement: Compute): Operand | undefined {
    const operands = statement.operands.map(this.current);
    if (!operands.some((one, n) => one.kind === "constant" && one !== statement.operands[n])) return undefined;
    const ordered =
      operands[0].kind === "constant" && COMMUTATIVE.has(statement.operation) ? operands.toReversed() : operands;
    const reduced = reduce({ ...statement, operands: ordered }, () => undefined);
    return reduced && "kind" in reduced ? reduced : undefined;
  }

  /** The tests that the front end makes of whether a double is whole and finite, where they are certain to pass. */
  #certain({ operation, operands: [a, b] }: Compute, [first]: readonly Interval[]): Operand | undefined {
    if (mayBe(first, Trait.nan)) return undefined;
    const isSame = operation === "eq" && this.current(a) === this.current(b);
    const isBelow =
      operation === "lt" && b.kind === "constant" && Number(b.value) >= SAFE_INTEGER && first[1] < SAFE_INTEGER;
    return isSame || isBelow ? constant("bool", true) : undefined;
  }

  /** `k < n / 2` as `k < ceil(n / 2)` in integers, by which later passes know a counted loop. */
  #counterTest({ operation, operands }: Compute, intervals: readonly Interval[], build: Builder): Operand | undefined {
    const now = operands.map(this.current);
    const at = operands.findIndex((one, n) => this.#carried.has(one) && now[n].type === "i32");
    const isOrder = operation === "lt" || operation === "le";
    if (!isOrder || at < 0 || !isFloat(now[1 - at].type) || !isWholeUpTo(intervals[at], I32_MAX - 1)) return undefined;
    const bound = now[1 - at];
    if (bound.kind === "constant" || this.#carried.has(operands[1 - at])) return undefined;
    const whole = build.compute((operation === "lt") === (at === 0) ? "ceil" : "floor", bound);
    let limit = build.cast("saturate", "i32", whole);
    if (mayBe(intervals[1 - at], Trait.nan))
      limit = build.compute("select", build.compute("eq", bound, bound), limit, at === 0 ? -I32_MAX : I32_MAX);
    return build.compute(operation, ...now.with(1 - at, limit));
  }

  /** A conversion that keeps the value can wait until a user needs it. */
  #toDouble({ operation, operands, result }: Compute, build: Builder): Operand | undefined {
    if (result.type !== "f64" || operation !== "convert") return undefined;
    const source = this.current(operands[0]);
    if (source.type === "i32" || source.type === "u32" || source.type === "f32") return source;
    if (this.#numbers.rules.hasF64) return undefined;
    if (this.#numbers.typeOfMerge(result) === "f32") return build.cast("convert", "f32", source);
    return new Whole64(build).fromBigint(source);
  }

  #fromDoubles(statement: Compute, build: Builder): Operand | undefined {
    const numbers = this.#numbers;
    const { operation, operands, result } = statement;
    const method = numbers.methodOf(statement);
    const { type, division } = method;
    const intervals = numbers.operandsAt(statement);
    const [a] = operands;
    if (division) return this.#quotient(statement, division, method, build);
    if (operation === "select") {
      const [condition, ...arms] = operands;
      return build.compute(
        "select",
        this.current(condition),
        ...arms.map((arm) => this.#merged(build, arm, result, type)),
      );
    }
    if (operation === "bitcast" && result.type === "f64") {
      // The user has asked for an f64, which a device without any must refuse.
      return numbers.rules.hasF64 ? this.current(a) : build.cast("bitcast", "f64", this.#as(build, a, "i64"));
    }
    if (result.type !== "f64" && !COMPARISONS.has(operation)) return this.#conversion(statement, build);
    const certain = this.#certain(statement, intervals);
    if (certain) return certain;
    const counted = isFloat(type) ? this.#counterTest(statement, intervals, build) : undefined;
    if (counted) return counted;
    if (COMPARISONS.has(operation) && !numbers.rules.hasF64 && type !== "i32" && type !== "u32") {
      const now = operands.map(this.current);
      const isMixed = now.some((one) => one.type === "f32") && now.some((one) => isInteger(one.type));
      if (isMixed && !intervals.every(isSingle)) return compareWithSingle(build, operation, now[0], now[1]);
    }
    if (ROUNDINGS.has(operation) && !mayBe(intervals[0], Trait.fraction)) return this.#as(build, a, type, intervals[0]);
    const isPick = operation === "min" || operation === "max";
    const given = operands.map((one, n) =>
      isPick ? this.#merged(build, one, result, type) : this.#as(build, one, type, intervals[n]),
    );
    if (operation === "abs" && type === "u32") return given[0];
    if (type === "i64" && !COMPARISONS.has(operation)) {
      return new Whole64(build).compute(operation, given, intervals, numbers.definedAs(result));
    }
    const made = variable(resultType(operation, type));
    build.add([{ ...statement, result: made, operands: given }]);
    return made;
  }

  #conversion(statement: Compute, build: Builder): Operand {
    const { operation, operands, result } = statement;
    const [interval] = this.#numbers.operandsAt(statement);
    const [source] = operands;
    const now = this.current(source);
    if (operation === "bitcast") return build.cast("bitcast", result.type, this.#as(build, source, "f64"));
    if (operation === "convert") return this.#as(build, source, result.type, interval);
    const { made, index } = this.#checked ?? {};
    if (index === source && made === build.statements.at(-1)) return build.cast("convert", result.type, made!.index);
    if (isFloat(now.type)) return build.cast(operation as "wrap", result.type, now);
    if (operation === "wrap") return build.cast("convert", result.type, now);
    return new Whole64(build).saturate(now, result.type, interval);
  }

  #quotient(statement: Compute, division: Compute, { type, rounding }: Method, build: Builder): Operand {
    const { operation, result } = statement;
    const intervals: readonly Interval[] = this.#numbers.operandsAt(division);
    const [a, b] = division.operands.map((one, n) => this.#as(build, one, type, intervals[n]));
    if (type === "f32") return build.compute(operation, build.compute("div", a, b));
    if (rounding) {
      const mean = divideWhole(build, rounding, a, b, intervals);
      if (operation === "wrap") return build.cast("convert", result.type, mean);
      if (!mayBeZero(intervals[1])) return mean;
      const byZero = build.compute("select", build.compute("eq", a, 0), constant("i32", 0), I32_MAX);
      return build.compute("select", build.compute("eq", b, 0), byZero, mean);
    }
    const isLow =
      operation === "wrap" || operation === "div" || (this.#numbers.demandOn(result) & ~Demand.whole) === Demand.low;
    if (type === "i64") {
      const wide = new Whole64(build);
      for (const [n, one] of [a, b].entries()) if (!isWholeUpTo(intervals[n], SAFE_INTEGER)) wide.check(one);
      if (!isLow && mayBeZero(intervals[1])) wide.checkDivisor(b);
    }
    const quotient = divideWhole(build, ROUNDINGS.has(operation) ? operation : "trunc", a, b, intervals);
    return operation === "wrap" ? build.cast("convert", result.type, quotient) : quotient;
  }
}
