// The workers of a device on shared memory, as the JavaScript thread sees them.

import { MOST_PAGES, PAGE_BYTES } from "../../codegen/wasm/abi.ts";
import { DeviceError } from "../../core/errors.ts";
import { clearInterval, now, setInterval } from "../../core/timers.ts";
import type { HostBytes } from "../../runtime/driver.ts";
import { copyBytes } from "../../runtime/host-transfers.ts";
import { Watcher } from "../processor/watcher.ts";
import { Arena } from "./arena.ts";
import { type Bulk, engine, instantiate, type LinearMemory } from "./engine.ts";
import { type Channel, deviceLost, type Machine, spinMilliseconds, startRequest } from "./machine.ts";
import { type Letter, Mailbox } from "./mailbox.ts";
import { IDLE, READY, type Reply, STREAM, STREAM_BYTES, spin, TEAM } from "./protocol.ts";
import { type ChannelOwner, SharedChannel } from "./shared-channel.ts";
import type { Thread, Threads } from "./threads.ts";
import { Space } from "./worker/space.ts";
import { Teammate } from "./worker/teammate.ts";

/** A stream that no worker has taken up between two such checks gets another worker. */
const STALL_MILLISECONDS = 10;
/** Beyond the threads of one kernel: the workers that other streams get at once, and those that stalls may add. */
const EAGER_EXTRA_WORKERS = 2;
const MOST_EXTRA_WORKERS = 16;
/** A blocked thread looks up this often, as a worker may be waiting for room in its mailbox. */
const SLEEP_MILLISECONDS = 1;

/** A page's own thread may not. */
function maySleep(): boolean {
  try {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 1, 0);
    return true;
  } catch {
    return false;
  }
}

function sharedMemory(): LinearMemory {
  try {
    return new engine.Memory({ initial: 1, maximum: MOST_PAGES, shared: true });
  } catch (cause) {
    throw new DeviceError(
      "out-of-memory",
      "The wasm device cannot reserve addresses for its memory. Close other devices, or lift any limit on virtual " +
        `memory (ulimit -v).\n${cause}`,
      { cause },
    );
  }
}

