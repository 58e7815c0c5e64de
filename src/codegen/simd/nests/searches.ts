/**
 * Loops that end at the first turn in which something holds. The lanes skip the turns in which nothing happens, and the
 * loop itself goes on from the first in which something might.
 *
 *     for (k = 0; k < n; k++) if (x[k] > t) break
 *       =>   for (k = 0; k + width <= n && !any(x[k + lane] > t); k += width); for (; k < n; k++) if (x[k] > t) break
 */
import { wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { invarianceIn } from "../../../ir/analysis/invariance.ts";
import { type Counter, counterOf } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly, isPure } from "../../../ir/effects.ts";
import type { Label, Loop, Operand, Statement } from "../../../ir/nodes.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { constant, variable } from "../../../ir/types.ts";
import { escapesOf, fallsThrough, forEachStatement, someStatement } from "../../../ir/walk.ts";
import { MOST_STEP } from "./independence.ts";

export interface Search {
  readonly counter: Counter;
  readonly step: number;
  /** What gives the same in every turn. */
  readonly hoisted: readonly Statement[];
  /** The rest, with no checks, and with a jump to `found` wherever the loop would be left. */
  readonly turn: readonly Statement[];
  readonly found: Label;
  /** The indices that a turn may use, each with its extent. They rise or fall evenly with the counter. */
  readonly bounds: readonly (readonly [index: Operand, extent: Operand])[];
}

/** For a loop that counts by one, has another way out, and until then changes nothing but flags. */
export function searchOf(loop: Loop): Search | undefined {
  const definitions = definitionsOf([loop]);
  const counter = counterOf(loop, definitions);
  const step = counter?.step.kind === "constant" && counter.step.type === "i32" && Number(counter.step.value);
  if (!counter || step !== (counter.rises ? 1 : -1) || !fallsThrough(loop.body)) return undefined;
  if (loop.carried.some((one) => one.variable !== counter.variable && one.variable.type !== "bool")) return undefined;
  const { isInvariant, takeOut } = invarianceIn([loop]);
  const hoisted = loop.body.filter((one) => isPure(one) && takeOut(one));
  const rest = loop.body.filter((one) => one !== counter.test && !hoisted.includes(one));
  const [outer, found] = [escapesOf(rest), { name: "found" }];
  if (outer.size === 0 || !isInvariant(counter.limit) || someStatement(rest, ({ kind }) => kind === "atomic"))
    return undefined;

  const bounds: Search["bounds"][number][] = [];
  function untilFound(list: readonly Statement[]): Statement[] {
    if (!fallsThrough(list) && [...escapesOf(list)].every((label) => outer.has(label)))
      return [{ kind: "exit", site: loop.site, label: found, values: [constant("bool", true)] }];
    return list.flatMap((one) => {
      if (one.kind !== "checkIndex") return mapBodies(one, untilFound);
      bounds.push([one.index, one.extent]);
      return [];
    });
  }
  const turn = untilFound(rest);
  // The lanes read past the turn that ends the loop, where no check or proof may cover them.
  forEachStatement(turn, (load) => {
    if (load.kind !== "load") return;
    const { memory, indices } = load.place;
    const extents = memory.space === "argument" ? memory.extents : memory.shape.map((size) => constant("i32", size));
    bounds.push(...extents.map((extent, axis) => [indices[axis], extent] as const));
  });
  const formOf = wrappingFormsOf(definitions);
  const isEven = ([index, extent]: readonly Operand[]): boolean =>
    isInvariant(extent) &&
    [...formOf(index).terms].every(
      ([atom, n]) => isInvariant(atom) || (atom === counter.variable && Math.abs(n) <= MOST_STEP),
    );
  const isSpecial = (one: Statement): boolean =>
    !hasOnly(one, Effect.reads | Effect.branches) ||
    (one.kind === "exit" && outer.has(one.label)) ||
    ("place" in one && one.place.arrays !== undefined && one.place.arrays.length > 0);
  const isPlain = bounds.every(isEven) && !someStatement(turn, isSpecial);
  return isPlain ? { counter, step, hoisted, turn, found, bounds } : undefined;
}

/** Whether all that the turn with this counter may read lies within its memory. */
function isWithinBounds(build: Builder, { counter, hoisted, bounds }: Search, loop: Loop, at: Operand): Operand {
  const results = bounds.map(([index]) => index);
  const own = definitionsOf(loop.body.filter((one) => !hoisted.includes(one)));
  const body = backwardSlice(results, own, () => true);
  return inline(build, { parameters: [counter.variable], body, results }, [at]).reduce<Operand>(
    (all, index, n) => {
      const [unsigned, extent] = [index, bounds[n][1]].map((one) => build.cast("convert", "u32", one));
      return build.compute("and", all, build.compute("lt", unsigned, extent));
    },
    constant("bool", true),
  );
}

/** Adds what stands for the loop. */
export function spreadSearch(build: Builder, loop: Loop, search: Search, width: number): void {
  const { counter, step, hoisted, turn, found } = search;
  const { site } = loop;
  const flags = loop.carried.filter((one) => one.variable !== counter.variable);
  const [parameters, initial] = [flags.map((one) => one.variable), flags.map((one) => one.initial)];
  const happens = variable("bool");
  const ending = build.collect(() => {
    const changes = flags.map((one) => build.compute("ne", one.variable, one.next));
    const changed = changes.reduce<Operand>((a, b) => build.compute("or", a, b), constant("bool", false));
    build.add([{ kind: "exit", site, label: found, values: [changed] }]);
  });
  const body: Statement[] = [{ kind: "block", site, label: found, results: [happens], body: [...turn, ...ending] }];

  build.add(hoisted);
  const [resumed] = build.block(["i32"], (exit) =>
    build.loop([counter.initial], ([start]) => {
      const [from, to] = [start, counter.limit].map((one) => build.cast("convert", "i64", one));
      build.if(build.compute("lt", build.compute("sub", ...(step > 0 ? [to, from] : [from, to])), width), () =>
        exit(start),
      );
      const ends = [start, build.compute("add", start, step * (width - 1))];
      const isSafe = build.compute("and", ...ends.map((at) => isWithinBounds(build, search, loop, at)));
      build.if(build.compute("not", isSafe), () => exit(start), false);

      const lane = build.position("lane");
      const at = build.compute("add", start, build.compute("mul", lane, step));
      const routine = { parameters: [counter.variable, ...parameters], body, results: [happens] };
      const [predicate] = inline(build, routine, [at, ...initial]);
      const any = variable("bool");
      build.add([{ kind: "warpVote", site, result: any, of: "any", predicate }]);
      build.if(any, () => {
        const first = build.acrossWarp("min", build.compute("select", predicate, lane, width));
        exit(build.compute("add", start, build.compute("mul", first, step)));
      });
      return [build.compute("add", start, step * width)];
    }),
  );
  const carried = loop.carried.map((one) => (one.variable === counter.variable ? { ...one, initial: resumed } : one));
  build.add([{ ...loop, inLanes: false, carried, body: loop.body.filter((one) => !hoisted.includes(one)) }]);
}
