// Classes and `new`. An instance is an object like any other, which knows its prototype at compile time.
import type { MethodDefinition, PropertyDefinition } from "acorn";
import { type ClassNode, type FunctionNode, initialiserOf, refusalIn } from "../syntax/parse.ts";
import { staticKey } from "../syntax/toolchains.ts";
import { type Context, siteKey } from "./context.ts";
import { dispatch } from "./flow.ts";
import { keyOf } from "./members.ts";
import { fieldOf, newObject, withField } from "./objects.ts";
import { lookUpProperty, newFixture, prototypeChain } from "./prototypes.ts";
import { keepScope } from "./scopes.ts";
import {
  type Accessor,
  type Aggregate,
  type Builtin,
  type Class,
  type Closure,
  describe,
  literal,
  UNDEFINED,
  type Value,
} from "./values.ts";
import { setField } from "./writes.ts";

/** A function in the text of the class. */
function methodOf(cx: Context, owner: Class, node: FunctionNode, isStatic: boolean, callParent?: Builtin): Closure {
  const { definition, birth, scope, settings } = owner;
  const refusal = refusalIn(node);
  if (refusal) throw cx.error(refusal.code, refusal.message, [{ ...refusal, source: definition.source }, cx.site]);
  const home = isStatic ? owner.properties : (lookUpProperty(cx, owner, "prototype") as Aggregate);
  return { kind: "closure", node, definition, birth, scope, settings, home, callParent };
}

/** A getter and a setter of one name make one property. */
function asProperty({ kind }: MethodDefinition, method: Value, earlier: Value | undefined): Value {
  if (kind !== "get" && kind !== "set") return method;
  return { ...(earlier?.kind === "accessor" ? earlier : {}), kind: "accessor", [kind]: method } as Accessor;
}

/** For a class from outside, whose private methods are in its text alone. */
export function privateMethod(cx: Context, owner: Class, name: string): Value | undefined {
  let property: Value | undefined;
  for (const member of owner.node.body.body) {
    if (member.type !== "MethodDefinition" || staticKey(member) !== name) continue;
    property = asProperty(member, methodOf(cx, owner, member.value, member.static), property);
  }
  return property;
}

function addField(cx: Context, owner: Class, field: PropertyDefinition, self: Value, target: Aggregate): void {
  const key = staticKey(field);
  if (key === undefined)
    cx.fail("unsupported-syntax", "A field of a class needs a plain name. Assign it in the constructor.");
  setField(
    cx,
    target,
    key,
    field.value ? cx.call(methodOf(cx, owner, initialiserOf(field), field.static), [], self) : UNDEFINED,
  );
}

const prototypesBySite = (): Map<string, Aggregate> => new Map();

/** It is the same object when the kernel is compiled again, since the form of a stack's items is kept and names it. */
function newPrototype(cx: Context, node: ClassNode, birth: number, parent: Value | undefined): Aggregate {
  const fresh = newFixture(cx, [], birth, parent);
  const site = `${siteKey(cx, node)} ${cx.frame.turn}`;
  const known = cx.once(prototypesBySite).get(site);
  const prototype = known && known.traits.prototype === parent ? known : fresh;
  Object.assign(prototype.cell, { value: fresh.contents, birth });
  cx.once(prototypesBySite).set(site, prototype);
  return prototype;
}

export function defineClass(cx: Context, node: ClassNode): Class {
  const parent = node.superClass ? cx.evaluate(node.superClass) : undefined;
  if (parent && !isConstructor(parent)) {
    cx.fail(
      "not-a-function",
      `A class extends a class that is known at compile time, but this is ${describe(parent)}.`,
    );
  }
  const scope = cx.enterScope();
  const ownName = node.id && cx.declare(node.id.name, true);
  keepScope(cx);
  const birth = cx.clock++;
  const prototype = newPrototype(cx, node, birth, parent && (lookUpProperty(cx, parent, "prototype") ?? parent));
  const properties = newFixture(cx, [["prototype", prototype]], birth, parent);
  const { definition, settings } = cx.frame;
  const made: Class = { kind: "class", node, definition, birth, scope, settings, properties };
  const define = (holder: Aggregate, key: string, value: Value): void => {
    holder.cell.value = withField(holder.contents, key, value);
  };
  define(prototype, "constructor", made);
  for (const member of node.body.body) {
    if (member.type !== "MethodDefinition" || member.kind === "constructor") continue;
    const [holder, key] = [member.static ? properties : prototype, keyOf(cx, member)];
    define(holder, key, asProperty(member, methodOf(cx, made, member.value, member.static), fieldOf(holder, key)));
  }
  if (ownName) cx.variables.set(ownName, made);
  for (const member of node.body.body) {
    if (member.type === "StaticBlock") cx.call(methodOf(cx, made, initialiserOf(member), true), [], made);
    else if (member.type === "PropertyDefinition" && member.static) addField(cx, made, member, made, properties);
  }
  cx.scope = scope.parent;
  return made;
}

