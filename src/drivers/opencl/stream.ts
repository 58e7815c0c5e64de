import { FAULT_BUFFER_BYTES, LOG_BYTES, LOG_HEADER_BYTES } from "../../codegen/gpu/records.ts";
import { DeviceError } from "../../core/errors.ts";
import type { Copy, Fill, Launch, Outcome, Stream } from "../../runtime/driver.ts";
import { dispatchesOf } from "../gpu/arguments.ts";
import type { GpuCode } from "../gpu/kernels.ts";
import { FaultRecords, readLog, usedLogBytes } from "../gpu/reports.ts";
import { addressOf } from "../native/ffi.ts";
import { blockUntil, type Polled, type Poller } from "../native/poller.ts";
import { check, errorFor, type Handle, words } from "./bindings.ts";
import type { Allocator, OpenClMemory } from "./memory.ts";
import type { Session } from "./session.ts";
import { Transfers } from "./transfers.ts";

export interface LoadedKernel {
  readonly handle: Handle;
  readonly mostThreads: number | undefined;
}

export type OpenClCode = GpuCode<LoadedKernel>;

/** What the streams of one device share. */
export interface Parts {
  readonly session: Session;
  readonly allocator: Allocator;
  readonly poller: Poller;
  readonly mover: Handle;
}

/** The work between two marks. */
interface Interval {
  launches: number;
  readonly records: FaultRecords;
  /** The kernels that print, which must stay loaded until the log has been read. */
  readonly printers: Set<OpenClCode>;
  /** A refusal that is not one launch's. */
  error?: Error;
}

const newInterval = (): Interval => ({ launches: 0, records: new FaultRecords(), printers: new Set() });

interface Mark extends Interval {
  readonly reached: (outcome: Outcome) => void;
  /** What is being waited for. It is absent if the driver refused to record it. */
  event?: Handle;
  /** In milliseconds, once it is known. A mark that is not timed starts with 0. */
  time?: number;
  /** Copies of the report buffers, which are valid once the event is complete. */
  fault?: DataView;
  logHeader?: DataView;
  log?: DataView;
}

