import { FAULT_BUFFER_BYTES, LOG_BYTES, LOG_HEADER_BYTES } from "../../codegen/gpu/records.ts";
import type { Copy, Fill, Launch, LaunchView, Outcome, Stream } from "../../runtime/driver.ts";
import { dispatchesOf } from "../gpu/arguments.ts";
import type { GpuCode } from "../gpu/kernels.ts";
import { FaultRecords, readLog, usedLogBytes } from "../gpu/reports.ts";
import type { Poller } from "../native/poller.ts";
import type { Block } from "./block-pool.ts";
import type { CopyKernels } from "./copy-kernels.ts";
import type { Gpu } from "./gpu.ts";
import type { Allocator, GpuMemory } from "./memory.ts";
import type { Module, Modules } from "./modules.ts";
import { type Checkpoint, NativeStream, type Work } from "./native-stream.ts";
import { Transfers } from "./transfers.ts";

export type Code = GpuCode<Module>;

/** What the streams of one device share. */
export interface Parts {
  readonly gpu: Gpu;
  readonly allocator: Allocator;
  readonly modules: Modules;
  readonly copyKernels: CopyKernels;
  readonly poller: Poller;
}

/** One of the two buffers that kernels report through. It is allocated for the first kernel that has it. */
interface ReportBuffer {
  readonly bytes: number;
  block?: Block;
}

/** Of the device's memory, what large local arrays may take. A grid that would need more runs in slices. */
const SHARE_FOR_LOCALS = 1 / 32;

export const addressOfView = ({ memory, byteOffset }: LaunchView<GpuMemory>): number => memory.address + byteOffset;
const pointerOf = (view: LaunchView<GpuMemory>): bigint => BigInt(addressOfView(view));

export class GpuStream implements Stream<GpuMemory, Code> {
  readonly #parts: Parts;
  readonly #native: NativeStream;
  readonly #transfers: Transfers;
  readonly #fault: ReportBuffer = { bytes: FAULT_BUFFER_BYTES };
  readonly #log: ReportBuffer = { bytes: LOG_BYTES };
  /** Of the work that the stream has issued since the last mark. */
  #open = { launches: 0, records: new FaultRecords(), prints: false };
  readonly #marks = { set: 0, reported: 0 };
  #placeOfMark: Checkpoint | undefined;

  constructor(parts: Parts, foreign?: number) {
    this.#parts = parts;
    this.#native = new NativeStream(parts.gpu, parts.allocator, parts.poller, foreign);
    this.#transfers = new Transfers(this.#native, parts.copyKernels);
  }

