// The turns in which one warp goes through its share of a range. Positions and counts are `i64`.

import { hasInnerLoop, turnOf } from "../../../ir/analysis/loops.ts";
import { analyseUniformity } from "../../../ir/analysis/uniformity.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Distribute, Loop, Memory, Operand, Program, Routine, Statement } from "../../../ir/nodes.ts";
import { findInterior } from "../../../ir/passes/interior.ts";
import { inline } from "../../../ir/rewrite.ts";
import { variable } from "../../../ir/types.ts";
import { countStatements, isWritten, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import type { Schedule } from "../../schedule.ts";
import type { WarpLayout } from "../../vector-ir/instructions.ts";
import { laneOf } from "../layout.ts";
import type { Machine } from "../machine.ts";
import { type Alignments, stepsToAlignment } from "./alignment.ts";
import { withoutBoundedChecks } from "./bounded-checks.ts";
import { count } from "./box.ts";

/** How one version of a kernel is to run. */
export interface Plan {
  readonly schedule: Schedule;
  readonly machine: Machine;
  readonly layout: WarpLayout;
  readonly sweep: boolean;
  readonly alignments: Alignments;
  /** The views that are worth prefetching from. */
  readonly large: ReadonlySet<Memory>;
  readonly facts: LaunchFacts;
  /** The turn with its short loops written out, where that has been left for the interior. */
  writtenOut(body: readonly Statement[]): readonly Statement[];
}

export interface Setting extends Plan {
  readonly program: Program;
  /** Only an interior asks. */
  uniformIn(program: Program): ReadonlySet<Operand>;
}

/** Where a position is in the range. */
export interface Row {
  readonly indices: readonly Operand[];
  /** The positions from here to the end of the row, if the run may go on past that. */
  readonly room?: Operand;
}

/** The warp takes `lanes` positions at a time, from `first` up to `end`. */
interface Run {
  readonly first: Operand;
  readonly end: Operand;
  readonly lanes: Operand;
  /** The loop's indices for the lanes that start at this position. */
  indicesAt(position: Operand): readonly Operand[];
}

/** The code for the interior from some position on. Where it reaches no further than that, there is none. */
interface Stretch {
  readonly turn: Routine;
  readonly reach: Operand;
  /** The steps after which its stores are aligned, or 0 if they are now or it does not pay. */
  readonly misalignment: Operand;
  readonly hasEdges: boolean;
}

/** The carried values, and the lanes that the turn at an edge may take, after the interior has run up to `edge`. */
type Arrival = [edge: Operand, most: Operand, ...carried: Operand[]];

/** A turn that overlaps the next costs less than one with masks, so it pays on shorter rows. */
const FEWEST_ALIGNED_TURNS = 6;
/** The lanes of the first turn at an edge where a run starts, and of one within it, which may span two rows' ends. */
const [FIRST_EDGE, INNER_EDGE] = [count(1), count(2)];
/** Each further turn at the same edge takes so many times as many. */
const EDGE_GROWTH = 4;

type Steps = Pick<Run, "first" | "indicesAt"> & { readonly step: Operand };

export function uniformValuesOf(program: Program): Set<Operand> {
  const { varies } = analyseUniformity(program);
  const given = [...program.scalars, ...program.views.flatMap(({ extents }) => extents)];
  return new Set([...given, ...definitionsOf(program.body).keys()].filter((operand) => !varies(operand)));
}

/** Whether taking a turn twice changes nothing. */
function isIdempotent(body: readonly Statement[]): boolean {
  const updates = (one: Statement): boolean => one.kind === "load" && isWritten(body, one.place.memory);
  return !someStatement(body, (one) => one.kind === "atomic" || one.kind === "print" || updates(one));
}

export class Turns {
  readonly #build: Builder;
  readonly #loop: Distribute;
  readonly #setting: Setting;
  readonly #turn: Routine;
  readonly #isWrittenOnce: boolean;

  constructor(build: Builder, loop: Distribute, setting: Setting) {
    this.#build = build;
    this.#loop = loop;
    this.#setting = setting;
    this.#isWrittenOnce = countStatements(loop.body) > setting.schedule.mostDoubledStatements;
    this.#turn = { ...turnOf(loop), body: this.#isWrittenOnce ? setting.writtenOut(loop.body) : loop.body };
  }

  /** Takes turns until `stops`, and returns the carried values. */
  until(
    steps: Steps,
    initial: readonly Operand[],
    stops: (at: Operand) => Operand,
    turn = this.#turn,
    copies?: number,
  ): Operand[] {
    const build = this.#build;
    const types = initial.map(({ type }) => type);
    return build.block(types, (exit) => {
      build.loop(
        [steps.first, ...initial],
        ([position, ...carried]) => {
          build.if(stops(position), () => exit(...carried));
          const next = inline(build, turn, [...steps.indicesAt(position), ...carried]);
          return [build.compute("add", position, steps.step), ...next];
        },
        [undefined, ...this.#loop.carried.map(({ blocks }) => blocks)],
      );
      if (copies) build.add([{ ...(build.statements.pop() as Loop), copies }]);
    });
  }

  /** Full vectors without masks, and then the tail. */
  strided(run: Run & Steps, initial: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    if (this.#isWrittenOnce) return this.until(run, initial, (at) => this.#isIdle(this.#takenAt(run, at, run.lanes)));
    const beyond = build.compute(
      "add",
      build.compute("sub", build.compute("sub", run.end, run.first), run.lanes),
      run.step,
    );
    const tail = build.compute("add", run.first, this.#roundDown(beyond, run.step));
    const carried = this.until(run, initial, (at) => build.compute("le", tail, at));
    return this.#edgeTurn(run, tail, this.#takenAt(run, tail, run.lanes), carried);
  }

  /** A run of consecutive positions: as many turns in the interior as it has room for, one at its edge, and so on. */
  along(run: Run & { rowAt(position: Operand): Row }, initial: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    if (this.#isWrittenOnce || this.#loop.indices.length === 0)
      return this.strided({ ...run, step: run.lanes }, initial);
    const { sweep, facts, layout, schedule } = this.#setting;
    const mayOverlap =
      schedule.overlapTurns && sweep && !facts.aliased && layout.width > 1 && isIdempotent(this.#loop.body);
    const types = initial.map(({ type }) => type);
    return build.block(types, (exit) =>
      build.loop(
        [run.first, mayOverlap ? FIRST_EDGE : run.lanes, ...initial],
        ([first, few, ...carried]) => {
          build.if(build.compute("le", run.end, first), () => exit(...carried));
          const left = build.compute("sub", run.end, first);
          let hasEdges = false;
          const [edge, most, ...kept] = build.block(["i64", "i64", ...types], (arrive) => {
            build.if(build.compute("lt", left, run.lanes), () => arrive(first, run.lanes, ...carried));
            const { indices, room } = run.rowAt(first);
            const stretch = this.#interiorAt(indices, room ? build.compute("min", left, room) : left, mayOverlap);
            const origin = build.compute("sub", indices[indices.length - 1], build.cast("convert", "i32", first));
            const indicesAt = (position: Operand): Operand[] => {
              const start = build.compute("add", origin, build.cast("convert", "i32", position));
              return [...indices.slice(0, -1), build.compute("add", start, laneOf(build, layout))];
            };
            const steps = { first, step: run.lanes, indicesAt };
            hasEdges = stretch.hasEdges;
            if (!mayOverlap) return arrive(...this.#inWholeTurns(stretch, steps, carried));
            build.if(build.compute("lt", stretch.reach, run.lanes), () => arrive(first, few));
            const end = this.#inOverlappingTurns(stretch, steps);
            const isLast = build.compute("le", build.compute("sub", run.end, end), run.lanes);
            arrive(end, build.compute("select", isLast, run.lanes, INNER_EDGE));
          });
          const taken = this.#takenAt(run, edge, most);
          const more = mayOverlap ? build.compute("min", build.compute("mul", most, EDGE_GROWTH), run.lanes) : few;
          const after =
            mayOverlap && hasEdges ? this.#thinEdge(run, edge, taken) : this.#edgeTurn(run, edge, taken, kept);
          return [build.compute("add", edge, taken), more, ...after];
        },
        [undefined, undefined, ...this.#loop.carried.map(({ blocks }) => blocks && { ...blocks, turns: 1 })],
      ),
    );
  }

  /** Whether it is a scalar turn in which the loop's own steps would show. It must have one index, and so one long row. */
  #isShort({ body, parameters }: Routine): boolean {
    const { sweep, layout, schedule } = this.#setting;
    if (!sweep || layout.width > 1 || parameters.length > 1) return false;
    return countStatements(body) <= schedule.mostScalarStatements && !hasInnerLoop(body);
  }

  /** Takes several such turns at a time, without the checks that no value of their index can fail. */
  #inCopies(steps: Steps, stops: (at: Operand) => Operand, turn: Routine): void {
    const build = this.#build;
    const { program, uniformIn, schedule } = this.#setting;
    const copies = schedule.scalarTurns;
    const take = (body: Routine["body"]): void => {
      const index = variable("i32");
      const all = build.collect(() => {
        for (let copy = 0; copy < copies; copy++) inline(build, { ...turn, body }, [build.compute("add", index, copy)]);
      });
      this.until(steps, [], stops, { parameters: [index], body: all, results: [] }, copies);
    };
    const inside = definitionsOf(turn.body);
    const given = new Set([...uniformIn(program)].filter((value) => !inside.has(value)));
    const unchecked = withoutBoundedChecks(build, { ...program, body: turn.body }, given);
    if (!unchecked) take(turn.body);
    else {
      build.if(unchecked.condition, () => take(unchecked.body), true);
      build.if(build.compute("not", unchecked.condition), () => take(turn.body), false);
    }
  }

  /** What fills no vector is left to the edge, and so are the steps to alignment. */
  #inWholeTurns({ turn, reach, misalignment }: Stretch, steps: Steps, carried: readonly Operand[]): Arrival {
    const build = this.#build;
    const isAligned = build.compute("eq", misalignment, 0);
    const isShort = this.#isShort(turn);
    const step = isShort ? count(this.#setting.schedule.scalarTurns) : steps.step;
    const edge = build.compute("add", steps.first, this.#roundDown(build.compute("select", isAligned, reach, 0), step));
    const stops = (at: Operand): Operand => build.compute("le", edge, at);
    if (isShort) this.#inCopies({ ...steps, step }, stops, turn);
    const kept = isShort ? [] : this.until(steps, carried, stops, turn);
    return [edge, build.compute("select", isAligned, steps.step, misalignment), ...kept];
  }

  /** One turn up to alignment, whole turns, and one that ends with the interior. It gives that end. */
  #inOverlappingTurns({ turn, reach, misalignment }: Stretch, steps: Steps): Operand {
    const build = this.#build;
    const { first, step } = steps;
    const end = build.compute("add", first, reach);
    const last = build.compute("sub", end, step);
    const aligned = build.compute("min", build.compute("add", first, misalignment), last);
    const { prefetching } = this.#setting.machine;
    build.block([], (exit) => {
      build.loop([first], ([start]) => {
        const isHead = build.compute("lt", start, aligned);
        const limit = build.compute("select", isHead, start, last);
        const takeUpTo = (stop: Operand, both: Routine): unknown =>
          this.until({ ...steps, first: start }, [], (at) => build.compute("le", stop, at), both);
        const rest = prefetching?.inTwoHalves(build, turn, [start, limit], this.#setting, takeUpTo) ?? start;
        this.until({ ...steps, first: rest }, [], (at) => build.compute("lt", limit, at), turn);
        const done = build.compute("add", start, this.#roundDown(build.compute("sub", end, start), step));
        build.if(build.compute("and", build.compute("not", isHead), build.compute("eq", done, end)), () => exit());
        return [build.compute("select", isHead, aligned, last)];
      });
      build.markLoop({ rarelyRepeats: true });
    });
    return end;
  }

  #interiorAt(indices: readonly Operand[], most: Operand, mayOverlap: boolean): Stretch {
    const build = this.#build;
    const { program, layout, sweep, alignments, large, uniformIn, schedule, writtenOut } = this.#setting;
    const [body, variables] = [writtenOut(this.#loop.body), this.#loop.indices];
    const last = variables.length - 1;
    const axisOf = (operand: Operand): number => (variables as readonly Operand[]).indexOf(operand);
    const interior = findInterior(build, {
      ...{ program, body, width: layout.width, definitions: definitionsOf(body) },
      given: (operand) => (uniformIn(program).has(operand) ? operand : indices.slice(0, last)[axisOf(operand)]),
      isFarSource: (operand) => axisOf(operand) >= 0,
      moving: [variables[last], build.cast("convert", "i64", indices[last])],
    });
    this.#setting.machine.prefetching?.markRowsAhead(body, interior, large, schedule);
    // Only in a sweep can no kernel tell which lanes share a turn.
    const steps =
      sweep && schedule.alignStores ? stepsToAlignment(build, body, interior, alignments, layout.width) : undefined;
    const reach = interior.reach(most);
    const leastTurns = mayOverlap ? FEWEST_ALIGNED_TURNS : schedule.leastAlignedTurns;
    const isLong = build.compute("le", leastTurns * layout.width, reach);
    const misalignment = steps ? build.compute("select", isLong, build.cast("convert", "i64", steps), 0) : count(0);
    return {
      turn: { ...this.#turn, body: interior.simplified(body) },
      reach,
      misalignment,
      hasEdges: interior.hasEdges,
    };
  }

  /** To a multiple of `step`, and to no less than 0. */
  #roundDown(count: Operand, step: Operand): Operand {
    const build = this.#build;
    return build.compute("mul", build.compute("div", build.compute("max", count, 0), step), step);
  }

  #takenAt({ end }: Run, position: Operand, most: Operand): Operand {
    const build = this.#build;
    return build.compute("max", build.compute("min", build.compute("sub", end, position), most), 0);
  }

  #isIdle(taken: Operand): Operand {
    const build = this.#build;
    return build.compute("le", build.cast("convert", "i32", taken), laneOf(build, this.#setting.layout));
  }

  /** Clamps and wraps would gather, so a few elements are quicker one by one. */
  #thinEdge(run: Run & { rowAt(position: Operand): Row }, position: Operand, taken: Operand): [] {
    const build = this.#build;
    build.block([], (exit) => {
      const oneByOne = (): void => {
        build.count(position, build.compute("add", position, taken), [], (at) =>
          inline(build, this.#turn, run.rowAt(at).indices),
        );
        exit();
      };
      build.if(build.compute("le", taken, INNER_EDGE), oneByOne, false);
      this.#edgeTurn(run, position, taken, []);
    });
    return [];
  }

  /** One turn of the first `taken` lanes, with every check. */
  #edgeTurn(run: Run, position: Operand, taken: Operand, carried: readonly Operand[]): readonly Operand[] {
    const build = this.#build;
    const types = carried.map(({ type }) => type);
    return build.block(types, (exit) => {
      const take = (): void => {
        build.if(this.#isIdle(taken), () => exit(...carried));
        exit(...inline(build, this.#turn, [...run.indicesAt(position), ...carried]));
      };
      build.if(build.compute("lt", 0, taken), take, false);
      exit(...carried);
    });
  }
}
