import type { Label, Memory, Message, Operand, Statement, Variable } from "./nodes.ts";

export const valuesIn = (message: Message): Operand[] => message.filter((part) => typeof part !== "string");

const NONE: readonly never[] = [];

/** The statement lists directly inside a statement. */
export function bodiesOf(statement: Statement): readonly (readonly Statement[])[] {
  if (statement.kind === "compute") return NONE;
  if (statement.kind === "if") return [statement.whenTrue, statement.whenFalse];
  return "body" in statement ? [statement.body] : NONE;
}

/** Calls `visit` on every statement at any depth, each before those inside it. */
export function forEachStatement(body: readonly Statement[], visit: (statement: Statement) => void): void {
  // These walks are the compiler's hottest code, and mostly run before the engine has optimised any call away.
  for (let n = 0; n < body.length; n++) {
    const statement = body[n];
    visit(statement);
    const { kind } = statement;
    if (kind === "compute") continue;
    if (kind === "if") {
      forEachStatement(statement.whenTrue, visit);
      forEachStatement(statement.whenFalse, visit);
    } else if (kind === "block" || kind === "loop" || kind === "distribute") forEachStatement(statement.body, visit);
  }
}

export function someStatement(body: readonly Statement[], test: (statement: Statement) => boolean): boolean {
  for (let n = 0; n < body.length; n++) {
    const statement = body[n];
    if (test(statement)) return true;
    const { kind } = statement;
    if (kind === "compute") continue;
    if (kind === "if" && (someStatement(statement.whenTrue, test) || someStatement(statement.whenFalse, test)))
      return true;
    if ((kind === "block" || kind === "loop" || kind === "distribute") && someStatement(statement.body, test))
      return true;
  }
  return false;
}

/** What the statement itself reads, apart from the statements inside it. */
export function operandsOf(statement: Statement): readonly Operand[] {
  switch (statement.kind) {
    case "compute":
      return statement.operands;
    case "load":
      return statement.ahead ? [...statement.place.indices, ...statement.ahead] : statement.place.indices;
    case "store":
      return [...statement.place.indices, statement.value];
    case "atomic":
      return [...statement.place.indices, ...statement.operands];
    case "checkIndex":
      return [statement.index, statement.extent];
    case "require":
      return [statement.condition, ...valuesIn(statement.message)];
    case "print":
      return valuesIn(statement.message);
    case "if":
      return [statement.condition];
    case "exit":
      return statement.values;
    case "loop":
      return statement.carried.flatMap(({ initial, next }) => [initial, next]);
    case "distribute":
      return [...statement.begin, ...statement.end, ...statement.carried.flatMap((one) => [one.initial, one.next])];
    case "barrier":
      return statement.vote ? [statement.vote.predicate] : [];
    case "warpVote":
      return [statement.predicate];
    case "shuffle":
      return [statement.value, statement.selector, statement.width];
    case "warpCombine":
      return [statement.value];
    case "position":
    case "clear":
    case "block":
    case "fence":
      return [];
  }
}

/** The variables that the statement defines for the statements after it. */
export function resultsOf(statement: Statement): readonly Variable[] {
  if (statement.kind === "compute" || "result" in statement) return [statement.result];
  if ("results" in statement) return statement.results;
  return statement.kind === "barrier" && statement.vote ? [statement.vote.result] : NONE;
}

/** The variables that the statement defines for its own body. */
export function boundBy(statement: Statement): readonly Variable[] {
  if (statement.kind !== "loop" && statement.kind !== "distribute") return NONE;
  const carried = statement.carried.map(({ variable }) => variable);
  return statement.kind === "distribute" ? [...statement.indices, ...carried] : carried;
}

const NO_LABELS: ReadonlySet<Label> = new Set();

/** The labels outside `body` that its exits go to. */
export function escapesOf(body: readonly Statement[]): ReadonlySet<Label> {
  if (body.length === 1 && body[0].kind !== "exit" && bodiesOf(body[0]).length === 0) return NO_LABELS;
  const inside = new Set<Label>();
  const escapes = new Set<Label>();
  forEachStatement(body, (statement) => {
    if (statement.kind === "block") inside.add(statement.label);
    if (statement.kind === "exit" && !inside.has(statement.label)) escapes.add(statement.label);
  });
  return escapes;
}

/** Whether control may reach the end of the list. */
export function fallsThrough(body: readonly Statement[]): boolean {
  if (body.length === 0) return true;
  const last = body[body.length - 1];
  const { kind } = last;
  if (kind === "if") return fallsThrough(last.whenTrue) || fallsThrough(last.whenFalse);
  return kind !== "exit" && kind !== "loop";
}

/** Every memory that `body` names, in order of first use. */
export function memoriesOf(body: readonly Statement[]): Memory[] {
  const memories = new Set<Memory>();
  forEachStatement(body, (statement) => {
    if ("place" in statement) memories.add(statement.place.memory);
    if (statement.kind === "clear") memories.add(statement.memory);
  });
  return [...memories];
}

/** Whether `body` stores to the memory or updates it. */
export const isWritten = (body: readonly Statement[], memory: Memory): boolean =>
  someStatement(body, (one) => "place" in one && one.kind !== "load" && one.place.memory === memory);

export function countStatements(body: readonly Statement[]): number {
  let count = 0;
  forEachStatement(body, () => count++);
  return count;
}

/** How many times each operand is read. */
export function countUses(body: readonly Statement[]): Map<Operand, number> {
  const uses = new Map<Operand, number>();
  forEachStatement(body, (statement) => {
    for (const operand of operandsOf(statement)) uses.set(operand, (uses.get(operand) ?? 0) + 1);
  });
  return uses;
}
