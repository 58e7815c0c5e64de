// One worker's share of a job.

import type { Entry } from "../../../codegen/wasm/abi.ts";
import { BoundedMap } from "../../../core/bounded-map.ts";
import { now } from "../../../core/timers.ts";
import { KERNEL } from "../../processor/commands.ts";
import { EVEN_PIECES_PER_THREAD } from "../../processor/division.ts";
import { engine, instantiate } from "../engine.ts";
import { CODE, CODE_HEADER_BYTES, JOB, type JobReport, MOST_PARTS, PART_WORDS, STREAM } from "../protocol.ts";
import type { Space } from "./space.ts";
import { transfer } from "./transfer.ts";

interface Instance {
  readonly run: Entry;
  readonly moduleBytes: number;
  isWarm: boolean;
}

const MOST_INSTANCES = 512;
/** In 8-byte words, between two marks. */
const MOST_LOGGED = 2 ** 25;
const KERNEL_WORDS = { entry: JOB.command, scratchBytes: JOB.command + 2, id: JOB.command + 4, slots: JOB.command + 8 };

/** As on `cpu`: in a job of few chunks, a part that is under way is left to its thread for so long. */
const GRACE_MILLISECONDS = 0.02;

const isUnderWay = (taken: number, chunks: number): boolean => taken > 0 && taken < chunks;

/** So many turns of the warm-up loop take over a millisecond before optimisation, and microseconds after. */
const WARM_UP_TURNS = 20_000;
const WARM_MILLISECONDS = 0.25;
const LEAST_PATIENCE_MILLISECONDS = 50;
const BYTES_PER_MILLISECOND = 100;

/**
 * V8 optimises a function in the background once it has run for a while, but a call that is under way keeps its slow
 * code. Most launches make many calls. This is for those that make a few long ones.
 */
function warmUp(instance: Instance, data: number, isHalted: () => boolean): void {
  const deadline = now() + LEAST_PATIENCE_MILLISECONDS + instance.moduleBytes / BYTES_PER_MILLISECOND;
  for (let start = now(); start < deadline; start = now()) {
    if (isHalted()) return;
    instance.run(WARM_UP_TURNS, data, 0, 0, -1, 0);
    if (now() - start < WARM_MILLISECONDS) break;
  }
  instance.isWarm = true;
}

export class Executor {
  readonly #space: Space;
  readonly #instances = new BoundedMap<number, Instance>(MOST_INSTANCES);
  #log = new Int32Array(0);
  #logLength = 0;
  #dropped = 0;
  #stream = 0;
  #scratch = 0;
  #kernel = 0;
  /** The present job's code, once this worker has had a chunk of it. */
  #run: Entry | undefined;

  constructor(space: Space) {
    this.#space = space;
  }

  /** `stream` and `job` count words. */
  work(stream: number, job: number, seat: number): JobReport | undefined {
    const { words } = this.#space;
    let failure: JobReport["failure"];
    this.#run = undefined;
    try {
      this.#takeParts(stream, job, seat);
    } catch (error) {
      if (words[job + JOB.kind] !== KERNEL) throw error;
      if (Atomics.exchange(words, stream + STREAM.halted, 1) === 0) {
        failure = { kernel: this.#kernel, isTrap: error instanceof engine.RuntimeError, message: String(error) };
      }
    }
    const hasNews = failure || this.#logLength > 0 || this.#dropped > 0;
    return hasNews ? this.#takeReport(words[job + JOB.launch], failure) : undefined;
  }

  /**
   * Takes the chunks of its seat's part, whose data its core may still hold, and then helps with the others. The leader
   * goes through all in increasing order, so a block that waits for an earlier one never waits for ever.
   */
  #takeParts(stream: number, job: number, seat: number): void {
    const space = this.#space;
    const { words } = space;
    const [count, chunk] = [space.wide(job + JOB.count), space.wide(job + JOB.chunk)];
    const [chunks, parts] = [count && Math.ceil(count / chunk), Math.min(words[job + JOB.seats], MOST_PARTS)];
    let deadline = chunks <= EVEN_PIECES_PER_THREAD * parts ? undefined : 0;
    for (let n = 0; n < parts; n++) {
      const part = (seat + n) % parts;
      const taken = stream + STREAM.taken + part * PART_WORDS;
      const start = Math.floor((chunks * part) / parts);
      const length = Math.floor((chunks * (part + 1)) / parts) - start;
      while (n > 0 && isUnderWay(Atomics.load(words, taken), length)) {
        deadline ??= now() + GRACE_MILLISECONDS;
        if (now() > deadline) break;
      }
      while (Atomics.load(words, taken) < length && Atomics.load(words, stream + STREAM.halted) === 0) {
        const own = Atomics.add(words, taken, 1);
        const first = (start + own) * chunk;
        if (own < length) this.#takeChunk(stream, job, seat, first, Math.min(first + chunk, count));
      }
    }
  }

