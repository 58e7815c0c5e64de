// What a function names from outside itself: the values that it has captured, and the few globals.
import type { AnyNode } from "acorn";
import { elementCount } from "../../core/shapes.ts";
import type { Scalar, TableMemory, Type } from "../../ir/nodes.ts";
import { coerce, loadedType } from "../../ir/types.ts";
import { TYPED_ARRAYS } from "../builtins/array-types.ts";
import { globalNamed } from "../builtins/globals.ts";
import { builtinFunction, EXTENSIONS } from "../builtins/tables.ts";
import { isClassText } from "../capture/demands.ts";
import {
  type Captured,
  type CapturedFunction,
  type CapturedObject,
  type Definition,
  MAX_ITEMS_HELD,
  MAX_TABLE_ENTRIES,
  TOO_MANY_ENTRIES,
} from "../definition.ts";
import { parseClass, parseFunction } from "../syntax/parse.ts";
import { pathKey, pathOf } from "../syntax/toolchains.ts";
import { asElement } from "./arrays.ts";
import { privateMethod, privateNamesOf } from "./classes.ts";
import type { Context } from "./context.ts";
import { hiddenValue } from "./hidden.ts";
import { refuseMissing } from "./missing.ts";
import { commonBigType, fits, mergedKind } from "./number-types.ts";
import { contentsOf, timelessObject } from "./objects.ts";
import { int } from "./operands.ts";
import { newFixture, readOnly } from "./prototypes.ts";
import {
  type Aggregate,
  type Class,
  type Closure,
  literal,
  lookUp,
  type Root,
  unusable,
  type Value,
} from "./values.ts";
import { viewOfMemory } from "./views.ts";

const imported = (): Map<object, Value> => new Map();
const importedAsF32 = (): Map<object, Value> => new Map();
/** The type of a table of literals depends on the default float. */
const importedValues = (cx: Context): Map<object, Value> => cx.once(cx.float === "f32" ? importedAsF32 : imported);
const closures = (): Map<Definition, Closure> => new Map();

export function closureOf(cx: Context, definition: Definition): Closure {
  const known = cx.once(closures).get(definition);
  if (known) return known;
  const { root, refusal } = parseFunction(definition.source.text);
  if (refusal || !root) {
    const { code, message, start, end } = refusal as NonNullable<typeof refusal>;
    const user = cx.frame.caller && !cx.frame.definition.internal ? [cx.site] : [];
    throw cx.error(code, message, [{ source: definition.source, start, end }, ...user]);
  }
  const closure: Closure = { kind: "closure", node: root, definition, birth: -1 };
  cx.once(closures).set(definition, closure);
  return closure;
}

function table(
  cx: Context,
  name: string,
  element: Type,
  shape: number[],
  items: Scalar[],
  more?: Partial<Root>,
): Value {
  const values = items.map((item) => coerce(element, item));
  const memory: TableMemory = { space: "table", name, element, shape, values };
  return viewOfMemory(cx, memory, shape.map(int), { frozen: readOnly(name), birth: -1, array: "plain", ...more });
}

const itemsOf = (one: Captured): readonly Captured[] | undefined =>
  typeof one === "object" && one?.kind === "array" ? one.items : undefined;

/** The lengths of an array, of its first item, and so on. */
function outlineOf(array: Captured): number[] {
  const items = itemsOf(array);
  return items ? [items.length, ...outlineOf(items[0])] : [];
}

/** The entries of nested arrays, if they form a box of that shape that holds numbers, bigints or booleans. */
function entriesOfBox(array: Captured, shape: readonly number[]): Scalar[] | undefined {
  let level: readonly Captured[] = [array];
  for (const length of shape) {
    if (level.some((one) => itemsOf(one)?.length !== length)) return undefined;
    level = level.flatMap((one) => itemsOf(one) ?? []);
  }
  const family = typeof level[0];
  const isUniform = ["number", "bigint", "boolean"].includes(family) && level.every((one) => typeof one === family);
  return isUniform ? (level as Scalar[]) : undefined;
}

