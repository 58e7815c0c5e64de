/**
 * One execution of a statement, as constraints: its integers are linear in the counters of its loops, and the
 * conditions on its path restrict those. What cannot be said so is an unknown within its range, and brings a doubt.
 */
import { memoised } from "../maps.ts";
import type { Block, Compute, Distribute, Exit, Loop, Operand, Scalar, Statement } from "../nodes.ts";
import { escapesOf } from "../walk.ts";
import { coefficientsOf, constantOf, isSmall, sum } from "./affine.ts";
import {
  all,
  any,
  atMost,
  between,
  DOUBT,
  differ,
  equal,
  FALSE,
  type Formula,
  fixed,
  type Linear,
  linear,
  solve,
  TRUE,
  type Unknown,
} from "./constraints.ts";
import { contains, type Interval, TYPE_INTERVALS, UNBOUNDED } from "./intervals.ts";
import type { Path, Paths } from "./paths.ts";
import { computationOf } from "./use-def.ts";

export interface Quantity extends Unknown {
  readonly bounds: Interval;
  /** The operand, if nothing but its bounds is known of it. */
  readonly opaque?: Operand;
  /** The ways to read it as a multiple of an invariant, as `y * width` is. */
  products?: readonly { readonly stride: Operand; readonly of: Linear }[];
}

/** What all the instances of one question have in common. */
export interface Setting {
  readonly paths: Paths;
  intervalOf(operand: Operand): Interval;
  /** The value of a parameter at the launch. Without it they are unknowns. */
  readonly known?: (parameter: Operand) => Scalar;
  /** Whether a condition is taken to come out whichever way is asked for. */
  readonly isGranted?: (condition: Operand) => boolean;
}

/** These keep the stack short, and leave out a sum that is meant to wrap, as in a hash. */
const MOST_DEPTH = 100;
const MOST_STEP = 2 ** 24;

let made = 0;

export const quantitiesIn = ({ terms }: Linear): Quantity[] => [...terms.keys()] as Quantity[];

function quantity(bounds: Interval, facts: (self: Linear) => Formula, opaque?: Operand): Linear {
  const unknown: Quantity = { id: made++, facts: TRUE, bounds, opaque };
  const self = linear(unknown);
  unknown.facts = facts(self);
  return self;
}

function boundsOf({ terms, offset }: Linear): Interval {
  let [low, high] = [offset, offset];
  for (const [unknown, count] of terms) {
    const { bounds } = unknown as Quantity;
    const ends = [bounds[0] * count, bounds[1] * count];
    [low, high] = [low + Math.min(...ends), high + Math.max(...ends)];
  }
  return [low, high];
}

/** `floor(dividend / divisor)` */
const quotientOf = (dividend: Linear, divisor: number): Linear => {
  const [low, high] = boundsOf(dividend);
  const bounds: Interval = [Math.floor(low / divisor), Math.floor(high / divisor)];
  return quantity(bounds, (self) => between(0, sum(dividend, self, -divisor), divisor - 1));
};

export class Instance {
  readonly #setting: Setting;
  readonly #paths: Paths;
  /** The instance that has the invariants for all. */
  readonly #first: Instance;
  readonly #contexts = new Map<Path | undefined, Formula>([[undefined, TRUE]]);
  #depth = 0;

  constructor(setting: Setting, first?: Instance) {
    this.#setting = setting;
    this.#paths = setting.paths;
    this.#first = first ?? this;
  }

  /** How many turns of a plain loop have ended. */
  readonly turnOf = memoised((_: Loop) => quantity([0, UNBOUNDED[1]], (self) => atMost(0, self)));

  /** It equals the integer modulo 2^32, which is enough for an index that is within bounds. */
  formOf(operand: Operand): Linear {
    return this.#ownerOf(operand).#forms(this.#paths.original(operand));
  }

  /** It equals the integer. */
  exactFormOf(operand: Operand): Linear {
    return this.#ownerOf(operand).#exactForms(this.#paths.original(operand));
  }

  /** What holds wherever this path is taken. */
  contextOf(path: Path | undefined): Formula {
    const steps: Path[] = [];
    for (let step = path; step && !this.#contexts.has(step); step = step.before) steps.push(step);
    for (const step of steps.reverse()) {
      this.#contexts.set(step, all(this.#contexts.get(step.before)!, this.#conditionAt(step)));
    }
    return this.#contexts.get(path)!;
  }

  /** What each turn adds to a carried value, if that is a known number. */
  stepOf(loop: Loop, variable: Operand): number | undefined {
    const { definitions, isInvariant } = this.#paths;
    const next = computationOf(loop.carried.find((one) => one.variable === variable)!.next, definitions);
    if (next?.operation !== "add" && (next?.operation !== "sub" || next.operands[0] !== variable)) return undefined;
    const other = next.operands.includes(variable) && next.operands.find(isInvariant);
    const step = other ? constantOf(this.formOf(other)) : undefined;
    return step === undefined || Math.abs(step) > MOST_STEP ? undefined : next.operation === "add" ? step : -step;
  }

  #ownerOf(operand: Operand): Instance {
    return this.#paths.isInvariant(operand) ? this.#first : this;
  }

