/**
 * Loop selection for a sweep: decides from the strides of its accesses which loop of the nest the lanes take, and in
 * what tiles the others run. Without a plan, lanes take the last index of the `elements` loop.
 *
 *     for i of elements(m) { for (k < n) s += a[i][k] }   =>   for i of tiles(m) { for (k < n, in lanes) s += a[i][k] }
 *     for x, y of elements(w, h) { b[y][x] = 0 }          =>   for y, x of elements(h, w) { b[y][x] = 0 }
 */

import { roundUp, sizeOf } from "../../../core/element-types.ts";
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { countedLoopOf, hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Distribute, Loop, Memory, Operand, Place, Program, Statement, Variable } from "../../../ir/nodes.ts";
import type { Operation } from "../../../ir/operations.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { isFloat } from "../../../ir/types.ts";
import { countUses, forEachStatement, isWritten, memoriesOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import type { Schedule } from "../../schedule.ts";
import { SLOW } from "../cost.ts";
import type { Machine } from "../machine.ts";
import { CLEAR_GAIN, LANES, NestCosts, statementsOf, turnsBetween } from "./costs.ts";
import { aroundHazards } from "./hazards.ts";
import { withRowsAsLoops } from "./reshape.ts";
import type { RowWalk } from "./row-squares.ts";
import { crosses } from "./strides.ts";
import type { Tiling } from "./tiles.ts";

/** What stands for an `elements` loop, where the guard holds. */
export interface Plan {
  readonly loop: Distribute;
  readonly tiling?: Tiling;
  readonly registers?: number;
  readonly guard?: Guard;
}

interface Guard {
  readonly statements: readonly Statement[];
  readonly condition?: Operand;
}

/** A shorter row is quicker in scalar code than the combining of its lanes. */
const LEAST_RAGGED_TURNS = 12;

const MOST_WALKING_STATEMENTS = 20;

const PIECEWISE: readonly Operation[] = ["lt", "le", "eq", "ne", "min", "max", "abs", "div", "rem", "and"];

export function placesIn(body: readonly Statement[]): Place[] {
  const places: Place[] = [];
  forEachStatement(body, (statement) => "place" in statement && places.push(statement.place));
  return places;
}

/** The statements that an interior keeps, which has no checks. */
function workOf(body: readonly Statement[]): number {
  let checks = 0;
  forEachStatement(body, ({ kind }) => kind === "checkIndex" && checks++);
  return statementsOf(body) - checks;
}

function loopsIn(body: readonly Statement[]): Loop[] {
  const loops: Loop[] = [];
  forEachStatement(body, (one) => one.kind === "loop" && one.body.length > 0 && loops.push(one));
  return loops;
}

/** Where the lanes work for one turn, they share its arrays. In a sweep, no other warp has a part in shared memory. */
function withArraysShared(body: readonly Statement[]): Statement[] {
  const twinOf = memoised(
    (memory: Memory): Memory => (memory.space === "local" ? { ...memory, space: "shared" } : memory),
  );
  const visit = (one: Statement): Statement =>
    "place" in one
      ? { ...one, place: { ...one.place, memory: twinOf(one.place.memory) } }
      : mapBodies(one, (list) => list.map(visit));
  return body.map(visit);
}

/** With these axes of the loop last, in this order. */
function endingIn(loop: Distribute, ...axes: number[]): Distribute {
  const order = [...loop.indices.keys()].filter((axis) => !axes.includes(axis)).concat(axes);
  const ordered = <T>(all: readonly T[]): T[] => order.map((axis) => all[axis]);
  return { ...loop, indices: ordered(loop.indices), begin: ordered(loop.begin), end: ordered(loop.end) };
}

export class Planner {
  readonly #program: Program;
  readonly #loop: Distribute;
  readonly #facts: LaunchFacts;
  readonly #machine: Machine;
  readonly #schedule: Schedule;
  readonly #costs: NestCosts;
  /** Turns that ran together would need a copy of each. */
  readonly #locals: readonly Memory[];

  constructor(program: Program, loop: Distribute, facts: LaunchFacts, machine: Machine, schedule: Schedule) {
    this.#program = program;
    this.#loop = loop;
    this.#facts = facts;
    this.#machine = machine;
    this.#schedule = schedule;
    this.#costs = new NestCosts(program, facts);
    this.#locals = memoriesOf(loop.body).filter(({ space }) => space === "local");
  }

  plan(): Plan | undefined {
    const loop = this.#loop;
    const costs = loop.indices.map((index, axis) => {
      const turns = turnsBetween(loop.begin[axis], loop.end[axis]);
      return (this.#costs.inLanes(loop.body, index) * roundUp(turns, LANES)) / turns;
    });
    const [last, least] = [costs.length - 1, Math.min(...costs)];
    const axis = least < CLEAR_GAIN * costs[last] ? costs.lastIndexOf(least) : last;
    const inner = this.#costs.inScalars(loop.body, true);
    const scalar = this.#costs.inScalars(loop.body, false).cost;
    const walking = this.#walkingRows(axis, Math.min(costs[axis], inner.cost));
    if (walking) return walking;
    if (this.#mayRunAsScalars()) {
      if (inner.cost < CLEAR_GAIN * Math.min(costs[axis], scalar)) return this.#withInnerLanes(inner.loops, axis);
      if (scalar < costs[axis] && this.#hasRecurrences()) return this.#withInnerLanes([], axis);
    }
    const tiled =
      this.#locals.length > 0 ? undefined : (this.#downColumns(axis) ?? this.#transposing(costs.lastIndexOf(least)));
    const plan = tiled ?? this.#alongShortRows(axis);
    if (plan) return plan;
    const channel = this.#channelAxis(axis);
    if (channel >= 0 && channel < last - 1) return { loop: endingIn(loop, channel, axis) };
    return axis === last ? undefined : { loop: endingIn(loop, axis) };
  }

  /** Where each lane goes along its own row, squares of the rows are transposed. The other ways cost `rival`. */
  #walkingRows(axis: number, rival: number): Plan | undefined {
    const loop = this.#loop;
    const { aliased, turnsPerThread = turnsBetween(loop.begin[axis], loop.end[axis]) } = this.#facts;
    const { rowSquares } = this.#machine;
    if (!this.#schedule.transposeRows || !rowSquares || aliased || turnsPerThread < 2 * LANES) return undefined;
    const walks = rowSquares.rowWalksOf(loop.body, loop.indices[axis], this.#costs.along, () => false);
    // One register at a time would wait for a slow turn, where two that gather do not.
    const isQuick = ({ loop: { body } }: RowWalk): boolean =>
      workOf(body) <= MOST_WALKING_STATEMENTS &&
      !someStatement(body, (one) => one.kind === "compute" && SLOW.has(one.operation));
    const gains = (walk: RowWalk): boolean => isQuick(walk) && this.#costs.turnsOf(walk.loop) >= LANES;
    if (walks.length === 0 || walks.length < loopsIn(loop.body).length || !walks.every(gains)) return undefined;
    const loads = new Set(walks.flatMap((walk) => [...walk.loads.keys()]));
    if (this.#costs.inLanes(loop.body, loop.indices[axis], loads) >= CLEAR_GAIN * rival) return undefined;
    return {
      loop: { ...endingIn(loop, axis), over: "tiles" },
      tiling: { hasLanesAlong: true, rows: 1, jamsRows: false, columns: 1, walksRows: true },
      registers: 1,
    };
  }

  /** One that goes through the channels of the pixels which the lanes take. Next to theirs, it finds a row in the cache. */
  #channelAxis(axis: number): number {
    const { body, indices } = this.#loop;
    const lanes = this.#costs.along(indices[axis]);
    const interleaved = placesIn(body).filter((place) => (lanes.ofPlace(place) ?? 0) > 1);
    return indices.findIndex((index) => interleaved.some((place) => this.#costs.along(index).ofPlace(place) === 1));
  }

  /** Short rows without edges share one test for their interior, and each is a few vectors and a masked one. */
  #alongShortRows(axis: number): Plan | undefined {
    const { body, indices } = this.#loop;
    const { ofPlace } = this.#costs.along(indices[axis]);
    const isShort = ({ memory }: Place): boolean =>
      this.#facts.views[(this.#program.views as readonly Memory[]).indexOf(memory)]?.hasShortRows === true;
    const follows = dependsOn(this.#costs.definitions, (operand) => operand === indices[axis]);
    const seesEdge = (one: Statement): boolean =>
      one.kind === "compute" && PIECEWISE.includes(one.operation) && follows(one.result);
    const suits =
      indices.length > 1 &&
      // Without masks, the end of a row is too slow for a long turn.
      (this.#machine.leastMaskedBytes !== undefined || !hasInnerLoop(body)) &&
      this.#locals.length === 0 &&
      someStatement(body, (one) => one.kind === "store" && isShort(one.place) && ofPlace(one.place) === 1) &&
      !someStatement(body, (one) => one.kind === "atomic" || seesEdge(one));
    if (!suits) return undefined;
    const loop: Distribute = { ...withRowsAsLoops(endingIn(this.#loop, axis)), over: "tiles" };
    // A load waits for a masked store that reaches into its row, so several rows load before any stores.
    const isInPlace = someStatement(body, (load) => load.kind === "load" && isWritten(body, load.place.memory));
    const { jammedTurns, mostJammedStatements } = this.#schedule;
    // A sum waits for its last term, and the sums of several rows do not wait for each other.
    const columns = (isInPlace || hasInnerLoop(body)) && workOf(body) <= mostJammedStatements ? jammedTurns : 1;
    return { loop, tiling: { hasLanesAlong: false, rows: 1, jamsRows: false, columns }, registers: 1 };
  }

  /** Whether its loops each wait for a float from their last turn, and those of several rows can take turns. */
  #hasRecurrences(): boolean {
    const loops = loopsIn(this.#loop.body);
    const waits = ({ carried }: Loop): boolean => carried.some(({ variable }) => isFloat(variable.type));
    const isCounted = (loop: Loop): boolean => countedLoopOf(loop) !== undefined;
    return loops.some(waits) && loops.every(isCounted) && this.#mayJam(loops, this.#loop.indices.length - 1);
  }

  /** An atomic is left to one lane, so the others must not need its result. */
  #mayRunAsScalars(): boolean {
    const uses = countUses(this.#loop.body);
    return !someStatement(this.#loop.body, (one) => one.kind === "atomic" && uses.has(one.result));
  }

  /** Whether the loops would become one if several values of the index ran together, in code of a fair size. */
  #mayJam(loops: readonly Loop[], axis: number): boolean {
    const { indices, begin, end, body } = this.#loop;
    const { jammedTurns, mostJammedStatements } = this.#schedule;
    const { ofValue } = this.#costs.along(indices[axis]);
    const isShared = (loop: Loop): boolean => {
      const counter = this.#costs.counterOf(loop);
      return counter !== undefined && ofValue(counter.initial) === 0 && ofValue(counter.limit) === 0;
    };
    const isLong = turnsBetween(begin[axis], end[axis]) >= jammedTurns;
    const isSmall = workOf(body) <= mostJammedStatements && this.#locals.length === 0;
    const isPlain = (loop: Loop): boolean => {
      const spread = this.#costs.spreadOf(loop);
      return isShared(loop) && !spread?.hazards.length && !spread?.endsEarly;
    };
    return jammedTurns > 1 && isLong && isSmall && loops.every(isPlain);
  }

  /** An axis, other than the one that the strips go along, whose values can share what they read of these places. */
  #sharingAxis(loops: readonly Loop[], places: readonly Place[], along: number): number {
    const { indices } = this.#loop;
    const stays = (place: Place, axis: number): boolean => this.#costs.along(indices[axis]).ofPlace(place) === 0;
    return indices.findLastIndex(
      (_, axis) => places.some((place) => stays(place, axis) && !stays(place, along)) && this.#mayJam(loops, axis),
    );
  }

  /** Whether so many values of an axis can run together in vectors of so many registers, with none of those spilled. */
  #fitsRegisters(loops: readonly Loop[], axis: number, turns: number, registers: number, lanes?: Operand): boolean {
    // A long turn, as one with `exp` is, waits on its own steps and not on its sums.
    if (loops.some(({ body }) => workOf(body) > this.#schedule.mostAccumulatingStatements)) return true;
    const jammed = this.#costs.along(this.#loop.indices[axis]);
    return loops.every((loop) => {
      const along = this.#costs.along(lanes ?? this.#costs.counterOf(loop)!.variable);
      // A choice needs a register for its mask, and one for what it takes.
      const choices = this.#costs.spreadOf(loop)?.selections ?? 0;
      let filled = (loop.carried.length - 1 + 2 * choices) * turns * registers;
      for (const place of placesIn(loop.body))
        filled += (jammed.ofPlace(place) === 0 ? 1 : turns) * (along.ofPlace(place) === 0 ? 1 : registers);
      return filled <= this.#schedule.mostJammedRegisters;
    });
  }

  /** `axis` is the one that the lanes would take otherwise. */
  #withInnerLanes(loops: readonly Loop[], axis: number): Plan {
    const loop = this.#loop;
    const [last, places] = [loop.indices.length - 1, placesIn(loops)];
    const across = this.#sharingAxis(loops, places, last);
    const definitions = definitionsOf(loops);
    const moves = dependsOn(definitions, (one) => definitions.get(one)?.kind === "loop");
    const isNarrow = places.some(({ type, indices }) => sizeOf(type) < 4 && indices.some(moves));
    let turns = this.#schedule.jammedTurns;
    while (turns > 1 && !isNarrow && !this.#fitsRegisters(loops, across < 0 ? last : across, turns, 2)) turns >>= 1;
    const jamsRows = across >= 0 && turns > 1;
    const columns = !jamsRows && this.#mayJam(loops, last) ? turns : 1;
    const tiling = { hasLanesAlong: false, rows: jamsRows ? turns : 1, jamsRows, columns };
    // Jammed sums hide each other's latency, and a longer vector would leave more of its lanes idle.
    const isShort = loops.every((one) => this.#costs.turnsOf(one) <= LANES || this.#costs.isRagged(one));
    const { registerBytes, hasSad } = this.#machine;
    // Absolute differences are summed from whole registers of bytes, which takes sixteen lanes.
    const takesBytesApart =
      places.every(({ type }) => type === "u8") &&
      someStatement(loops, (one) => one.kind === "compute" && one.operation === "abs" && !isFloat(one.result.type));
    let registers = hasSad && registerBytes === 16 && takesBytesApart && !isShort ? 4 : 2;
    if (registerBytes === 64 && (isShort || ((jamsRows || columns > 1) && !isNarrow))) registers = 1;

    const marked = (statement: Statement): readonly Statement[] => {
      const build = new Builder(statement.site);
      if (statement.kind === "loop" && loops.includes(statement)) {
        const { hazards } = this.#costs.spreadOf(statement)!;
        const inLanes =
          hazards.length > 0 ? aroundHazards(build, statement, hazards) : [{ ...statement, inLanes: true }];
        const isRagged = this.#facts.raggedTurns !== undefined && this.#costs.isRagged(statement);
        const isLong = isRagged && this.#hasTurns(build, statement, LEAST_RAGGED_TURNS);
        if (!isLong) return inLanes;
        build.if(isLong, () => build.add(inLanes));
        inline(
          build,
          { parameters: [], body: [mapBodies(statement, (list) => list.flatMap(marked))], results: [] },
          [],
        );
        return build.statements;
      }
      if (statement.kind !== "atomic") return [mapBodies(statement, (list) => list.flatMap(marked))];
      build.block([], () => build.if(build.compute("eq", build.position("lane"), 0), () => build.add([statement])));
      return build.statements;
    };
    const tiles: Distribute = {
      ...(jamsRows ? endingIn(loop, across, last) : loop),
      over: "tiles",
      body: withArraysShared(loop.body.flatMap(marked)),
    };
    return { loop: tiles, guard: this.#someIsLong(loops, axis, registers), tiling, registers };
  }

  /** Where the launch's arguments decide whether the inner loops fill enough of a vector, the test for that. */
  #someIsLong(loops: readonly Loop[], axis: number, registers: number): Guard | undefined {
    const { begin, end } = this.#loop;
    if (loops.length === 0 || turnsBetween(begin[axis], end[axis]) === 1) return undefined;
    const total = (cost: (loop: Loop) => number): number => loops.reduce((sum, loop) => sum + cost(loop), 0);
    const oneVector = total((loop) => {
      const { overhead, perTurn } = this.#costs.spreadOf(loop)!;
      return overhead + registers * LANES * perTurn;
    });
    const acrossRows = total(({ body }) => this.#costs.inLanes(body, this.#loop.indices[axis]));
    const { leastSpreadTurns } = this.#schedule;
    const least = Math.max(leastSpreadTurns, Math.min(Math.round(oneVector / acrossRows), 3 * leastSpreadTurns));
    const build = new Builder(this.#loop.site);
    const tests = loops.map((loop) => this.#hasTurns(build, loop, least, this.#loop));
    if (!tests.every((test) => test !== undefined)) return undefined;
    return { statements: build.statements, condition: tests.reduce((a, b) => build.compute("or", a, b)) };
  }

  /** Whether the loop has at least so many turns, if that can be worked out before the region and is not known now. */
  #hasTurns(build: Builder, loop: Loop, least: number, region: Statement = loop): Operand | undefined {
    const counter = this.#costs.counterOf(loop)!;
    const [first, end] = [counter.initial, counter.limit].map(hoistingFrom(build, [region]));
    if (!first || !end || (first.kind === "constant" && end.kind === "constant")) return undefined;
    return build.compute("le", least, build.compute("sub", ...(counter.rises ? [end, first] : [first, end])));
  }

  /** Hints at what the crossing loads of the body will read, so many steps of the index later. */
  #prefetching(body: readonly Statement[], index: Operand, steps: number, along: Operand): readonly Statement[] {
    const isCrossing = (place: Place): boolean => crosses(place, this.#costs.along(index), this.#costs.along(along));
    const { prefetching } = this.#machine;
    return prefetching && steps > 0 ? prefetching.withPrefetch(body, index as Variable, steps, isCrossing) : body;
  }

  /** Lanes that lie along a row while an inner loop goes down the columns take a wide strip, or share it among rows. */
  #downColumns(axis: number): Plan | undefined {
    const loop = this.#loop;
    const { jammedTurns, mostJammedStatements, prefetchRows } = this.#schedule;
    const index = loop.indices[axis];
    const [loops, walking]: [Loop[], Place[]] = [[], []];
    let { body } = loop;
    forEachStatement(loop.body, (inner) => {
      const counter = inner.kind === "loop" && !hasInnerLoop(inner.body) && this.#costs.counterOf(inner)?.variable;
      if (!counter || this.#costs.turnsOf(inner) < LANES) return;
      const found = placesIn(inner.body).filter((place) =>
        crosses(place, this.#costs.along(counter), this.#costs.along(index)),
      );
      if (found.length === 0) return;
      loops.push(inner);
      walking.push(...found);
      body = this.#prefetching(body, counter, prefetchRows, index);
    });
    if (loops.length === 0 || workOf(loop.body) > mostJammedStatements) return undefined;
    const across = this.#sharingAxis(loops, walking, axis);
    const jamsRows = across >= 0;
    let rows = jamsRows ? jammedTurns : 1;
    // Half of the registers hold sums, unless some threads would then get no strip.
    const { vectorRegisters, registerBytes } = this.#machine;
    const bytes = (this.#facts.turnsPerThread ?? Number.POSITIVE_INFINITY) * sizeOf(walking[0].type);
    const widest = (): number => Math.min(vectorRegisters / 2 / rows, Math.max(2, bytes / registerBytes));
    const spills = (registers: number): boolean =>
      !this.#fitsRegisters(loops, jamsRows ? across : axis, rows, registers, index);
    if (rows > 2 && spills(widest())) rows = 2;
    let registers = widest();
    while (registers > 2 && spills(registers)) registers /= 2;
    return {
      loop: { ...(jamsRows ? endingIn(loop, across, axis) : endingIn(loop, axis)), over: "tiles", body },
      tiling: { hasLanesAlong: true, rows, jamsRows, columns: 1 },
      registers,
    };
  }

  /** Where the lanes cross rows that another index goes along, a tile uses up each cache line before it is dropped. */
  #transposing(axis: number): Plan | undefined {
    const loop = this.#loop;
    const { tileRows } = this.#schedule;
    const [places, lanes] = [placesIn(loop.body), this.#costs.along(loop.indices[axis])];
    const across = loop.indices.findLastIndex((index) =>
      places.some((one) => crosses(one, lanes, this.#costs.along(index))),
    );
    if (across < 0 || hasInnerLoop(loop.body)) return undefined;
    return {
      loop: { ...endingIn(loop, across, axis), over: "tiles" },
      tiling: { hasLanesAlong: true, rows: tileRows, jamsRows: false, columns: 1 },
      registers: 1,
    };
  }
}
