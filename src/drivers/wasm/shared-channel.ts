// One stream's jobs, written straight into the memory that the workers read.
import { now } from "../../core/timers.ts";
import type { Outcome } from "../../runtime/driver.ts";
import { CommandWriter } from "../processor/commands.ts";
import type { Watched, Watcher } from "../processor/watcher.ts";
import type { Arena, Block } from "./arena.ts";
import { type Channel, type Envelope, jobBytes, NO_LINES, outcomeOf, PLAIN, placeJob } from "./machine.ts";
import { ENVELOPE_BYTES, IDLE, JOB, type JobReport, READY, STREAM, spin } from "./protocol.ts";

export interface ChannelOwner {
  readonly arena: Arena;
  readonly words: Int32Array;
  readonly data: DataView;
  readonly threads: number;
  readonly spinMilliseconds: number;
  readonly lost: Error | undefined;
  readonly watcher: Watcher;
  readonly maySleep: boolean;
  /** Starts workers until there are so many. */
  hire(count: number): void;
  /** Has one worker look for a stream to lead, and so many others for a job to help with. */
  wake(helpers: number): void;
  /** Has each report that the workers have sent received by its channel. */
  fetchMail(): void;
  /** Does the stream's jobs on this thread, or else waits a while for more than `done` of them to be done. */
  blockOn(record: number, done: number): void;
  /** Sleeps until so many of the stream's jobs are done, at most for so long. */
  sleepUntil(record: number, count: number, milliseconds: number): void;
  release(record: number): void;
}

interface Mark {
  readonly reached: (outcome: Outcome) => void;
  /** It is reached when so many jobs are done. Counts wrap at 32 bits. */
  readonly count: number;
  /** The word at which its job starts, or nothing if the stream was idle at `time`. */
  readonly job: number | undefined;
  readonly time: number;
}

const SEGMENT_BYTES = 2 ** 15;
/** Kernels with large local arrays get fewer threads rather than all of the memory. */
const MOST_SCRATCH_BYTES = 2 ** 28;
const MOST_KEPT_SCRATCH_BYTES = 2 ** 21;
/** A worker's message takes some 50 µs, so this thread sleeps through a wait if the last one was no longer than this. */
const SHORT_WAIT_MILLISECONDS = 1;

const MARK_WRITER = new CommandWriter(1);
MARK_WRITER.mark();

const isAtMost = (a: number, b: number): boolean => ((b - a) | 0) >= 0;

export class SharedChannel implements Channel, Watched {
  readonly #owner: ChannelOwner;
  readonly #record: number;
  #submitted: number;
  #segment: Block;
  #cursor: number;
  #scratch: Block | undefined;
  /** Blocks that jobs up to `count` may still use. */
  readonly #retired: { readonly block: Block; readonly count: number }[] = [];
  readonly #marks: Mark[] = [];
  #nextMark = 0;
  /** Some job since it was last idle has been for several threads. */
  #isShared = false;
  #awaitedAt: number | undefined;
  /** For how long the work last went on after a wait began. */
  #lastWait = Number.POSITIVE_INFINITY;
  #reports: { readonly job: number; readonly report: JobReport }[] = [];

  constructor(owner: ChannelOwner, record: number) {
    this.#owner = owner;
    this.#record = record;
    this.#segment = owner.arena.takeForDriver(SEGMENT_BYTES, "a queue");
    this.#cursor = this.#segment.address;
    this.#submitted = owner.words[record + STREAM.submitted];
    owner.words[record + STREAM.cursor] = this.#cursor;
  }

  submit(writer: CommandWriter, envelope: Envelope): void {
    const owner = this.#owner;
    const { scratchBytes } = envelope;
    const affordable = Math.max(1, Math.floor(MOST_SCRATCH_BYTES / (scratchBytes + 1)));
    const seats = Math.min(owner.threads, writer.chunkCount, affordable);
    const scratch = this.#reserveScratch(seats * scratchBytes);
    // The mark that follows must always find room.
    const job = this.#reserveJob(jobBytes(writer), jobBytes(MARK_WRITER));
    placeJob(owner.words, job, writer, envelope);
    owner.words[job + JOB.seats] = seats;
    owner.words[job + JOB.scratch] = scratch;
    owner.hire(seats);
    this.#isShared ||= seats > 1;
    this.#publish(seats - 1);
  }