  #knownValue(operand: Operand): Scalar | undefined {
    if (operand.kind === "constant") return operand.value;
    return this.#paths.isParameter(operand) ? this.#setting.known?.(operand) : undefined;
  }

  #nested<Result>(work: () => Result): Result | undefined {
    if (this.#depth > MOST_DEPTH) return undefined;
    this.#depth++;
    const result = work();
    this.#depth--;
    return result;
  }

  readonly #forms = memoised((operand: Operand): Linear => {
    const known = this.#knownValue(operand);
    return known === undefined
      ? (this.#nested(() => this.#expand(operand)) ?? this.#opaque(operand))
      : fixed(Number(known));
  });

  readonly #exactForms = memoised((operand: Operand): Linear => {
    const form = this.#forms(operand);
    const range = TYPE_INTERVALS[operand.type] ?? UNBOUNDED;
    return this.#staysIn(range, form, this.#paths.definitions.get(operand)) ? form : this.#opaque(operand);
  });

  #staysIn([low, high]: Interval, form: Linear, at: Statement | undefined): boolean {
    if (contains([low, high], boundsOf(form))) return true;
    const context = this.contextOf(at && this.#paths.points.get(at)?.path);
    return solve(all(any(atMost(form, low, 1), atMost(high, form, 1)), context)) === "never";
  }

  readonly #opaque = memoised((operand: Operand): Linear => {
    const bounds = this.#setting.intervalOf(operand);
    const doubt = this.#paths.isInvariant(operand) ? TRUE : DOUBT;
    return quantity(bounds, (self) => all(between(bounds[0], self, bounds[1]), doubt), operand);
  });

  #expand(operand: Operand): Linear | undefined {
    const definition = this.#paths.definitions.get(operand);
    const range = TYPE_INTERVALS[operand.type];
    if (!range || !definition) return undefined;
    if (definition.kind === "compute") return this.#computed(definition, range);
    if (definition.kind === "block") {
      const is = (self: Linear, value: Operand): Formula => equal(self, this.exactFormOf(value));
      return quantity(range, (self) => this.#resultOf(definition, operand, (value) => is(self, value)));
    }
    if (definition.kind === "distribute") return this.#turnIndex(definition, operand, range);
    if (definition.kind !== "loop") return undefined;
    const step = this.stepOf(definition, operand);
    if (step === undefined) return undefined;
    const start = this.exactFormOf(definition.carried.find(({ variable }) => variable === operand)!.initial);
    const value = sum(start, this.turnOf(definition), step);
    return quantity(range, (self) => all(equal(self, value), between(range[0], self, range[1])));
  }

  #turnIndex({ indices, begin, end }: Distribute, index: Operand, range: Interval): Linear | undefined {
    const axis = (indices as readonly Operand[]).indexOf(index);
    if (axis < 0) return undefined;
    const [low, high] = [this.exactFormOf(begin[axis]), sum(this.exactFormOf(end[axis]), -1)];
    const bounds: Interval = [Math.max(range[0], boundsOf(low)[0]), Math.min(range[1], boundsOf(high)[1])];
    return quantity(bounds, (self) => between(low, self, high));
  }

  #computed(statement: Compute, range: Interval): Linear | undefined {
    const { operation, operands } = statement;
    const [a, b, c] = operands;
    const exact = (operand: Operand): Linear => this.exactFormOf(operand);
    const choice = (cases: (self: Linear) => Formula[]): Linear =>
      quantity(this.#setting.intervalOf(statement.result), (self) => any(...cases(self)));
    if (a.type === "bool") {
      const [yes, no] = operation === "select" ? [exact(b), exact(c)] : [fixed(1), fixed(0)];
      return choice((self) => [
        all(this.#truth(a, true), equal(self, yes)),
        all(this.#truth(a, false), equal(self, no)),
      ]);
    }
    if (!TYPE_INTERVALS[a.type]) return undefined;
    const forms = operands.map((operand) => this.formOf(operand));
    const known = forms.map(constantOf);
    const factors = coefficientsOf(operation, known);
    if (factors) {
      const form = forms.reduce((total, part, n) => sum(total, part, factors[n]), fixed(0));
      return isSmall(form) ? form : undefined;
    }
    if (operation === "mul") return this.#product(statement);
    if (operation === "min" || operation === "max" || operation === "abs") {
      const [x, y] = [exact(a), b ? exact(b) : sum(fixed(0), exact(a), -1)];
      const wins = (self: Linear, one: Linear, other: Linear): Formula =>
        all(equal(self, one), operation === "min" ? atMost(one, other) : atMost(other, one));
      return choice((self) => [wins(self, x, y), wins(self, y, x)]);
    }
    const by = known[1];
    if (by === undefined || by < 0) return undefined;
    if (operation === "shr") return this.#quotient(exact(a), 2 ** (by & 31));
    const isMask = operation === "and" && Number.isInteger(Math.log2(by + 1));
    if (!isMask && ((operation !== "div" && operation !== "rem") || by === 0)) return undefined;
    // A mask takes no notice of a wrap or a sign. A division rounds down only if there is neither.
    const [dividend, divisor] = isMask ? [forms[0], by + 1] : [exact(a), by];
    if (!isMask && !this.#staysIn([0, range[1]], dividend, statement)) return undefined;
    const quotient = this.#quotient(dividend, divisor);
    if (operation === "div") return quotient;
    return quantity([0, divisor - 1], (self) => equal(self, sum(dividend, quotient, -divisor)));
  }

  readonly #quotients = memoised((_: Linear) => new Map<number, Linear>());

  #quotient(dividend: Linear, divisor: number): Linear {
    const known = this.#quotients(dividend);
    if (!known.has(divisor)) known.set(divisor, quotientOf(dividend, divisor));
    return known.get(divisor)!;
  }

  #product({ operands, result }: Compute): Linear {
    const { isInvariant, original } = this.#paths;
    const product = this.#opaque(result);
    quantitiesIn(product)[0].products = operands.flatMap((stride, n) =>
      isInvariant(stride) ? [{ stride: original(stride), of: this.formOf(operands[1 - n]) }] : [],
    );
    return product;
  }

  #truth(condition: Operand, holds: boolean): Formula {
    return this.#ownerOf(condition).#truths[Number(holds)](this.#paths.original(condition));
  }

  readonly #truths = [false, true].map((holds) =>
    memoised((condition: Operand): Formula => {
      const known = this.#knownValue(condition);
      if (known !== undefined) return known === holds ? TRUE : FALSE;
      if (this.#setting.isGranted?.(condition)) return TRUE;
      const formula = this.#nested(() => this.#decided(condition, holds));
      if (formula || !this.#paths.isInvariant(condition)) return formula ?? DOUBT;
      return equal(this.#opaque(condition), Number(holds));
    }),
  );

  #decided(condition: Operand, holds: boolean): Formula | undefined {
    const definition = this.#paths.definitions.get(condition);
    const is = (operand: Operand, wanted = holds): Formula => this.#truth(operand, wanted);
    if (definition?.kind === "block") return this.#resultOf(definition, condition, is);
    if (definition?.kind !== "compute") return undefined;
    const { operation, operands } = definition;
    const [a, b, c] = operands;
    if (a.type === "bool") {
      if (operation === "not") return is(a, !holds);
      if (operation === "and" || operation === "or") return ((operation === "and") === holds ? all : any)(is(a), is(b));
      const [whenTrue, whenFalse] =
        operation === "select"
          ? [is(b), is(c)]
          : [true, false].map((x) => is(b, (x === holds) === (operation === "eq")));
      return any(all(is(a, true), whenTrue), all(is(a, false), whenFalse));
    }
    if (!TYPE_INTERVALS[a.type]) return undefined;
    const [x, y] = [this.exactFormOf(a), this.exactFormOf(b)];
    if (operation === "eq" || operation === "ne") return (operation === "eq") === holds ? equal(x, y) : differ(x, y);
    const gap = operation === "lt" ? 1 : 0;
    return holds ? atMost(x, y, gap) : atMost(y, x, 1 - gap);
  }

  #resultOf({ body, label, results }: Block, result: Operand, is: (value: Operand) => Formula): Formula {
    const n = (results as readonly Operand[]).indexOf(result);
    return this.#course(body, FALSE, (exit) => (exit.label === label ? is(exit.values[n]) : FALSE));
  }

  /** What holds if control runs through the list, given what holds at its end and at each jump out of it. */
  #course(body: readonly Statement[], atEnd: Formula, atExit: (exit: Exit) => Formula): Formula {
    return body.reduceRight((after, statement): Formula => {
      if (statement.kind === "exit") return atExit(statement);
      if (escapesOf([statement]).size === 0) return after;
      if (statement.kind === "block") {
        return this.#course(statement.body, after, (exit) => (exit.label === statement.label ? after : atExit(exit)));
      }
      if (statement.kind !== "if") return DOUBT;
      const arms = [statement.whenFalse, statement.whenTrue].map((arm) => this.#course(arm, after, atExit));
      return any(...arms.map((arm, n) => (arm === FALSE ? arm : all(this.#truth(statement.condition, n === 1), arm))));
    }, atEnd);
  }

  #conditionAt(step: Path): Formula {
    if (step.kind === "branch") return this.#truth(step.condition, step.holds);
    if (step.kind === "past") return this.#course([step.statement], TRUE, () => FALSE);
    const indices = step.loop.kind === "distribute" ? step.loop.indices : [];
    return all(...indices.flatMap((index) => quantitiesIn(this.formOf(index)).map(({ facts }) => facts)));
  }
}
