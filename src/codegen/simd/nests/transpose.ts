/**
 * Transposition in registers: a square of turns loads along the rows of what it would gather, and exchanges lanes.
 *
 *     for (r < width) b[i + r][j + lane] = a[j + lane][i + r]
 *       =>   t[c] = a[j + c][i + lane], for each c; transpose t; b[i + r][j + lane] = t[r], for each r
 */
import { backwardSlice, definitionsOf, freeVariablesOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Load, Operand, Routine, Statement, Variable } from "../../../ir/nodes.ts";
import { inline } from "../../../ir/rewrite.ts";
import { constant, variable } from "../../../ir/types.ts";
import { operandsOf } from "../../../ir/walk.ts";

/** Swaps ever smaller blocks about the diagonal. */
export function transposed(build: Builder, vectors: readonly Operand[]): Operand[] {
  const rows = [...vectors];
  const [lane, width] = [build.position("lane"), constant("i32", rows.length)];
  for (let step = rows.length / 2; step >= 1; step /= 2) {
    const isUpper = build.compute("ne", build.compute("and", lane, step), 0);
    const selector = constant("i32", step);
    const exchanged = (value: Operand): Operand => {
      const result = variable(value.type);
      build.add([{ kind: "shuffle", site: build.site, result, mode: "xor", value, selector, width }]);
      return result;
    };
    for (const n of rows.keys()) {
      if (n & step) continue;
      const [first, second] = [rows[n], rows[n + step]];
      // A shuffle and its select become one permutation of two vectors.
      rows[n] = build.compute("select", isUpper, exchanged(second), first);
      rows[n + step] = build.compute("select", isUpper, second, exchanged(first));
    }
  }
  return rows;
}

/** A turn, with some of its loads taken out. */
export interface SquareTurn {
  /** Each gives a load's value, from the row and the column. */
  readonly loads: readonly Routine[];
  /** From the row, the column and those values. */
  readonly rest: Routine;
}

/** Takes out the `crossing` loads that every turn makes before any check, if there are such. */
export function squareTurnOf(
  body: readonly Statement[],
  indices: readonly Variable[],
  isCrossing: (load: Load) => boolean,
): SquareTurn | undefined {
  const definitions = definitionsOf(body);
  const loads: Routine[] = [];
  for (const load of body) {
    if (load.kind !== "compute" && load.kind !== "load" && load.kind !== "store") break;
    if (load.kind !== "load" || !isCrossing(load)) continue;
    const own = [...backwardSlice(operandsOf(load), definitions, () => true), load];
    if (!freeVariablesOf(own).some((free) => definitions.has(free)))
      loads.push({ parameters: indices, body: own, results: [load.result] });
  }
  if (loads.length === 0) return undefined;
  const values = loads.map(({ results }) => results[0] as Variable);
  const others = body.filter((one) => one.kind !== "load" || !values.includes(one.result));
  return { loads, rest: { parameters: [...indices, ...values], body: others, results: [] } };
}

/** Adds the turns of `width` rows from `top` on, for the columns from `left` on. All lanes must be on. */
export function takeSquare(
  build: Builder,
  { loads, rest }: SquareTurn,
  top: Operand,
  left: Operand,
  width: number,
): void {
  const lane = build.position("lane");
  const steps = Array.from({ length: width }, (_, step) => step);
  const [rows, columns] = [top, left].map((first) => build.compute("add", first, lane));
  const values = loads.map((load) =>
    transposed(
      build,
      steps.map((step) => inline(build, load, [rows, build.compute("add", left, step)])[0]),
    ),
  );
  for (const step of steps)
    inline(build, rest, [build.compute("add", top, step), columns, ...values.map((all) => all[step])]);
}
