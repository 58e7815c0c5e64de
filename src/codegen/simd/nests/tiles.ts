/**
 * Loop tiling: the worker goes through its share of a nest by strips of a few rows. Along each strip it runs the
 * interior for as far as that reaches, with the strip's rows together, and takes the full code at the edges.
 *
 *     for i, j of tiles(m, n) { f(i, j) }
 *       =>   for (i += rows) for (j < n) { if (all is interior) f(i, j), f(i + 1, j), … else for (r < rows) f(i + r, j) }
 */
import { turnOf } from "../../../ir/analysis/loops.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect } from "../../../ir/effects.ts";
import type { Distribute, Operand, Program, Statement, Variable } from "../../../ir/nodes.ts";
import { findInterior } from "../../../ir/passes/interior.ts";
import { inline, instantiate, rewrite } from "../../../ir/rewrite.ts";
import { constant, variable } from "../../../ir/types.ts";
import { countStatements, isWritten } from "../../../ir/walk.ts";
import { Box } from "../passes/box.ts";
import type { Plan } from "../passes/turns.ts";
import { jam } from "./jam.ts";
import { crosses, stridesIn } from "./strides.ts";
import { type SquareTurn, squareTurnOf, takeSquare } from "./transpose.ts";

export interface Tiling {
  /** The lanes take values of the last index. Otherwise they take the turns of the inner loops that are marked. */
  readonly hasLanesAlong: boolean;
  /** The values of the last index but one that a strip has. */
  readonly rows: number;
  /** Whether those are jammed, or a loop goes over them. */
  readonly jamsRows: boolean;
  /** The values of the last index that are jammed. */
  readonly columns: number;
  /** Inner loops that go along the lanes' rows take those by squares. */
  readonly walksRows?: boolean;
}

const carryingNothing =
  (turn: (index: Operand) => void) =>
  (index: Operand): [] => {
    turn(index);
    return [];
  };

export type TileSetting = Pick<Plan, "facts" | "machine" | "schedule" | "layout" | "writtenOut">;

/** A way to run the interior of a strip. */
interface Way {
  /** The strip's rows must be a multiple of this, and the columns of that. */
  readonly rows: number;
  readonly columns: number;
  /** Its steps are spread over the lanes afterwards. */
  readonly inLanes: boolean;
  take(column: Operand): void;
}

/** Some rows of the box, from `top` up to `bottom`. */
interface Strip {
  readonly top: Operand;
  readonly bottom: Operand;
  indicesAt(row: Operand, column: Operand): Operand[];
}

class Strips {
  readonly #build: Builder;
  readonly #loop: Distribute;
  readonly #program: Program;
  readonly #tiling: Tiling;
  readonly #setting: TileSetting;
  readonly #width: number;

  constructor(build: Builder, loop: Distribute, program: Program, tiling: Tiling, setting: TileSetting) {
    this.#build = build;
    this.#loop = loop;
    this.#program = program;
    this.#tiling = tiling;
    this.#setting = setting;
    this.#width = setting.layout.width;
  }

