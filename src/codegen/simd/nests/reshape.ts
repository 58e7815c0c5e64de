// Other boxes for the same turns, among which a nest is planned.
import { distance, wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { countedLoopOf, stepsByOne } from "../../../ir/analysis/loops.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly, isPure } from "../../../ir/effects.ts";
import type { Block, Compute, Distribute, Loop, Operand, Statement } from "../../../ir/nodes.ts";
import { inline, instantiate, rewrite } from "../../../ir/rewrite.ts";
import { constant, sameOperand, variable } from "../../../ir/types.ts";
import { bodiesOf } from "../../../ir/walk.ts";

export interface Reshaped {
  /** What must stand before the loop. */
  readonly statements: readonly Statement[];
  /** The loop does what the old one did where this holds. */
  readonly condition?: Operand;
  readonly loop: Distribute;
}

export interface Collapsed extends Reshaped {
  /** The loop whose counter has become an index. Nothing has been asked yet of its turns. */
  readonly inner: Loop;
  /** Half of the turns do nothing. */
  readonly isTriangular: boolean;
  /** A loop of its own for what each turn stored before the inner one. */
  readonly prefix?: Distribute;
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
 * A loop that ends a turn becomes one more index.
 *
 *     for i of elements(m) { for (j < n) f(i, j) }    =>   for i, j of elements(m, n) { f(i, j) }
 *     for i of elements(m) { for (j <= i) f(i, j) }   =>   for i, j of elements(m, m) { if (j <= i) f(i, j) }
 */
export function collapse(outer: Distribute): Collapsed | undefined {
  const block = outer.body.at(-1);
  const [loop, ...others] = block?.kind === "block" ? block.body : [];
  const before = outer.body.slice(0, -1);
  if (loop?.kind !== "loop" || others.length > 0 || loop.carried.length > 1) return undefined;
  const isSimple = (one: Statement): boolean => one.kind === "store" || hasOnly(one, Effect.reads | Effect.faults);
  if (!before.every((one) => isSimple(one) && bodiesOf(one).length === 0)) return undefined;
  const counted = countedLoopOf(loop);
  if (!counted || counted.exit.label !== (block as Block).label) return undefined;
  const { variable: index, initial, limit, reachesLimit } = counted.counter;
  const build = new Builder(outer.site);
  const [hoisted, inner] = [hoistingFrom(build, [outer]), new Builder(outer.site)];
  const [row, top, bottom] = [outer.indices, outer.begin, outer.end].map((all) => all.at(-1)!);
  const formOf = wrappingFormsOf(definitionsOf([outer]));
  const guards: Operand[] = [];
  inner.add([...before.filter(({ kind }) => kind !== "store"), ...counted.hoisted]);

  /** The box's first column or its end. Where that lies on or beside the diagonal, so that it cannot wrap, a guard cuts the box. */
  function sideAt(bound: Operand, beyond: number, isEnd: boolean): Operand | undefined {
    const fixed = hoisted(bound);
    if (fixed) return build.compute("add", fixed, beyond);
    const offset = (distance(formOf(bound), formOf(row)) ?? Number.NaN) + beyond;
    if (!(Math.abs(offset) <= 1) || top.kind !== "constant" || Number(top.value) < 0) return undefined;
    const own = inner.compute("add", row, offset);
    guards.push(isEnd ? inner.compute("lt", index, own) : inner.compute("le", own, index));
    return isEnd
      ? build.compute("add", build.compute("max", bottom, 0), offset - 1)
      : build.compute("add", top, offset);
  }
  const [first, end] = [sideAt(initial, 0, false), sideAt(limit, Number(reachesLimit), true)];
  if (!first || !end || !stepsByOne(counted.counter) || guards.length > 1) return undefined;
  if (guards.length === 0) inner.add(counted.turn);
  else inner.if(guards[0], () => inner.add(counted.turn));
  const [body, box] = [inner.statements, { begin: [...outer.begin, first], end: [...outer.end, end] }];
  const copyOf = (one: Distribute) =>
    instantiate({ parameters: [], body: [one], results: [] }, []).body[0] as Distribute;
  return {
    statements: build.statements,
    loop: copyOf({ ...outer, ...box, indices: [...outer.indices, index], body }),
    inner: loop,
    isTriangular: guards.length > 0,
    prefix: before.every(isPure) ? undefined : copyOf({ ...outer, body: before }),
  };
}

/** The reverse: the last index becomes a loop in each turn, which is marked to run in lanes. */
export function withRowsAsLoops({ indices, begin, end, body, ...outer }: Distribute): Distribute {
  const build = new Builder(outer.site);
  const turn = { parameters: indices.slice(-1), body, results: [] };
  build.count(begin.at(-1)!, end.at(-1)!, [], (column) => inline(build, turn, [column]), { inLanes: true });
  const box = { indices: indices.slice(0, -1), begin: begin.slice(0, -1), end: end.slice(0, -1) };
  return { ...outer, ...box, body: build.statements };
}
