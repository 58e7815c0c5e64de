// Keys as bits. A sort moves only unsigned integers, so it keeps every NaN as it is and needs no float arithmetic.
import { type ElementType, type ScalarType, sizeOf, struct } from "../core/element-types.ts";
import { StridedView } from "../runtime/view.ts";

/** The bits of infinity at the top of an `i32` or an `i64`. Whatever lies above is NaN. */
const INFINITIES: Partial<Record<ScalarType, string>> = {
  f16: "0x7c000000",
  f32: "0x7f800000",
  f64: "0x7ff0000000000000n",
};

function bitsTypeOf(type: ElementType): ElementType {
  if (typeof type === "string") return `u${8 * sizeOf(type)}` as ScalarType;
  return struct(Object.fromEntries(Object.entries(type.fields).map(([name, field]) => [name, bitsTypeOf(field)])));
}

export function asBits({ storage, type, byteOffset, shape, pitches }: StridedView): StridedView {
  return new StridedView(storage, { type: bitsTypeOf(type), byteOffset, shape, pitches, writable: true });
}

/** What tells one pass over keys of a type from another. */
export interface Digit {
  readonly shift: number;
  /** The bits of the digit that sort the other way round. */
  readonly flip: number;
}

/** The digits of so many bits, least significant first. */
export function digitsOf(type: ScalarType, bits: number, descending: boolean): Digit[] {
  const count = (8 * sizeOf(type)) / bits;
  return Array.from({ length: count }, (_, n) => {
    const sign = type[0] === "i" && n === count - 1 ? 2 ** (bits - 1) : 0;
    return { shift: (type === "f16" ? 16 : 0) + n * bits, flip: sign ^ (descending ? 2 ** bits - 1 : 0) };
  });
}

/** An integer that orders as the key does, if it is read without a sign. */
function orderedText(type: ScalarType): string {
  const infinity = INFINITIES[type];
  if (!infinity) return "const ordered = key;";
  if (type === "f64") {
    return `const bits = acc.i64(key);
    const ordered = (bits & 0x7fffffffffffffffn) > ${infinity} ? -1n : bits ^ ((bits >> 63n) | -0x8000000000000000n);`;
  }
  return `const bits = key << ${32 - 8 * sizeOf(type)};
    const ordered = (bits & 0x7fffffff) > ${infinity} ? -1 : bits ^ ((bits >> 31) | -0x80000000);`;
}

/** Defines `RADIX` and `digitOf`, which need `shift` and `flip`. */
export const digitText = (type: ScalarType, bits: number): string => `
  const RADIX = ${2 ** bits};
  const digitOf = (key) => {
    ${orderedText(type)}
    return (${sizeOf(type) === 8 ? "acc.i32(ordered >> BigInt(shift & 63))" : "(ordered >> shift)"} & (RADIX - 1)) ^ flip;
  };`;
