// What `cpu` and `wasm` share: from a program for one thread to one that runs whole blocks, with warps in SIMD lanes.

import type { LaunchFacts } from "../../codegen/facts.ts";
import { inlinePrelude, lowerNumbers, type NumberOptions, sizeWithPrelude } from "../../codegen/lower/numbers.ts";
import { type Schedule, USUAL_SCHEDULE } from "../../codegen/schedule.ts";
import { estimate, isLedByData, onlyScatters } from "../../codegen/simd/cost.ts";
import { translate } from "../../codegen/simd/index.ts";
import {
  combinesEachTurn,
  ignoresLayout,
  needsWarps,
  onlyIterates,
  possibleLayouts,
} from "../../codegen/simd/layout.ts";
import type { Machine } from "../../codegen/simd/machine.ts";
import { statementsOf } from "../../codegen/simd/nests/costs.ts";
import { splitLoops } from "../../codegen/simd/nests/fission.ts";
import { interchangeLoops } from "../../codegen/simd/nests/interchange.ts";
import { type Nest, planNest } from "../../codegen/simd/nests/plan.ts";
import { spreadLoops } from "../../codegen/simd/nests/spread.ts";
import { asLoopOverThreads, asOneTurn } from "../../codegen/simd/nests/threads.ts";
import { type Tiling, tileNests } from "../../codegen/simd/nests/tiles.ts";
import { sumInWords } from "../../codegen/simd/nests/word-sums.ts";
import { alignmentsOf } from "../../codegen/simd/passes/alignment.ts";
import { keepChannelsInLanes, withChannelCounts } from "../../codegen/simd/passes/channels.ts";
import { relaxExtrema } from "../../codegen/simd/passes/extrema.ts";
import { joinFieldAccesses } from "../../codegen/simd/passes/fields.ts";
import { hoistChecks } from "../../codegen/simd/passes/hoist-checks.ts";
import { interleaveWarps } from "../../codegen/simd/passes/interleave.ts";
import { joinBytes } from "../../codegen/simd/passes/join-bytes.ts";
import { joinChecks } from "../../codegen/simd/passes/join-checks.ts";
import { keepStridingLoopsInStep } from "../../codegen/simd/passes/lockstep.ts";
import { lowerThreads } from "../../codegen/simd/passes/lower-threads.ts";
import { mergeChannels } from "../../codegen/simd/passes/merge-channels.ts";
import { markNarrowProducts } from "../../codegen/simd/passes/narrow-products.ts";
import { updateInRegisters, updateInTables } from "../../codegen/simd/passes/private-updates.ts";
import { privatise, rematerialise } from "../../codegen/simd/passes/privatise.ts";
import { roundBySum } from "../../codegen/simd/passes/round-by-sum.ts";
import { shortenLanes } from "../../codegen/simd/passes/short-lanes.ts";
import { splitOffInteriors } from "../../codegen/simd/passes/split-interiors.ts";
import type { Plan } from "../../codegen/simd/passes/turns.ts";
import { relaxWholeDoubles, wholeDoublesAsIntegers } from "../../codegen/simd/passes/whole-doubles.ts";
import { wholeRemainders } from "../../codegen/simd/passes/whole-remainders.ts";
import { reuseValues } from "../../codegen/vector-ir/common-values.ts";
import { removeDeadInstructions } from "../../codegen/vector-ir/dead-code.ts";
import type { SimdMachine, VectorProgram, WarpLayout } from "../../codegen/vector-ir/instructions.ts";
import { sizeOf as bytesOf } from "../../core/element-types.ts";
import { DeviceError } from "../../core/errors.ts";
import { analyseDivergence } from "../../ir/analysis/divergence.ts";
import { hasInnerLoop } from "../../ir/analysis/loops.ts";
import type { Program, Statement } from "../../ir/nodes.ts";
import { addSumsInBlocks, markLongSums } from "../../ir/passes/block-sums.ts";
import { carryLoads } from "../../ir/passes/carry-loads.ts";
import { clipRanges } from "../../ir/passes/clip-ranges.ts";
import { compareInWords } from "../../ir/passes/compare-in-words.ts";
import { confineDivergentExits } from "../../ir/passes/confine-exits.ts";
import { removeDeadCode } from "../../ir/passes/dead-code.ts";
import { hoistLoads, hoistRepeatedLoads } from "../../ir/passes/hoist-loads.ts";
import { mergeStores, withElementsStoredAgain } from "../../ir/passes/merge-stores.ts";
import { normaliseLoops } from "../../ir/passes/normalise-loops.ts";
import { promoteArrays } from "../../ir/passes/promote-arrays.ts";
import { promoteCells } from "../../ir/passes/promote-cells.ts";
import { promoteFields } from "../../ir/passes/promote-fields.ts";
import { sinkExits } from "../../ir/passes/sink-exits.ts";
import { threadJumps } from "../../ir/passes/thread-jumps.ts";
import { unrollShortLoops } from "../../ir/passes/unroll.ts";
import { isFloat } from "../../ir/types.ts";
import { countStatements, escapesOf, someStatement } from "../../ir/walk.ts";
import type { Artifact } from "../artifact.ts";
import {
  type Observer,
  type PassContext,
  type Rewrites,
  runPasses,
  runVectorPasses,
  type VectorRewrites,
} from "../pass.ts";
import {
  PLAN_NESTS,
  PROCESSOR_IR,
  PROCESSOR_LOWERING,
  PROCESSOR_VECTORS,
  SELECT_WIDTH,
  SUM_IN_WORDS,
  VECTORISE,
} from "../pipelines.ts";
import { COMMON_REWRITES, type CommonContext, simplified } from "./common.ts";

