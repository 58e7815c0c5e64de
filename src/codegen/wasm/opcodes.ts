// The instructions that generated code uses, by their names in WebAssembly's text format.

/** Bytes, nested in any way. */
export type Code = number | readonly Code[];

export function unsigned(value: number): Code {
  return value < 128 ? value : [128 | (value & 127), unsigned(Math.floor(value / 128))];
}

export function signed(value: bigint): Code {
  const low = Number(value & 127n);
  return value >= -64n && value < 64n ? low : [128 | low, signed(value >> 7n)];
}

const MISCELLANEOUS = 0xfc;
const SIMD = 0xfd;
const ATOMIC = 0xfe;

const INTEGER_COMPARISONS = "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u";
const FLOAT_COMPARISONS = "eq ne lt gt le ge";
const INTEGER_ARITHMETIC = "clz ctz popcnt add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u";
const FLOAT_ARITHMETIC = "abs neg ceil floor trunc nearest sqrt add sub mul div min max copysign";
const FLOAT_LANE_ARITHMETIC = "abs neg - sqrt add sub mul div min max pmin pmax";
const TRUNCATIONS = "trunc_sat_f32_s - trunc_sat_f64_s";

/** Names with consecutive opcodes, where `-` skips one: the first opcode, what the names start with, and the rest. */
type Run = readonly [first: number, stem: string, names: string];

const PLAIN_RUNS: readonly Run[] = [
  [0x02, "", "block loop if else - - - - - end br br_if - return call"],
  [0x1a, "", "drop select"],
  [0x20, "local.", "get set tee"],
  [0x28, "", "i32.load i64.load f32.load f64.load i32.load8_s i32.load8_u i32.load16_s i32.load16_u"],
  [0x36, "", "i32.store i64.store f32.store f64.store i32.store8 i32.store16"],
  [0x41, "", "i32.const i64.const f32.const f64.const"],
  [0x45, "i32.", `eqz ${INTEGER_COMPARISONS}`],
  [0x50, "i64.", `eqz ${INTEGER_COMPARISONS}`],
  [0x5b, "f32.", FLOAT_COMPARISONS],
  [0x61, "f64.", FLOAT_COMPARISONS],
  [0x67, "i32.", INTEGER_ARITHMETIC],
  [0x79, "i64.", INTEGER_ARITHMETIC],
  [0x8b, "f32.", FLOAT_ARITHMETIC],
  [0x99, "f64.", FLOAT_ARITHMETIC],
  [0xa7, "", "i32.wrap_i64 - - - - i64.extend_i32_s i64.extend_i32_u"],
  [0xb2, "f32.", "convert_i32_s convert_i32_u convert_i64_s convert_i64_u demote_f64"],
  [0xb7, "f64.", "convert_i32_s convert_i32_u convert_i64_s convert_i64_u promote_f32"],
  [0xbc, "", "i32.reinterpret_f32 i64.reinterpret_f64 f32.reinterpret_i32 f64.reinterpret_i64"],
];

const MISCELLANEOUS_RUNS: readonly Run[] = [
  [0x00, "i32.", TRUNCATIONS],
  [0x04, "i64.", TRUNCATIONS],
  [0x0a, "memory.", "copy fill"],
];

