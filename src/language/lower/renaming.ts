/**
 * Where paths meet, a variable may be any object that it held on one of them. So two that trade their objects on one
 * path would seem to share them from then on. But an identity is only a name: within one path they may be dealt out
 * anew, as long as all that hold one agree. Giving each variable back the name it began with keeps the two apart.
 */
import type { Context } from "./context.ts";
import { areAlike, partsLike } from "./forms.ts";
import { mapObjects } from "./objects.ts";
import type { Identity, Value } from "./values.ts";
import type { Changes } from "./variables.ts";

type Pair = readonly [now: Identity, before: Identity];

function collectPairs(cx: Context, now: Value, before: Value, pairs: Pair[]): void {
  if (now === before || now.kind !== "aggregate" || before.kind !== "aggregate" || !areAlike(now, before)) return;
  cx.spend(1 + now.items.length / 64);
  const pair: Pair = [now.identities[0], before.identities[0]];
  if (pair.every((identity) => identity && !identity.frozen && !identity.home)) pairs.push(pair);
  for (const [n, item] of partsLike(now, before).entries()) collectPairs(cx, now.items[n], item, pairs);
}

function heldByOthers(cx: Context, changes: Changes): Set<Identity> {
  const held = new Set<Identity>();
  for (const cell of cx.variables.holdingObjects) {
    if (!cell.value || changes.has(cell)) continue;
    mapObjects(cx, cell.value, (object) => {
      for (const identity of object.identities) held.add(identity);
      return object;
    });
  }
  return held;
}

/** A one-to-one renaming that honours as many of the pairs as it can, those that need no change first. */
function permutationOf(pairs: readonly Pair[]): Map<Identity, Identity> {
  const forward = new Map<Identity, Identity>();
  const backward = new Map<Identity, Identity>();
  for (const [now, before] of [...pairs.filter(([a, b]) => a === b), ...pairs]) {
    if (forward.has(now) || backward.has(before)) continue;
    forward.set(now, before);
    backward.set(before, now);
  }
  for (const displaced of backward.keys()) {
    if (forward.has(displaced)) continue;
    let freed = displaced;
    while (backward.has(freed)) freed = backward.get(freed) as Identity;
    forward.set(displaced, freed);
  }
  return forward;
}

/**
 * Renames the objects in `changes`, the end of a path that began at the current state. Returns the same renaming for
 * any other value that the path brings along.
 */
export function restoreIdentities(cx: Context, changes: Changes): (value: Value) => Value {
  const pairs: Pair[] = [];
  for (const [cell, value] of changes) if (cell.value && !cell.ended) collectPairs(cx, value, cell.value, pairs);
  const earlier = pairs.length > 1 ? new Set(pairs.map(([, before]) => before)) : undefined;
  if (!earlier || !pairs.some(([now, before]) => now !== before && earlier.has(now))) return (value) => value;

  const pinned = heldByOthers(cx, changes);
  const names = permutationOf(pairs.filter((pair) => !pair.some((identity) => pinned.has(identity))));
  const rename = (value: Value): Value =>
    mapObjects(cx, value, (object) => ({
      ...object,
      identities: object.identities.map((one) => names.get(one) ?? one),
    }));
  for (const [cell, value] of changes) changes.set(cell, rename(value));
  return rename;
}
