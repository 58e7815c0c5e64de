// How work is cut up for the threads.
import { type Privatisation, privatisationOf } from "../../codegen/simd/passes/private-updates.ts";
import { roundUp } from "../../core/element-types.ts";
import { elementCount, volumeOf } from "../../core/shapes.ts";
import { countedLoopOf, hasInnerLoop } from "../../ir/analysis/loops.ts";
import { definitionsOf, dependsOn, dependsOnLoads } from "../../ir/analysis/use-def.ts";
import type { Carried, Dim3, Program, Statement } from "../../ir/nodes.ts";
import { isInteger } from "../../ir/types.ts";
import { bodiesOf, countStatements, countUses, escapesOf, someStatement } from "../../ir/walk.ts";
import type { Copy, Launch, Memory } from "../../runtime/driver.ts";

export interface Cost {
  readonly statements: number;
  /** It has a loop of its own, so that one element may take any time at all. */
  readonly loops: boolean;
  /** Some loop starts at a loaded index, as a row of a sparse matrix does. */
  readonly isRagged: boolean;
  /** Its loops have as many turns for one element as for another. */
  readonly isEven: boolean;
  readonly distributes: boolean;
  /** It looks at what an atomic returns, as a block must that waits for an earlier one. */
  readonly mayWait: boolean;
  readonly privatisation?: Privatisation;
}

export interface Division {
  readonly gridDim: Dim3;
  readonly blocks: number;
  /** The blocks that a thread takes at once. */
  readonly chunk: number;
}

/** Statements times elements that take about as long as it does to call another thread: some microseconds. */
const SHARE_WORK = 2 ** 17;
/** Once each thread has a share, more only even out the load, and must be so many times as long to pay. */
const SPARE_SHARE_COST = 4;
/** Even work is cut finer once its shares are so long: all threads wait for the last, and JavaScript delays one of them. */
const LATE_SHARE_COST = 32;
/** Fewer would leave lanes of a vector empty. */
const LEAST_SHARE_ELEMENTS = 16;
/** Even work needs only enough pieces to make up for a thread that starts late; uneven work needs many. */
export const EVEN_PIECES_PER_THREAD = 8;
const UNEVEN_PIECES_PER_THREAD = 64;
const LEAST_PIECE_BYTES = 2 ** 18;
/** What a run costs beyond its bytes, in bytes. */
const RUN_OVERHEAD = 16;
const CACHE_LINE_BYTES = 64;
const LEAST_REVERSED_ELEMENTS = 2 ** 17;
const STRIP_RUNS = 64;

const costs = new WeakMap<Program, Cost>();

function readsAtomics(body: Program["body"]): boolean {
  const uses = countUses(body);
  return someStatement(body, (one) => one.kind === "atomic" && uses.has(one.result));
}

function hasRaggedLoop(body: Program["body"]): boolean {
  const definitions = definitionsOf(body);
  const isLoaded = dependsOnLoads(definitions);
  const startsAtData = ({ initial }: Carried): boolean => isInteger(initial.type) && isLoaded(initial);
  return someStatement(body, (one) => one.kind === "loop" && one.carried.some(startsAtData));
}

function hasEvenLoops(body: Program["body"]): boolean {
  const definitions = definitionsOf(body);
  const varies = dependsOn(definitions, (one) => (definitions.get(one)?.kind ?? "compute") !== "compute");
  function isEven(list: readonly Statement[], test?: Statement): boolean {
    const last = list.findLastIndex((one) => hasInnerLoop([one]));
    return list.slice(0, last + 1).every((one, at) => {
      if (one.kind !== "loop") {
        const maySkip =
          one !== test && ((at < last && escapesOf([one]).size > 0) || (one.kind === "if" && hasInnerLoop([one])));
        return !maySkip && bodiesOf(one).every((inner) => isEven(inner));
      }
      const counter = countedLoopOf(one)?.counter;
      return counter !== undefined && ![counter.initial, counter.limit].some(varies) && isEven(one.body, counter.test);
    });
  }
  return isEven(body);
}

export function costOf(program: Program): Cost {
  const { body } = program;
  const cost = costs.get(program) ?? {
    statements: countStatements(body),
    loops: someStatement(body, ({ kind }) => kind === "loop"),
    isRagged: hasRaggedLoop(body),
    isEven: hasEvenLoops(body),
    distributes: someStatement(body, ({ kind }) => kind === "distribute"),
    mayWait: readsAtomics(body),
    privatisation: privatisationOf(program),
  };
  costs.set(program, cost);
  return cost;
}

/** A guess at how often the kernel's body, or that of its `elements` loop, runs. */
export function turnsOf(cost: Cost, { program, gridDim, sweep, views }: Launch): number {
  let turns = sweep ?? volumeOf(gridDim) * volumeOf(program.blockDim);
  if (sweep === undefined ? !cost.distributes : cost.loops) return turns;
  // The kernel's loops need not be over the elements that the launch named, and are most often over a view.
  for (const [n, { shape }] of views.entries()) {
    if (!cost.privatisation?.tables.some(({ view }) => view === n)) turns = Math.max(turns, elementCount(shape));
  }
  return turns;
}

