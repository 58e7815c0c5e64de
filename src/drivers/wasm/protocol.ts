/**
 * What the JavaScript thread and the workers agree on.
 *
 * With shared memory, workers never return to their event loop: they find jobs, and the modules of kernels, in the
 * memory. Without it, the one worker owns the memory and takes requests. The tables below count 32-bit words, with a
 * cache line between those that different threads write.
 */
import { now, timeOrigin, wallTime } from "../../core/timers.ts";
import type { Runs } from "../../runtime/driver.ts";
import type { LinearMemory } from "./engine.ts";

/** At the start of the memory, after the line that lanes which are off read. */
export const TEAM = {
  /** Changes whenever workers should look for work again. */
  epoch: 16,
  /** 1 while some worker looks without sleeping, and so needs no waking. */
  spinner: 17,
  /** 1 if the next mark must be announced by a message. */
  doorbell: 32,
  /** 1 while the JavaScript thread sleeps on a stream's count of jobs that are done. */
  blocked: 33,
  pages: 48,
  firstStream: 49,
} as const;

export const STREAM = {
  next: 0,
  state: 1,
  submitted: 16,
  done: 32,
  /** The address of the first job that is not done. */
  cursor: 33,
  /** Since the last mark: the reports that were posted, and the words in them. */
  posted: 34,
  logged: 35,
  /** `OPEN` if helpers may join the current job, plus the number that are at it. */
  gate: 48,
  seats: 50,
  /** 1 from a fault or a cancel on. All jobs but marks are then skipped. */
  halted: 64,
  /** For each part of the current job, the chunks that have been taken of it, `PART_WORDS` apart. */
  taken: 80,
} as const;
export const [MOST_PARTS, PART_WORDS] = [16, 16];
export const STREAM_BYTES = 4 * (STREAM.taken + MOST_PARTS * PART_WORDS);
export const OPEN = 2 ** 30;

/** A stream's state. The worker that takes it from `READY` to `LED` runs its jobs until there are no more. */
export const IDLE = 0;
export const READY = 1;
export const LED = 2;

/** An envelope, followed by the 8-byte words of a `CommandWriter`. */
export const JOB = {
  /** The distance in bytes to the next job, which may wrap. */
  step: 0,
  /** The most threads that may work on it, each with its part of the scratch memory. With 0 it is only a step. */
  seats: 1,
  scratch: 2,
  /** 1 if it is worth waiting for optimised code. */
  isLong: 3,
  /** What the runtime calls this launch, should it fault. */
  launch: 4,
  kind: 6,
  /** A mark gets its time here, and the number of reports before it in `chunk`. */
  count: 8,
  chunk: 10,
  command: 12,
} as const;
export const ENVELOPE_BYTES = 24;

/** A kernel in memory: these two sizes, its data, and its module. */
export const CODE = { dataBytes: 0, moduleBytes: 1 } as const;
export const CODE_HEADER_BYTES = 16;

/** What one worker has to tell about one job. */
export interface JobReport {
  readonly launch: number;
  /** For `readLog`. */
  readonly log: ArrayBuffer;
  readonly dropped: number;
  /** The engine refused a kernel's module, or stopped it. */
  readonly failure?: { readonly kernel: number; readonly isTrap: boolean; readonly message: string };
}

/** The two clocks of the thread that owns the device, less `performance.now()`. */
export interface Origins {
  readonly precise: number;
  readonly wall: number;
}

const MOST_CLOCK_READINGS = 8;

export function clockOrigins(): Origins {
  for (let readings = 1; ; readings++) {
    const [before, wall, after] = [now(), wallTime(), now()];
    // A thread that was put aside between two clocks would take that for a difference between them.
    if (after - before <= 1 || readings === MOST_CLOCK_READINGS) {
      return { precise: timeOrigin(), wall: wall - after };
    }
  }
}

/** The device's side of a copy. The other side is dense. */
export type Region = Omit<Runs, "target">;

export type Request =
  | {
      readonly kind: "start";
      readonly bulk: Uint8Array;
      readonly origins: Origins;
      readonly spinMilliseconds: number;
      /** Absent if the worker is to make a memory of its own. */
      readonly shared?: { readonly memory: LinearMemory; readonly mailbox: SharedArrayBuffer };
    }
  | { readonly kind: "grow"; readonly pages: number }
  | { readonly kind: "zero"; readonly address: number; readonly bytes: number }
  | { readonly kind: "write"; readonly region: Region; readonly bytes: ArrayBuffer }
  | { readonly kind: "read"; readonly region: Region }
  /** The jobs are to be put after a stream's words at `address`, and followed by the scratch memory. */
  | {
      readonly kind: "run";
      readonly channel: number;
      readonly address: number;
      readonly jobs: ArrayBuffer;
      readonly scratch: number;
    }
  /** Ends the halt that a fault of that channel began. */
  | { readonly kind: "resume"; readonly channel: number };

export type Reply =
  | { readonly kind: "started" | "doorbell" }
  | { readonly kind: "lost"; readonly message: string }
  /** The answers to `read` and `run`, in order. */
  | { readonly kind: "read"; readonly bytes: ArrayBuffer }
  | { readonly kind: "ran"; readonly time: number; readonly reports: readonly JobReport[] };

export type Post<Message> = (message: Message, transfer?: ArrayBuffer[]) => void;

const pause = (Atomics as { pause?: () => void }).pause ?? ((): void => {});

/** Waits without sleeping, for a short time at most, until the word is `wanted` or, if not `equal`, is not. */
export function spin(words: Int32Array, at: number, wanted: number, equal: boolean, milliseconds: number): void {
  let deadline = 0;
  for (let turn = 1; (Atomics.load(words, at) === wanted) !== equal; turn++) {
    pause();
    if (turn % 32 !== 0) continue;
    const time = now();
    deadline ||= time + milliseconds;
    if (time >= deadline) return;
  }
}