const isConstructor = (value: Value): boolean =>
  value.kind === "class" ||
  (value.kind === "builtin" && !!value.construct) ||
  (value.kind === "closure" && value.node.type !== "ArrowFunctionExpression" && !value.home);

export const privateNamesOf = ({ body }: ClassNode, type?: string): string[] => [
  ...new Set(
    body.body.flatMap((member) =>
      "key" in member && member.key.type === "PrivateIdentifier" && member.type === (type ?? member.type)
        ? `#${member.key.name}`
        : [],
    ),
  ),
];

/** A private name is a key like any other here, so two classes of one object cannot each have their own. */
function checkPrivateNames(cx: Context, callee: Value): void {
  const names = prototypeChain(cx, callee).flatMap((link) => (link.kind === "class" ? privateNamesOf(link.node) : []));
  const twice = names.find((name, n) => names.indexOf(name) < n);
  if (twice)
    cx.fail("unsupported-syntax", `This class and a parent of it both declare ${twice}. Rename one of the two.`);
}

/** Runs a constructor on the object, and gives what `new` is to give. */
function initialise(cx: Context, callee: Value, self: Aggregate, values: readonly Value[]): Value {
  if (callee.kind === "builtin") return callee.construct?.(values, self) ?? self;
  let result: Value = self;
  if (callee.kind !== "class") result = cx.call(callee, values, self);
  else {
    const members = callee.node.body.body;
    const parent = callee.properties.traits.prototype;
    const start = (given: readonly Value[]): Value => {
      if (parent && initialise(cx, parent, self, given) !== self) {
        cx.fail("unsupported-syntax", `A class cannot extend ${describe(parent)} in a kernel. Keep that in a field.`);
      }
      for (const member of members) {
        if (member.type === "PropertyDefinition" && !member.static) addField(cx, callee, member, self, self);
      }
      return self;
    };
    const own = members.find((member): member is MethodDefinition => "kind" in member && member.kind === "constructor");
    if (!parent || !own) start(values);
    const callParent: Builtin = { kind: "builtin", name: "super", call: start };
    if (own) result = cx.call(methodOf(cx, callee, own.value, false, callParent), values, self);
  }
  return dispatch(cx, result, (one) => (one.kind === "literal" || one.kind === "typed" ? self : one));
}

/** `new callee(...values)`. */
export function construct(cx: Context, given: Value, values: readonly Value[]): Value {
  return dispatch(cx, given, (callee) => {
    if (!isConstructor(callee)) cx.fail("not-a-function", `This is ${describe(callee)}, but new takes a class.`);
    if (callee.kind === "builtin") return callee.construct?.(values) as Value;
    checkPrivateNames(cx, callee);
    const prototype = lookUpProperty(cx, callee, "prototype");
    // An object literal may have been assigned as the prototype, and no merge may now replace it by a copy.
    if (prototype?.kind === "aggregate") prototype.cell.isMovable = false;
    return initialise(cx, callee, newObject(cx, [], undefined, { prototype }), values);
  });
}

/** `value instanceof given`. */
export function isInstance(cx: Context, value: Value, given: Value): Value {
  return dispatch(cx, given, (callee) => {
    if (callee.kind === "builtin" && callee.hasInstance) {
      return dispatch(cx, value, (one) => literal(callee.hasInstance?.(one)));
    }
    if (!isConstructor(callee)) cx.fail("not-a-function", `This is ${describe(callee)}, but instanceof takes a class.`);
    const prototype = lookUpProperty(cx, callee, "prototype") ?? callee;
    return dispatch(cx, value, (one) =>
      literal(one.kind === "aggregate" && prototypeChain(cx, one).indexOf(prototype) > 0),
    );
  });
}
