// Tells indices such as `2 * i` and `2 * i + 1` apart, so that a store to one struct leaves the copy of another usable.
import type { Operand } from "../../ir/nodes.ts";
import type { Context } from "./context.ts";

/** `scale * base + offset`, wrapped to 32 bits. */
interface Linear {
  readonly base?: Operand;
  readonly scale: number;
  readonly offset: number;
}

const linearForms = (): Map<Operand, Linear> => new Map();

function linearOf(cx: Context, operand: Operand): Linear {
  if (operand.kind === "constant") return { scale: 0, offset: operand.value as number };
  return cx.once(linearForms).get(operand) ?? { base: operand, scale: 1, offset: 0 };
}

export function noteLinear(cx: Context, result: Operand, operator: "+" | "-" | "*", x: Operand, y: Operand): void {
  if (x.kind === y.kind) return;
  const [a, b] = [linearOf(cx, x), linearOf(cx, y)];
  const sign = operator === "-" ? -1 : 1;
  const [scale, offset] =
    operator === "*"
      ? [Math.imul(a.scale, b.offset) + Math.imul(b.scale, a.offset), Math.imul(a.offset, b.offset)]
      : [a.scale + sign * b.scale, a.offset + sign * b.offset];
  cx.once(linearForms).set(result, { base: a.base ?? b.base, scale: scale | 0, offset: offset | 0 });
}

export function mayCoincide(cx: Context, x: Operand, y: Operand): boolean {
  const [a, b] = [linearOf(cx, x), linearOf(cx, y)];
  return a.base !== b.base || a.scale !== b.scale || a.offset === b.offset;
}
