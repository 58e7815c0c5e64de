// Atomics across the lanes of a warp.
import type { Atomic } from "../../ir/nodes.ts";
import { isFloat } from "../../ir/types.ts";
import { FALSE } from "../vector-ir/builder.ts";
import type { Input, StoredType } from "../vector-ir/instructions.ts";
import { type Address, offsetBy, offsetsOf, regularAccess, resolve } from "./accesses.ts";
import { applyAt, updated } from "./cells.ts";
import type { Context } from "./context.ts";
import { reducerOf } from "./passes/private-updates.ts";
import { type Reduction, reduceLanes } from "./reductions.ts";
import { scanLanes } from "./warps.ts";

/** Whether the values of lanes that name one cell may be combined first, and applied at once. */
function canCombine({ uses, math }: Context, atomic: Atomic): boolean {
  const [reducer, hasFloats] = [reducerOf(atomic), isFloat(atomic.result.type)];
  if (uses.has(atomic.result)) return reducer === "add" && !hasFloats;
  return reducer !== undefined && !(reducer === "add" && hasFloats && math === "exact");
}

/** For an update whose lanes surely name one cell, and are combined each time. */
export function reductionOfUpdate(context: Context, atomic: Atomic): Reduction | undefined {
  const isOneCell = atomic.place.indices.every((index) => context.divergence.strideOf(index) === 0);
  if (!isOneCell || atomic.accumulator !== undefined || !canCombine(context, atomic)) return undefined;
  return { combiner: reducerOf(atomic)!, value: atomic.operands[0] };
}

function applyCombined(
  context: Context,
  atomic: Atomic,
  address: Input,
  mask: Input,
  total?: Input,
): Input | undefined {
  const { out, values } = context;
  if (atomic.accumulator !== undefined) return void context.privates.accumulate(atomic, address, mask);
  const value = values.lanesOf(atomic.operands[0]);
  const old = applyAt(out, atomic, address, total ? [total] : reduceLanes(context, reducerOf(atomic)!, [value], mask));
  if (!context.uses.has(atomic.result)) return undefined;
  const before = out.compute("sub", scanLanes(context, "add", value, mask), value);
  return out.compute(atomic.operation as "add" | "sub", old, before);
}

function applyToEachLane(context: Context, atomic: Atomic, address: Address, mask: Input): Input | undefined {
  const { out, values } = context;
  const inputs = [offsetsOf(context, address), ...atomic.operands.map(values.lanesOf)];
  return out.eachLane(mask, inputs, ([offset, ...operands]) => {
    const held = applyAt(out, atomic, offsetBy(context, address.base, offset), operands);
    return context.uses.has(atomic.result) ? held : undefined;
  });
}

/** Lanes whose indices turn out to be equal are combined, and neighbours in a private table are updated as a vector. */
function applyUnread(context: Context, atomic: Atomic, address: Address, mask: Input, total?: Input): void {
  const { out, values } = context;
  const regular = regularAccess(context, address, atomic.place.type as StoredType, mask);
  function applyRegular(): void {
    const access = { ...regular!.access(), region: undefined };
    if (access.spread === undefined) applyCombined(context, atomic, access.address, mask, total);
    else {
      const old = out.load(atomic.result.type, access);
      out.store(access, updated(out, atomic.operation, old, atomic.operands.map(values.lanesOf)));
    }
  }
  const isUsable = regular && (regular.spread === undefined || atomic.table !== undefined);
  out.if(isUsable ? regular.guard : FALSE, applyRegular, () => applyToEachLane(context, atomic, address, mask), true);
}

function addressOf(context: Context, atomic: Atomic): Address {
  const inView = resolve(context, atomic.place);
  const origin = context.privates.redirect(atomic, inView.origin);
  return { ...inView, origin, base: context.out.compute("add", origin, inView.offset) };
}

/** Whether it goes to a private table lane by lane. Nothing can tell when it does, so it may wait for others. */
export const isScatteredUpdate = ({ values }: Context, atomic: Atomic): boolean =>
  atomic.table !== undefined &&
  reducerOf(atomic) !== undefined &&
  atomic.place.indices.some((index) => !values.of(index).pattern);

/** Makes such updates in one loop over the lanes, as for the fields of a struct. */
export function emitScatteredUpdates(context: Context, updates: readonly Atomic[], mask: Input): void {
  const { out, values } = context;
  const addresses = updates.map((update) => addressOf(context, update));
  const inputs = updates.flatMap((update, n) => [offsetsOf(context, addresses[n]), values.lanesOf(update.operands[0])]);
  out.site = updates[0].site;
  out.eachLane(mask, inputs, (scalars) => {
    for (const [n, update] of updates.entries()) {
      const element = offsetBy(context, addresses[n].origin, scalars[2 * n]);
      applyAt(out, update, out.compute("add", element, addresses[n].offset), [scalars[2 * n + 1]]);
    }
    return undefined;
  });
}

/** `total` is that of `reductionOfUpdate`, if it has one. */
export function emitAtomic(context: Context, atomic: Atomic, mask: Input, total?: Input): void {
  const address = addressOf(context, atomic);
  const combines = canCombine(context, atomic);
  if (combines && !context.uses.has(atomic.result)) {
    applyUnread(context, atomic, address, mask, total);
    return;
  }
  const old =
    combines && address.terms.length === 0
      ? applyCombined(context, atomic, address.base, mask, total)
      : applyToEachLane(context, atomic, address, mask);
  if (old) context.values.bind(atomic.result, old);
}
