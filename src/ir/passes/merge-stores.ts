/**
 * A branch whose arms only work out a value each for one element becomes one store, which needs no mask.
 *
 *     if (c) y[i] = a + 1; else y[i] = b   =>   y[i] = select c, a + 1, b
 *     if (y[i] < a) y[i] = a               =>   y[i] = select y[i] < a, a, y[i]       for narrow integers
 */
import { sizeOf } from "../../core/element-types.ts";
import { computationOf, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Memory, Operand, Statement } from "../nodes.ts";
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
 * Gives the empty arm of a branch a store of the narrow integer that its turn has loaded, as few processors can store
 * those under a mask. The kernel must reach the view only there, and by all the turn's indices.
 */
export function withBytesStoredAgain(body: readonly Statement[]): Statement[] {
  const accessesTo = memoised((_: Memory): Statement[] => []);
  forEachStatement(body, (one) => "place" in one && accessesTo(one.place.memory).push(one));
  const complete = (list: readonly Statement[], turn: readonly Operand[]): Statement[] =>
    list.map((branch) => {
      const store = branch.kind === "if" && branch.whenFalse.length === 0 ? branch.whenTrue.at(-1) : undefined;
      const [load, ...others] = store?.kind === "store" ? accessesTo(store.place.memory) : [];
      if (branch.kind === "if" && store?.kind === "store" && load.kind === "load" && others.length === 1) {
        const [from, to] = [load.place, store.place];
        const isOwn = turn.length > 0 && turn.every((index) => to.indices.includes(index));
        const isSame = from.offset === to.offset && areEqual(from.indices, to.indices, new Map());
        const isNarrow = sizeOf(to.type) < 4 && load.result.type === "i32";
        if (isOwn && isSame && isNarrow && list.includes(load) && branch.whenTrue.slice(0, -1).every(isCheap))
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
