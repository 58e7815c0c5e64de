// The buffers that generated programs start from.

const WORDS = [0, 1, -1, 2, 255, 65536, 2 ** 31 - 1, -(2 ** 31)];
const FLOATS = [0, -0, 0.5, -2.5, 1e-40, 3e9, -1e30, 2 ** 24, Infinity, NaN];
const ARRAYS = {
  i8: Int8Array,
  u8: Uint8Array,
  u8clamped: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
};

/** Mostly small values, so that branches go both ways, with edge cases among them. */
export function valuesOf(type, count: number, seed: number, noSubnormals = false) {
  const floats = FLOATS.map((x) => (noSubnormals && x === 1e-40 ? 1e-20 : x));
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 1;
  };
  const word = () => (next() % 8 > 1 ? (next() % 41) - 12 : next() % 2 ? WORDS[next() % WORDS.length] : next() * 2 + 1);
  const value = (of) => {
    if (typeof of !== "string")
      return Object.fromEntries(Object.entries(of.fields).map(([name, field]) => [name, value(field)]));
    if (of === "bool") return next() % 2 === 0;
    if (of[0] === "f") return next() % 12 ? ((next() % 801) - 300) / 20 : floats[next() % floats.length];
    if (of in ARRAYS) return ARRAYS[of].of(word())[0];
    const big = next() % 3 ? BigInt(word()) : BigInt(next()) * 0x9e3779b97f4a7c15n;
    return of === "i64" ? BigInt.asIntN(64, big) : BigInt.asUintN(64, big);
  };
  return Array.from({ length: count }, () => value(type));
}

export function filled(queue, type, shape: number[], seed: number, noSubnormals = false) {
  const buffer = queue.device.alloc(type, shape);
  queue.copy(buffer, valuesOf(type, buffer.size, seed, noSubnormals));
  return buffer;
}
