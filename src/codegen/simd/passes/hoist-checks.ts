/**
 * A loop whose bounds are loaded has no interior. If it can only run to its end, its checks of the counter go before it.
 *
 *     for (k = a; k < b; k++) { check k, n; … }
 *       =>   if (a < b && (a < 0 || n < b)) { check a, n; check n, n }; for (…) …
 */
import { wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { hoistingFrom } from "../../../ir/analysis/invariance.ts";
import { countedLoopOf, hasInnerLoop, stepsByOne } from "../../../ir/analysis/loops.ts";
import { backwardSlice, definitionsOf, dependsOnLoads } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { containsEffect, Effect } from "../../../ir/effects.ts";
import type { CheckIndex, Loop, Operand, Statement } from "../../../ir/nodes.ts";
import { inline, rewrite } from "../../../ir/rewrite.ts";

function hoist(build: Builder, loop: Loop, isLoaded: (operand: Operand) => boolean): [] | undefined {
  const counted = countedLoopOf(loop);
  if (!counted || containsEffect(loop.body, Effect.prints | Effect.synchronises | Effect.meetsWarp)) return undefined;
  const { variable, initial, limit, rises, reachesLimit } = counted.counter;
  if (variable.type !== "i32" || !rises || !stepsByOne(counted.counter)) return undefined;
  const inside = definitionsOf([loop]);
  const [formOf, before] = [wrappingFormsOf(inside), hoistingFrom(build, [loop])];
  const isFixed = hoistingFrom(new Builder(loop.site), [loop]);
  function follows(check: Statement): check is CheckIndex {
    if (check.kind !== "checkIndex" || check.index.type !== "i32" || !isFixed(check.extent)) return false;
    const atoms = [...formOf(check.index).terms].filter(([atom]) => atom !== variable).map(([atom]) => atom);
    return (
      formOf(check.index).terms.get(variable) === 1 && atoms.every(isFixed) && [initial, limit, ...atoms].some(isLoaded)
    );
  }
  const checks = counted.turn.filter(follows);
  const end = checks.length > 0 && before(limit);
  if (!end) return undefined;

  const extents = checks.map(({ extent }) => before(extent)!);
  const unsigned = (value: Operand): Operand => build.cast("convert", "u32", value);
  build.if(build.compute(reachesLimit ? "le" : "lt", initial, end), () => {
    const steps = unsigned(build.compute("sub", build.compute("sub", end, initial), Number(!reachesLimit)));
    for (const [n, check] of checks.entries()) {
      const body = backwardSlice([check.index], inside, () => true);
      const [first] = inline(build, { parameters: [variable], body, results: [check.index] }, [initial]);
      const extent = extents[n];
      const beyond = build.compute(
        "add",
        build.cast("convert", "u64", unsigned(first)),
        build.cast("convert", "u64", steps),
      );
      const fail = (): void => build.add([first, extent].map((index) => ({ ...check, index, extent })));
      build.if(build.compute("le", build.cast("convert", "u64", extent), beyond), fail, false);
    }
  });
  build.add([{ ...loop, body: loop.body.filter((one) => !checks.includes(one as CheckIndex)) }]);
  return [];
}

export function hoistChecks(body: readonly Statement[]): Statement[] {
  const definitions = definitionsOf(body);
  const isLoaded = dependsOnLoads(definitions);
  return rewrite(body, (loop, build) =>
    loop.kind === "loop" && !hasInnerLoop(loop.body) ? hoist(build, loop, isLoaded) : undefined,
  );
}