  #takeChunk(stream: number, job: number, seat: number, first: number, end: number): void {
    const { words } = this.#space;
    if (words[job + JOB.kind] !== KERNEL) {
      transfer(this.#space, job, first, end);
      return;
    }
    this.#run ??= this.#prepare(stream, job, seat);
    const data = (words[job + KERNEL_WORDS.entry] >>> 0) + CODE_HEADER_BYTES;
    this.#run(4 * (job + KERNEL_WORDS.slots), data, this.#scratch, 4 * (stream + STREAM.halted), first, end);
  }

  #prepare(stream: number, job: number, seat: number): Entry {
    const { words } = this.#space;
    this.#stream = stream;
    this.#kernel = words[job + KERNEL_WORDS.id];
    this.#scratch = (words[job + JOB.scratch] >>> 0) + seat * words[job + KERNEL_WORDS.scratchBytes];
    const entry = words[job + KERNEL_WORDS.entry] >>> 0;
    const instance = this.#instances.get(this.#kernel) ?? this.#load(entry);
    if (words[job + JOB.isLong] && !instance.isWarm) {
      warmUp(instance, entry + CODE_HEADER_BYTES, () => Atomics.load(words, stream + STREAM.halted) !== 0);
    }
    return instance.run;
  }

  /** V8 finds modules by their bytes, so all workers come to share one compilation. */
  #load(entry: number): Instance {
    const { words, memory } = this.#space;
    const moduleBytes = words[entry / 4 + CODE.moduleBytes];
    const start = entry + CODE_HEADER_BYTES + words[entry / 4 + CODE.dataBytes];
    const bytes = new Uint8Array(memory.buffer, start, moduleBytes).slice();
    const { run } = instantiate<{ run: Entry }>(bytes, memory, this.#report);
    const instance = { run, moduleBytes, isWarm: false };
    this.#instances.set(this.#kernel, instance);
    return instance;
  }

  readonly #report = (index: number, count: number): void => {
    const { words } = this.#space;
    const isFault = index < 0;
    if (isFault && Atomics.exchange(words, this.#stream + STREAM.halted, 1) !== 0) return;
    const logged = this.#stream + STREAM.logged;
    if (!isFault && Atomics.load(words, logged) > MOST_LOGGED) {
      this.#dropped++;
      return;
    }
    const header = [Number(isFault), 0, this.#kernel, 0, isFault ? ~index : index, 0, count, 0];
    const start = this.#logLength;
    this.#logLength += header.length + 2 * count;
    Atomics.add(words, logged, header.length / 2 + count);
    if (this.#logLength > this.#log.length) {
      const larger = new Int32Array(2 * this.#logLength);
      larger.set(this.#log);
      this.#log = larger;
    }
    this.#log.set(header, start);
    this.#log.set(words.subarray(this.#scratch / 4, this.#scratch / 4 + 2 * count), start + header.length);
  };

  #takeReport(launch: number, failure: JobReport["failure"]): JobReport {
    const report = { launch, log: this.#log.buffer.slice(0, 4 * this.#logLength), dropped: this.#dropped, failure };
    this.#log = new Int32Array(0);
    this.#logLength = this.#dropped = 0;
    return report;
  }
}
