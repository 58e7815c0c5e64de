// What a statement, with all that is inside it, does to the memory that is declared outside it.
import { elementCount } from "../../core/shapes.ts";
import { type Affine, distance, wrappingFormsOf } from "../analysis/affine.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Memory, Operand, Place, Program, Statement } from "../nodes.ts";
import { forEachStatement } from "../walk.ts";
import { type Location, locationOf } from "./activity.ts";

export interface Usage {
  readonly read: ReadonlySet<Location>;
  readonly written: ReadonlySet<Location>;
  /** The part of that which is written other than by adding to it. */
  readonly replaced: ReadonlySet<Location>;
  readonly places: readonly Place[];
}

export function usageOf(body: readonly Statement[], additions: ReadonlySet<Statement>): Usage {
  const [read, written, replaced] = [new Set<Location>(), new Set<Location>(), new Set<Location>()];
  const declared = new Set<Memory>();
  const places: Place[] = [];
  forEachStatement(body, (statement) => {
    if (statement.kind === "clear") declared.add(statement.memory);
    if (!("place" in statement) || declared.has(statement.place.memory)) return;
    const location = locationOf(statement.place);
    const operation = statement.kind === "atomic" ? statement.operation : statement.kind;
    const adds = additions.has(statement) || operation === "add" || operation === "sub";
    places.push(statement.place);
    if (operation !== "load") written.add(location);
    if (!adds) (operation === "load" ? read : replaced).add(location);
  });
  return { read, written, replaced, places };
}

/** A test for the locations of which each thread of a block reaches one element, its own, as with `y[globalIdx.x]`. */
export function ownedByThreads({ body, blockDim }: Program): (location: Location) => boolean {
  const definitions = definitionsOf(body);
  const formOf = wrappingFormsOf(definitions);
  const isOfBlock = memoised((operand: Operand): boolean => {
    const made = definitions.get(operand);
    if (made?.kind === "position") return made.of === "blockIdx" || made.of === "gridDim";
    return !made || (made.kind === "compute" && made.operands.every(isOfBlock));
  });
  function tellsThread({ terms }: Affine): boolean {
    const [[atom, count] = [], ...others] = [...terms].filter(([one]) => !isOfBlock(one));
    const made = atom && definitions.get(atom);
    return made?.kind === "position" && made.of === "threadIdx" && made.axis === 0 && count === 1 && !others.length;
  }
  return memoised((location: Location): boolean => {
    const [first, ...others] = usageOf(body, new Set()).places.filter((place) => locationOf(place) === location);
    const isOwn = (index: Operand, axis: number): boolean =>
      tellsThread(formOf(index)) && others.every(({ indices }) => distance(formOf(index), formOf(indices[axis])) === 0);
    return blockDim[0] === elementCount(blockDim) && first?.indices.some(isOwn) === true;
  });
}
