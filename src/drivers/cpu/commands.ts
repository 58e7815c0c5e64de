// Writes jobs as the 8-byte words of pool/types.h.
import type { Scalar, Type } from "../../ir/nodes.ts";
import type { Launch, Runs } from "../../runtime/driver.ts";
import { addressOf, type Koffi } from "../native/ffi.ts";
import type { CpuCode } from "./kernels.ts";
import type { CpuMemory } from "./memory.ts";
import { scheduleLaunch, transferChunk } from "./schedule.ts";

const KERNEL = 0;
const COPY = 1;
const FILL = 2;
const MARK = 3;

/** Holds one job at a time, which the pool copies. */
export class CommandWriter {
  address = 0;
  wordCount = 0;
  readonly #koffi: Koffi;
  readonly #threads: number;
  #data = new DataView(new ArrayBuffer(0));

  constructor(koffi: Koffi, threads: number) {
    this.#koffi = koffi;
    this.#threads = threads;
  }

  launch(code: CpuCode, launch: Launch<CpuMemory>): void {
    const { gridDim, blocks, chunk } = scheduleLaunch(code.cost, launch, this.#threads);
    this.#start(KERNEL, blocks, chunk);
    this.#word(code.entry);
    this.#word(code.scratchBytes);
    this.#word(code.id);
    this.#words(gridDim);
    const { program, scalars, views } = launch;
    for (let index = 0; index < scalars.length; index++) this.#scalar(program.scalars[index].type, scalars[index]);
    for (const { memory, byteOffset, shape, pitches } of views) {
      this.#word(memory.address + byteOffset);
      this.#words(shape);
      this.#words(pitches);
    }
  }

  copy(runs: Runs<CpuMemory>, source: number): void {
    this.#transfer(COPY, runs, source, 1);
  }

  fill(runs: Runs<CpuMemory>, pattern: Uint8Array): void {
    this.#transfer(FILL, runs, 0, pattern.length);
    const at = this.#reserve(Math.ceil(pattern.length / 8));
    for (let index = 0; index < pattern.length; index++) this.#data.setUint8(at + index, pattern[index]);
  }

  mark(): void {
    this.#start(MARK, 0, 0);
  }

  #transfer(kind: number, runs: Runs<CpuMemory>, source: number, patternBytes: number): void {
    const { target, targetOffset, runBytes, axes } = runs;
    const bytes = axes.reduce((product, { extent }) => product * extent, runBytes);
    this.#start(kind, bytes, transferChunk(bytes, runBytes, patternBytes, this.#threads));
    this.#words([target.address + targetOffset, source, runBytes, patternBytes, axes.length]);
    for (const { extent, targetPitch, sourcePitch } of axes) this.#words([extent, targetPitch, sourcePitch]);
  }

  #start(kind: number, count: number, chunk: number): void {
    this.wordCount = 0;
    this.#word(kind);
    this.#word(count);
    this.#word(chunk);
  }

  /** Gives the place in bytes of so many more words. */
  #reserve(words: number): number {
    const at = this.wordCount * 8;
    this.wordCount += words;
    if (this.wordCount * 8 > this.#data.byteLength) {
      const larger = new Uint8Array(Math.max(1024, this.wordCount * 16));
      larger.set(new Uint8Array(this.#data.buffer));
      this.#data = new DataView(larger.buffer);
      this.address = Number(addressOf(this.#koffi, larger.buffer));
    }
    return at;
  }

  /** In two halves, since a bigint would cost more than all the rest. A 32-bit value is then in the first bytes. */
  #word(value: number): void {
    const at = this.#reserve(1);
    this.#data.setUint32(at, value, true);
    this.#data.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
  }

  #words(values: readonly number[]): void {
    for (let index = 0; index < values.length; index++) this.#word(values[index]);
  }

  #scalar(type: Type, value: Scalar): void {
    if (type === "i32" || type === "u32" || type === "bool") {
      this.#word(Number(value));
      return;
    }
    const at = this.#reserve(1);
    if (type === "f32") this.#data.setFloat32(at, value as number, true);
    else if (type === "f64") this.#data.setFloat64(at, value as number, true);
    else this.#data.setBigUint64(at, value as bigint, true);
  }
}
