import type {
  AnyNode,
  ArrayExpression,
  AssignmentExpression,
  BinaryExpression,
  CallExpression,
  ConditionalExpression,
  Expression,
  Identifier,
  LogicalExpression,
  MemberExpression,
  ObjectExpression,
  SpreadElement,
  UnaryExpression,
  UpdateExpression,
} from "acorn";
import type { Operand } from "../../ir/nodes.ts";
import { complexMethod } from "../builtins/complex.ts";
import type { Primitive } from "../definition.ts";
import { didYouMean } from "../spelling.ts";
import type { Span } from "../syntax/parse.ts";
import { coverageFunction, isProbe, looksLikeNaming, wrappedArrow } from "../syntax/toolchains.ts";
import { arithmetic, isOperator, unary } from "./arithmetic.ts";
import { createArray, fixLengthOf, hasVaryingLength, isLongView, itemsOf, withoutNullish } from "./arrays.ts";
import { call } from "./calls.ts";
import { construct, defineClass, isInstance } from "./classes.ts";
import { compare, isComparison } from "./comparisons.ts";
import type { Context } from "./context.ts";
import { numeric, truthy } from "./conversions.ts";
import { branch, dispatch, fault } from "./flow.ts";
import { isNumeric, without } from "./forms.ts";
import { fieldsOf, getMember, getMemberIfAny, hasMember, inMemory, keyOf, read, write } from "./members.ts";
import { watchWarpCalls } from "./mergeable-arms.ts";
import { isBig } from "./number-types.ts";
import { newArray, newObject } from "./objects.ts";
import { FALSE, not } from "./operands.ts";
import { listedValue } from "./outside.ts";
import { assignName, bind } from "./patterns.ts";
import { MOST_SELECTED } from "./placement.ts";
import { propertiesOf, prototypeChain } from "./prototypes.ts";
import { keyOfMember, referenceOf, referenceToName, thisValue } from "./references.ts";
import { CALL_PARENT, newClosure, THIS } from "./scopes.ts";
import {
  describe,
  HOLE,
  isAbsent,
  isArray,
  isNullish,
  isUndefined,
  literal,
  lookUp,
  type Typed,
  typed,
  typeOf,
  UNDEFINED,
  type Value,
} from "./values.ts";
import { currentView } from "./views.ts";

/** The operators of `a + b + c + ...`, first to last, and `a`. Such a chain may be too long to recurse through. */
function chainOf<Link extends BinaryExpression | LogicalExpression>(node: Link): [Expression, Link[]] {
  const links: Link[] = [];
  let first: AnyNode = node;
  for (; first.type === node.type; first = (first as Link).left) links.push(first as Link);
  return [first as Expression, links.reverse()];
}

const isNullishText = (node: AnyNode): boolean =>
  node.type === "Identifier"
    ? node.name === "undefined"
    : node.type === "Literal"
      ? node.value === null
      : node.type === "UnaryExpression" && node.operator === "void";

/** Whether its items are rows or objects, so that to test one can only be to ask if it is there. */
function holdsObjects(value: Value): boolean {
  const list = currentView(value);
  if (list.kind === "view") return list.axes.length > 1 || typeof list.element !== "string";
  return isArray(list) && list.items.some(({ kind }) => kind === "aggregate" || kind === "view");
}

/** Evaluates an expression whose user allows for `undefined`, which an index out of bounds then gives. */
function optional(cx: Context, node: Expression, isAllowed = (_holder: Value): boolean => true): Value {
  if (node.type === "ChainExpression") return optionalChain(cx, node.expression, (value) => value, isAllowed);
  // For older targets, compilers write `?.` and `??` with these two.
  if (node.type === "ConditionalExpression") return conditional(cx, node, (arm) => optional(cx, arm, isAllowed));
  if (node.type === "AssignmentExpression" && node.operator === "=" && node.left.type === "Identifier") {
    const value = optional(cx, node.right, isAllowed);
    assignName(cx, node.left, value);
    return value;
  }
  if (node.type !== "MemberExpression" || !node.computed || node.object.type === "Super" || listedValue(cx, node)) {
    return evaluate(cx, node);
  }
  // The store of `counts[k] = (counts[k] ?? 0) + 1` needs the element anyway, and so it stays a plain update.
  const { definition, target } = cx.frame;
  const textOf = ({ start, end }: Span): string => definition.source.text.slice(start, end);
  const isUpdated = target !== undefined && textOf(target) === textOf(node);
  const holder = read(cx, referenceOf(cx, node.object, node, node));
  const key = keyOfMember(cx, node);
  cx.node = node;
  return (isAllowed(holder) && !(isUpdated && holder.kind === "view") ? getMemberIfAny : getMember)(cx, holder, key);
}