/** Small views stay in the caches either way, and their faults and printed lines had better come nearly in order. */
export const goesOnlyForward = ({ mayWait }: Cost, { views }: Launch): boolean =>
  mayWait || views.every(({ shape }) => elementCount(shape) < LEAST_REVERSED_ELEMENTS);

export const callsOf = ({ blocks, chunk }: Division): number => Math.ceil(blocks / chunk);

/** The same launch in at most so many calls. */
export function inFewerCalls(division: Division, calls: number, { sweep }: Launch): Division {
  if (callsOf(division) <= calls) return division;
  if (sweep !== undefined) return { gridDim: [calls, 1, 1], blocks: calls, chunk: 1 };
  return { ...division, chunk: Math.ceil(division.blocks / calls) };
}

function sweepShares(cost: Cost, elements: number, largestView: number, threads: number): number {
  if (threads === 1) return 1;
  // A few long rows are worth a share each, as their own loops fill the lanes.
  const ofLoops = Math.max(
    Math.ceil(elements / LEAST_SHARE_ELEMENTS),
    Math.min(elements, Math.floor(largestView / SHARE_WORK)),
  );
  const ofWork = Math.floor((elements * cost.statements) / SHARE_WORK);
  const ofStraightCode = Math.max(
    Math.min(ofWork, threads),
    Math.min(Math.floor(ofWork / SPARE_SHARE_COST), threads * EVEN_PIECES_PER_THREAD),
    Math.min(Math.floor(ofWork / LATE_SHARE_COST), threads * UNEVEN_PIECES_PER_THREAD),
  );
  const worthwhile = cost.loops
    ? Math.min(ofLoops, threads * (cost.isEven ? EVEN_PIECES_PER_THREAD : UNEVEN_PIECES_PER_THREAD))
    : ofStraightCode;
  // Equal shares end together only if every thread gets as many.
  return worthwhile > threads ? worthwhile - (worthwhile % threads) : Math.max(worthwhile, 1);
}

export function divideLaunch(cost: Cost, launch: Launch, threads: number): Division {
  const { program, gridDim, sweep } = launch;
  if (sweep !== undefined) {
    let largestView = 0;
    if (cost.loops) for (const { shape } of launch.views) largestView = Math.max(largestView, elementCount(shape));
    // Whoever asks for a few blocks of one thread means each to have a core.
    const asked = cost.loops ? Math.min(volumeOf(gridDim), threads) : 1;
    const blocks = Math.max(asked, sweepShares(cost, turnsOf(cost, launch), largestView, threads));
    return { gridDim: [blocks, 1, 1], blocks, chunk: 1 };
  }
  const blocks = volumeOf(gridDim);
  if (threads === 1) return { gridDim, blocks, chunk: blocks };
  const balanced = Math.ceil(blocks / (threads * UNEVEN_PIECES_PER_THREAD));
  if (cost.loops || cost.distributes) return { gridDim, blocks, chunk: balanced };
  const worthwhile = Math.ceil(SHARE_WORK / (Math.max(cost.statements, 1) * volumeOf(program.blockDim)));
  return { gridDim, blocks, chunk: Math.max(balanced, worthwhile) };
}

/** The bytes of a copy or fill that a thread takes at once: whole patterns, and whole runs if those are short. */
export function transferChunk(bytes: number, runBytes: number, patternBytes: number, threads: number): number {
  if (threads === 1) return bytes;
  const least = (LEAST_PIECE_BYTES * runBytes) / (runBytes + RUN_OVERHEAD);
  // Few pieces, since memcpy goes around the cache only for large ones.
  const piece = Math.max(least, bytes / (2 * threads));
  return roundUp(piece, runBytes <= piece ? runBytes : patternBytes);
}

/** Cuts a copy that transposes into strips, so that each line of the source is used up while it is in the cache. */
export function inStrips<M extends Memory>(copy: Copy<M>): Copy<M>[] {
  const inner = copy.axes.at(-1);
  const across = copy.axes.find(({ sourcePitch }) => sourcePitch < CACHE_LINE_BYTES);
  if (!inner || !across || inner.sourcePitch < CACHE_LINE_BYTES || inner.extent <= STRIP_RUNS) return [copy];
  const outer = copy.axes.filter((axis) => axis !== inner && axis !== across);
  const whole = Math.floor(inner.extent / STRIP_RUNS);
  const [targetPitch, sourcePitch] = [inner.targetPitch * STRIP_RUNS, inner.sourcePitch * STRIP_RUNS];
  const strips = (first: number, extent: number, width: number): Copy<M> => ({
    ...copy,
    targetOffset: copy.targetOffset + first * targetPitch,
    sourceOffset: copy.sourceOffset + first * sourcePitch,
    axes: [...outer, { extent, targetPitch, sourcePitch }, across, { ...inner, extent: width }],
  });
  const rest = inner.extent % STRIP_RUNS;
  return [strips(0, whole, STRIP_RUNS), ...(rest > 0 ? [strips(whole, 1, rest)] : [])];
}
