import type { Socket } from "node:net";
import { setTimeout } from "../../core/timers.ts";
import { type Bell, Watcher } from "../processor/watcher.ts";
import type { Pool } from "./pool.ts";

/** Hears from the pool's threads through a pipe in the event loop, so that no thread of Node's ever blocks on them. */
export class Doorbell implements Bell {
  readonly watcher = new Watcher(this);
  readonly #pool: Pool;
  readonly #team: number;
  #pipe: Socket | "unopened" | "none" = "unopened";
  /** The pipe, while it keeps the process alive. */
  #heard: Socket | undefined;

  constructor(pool: Pool, team: number) {
    this.#pool = pool;
    this.#team = team;
    // Their sockets do not take a file descriptor.
    if ("bun" in process.versions || "deno" in process.versions) this.#pipe = "none";
  }

  arm(): void {
    if (typeof this.#pipe === "object") this.#pool.armDoorbell(this.#team);
  }

  listen(): void {
    if (this.#pipe === "unopened") this.#open();
    else if (this.#pipe === "none") this.watcher.checkSoon((task) => setTimeout(task, 1));
    else this.#heard ??= this.#pipe.ref();
  }

  rest(): void {
    this.#heard?.unref();
    this.#heard = undefined;
  }

  close(): void {
    if (typeof this.#pipe === "object") this.#pipe.destroy();
  }

  #open(): void {
    const { Socket } = process.getBuiltinModule("node:net");
    const fd = this.#pool.openDoorbell(this.#team);
    // A stream's "data" event would cost tens of microseconds for each wait.
    const callback = (): boolean => {
      this.watcher.check();
      return true;
    };
    const options = { fd, readable: true, writable: false, onread: { buffer: new Uint8Array(64), callback } };
    this.#pipe = fd < 0 ? "none" : new Socket(options).unref();
    this.watcher.check();
  }
}
