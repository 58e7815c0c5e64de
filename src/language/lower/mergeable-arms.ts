/**
 * A minifier turns `c ? warp.any(a) : warp.any(b)` into `warp.any(c ? a : b)`, in which other lanes are active. Once
 * that has happened nothing shows it, so such a branch is refused while it can still be seen.
 */
import type { AnyNode, ConditionalExpression, IfStatement, SwitchStatement } from "acorn";
import type { Site } from "../../core/source.ts";
import type { Operand } from "../../ir/nodes.ts";
import type { Span } from "../syntax/parse.ts";
import type { Context, Frame } from "./context.ts";

interface Watch {
  /** For each inlined call, the warp operations in its text so far, and the calls there that have led to one. */
  readonly calls: WeakMap<Frame, Span[]>;
  readonly suspects: { readonly condition: Operand; readonly site: Site }[];
}

const watch = (): Watch => ({ calls: new WeakMap(), suspects: [] });

export function noteWarpCall(cx: Context): void {
  const { calls } = cx.once(watch);
  let span = cx.node;
  for (let frame: Frame | undefined = cx.frame; frame; frame = frame.caller) {
    // If it had one before, its callers know.
    if (calls.get(frame)?.push(span)) return;
    calls.set(frame, [span]);
    span = frame.calledAt;
  }
}

/** The branches that are errors if their condition varies. */
export const suspectBranches = (cx: Context): Watch["suspects"] => cx.once(watch).suspects;

const lastBeforeBreak = (statements: readonly AnyNode[]): AnyNode | undefined =>
  statements.findLast(({ type }) => type !== "BreakStatement" && type !== "EmptyStatement");

/** What each path through the node does last. An empty path gives `undefined`. */
function endings(node: AnyNode | null | undefined): (AnyNode | undefined)[] {
  switch (node?.type) {
    case "IfStatement":
    case "ConditionalExpression":
      return [...endings(node.consequent), ...endings(node.alternate)];
    case "SwitchStatement": {
      const arms = node.cases.filter(({ consequent }, n) => consequent.length > 0 || n === node.cases.length - 1);
      return [...arms.flatMap(endings), ...(node.cases.every(({ test }) => test) ? [undefined] : [])];
    }
    case "SwitchCase":
      return endings(lastBeforeBreak(node.consequent));
    case "BlockStatement":
      return endings(lastBeforeBreak(node.body));
    case "ExpressionStatement":
      return endings(node.expression);
    case "ReturnStatement":
      return endings(node.argument);
    case "SequenceExpression":
      return endings(node.expressions.at(-1));
    case "AssignmentExpression":
      return node.right.type === "ConditionalExpression" || node.right.type === "CallExpression"
        ? endings(node.right)
        : [node];
    default:
      return [node ?? undefined];
  }
}

function canMerge(text: string, ends: readonly AnyNode[]): boolean {
  const textOf = ({ start, end }: Span): string => text.slice(start, end).replace(/\s+/g, "");
  const [first] = ends;
  return ends.every((end) => {
    if (end.type !== "CallExpression" || first.type !== "CallExpression") return textOf(end) === textOf(first);
    if (textOf(end.callee) !== textOf(first.callee) || end.arguments.length !== first.arguments.length) return false;
    return end.arguments.filter((argument, n) => textOf(argument) !== textOf(first.arguments[n])).length <= 1;
  });
}

/** Runs `build`, which compiles the arms of `node`, and notes whether they all end in the same warp call. */
export function watchWarpCalls<T>(
  cx: Context,
  node: IfStatement | ConditionalExpression | SwitchStatement,
  condition: Operand,
  build: () => T,
): T {
  const { calls, suspects } = cx.once(watch);
  const { frame } = cx;
  const before = calls.get(frame)?.length ?? 0;
  try {
    return build();
  } finally {
    const spans = calls.get(frame)?.slice(before);
    if (spans?.length && !frame.definition.internal) {
      const ends = endings(node);
      const isWarpCall = (end: AnyNode | undefined): end is AnyNode =>
        spans.some((span) =>
          end?.type === "CallExpression" ? span === end : end && span.start >= end.start && span.end <= end.end,
        );
      const { source } = frame.definition;
      if (ends.every(isWarpCall) && canMerge(source.text, ends)) {
        const { start, end } = node.type === "SwitchStatement" ? node.discriminant : node.test;
        suspects.push({ condition, site: { source, start, end } });
      }
    }
  }
}
