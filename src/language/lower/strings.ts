// Constant strings, such as an alphabet or the name of a mode. JavaScript itself works out their methods.
import { fold } from "./arithmetic.ts";
import { createArray } from "./arrays.ts";
import type { Context } from "./context.ts";
import { pick } from "./forms.ts";
import { checkedIndex } from "./indices.ts";
import { int } from "./operands.ts";
import { knownValue, literal, RUN_TIME_STRING, type Value } from "./values.ts";

/** Those that take an index, which may be a run-time one. */
const INDEXED = /^(charAt|charCodeAt|codePointAt)$/;
/** None of them can make a much longer string, or depends on the locale. */
const CONSTANT = /^(at|includes|(last)?[iI]ndexOf|(starts|ends)With|slice|substring|split|trim|to(Low|Upp)erCase)$/;

/** The result of `at` for an index of the string that only the running kernel knows. */
export function characterAt(cx: Context, text: string, index: Value, at = (n: number) => literal(text[n])): Value {
  cx.spend(text.length);
  const items = Array.from({ length: Math.max(text.length, 1) }, (_, n) => at(n));
  return pick(cx, checkedIndex(cx, index, int(text.length)), items);
}

export function stringMember(cx: Context, text: string, name: string): Value | undefined {
  if (name === "length") return literal(text.length);
  if (!INDEXED.test(name) && !CONSTANT.test(name)) return undefined;
  const apply = (...values: unknown[]) => Reflect.get(String.prototype, name).apply(text, values);
  const call = (values: readonly Value[]): Value => {
    if (values.some((value) => value.kind !== "literal" && knownValue(value) === undefined)) {
      return INDEXED.test(name)
        ? characterAt(cx, text, values[0], (n) => literal(apply(n)))
        : cx.usable(RUN_TIME_STRING);
    }
    const known = values.map(knownValue);
    if (name !== "split") return fold(cx, () => apply(...known));
    const [separator, limit] = known;
    return createArray(cx, apply(separator, limit === undefined ? limit : Number(limit)).map(literal));
  };
  return { kind: "builtin", name: `${name}()`, call };
}
