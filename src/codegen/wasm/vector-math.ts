// Operations on whole vectors. What WebAssembly's SIMD lacks is built from what it has, or else done lane by lane.
import type { Scalar, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isFloat, isSigned } from "../../ir/types.ts";
import { type Input, type Instruction, isVector, type Register } from "../vector-ir/instructions.ts";
import { count, type FunctionWriter, PART_BYTES } from "./function-writer.ts";
import { blend, fitMask, paired, words } from "./masks.ts";
import { type Code, i32, op, shuffle } from "./opcodes.ts";
import { floatName, laneOf, scalarOperation, select, shapeOf, signOf, splat } from "./scalar-math.ts";

export type Compute = Extract<Instruction, { kind: "compute" }>;

export const constantOf = (input: Input): Scalar | undefined => (input.kind === "constant" ? input.value : undefined);

const isZero = (input: Input): boolean => Number(constantOf(input)) === 0 && !Object.is(constantOf(input), -0);

/** The lane of a vector, or the scalar that stands for all lanes. */
export function extractLane(writer: FunctionWriter, input: Input, lane: number): Code {
  if (!isVector(input)) return writer.scalar(input);
  const lanes = writer.lanesOf(input.type);
  return laneOf(input.type, writer.parts(input)[Math.floor(lane / lanes)], lane % lanes);
}

export function fromLanes(writer: FunctionWriter, type: Type, valueAt: (lane: number) => Code): Code[] {
  const lanes = writer.lanesOf(type);
  return count(writer.partsOf(type)).map((part) =>
    count(lanes).map((lane) => {
      const value = valueAt(part * lanes + lane);
      return lane === 0 ? splat(type, value) : [op(`${shapeOf(type)}.replace_lane`, value), lane];
    }),
  );
}

function laneByLane(writer: FunctionWriter, { operation, operands, result }: Compute): Code[] {
  const last = operands[operands.length - 1];
  return fromLanes(writer, result.type, (lane) => {
    const scalars = operands.map((operand) => extractLane(writer, operand, lane));
    return scalarOperation(operation, last.type, result.type, scalars, constantOf(last));
  });
}

function convert(writer: FunctionWriter, instruction: Compute): readonly Code[] {
  const [{ type: from }, { type: to }] = [instruction.operands[0], instruction.result];
  const parts = writer.parts(instruction.operands[0]);
  const each = (name: string): Code[] => parts.map((part) => op(name, part));
  const widen = (name: string): Code[] =>
    parts.flatMap((part) => [op(name, part), op(name, shuffle(part, part, words(2, 3, 2, 3)))]);
  const narrow = (name: string): Code[] => paired(each(name), words(0, 1, 4, 5));
  const truncation = `i32x4.${writer.isRelaxed ? "relaxed_trunc" : "trunc_sat"}`;

  if (instruction.operation === "bitcast" || shapeOf(from) === shapeOf(to)) return parts;
  const conversions: Record<string, () => Code[]> = {
    "i32x4 i64x2": () => widen(`i64x2.extend_low_i32x4${signOf(from)}`),
    "i32x4 f32x4": () => each(`f32x4.convert_i32x4${signOf(from)}`),
    "i32x4 f64x2": () => widen(`f64x2.convert_low_i32x4${signOf(from)}`),
    "i64x2 i32x4": () => paired(parts, words(0, 2, 4, 6)),
    "f32x4 i32x4": () => each(`${truncation}_f32x4_s`),
    "f32x4 f64x2": () => widen("f64x2.promote_low_f32x4"),
    "f64x2 i32x4": () => narrow(`${truncation}_f64x2_s_zero`),
    "f64x2 f32x4": () => narrow("f32x4.demote_f64x2_zero"),
  };
  return conversions[`${shapeOf(from)} ${shapeOf(to)}`]?.() ?? laneByLane(writer, instruction);
}

function compare(writer: FunctionWriter, operation: Operation, type: Type, a: Code, b: Code): Code {
  if (operation === "eq" || operation === "ne") return op(`${shapeOf(type)}.${operation}`, a, b);
  if (type !== "u64") return op(`${shapeOf(type)}.${operation}${signOf(type)}`, a, b);
  const top = writer.repeated(type, 2n ** 63n);
  return op(`i64x2.${operation}_s`, op("v128.xor", a, top), op("v128.xor", b, top));
}

