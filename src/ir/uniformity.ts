import type { Site } from "../core/source.ts";
import type { Barrier, Label, Operand, Program, Statement, Variable } from "./nodes.ts";
import { forEachStatement, operandsOf, resultsOf } from "./walk.ts";

/** What is the same in all threads of a block. */
export interface Uniformity {
  varies(operand: Operand): boolean;
  /** The condition (or `elements` loop) because of which only some threads may reach the statement, if any. */
  divergenceAt(statement: Statement): Site | undefined;
}

/** The labels to which some threads have gone ahead of the others, each with the condition that parted them. */
type Parted = ReadonlyMap<Label, Site>;

const firstCause = (parted: Parted): Site | undefined => parted.values().next().value;

function isSource(statement: Statement): boolean {
  switch (statement.kind) {
    case "position":
      return statement.of !== "blockIdx" && statement.of !== "gridDim";
    case "load":
      return statement.place.memory.space === "local";
    case "atomic":
    case "warpVote":
    case "shuffle":
    case "warpCombine":
      return true;
    default:
      return false;
  }
}

export function analyseUniformity(program: Pick<Program, "body">): Uniformity {
  const varying = new Set<Operand>();
  const divergence = new Map<Statement, Site>();
  const results = new Map<Label, readonly Variable[]>();
  const partedInLoop = new Map<Statement, Parted>();
  let changed = true;

  const mark = (variable: Variable, varies: boolean): void => {
    if (!varies || varying.has(variable)) return;
    varying.add(variable);
    changed = true;
  };

  /** `branch` is the varying condition around the list. Returns `parted` with this list's own divergent exits. */
  function visit(body: readonly Statement[], branch: Site | undefined, before: Parted): Parted {
    let parted = before;
    for (const statement of body) {
      const cause = branch ?? firstCause(parted);
      if (cause) divergence.set(statement, cause);
      parted = visitOne(statement, branch, cause, parted);
    }
    return parted;
  }

  function visitOne(statement: Statement, branch: Site | undefined, cause: Site | undefined, parted: Parted): Parted {
    switch (statement.kind) {
      case "if": {
        const inner = varying.has(statement.condition) ? statement.site : branch;
        return new Map([...visit(statement.whenTrue, inner, parted), ...visit(statement.whenFalse, inner, parted)]);
      }
      case "block": {
        results.set(statement.label, statement.results);
        const after = new Map(visit(statement.body, branch, parted));
        after.delete(statement.label);
        return after;
      }
      case "exit":
        for (const [n, result] of (results.get(statement.label) ?? []).entries()) {
          mark(result, cause !== undefined || varying.has(statement.values[n]));
        }
        return cause && !parted.has(statement.label) ? new Map(parted).set(statement.label, cause) : parted;
      case "loop":
      case "distribute": {
        let inner = branch;
        if (statement.kind === "distribute") {
          const bounds = [...statement.begin, ...statement.end];
          if (statement.over !== "tiles" || bounds.some((bound) => varying.has(bound))) inner = statement.site;
          for (const index of statement.indices) mark(index, inner !== undefined);
        }
        // Threads that left in an earlier turn are missing from the top of the body too.
        const atTop = new Map([...parted, ...(partedInLoop.get(statement) ?? [])]);
        const after = visit(statement.body, inner, atTop);
        if (after.size > atTop.size) changed = true;
        partedInLoop.set(statement, after);
        for (const [n, { variable, initial, next }] of statement.carried.entries()) {
          mark(variable, varying.has(initial) || varying.has(next) || inner !== undefined || after.size > 0);
          if (statement.kind === "distribute") mark(statement.results[n], varying.has(variable));
        }
        return after;
      }
      case "barrier":
        return parted;
      default: {
        const varies = isSource(statement) || operandsOf(statement).some((operand) => varying.has(operand));
        for (const result of resultsOf(statement)) mark(result, varies);
        return parted;
      }
    }
  }

  while (changed) {
    changed = false;
    visit(program.body, undefined, new Map());
  }
  return { varies: (operand) => varying.has(operand), divergenceAt: (statement) => divergence.get(statement) };
}

/** The first barrier that only some threads of a block may reach, and why. */
export function findDivergentBarrier(program: Pick<Program, "body">): { barrier: Barrier; cause: Site } | undefined {
  const barriers: Barrier[] = [];
  forEachStatement(program.body, (statement) => {
    if (statement.kind === "barrier") barriers.push(statement);
  });
  if (barriers.length === 0) return undefined;
  const { divergenceAt } = analyseUniformity(program);
  const barrier = barriers.find(divergenceAt);
  return barrier && { barrier, cause: divergenceAt(barrier) as Site };
}