function binary(cx: Context, node: BinaryExpression): Value {
  if (isProbe(node)) return literal(node.operator[0] === "!");
  const [first, links] = chainOf(node);
  const operand = (part: Expression, { operator }: BinaryExpression, other: AnyNode): Value =>
    /^[=!]=/.test(operator) && isNullishText(other) ? optional(cx, part) : evaluate(cx, part);
  const isPrivate = (first as AnyNode).type === "PrivateIdentifier";
  let value = isPrivate ? literal(`#${(first as Identifier).name}`) : operand(first, links[0], links[0].right);
  for (const link of links) {
    const { operator } = link;
    const right = operand(link.right, link, link.left);
    cx.node = link;
    if (isOperator(operator)) value = arithmetic(cx, operator, value, right);
    else if (isComparison(operator)) value = compare(cx, operator, value, right);
    else value = operator === "in" ? hasMember(cx, right, value) : isInstance(cx, value, right);
  }
  return value;
}

const isMissing = (cx: Context, value: Value): Operand => truthy(cx, compare(cx, "==", value, UNDEFINED));

/** `left && right()` and its like. The current node is the left one's. */
function shortCircuit(cx: Context, operator: string, left: Value, right: () => Value): Value {
  if (operator === "??") return branch(cx, isMissing(cx, left), right, () => without(cx, left, isNullish));
  const condition = truthy(cx, left);
  const isBoolean = left.kind === "typed" && left.operand.type === "bool";
  if (operator === "&&") {
    const isObject = (option: Value): boolean => option.kind !== "literal" && option.kind !== "typed";
    return branch(cx, condition, right, () => (isBoolean ? literal(false) : without(cx, left, isObject)));
  }
  const isFalsy = (option: Value): boolean => option.kind === "literal" && !option.value;
  return branch(cx, condition, () => (isBoolean ? literal(true) : without(cx, left, isFalsy)), right);
}

/** `part` gets each operand, and the operator after it. */
function logical(cx: Context, node: LogicalExpression, part: (operand: Expression, next?: string) => Value): Value {
  const [first, links] = chainOf(node);
  let value = part(first, links[0].operator);
  for (const [n, { operator, left, right }] of links.entries()) {
    cx.node = left;
    value = shortCircuit(cx, operator, value, () => part(right, links[n + 1]?.operator));
  }
  return value;
}

function conditional(cx: Context, node: ConditionalExpression, part: (arm: Expression) => Value): Value {
  const condition = test(cx, node.test);
  return watchWarpCalls(cx, node, condition, () =>
    branch(
      cx,
      condition,
      () => part(node.consequent),
      () => part(node.alternate),
    ),
  );
}

/** Evaluates an expression of which only the truth matters, so that the types of its parts need not merge. */
export function test(cx: Context, node: Expression): Operand {
  const part = (inner: Expression): Value => typed(test(cx, inner));
  let value: Value;
  if (node.type === "LogicalExpression" && chainOf(node)[1].every(({ operator }) => operator !== "??")) {
    value = logical(cx, node, part);
  } else value = node.type === "ConditionalExpression" ? conditional(cx, node, part) : optional(cx, node, holdsObjects);
  cx.node = node;
  return truthy(cx, value);
}

/** Evaluates an expression for its effects alone, which is how a minifier writes most statements. */
export function discard(cx: Context, node: Expression): Value {
  const part = (inner: Expression): Value => discard(cx, inner);
  if (node.type === "SequenceExpression") node.expressions.forEach(part);
  else if (node.type === "ConditionalExpression") conditional(cx, node, part);
  else if (node.type === "LogicalExpression" && node.operator !== "??") {
    const condition = test(cx, node.left);
    const arms = [() => part(node.right), () => UNDEFINED] as const;
    if (node.operator === "&&") branch(cx, condition, arms[0], arms[1]);
    else branch(cx, condition, arms[1], arms[0]);
  } else evaluate(cx, node);
  return UNDEFINED;
}