export class Team implements Machine, ChannelOwner {
  readonly arena = new Arena((pages) => this.#growTo(pages));
  readonly canBlock = true;
  readonly maySleep = maySleep();
  readonly watcher = new Watcher({ arm: () => this.#arm(), listen: () => this.#listen(), rest: () => this.#rest() });
  readonly threads: number;
  readonly spinMilliseconds: number;
  words!: Int32Array;
  data!: DataView;
  lost: DeviceError | undefined;
  readonly #platform: Threads;
  readonly #memory = sharedMemory();
  readonly #bulk: Bulk;
  readonly #workers: Thread[] = [];
  readonly #mailboxes: Mailbox[] = [];
  /** This thread, when it blocks. A worker that is still starting may need its event loop, and is never waited for. */
  #self: Teammate | undefined;
  #mostWorkers: number;
  #starting = 0;
  #failedStarts = 0;
  /** By the word at which their records start. Workers walk through those, so they are reused and never freed. */
  readonly #channels = new Map<number, SharedChannel>();
  readonly #spareRecords: number[] = [];
  /** It runs while a mark is pending, and keeps the process alive. */
  #watchdog: ReturnType<typeof setInterval> | undefined;
  #waiting: number[] = [];

  constructor(platform: Threads, threads: number) {
    this.#platform = platform;
    this.threads = threads;
    this.spinMilliseconds = spinMilliseconds(platform.count);
    this.#mostWorkers = threads + MOST_EXTRA_WORKERS;
    this.#bulk = instantiate(startRequest(true, 1).bulk, this.#memory);
    this.#growTo(1);
  }

  /** The whole memory, as large as it is now. */
  get host(): HostBytes {
    return { buffer: this.words.buffer, byteOffset: 0 };
  }

  prepare(): void {
    this.hire(1);
  }

  zero(address: number, bytes: number): void {
    this.#bulk.fill(address, 0, bytes);
  }

  write(address: number, source: HostBytes, bytes: number): void {
    copyBytes(this.host, address, source, 0, bytes);
  }

  openChannel(): Channel {
    const record = this.#spareRecords.pop() ?? this.#addRecord();
    const channel = new SharedChannel(this, record);
    this.#channels.set(record, channel);
    return channel;
  }

  close(): void {
    this.#mostWorkers = 0;
    for (const worker of this.#workers.splice(0)) worker.stop();
  }

  hire(count: number): void {
    while (this.#workers.length < Math.min(count, this.#mostWorkers)) this.#startWorker();
  }

  wake(helpers: number): void {
    const { words } = this;
    Atomics.add(words, TEAM.epoch, 1);
    const spinners = Atomics.exchange(words, TEAM.spinner, 0);
    // The leader would wake its helpers too, but it may have to wait for this thread's core first.
    const sleepers = 1 + helpers - spinners;
    if ((sleepers > 0 && Atomics.notify(words, TEAM.epoch, sleepers) > 0) || spinners > 0) return;
    const most = this.threads + EAGER_EXTRA_WORKERS;
    if (this.#workers.length >= most) return;
    const busy = this.#recordsWhere((state) => state !== IDLE).length;
    if (busy > 1) this.hire(Math.min(most, this.#starting > 0 ? busy : this.#workers.length + 1));
  }

  fetchMail(): void {
    for (const mailbox of this.#mailboxes) mailbox.drain(this.#deliver);
  }

  blockOn(record: number, done: number): void {
    this.#self ??= new Teammate(
      new Space(this.#memory, startRequest(true, 1).bulk),
      { now, send: this.#deliver, ring: () => this.watcher.checkSoon(), sleep: (...word) => this.#sleep(...word) },
      this.spinMilliseconds,
    );
    if (this.#self.lead(record)) return;
    const { words } = this;
    spin(words, record + STREAM.done, done, false, this.spinMilliseconds);
    if (Atomics.load(words, record + STREAM.done) !== done) return;
    Atomics.store(words, TEAM.blocked, 1);
    this.#sleep(words, record + STREAM.done, done);
    Atomics.store(words, TEAM.blocked, 0);
  }

  sleepUntil(record: number, count: number, milliseconds: number): void {
    const { words } = this;
    const [at, deadline] = [record + STREAM.done, now() + milliseconds];
    Atomics.store(words, TEAM.blocked, 1);
    for (let done = Atomics.load(words, at); done !== count; done = Atomics.load(words, at)) {
      const left = deadline - now();
      if (left <= 0) break;
      Atomics.wait(words, at, done, left);
    }
    Atomics.store(words, TEAM.blocked, 0);
  }

  release(record: number): void {
    this.#channels.delete(record);
    this.#spareRecords.push(record);
  }

  readonly #deliver = ({ stream, job, report }: Letter): void => this.#channels.get(stream)?.receive(job, report);

  #sleep(words: Int32Array, at: number, value: number): void {
    this.fetchMail();
    if (this.maySleep) Atomics.wait(words, at, value, SLEEP_MILLISECONDS);
    else spin(words, at, value, false, SLEEP_MILLISECONDS);
  }

  #growTo(pages: number): void {
    this.#memory.grow(pages - this.#memory.buffer.byteLength / PAGE_BYTES);
    this.words = new Int32Array(this.#memory.buffer);
    this.data = new DataView(this.#memory.buffer);
    Atomics.store(this.words, TEAM.pages, pages);
  }

  #addRecord(): number {
    const { address } = this.arena.takeForDriver(STREAM_BYTES, "another queue");
    this.zero(address, STREAM_BYTES);
    const record = address / 4;
    this.words[record + STREAM.next] = this.words[TEAM.firstStream];
    Atomics.store(this.words, TEAM.firstStream, record);
    return record;
  }

  #recordsWhere(holds: (state: number) => boolean): number[] {
    return [...this.#channels.keys()].filter((record) => holds(Atomics.load(this.words, record + STREAM.state)));
  }

  #arm(): void {
    this.fetchMail();
    Atomics.store(this.words, TEAM.doorbell, 1);
  }

  #listen(): void {
    if (this.#watchdog !== undefined) return;
    this.#waiting = [];
    this.#watchdog = setInterval(() => this.#relieve(), STALL_MILLISECONDS);
  }

  #rest(): void {
    if (this.#watchdog !== undefined) clearInterval(this.#watchdog);
    this.#watchdog = undefined;
  }

  /** Long kernels may hold every worker, and must not hold up other queues. */
  #relieve(): void {
    const waiting = this.#recordsWhere((state) => state === READY);
    const isStalled = waiting.some((record) => this.#waiting.includes(record));
    // A worker that sleeps is one that a stream could have had, and is woken instead.
    if (isStalled && this.#starting === 0 && Atomics.notify(this.words, TEAM.epoch, 1) === 0) {
      this.hire(this.#workers.length + 1);
    }
    this.#waiting = this.#starting === 0 ? waiting : [];
  }

  #startWorker(): void {
    let hasStarted = false;
    const receive = (reply: Reply): void => {
      if (reply.kind === "started" || (reply.kind === "lost" && !hasStarted)) this.#starting--;
      if (reply.kind === "started") hasStarted = true;
      if (reply.kind === "lost") this.#lose(reply.message, hasStarted);
      this.fetchMail();
      this.watcher.check();
    };
    this.#starting++;
    try {
      const worker = this.#platform.start(receive);
      this.#workers.push(worker);
      const mailbox = new Mailbox();
      this.#mailboxes.push(mailbox);
      const shared = { memory: this.#memory, mailbox: mailbox.buffer };
      worker.post({ ...startRequest(true, this.#platform.count), shared });
    } catch (error) {
      this.#starting--;
      this.#mostWorkers = 0;
      if (this.#workers.length === 0) this.lost ??= deviceLost(String(error));
    }
  }

  /** If the system gives no more threads, the team makes do with those that it has. */
  #lose(reason: string, hadStarted: boolean): void {
    this.#mostWorkers = 0;
    if (hadStarted || ++this.#failedStarts >= this.#workers.length) this.lost ??= deviceLost(reason);
  }
}
