// The IR's operations in C, with JavaScript's results and no undefined behaviour.
import type { Site } from "../../core/source.ts";
import { Builder } from "../../ir/builder.ts";
import type { Compute, FloatType, IntegerType, Operand, Routine, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isFloat, isInteger, isSigned, unsignedOf, variable } from "../../ir/types.ts";
import { preludeRoutine } from "../../prelude/index.ts";
import { atom, binary, call, cast, choose, type Expression, not, unary } from "../gpu/syntax.ts";
import { saturateFloat, wrapFloat } from "../lower/float-to-integer.ts";
import { spell, type TranslationUnit } from "./translation-unit.ts";

/** Functions that every vendor computes exactly, by their names in C. */
const EXACT_FUNCTIONS: Partial<Record<Operation, string>> = {
  ...{ abs: "fabs", floor: "floor", ceil: "ceil", trunc: "trunc", roundHalfEven: "rint", roundHalfAway: "round" },
  ...{ copysign: "copysign", fma: "fma", sqrt: "sqrt", rem: "fmod", remainder: "remainder" },
};

const SIGNS: Partial<Record<Operation, string>> = {
  ...{ add: "+", sub: "-", mul: "*", div: "/", rem: "%", and: "&", or: "|", xor: "^", shl: "<<", shr: ">>" },
  ...{ eq: "==", ne: "!=", lt: "<", le: "<=" },
};
const OPPOSITE_SIGNS: Readonly<Record<string, string>> = {
  "==": "!=",
  "!=": "==",
  "<": ">=",
  "<=": ">",
  ">": "<=",
  ">=": "<",
};

const [A, B] = [atom("a"), atom("b")];

/** The bits of a number, as an unsigned integer of its width. */
export function toBits(unit: TranslationUnit, type: Type, value: Expression): Expression {
  if (isFloat(type)) return spell(unit.dialect.bits[`bitcast ${type}`]!, value);
  if (type === unsignedOf(type)) return value;
  return value.unsigned ?? (/^\d+$/.test(value.text) ? atom(`${value.text}u`) : cast(unsignedOf(type), value));
}

export function fromBits(unit: TranslationUnit, type: Type, bits: Expression): Expression {
  if (isFloat(type)) return spell(unit.dialect.bits[`bitcast ${unsignedOf(type)}`]!, bits);
  return isSigned(type) ? { ...cast(type, bits), unsigned: bits } : bits;
}

/** A routine of one value, from a lowering that other back ends inline. */
export function routineOf(site: Site, type: Type, lower: (build: Builder, value: Operand) => Operand): Routine {
  const [build, parameter] = [new Builder(site), variable(type)];
  const results = [lower(build, parameter)];
  return { parameters: [parameter], body: build.statements, results };
}

function helper(
  unit: TranslationUnit,
  name: string,
  type: Type,
  values: Expression[],
  body: () => string,
  result = type,
) {
  const parameters = values.map((_, n) => `${unit.type(type)} ${"abc"[n]}`);
  return call(unit.function(`ww_${name}_${type}`, unit.type(result), parameters, body), ...values);
}

function floatExtremum(
  unit: TranslationUnit,
  operation: "min" | "max",
  type: FloatType,
  values: Expression[],
): Expression {
  return helper(unit, operation, type, values, () => {
    // Of two equal values only zeros differ, in the sign bit. A sum passes a NaN on.
    const tie = fromBits(
      unit,
      type,
      binary(toBits(unit, type, A), operation === "min" ? "|" : "&", toBits(unit, type, B)),
    );
    const order = operation === "min" ? "<" : ">";
    return `return a ${order} b ? a : b ${order} a ? b : a == b ? ${tie.text} : a + b;`;
  });
}