// Sizes of kernels, in statements with the math functions written out.
/** Up to here a kernel has too little work of its own to hide the latency of a running sum. */
const SMALL = 120;
/**
 * Past this a second copy of the code between barriers costs more to compile than it gains. So does a second register,
 * as the kernel has independent work of its own.
 */
const MEDIUM = 1500;
/** Below this share of gathers and scatters, wide vectors win back more on the rest than those lose. */
const WIDE_IRREGULAR_SHARE = 0.82;
/** The same for a kernel past `MEDIUM`, whose second try takes long. */
const LARGE_IRREGULAR_SHARE = 0.9;
/** From this share on, the estimate may be wrong about which layout is faster. */
const DOUBTFUL_IRREGULAR_SHARE = 0.25;
/** So it may where lanes part in a loop and a register has only so many, as a few idle ones undo its gain. */
const FEW_LANES = 4;
/** Past this, writing a rival would hold JavaScript's thread for too long. */
const LARGE = 5000;
/** Past this, optimising and vectorising would take minutes. */
const HUGE = 25_000;
/** A bound on the time and the memory that compiling one kernel may take. */
const MOST_STATEMENTS = 1_000_000;

const sizeOf = ({ body, math }: Program, { hasFma }: SimdMachine): number =>
  sizeWithPrelude(body, { hasFma, fast: math === "fast" });

/**
 * Writing out a loop may fold these, with other last bits than they have at run time. An interior and its edges would
 * then differ, so that is done for both or for neither.
 */
const hasMathFunctions = (body: readonly Statement[]): boolean => statementsOf(body) > countStatements(body);

const onlyMapsBytes = ({ views, body }: Program): boolean =>
  views.every(({ element }) => bytesOf(element) === 1) &&
  !someStatement(body, (one) => one.kind === "atomic" || (one.kind === "compute" && isFloat(one.result.type)));

export function tuneForProcessor(
  program: Program,
  { sweep = false }: LaunchFacts,
  machine: Machine,
): Partial<Schedule> {
  const size = sizeOf(program, machine);
  const skip: (typeof PROCESSOR_IR | typeof PROCESSOR_LOWERING)[number]["name"][] = [];
  if (size > MEDIUM) skip.push("lockstep", "prefetch", "split-interiors");
  if (size > HUGE)
    skip.push("unroll-channels", "promote-arrays", "simplify", "unroll", "prove-checks", "fuse", "simplify-prelude");
  if (size > HUGE && !needsWarps(program, sweep)) skip.push("simplify-threads");
  // A window of bytes can be added up in short lanes only once it is written out.
  const isOnBytes = sweep && size <= 2 * SMALL && program.views.every(({ element }) => bytesOf(element) <= 2);
  // Four registers of words are one of bytes.
  const registers = size > MEDIUM ? 1 : isOnBytes && onlyMapsBytes(program) ? 4 : USUAL_SCHEDULE.registers;
  const accumulators = size <= SMALL && machine.registerBytes < 64 ? 4 : registers;
  const windows = isOnBytes ? { mostUnrolledStatements: 2048, mostUnrolledLoads: 256 } : {};
  return { ...windows, skip, vectors: size > HUGE ? "never" : USUAL_SCHEDULE.vectors, registers, accumulators };
}

type Body = readonly Statement[];

const simplifiedIfNew = (body: Body, old: Body, context: CommonContext): Body =>
  body === old ? body : simplified(body, context);

