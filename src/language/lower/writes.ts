// Changing an object in registers, and with it all that may be the same object.
import type { Operand } from "../../ir/nodes.ts";
import { haveOneTag, liveAliases } from "./aliasing.ts";
import type { Context } from "./context.ts";
import { dispatch } from "./flow.ts";
import { either } from "./forms.ts";
import { fieldOf, withField } from "./objects.ts";
import { TRUE } from "./operands.ts";
import { noteChanged } from "./stack-items.ts";
import { store } from "./stores.ts";
import { ABSENT, type Aggregate, type Contents, isSameLiteral, UNDEFINED, type Value, type View } from "./values.ts";
import { fieldView } from "./views.ts";

/** `update` gives the new contents of the object, or of an alias of it, which is that object if `isSame` holds. */
export function change(cx: Context, object: Aggregate, update: (old: Contents, isSame: Operand) => Contents): void {
  const { frozen } = object.contents;
  if (frozen) cx.usable(frozen);
  for (const one of [object, ...liveAliases(object)]) {
    const isSame = one === object ? TRUE : haveOneTag(cx, object, one);
    if (isSame.kind === "constant" && !isSame.value) continue;
    cx.spend(1 + one.items.length / 8);
    cx.variables.set(one.cell, update(one.contents, isSame));
  }
}

/** Writes to the object in its view, if it is in one, and else in registers. */
export function writeTo(cx: Context, object: Aggregate, inView: (home: View) => void, inRegisters: () => void): void {
  const { frozen, home } = object.contents;
  if (frozen) cx.usable(frozen);
  dispatch(cx, cx.usable(home), (place) => {
    if (place.kind === "view" && !place.root.storage) inView(place);
    else {
      inRegisters();
      noteChanged(cx, object, place);
    }
    return UNDEFINED;
  });
}

/** Gives the object a field of its own, whatever its prototype has. */
export function setField(cx: Context, object: Aggregate, key: string, value: Value): void {
  // Some constructors mark their prototype at each call.
  if (object.cell.birth < 0 && isSameLiteral(fieldOf(object, key), value)) return;
  writeTo(
    cx,
    object,
    (home) => store(cx, fieldView(cx, home, key), value),
    () =>
      change(cx, object, (old, isSame) => {
        const field = fieldOf(old, key);
        const changed = withField(old, key, either(cx, isSame, value, field ?? ABSENT));
        return field || isSame.kind === "constant" ? changed : { ...changed, hasOptionalFields: true };
      }),
  );
}
