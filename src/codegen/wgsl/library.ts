// Functions that generated code calls by name. A module gets only those that it names.

/** A 64-bit integer of either sign is a `vec2u`, with the low word first. */
const WIDE_INTEGERS = `
fn ww_widen(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31u)); }

fn ww_add_u64(a: vec2u, b: vec2u) -> vec2u {
  let low = a.x + b.x;
  return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn ww_sub_u64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }

fn ww_neg_u64(a: vec2u) -> vec2u { return ww_sub_u64(vec2u(), a); }

fn ww_signed_as(a: vec2u, word: u32) -> vec2u { return select(a, ww_neg_u64(a), (i32(word) < 0i)); }

fn ww_abs_i64(a: vec2u) -> vec2u { return ww_signed_as(a, a.y); }

fn ww_mul_u64(a: vec2u, b: vec2u) -> vec2u {
  let a0 = a.x & 0xffffu;
  let a1 = a.x >> 16u;
  let b0 = b.x & 0xffffu;
  let b1 = b.x >> 16u;
  let first = a1 * b0 + ((a0 * b0) >> 16u);
  let second = a0 * b1 + (first & 0xffffu);
  return vec2u(a.x * b.x, a1 * b1 + (first >> 16u) + (second >> 16u) + a.x * b.y + a.y * b.x);
}

// The quotient, and then the remainder.
fn ww_divide(a: vec2u, b: vec2u) -> vec4u {
  if ((b.x | b.y) == 0u) { return vec4u(); }
  if ((a.y | b.y) == 0u) { return vec4u(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = vec2u();
  var rest = a;
  for (var bit = ww_clz_u64(b) - ww_clz_u64(a); bit >= 0i; bit--) {
    let multiple = ww_shl_u64(b, vec2u(u32(bit), 0u));
    let fits = !ww_lt_u64(rest, multiple);
    rest = select(rest, ww_sub_u64(rest, multiple), fits);
    quotient = ww_add_u64(quotient, quotient) | vec2u(u32(fits), 0u);
  }
  return vec4u(quotient, rest);
}

fn ww_div_u64(a: vec2u, b: vec2u) -> vec2u { return ww_divide(a, b).xy; }

fn ww_rem_u64(a: vec2u, b: vec2u) -> vec2u { return ww_divide(a, b).zw; }

fn ww_div_i64(a: vec2u, b: vec2u) -> vec2u { return ww_signed_as(ww_div_u64(ww_abs_i64(a), ww_abs_i64(b)), a.y ^ b.y); }

fn ww_rem_i64(a: vec2u, b: vec2u) -> vec2u { return ww_signed_as(ww_rem_u64(ww_abs_i64(a), ww_abs_i64(b)), a.y); }

fn ww_shl_u64(a: vec2u, b: vec2u) -> vec2u {
  let n = b.x & 31u;
  let near = vec2u(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
  return select(near, vec2u(0u, near.x), (b.x & 32u) != 0u);
}

fn ww_shr_u64(a: vec2u, b: vec2u) -> vec2u {
  let n = b.x & 31u;
  let near = vec2u((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
  return select(near, vec2u(near.y, 0u), (b.x & 32u) != 0u);
}

fn ww_shr_i64(a: vec2u, b: vec2u) -> vec2u {
  let ones = vec2u(u32(i32(a.y) >> 31u));
  return ww_shr_u64(a ^ ones, b) ^ ones;
}

fn ww_eq_u64(a: vec2u, b: vec2u) -> bool { return all(a == b); }

fn ww_ne_u64(a: vec2u, b: vec2u) -> bool { return any(a != b); }

fn ww_lt_u64(a: vec2u, b: vec2u) -> bool { return select((a.y < b.y), (a.x < b.x), a.y == b.y); }

fn ww_lt_i64(a: vec2u, b: vec2u) -> bool { return select((i32(a.y) < i32(b.y)), (a.x < b.x), a.y == b.y); }

fn ww_le_u64(a: vec2u, b: vec2u) -> bool { return !ww_lt_u64(b, a); }

fn ww_le_i64(a: vec2u, b: vec2u) -> bool { return !ww_lt_i64(b, a); }

fn ww_min_u64(a: vec2u, b: vec2u) -> vec2u { return select(b, a, ww_lt_u64(a, b)); }

fn ww_min_i64(a: vec2u, b: vec2u) -> vec2u { return select(b, a, ww_lt_i64(a, b)); }

fn ww_max_u64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, ww_lt_u64(a, b)); }

fn ww_max_i64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, ww_lt_i64(a, b)); }

fn ww_popcount_u64(a: vec2u) -> i32 { return i32(countOneBits(a.x) + countOneBits(a.y)); }

fn ww_clz_u64(a: vec2u) -> i32 { return i32(select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u)); }

fn ww_ffs_u64(a: vec2u) -> i32 {
  return i32(select(firstTrailingBit(a.x), firstTrailingBit(a.y) | 32u, a.x == 0u) + 1u);
}`;

