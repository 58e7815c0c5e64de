/**
 * A branch whose arms only work out a value each for one element becomes one store, which needs no mask.
 *
 *     if (c) y[i] = a + 1; else y[i] = b   =>   y[i] = select c, a + 1, b
 *     if (y[i] < a) y[i] = a               =>   y[i] = select y[i] < a, a, y[i]       where no mask can store it
 */
import { sizeOf } from "../../core/element-types.ts";
import { isHalf } from "../../core/half.ts";
import { computationOf, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Load, Memory, Operand, Statement } from "../nodes.ts";
import { mapBodies, rewrite } from "../rewrite.ts";
import { forEachStatement, operandsOf } from "../walk.ts";
import { isCheap } from "./if-conversion.ts";

function areEqual(a: readonly Operand[], b: readonly Operand[], definitions: Definitions): boolean {
  return a.every((x, n) => {
    const y = b[n];
    if (x === y || x.type !== y?.type) return x === y;
    if (x.kind === "constant" && y.kind === "constant") return Object.is(x.value, y.value);
    const [left, right] = [x, y].map((operand) => computationOf(operand, definitions));
    return (
      left !== undefined && left.operation === right?.operation && areEqual(left.operands, right.operands, definitions)
    );
  });
}

/**
 * Gives the empty arm of a branch a store of what its turn has loaded, for elements below `leastMaskedBytes`, which would
 * be stored lane by lane. It must be the kernel's one write to the view, and by all the turn's indices.
 */
export function withElementsStoredAgain(body: readonly Statement[], leastMaskedBytes: number): Statement[] {
  const accessesTo = memoised((_: Memory): Statement[] => []);
  forEachStatement(body, (one) => "place" in one && accessesTo(one.place.memory).push(one));
  const complete = (list: readonly Statement[], turn: readonly Operand[]): Statement[] =>
    list.map((branch, at) => {
      const store = branch.kind === "if" && branch.whenFalse.length === 0 ? branch.whenTrue.at(-1) : undefined;
      if (branch.kind === "if" && store?.kind === "store" && sizeOf(store.place.type) < leastMaskedBytes) {
        const { memory, offset, indices, type } = store.place;
        const loadsIt = (one: Statement): one is Load =>
          one.kind === "load" && one.place.offset === offset && areEqual(one.place.indices, indices, new Map());
        const load = accessesTo(memory)
          .filter(loadsIt)
          .find((one) => list.slice(0, at).includes(one));
        const isOwn = turn.length > 0 && turn.every((index) => indices.includes(index));
        const isOnlyWrite = accessesTo(memory).every((one) => one === store || one.kind === "load");
        // A boolean or a half float would not come back with the same bits.
        const keepsBits = load?.result.type === store.value.type && type !== "bool" && !isHalf(type);
        if (isOwn && isOnlyWrite && keepsBits && branch.whenTrue.slice(0, -1).every(isCheap))
          return { ...branch, whenFalse: [{ ...store, value: load.result }] };
      }
      return mapBodies(branch, (inner) => complete(inner, branch.kind === "distribute" ? branch.indices : turn));
    });
  return complete(body, []);
}

export const mergeStores = (body: readonly Statement[], mostSpeculated: number): Statement[] =>
  rewrite(body, (branch, build) => {
    if (branch.kind !== "if") return undefined;
    const { condition, whenTrue, whenFalse } = branch;
    const [first, second] = [whenTrue.at(-1), whenFalse.at(-1)];
    if (first?.kind !== "store" || second?.kind !== "store" || first.value.type !== second.value.type) return undefined;
    const [a, b] = [first.place, second.place];
    if (a.memory !== b.memory || a.offset !== b.offset || a.type !== b.type) return undefined;

    const cheap = [...whenTrue, ...whenFalse].filter(isCheap);
    const [checks, others] = [whenTrue, whenFalse].map((arm) => arm.slice(0, -1).filter((one) => !isCheap(one)));
    const areChecks =
      checks.length === others.length && [...checks, ...others].every(({ kind }) => kind === "checkIndex");
    if (!areChecks || cheap.length > mostSpeculated) return undefined;
    const tested = (list: readonly Statement[]): Operand[] => list.flatMap(operandsOf);
    if (!areEqual([...a.indices, ...tested(checks)], [...b.indices, ...tested(others)], definitionsOf(cheap)))
      return undefined;
    // Whichever arm fails its check must be the one that is named.
    build.add([...cheap, ...(checks.length > 0 ? [{ ...branch, whenTrue: checks, whenFalse: others }] : [])]);
    build.add([{ ...first, value: build.compute("select", condition, first.value, second.value), agreed: undefined }]);
    return [];
  });
