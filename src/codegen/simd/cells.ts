// One atomic operation at one address, and a lock that is made of such.
import { sizeOf } from "../../core/element-types.ts";
import type { Atomic, AtomicOperation, Type } from "../../ir/nodes.ts";
import { bitsOf, constant, isFloat } from "../../ir/types.ts";
import { register, TRUE, type VectorBuilder } from "../vector-ir/builder.ts";
import type { Input, NativeAtomic, StoredType } from "../vector-ir/instructions.ts";

const MOVES_BITS: ReadonlySet<AtomicOperation> = new Set(["load", "store", "exchange", "cas"]);
const NATIVE_ON_INTEGERS: ReadonlySet<AtomicOperation> = new Set(["add", "sub", "and", "or", "xor"]);

export const wordOf = (type: Type): Type => (bitsOf(type) === 64 ? "u64" : "u32");

/** What the operation leaves in a cell that held `old`. */
export function updated(
  out: VectorBuilder,
  operation: AtomicOperation,
  old: Input,
  [value, replacement]: readonly Input[],
): Input {
  switch (operation) {
    case "load":
      return old;
    case "store":
    case "exchange":
      return value;
    case "cas": {
      const [held, expected] = [old, value].map((input) => out.cast("bitcast", wordOf(old.type), input));
      return out.compute("select", out.compute("eq", held, expected), replacement, old);
    }
    case "inc":
      return out.compute("select", out.compute("le", value, old), 0, out.compute("add", old, 1));
    case "dec": {
      const restarts = out.compute("or", out.compute("eq", old, 0), out.compute("lt", value, old));
      return out.compute("select", restarts, value, out.compute("sub", old, 1));
    }
    default:
      return out.compute(operation, old, value);
  }
}

/** One scalar operation. It returns the old value. */
export function applyAt(
  out: VectorBuilder,
  { operation, place, table, result: { type } }: Atomic,
  address: Input,
  operands: readonly Input[],
): Input {
  if (place.memory.space !== "argument" || table !== undefined) {
    // One core has the memory to itself, so nothing can come between this load and this store.
    const access = { type: place.type as StoredType, address, mask: TRUE };
    const old = out.load(type, access);
    const update = (): void => out.store(access, updated(out, operation, old, operands));
    if (!isFloat(type) || (operation !== "min" && operation !== "max")) update();
    else {
      // Most terms lose, and to tell that takes one step, where NaN and the sign of zero take three.
      const loses = out.compute("lt", ...(operation === "max" ? [operands[0], old] : [old, operands[0]]));
      out.rarely(out.compute("not", loses), update);
    }
    return old;
  }
  const word = wordOf(type);
  const spare = Math.max(32 - 8 * sizeOf(place.type), 0);
  const native = (name: NativeAtomic, inputs: readonly Input[]): Input => {
    const result = register(word, false);
    out.add({
      kind: "atomic",
      result,
      operation: name,
      narrow: spare === 0 ? undefined : spare === 16 ? "u16" : "u8",
      address,
      operands: inputs.map((x) => out.cast("bitcast", word, x)),
    });
    return result;
  };
  if (MOVES_BITS.has(operation) || (!isFloat(type) && spare === 0 && NATIVE_ON_INTEGERS.has(operation))) {
    return out.cast("bitcast", type, native(operation as NativeAtomic, operands));
  }
  const held = out.mutable(native("load", []), false);
  function valueHeld(): Input {
    const value = out.cast("bitcast", type, held);
    const isExtended = place.type === "i8" || place.type === "i16";
    return isExtended ? out.compute("shr", out.compute("shl", value, spare), spare) : value;
  }
  out.block("swapped", (swapped) =>
    out.loop(() => {
      const bits = out.cast("bitcast", word, updated(out, operation, valueHeld(), operands));
      const wanted = spare === 0 ? bits : out.compute("and", bits, -1 >>> spare);
      // Most minima and maxima change nothing, and need not take the cache line from other cores.
      out.jumpUnless(out.compute("ne", wanted, held), swapped);
      const found = native("cas", [held, wanted]);
      out.jumpUnless(out.compute("ne", found, held), swapped);
      out.move(held, found);
    }),
  );
  return valueHeld();
}

/** A spin lock, in a word that is 0 while it is free. `work` must be short, and must not leave. */
export function underLock(out: VectorBuilder, address: Input, work: () => void): void {
  function swapIn(value: number): Input {
    const result = register("u32", false);
    out.add({ kind: "atomic", result, operation: "exchange", address, operands: [constant("u32", value)] });
    return result;
  }
  out.block("locked", (locked) => out.loop(() => out.jumpUnless(out.compute("ne", swapIn(1), 0), locked)));
  out.add({ kind: "fence" });
  work();
  out.add({ kind: "fence" });
  swapIn(0);
}