const IR_REWRITES: Rewrites<typeof PROCESSOR_IR, CommonContext & { readonly machine: Machine }> = {
  ...COMMON_REWRITES,
  unroll(program, context) {
    const { facts, schedule } = context;
    const mayWait = facts.sweep && !hasMathFunctions(program.body);
    const early = mayWait ? { ...schedule, mostUnrolledStatements: schedule.mostUnrolledAtEdges } : schedule;
    return COMMON_REWRITES.unroll(program, { ...context, schedule: early });
  },
  "update-in-tables": (program, { facts }) => updateInTables(program, facts.hasTables === true),
  "update-in-registers": (program, { facts }) => (facts.aliased ? program.body : updateInRegisters(program)),
  "promote-arrays": ({ body }, context) => promoteArrays(body, context.schedule, (one) => simplified(one, context)),
  "normalise-loops": ({ body }, { facts }) => removeDeadCode(normaliseLoops(body, facts.aliased)),
  "clip-ranges": ({ body }, context) => {
    const clipped = context.facts.sweep ? clipRanges(body) : body;
    return countStatements(clipped) === countStatements(body) ? body : simplified(clipped, context);
  },
  "sink-exits": ({ body }) => sinkExits(body),
  "interchange-loops": (program, context) =>
    context.facts.aliased
      ? program.body
      : simplifiedIfNew(interchangeLoops(program, context.facts), program.body, context),
  "promote-cells": (program, context) =>
    context.facts.aliased ? program.body : simplifiedIfNew(promoteCells(program), program.body, context),
  "split-loops": (program, { facts }) => (facts.sweep && !facts.aliased ? splitLoops(program, facts) : program.body),
  "promote-fields": ({ body }, context) =>
    context.facts.sweep && !context.facts.aliased ? simplifiedIfNew(promoteFields(body), body, context) : body,
  "thread-jumps": ({ body }, context) => simplifiedIfNew(threadJumps(body), body, context),
  "hoist-loads": ({ body }, { facts }) => (facts.aliased || !hasInnerLoop(body) ? body : hoistLoads(body)),
  "compare-in-words": ({ body }, { machine }) => compareInWords(body, machine.registerBytes === 64),
  "carry-loads": ({ body }) => carryLoads(body),
  "merge-stores"({ body }, { facts, schedule, machine }) {
    // Narrow lanes need whole vectors, even where the processor could store bytes under a mask.
    const leastMaskedBytes = Math.max(machine.leastMaskedBytes ?? Number.POSITIVE_INFINITY, 4);
    const mayStoreAgain = facts.sweep && !facts.aliased;
    return mergeStores(mayStoreAgain ? withElementsStoredAgain(body, leastMaskedBytes) : body, schedule.mostSpeculated);
  },
  "join-bytes": (program, { facts }) => (facts.sweep ? joinBytes(program, facts) : program.body),
  "bind-channels": (program, { facts }) => withChannelCounts(program, facts),
  "unroll-channels": ({ body }, { facts }) => (facts.sweep ? keepChannelsInLanes(body) : body),
};

interface LoweringContext extends PassContext, Plan, NumberOptions {
  /** The count of statements when these passes began. */
  readonly before: number;
  readonly tilings: readonly Tiling[];
}

const LOWERINGS: Rewrites<typeof PROCESSOR_LOWERING, LoweringContext> = {
  "whole-remainders": (program, { layout }) => wholeRemainders({ ...program, warpSize: layout.width }),
  "whole-doubles": ({ body }, { layout, machine }) =>
    layout.width === 1 || machine.registerBytes === 64 ? wholeDoublesAsIntegers(body) : relaxWholeDoubles(body),
  "round-by-sum": (program, { layout }) => roundBySum({ ...program, warpSize: layout.width }),
  "relax-extrema": ({ body }, { layout }) => relaxExtrema(body, layout.width === 1),
  "tile-nests": (program, context) =>
    context.tilings.length > 0 ? tileNests(program, context.tilings, context) : program.body,
  "spread-loops": (program, { tilings, layout, machine }) =>
    tilings.length > 0 ? spreadLoops(program, layout.width, machine) : program.body,
  "inline-prelude": ({ body }, options) => inlinePrelude(body, options),
  "simplify-prelude": ({ body }, context) =>
    countStatements(body) > context.before ? simplified(body, context) : removeDeadCode(body),
  // A nest has brought in lanes, of which there may be more than a warp has.
  "lower-numbers": (program, { layout }) => lowerNumbers({ ...program, warpSize: layout.width }),
  lockstep: (program, { layout, schedule }) =>
    layout.warps > 1 ? keepStridingLoopsInStep(program, schedule) : program.body,
  prefetch: ({ body }, { sweep, large, schedule, machine: { prefetching } }) =>
    !prefetching || (sweep && large.size === 0) ? body : prefetching.markLoadsAhead(body, large, schedule, sweep),
  "split-interiors": (program, { sweep, layout, schedule }) =>
    sweep ? program.body : splitOffInteriors(program, layout.width, schedule),
  "lower-threads": lowerThreads,
  "simplify-threads": COMMON_REWRITES.simplify,
  "hoist-repeated-loads": ({ body }, { facts, sweep }) => (sweep && !facts.aliased ? hoistRepeatedLoads(body) : body),
  "hoist-checks": ({ body }) => hoistChecks(body),
  "join-checks": ({ body }, { layout }) => (layout.width === 1 ? joinChecks(body) : body),
  // Lanes that met after each block would no longer be known to have consecutive indices.
  "block-sums": ({ body }, { layout }) => addSumsInBlocks(body, () => analyseDivergence(body, layout.width).parts),
  "confine-exits": ({ body }, { layout }) => (layout.warps > 1 ? confineDivergentExits(body) : body),
};

