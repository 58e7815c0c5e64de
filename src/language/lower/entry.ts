// From a function and the types of its parameters to IR.
import type { ElementType } from "../../core/element-types.ts";
import { isCompoundType, leavesOf, membersOf, typeName } from "../../core/element-types.ts";
import type { Overlap } from "../../ir/analysis/dependence.ts";
import { memoised } from "../../ir/maps.ts";
import type { ArgumentMemory, FloatType, Operand, Program, Routine, Scalar, Type, Variable } from "../../ir/nodes.ts";
import { type NumberRules, narrowRoutine } from "../../ir/numbers/narrow.ts";
import type { LaunchSizes } from "../../ir/numbers/variants.ts";
import { constant, loadedType } from "../../ir/types.ts";
import { accelerator } from "../builtins/acc.ts";
import { arrayMethod } from "../builtins/array-methods.ts";
import type { Definition } from "../definition.ts";
import { isElementParameter, isRecord, type Parameter, type Signature, singlesOf } from "../parameters.ts";
import { call } from "./calls.ts";
import { type Code, cleanUp } from "./clean-up.ts";
import { Context, type Machine } from "./context.ts";
import { operandOf } from "./conversions.ts";
import { evaluate } from "./expressions.ts";
import { reachesEnd } from "./flow.ts";
import { declareHidden, withFewestPinned } from "./hidden.ts";
import { newObject } from "./objects.ts";
import { int } from "./operands.ts";
import { closureOf } from "./outside.ts";
import { launchExtents, untilPlaced } from "./placement.ts";
import { checkRules } from "./rules.ts";
import { execute } from "./statements.ts";
import { isArray, type Root, typed, type Value } from "./values.ts";
import { compoundValue, viewOfMemory } from "./views.ts";

function widestFloat(types: readonly ElementType[]): FloatType {
  const leaves = types.flatMap(leavesOf).map(({ type }) => loadedType(type));
  return leaves.includes("f32") && !leaves.includes("f64") ? "f32" : "f64";
}

function newContext(definition: Definition, float: FloatType, checks: boolean, machine: Machine): Context {
  return new Context(definition, { float, checks }, machine, { evaluate, execute, call, arrayMethod });
}

/** Calls the function with `acc` and the values. `finish` gives the operands that the caller wants of its result. */
function lower(cx: Context, values: readonly Value[], finish: (result: Value) => Operand[]): Code {
  try {
    let results: Operand[] = [];
    untilPlaced(cx, () =>
      reachesEnd(cx, () => {
        results = finish(call(cx, closureOf(cx, cx.kernel), [accelerator(cx), ...values]));
      }),
    );
    const code = cleanUp({ body: cx.body, results }, cx.beforeExit);
    checkRules(cx, code.body);
    return code;
  } catch (error) {
    // Calls and nesting are each bounded, but together they can still outgrow a small stack.
    if (!/call stack|too much recursion/i.test(String((error as Error).name === "CompileError" ? "" : error)))
      throw error;
    return cx.fail("too-deep", "Its calls, branches and loops are nested too deep. Flatten some of them.");
  }
}

export interface Specialisation extends Machine {
  /** One for each `constant` parameter, checked and rounded. */
  readonly constants: readonly Scalar[];
  /** The pairs of views, by their place among the views, that share elements. */
  readonly overlaps?: readonly Overlap[];
  /** Those of a launch. The program rests on the few extents that the lengths of its arrays follow from. */
  readonly views?: LaunchSizes["views"];
}

export type FixedExtent = readonly [view: number, axis: number, length: number];

/** A program whose plain numbers are still all `f64`, and the rules for narrowing them. */
export interface Lowered {
  readonly program: Program;
  readonly rules: NumberRules;
  readonly fixedExtents: readonly FixedExtent[];
  /** What `inspect` gave. */
  readonly results: readonly Operand[];
}

type Inspect = (cx: Context, returned: Value) => Operand[];

export const lowerKernel = (
  definition: Definition,
  signature: Signature,
  specialisation: Specialisation,
  inspect: Inspect = () => [],
): Lowered => withFewestPinned(definition.varying, () => lowerOnce(definition, signature, specialisation, inspect));

