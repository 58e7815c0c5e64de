/**
 * A kernel that finds its element by `globalIdx` is a loop over its threads, if they never meet. As that, it can be
 * planned like any other nest. The loop has the grid's blocks along x, so a sweep of it needs no other launch.
 *
 *     f(blockIdx.x, threadIdx.x)   =>   for block, thread of elements(gridDim.x, blockDim.x) { f(block, thread) }
 */
import { hasInnerLoop, turnOf } from "../../../ir/analysis/loops.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasEffect } from "../../../ir/effects.ts";
import type { Operand, Program, Statement } from "../../../ir/nodes.ts";
import { inline, rewrite } from "../../../ir/rewrite.ts";
import { constant, variable } from "../../../ir/types.ts";
import { fallsThrough, someStatement } from "../../../ir/walk.ts";

const mayMeetOthers = (one: Statement): boolean =>
  one.kind === "distribute" ||
  hasEffect(one, Effect.synchronises | Effect.seesWarps) ||
  (one.kind !== "position" && hasEffect(one, Effect.seesGrid));

export function asLoopOverThreads({ body, blockDim }: Program): Statement[] | undefined {
  if (!hasInnerLoop(body) || someStatement(body, mayMeetOthers)) return undefined;
  const [{ site }, zero] = [body[0], constant("i32", 0)];
  const build = new Builder(site);
  const block = variable("i32", "block");
  const threads = blockDim.map((extent) => (extent > 1 ? variable("i32", "thread") : undefined));
  const turn = rewrite(body, (one) => {
    if (one.kind !== "position") return undefined;
    if (one.of === "threadIdx") return [threads[one.axis] ?? zero];
    return [one.of === "blockIdx" && one.axis === 0 ? block : build.position(one.of, one.axis)];
  });
  const indices = [block, ...threads.toReversed().filter((index) => index !== undefined)];
  const extents = blockDim.toReversed().flatMap((extent) => (extent > 1 ? [constant("i32", extent)] : []));
  const [begin, end] = [indices.map(() => zero), [build.position("gridDim"), ...extents]];
  build.add([
    { kind: "distribute", site, over: "elements", indices, begin, end, carried: [], results: [], body: turn },
  ]);
  return build.statements;
}

/**
 * A kernel that runs in order is the one turn of a loop, in which its own loops are plain ones. The lanes can then take
 * the turns of those, where that changes nothing. Its long sums must be marked anew.
 */
export function asOneTurn({ body }: Program): Statement[] | undefined {
  const isOdd = (one: Statement): boolean => one.kind === "distribute" && !fallsThrough(one.body);
  if (!hasInnerLoop(body) || someStatement(body, isOdd)) return undefined;
  const turn = rewrite(body, (loop, build) => {
    if (loop.kind !== "distribute") return undefined;
    const nest = (indices: readonly Operand[], held: readonly Operand[]): readonly Operand[] => {
      const axis = indices.length;
      if (axis === loop.indices.length) return inline(build, turnOf(loop), [...indices, ...held]);
      return build.count(loop.begin[axis], loop.end[axis], held, (index, current) =>
        nest([...indices, index], current),
      );
    };
    const initial = loop.carried.map((one) => one.initial);
    return nest([], initial);
  });
  const once = { indices: [variable("i32")], begin: [constant("i32", 0)], end: [constant("i32", 1)] };
  return [{ kind: "distribute", site: body[0].site, over: "elements", ...once, carried: [], results: [], body: turn }];
}