  sweep(): void {
    const build = this.#build;
    const { rows, columns, hasLanesAlong } = this.#tiling;
    const { begin, end } = this.#loop;
    const box = new Box(build, begin, end);
    box.sweep(hasLanesAlong ? this.#width : columns, rows, (outer, first, last) => {
      const [from, to] = [first, last].map((position) => box.toIndices([...outer, position]));
      const top = rows > 1 ? from.at(-2)! : constant("i32", 0);
      // As a difference without a sign, since `top + rows` may wrap.
      const left = build.cast("convert", "u32", build.compute("sub", rows > 1 ? end.at(-2)! : constant("i32", 1), top));
      const bottom = build.compute("add", top, build.cast("convert", "i32", build.compute("min", left, rows)));
      const indicesAt = (row: Operand, column: Operand): Operand[] =>
        rows > 1 ? [...from.slice(0, -2), row, column] : [...from.slice(0, -1), column];
      this.#along({ top, bottom, indicesAt }, from.at(-1)!, to.at(-1)!);
    });
  }

  #along(strip: Strip, first: Operand, end: Operand): void {
    const build = this.#build;
    const { hasLanesAlong } = this.#tiling;
    build.block([], (exit) =>
      build.loop([first], ([start]) => {
        build.if(build.compute("le", end, start), () => exit());
        const left = build.compute("sub", build.cast("convert", "i64", end), build.cast("convert", "i64", start));
        return build.block(["i32"], (goOn) => {
          this.#interior(strip, start, left, goOn);
          const taken = build.cast("convert", "i32", build.compute("min", left, hasLanesAlong ? this.#width : 1));
          const lane = hasLanesAlong ? build.position("lane") : constant("i32", 0);
          const column = build.compute("add", start, lane);
          build.if(build.compute("lt", lane, taken), () =>
            this.#eachRow(strip, 1, (row) => inline(build, turnOf(this.#loop), strip.indicesAt(row, column))),
          );
          goOn(build.compute("add", start, taken));
        });
      }),
    );
  }

  #eachRow({ top, bottom }: Strip, step: number, turn: (row: Operand) => void): void {
    if (this.#tiling.rows > 1) this.#build.count(top, bottom, [], carryingNothing(turn), { step });
    else turn(top);
  }

  /** Leaves by `goOn`, with the column after it, if there is any interior from `start` on. */
  #interior(strip: Strip, start: Operand, left: Operand, goOn: (column: Operand) => void): void {
    const build = this.#build;
    const [row, column] = [variable("i32", "row"), variable("i32", "column")];
    const indices = strip.indicesAt(row, column);
    const turn = this.#setting.writtenOut(instantiate(turnOf(this.#loop), indices).body);
    const body = [{ ...this.#loop, indices: [row], begin: [strip.top], end: [strip.bottom], body: turn }];
    const steps = build.compute("min", left, 2 ** 30);
    const interior = findInterior(build, {
      ...{ program: this.#program, body, width: this.#width, definitions: definitionsOf(body) },
      given: (operand) => (operand === column ? undefined : operand),
      isFarSource: (operand) => indices.includes(operand),
      moving: [column, build.cast("convert", "i64", start)],
      steps,
    });
    const { rows, columns, inLanes, take } = this.#wayThrough(strip, interior.simplified(turn), row, column);
    const reach = build.compute("max", interior.reach(steps), 0);
    const length = build.compute("and", build.cast("convert", "i32", reach), -columns);
    const spare = build.compute("rem", build.compute("sub", strip.bottom, strip.top), rows);
    const run = (): void => {
      const end = build.compute("add", start, length);
      build.count(start, end, [], carryingNothing(take), { step: columns, inLanes });
      goOn(end);
    };
    build.if(build.compute("and", build.compute("eq", spare, 0), build.compute("lt", 0, length)), run, true);
  }

  #wayThrough(strip: Strip, body: readonly Statement[], row: Variable, column: Variable): Way {
    const [build, width] = [this.#build, this.#width];
    const { rows, jamsRows, columns, hasLanesAlong: inLanes } = this.#tiling;
    const inColumn = (at: Operand) => instantiate({ parameters: [column], body, results: [] }, [at]).body;
    if (jamsRows) return { rows, columns, inLanes, take: (at) => jam(build, inColumn(at), row, strip.top, rows) };
    if (columns > 1) return { rows, columns, inLanes, take: (at) => jam(build, body, column, at, columns) };
    if (this.#tiling.walksRows) {
      const { rowWalksOf, withRowsInSquares } = this.#setting.machine.rowSquares!;
      const along = stridesIn(this.#program, this.#setting.facts, definitionsOf(body));
      const walks = rowWalksOf(body, column, along, (one) => containsEffect([one], Effect.faults));
      const take = (left: Operand): void => {
        const turn = { parameters: [column], body: withRowsInSquares(body, walks, left, width), results: [] };
        inline(build, turn, [build.compute("add", left, build.position("lane"))]);
      };
      return { rows, columns: width, inLanes: false, take };
    }
    const square = rows > 1 && this.#squareTurnOf(body, row, column);
    if (square) {
      const take = (at: Operand) => this.#eachRow(strip, width, (top) => takeSquare(build, square, top, at, width));
      return { rows: width, columns: width, inLanes: false, take };
    }
    const turn = { parameters: [row, column], body, results: [] };
    return {
      rows: 1,
      columns,
      inLanes,
      take: (at) => this.#eachRow(strip, 1, (one) => inline(build, turn, [one, at])),
    };
  }

  #squareTurnOf(body: readonly Statement[], row: Variable, column: Variable): SquareTurn | undefined {
    const { facts, schedule } = this.#setting;
    if (facts.aliased || countStatements(body) > schedule.mostTransposedStatements) return undefined;
    const along = stridesIn(this.#program, facts, definitionsOf(body));
    return squareTurnOf(
      body,
      [row, column],
      ({ place }) => crosses(place, along(column), along(row)) && !isWritten(body, place.memory),
    );
  }
}

/** In a sweep, only the nests that were planned for it have a loop over `tiles`. */
export function tileNests(program: Program, tilings: readonly Tiling[], setting: TileSetting): Statement[] {
  const left = [...tilings];
  return rewrite(program.body, (loop, build) => {
    if (loop.kind !== "distribute" || loop.over !== "tiles") return undefined;
    new Strips(build, loop, program, left.shift()!, setting).sweep();
    return [];
  });
}
