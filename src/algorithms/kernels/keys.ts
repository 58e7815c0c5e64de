// What the merge sort and topK share: values as signed integers that order as they do.

/** A 32-bit integer, or a bigint of 64 bits, which has the same operators. */
export type Key = number;

export function shifted(key: Key, bits: number): Key {
  return typeof key === "bigint" ? ((key >> BigInt(bits)) as never) : key >> bits;
}

/** The bits of a negative float count the other way round. This flips those of `magnitude`, and is its own inverse. */
export function withMagnitudeFlipped(bits: Key, magnitude: Key): Key {
  return bits ^ (shifted(bits, typeof bits === "bigint" ? 63 : 31) & magnitude);
}

export function lesser(a: Key, b: Key): Key {
  return a < b ? a : b;
}
