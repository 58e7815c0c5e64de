// An associative operator with its neutral value, in the type that an algorithm accumulates in.
import { type ElementType, leavesOf, type ScalarType } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import { helperFromText } from "../language/compile.ts";
import type { ValueType } from "../language/returned-type.ts";
import { coerce, loadedType, type Scalar, type Type } from "../language/scalars.ts";
import { type Symmetry, symmetryOf } from "../language/symmetry.ts";
import { pushArgument } from "../runtime/values.ts";
import { type Callee, calleeOf, checkFunction } from "./functions.ts";
import type { GeneratedKernel } from "./generated-kernel.ts";
import { Memo } from "./memo.ts";
import type { Float } from "./uniforms.ts";
import { conversionText, heldText, heldType, nameOf, openedText } from "./value-types.ts";

/** For these it matters how often a value is used, and users pass starting values such as 10 as `neutral`. */
const IDENTITIES: Partial<Record<string, number>> = { add: -0, mul: 1, xor: 0 };

const symmetries = new Memo<Symmetry>(512);

export function checkOperator(op: unknown, call: string): Callee {
  checkFunction(op, call);
  const callee = calleeOf(op);
  if (!callee.isStencil) return callee;
  throw new UsageError(
    "bad-function",
    `The function of ${call} is a stencil. Pass that to map, and the map as the input.`,
  );
}

function scalarsOf(call: string, type: ValueType, neutral: unknown, path = ""): Scalar[] {
  const subject = (): string => `The neutral${path} of ${call}`;
  if (typeof type === "string") {
    const scalars: Scalar[] = [];
    pushArgument(scalars, type === "f16" ? "f32" : type, neutral, subject);
    return scalars;
  }
  const fits = typeof neutral === "object" && neutral !== null && Array.isArray(neutral) === type.isArray;
  const isKnown = (key: string): boolean => type.parts.some(([other]) => other === key);
  if (!fits || !Object.keys(neutral).every(isKnown)) {
    throw new UsageError("bad-value", `${subject()} is ${show(neutral)}, but must have the form ${nameOf(type)}.`);
  }
  return type.parts.flatMap(([key, part]) =>
    scalarsOf(call, part, Reflect.get(neutral, key), path + (type.isArray ? `[${key}]` : `.${key}`)),
  );
}

function combineText(type: ValueType, name: string, { takesAcc }: Callee): string {
  return `(a, b) => {
    const result = ${name}(${takesAcc ? "acc, " : ""}${openedText(type, "a")}, ${openedText(type, "b")});
    return ${conversionText(type, "result")}; // takes what your operator returns as ${JSON.stringify(nameOf(type))}
  }`;
}

function symmetryIn(type: ValueType, held: ElementType, op: Callee, float: Float): Symmetry {
  return symmetries.get(`${op.id} ${op.takesAcc} ${float} ${JSON.stringify(type)}`, () => {
    const leaves = leavesOf(held);
    let count = 0;
    const [a, b] = [0, 1].map(() => heldText(type, () => `scalars[${count++}]`));
    const results = leaves.map(({ path }) => `held${path.map((key) => `[${JSON.stringify(key)}]`).join("")}`);
    const text = `(acc, ...scalars) => {
      const held = (${combineText(type, "op", op)})(${a}, ${b});
      return [${results.join(", ")}];
    }`;
    const types = leaves.map((leaf) => leaf.type as Type);
    return symmetryOf(helperFromText(text, { op: op.fn }), types, float);
  });
}

export class Monoid implements Symmetry {
  readonly type: ValueType;
  /** What its values are in registers and in scratch memory. */
  readonly held: ElementType;
  readonly op: Callee;
  readonly commutes: boolean;
  readonly operation: Symmetry["operation"];
  readonly #given: readonly Scalar[];
  readonly #neutral: readonly Scalar[];

  constructor(call: string, type: ValueType, op: Callee, neutral: unknown, float: Float) {
    this.type = type;
    this.op = op;
    this.#given = scalarsOf(call, type, neutral);
    this.held = heldType(type);
    const { commutes, operation } = symmetryIn(type, this.held, op, float);
    this.commutes = commutes;
    this.operation = operation;
    const identity = operation && IDENTITIES[operation];
    this.#neutral = identity === undefined ? this.#given : [coerce(this.held as Type, identity)];
  }

  /**
   * Defines `Held`, `convert`, `combine`, `neutral` and `start`. Only a launch that `isFinal` starts from the value
   * that the user gave.
   */
  declare(kernel: GeneratedKernel, isFinal: boolean): string {
    const { type, op } = this;
    const pass = (scalars: readonly Scalar[]): string => {
      let count = 0;
      return heldText(type, (leaf: ScalarType) => kernel.scalar({ type: loadedType(leaf), value: scalars[count++] }));
    };
    return `  const Held = ${kernel.type(this.held)};
  const neutral = ${pass(this.#neutral)};
  const start = ${pass(isFinal ? this.#given : this.#neutral)};
  const convert = (value) => (${conversionText(type, "value")});
  const combine = ${combineText(type, kernel.callee(op), op)};`;
  }

  /** Defines `read` by a function that gives the input's values or, if `isHeld`, earlier results. */
  declareRead(reader: string, isHeld: boolean): string {
    return `  const source = ${reader};
  const read = (...position) => {
    const value = source(...position);
    return convert(${isHeld ? openedText(this.type, "value") : "value"});
  };`;
  }
}
