// Most work goes straight to the workers. A chore for this thread waits for them, and later work waits in a backlog.
import { elementCount } from "../../core/shapes.ts";
import type { Copy, Fill, Launch, Outcome, Stream } from "../../runtime/driver.ts";
import type { CommandWriter, LoadedKernel } from "../processor/commands.ts";
import { inStrips } from "../processor/schedule.ts";
import { type Bridge, type Chore, fillOutside } from "./bridges.ts";
import { type Channel, NO_LINES } from "./machine.ts";
import type { WasmMemory } from "./memory.ts";

/** For how long chores may keep this thread before the event loop gets a turn. */
const CHORE_MILLISECONDS = 2;
/** With fewer calls for each thread, those that start before the code is optimised are much of the launch. */
const FEW_CALLS = 16;
/** Statements times elements that take longer than it does to optimise a kernel. */
const LONG_WORK = 2 ** 27;

/** What the streams of one device share. */
export class Workshop {
  readonly writer: CommandWriter;
  readonly bridge: Bridge;
  readonly threads: number;
  readonly soon: (task: () => void) => void;
  /** Events keep their order, although threads read the clock a little differently. */
  lastTime = 0;
  #spent = 0;
  #isTurnDue = false;

  constructor(writer: CommandWriter, bridge: Bridge, threads: number, soon: (task: () => void) => void) {
    this.writer = writer;
    this.bridge = bridge;
    this.threads = threads;
    this.soon = soon;
  }

  get isOverdue(): boolean {
    return this.#spent > CHORE_MILLISECONDS;
  }

  spend(milliseconds: number): void {
    this.#spent += milliseconds;
    if (this.#isTurnDue) return;
    this.#isTurnDue = true;
    this.soon(() => {
      this.#isTurnDue = false;
      this.#spent = 0;
    });
  }
}

const isOutside = ({ memory }: { memory: WasmMemory }): boolean => memory.isOutside;

export class WasmStream implements Stream<WasmMemory, LoadedKernel> {
  readonly #channel: Channel;
  readonly #shop: Workshop;
  #isBlocked = false;
  #backlog: (() => void)[] = [];
  #backlogHead = 0;
  /** Jobs have been submitted since the last mark, or a mark is pending. */
  #hasJobs = false;
  #marks = 0;
  #lastTime = 0;
  /** What has happened for the next of the runtime's marks to tell. */
  #lines = NO_LINES;
  #error: Error | undefined;
  /** The chore that waits for the event loop's next turn. */
  #paused: Chore | undefined;

  constructor(channel: Channel, shop: Workshop) {
    this.#channel = channel;
    this.#shop = shop;
  }

  copy(copy: Copy<WasmMemory>): void {
    if (this.#isBlocked) {
      this.#backlog.push(() => this.copy(copy));
    } else if (copy.target.isOutside || copy.source.isOutside) {
      this.#start(this.#shop.bridge.copy(copy));
    } else {
      for (const part of inStrips(copy)) {
        this.#shop.writer.copy(part, part.source.address + part.sourceOffset);
        this.#submit(0, false);
      }
    }
  }

  fill(fill: Fill<WasmMemory>): void {
    if (this.#isBlocked) {
      this.#backlog.push(() => this.fill(fill));
    } else if (fill.target.isOutside) {
      this.#start(fillOutside(fill));
    } else {
      this.#shop.writer.fill(fill, fill.pattern);
      this.#submit(0, false);
    }
  }