type AllVectorRewrites = VectorRewrites<typeof PROCESSOR_VECTORS>;

/** The passes that gain only in native code. Its target brings them, so that a page need not fetch them. */
export type NativeRewrites = Pick<AllVectorRewrites, "widen-indices">;

const VECTOR_REWRITES: AllVectorRewrites = {
  "merge-channels": mergeChannels,
  "join-fields": joinFieldAccesses,
  "short-lanes": shortenLanes,
  "widen-indices": () => {},
  "narrow-products": markNarrowProducts,
  // `privatise` may yet need the scratch memory.
  "dead-code": ({ body, scratch }) => removeDeadInstructions(body, [scratch]),
  "reuse-values": ({ body }) => reuseValues(body),
  rematerialise,
  privatise,
  "interleave-warps": interleaveWarps,
};

const isStore = ({ kind }: Statement): boolean => kind === "store";

/** For a kernel that runs in order, whose `elements` loops the passes on plain loops have not seen yet. */
function withPlainLoops(program: Program, context: PassContext): { body: Body; hasCells: boolean } | undefined {
  const turn = asOneTurn(program);
  if (!turn) return undefined;
  const { facts, schedule } = context;
  const mayPromote = !facts.aliased && !schedule.skip.includes("promote-cells");
  const body = mayPromote ? promoteCells({ ...program, body: turn }, false) : turn;
  return {
    body: schedule.skip.includes("find-sums") ? body : markLongSums({ ...program, body }),
    // In scalar code a guarded store is a branch that is mostly foreseen, and its variable a choice that must be waited for.
    hasCells: body !== turn && someStatement(turn, (one) => one.kind === "loop" && one.body.some(isStore)),
  };
}

function withNestPlanned(
  program: Program,
  machine: Machine,
  context: PassContext,
): { optimised: Program; nest?: Nest } {
  const { facts, schedule, observe } = context;
  const isWanted = schedule.vectors !== "never" && !schedule.skip.includes(PLAN_NESTS.name);
  const mayPlan = isWanted && countStatements(program.body) <= schedule.mostDoubledStatements;
  const plain = mayPlan && !facts.sweep && program.isInOrder ? withPlainLoops(program, context) : undefined;
  const asSweep = (): Body | undefined => (program.isInOrder ? plain?.body : asLoopOverThreads(program));
  const loops = mayPlan ? (facts.sweep ? program.body : asSweep()) : undefined;
  // Branches that have lost their checks may yet become selects.
  const found = loops && planNest({ ...program, body: simplified(loops, context) }, facts, machine, schedule);
  const nest = facts.sweep || found?.tilings.length ? found : undefined;
  const planned = { ...program, body: nest?.body ?? (plain?.hasCells ? plain.body : program.body) };
  observe?.(PLAN_NESTS, planned);
  return { nest, optimised: runPasses([SUM_IN_WORDS], { "sum-in-words": sumInWords }, planned, context) };
}

type Vectorised = VectorProgram & Pick<Artifact, "rival">;