function unaryOperator(cx: Context, node: UnaryExpression): Value {
  const { operator, argument } = node;
  if (operator === "void") return discard(cx, argument);
  if (operator === "delete") cx.fail("unsupported-syntax", "A kernel cannot use delete. Make a new object instead.");
  const isTest = operator === "!" && argument.type !== "Literal";
  const value = isTest ? typed(test(cx, argument)) : (operator === "typeof" ? optional : evaluate)(cx, argument);
  cx.node = node;
  if (operator === "typeof") return dispatch(cx, value, (option) => literal(typeOf(option as Typed)));
  if (operator !== "!") return unary(cx, operator, value);
  const opposite = not(cx, truthy(cx, value));
  return opposite.kind === "constant" ? literal(opposite.value) : typed(opposite);
}

/** The two halves of an assignment to a name or a member, whose parts are evaluated only once. */
function targetOf(cx: Context, node: AnyNode, isUpdate: boolean): { get(): Value; set(value: Value): void } {
  if (node.type === "Identifier") {
    return { get: () => read(cx, referenceToName(cx, node)), set: (value) => assignName(cx, node, value) };
  }
  if (node.type !== "MemberExpression") cx.fail("bad-assignment", "This cannot be assigned to.");
  const reference = isUpdate ? inMemory(cx, referenceOf(cx, node)) : referenceOf(cx, node);
  const atTarget = <T>(access: () => T): T => {
    const outer = cx.node;
    cx.node = node;
    const result = access();
    cx.node = outer;
    return result;
  };
  return {
    get: () => atTarget(() => read(cx, reference)),
    set: (value) => atTarget(() => write(cx, reference, value)),
  };
}

function assignment(cx: Context, node: AssignmentExpression): Value {
  const { left, right } = node;
  const operator = node.operator.slice(0, -1);
  if (left.type === "ArrayPattern" || left.type === "ObjectPattern") {
    const value = evaluate(cx, right);
    bind(cx, left, value, false);
    return value;
  }
  const target = targetOf(cx, left, isOperator(operator));
  const assign = (value: Value): Value => {
    target.set(value);
    return value;
  };
  if (operator === "") {
    const { frame } = cx;
    const outer = frame.target;
    frame.target = left;
    try {
      return assign(evaluate(cx, right));
    } finally {
      frame.target = outer;
    }
  }
  const old = target.get();
  cx.node = left;
  if (!isOperator(operator)) return shortCircuit(cx, operator, old, () => assign(evaluate(cx, right)));
  const operand = evaluate(cx, right);
  cx.node = node;
  return assign(arithmetic(cx, operator, old, operand));
}

function update(cx: Context, node: UpdateExpression): Value {
  const counter = coverageFunction(node);
  if (counter !== undefined && !lookUp(cx.scope, counter)) return UNDEFINED;
  const target = targetOf(cx, node.argument, true);
  cx.node = node;
  const old = numeric(cx, target.get());
  const value = arithmetic(cx, node.operator === "++" ? "+" : "-", old, literal(isBig(old) ? 1n : 1));
  target.set(value);
  return node.prefix ? value : old;
}

/** Evaluates the arguments of a call. `parent` is the current node afterwards. */
function list(cx: Context, nodes: readonly (Expression | SpreadElement)[], parent: AnyNode, callee?: Value): Value[] {
  const values = nodes.flatMap((node) => {
    if (node.type !== "SpreadElement") return [evaluate(cx, node)];
    const spread = evaluate(cx, node.argument);
    cx.node = node;
    const isLoop = callee?.kind === "builtin" && callee.folds && (hasVaryingLength(spread) || isLongView(spread));
    return isLoop ? cx.call(cx.arrayMethod(" fold") as Value, [callee], spread) : itemsOf(cx, spread);
  });
  cx.node = parent;
  return values;
}

/** The fields that a spread gives may differ between paths, each of which then goes on by itself. */
function object(cx: Context, properties: ObjectExpression["properties"], earlier: [string, Value][] = []): Value {
  let fields = [...earlier];
  for (const [n, property] of properties.entries()) {
    cx.node = property;
    if (property.type === "Property") {
      fields.push([keyOf(cx, property), evaluate(cx, property.value)]);
      continue;
    }
    const spread = evaluate(cx, property.argument);
    if (spread.kind !== "choice") fields = fields.concat(fieldsOf(cx, spread));
    else {
      const present = spread.options.some(isAbsent) ? withoutNullish(cx, spread) : spread;
      return dispatch(cx, present, (one) => object(cx, properties.slice(n + 1), [...fields, ...fieldsOf(cx, one)]));
    }
  }
  return newObject(cx, fields);
}

