import { bitsOf, loadedType } from "../../ir/types.ts";
import type { StoredType } from "../vector-ir/instructions.ts";
import type { Masks } from "./masks.ts";
import { bytesOf, count, type Element, type SourceFile } from "./source-file.ts";
import { x86 } from "./vector-math.ts";

/** One part's share of a vector access. */
export interface PartAccess {
  readonly address: string;
  /** Elements from lane to lane, or a vector of offsets in bytes. */
  readonly spread: number | string;
  /** Fitted to the type. Absent when all lanes are on. */
  readonly mask?: string;
  /** Where the access has another part. */
  readonly neighbour?: "above" | "below";
}

/** In bytes, on every instruction set. */
const SMALLEST_REGISTER = 16;
const X86_SIZES: Readonly<Record<number, readonly [mode: string, element: Element]>> = {
  1: ["qi", "char"],
  2: ["hi", "i16"],
  4: ["si", "i32"],
  8: ["di", "i64"],
};

/** Zen's prefetchers do not follow AVX-512's masked loads, so each hints at what lies so far beyond it. */
const HINTED_BYTES = 512;

/**
 * Loads and stores of one stored type, a part at a time. Only a gather of bytes reads beyond its elements.
 * Narrow integers pass through a *packed* vector, which holds them side by side in its first lanes.
 */
export class VectorMemory {
  readonly #file: SourceFile;
  readonly #masks: Masks;
  readonly #type: StoredType;
  readonly #size: number;
  readonly #bits: number;
  readonly #lanes: number;
  readonly #packedLanes: number;
  /** The C type of a part in registers. */
  readonly #value: string;

  constructor(file: SourceFile, masks: Masks, type: StoredType) {
    const loaded = loadedType(type);
    this.#file = file;
    this.#masks = masks;
    this.#type = type;
    this.#size = bytesOf(type);
    this.#bits = bitsOf(loaded);
    this.#lanes = file.lanesOf(loaded);
    this.#packedLanes = Math.max(this.#lanes, SMALLEST_REGISTER / this.#size);
    this.#value = file.vector(loaded as Element, this.#lanes);
  }

  load({ address, spread, mask, neighbour }: PartAccess): string {
    const file = this.#file;
    if (typeof spread === "string") return this.#gather(address, spread, mask);
    if (spread > 1 && spread * this.#size === 4 && neighbour) return this.#loadFromWords(address, neighbour);
    if (spread !== 1) return this.#loadStrided(address, spread);
    const whole = this.#widen(this.#loadPacked(address));
    if (!mask) return whole;
    if (file.instructions === "avx512") {
      const hinted = `(__builtin_prefetch((void *)(${address} + ${HINTED_BYTES})), (void *)(${address}))`;
      const [builtin, raw] = this.#maskedBuiltin("load", this.#packedLanes);
      return this.#widen(`(${this.#packed()})${builtin}(${hinted}, (${raw}){0}, ${mask})`);
    }
    if (file.isX86 && this.#size >= 4) {
      return `(${this.#value})${this.#avx2Builtin("maskload")}((void *)(${address}), ${mask})`;
    }
    return `${this.#masks.all([mask], this.#bits)} ? ${whole} : ${this.#gather(address, this.#offsets(1), mask)}`;
  }

  /** A statement. */
  store({ address, spread, mask }: PartAccess, value: string, streaming: boolean): string {
    const file = this.#file;
    if (typeof spread === "string") return this.#scatter(address, spread, mask, value);
    if (spread !== 1) return this.#storeStrided(address, spread, value);
    const whole = this.#storePacked(address, this.#narrow(value));
    if (!mask) return streaming && file.isX86 && this.#size >= 4 ? this.#stream(address, value) : whole;
    if (file.instructions === "avx512") {
      const [builtin, raw] = this.#maskedBuiltin("store", this.#packedLanes);
      return `${builtin}((void *)(${address}), (${raw})${this.#narrow(value)}, ${mask});`;
    }
    // AVX2's masked store is slow on some processors even with every lane on.
    const some =
      file.isX86 && this.#size >= 4
        ? `${this.#avx2Builtin("maskstore")}((void *)(${address}), ${mask}, (${this.#masks.type(this.#bits)})${value});`
        : this.#scatter(address, this.#offsets(1), mask, value);
    return `if (${this.#masks.all([mask], this.#bits)}) ${whole} else ${some}`;
  }

  #packed(): string {
    return this.#file.vector(this.#type, this.#packedLanes);
  }

