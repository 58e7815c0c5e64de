import type {
  AnyNode,
  BreakStatement,
  ContinueStatement,
  Identifier,
  IfStatement,
  SwitchCase,
  SwitchStatement,
  ThrowStatement,
} from "acorn";
import { CompileError } from "../../core/errors.ts";
import type { Operand } from "../../ir/nodes.ts";
import type { ClassNode } from "../syntax/parse.ts";
import { constantText } from "./arithmetic.ts";
import { defineClass } from "./classes.ts";
import { compare } from "./comparisons.ts";
import { type Context, type Join, type Target, UNREACHABLE } from "./context.ts";
import { messageOf, truthy } from "./conversions.ts";
import { discard, test } from "./expressions.ts";
import { arrive, branch, branchStatements, dispatch, fault } from "./flow.ts";
import { forOf, plainLoop, withTarget } from "./loops.ts";
import { getMember } from "./members.ts";
import { watchWarpCalls } from "./mergeable-arms.ts";
import { FALSE, not, or, TRUE } from "./operands.ts";
import { bind } from "./patterns.ts";
import { inScope } from "./scopes.ts";
import { literal, typed, UNDEFINED, type Value } from "./values.ts";

const NO_LABELS: readonly string[] = [];
const STEPS_PER_STATEMENT = 0.25;

const executeAll = (cx: Context, nodes: readonly AnyNode[]): boolean => nodes.every((node) => execute(cx, node));

function ifStatement(cx: Context, node: IfStatement): boolean {
  const { consequent, alternate } = node;
  const condition = test(cx, node.test);
  return watchWarpCalls(cx, node, condition, () =>
    branchStatements(
      cx,
      condition,
      () => execute(cx, consequent),
      () => !alternate || execute(cx, alternate),
    ),
  );
}

/** The clauses stand one after another, each under a condition of its own, so that many of them do not nest. */
function clauses(cx: Context, { cases, discriminant }: SwitchStatement, subject: Value): true {
  const matches = (clause: SwitchCase, isSettled: Operand): Operand => {
    const compared = (): Value => {
      const value = cx.evaluate(clause.test as NonNullable<SwitchCase["test"]>);
      cx.node = discriminant;
      return compare(cx, "===", subject, value);
    };
    cx.node = discriminant;
    return truthy(
      cx,
      branch(cx, isSettled, () => typed(FALSE), compared),
    );
  };
  /** The outcomes of the tests after `default`, which must be known before it is entered. */
  const early = new Map<SwitchCase, Operand>();
  let fallsIn: Operand = FALSE;
  for (const [n, clause] of cases.entries()) {
    let enters: Operand;
    if (clause.test) enters = or(cx, fallsIn, early.get(clause) ?? matches(clause, fallsIn));
    else {
      let isLater: Operand = FALSE;
      for (const later of cases.slice(n + 1)) {
        early.set(later, matches(later, or(cx, fallsIn, isLater)));
        isLater = or(cx, isLater, early.get(later) as Operand);
      }
      enters = not(cx, isLater);
    }
    // With a `default`, whatever has not left before the last clause enters it.
    if (n === cases.length - 1 && early.size > 0) enters = TRUE;
    const run = (): Value => {
      if (!executeAll(cx, clause.consequent)) throw UNREACHABLE;
      return typed(TRUE);
    };
    cx.node = discriminant;
    fallsIn =
      clause.consequent.length === 0
        ? enters
        : truthy(
            cx,
            branch(cx, enters, run, () => typed(FALSE)),
          );
  }
  return true;
}

/** A message that a kernel cannot build, as with `JSON.stringify(shape)`, stays as it is written. */
function thrownBy(cx: Context, { argument }: ThrowStatement): Value {
  const rollBack = cx.checkpoint();
  try {
    return cx.evaluate(argument);
  } catch (error) {
    if (!(error instanceof CompileError) || error.code.startsWith("too-")) throw error;
    rollBack();
    return literal(cx.frame.definition.source.text.slice(argument.start, argument.end));
  }
}

/** It ends the launch with a `KernelError`, which has the message of what is thrown. */
function throwError(cx: Context, node: ThrowStatement): void {
  const thrown = thrownBy(cx, node);
  cx.node = node;
  dispatch(cx, thrown, (error) => {
    const text = error.kind === "aggregate" ? getMember(cx, error, literal("message")) : error;
    return dispatch(cx, text, (one) => fault(cx, "thrown", ...messageOf(cx, one)));
  });
}

function targetOf(cx: Context, { type, label }: BreakStatement | ContinueStatement): Join {
  const kind = type === "BreakStatement" ? "break" : "continue";
  const isMeant = (target: Target): boolean =>
    target.kind === kind && (label ? target.labels.includes(label.name) : target.implicit);
  return (cx.frame.targets.findLast(isMeant) as Target).join;
}

/** Returns whether control goes on after the statement. `labels` are those that stand before it. */
export function execute(cx: Context, node: AnyNode, labels = NO_LABELS): boolean {
  cx.node = node;
  cx.spend(STEPS_PER_STATEMENT);
  switch (node.type) {
    case "ExpressionStatement":
      discard(cx, node.expression);
      break;
    case "VariableDeclaration":
      for (const { id, init } of node.declarations) {
        if (init || node.kind !== "var") bind(cx, id, init ? cx.evaluate(init) : UNDEFINED, true);
      }
      break;
    case "BlockStatement":
      return inScope(cx, node, () => executeAll(cx, node.body));
    case "IfStatement":
      return ifStatement(cx, node);
    case "ReturnStatement":
      arrive(cx, cx.frame.returns as Join, node.argument ? cx.evaluate(node.argument) : UNDEFINED);
      return false;
    case "BreakStatement":
    case "ContinueStatement":
      arrive(cx, targetOf(cx, node));
      return false;
    case "ForStatement":
    case "WhileStatement":
    case "DoWhileStatement":
      plainLoop(cx, node, labels);
      break;
    case "ForOfStatement":
      forOf(cx, node, labels);
      break;
    case "SwitchStatement": {
      const subject = cx.evaluate(node.discriminant);
      watchWarpCalls(cx, node, subject.kind === "typed" ? subject.operand : TRUE, () =>
        withTarget(cx, "break", labels, true, () => inScope(cx, node, () => clauses(cx, node, subject))),
      );
      break;
    }
    case "LabeledStatement": {
      const all = [...labels, node.label.name];
      if (/^(For|While|DoWhile|Labeled)/.test(node.body.type)) return execute(cx, node.body, all);
      withTarget(cx, "break", all, false, () => execute(cx, node.body));
      break;
    }
    case "ThrowStatement":
      // The library's own text throws to refuse what the user passed to it.
      if (cx.frame.definition.internal) cx.fail("bad-argument", constantText(cx, cx.evaluate(node.argument)));
      throwError(cx, node);
      return false;
    case "ClassDeclaration":
      bind(cx, node.id as Identifier, defineClass(cx, node as ClassNode), true);
      break;
    case "FunctionDeclaration":
    case "EmptyStatement":
    case "DebuggerStatement":
      break;
    default:
      cx.fail("unsupported-syntax", "A kernel cannot use this kind of statement.");
  }
  return true;
}
