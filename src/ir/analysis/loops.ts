// Loop analysis: induction variables, counted loops and trip counts.
import { Effect, hasEffect, isPure } from "../effects.ts";
import type { Compute, Distribute, Exit, If, Loop, Operand, Routine, Scalar, Statement, Variable } from "../nodes.ts";
import { evaluator } from "../operations.ts";
import { bodiesOf, boundBy, countStatements, escapesOf, fallsThrough, operandsOf, someStatement } from "../walk.ts";
import { invarianceIn } from "./invariance.ts";
import { type Definitions, definitionsOf } from "./use-def.ts";

/** What a loop of unknown length counts for, where code is weighed. Any guess does that lets an inner loop win. */
export const USUAL_TURNS = 8;

/** An empty loop does not count: it only marks a place that control never reaches. */
export const hasInnerLoop = (body: readonly Statement[]): boolean =>
  someStatement(body, (inner) => hasEffect(inner, Effect.repeats) && bodiesOf(inner)[0].length > 0);

/** What each turn adds to a carried value, if that is all that happens to it. */
export function stepOf({ carried }: Loop, variable: Operand, definitions: Definitions): Operand | undefined {
  const next = carried.find((one) => one.variable === variable)?.next;
  const sum = next && definitions.get(next);
  if (sum?.kind !== "compute" || sum.operation !== "add" || !sum.operands.includes(variable)) return undefined;
  return sum.operands.find((operand) => operand !== variable);
}

/** The head of a `for` loop. Past `test`, the counter has not passed its limit; before that, nothing else reads it. */
export interface Counter {
  readonly variable: Variable;
  readonly initial: Operand;
  readonly step: Operand;
  readonly limit: Operand;
  readonly rises: boolean;
  readonly reachesLimit: boolean;
  readonly comparison: Compute;
  readonly test: If;
}

export const stepsByOne = ({ step }: Counter): boolean => step.kind === "constant" && step.value === 1;

export function counterOf(loop: Loop, definitions: Definitions): Counter | undefined {
  const at = loop.body.findIndex((statement) => !isPure(statement));
  const test = loop.body[at];
  if (test?.kind !== "if") return undefined;
  const [leaving, ...others] = [...test.whenTrue, ...test.whenFalse];
  const comparison = definitions.get(test.condition);
  if (leaving?.kind !== "exit" || others.length > 0 || comparison?.kind !== "compute") return undefined;
  if (comparison.operation !== "lt" && comparison.operation !== "le") return undefined;
  const goesOnIfTrue = test.whenTrue.length === 0;
  const [lesser, greater] = goesOnIfTrue ? comparison.operands : comparison.operands.toReversed();
  const carried = loop.carried.find(({ variable }) => variable === lesser || variable === greater);
  const step = carried && stepOf(loop, carried.variable, definitions);
  if (!step) return undefined;
  const { variable, initial } = carried;
  if (loop.body.slice(0, at).some((one) => one !== comparison && operandsOf(one).includes(variable))) return undefined;
  const rises = variable === lesser;
  const reachesLimit = (comparison.operation === "le") === goesOnIfTrue;
  return { variable, initial, step, limit: rises ? greater : lesser, rises, reachesLimit, comparison, test };
}

/** A counted loop's turn without its test, if that has no way out and at most so many statements. */
export function straightTurnOf({ body }: Loop, { test }: Counter, mostStatements: number): Statement[] | undefined {
  const turn = body.filter((statement) => statement !== test);
  return countStatements(turn) <= mostStatements && escapesOf(turn).size === 0 && fallsThrough(turn) ? turn : undefined;
}

/** A loop that only its counter's test leaves, with a limit that stays the same. */
export interface CountedLoop {
  readonly counter: Counter;
  /** The pure statements that give the same in every turn, and so may stand before the loop. */
  readonly hoisted: readonly Statement[];
  /** The others, without the test. */
  readonly turn: readonly Statement[];
  /** It gives only carried values, and ones that stay the same. */
  readonly exit: Exit;
}

export function countedLoopOf(loop: Loop): CountedLoop | undefined {
  const counter = counterOf(loop, definitionsOf([loop]));
  if (!counter) return undefined;
  const { isInvariant, takeOut } = invarianceIn([loop]);
  const hoisted = loop.body.filter((statement) => isPure(statement) && takeOut(statement));
  const turn = loop.body.filter((statement) => statement !== counter.test && !hoisted.includes(statement));
  const exit = [...counter.test.whenTrue, ...counter.test.whenFalse][0] as Exit;
  const isAtHand = (value: Operand): boolean =>
    isInvariant(value) || loop.carried.some((one) => one.variable === value);
  const isCounted = isInvariant(counter.limit) && exit.values.every(isAtHand);
  return isCounted && escapesOf(turn).size === 0 && fallsThrough(turn) ? { counter, hoisted, turn, exit } : undefined;
}

/** One turn of a loop, from its indices and carried values to the next carried values. */
export const turnOf = (loop: Loop | Distribute): Routine => ({
  parameters: boundBy(loop),
  body: loop.body,
  results: loop.carried.map(({ next }) => next),
});

/** How many turns begin before one leaves the loop for certain, where constants decide that within `most` turns. */
export function countTurns({ carried, body }: Loop, most: number): number | undefined {
  const known = new Map<Operand, Scalar | undefined>();
  const knownValue = (operand: Operand): Scalar | undefined =>
    operand.kind === "constant" ? operand.value : known.get(operand);
  const isKnown = (operand: Operand): boolean => knownValue(operand) !== undefined;
  const decides = (one: Statement): boolean =>
    one.kind === "if" && isKnown(one.condition) && !(fallsThrough(one.whenTrue) && fallsThrough(one.whenFalse));
  let current = carried.map(({ initial }) => knownValue(initial));
  let followed = body;
  for (let turns = 1; turns <= most; turns++) {
    for (const [n, { variable }] of carried.entries()) known.set(variable, current[n]);
    for (const statement of followed) {
      if (statement.kind === "compute") {
        const { operation, operands, result } = statement;
        const evaluate = operands.every(isKnown) && evaluator(operation, operands.at(-1)!.type, result.type);
        known.set(result, evaluate ? evaluate(...(operands.map(knownValue) as Scalar[])) : undefined);
      } else if (statement.kind === "if") {
        const taken = knownValue(statement.condition);
        if (taken !== undefined && !fallsThrough(taken ? statement.whenTrue : statement.whenFalse)) return turns;
      }
    }
    current = carried.map(({ next }) => knownValue(next));
    // Once a turn makes no further value known, what is unknown stays so.
    if (followed === body && carried.every((one) => isKnown(one.variable) || !isKnown(one.next))) {
      followed = body.filter((one) => (one.kind === "compute" ? isKnown(one.result) : decides(one)));
      if (!followed.some(decides)) return undefined;
    }
  }
  return undefined;
}
