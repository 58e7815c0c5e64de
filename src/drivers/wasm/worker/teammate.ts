// The life of a worker on shared memory: it leads a stream that has jobs, or helps with another's large job, or sleeps.

import { MARK } from "../../processor/commands.ts";
import type { Letter } from "../mailbox.ts";
import { IDLE, JOB, LED, MOST_PARTS, OPEN, PART_WORDS, READY, STREAM, spin, TEAM } from "../protocol.ts";
import { Executor } from "./executor.ts";
import type { Space } from "./space.ts";

/** What differs between a worker and the JavaScript thread, which leads a stream rather than block on it. */
export interface Surroundings {
  /** The clock of the JavaScript thread. */
  now(): number;
  send(letter: Letter): void;
  /** Tells that thread that a mark has been reached. */
  ring(): void;
  /** Waits while the word has that value, or for a part of that time. */
  sleep(words: Int32Array, at: number, value: number): void;
}

export class Teammate {
  readonly #space: Space;
  readonly #executor: Executor;
  readonly #around: Surroundings;
  readonly #spinMilliseconds: number;
  #pages = 0;

  constructor(space: Space, around: Surroundings, spinMilliseconds: number) {
    this.#space = space;
    this.#executor = new Executor(space);
    this.#around = around;
    this.#spinMilliseconds = spinMilliseconds;
  }

  serve(): never {
    for (;;) {
      const { words } = this.#space;
      const epoch = Atomics.load(words, TEAM.epoch);
      if (this.#findWork()) continue;
      Atomics.store(words, TEAM.spinner, 1);
      spin(words, TEAM.epoch, epoch, false, this.#spinMilliseconds);
      Atomics.store(words, TEAM.spinner, 0);
      Atomics.wait(words, TEAM.epoch, epoch);
    }
  }

  /** The memory's words, with all that was allocated before what this thread has last read. */
  #words(): Int32Array {
    const pages = Atomics.load(this.#space.words, TEAM.pages);
    if (pages !== this.#pages) this.#space.grow(0);
    this.#pages = pages;
    return this.#space.words;
  }

  #findWork(): boolean {
    const first = Atomics.load(this.#space.words, TEAM.firstStream);
    const words = this.#words();
    for (let stream = first; stream !== 0; stream = words[stream + STREAM.next]) {
      if (this.lead(stream)) return true;
    }
    for (let stream = first; stream !== 0; stream = words[stream + STREAM.next]) {
      const gate = Atomics.load(words, stream + STREAM.gate);
      if (gate < OPEN || gate - OPEN + 1 >= Atomics.load(words, stream + STREAM.seats)) continue;
      if (Atomics.compareExchange(words, stream + STREAM.gate, gate, gate + 1) === gate) {
        this.#help(stream, gate - OPEN + 1);
      }
      return true;
    }
    return false;
  }

  /** Runs all the stream's jobs, unless it has none or another thread has them. */
  lead(stream: number): boolean {
    const control = this.#words();
    if (Atomics.compareExchange(control, stream + STREAM.state, READY, LED) !== READY) return false;
    const hasJobs = (): boolean => Atomics.load(control, stream + STREAM.submitted) !== control[stream + STREAM.done];
    do {
      while (hasJobs()) this.#runJob(stream);
      Atomics.store(control, stream + STREAM.state, IDLE);
    } while (hasJobs() && Atomics.compareExchange(control, stream + STREAM.state, IDLE, LED) === IDLE);
    return true;
  }

  #runJob(stream: number): void {
    const words = this.#words();
    const job = words[stream + STREAM.cursor] >>> 2;
    const seats = words[job + JOB.seats];
    const isMark = seats > 0 && words[job + JOB.kind] === MARK;
    if (isMark) {
      this.#space.data.setFloat64(4 * (job + JOB.count), this.#around.now(), true);
      words[job + JOB.chunk] = words[stream + STREAM.posted];
      words[stream + STREAM.posted] = words[stream + STREAM.logged] = 0;
    } else if (seats > 0 && Atomics.load(words, stream + STREAM.halted) === 0) {
      for (let part = Math.min(seats, MOST_PARTS); part--; ) words[stream + STREAM.taken + part * PART_WORDS] = 0;
      if (seats === 1) this.#work(stream, job, 0);
      else this.#share(stream, job, seats);
    }
    words[stream + STREAM.cursor] += words[job + JOB.step];
    Atomics.add(words, stream + STREAM.done, 1);
    if (!isMark) return;
    if (Atomics.load(words, TEAM.blocked) === 1) Atomics.notify(words, stream + STREAM.done);
    if (Atomics.exchange(words, TEAM.doorbell, 0) === 1) this.#around.ring();
  }

  #share(stream: number, job: number, seats: number): void {
    const { words } = this.#space;
    const gate = stream + STREAM.gate;
    Atomics.store(words, stream + STREAM.seats, seats);
    Atomics.store(words, gate, OPEN);
    Atomics.add(words, TEAM.epoch, 1);
    Atomics.notify(words, TEAM.epoch, seats - 1);
    this.#work(stream, job, 0);
    Atomics.and(words, gate, ~OPEN);
    spin(words, gate, 0, true, this.#spinMilliseconds);
    for (let helpers = Atomics.load(words, gate); helpers > 0; helpers = Atomics.load(words, gate)) {
      this.#around.sleep(words, gate, helpers);
    }
  }

  /** Whoever leaves closes the gate first, so no two helpers ever get the same seat. */
  #help(stream: number, seat: number): void {
    const words = this.#words();
    const job = words[stream + STREAM.cursor] >>> 2;
    // The seats were read before the gate was passed, perhaps for an earlier job.
    if (seat < words[job + JOB.seats]) this.#work(stream, job, seat);
    Atomics.and(words, stream + STREAM.gate, ~OPEN);
    if (Atomics.sub(words, stream + STREAM.gate, 1) === 1) Atomics.notify(words, stream + STREAM.gate);
  }

  #work(stream: number, job: number, seat: number): void {
    const report = this.#executor.work(stream, job, seat);
    if (!report) return;
    const { words } = this.#space;
    Atomics.add(words, stream + STREAM.posted, 1);
    this.#around.send({ stream, job: words[stream + STREAM.done], report });
  }
}
