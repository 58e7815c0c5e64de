import { distance, wrappingFormsOf } from "../../ir/analysis/affine.ts";
import { counterOf, hasInnerLoop, straightTurnOf, USUAL_TURNS } from "../../ir/analysis/loops.ts";
import { type Definitions, definitionsOf, dependsOn } from "../../ir/analysis/use-def.ts";
import type { Builder } from "../../ir/builder.ts";
import { containsEffect, Effect } from "../../ir/effects.ts";
import type { AtomicOperation, Distribute, Loop, Operand, Place, Program, Statement } from "../../ir/nodes.ts";
import { bitsOf, constant, isFloat } from "../../ir/types.ts";
import { bodiesOf, countUses, resultsOf, someStatement } from "../../ir/walk.ts";
import type { Schedule } from "../schedule.ts";
import type { SimdMachine, WarpLayout } from "../vector-ir/instructions.ts";

export const laneOf = (build: Builder, { width }: WarpLayout): Operand =>
  width === 1 ? constant("i32", 0) : build.position("lane");

/** The index in its block of the warp's first thread. */
export const warpStartOf = (build: Builder, { warps, width }: WarpLayout): Operand =>
  warps === 1 ? constant("i32", 0) : build.compute("mul", build.position("warpIndex"), width);

/** Those of the smallest register, which has 128 bits. */
const FEWEST_LANES = 4;
/** A mask has a bit for each in a `u64`. */
export const MOST_LANES = 64;

function mainBitsOf(body: readonly Statement[]): 32 | 64 {
  let balance = 0;
  function weigh(list: readonly Statement[], weight: number): void {
    for (const statement of list) {
      for (const { type } of resultsOf(statement)) {
        // Many 32-bit integers are indices, which stay scalar.
        if (type !== "bool") balance += weight * (bitsOf(type) === 64 ? 3 : type === "f32" ? -3 : -1);
      }
      for (const inner of bodiesOf(statement)) weigh(inner, "carried" in statement ? weight * USUAL_TURNS : weight);
    }
  }
  weigh(body, 1);
  return balance > 0 ? 64 : 32;
}

const variationIn = (definitions: Definitions): ((operand: Operand) => boolean) =>
  dependsOn(definitions, (operand) => {
    const definition = definitions.get(operand);
    return definition?.kind === "position"
      ? definition.of === "threadIdx"
      : definition?.kind === "distribute" || definition?.kind === "load";
  });

/** Whether each turn of some loop updates an element for all lanes at once. Combining them costs the same for more lanes. */
export function combinesEachTurn(body: readonly Statement[]): boolean {
  if (!someStatement(body, ({ kind }) => kind === "atomic")) return false;
  const mayVary = variationIn(definitionsOf(body));
  const combines = (one: Statement): boolean =>
    one.kind === "atomic" && one.accumulator === undefined && !one.place.indices.some(mayVary);
  return someStatement(body, (loop) => loop.kind === "loop" && loop.body.some(combines));
}

/** Whether a turn reads the element before the one that it stores, as a red-black sweep does. That load waits for the last vector's store. */
export function readsBehindStores(body: readonly Statement[]): boolean {
  const formOf = wrappingFormsOf(definitionsOf(body));
  const isBehind = (load: Place, store: Place, index: Operand): boolean =>
    load.memory === store.memory &&
    load.indices.length === store.indices.length &&
    store.indices.slice(-1).some((last) => formOf(last).terms.get(index) === 1) &&
    store.indices.every(
      (one, axis) => distance(formOf(one), formOf(load.indices[axis])) === Number(axis === store.indices.length - 1),
    );
  const isIn = ({ body, indices }: Distribute): boolean =>
    someStatement(
      body,
      (store) =>
        store.kind === "store" &&
        someStatement(body, (load) => load.kind === "load" && isBehind(load.place, store.place, indices.at(-1)!)),
    );
  return someStatement(body, (one) => one.kind === "distribute" && isIn(one));
}

