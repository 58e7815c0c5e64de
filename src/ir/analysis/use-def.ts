// Use-def chains: where each variable is defined, and what its value is made from.
import { memoised } from "../maps.ts";
import type { Compute, Label, Operand, Statement, Variable } from "../nodes.ts";
import { sameOperand } from "../types.ts";
import { boundBy, forEachStatement, operandsOf, resultsOf } from "../walk.ts";

/** The statement that defines each variable. The program's arguments have none. */
export type Definitions = ReadonlyMap<Operand, Statement>;

export function definitionsOf(body: readonly Statement[]): Definitions {
  const definitions = new Map<Operand, Statement>();
  forEachStatement(body, (statement) => {
    if (statement.kind === "compute") return void definitions.set(statement.result, statement);
    for (const defined of resultsOf(statement)) definitions.set(defined, statement);
    for (const defined of boundBy(statement)) definitions.set(defined, statement);
  });
  return definitions;
}

/** The definition, if it is an operation. */
export function computationOf(operand: Operand, definitions: Definitions): Compute | undefined {
  const definition = definitions.get(operand);
  return definition?.kind === "compute" ? definition : undefined;
}

/** The values that meet in each merge: a block's result, a carried value, or what a shared-out loop leaves of one. */
export function mergesOf(body: readonly Statement[]): Map<Operand, Operand[]> {
  const merges = new Map<Operand, Operand[]>();
  const resultsAt = new Map<Label, readonly Variable[]>();
  forEachStatement(body, (statement) => {
    if (statement.kind === "block") {
      resultsAt.set(statement.label, statement.results);
      for (const result of statement.results) merges.set(result, []);
    } else if (statement.kind === "exit") {
      resultsAt.get(statement.label)?.forEach((result, n) => void merges.get(result)!.push(statement.values[n]));
    } else if ("carried" in statement) {
      for (const { variable, initial, next } of statement.carried) merges.set(variable, [initial, next]);
      for (const [n, result] of resultsOf(statement).entries()) merges.set(result, [statement.carried[n].variable]);
    }
  });
  return merges;
}

/** The variables that the body reads and does not define, in order of first use. */
export function freeVariablesOf(body: readonly Statement[]): Variable[] {
  const own = definitionsOf(body);
  const free = new Set<Variable>();
  forEachStatement(body, (statement) => {
    for (const operand of operandsOf(statement))
      if (operand.kind === "variable" && !own.has(operand)) free.add(operand);
  });
  return [...free];
}

/** The operations that the `wanted` values are made by, operands first, as far back as `follows` allows. */
export function backwardSlice(
  wanted: readonly Operand[],
  definitions: Definitions,
  follows: (operand: Operand) => boolean,
): Compute[] {
  const slice = new Set<Compute>();
  function add(operand: Operand): void {
    const definition = computationOf(operand, definitions);
    if (!definition || slice.has(definition) || !follows(operand)) return;
    definition.operands.forEach(add);
    slice.add(definition);
  }
  wanted.forEach(add);
  return [...slice];
}

/**
 * A test of whether a value is made from one that `isSource`: by operations, as a block's result, or as the first
 * value that a loop carries. It follows neither memory, nor conditions, nor a loop's later turns, so it guides choices
 * and proves nothing.
 */
export function dependsOn(
  definitions: Definitions,
  isSource: (operand: Operand) => boolean,
): (operand: Operand) => boolean {
  const depends = memoised((operand: Operand): boolean => {
    const definition = definitions.get(operand);
    return isSource(operand) || (definition !== undefined && inputsOf(definition, operand).some(depends));
  });
  return depends;
}

/** A test for whether a value follows from something that was loaded. */
export const dependsOnLoads = (definitions: Definitions): ((operand: Operand) => boolean) =>
  dependsOn(definitions, (operand) => definitions.get(operand)?.kind === "load");

export type DefinitionOf = (operand: Operand) => Compute | undefined;

/** The `a` of `(a - a % b) / b`. */
export function dividendOfExact(
  { operation, operands: [whole, b] }: Compute,
  definitionOf: DefinitionOf,
): Operand | undefined {
  const difference = operation === "div" ? definitionOf(whole) : undefined;
  const [a, rest] = difference?.operation === "sub" ? difference.operands : [];
  const remainder = rest && definitionOf(rest);
  const sourceOf = (value: Operand): Operand =>
    definitionOf(value)?.operation === "convert" ? definitionOf(value)!.operands[0] : value;
  const isOfBoth =
    remainder?.operation === "rem" &&
    [a, b].every((one, n) => sameOperand(sourceOf(one), sourceOf(remainder.operands[n])));
  return isOfBoth ? a : undefined;
}

export function inputsOf(statement: Statement, result: Operand): readonly Operand[] {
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

/** Finds the live values: those that are kept for their own sake, and all that feed them. They may be of any kind. */
export class Liveness<Value> {
  /** Most values have one list of sources, which needs no copy. */
  readonly #sources = new Map<Value, readonly Value[]>();
  readonly #further = new Map<Value, Value[]>();
  readonly #kept: Value[] = [];

  keep(values: readonly Value[]): void {
    for (const value of values) this.#kept.push(value);
  }

  feed(result: Value, sources: readonly Value[]): void {
    if (!this.#sources.has(result)) this.#sources.set(result, sources);
    else if (!this.#further.get(result)?.push(...sources)) this.#further.set(result, sources.slice());
  }

  solve(kept: readonly Value[] = this.#kept): Set<Value> {
    const live = new Set(kept);
    const add = (source: Value): unknown => live.add(source);
    // This also visits what is added on the way.
    live.forEach((value) => {
      this.#sources.get(value)?.forEach(add);
      this.#further.get(value)?.forEach(add);
    });
    return live;
  }
}
