import { Builder } from "./builder.ts";
import type { Carried, Compute, Label, Message, Operand, Place, Routine, Statement, Variable } from "./nodes.ts";
import { bodiesOf, boundBy, forEachStatement, resultsOf } from "./walk.ts";

type Use = (operand: Operand) => Operand;
type MapBody = (body: readonly Statement[]) => readonly Statement[];

/** Most statements are these, and a literal is several times as quick to make as a spread of any statement. */
const computeLike = ({ kind, site, operation }: Compute, result: Variable, operands: Operand[]): Required<Compute> => ({
  kind,
  site,
  result,
  operation,
  operands,
});

/** The statement itself if no operand changes. */
export function mapOperands(statement: Compute, use: Use): Compute {
  const { operands } = statement;
  let mapped: Operand[] | undefined;
  for (let n = 0; n < operands.length; n++) {
    const operand = use(operands[n]);
    if (operand === operands[n]) continue;
    mapped ??= operands.slice();
    mapped[n] = operand;
  }
  return mapped ? computeLike(statement, statement.result, mapped) : statement;
}

/** The statement with other operands and bodies. The `next` of a carried value is mapped after its body. */
export const mapStatement = (statement: Statement, use: Use, mapBody: MapBody): Statement =>
  statement.kind === "compute" ? mapOperands(statement, use) : mapOther(statement, use, mapBody);

function mapOther(statement: Exclude<Statement, Compute>, use: Use, mapBody: MapBody): Statement {
  const place = (old: Place): Place => ({ ...old, indices: old.indices.map(use) });
  const message = (old: Message): Message => old.map((part) => (typeof part === "string" ? part : use(part)));
  const carried = (old: Carried): Carried => ({ ...old, initial: use(old.initial), next: use(old.next) });
  switch (statement.kind) {
    case "load":
      return { ...statement, place: place(statement.place), ahead: statement.ahead?.map(use) };
    case "store":
      return { ...statement, place: place(statement.place), value: use(statement.value) };
    case "atomic":
      return { ...statement, place: place(statement.place), operands: statement.operands.map(use) };
    case "checkIndex":
      return { ...statement, index: use(statement.index), extent: use(statement.extent) };
    case "require":
      return { ...statement, condition: use(statement.condition), message: message(statement.message) };
    case "print":
      return { ...statement, message: message(statement.message) };
    case "if": {
      const { condition, whenTrue, whenFalse } = statement;
      return { ...statement, condition: use(condition), whenTrue: mapBody(whenTrue), whenFalse: mapBody(whenFalse) };
    }
    case "block":
      return { ...statement, body: mapBody(statement.body) };
    case "exit":
      return { ...statement, values: statement.values.map(use) };
    case "loop":
      return { ...statement, body: mapBody(statement.body), carried: statement.carried.map(carried) };
    case "distribute": {
      const bounds = { begin: statement.begin.map(use), end: statement.end.map(use) };
      return { ...statement, ...bounds, body: mapBody(statement.body), carried: statement.carried.map(carried) };
    }
    case "barrier": {
      const { vote } = statement;
      return vote ? { ...statement, vote: { ...vote, predicate: use(vote.predicate) } } : statement;
    }
    case "warpVote":
      return { ...statement, predicate: use(statement.predicate) };
    case "shuffle": {
      const { value, selector, width } = statement;
      return { ...statement, value: use(value), selector: use(selector), width: use(width) };
    }
    case "warpCombine":
      return { ...statement, value: use(statement.value) };
    case "position":
    case "clear":
    case "fence":
      return statement;
  }
}

export const mapBodies = (statement: Statement, mapBody: MapBody): Statement =>
  statement.kind === "compute" ? statement : mapOther(statement, (operand) => operand, mapBody);

/**
 * Rebuilds a body, innermost statements first. `replace` either returns nothing, to keep the statement after whatever
 * it has built, or the operands that stand for the statement's results.
 */
export function rewrite(
  body: readonly Statement[],
  replace: (statement: Statement, build: Builder) => readonly Operand[] | undefined,
): Statement[] {
  const replaced = new Map<Operand, Operand>();
  const use: Use = (operand) => replaced.get(operand) ?? operand;
  function rewriteList(list: readonly Statement[]): Statement[] {
    const rebuilt: Statement[] = [];
    for (const old of list) {
      const statement = replaced.size === 0 && bodiesOf(old).length === 0 ? old : mapStatement(old, use, rewriteList);
      const build = new Builder(statement.site);
      build.statements = rebuilt;
      const results = replace(statement, build);
      if (!results) rebuilt.push(statement);
      else for (const [n, result] of resultsOf(statement).entries()) replaced.set(result, results[n]);
    }
    return rebuilt;
  }
  return rewriteList(body);
}

/** A copy of the routine with variables and labels of its own, and with `values` for its parameters. */
export function instantiate(routine: Routine, values: readonly Operand[]): Omit<Routine, "parameters"> {
  const fresh = new Map<Operand, Operand>(routine.parameters.map((parameter, n) => [parameter, values[n]]));
  const labels = new Map<Label, Label>();
  forEachStatement(routine.body, (statement) => {
    for (const defined of [...resultsOf(statement), ...boundBy(statement)]) fresh.set(defined, { ...defined });
    if (statement.kind === "block") labels.set(statement.label, { ...statement.label });
  });
  const use: Use = (operand) => fresh.get(operand) ?? operand;
  const define = (old: Variable): Variable => fresh.get(old) as Variable;

  function copy(old: Statement): Statement {
    if (old.kind === "compute") return computeLike(old, define(old.result), old.operands.map(use));
    let next = mapStatement(old, use, (list) => list.map(copy));
    if ("result" in next) next = { ...next, result: define(next.result) };
    if ("results" in next) next = { ...next, results: next.results.map(define) };
    if ("label" in next) next = { ...next, label: labels.get(next.label) ?? next.label };
    if ("indices" in next) next = { ...next, indices: next.indices.map(define) };
    if ("carried" in next) {
      next = { ...next, carried: next.carried.map((one) => ({ ...one, variable: define(one.variable) })) };
    }
    if (next.kind === "barrier" && next.vote)
      next = { ...next, vote: { ...next.vote, result: define(next.vote.result) } };
    return next;
  }
  return { body: routine.body.map(copy), results: routine.results.map(use) };
}

/** Adds a copy of the routine to what is being built, and returns its results. */
export function inline(build: Builder, routine: Routine, values: readonly Operand[]): readonly Operand[] {
  const { body, results } = instantiate(routine, values);
  build.add(body);
  return results;
}
