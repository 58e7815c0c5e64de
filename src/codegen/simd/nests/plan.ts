/**
 * Loop selection for a sweep: decides from the strides of its accesses which loop of the nest the lanes take, and in
 * what tiles the others run. Without a plan, lanes take the last index of the `elements` loop.
 *
 *     for i of elements(m) { for (k < n) s += a[i][k] }   =>   for i of tiles(m) { for (k < n, in lanes) s += a[i][k] }
 *     for x, y of elements(w, h) { b[y][x] = 0 }          =>   for y, x of elements(h, w) { b[y][x] = 0 }
 */
import { roundUp, sizeOf } from "../../../core/element-types.ts";
import { hoistCopy } from "../../../ir/analysis/invariance.ts";
import { countedLoopOf, counterOf, hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { type Definitions, definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Distribute, Loop, Memory, Operand, Place, Program, Statement, Variable } from "../../../ir/nodes.ts";
import { instantiate, mapBodies } from "../../../ir/rewrite.ts";
import { isFloat } from "../../../ir/types.ts";
import { bodiesOf, countUses, fallsThrough, forEachStatement, memoriesOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { sizeWithPrelude } from "../../lower/numbers.ts";
import type { Schedule } from "../../schedule.ts";
import { CACHE_LINE_BYTES, type SimdMachine } from "../../vector-ir/instructions.ts";
import { withPrefetch } from "../passes/prefetch.ts";
import { aroundHazards } from "./hazards.ts";
import { hazardsOf, reductionsOf } from "./independence.ts";
import { crosses, isRegular, type Strides, stridesIn } from "./strides.ts";
import type { Tiling } from "./tiles.ts";
import { unflatten } from "./unflatten.ts";

export interface Nest {
  readonly body: readonly Statement[];
  /** One for each loop over `tiles`, in their order. There is none where indices have only changed their order. */
  readonly tilings: readonly Tiling[];
  /** The machine registers that one vector fills. */
  readonly registers?: number;
}

/** What stands for an `elements` loop, where the guard holds. */
interface Plan {
  readonly loop: Distribute;
  readonly tiling?: Tiling;
  readonly registers?: number;
  readonly guard?: Guard;
}

interface Guard {
  readonly statements: readonly Statement[];
  readonly condition: Operand;
}

// Costs are for one turn, in scalar statements. They are the same for all machines.
const LANES = 16;
const VECTOR_STATEMENT = 2 / LANES;
const GATHER = 5;
const SCATTER = 7;
/** Of combining the lanes of one value after a loop. A selection takes three such. */
const COMBINING = 25;
/** The guess for a loop whose length is an argument, and for one whose length is loaded, as a sparse row's is. */
const LONG_TURNS = 128;
const RAGGED_TURNS = 8;
/** Another way must cost less than this share of the usual one, as the estimates are rough. */
const CLEAR_GAIN = 0.7;

/** A stencil with at most so many statements for each of its loads waits on those loads. */
const LIGHT_STENCIL = { leastLoads: 4, statementsPerLoad: 10 };

const statementsOf = (body: readonly Statement[]): number => sizeWithPrelude(body, { hasFma: true, fast: false });

function placesIn(body: readonly Statement[]): Place[] {
  const places: Place[] = [];
  forEachStatement(body, (statement) => "place" in statement && places.push(statement.place));
  return places;
}

const writesTo = (one: Statement, memory: Memory): boolean =>
  "place" in one && one.kind !== "load" && one.place.memory === memory;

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

/** What scalar code costs, with the loops in it that are better in lanes. */
interface Choice {
  readonly cost: number;
  readonly loops: readonly Loop[];
}

class Planner {
  readonly #program: Program;
  readonly #loop: Distribute;
  readonly #facts: LaunchFacts;
  readonly #machine: SimdMachine;
  readonly #schedule: Schedule;
  readonly #definitions: Definitions;
  readonly #along: (index: Operand) => Strides;
  readonly #isLoaded: (operand: Operand) => boolean;
  readonly #counterOf = memoised((loop: Loop) => counterOf(loop, this.#definitions));
  /** For a loop that can run in lanes, what it costs apart from its turns, and what must be tested first. */
  readonly #spreadOf = memoised((loop: Loop) => {
    const reductions = reductionsOf(loop, this.#program.math);
    const hazards = reductions && hazardsOf(loop, reductions, this.#definitions, this.#facts.aliased);
    const combined = reductions ? reductions.folds.length + 3 * reductions.selections.length : 0;
    return hazards && { hazards, overhead: COMBINING * Math.max(combined, 1) };
  });
  /** Turns that ran together would need a copy of each. */
  readonly #locals: readonly Memory[];

  constructor(program: Program, loop: Distribute, facts: LaunchFacts, machine: SimdMachine, schedule: Schedule) {
    const definitions = definitionsOf(program.body);
    this.#program = program;
    this.#loop = loop;
    this.#facts = facts;
    this.#machine = machine;
    this.#schedule = schedule;
    this.#definitions = definitions;
    this.#locals = memoriesOf(loop.body).filter(({ space }) => space === "local");
    this.#along = stridesIn(program, facts, definitions);
    this.#isLoaded = dependsOn(definitions, (operand) => definitions.get(operand)?.kind === "load");
  }

  plan(): Plan | undefined {
    const loop = this.#loop;
    const costs = loop.indices.map((index, axis) => {
      const turns = this.#turnsBetween(loop.begin[axis], loop.end[axis], LONG_TURNS);
      return (this.#inLanes(loop.body, this.#along(index)) * roundUp(turns, LANES)) / turns;
    });
    const [last, least] = [costs.length - 1, Math.min(...costs)];
    const axis = least < CLEAR_GAIN * costs[last] ? costs.lastIndexOf(least) : last;
    const inner = this.#inScalars(loop.body, true);
    const scalar = this.#inScalars(loop.body, false).cost;
    if (this.#mayRunAsScalars()) {
      if (inner.cost < CLEAR_GAIN * Math.min(costs[axis], scalar)) return this.#withInnerLanes(inner.loops, axis);
      if (scalar < costs[axis] && this.#hasRecurrences()) return this.#withInnerLanes([], axis);
    }
    const tiled =
      this.#locals.length > 0 ? undefined : (this.#downColumns(axis) ?? this.#transposing(costs.lastIndexOf(least)));
    const registers = this.#isLightStencil(axis) ? 0.5 : undefined;
    return tiled ?? (axis === last && !registers ? undefined : { loop: endingIn(loop, axis), registers });
  }

  /** Its loads lie a few elements apart, so a vector as long as a cache line would straddle two in nearly all of them. */
  #isLightStencil(axis: number): boolean {
    const { body, indices } = this.#loop;
    const { ofPlace } = this.#along(indices[axis]);
    const places = placesIn(body).filter((place) => ofPlace(place) !== 0);
    const inputs = places.filter(({ memory }) => !someStatement(body, (one) => writesTo(one, memory)));
    const most = Math.max(...inputs.map(({ memory }) => inputs.filter((place) => place.memory === memory).length));
    return (
      this.#schedule.halveStencils &&
      this.#machine.registerBytes === CACHE_LINE_BYTES &&
      !hasInnerLoop(body) &&
      most >= LIGHT_STENCIL.leastLoads &&
      statementsOf(body) <= LIGHT_STENCIL.statementsPerLoad * most &&
      places.every((place) => ofPlace(place) === 1 && sizeOf(place.type) >= 4)
    );
  }

  /** Whether its loops each wait for a float from their last turn, and those of several rows can take turns. */
  #hasRecurrences(): boolean {
    const loops = loopsIn(this.#loop.body);
    const waits = ({ carried }: Loop): boolean => carried.some(({ variable }) => isFloat(variable.type));
    const isCounted = (loop: Loop): boolean => countedLoopOf(loop) !== undefined;
    return loops.some(waits) && loops.every(isCounted) && this.#mayJam(loops, this.#loop.indices.length - 1);
  }

  #turnsBetween(first: Operand, end: Operand, guess: number): number {
    const isKnown = first.kind === "constant" && end.kind === "constant";
    return isKnown ? Math.max(1, Math.abs(Number(end.value) - Number(first.value))) : guess;
  }

  #turnsOf(loop: Loop): number {
    const counter = this.#counterOf(loop);
    if (!counter || [counter.initial, counter.limit].some(this.#isLoaded)) return RAGGED_TURNS;
    return this.#turnsBetween(counter.initial, counter.limit, LONG_TURNS);
  }

  #inLanes(body: readonly Statement[], strides: Strides): number {
    let cost = 0;
    for (const statement of body) {
      const stride = "place" in statement ? strides.ofPlace(statement.place) : 0;
      if (!isRegular(stride)) cost += statement.kind === "load" ? GATHER : SCATTER;
      else
        cost += VECTOR_STATEMENT * (statement.kind === "compute" ? statementsOf([statement]) : Math.abs(stride!) || 1);
      const turns = statement.kind === "loop" ? this.#turnsOf(statement) : 1;
      for (const inner of bodiesOf(statement)) cost += turns * this.#inLanes(inner, strides);
    }
    return cost;
  }

  #inScalars(body: readonly Statement[], maySpread: boolean): Choice {
    const choices = body.flatMap((statement): Choice[] => {
      if (statement.kind === "compute") return [{ cost: statementsOf([statement]), loops: [] }];
      const inner = bodiesOf(statement).map((list) => this.#inScalars(list, maySpread));
      if (statement.kind !== "loop") return [{ cost: 1, loops: [] }, ...inner];
      const turns = this.#turnsOf(statement);
      const plain = { ...inner[0], cost: turns * inner[0].cost };
      const spread = maySpread && this.#spreadOf(statement);
      if (!spread) return [plain];
      const cost = spread.overhead + roundUp(turns, LANES) * this.#spreadTurn(statement);
      return [cost < plain.cost ? { cost, loops: [statement] } : plain];
    });
    return { cost: choices.reduce((sum, { cost }) => sum + cost, 0), loops: choices.flatMap(({ loops }) => loops) };
  }

  #spreadTurn(loop: Loop): number {
    return this.#inLanes(loop.body, this.#along(this.#counterOf(loop)!.variable));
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
    const { ofValue } = this.#along(indices[axis]);
    const isShared = (loop: Loop): boolean => {
      const counter = this.#counterOf(loop);
      return counter !== undefined && ofValue(counter.initial) === 0 && ofValue(counter.limit) === 0;
    };
    const isLong = this.#turnsBetween(begin[axis], end[axis], LONG_TURNS) >= jammedTurns;
    const isSmall = statementsOf(body) <= mostJammedStatements && this.#locals.length === 0;
    const isPlain = (loop: Loop): boolean => isShared(loop) && !this.#spreadOf(loop)?.hazards.length;
    return jammedTurns > 1 && isLong && isSmall && loops.every(isPlain);
  }

  /** An axis, other than the one that the strips go along, whose values can share what they read of these places. */
  #sharingAxis(loops: readonly Loop[], places: readonly Place[], along: number): number {
    const { indices } = this.#loop;
    const stays = (place: Place, axis: number): boolean => this.#along(indices[axis]).ofPlace(place) === 0;
    return indices.findLastIndex(
      (_, axis) => places.some((place) => stays(place, axis) && !stays(place, along)) && this.#mayJam(loops, axis),
    );
  }

  /** `axis` is the one that the lanes would take otherwise. */
  #withInnerLanes(loops: readonly Loop[], axis: number): Plan {
    const loop = this.#loop;
    const { jammedTurns } = this.#schedule;
    const [last, places] = [loop.indices.length - 1, placesIn(loops)];
    const across = this.#sharingAxis(loops, places, last);
    const jamsRows = across >= 0;
    const columns = !jamsRows && this.#mayJam(loops, last) ? jammedTurns : 1;
    const tiling = { hasLanesAlong: false, rows: jamsRows ? jammedTurns : 1, jamsRows, columns };
    // Jammed sums hide each other's latency, and a longer vector would leave more of its lanes idle.
    const isNarrow = places.some(({ type }) => sizeOf(type) < 4);
    const isShort = loops.every((one) => this.#turnsOf(one) <= LANES);
    const registers =
      this.#machine.registerBytes === 64 && (isShort || ((jamsRows || columns > 1) && !isNarrow)) ? 1 : 2;

    const marked = (statement: Statement): readonly Statement[] => {
      const build = new Builder(statement.site);
      if (statement.kind === "loop" && loops.includes(statement)) {
        const { hazards } = this.#spreadOf(statement)!;
        return hazards.length > 0 ? aroundHazards(build, statement, hazards) : [{ ...statement, inLanes: true }];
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
    if (loops.length === 0 || this.#turnsBetween(begin[axis], end[axis], LONG_TURNS) === 1) return undefined;
    const total = (cost: (loop: Loop) => number): number => loops.reduce((sum, loop) => sum + cost(loop), 0);
    const oneVector = total((loop) => this.#spreadOf(loop)!.overhead + registers * LANES * this.#spreadTurn(loop));
    const acrossRows = total(({ body }) => this.#inLanes(body, this.#along(this.#loop.indices[axis])));
    const { leastSpreadTurns } = this.#schedule;
    const least = Math.max(leastSpreadTurns, Math.min(Math.round(oneVector / acrossRows), 3 * leastSpreadTurns));
    const build = new Builder(this.#loop.site);
    const inside = definitionsOf([this.#loop]);
    const before = memoised((operand: Operand): Operand | undefined => {
      const definition = inside.get(operand);
      return !definition
        ? operand
        : definition.kind === "compute"
          ? hoistCopy(build, definition, before)?.[0]
          : undefined;
    });
    const tests: Operand[] = [];
    for (const loop of loops) {
      const counter = this.#counterOf(loop)!;
      const [first, end] = [counter.initial, counter.limit].map(before);
      if (!first || !end || (first.kind === "constant" && end.kind === "constant")) return undefined;
      tests.push(build.compute("le", least, build.compute("sub", ...(counter.rises ? [end, first] : [first, end]))));
    }
    return { statements: build.statements, condition: tests.reduce((a, b) => build.compute("or", a, b)) };
  }

  /** Hints at what the crossing loads of the body will read, so many steps of the index later. */
  #prefetching(body: readonly Statement[], index: Operand, steps: number, along: Operand): readonly Statement[] {
    const isCrossing = (place: Place): boolean => crosses(place, this.#along(index), this.#along(along));
    return this.#machine.canPrefetch && steps > 0 ? withPrefetch(body, index as Variable, steps, isCrossing) : body;
  }

  /** Lanes that lie along a row while an inner loop goes down the columns take a wide strip, or share it among rows. */
  #downColumns(axis: number): Plan | undefined {
    const loop = this.#loop;
    const { jammedTurns, mostJammedStatements, prefetchRows } = this.#schedule;
    const index = loop.indices[axis];
    const [loops, walking]: [Loop[], Place[]] = [[], []];
    let { body } = loop;
    forEachStatement(loop.body, (inner) => {
      const counter = inner.kind === "loop" && !hasInnerLoop(inner.body) && this.#counterOf(inner)?.variable;
      if (!counter || this.#turnsOf(inner) < LANES) return;
      const found = placesIn(inner.body).filter((place) => crosses(place, this.#along(counter), this.#along(index)));
      if (found.length === 0) return;
      loops.push(inner);
      walking.push(...found);
      body = this.#prefetching(body, counter, prefetchRows, index);
    });
    if (loops.length === 0 || statementsOf(loop.body) > mostJammedStatements) return undefined;
    const across = this.#sharingAxis(loops, walking, axis);
    const jamsRows = across >= 0;
    const rows = jamsRows ? jammedTurns : 1;
    return {
      loop: { ...(jamsRows ? endingIn(loop, across, axis) : endingIn(loop, axis)), over: "tiles", body },
      tiling: { hasLanesAlong: true, rows, jamsRows, columns: 1 },
      // Half of the registers hold sums.
      registers: this.#machine.vectorRegisters / 2 / rows,
    };
  }

  /** Where the lanes cross rows that another index goes along, a tile uses up each cache line before it is dropped. */
  #transposing(axis: number): Plan | undefined {
    const loop = this.#loop;
    const { tileRows, prefetchColumns } = this.#schedule;
    const [places, lanes] = [placesIn(loop.body), this.#along(loop.indices[axis])];
    const across = loop.indices.findLastIndex((index) => places.some((one) => crosses(one, lanes, this.#along(index))));
    if (across < 0 || hasInnerLoop(loop.body)) return undefined;
    const body = this.#prefetching(loop.body, loop.indices[axis], prefetchColumns, loop.indices[across]);
    return {
      loop: { ...endingIn(loop, across, axis), over: "tiles", body },
      tiling: { hasLanesAlong: true, rows: tileRows, jamsRows: false, columns: 1 },
      registers: 1,
    };
  }
}

const ORDINARY = Effect.reads | Effect.writes | Effect.faults | Effect.branches | Effect.repeats;

/** The plan for one loop, with the statements that stand for that loop. */
function planLoop(
  program: Program,
  loop: Distribute,
  facts: LaunchFacts,
  machine: SimdMachine,
  schedule: Schedule,
): (Plan & { readonly statements: readonly Statement[] }) | undefined {
  if (loop.indices.length === 0 || loop.carried.length > 0 || !fallsThrough(loop.body)) return undefined;
  if (statementsOf(loop.body) > schedule.mostDoubledStatements) return undefined;
  function planFor(subject: Distribute, before: readonly Statement[] = []): Plan | undefined {
    const body = replaced(program.body, new Map([[loop, [...before, subject]]]));
    return new Planner({ ...program, body }, subject, facts, machine, schedule).plan();
  }

  const split = unflatten(loop);
  const ofSplit = split && planFor(split.loop, split.statements);
  const plan = ofSplit?.tiling ? ofSplit : planFor(loop);
  if (!plan) return undefined;
  const guards = [plan === ofSplit ? split : undefined, plan.guard].filter((guard) => guard !== undefined);
  if (guards.length === 0) return { ...plan, statements: [plan.loop] };

  const { site } = loop;
  const build = new Builder(site);
  build.add(guards.flatMap(({ statements }) => statements));
  const condition = guards.map((guard) => guard.condition).reduce((a, b) => build.compute("and", a, b));
  const whenFalse = instantiate({ parameters: [], body: [loop], results: [] }, []).body;
  build.add([{ kind: "if", site, condition, expected: true, whenTrue: [plan.loop], whenFalse }]);
  return { ...plan, statements: build.statements };
}

const replaced = (list: readonly Statement[], twins: ReadonlyMap<Statement, readonly Statement[]>): Statement[] =>
  list.flatMap((one) => twins.get(one) ?? mapBodies(one, (inner) => replaced(inner, twins)));

/** Loops that pass elements to each other must all be shared out alike. */
function areIndependent(loops: readonly Distribute[], isAliased: boolean): boolean {
  const writesWhatIsUsed = (writer: Distribute, user: Distribute): boolean =>
    someStatement(
      writer.body,
      (one) =>
        "place" in one &&
        one.kind !== "load" &&
        (isAliased || placesIn(user.body).some(({ memory }) => memory === one.place.memory)),
    );
  return loops.every((a) => loops.every((b) => a === b || !writesWhatIsUsed(a, b)));
}

/** Nothing where the usual way is as good. */
export function planNest(
  program: Program,
  facts: LaunchFacts,
  machine: SimdMachine,
  schedule: Schedule,
): Nest | undefined {
  const loops: Distribute[] = [];
  forEachStatement(program.body, (one) => one.kind === "distribute" && loops.push(one));
  const isSpecial = (one: Statement): boolean =>
    !("place" in one) && one.kind !== "position" && !hasOnly(one, ORDINARY);
  const around = replaced(program.body, new Map(loops.map((loop) => [loop, []])));
  const hasOuterArray = memoriesOf(around).some(({ space }) => space === "local");
  if (hasOuterArray || someStatement(program.body, isSpecial) || !areIndependent(loops, facts.aliased))
    return undefined;

  const plans = loops.map((loop) => planLoop(program, loop, facts, machine, schedule));
  const twins = new Map(plans.flatMap((plan, n) => (plan ? [[loops[n], plan.statements] as const] : [])));
  if (twins.size === 0) return undefined;
  const registers = plans.flatMap((plan) => plan?.registers ?? []);
  return {
    body: replaced(program.body, twins),
    tilings: plans.flatMap((plan) => plan?.tiling ?? []),
    registers: registers.length > 0 ? Math.min(...registers) : undefined,
  };
}