function literalTable(cx: Context, name: string, shape: number[], literals: Scalar[]): Value {
  if (typeof literals[0] === "boolean") return table(cx, name, "bool", shape, literals, { literals });
  const numbers = (literals as (number | bigint)[]).map((value) => ({ kind: "literal", value }) as const);
  if (typeof literals[0] === "number") {
    const kind = mergedKind(cx, numbers);
    return table(cx, name, kind.type, shape, literals, { literals, kind });
  }
  const type = commonBigType(numbers);
  if (numbers.every(({ value }) => fits(value, type))) return table(cx, name, type, shape, literals, { literals });
  return unusable(
    "bad-uses",
    `The bigints of ${name} fit neither i64 nor u64. Put them in a BigUint64Array to wrap them.`,
  );
}

const fixtures = (): Map<Captured, Value> => new Map();

/** A member of a class or a prototype. Only a method that says `super` needs to know where it was found. */
function importMember(cx: Context, holder: Aggregate, name: string, captured: Captured): Value {
  const isNode = typeof captured === "object" && captured !== null;
  if (isNode && captured.kind === "accessor") {
    const [get, set] = [captured.get, captured.set].map((one) =>
      one ? importMember(cx, holder, name, one) : undefined,
    );
    return { kind: "accessor", get, set };
  }
  if (isNode && captured.kind === "object" && name === "prototype") return importPrototype(cx, captured) as Value;
  const value = importValue(cx, captured, name);
  return value.kind === "closure" && /\bsuper\b/.test(value.definition.source.text)
    ? { ...value, home: holder }
    : value;
}

/** Members are imported when they are first used, as some are likely to be no functions of the kernel language. */
function importMembers(cx: Context, holder: Aggregate, fields: ReadonlyMap<string, Captured>, owner: Captured): void {
  const members = new Map<string, Value>();
  const defer = (name: string, resolve: () => Value): void => {
    let value: Value | undefined;
    members.set(name, { kind: "deferred", resolve: () => (value ??= resolve()) });
  };
  const text = typeof owner === "object" && owner?.kind === "function" ? owner.definition.source.text : "";
  for (const name of isClassText(text) && text.includes("#")
    ? privateNamesOf(parseClass(text), "MethodDefinition")
    : []) {
    defer(name, () => privateMethod(cx, importValue(cx, owner, name) as Class, name) as Value);
  }
  for (const [name, field] of fields) if (!members.has(name)) defer(name, () => importMember(cx, holder, name, field));
  holder.cell.value = contentsOf([...members.values()], [...members.keys()], readOnly("This class"));
}

function importPrototype(cx: Context, captured: Captured): Value | undefined {
  if (typeof captured !== "object" || captured === null) return undefined;
  if (captured.kind !== "object") return importValue(cx, captured, "The parent class");
  let prototype = cx.once(fixtures).get(captured);
  if (!prototype) {
    prototype = newFixture(cx, [], -1, importPrototype(cx, captured.prototype));
    importMembers(cx, prototype, captured.fields, captured.fields.get("constructor"));
    cx.once(fixtures).set(captured, prototype);
  }
  return prototype;
}

function importFunction(cx: Context, captured: CapturedFunction): Value {
  const { definition, fields } = captured;
  const { text } = definition.source;
  if (fields.size === 0 && !isClassText(text)) return closureOf(cx, definition);
  let made = cx.once(fixtures).get(captured);
  if (!made) {
    const properties = newFixture(cx, [], -1, importPrototype(cx, captured.prototype));
    importMembers(cx, properties, fields, captured);
    made = isClassText(text)
      ? { kind: "class", node: parseClass(text), definition, birth: -1, properties }
      : { ...closureOf(cx, definition), properties };
    cx.once(fixtures).set(captured, made);
  }
  return made;
}

