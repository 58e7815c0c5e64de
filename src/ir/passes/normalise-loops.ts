/**
 * Loop canonicalisation: brings the ways in which people count to the one that the later passes know.
 *
 *     for (k = 0; k < a[i].length; k++) …      =>   check i; for (k = 0; k < n; k++) …
 *     for (k = 0; k + lag < n; k++) f(k)       =>   for (j = lag; j < n; j++) f(j - lag)
 *     do f(k++); while (k < n)                 =>   for (; k < max(n, 1); k++) f(k)
 *     while (k--) f(a[k])                      =>   for (t = 0; t < turns; t++) f(a[k - 1 - t])
 *     for (k = 0; k < n; k++) f(p++)           =>   for (k = 0; k < n; k++) f(p + k)
 *     for (v = max(0, y - 1); v <= y + 1; v++) f(v)   =>   for (t = 0; t < 3; t++) if (0 <= y - 1 + t) f(y - 1 + t)
 */
import { type Affine, affine, distance, wrappingFormsOf } from "../analysis/affine.ts";
import { hoistingFrom, invarianceIn, repeatedStartOf } from "../analysis/invariance.ts";
import { countedLoopOf, counterOf, stepOf, stepsByOne } from "../analysis/loops.ts";
import { backwardSlice, computationOf, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect, isPure } from "../effects.ts";
import type { Compute, Constant, Loop, Operand, Statement, Variable } from "../nodes.ts";
import { inline, rewrite } from "../rewrite.ts";
import { constant, variable } from "../types.ts";
import { countUses, fallsThrough } from "../walk.ts";

/** With more, it is no window, and would not be written out. */
export const MOST_FIXED_TURNS = 16;

/** Whether every turn reaches into memory further than the last, so that the loop cannot have 2^31 of them. */
function walksThroughMemory(loop: Loop, counter: Operand, formOf: (operand: Operand) => Affine): boolean {
  const before = hoistingFrom(new Builder(loop.site), [loop]);
  const moves = ({ terms }: Affine): boolean =>
    terms.has(counter) && [...terms.keys()].every((atom) => atom === counter || before(atom));
  return loop.body.some((one) => "place" in one && one.place.indices.map(formOf).some(moves));
}

/** A loop that counts from a constant and tests at its end tests at its start, against a limit that lets one turn pass. */
function rotated(build: Builder, loop: Loop): Loop {
  const at = loop.body.findLastIndex((one) => !isPure(one));
  const test = loop.body[at];
  if (test?.kind !== "if" || test.whenTrue.length > 0) return loop;
  const definitions = definitionsOf([loop]);
  const [[exit], comparison] = [test.whenFalse, computationOf(test.condition, definitions)];
  if (exit?.kind !== "exit" || (comparison?.operation !== "lt" && comparison?.operation !== "le")) return loop;
  const old = loop.carried.find(({ next }) => next.type === "i32" && comparison.operands.includes(next));
  const step = old && stepOf(loop, old.variable, definitions);
  const isSmall = (one: Operand): one is Constant => one.kind === "constant" && Math.abs(Number(one.value)) < 2 ** 30;
  if (!step || !isSmall(step) || !isSmall(old.initial) || counterOf(loop, definitions)) return loop;
  const rises = comparison.operands[0] === old.next;
  const before = hoistingFrom(build, [loop]);
  const limit = before(comparison.operands[Number(rises)]);
  const values = exit.values.map((value) => loop.carried.find(({ next }) => next === value)?.variable ?? before(value));
  if (!limit || Math.sign(Number(step.value)) !== (rises ? 1 : -1) || !values.every((one) => one !== undefined))
    return loop;
  const first = Number(old.initial.value) + (comparison.operation === "lt" ? (rises ? 1 : -1) : 0);
  const [bound, head] = [build.compute(rises ? "max" : "min", limit, first), new Builder(test.site)];
  const condition = head.compute(comparison.operation, ...(rises ? [old.variable, bound] : [bound, old.variable]));
  head.add([{ ...test, condition, whenFalse: [{ ...exit, values }] }]);
  return { ...loop, body: [...head.statements, ...loop.body.filter((one) => one !== test)] };
}