/** The vendors' own functions are less accurate than the prelude's, and differ from each other. */
function floatFunction(unit: TranslationUnit, operation: Operation, type: FloatType, values: Expression[]): Expression {
  const { dialect, program } = unit;
  const fast = program.math === "fast";
  const inC = (name: string): string => name + (type === "f32" ? dialect.floatSuffix : "");
  const approximate = fast && dialect.approximate[`${operation} ${type}`];
  if (approximate) return spell(approximate, ...values);
  if (EXACT_FUNCTIONS[operation]) return call(inC(EXACT_FUNCTIONS[operation]), ...values);
  // Most GPUs are up to 64 times slower in `f64`.
  const routine = (): Routine => preludeRoutine(operation, type, { hasFma: true, fast, onlyF32: type === "f32" })!;
  return call(unit.routine(`ww_${operation}_${type}`, routine), ...values);
}

function floatOperation(
  unit: TranslationUnit,
  operation: Operation,
  type: FloatType,
  values: Expression[],
): Expression {
  const [a, b] = values;
  const unfused = operation === "mul" && unit.program.math === "exact" && unit.dialect.unfused[`mul ${type}`];
  if (unfused) return spell(unfused, a, b);
  if (
    (operation === "div" || operation === "sqrt") &&
    type === "f32" &&
    unit.target.dividesInF64 &&
    unit.program.math !== "fast"
  ) {
    // An `f64` has enough digits that rounding twice gives the same as rounding once.
    const widened = values.map((value) => cast(unit.type("f64"), value));
    return cast("float", floatOperation(unit, operation, "f64", widened));
  }
  if (operation === "neg") return unary("-", a);
  if (operation === "min" || operation === "max") return floatExtremum(unit, operation, type, values);
  const sign = operation !== "rem" && SIGNS[operation];
  return sign ? binary(a, sign, b) : floatFunction(unit, operation, type, values);
}

/** What is known of an integer operation's operands. */
interface Known {
  /** The result does not wrap. */
  readonly fits?: boolean;
  /** The second operand, if it is a constant. */
  readonly second?: number;
}

function integerOperation(
  unit: TranslationUnit,
  operation: Operation,
  type: IntegerType,
  values: Expression[],
  known: Known,
) {
  const [a, b] = values;
  const bits = (value: Expression): Expression => toBits(unit, type, value);
  const sign = SIGNS[operation]!;
  const { fits, second } = known;
  switch (operation) {
    case "add":
    case "sub":
    case "mul": {
      const subtracts =
        operation === "add" && type === "i32" && second !== undefined && second < 0 && second > -(2 ** 31);
      const [operator, right] = subtracts ? ["-", atom(`${-second}`)] : [sign, b];
      return fits ? binary(a, operator, right) : fromBits(unit, type, binary(bits(a), operator, bits(right)));
    }
    case "neg":
      return fromBits(unit, type, binary(atom("0u"), "-", bits(a)));
    case "abs":
      return isSigned(type)
        ? helper(unit, "abs", type, values, () => `return a < 0 ? (${type})(0u - (${unsignedOf(type)})a) : a;`)
        : a;
    case "div":
    case "rem": {
      if (second !== undefined && second > 0) return binary(a, sign, b);
      const byMinusOne = `b == -1 ? ${operation === "div" ? `(${type})(0u - (${unsignedOf(type)})a)` : "0"} : `;
      return helper(
        unit,
        operation,
        type,
        values,
        () => `return b == 0 ? 0 : ${isSigned(type) ? byMinusOne : ""}a ${sign} b;`,
      );
    }
    case "shl":
    case "shr": {
      const last = bitsOf(type) - 1;
      const isSmall = second !== undefined && second >= 0 && second <= last;
      const count = isSmall ? atom(`${second}`) : binary(b, "&", atom(`${last}`));
      // A bare literal has 32 bits, whatever the operation has.
      const shifted = a.reads.length === 0 && bitsOf(type) === 64 ? cast("u64", a) : bits(a);
      return operation === "shr" ? binary(a, sign, count) : fromBits(unit, type, binary(shifted, sign, count));
    }
    case "not":
      return unary("~", a);
    case "min":
    case "max":
      return call(operation, a, b);
    case "popcount":
    case "clz":
      return spell(unit.dialect.bits[`${operation} ${unsignedOf(type)}`]!, bits(a));
    case "ffs": {
      const lowest = spell(unit.dialect.bits[`clz ${unsignedOf(type)}`]!, binary(A, "&", unary("-", A)));
      return helper(unit, "ffs", unsignedOf(type), [bits(a)], () => `return ${bitsOf(type)} - ${lowest.text};`, "i32");
    }
    default:
      return binary(a, sign, b);
  }
}