  launch(code: LoadedKernel, launch: Launch<WasmMemory>): void {
    if (this.#isBlocked) {
      this.#backlog.push(() => this.launch(code, launch));
    } else if (launch.views.some(isOutside)) {
      const run = (): Promise<void> => {
        this.#submitLaunch(code, launch);
        return new Promise((resolve) => this.#afterJobs(resolve));
      };
      this.#start(this.#shop.bridge.launch(launch, run));
    } else {
      this.#submitLaunch(code, launch);
    }
  }

  mark(reached: (outcome: Outcome) => void): void {
    if (this.#isBlocked) {
      this.#backlog.push(() => this.mark(reached));
      return;
    }
    const [lines, error, earliest] = [this.#lines, this.#error, this.#shop.lastTime];
    this.#lines = NO_LINES;
    this.#error = undefined;
    this.#markChannel((outcome) => {
      const time = Math.max(outcome.time, earliest, this.#lastTime);
      this.#lastTime = time;
      this.#shop.lastTime = Math.max(this.#shop.lastTime, time);
      const all = lines.length > 0 ? lines.concat(outcome.lines) : outcome.lines;
      reached({ time, lines: all, error: error ?? outcome.error });
    });
  }

  poll(awaited: boolean): void {
    // A loop that asks without ever yielding must still get somewhere.
    if (this.#paused && !awaited) this.#resume();
    else this.#channel.poll(awaited);
  }

  close(): void {
    this.#channel.close();
  }

  #submitLaunch(code: LoadedKernel, launch: Launch<WasmMemory>): void {
    const { writer, threads } = this.#shop;
    const { loops, distributes, statements } = code.cost;
    writer.launch(code, launch);
    const mayBeLong =
      loops ||
      (distributes &&
        launch.sweep === undefined &&
        launch.views.some(({ shape }) => elementCount(shape) * statements > LONG_WORK));
    this.#submit(code.scratchBytes, mayBeLong && writer.chunkCount < FEW_CALLS * threads);
  }

  #submit(scratchBytes: number, isLong: boolean): void {
    if (this.#error) return;
    this.#channel.submit(this.#shop.writer, scratchBytes, isLong);
    this.#hasJobs = true;
  }

  #markChannel(reached: (outcome: Outcome) => void): void {
    this.#hasJobs = false;
    this.#marks++;
    this.#channel.mark((outcome) => {
      this.#marks--;
      reached(outcome);
    });
  }

  #afterJobs(then: () => void): void {
    this.#markChannel(({ lines, error }) => {
      if (lines.length > 0) this.#lines = this.#lines.concat(lines);
      this.#error ??= error;
      then();
    });
  }

  #start(chore: Chore): void {
    if (this.#error) return;
    this.#isBlocked = true;
    if (this.#hasJobs || this.#marks > 0) this.#afterJobs(() => this.#carryOn(chore));
    else if (this.#advance(chore, false)) this.#isBlocked = false;
  }

  /** Whether the chore has ended. If not, `carryOn` will be called. */
  #advance(chore: Chore, mustProgress: boolean): boolean {
    const shop = this.#shop;
    try {
      for (let isFirst = mustProgress; !this.#error; isFirst = false) {
        if (shop.isOverdue && !isFirst) {
          this.#paused = chore;
          shop.soon(() => this.#paused === chore && this.#resume());
          return false;
        }
        const start = performance.now();
        const { done, value } = chore.next();
        shop.spend(performance.now() - start);
        if (done) break;
        if (!value) continue;
        value.catch((error) => (this.#error ??= error)).then(() => this.#carryOn(chore));
        return false;
      }
    } catch (error) {
      this.#error ??= error as Error;
    }
    return true;
  }

  #resume(): void {
    const chore = this.#paused as Chore;
    this.#paused = undefined;
    this.#carryOn(chore, true);
  }

  #carryOn(chore: Chore, mustProgress = false): void {
    if (!this.#advance(chore, mustProgress)) return;
    this.#isBlocked = false;
    while (!this.#isBlocked && this.#backlogHead < this.#backlog.length) {
      try {
        this.#backlog[this.#backlogHead++]();
      } catch (error) {
        this.#error ??= error as Error;
      }
    }
    if (this.#backlogHead * 2 >= this.#backlog.length) {
      this.#backlog = this.#backlog.slice(this.#backlogHead);
      this.#backlogHead = 0;
    }
  }
}