/** Whether its time goes into short loops that all lanes run alike, and that wait on one or two running values. */
function onlyAccumulates(body: readonly Statement[], mostStatements: number): boolean {
  const definitions = definitionsOf(body);
  const mayVary = variationIn(definitions);
  const loops = [...new Set(definitions.values())]
    .filter((statement) => statement.kind === "loop")
    .filter((loop) => !someStatement(loop.body, ({ kind }) => kind === "loop"));
  const isLight = (loop: Loop): boolean => {
    const counter = counterOf(loop, definitions);
    if (!counter || [counter.initial, counter.limit, counter.step].some(mayVary)) return false;
    return loop.carried.length <= 3 && straightTurnOf(loop, counter, mostStatements) !== undefined;
  };
  return loops.length > 0 && loops.every(isLight);
}

/**
 * Whether it has loops, and those only compute or, with AVX-512, follow links. Each turn then waits for the last, while
 * most of the core idles.
 */
export function onlyIterates(body: readonly Statement[], { registerBytes }: SimdMachine): boolean {
  // With more a loop has independent work of its own, and would spill. AVX2's few registers must hold the masks too.
  const mostValues = registerBytes === 32 ? 2 : 6;
  const isLoop = (one: Statement): one is Loop => one.kind === "loop" && one.body.length > 0;
  function waits(loop: Loop): boolean {
    const mayLoad = registerBytes === 64 && (hasInnerLoop(loop.body) || !counterOf(loop, definitionsOf([loop])));
    const isBusy = (one: Statement): boolean => "place" in one && !(mayLoad && one.kind === "load");
    return loop.carried.length <= mostValues && !someStatement(loop.body, isBusy);
  }
  return someStatement(body, isLoop) && !someStatement(body, (one) => isLoop(one) && !waits(one));
}

function freeWidth(preferred: number, [x, y, z]: Program["blockDim"]): number {
  const fitting = Math.min(preferred, 2 ** Math.ceil(Math.log2(x * y * z)));
  // Lanes that stay within one row of the block have consecutive indices.
  const withinRow = Math.min(fitting, x & -x);
  return y * z > 1 && withinRow >= FEWEST_LANES ? withinRow : fitting;
}

/** Whether the kernel can tell how many threads run together. */
export const needsWarps = ({ body }: Program, sweep: boolean): boolean =>
  !sweep && containsEffect(body, Effect.seesWarps);

const COMMUTING: readonly AtomicOperation[] = ["add", "min", "max", "and", "or", "xor"];

/**
 * Whether a kernel without races gives the same bits in either layout. The layout decides the order of the threads,
 * which shows in printed lines and in most atomics, and outside a sweep also which thread takes which turn.
 */
export function ignoresLayout({ body }: Program, sweep: boolean): boolean {
  let [uses, only]: [Map<Operand, number>?, AtomicOperation?] = [];
  return !someStatement(body, (one) => {
    if (one.kind !== "atomic") return one.kind === "print" || (one.kind === "distribute" && !sweep);
    uses ??= countUses(body);
    only ??= one.operation;
    const rounds = only === "add" && isFloat(one.result.type);
    return one.operation !== only || !COMMUTING.includes(only) || rounds || uses.has(one.result);
  });
}

/** The layout that fills the vectors and, if the kernel cannot tell them apart, the one with a thread at a time. */
export function possibleLayouts(
  program: Program,
  sweep: boolean,
  { registerBytes }: SimdMachine,
  { registers, accumulators, mostAccumulatingStatements }: Schedule,
): [WarpLayout, WarpLayout?] {
  const { body, blockDim, warpSize } = program;
  const mainBits = mainBitsOf(body);
  function withWidth(width: number): WarpLayout {
    const threads = sweep ? width : blockDim[0] * blockDim[1] * blockDim[2];
    const lanes = width === 1 ? 1 : Math.max(width, FEWEST_LANES);
    return { threads, width, lanes, warps: Math.ceil(threads / width), mainBits };
  }
  if (needsWarps(program, sweep)) return [withWidth(warpSize)];
  const accumulates = accumulators !== registers && onlyAccumulates(body, mostAccumulatingStatements);
  const filling = ((accumulates ? accumulators : registers) * registerBytes * 8) / mainBits;
  const preferred = Math.min(Math.max(FEWEST_LANES, filling), MOST_LANES);
  return [withWidth(sweep ? preferred : freeWidth(preferred, blockDim)), withWidth(1)];
}