export function vectorise(
  source: Program,
  machine: Machine,
  context: PassContext,
  native?: NativeRewrites,
): Vectorised {
  const size = sizeOf(source, machine);
  if (size > MOST_STATEMENTS) {
    throw new DeviceError(
      "too-large",
      `Kernel ${source.name} has ${size} operations once its math functions are written out, and this device ` +
        `compiles at most ${MOST_STATEMENTS}. Call them in a loop, or split the kernel.`,
    );
  }
  const { facts, observe } = context;
  const common = { ...context, machine, hasFma: machine.hasFma, fast: source.math === "fast" };
  const { optimised, nest } = withNestPlanned(runPasses(PROCESSOR_IR, IR_REWRITES, source, common), machine, context);
  // Such loops would be the same in a copy for the interior, which would only double the time to compile.
  const isWrittenOnce = !nest && size > SMALL && isLedByData(optimised.body);
  const isWide = machine.registerBytes === 64;
  const { iteratingRegisters, registers } = context.schedule;
  const iterates =
    !nest && size <= 2 * SMALL && iteratingRegisters > registers && onlyIterates(optimised.body, machine);
  const schedule = {
    ...context.schedule,
    ...(isWrittenOnce && { mostDoubledStatements: 0 }),
    // A second register would only double the code, and so would an interior, as masks cost these machines nothing.
    ...(isWide && onlyScatters(optimised.body) && { registers: 1, mostDoubledStatements: 0 }),
    ...(iterates && { registers: iteratingRegisters, accumulators: iteratingRegisters }),
    ...(size <= 2 * SMALL && combinesEachTurn(optimised.body) && { registers: context.schedule.combiningRegisters }),
  };
  const sweep = facts.sweep === true || nest !== undefined;
  const tilings = nest?.tilings ?? [];
  const alignments = alignmentsOf(source.views, facts, machine.registerBytes);
  const large = new Set(source.views.filter((_, n) => machine.prefetching && facts.views[n].streams));
  // They are defined when the body starts, as scalar arguments are.
  const lowBits = [...alignments.values()].flatMap(({ address, pitches }) => [address, ...pitches]);
  const observeLowered: Observer = (pass, code) =>
    observe?.(pass, "scalars" in code ? { ...code, scalars: [...code.scalars, ...lowBits] } : code);

  function writtenOut(body: readonly Statement[]): readonly Statement[] {
    const isLeft = facts.sweep && !schedule.skip.includes("unroll") && hasInnerLoop(body) && escapesOf(body).size === 0;
    return isLeft && !hasMathFunctions(body) ? simplified(unrollShortLoops(body, schedule), context) : body;
  }

  function inLayout(layout: WarpLayout): VectorProgram {
    const plan = {
      ...common,
      tilings,
      // Tiles do not align their stores, and a line that is partly streamed is very slow.
      schedule: tilings.length > 0 ? { ...schedule, streamStores: false } : schedule,
      layout,
      alignments,
      large,
      sweep,
      writtenOut,
      before: countStatements(optimised.body),
    };
    const lowered = runPasses(PROCESSOR_LOWERING, LOWERINGS, optimised, { ...plan, observe: observeLowered });
    const translated = translate(lowered, facts, machine, plan);
    observe?.(VECTORISE, translated);
    return runVectorPasses(PROCESSOR_VECTORS, { ...VECTOR_REWRITES, ...native }, translated, context);
  }

  /** A kernel that would do little but gather and scatter, and cannot tell, may be faster a thread at a time. */
  function cheapest(): Vectorised {
    if (nest?.registers) {
      const { registers } = nest;
      return inLayout(
        possibleLayouts(optimised, sweep, machine, { ...schedule, registers, accumulators: registers })[0],
      );
    }
    // Before the prelude is written out, as its rare paths would blur what the kernel mostly does.
    const [full, narrow] = possibleLayouts(optimised, sweep, machine, schedule);
    if (!narrow || schedule.vectors === "always") return inLayout(full);
    if (schedule.vectors === "never") return inLayout(narrow);
    const vector = inLayout(full);
    const { cyclesPerThread, irregularShare, hasWandering, hasParting } = estimate(vector);
    const wideShare = size > MEDIUM ? LARGE_IRREGULAR_SHARE : WIDE_IRREGULAR_SHARE;
    const isTried = irregularShare >= (isWide && !hasWandering ? wideShare : schedule.leastIrregularShare);
    const scalar = isTried ? inLayout(narrow) : undefined;
    const best = scalar && estimate(scalar).cyclesPerThread < cyclesPerThread ? scalar : vector;
    const isNarrow = 8 * machine.registerBytes <= FEW_LANES * full.mainBits;
    const isInDoubt = irregularShare >= DOUBTFUL_IRREGULAR_SHARE || hasWandering || (hasParting && isNarrow);
    // A planned nest may regroup its sums, and a thread at a time has none.
    if (!isInDoubt || nest || full.width === 1 || size > LARGE || !ignoresLayout(optimised, sweep)) return best;
    return { ...best, rival: { ...context.schedule, vectors: best === vector ? "never" : "always" } };
  }

  const chosen = cheapest();
  observe?.(SELECT_WIDTH, chosen);
  return chosen;
}
