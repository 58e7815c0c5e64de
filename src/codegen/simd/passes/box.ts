// The box of indices that a shared-out loop goes over. Counts and flat positions are `i64`.
import type { Builder, Term } from "../../../ir/builder.ts";
import type { Operand } from "../../../ir/nodes.ts";
import { constant } from "../../../ir/types.ts";

export const count = (value: number): Operand => constant("i64", value);

export const productOf = (build: Builder, factors: readonly Operand[]): Operand =>
  factors.reduce((product, factor) => build.compute("mul", product, factor), count(1));

export const divideUp = (build: Builder, total: Operand, parts: Term): Operand =>
  build.compute("div", build.compute("add", build.compute("add", total, parts), -1), parts);

export class Box {
  readonly extents: readonly Operand[];
  readonly #build: Builder;
  readonly #begin: readonly Operand[];

  constructor(build: Builder, begin: readonly Operand[], end: readonly Operand[]) {
    this.#build = build;
    this.#begin = begin;
    const widen = (value: Operand): Operand => build.cast("convert", "i64", value);
    this.extents = end.map((one, n) => build.compute("max", build.compute("sub", widen(one), widen(begin[n])), 0));
    if (this.extents.length > 2) this.#requireCountable();
  }

  #requireCountable(): void {
    const build = this.#build;
    const size = this.extents.map((x) => build.cast("convert", "f64", x)).reduce((a, b) => build.compute("mul", a, b));
    const message = ["the range has 2^62 indices or more, which no device can visit. Use smaller bounds."];
    const condition = build.compute("lt", size, 2 ** 62);
    build.add([{ kind: "require", site: build.site, condition, code: "range-too-large", message }]);
  }

  /** Splits a flat position over dimensions of these extents. */
  coordinates(position: Operand, extents = this.extents): Operand[] {
    const build = this.#build;
    const coordinates: Operand[] = [];
    let rest = position;
    for (let axis = extents.length - 1; axis >= 0; axis--) {
      coordinates[axis] = axis === 0 ? rest : build.compute("rem", rest, extents[axis]);
      rest = build.compute("div", rest, extents[axis]);
    }
    return coordinates.map((coordinate) => build.cast("convert", "u32", coordinate));
  }

  /** Those of the next flat position, without a division. */
  #following(coordinates: readonly Operand[], extents: readonly Operand[]): Operand[] {
    const build = this.#build;
    const next: Operand[] = [];
    let carry: Operand = constant("u32", 1);
    for (let axis = coordinates.length - 1; axis >= 0; axis--) {
      const sum = build.compute("add", coordinates[axis], carry);
      const wraps = build.compute("eq", sum, build.cast("convert", "u32", extents[axis]));
      next[axis] = axis === 0 ? sum : build.compute("select", wraps, 0, sum);
      carry = build.cast("convert", "u32", wraps);
    }
    return next;
  }

  toIndices(coordinates: readonly Operand[]): Operand[] {
    const build = this.#build;
    return this.#begin.map((begin, n) => build.compute("add", build.cast("convert", "i32", coordinates[n]), begin));
  }

  /**
   * Cuts the box into tiles of so many columns and rows, of which each block takes an equal share. `visit` gets the
   * coordinates at which a row of tiles starts, and the columns of it that are in this block's share.
   */
  sweep(columns: number, rows: number, visit: (outer: Operand[], first: Operand, end: Operand) => void): void {
    const build = this.#build;
    const isCut = (axis: number): boolean => rows > 1 && axis === this.extents.length - 2;
    const outer = this.extents
      .slice(0, -1)
      .map((extent, axis) => (isCut(axis) ? divideUp(build, extent, rows) : extent));
    const length = this.extents.at(-1) ?? count(1);
    const perRow = divideUp(build, length, columns);
    const tiles = productOf(build, [...outer, perRow]);
    const [given, block] = (["gridDim", "blockIdx"] as const).map((of) =>
      build.cast("convert", "i64", build.position(of)),
    );
    // A C compiler then drops the tests for a division by 0 or -1.
    const blocks = build.compute("max", given, 1);
    // The spare tiles are spread over all blocks, so that each thread's run of blocks has as many.
    const [share, spare] = (["div", "rem"] as const).map((operation) => build.compute(operation, tiles, blocks));
    const [first, end] = [block, build.compute("add", block, 1)].map((before) =>
      build.compute(
        "add",
        build.compute("mul", share, before),
        build.compute("div", build.compute("mul", spare, before), blocks),
      ),
    );

    const visitRow = (row: Operand, coordinates: readonly Operand[]): void => {
      const rowStart = build.compute("mul", row, perRow);
      const column = (tile: Operand): Operand => build.compute("mul", build.compute("sub", tile, rowStart), columns);
      visit(
        coordinates.map((one, axis) => (isCut(axis) ? build.compute("mul", one, rows) : one)),
        build.compute("max", column(first), 0),
        build.compute("min", column(end), length),
      );
    };
    build.block([], (exit) => {
      build.if(build.compute("le", end, first), () => exit());
      if (outer.length === 0) return visitRow(count(0), []);
      const top = build.compute("div", first, perRow);
      build.loop([top, ...this.coordinates(top, outer)], ([row, ...coordinates]) => {
        build.if(build.compute("le", end, build.compute("mul", row, perRow)), () => exit());
        visitRow(row, coordinates);
        return [build.compute("add", row, 1), ...this.#following(coordinates, outer)];
      });
    });
  }
}
