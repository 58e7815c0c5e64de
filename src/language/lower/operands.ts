// Small operations on operands, which leave out what a constant makes needless.
import type { Constant, Operand, Type } from "../../ir/nodes.ts";
import { constant, sameOperand } from "../../ir/types.ts";
import type { Context } from "./context.ts";

export const TRUE = constant("bool", true);
export const FALSE = constant("bool", false);
export const int = (value: number): Constant => constant("i32", value);
export const ZERO = int(0);

const isConstant = (operand: Operand, value: number): boolean =>
  operand.kind === "constant" && Number(operand.value) === value;

export const convert = (cx: Context, operand: Operand, type: Type): Operand =>
  operand.type === type ? operand : cx.compute("convert", [operand], type);

export const wrap = (cx: Context, operand: Operand, type: Type): Operand =>
  operand.type === type ? operand : cx.compute("wrap", [operand], type);

export function select(cx: Context, condition: Operand, a: Operand, b: Operand): Operand {
  if (condition.kind === "constant") return condition.value ? a : b;
  return sameOperand(a, b) ? a : cx.compute("select", [condition, a, b]);
}

export function and(cx: Context, a: Operand, b: Operand): Operand {
  if (a.kind === "constant") return a.value ? b : a;
  return b.kind === "constant" ? and(cx, b, a) : cx.compute("and", [a, b]);
}

export function or(cx: Context, a: Operand, b: Operand): Operand {
  if (a.kind === "constant") return a.value ? a : b;
  return b.kind === "constant" ? or(cx, b, a) : cx.compute("or", [a, b]);
}

export const not = (cx: Context, a: Operand): Operand => cx.compute("not", [a]);

/** The selector of a choice is often a selection between two constants, whose condition then is the answer. */
export function equals(cx: Context, a: Operand, value: number): Operand {
  const { operation, operands: [condition, first, second] = [] } = cx.indexOperations.get(a) ?? {};
  if (operation !== "select" || first.kind !== "constant" || second.kind !== "constant") {
    return cx.compute("eq", [a, constant(a.type, value)]);
  }
  if (first.value === value) return second.value === value ? TRUE : condition;
  return second.value === value ? not(cx, condition) : FALSE;
}

export function addIndices(cx: Context, a: Operand, b: Operand): Operand {
  return isConstant(a, 0) ? b : isConstant(b, 0) ? a : cx.compute("add", [a, b]);
}
