import type { Compute, Distribute, Loop, Operand, Program, Statement, Variable } from "../nodes.ts";
import { mapBodies } from "../rewrite.ts";
import { fallsThrough } from "../walk.ts";
import { contains, hull, I32_MAX, type Interval, intervalOf, positionInterval, TYPE_INTERVALS } from "./intervals.ts";
import { numbering, ScopedMap } from "./scoped-map.ts";

/** Drops the bounds checks that the conditions, loops and checks before them already imply. */
export function removeProvenChecks(program: Program): Statement[] {
  // Each loop counter is first guessed only to rise, then only to fall. A round that refutes a guess is void.
  const refuted = new Map<Variable, number>();
  for (;;) {
    const prover = new Prover(program, refuted);
    prover.list(program.body);
    const prune = (list: readonly Statement[]): Statement[] =>
      list.filter((statement) => !prover.proven.has(statement)).map((statement) => mapBodies(statement, prune));
    if (prover.isSound) return prune(program.body);
  }
}

const UNKNOWN: Interval = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];

/** An operand as another plus a constant, where the sum is known not to wrap. */
type Shifted = readonly [base: Operand, offset: number];

class Prover {
  readonly proven = new Set<Statement>();
  isSound = true;
  readonly #program: Program;
  readonly #refuted: Map<Variable, number>;
  readonly #intervals = new ScopedMap<Operand, Interval>();
  /** For a pair of operands, the least `d` known with `first <= second + d`. */
  readonly #gaps = new ScopedMap<string, number>();
  readonly #shifts = new Map<Operand, Shifted>();
  readonly #definitions = new Map<Operand, Compute>();
  readonly #number = numbering();

  constructor(program: Program, refuted: Map<Variable, number>) {
    this.#program = program;
    this.#refuted = refuted;
    for (const extent of program.views.flatMap((view) => view.extents)) this.#intervals.set(extent, [0, I32_MAX]);
  }

  list(body: readonly Statement[]): void {
    for (const statement of body) this.#statement(statement);
  }