/** If it spreads something whose length is not known, the array is a stack. */
function array(cx: Context, node: AnyNode, elements: ArrayExpression["elements"]): Value {
  const items: Value[] = [];
  let stack: Value | undefined;
  const append = (source: Value): void => {
    cx.node = node;
    stack ??= createArray(cx, items);
    cx.call(cx.arrayMethod(" append") as Value, [source], stack);
  };
  for (const element of elements) {
    const isSpread = element?.type === "SpreadElement";
    const value = element ? evaluate(cx, isSpread ? element.argument : element) : HOLE;
    if (isSpread) {
      cx.node = element;
      const isCopy = elements.length === 1;
      fixLengthOf(cx, value, isCopy ? undefined : MOST_SELECTED);
      if (isCopy && isLongView(value)) return cx.call(cx.arrayMethod(" copy") as Value, [], value);
    }
    if (isSpread && hasVaryingLength(value)) append(value);
    else if (stack) append(newArray(cx, isSpread ? itemsOf(cx, value) : [value]));
    else for (const item of isSpread ? itemsOf(cx, value) : [value]) items.push(item);
  }
  cx.node = node;
  return stack ?? createArray(cx, items);
}

/** The methods of a complex number are not among its fields. */
function methodOf(cx: Context, self: Value, key: Value): Value {
  const method = getMember(cx, self, key);
  return (isUndefined(method) && key.kind === "literal" && complexMethod(cx, self, String(key.value))) || method;
}

function guessMethod(cx: Context, self: Value, key: Value): string {
  const names = prototypeChain(cx, self).flatMap((link) => propertiesOf(cx, link)?.keys ?? []);
  return key.kind === "literal" ? didYouMean(String(key.value), names) : "";
}

/** The expressions of which only the length is asked. */
const measured = new WeakSet<AnyNode>();

/** Each class that the receiver may be of gets a branch, in which `this` is of that class alone. */
function callMethod(cx: Context, node: CallExpression, receiver: Value, key: Value): Value {
  cx.node = node.callee;
  const self = withoutNullish(cx, receiver);
  const lacks = (one: Value): string =>
    `${describe(one)}, which has no method ${key.kind === "literal" ? key.value : "of that name"}.`;
  if (self.kind !== "choice") {
    const method = methodOf(cx, self, key);
    if (isUndefined(method)) cx.fail("not-a-function", `This is ${lacks(self)}${guessMethod(cx, self, key)}`);
    if (method === cx.arrayMethod("push") && node.arguments.some(({ type }) => type === "SpreadElement")) {
      return cx.call(cx.arrayMethod(" append") as Value, [array(cx, node, node.arguments)], self);
    }
    const isCounted = measured.has(node) && method === cx.arrayMethod("filter");
    return call(cx, isCounted ? cx.arrayMethod(" count")! : method, list(cx, node.arguments, node, method), self);
  }
  const values = list(cx, node.arguments, node);
  let isFound = false;
  const { options } = self;
  return dispatch(cx, self, (one) => {
    const method = isNumeric(one) ? UNDEFINED : methodOf(cx, one, key);
    isFound ||= !isUndefined(method);
    if (!isFound && one === options.at(-1)) cx.fail("not-a-function", `This is ${lacks(self)}`);
    return isUndefined(method) ? fault(cx, "missing-value", `this is ${lacks(one)}`) : call(cx, method, values, one);
  });
}

/** What `__name(fn, "name")` returns, if the call is that. */
function namedFunction(cx: Context, node: CallExpression): Value | undefined {
  const { callee } = node;
  if (!looksLikeNaming(node) || callee.type !== "Identifier") return undefined;
  if (lookUp(cx.scope, callee.name) || listedValue(cx, callee)) return undefined;
  const [first] = node.arguments;
  const name = first.type === "Identifier" ? first.name : first.type === "ThisExpression" ? THIS : undefined;
  const value = name === undefined ? undefined : lookUp(cx.scope, name)?.value;
  if (value?.kind === "closure" || value?.kind === "class") return value;
  if (first.type === "ClassExpression") return defineClass(cx, first);
  return first.type === "ArrowFunctionExpression" || first.type === "FunctionExpression"
    ? newClosure(cx, first)
    : undefined;
}

