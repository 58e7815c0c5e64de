// Calls, all of which are inlined.

import { functionNames } from "../syntax/declarations.ts";
import type { FunctionNode } from "../syntax/parse.ts";
import { MAX_NESTING } from "../syntax/parse.ts";
import type { Context, Frame } from "./context.ts";
import { dispatch, withJoin } from "./flow.ts";
import { Held, newArray } from "./objects.ts";
import { bind } from "./patterns.ts";
import { type Closure, describe, type Scope, type Settings, UNDEFINED, type Value } from "./values.ts";

/** The name under which a scope holds `this`. No variable can have it. */
export const THIS = "this";

// What these cost in time, counted in expressions.
const STEPS_PER_CALL = 4;
const STEPS_PER_CLOSURE = 8;

export function newClosure(cx: Context, node: FunctionNode): Closure {
  const { scope, frame } = cx;
  cx.spend(STEPS_PER_CLOSURE);
  for (let outer = scope; outer && !outer.captured; outer = outer.parent) outer.captured = true;
  return { kind: "closure", node, definition: frame.definition, birth: cx.clock++, scope, settings: frame.settings };
}

function functionsIn(value: Value): Value[] {
  if (value.kind === "closure") return [value];
  return value.kind === "aggregate" ? value.items.filter((item) => item.kind === "closure") : [];
}

/** A function may be active twice, as in `apply(() => apply(g))`, if the functions that it was given differ. */
function isRecursive(cx: Context, closure: Closure, values: readonly Value[]): boolean {
  for (let frame: Frame | undefined = cx.frame; frame; frame = frame.caller) {
    if (frame.closure !== closure) continue;
    const [before, now] = [frame.values.flatMap(functionsIn), values.flatMap(functionsIn)];
    if (before.length === now.length && before.every((one, n) => one === now[n])) return true;
  }
  return false;
}

function settingsFor(cx: Context, { settings, definition }: Closure): Settings {
  if (settings) return settings;
  const { float, checks, math, warpSize } = definition.options;
  if (warpSize !== undefined && warpSize !== cx.machine.warpSize) {
    cx.fail("bad-option", `${definition.source.name} asks for warpSize: ${warpSize}. Give the kernel that option too.`);
  }
  // A program has one mode, and the strictest that any of its functions asks for keeps every promise.
  if (math === "exact" || (math === "default" && cx.math === "fast")) cx.math = math;
  const outer = cx.frame.settings;
  return float || checks !== undefined ? { float: float ?? outer.float, checks: checks ?? outer.checks } : outer;
}

function bindParameters(cx: Context, closure: Closure, values: readonly Value[], self: Value): void {
  const { node } = closure;
  const { parameters, variables } = functionNames(node);
  if (node.type !== "ArrowFunctionExpression") {
    cx.variables.set(cx.declare(THIS), self);
    // A declaration's name is in the scope around it, unless the function came through `uses`.
    const isOwnName = node.type === "FunctionExpression" || !closure.scope;
    if (node.id && isOwnName) cx.variables.set(cx.declare(node.id.name, true), closure);
  }
  for (const name of parameters) cx.declare(name);
  // The default of one parameter may write to an object that is passed for a later one.
  const held = node.params.some(({ type }) => type !== "Identifier") ? new Held(cx) : undefined;
  if (held) for (const value of values) held.add(value);
  for (const [n, parameter] of node.params.entries()) {
    const at = (place: number): Value => (held ? held.at(place) : values[place]) ?? UNDEFINED;
    if (parameter.type !== "RestElement") bind(cx, parameter, at(n), true);
    else {
      const rest = values.slice(n).map((_, k) => at(n + k));
      bind(cx, parameter.argument, newArray(cx, rest), true);
    }
  }
  held?.release();
  for (const name of variables) if (!parameters.includes(name)) cx.variables.set(cx.declare(name), UNDEFINED);
}

function inline(cx: Context, closure: Closure, values: readonly Value[], self: Value): Value {
  const { frame: caller, scope: outer, node: calledAt } = cx;
  if (isRecursive(cx, closure, values)) {
    cx.fail("recursion", "This call is recursive, but a kernel has no stack. Write it as a loop.");
  }
  if (caller.depth > MAX_NESTING) {
    cx.fail("too-deep", `Calls are nested more than ${MAX_NESTING} deep. If that is recursion, write it as a loop.`);
  }
  cx.spend(STEPS_PER_CALL);
  const { definition, node } = closure;
  const settings = settingsFor(cx, closure);
  const depth = caller.depth + 1;
  const frame: Frame = {
    caller,
    calledAt,
    depth,
    definition,
    closure,
    values,
    settings,
    targets: [],
    turn: caller.turn,
  };
  const scope: Scope = { parent: closure.scope, cells: new Map(), captured: false };
  cx.frame = frame;
  cx.scope = scope;
  cx.node = node;
  try {
    return withJoin(
      cx,
      "return",
      (join) => {
        frame.returns = join;
        bindParameters(cx, closure, values, self);
        if (node.body.type !== "BlockStatement") return cx.evaluate(node.body);
        return cx.execute(node.body) ? UNDEFINED : undefined;
      },
      scope,
    );
  } finally {
    cx.frame = caller;
    cx.scope = outer;
    cx.node = calledAt;
  }
}

export function call(cx: Context, callee: Value, values: readonly Value[], self: Value = UNDEFINED): Value {
  if (callee.kind === "closure") return inline(cx, callee, values, self);
  if (callee.kind === "builtin" && callee.call) return callee.call(values, self);
  if (callee.kind === "choice") return dispatch(cx, callee, (option) => call(cx, option, values, self));
  return cx.fail("not-a-function", `This is ${describe(callee)}, which cannot be called.`);
}
