/**
 * Away from the edges of its data, a kernel is simpler: its bounds checks pass, its tests for an edge all go one way,
 * and its clamps and wraps change nothing. This finds that simpler code, and the test for how far it may run. It is
 * what loop versioning and index-set splitting need; the caller keeps the full code for the rest.
 *
 *     j = max(i - 1, 0); check j, n; load x[j]   =>   load x[i - 1], for as long as 1 <= i <= n
 */

import { type Affine, keyOfTerms } from "../analysis/affine.ts";
import { USUAL_TURNS } from "../analysis/loops.ts";
import { atMost, evaluate, exactly, fits, isFixed, isUnsatisfiable } from "../analysis/preconditions.ts";
import { copyInto, type Region, SymbolicRanges } from "../analysis/symbolic-ranges.ts";
import { definitionsOf, dependsOn } from "../analysis/use-def.ts";
import type { Builder } from "../builder.ts";
import { Effect, hasEffect } from "../effects.ts";
import { numbering } from "../maps.ts";
import type { CheckIndex, If, Operand, Place, Statement } from "../nodes.ts";
import { mapBodies } from "../rewrite.ts";
import { bodiesOf, fallsThrough, someStatement } from "../walk.ts";
import { flatten, isCheap, MOST_SPECULATED } from "./if-conversion.ts";

export interface Interior {
  /** The statements as they may run there. They define the same variables. */
  simplified(statements: readonly Statement[]): Statement[];
  /** The place's indices at the first step, as `i64`, if each step goes on to the next element of a row. */
  rowStartOf(place: Place): Operand[] | undefined;
  /** Equal for such places that lie close together. */
  rowOf(place: Place): string | undefined;
  /** Makes `simplified` give another statement for this one. */
  replace(old: Statement, statement: Statement): void;
  /** For how many steps, up to `most`, they may. Ask this last. */
  reach(most: Operand): Operand;
  /** How many checks, tests and operations have gone, with those in inner loops counted many times. */
  readonly savings: number;
  /** Whether the full code does more at an edge than fail a check. */
  readonly hasEdges: boolean;
}

/** What is known of how a statement is reached. */
interface Path {
  /** It is not reached unless this holds. */
  readonly when?: Operand;
  /** A condition that the analysis cannot follow may be what keeps its indices in bounds. */
  readonly isOpaque?: boolean;
  /** Its condition changes from step to step. */
  readonly varies?: boolean;
  readonly weight: number;
}

/** Places in a row that are fewer elements apart share one prefetch, as its lines serve them all. */
const NEARBY = 64;

