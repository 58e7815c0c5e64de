// Writes jobs as 8-byte words, which cpu/pool/types.h and wasm/worker/ read.
import { MERGE_LOCKS } from "../../codegen/simd/passes/private-updates.ts";
import { CACHE_LINE_BYTES } from "../../codegen/vector-ir/instructions.ts";
import { roundUp, sizeOf } from "../../core/element-types.ts";
import type { Scalar, Type } from "../../ir/nodes.ts";
import type { Copy, Launch, Memory, Runs } from "../../runtime/driver.ts";
import { type Cost, divideLaunch, goesOnlyForward, inFewerCalls, transferChunk } from "./division.ts";
import { planUpdates, spanOf } from "./tables.ts";

export const KERNEL = 0;
export const COPY = 1;
export const FILL = 2;
export const MARK = 3;

export interface LoadedKernel {
  /** Its key in `loadedKernels`. */
  readonly id: number;
  /** The address of its code. */
  readonly entry: number;
  readonly scratchBytes: number;
  readonly cost: Cost;
}

interface Addressed extends Memory {
  readonly address: number;
}

type Transfer = Runs<Addressed> & Pick<Copy, "isCold">;

interface WriterOptions {
  readonly addressOf?: (buffer: ArrayBuffer) => number;
  readonly leastThreads?: number;
}

/** The tuner may give a repeated launch other code, which its id shows. */
type Command = Pick<CommandWriter, "halves" | "chunkCount" | "scratchBytes"> & Pick<LoadedKernel, "id">;

/** After a job's three words, a kernel's four, and the grid. */
const FIRST_SCALAR = 10;

/** Holds one job at a time, which the pool copies. */
export class CommandWriter {
  address = 0;
  wordCount = 0;
  /** The pieces that threads take the job in. */
  chunkCount = 0;
  /** What each thread needs for the last launch. */
  scratchBytes = 0;
  /** The job is in its first `2 * wordCount` entries. */
  halves = new Int32Array(0);
  readonly #addressOf: ((buffer: ArrayBuffer) => number) | undefined;
  readonly #threads: number;
  readonly #cutFor: number;
  #data = new DataView(new ArrayBuffer(0));

  /** Work is cut up as for `leastThreads`, even if there are fewer. */
  constructor(threads: number, { addressOf, leastThreads = 1 }: WriterOptions = {}) {
    this.#cutFor = Math.max(threads, leastThreads);
    this.#addressOf = addressOf;
    this.#threads = threads;
  }

  launch(code: LoadedKernel, launch: Launch<Addressed>): void {
    const { program, scalars, memo } = launch;
    const known = memo?.command as Command | undefined;
    if (known?.id === code.id) {
      this.#restore(known);
    } else {
      this.#allButScalars(code, launch);
      if (memo) memo.command = this.#saved(code);
    }
    for (let n = 0; n < scalars.length; n++) this.#setScalar(FIRST_SCALAR + n, program.scalars[n].type, scalars[n]);
  }

  copy(runs: Transfer, source: number): void {
    this.#transfer(COPY, runs, source, 1);
  }

  fill(runs: Runs<Addressed>, pattern: Uint8Array): void {
    this.#transfer(FILL, runs, 0, pattern.length);
    const at = this.#reserve(Math.ceil(pattern.length / 8));
    for (let index = 0; index < pattern.length; index++) this.#data.setUint8(at + index, pattern[index]);
  }

  mark(): void {
    this.#start(MARK, 0, 0);
  }

