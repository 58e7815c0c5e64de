// Atomic operations: the dialect's own where it has them, and loops of compare-and-swap for the rest.
import type { AtomicOperation, Type } from "../../ir/nodes.ts";
import { bitsOf, isFloat, unsignedOf } from "../../ir/types.ts";
import { atom, binary, call, cast, choose, type Expression } from "../gpu/syntax.ts";
import { arithmetic, fromBits, toBits } from "./expressions.ts";
import { spell, type TranslationUnit } from "./translation-unit.ts";

export interface AtomicPlace {
  readonly address: Expression;
  readonly space: "argument" | "shared";
  readonly type: Type;
  readonly onHost?: boolean;
}

/** These do the same to the bits whatever the type. */
const ON_BITS: readonly AtomicOperation[] = ["and", "or", "xor", "exchange", "cas", "load"];

/** PCIe has these alone, on integers. An AMD GPU may silently drop any other on the host's memory. */
const OVER_THE_BUS: readonly AtomicOperation[] = ["add", "exchange", "cas", "load"];

const pointerTo = ({ dialect }: TranslationUnit, space: AtomicPlace["space"], type: string): string =>
  `${dialect.atomicQualifier}${dialect.spaces[space]}${type}*`;

function updated(
  unit: TranslationUnit,
  operation: AtomicOperation,
  type: Type,
  old: Expression,
  value: Expression,
): Expression {
  const [zero, one] = [0, 1].map((number) => unit.literal(type, number));
  if (operation === "inc") return choose(binary(old, ">=", value), zero, arithmetic(unit, "add", type, [old, one]));
  if (operation !== "dec") return arithmetic(unit, operation as "add", type, [old, value]);
  const restarts = binary(binary(old, "==", zero), "||", binary(old, ">", value));
  return choose(restarts, value, arithmetic(unit, "sub", type, [old, one]));
}

function swapLoop(unit: TranslationUnit, operation: AtomicOperation, { space, type }: AtomicPlace): string {
  const [word, name] = [unsignedOf(type), unit.type(type)];
  const parameters = [`${pointerTo(unit, space, word)} address`, `${name} value`];
  const suffix = unit.dialect.spaces[space].replace(/[^a-z]/g, "");
  return unit.function(`ww_atomic_${operation}_${type}${suffix && `_${suffix}`}`, name, parameters, () => {
    const [address, seen] = [atom("address"), atom("seen")];
    const wanted = toBits(unit, type, updated(unit, operation, type, atom("old"), atom("value")));
    return `${word} seen = ${spell(unit.dialect.atomics[`load ${word}`]!, address).text};
for (;;) {
  const ${name} old = ${fromBits(unit, type, seen).text};
  const ${word} found = ${spell(unit.dialect.atomics[`cas ${word}`]!, address, seen, wanted).text};
  if (found == seen) return old;
  seen = found;
}`;
  });
}

/**
 * A `load`, or with values a `cas`, of 8 or 16 bits. It works on the aligned word around them, which every allocation
 * holds whole, and puts back the word's other bytes as they are.
 */
export function narrowAtomic(
  unit: TranslationUnit,
  address: Expression,
  bytes: number,
  values: Expression[],
): Expression {
  const [bytePointer, wordPointer] = ["u8", "u32"].map((type) => pointerTo(unit, "argument", type));
  const swaps = values.length > 0;
  const parameters = [`${bytePointer} address`, ...(swaps ? ["u32 expected", "u32 value"] : [])];
  const on = (operation: string, ...operands: string[]): string =>
    spell(unit.dialect.atomics[`${operation as AtomicOperation} u32`]!, atom("word"), ...operands.map(atom)).text;
  const old = `seen >> 8u * skew & ${256 ** bytes - 1}u`;
  const swap = `for (;;) {
  const u32 old = ${old};
  if (old != expected) return old;
  const u32 found = ${on("cas", "seen", "seen ^ (old ^ value) << 8u * skew")};
  if (found == seen) return old;
  seen = found;
}`;
  const name = unit.function(
    `ww_atomic_${swaps ? "cas" : "load"}_u${8 * bytes}`,
    "i32",
    parameters,
    () => `const u32 skew = (u32)((u64)address & 3);
${wordPointer} word = (${wordPointer})(address - skew);
u32 seen = ${on("load")};
${swaps ? swap : `return ${old};`}`,
  );
  return call(name, cast(bytePointer, address), ...values);
}

/** An expression that does the operation and gives the old value. */
export function atomic(
  unit: TranslationUnit,
  operation: AtomicOperation,
  place: AtomicPlace,
  values: Expression[],
): Expression {
  const { address, space, type } = place;
  const word = unsignedOf(type);
  unit.usesAtomic64 ||= bitsOf(type) === 64;
  if (operation === "store") return atomic(unit, "exchange", place, values);
  if (operation === "sub") return atomic(unit, "add", place, [arithmetic(unit, "neg", type, values)]);

  const as = (pointee: Type): Expression => cast(pointerTo(unit, space, unit.type(pointee)), address);
  const addsFloats = operation === "add" && isFloat(type);
  // The hardware's sum of f32 flushes subnormals.
  const isInexact = addsFloats && type === "f32" && unit.program.math === "exact";
  const isDropped =
    place.onHost && unit.dialect.dropsAtomicsOnHost && (addsFloats || !OVER_THE_BUS.includes(operation));
  if (isInexact || isDropped) return call(swapLoop(unit, operation, place), as(word), ...values);
  if (operation === "load" && space === "argument" && !place.onHost && unit.dialect.tuned[`ww_load_${word}`]) {
    const body = (): string => `return ${spell(unit.dialect.atomics[`load ${word}`]!, atom("address")).text};`;
    const load = unit.function(`ww_load_${word}`, word, [`${pointerTo(unit, space, word)} address`], body);
    return fromBits(unit, type, call(load, as(word)));
  }
  const native = unit.dialect.atomics[`${operation} ${type}`];
  if (native) return spell(native, as(type), ...values);
  const servesOnBits = ON_BITS.includes(operation) || (operation === "add" && !isFloat(type));
  const onBits = servesOnBits && unit.dialect.atomics[`${operation} ${word}`];
  if (!onBits) return call(swapLoop(unit, operation, place), as(word), ...values);
  return fromBits(unit, type, spell(onBits, as(word), ...values.map((value) => toBits(unit, type, value))));
}
