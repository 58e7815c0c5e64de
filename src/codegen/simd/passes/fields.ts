/**
 * Interleaved accesses: those to each field of a struct, or each channel of a pixel, together cover whole vectors.
 *
 *     x = load [p], every 2nd; y = load [p + 4], every 2nd   =>   a = load [p]; b = load [p + 4 * lanes]; x, y = permute a, b
 */

import { sizeOf } from "../../../core/element-types.ts";
import { type Affine, affineForms, distance } from "../../../ir/analysis/affine.ts";
import { Effect } from "../../../ir/effects.ts";
import { isSigned, loadedType } from "../../../ir/types.ts";
import { VectorBuilder } from "../../vector-ir/builder.ts";
import { instructionHas } from "../../vector-ir/effects.ts";
import type { Input, VectorProgram } from "../../vector-ir/instructions.ts";
import { type Access, forEachInstruction, type Instruction, listsOf, writesOf } from "../../vector-ir/instructions.ts";
import { type Definitions, definitionsIn, jumpsOut } from "../../vector-ir/use-def.ts";

const everyOther = (vectors: readonly Input[], first: number): Input[] => vectors.filter((_, n) => n % 2 === first);

/** The vector whose lanes `locate` finds, each as a vector's position and a lane. */
function collected(out: VectorBuilder, vectors: readonly Input[], locate: (lane: number) => [number, number]): Input {
  return vectors.reduce((merged, vector, n) => {
    const sources = out.sources((lane) => {
      const [from, at] = locate(lane);
      return from === n ? out.lanes + at : n === 1 && from === 0 ? at : lane;
    });
    return out.merge(merged, vector, sources);
  });
}

const split = (position: number, size: number): [number, number] => [Math.floor(position / size), position % size];

/** The first lane of each field, then the second lane of each, and so on, as the same number of vectors. */
function interleaved(out: VectorBuilder, fields: readonly Input[]): Input[] {
  const placeIn = (count: number, n: number) => (lane: number) =>
    split(n * out.lanes + lane, count).reverse() as [number, number];
  if (fields.length % 2 === 1) return fields.map((_, n) => collected(out, fields, placeIn(fields.length, n)));
  const [even, odd] = [0, 1].map((first) => interleaved(out, everyOther(fields, first)));
  return even.flatMap((vector, n) => [0, 1].map((half) => collected(out, [vector, odd[n]], placeIn(2, half))));
}

/** The reverse of `interleaved`. */
function separated(out: VectorBuilder, vectors: readonly Input[]): Input[] {
  const placeOf = (count: number, field: number) => (lane: number) => split(lane * count + field, out.lanes);
  if (vectors.length % 2 === 1)
    return vectors.map((_, field) => collected(out, vectors, placeOf(vectors.length, field)));
  const pairs = everyOther(vectors, 0).map((vector, n) => [vector, vectors[2 * n + 1]]);
  const [even, odd] = [0, 1].map((first) =>
    separated(
      out,
      pairs.map((pair) => collected(out, pair, placeOf(2, first))),
    ),
  );
  return even.flatMap((field, n) => [field, odd[n]]);
}

/** Narrow fields that make up a word need only shifts. */
function packed(out: VectorBuilder, fields: readonly Input[], bits: number): Input {
  const parts = fields.map((field, n) => out.compute("shl", out.compute("and", field, 2 ** bits - 1), n * bits));
  return parts.reduce((word, part) => out.compute("or", word, part));
}

function unpacked(out: VectorBuilder, word: Input, count: number, bits: number, isSigned: boolean): Input[] {
  return Array.from({ length: count }, (_, n) =>
    isSigned
      ? out.compute("shr", out.compute("shl", word, 32 - (n + 1) * bits), 32 - bits)
      : out.compute("and", out.compute("shr", word, n * bits), 2 ** bits - 1),
  );
}

type Strided = Access & { readonly spread: number };
type Load = Extract<Instruction, { kind: "load" }>;
type Store = Extract<Instruction, { kind: "store" }>;

/** Accesses to the fields of the same elements, each known by the constant in its address. Its stores wait for `close`. */
class Family {
  readonly first: Strided;
  readonly #out: VectorBuilder;
  readonly #sum: Affine<Input>;
  readonly #size: number;
  /** Where it began, in the list that is being written. */
  readonly #start: Instruction[] = [];
  /** The loads that could all be made at its start. */
  readonly #loads = new Map<number, { readonly load: Load; readonly place: Instruction[] }>();
  readonly #stores = new Map<number, Store>();
  readonly #contents = new Map<number, Input>();
  #mayHaveFaulted = false;