function importInstance(cx: Context, captured: CapturedObject, name: string): Value {
  const { fields, prototype } = captured;
  const object = timelessObject(cx, contentsOf([], []), { prototype: importPrototype(cx, prototype) });
  // Its fields may lead back to it.
  importedValues(cx).set(captured, object);
  const items = Array.from(fields, ([key, field]) => importValue(cx, field, key));
  object.cell.value = contentsOf(items, [...fields.keys()], readOnly(name));
  return object;
}

function importObject(cx: Context, captured: Captured & object, name: string): Value {
  switch (captured.kind) {
    case "function":
      return importFunction(cx, captured);
    case "global":
      return globalNamed(cx, captured.path) ?? unusable("unknown-member", `A kernel cannot use ${captured.path}.`);
    case "varying":
      return hiddenValue(cx, captured);
    case "accessor":
      return unusable("bad-uses", `${name} is an accessor, which a kernel cannot use.`);
    case "struct":
      return captured;
    case "typedArray": {
      const { type, items } = captured;
      const array = TYPED_ARRAYS[type] ?? "f16";
      if (items.length === 0) return timelessObject(cx, contentsOf([], undefined, readOnly(name)), { element: array });
      return table(cx, name, loadedType(array), [items.length], [...items], { array });
    }
    case "array": {
      // Rows may be one array many times over, so a few bytes can stand for any number of entries.
      const shape = outlineOf(captured);
      const isVast = elementCount(shape.filter(Boolean)) > MAX_TABLE_ENTRIES;
      if (isVast) return importObject(cx, { kind: "unusable", what: TOO_MANY_ENTRIES }, name);
      const entries = entriesOfBox(captured, shape);
      if (entries && entries.length > MAX_ITEMS_HELD) return literalTable(cx, name, shape, entries);
      const items = captured.items.map((item) => importValue(cx, item, name));
      const element = captured.type === undefined ? undefined : (TYPED_ARRAYS[captured.type] ?? "f16");
      const held = items.map((item) => (element && item.kind === "literal" ? asElement(cx, item, element) : item));
      return timelessObject(cx, contentsOf(held, undefined, readOnly(name)), { element });
    }
    case "object":
      return importInstance(cx, captured, name);
    case "unusable":
      return unusable(
        "bad-uses",
        `${name} is ${captured.what}, which a kernel cannot use. It can capture numbers, bigints, strings, booleans, ` +
          "objects, arrays, typed arrays, element types, functions and classes. Pass a view as an argument." +
          (/Weak(Map|Set)/.test(captured.what) ? " If a compiler made it for #private members, target ES2022." : ""),
      );
  }
}

function importValue(cx: Context, captured: Captured, name: string): Value {
  if (typeof captured !== "object" || captured === null) return literal(captured);
  const values = importedValues(cx);
  const known = values.get(captured);
  if (known) return known;
  values.set(captured, unusable("bad-uses", `${name} is an array that contains itself, which a kernel cannot use.`));
  const value = importObject(cx, captured, name);
  values.set(captured, value);
  return value;
}

/** The value that the function has captured for this very expression, if it starts at a free name. */
export function listedValue(cx: Context, node: AnyNode): Value | undefined {
  const { uses } = cx.frame.definition;
  const path = uses.size > 0 ? pathOf(node) : undefined;
  if (!path || lookUp(cx.scope, path[0]) || !uses.has(pathKey(path))) return undefined;
  return cx.usable(importValue(cx, uses.get(pathKey(path)), path[path.length - 1]));
}

/** The value of a free name. `path` is the name with the members that follow it. */
export function freeValue(cx: Context, path: readonly string[]): Value {
  const [name] = path;
  const { uses } = cx.frame.definition;
  if (uses.has(name)) return cx.usable(importValue(cx, uses.get(name), name));
  const extension = cx.frame.definition.internal && EXTENSIONS.get(name);
  if (extension) return builtinFunction(cx, name, extension);
  return globalNamed(cx, name) ?? refuseMissing(cx, path);
}