/** An operation on numbers that is neither a comparison nor a conversion. */
export const arithmetic = (
  unit: TranslationUnit,
  operation: Operation,
  type: Type,
  values: Expression[],
  known: Known = {},
): Expression =>
  isFloat(type)
    ? floatOperation(unit, operation, type, values)
    : integerOperation(unit, operation, type as IntegerType, values, known);

function compare({ operation, operands }: Compute, [a, b]: Expression[]): Expression {
  const turns = operands[0].kind === "constant";
  const sign = turns ? SIGNS[operation]!.replace("<", ">") : SIGNS[operation]!;
  const [left, right] = turns ? [b, a] : [a, b];
  // With a NaN, an order and its opposite are both false.
  const hasOpposite = !isFloat(operands[0].type) || operation === "eq" || operation === "ne";
  return {
    ...binary(left, sign, right),
    opposite: hasOpposite ? binary(left, OPPOSITE_SIGNS[sign], right) : undefined,
  };
}

function convert(
  unit: TranslationUnit,
  { operation, operands, result, site }: Compute,
  value: Expression,
  floatsFit: boolean,
) {
  const [from, to] = [operands[0].type, result.type];
  const isSameWidth = isInteger(from) && isInteger(to) && bitsOf(from) === bitsOf(to);
  if (operation === "bitcast" || isSameWidth) {
    unit.type(to);
    const bits = toBits(unit, from, value);
    return fromBits(unit, to, value.text.match(/^\d+$/) ? cast(unsignedOf(to), value) : bits);
  }
  if (!isFloat(from) || isFloat(to) || floatsFit) return cast(unit.type(to), value);
  const lower = operation === "wrap" ? wrapFloat : saturateFloat;
  const make = (): Routine => routineOf(site, from, (build, x) => lower(build, to as IntegerType, x));
  return call(unit.routine(`ww_${operation}_${from}_to_${to}`, make, true), value);
}

export interface Assumptions {
  /** Results of integer arithmetic that do not wrap. */
  readonly fitting: ReadonlySet<Operand>;
  /** Masked words whose test for zero a warp votes on. */
  readonly voted?: ReadonlySet<Operand>;
  /** Every float that is made an integer is in its range. */
  readonly floatsFit: boolean;
}

export function expressionOf(
  unit: TranslationUnit,
  compute: Compute,
  values: Expression[],
  assumptions: Assumptions,
): Expression {
  const { operation, operands, result } = compute;
  const [a, b, c] = values;
  switch (operation) {
    case "select":
      return choose(a, b, c);
    case "eq":
    case "ne":
    case "lt":
    case "le":
      return compare(compute, values);
    case "convert":
    case "wrap":
    case "saturate":
    case "bitcast":
      return convert(unit, compute, a, assumptions.floatsFit);
  }
  if (result.type === "bool") {
    return operation === "not" ? not(a) : binary(a, operation === "and" ? "&&" : operation === "or" ? "||" : "!=", b);
  }
  const second = operands[1]?.kind === "constant" ? Number(operands[1].value) : undefined;
  const value = arithmetic(unit, operation, operands[0].type, values, {
    fits: assumptions.fitting.has(result),
    second,
  });
  // NVRTC would test the bit twice, in two ways: for the vote, and for what the lane does with its answer.
  const hides = assumptions.voted?.has(result) && unit.dialect.tuned[`ww_opaque_${result.type}`];
  return hides ? helper(unit, "opaque", result.type, [value], () => "return a;") : value;
}