  mark(reached: (outcome: Outcome) => void): void {
    const owner = this.#owner;
    const isIdle =
      Atomics.load(owner.words, this.#record + STREAM.done) === this.#submitted &&
      owner.words[this.#record + STREAM.posted] === 0;
    let job: number | undefined;
    if (!isIdle) {
      job = this.#reserveJob(jobBytes(MARK_WRITER), 0);
      placeJob(owner.words, job, MARK_WRITER, PLAIN);
      this.#publish();
    }
    const mark = { reached, count: this.#submitted, job, time: isIdle ? now() : 0 };
    if (this.#marks.push(mark) === 1) owner.watcher.watch(this);
  }

  poll(awaited: boolean): void {
    if (this.#marks.length === 0) return;
    if (awaited) {
      this.#awaitedAt = now();
      this.#owner.watcher.answer(this);
    } else {
      this.collect();
    }
  }

  linger(): void {
    const owner = this.#owner;
    const sleeps = this.#lastWait < SHORT_WAIT_MILLISECONDS && owner.maySleep;
    // It sleeps only once until the work has ended, lest each of a server's requests sleep behind one long kernel.
    this.#lastWait = Number.POSITIVE_INFINITY;
    // To spin would keep a core from the team, as nothing in JavaScript yields it.
    if (!(sleeps && this.#isShared))
      spin(owner.words, this.#record + STREAM.done, this.#submitted, true, owner.spinMilliseconds);
    if (sleeps) owner.sleepUntil(this.#record, this.#submitted, SHORT_WAIT_MILLISECONDS);
  }

  block(): void {
    const done = Atomics.load(this.#owner.words, this.#record + STREAM.done);
    const { job, count } = this.#marks[this.#nextMark];
    if (job !== undefined && !isAtMost(count, done) && !this.#owner.lost) this.#owner.blockOn(this.#record, done);
    this.collect();
  }

  cancel(): void {
    Atomics.store(this.#owner.words, this.#record + STREAM.halted, 1);
  }

  resume(): void {
    Atomics.store(this.#owner.words, this.#record + STREAM.halted, 0);
  }

  receive(job: number, report: JobReport): void {
    this.#reports.push({ job, report });
  }

  /** Reports the marks that have been reached. The last callback may close this channel. */
  collect(): void {
    while (this.#marks.length > 0) {
      const mark = this.#marks[this.#nextMark];
      const outcome = this.#outcomeOf(mark);
      if (!outcome) return;
      if (++this.#nextMark * 2 >= this.#marks.length) {
        this.#marks.splice(0, this.#nextMark);
        this.#nextMark = 0;
      }
      if (this.#marks.length === 0) this.#becomeIdle(outcome.time);
      this.#releaseBlocks(mark.count);
      mark.reached(outcome);
    }
  }

  close(): void {
    const { arena } = this.#owner;
    this.resume();
    arena.giveBack(this.#segment);
    if (this.#scratch) arena.giveBack(this.#scratch);
    this.#owner.release(this.#record);
  }

  #becomeIdle(time: number): void {
    if (this.#awaitedAt !== undefined) this.#lastWait = time - this.#awaitedAt;
    this.#awaitedAt = undefined;
    this.#isShared = false;
    this.#owner.watcher.forget(this);
  }

  #outcomeOf({ count, job, time }: Mark): Outcome | undefined {
    const { words, data, lost } = this.#owner;
    if (lost) return { time, lines: NO_LINES, error: lost };
    if (job === undefined) return { time, lines: NO_LINES };
    if (!isAtMost(count, Atomics.load(words, this.#record + STREAM.done))) return undefined;
    const [reachedAt, posted] = [data.getFloat64(4 * (job + JOB.count), true), words[job + JOB.chunk]];
    if (posted === 0) return { time: reachedAt, lines: NO_LINES };
    this.#owner.fetchMail();
    const own = this.#reports.filter((one) => !isAtMost(count, one.job));
    this.#reports = this.#reports.filter((one) => isAtMost(count, one.job));
    const inOrder = own.sort((a, b) => (a.job - b.job) | 0).map(({ report }) => report);
    return outcomeOf(reachedAt, inOrder);
  }

  #releaseBlocks(done: number): void {
    if (done === this.#submitted && (this.#scratch?.bytes ?? 0) > MOST_KEPT_SCRATCH_BYTES) this.#retireScratch();
    while (this.#retired.length > 0 && isAtMost(this.#retired[0].count, done)) {
      this.#owner.arena.giveBack(this.#retired[0].block);
      this.#retired.shift();
    }
  }

  #retireScratch(): void {
    if (this.#scratch) this.#retired.push({ block: this.#scratch, count: this.#submitted });
    this.#scratch = undefined;
  }

  #reserveScratch(bytes: number): number {
    if (!this.#scratch || bytes > this.#scratch.bytes) {
      this.#retireScratch();
      this.#scratch = this.#owner.arena.takeForDriver(bytes, "a kernel's local and shared arrays");
    }
    return this.#scratch.address;
  }

  /** Gives the word at which the job goes. A full segment ends in a step to the next one. */
  #reserveJob(bytes: number, spareBytes: number): number {
    const needed = bytes + spareBytes + ENVELOPE_BYTES;
    if (this.#cursor + needed > this.#segment.address + this.#segment.bytes) {
      const next = this.#owner.arena.takeForDriver(Math.max(SEGMENT_BYTES, needed), "more queued tasks");
      const { words } = this.#owner;
      words[this.#cursor / 4 + JOB.step] = next.address - this.#cursor;
      words[this.#cursor / 4 + JOB.seats] = 0;
      this.#publish();
      this.#retired.push({ block: this.#segment, count: this.#submitted });
      this.#segment = next;
      this.#cursor = next.address;
    }
    this.#cursor += bytes;
    return (this.#cursor - bytes) / 4;
  }

  #publish(helpers = 0): void {
    const { words } = this.#owner;
    this.#submitted = (this.#submitted + 1) | 0;
    Atomics.store(words, this.#record + STREAM.submitted, this.#submitted);
    if (Atomics.compareExchange(words, this.#record + STREAM.state, IDLE, READY) === IDLE) this.#owner.wake(helpers);
  }
}
