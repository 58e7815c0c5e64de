// What the rest of the library asks of the compiler's front end.
import { BoundedMap } from "../core/bounded-map.ts";
import type { FloatType, Program, Routine, Type } from "../ir/nodes.ts";
import { Narrowings } from "../ir/numbers/variants.ts";
import { definitionOf, type Snapshot } from "./capture/snapshot.ts";
import { type Kernel, presentOf } from "./kernel.ts";
import { type FixedExtent, lowerKernel, lowerRoutine, type Specialisation } from "./lower/entry.ts";
import { parameterName } from "./parameters.ts";

export { isClosedText } from "./capture/scopes.ts";
export { describeFunction } from "./capture/snapshot.ts";
export { textOfFunction } from "./definition.ts";
export { helperFromText, isKernel, isLibraryKernel, kernelFromText, presentOf, wrappedBy } from "./kernel.ts";

export type { Snapshot, Specialisation };

const PROGRAMS_KEPT = 512;

export interface Programs {
  /** Each launch takes the one that suits the sizes of its numbers. */
  readonly narrowings: Narrowings;
  readonly fixedExtents: readonly FixedExtent[];
}

/** Shared by all kernels that are the same, so that one made anew for each launch is still compiled only once. */
const byContent = new BoundedMap<string, Programs>(PROGRAMS_KEPT);
const bySnapshot = new WeakMap<Snapshot, BoundedMap<string, Programs>>();

export const suitsExtents = ({ fixedExtents }: Programs, { views }: Specialisation): boolean =>
  fixedExtents.every(([view, axis, length]) => views?.[view].shape[axis] === length);

export function programsOf(kernel: Kernel, specialisation: Specialisation, body = presentOf(kernel)): Programs {
  const { blockDim, warpSize, constants, lacksF64 = false, overlaps = [], views } = specialisation;
  const pairs = overlaps.map((one) => one.views.join(one.shift ? "~" : "="));
  const own = bySnapshot.get(body) ?? new BoundedMap<string, Programs>(PROGRAMS_KEPT);
  bySnapshot.set(body, own);
  const lower = (): Programs => {
    const { program, rules, fixedExtents } = lowerKernel(body.definition, kernel.signature, specialisation);
    return { narrowings: new Narrowings(program, rules), fixedExtents };
  };
  let variant = `${blockDim} ${warpSize} ${lacksF64} ${pairs} ${constants.map((value) => (Object.is(value, -0) ? "-0" : value))}`;
  // Only a program can tell which extents it rests on. One that was made for others leads on to a longer key.
  for (;;) {
    const programs = own.getOrMake(variant, () =>
      byContent.getOrMake(
        JSON.stringify([kernel.name, kernel.signature.map(parameterName), variant]) + body.identity,
        lower,
      ),
    );
    if (suitsExtents(programs, specialisation)) return programs;
    variant += ` ${programs.fixedExtents.map(([view, axis]) => views?.[view].shape[axis])}`;
  }
}

/** The program for arguments of a usual size. */
export const compileKernel = (kernel: Kernel, specialisation: Specialisation): Program =>
  programsOf(kernel, specialisation).narrowings.for();

/** Compiles `fn(acc, ...parameters)`, which returns a scalar or an array of scalars. */
export function compileRoutine(
  fn: (...args: never[]) => unknown,
  parameterTypes: readonly Type[],
  { float = "f64", lacksF64 = false }: { readonly float?: FloatType; readonly lacksF64?: boolean } = {},
): Routine {
  return lowerRoutine(definitionOf(fn), parameterTypes, float, !lacksF64);
}
