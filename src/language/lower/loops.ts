import type {
  AnyNode,
  DoWhileStatement,
  Expression,
  ForOfStatement,
  ForStatement,
  Pattern,
  WhileStatement,
} from "acorn";
import { snapshots } from "./aliasing.ts";
import { isList, itemOfArray, itemsOf, withoutNullish, yielded } from "./arrays.ts";
import { compileTurn, countedLoop, leaveUnless, repeat } from "./carrying.ts";
import { type Context, type Counter, type Join, siteKey } from "./context.ts";
import { discard, test } from "./expressions.ts";
import { dispatch, withJoin } from "./flow.ts";
import { areAlike } from "./forms.ts";
import { newArray } from "./objects.ts";
import { int, ZERO } from "./operands.ts";
import { bind } from "./patterns.ts";
import { decisionsOf, MOST_TURNS_TO_BUILD, MOST_TURNS_TO_NEST, MOST_UNROLLED_OPERATIONS } from "./placement.ts";
import { isPlain } from "./references.ts";
import { detachFromClosures, inScope } from "./scopes.ts";
import {
  type Aggregate,
  describe,
  isArray,
  knownValue,
  literal,
  lookUp,
  type Range,
  typed,
  UNDEFINED,
  type Value,
  type View,
} from "./values.ts";
import { currentView, itemOfView } from "./views.ts";

type Loop = ForStatement | WhileStatement | DoWhileStatement | ForOfStatement;

/** Up to this length an array is gone through item by item, so that its literals stay literals. */
const MAX_UNROLLED = 8;
/** The same for one that holds more than constants, each of whose items would else take a chain of selections. */
const MAX_UNROLLED_VALUES = 16;

/** Runs `build`, which tells whether control reaches its end, with a join that `break` or `continue` can reach. */
export function withTarget(
  cx: Context,
  kind: "break" | "continue",
  labels: readonly string[],
  implicit: boolean,
  build: (join: Join) => boolean,
): void {
  withJoin(cx, kind, (join) => {
    const { targets } = cx.frame;
    targets.push({ kind, labels, implicit, join });
    const continues = build(join);
    targets.pop();
    return continues ? UNDEFINED : undefined;
  });
}

/** The parts of `a && b && c`. Each can leave the loop by itself, which spares a merge. */
function conjuncts(condition: Expression): Expression[] {
  const parts: Expression[] = [];
  let first = condition;
  for (; first.type === "LogicalExpression" && first.operator === "&&"; first = first.left) parts.push(first.right);
  return [first, ...parts.reverse()];
}

/** The name and the step of `k++`, `k -= 2` and their like. */
function stepOf(update: Expression | null | undefined): [name: string, step: Expression | undefined] | undefined {
  if (update?.type === "SequenceExpression") return stepOf(update.expressions[0]);
  if (update?.type === "UpdateExpression" && update.argument.type === "Identifier")
    return [update.argument.name, undefined];
  const isStep = update?.type === "AssignmentExpression" && (update.operator === "+=" || update.operator === "-=");
  return isStep && update.left.type === "Identifier" ? [update.left.name, update.right] : undefined;
}

/** An estimate will do: it only decides whether to unroll, and an unrolled loop still makes all its tests. */
function counterOf(cx: Context, node: ForStatement): (Counter & { readonly isLiteral: boolean }) | undefined {
  const [name, step] = stepOf(node.update) ?? [];
  const cell = name === undefined ? undefined : lookUp(cx.scope, name);
  const [first] = node.test ? conjuncts(node.test) : [];
  if (!cell?.value || first?.type !== "BinaryExpression" || !isPlain(first) || (step && !isPlain(step)))
    return undefined;
  const isCounter = (side: AnyNode): boolean => side.type === "Identifier" && side.name === name;
  const limit = isCounter(first.left) ? first.right : isCounter(first.right) ? (first.left as Expression) : undefined;
  if (!limit) return undefined;

  const rollBack = cx.checkpoint();
  const values = [cell.value, cx.evaluate(limit), step ? cx.evaluate(step) : literal(1)];
  rollBack();
  const [from, to, by] = values.map((value) => Number(knownValue(value)));
  const count = Math.ceil(
    (Math.abs(to - from) + Number(first.operator.endsWith("=") && first.operator[0] !== "!")) / Math.abs(by),
  );
  const operands = values.flatMap((value) =>
    value.kind === "typed" && value.operand.kind === "variable" ? value.operand : [],
  );
  if (operands.length === 0 && !Number.isFinite(count)) return undefined;
  const isLiteral = values.every(({ kind }) => kind === "literal");
  return { cell, node, site: siteKey(cx, node), turns: operands.length > 0 ? operands : count, isLiteral };
}

/** Compiles the turns one by one, for as long as `goesOn` says. Each is told apart from the others by its number. */
function unroll(cx: Context, goesOn: (n: number) => boolean, turn: (n: number) => void): void {
  const { frame } = cx;
  const outer = frame.turn;
  try {
    for (let n = 0; goesOn(n); n++) {
      frame.turn = `${outer} ${n}`;
      turn(n);
    }
  } finally {
    frame.turn = outer;
  }
}

