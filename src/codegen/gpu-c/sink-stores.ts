/**
 * Moves stores to shared memory down, past what cannot tell. A store waits for its value, and the GPU's compiler moves
 * no later load across a branch to start it sooner, so the loads that fill a block's tiles would wait in turn.
 *
 *     a = p ? load x[i] : 0; store s[t] a; b = q ? load y[j] : 0; store r[t] b; barrier
 *     =>   a = p ? load x[i] : 0; b = q ? load y[j] : 0; store s[t] a; store r[t] b; barrier
 *
 * A thread that faults on the way leaves its stores out. Its block ends at the next barrier, before any could be read.
 */
import { Effect, hasEffect } from "../../ir/effects.ts";
import type { Statement } from "../../ir/nodes.ts";
import { mapBodies } from "../../ir/rewrite.ts";
import { escapesOf, someStatement } from "../../ir/walk.ts";

/** Each keeps a value and an address in registers. */
const MOST_DELAYED = 8;

const isShared = (one: Statement): boolean => "place" in one && one.place.memory.space === "shared";

const stopsStores = (one: Statement): boolean =>
  isShared(one) || hasEffect(one, Effect.synchronises | Effect.meetsWarp | Effect.repeats);

export function sinkSharedStores(body: readonly Statement[]): Statement[] {
  const ordered: Statement[] = [];
  const delayed: Statement[] = [];
  for (const statement of body) {
    if (statement.kind === "store" && isShared(statement)) {
      if (delayed.length === MOST_DELAYED) ordered.push(...delayed.splice(0));
      delayed.push(statement);
      continue;
    }
    if (delayed.length > 0 && (someStatement([statement], stopsStores) || escapesOf([statement]).size > 0)) {
      ordered.push(...delayed.splice(0));
    }
    ordered.push(mapBodies(statement, sinkSharedStores));
  }
  return [...ordered, ...delayed];
}
