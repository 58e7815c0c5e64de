// Branches and the joins at which they meet again. Every construct that parts paths is built from these.
import type { Operand, Statement, Variable } from "../../ir/nodes.ts";
import { type Context, type Edge, type Join, UNREACHABLE } from "./context.ts";
import { type Form, fillSlots, formOf, instantiate } from "./forms.ts";
import { equals } from "./operands.ts";
import { restoreIdentities } from "./renaming.ts";
import { type Cell, type Scope, UNDEFINED, type Value } from "./values.ts";

/** Well past what 200 levels of source need, and well within what the passes after this one can recurse through. */
const MAX_OPEN_JOINS = 1000;

const STEPS_PER_EDGE = 4;

/** Runs `build`, and tells whether control reaches its end: it does unless that throws, or returns `false`. */
export function reachesEnd(cx: Context, build: () => unknown): boolean {
  const { frame, scope, body } = cx;
  const targets = frame.targets.length;
  try {
    return build() !== false;
  } catch (thrown) {
    if (thrown !== UNREACHABLE) throw thrown;
    for (let left = cx.scope; left && left !== scope && cx.frame === frame; left = left.parent)
      cx.variables.leave(left);
    cx.frame = frame;
    cx.scope = scope;
    cx.body = body;
    frame.targets.length = targets;
    return false;
  }
}

/** Ends the current path at a join. Nothing more may be emitted on it. */
export function arrive(cx: Context, join: Join, value: Value = UNDEFINED): void {
  const exit: Edge["exit"] = { kind: "exit", label: join.label, values: [], site: cx.site };
  cx.emit(exit);
  cx.spend(STEPS_PER_EDGE + (cx.variables.mark - join.mark) / 16);
  join.edges.push({ exit, changes: cx.variables.changesSince(join.mark), value });
}

/**
 * Runs `build`, whose paths may jump to the join, and goes on after it with the merged state and value. A `build`
 * that returns no value has ended all its paths itself. The variables of `ending` are not needed afterwards.
 */
export function withJoin(cx: Context, name: string, build: (join: Join) => Value | undefined, ending?: Scope): Value {
  const { body, clock, node } = cx;
  const start = body.length;
  const join: Join = { label: { name }, mark: cx.variables.mark, edges: [] };
  if (cx.joins.push(join) > MAX_OPEN_JOINS) {
    cx.fail("too-deep", "Its calls, branches and loops are nested too deep. Flatten some of them.");
  }
  let last: Value | undefined;
  reachesEnd(cx, () => {
    last = build(join);
  });
  cx.joins.pop();
  cx.node = node;
  if (ending) cx.variables.leave(ending);

  if (last && join.edges.length === 0) {
    cx.variables.compact(join.mark);
    return last;
  }
  if (last) arrive(cx, join, last);
  const { edges } = join;
  if (edges.length === 0) throw UNREACHABLE;
  if (edges.length === 1 && body[body.length - 1] === edges[0].exit) {
    body.pop();
    cx.variables.compact(join.mark);
    return edges[0].value;
  }
  cx.variables.undo(join.mark);
  const { results, value } = merge(cx, edges, clock);
  cx.body.push({ kind: "block", label: join.label, results, body: body.splice(start), site: cx.site });
  return value;
}

function merge(cx: Context, edges: readonly Edge[], since: number): { results: Variable[]; value: Value } {
  const brought = edges.map(({ changes, value }) => restoreIdentities(cx, changes)(value));
  const cells = new Set<Cell>();
  for (const { changes } of edges) for (const cell of changes.keys()) if (!cell.ended) cells.add(cell);

  const columns: { form: Form; values: readonly (Value | undefined)[] }[] = [];
  const results: Variable[] = [];
  const mergeColumn = (values: readonly (Value | undefined)[], name?: string): Value => {
    const form = formOf(
      cx,
      values.filter((value) => value !== undefined),
      since,
    );
    columns.push({ form, values });
    return instantiate(form, (type) => results[results.push(cx.variable(type, name)) - 1]);
  };
  for (const cell of cells) {
    const values = edges.map(({ changes }) => changes.get(cell) ?? cell.value);
    if (values.some((value) => value !== cell.value)) cx.variables.set(cell, mergeColumn(values, cell.name));
  }
  const value = mergeColumn(brought);

  for (const [n, { exit }] of results.length > 0 ? edges.entries() : []) {
    const slots: Operand[] = [];
    const conversions = cx.collect(() => {
      for (const { form, values } of columns) fillSlots(cx, form, values[n], slots);
    });
    exit.values = slots;
    if (conversions.length > 0) cx.beforeExit.set(exit, conversions);
  }
  return { results, value };
}

/** Emits an `if` whose arms are compiled from the same state. The state is as before, afterwards. */
export function fork(cx: Context, condition: Operand, whenTrue: () => void, whenFalse: () => void): void {
  const { site, node } = cx;
  const { mark } = cx.variables;
  const arm = (build: () => void): Statement[] => {
    const body = cx.collect(() => reachesEnd(cx, build));
    cx.variables.undo(mark);
    cx.node = node;
    return body;
  };
  cx.emit({ kind: "if", condition, whenTrue: arm(whenTrue), whenFalse: arm(whenFalse), site });
}

/** `condition ? whenTrue() : whenFalse()`. An arm that a constant rules out is not compiled. */
export function branch(cx: Context, condition: Operand, whenTrue: () => Value, whenFalse: () => Value): Value {
  if (condition.kind === "constant") return condition.value ? whenTrue() : whenFalse();
  return withJoin(cx, "if", (join) => {
    fork(
      cx,
      condition,
      () => arrive(cx, join, whenTrue()),
      () => arrive(cx, join, whenFalse()),
    );
    return undefined;
  });
}

/** As `branch`, for arms that have no value and return whether control reaches their end. */
export function branchStatements(
  cx: Context,
  condition: Operand,
  whenTrue: () => boolean,
  whenFalse: () => boolean,
): boolean {
  if (condition.kind === "constant") return condition.value ? whenTrue() : whenFalse();
  withJoin(cx, "if", (join) => {
    const arm = (build: () => boolean) => (): void => {
      if (build()) arrive(cx, join);
    };
    fork(cx, condition, arm(whenTrue), arm(whenFalse));
    return undefined;
  });
  return true;
}

/** Applies `use` to the value or, if it is a choice, to whichever option it holds at run time. */
export function dispatch(cx: Context, value: Value, use: (option: Value) => Value): Value {
  if (value.kind !== "choice") return use(value);
  const { selector, options } = value;
  if (selector.kind === "constant") return use(options[selector.value as number]);
  return withJoin(cx, "choice", (join) => {
    for (const [n, option] of options.slice(0, -1).entries()) {
      fork(
        cx,
        equals(cx, selector, n),
        () => arrive(cx, join, use(option)),
        () => {},
      );
    }
    return use(options[options.length - 1]);
  });
}
