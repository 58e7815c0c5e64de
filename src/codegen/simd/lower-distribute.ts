// `elements`, `tiles` and `tileElements` as plain loops. Counts and flat positions are `i64`.
import type { Builder, Term } from "../../ir/builder.ts";
import type { Axis, Distribute, Operand } from "../../ir/nodes.ts";
import { turnOf } from "../../ir/passes/unroll.ts";
import { inline } from "../../ir/rewrite.ts";
import { constant } from "../../ir/types.ts";
import { countStatements, fallsThrough } from "../../ir/walk.ts";
import type { WarpLayout } from "./layout.ts";

/** A body up to this size is written twice: without masks for full vectors, and with them for the tail. */
const MOST_DOUBLED = 400;

export const laneOf = (build: Builder, { width }: WarpLayout): Operand =>
  width === 1 ? constant("i32", 0) : build.position("lane");

/** The index in its block of the warp's first thread. */
export const warpStartOf = (build: Builder, { warps, width }: WarpLayout): Operand =>
  warps === 1 ? constant("i32", 0) : build.compute("mul", build.position("warpIndex"), width);

const count = (value: number): Operand => constant("i64", value);

/** A run of flat positions that the warp takes `lanes` at a time, every `step`. */
interface Run {
  readonly first: Operand;
  readonly end: Operand;
  readonly lanes: Operand;
  readonly step: Operand;
  /** The loop's indices for the lanes that start at this position. */
  indicesAt(position: Operand): Operand[];
}

class DistributeLowering {
  readonly #build: Builder;
  readonly #loop: Distribute;
  readonly #layout: WarpLayout;
  readonly #extents: Operand[];

  constructor(build: Builder, loop: Distribute, layout: WarpLayout) {
    this.#build = build;
    this.#layout = layout;
    // The body must be able to stand in the middle of a list.
    this.#loop = fallsThrough(loop.body) ? loop : { ...loop, body: [this.#alwaysIf(loop)] };
    this.#extents = loop.end.map((end, n) =>
      build.compute("max", build.compute("sub", this.#widen(end), this.#widen(loop.begin[n])), 0),
    );
    if (this.#extents.length > 2) this.#requireCountable();
  }

  #alwaysIf({ site, body }: Distribute): Distribute["body"][number] {
    return { kind: "if", site, condition: constant("bool", true), whenTrue: body, whenFalse: [] };
  }

  #requireCountable(): void {
    const build = this.#build;
    const size = this.#extents.map((x) => build.cast("convert", "f64", x)).reduce((a, b) => build.compute("mul", a, b));
    const message = ["the range has 2^62 indices or more, which no device can visit. Use smaller bounds."];
    const condition = build.compute("lt", size, 2 ** 62);
    build.add([{ kind: "require", site: build.site, condition, code: "range-too-large", message }]);
  }