  #offsets(spread: number): string {
    return `(${this.#file.vector("i32", this.#lanes)}){${count(this.#lanes).map((lane) => lane * spread * this.#size)}}`;
  }

  #maskedBuiltin(kind: "load" | "store", lanes: number): [builtin: string, raw: string] {
    const [mode, element] = X86_SIZES[this.#size];
    return [`__builtin_ia32_${kind}dqu${mode}${lanes * this.#size * 8}_mask`, this.#file.vector(element, lanes)];
  }

  #avx2Builtin(name: string): string {
    return `__builtin_ia32_${name}${this.#size === 4 ? "d" : "q"}${this.#lanes * this.#size === 32 ? 256 : ""}`;
  }

  /** The integer type, and its vector, that holds all the packed elements in one lane, where they fill no register. */
  #word(): [word: string, words: string] | undefined {
    if (this.#packedLanes === this.#lanes) return undefined;
    const bytes = this.#lanes * this.#size;
    const word = bytes === 8 ? "u64" : "u32";
    const unaligned = this.#file.declare(`${word}u`, () => `typedef ${word} ${word}u __attribute__((aligned(1)));`);
    return [unaligned, this.#file.vector(word, SMALLEST_REGISTER / bytes)];
  }

  #loadPacked(address: string): string {
    const [word, words] = this.#word() ?? [];
    return word
      ? `(${this.#packed()})(${words}){*(${word} *)(${address})}`
      : this.#file.vectorAt(this.#type, this.#lanes, address);
  }

  #storePacked(address: string, packed: string): string {
    const [word, words] = this.#word() ?? [];
    return word
      ? `*(${word} *)(${address}) = ((${words})${packed})[0];`
      : `${this.#file.vectorAt(this.#type, this.#lanes, address)} = ${packed};`;
  }

  #widen(packed: string): string {
    if (this.#size >= 4) return packed;
    const file = this.#file;
    const isSigned = this.#type.startsWith("i");
    return file.call(`widen_${this.#type}`, [packed], () => {
      const signature = { result: this.#value, parameters: `${this.#packed()} a` };
      if (file.isX86) {
        const instruction = `vpmov${isSigned ? "s" : "z"}x${this.#size === 1 ? "b" : "w"}d`;
        return { ...signature, body: `${this.#value} r;\n${x86(file, instruction, "r", "a")}\nreturn r;` };
      }
      // Each element is repeated until it fills its lane, and the shift then extends it.
      const repeated = file.pick(
        this.#type,
        ["a"],
        this.#packedLanes,
        count(this.#packedLanes).map((n) => Math.floor((n * this.#size) / 4)),
      );
      const lanes = file.vector(isSigned ? "i32" : "u32", this.#lanes);
      return { ...signature, body: `return (${this.#value})((${lanes})${repeated} >> ${32 - 8 * this.#size});` };
    });
  }

  /** The value's register seen as stored elements, and how many of those each lane covers. */
  #asElements(value: string): [elements: string, perLane: number] {
    const perLane = this.#bits / 8 / this.#size;
    return [`(${this.#file.vector(this.#type, this.#lanes * perLane)})${value}`, perLane];
  }

  #narrow(value: string): string {
    if (this.#size >= 4) return value;
    const file = this.#file;
    return file.call(`narrow_${this.#type}`, [value], () => {
      const signature = { result: this.#packed(), parameters: `${this.#value} a` };
      if (file.instructions === "avx512") {
        return {
          ...signature,
          body: `${this.#packed()} r;\n${x86(file, `vpmovd${this.#size === 1 ? "b" : "w"}`, "r", "a")}\nreturn r;`,
        };
      }
      const [elements, perLane] = this.#asElements("a");
      const lowest = count(this.#packedLanes).map((n) => (n % this.#lanes) * perLane);
      return { ...signature, body: `return ${file.pick(this.#type, [elements], this.#lanes * perLane, lowest)};` };
    });
  }

  /** Each lane's element counted from the lowest one, and the address of that one. */
  #positions(address: string, spread: number): [positions: number[], lowest: string] {
    const lowest = Math.min(0, spread * (this.#lanes - 1));
    return [count(this.#lanes).map((lane) => lane * spread - lowest), `${address} - ${-lowest * this.#size}`];
  }

  /** A channel of pixels that each fill a lane. The spare bytes at one end lie towards the other part. */
  #loadFromWords(address: string, neighbour: "above" | "below"): string {
    const spare = 4 - this.#size;
    const words = this.#file.vectorAt("u32", this.#lanes, neighbour === "above" ? address : `${address} - ${spare}`);
    const raised = neighbour === "above" ? `(${words} << ${8 * spare})` : words;
    const signed = this.#file.vector(this.#type.startsWith("i") ? "i32" : "u32", this.#lanes);
    return `(${this.#value})((${signed})${raised} >> ${8 * spare})`;
  }

  /** Loads the whole span in chunks, of which the last is moved back to end with it, and shuffles them together. */
  #loadStrided(address: string, spread: number): string {
    const file = this.#file;
    const [positions, lowest] = this.#positions("at", spread);
    const span = Math.max(...positions) + 1;
    const chunk = Math.min(2 ** Math.floor(Math.log2(span)), (this.#lanes * this.#bits) / 8 / this.#size);
    if (chunk < this.#packedLanes) return this.#gather(address, this.#offsets(spread), undefined);
    return file.call(`load_${this.#type}_${spread < 0 ? "back" : "by"}${Math.abs(spread)}`, [address], () => {
      const type = file.vector(this.#type, chunk);
      const steps = count(Math.ceil(span / chunk)).map((step) => {
        const start = Math.min(step * chunk, span - chunk);
        const isHere = (lane: number): boolean => Math.floor(positions[lane] / chunk) === step;
        const indices = count(chunk).map((lane) =>
          isHere(lane) ? chunk + positions[lane] - start : step === 0 ? chunk + lane : lane,
        );
        const loaded = file.vectorAt(this.#type, chunk, `${lowest} + ${start * this.#size}`);
        return `${step === 0 ? `${type} ` : ""}r = ${file.pick(this.#type, ["r", loaded], chunk, indices)};`;
      });
      const packed = file.pick(this.#type, ["r"], chunk, count(this.#packedLanes));
      return { result: this.#value, parameters: "i64 at", body: `${steps.join("\n")}\nreturn ${this.#widen(packed)};` };
    });
  }

  #storeStrided(address: string, spread: number, value: string): string {
    const file = this.#file;
    if (file.instructions !== "avx512") return this.#scatter(address, this.#offsets(spread), undefined, value);
    const call = file.call(
      `store_${this.#type}_${spread < 0 ? "back" : "by"}${Math.abs(spread)}`,
      [address, value],
      () => {
        const [positions, lowest] = this.#positions("at", spread);
        const [elements, perLane] = this.#asElements("a");
        const chunk = this.#lanes * perLane;
        const [builtin, raw] = this.#maskedBuiltin("store", chunk);
        const steps = count(Math.ceil((Math.max(...positions) + 1) / chunk)).map((step) => {
          const sources = count(chunk).map((n) => positions.indexOf(step * chunk + n));
          const spreadOut = file.pick(
            this.#type,
            [elements],
            chunk,
            sources.map((lane, n) => (lane < 0 ? n : lane * perLane)),
          );
          const written = sources.reduce((bits, lane, n) => (lane < 0 ? bits : bits | (1n << BigInt(n))), 0n);
          return `${builtin}((void *)(${lowest} + ${step * chunk * this.#size}), (${raw})${spreadOut}, ${written}ull);`;
        });
        return { result: "void", parameters: `i64 at, ${this.#value} a`, body: steps.join("\n") };
      },
    );
    return `${call};`;
  }

  #stream(address: string, value: string): string {
    const file = this.#file;
    const call = file.call(`stream_${this.#type}`, [address, value], () => ({
      result: "void",
      parameters: `i64 at, ${this.#value} a`,
      body: `if (at & ${this.#lanes * this.#size - 1}) ${this.#storePacked("at", "a")}
else __asm__("vmovntps %1, %0" : "=m"(*(${this.#value} *)at) : "${file.instructions === "avx512" ? "v" : "x"}"(a));`,
    }));
    return `${call};`;
  }

  #gather(address: string, offsets: string, mask: string | undefined): string {
    const file = this.#file;
    const result = this.#value;
    const parameters = `i64 at, ${file.vector("i32", this.#lanes)} offsets`;
    const element = (lane: number | string): string => file.scalarAt(this.#type, `(at + offsets[${lane}])`);
    if (file.isX86 && this.#size >= 4) {
      const hasBits = file.instructions === "avx512";
      const maskType = this.#masks.type(this.#bits);
      // Unless it is volatile, gcc merges equal gathers across stores, whatever they say that they clobber.
      const instruction = `vpgatherd${this.#size === 4 ? "d" : "q"}`;
      const operands = hasBits
        ? `"${instruction} (%2,%3), %0%{%1%}" : "+&v"(r), "+Yk"(mask) : "r"(at), "v"(offsets)`
        : `"${instruction} %1, (%2,%3), %0" : "+&x"(r), "+&x"(mask) : "r"(at), "x"(offsets)`;
      return file.call(
        `gather_${this.#type}`,
        [address, offsets, mask ?? (hasBits ? "-1" : `~(${maskType}){0}`)],
        () => ({
          result,
          parameters: `${parameters}, ${maskType} mask`,
          body: `${result} r = {0};\n__asm__ __volatile__(${operands} : "memory");\nreturn r;`,
        }),
      );
    }
    if (file.isX86 && this.#size === 1 && !mask) {
      // The aligned word around a byte lies in the same page.
      const [signed, unsigned] = (["i32", "u32"] as const).map((element) => file.vector(element, this.#lanes));
      const words = new VectorMemory(file, this.#masks, "i32").#gather("at", "offsets - low", undefined);
      const body = `${signed} low = ((offsets & 3) + (i32)(at & 3)) & 3;
return (${result})((${this.#type === "i8" ? signed : unsigned})((${unsigned})${words} << (24 - 8 * low)) >> 24);`;
      return file.call(`gather_${this.#type}`, [address, offsets], () => ({ result, parameters, body }));
    }
    if (!mask) {
      const body = `return (${result}){${count(this.#lanes).map(element).join(", ")}};`;
      return file.call(`gather_${this.#type}`, [address, offsets], () => ({ result, parameters, body }));
    }
    return file.call(`gather_some_${this.#type}`, [address, offsets, this.#masks.bitsOfPart(mask, this.#bits)], () => ({
      result,
      parameters: `${parameters}, u32 on`,
      body: `${result} r = {0};\nfor (; on; on &= on - 1) r[__builtin_ctz(on)] = ${element("__builtin_ctz(on)")};\nreturn r;`,
      isCold: true,
    }));
  }

  #scatter(address: string, offsets: string, mask: string | undefined, value: string): string {
    const file = this.#file;
    const parameters = `i64 at, ${file.vector("i32", this.#lanes)} offsets, ${this.#value} a`;
    const assign = (lane: number | string): string =>
      `${file.scalarAt(this.#type, `(at + offsets[${lane}])`)} = a[${lane}];`;
    const call = mask
      ? file.call(
          `scatter_some_${this.#type}`,
          [address, offsets, value, this.#masks.bitsOfPart(mask, this.#bits)],
          () => ({
            result: "void",
            parameters: `${parameters}, u32 on`,
            body: `for (; on; on &= on - 1) ${assign("__builtin_ctz(on)")}`,
            isCold: true,
          }),
        )
      : file.call(`scatter_${this.#type}`, [address, offsets, value], () => ({
          result: "void",
          parameters,
          body: count(this.#lanes).map(assign).join("\n"),
        }));
    return `${call};`;
  }
}
