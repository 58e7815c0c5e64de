// Built-in functions that are written in the kernel language itself. As text, no bundler rewrites them.
import { Definition } from "../definition.ts";
import { call } from "../lower/calls.ts";
import type { Context } from "../lower/context.ts";
import { getMember } from "../lower/members.ts";
import { closureOf } from "../lower/outside.ts";
import { literal, type Value } from "../lower/values.ts";
import { NO_OPTIONS } from "../options.ts";
import { builtinObject, type Table } from "./tables.ts";

export type Library = (cx: Context, name: string, values: readonly Value[]) => Value;

/** `text` is a function that gets the built-in functions of `table`, and returns an object of functions. */
export function library(title: string, table: Table, text: string): Library {
  const definition = new Definition(text, title, NO_OPTIONS, { internal: true });
  return (cx, name, values) => {
    const functions = call(cx, closureOf(cx, definition), [builtinObject(cx, "acc", table)]);
    return call(cx, getMember(cx, functions, literal(name)), values);
  };
}
