import { FAULT_BYTES, LOG_BYTES, LOG_HEADER_BYTES } from "../../codegen/gpu-c/abi.ts";
import type { Copy, Fill, Launch, LaunchView, Outcome, Stream } from "../../runtime/driver.ts";
import { dispatchesOf } from "../gpu/arguments.ts";
import { readFault, readLog, usedLogBytes } from "../gpu/reports.ts";
import type { GpuCode } from "../gpu/variants.ts";
import type { Poller } from "../native/poller.ts";
import type { Block } from "./block-pool.ts";
import type { Gpu } from "./gpu.ts";
import { Lane, type Work } from "./lane.ts";
import type { Allocator, GpuMemory } from "./memory.ts";
import type { Module, Modules } from "./modules.ts";
import type { StridedCopy } from "./strided-copy.ts";
import { Transfers } from "./transfers.ts";

export type Code = GpuCode<Module>;

/** What the streams of one device share. */
export interface Parts {
  readonly gpu: Gpu;
  readonly allocator: Allocator;
  readonly modules: Modules;
  readonly stridedCopy: StridedCopy;
  readonly poller: Poller;
}

/** One of the two buffers that kernels report through. It is allocated for the first kernel that has it. */
interface ReportBuffer {
  readonly bytes: number;
  block?: Block;
  /** Since the last mark. */
  isUsed: boolean;
}

export const addressOfView = ({ memory, byteOffset }: LaunchView<GpuMemory>): number => memory.address + byteOffset;
const pointerOf = (view: LaunchView<GpuMemory>): bigint => BigInt(addressOfView(view));

export class GpuStream implements Stream<GpuMemory, Code> {
  readonly #parts: Parts;
  readonly #lane: Lane;
  readonly #transfers: Transfers;
  readonly #fault: ReportBuffer = { bytes: FAULT_BYTES, isUsed: false };
  readonly #log: ReportBuffer = { bytes: LOG_BYTES, isUsed: false };

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#lane = new Lane(parts.gpu, parts.allocator, parts.poller);
    this.#transfers = new Transfers(this.#lane, parts.stridedCopy);
  }

  copy(copy: Copy<GpuMemory>): void {
    this.#lane.push(this.#transfers.copy(copy));
  }

  fill(fill: Fill<GpuMemory>): void {
    this.#lane.push(this.#transfers.fill(fill));
  }

  launch(code: Code, launch: Launch<GpuMemory>): void {
    this.#lane.push(this.#launch(code, launch));
  }

  mark(reached: (outcome: Outcome) => void): void {
    this.#lane.push(this.#mark(reached));
  }

  poll(awaited: boolean): void {
    this.#parts.poller.poll(this.#lane, awaited);
  }

  close(): void {
    this.#lane.close();
    for (const { block } of [this.#fault, this.#log]) if (block) this.#parts.allocator.pool.give(block);
  }

  *#launch(code: Code, launch: Launch<GpuMemory>): Work {
    const [lane, { modules, allocator }] = [this.#lane, this.#parts];
    for (const { memory } of launch.views) lane.use(memory.block);
    const fault = code.kernel.mayFault ? this.#use(this.#fault) : 0n;
    const log = code.kernel.prints ? this.#use(this.#log) : 0n;
    for (const dispatch of dispatchesOf(code, launch, { kernelId: code.id, fault, log, pointerOf })) {
      if (lane.isFull) yield* lane.room();
      // The driver allocates the threads' local arrays at the launch.
      allocator.pool.withRoom(() => {
        const status = modules.launch(code.loaded, dispatch, dispatch.arguments, lane.handle);
        lane.issued(status, `launch kernel ${code.loaded.name}`);
      });
    }
  }

  *#mark(reached: (outcome: Outcome) => void): Work {
    const [lane, { gpu }] = [this.#lane, this.#parts];
    const outcome: { time: number; lines: string[]; fault?: Error } = { time: 0, lines: [] };
    const finish = (): void => {
      const { time, lines, fault } = outcome;
      const lateError = lane.takeLateError();
      const error = gpu.lost ?? fault ?? lateError ?? refusal;
      lane.tell(() => reached({ time, lines, error }));
    };
    let refusal = lane.takeError();
    const hasReports = this.#fault.isUsed || this.#log.isUsed;
    // Before the reports are fetched, so that the time is that of the user's work alone.
    lane.checkpoint((event) => {
      if (event !== undefined) outcome.time = gpu.timeOf(event);
      if (!hasReports) finish();
    });
    if (!hasReports) return;
    let fault: DataView | undefined;
    try {
      if (this.#log.isUsed) outcome.lines = yield* this.#takeLines();
      if (this.#fault.isUsed) {
        fault = this.#fetch(this.#fault, FAULT_BYTES);
        this.#clear(this.#fault, FAULT_BYTES);
      }
    } catch (error) {
      refusal ??= error as Error;
    }
    lane.checkpoint(() => {
      if (fault && !gpu.lost) outcome.fault = readFault(fault);
      finish();
    });
  }

  /** Only its header tells how much of the log to fetch, so later work waits for two round trips. */
  *#takeLines(): Work<string[]> {
    const used = yield* this.#read(LOG_HEADER_BYTES, usedLogBytes);
    const lines = used ? yield* this.#read(used, readLog) : undefined;
    this.#clear(this.#log, used || LOG_HEADER_BYTES);
    return lines ?? [];
  }

  *#read<T>(bytes: number, decode: (contents: DataView) => T): Work<T | undefined> {
    const contents = this.#fetch(this.#log, bytes);
    let decoded: T | undefined;
    this.#lane.checkpoint(() => {
      if (!this.#parts.gpu.lost) decoded = decode(contents);
    });
    yield* this.#lane.drain();
    return decoded;
  }

  #use(buffer: ReportBuffer): bigint {
    if (!buffer.block) {
      buffer.block = this.#parts.allocator.pool.take("device", buffer.bytes);
      this.#lane.use(buffer.block);
      this.#clear(buffer, buffer.bytes);
    }
    buffer.isUsed = true;
    return BigInt(buffer.block.address);
  }

  /** What it gives is valid at the next checkpoint, and only then. */
  #fetch({ block }: ReportBuffer, bytes: number): DataView {
    const lane = this.#lane;
    const staged = lane.scratch("pinned", bytes);
    lane.issued(lane.gpu.calls.copy(staged.address, block!.address, bytes, lane.handle), "fetch what kernels reported");
    return new DataView(lane.bufferOf(staged), 0, bytes);
  }

  #clear(buffer: ReportBuffer, bytes: number): void {
    const lane = this.#lane;
    lane.issued(lane.gpu.calls.setBytes(buffer.block!.address, 0, bytes, lane.handle), "clear what kernels reported");
    buffer.isUsed = false;
  }
}
