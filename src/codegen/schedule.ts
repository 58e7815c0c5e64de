import { MOST_SPECULATED } from "../ir/passes/if-conversion.ts";

/**
 * The choices that compiling makes, as plain data. None of them changes what a kernel may compute. A target's `tune`
 * changes some for the program at hand, and docs/performance.md has what each gains.
 */
export const USUAL_SCHEDULE = {
  /** The names of the passes to leave out. */
  skip: [] as readonly string[],

  /** Whether threads share vectors, in a kernel that cannot tell. */
  vectors: "estimate" as "estimate" | "always" | "never",
  /** Below this share of gathers and scatters vectors always win, and the scalar version is not even tried. */
  leastIrregularShare: 0.4,
  /** The machine registers that one vector fills. Independent ones hide the latency of a chain of operations. */
  registers: 2,
  /** The same for a kernel whose time goes into short loops that wait on a running value. */
  accumulators: 2,
  /** The same for one whose loop combines the lanes in every turn. */
  combiningRegisters: 4,
  /** The same where its loops only compute, or follow links. */
  iteratingRegisters: 4,
  /** The statements of a loop that counts as short there. A longer one has other work to do while it waits. */
  mostAccumulatingStatements: 30,

  /** The operations that may run although their arm was not taken, to turn a branch into selects. */
  mostSpeculated: MOST_SPECULATED,
  /** Enough for a 4 x 4 window, or for a tile's side of 16. */
  mostUnrolledTurns: 16,
  /** Of all turns together. Compile time grows faster than the code. */
  mostUnrolledStatements: 256,
  /** In a sweep a longer loop is written out only for the interior, so that edges stay small and nests can be planned. */
  mostUnrolledAtEdges: 64,
  /** Of all turns together. A C compiler spreads them out by itself, so only `wasm` lowers this. */
  mostUnrolledLoads: 256,
  /** A local array of up to 6 x 6 is kept in registers, or at least in the C compiler's hands. */
  mostPromotedElements: 36,
  /** What writing out the loops over such arrays may add to a kernel. */
  mostPromotingStatements: 3000,

  /** The turns of a scalar sweep that share one test of the loop, where a turn has at most so many statements. */
  scalarTurns: 4,
  mostScalarStatements: 24,

  /** Code up to this size is written twice: for the interior of its data, and in full. More would slow compiling. */
  mostDoubledStatements: 400,
  /** The checks and tests that the interior of a block must lose, to be worth compiling a second copy. */
  leastInteriorSavings: 8,
  /** Whether a sweep starts with a short turn that aligns its stores. */
  alignStores: true,
  /** A shorter row would lose more by that extra turn than it gains. */
  leastAlignedTurns: 12,
  /** Whether a sweep that updates nothing takes some elements twice, in place of a turn with masks and checks. */
  overlapTurns: true,
  /** Whether stores to a large view that is never read go around the caches. */
  streamStores: true,
  /** A sweep from one large view to another takes two halves of its run side by side, if a turn is this short. */
  mostPairedStatements: 12,
  /** In shorter halves the processor's prefetchers would hardly have got going. */
  leastPairedElements: 2 ** 16,

  /** The turns of an `elements` loop that run together in a nest. Their sums fill the pipelines, and still fit registers. */
  jammedTurns: 4,
  /** A longer turn has independent work of its own, and the copies would only slow compiling. */
  mostJammedStatements: 100,
  /** With fewer turns in an inner loop, combining its lanes costs more than gathering across rows. */
  leastSpreadTurns: 8,
  /** Whether a short row that a turn reads many times is gathered only once. */
  stageRows: true,
  /** Whether lanes that each go along a row of their own load squares of the rows, and transpose them. */
  transposeRows: true,
  /** Of a tile that is transposed: two cache lines of `f32`. */
  tileRows: 32,
  /** A turn that is transposed in registers is written out for each lane. */
  mostTransposedStatements: 40,

  /** With more work than this in a turn, memory is not what takes the time, and warps need not keep in step. */
  mostLockstepStatements: 150,
  /** For a loop that a whole block steps through. So many turns outlast a read from memory. */
  prefetchTurns: 4,
  /** For a loop along a row: a page, at whose end the processor's own prefetcher stops. */
  prefetchBytes: 4096,
  /** For a loop down the columns, whose steps the processor's own prefetcher does not follow. */
  prefetchRows: 16,
  /** With less to do in a turn of an `elements` loop, the core runs far enough ahead by itself. */
  leastPrefetchedStatements: 20,
  /** The same for each load of a plain loop. */
  leastStatementsPerPrefetch: 12,

  /** An arm this short is quicker to run with every lane off than to test for that. */
  mostUntestedStatements: 6,
  /** The vectors whose lanes are combined together. Each doubling saves less, and holds more registers. */
  mostJoinedReductions: 8,
  /** An index is followed as a scalar through so many operations. Each is written again for where its guard fails. */
  mostGuardedOperations: 24,
  /** Whether a shared matrix that is mostly read by columns is stored by columns. */
  transposeShared: true,
  /** Whether code behind a guard such as `threadIdx.x < n` visits only the warps that can pass it. */
  skipIdleWarps: true,
  /** Enough to work out a thread's indices in three dimensions again. Longer recipes cost more than a load. */
  mostRematerialised: 12,
  /** The copies of more instructions than this would not stay in the instruction cache. */
  mostInterleavedInstructions: 800,
  /** Warps that share fewer loads gain too little to be worth the copies. */
  leastSharedLoads: 4,

  /** The machine registers that the sums and the loads of a turn of jammed loops may fill. Only `wasm` lowers this. */
  mostJammedRegisters: 1024,
  /** On `wasm`: of 16 machine registers, those that loads may fill before their values are used. */
  mostWaitingRegisters: 9,
  /** On `wasm`: fewer integer operations than this take less time than fetching their result from the stack. */
  leastAnchoredSteps: 2,
  /** On `wasm`: the instructions, over all lanes, of a loop over the lanes that is written out: ten to a lane of 16. */
  mostUnrolledLaneInstructions: 160,
  /** On `wasm`: further constants are loaded where they are used, since they would not stay in registers anyway. */
  mostHeldConstants: 32,
};

export type Schedule = Readonly<typeof USUAL_SCHEDULE>;