  #scope(work: () => void): void {
    this.#intervals.scope(() => this.#gaps.scope(work));
  }

  #statement(statement: Statement): void {
    switch (statement.kind) {
      case "compute":
        this.#compute(statement);
        break;
      case "position":
        this.#intervals.set(statement.result, positionInterval(statement, this.#program));
        break;
      case "load":
        this.#intervals.set(statement.result, TYPE_INTERVALS[statement.place.type] ?? this.#interval(statement.result));
        break;
      case "checkIndex": {
        const { index, extent } = statement;
        if (this.#interval(index)[0] >= 0 && this.#gap(index, extent) < 0) this.proven.add(statement);
        this.#narrow(index, [0, I32_MAX]);
        this.#assumeAtMost(index, extent, -1);
        break;
      }
      case "if":
        for (const holds of [true, false]) {
          this.#scope(() => {
            this.#assume(statement.condition, holds);
            this.list(holds ? statement.whenTrue : statement.whenFalse);
          });
        }
        if (!fallsThrough(statement.whenTrue)) this.#assume(statement.condition, false);
        else if (!fallsThrough(statement.whenFalse)) this.#assume(statement.condition, true);
        break;
      case "block":
        this.#scope(() => this.list(statement.body));
        break;
      case "loop":
      case "distribute":
        this.#scope(() => this.#loop(statement));
        break;
    }
  }

  #loop(loop: Loop | Distribute): void {
    if (loop.kind === "distribute") {
      for (const [n, index] of loop.indices.entries()) {
        this.#assumeAtMost(loop.begin[n], index, 0);
        this.#assumeAtMost(index, loop.end[n], -1);
      }
    }
    const guesses = loop.carried.map(({ variable, initial }) => {
      const [start, all] = [this.#interval(initial), this.#interval(variable)];
      const candidates: Interval[] = [[start[0], all[1]], [all[0], start[1]], all];
      const guess = candidates[this.#refuted.get(variable) ?? 0];
      this.#intervals.set(variable, guess);
      return guess;
    });
    this.list(loop.body);
    for (const [n, { variable, next }] of loop.carried.entries()) {
      if (contains(guesses[n], this.#interval(next))) continue;
      this.#refuted.set(variable, (this.#refuted.get(variable) ?? 0) + 1);
      this.isSound = false;
    }
  }

  #compute(statement: Compute): void {
    const { operation, operands, result } = statement;
    this.#definitions.set(result, statement);
    const all = TYPE_INTERVALS[result.type];
    if (!all || !TYPE_INTERVALS[operands[operands.length - 1].type]) return;
    const [a, b, c] = operands.map((operand) => this.#interval(operand));
    const exact = operation === "select" ? hull(b, c) : intervalOf(operation, a, b);
    if (!exact || !contains(all, exact)) return;
    this.#intervals.set(result, exact);
    const [first, second] = operands;
    if (operation === "add" && second.kind === "constant") {
      const [base, offset] = this.#shifted(first);
      this.#shifts.set(result, [base, offset + Number(second.value)]);
    } else if (operation === "min") {
      for (const bound of operands) this.#assumeAtMost(result, bound, 0);
    } else if (operation === "rem" && b[0] > 0) {
      this.#assumeAtMost(result, second, -1);
    }
  }

  #interval(operand: Operand): Interval {
    const all = TYPE_INTERVALS[operand.type];
    if (!all) return UNKNOWN;
    if (operand.kind === "constant") return [Number(operand.value), Number(operand.value)];
    return this.#intervals.get(operand) ?? all;
  }

  #shifted(operand: Operand): Shifted {
    return this.#shifts.get(operand) ?? [operand, 0];
  }

  /** The pair's key in `#gaps`, and how far `a - b` is above the difference of their bases. */
  #pair(a: Operand, b: Operand): [key: string, offset: number] {
    const [[baseA, offsetA], [baseB, offsetB]] = [this.#shifted(a), this.#shifted(b)];
    return [`${this.#number(baseA)} ${this.#number(baseB)}`, offsetA - offsetB];
  }

  /** An upper bound of `a - b`. */
  #gap(a: Operand, b: Operand): number {
    const [key, offset] = this.#pair(a, b);
    const known = this.#shifted(a)[0] === this.#shifted(b)[0] ? 0 : (this.#gaps.get(key) ?? UNKNOWN[1]);
    return Math.min(known + offset, this.#interval(a)[1] - this.#interval(b)[0]);
  }

  #narrow(operand: Operand, [low, high]: Interval): void {
    const old = this.#interval(operand);
    const narrowed: Interval = [Math.max(old[0], low), Math.min(old[1], high)];
    // An empty interval means that the code is never reached, where any interval will do.
    if (operand.kind === "variable" && narrowed[0] <= narrowed[1]) this.#intervals.set(operand, narrowed);
  }

  /** Records `a <= b + gap`. */
  #assumeAtMost(a: Operand, b: Operand, gap: number): void {
    this.#narrow(a, [UNKNOWN[0], this.#interval(b)[1] + gap]);
    this.#narrow(b, [this.#interval(a)[0] - gap, UNKNOWN[1]]);
    const [key, offset] = this.#pair(a, b);
    this.#gaps.set(key, Math.min(this.#gaps.get(key) ?? UNKNOWN[1], gap - offset));
  }

  #assume(condition: Operand, holds: boolean, depth = 0): void {
    const definition = this.#definitions.get(condition);
    if (!definition || depth > 8) return;
    const { operation, operands } = definition;
    const [a, b] = operands;
    if (operation === "not") {
      this.#assume(a, !holds, depth + 1);
    } else if (operation === (holds ? "and" : "or")) {
      for (const part of operands) this.#assume(part, holds, depth + 1);
    } else if ((operation === "lt" || operation === "le") && TYPE_INTERVALS[a.type]) {
      if (holds) this.#assumeAtMost(a, b, operation === "lt" ? -1 : 0);
      else this.#assumeAtMost(b, a, operation === "lt" ? 0 : -1);
    }
  }
}
