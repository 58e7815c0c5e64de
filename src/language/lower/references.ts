// From names and chains of members in the text to what they refer to.
import type { AnyNode, Expression, Identifier, MemberExpression } from "acorn";
import { pathOf } from "../syntax/toolchains.ts";
import type { Context } from "./context.ts";
import { member, type Reference, referTo } from "./members.ts";
import { Held } from "./objects.ts";
import { freeValue, listedValue } from "./outside.ts";
import { literal, lookUp, type Value } from "./values.ts";

/** `whole` is the chain that the name starts, which an error about an import needs. */
export function referenceToName(cx: Context, node: Identifier, whole: AnyNode = node): Reference {
  const cell = lookUp(cx.scope, node.name);
  if (cell?.value && cell.value.kind !== "unusable") return referTo(cell.value, cell);
  const outer = cx.node;
  cx.node = node;
  if (cell) cx.usable(cell.value ?? cx.fail("before-declaration", `${node.name} is used before its declaration.`));
  const value = freeValue(cx, pathOf(whole) ?? [node.name]);
  cx.node = outer;
  return referTo(value);
}

export const keyOfMember = (cx: Context, { computed, property }: MemberExpression): Value =>
  computed ? cx.evaluate(property as Expression) : literal((property as Identifier).name);

/** Evaluates a key, during which the object that it is a key of may be written to. */
function withKey(cx: Context, from: Reference, node: MemberExpression, whole: AnyNode): Reference {
  const isPlain = !node.computed || node.property.type === "Identifier" || node.property.type === "Literal";
  const held = isPlain || from.kind !== "value" ? undefined : new Held(cx);
  if (from.kind === "value") held?.add(from.value);
  const key = keyOfMember(cx, node);
  cx.node = whole;
  return member(cx, held && from.kind === "value" ? { ...from, value: held.release()[0] } : from, key);
}

/** The variable that holds the expression's value afterwards. A minifier writes `p = q; p.x = 1` as `(p = q).x = 1`. */
function holderOf(node: AnyNode): Identifier | undefined {
  if (node.type === "SequenceExpression") return holderOf(node.expressions[node.expressions.length - 1]);
  if (node.type === "AssignmentExpression") return holderOf(node.left);
  return node.type === "Identifier" ? node : undefined;
}

/** A fault at any step of a chain shows the `whole` of it. */
export function referenceOf(cx: Context, node: Expression, whole: AnyNode = node, parent: AnyNode = node): Reference {
  if (node.type === "Identifier") return referenceToName(cx, node, parent);
  if (node.type !== "MemberExpression") {
    const value = cx.evaluate(node);
    const holder = holderOf(node);
    return referTo(value, holder && lookUp(cx.scope, holder.name));
  }
  const listed = listedValue(cx, node);
  return listed ? referTo(listed) : withKey(cx, referenceOf(cx, node.object as Expression, whole, node), node, whole);
}
