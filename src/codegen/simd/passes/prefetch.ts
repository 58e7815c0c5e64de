/**
 * Hints at what a loop will read next.
 *
 *     loop { load x[i]; barrier; next i + step }   =>   loop { load x[i] ahead 4 * step; barrier; next i + step }
 */
import { sizeOf } from "../../../core/element-types.ts";
import { hoistCopy } from "../../../ir/analysis/invariance.ts";
import { hasInnerLoop, stepOf } from "../../../ir/analysis/loops.ts";
import {
  backwardSlice,
  computationOf,
  definitionsOf,
  dependsOn,
  dependsOnLoads,
} from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect } from "../../../ir/effects.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Load, Loop, Memory, Operand, Place, Routine, Statement, Variable } from "../../../ir/nodes.ts";
import { evaluator } from "../../../ir/operations.ts";
import type { Interior } from "../../../ir/passes/interior.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { constant, variable } from "../../../ir/types.ts";
import {
  bodiesOf,
  countStatements,
  forEachStatement,
  isWritten,
  memoriesOf,
  resultsOf,
  someStatement,
} from "../../../ir/walk.ts";
import type { Schedule } from "../../schedule.ts";
import type { WarpLayout } from "../../vector-ir/instructions.ts";

/** In bytes. A shorter step would hint at each line many times. */
const STREAM_STEPS = [32, 1024];
const STILL = constant("i32", 0);

/** How far ahead of a load to hint, given what each turn adds to its indices. */
type Distance = (build: Builder, memory: Memory, rates: readonly Operand[]) => Operand[] | undefined;

const alongRow = ({ element }: Memory, rank: number, { prefetchBytes }: Schedule): Operand[] =>
  Array.from({ length: rank }, (_, axis) =>
    axis === rank - 1 ? constant("i32", prefetchBytes / sizeOf(element)) : STILL,
  );

function withLoadsAhead(loop: Loop, distance: Distance): Statement[] {
  const build = new Builder(loop.site);
  const inside = definitionsOf([loop]);

  /** The value, computed before the loop, if it is the same in every turn. */
  const fixed = memoised((operand: Operand): Operand | undefined => {
    const definition = inside.get(operand);
    return definition
      ? hoistCopy(build, definition, fixed)?.[resultsOf(definition).indexOf(operand as Variable)]
      : operand;
  });

  /** What each turn adds to the value. */
  const rate = memoised((operand: Operand): Operand | undefined => {
    const definition = inside.get(operand);
    if (operand.type !== "i32") return undefined;
    if (fixed(operand)) return STILL;
    const step = definition === loop && stepOf(loop, operand, inside);
    if (step) return fixed(step);
    if (definition?.kind !== "compute") return undefined;
    const { operation, operands } = definition;
    const [a, b] = fixed(operands[0]) ? operands.toReversed() : operands;
    const terms =
      operation === "mul"
        ? [rate(a), fixed(b)]
        : operation === "add" || operation === "sub"
          ? operands.map(rate)
          : [undefined];
    if (!terms.every((term) => term !== undefined)) return undefined;
    if (!terms.every((term) => term.kind === "constant")) return build.compute(operation, ...terms);
    return constant("i32", evaluator(operation, "i32", "i32")(...terms.map(({ value }) => value)));
  });

  const mark = (list: readonly Statement[]): Statement[] =>
    list.map((statement) => {
      if (statement.kind !== "load") return "carried" in statement ? statement : mapBodies(statement, mark);
      const rates = statement.place.memory.space === "argument" ? statement.place.indices.map(rate) : [];
      if (rates.every((one) => one === STILL) || !rates.every((one) => one !== undefined)) return statement;
      return { ...statement, ahead: distance(build, statement.place.memory, rates) };
    });
  const marked = { ...loop, body: mark(loop.body) };
  return [...build.statements, marked];
}

/** A loop that a whole block steps through reads a short piece in each turn, which no prefetcher follows. */
const someTurns =
  ({ prefetchTurns }: Schedule): Distance =>
  (build, _, rates) =>
    rates.map((rate) => build.compute("mul", rate, prefetchTurns));

/** For a loop that goes through a large view a vector or a few at a time. */
const downTheRow =
  (large: ReadonlySet<Memory>, schedule: Schedule): Distance =>
  (_, memory, rates) => {
    const [last, ...others] = rates.toReversed().map((rate) => (rate.kind === "constant" ? Number(rate.value) : -1));
    const bytes = last * sizeOf(memory.element);
    const isStream = others.every((rate) => rate === 0) && bytes >= STREAM_STEPS[0] && bytes <= STREAM_STEPS[1];
    return isStream && large.has(memory) ? alongRow(memory, rates.length, schedule) : undefined;
  };

/** With much to do for each load, a core looks too few turns ahead to keep its memory busy. */
function isBusy({ body }: Loop, large: ReadonlySet<Memory>, schedule: Schedule): boolean {
  let loads = 0;
  forEachStatement(body, (statement) => {
    loads += Number(statement.kind === "load" && large.has(statement.place.memory));
  });
  return loads > 0 && countStatements(body) >= schedule.leastStatementsPerPrefetch * loads;
}

/** Gathers fill the core's window, so that it does not reach the next indices early. */
function gathers({ body }: Loop): boolean {
  const definitions = definitionsOf(body);
  const isLoaded = dependsOnLoads(definitions);
  return someStatement(body, (one) => one.kind === "load" && one.place.indices.some(isLoaded));
}

