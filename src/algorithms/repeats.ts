// A loop calls an algorithm again and again on the same views. To check those and find the plan would cost it more than
// the launch does, so such a call goes straight to the plan of the earlier one.
import { sameShape } from "../core/shapes.ts";
import { isClosedText, textOfFunction } from "../language/compile.ts";
import type { Scalar } from "../language/scalars.ts";
import type { Uses } from "../runtime/contents.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import { Recent } from "../runtime/recent.ts";
import { isView, StridedView } from "../runtime/view.ts";
import { execute } from "./executor.ts";
import { isClosedWrapper } from "./functions.ts";
import { nextNonce, type Plan } from "./plan.ts";
import { isScalar } from "./sources.ts";
import { type Strategy, strategyFor } from "./strategy.ts";

/** All the arguments of a call but its queue, as the user gave them. */
export interface Invocation {
  readonly name: string;
  readonly fn?: unknown;
  /** It is compared by identity, or item by item if it is an array. */
  readonly option?: unknown;
  /** The scalars among them are in the order of the call's values. */
  readonly operands: readonly unknown[];
}

/** Gives what a plan is passed for another scalar in the same place, unless that might take another plan. */
export type Renewal = (scalar: Scalar) => Scalar | undefined;

/** One of a plan's values: from a scalar of the call, or one that follows from its views and functions. */
export type ValueSource = Renewal | Scalar;

export interface Planned {
  readonly strategy: Strategy;
  readonly plan: Plan;
  readonly uses: Uses;
  readonly sources: readonly ValueSource[];
}

interface Entry {
  readonly invocation: Invocation;
  /** That of its function, which names nothing outside itself. */
  readonly text: string | undefined;
  readonly planned: Planned;
}

const recents = new WeakMap<object, Recent<Entry>>();

const isDisposed = ({ storage }: StridedView): boolean => storage.isDisposed;

const isSameOption = (a: unknown, b: unknown): boolean =>
  a === b || (Array.isArray(a) && Array.isArray(b) && sameShape(a, b));

/** A loop may make its sub-views anew at each step. */
const isAlikeOperand = (a: unknown, b: unknown): boolean =>
  a === b || (isScalar(a) ? isScalar(b) : isView(a) && isView(b) && StridedView.areEqual(a, b));

function isAlike(a: Invocation, b: Invocation): boolean {
  if (a.name !== b.name || !isSameOption(a.option, b.option) || a.operands.length !== b.operands.length) return false;
  for (let n = 0; n < a.operands.length; n++) {
    if (!isAlikeOperand(a.operands[n], b.operands[n])) return false;
  }
  return true;
}

function valuesFor({ operands }: Invocation, sources: readonly ValueSource[]): Scalar[] | undefined {
  const values: Scalar[] = [nextNonce()];
  let place = 0;
  for (const source of sources) {
    while (typeof source === "function" && !isScalar(operands[place])) place++;
    const value = typeof source === "function" ? source(operands[place++] as Scalar) : source;
    if (value === undefined) return undefined;
    values.push(value);
  }
  return values;
}

/** Enqueues the call if it differs from a recent one only in its scalars, and tells whether it has. */
export function repeat(queue: unknown, invocation: Invocation): boolean {
  const recent = recents.get(queue as object);
  const { fn } = invocation;
  if (!recent) return false;
  for (const { invocation: earlier, text, planned } of recent.search()) {
    if (!isAlike(earlier, invocation) || planned.strategy !== strategyFor(queue as TaskQueue)) continue;
    if (fn !== earlier.fn && (typeof fn !== "function" || textOfFunction(fn) !== text)) continue;
    // The library's own views, such as the tables of fft, may have gone since.
    if (planned.uses.views.some(isDisposed)) continue;
    const values = valuesFor(invocation, planned.sources);
    if (!values) continue;
    recent.found();
    execute(queue as TaskQueue, planned.plan, planned.uses, values);
    return true;
  }
  return false;
}

export function noteForRepeats(queue: TaskQueue, invocation: Invocation, planned: Planned): void {
  const recent = recents.get(queue) ?? new Recent();
  recents.set(queue, recent);
  const { fn, operands } = invocation;
  if (!recent.isTrying || !operands.every((one) => isView(one) || isScalar(one))) return;
  const text = typeof fn === "function" && !isClosedWrapper(fn) ? textOfFunction(fn) : undefined;
  const renewals = planned.sources.filter((source) => typeof source === "function");
  if ((text !== undefined && !isClosedText(text)) || operands.filter(isScalar).length !== renewals.length) return;
  recent.add({ invocation, text, planned });
}
