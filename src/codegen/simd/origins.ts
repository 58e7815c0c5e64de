// Where each variable comes from.
import type { Compute, If, Loop, Operand, Statement } from "../../ir/nodes.ts";
import {
  boundBy,
  countStatements,
  escapesOf,
  fallsThrough,
  forEachStatement,
  operandsOf,
  resultsOf,
} from "../../ir/walk.ts";

export type Definitions = ReadonlyMap<Operand, Statement>;

export const isPure = ({ kind }: Statement): boolean => kind === "compute" || kind === "position";

export function definitionsOf(body: readonly Statement[]): Definitions {
  const definitions = new Map<Operand, Statement>();
  forEachStatement(body, (statement) => {
    for (const defined of [...resultsOf(statement), ...boundBy(statement)]) definitions.set(defined, statement);
  });
  return definitions;
}

/** A test of whether a value is computed from one that `isSource`. */
export function derivation(
  definitions: Definitions,
  isSource: (operand: Operand) => boolean,
): (operand: Operand) => boolean {
  const known = new Map<Operand, boolean>();
  function derives(operand: Operand): boolean {
    if (!known.has(operand)) {
      const definition = definitions.get(operand);
      known.set(operand, false);
      known.set(
        operand,
        isSource(operand) || (definition !== undefined && inputsOf(definition, operand).some(derives)),
      );
    }
    return known.get(operand) as boolean;
  }
  return derives;
}

function inputsOf(statement: Statement, result: Operand): readonly Operand[] {
  if (statement.kind === "compute") return statement.operands;
  if (statement.kind === "loop")
    return statement.carried.flatMap((one) => (one.variable === result ? one.initial : []));
  if (statement.kind !== "block") return [];
  const given: Operand[] = [];
  const position = (statement.results as readonly Operand[]).indexOf(result);
  forEachStatement(statement.body, (exit) => {
    if (exit.kind === "exit" && exit.label === statement.label) given.push(exit.values[position]);
  });
  return given;
}

/** What each turn adds to a carried value, if that is all that happens to it. */
export function stepOf({ carried }: Loop, variable: Operand, definitions: Definitions): Operand | undefined {
  const next = carried.find((one) => one.variable === variable)?.next;
  const sum = next && definitions.get(next);
  if (sum?.kind !== "compute" || sum.operation !== "add" || !sum.operands.includes(variable)) return undefined;
  return sum.operands.find((operand) => operand !== variable);
}

/** The head of a `for` loop. Past `test`, the counter has not passed its limit; before that, nothing else reads it. */
export interface Counter {
  readonly variable: Operand;
  readonly initial: Operand;
  readonly step: Operand;
  readonly limit: Operand;
  readonly rises: boolean;
  readonly reachesLimit: boolean;
  readonly comparison: Compute;
  readonly test: If;
}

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