/** Granlund and Montgomery's division by multiplying with a reciprocal that is rounded up. */
function quotientBy(writer: FunctionWriter, type: Type, dividend: Code, divisor: number): Code {
  const log = 32 - Math.clz32(divisor - 1);
  const shifted = (code: Code, by: number): Code => op("i32x4.shr_u", code, i32(by));
  const reciprocal = (bits: number): bigint => 2n ** BigInt(bits + log) / BigInt(divisor) + 1n;
  function highProduct(value: Code, factor: bigint): Code {
    const half = (name: string): Code => op(`i64x2.extmul_${name}_i32x4_u`, value, writer.repeated("u32", factor));
    return shuffle(half("low"), half("high"), words(1, 3, 5, 7));
  }
  const isPowerOfTwo = divisor === 2 ** log;
  if (isSigned(type)) {
    const [size, sign] = [writer.hold(op("i32x4.abs", dividend)), writer.hold(op("i32x4.shr_s", dividend, i32(31)))];
    const quotient = isPowerOfTwo ? shifted(size, log) : shifted(highProduct(size, reciprocal(31)), log - 1);
    return op("i32x4.sub", op("v128.xor", quotient, sign), sign);
  }
  if (isPowerOfTwo) return shifted(dividend, log);
  // The reciprocal has 33 bits, and the highest is added by hand.
  const high = writer.hold(highProduct(dividend, reciprocal(32) - 2n ** 32n));
  return shifted(op("i32x4.add", high, shifted(op("i32x4.sub", dividend, high), 1)), log - 1);
}

function integerPart(
  writer: FunctionWriter,
  { operation, operands, result: { type }, ofLowHalves }: Compute,
  [a, b]: readonly Code[],
): Code {
  const shape = shapeOf(type);
  switch (operation) {
    case "and":
    case "or":
    case "xor":
      return op(`v128.${operation}`, a, b);
    case "not":
      return op("v128.not", a);
    case "abs":
      return isSigned(type) ? op(`${shape}.abs`, a) : a;
    case "neg":
      return op(`${shape}.neg`, a);
    case "popcount":
      return op("i32x4.extadd_pairwise_i16x8_u", op("i16x8.extadd_pairwise_i8x16_u", op("i8x16.popcnt", a)));
    case "min":
    case "max":
      if (bitsOf(type) === 32) return op(`${shape}.${operation}${signOf(type)}`, a, b);
      return blend(
        writer,
        64,
        compare(writer, "lt", type, operation === "min" ? a : b, operation === "min" ? b : a),
        a,
        b,
      );
    case "div":
    case "rem": {
      const quotient = quotientBy(writer, type, a, Number(constantOf(operands[1])));
      return operation === "div" ? quotient : op("i32x4.sub", a, op("i32x4.mul", quotient, b));
    }
    case "mul": {
      if (ofLowHalves) return op("i64x2.extmul_low_i32x4_u", ...[a, b].map((x) => shuffle(x, x, words(0, 2, 0, 2))));
      // Offsets are mostly such products, and a multiplication takes ten times as long as a shift on some processors.
      const factor = Number(constantOf(operands[1]));
      const log = 31 - Math.clz32(factor);
      return factor >= 1 && factor === 2 ** log ? op(`${shape}.shl`, a, i32(log)) : op(`${shape}.mul`, a, b);
    }
    default:
      return op(`${shape}.${operation}`, a, b);
  }
}

/** Engines take eight instructions for `min` on vectors, and branches on scalars. Their `pmin` is one instruction. */
export function extremum({ operation, result: { type }, picks }: Compute, [a, b]: readonly Code[]): Code {
  const shape = shapeOf(type);
  if (picks) return op(`${shape}.p${operation}`, b, a);
  // The two orders differ only at a NaN and in the sign of a zero, and merging their bits settles both.
  const both = [op(`${shape}.p${operation}`, a, b), op(`${shape}.p${operation}`, b, a)];
  if (operation === "min") return op("v128.or", both);
  return op("v128.or", op("v128.and", both), op(`${shape}.ne`, both));
}

export const isFloatExtremum = ({ operation, result }: Compute): boolean =>
  (operation === "min" || operation === "max") && isFloat(result.type);