function callExpression(cx: Context, node: CallExpression): Value {
  const arrow = wrappedArrow(node);
  if (arrow) return evaluate(cx, arrow);
  const known = listedValue(cx, node) ?? namedFunction(cx, node);
  if (known) return known;
  const { callee } = node;
  const apply = (fn: Value, self?: Value): Value => call(cx, fn, list(cx, node.arguments, node, fn), self);
  if (callee.type === "Super") return apply(lookUp(cx.scope, CALL_PARENT)?.value ?? UNDEFINED);
  if (callee.type !== "MemberExpression") return apply(evaluate(cx, callee));
  if (callee.object.type === "Super") return apply(evaluate(cx, callee), thisValue(cx));
  const listed = listedValue(cx, callee);
  if (listed) return apply(listed);
  const self = read(cx, referenceOf(cx, callee.object, callee.object, callee));
  return callMethod(cx, node, self, keyOfMember(cx, callee));
}

/**
 * A chain with `?.` in it. `rest` goes on with the chain, given a value and, for a member, its holder and its key.
 * `isAllowed` is as for `optional`.
 */
function optionalChain(
  cx: Context,
  node: AnyNode,
  rest: (value: Value, from?: [Value, Value]) => Value,
  isAllowed?: (holder: Value) => boolean,
): Value {
  const inner =
    node.type === "CallExpression" ? node.callee : node.type === "MemberExpression" ? node.object : undefined;
  if (!inner || inner.type === "Super") {
    return rest(evaluate(cx, node as Expression));
  }
  const listed = listedValue(cx, node);
  if (listed) return rest(listed);
  const proceed = (value: Value, from?: [Value, Value]): Value => {
    if (node.type === "CallExpression") {
      const self = inner.type === "MemberExpression" && inner.object.type === "Super" ? thisValue(cx) : UNDEFINED;
      return rest(from ? callMethod(cx, node, ...from) : call(cx, value, list(cx, node.arguments, node), self));
    }
    const key = keyOfMember(cx, node as MemberExpression);
    cx.node = node;
    return rest((isAllowed?.(value) ? getMemberIfAny : getMember)(cx, value, key), [value, key]);
  };
  const isOptional = (node as MemberExpression).optional;
  const unlessMissing = (value: Value, from?: [Value, Value]): Value =>
    branch(
      cx,
      isOptional ? isMissing(cx, value) : FALSE,
      () => UNDEFINED,
      () => proceed(isOptional ? without(cx, value, isNullish) : value, from),
    );
  return optionalChain(cx, inner, unlessMissing, () => isOptional);
}

export function evaluate(cx: Context, node: Expression): Value {
  cx.node = node;
  cx.spend(1);
  switch (node.type) {
    case "Literal":
      return cx.weigh(literal(node.value as Primitive));
    case "Identifier":
      return read(cx, referenceOf(cx, node));
    case "MemberExpression":
      if (!node.computed && (node.property as Identifier).name === "length") measured.add(node.object);
      return read(cx, referenceOf(cx, node));
    case "BinaryExpression":
      return binary(cx, node);
    case "CallExpression":
      return callExpression(cx, node);
    case "AssignmentExpression":
      return assignment(cx, node);
    case "UpdateExpression":
      return update(cx, node);
    case "UnaryExpression":
      return unaryOperator(cx, node);
    case "LogicalExpression":
      return logical(cx, node, (part, next) =>
        next ? optional(cx, part, next === "&&" ? holdsObjects : undefined) : evaluate(cx, part),
      );
    case "ConditionalExpression":
      return conditional(cx, node, (arm) => evaluate(cx, arm));
    case "SequenceExpression":
      for (const part of node.expressions.slice(0, -1)) discard(cx, part);
      return evaluate(cx, node.expressions[node.expressions.length - 1]);
    case "ArrayExpression":
      return array(cx, node, node.elements);
    case "ObjectExpression":
      return object(cx, node.properties);
    case "ArrowFunctionExpression":
    case "FunctionExpression":
      return newClosure(cx, node);
    case "ChainExpression":
      return optionalChain(cx, node.expression, (value) => value);
    case "TemplateLiteral":
      return node.expressions.reduce<Value>((text, part, n) => {
        const longer = arithmetic(cx, "+", text, evaluate(cx, part));
        return arithmetic(cx, "+", longer, literal(node.quasis[n + 1].value.cooked));
      }, literal(node.quasis[0].value.cooked));
    case "ThisExpression":
      return thisValue(cx);
    case "NewExpression":
      return construct(cx, evaluate(cx, node.callee), list(cx, node.arguments, node));
    case "ClassExpression":
      return defineClass(cx, node);
    default:
      return cx.fail("unsupported-syntax", "A kernel cannot use this kind of expression.");
  }
}
