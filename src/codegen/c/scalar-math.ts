import type { Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isFloat, isSigned, unsignedOf } from "../../ir/types.ts";
import { COMPARISONS } from "./masks.ts";
import { type SourceFile, scalarType } from "./source-file.ts";

export const INFIX: Partial<Record<Operation, string>> = {
  ...COMPARISONS,
  ...{ add: "+", sub: "-", mul: "*", div: "/", rem: "%", and: "&", or: "|", xor: "^" },
};

/** The C library's names, which both compilers know as built-ins. */
export const FLOAT_BUILTINS: Partial<Record<Operation, string>> = {
  ...{ abs: "fabs", copysign: "copysign", sqrt: "sqrt", fma: "fma" },
  ...{ floor: "floor", ceil: "ceil", trunc: "trunc", roundHalfEven: "rint" },
};

/**
 * Integer arithmetic without undefined behaviour, for scalars and vectors alike: a signed value is computed as unsigned.
 * `typeOf` spells an element type, and `a` has the type `typeOf(type)`.
 */
export function wrappingArithmetic(
  operation: Operation,
  type: Type,
  [a, b]: readonly string[],
  typeOf: (type: Type) => string,
): string | undefined {
  const unsigned = (x: string): string => (isSigned(type) ? `(${typeOf(unsignedOf(type))})${x}` : x);
  const back = (x: string): string => (isSigned(type) ? `(${typeOf(type)})(${x})` : x);
  switch (operation) {
    case "add":
    case "sub":
    case "mul":
      return back(`${unsigned(a)} ${INFIX[operation]} ${unsigned(b)}`);
    case "neg":
      return back(`-${unsigned(a)}`);
    case "not":
      return `~${a}`;
    default:
      return undefined;
  }
}

/** Beside vectors, most scalar divisions wrap an index around an edge. Their quotient is 0 or 1, and needs no divider. */
function withSmallQuotients(operation: Operation, type: Type, general: string): string {
  const unsigned = unsignedOf(type);
  const [first, second] = operation === "div" ? ["0", "1"] : ["a", "a - b"];
  const isBelow = (value: string): string => `b > 0 && ${value} < (${unsigned})b`;
  return `${isBelow(`(${unsigned})a`)} ? ${first} : ${isBelow(`(${unsigned})a - b`)} && a > 0 ? ${second} : ${general}`;
}

function integerBody(operation: Operation, type: Type): string | undefined {
  if (operation === "add" || operation === "mul" || operation in COMPARISONS) return undefined;
  const negated = `(${type})-(${unsignedOf(type)})a`;
  const [suffix, bits] = [bitsOf(type) === 64 ? "ll" : "", bitsOf(type)];
  const bodies: Partial<Record<Operation, string>> = {
    div: `b == 0 ? 0 : ${isSigned(type) ? `b == -1 ? ${negated} : ` : ""}a / b`,
    rem: `b == 0${isSigned(type) ? " || b == -1" : ""} ? 0 : a % b`,
    abs: isSigned(type) ? `a < 0 ? ${negated} : a` : "a",
    min: "a < b ? a : b",
    max: "a > b ? a : b",
    shl: `(${type})((${unsignedOf(type)})a << (b & ${bits - 1}))`,
    shr: `a >> (b & ${bits - 1})`,
    popcount: `__builtin_popcount${suffix}(a)`,
    clz: `a ? __builtin_clz${suffix}(a) : ${bits}`,
    ffs: `__builtin_ffs${suffix}(a)`,
  };
  return bodies[operation];
}

function truncationBody(type: Type, result: Type): string {
  const limit = `0x1p${bitsOf(result) - 1}${type === "f32" ? "f" : ""}`;
  return `a >= -${limit} && a < ${limit} ? (${result})a : 0`;
}

/** The C expression for an operation on scalars of `type`. `isByConstant` is about the second operand. */
export function scalarExpression(
  file: SourceFile,
  operation: Operation,
  type: Type,
  result: Type,
  operands: readonly string[],
  isByConstant = false,
): string {
  const [a, b, c] = operands;
  if (operation === "select") return `${a} ? ${b} : ${c}`;
  if (operation === "convert") return `(${scalarType(result)})${a}`;
  if (operation === "bitcast") return `((union { ${type} from; ${result} to; }){${a}}).to`;
  if (type === "bool" && operation === "not") return `!${a}`;
  // In this form the compiler tests two numbers at once.
  if (operation === "ne" && isFloat(type) && a === b) return `__builtin_isunordered(${a}, ${a})`;
  const body = isFloat(type)
    ? operation === "wrap" && truncationBody(type, result)
    : type !== "bool" && integerBody(operation, type);
  // Those of 64 bits share out the work, once in a call. Their branches would take a fifth of a small kernel's build.
  const mayWrapIndex = file.layout.width > 1 && bitsOf(type) === 32 && !isByConstant;
  if (body && (operation === "div" || operation === "rem") && mayWrapIndex) {
    const define = () => ({
      result,
      parameters: `${type} a, ${type} b`,
      body: `return ${withSmallQuotients(operation, type, body)};`,
    });
    return file.call(`small_${operation}_${type}`, operands, define);
  }
  if (body) {
    const parameters = operands.map((_, n) => `${type} ${"ab"[n]}`).join(", ");
    const name = `${operation}_${type}${operation === "wrap" ? `_${result}` : ""}`;
    return file.call(name, operands, () => ({ result, parameters, body: `return ${body};` }));
  }
  if (isFloat(type) && FLOAT_BUILTINS[operation]) {
    return `__builtin_${FLOAT_BUILTINS[operation]}${type === "f32" ? "f" : ""}(${operands.join(", ")})`;
  }
  if (isFloat(type) && operation === "neg") return `-${a}`;
  const wrapping = isFloat(type) ? undefined : wrappingArithmetic(operation, type, operands, scalarType);
  if (wrapping) return wrapping;
  if (!INFIX[operation] || (isFloat(type) && operation === "rem"))
    throw new Error(`C has no spelling for ${operation} on ${type}.`);
  return `${a} ${INFIX[operation]} ${b}`;
}
