import type { AnyNode } from "acorn";
import { lexicalDeclarations } from "../syntax/declarations.ts";
import { newClosure } from "./calls.ts";
import type { Context } from "./context.ts";

/** Runs `build` in a scope that has what `node` declares. */
export function inScope(cx: Context, node: AnyNode, build: () => void): void {
  const { names, functions } = lexicalDeclarations(node);
  if (names.length === 0 && functions.length === 0) {
    build();
    return;
  }
  const scope = cx.enterScope();
  for (const { name, constant } of names) cx.declare(name, constant);
  for (const fn of functions) cx.variables.set(cx.declare(fn.id.name), newClosure(cx, fn));
  build();
  cx.variables.leave(scope);
  cx.scope = scope.parent;
}
