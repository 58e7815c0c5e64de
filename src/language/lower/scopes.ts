import type { AnyNode } from "acorn";
import { lexicalDeclarations } from "../syntax/declarations.ts";
import { newClosure } from "./calls.ts";
import type { Context } from "./context.ts";
import type { Scope, Value } from "./values.ts";

/** Runs `build` in a scope that has what `node` declares. */
export function inScope<T>(cx: Context, node: AnyNode, build: () => T): T {
  const { names, functions } = lexicalDeclarations(node);
  if (names.length === 0 && functions.length === 0) return build();
  const scope = cx.enterScope();
  for (const { name, constant } of names) cx.declare(name, constant);
  for (const fn of functions) cx.variables.set(cx.declare(fn.id.name), newClosure(cx, fn));
  const result = build();
  cx.variables.leave(scope);
  cx.scope = scope.parent;
  return result;
}

/** Goes on with copies of the current scope's variables: a function made in the head of a loop keeps the first ones. */
export function detachFromClosures(cx: Context): void {
  const { captured, parent, cells } = cx.scope as Scope;
  if (!captured) return;
  cx.scope = { parent, cells: new Map(), captured };
  for (const { name, value } of cells.values()) cx.variables.set(cx.declare(name), value as Value);
}
