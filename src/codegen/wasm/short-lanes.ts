// Vectors with lanes of 16 bits, eight to a part.
import { sizeOf } from "../../core/element-types.ts";
import type { Access, Input, Short } from "../vector-ir/instructions.ts";
import { count, type FunctionWriter, PART_BYTES, SHORT_LANES } from "./function-writer.ts";
import { paired } from "./masks.ts";
import { access, type Code, i32, op, shuffle } from "./opcodes.ts";
import { constantOf } from "./vector-math.ts";

const partsIn = ({ layout }: FunctionWriter): number[] => count(layout.lanes / SHORT_LANES);
const repeated = (writer: FunctionWriter, value: number): Code =>
  writer.repeated("i32", (value << 16) | (value & 0xffff));

const shortParts = (writer: FunctionWriter, input: Input): Code[] =>
  input.kind === "constant" ? partsIn(writer).map(() => repeated(writer, Number(input.value))) : writer.parts(input);

export function loadShorts(writer: FunctionWriter, { type, address, offset = 0 }: Access): Code[] {
  const name = sizeOf(type) === 2 ? "v128.load" : `v128.load8x8_${type === "i8" ? "s" : "u"}`;
  return partsIn(writer).map((part) =>
    access(name, offset + part * SHORT_LANES * sizeOf(type), writer.scalar(address)),
  );
}

export function storeShorts(writer: FunctionWriter, { type, address, offset = 0 }: Access, value: Input): void {
  const lowBytes = count(PART_BYTES).map((n) => 2 * n);
  const [parts, start] = [shortParts(writer, value), writer.scalar(address)];
  if (sizeOf(type) === 1 && parts.length === 1) {
    writer.write(access("v128.store64_lane", offset, start, shuffle(parts[0], parts[0], lowBytes)), 0);
    return;
  }
  const stored = sizeOf(type) === 2 ? parts : paired(parts, lowBytes);
  writer.write(stored.map((part, n) => access("v128.store", offset + n * PART_BYTES, start, part)));
}

/** Of 15 bits, by multiplying with a reciprocal that is rounded up. */
function quotient(writer: FunctionWriter, dividend: Code, divisor: number): Code {
  const shift = 15 + 32 - Math.clz32(divisor - 1);
  const reciprocal = repeated(writer, Math.ceil(2 ** shift / divisor));
  const half = (name: string): Code =>
    op("i32x4.shr_u", op(`i32x4.extmul_${name}_i16x8_u`, dividend, reciprocal), i32(shift));
  return op("i16x8.narrow_i32x4_u", half("low"), half("high"));
}

export function shortOperation(writer: FunctionWriter, { operation, operands, isSigned }: Short): Code[] {
  if (operation === "splat") return partsIn(writer).map(() => op("i16x8.splat", writer.scalar(operands[0])));
  const [a, b, c] = operands.map((operand) => shortParts(writer, operand));
  const [sign, number] = [isSigned ? "_s" : "_u", Number(constantOf(operands.at(-1)!))];
  return a.map((part, n) => {
    switch (operation) {
      case "dot":
        return n < b.length ? op("i32x4.add", part, op("i32x4.dot_i16x8_s", b[n], c[n])) : part;
      case "convert":
        return part;
      case "select":
        return op("v128.bitselect", b[n], c[n], part);
      case "div":
        return quotient(writer, part, number);
      case "shl":
      case "shr":
        return op(operation === "shl" ? "i16x8.shl" : `i16x8.shr${sign}`, part, i32(number));
      default: {
        const shape = ["and", "or", "xor", "not"].includes(operation) ? "v128" : "i16x8";
        const suffix = ["min", "max", "lt", "le"].includes(operation) ? sign : "";
        return op(`${shape}.${operation}${suffix}`, part, ...(b ? [b[n]] : []));
      }
    }
  });
}
