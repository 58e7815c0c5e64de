import type { Constant, Scalar, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isFloat, isSigned } from "../../ir/types.ts";
import type { ValueType } from "./module.ts";
import { type Code, i32, op, signed } from "./opcodes.ts";

export const valueTypeOf = (type: Type): ValueType => (isFloat(type) ? type : bitsOf(type) === 64 ? "i64" : "i32");

/** The ending of the instructions that tell signed from unsigned. */
export const signOf = (type: Type): string => (isFloat(type) ? "" : isSigned(type) ? "_s" : "_u");

const cell = new DataView(new ArrayBuffer(8));

/** The value as it lies in memory. */
export function bytesOfValue(type: Type, value: Scalar): number[] {
  if (type === "f32") cell.setFloat32(0, Number(value), true);
  else if (type === "f64") cell.setFloat64(0, Number(value), true);
  else cell.setBigUint64(0, BigInt(value), true);
  return [...new Uint8Array(cell.buffer, 0, bitsOf(type) / 8)];
}

export function literal({ type, value }: Pick<Constant, "type" | "value">): Code {
  const immediate = isFloat(type) ? bytesOfValue(type, value) : signed(BigInt.asIntN(bitsOf(type), BigInt(value)));
  return [op(`${valueTypeOf(type)}.const`), immediate];
}

export const select = (condition: Code, a: Code, b: Code): Code => op("select", a, b, condition);

function convert(operation: Operation, from: Type, to: Type, a: Code): Code {
  const [source, result] = [valueTypeOf(from), valueTypeOf(to)];
  if (source === result) return a;
  if (operation === "bitcast") return op(`${result}.reinterpret_${source}`, a);
  if (isFloat(from)) {
    if (isFloat(to)) return op(to === "f32" ? "f32.demote_f64" : "f64.promote_f32", a);
    return op(`${result}.trunc_sat_${source}_s`, a);
  }
  if (isFloat(to)) return op(`${result}.convert_${source}${signOf(from)}`, a);
  return op(result === "i32" ? "i32.wrap_i64" : `i64.extend_i32${signOf(from)}`, a);
}

/** WebAssembly traps on a divisor of 0, and on one quotient by -1. Both give what multiplying by them does. */
function divide(operation: Operation, type: Type, a: Code, b: Code): Code {
  const stem = valueTypeOf(type);
  const one = literal({ type, value: 1 });
  const isSpecial =
    operation === "div" && isSigned(type) ? op(`${stem}.le_u`, op(`${stem}.add`, b, one), one) : op(`${stem}.eqz`, b);
  const outcome = op(`${stem}.${operation}${signOf(type)}`, a, select(isSpecial, one, b));
  return operation === "div" ? select(isSpecial, op(`${stem}.mul`, a, b), outcome) : outcome;
}

function integerOperation(operation: Operation, type: Type, [a, b]: readonly Code[], divisor?: Scalar): Code {
  const stem = valueTypeOf(type);
  const number = (value: number): Code => literal({ type, value });
  const asI32 = (code: Code): Code => convert("convert", type, "i32", code);
  const isLess = (x: Code, y: Code): Code => op(`${stem}.lt${signOf(type)}`, x, y);
  switch (operation) {
    case "div":
    case "rem":
      if (!(Number(divisor) > 0)) return divide(operation, type, a, b);
      return op(`${stem}.${operation}${signOf(type)}`, a, b);
    case "lt":
    case "le":
    case "shr":
      return op(`${stem}.${operation}${signOf(type)}`, a, b);
    case "neg":
      return op(`${stem}.sub`, number(0), a);
    case "abs":
      return select(isLess(a, number(0)), op(`${stem}.sub`, number(0), a), a);
    case "min":
      return select(isLess(a, b), a, b);
    case "max":
      return select(isLess(a, b), b, a);
    case "not":
      return type === "bool" ? op("i32.eqz", a) : op(`${stem}.xor`, a, number(-1));
    case "popcount":
      return asI32(op(`${stem}.popcnt`, a));
    case "clz":
      return asI32(op(`${stem}.clz`, a));
    case "ffs":
      return select(op(`${stem}.eqz`, a), i32(0), op("i32.add", asI32(op(`${stem}.ctz`, a)), i32(1)));
    default:
      return op(`${stem}.${operation}`, a, b);
  }
}

export const shapeOf = (type: Type): string => `${valueTypeOf(type)}x${128 / bitsOf(type)}`;
export const splat = (type: Type, value: Code): Code => op(`${shapeOf(type)}.splat`, value);
export const laneOf = (type: Type, part: Code, lane: number): Code => [op(`${shapeOf(type)}.extract_lane`, part), lane];
export const floatName = (operation: Operation): string => (operation === "roundHalfEven" ? "nearest" : operation);

/**
 * An operation on scalars of `type`, whose code may be repeated. `last` is the value of the last operand, if that is a
 * constant.
 */
export function scalarOperation(
  operation: Operation,
  type: Type,
  result: Type,
  operands: readonly Code[],
  last?: Scalar,
): Code {
  const [a, b, c] = operands;
  if (operation === "select") return select(a, b, c);
  if (operation === "convert" || operation === "wrap" || operation === "bitcast") {
    return convert(operation, type, result, a);
  }
  if (!isFloat(type)) return integerOperation(operation, type, operands, last);
  if (operation !== "fma") return op(`${type}.${floatName(operation)}`, ...operands);
  // It exists only for vectors.
  return laneOf(type, op(`${shapeOf(type)}.relaxed_madd`, ...operands.map((operand) => splat(type, operand))), 0);
}
