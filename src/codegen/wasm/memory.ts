// Loads and stores. A lane that is off is sent to a harmless address, which takes no branch.
import { sizeOf } from "../../core/element-types.ts";
import { loadedType } from "../../ir/types.ts";
import type { Access, Input, Register, StoredType } from "../vector-ir/instructions.ts";
import { PARAMETERS } from "./abi.ts";
import { count, type FunctionWriter, PART_BYTES } from "./function-writer.ts";
import { allLanes, blend, fitMask } from "./masks.ts";
import { access, type Code, get, i32, op, shuffle } from "./opcodes.ts";
import { laneOf, splat, valueTypeOf } from "./scalar-math.ts";

/** Where a lane's element is. */
export type Locator = (lane: number) => readonly [address: Code, offset: number];

const isSignedType = (type: StoredType): boolean => type.startsWith("i");
const isAllOn = (mask: Input): boolean => mask.kind === "constant" && mask.value === true;

export function loadScalar(type: StoredType, address: Code, offset = 0): Code {
  const narrowing = sizeOf(type) < 4 ? `${8 * sizeOf(type)}_${isSignedType(type) ? "s" : "u"}` : "";
  return access(`${valueTypeOf(loadedType(type))}.load${narrowing}`, offset, address);
}

export function storeScalar(type: StoredType, address: Code, value: Code, offset = 0): Code {
  const narrowing = sizeOf(type) < 4 ? 8 * sizeOf(type) : "";
  return access(`${valueTypeOf(loadedType(type))}.store${narrowing}`, offset, address, value);
}

const loadBytes = (bytes: number, address: Code, offset: number): Code =>
  access(bytes === PART_BYTES ? "v128.load" : `v128.load${8 * bytes}_zero`, offset, address);

/** The accesses of one stored type. None touches a byte outside the elements of its lanes. */
export class VectorMemory {
  readonly #writer: FunctionWriter;
  readonly #type: StoredType;
  readonly #size: number;
  readonly #lanes: number;
  readonly #parts: readonly number[];
  /** The stored elements that one lane of a register has room for. */
  readonly #perLane: number;

  constructor(writer: FunctionWriter, type: StoredType) {
    this.#writer = writer;
    this.#type = type;
    this.#size = sizeOf(type);
    this.#lanes = writer.lanesOf(loadedType(type));
    this.#parts = count(writer.partsOf(loadedType(type)));
    this.#perLane = PART_BYTES / this.#lanes / this.#size;
  }