  #allButScalars(code: LoadedKernel, launch: Launch<Addressed>): void {
    const plan = code.cost.privatisation && planUpdates(launch, this.#threads);
    const usual = divideLaunch(code.cost, launch, this.#cutFor);
    const { gridDim, blocks, chunk } = plan ? inFewerCalls(usual, plan.calls, launch) : usual;
    this.scratchBytes = code.scratchBytes;
    const tables = plan && this.#placeTables(code.cost, launch, plan.isDirect);
    this.#start(KERNEL, blocks, chunk);
    this.#word(code.entry);
    this.#word(this.scratchBytes);
    this.#word(code.id);
    this.#word(Number(goesOnlyForward(code.cost, launch)));
    this.#words(gridDim);
    this.#reserve(launch.scalars.length);
    for (const { memory, byteOffset, shape, pitches } of launch.views) {
      this.#word(memory.address + byteOffset);
      this.#words(shape);
      this.#words(pitches);
    }
    if (tables) this.#words([...new Array(MERGE_LOCKS).fill(0), ...tables]);
  }

  #saved({ id }: LoadedKernel): Command {
    return {
      id,
      halves: this.halves.slice(0, 2 * this.wordCount),
      chunkCount: this.chunkCount,
      scratchBytes: this.scratchBytes,
    };
  }

  /** This writer has held it before, and so has room for it. */
  #restore({ halves, chunkCount, scratchBytes }: Command): void {
    this.halves.set(halves);
    this.wordCount = halves.length / 2;
    this.chunkCount = chunkCount;
    this.scratchBytes = scratchBytes;
  }

  /** Puts the private tables after the kernel's own scratch memory, and gives their arguments. */
  #placeTables({ privatisation }: Cost, { program, views }: Launch<Addressed>, isDirect: boolean): number[] {
    return privatisation!.tables.flatMap(({ view }) => {
      if (isDirect) return [0, 0, 0];
      const [lowest, bytes] = spanOf(views[view], sizeOf(program.views[view].element));
      const offset = roundUp(this.scratchBytes, CACHE_LINE_BYTES);
      this.scratchBytes = offset + bytes;
      return [views[view].memory.address + views[view].byteOffset + lowest, bytes, offset];
    });
  }

  #transfer(kind: number, runs: Transfer, source: number, patternBytes: number): void {
    const { target, targetOffset, runBytes, axes, isCold = false } = runs;
    const bytes = axes.reduce((product, { extent }) => product * extent, runBytes);
    this.#start(kind, bytes, transferChunk(bytes, runBytes, patternBytes, this.#cutFor));
    this.#words([target.address + targetOffset, source, runBytes, patternBytes, axes.length, Number(isCold)]);
    for (const { extent, targetPitch, sourcePitch } of axes) this.#words([extent, targetPitch, sourcePitch]);
  }

  #start(kind: number, count: number, chunk: number): void {
    this.wordCount = 0;
    this.chunkCount = count && Math.ceil(count / chunk);
    this.#word(kind);
    this.#word(count);
    this.#word(chunk);
  }

  /** Gives the place in bytes of so many more words. */
  #reserve(words: number): number {
    const at = this.wordCount * 8;
    this.wordCount += words;
    if (this.wordCount * 2 > this.halves.length) {
      const larger = new Uint8Array(Math.max(1024, this.wordCount * 16));
      larger.set(new Uint8Array(this.#data.buffer));
      this.#data = new DataView(larger.buffer);
      this.halves = new Int32Array(larger.buffer);
      this.address = this.#addressOf?.(larger.buffer) ?? 0;
    }
    return at;
  }

  /** In two halves, since a bigint would cost more than all the rest. A 32-bit value is then in the first bytes. */
  #word(value: number): void {
    const at = this.#reserve(1);
    this.halves[at >> 2] = value;
    this.halves[(at >> 2) + 1] = Math.floor(value / 2 ** 32);
  }

  #words(values: readonly number[]): void {
    for (let index = 0; index < values.length; index++) this.#word(values[index]);
  }

  #setScalar(word: number, type: Type, value: Scalar): void {
    const at = 8 * word;
    if (type === "i32" || type === "u32" || type === "bool") this.#data.setInt32(at, Number(value), true);
    else if (type === "f32") this.#data.setFloat32(at, value as number, true);
    else if (type === "f64") this.#data.setFloat64(at, value as number, true);
    else this.#data.setBigUint64(at, value as bigint, true);
  }
}