export class OpenClStream implements Stream<OpenClMemory, OpenClCode>, Polled {
  readonly #parts: Parts;
  readonly #queue: Handle;
  readonly #transfers: Transfers;
  readonly #marks: Mark[] = [];
  readonly #buffers: { fault?: Handle; log?: Handle } = {};
  /** Only its header tells how much of the log to fetch. Until it is fetched, later work waits here. */
  #heldBack: (() => void)[] | undefined;
  #open = newInterval();
  readonly #count = { set: 0, reported: 0 };

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#queue = parts.session.createQueue();
    this.#transfers = new Transfers(parts.session, parts.allocator, this.#queue, parts.mover);
  }

  copy(copy: Copy<OpenClMemory>): void {
    this.#submit(() => this.#transfers.copy(copy));
  }

  fill(fill: Fill<OpenClMemory>): void {
    this.#submit(() => this.#transfers.fill(fill));
  }

  launch(code: OpenClCode, launch: Launch<OpenClMemory>): void {
    this.#submit(() => {
      const index = this.#open.launches++;
      try {
        this.#launch(code, launch, index);
      } catch (error) {
        if (error instanceof DeviceError && error.code === "device-lost") this.#open.error = error;
        else this.#open.records.refuse(index, error);
      }
    });
  }

  mark(reached: (outcome: Outcome) => void, timed = true): void {
    this.#count.set++;
    this.#submit(() => this.#mark(reached, timed));
  }

  placeOfMark(): Mark | undefined {
    const isIssued = this.#count.set === this.#count.reported + this.#marks.length;
    return isIssued ? this.#marks.at(-1) : undefined;
  }

  waitFor(place: object): void {
    this.#submit(() => {
      const { event } = place as Mark;
      if (event === undefined) return;
      check(this.#parts.session.cl.barrier(this.#queue, 1, words(event), null), "order two queues");
    });
  }

  poll(awaited: boolean): void {
    this.#parts.poller.poll(this, awaited);
  }

  finish(): void {
    const { set } = this.#count;
    blockUntil(
      () => this.#count.reported >= set,
      () => this.advance(),
    );
  }

  close(): void {
    const { cl } = this.#parts.session;
    for (const buffer of Object.values(this.#buffers)) cl.releaseBuffer(buffer);
    cl.releaseQueue(this.#queue);
  }

  advance(): boolean {
    const { session, poller } = this.#parts;
    let hasAdvanced = false;
    for (let mark = this.#marks[0]; mark; mark = this.#marks[0]) {
      const { event } = mark;
      const status = event === undefined ? undefined : session.statusOf(event);
      if (status !== undefined && status > 0) break;
      hasAdvanced = true;
      mark.event = undefined;
      let outcome: Outcome | undefined;
      try {
        if (status === undefined) throw mark.error;
        if (status < 0) throw errorFor(status, "finish its work", true);
        mark.time ??= session.timeOf(event!);
        outcome = this.#outcomeOf(mark);
      } catch (error) {
        outcome = { time: 0, lines: [], error: error as Error };
      }
      if (event !== undefined) session.cl.releaseEvent(event);
      if (!outcome) continue;
      this.#marks.shift();
      if (mark.logHeader) this.#resume();
      if (this.#marks.length === 0) poller.forget(this);
      this.#count.reported++;
      mark.reached(outcome);
    }
    return hasAdvanced;
  }

  #submit(work: () => void): void {
    if (this.#heldBack) this.#heldBack.push(work);
    else work();
  }

  #resume(): void {
    const waiting = this.#heldBack ?? [];
    this.#heldBack = undefined;
    for (const work of waiting) {
      try {
        this.#submit(work);
      } catch (error) {
        this.#open.error ??= error as Error;
      }
    }
  }

  #launch(code: OpenClCode, launch: Launch<OpenClMemory>, index: number): void {
    const { session, allocator } = this.#parts;
    const { kernel, layout, loaded } = code;
    const views = launch.views.map((view) => ({ ...view, byteOffset: view.memory.start + view.byteOffset }));
    const dispatches = dispatchesOf(
      code,
      { ...launch, views },
      {
        kernelId: code.id,
        mostThreads: loaded.mostThreads,
        fault: kernel.faultBytes > 0 ? this.#use("fault", FAULT_BUFFER_BYTES) : 0n,
        faultOffset: this.#open.records.add(index, code) / 4,
        log: kernel.prints ? this.#use("log", LOG_BYTES) : 0n,
        pointerOf: ({ memory }) => BigInt(allocator.bufferOn(this.#queue, memory)),
      },
    );
    if (kernel.prints) this.#open.printers.add(code);
    for (const { blocks, threads, arguments: bytes } of dispatches) {
      const values = layout.offsets.map((offset, n) => bytes.subarray(offset, offset + layout.sizes[n]));
      session.launch(this.#queue, loaded.handle, values, blocks, threads, `launch kernel ${launch.program.name}`);
    }
  }

  #use(which: "fault" | "log", bytes: number): bigint {
    if (this.#buffers[which] === undefined) {
      const { session } = this.#parts;
      const buffer = session.createBuffer(bytes);
      session.zero(this.#queue, buffer, bytes);
      this.#buffers[which] = buffer;
    }
    return BigInt(this.#buffers[which]);
  }

  #fetch(which: "fault" | "log", bytes: number, clears: boolean): DataView {
    const { session } = this.#parts;
    const [buffer, copy] = [this.#buffers[which]!, new ArrayBuffer(bytes)];
    const address = addressOf(session.library.koffi, copy);
    check(session.cl.read(this.#queue, buffer, 0, 0, bytes, address, 0, null, null), "fetch what kernels reported");
    if (clears) session.zero(this.#queue, buffer, bytes);
    return new DataView(copy);
  }

  #mark(reached: Mark["reached"], timed: boolean): void {
    const mark: Mark = { ...this.#open, reached, time: timed ? undefined : 0 };
    this.#open = newInterval();
    try {
      if (mark.records.bytes > 0) mark.fault = this.#fetch("fault", mark.records.bytes, true);
      if (mark.printers.size > 0) mark.logHeader = this.#fetch("log", LOG_HEADER_BYTES, false);
      mark.event = this.#parts.session.record(this.#queue);
    } catch (error) {
      mark.error ??= error as Error;
    }
    if (mark.logHeader) this.#heldBack = [];
    this.#marks.push(mark);
    this.#parts.poller.watch(this);
  }

  /** Nothing if the mark has one more event to wait for. */
  #outcomeOf(mark: Mark): Outcome | undefined {
    const logBytes = mark.logHeader && !mark.log ? usedLogBytes(mark.logHeader) : 0;
    if (logBytes > 0) {
      mark.log = this.#fetch("log", logBytes, true);
      mark.event = this.#parts.session.record(this.#queue);
      return undefined;
    }
    const lines = mark.log ? readLog(mark.log) : [];
    return { time: mark.time!, lines, faults: mark.records.read(mark.fault), error: mark.error };
  }
}
