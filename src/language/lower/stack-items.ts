/**
 * Objects in a stack that are changed. Memory holds copies, so this is sound only while each object is in one place:
 *
 *     stack.push(p)            `p` moves there. Its name may still be read, but not written or pushed again.
 *     stack.at(-1).turn++      the item has its slot as its home: a write goes there, and other items are read again
 *     stack.pop().depth--      the item is an object like any other. The rest may be that one, so they are detached.
 *
 * All that have been in a stack have its root among their `storedIn`, and a write to one spoils those that are detached.
 */
import type { Context } from "./context.ts";
import { allocate, withItems } from "./objects.ts";
import {
  type Aggregate,
  type Contents,
  optionsOf,
  type Root,
  UNDEFINED,
  unusable,
  type Value,
  type View,
} from "./values.ts";

export const IS_COPY = unusable(
  "shared-object",
  "This object is in an array whose length changes at run time, or has been, and may be in another place too. Such " +
    "an array holds copies. Change a copy, as in { ...stack[i] }, or replace the item: stack[i] = { ...stack[i], depth }.",
);

export const detached = (contents: Contents, root: Root): Contents => ({
  ...contents,
  home: IS_COPY,
  frozen: IS_COPY,
  storedIn: [...new Set(contents.storedIn).add(root)],
});

/** Whether it is, or may still be, an item of a stack whose items change. A copy elsewhere would miss those changes. */
export const mayBeInStack = ({ home }: Contents): boolean =>
  optionsOf(home).some((one) => one === IS_COPY || (one.kind === "view" && !!one.root.storage));

const spoilt = (contents: Contents): Contents =>
  withItems(
    contents,
    contents.items.map(() => IS_COPY),
  );

const isIn = ({ home }: Contents, root: Root): boolean =>
  optionsOf(home).some((one) => one.kind === "view" && one.root === root);

/** The item in a slot of a plain array in memory. One that `isTaken` is there no more. */
export function itemIn(cx: Context, slot: View, isTaken = false): Value {
  const own = (one: Value): Value =>
    one.kind === "aggregate" && !one.contents.frozen
      ? allocate(cx, { ...one.contents, home: isTaken ? UNDEFINED : slot, storedIn: [slot.root] }, one.traits)
      : one;
  const item = slot.root.storage?.read(slot.origin) as Value;
  return item.kind === "choice" ? { ...item, options: item.options.map(own) } : own(item);
}

/** For when an item leaves the stack, as any that has been read may be that one. */
export function detachItems(cx: Context, root: Root): void {
  for (const [cell, contents] of cx.variables.objectsInViews()) {
    if (isIn(contents, root)) cx.variables.set(cell, detached(contents, root));
  }
}

/** Follows a write to an object in registers, which may be or have been in a stack. */
export function noteChanged(cx: Context, object: Aggregate, home: Value): void {
  const { storedIn } = object.contents;
  if (!storedIn) return;
  const root = home.kind === "view" ? home.root : undefined;
  if (home.kind === "view") {
    root?.storage?.write(home.origin, allocate(cx, { ...object.contents, home: UNDEFINED }, object.traits));
  }
  for (const [cell, contents] of cx.variables.objectsInViews()) {
    cx.spend(1);
    if (contents.frozen) {
      const mayBeSame = contents.items[0] !== IS_COPY && contents.storedIn?.some((one) => storedIn.includes(one));
      if (mayBeSame) cx.variables.set(cell, spoilt(contents));
    } else if (root && cell !== object.cell && isIn(contents, root)) {
      const now = contents.home.kind === "view" ? root.storage?.read(contents.home.origin) : undefined;
      const isAlike = now?.kind === "aggregate" && String(now.keys) === String(contents.keys);
      cx.variables.set(cell, isAlike ? withItems(contents, now.items) : spoilt(detached(contents, root)));
    }
  }
}
