// Loads that are made before the program asks for them.
import type { Builder } from "./builder.ts";
import type { ArgumentMemory, Load, Operand } from "./nodes.ts";
import { constant } from "./types.ts";

/** What the load from an argument gives at these indices, or zero if they are out of bounds. */
export function loadIfInBounds(build: Builder, load: Load, indices: readonly Operand[]): Operand {
  const { extents } = load.place.memory as ArgumentMemory;
  const result = { ...load.result };
  return build.block([result.type], (exit) => {
    const tests = indices.flatMap((index, axis) => [
      build.compute("le", 0, index),
      build.compute("lt", index, extents[axis]),
    ]);
    const loaded = (): void => {
      build.add([{ ...load, result, place: { ...load.place, indices } }]);
      exit(result);
    };
    build.if(
      tests.reduce((a, b) => build.compute("and", a, b)),
      loaded,
      true,
    );
    exit(constant(result.type, 0));
  })[0];
}
