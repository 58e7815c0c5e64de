// Calls, all of which are inlined.

import { functionNames, usesArguments } from "../syntax/declarations.ts";
import { MAX_NESTING } from "../syntax/parse.ts";
import type { Context, Frame } from "./context.ts";
import { dispatch, withJoin } from "./flow.ts";
import { newArray } from "./objects.ts";
import { bind } from "./patterns.ts";
import { CALL_PARENT, HOME, THIS } from "./scopes.ts";
import { type Closure, describe, type Scope, type Settings, UNDEFINED, type Value } from "./values.ts";

/** What one costs in time, counted in expressions. */
const STEPS_PER_CALL = 4;

/** Recursion is inlined like any call, so constants must bring it to an end within this many levels. */
const DEEPEST_RECURSION = 32;

function levelsOf(cx: Context, closure: Closure): number {
  let levels = 0;
  for (let frame: Frame | undefined = cx.frame; frame; frame = frame.caller) if (frame.closure === closure) levels++;
  return levels;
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
    if (closure.home) cx.variables.set(cx.declare(HOME), closure.home);
    if (closure.callParent) cx.variables.set(cx.declare(CALL_PARENT), closure.callParent);
    if (usesArguments(node)) cx.variables.set(cx.declare("arguments"), newArray(cx, values));
    // A declaration's name is in the scope around it, unless the function came through `uses`.
    const isOwnName = node.type === "FunctionExpression" || !closure.scope;
    if (node.id && isOwnName) cx.variables.set(cx.declare(node.id.name, true), closure);
  }
  for (const name of parameters) cx.declare(name);
  for (const [n, parameter] of node.params.entries()) {
    if (parameter.type === "RestElement") bind(cx, parameter.argument, newArray(cx, values.slice(n)), true);
    else bind(cx, parameter, values[n] ?? UNDEFINED, true);
  }
  for (const name of variables) if (!parameters.includes(name)) cx.variables.set(cx.declare(name), UNDEFINED);
}

function inline(cx: Context, closure: Closure, values: readonly Value[], self: Value): Value {
  const { frame: caller, scope: outer, node: calledAt } = cx;
  if (levelsOf(cx, closure) > DEEPEST_RECURSION) {
    cx.fail(
      "recursion",
      `This call is recursive, and no constant ends it within ${DEEPEST_RECURSION} levels. A kernel has no call ` +
        "stack: write it as a loop, or count the levels from a literal, as in if (depth === 4) return.",
    );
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
  const advice =
    callee.kind === "class" || (callee.kind === "builtin" && callee.construct) ? " Write new before it." : "";
  return cx.fail("not-a-function", `This is ${describe(callee)}, which cannot be called.${advice}`);
}
