/**
 * Makes a load before the loop in which it does not change. The loop may never reach it, so it gets a guard, and its
 * checks stay where they are. Both passes are for views that do not overlap.
 *
 *     for (j < n) if (j !== i) s += p[3 * j] - p[3 * i]
 *       =>   own = p[3 * i], if in bounds; for (j < n) if (j !== i) s += p[3 * j] - own
 */
import { sizeOf } from "../../core/element-types.ts";
import { wrappingFormsOf } from "../analysis/affine.ts";
import { hoistingFrom } from "../analysis/invariance.ts";
import { definitionsOf, dependsOn } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type { Load, Loop, Operand, Place, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { loadIfInBounds } from "../speculation.ts";
import { forEachStatement, isWritten, someStatement } from "../walk.ts";

/** More would not stay in registers. */
const MOST_LOADS = 12;

/** Those that lanes would gather or shuffle. */
export function hoistLoads(body: readonly Statement[]): readonly Statement[] {
  const definitions = definitionsOf(body);
  const formOf = wrappingFormsOf(definitions);
  const isLane = (operand: Operand): boolean => {
    const made = definitions.get(operand);
    if (made?.kind === "position") return made.of === "threadIdx";
    return made?.kind === "distribute" && made.indices.at(-1) === operand;
  };
  const varies = dependsOn(definitions, isLane);
  function isScattered({ memory, indices, type }: Place): boolean {
    const terms = [...formOf(indices.at(-1)!).terms].filter(([atom]) => varies(atom));
    const isField = sizeOf(memory.element) > sizeOf(type);
    return (
      indices.slice(0, -1).some(varies) || terms.some(([atom, factor]) => isField || factor !== 1 || !isLane(atom))
    );
  }

  return hoistChosen(body, (load) => isScattered(load.place));
}

/** Once interiors have lost their checks, the loads that every turn of a short loop repeats are a good part of its work. */
export function hoistRepeatedLoads(body: readonly Statement[]): readonly Statement[] {
  const isTight = memoised(
    (loop: Loop) => !someStatement(loop.body, ({ kind }) => kind === "loop" || kind === "checkIndex"),
  );
  return hoistChosen(body, (load, loop) => loop.body.includes(load) && isTight(loop));
}

function hoistChosen(body: readonly Statement[], isChosen: (load: Load, loop: Loop) => boolean): readonly Statement[] {
  return rewrite(body, (loop, build) => {
    if (loop.kind !== "loop" || containsEffect(loop.body, Effect.synchronises)) return undefined;
    const [before, isFixed] = [build, new Builder(loop.site)].map((into) => hoistingFrom(into, [loop]));
    const hoisted = new Map<Operand, Operand>();
    forEachStatement(loop.body, (load) => {
      if (load.kind !== "load" || hoisted.size === MOST_LOADS) return;
      const { memory, indices, arrays } = load.place;
      if (memory.space !== "argument" || indices.length === 0 || arrays?.length || !indices.every(isFixed)) return;
      if (!isChosen(load, loop) || isWritten(loop.body, memory)) return;
      const early = indices.map((index) => before(index)!);
      hoisted.set(load.result, loadIfInBounds(build, load, early));
    });
    if (hoisted.size === 0) return undefined;
    build.add(
      rewrite([loop], (one) =>
        one.kind === "load" && hoisted.has(one.result) ? [hoisted.get(one.result)!] : undefined,
      ),
    );
    return [];
  });
}
