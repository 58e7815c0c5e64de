// Other boxes for the same turns, among which a nest is planned.
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { countedLoopOf } from "../../../ir/analysis/loops.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { isPure } from "../../../ir/effects.ts";
import type { Block, Compute, Distribute, Loop, Operand, Statement } from "../../../ir/nodes.ts";
import { inline, instantiate, rewrite } from "../../../ir/rewrite.ts";
import { constant, sameOperand, variable } from "../../../ir/types.ts";

export interface Reshaped {
  /** What must stand before the loop. */
  readonly statements: readonly Statement[];
  /** The loop does what the old one did where this holds. */
  readonly condition?: Operand;
  readonly loop: Distribute;
}

/**
 * Delinearisation: a flat index that the loop splits into a row and a column becomes those two.
 *
 *     for at of elements(size) { f(at / n, at % n, at) }   =>   for i, j of elements(size / n, n) { f(i, j, i * n + j) }
 */
export function unflatten(flat: Distribute): Reshaped | undefined {
  const zero = constant("i32", 0);
  if (flat.indices.length !== 1 || !sameOperand(flat.begin[0], zero)) return undefined;
  const [[index], [size], definitions] = [flat.indices, flat.end, definitionsOf([flat])];
  const splitsIndex = (one: Statement): one is Compute =>
    one.kind === "compute" && one.operation === "div" && one.operands[0] === index && !definitions.has(one.operands[1]);
  const length = [...definitions.values()].find(splitsIndex)?.operands[1];
  if (!length) return undefined;

  const build = new Builder(flat.site);
  const rows = build.compute("div", size, length);
  const isWhole = build.compute("eq", build.compute("rem", size, length), 0);
  const condition = build.compute("and", isWhole, build.compute("lt", 0, length));

  const [row, column] = [variable("i32", "row"), variable("i32", "column")];
  const starts = new Set<Operand>();
  const split = rewrite(flat.body, (one) => {
    if (one.kind !== "compute" || one.operands.length !== 2) return undefined;
    const { operation, operands, result } = one;
    if (operation === "mul" && operands.includes(row) && operands.some((factor) => sameOperand(factor, length)))
      starts.add(result);
    if (operands[0] !== index) return undefined;
    if (operation === "sub" && starts.has(operands[1])) return [column];
    return sameOperand(operands[1], length) ? { div: [row], rem: [column] }[operation as string] : undefined;
  });
  const head = new Builder(flat.site);
  const joined = head.compute("add", head.compute("mul", row, length), column);
  head.add(instantiate({ parameters: [index], body: split, results: [] }, [joined]).body);
  const loop = { ...flat, indices: [row, column], begin: [zero, zero], end: [rows, length], body: head.statements };
  return { statements: build.statements, condition, loop };
}

/**
 * A loop that is all of a turn, and whose own turns are independent, becomes one more index.
 *
 *     for i of elements(m) { for (j < n) f(i, j) }   =>   for i, j of elements(m, n) { f(i, j) }
 */
export function collapse(outer: Distribute, areApart: (loop: Loop) => boolean): Reshaped | undefined {
  const block = outer.body.at(-1);
  const [loop, ...others] = block?.kind === "block" ? block.body : [];
  const before = outer.body.slice(0, -1);
  if (loop?.kind !== "loop" || others.length > 0 || loop.carried.length > 1 || !before.every(isPure)) return undefined;
  const counted = countedLoopOf(loop);
  if (!counted || counted.exit.label !== (block as Block).label || !areApart(loop)) return undefined;
  const { variable: index, initial, limit, step, reachesLimit } = counted.counter;
  const build = new Builder(outer.site);
  const [first, end] = [initial, limit].map(hoistingFrom(build, [outer]));
  if (!first || !end || step.kind !== "constant" || step.value !== 1) return undefined;
  const body = [...before, ...counted.hoisted, ...counted.turn];
  const box = {
    begin: [...outer.begin, first],
    end: [...outer.end, build.compute("add", end, Number(reachesLimit))],
  };
  const [whole] = instantiate(
    { parameters: [], body: [{ ...outer, ...box, indices: [...outer.indices, index], body }], results: [] },
    [],
  ).body;
  return { statements: build.statements, loop: whole as Distribute };
}

/** The reverse: the last index becomes a loop in each turn, which is marked to run in lanes. */
export function withRowsAsLoops({ indices, begin, end, body, ...outer }: Distribute): Distribute {
  const build = new Builder(outer.site);
  const turn = { parameters: indices.slice(-1), body, results: [] };
  build.count(begin.at(-1)!, end.at(-1)!, [], (column) => inline(build, turn, [column]), { inLanes: true });
  const box = { indices: indices.slice(0, -1), begin: begin.slice(0, -1), end: end.slice(0, -1) };
  return { ...outer, ...box, body: build.statements };
}
