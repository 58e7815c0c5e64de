// Operations that no vector instruction set has in full, built from those that all have.
import type { Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, constant, isBigint, isInteger, isSigned } from "../../ir/types.ts";
import { TRUE, type VectorBuilder } from "../vector-ir/builder.ts";
import { type Input, isVector } from "../vector-ir/instructions.ts";

function popcount(out: VectorBuilder, value: Input): Input {
  const count = (x: Input): Input => out.compute("popcount", out.cast("convert", "u32", x));
  return isBigint(value.type) ? out.compute("add", count(value), count(out.compute("shr", value, 32))) : count(value);
}

function countBits(out: VectorBuilder, operation: Operation, signed: Input): Input {
  let value = out.cast("convert", isBigint(signed.type) ? "u64" : "u32", signed);
  if (operation === "popcount") return popcount(out, value);
  if (operation === "ffs") {
    const upToLowest = popcount(out, out.compute("xor", value, out.compute("sub", value, 1)));
    return out.compute("select", out.compute("ne", value, 0), upToLowest, 0);
  }
  for (let shift = 1; shift < bitsOf(value.type); shift *= 2)
    value = out.compute("or", value, out.compute("shr", value, shift));
  return popcount(out, out.compute("not", value));
}

function toDouble(out: VectorBuilder, value: Input): Input {
  if (value.type === "i32" || !isVector(value)) return out.cast("convert", "f64", value);
  const centred = out.cast("convert", "i32", out.compute("xor", value, 2 ** 31));
  return out.compute("add", out.cast("convert", "f64", centred), 2 ** 31);
}

/** A quotient of doubles is close enough to truncate exactly. Divisors whose quotient might not fit are set aside. */
function divide32(out: VectorBuilder, operation: Operation, dividend: Input, divisor: Input): Input {
  const { type } = dividend;
  const [isZero, isUnit] = [0, isSigned(type) ? -1 : 1].map((value) => out.compute("eq", divisor, value));
  const isSpecial = out.compute("or", isZero, isUnit);
  const safe = out.compute("select", isSpecial, constant(type, 2), divisor);
  const ratio = out.compute("div", toDouble(out, dividend), toDouble(out, safe));
  const quotient = out.cast("convert", type, out.cast("wrap", "i32", ratio));
  // Dividing by 0, 1 or -1 gives what multiplying by it does.
  if (operation === "div") return out.compute("select", isSpecial, out.compute("mul", dividend, divisor), quotient);
  return out.compute("select", isSpecial, 0, out.compute("sub", dividend, out.compute("mul", quotient, safe)));
}

export function applyToLanes(out: VectorBuilder, operation: Operation, type: Type, operands: readonly Input[]): Input {
  const [a, b] = operands;
  if (!operands.some(isVector)) return out.apply(operation, type, operands);
  if (operation === "popcount" || operation === "clz" || operation === "ffs") return countBits(out, operation, a);
  if (operation === "convert" && a.type === "u32" && type === "f64") return toDouble(out, a);
  if (
    (operation === "div" || operation === "rem") &&
    isInteger(type) &&
    !(b.kind === "constant" && Number(b.value) > 1)
  ) {
    if (!isBigint(type)) return divide32(out, operation, a, b);
    return out.eachLane(TRUE, operands, (scalars) => out.apply(operation, type, scalars));
  }
  return out.apply(operation, type, operands);
}
