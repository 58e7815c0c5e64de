/**
 * Keeps the fields of a turn's own struct, or the channels of its pixel, in variables, and stores them all as it ends.
 * A store under a branch would be a scatter, and would keep the others from being joined into whole vectors.
 *
 *     x = p[i].x; v = p[i].v; if (x < 0) p[i].v = -v   =>   x = p[i].x; v = p[i].v; p[i].v = select x < 0, -v, v
 */
import { type Affine, keyOfTerms, wrappingFormsOf } from "../analysis/affine.ts";
import type { Access } from "../analysis/cells.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { containsEffect, Effect } from "../effects.ts";
import { memoised, numbering } from "../maps.ts";
import type { ArrayMemory, Distribute, Load, Memory, Operand, Statement, Store } from "../nodes.ts";
import { mapBodies, rewrite } from "../rewrite.ts";
import { loadedType, variable } from "../types.ts";
import { escapesOf, forEachStatement } from "../walk.ts";
import { heldPlace, toValues } from "./promote-arrays.ts";

/** More would not stay in registers. */
const MOST_FIELDS = 16;

/** The accesses to each field, if the turns all have fields of their own, and no two names stand for one. */
function fieldsOf(
  { indices: turn }: Distribute,
  accesses: readonly Access[],
  formOf: (index: Operand) => Affine,
  isFixed: (atom: Operand) => boolean,
): Access[][] | undefined {
  const number = numbering();
  const forms = accesses.map(({ place }) => place.indices.map(formOf));
  const termsOf = (indices: readonly Affine[]): string => indices.map((one) => keyOfTerms(one, number)).join(" ");
  if (forms.some((one) => termsOf(one) !== termsOf(forms[0]))) return undefined;
  const isOwnAlong = (index: Operand): boolean =>
    forms[0].some(({ terms }, axis) => {
      const offsets = forms.map((one) => one[axis].offset);
      const isAlone = [...terms.keys()].every((atom) => atom === index || isFixed(atom));
      return isAlone && Math.max(...offsets) - Math.min(...offsets) < Math.abs(terms.get(index) ?? 0);
    });
  if (!turn.every(isOwnAlong)) return undefined;
  const fields = memoised((_: string): Access[] => []);
  const keys = accesses.map(({ place }, n) => `${place.offset} ${forms[n].map(({ offset }) => offset)}`);
  for (const [n, access] of accesses.entries()) fields(keys[n]).push(access);
  return [...new Set(keys)].map(fields);
}

function promote(loop: Distribute): readonly Statement[] {
  const { body } = loop;
  if (escapesOf(body).size > 0 || containsEffect(body, Effect.synchronises)) return body;
  const accessesTo = new Map<Memory, Access[]>();
  forEachStatement(body, (one) => {
    if ("place" in one && !accessesTo.get(one.place.memory)?.push(one)) accessesTo.set(one.place.memory, [one]);
  });
  const definitions = definitionsOf([loop]);
  const formOf = wrappingFormsOf(definitions);
  const isGuarded = (one: Access): boolean => one.kind === "store" && !body.includes(one);
  // Only an access that every turn makes shows that the element exists.
  const canBeHeld = ([first, ...others]: readonly Access[]): boolean =>
    body.includes(first) && others.every(({ place }) => place.type === first.place.type);

  const twins = new Map<Statement, Statement[]>();
  const [cells, stores]: [ArrayMemory[], Statement[]] = [[], []];
  for (const [memory, accesses] of accessesTo) {
    const isPlain = accesses.every(({ kind, place }) => kind !== "atomic" && loadedType(place.type) === place.type);
    if (memory.space !== "argument" || !isPlain || !accesses.some(isGuarded)) continue;
    const fields = fieldsOf(loop, accesses, formOf, (atom) => !definitions.has(atom));
    if (!fields || fields.length < 2 || fields.length > MOST_FIELDS || !fields.every(canBeHeld)) continue;
    for (const field of fields as (Load | Store)[][]) {
      const [first] = field;
      const { site, place } = first;
      const held = heldPlace(place);
      cells.push(held.memory);
      for (const one of field) twins.set(one, [{ ...one, place: held }]);
      if (first.kind === "load") twins.set(first, [first, { kind: "store", site, place: held, value: first.result }]);
      const written = field.findLast((one) => one.kind === "store");
      if (!written) continue;
      const result = variable(loadedType(place.type));
      stores.push(
        { kind: "load", site, place: held, result },
        { kind: "store", site: written.site, place, value: result },
      );
    }
  }
  if (cells.length === 0) return body;
  const replaced = (list: readonly Statement[]): Statement[] =>
    list.flatMap((one) => twins.get(one) ?? mapBodies(one, replaced));
  return toValues([...replaced(body), ...stores], cells);
}

/** For a sweep on views that do not overlap. Gives the same list if nothing changes. */
export function promoteFields(body: readonly Statement[]): readonly Statement[] {
  let hasChanged = false;
  const promoted = rewrite(body, (loop, build) => {
    if (loop.kind !== "distribute" || loop.indices.length === 0 || loop.carried.length > 0) return undefined;
    const turn = promote(loop);
    hasChanged ||= turn !== loop.body;
    build.add([{ ...loop, body: turn }]);
    return [];
  });
  return hasChanged ? promoted : body;
}
