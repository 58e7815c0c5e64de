/**
 * A search that keeps only the place of its best element loads that element again in every turn. Carrying its value
 * takes the load out of the chain from turn to turn, and leaves a selection that lanes can share.
 *
 *     for (k < n) if (x[k] > x[at]) at = k   =>   best = x[at]; for (k < n) if (x[k] > best) { best = x[k]; at = k }
 */
import { affine, distance, sum, wrappingFormsOf } from "../analysis/affine.ts";
import { type CountedLoop, countedLoopOf } from "../analysis/loops.ts";
import { backwardSlice, computationOf, definitionsOf, dependsOn, freeVariablesOf } from "../analysis/use-def.ts";
import type { Builder } from "../builder.ts";
import { containsEffect, Effect, hasEffect } from "../effects.ts";
import type { ArgumentMemory, Carried, Load, Loop, Operand, Statement } from "../nodes.ts";
import { inline, rewrite } from "../rewrite.ts";
import { variable } from "../types.ts";
import { operandsOf } from "../walk.ts";
import { leaveIfEmpty } from "./promote-cells.ts";

/** Adds the loop with the element at `place` carried too, if it reloads one. */
function carry(build: Builder, loop: Loop, counted: CountedLoop, place: Carried): [] | undefined {
  const { counter, hoisted, turn } = counted;
  const definitions = definitionsOf(turn);
  const choice = computationOf(place.next, definitions);
  const arms = choice?.operation === "select" ? choice.operands.slice(1) : [];
  if (!arms.includes(place.variable) || !arms.includes(counter.variable)) return undefined;

  const follows = dependsOn(definitions, (operand) => operand === place.variable);
  const counts = dependsOn(definitions, (operand) => operand === counter.variable);
  const loads = turn.filter((one): one is Load => one.kind === "load" && one.place.memory.space === "argument");
  const again = loads.find((one) => one.place.indices.some(follows));
  if (!again) return undefined;
  const { memory, offset, indices } = again.place;
  const formOf = wrappingFormsOf(definitions);
  const move = sum(affine(counter.variable), affine(place.variable), -1);
  const isAtCounter = (index: Operand, axis: number): boolean => {
    const form = formOf(indices[axis]);
    const isLinear = [...form.terms.keys()].every((atom) => atom === place.variable || !follows(atom));
    return isLinear && distance(formOf(index), sum(form, move, form.terms.get(place.variable) ?? 0)) === 0;
  };
  const current = loads.find(
    (one) => one.place.memory === memory && one.place.offset === offset && one.place.indices.every(isAtCounter),
  );
  // The first load goes before the loop, and so must every check that may guard it, such as that of a sub-view.
  const checks = turn
    .slice(0, turn.indexOf(again))
    .filter((one) => hasEffect(one, Effect.faults) && !operandsOf(one).some(counts));
  const first = [...backwardSlice([...checks, again].flatMap(operandsOf), definitions, () => true), ...checks, again];
  const changing = definitionsOf([{ ...loop, body: turn }]);
  const isAtHand = freeVariablesOf(first).every((one) => one === place.variable || !changing.has(one));
  if (!current || current === again || !isAtHand) return undefined;

  leaveIfEmpty(build, loop, counted);
  const [initial] = inline(build, { parameters: [place.variable], body: first, results: [again.result] }, [
    place.initial,
  ]);
  // From then on the place is a value of the counter, and has passed these as that.
  const { extents } = memory as ArgumentMemory;
  const passed = checks.filter(
    (one) => one.kind === "checkIndex" && indices.some((index, n) => one.index === index && one.extent === extents[n]),
  );
  const moved = new Set([...hoisted, ...passed, again]);
  const operands = [choice!.operands[0], ...arms.map((arm) => (arm === place.variable ? again : current).result)];
  const next = { ...choice!, result: variable(again.result.type), operands };
  const carried = [...loop.carried, { variable: again.result, initial, next: next.result }];
  build.add([{ ...loop, carried, body: [...loop.body.filter((one) => !moved.has(one)), next] }]);
  return [];
}

export const carryLoads = (body: readonly Statement[]): Statement[] =>
  rewrite(body, (loop, build) => {
    if (loop.kind !== "loop" || containsEffect(loop.body, Effect.writes | Effect.synchronises | Effect.prints))
      return undefined;
    const counted = loop.carried.length > 1 && countedLoopOf(loop);
    return counted && loop.carried.some((place) => carry(build, loop, counted, place)) ? [] : undefined;
  });