function lowerOnce(
  definition: Definition,
  signature: Signature,
  { blockDim, warpSize, constants, lacksF64 = false, overlaps = [], views: launched }: Specialisation,
  inspect: Inspect,
): Lowered {
  const types = singlesOf(signature).map((parameter) => (isElementParameter(parameter) ? parameter : parameter.type));
  const { float = lacksF64 ? widestFloat(types) : "f64", checks = true } = definition.options;
  const cx = newContext(definition, float, checks, { blockDim, warpSize, lacksF64 });
  const { params } = closureOf(cx, definition).node;
  const scalars: Variable[] = [];
  const views: ArgumentMemory[] = [];
  const roots: Root[] = [];
  const fixedExtents: FixedExtent[] = [];
  const remaining = [...constants];
  const homesByType = memoised((_: string): Root["homes"] => new Map());

  const scalar = (type: ElementType, name: string): Value => {
    if (typeof type === "string") return typed(scalars[scalars.push(cx.variable(loadedType(type), name)) - 1]);
    return compoundValue(
      cx,
      type,
      membersOf(type).map(([key, member]) => [key, scalar(member, `${name}.${key}`)]),
    );
  };
  const argument = (parameter: Parameter, name: string, prefix = `${name}.`): Value => {
    if (isRecord(parameter)) {
      return newObject(
        cx,
        Object.entries(parameter).map(([key, field]) => [key, argument(field, prefix + key)]),
      );
    }
    if (isElementParameter(parameter)) return scalar(parameter, name);
    if (parameter.kind === "constant") return typed(constant(loadedType(parameter.type), remaining.shift() as Scalar));
    const { type: element, rank, writable } = parameter;
    const extents = Array.from({ length: rank }, (_, axis) => cx.variable("i32", `${name}.shape${axis}`));
    const memory: ArgumentMemory = { space: "argument", name, element, writable, extents };
    const place = views.push(memory) - 1;
    const isShared = isCompoundType(element) && overlaps.some((one) => one.views.includes(place));
    const homes = isShared ? homesByType(typeName(element)) : new Map();
    const frozen = writable
      ? undefined
      : `${name} is a read-only view. To write to it, declare it with view() instead of readonlyView().`;
    const shape: Operand[] = [...extents];
    for (const [axis, length] of launched?.[place].shape.entries() ?? []) {
      const fix = (): void => {
        shape[axis] = int(length);
        fixedExtents.push([place, axis, length]);
      };
      cx.once(launchExtents).set(extents[axis], { length, fix });
    }
    const view = viewOfMemory(cx, memory, shape, { homes, frozen, overlaps: new Map() });
    roots.push(view.root);
    return view;
  };
  const values = signature.map((parameter, n) => {
    const pattern = params[n + 1];
    return pattern?.type === "Identifier" ? argument(parameter, pattern.name) : argument(parameter, `argument${n}`, "");
  });
  for (const { views: pair, shift } of overlaps) {
    for (const [a, b] of [pair, pair.toReversed()]) roots[a].overlaps?.set(roots[b], shift ? "shifted" : "same");
  }

  const hidden = declareHidden(cx, lacksF64);
  scalars.push(...hidden);
  for (const one of definition.internal ? scalars : hidden) cx.hostNumbers.add(one);

  const { body, results } = lower(cx, values, (returned) => inspect(cx, returned));
  const program = { name: definition.source.name, scalars, views, blockDim, warpSize, math: cx.math, body };
  return { program, rules: { hasF64: !lacksF64, allowsSingle: float === "f32" }, fixedExtents, results };
}

export function lowerRoutine(
  definition: Definition,
  types: readonly Type[],
  float: FloatType,
  hasF64: boolean,
): Routine {
  const cx = newContext(definition, float, false, {
    blockDim: [1, 1, 1],
    warpSize: definition.options.warpSize ?? 1,
    lacksF64: !hasF64,
  });
  const parameters = types.map((type) => cx.variable(type));
  const code = lower(cx, parameters.map(typed), (result) =>
    (isArray(result) ? result.items : [result]).map((value) => operandOf(cx, value)),
  );
  return { parameters, ...narrowRoutine(code, { hasF64, allowsSingle: float === "f32" }) };
}