/** WGSL gives the dividend for a quotient by zero. */
const INTEGERS = `
fn ww_div_i32(a: i32, b: i32) -> i32 { return select(a / b, 0i, b == 0i); }

fn ww_div_u32(a: u32, b: u32) -> u32 { return select(a / b, 0u, b == 0u); }`;

/** Compilers may take every float to be finite and every zero to be positive, so these work on the bits. */
const FLOATS = `
fn ww_opaque(bits: u32) -> f32 { return bitcast<f32>(bits ^ ww.zero); }

// Keeps the compiler from fusing or regrouping across this value.
fn ww_keep(a: f32) -> f32 { return ww_opaque(bitcast<u32>(a)); }

fn ww_is_nan(bits: u32) -> bool { return (bits & 0x7fffffffu) > 0x7f800000u; }

// Grows with the float. It puts -0 below 0.
fn ww_rank(bits: u32) -> i32 { return i32(bits ^ (u32(i32(bits) >> 31u) >> 1u)); }

fn ww_lt_bits(a: u32, b: u32) -> bool { return (ww_rank(a) < ww_rank(b)) & !(ww_is_nan(a) | ww_is_nan(b)); }

fn ww_le_bits(a: u32, b: u32) -> bool { return (ww_rank(a) <= ww_rank(b)) & !(ww_is_nan(a) | ww_is_nan(b)); }

fn ww_eq_bits(a: u32, b: u32) -> bool { return (a == b) & !ww_is_nan(a); }

fn ww_ne_bits(a: u32, b: u32) -> bool { return !ww_eq_bits(a, b); }

fn ww_pick(a: u32, b: u32, first: bool) -> f32 {
  return bitcast<f32>(select(b, a, ww_is_nan(a) | (first & !ww_is_nan(b))));
}

fn ww_min_f32(x: f32, y: f32) -> f32 {
  let a = bitcast<u32>(x);
  let b = bitcast<u32>(y);
  return ww_pick(a, b, (ww_rank(a) < ww_rank(b)));
}

fn ww_max_f32(x: f32, y: f32) -> f32 {
  let a = bitcast<u32>(x);
  let b = bitcast<u32>(y);
  return ww_pick(a, b, (ww_rank(b) < ww_rank(a)));
}

fn ww_copysign_f32(a: f32, b: f32) -> f32 {
  return bitcast<f32>((bitcast<u32>(a) & 0x7fffffffu) | (bitcast<u32>(b) & 0x80000000u));
}

// What is left of a mantissa that is shifted up and divided by another, eight bits at a time.
fn ww_long_division(mantissa: u32, shift: u32, divisor: u32) -> u32 {
  var rest = (mantissa << (shift % 8u)) % divisor;
  for (var bytes = shift / 8u; bytes != 0u; bytes--) { rest = (rest << 8u) % divisor; }
  return rest;
}

// A positive float is its mantissa times 2 to the power of its exponent less 150.
fn ww_exponent(size: u32) -> u32 { return max(size >> 23u, 1u); }

fn ww_mantissa(size: u32) -> u32 { return size - ((ww_exponent(size) - 1u) << 23u); }

fn ww_rem_f32(x: f32, y: f32) -> f32 {
  let a = bitcast<u32>(x) & 0x7fffffffu;
  let b = bitcast<u32>(y) & 0x7fffffffu;
  if ((a >= 0x7f800000u) | (b - 1u >= 0x7f800000u)) { return ww_opaque(0x7fc00000u); }
  if (a < b) { return x; }
  let exponent = ww_exponent(b);
  let rest = ww_long_division(ww_mantissa(a), ww_exponent(a) - exponent, ww_mantissa(b));
  let lift = min(countLeadingZeros(rest) - 8u, exponent - 1u);
  let size = select((rest << lift) + ((exponent - 1u - lift) << 23u), 0u, rest == 0u);
  return bitcast<f32>(size | (bitcast<u32>(x) & 0x80000000u));
}

// WGSL lets \`fma\` round twice. These operands tell whether it does.
fn ww_fma_is_fused() -> bool {
  return fma(ww_opaque(0x3f800001u), ww_opaque(0x3f7ffffeu), ww_opaque(0xbf800000u)) < 0f;
}`;

