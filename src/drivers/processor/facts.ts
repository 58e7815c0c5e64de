// What a launch lets its code assume.
import { type LaunchFacts, type ViewFacts, viewFacts } from "../../codegen/simd/launch-facts.ts";
import { sizeOf } from "../../core/element-types.ts";
import type { Launch } from "../../runtime/driver.ts";

export const factsOf = ({ program, views, aliased, sweep }: Launch): LaunchFacts => ({
  views: views.map(({ shape, pitches }, index) => viewFacts(sizeOf(program.views[index].element), shape, pitches)),
  aliased,
  sweep: sweep !== undefined,
});

/** Goes by the keys, so that it stays right when the generator learns a new fact. */
export function sameFacts<T extends LaunchFacts | ViewFacts>(a: T, b: T): boolean {
  for (const key in a) {
    const [x, y] = [a[key], b[key]];
    if (x === y) continue;
    if (!Array.isArray(x) || !Array.isArray(y)) return false;
    for (let index = 0; index < x.length; index++) {
      const isRecord = typeof x[index] === "object" && x[index] !== null;
      if (isRecord ? !sameFacts(x[index], y[index]) : x[index] !== y[index]) return false;
    }
  }
  return true;
}
