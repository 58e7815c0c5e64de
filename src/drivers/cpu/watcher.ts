import type { Socket } from "node:net";
import { now, setImmediate, setTimeout } from "../../core/timers.ts";
import type { Pool } from "./pool.ts";

/** For how long waits may be answered on the spot before the event loop gets a turn. */
const FAIRNESS_MILLISECONDS = 1;

export interface Watched {
  /** Gives short work the time to end. */
  linger(): void;
  /** Reports the marks that have been reached. */
  collect(): void;
}

/**
 * Hears from the pool's threads through a pipe in the event loop, so that no thread of Node's ever blocks on them.
 * It keeps the process alive exactly while a mark is pending.
 */
export class Watcher {
  readonly #pool: Pool;
  readonly #team: number;
  readonly #pending = new Set<Watched>();
  #doorbell: Socket | "unopened" | "none" = "unopened";
  /** When the check that has not run yet was asked for. */
  #dueSince: number | undefined;
  /** The stream whose wait has been put off until that check. */
  #putOff: Watched | undefined;
  #keepsAlive = false;

  constructor(pool: Pool, team: number) {
    this.#pool = pool;
    this.#team = team;
    // Their sockets do not take a file descriptor.
    if ("bun" in process.versions || "deno" in process.versions) this.#doorbell = "none";
  }

  /** Answers a wait on the spot if it can, but a loop of short launches and waits must still let timers and I/O run. */
  answer(stream: Watched): void {
    if (this.#dueSince !== undefined && now() - this.#dueSince > FAIRNESS_MILLISECONDS) {
      this.#putOff = stream;
      return;
    }
    stream.linger();
    stream.collect();
  }

  watch(stream: Watched): void {
    this.#pending.add(stream);
    if (this.#dueSince !== undefined) return;
    this.#dueSince = now();
    setImmediate(() => {
      this.#dueSince = undefined;
      this.#check();
    });
  }

  forget(stream: Watched): void {
    this.#pending.delete(stream);
    if (this.#putOff === stream) this.#putOff = undefined;
    if (this.#pending.size === 0) this.#keepAlive(false);
  }

  close(): void {
    if (typeof this.#doorbell === "object") this.#doorbell.destroy();
  }

  #keepAlive(keeps: boolean): void {
    if (keeps === this.#keepsAlive || typeof this.#doorbell !== "object") return;
    this.#keepsAlive = keeps;
    if (keeps) this.#doorbell.ref();
    else this.#doorbell.unref();
  }

  #check(): void {
    const putOff = this.#putOff;
    this.#putOff = undefined;
    putOff?.linger();
    putOff?.collect();
    if (this.#pending.size === 0) return;
    // Before looking, or a mark that is reached in between would ring no bell.
    if (typeof this.#doorbell === "object") this.#pool.armDoorbell(this.#team);
    for (const stream of [...this.#pending]) stream.collect();
    if (this.#pending.size === 0) return;
    if (typeof this.#doorbell === "object") this.#keepAlive(true);
    else if (this.#doorbell === "unopened") this.#openDoorbell();
    else if (this.#doorbell === "none") this.#checkSoon();
  }

  #checkSoon(): void {
    if (this.#dueSince !== undefined) return;
    this.#dueSince = now();
    setTimeout(() => {
      this.#dueSince = undefined;
      this.#check();
    }, 1);
  }

  #openDoorbell(): void {
    const { Socket } = process.getBuiltinModule("node:net");
    const fd = this.#pool.openDoorbell(this.#team);
    if (fd < 0) {
      this.#doorbell = "none";
    } else {
      // A stream's "data" event would cost tens of microseconds for each wait.
      const callback = (): boolean => {
        this.#check();
        return true;
      };
      const options = { fd, readable: true, writable: false, onread: { buffer: new Uint8Array(64), callback } };
      this.#doorbell = new Socket(options).unref();
    }
    this.#check();
  }
}
