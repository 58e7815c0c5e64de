// An iterator would cost more than most kernels do, so plain JavaScript gets the loops that one would write by hand.
import type { ForOfStatement } from "acorn";
import { ancestor } from "acorn-walk";
import type { Edit, Script } from "./program.ts";

/** Counting loops in place of the head of `for (const [y, x] of acc.elements(shape))`, or of its other forms. */
function countingLoops({ left, right, start, body }: ForOfStatement, code: string): Edit[] {
  if (left.type !== "VariableDeclaration" || right.type !== "CallExpression") return [];
  if (!/(^|\.)elements$/.test(code.slice(right.callee.start, right.callee.end))) return [];
  const { id } = left.declarations[0];
  const targets = id.type === "ArrayPattern" ? id.elements : [id];
  const names = targets.flatMap((target) => (target?.type === "Identifier" ? [target.name] : []));
  const limits = right.arguments.map((argument) => code.slice(argument.start, argument.end));
  if (names.length !== targets.length || limits.length === 0) return [];

  const [begin, end] = limits.length === 2 ? limits : [names.map(() => 0).join(), limits[0]];
  const listed = (suffix: string): string => names.map((name) => name + suffix).join();
  const bounds = `[${listed("$begin")}] = [].concat(${begin}), [${listed("$end")}] = [].concat(${end}), `;
  const heads = names.map(
    (name, axis) => `for (let ${axis === 0 ? bounds : ""}${name} = ${name}$begin; ${name} < ${name}$end; ${name}++) `,
  );
  return [{ start, end: body.start, text: heads.join("") }];
}

export function plainLoops({ code, tree }: Script): Edit[] {
  const edits: Edit[] = [];
  ancestor(tree, {
    ForOfStatement(node, _, ancestors) {
      // A label would come to name the outermost of the loops alone.
      if (ancestors.at(-2)?.type !== "LabeledStatement") edits.push(...countingLoops(node, code));
    },
  });
  return edits;
}
