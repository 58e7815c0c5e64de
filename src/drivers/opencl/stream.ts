import { FAULT_BYTES, LOG_BYTES, LOG_HEADER_BYTES } from "../../codegen/gpu-c/abi.ts";
import type { Copy, Fill, Launch, Outcome, Stream } from "../../runtime/driver.ts";
import { dispatchesOf } from "../gpu/arguments.ts";
import { readFault, readLog, usedLogBytes } from "../gpu/reports.ts";
import type { GpuCode } from "../gpu/variants.ts";
import { addressOf } from "../native/ffi.ts";
import type { Polled, Poller } from "../native/poller.ts";
import { check, errorFor, type Handle } from "./bindings.ts";
import type { Allocator, OpenClMemory } from "./memory.ts";
import type { Session } from "./session.ts";
import { Transfers } from "./transfers.ts";

export type OpenClCode = GpuCode<Handle>;

/** What the streams of one device share. */
export interface Parts {
  readonly session: Session;
  readonly allocator: Allocator;
  readonly poller: Poller;
  readonly mover: Handle;
}

interface Mark {
  readonly reached: (outcome: Outcome) => void;
  /** Kernels must stay loaded until their reports have been read. */
  readonly launched: ReadonlySet<OpenClCode>;
  /** What is being waited for. It is absent if the driver refused to record it. */
  event?: Handle;
  time?: number;
  /** A refusal of the work before the mark. */
  error?: Error;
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
  /** Since the last mark. */
  readonly #isUsed = { fault: false, log: false };
  /** Only its header tells how much of the log to fetch. Until it is fetched, later work waits here. */
  #heldBack: (() => void)[] | undefined;
  #lateError: Error | undefined;
  #launched = new Set<OpenClCode>();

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
    this.#submit(() => this.#launch(code, launch));
  }

  mark(reached: (outcome: Outcome) => void): void {
    this.#submit(() => this.#mark(reached));
  }

  poll(awaited: boolean): void {
    this.#parts.poller.poll(this, awaited);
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
        this.#lateError ??= error as Error;
      }
    }
  }

  #launch(code: OpenClCode, launch: Launch<OpenClMemory>): void {
    const { session, allocator } = this.#parts;
    const { kernel, layout, loaded } = code;
    const views = launch.views.map((view) => ({ ...view, byteOffset: view.memory.start + view.byteOffset }));
    const dispatches = dispatchesOf(
      code,
      { ...launch, views },
      {
        kernelId: code.id,
        fault: kernel.mayFault ? this.#use("fault", FAULT_BYTES) : 0n,
        log: kernel.prints ? this.#use("log", LOG_BYTES) : 0n,
        pointerOf: ({ memory }) => BigInt(allocator.bufferOn(this.#queue, memory)),
      },
    );
    for (const { blocks, threads, arguments: bytes } of dispatches) {
      const values = layout.offsets.map((offset, n) => bytes.subarray(offset, offset + layout.sizes[n]));
      session.launch(this.#queue, loaded, values, blocks, threads, `launch kernel ${launch.program.name}`);
    }
    this.#launched.add(code);
  }

  #use(which: "fault" | "log", bytes: number): bigint {
    if (this.#buffers[which] === undefined) {
      const { session } = this.#parts;
      const buffer = session.createBuffer(bytes);
      session.zero(this.#queue, buffer, bytes);
      this.#buffers[which] = buffer;
    }
    this.#isUsed[which] = true;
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

  #mark(reached: Mark["reached"]): void {
    const mark: Mark = { reached, error: this.#lateError, launched: this.#launched };
    this.#lateError = undefined;
    this.#launched = new Set();
    try {
      if (this.#isUsed.fault) mark.fault = this.#fetch("fault", FAULT_BYTES, true);
      if (this.#isUsed.log) mark.logHeader = this.#fetch("log", LOG_HEADER_BYTES, false);
      mark.event = this.#parts.session.record(this.#queue);
    } catch (error) {
      mark.error ??= error as Error;
    }
    this.#isUsed.fault = this.#isUsed.log = false;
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
    const error = (mark.fault && readFault(mark.fault)) ?? mark.error;
    return { time: mark.time!, lines: mark.log ? readLog(mark.log) : [], error };
  }
}
