/**
 * Writes an update as an atomic: the device's own where there is one, and else a loop of compare-and-swap.
 *
 *     old = load v[k]; store v[k], old + x   =>   atomic add v[k], x
 *                                            =>   do { seen = v[k] } while (cas(v[k], seen, seen + x) !== seen)
 */

import { type ScalarType, sizeOf } from "../../core/element-types.ts";
import { isHalf } from "../../core/half.ts";
import { TYPE_INTERVALS } from "../analysis/intervals.ts";
import { identityOf, isEncoded, type Update } from "../analysis/updates.ts";
import type { Builder } from "../builder.ts";
import { decodeHalf, encodeHalf } from "../half.ts";
import type { Atomic, AtomicOperation, Compute, IntegerType, Operand, Place, Statement } from "../nodes.ts";
import { inline, rewrite } from "../rewrite.ts";
import { bitsOf, INTEGER_RANGES, isFloat, isInteger, loadedType, variable } from "../types.ts";
import { someStatement } from "../walk.ts";

const WORDS: Readonly<Record<number, ScalarType>> = { 1: "u8", 2: "u16", 4: "u32", 8: "u64" };

function atomic(
  build: Builder,
  implied: Atomic["implied"],
  operation: AtomicOperation,
  place: Place,
  ...operands: Operand[]
): Operand {
  const result = variable(loadedType(place.type));
  build.add([{ kind: "atomic", site: build.site, result, operation, place, operands, scope: "device", implied }]);
  return result;
}

/** What the update makes of `old`. */
export const applyUpdate = (build: Builder, { load, chain, store }: Update, old: Operand): Operand =>
  inline(build, { parameters: [load.result], body: chain, results: [store.value] }, [old])[0];

function fromBits(build: Builder, type: ScalarType, bits: Operand): Operand {
  if (isHalf(type)) return decodeHalf(build, type, bits);
  if (type === "bool") return build.compute("ne", bits, 0);
  if (type !== "i8" && type !== "i16") return build.cast("bitcast", loadedType(type), bits);
  const spare = 32 - 8 * sizeOf(type);
  return build.compute("shr", build.compute("shl", bits, spare), spare);
}

function toBits(build: Builder, type: ScalarType, value: Operand): Operand {
  if (isHalf(type)) return encodeHalf(build, type, value);
  if (sizeOf(type) >= 4) return build.cast("bitcast", loadedType(WORDS[sizeOf(type)]), value);
  return build.compute("and", build.cast("convert", "i32", value), 2 ** (8 * sizeOf(type)) - 1);
}

/** A maximum that wraps as it is stored is no longer the greatest, so that the order would decide what stays. */
function requireFit(build: Builder, { store: { place }, steps }: Update): void {
  const { type } = place;
  if (!isInteger(loadedType(type)) || type === "u8clamped") return;
  const ends = TYPE_INTERVALS[type] ?? INTEGER_RANGES[type as IntegerType];
  const [least, most] = [BigInt(ends[0]), BigInt(ends[1])];
  for (const { operation, term } of steps) {
    const [low, high] = isFloat(term.type) ? [-Infinity, Infinity] : INTEGER_RANGES[term.type as IntegerType];
    if (!(operation === "max" ? high > most : operation === "min" && low < least)) continue;
    const whole = isFloat(term.type) ? build.compute("trunc", term) : term;
    const condition = operation === "max" ? build.compute("lt", whole, most + 1n) : build.compute("le", least, whole);
    const advice = "so the order of the turns would decide the result. Clamp the value first, or use a wider view.";
    const message = [term, ` does not fit the ${type} that other turns update too, ${advice}`];
    build.add([{ kind: "require", site: build.site, condition, code: "unordered-update", message }]);
  }
}

export function writeAtomically(build: Builder, update: Update): void {
  const { store, chain, steps } = update;
  const { place } = store;
  const [{ operation, term }] = steps;
  const type = loadedType(place.type);
  const implied = { kind: update.kind!, type: place.type };
  const isOrdering = operation === "min" || operation === "max";
  const keepsBits = chain.every(({ result }) => isInteger(result.type) && bitsOf(result.type) >= bitsOf(type));
  const isPlain = chain.length === 1 || (keepsBits && isInteger(type) && !isOrdering);
  if (sizeOf(place.type) >= 4 && steps.length === 1 && operation !== "mul" && isPlain) {
    atomic(build, implied, operation as AtomicOperation, place, build.cast("wrap", type, term));
    return;
  }
  requireFit(build, update);
  // On bits, as a NaN equals nothing, and may not survive a float register.
  const word = { ...place, type: WORDS[sizeOf(place.type)] };
  build.block([], (exit) =>
    build.loop([atomic(build, implied, "load", word)], ([seen]) => {
      const wanted = toBits(build, place.type, applyUpdate(build, update, fromBits(build, place.type, seen)));
      build.if(build.compute("eq", wanted, seen), () => exit());
      const found = atomic(build, implied, "cas", word, seen, wanted);
      build.if(build.compute("eq", found, seen), () => exit());
      return [found];
    }),
  );
}

/** For an update that has a `guard`, in place of that. */
export function writeExtreme(build: Builder, update: Update): void {
  const { load, store, steps } = update;
  const [operation, { type }] = [update.kind as "min" | "max", load.result];
  const given = build.cast("convert", type, steps[0].term);
  const term = isFloat(type)
    ? build.compute("select", build.compute("eq", given, given), given, identityOf(operation, type))
    : given;
  const chain = build.collect(() => build.compute(operation, load.result, term)) as Compute[];
  const plain = { ...store, place: load.place, value: chain[0].result };
  writeAtomically(build, { ...update, store: plain, chain, steps: [{ operation, term }] });
}

/**
 * For processors, which can combine the terms of any reducer: turns each loop that `writeAtomically` has made back into
 * one atomic. Its term is what the update makes of the identity.
 */
export function joinSwapLoops(body: readonly Statement[]): readonly Statement[] {
  if (!someStatement(body, (one) => one.kind === "atomic" && one.implied !== undefined)) return body;
  return rewrite(body, (block, build) => {
    const [load, loop] = block.kind === "block" ? block.body : [];
    if (load?.kind !== "atomic" || load.operation !== "load" || loop?.kind !== "loop") return undefined;
    if (!load.implied || load.implied.kind === "sub" || isEncoded(load.implied.type)) return undefined;
    const { kind, type } = load.implied;
    const [, wanted] = loop.body.find((one) => one.kind === "atomic")!.operands;
    const steps = loop.body.slice(
      0,
      loop.body.findIndex((one) => one.kind === "if"),
    );
    const update = { parameters: [loop.carried[0].variable], body: steps, results: [wanted] };
    const [bits] = inline(build, update, [toBits(build, type, identityOf(kind, type))]);
    atomic(build, load.implied, kind, { ...load.place, type }, fromBits(build, type, bits));
    return [];
  });
}
