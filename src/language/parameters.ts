import { brand, checkOwnCopy } from "../core/copies.ts";
import {
  checkElementType,
  type ElementType,
  isCompoundType,
  isScalarType,
  type ScalarType,
  typeName,
} from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { MAX_RANK } from "../core/shapes.ts";

/** A record that holds itself would never end. */
const MAX_RECORD_DEPTH = 16;

/** A kernel parameter that takes a view, which the kernel may write. */
export interface ViewParameter<T extends ElementType = ElementType, R extends number = number> {
  /** Tells it from other parameters. */
  readonly kind: "view";
  /** The type of the elements. */
  readonly type: T;
  /** The number of dimensions. */
  readonly rank: R;
  /** Whether the kernel may write it. */
  readonly writable: true;
}

/** A kernel parameter that takes a view, which the kernel only reads. */
export interface ReadonlyViewParameter<T extends ElementType = ElementType, R extends number = number> {
  /** Tells it from other parameters. */
  readonly kind: "view";
  /** The type of the elements. */
  readonly type: T;
  /** The number of dimensions. */
  readonly rank: R;
  /** Whether the kernel may write it. */
  readonly writable: false;
}

/** A scalar kernel parameter whose value is known when the kernel is compiled. */
export interface ConstantParameter<T extends ScalarType = ScalarType> {
  /** Tells it from other parameters. */
  readonly kind: "constant";
  /** The type of the value. */
  readonly type: T;
}

/** Parameters by name. The launch passes an object with these names, and the kernel gets one. */
export interface ParameterRecord {
  readonly [name: string]: Parameter;
}

/** One entry of a kernel's signature. */
export type Parameter = ElementType | ViewParameter | ReadonlyViewParameter | ConstantParameter | ParameterRecord;

export type SingleParameter = ElementType | ViewParameter | ReadonlyViewParameter | ConstantParameter;

/** The parameters of a kernel, after `acc`. */
export type Signature = readonly Parameter[];

const described = new WeakSet<object>();

function register<P extends object>(parameter: P): P {
  described.add(parameter);
  return Object.freeze(brand(parameter, "A parameter"));
}

function viewParameter(caller: string, type: unknown, rank: number, writable: boolean): object {
  checkElementType(type, `The type given to ${caller}()`);
  if (!Number.isInteger(rank) || rank < 0 || rank > MAX_RANK) {
    throw new UsageError(
      "bad-rank",
      `The rank given to ${caller}() is ${String(rank)}. Use a whole number from 0 to ${MAX_RANK}.`,
    );
  }
  return register({ kind: "view", type, rank, writable });
}

/** Declares a view parameter that the kernel may read and write. The rank is 1 unless it is given. */
export function view<const T extends ElementType, const R extends number = 1>(
  type: T,
  rank?: R,
): ViewParameter<T, NoInfer<R>> {
  return viewParameter("view", type, rank ?? 1, true) as ViewParameter<T, R>;
}

/** Declares a view parameter that the kernel only reads. The rank is 1 unless it is given. */
export function readonlyView<const T extends ElementType, const R extends number = 1>(
  type: T,
  rank?: R,
): ReadonlyViewParameter<T, NoInfer<R>> {
  return viewParameter("readonlyView", type, rank ?? 1, false) as ReadonlyViewParameter<T, R>;
}

/** Declares a scalar parameter that can size arrays. The kernel is compiled once for each value that it gets. */
export function constant<const T extends ScalarType>(type: T): ConstantParameter<T> {
  checkElementType(type, "The type given to constant()");
  if (!isScalarType(type)) {
    throw new UsageError(
      "bad-type",
      "constant() takes a scalar type, not a struct or an array. Declare one for each field.",
    );
  }
  return register({ kind: "constant", type });
}

export const isElementParameter = (parameter: Parameter): parameter is ElementType =>
  typeof parameter === "string" || isCompoundType(parameter);

/** A record's field of that name holds a parameter, and so never this word. */
export const isViewParameter = (parameter: Parameter): parameter is ViewParameter | ReadonlyViewParameter =>
  typeof parameter === "object" && (parameter as ViewParameter).kind === "view";

export const isRecord = (parameter: Parameter): parameter is ParameterRecord =>
  !isElementParameter(parameter) && !described.has(parameter);

/** The parameters with those of each record in its place: the order of a program's scalars, constants and views. */
export const singlesOf = (signature: Signature): SingleParameter[] =>
  signature.flatMap((parameter) => (isRecord(parameter) ? singlesOf(Object.values(parameter)) : [parameter]));

export const constantTypesOf = (signature: Signature): ScalarType[] =>
  singlesOf(signature).flatMap((one) => (!isElementParameter(one) && one.kind === "constant" ? [one.type] : []));

/** Of this realm or of another. */
const isPlainObject = (value: unknown): value is object =>
  typeof value === "object" &&
  value !== null &&
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

function checkParameter(given: unknown, what: string, depth: number): Parameter {
  if (described.has(given as object) || isCompoundType(given)) return given as Parameter;
  checkOwnCopy(given);
  if (!isPlainObject(given)) {
    checkElementType(given, what);
    return given;
  }
  if (depth === MAX_RECORD_DEPTH) {
    throw new UsageError("bad-signature", `The records of a signature may be nested at most ${MAX_RECORD_DEPTH} deep.`);
  }
  const fields = Object.entries(given);
  return Object.freeze(
    Object.fromEntries(
      fields.map(([name, field]) => [
        name,
        checkParameter(field, `${what.replace(/,$/, "")}, field ${name},`, depth + 1),
      ]),
    ),
  );
}

/** A copy that later changes to the caller's array and records do not reach. */
export function checkSignature<S extends Signature>(signature: S): S {
  if (!Array.isArray(signature)) {
    throw new UsageError("bad-signature", 'kernel() takes a signature first: an array such as ["f32", view("f32")].');
  }
  const entries = Array.from(signature, (entry, n) => checkParameter(entry, `Entry ${n} of the signature`, 0));
  return Object.freeze(entries) as Signature as S;
}

/** Text that is equal for two parameters exactly when they are the same. */
export function parameterName(parameter: Parameter): string {
  if (isElementParameter(parameter)) return typeName(parameter);
  if (isRecord(parameter)) {
    const fields = Object.entries(parameter).map(([name, field]) => `${JSON.stringify(name)}: ${parameterName(field)}`);
    return `record(${fields.join(", ")})`;
  }
  if (parameter.kind === "constant") return `constant(${parameter.type})`;
  return `${parameter.writable ? "view" : "readonlyView"}(${typeName(parameter.type)}, ${parameter.rank})`;
}