/** A loop that tests by `!==`, or counts without a sign, gets a counter of its turns. */
function countingTurns(build: Builder, loop: Loop): Loop {
  const definitions = definitionsOf([loop]);
  const at = loop.body.findIndex(({ kind }) => kind !== "compute");
  const test = loop.body[at];
  if (test?.kind !== "if") return loop;
  const [exit, ...others] = [...test.whenTrue, ...test.whenFalse];
  const comparison = computationOf(test.condition, definitions);
  if (exit?.kind !== "exit" || others.length > 0 || !comparison) return loop;
  const [{ operation, operands }, goesOnIfTrue] = [comparison, test.whenTrue.length === 0];
  const { type } = operands[0];
  const isUnequal = operation === (goesOnIfTrue ? "ne" : "eq") && (type === "i32" || type === "u32");
  if (!isUnequal && !(operation === "lt" && goesOnIfTrue && type === "u32")) return loop;

  const formOf = wrappingFormsOf(definitions);
  for (const old of loop.carried.filter((one) => one.variable.type === type)) {
    const ahead = (operand: Operand): number | undefined => distance(formOf(operand), affine(old.variable));
    const [side, step = 0] = [operands.findIndex((one) => ahead(one) !== undefined), ahead(old.next)];
    const counts = isUnequal ? side >= 0 && Math.abs(step) === 1 : side === 0 && step === 1;
    const limit =
      counts && walksThroughMemory(loop, old.variable, formOf) && hoistingFrom(build, [loop])(operands[1 - side]);
    if (!limit) continue;

    const first = build.compute("add", old.initial, ahead(operands[side])!);
    const end = isUnequal ? limit : build.compute("max", limit, first);
    const turns = build.cast("convert", "u32", build.compute("sub", ...(step > 0 ? [end, first] : [first, end])));
    // From -1 there is room for one turn more than any extent has elements, which must fault.
    const last = build.cast("convert", "i32", build.compute("sub", build.compute("min", turns, 2 ** 31), 1));
    const base = build.compute("add", build.cast("convert", "i32", old.initial), step);
    const [turn, body] = [variable("i32", "turn"), new Builder(loop.site)];
    const counterAt = (): Operand => body.cast("convert", type, body.compute(step > 0 ? "add" : "sub", base, turn));
    const head = loop.body.slice(0, at);
    body.if(body.compute("le", last, turn), () => {
      const routine = { parameters: [old.variable], body: backwardSlice(exit.values, definitionsOf(head), () => true) };
      const values = inline(body, { ...routine, results: exit.values }, [counterAt()]);
      body.add([{ ...exit, values }]);
    });
    body.add([
      { kind: "compute", site: loop.site, result: old.variable, operation: "convert", operands: [counterAt()] },
    ]);
    body.add([...head, ...loop.body.slice(at + 1)]);
    const counter = { variable: turn, initial: constant("i32", -1), next: body.compute("add", turn, 1) };
    return { ...loop, carried: loop.carried.map((one) => (one === old ? counter : one)), body: body.statements };
  }
  return loop;
}

/** Where the test adds something to the counter, that sum becomes the counter. */
function rebased(build: Builder, loop: Loop): Loop {
  const definitions = definitionsOf([loop]);
  const test = loop.body.find((one) => !isPure(one));
  const comparison = test?.kind === "if" ? computationOf(test.condition, definitions) : undefined;
  const { isInvariant } = invarianceIn([loop]);
  for (const side of comparison?.operands ?? []) {
    const sum = computationOf(side, definitions);
    const old = loop.carried.find((one) => sum?.operation === "add" && sum.operands.includes(one.variable));
    const step = old && stepOf(loop, old.variable, definitions);
    const offset = sum?.operands.find(isInvariant);
    if (!step || !offset || side.type !== "i32" || !isInvariant(step) || old.next === side) continue;
    const at = loop.body.indexOf(test!) + 1;
    const [head, rest] = [loop.body.slice(0, at).filter((one) => one !== sum), loop.body.slice(at)];
    if (countUses(head).has(old.variable)) continue;
    const back: Compute = { ...sum!, result: old.variable, operation: "sub", operands: [side, offset] };
    const next: Compute = { ...sum!, result: variable("i32"), operands: [side, step] };
    const counter = { variable: sum!.result, initial: build.compute("add", old.initial, offset), next: next.result };
    const carried = loop.carried.map((one) => (one === old ? counter : one));
    return { ...loop, carried, body: [...head, back, ...rest, next] };
  }
  return loop;
}