  #widen(value: Operand): Operand {
    return this.#build.cast("convert", "i64", value);
  }

  #product(factors: readonly Operand[]): Operand {
    return factors.reduce((product, factor) => this.#build.compute("mul", product, factor), count(1));
  }

  #divideUp(total: Operand, parts: Term): Operand {
    const build = this.#build;
    return build.compute("div", build.compute("add", total, build.compute("sub", this.#term(parts), 1)), parts);
  }

  #term(term: Term): Operand {
    return typeof term === "object" ? term : constant("i64", term);
  }

  #grid(of: "blockIdx" | "gridDim"): Operand[] {
    return ([0, 1, 2] as Axis[]).map((axis) => this.#widen(this.#build.position(of, axis)));
  }

  #blockNumber(): Operand {
    const build = this.#build;
    const sizes = this.#grid("gridDim");
    return this.#grid("blockIdx").reduceRight((outer, index, axis) =>
      build.compute("add", build.compute("mul", outer, sizes[axis]), index),
    );
  }

  /** Splits a flat position over the first `rank` dimensions. */
  #coordinates(position: Operand, rank: number): Operand[] {
    const build = this.#build;
    const coordinates: Operand[] = [];
    let rest = position;
    for (let axis = rank - 1; axis >= 0; axis--) {
      coordinates[axis] = axis === 0 ? rest : build.compute("rem", rest, this.#extents[axis]);
      rest = build.compute("div", rest, this.#extents[axis]);
    }
    return coordinates.map((coordinate) => build.cast("convert", "u32", coordinate));
  }

  #toIndices(coordinates: readonly Operand[]): Operand[] {
    const build = this.#build;
    return this.#loop.begin.map((begin, n) =>
      build.compute("add", build.cast("convert", "i32", coordinates[n]), begin),
    );
  }

  /** The indices of consecutive flat positions, one to a lane, carrying over where a row ends. */
  readonly #indicesAcrossRows = (position: Operand): Operand[] => {
    const build = this.#build;
    const coordinates = this.#coordinates(position, this.#extents.length);
    let carry = build.cast("convert", "u32", laneOf(build, this.#layout));
    for (let axis = coordinates.length - 1; axis >= 0; axis--) {
      const extent = build.cast("convert", "u32", this.#extents[axis]);
      const sum = build.compute("add", coordinates[axis], carry);
      coordinates[axis] = axis === 0 ? sum : build.compute("rem", sum, extent);
      carry = build.compute("div", sum, extent);
    }
    return this.#toIndices(coordinates);
  };

  #turn(indices: readonly Operand[], carried: readonly Operand[]): readonly Operand[] {
    return inline(this.#build, turnOf(this.#loop), [...indices, ...carried]);
  }

  /** Takes turns from `first` on, `step` apart, until `stops`. Returns the position reached and the carried values. */
  #repeat(run: Omit<Run, "end" | "lanes">, initial: readonly Operand[], stops: (at: Operand) => Operand): Operand[] {
    const build = this.#build;
    const start = [run.first, ...initial];
    const types = start.map(({ type }) => type);
    return build.block(types, (exit) =>
      build.loop(start, ([position, ...carried]) => {
        build.if(stops(position), () => exit(position, ...carried));
        const next = this.#turn(run.indicesAt(position), carried);
        return [build.compute("add", position, run.step), ...next];
      }),
    );
  }

  #visit(run: Run, initial: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    const isIdle = (position: Operand): Operand => {
      const left = build.compute("max", build.compute("min", build.compute("sub", run.end, position), run.lanes), 0);
      return build.compute("le", build.cast("convert", "i32", left), laneOf(build, this.#layout));
    };
    if (this.#layout.width === 1 || countStatements(this.#loop.body) > MOST_DOUBLED) {
      return this.#repeat(run, initial, isIdle).slice(1);
    }
    const lastFull = build.compute("sub", run.end, run.lanes);
    const [tail, ...carried] = this.#repeat(run, initial, (position) => build.compute("lt", lastFull, position));
    const types = carried.map(({ type }) => type);
    return build.block(types, (exit) => {
      build.if(build.compute("le", run.end, tail), () => exit(...carried));
      build.if(isIdle(tail), () => exit(...carried));
      exit(...this.#turn(run.indicesAt(tail), carried));
    });
  }

  /** Each block is one warp, which takes an equal share of the vectors that the rows are cut into. */
  sweep(): void {
    const build = this.#build;
    const { width } = this.#layout;
    const outerRank = Math.max(0, this.#extents.length - 1);
    const columns = this.#extents.at(-1) ?? count(1);
    const perRow = this.#divideUp(columns, width);
    const vectors = this.#product([...this.#extents.slice(0, outerRank), perRow]);
    const share = this.#divideUp(vectors, this.#grid("gridDim")[0]);
    const first = build.compute("mul", share, this.#grid("blockIdx")[0]);
    const end = build.compute("min", vectors, build.compute("add", first, share));

    const visitRow = (row: Operand): void => {
      const rowStart = build.compute("mul", row, perRow);
      const column = (vector: Operand): Operand => build.compute("mul", build.compute("sub", vector, rowStart), width);
      const outer = this.#coordinates(row, outerRank);
      const indicesAt = (position: Operand): Operand[] =>
        this.#toIndices([
          ...outer,
          build.compute("add", build.cast("convert", "i32", position), laneOf(build, this.#layout)),
        ]);
      const bounds = { first: build.compute("max", column(first), 0), end: build.compute("min", column(end), columns) };
      this.#visit({ ...bounds, lanes: count(width), step: count(width), indicesAt }, []);
    };
    if (outerRank === 0) {
      visitRow(count(0));
      return;
    }
    build.block([], (exit) => {
      build.if(build.compute("le", end, first), () => exit());
      build.loop([build.compute("div", first, perRow)], ([row]) => {
        build.if(build.compute("le", end, build.compute("mul", row, perRow)), () => exit());
        visitRow(row);
        return [build.compute("add", row, 1)];
      });
    });
  }

  /** On a grid of a given shape. */
  share(): readonly Operand[] {
    const build = this.#build;
    const { threads, width } = this.#layout;
    const initial = this.#loop.carried.map((carried) => carried.initial);
    const size = this.#product(this.#extents);
    const blocks = this.#product(this.#grid("gridDim"));
    if (this.#loop.over === "tiles") {
      const indicesAt = (position: Operand): Operand[] =>
        this.#toIndices(this.#coordinates(position, this.#extents.length));
      const run = { first: this.#blockNumber(), step: blocks, indicesAt };
      return this.#repeat(run, initial, (position) => build.compute("le", size, position)).slice(1);
    }
    const start = this.#widen(warpStartOf(build, this.#layout));
    const lanes =
      threads % width === 0 ? count(width) : build.compute("min", build.compute("sub", threads, start), width);
    const indicesAt = this.#indicesAcrossRows;
    if (this.#loop.over === "tileElements") {
      return this.#visit({ first: start, end: size, lanes, step: count(threads), indicesAt }, initial);
    }
    // A warp takes one contiguous run, which suits caches far better than striding by the whole grid.
    const turns = this.#divideUp(size, build.compute("mul", blocks, threads));
    const first = build.compute(
      "mul",
      build.compute("add", build.compute("mul", this.#blockNumber(), threads), start),
      turns,
    );
    const end = build.compute("min", size, build.compute("add", first, build.compute("mul", lanes, turns)));
    return this.#visit({ first, end, lanes, step: lanes, indicesAt }, initial);
  }
}

export function lowerDistribute(
  build: Builder,
  loop: Distribute,
  layout: WarpLayout,
  sweep: boolean,
): readonly Operand[] {
  const lowering = new DistributeLowering(build, loop, layout);
  if (!sweep) return lowering.share();
  lowering.sweep();
  return [];
}
