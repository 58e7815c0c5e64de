// The passes that turn a program into what the writer prints.
import type { Builder } from "../../ir/builder.ts";
import type { ArgumentMemory, Memory, Operand, Program, Shuffle, Statement } from "../../ir/nodes.ts";
import { optimise } from "../../ir/passes/optimise.ts";
import { removeProvenChecks } from "../../ir/passes/prove-checks.ts";
import { simplify } from "../../ir/passes/simplify.ts";
import { rewrite } from "../../ir/rewrite.ts";
import { constant } from "../../ir/types.ts";
import { forEachStatement } from "../../ir/walk.ts";
import { lowerClears } from "../lower/clear.ts";
import { lowerShuffle } from "../lower/shuffle.ts";
import type { GpuFacts } from "./abi.ts";
import type { Dialect } from "./dialects.ts";
import { gatherChecks } from "./gather-checks.ts";
import { cover, shareOut } from "./lower-distribute.ts";
import { type Pack, planPacking } from "./packs.ts";

export interface Lowered {
  readonly body: readonly Statement[];
  readonly packs: ReadonlyMap<Memory, Pack>;
  readonly elementsPerThread: number;
  /** Results of `i32` arithmetic that cannot wrap. */
  readonly fitting: ReadonlySet<Operand>;
}

/** One that hardware which has these modes does just as the IR says. */
const isPlainShuffle = ({ mode, value, selector, width }: Shuffle): boolean =>
  mode !== "index" &&
  value.type !== "bool" &&
  selector.kind === "constant" &&
  width.kind === "constant" &&
  Number(selector.value) > 0 &&
  selector.value < width.value;

/** What is known when the program is compiled, and warp operations in warps of one lane. */
export function lowerPlace(
  statement: Statement,
  build: Builder,
  program: Program,
  dialect: Pick<Dialect, "shufflesBy">,
): Operand[] | undefined {
  if (statement.kind === "position") {
    const isLone =
      statement.of === "threadIdx"
        ? program.blockDim[statement.axis] === 1
        : statement.of === "lane" && program.warpSize === 1;
    return isLone ? [constant("i32", 0)] : undefined;
  }
  if (statement.kind === "shuffle") {
    return dialect.shufflesBy && isPlainShuffle(statement)
      ? undefined
      : [lowerShuffle(build, statement, program.warpSize)];
  }
  if (program.warpSize > 1) return undefined;
  if (statement.kind === "warpVote") return [build.cast("convert", statement.result.type, statement.predicate)];
  if (statement.kind === "warpCombine") return [statement.value];
  return statement.kind === "fence" && statement.scope === "warp" ? [] : undefined;
}

/** Asks the prover of bounds checks which results are valid indices of the longest array there could be. */
function findFitting(program: Program): Set<Operand> {
  const fitting = new Set<Operand>();
  const extent = constant("u32", 2 ** 31);
  const body = rewrite(program.body, (statement, build) => {
    if (statement.kind !== "compute" || statement.result.type !== "i32") return undefined;
    if (!["add", "sub", "mul"].includes(statement.operation)) return undefined;
    fitting.add(statement.result);
    build.add([statement]);
    // In a block of its own, so that nothing after it takes the check for granted.
    build.block([], () => build.add([{ kind: "checkIndex", site: statement.site, index: statement.result, extent }]));
    return [statement.result];
  });
  forEachStatement(removeProvenChecks({ ...program, body }), (statement) => {
    if (statement.kind === "checkIndex" && statement.extent === extent) fitting.delete(statement.index);
  });
  return fitting;
}

export function lower(source: Program, facts: GpuFacts, dialect: Dialect): Lowered {
  const options = { aliased: facts.aliased, hasFma: true };
  const program = optimise({ ...source, body: lowerClears(source.body) }, options);
  const factsOf = (view: ArgumentMemory) => facts.views[program.views.indexOf(view)];
  const packs = new Map<Memory, Pack>();
  let elementsPerThread = 1;

  let body = rewrite(simplify(program.body, options), (statement, build) => {
    if (statement.kind !== "distribute") return undefined;
    if (!facts.covers) return shareOut(build, statement, program.blockDim, facts.large);
    const packing = facts.aliased ? undefined : planPacking(statement, factsOf);
    elementsPerThread = packing?.count ?? 1;
    cover(build, statement, packing, packs);
    return [];
  });
  body = rewrite(body, (statement, build) => lowerPlace(statement, build, program, dialect));
  body = gatherChecks(simplify(body, options));
  const fitting = findFitting({ ...program, blockDim: facts.covers ? [1, 1, 1] : program.blockDim, body });
  return { body, packs, elementsPerThread, fitting };
}