const SIMD_RUNS: readonly Run[] = [
  [0x00, "v128.", "load load8x8_s load8x8_u load16x4_s load16x4_u - - - - load32_splat load64_splat store const"],
  [0x0d, "", "i8x16.shuffle - i8x16.splat i16x8.splat i32x4.splat i64x2.splat f32x4.splat f64x2.splat"],
  [0x1b, "", "i32x4.extract_lane i32x4.replace_lane i64x2.extract_lane i64x2.replace_lane"],
  [0x1f, "", "f32x4.extract_lane f32x4.replace_lane f64x2.extract_lane f64x2.replace_lane"],
  [0x23, "i8x16.", INTEGER_COMPARISONS],
  [0x2d, "i16x8.", INTEGER_COMPARISONS],
  [0x37, "i32x4.", INTEGER_COMPARISONS],
  [0x41, "f32x4.", FLOAT_COMPARISONS],
  [0x47, "f64x2.", FLOAT_COMPARISONS],
  [0x4d, "v128.", "not and andnot or xor bitselect any_true load8_lane load16_lane load32_lane load64_lane"],
  [0x58, "v128.", "store8_lane store16_lane store32_lane store64_lane load32_zero load64_zero"],
  [0x5e, "", "f32x4.demote_f64x2_zero f64x2.promote_low_f32x4"],
  [0x60, "i8x16.", "abs neg popcnt - - - narrow_i16x8_u"],
  [0x6e, "i8x16.", "add - - sub - - - - min_s min_u max_s max_u"],
  [0x67, "f32x4.", "ceil floor trunc nearest"],
  [0x74, "f64x2.", "ceil floor - - - - trunc"],
  [0x7d, "", "i16x8.extadd_pairwise_i8x16_u - i32x4.extadd_pairwise_i16x8_u"],
  [
    0x80,
    "i16x8.",
    "abs neg q15mulr_sat_s - - - narrow_i32x4_u extend_low_i8x16_s - extend_low_i8x16_u - shl shr_s shr_u add - - sub",
  ],
  [0x94, "f64x2.", "nearest"],
  [0x95, "i16x8.", "mul min_s min_u max_s max_u"],
  [0xa0, "i32x4.", "abs neg - - bitmask - - extend_low_i16x8_s - extend_low_i16x8_u - shl shr_s shr_u add - - sub"],
  [0xb5, "i32x4.", "mul min_s min_u max_s max_u dot_i16x8_s - - - extmul_low_i16x8_u extmul_high_i16x8_u"],
  [0xc0, "i64x2.", "abs neg - - bitmask - - extend_low_i32x4_s extend_high_i32x4_s extend_low_i32x4_u"],
  [0xca, "i64x2.", "extend_high_i32x4_u shl shr_s shr_u add - - sub - - - mul eq ne lt_s gt_s le_s ge_s"],
  [0xde, "i64x2.", "extmul_low_i32x4_u extmul_high_i32x4_u"],
  [0xe0, "f32x4.", FLOAT_LANE_ARITHMETIC],
  [0xec, "f64x2.", FLOAT_LANE_ARITHMETIC],
  [0xf8, "", "i32x4.trunc_sat_f32x4_s - f32x4.convert_i32x4_s f32x4.convert_i32x4_u i32x4.trunc_sat_f64x2_s_zero"],
  [0xfe, "f64x2.", "convert_low_i32x4_s convert_low_i32x4_u"],
  [0x101, "i32x4.", "relaxed_trunc_f32x4_s - relaxed_trunc_f64x2_s_zero"],
  [0x105, "", "f32x4.relaxed_madd f32x4.relaxed_nmadd f64x2.relaxed_madd f64x2.relaxed_nmadd"],
  [0x10b, "", "i32x4.relaxed_laneselect i64x2.relaxed_laneselect"],
];

const ATOMIC_RUNS: readonly Run[] = [
  [0x03, "", "atomic.fence"],
  [0x10, "", "i32.atomic.load i64.atomic.load i32.atomic.load8_u i32.atomic.load16_u"],
  [0x17, "", "i32.atomic.store i64.atomic.store"],
  [0x4a, "", "i32.atomic.rmw8.cmpxchg_u i32.atomic.rmw16.cmpxchg_u"],
  ...["add", "sub", "and", "or", "xor", "xchg", "cmpxchg"].map(
    (name, n): Run => [0x1e + 7 * n, "", `i32.atomic.rmw.${name} i64.atomic.rmw.${name}`],
  ),
];

const entriesOf = (runs: readonly Run[], prefix?: number): [string, Code][] =>
  runs.flatMap(([first, stem, names]) =>
    names
      .split(" ")
      .map((name, n): [string, Code] => [stem + name, prefix ? [prefix, unsigned(first + n)] : first + n]),
  );

const OPCODES = new Map([
  ...entriesOf(PLAIN_RUNS),
  ...entriesOf(MISCELLANEOUS_RUNS, MISCELLANEOUS),
  ...entriesOf(SIMD_RUNS, SIMD),
  ...entriesOf(ATOMIC_RUNS, ATOMIC),
]);

/** The instruction after its operands, as the stack machine wants them. Immediates go after what this returns. */
export function op(name: string, ...operands: Code[]): Code {
  const opcode = OPCODES.get(name);
  if (opcode === undefined) throw new Error(`WebAssembly has no instruction ${name}.`);
  operands.push(opcode);
  return operands;
}

export const i32 = (value: number): Code => [op("i32.const"), signed(BigInt(value | 0))];
export const get = (local: number): Code => [op("local.get"), unsigned(local)];
export const set = (local: number, value: Code = []): Code => [op("local.set", value), unsigned(local)];

/** A load or store at `offset` past its first operand. The sum does not wrap. */
export const access = (name: string, offset: number, ...operands: Code[]): Code => [
  op(name, ...operands),
  0,
  unsigned(offset),
];

/** The 16 bytes at these places in `a` and then `b`. */
export const shuffle = (a: Code, b: Code, bytes: readonly number[]): Code => [op("i8x16.shuffle", a, b), bytes];