  constructor(out: VectorBuilder, first: Strided, sum: Affine<Input>) {
    this.first = first;
    this.#out = out;
    this.#sum = sum;
    this.#size = sizeOf(first.type);
    out.group(this.#start);
  }

  admits({ kind, access }: Load | Store, address: Affine<Input>): boolean {
    const { offset } = address;
    const isNear = (other: number): boolean =>
      (other - offset) % this.#size === 0 && Math.abs(other - offset) < this.first.spread * this.#size;
    return (
      access.type === this.first.type &&
      access.spread === this.first.spread &&
      distance(address, this.#sum) !== undefined &&
      [...this.#contents.keys()].every(isNear) &&
      (kind === "store" || !this.#contents.has(offset))
    );
  }

  add(instruction: Load | Store, offset: number): void {
    const out = this.#out;
    if (instruction.kind === "load") {
      const place: Instruction[] = [instruction];
      out.group(place);
      if (!this.#mayHaveFaulted) this.#loads.set(offset, { load: instruction, place });
    }
    const value = out.mutable(instruction.kind === "load" ? instruction.result : instruction.value, true);
    this.#contents.set(offset, value);
    if (instruction.kind === "store") this.#stores.set(offset, { ...instruction, value });
  }

  /** Whether the stores may wait past it. A fault is no reason not to: what has been written by then is not specified. */
  mayOutlast(instruction: Instruction): boolean {
    let mayTell = jumpsOut(instruction);
    forEachInstruction([instruction], (one) => {
      this.#mayHaveFaulted ||= instructionHas(one, Effect.faults | Effect.prints);
      mayTell ||=
        instructionHas(one, Effect.synchronises) ||
        ("access" in one && (one.access.region ?? this.first.region) === this.first.region) ||
        writesOf(one).some((written) => this.#sum.terms.has(written));
    });
    return !mayTell;
  }

  close(): void {
    this.#out.into(this.#start, () => this.#loadWhole());
    if (!this.#storeWhole()) for (const store of this.#stores.values()) this.#out.add(store);
  }

  /** The offset of every field, if the first and the last are among these. */
  #fieldsSpanning(offsets: readonly number[]): number[] | undefined {
    const lowest = Math.min(...offsets);
    const fields = Array.from({ length: this.first.spread }, (_, n) => lowest + n * this.#size);
    return offsets.includes(fields[fields.length - 1]) ? fields : undefined;
  }

  /** The whole vectors from the field at `start` on. Narrow fields that make up a word are one. */
  #wholeAccesses(start: number): Access[] {
    const out = this.#out;
    const bytes = this.first.spread * this.#size;
    const isWord = bytes === 2 || bytes === 4;
    const type = !isWord ? this.first.type : bytes === 2 ? "u16" : "i32";
    return Array.from({ length: isWord ? 1 : this.first.spread }, (_, n) => {
      const address = out.compute("add", this.first.address, start - this.#sum.offset + n * out.lanes * this.#size);
      return { ...this.first, type, address, spread: 1 };
    });
  }

  #loadWhole(): void {
    const out = this.#out;
    const { type, spread } = this.first;
    const offsets = this.#fieldsSpanning([...this.#loads.keys()]);
    if (!offsets) return;
    const vectors = this.#wholeAccesses(offsets[0]).map((access) => out.load(loadedType(type), access));
    const fields =
      vectors.length > 1 ? separated(out, vectors) : unpacked(out, vectors[0], spread, 8 * this.#size, type[0] === "i");
    for (const [offset, { load, place }] of this.#loads) {
      place[0] = { kind: "move", result: load.result, value: fields[offsets.indexOf(offset)] };
    }
  }

  #storeWhole(): boolean {
    const out = this.#out;
    // A field that was only loaded is stored again, unchanged. No other thread may write what this one reads.
    if (this.#stores.size < 2 || this.#contents.size < this.first.spread) return false;
    const offsets = this.#fieldsSpanning([...this.#contents.keys()]) as number[];
    const fields = offsets.map((offset) => this.#contents.get(offset) as Input);
    const accesses = this.#wholeAccesses(offsets[0]);
    const vectors = accesses.length > 1 ? interleaved(out, fields) : [packed(out, fields, 8 * this.#size)];
    const streaming = [...this.#stores.values()].every((store) => store.streaming);
    for (const [n, access] of accesses.entries()) out.store(access, vectors[n], streaming);
    return true;
  }
}

export const isStrided = (access: Access): access is Strided => typeof access.spread === "number" && access.spread > 1;

export function addressFormsOf(definitions: Definitions): (address: Input) => Affine<Input> {
  // What a mutable register held when something was computed from it, it may hold no longer.
  const isSteady = (input: Input): boolean =>
    isSigned(input.type) && (input.kind === "constant" || (!input.vector && definitions.has(input)));
  // Valid indices do not wrap, so conversions change nothing.
  return affineForms((input: Input) => {
    const definition = definitions.get(input);
    return definition?.kind === "compute" && isSteady(input) && definition.operands.every(isSteady)
      ? definition
      : undefined;
  });
}

export function joinFieldAccesses({ body, layout }: VectorProgram): void {
  let count = 0;
  forEachInstruction(body, (one) => "access" in one && isStrided(one.access) && count++);
  if (count < 2) return;
  const out = new VectorBuilder(layout.lanes);
  const definitions = definitionsIn(body);
  const sumOf = addressFormsOf(definitions);

  function visit(list: Instruction[]): void {
    const open = new Map<object | undefined, Family>();
    function close(family: Family): void {
      family.close();
      open.delete(family.first.region);
    }
    for (const instruction of list.splice(0)) {
      if ("access" in instruction && isStrided(instruction.access) && definitions.has(instruction.access.address)) {
        const { access } = instruction;
        const sum = sumOf(access.address);
        const earlier = open.get(access.region);
        if (earlier && !earlier.admits(instruction, sum)) close(earlier);
        if (!open.has(access.region)) open.set(access.region, new Family(out, access, sum));
        open.get(access.region)?.add(instruction, sum.offset);
      } else {
        for (const family of open.values()) if (!family.mayOutlast(instruction)) close(family);
        for (const inner of listsOf(instruction)) out.into(inner, () => visit(inner));
        out.add(instruction);
      }
    }
    open.forEach(close);
  }
  out.into(body, () => visit(body));
}
