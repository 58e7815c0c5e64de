// Each built-in function is one row of a table, from which this makes the object that a kernel sees.
import type { Context } from "../lower/context.ts";
import type { Builtin, Value } from "../lower/values.ts";

export interface FunctionRow {
  /** The least number of arguments. */
  readonly needs: number;
  readonly folds?: Builtin["folds"];
  readonly call: (cx: Context, values: readonly Value[]) => Value;
}

/** A function, or how to get a member that is no function. */
export type Row = FunctionRow | ((cx: Context) => Value);

export type Table = Readonly<Record<string, Row>>;

/** Functions that only the library's own texts can name. A feature adds its own, so that only its users load them. */
export const EXTENSIONS = new Map<string, FunctionRow>();

export const fn = (needs: number, call: FunctionRow["call"]): FunctionRow => ({ needs, call });

export function builtinFunction(cx: Context, name: string, { needs, call, folds }: FunctionRow): Builtin {
  return {
    kind: "builtin",
    name,
    folds,
    call(values) {
      if (values.length < needs) {
        cx.fail("bad-argument", `${name}() takes ${needs} argument${needs > 1 ? "s" : ""}, but got ${values.length}.`);
      }
      return call(cx, values);
    },
  };
}

export function builtinObject(cx: Context, name: string, table: Table): Builtin {
  // Where paths merge, functions are told apart by identity.
  const functions = new Map<string, Builtin>();
  return {
    kind: "builtin",
    name,
    keys: Object.keys(table),
    member(key) {
      if (!Object.hasOwn(table, key)) return undefined;
      const row = table[key];
      if (typeof row === "function") return row(cx);
      if (!functions.has(key)) functions.set(key, builtinFunction(cx, `${name}.${key}`, row));
      return functions.get(key);
    },
  };
}

/** The row of an object that is a member of another. */
export function nested(name: string, table: Table): Row {
  const create = (cx: Context): Builtin => builtinObject(cx, name, table);
  return (cx) => cx.once(create);
}