/** What must be computed before the region goes to `build`. */
export function findInterior(build: Builder, region: Region): Interior {
  const analysis = new SymbolicRanges(build, region);
  const { needs, replacements } = analysis;
  let savings = 0;
  /** The results of the loads that may run whether their data asks for them or not. */
  const harmless = new Set<Operand>();
  const fixedConditions = new Set<Operand>();

  function visit(body: readonly Statement[], entering: Path, loopTest?: If): void {
    let path = entering;
    for (const statement of body) {
      if (statement === loopTest) continue;
      if (statement.kind === "if") {
        const [ifTrue, ifFalse] = [true, false].map((holds) => past(path, statement.condition, holds));
        visit(statement.whenTrue, ifTrue);
        visit(statement.whenFalse, ifFalse);
        path = !fallsThrough(statement.whenTrue) ? ifFalse : !fallsThrough(statement.whenFalse) ? ifTrue : path;
      } else if (statement.kind === "checkIndex") {
        if (!needInBounds(statement, path)) continue;
        replacements.set(statement, []);
        savings += path.weight;
      } else if (statement.kind === "compute") {
        if (statement.operation === "select") analysis.invariant(statement.operands[0]);
      } else if ("place" in statement) {
        for (const index of statement.place.indices) {
          const range = analysis.rangeOf(index);
          if (range) analysis.relyOn(range);
        }
        if (statement.kind === "load" && path.varies && isInBounds(statement.place, path))
          harmless.add(statement.result);
      } else {
        const inner = hasEffect(statement, Effect.repeats) ? { ...path, weight: path.weight * USUAL_TURNS } : path;
        for (const list of bodiesOf(statement)) visit(list, inner, analysis.counters.get(statement)?.test);
      }
    }
  }

  function past(before: Path, condition: Operand, holds: boolean): Path {
    const fixed = analysis.invariant(condition);
    const path = fixed ? before : { ...before, varies: true };
    if (fixed) {
      fixedConditions.add(condition);
      const part = holds ? fixed : build.compute("not", fixed);
      return { ...path, when: path.when ? build.compute("and", path.when, part) : part };
    }
    const definition = region.definitions.get(condition);
    if (definition?.kind !== "compute") return path;
    const { operation, operands } = definition;
    if (operation === "not") return past(path, operands[0], !holds);
    if (operation === (holds ? "and" : "or")) return operands.reduce((so, part) => past(so, part, holds), path);
    const ranges = operation === "lt" || operation === "le" ? operands.map((operand) => analysis.rangeOf(operand)) : [];
    return ranges.some((range) => range && !isFixed(range)) ? { ...path, isOpaque: true } : path;
  }

  /** Whether it can be made a need that the index is in bounds, which it then is. */
  function needInBounds(check: Pick<CheckIndex, "index" | "extent">, { when, isOpaque }: Path): boolean {
    const [index, extent] = isOpaque ? [] : [check.index, check.extent].map((operand) => analysis.rangeOf(operand));
    if (!index || !extent) return false;
    const inBounds = [atMost(exactly(0), index, 0, when), atMost(index, extent, 1, when)];
    if (inBounds.some(isUnsatisfiable)) return false;
    const isExact = analysis.invariant(check.extent) !== undefined;
    for (const need of [...inBounds, ...(isExact ? [] : fits(extent, "i32"))]) needs.add(need);
    for (const range of [index, extent]) analysis.relyOn(range);
    return true;
  }

  const isInBounds = ({ memory, indices, arrays }: Place, path: Path): boolean =>
    memory.space === "argument" &&
    !arrays?.length &&
    indices.every((index, axis) => needInBounds({ index, extent: memory.extents[axis] }, path));

  /** Loads that are in bounds anyway need not keep a choice of values from becoming selects. */
  function withoutBranches(block: Statement): readonly Statement[] {
    const isHarmless = (one: Statement): boolean => one.kind === "load" && harmless.has(one.result);
    if (block.kind !== "block" || !someStatement(block.body, isHarmless)) return [block];
    // The needs may rest on such a condition.
    const isFixedTest = dependsOn(region.definitions, (operand) => fixedConditions.has(operand));
    if (someStatement(block.body, (one) => one.kind === "if" && isFixedTest(one.condition))) return [block];
    const flat = flatten(block, MOST_SPECULATED, (one) => isCheap(one) || isHarmless(one));
    return flat
      ? [...flat.statements, ...flat.results.map((one, n) => copyInto(block, block.results[n], one))]
      : [block];
  }

  visit(region.body, { weight: 1 });
  const simplified = (list: readonly Statement[]): Statement[] =>
    list.flatMap((old) =>
      (replacements.get(old) ?? [old]).flatMap((one) => withoutBranches(mapBodies(one, simplified))),
    );
  const number = numbering();
  function formsAlongRow({ indices }: Place): Affine[] | undefined {
    const ranges = indices.map((index) => analysis.rangeOf(index));
    const isAlongRow = ranges.every(
      (range, axis) => range && range.low === range.high && range.stride === Number(axis === ranges.length - 1),
    );
    return isAlongRow && ranges.length > 0 ? ranges.map((range) => range!.low) : undefined;
  }
  function rowOf(place: Place): string | undefined {
    const keys = formsAlongRow(place)?.map((form, axis) => {
      const offset = axis < place.indices.length - 1 ? form.offset : Math.round(form.offset / NEARBY);
      return `${keyOfTerms(form, number)} ${offset}`;
    });
    return keys && `${number(place.memory)} ${keys.join(" ")}`;
  }
  return {
    simplified,
    rowOf,
    rowStartOf: (place) => formsAlongRow(place)?.map((form) => evaluate(build, form)),
    replace: (old, statement) => replacements.set(old, [statement]),
    reach(most) {
      const follows = dependsOn(definitionsOf(build.statements), (operand) => operand === region.moving?.[1]);
      return needs.reach(build, most, follows);
    },
    hasEdges: analysis.simplifications > 0,
    savings: savings + USUAL_TURNS * analysis.simplifications,
  };
}