/** Emits the loop, unless something in it asks for it to be unrolled (see `placement.ts`). Returns whether it did. */
function repeatCounting(cx: Context, counter: Counter, turn: () => void): boolean {
  const rollBack = cx.checkpoint();
  const depth = cx.counters.push(counter) - 1;
  try {
    cx.node = counter.node;
    repeat(cx, () => {
      const { operations } = cx;
      turn();
      decisionsOf(cx).costs.set(counter.site, cx.operations - operations);
    });
    return true;
  } catch (thrown) {
    if (thrown !== counter) throw thrown;
    rollBack();
    return false;
  } finally {
    cx.counters.length = depth;
  }
}

export function plainLoop(cx: Context, node: Exclude<Loop, ForOfStatement>, labels: readonly string[]): void {
  inScope(cx, node, () => {
    const { init, update } = node as Partial<ForStatement>;
    const hasOwnVariables = init?.type === "VariableDeclaration" && init.kind === "let";
    if (init?.type === "VariableDeclaration") cx.execute(init);
    else if (init) discard(cx, init);
    if (hasOwnVariables) detachFromClosures(cx);
    withTarget(cx, "break", labels, true, (end) => {
      const check = (): void => {
        for (const part of conjuncts(node.test as Expression)) leaveUnless(cx, test(cx, part), end);
      };
      const turn = (beforeUpdate?: () => void): void => {
        if (node.test && node.type !== "DoWhileStatement") check();
        withTarget(cx, "continue", labels, true, () => cx.execute(node.body));
        beforeUpdate?.();
        if (update) discard(cx, update);
        if (node.type === "DoWhileStatement") check();
      };
      const counter = node.type === "ForStatement" ? counterOf(cx, node) : undefined;
      if (counter) {
        const { turns, site, isLiteral } = counter;
        // The methods of arrays label the loops that go through an array in registers item by item.
        const isAsked =
          isLiteral &&
          Number(turns) <= MOST_TURNS_TO_BUILD &&
          cx.frame.definition.internal &&
          labels.some((one) => one.startsWith("unrolled"));
        const isShort = typeof turns === "number" && turns <= MOST_TURNS_TO_NEST;
        if (!(isShort && (isAsked || decisionsOf(cx).unrolled.has(site))) && repeatCounting(cx, counter, turn))
          return false;
        const budget = cx.operations + 2 * MOST_UNROLLED_OPERATIONS;
        const goesOn = (n: number): boolean => n <= Number(turns) && (isAsked || cx.operations < budget);
        unroll(cx, goesOn, () => turn(() => hasOwnVariables && detachFromClosures(cx)));
      }
      cx.node = node;
      return repeat(cx, turn);
    });
  });
}

function overArray(cx: Context, array: Aggregate, turn: (index: Value, item: Value) => void): void {
  const { items } = array;
  const areConstants = items.every(
    (item) => item.kind === "literal" || (item.kind === "aggregate" && item.cell.birth < 0),
  );
  const take = snapshots(cx);
  const isLong = items.length > (areConstants ? MAX_UNROLLED : MAX_UNROLLED_VALUES);
  // The body may write to the array, and JavaScript then goes on with the new items.
  if (isLong && items.every((item) => areAlike(take(items[0]), take(item)))) {
    countedLoop(
      cx,
      () => int(array.items.length),
      (index) => turn(typed(index), itemOfArray(cx, array, index)),
    );
  } else {
    unroll(
      cx,
      (n) => n < array.items.length,
      (n) => turn(literal(n), array.items[n]),
    );
  }
}

function distribute(cx: Context, node: ForOfStatement, range: Range, turn: (item: Value) => void): void {
  const { over, bare } = range;
  // A shape of rank 0 has one element.
  const [begin, end] = range.end.length > 0 ? [range.begin, range.end] : [[ZERO], [int(1)]];
  cx.node = node;
  const indices = end.map(() => cx.variable("i32"));
  const { body, carried, finish } = compileTurn(cx, () => {
    const values = indices.slice(0, range.end.length).map(typed);
    turn(bare ? values[0] : newArray(cx, values));
  });
  cx.node = node.right;
  cx.emit({ kind: "distribute", over, indices, begin, end, carried, results: finish(), body, site: cx.site });
}

export function forOf(cx: Context, node: ForOfStatement, labels: readonly string[]): void {
  const { left, right } = node;
  const turn = (item: Value): void =>
    inScope(cx, node, () => {
      const declares = left.type === "VariableDeclaration";
      cx.node = left;
      bind(cx, declares ? left.declarations[0].id : (left as Pattern), cx.usable(item), declares);
      withTarget(cx, "continue", labels, true, () => cx.execute(node.body));
    });
  const given = cx.evaluate(right);
  cx.node = right;
  const iterable = withoutNullish(cx, given);
  withTarget(cx, "break", labels, true, () => {
    dispatch(cx, iterable, (one) => {
      cx.node = right;
      const list = typeof knownValue(one) === "string" ? newArray(cx, itemsOf(cx, one)) : one;
      const { list: source, yields } = one.kind === "iteration" ? one : ({ list, yields: "values" } as const);
      const visit = (index: Value, item: Value): void => turn(yielded(cx, yields, index, item));
      const view = (): View => currentView(source) as View;
      if (source.kind === "range") distribute(cx, node, source, turn);
      else if (isArray(source)) overArray(cx, source, visit);
      else if (isList(source)) {
        countedLoop(
          cx,
          () => view().extents[0],
          (index) => visit(typed(index), itemOfView(cx, view(), index)),
        );
      } else {
        cx.fail("not-iterable", `This is ${describe(source)}. for...of takes an array, a view or acc.elements(n).`);
      }
      return UNDEFINED;
    });
    return true;
  });
}
