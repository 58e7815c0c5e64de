import { DeviceError, UsageError } from "../core/errors.ts";
import { removeFrom } from "../core/lists.ts";
import type { MemoryKind } from "./api.ts";
import type { Context, Resources } from "./context.ts";
import type { Driver, HostBytes, Memory } from "./driver.ts";
import { checkAttached, checkFixedLength } from "./typed-arrays.ts";

/** Who made the memory: a device, as one of its kinds; the user's JavaScript; ours; or another library. */
type Origin = MemoryKind | "host" | "private" | "wrapped";

const forgotten = new FinalizationRegistry<{ resources: Resources; memory: Memory; bytes: number }>(
  ({ resources, memory, bytes }) => resources.free(memory, bytes),
);

/**
 * V8 keeps whatever has been registered until its next full collection, by which a loop of short-lived buffers would
 * grow the heap by tens of megabytes. So small ones are registered only if they outlive the turn, or many others.
 */
const unregistered: Storage[] = [];
const MOST_UNREGISTERED = 64;
const SMALL_BYTES = 2 ** 20;
let isRegistrationDue = false;

function registerAll(): void {
  for (const storage of unregistered.splice(0)) {
    const { context, bytes } = storage;
    forgotten.register(storage, { resources: context!.resources, memory: storage.memoryOn(context!)!, bytes }, storage);
  }
}

function freeWhenForgotten(storage: Storage): void {
  unregistered.push(storage);
  if (storage.bytes > SMALL_BYTES || unregistered.length > MOST_UNREGISTERED) {
    registerAll();
  } else if (!isRegistrationDue) {
    isRegistrationDue = true;
    Promise.resolve().then(() => {
      isRegistrationDue = false;
      registerAll();
    });
  }
}

const hostStorages = new WeakMap<ArrayBufferLike, Storage>();
/** A buffer that JavaScript has seen keeps the memory behind it alive. */
const keptAlive = new WeakMap<object, Storage>();

/** The memory behind views, and its lifetime. */
export class Storage {
  /** The device that holds it, unless it is a host array's. */
  readonly context: Context | undefined;
  readonly origin: Origin;
  readonly bytes: number;
  /** Those of its bytes that hold elements, which leaves out the padding of rows. */
  elementBytes: number;
  /** Itself, unless it is a host array from a buffer's `hostArray`. */
  owner: Storage = this;
  /** The queued tasks that write it, if it is its own owner. */
  writers = 0;
  /** All the tasks that have ever been enqueued to write it, likewise. */
  changes = 0;
  /** What is copied into it will not be read soon. */
  isCold = false;
  /** It takes the memory over, in place of the driver's freeing it. Only for memory that is collected. */
  heir: ((memory: Memory) => void) | undefined;
  #memory: Memory | undefined;
  #loan: { readonly driver: Driver; readonly memory: Memory } | undefined;
  #tasks = 0;
  #disposed = false;
  #exposed: boolean;
  #isTemporary = false;
  #isPinned = false;

  constructor(context: Context | undefined, origin: Origin, memory: Memory, bytes: number) {
    this.context = context;
    this.origin = origin;
    this.bytes = this.elementBytes = bytes;
    this.#memory = memory;
    this.#exposed = origin === "host";
    // Registering collected memory would keep it until the event loop turns, which a long loop never lets it do.
    if (!context || origin === "wrapped" || memory.collected) return;
    context.resources.allocatedBytes += bytes;
    freeWhenForgotten(this);
  }

  /** Memory of the library's own, which is freed when the last task that holds it has ended. */
  static onDevice(context: Context, bytes: number, contents?: HostBytes): Storage {
    const storage = new Storage(context, "device", context.driver.allocate(bytes, "device", contents), bytes);
    storage.#isTemporary = true;
    return storage;
  }

  /** Host memory that no user has seen: so many zeros, or this buffer. */
  static onHost(contents: number | ArrayBuffer): Storage {
    try {
      const buffer = typeof contents === "number" ? new ArrayBuffer(contents) : contents;
      return new Storage(undefined, "private", { host: { buffer, byteOffset: 0 } }, buffer.byteLength);
    } catch (cause) {
      throw new DeviceError("out-of-memory", `The host has no room for ${contents} bytes. Use smaller views.`, {
        cause,
      });
    }
  }

  /** The one storage of a host array's whole buffer. */
  static ofHost(buffer: ArrayBufferLike): Storage {
    checkAttached(buffer);
    let storage = hostStorages.get(buffer);
    if (!storage) {
      checkFixedLength(buffer);
      storage = new Storage(undefined, "host", { host: { buffer, byteOffset: 0 } }, buffer.byteLength);
      storage.owner = keptAlive.get(buffer) ?? storage;
      hostStorages.set(buffer, storage);
    }
    return storage;
  }

