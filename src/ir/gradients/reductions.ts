// The carried values whose adjoints a loop need not carry backward: its sums, its extremes and its choices.
import { type Counter, counterOf } from "../analysis/loops.ts";
import { type AnyLoop, chainOf } from "../analysis/sums.ts";
import { computationOf, type Definitions, definitionsOf, mergesOf } from "../analysis/use-def.ts";
import { containsEffect, Effect } from "../effects.ts";
import type { Carried, Exit, Label, Operand, Statement } from "../nodes.ts";
import { countUses, escapesOf, fallsThrough, forEachStatement, operandsOf, resultsOf, someStatement } from "../walk.ts";

/** As in `if (x > best) best = x`: a turn keeps some values or replaces them, so only the last that does counts. */
export interface Choice {
  readonly statement: Statement;
  readonly condition: Operand;
  readonly keepsIf: boolean;
  /** It tells the turns apart. */
  readonly counter: Counter;
  /** The statement with another condition. */
  decidedBy(condition: Operand): Statement;
}

export interface Reduction {
  /** The block's result that it becomes. It has none if it is a result of the loop itself, or is dropped. */
  readonly wayOut?: { readonly label: Label; readonly place: number };
  /** It is no sum, but the extreme of its first value and of each turn's term. */
  readonly extreme?: { readonly operation: "min" | "max"; readonly term: Operand };
  readonly choice?: Choice;
}

/** Whether it has the same bits in every copy of the loop. A sum may not, as a product in it may be fused or not. */
function isReproducible(term: Operand, inside: Definitions): boolean {
  const made = inside.get(term);
  if (!made || made.kind === "load") return true;
  if (made.kind !== "compute" || !["convert", "neg", "abs", "mul"].includes(made.operation)) return false;
  return made.operands.every((operand) => isReproducible(operand, inside));
}

function extremeOf(loop: AnyLoop, { variable, next }: Carried): Reduction["extreme"] {
  const inside = definitionsOf([loop]);
  const made = computationOf(next, inside);
  if (loop.kind !== "loop" || !made || (made.operation !== "min" && made.operation !== "max")) return undefined;
  const [term, ...others] = made.operands.filter((operand) => operand !== variable);
  const isAlone = countUses([loop]).get(next) === 1 && loop.carried.every((one) => one.next !== variable);
  return term && others.length === 0 && isAlone && isReproducible(term, inside)
    ? { operation: made.operation, term }
    : undefined;
}

/** A select, or a block that is one branch. `given` has the results of each arm that does nothing but give them. */
function forkOf(
  statement: Statement,
): (Pick<Choice, "condition" | "decidedBy"> & { given: (readonly Operand[] | undefined)[] }) | undefined {
  if (statement.kind === "compute" && statement.operation === "select") {
    const [condition, a, b] = statement.operands;
    return { condition, given: [[a], [b]], decidedBy: (other) => ({ ...statement, operands: [other, a, b] }) };
  }
  if (statement.kind !== "block" || escapesOf([statement]).size > 0) return undefined;
  const [branch, ...rest] = statement.body;
  if (branch?.kind !== "if" || containsEffect([statement], Effect.writes | Effect.synchronises)) return undefined;
  const given = [branch.whenTrue, branch.whenFalse].map((arm) => {
    const [first] = fallsThrough(arm) ? [...arm, ...rest] : arm;
    return first?.kind === "exit" ? first.values : undefined;
  });
  const decidedBy = (condition: Operand): Statement => ({ ...statement, body: [{ ...branch, condition }, ...rest] });
  return { condition: branch.condition, given, decidedBy };
}

function choiceOf(loop: AnyLoop, { next }: Carried, isActive: (operand: Operand) => boolean): Choice | undefined {
  const statement = loop.body.find((one) => resultsOf(one).some((result) => result === next));
  const fork = statement && forkOf(statement);
  const counter = fork && loop.kind === "loop" ? counterOf(loop, definitionsOf([loop])) : undefined;
  if (!statement || !fork || counter?.step.kind !== "constant") return undefined;
  const [uses, ways] = [countUses([loop]), escapesOf(loop.body)];
  // The uses by which a derivative passes on within the loop. A value that is chosen has one: where it is kept.
  const passedOn: Operand[] = loop.carried.map((one) => one.next);
  forEachStatement(loop.body, (one) => {
    const isIdle = one.kind === "exit" ? ways.has(one.label) : one.kind === "compute" && !isActive(one.result);
    if (!isIdle) passedOn.push(...operandsOf(one));
  });
  const keeps = (given: readonly Operand[] | undefined): boolean =>
    resultsOf(statement).every((result, n) => {
      const own = loop.carried.find((one) => one.next === result)?.variable;
      if (!own || uses.get(result) !== 1) return !uses.has(result);
      return !isActive(own) || (given?.[n] === own && passedOn.filter((one) => one === own).length === 1);
    });
  const arm = fork.given.findIndex(keeps);
  return arm < 0 ? undefined : { ...fork, statement, keepsIf: arm === 0, counter };
}

/** Whether the loop computes anything from the chain that is no part of it. */
function strays({ body }: AnyLoop, isLink: (operand: Operand) => boolean): boolean {
  const computes = someStatement(body, (statement) => {
    if (statement.kind === "exit" || "carried" in statement || !operandsOf(statement).some(isLink)) return false;
    return !resultsOf(statement).some(isLink);
  });
  return computes || [...mergesOf(body)].some(([merged, values]) => !isLink(merged) && values.some(isLink));
}

/** Nothing if the loop does more with the value, or gives it out in more than one way. */
export function reductionOf(
  loop: AnyLoop,
  carried: Carried,
  isActive: (operand: Operand) => boolean,
): Reduction | undefined {
  const [extreme, choice] = [extremeOf(loop, carried), choiceOf(loop, carried, isActive)];
  const chain = extreme || choice ? new Set([carried.variable, carried.next]) : chainOf(loop, carried, () => 0);
  const isLink = (operand: Operand): boolean => chain?.has(operand) === true;
  if (!chain || (!choice && strays(loop, isLink))) return undefined;

  const ways = escapesOf(loop.body);
  const exits: Exit[] = [];
  forEachStatement(loop.body, (exit) => exit.kind === "exit" && ways.has(exit.label) && exits.push(exit));
  if (loop.kind === "distribute" || exits.length === 0) return exits.length === 0 ? { extreme, choice } : undefined;
  const [{ label, values }] = exits;
  const place = values.findIndex(isLink);
  const isAlike = (exit: Exit): boolean =>
    exit.label === label && exit.values.every((value, n) => isLink(value) === (n === place));
  return exits.every(isAlike) ? { wayOut: { label, place }, extreme, choice } : undefined;
}
