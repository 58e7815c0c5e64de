// What the rest of the library asks of the compiler's front end.
import { BoundedMap } from "../core/bounded-map.ts";
import type { FloatType, Program, Routine, Type } from "../ir/nodes.ts";
import { Narrowings } from "../ir/numbers/variants.ts";
import { definitionOf, type Snapshot } from "./capture/snapshot.ts";
import { type Kernel, presentOf } from "./kernel.ts";
import { lowerKernel, lowerRoutine, type Specialisation } from "./lower/entry.ts";
import { parameterName } from "./parameters.ts";

export { isClosedText } from "./capture/scopes.ts";
export { describeFunction } from "./capture/snapshot.ts";
export { textOfFunction } from "./definition.ts";
export { helperFromText, isKernel, isLibraryKernel, kernelFromText, presentOf, wrappedBy } from "./kernel.ts";

export type { Snapshot, Specialisation };

const PROGRAMS_KEPT = 512;

/** Shared by all kernels that are the same, so that one made anew for each launch is still compiled only once. */
const byContent = new BoundedMap<string, Narrowings>(PROGRAMS_KEPT);
const bySnapshot = new WeakMap<Snapshot, BoundedMap<string, Narrowings>>();

/** The kernel's programs, from which each launch takes the one that suits the sizes of its numbers. */
export function programsOf(kernel: Kernel, specialisation: Specialisation, body = presentOf(kernel)): Narrowings {
  const { blockDim, warpSize, constants, lacksF64 = false, overlapping = [], areShifted = false } = specialisation;
  const variant = `${blockDim} ${warpSize} ${lacksF64} ${overlapping} ${areShifted} ${constants.map((value) => (Object.is(value, -0) ? "-0" : value))}`;
  let own = bySnapshot.get(body);
  const known = own?.get(variant);
  if (known) return known;

  const key = JSON.stringify([kernel.name, kernel.signature.map(parameterName), variant]) + body.identity;
  const programs = byContent.getOrMake(key, () => {
    const { program, rules } = lowerKernel(body.definition, kernel.signature, specialisation);
    return new Narrowings(program, rules);
  });
  own ??= new BoundedMap(PROGRAMS_KEPT);
  bySnapshot.set(body, own);
  own.set(variant, programs);
  return programs;
}

/** The program for arguments of a usual size. */
export const compileKernel = (kernel: Kernel, specialisation: Specialisation): Program =>
  programsOf(kernel, specialisation).for();

/** Compiles `fn(acc, ...parameters)`, which returns a scalar or an array of scalars. */
export function compileRoutine(
  fn: (...args: never[]) => unknown,
  parameterTypes: readonly Type[],
  { float = "f64", lacksF64 = false }: { readonly float?: FloatType; readonly lacksF64?: boolean } = {},
): Routine {
  return lowerRoutine(definitionOf(fn), parameterTypes, float, !lacksF64);
}
