// A `GPUDevice`, with its errors as ours. WebGPU throws almost nothing: it makes invalid objects, and tells later.

import { DeviceError } from "../../core/errors.ts";
import { setTimeout } from "../../core/timers.ts";
import { type Abilities, abilitiesOf } from "./abilities.ts";

/** `GPUBufferUsage` and its kin are no globals in Node. */
export const USAGE = {
  MAP_READ: 0x1,
  COPY_SRC: 0x4,
  COPY_DST: 0x8,
  INDEX: 0x10,
  VERTEX: 0x20,
  UNIFORM: 0x40,
  STORAGE: 0x80,
  INDIRECT: 0x100,
  QUERY_RESOLVE: 0x200,
};
export const STORAGE_USAGE = USAGE.STORAGE | USAGE.COPY_SRC | USAGE.COPY_DST;
export const COMPUTE_STAGE = 0x4;
const MAP_MODE_READ = 0x1;

const FILTERS: readonly GPUErrorFilter[] = ["out-of-memory", "internal", "validation"];

/** A failed mapping may be heard of before the loss that caused it. */
const LOSS_GRACE_MILLISECONDS = 200;

export interface SessionOptions {
  /** The device was requested here, and not by the user. */
  readonly isOwn: boolean;
}

const sleep = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Session {
  readonly device: GPUDevice;
  readonly abilities: Abilities;
  loss: DeviceError | undefined;
  readonly #options: SessionOptions;
  readonly #buffers = new Set<GPUBuffer>();

  constructor(device: GPUDevice, options: SessionOptions) {
    this.device = device;
    this.abilities = abilitiesOf(device);
    this.#options = options;
    device.lost.then(({ reason, message }) => {
      this.loss = new DeviceError("device-lost", `The WebGPU device is lost (${message || reason}). Open a new one.`);
    });
  }

  /** It lasts until `destroy`, or until the session is closed. */
  createBuffer(size: number, usage: number): GPUBuffer {
    const buffer = this.device.createBuffer({ size, usage });
    this.#buffers.add(buffer);
    return buffer;
  }

  destroy(buffer: GPUBuffer): void {
    this.#buffers.delete(buffer);
    buffer.destroy();
  }

  /** Runs `work`, which must not yield, since error scopes are shared with whoever else uses the device. */
  watch<T>(what: string, work: () => T): { readonly result: T; readonly error: Promise<DeviceError | undefined> } {
    const { device } = this;
    const pop = (): Promise<(GPUError | null)[]> =>
      Promise.all(FILTERS.map(() => device.popErrorScope().catch(() => null)));
    for (const filter of FILTERS.toReversed()) device.pushErrorScope(filter);
    try {
      const result = work();
      return { result, error: pop().then((errors) => this.#errorFor(errors, what)) };
    } catch (error) {
      pop();
      throw error;
    }
  }

  /** Maps a buffer for reading, once the work that writes it has ended. To call that off by `unmap` can crash Dawn. */
  map(buffer: GPUBuffer): Promise<void> {
    return buffer.mapAsync(MAP_MODE_READ);
  }

  /** What a rejection of WebGPU's means. */
  async explain(cause: unknown, what: string): Promise<DeviceError> {
    if (!this.loss) await Promise.race([this.device.lost, sleep(LOSS_GRACE_MILLISECONDS)]);
    return this.loss ?? refusal(what, cause);
  }

  close(): void {
    for (const buffer of this.#buffers) this.destroy(buffer);
    if (this.#options.isOwn) this.device.destroy();
  }

  #errorFor([outOfMemory, ...others]: readonly (GPUError | null)[], what: string): DeviceError | undefined {
    if (outOfMemory) {
      const message = `The WebGPU device has no memory left to ${what}. Dispose of buffers, or work on smaller pieces.`;
      return new DeviceError("out-of-memory", message, { cause: outOfMemory });
    }
    const cause = others.find(Boolean);
    return cause ? refusal(what, cause) : undefined;
  }
}

function refusal(what: string, cause: unknown): DeviceError {
  const message = `WebGPU refused to ${what}: ${(cause as Error)?.message?.trim() || cause}`;
  return new DeviceError("driver-failed", message, { cause });
}
