/**
 * Images and lists of short vectors end in a dimension of a few channels, which is too short to spread over lanes.
 *
 *     for y, x, c of elements(h, w, 3) { f(y, x, c) }
 *     =>  for y, x of elements(h, w) { f(y, x, 0); f(y, x, 1); f(y, x, 2) }
 */
import { turnOf } from "../../../ir/analysis/loops.ts";
import { Builder } from "../../../ir/builder.ts";
import type { Distribute, Program, Statement, Variable } from "../../../ir/nodes.ts";
import { inline, instantiate, rewrite } from "../../../ir/rewrite.ts";
import { constant, sameOperand, variable } from "../../../ir/types.ts";
import { countStatements, fallsThrough, forEachStatement, someStatement } from "../../../ir/walk.ts";
import { type LaunchFacts, MOST_CHANNELS } from "../../facts.ts";

/** Of a turn that is written out for each channel of a flat index. */
const MOST_SPLIT_STATEMENTS = 100;

/** Where the two last pitches are known, so is the last extent. */
export function withChannelCounts({ views, body }: Program, facts: LaunchFacts): readonly Statement[] {
  const known = views.flatMap(({ extents }, n): [Variable, number][] => {
    const [outer, inner] = [facts.views[n].pitches.at(-2), facts.views[n].pitches.at(-1)];
    return outer && inner ? [[extents[extents.length - 1], outer / inner]] : [];
  });
  if (known.length === 0) return body;
  const parameters = known.map(([extent]) => extent);
  return instantiate(
    { parameters, body, results: [] },
    known.map(([, count]) => constant("i32", count)),
  ).body;
}

function channelsOf({ begin, end, body }: Distribute): number[] | undefined {
  const [first, last] = [begin.at(-1), end.at(-1)];
  if (begin.length < 2 || first?.kind !== "constant" || last?.kind !== "constant" || !fallsThrough(body))
    return undefined;
  const length = Math.max(0, Number(last.value) - Number(first.value));
  return length <= MOST_CHANNELS ? Array.from({ length }, (_, n) => Number(first.value) + n) : undefined;
}

/** An operation that takes a flat index to its pixel, or else to its channel. */
interface Split {
  /** Of the channels. */
  readonly count: number;
  readonly isPixel: boolean;
}

function splitBy(one: Statement, index: Variable): Split | undefined {
  if (one.kind !== "compute" || one.operands[0] !== index || one.operands[1]?.kind !== "constant") return undefined;
  const by = Number(one.operands[1].value);
  const count = { div: by, rem: by, shr: 2 ** by, and: by & (by + 1) ? 0 : by + 1 }[one.operation as string] ?? 0;
  return count >= 2 && count <= MOST_CHANNELS
    ? { count, isPixel: one.operation === "div" || one.operation === "shr" }
    : undefined;
}

/** `for i of elements(n) { f(i / 3, i % 3) }` goes by pixels, if they are all whole. */
function byPixels(build: Builder, loop: Distribute): [] | undefined {
  const {
    indices: [index],
    begin,
    end,
    body,
  } = loop;
  const splits: Split[] = [];
  forEachStatement(body, (one) => {
    const split = splitBy(one, index);
    if (split) splits.push(split);
  });
  const count = splits.find(({ isPixel }) => isPixel)?.count;
  const hasChannel = splits.some((one) => one.count === count && !one.isPixel);
  const isFlat = begin.length === 1 && sameOperand(begin[0], constant("i32", 0));
  if (!count || !hasChannel || !isFlat || !fallsThrough(body) || countStatements(body) > MOST_SPLIT_STATEMENTS)
    return undefined;
  const [pixel, inner] = [variable("i32", "pixel"), new Builder(loop.site)];
  for (let channel = 0; channel < count; channel++) {
    const own = rewrite(body, (one) => {
      const split = splitBy(one, index);
      return split?.count === count ? [split.isPixel ? pixel : constant("i32", channel)] : undefined;
    });
    const at = inner.compute("add", inner.compute("mul", pixel, count), channel);
    inline(inner, { parameters: [index], body: own, results: [] }, [at]);
  }
  const whole = { ...loop, indices: [pixel], end: [build.compute("div", end[0], count)], body: inner.statements };
  const condition = build.compute("eq", build.compute("rem", end[0], count), 0);
  build.add([{ kind: "if", site: loop.site, condition, expected: true, whenTrue: [whole], whenFalse: [loop] }]);
  return [];
}

/** In a sweep, lets each lane take all the channels of one pixel. */
export function keepChannelsInLanes(body: readonly Statement[]): readonly Statement[] {
  let loops = 0;
  forEachStatement(body, ({ kind }) => kind === "distribute" && loops++);
  if (loops === 1)
    body = rewrite(body, (loop, build) => (loop.kind === "distribute" ? byPixels(build, loop) : undefined));
  // Boxes that turn out equal must be shared out equally, so it is all the loops or none.
  if (someStatement(body, (loop) => loop.kind === "distribute" && !channelsOf(loop))) return body;
  return rewrite(body, (loop, build) => {
    const channels = loop.kind === "distribute" ? channelsOf(loop) : undefined;
    if (loop.kind !== "distribute" || !channels) return undefined;
    const [indices, begin, end] = [loop.indices.slice(0, -1), loop.begin.slice(0, -1), loop.end.slice(0, -1)];
    const inner = new Builder(loop.site);
    for (const channel of channels) inline(inner, turnOf(loop), [...indices, constant("i32", channel)]);
    build.add([{ ...loop, indices, begin, end, body: inner.statements }]);
    return [];
  });
}
