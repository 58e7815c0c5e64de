// Vectors with lanes of 16 or 8 bits.
import { sizeOf } from "../../core/element-types.ts";
import { type Access, type Input, type Register, type Short, shortReciprocalOf } from "../vector-ir/instructions.ts";
import { count, type FunctionWriter, PART_BYTES, shortLanesOf } from "./function-writer.ts";
import { access, type Code, i32, op, shuffle } from "./opcodes.ts";
import { constantOf } from "./vector-math.ts";

const partsIn = ({ layout }: FunctionWriter, like: Register): number[] => count(layout.lanes / shortLanesOf(like));
const repeated = (writer: FunctionWriter, value: number, isByte = false): Code =>
  writer.repeated("i32", isByte ? Math.imul(value & 0xff, 0x01010101) : Math.imul(value & 0xffff, 0x00010001));

const isUpTo = (input: Input, bound: number): boolean => input.kind !== "constant" && (input.most ?? Infinity) <= bound;

export function loadShorts(writer: FunctionWriter, result: Register, place: Access): Code[] {
  const { type, address, spread, offset = 0 } = place;
  const [size, lanes] = [sizeOf(type), shortLanesOf(result)];
  const name = size * lanes === PART_BYTES ? "v128.load" : `v128.load8x8_${type === "i8" ? "s" : "u"}`;
  const partsFrom = (start: Code): Code[] =>
    partsIn(writer, result).map((part) => access(name, offset + part * lanes * size, start));
  if (spread === 1) return partsFrom(writer.scalar(address));
  const lowest = op("i32.sub", writer.scalar(address), i32((writer.layout.lanes - 1) * size));
  const backward = count(PART_BYTES).map((byte) => byte ^ (PART_BYTES - PART_BYTES / lanes));
  const parts = partsFrom(writer.hold(lowest, "i32")).map((part) => writer.hold(part));
  return parts.toReversed().map((part) => shuffle(part, part, backward));
}

export function storeShorts(writer: FunctionWriter, { type, address, offset = 0 }: Access, value: Register): void {
  const lowBytes = count(PART_BYTES).map((n) => 2 * n);
  const [parts, start] = [writer.parts(value), writer.scalar(address)];
  const isPacked = sizeOf(type) === 2 || value.isByte;
  if (!isPacked && parts.length === 1) {
    writer.write(access("v128.store64_lane", offset, start, shuffle(parts[0], parts[0], lowBytes)), 0);
    return;
  }
  // This instruction saturates, and V8's shuffle takes six.
  const fitted = (part: Code): Code => (isUpTo(value, 0xff) ? part : op("v128.and", part, repeated(writer, 0xff)));
  const narrowed = (n: number): Code => op("i8x16.narrow_i16x8_u", fitted(parts[2 * n]), fitted(parts[2 * n + 1]));
  const stored = isPacked ? parts : count(parts.length / 2).map(narrowed);
  writer.write(stored.map((part, n) => access("v128.store", offset + n * PART_BYTES, start, part)));
}

function quotient(writer: FunctionWriter, dividend: Code, divisor: number, isSmall: boolean): Code {
  const bits = 31 - Math.clz32(divisor);
  if (divisor === 2 ** bits) return op("i16x8.shr_u", dividend, i32(bits));
  if (isSmall) {
    // The half that this product adds makes up for the rounding down of the factor.
    const product = op("i16x8.q15mulr_sat_s", dividend, repeated(writer, Math.floor(2 ** (15 + bits) / divisor)));
    return op("i16x8.shr_u", product, i32(bits));
  }
  const { factor, shift } = shortReciprocalOf(divisor);
  const reciprocal = repeated(writer, factor);
  const half = (name: string): Code =>
    op("i32x4.shr_u", op(`i32x4.extmul_${name}_i16x8_u`, dividend, reciprocal), i32(shift));
  return op("i16x8.narrow_i32x4_u", half("low"), half("high"));
}

/** The absolute differences of unsigned bytes, added in fours. V8's second pairwise sum would take three instructions. */
function sumsApart(writer: FunctionWriter, a: Code, b: Code): Code {
  const apart = op("i8x16.sub", op("i8x16.max_u", a, b), op("i8x16.min_u", a, b));
  return op("i32x4.dot_i16x8_s", op("i16x8.extadd_pairwise_i8x16_u", apart), repeated(writer, 1));
}

export function shortOperation(writer: FunctionWriter, { operation, operands, result, isSigned }: Short): Code[] {
  const [lanes, parts] = [result.isByte ? "i8x16" : "i16x8", partsIn(writer, result)];
  if (operation === "splat") return parts.map(() => op(`${lanes}.splat`, writer.scalar(operands[0])));
  const partsOf = (input: Input): Code[] =>
    input.kind === "constant"
      ? parts.map(() => repeated(writer, Number(input.value), result.isByte))
      : writer.parts(input);
  const [a, b, c] = operands.map(partsOf);
  const [sign, number] = [isSigned ? "_s" : "_u", Number(constantOf(operands.at(-1)!))];
  return a.map((part, n) => {
    switch (operation) {
      case "dot":
        return n < b.length ? op("i32x4.add", part, op("i32x4.dot_i16x8_s", b[n], c[n])) : part;
      case "sad":
        return n < b.length ? op("i32x4.add", part, sumsApart(writer, b[n], c[n])) : part;
      case "convert":
        return part;
      case "select":
        return op("v128.bitselect", b[n], c[n], part);
      case "div":
        return quotient(writer, part, number, isUpTo(operands[0], 2 ** 14));
      case "shl":
      case "shr":
        return op(operation === "shl" ? "i16x8.shl" : `i16x8.shr${sign}`, part, i32(number));
      default: {
        const shape = ["and", "or", "xor", "not"].includes(operation) ? "v128" : lanes;
        const suffix = ["min", "max", "lt", "le"].includes(operation) ? sign : "";
        return op(`${shape}.${operation}${suffix}`, part, ...(b ? [b[n]] : []));
      }
    }
  });
}