function floatPart(writer: FunctionWriter, operation: Operation, type: Type, operands: readonly Code[]): Code {
  if (operation === "copysign") return op("v128.bitselect", operands[1], operands[0], writer.repeated(type, -0));
  // For its own instructions, V8 builds this mask anew each time.
  if (operation === "abs" || operation === "neg")
    return op(operation === "abs" ? "v128.andnot" : "v128.xor", operands[0], writer.repeated(type, -0));
  return op(`${shapeOf(type)}.${operation === "fma" ? "relaxed_madd" : floatName(operation)}`, ...operands);
}

function logicPart(operation: Operation, operands: readonly Code[]): Code {
  if (operation === "eq") return op("v128.not", op("v128.xor", ...operands));
  return op(`v128.${operation === "ne" ? "xor" : operation}`, ...operands);
}

function choose(writer: FunctionWriter, [condition, first, second]: readonly Input[]): Code[] {
  const [a, b] = [writer.parts(first), writer.parts(second)];
  if (!isVector(condition)) return a.map((part, n) => select(writer.scalar(condition), part, b[n]));
  const bits = writer.bitsOfLane(first.type);
  return fitMask(writer.parts(condition), writer.layout.mainBits, bits).map((mask, n) => {
    if (isZero(second)) return op("v128.and", a[n], mask);
    return isZero(first) ? op("v128.andnot", b[n], mask) : blend(writer, bits, mask, a[n], b[n]);
  });
}

function shift(writer: FunctionWriter, instruction: Compute): Code[] {
  const [value, by] = instruction.operands;
  if (isVector(by)) return laneByLane(writer, instruction);
  const name = `${shapeOf(value.type)}.${instruction.operation === "shl" ? "shl" : `shr${signOf(value.type)}`}`;
  return writer
    .parts(value)
    .map((part) => op(name, part, scalarOperation("wrap", by.type, "i32", [writer.scalar(by)])));
}

export function vectorOperation(writer: FunctionWriter, instruction: Compute): readonly Code[] {
  const { operation, operands, result } = instruction;
  const { type } = operands[operands.length - 1];
  if (operation === "select") return choose(writer, operands);
  if (operation === "shl" || operation === "shr") return shift(writer, instruction);
  if (operation === "convert" || operation === "wrap" || operation === "bitcast") return convert(writer, instruction);
  if ((operation === "div" || operation === "rem") && !isFloat(type) && bitsOf(type) === 64) {
    return laneByLane(writer, instruction);
  }
  const all = operands.map((operand) => writer.parts(operand));
  const parts = all[0].map((_, n) => {
    const codes = all.map((one) => one[n]);
    if (type === "bool") return logicPart(operation, codes);
    if (result.type === "bool") return writer.hold(compare(writer, operation, type, codes[0], codes[1]));
    if (isFloatExtremum(instruction)) return extremum(instruction, codes);
    return isFloat(type) ? floatPart(writer, operation, type, codes) : integerPart(writer, instruction, codes);
  });
  return fitMask(parts, writer.bitsOfLane(type), writer.bitsOfLane(result.type));
}

/** Lane `n` reads lane `sources[n]`. Each shuffle brings in the lanes of one more part. */
export function permuteLanes(writer: FunctionWriter, vectors: readonly Register[], sources: readonly number[]): Code[] {
  const [parts, lanes] = [vectors.flatMap((vector) => writer.parts(vector)), writer.lanesOf(vectors[0].type)];
  const size = PART_BYTES / lanes;
  return count(sources.length / lanes).map((part) => {
    const wanted = sources
      .slice(part * lanes, (part + 1) * lanes)
      .flatMap((lane) => count(size).map((byte) => lane * size + byte));
    const partOf = (byte: number): number => Math.floor(byte / PART_BYTES);
    const [first, second = first, ...others] = new Set(wanted.map(partOf));
    const firstBytes = wanted.map((byte) => (byte % PART_BYTES) + (partOf(byte) === first ? 0 : PART_BYTES));
    return others.reduce<Code>(
      (code, other) => {
        const bytes = wanted.map((byte, n) => (partOf(byte) === other ? PART_BYTES + (byte % PART_BYTES) : n));
        return shuffle(code, parts[other], bytes);
      },
      shuffle(parts[first], parts[second], firstBytes),
    );
  });
}
