/**
 * An `elements` loop need not visit the turns that a guard on their indices lets do nothing. Its rows then have no edges.
 *
 *     for i of elements(0..n) { if (i === 0 || i >= m) continue; f(i) }   =>   for i of elements(1..min(n, m)) f(i)
 */
import { distance, wrappingFormsOf } from "../analysis/affine.ts";
import { I32_MAX } from "../analysis/intervals.ts";
import { hoistingFrom } from "../analysis/invariance.ts";
import { computationOf, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import type { Builder } from "../builder.ts";
import { Effect, hasOnly } from "../effects.ts";
import type { Compute, Distribute, Label, Operand, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { constant } from "../types.ts";
import { escapesOf, forEachStatement, someStatement } from "../walk.ts";

/** The operations that must come out one way for a turn to do anything. */
function guardsOf({ body }: Distribute, definitions: Definitions): Map<Compute, boolean> {
  const guards = new Map<Compute, boolean>();
  const ends = new Set<Label>();
  function need(condition: Operand, holds: boolean): void {
    const made = computationOf(condition, definitions);
    if (made?.operation === "not") need(made.operands[0], !holds);
    else if (made?.operation === (holds ? "and" : "or")) for (const part of made.operands) need(part, holds);
    else if (made) guards.set(made, holds);
  }
  const isIdle = (one: Statement): boolean =>
    !someStatement([one], (inner) => !hasOnly(inner, Effect.branches)) && escapesOf([one]).size === 0;
  /** The turn ends with this list. */
  function visit(list: readonly Statement[]): void {
    const [first, ...rest] = list.slice(list.findIndex((one) => !isIdle(one)));
    if (first?.kind === "block" && rest.length === 0) {
      ends.add(first.label);
      visit(first.body);
    }
    if (first?.kind !== "if") return;
    const arms = [first.whenFalse, first.whenTrue].map((arm) => [...arm, ...rest]);
    const doesNothing = arms.map(([one]) => !one || (one.kind === "exit" && ends.has(one.label)));
    if (!doesNothing.includes(true)) return;
    need(first.condition, doesNothing[0]);
    visit(arms[Number(doesNothing[0])]);
  }
  visit(body);
  return guards;
}

function clipped(build: Builder, loop: Distribute, definitions: Definitions): Distribute {
  const [begin, end] = [[...loop.begin], [...loop.end]];
  const [before, formOf] = [hoistingFrom(build, [loop]), wrappingFormsOf(definitions)];
  const settled = new Map<Operand, Operand>();
  for (const [comparison, holds] of guardsOf(loop, definitions)) {
    const { operation, operands } = comparison;
    const axis = loop.indices.findIndex((index) => operands.includes(index));
    const isUnequal = operation === (holds ? "ne" : "eq");
    if (axis < 0 || !(isUnequal || operation === "lt" || operation === "le")) continue;
    const side = operands.indexOf(loop.indices[axis]);
    const bound = before(operands[1 - side]);
    if (!bound) continue;
    const next = build.compute("add", bound, 1);
    const isAt = (edge: Operand, gap: number): boolean => distance(formOf(operands[1 - side]), formOf(edge)) === gap;
    const isInside = build.compute("lt", bound, end[axis]);
    if (isUnequal && !isAt(loop.begin[axis], 0) && !isAt(loop.end[axis], -1)) {
      // Only the launch can tell whether it is an edge.
      const meets = (a: Operand, b: Operand): Operand => build.compute("and", isInside, build.compute("eq", a, b));
      begin[axis] = build.compute("select", meets(bound, begin[axis]), next, begin[axis]);
      end[axis] = build.compute("select", meets(next, end[axis]), bound, end[axis]);
      continue;
    }
    const isUpper = isUnequal ? !isAt(loop.begin[axis], 0) : (side === 0) === holds;
    const isStrict = isUnequal || (operation === "lt") === holds;
    const mayWrap = bound.kind !== "constant" || bound.value === I32_MAX;
    const after = mayWrap ? build.compute("select", isInside, next, end[axis]) : next;
    const past = isUpper === isStrict ? bound : after;
    if (isUpper) end[axis] = build.compute("min", end[axis], past);
    else begin[axis] = build.compute("max", begin[axis], past);
    settled.set(comparison.result, constant("bool", holds));
  }
  const body = rewrite(loop.body, (one) =>
    one.kind === "compute" && settled.has(one.result) ? [settled.get(one.result)!] : undefined,
  );
  return { ...loop, begin, end, body };
}

/** For a sweep. Run `simplify` after it. */
export function clipRanges(body: readonly Statement[]): readonly Statement[] {
  let loops = 0;
  forEachStatement(body, ({ kind }) => kind === "distribute" && loops++);
  // Loops over equal ranges must go on being shared out alike.
  if (loops !== 1) return body;
  const definitions = definitionsOf(body);
  return rewrite(body, (loop, build) => {
    if (loop.kind !== "distribute") return undefined;
    build.add([clipped(build, loop, definitions)]);
    return loop.results;
  });
}