  /** The one storage of a `GPUBuffer`, so that two views of it are seen to overlap. */
  static ofGpuBuffer(context: Context, buffer: unknown): Storage {
    const known = keptAlive.get(buffer as object);
    if (known?.context === context) return known;
    if (!context.driver.wrapGpuBuffer) {
      throw new UsageError(
        "bad-pointer",
        `The ${context.device.backend} device cannot use a GPUBuffer. Open webgpu, with the option gpuDevice.`,
      );
    }
    const { memory, bytes } = context.driver.wrapGpuBuffer(buffer);
    const storage = new Storage(context, "wrapped", memory, bytes);
    keptAlive.set(buffer as object, storage);
    return storage;
  }

  get host(): HostBytes | undefined {
    return this.#memory?.host;
  }

  /** The user's JavaScript reaches it. */
  get isExposed(): boolean {
    return this.#exposed;
  }

  /** Its memory is the garbage collector's to free. */
  get isCollected(): boolean {
    return this.#memory?.collected === true;
  }

  get isDisposed(): boolean {
    return this.#disposed;
  }

  /** Only one task holds it, whose end may thus let it be freed. */
  get isUsedOnce(): boolean {
    return this.#tasks === 1;
  }

  /** No task that names it is waiting or running. */
  get isIdle(): boolean {
    return this.#tasks === 0;
  }

  checkUsable(): void {
    if (this.#disposed) {
      throw new UsageError("disposed", "The view's buffer has been disposed. Dispose of a buffer after its last use.");
    }
    this.context?.checkOpen();
    this.checkAttached();
  }

  checkAttached(): void {
    if (this.#exposed) checkAttached(this.host!.buffer);
  }

  /** Whether that driver may work on a host array's buffer while JavaScript runs, which it sees to if it can. */
  lend(driver: Driver | undefined): boolean {
    if (!driver?.pin) return true;
    this.#isPinned ||= driver.pin(this.host!.buffer);
    return this.#isPinned;
  }

  /** The memory as an operand of copies on that device, if it can be one. */
  memoryOn({ driver, hasHostMemory }: Context): Memory | undefined {
    if (driver === this.context?.driver) return this.#memory;
    if (driver === this.#loan?.driver) return this.#loan.memory;
    let memory: Memory;
    if (this.host) {
      memory = driver.borrow(this.host.buffer);
    } else {
      const pointer = hasHostMemory && this.context?.hasHostMemory ? this.pointerOn(this.context) : undefined;
      if (pointer === undefined) return undefined;
      memory = driver.wrap(pointer, this.bytes);
    }
    this.#loan = { driver, memory };
    return memory;
  }

  /** Where this storage starts in `memoryOn(context)`. */
  startOn(context: Context): number {
    return context === this.context ? 0 : (this.host?.byteOffset ?? 0);
  }

  /** The address that kernels of that device would use, if they reach the memory. */
  pointerOn(context: Context): bigint | undefined {
    const memory = this.memoryOn(context);
    const pointer = memory && context.driver.pointerOf(memory);
    return pointer === undefined ? undefined : pointer + BigInt(this.startOn(context));
  }

  /** Hands the memory to JavaScript, after which only the garbage collector may free it. */
  expose(): HostBytes | undefined {
    if (this.host && !this.#exposed) {
      this.#exposed = true;
      keptAlive.set(this.host.buffer, this);
      this.lend(this.context?.driver);
    }
    return this.host;
  }

  exposeGpuBuffer(): object | undefined {
    const buffer = this.#memory?.gpuBuffer;
    if (buffer) keptAlive.set(buffer, this);
    return buffer;
  }

  /** A task that names the memory has been enqueued. */
  retain(): void {
    if (this.#tasks++ === 0) this.context?.hold();
  }

  release(): void {
    if (--this.#tasks > 0) return;
    if (this.#disposed || this.#isTemporary) this.#free();
    this.context?.letGo();
  }

  dispose(): void {
    if (this.#disposed) return;
    this.#disposed = true;
    if (this.#tasks === 0) this.#free();
  }

  #free(): void {
    if (this.#exposed) return;
    const memory = this.#memory!;
    this.#memory = this.#loan = undefined;
    if (!memory.collected && !removeFrom(unregistered, this)) forgotten.unregister(this);
    if (this.heir) this.heir(memory);
    else this.context!.resources.free(memory, this.bytes);
  }
}
