// The rules that can only be checked on the whole program.
import { SCALAR_SIZES } from "../../core/element-types.ts";
import { type Site, textOf } from "../../core/source.ts";
import { analyseUniformity } from "../../ir/analysis/uniformity.ts";
import type { Distribute, Memory, Statement } from "../../ir/nodes.ts";
import { forEachStatement } from "../../ir/walk.ts";
import type { Context } from "./context.ts";
import { suspectBranches } from "./mergeable-arms.ts";

export const MAX_LOCAL_BYTES = 64 * 1024;

export const tooMuchLocal = (bytes: number): string =>
  `Its local arrays take ${bytes} bytes, and the limit is ${MAX_LOCAL_BYTES} (64 KiB). Pass a view for scratch space.`;

function checkLocalSize(cx: Context, statements: readonly Statement[]): void {
  let bytes = 0;
  const counted = new Set<Memory>();
  for (const statement of statements) {
    if (statement.kind !== "clear" || counted.has(statement.memory)) continue;
    counted.add(statement.memory);
    const { shape, element } = statement.memory;
    bytes += shape.reduce((size, extent) => size * extent, SCALAR_SIZES[element] as number);
    if (bytes > MAX_LOCAL_BYTES) throw cx.error("local-too-large", tooMuchLocal(bytes), [statement.site]);
  }
}

function divergentBarrier(cause: Site, loops: readonly Distribute[]): string {
  const text = textOf(cause);
  const reach = "Every thread of a block must reach a barrier, but";
  if (loops.some(({ site }) => site === cause)) {
    return (
      `${reach} ${text} gives threads different numbers of turns. Share out whole tiles instead:\n` +
      "  for (const tile of acc.tiles(count)) { for (const i of acc.tileElements(size)) { ... } acc.syncBlock(); }"
    );
  }
  return (
    `${reach} the condition ${text} may differ between them. Keep the barrier out of the branch, and guard the ` +
    "work around it instead of leaving early:\n  if (active) { ... }\n  acc.syncBlock();\n  if (active) { ... }"
  );
}

function checkNesting(cx: Context, outer: Distribute): void {
  forEachStatement(outer.body, (inner) => {
    if (inner.kind !== "distribute" || (outer.over === "tiles" && inner.over === "tileElements")) return;
    throw cx.error(
      "nested-distribution",
      `acc.${inner.over}() cannot stand inside acc.${outer.over}(): both would share out the same threads, and most ` +
        "indices would be left out. Use one loop over a shape, as in for (const [y, x] of acc.elements([h, w])).",
      [inner.site],
    );
  });
}

export function checkRules(cx: Context, body: readonly Statement[]): void {
  const notable: Statement[] = [];
  forEachStatement(body, (statement) => {
    if (["barrier", "distribute", "clear"].includes(statement.kind)) notable.push(statement);
  });
  checkLocalSize(cx, notable);
  const loops = notable.filter((statement) => statement.kind === "distribute");
  const barriers = notable.filter((statement) => statement.kind === "barrier");
  const suspects = suspectBranches(cx);
  if (loops.length + barriers.length + suspects.length === 0) return;

  // A loop that nothing encloses has its bounds from before it, which is mostly a small part of the kernel.
  const places = loops.map((loop) => body.indexOf(loop));
  const needsAll = barriers.length + suspects.length > 0 || places.includes(-1);
  const { varies, divergenceAt } = analyseUniformity({ body: needsAll ? body : body.slice(0, Math.max(...places)) });
  for (const loop of loops) {
    checkNesting(cx, loop);
    if (![...loop.begin, ...loop.end].some(varies)) continue;
    throw cx.error(
      "varying-range",
      `The threads that share acc.${loop.over}() must all give it the same range, but this one may differ between ` +
        "them. Use a plain for loop for a range of a thread's own.",
      [loop.site],
    );
  }
  for (const barrier of barriers) {
    const cause = divergenceAt(barrier);
    if (cause) throw cx.error("divergent-barrier", divergentBarrier(cause, loops), [barrier.site, cause]);
  }
  const suspect = suspects.find(({ condition }) => varies(condition));
  if (suspect) {
    throw cx.error(
      "mergeable-warp-call",
      "Every arm of this branch ends in the same warp call. A minifier would merge the calls into one, with other " +
        "lanes active. Make one call after the branch, or end the arms differently if each needs its own.",
      [suspect.site],
    );
  }
}