  load(result: Register, place: Access): void {
    const writer = this.#writer;
    // Some lane is on, so the others of a run lie in the memory too. Nothing looks at what they read.
    const isRun = typeof place.spread === "number";
    writer.assign(result, isRun ? this.#loadRegular(place) : this.gather(this.#locate(place, undefined)));
  }

  store(value: Input, place: Access): void {
    const writer = this.#writer;
    const parts = writer.parts(value);
    const sink = (): Code => op("i32.add", get(PARAMETERS.scratch), i32(writer.work(PART_BYTES)));
    const regular = (): void => this.#storeRegular(place, parts);
    const irregular = (): void => this.#scatter(this.#locate(place, sink), parts);
    if (typeof place.spread !== "number") irregular();
    else if (isAllOn(place.mask)) regular();
    else writer.if(allLanes(writer.parts(place.mask)), regular, irregular, true);
  }

  /** Lanes that are off go to `sink`, or else to address 0. */
  #locate(place: Access, sink: (() => Code) | undefined): Locator {
    const { address, spread, mask } = place;
    const writer = this.#writer;
    const stepped = (step: number, part: number): number[] => count(4).map((n) => (4 * part + n) * step * this.#size);
    const offsets =
      typeof spread === "number"
        ? count(writer.partsOf("i32")).map((part) => writer.constant("i32", stepped(spread, part)))
        : writer.parts(spread as Register);
    const base = writer.hold(splat("i32", op("i32.add", writer.scalar(address), i32(place.offset ?? 0))));
    let addresses = offsets.map((part) => op("i32x4.add", base, part));
    if (!isAllOn(mask)) {
      const masks = fitMask(writer.parts(mask), writer.layout.mainBits, 32);
      const elsewhere = sink && writer.hold(splat("i32", sink()));
      addresses = addresses.map((part, n) =>
        elsewhere ? blend(writer, 32, masks[n], part, elsewhere) : op("v128.and", part, masks[n]),
      );
    }
    const held = addresses.map((part) => writer.hold(part));
    return (lane) => [laneOf("i32", held[lane >> 2], lane & 3), 0];
  }

  #strided(place: Access): Locator {
    const [address, spread] = [this.#writer.scalar(place.address), place.spread as number];
    const lowest = Math.min(0, spread * this.#size * (this.#writer.layout.lanes - 1));
    const start = lowest === 0 ? address : this.#writer.hold(op("i32.add", address, i32(lowest)), "i32");
    return (lane) => [start, (place.offset ?? 0) + lane * spread * this.#size - lowest];
  }

  /** Narrow elements are first put in the highest bytes of their lanes. */
  #extend(part: Code): Code {
    if (this.#perLane === 1) return part;
    return op(isSignedType(this.#type) ? "i32x4.shr_s" : "i32x4.shr_u", part, i32(32 - 8 * this.#size));
  }

  gather(locate: Locator): Code[] {
    const loadPart = (part: number): Code =>
      count(this.#lanes).reduce<Code>(
        (code, lane) => {
          const [address, offset] = locate(part * this.#lanes + lane);
          if (lane === 0 && this.#perLane === 1) return loadBytes(this.#size, address, offset);
          return [access(`v128.load${8 * this.#size}_lane`, offset, address, code), (lane + 1) * this.#perLane - 1];
        },
        this.#writer.repeated("i32", 0),
      );
    return this.#parts.map((part) => this.#extend(loadPart(part)));
  }

  #scatter(locate: Locator, parts: readonly Code[]): void {
    for (const lane of count(this.#writer.layout.lanes)) {
      const [address, offset] = locate(lane);
      const store = access(`v128.store${8 * this.#size}_lane`, offset, address, parts[Math.floor(lane / this.#lanes)]);
      this.#writer.write(store, (lane % this.#lanes) * this.#perLane);
    }
  }

  #loadRegular(place: Access): Code[] {
    const [locate, spread] = [this.#strided(place), place.spread as number];
    if (spread === 0) {
      const [address, offset] = locate(0);
      const lanes = this.#writer.hold(access(`v128.load${8 * this.#size}_splat`, offset, address));
      return this.#parts.map(() => lanes);
    }
    if (spread === 1) return this.#parts.map((part) => this.#loadPacked(...locate(part * this.#lanes)));
    if (spread * this.#size === 4 && this.#parts.length > 1) {
      // Pixels that each fill a lane. The spare bytes at one end of a part lie towards another part.
      const spare = 4 - this.#size;
      return this.#parts.map((part) => {
        const [address, offset] = locate(part * this.#lanes);
        const pixels = loadBytes(PART_BYTES, address, part === 0 ? offset : offset - spare);
        return this.#extend(part === 0 ? op("i32x4.shl", pixels, i32(8 * spare)) : pixels);
      });
    }
    const span = (Math.abs(spread) * (this.#lanes - 1) + 1) * this.#size;
    if (span > 2 * PART_BYTES || this.#lanes === 2) return this.gather(locate);
    // Two loads that may overlap cover the span.
    const chunk = Math.min(2 ** Math.floor(Math.log2(span)), PART_BYTES);
    return this.#parts.map((part) => {
      const offsets = count(4).map((lane) => locate(4 * part + lane)[1]);
      const [start] = locate(0);
      const lowest = Math.min(...offsets);
      const bytes = offsets.flatMap((offset) =>
        count(4).map((n) => {
          const byte = offset - lowest + (n % this.#size);
          return byte < chunk ? byte : PART_BYTES + byte - (span - chunk);
        }),
      );
      const [low, high] = [lowest, lowest + span - chunk].map((offset) => loadBytes(chunk, start, offset));
      return this.#extend(shuffle(low, high, bytes));
    });
  }

  #loadPacked(address: Code, offset: number): Code {
    const sign = isSignedType(this.#type) ? "s" : "u";
    if (this.#size >= 4) return loadBytes(PART_BYTES, address, offset);
    if (this.#size === 2) return access(`v128.load16x4_${sign}`, offset, address);
    return op(`i32x4.extend_low_i16x8_${sign}`, op(`i16x8.extend_low_i8x16_${sign}`, loadBytes(4, address, offset)));
  }

  #storeRegular(place: Access, parts: readonly Code[]): void {
    const locate = this.#strided(place);
    if (place.spread !== 1) {
      this.#scatter(locate, parts);
      return;
    }
    const bytes = this.#lanes * this.#size;
    const lowBytes = count(PART_BYTES).map((n) => (4 * Math.floor(n / this.#size) + (n % this.#size)) % PART_BYTES);
    for (const [n, part] of parts.entries()) {
      const [address, offset] = locate(n * this.#lanes);
      if (bytes === PART_BYTES) this.#writer.write(access("v128.store", offset, address, part));
      else this.#writer.write(access(`v128.store${8 * bytes}_lane`, offset, address, shuffle(part, part, lowBytes)), 0);
    }
  }
}
