/**
 * Loop fission: a turn that goes along a row for some views, and down a column for another, becomes two loops. Each
 * can then give its lanes to the index that suits it.
 *
 *     for i of elements(n) { for (k < n) { p[i] += a[i][k]; q[i] += a[k][i] } }
 *       =>   for i of elements(n) for (k < n) p[i] += a[i][k];   for i of elements(n) for (k < n) q[i] += a[k][i]
 */
import { hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { containsEffect, Effect, hasOnly } from "../../../ir/effects.ts";
import type { Distribute, Label, Memory, Program, Statement } from "../../../ir/nodes.ts";
import { removeDeadCode } from "../../../ir/passes/dead-code.ts";
import { instantiate, rewrite } from "../../../ir/rewrite.ts";
import { escapesOf, isWritten, memoriesOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { CLEAR_GAIN, NestCosts } from "./costs.ts";

/** Each view is tried by itself. */
const MOST_WRITTEN = 4;

/** The blocks that do nothing but check indices. */
const idleIn = (turn: readonly Statement[]): Label[] =>
  turn.flatMap((one) => {
    const isIdle = one.kind === "block" && one.results.length === 0 && !containsEffect([one], Effect.writes);
    return isIdle ? one.label : [];
  });

/** The turn for this view alone, and for the others, unless one reads what the other writes. One of them makes each check. */
function halvesOf({ body }: Distribute, view: Memory, written: readonly Memory[]): Statement[][] | undefined {
  const [own, rest] = [true, false].map((isOwn) =>
    removeDeadCode(
      rewrite(body, (one) => (one.kind === "store" && (one.place.memory === view) !== isOwn ? [] : undefined)),
    ),
  );
  const [idle, idleInRest] = [own, rest].map(idleIn);
  const without = (turn: Statement[], labels: readonly Label[]): Statement[] =>
    removeDeadCode(turn.filter((one) => one.kind !== "block" || !labels.includes(one.label)));
  const halves = [
    without(own, idle),
    without(
      rest,
      idleInRest.filter((label) => !idle.includes(label)),
    ),
  ];
  const [first, second] = halves.map(memoriesOf);
  return written.some((one) => first.includes(one) && second.includes(one)) ? undefined : halves;
}

/** For a sweep on views that do not overlap, before any check has been dropped for the sake of another. */
export function splitLoops(program: Program, facts: LaunchFacts): readonly Statement[] {
  const at = program.body.findIndex(({ kind }) => kind === "distribute");
  const loop = program.body[at];
  if (loop?.kind !== "distribute" || loop.carried.length > 0 || loop.indices.length === 0) return program.body;
  const written = memoriesOf(loop.body).filter((memory) => isWritten(loop.body, memory));
  const plain = Effect.reads | Effect.writes | Effect.faults | Effect.branches | Effect.repeats;
  const suits =
    written.length > 1 &&
    written.length <= MOST_WRITTEN &&
    written.every(({ space }) => space === "argument") &&
    hasInnerLoop(loop.body) &&
    escapesOf(loop.body).size === 0 &&
    !someStatement(loop.body, (one) => !hasOnly(one, plain));
  if (!suits) return program.body;

  function costOf(body: readonly Statement[]): number {
    const costs = new NestCosts({ ...program, body: program.body.with(at, { ...(loop as Distribute), body }) }, facts);
    const inLanes = (loop as Distribute).indices.map((index) => costs.inLanes(body, index));
    return Math.min(costs.inScalars(body, true).cost, ...inLanes);
  }
  const whole = costOf(loop.body);
  for (const view of written) {
    const halves = halvesOf(loop, view, written);
    if (!halves || costOf(halves[0]) + costOf(halves[1]) >= CLEAR_GAIN * whole) continue;
    const loops = halves.flatMap(
      (body) => instantiate({ parameters: [], body: [{ ...loop, body }], results: [] }, []).body,
    );
    return program.body.toSpliced(at, 1, ...loops);
  }
  return program.body;
}