/** In a `sweep` only the loops that gather are marked here, as nests and interiors bring their own hints. */
function markLoadsAhead(
  body: readonly Statement[],
  large: ReadonlySet<Memory>,
  schedule: Schedule,
  sweep: boolean,
): Statement[] {
  return body.flatMap((old) => {
    const statement = mapBodies(old, (list) => markLoadsAhead(list, large, schedule, sweep));
    if (statement.kind !== "loop") return statement;
    if (containsEffect(statement.body, Effect.meetsBlock)) return withLoadsAhead(statement, someTurns(schedule));
    const gains = large.size > 0 && (gathers(statement) || (!sweep && isBusy(statement, large, schedule)));
    return gains ? withLoadsAhead(statement, downTheRow(large, schedule)) : statement;
  });
}

/** For the interior of an `elements` loop that has much to do in a turn. Each row needs only one hint. */
function markRowsAhead(
  body: readonly Statement[],
  interior: Interior,
  large: ReadonlySet<Memory>,
  schedule: Schedule,
): void {
  const rows = new Map<string, Load>();
  function visit(statement: Statement): void {
    if (!("carried" in statement)) for (const inner of bodiesOf(statement)) inner.forEach(visit);
    const row = statement.kind === "load" && large.has(statement.place.memory) && interior.rowOf(statement.place);
    if (row && !rows.has(row)) rows.set(row, statement);
  }
  if (large.size > 0 && countStatements(body) >= schedule.leastPrefetchedStatements) body.forEach(visit);
  for (const load of lowestRows([...rows.values()], body))
    interior.replace(load, { ...load, ahead: alongRow(load.place.memory, load.place.indices.length, schedule) });
}

/** A stencil has read its upper rows before, as lower ones, so the cache holds them. */
function lowestRows(loads: readonly Load[], body: readonly Statement[]): readonly Load[] {
  if (loads.length < 2) return loads;
  const definitions = definitionsOf(body);
  /** The constant that an index adds. A clamp comes second, and does nothing in the interior. */
  const shiftOf = (index: Operand): number => {
    if (index.kind === "constant") return Number(index.value);
    const { operation, operands: [a, b] = [] } = computationOf(index, definitions) ?? {};
    if (operation === "add" || operation === "sub") return shiftOf(a) + (operation === "add" ? 1 : -1) * shiftOf(b);
    return operation === "min" || operation === "max" ? shiftOf(a.kind === "constant" ? b : a) : 0;
  };
  const rows = loads.map(({ place: { memory, indices } }) => {
    const shifts = indices.slice(0, -1).map(shiftOf);
    return { memory, depth: shifts.pop() ?? 0, plane: shifts.join() };
  });
  return loads.filter((_, n) => {
    const { memory, plane, depth } = rows[n];
    return !rows.some((other) => other.memory === memory && other.plane === plane && other.depth > depth);
  });
}

/** Has the loads of the chosen places hint at what they will read when the index has risen by so many steps. */
function withPrefetch(
  body: readonly Statement[],
  index: Variable,
  steps: number,
  isChosen: (place: Place) => boolean,
): Statement[] {
  const definitions = definitionsOf(body);
  const moves = dependsOn(definitions, (operand) => operand === index);
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((load) => {
      if (load.kind !== "load") return mapBodies(load, visit);
      const { indices } = load.place;
      const slice = backwardSlice(indices, definitions, moves);
      const readsIndex = indices.includes(index) || slice.some(({ operands }) => operands.includes(index));
      if (!readsIndex || !isChosen(load.place)) return load;
      const build = new Builder(load.site);
      const routine = { parameters: [index], body: slice, results: indices };
      const later = inline(build, routine, [build.compute("add", index, steps)]);
      const ahead = later.map((one, axis) =>
        moves(indices[axis]) ? build.compute("sub", one, indices[axis]) : constant("i32", 0),
      );
      return [...build.statements, { ...load, ahead, isNear: true }];
    });
  return visit(body);
}

/**
 * Where a turn does little but move one large view to another, the core's own prefetchers need a second stream to fill
 * its bus. So both halves of the whole turns in the range go side by side, if they are long. It gives where they end.
 */
function inTwoHalves(
  build: Builder,
  turn: Routine,
  [first, limit]: readonly Operand[],
  { large, schedule, layout }: { large: ReadonlySet<Memory>; schedule: Schedule; layout: WarpLayout },
  takeUpTo: (middle: Operand, both: Routine) => unknown,
): Operand {
  const { body, parameters } = turn;
  const moved = memoriesOf(body).filter((memory) => large.has(memory));
  const isMove = moved.length === 2 && moved.filter((memory) => isWritten(body, memory)).length === 1;
  const isShort = countStatements(body) <= schedule.mostPairedStatements && !hasInnerLoop(body);
  if (!isMove || !isShort || parameters.length > 1) return first;

  const pairs = build.compute("div", build.compute("sub", limit, first), 2 * layout.width);
  const most = build.compute("mul", pairs, layout.width);
  const half = build.compute("select", build.compute("lt", most, schedule.leastPairedElements), 0, most);
  const middle = build.compute("add", first, half);
  const [index, apart] = [variable("i32"), build.cast("convert", "i32", half)];
  const both = build.collect(() => {
    for (const at of [index, build.compute("add", index, apart)]) inline(build, turn, [at]);
  });
  takeUpTo(middle, { parameters: [index], body: both, results: [] });
  return build.compute("add", middle, half);
}

export const PREFETCHING = { markLoadsAhead, markRowsAhead, withPrefetch, inTwoHalves };
