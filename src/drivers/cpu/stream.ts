import { DeviceError } from "../../core/errors.ts";
import type { Copy, Fill, Launch, Outcome, Stream } from "../../runtime/driver.ts";
import { addressOf, type Koffi } from "../native/ffi.ts";
import { CommandWriter } from "../processor/commands.ts";
import { inStrips } from "../processor/division.ts";
import { droppedLines, readLog } from "../processor/reports.ts";
import type { Watched, Watcher } from "../processor/watcher.ts";
import { Doorbell } from "./doorbell.ts";
import type { CpuCode } from "./kernels.ts";
import type { CpuMemory } from "./memory.ts";
import type { Pool } from "./pool.ts";

const NO_LINES: readonly string[] = [];

const exhausted = (what: string): DeviceError =>
  new DeviceError(
    "out-of-memory",
    `The system has no room for ${what}. Dispose of buffers, or use fewer queues at once.`,
  );

/** One device's native threads, and what its streams share. */
export class Team {
  readonly pool: Pool;
  readonly handle: number;
  readonly writer: CommandWriter;
  readonly watcher: Watcher;
  readonly #doorbell: Doorbell;
  readonly #koffi: Koffi;
  readonly #result = new Float64Array(new ArrayBuffer(5 * 8));
  readonly #resultAddress: number;

  constructor(pool: Pool, koffi: Koffi, threads: number) {
    this.pool = pool;
    this.handle = pool.openTeam(threads);
    if (!this.handle) throw exhausted("the cpu device");
    this.writer = new CommandWriter(threads, { addressOf: (buffer) => Number(addressOf(koffi, buffer)) });
    this.#doorbell = new Doorbell(pool, this.handle);
    this.watcher = this.#doorbell.watcher;
    this.#koffi = koffi;
    this.#resultAddress = Number(addressOf(koffi, this.#result.buffer));
  }

  takeOutcome(stream: number): Outcome | undefined {
    if (!this.pool.takeOutcome(stream, this.#resultAddress)) return undefined;
    const result = this.#result;
    if (!result[1] && !result[2] && !result[4]) return { time: result[0], lines: NO_LINES };
    const [time, faultyLaunch, log, words, dropped] = result;
    const { lines, error } = readLog(new DataView(log ? this.#koffi.view(BigInt(log), words * 8) : new ArrayBuffer(0)));
    this.pool.free(log);
    if (dropped) lines.push(droppedLines(dropped));
    if (!faultyLaunch) return { time, lines };
    const fault = { launch: faultyLaunch - 1, error: error ?? exhausted("a kernel's local and shared arrays") };
    return { time, lines, faults: [fault] };
  }

  close(): void {
    this.#doorbell.close();
    this.pool.closeTeam(this.handle);
  }
}

export class CpuStream implements Stream<CpuMemory, CpuCode>, Watched {
  readonly #team: Team;
  readonly #handle: number;
  #marks: ((outcome: Outcome) => void)[] = [];
  #nextMark = 0;
  #isHalted = false;

  constructor(team: Team) {
    this.#team = team;
    this.#handle = team.pool.openStream(team.handle);
    if (!this.#handle) throw exhausted("another thread");
  }

  copy(copy: Copy<CpuMemory>): void {
    for (const part of inStrips(copy)) {
      this.#team.writer.copy(part, part.source.address + part.sourceOffset);
      this.#submit();
    }
  }

  fill(fill: Fill<CpuMemory>): void {
    this.#team.writer.fill(fill, fill.pattern);
    this.#submit();
  }

  launch(code: CpuCode, launch: Launch<CpuMemory>): void {
    this.#team.writer.launch(code, launch);
    this.#submit();
  }

  mark(reached: (outcome: Outcome) => void): void {
    this.#team.writer.mark();
    this.#submit();
    if (this.#marks.push(reached) === 1) this.#team.watcher.watch(this);
  }

  poll(awaited: boolean): void {
    if (awaited && this.#marks.length > 0) this.#team.watcher.answer(this);
    else this.collect();
  }

  linger(): void {
    this.#team.pool.linger(this.#handle);
  }

  finish(): void {
    while (this.#marks.length > 0) {
      this.#team.pool.awaitOutcome(this.#handle);
      this.collect();
    }
  }

  cancel(): void {
    this.#isHalted = true;
    this.#team.pool.cancel(this.#handle);
  }

  resume(): void {
    if (this.#isHalted) this.#team.pool.resume(this.#handle);
    this.#isHalted = false;
  }

  collect(): void {
    // The last callback may close this stream.
    while (this.#marks.length > 0) {
      const outcome = this.#team.takeOutcome(this.#handle);
      if (!outcome) return;
      if (outcome.faults) this.#isHalted = true;
      const reached = this.#marks[this.#nextMark++];
      if (this.#nextMark * 2 >= this.#marks.length) {
        this.#marks = this.#nextMark < this.#marks.length ? this.#marks.slice(this.#nextMark) : [];
        this.#nextMark = 0;
      }
      if (this.#marks.length === 0) this.#team.watcher.forget(this);
      reached(outcome);
    }
  }

  close(): void {
    this.#team.pool.closeStream(this.#handle);
  }

  #submit(): void {
    const { pool, writer } = this.#team;
    if (!pool.submit(this.#handle, writer.address, writer.wordCount)) throw exhausted("another task");
  }
}
