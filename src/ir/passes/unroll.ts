import type { Distribute, Loop, Operand, Routine, Scalar, Statement } from "../nodes.ts";
import { evaluator } from "../operations.ts";
import { inline, rewrite } from "../rewrite.ts";
import { boundBy, countStatements, fallsThrough, forEachStatement, someStatement } from "../walk.ts";

const MOST_TURNS = 16;
const MOST_STATEMENTS = 256;

/** One turn of a loop, from its indices and carried values to the next carried values. */
export const turnOf = (loop: Loop | Distribute): Routine => ({
  parameters: boundBy(loop),
  body: loop.body,
  results: loop.carried.map(({ next }) => next),
});

/** How many turns begin before one leaves the loop for certain, where constants decide that early enough. */
function countTurns({ carried, body }: Loop): number | undefined {
  const known = new Map<Operand, Scalar | undefined>();
  const knownValue = (operand: Operand): Scalar | undefined =>
    operand.kind === "constant" ? operand.value : known.get(operand);
  let current = carried.map(({ initial }) => knownValue(initial));
  for (let turns = 1; turns <= MOST_TURNS + 1; turns++) {
    for (const [n, { variable }] of carried.entries()) known.set(variable, current[n]);
    for (const statement of body) {
      if (statement.kind === "compute") {
        const { operation, operands, result } = statement;
        const values = operands.map(knownValue);
        const isKnown = values.every((value) => value !== undefined);
        known.set(result, isKnown ? evaluator(operation, operands.at(-1)!.type, result.type)(...values) : undefined);
      } else if (statement.kind === "if") {
        const taken = knownValue(statement.condition);
        if (taken !== undefined && !fallsThrough(taken ? statement.whenTrue : statement.whenFalse)) return turns;
      }
    }
    current = carried.map(({ next }) => knownValue(next));
  }
  return undefined;
}

/** Writes out short innermost loops of known length. Run `simplify` after it. */
export function unrollShortLoops(body: readonly Statement[], mostLoads = Number.POSITIVE_INFINITY): Statement[] {
  return rewrite(body, (loop, build) => {
    if (loop.kind !== "loop" || !fallsThrough(loop.body)) return undefined;
    const turns = countTurns(loop);
    if (!turns || (turns - 1) * countStatements(loop.body) > MOST_STATEMENTS) return undefined;
    if (someStatement(loop.body, (inner) => "carried" in inner && inner.body.length > 0)) return undefined;
    let loads = 0;
    forEachStatement(loop.body, ({ kind }) => kind === "load" && loads++);
    if ((turns - 1) * loads > mostLoads) return undefined;
    let current: readonly Operand[] = loop.carried.map(({ initial }) => initial);
    for (let turn = 0; turn < turns; turn++) current = inline(build, turnOf(loop), current);
    // The last turn always leaves, so this empty loop is never reached. It only says that control ends here.
    build.add([{ ...loop, carried: [], body: [] }]);
    return [];
  });
}