const CONVERSIONS = `
// WGSL lets a conversion round either way, and some drivers round twice. Here only the sum rounds.
fn ww_f32_of_u32(a: u32) -> f32 { return ww_keep(f32(i32(a >> 16u)) * 65536f + f32(i32(a & 0xffffu))); }

fn ww_f32_of_u64(a: vec2u) -> f32 {
  let zeros = countLeadingZeros(a.y);
  let top = ww_shl_u64(a, vec2u(zeros, 0u));
  // The bits that are dropped must still break a tie.
  return ww_f32_of_u32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - zeros) << 23u);
}

fn ww_f32_of_i64(a: vec2u) -> f32 {
  return bitcast<f32>(bitcast<u32>(ww_f32_of_u64(ww_abs_i64(a))) | (a.y & 0x80000000u));
}

fn ww_wrap_u32(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  let exponent = (bits >> 23u) & 0xffu;
  let top = (bits << 8u) | 0x80000000u;
  let whole = select(top >> (158u - exponent), top << (exponent - 158u), exponent > 158u);
  let size = select(0u, whole, (exponent - 127u < 63u));
  return select(size, 0u - size, (i32(bits) < 0i));
}

fn ww_wrap_u64(x: f32) -> vec2u {
  let bits = bitcast<u32>(x);
  let exponent = (bits >> 23u) & 0xffu;
  let top = vec2u(0u, (bits << 8u) | 0x80000000u);
  let whole = select(ww_shr_u64(top, vec2u(190u - exponent)), ww_shl_u64(top, vec2u(exponent - 190u)), exponent > 190u);
  return ww_signed_as(select(vec2u(), whole, (exponent - 127u < 127u)), bits);
}

// Whether a float, which is no NaN, is at least the one with the bits \`least\`, and has its sign.
fn ww_reaches(x: f32, least: u32) -> bool { return bitcast<u32>(x) - least <= 0x7f800000u - (least & 0x7fffffffu); }

fn ww_saturate_i32(x: f32) -> i32 {
  let inside = select(ww_wrap_u32(x), 0x80000000u, ww_reaches(x, 0xcf000000u));
  return i32(select(inside, 0x7fffffffu, ww_reaches(x, 0x4f000000u)));
}

fn ww_saturate_u32(x: f32) -> u32 {
  return select(select(0u, ww_wrap_u32(x), ww_reaches(x, 0u)), 0xffffffffu, ww_reaches(x, 0x4f800000u));
}

fn ww_saturate_i64(x: f32) -> vec2u {
  let inside = select(ww_wrap_u64(x), vec2u(0u, 0x80000000u), ww_reaches(x, 0xdf000000u));
  return select(inside, vec2u(0xffffffffu, 0x7fffffffu), ww_reaches(x, 0x5f000000u));
}

fn ww_saturate_u64(x: f32) -> vec2u {
  return select(select(vec2u(), ww_wrap_u64(x), ww_reaches(x, 0u)), vec2u(0xffffffffu), ww_reaches(x, 0x5f800000u));
}`;

/** The text of each function, by its name. */
export const LIBRARY: ReadonlyMap<string, string> = new Map(
  [WIDE_INTEGERS, INTEGERS, FLOATS, CONVERSIONS]
    .flatMap((group) => group.trim().split("\n\n"))
    .map((text) => [/^fn (\w+)/m.exec(text)![1], text]),
);
