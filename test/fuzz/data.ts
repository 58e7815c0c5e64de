// The buffers that generated programs start from.
import { BoundedMap } from "../../src/core/bounded-map.ts";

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

export function randomWords(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 1;
  };
}

/** Mostly small values, so that branches go both ways, with edge cases among them. */
export function valuesOf(type, count: number, seed: number, noSubnormals = false) {
  const floats = FLOATS.map((x) => (noSubnormals && x === 1e-40 ? 1e-20 : x));
  const next = randomWords(seed);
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

const POWERS = [0, 0, 1, 3, 7, 8, 15, 16, 24, 30, 31, 31, 32, 32];
const FLOAT_EDGES = [
  -0,
  0.5,
  -0.5,
  0.49999999999999994,
  2.5,
  -1.5,
  0.1,
  255.5,
  2 ** 23 + 0.5,
  2 ** 31 - 0.5,
  2 ** 53,
  2 ** 63,
  2 ** 64,
  -1e30,
  Infinity,
  -Infinity,
  NaN,
];

function edgyValues(type: string, length: number, seed: number, mood: string) {
  const next = randomWords(seed);
  const pick = (items) => items[next() % items.length];
  const bits = type[0] === "f" ? 34 : Number.parseInt(type.slice(1), 10);
  const half = 2n ** BigInt(bits - 1);
  const [low, high] = type[0] === "u" ? [0n, 2n * half - 1n] : [-half, half - 1n];
  const near = () => BigInt(next() % 4 ? 0 : next() % 3);
  const moods = {
    small: () => BigInt((next() % 14) - (low < 0 ? 3 : 0)),
    edges: () =>
      pick([1n, 1n, -1n]) * 2n ** BigInt(pick(bits > 34 ? [...POWERS, 53, 62, 63, 63] : POWERS)) +
      pick([-2n, -1n, -1n, 0n, 0n, 1n]),
    offsets: () => BigInt(next() % 67),
    highest: () => high - near(),
    lowest: () => low + near(),
    any: () => (BigInt(next()) * 0x9e3779b97f4a7c15n) >> 20n,
  };
  const value = () => {
    const whole = type[0] === "u" ? BigInt.asUintN(bits, moods[mood]()) : BigInt.asIntN(bits, moods[mood]());
    if (type[0] !== "f") return bits > 32 ? whole : Number(whole);
    if (mood === "small") return Number(whole) / 4;
    return mood === "edges" && next() % 2 ? pick(FLOAT_EDGES) : Number(whole) / pick([1, 1, 2, 1000, 2 ** 24]);
  };
  return Array.from({ length }, value);
}

/** Every subject starts from the same values, and making them takes as long as running most programs. */
const made = new BoundedMap<string, unknown[]>(256);

/** A buffer whose values are `"small"`, `"edges"` of the integer types, the `"highest"`, the `"lowest"`, `"offsets"` in a row, or `"any"`. */
export function edgy(queue, type: string, shape: number[], seed: number, mood: string) {
  const buffer = queue.device.alloc(type, shape);
  const given = [type, buffer.size, seed, mood] as const;
  queue.copy(
    buffer,
    made.getOrMake(given.join(), () => edgyValues(...given)),
  );
  return buffer;
}