/** Integers that rise in step with the counter are worked out from it. */
function withOneCounter(loop: Loop): Loop {
  const definitions = definitionsOf([loop]);
  const counter = counterOf(loop, definitions);
  if (counter?.variable.type !== "i32" || !stepsByOne(counter)) return loop;
  const at = loop.body.indexOf(counter.test) + 1;
  const [head, { isInvariant }] = [loop.body.slice(0, at), invarianceIn([loop])];
  const build = new Builder(loop.site);
  const carried = loop.carried.filter(({ variable: result, initial }) => {
    const step = result !== counter.variable && result.type === "i32" && stepOf(loop, result, definitions);
    if (!step || !isInvariant(step) || countUses(head).has(result)) return true;
    const way = build.compute("mul", build.compute("sub", counter.variable, counter.initial), step);
    build.add([{ kind: "compute", site: loop.site, result, operation: "add", operands: [initial, way] }]);
    return false;
  });
  return { ...loop, carried, body: [...head, ...build.statements, ...loop.body.slice(at)] };
}

/** Adds a loop with constant bounds for one whose bounds, but for clamps, are a few turns apart. */
function withFixedTurns(build: Builder, loop: Loop, definitions: Definitions): [] | undefined {
  const counted = countedLoopOf(loop);
  // The lanes would skip different turns, and so meet others.
  if (!counted || containsEffect(loop.body, Effect.meetsWarp | Effect.meetsBlock)) return undefined;
  const { counter, hoisted, turn, exit } = counted;
  const { variable: index, initial, limit, rises, reachesLimit } = counter;
  const isPlain = index.type === "i32" && rises && stepsByOne(counter);
  if (!isPlain || initial.kind === "constant" || exit.values.includes(index)) return undefined;

  /** Each way to take the bound as one that may be clamped by another. */
  function readingsOf(bound: Operand, clamp: "min" | "max"): Operand[][] {
    const made = computationOf(bound, definitions);
    return made?.operation === clamp ? [[...made.operands], made.operands.toReversed()] : [[bound]];
  }
  const formOf = wrappingFormsOf(definitions);
  const pairs = readingsOf(initial, "max").flatMap((low) => readingsOf(limit, "min").map((high) => [low, high]));
  for (const [[first, least], [last, most]] of pairs) {
    const gap = distance(formOf(last), formOf(first)) ?? -1;
    const turns = gap + Number(reachesLimit);
    if (first.kind === "constant" || gap < 0 || turns > MOST_FIXED_TURNS) continue;

    const others = loop.carried.filter((one) => one.variable !== index);
    const parameters = others.map((one) => one.variable);
    const routine = { parameters: [index, ...parameters], body: turn, results: others.map(({ next }) => next) };
    const take = (count: Operand, held: readonly Operand[]): readonly Operand[] =>
      build.block(
        held.map(({ type }) => type),
        (leave) => {
          const at = build.compute("add", first, count);
          // If only one bound has wrapped around, there is no turn.
          let isOutside = build.compute("lt", last, first);
          if (least) isOutside = build.compute("or", isOutside, build.compute("lt", at, least));
          if (most) isOutside = build.compute("or", isOutside, build.compute(reachesLimit ? "lt" : "le", most, at));
          build.if(isOutside, () => leave(...held));
          leave(...inline(build, routine, [at, ...held]));
        },
      );
    build.add(hoisted);
    const starts = others.map((one) => one.initial);
    const after = build.count(constant("i32", 0), constant("i32", turns), starts, take);
    build.add([{ ...exit, values: exit.values.map((one) => after[parameters.indexOf(one as Variable)] ?? one) }]);
    return [];
  }
  return undefined;
}

export function normaliseLoops(body: readonly Statement[], isAliased: boolean): Statement[] {
  const definitions = definitionsOf(body);
  return rewrite(body, (old, build) => {
    if (old.kind !== "loop" || !fallsThrough(old.body)) return undefined;
    const start = repeatedStartOf(old, isAliased);
    build.add(start);
    const bare = countingTurns(build, rotated(build, { ...old, body: old.body.filter((one) => !start.includes(one)) }));
    const loop = withOneCounter(rebased(build, bare));
    if (!withFixedTurns(build, loop, definitions)) build.add([loop]);
    return [];
  });
}