  get native(): bigint {
    return BigInt(this.#native.handle);
  }

  copy(copy: Copy<GpuMemory>): void {
    this.#native.push(this.#transfers.copy(copy));
  }

  fill(fill: Fill<GpuMemory>): void {
    this.#native.push(this.#transfers.fill(fill));
  }

  launch(code: Code, launch: Launch<GpuMemory>): void {
    this.#native.push(this.#launch(code, launch));
  }

  mark(reached: (outcome: Outcome) => void, timed = true): void {
    this.#marks.set++;
    this.#placeOfMark = undefined;
    this.#native.push(this.#mark(reached, timed));
  }

  placeOfMark(): Checkpoint | undefined {
    return this.#transfers.isDownloading ? undefined : this.#placeOfMark;
  }

  waitFor(place: object): void {
    this.#native.push(this.#native.waitFor(place as Checkpoint));
  }

  poll(awaited: boolean): void {
    this.#parts.poller.poll(this.#native, awaited);
  }

  finish(): void {
    const { set } = this.#marks;
    this.#native.blockUntil(() => this.#marks.reported >= set);
  }

  close(): void {
    this.#native.close();
    for (const { block } of [this.#fault, this.#log]) if (block) this.#parts.allocator.pool.give(block);
  }

  *#launch(code: Code, launch: Launch<GpuMemory>): Work {
    const [native, { modules, allocator }] = [this.#native, this.#parts];
    const { faultBytes, prints } = code.kernel;
    const open = this.#open;
    const index = open.launches++;
    let scratch: Block | undefined;
    const allocate = (bytes: number): bigint => {
      scratch = allocator.pool.take("device", bytes);
      native.use(scratch);
      return BigInt(scratch.address);
    };
    const locals = { mostBytes: native.gpu.card.info.memoryBytes * SHARE_FOR_LOCALS, allocate };
    try {
      for (const { memory } of launch.views) native.use(memory.block);
      const fault = faultBytes > 0 ? this.#addressOf(this.#fault) + BigInt(open.records.add(index, code)) : 0n;
      const log = prints ? this.#addressOf(this.#log) : 0n;
      open.prints ||= prints;
      const bindings = { kernelId: code.id, fault, faultOffset: 0, log, locals, pointerOf };
      for (const dispatch of dispatchesOf(code, launch, bindings)) {
        if (native.isFull) yield* native.room();
        // The driver allocates the threads' stacks at the launch.
        allocator.pool.withRoom(() => {
          const status = modules.launch(code.loaded, dispatch, dispatch.arguments, native.handle);
          native.issued(status, `launch kernel ${code.loaded.name}`);
        });
      }
    } catch (error) {
      open.records.refuse(index, error);
    }
    if (scratch) native.giveBackLater(scratch);
  }

  *#mark(reached: (outcome: Outcome) => void, timed: boolean): Work {
    const [native, { gpu }] = [this.#native, this.#parts];
    const { records, prints } = this.#open;
    this.#open = { launches: 0, records: new FaultRecords(), prints: false };
    let [time, lines, refusal]: [number, string[], Error | undefined] = [0, [], native.takeError()];
    let fetched: DataView | undefined;
    const report = (): void => {
      const lateError = native.takeLateError();
      const faults = gpu.lost ? [] : records.read(fetched);
      const outcome = { time, lines, faults, error: gpu.lost ?? lateError ?? refusal };
      native.tell(() => {
        this.#marks.reported++;
        reached(outcome);
      });
    };
    const hasReports = records.bytes > 0 || prints;
    if (timed) {
      // Before the reports are fetched, so that the time is that of the user's work alone.
      this.#placeOfMark = native.checkpoint((event) => {
        if (event !== undefined) time = gpu.timeOf(event);
        if (!hasReports) report();
      }, true);
      if (!hasReports) return;
    }
    try {
      try {
        if (prints) lines = yield* this.#takeLines();
        if (records.bytes > 0) fetched = this.#fetch(this.#fault, records.bytes);
      } finally {
        // Or later launches would be blamed for these faults.
        if (records.bytes > 0) this.#clear(this.#fault, records.bytes);
      }
    } catch (error) {
      refusal ??= error as Error;
    }
    native.checkpoint(report);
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
    this.#native.checkpoint(() => {
      if (!this.#parts.gpu.lost) decoded = decode(contents);
    });
    yield* this.#native.drain();
    return decoded;
  }

  #addressOf(buffer: ReportBuffer): bigint {
    if (!buffer.block) {
      buffer.block = this.#parts.allocator.pool.take("device", buffer.bytes);
      this.#native.use(buffer.block);
      this.#clear(buffer, buffer.bytes);
    }
    return BigInt(buffer.block.address);
  }

  /** What it gives is valid at the next checkpoint, and only then. */
  #fetch({ block }: ReportBuffer, bytes: number): DataView {
    const native = this.#native;
    const staged = native.scratch("pinned", bytes);
    native.issued(
      native.gpu.calls.copy(staged.address, block!.address, bytes, native.handle),
      "fetch what kernels reported",
    );
    return new DataView(native.bufferOf(staged), 0, bytes);
  }

  #clear(buffer: ReportBuffer, bytes: number): void {
    const native = this.#native;
    native.issued(
      native.gpu.calls.setBytes(buffer.block!.address, 0, bytes, native.handle),
      "clear what kernels reported",
    );
  }
}
