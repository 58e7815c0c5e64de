// The C for each variable of the IR. One that is used once is folded into the expression that uses it.
import type { Operand, Statement, Variable } from "../../ir/nodes.ts";
import { countUses, forEachStatement } from "../../ir/walk.ts";
import { assign, type Expression, type Node, type Slot, slot } from "../gpu/syntax.ts";
import type { CNames } from "./names.ts";
import type { TranslationUnit } from "./translation-unit.ts";

const LONGEST_FOLDED = 72;

export class Values {
  readonly #unit: TranslationUnit;
  readonly #names: CNames;
  /** For variables that the body does not define. */
  readonly #given: (operand: Operand) => Expression;
  readonly #uses: Map<Operand, number>;
  /** Values that go straight into another variable, whose name then serves for both. */
  readonly #handedOn = new Set<Operand>();
  readonly #settled = new Map<Operand, Expression>();
  /** Values that are still to be computed, by their one user or else by `settle`. */
  readonly #pending = new Map<Variable, Expression>();

  constructor(
    unit: TranslationUnit,
    names: CNames,
    body: readonly Statement[],
    results: readonly Operand[],
    given: (operand: Operand) => Expression,
  ) {
    this.#unit = unit;
    this.#names = names;
    this.#given = given;
    this.#uses = countUses(body);
    for (const result of results) this.#uses.set(result, (this.#uses.get(result) ?? 0) + 1);
    forEachStatement(body, (statement) => {
      if (statement.kind === "exit") for (const value of statement.values) this.#handedOn.add(value);
      if (statement.kind === "loop") for (const { next } of statement.carried) this.#handedOn.add(next);
    });
  }

  isUsed(variable: Variable): boolean {
    return this.#uses.has(variable);
  }

  /** The operand, to be evaluated once, by the next statement. */
  readonly take = (operand: Operand): Expression => {
    if (operand.kind === "constant") return this.#unit.literal(operand.type, operand.value);
    const pending = this.#pending.get(operand);
    this.#pending.delete(operand);
    return pending ?? this.#settled.get(operand) ?? this.#given(operand);
  };

  /** The operand, to be evaluated any number of times. */
  hold(operand: Operand, out: Node[]): Expression {
    if (operand.kind === "variable" && this.#pending.has(operand)) this.compute(operand, this.take(operand), out);
    return this.take(operand);
  }

  newSlot(variable: Variable): Slot {
    const made = slot(this.#unit.type(variable.type), this.#names.fresh(variable.name));
    this.#settled.set(variable, made);
    return made;
  }

  alias(variable: Variable, value: Expression): void {
    this.#settled.set(variable, value);
  }

  /** Evaluates it here. */
  compute(variable: Variable, value: Expression, out: Node[]): void {
    out.push(assign(this.newSlot(variable), value));
  }

  /** Evaluates it here or later, as it has no effect. */
  define(variable: Variable, value: Expression, out: Node[]): void {
    const folds = this.#uses.get(variable) === 1 && value.text.length <= LONGEST_FOLDED;
    if (folds && (!variable.name || this.#handedOn.has(variable))) this.#pending.set(variable, value);
    else this.compute(variable, value, out);
  }

  /** Evaluates what is pending: all of it before another scope begins, or the loads before memory may change. */
  settle(which: "all" | "loads", out: Node[]): void {
    for (const [variable, value] of this.#pending) {
      if (which === "all" || value.loads) this.compute(variable, this.take(variable), out);
    }
  }

  /** Gives the slots their values as if at once. They are set in order, where that changes no value still to be read. */
  assignAll(moves: readonly (readonly [Slot, Expression])[], out: Node[]): void {
    const left = moves.filter(([target, value]) => target !== value);
    while (left.length > 0) {
      const isFree = ([target]: (typeof left)[number], n: number): boolean =>
        left.every(([, value], other) => other === n || !value.reads.includes(target));
      const free = left.findIndex(isFree);
      if (free >= 0) {
        out.push(assign(...left.splice(free, 1)[0]));
        continue;
      }
      const blocking = left.findIndex(([, value], n) =>
        left.some(([target], other) => other !== n && value.reads.includes(target)),
      );
      const [target, value] = left[blocking];
      const saved = slot(target.type, this.#names.fresh(`next_${target.text}`));
      out.push(assign(saved, value));
      left[blocking] = [target, saved];
    }
  }
}
