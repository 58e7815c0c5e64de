// What each kind of statement does, beyond giving its results. Passes ask here, and keep no lists of kinds.
import type { Position, Statement } from "./nodes.ts";
import { someStatement } from "./walk.ts";

/** A set of the bits of `Effect`. */
export type Effects = number;

export const Effect = {
  /** Its result depends on what memory holds. */
  reads: 1 << 0,
  writes: 1 << 1,
  /** Past it, a thread may see what others have written. */
  synchronises: 1 << 2,
  /** It may end the launch in a `KernelError`. */
  faults: 1 << 3,
  prints: 1 << 4,
  /** It decides which statement runs next. */
  branches: 1 << 5,
  /** It may run its body more than once. */
  repeats: 1 << 6,
  /** It takes the active lanes of the warp, so it must not move under other conditions. */
  meetsWarp: 1 << 7,
  /** It takes all threads of the block. */
  meetsBlock: 1 << 8,
  /** What it defines may differ between the threads of a block, even if its operands do not. */
  varies: 1 << 9,
  /** It can tell how threads are grouped into warps. */
  seesWarps: 1 << 10,
  /** It can tell where the thread is in the grid, or which others are in its block. */
  seesGrid: 1 << 11,
} as const;

const { reads, writes, synchronises, faults, prints, branches, repeats } = Effect;
const { meetsWarp, meetsBlock, varies, seesWarps, seesGrid } = Effect;

const OF_POSITION: Record<Position["of"], Effects> = {
  threadIdx: varies,
  blockIdx: 0,
  gridDim: 0,
  lane: varies | seesWarps,
  warpIndex: varies | seesWarps,
};
const OF_SPACE = { argument: 0, table: 0, shared: seesGrid, local: varies };
const ACROSS_LANES = meetsWarp | varies | seesWarps | seesGrid;

const EFFECTS: { readonly [Kind in Statement["kind"]]: (statement: Extract<Statement, { kind: Kind }>) => Effects } = {
  compute: () => 0,
  position: ({ of }) => seesGrid | OF_POSITION[of],
  load: ({ place }) => reads | OF_SPACE[place.memory.space],
  store: ({ place }) => writes | OF_SPACE[place.memory.space],
  clear: () => writes,
  atomic: ({ place }) => reads | writes | synchronises | varies | OF_SPACE[place.memory.space],
  checkIndex: () => faults,
  require: () => faults,
  print: () => prints,
  if: () => branches,
  block: () => branches,
  exit: () => branches,
  loop: () => branches | repeats,
  distribute: ({ over }) => branches | repeats | (over === "tiles" ? 0 : varies) | (over === "elements" ? 0 : seesGrid),
  barrier: () => synchronises | meetsBlock | seesGrid,
  fence: ({ scope }) => synchronises | (scope === "warp" ? meetsWarp | seesWarps : 0),
  warpVote: () => ACROSS_LANES,
  shuffle: () => ACROSS_LANES,
  warpCombine: () => ACROSS_LANES,
};

/** Of the statement itself, apart from the statements inside it. */
const effectsOf = (statement: Statement): Effects => EFFECTS[statement.kind](statement as never);

/** Whether the statement has any of the effects. */
export const hasEffect = (statement: Statement, effects: Effects): boolean =>
  statement.kind !== "compute" && (effectsOf(statement) & effects) !== 0;

/** Whether some statement, at any depth, has any of the effects. */
export const containsEffect = (body: readonly Statement[], effects: Effects): boolean =>
  someStatement(body, (statement) => hasEffect(statement, effects));

/** These only say which thread a value belongs to. They tie a statement to no place in that thread's code. */
const OF_THREAD = varies | seesWarps | seesGrid;

/** Whether it does nothing to its thread's course, or to memory, beyond the effects `allowed`. */
export const hasOnly = (statement: Statement, allowed: Effects): boolean =>
  !hasEffect(statement, ~(OF_THREAD | allowed));

/** Whether all it does is give results that follow from its operands and its thread. */
export const isPure = (statement: Statement): boolean => hasOnly(statement, 0);

/** Whether it may go if nothing reads its result. */
export const isRemovable = (statement: Statement): boolean => hasOnly(statement, reads | meetsWarp);
