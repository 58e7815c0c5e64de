// The life of a rank: joining the job, and leaving it in whatever way the process ends.
import { fstatSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { isMainThread } from "node:worker_threads";
import { DeviceError, UsageError } from "../../core/errors.ts";
import { loadKoffi } from "../../drivers/native/ffi.ts";
import { shareHost } from "../../runtime/host-share.ts";
import type { Launcher } from "../launcher.ts";
import { type Calls, type Peers, type Place, type Receiving, type Sending, warnOfUnreceived } from "../messages.ts";
import {
  claimProcessors,
  findLauncherProcess,
  hasUnreadOutput,
  type LauncherProcess,
  MASK_BYTES,
  shareOfCores,
} from "./host.ts";
import { check, findMpi, handleFrom, integerFrom, type Mpi } from "./library.ts";
import { Mailbox } from "./mailbox.ts";
import { nap } from "./pacer.ts";
import { Wire } from "./wire.ts";

const THREAD_FUNNELED = 1;
/** Launchers drop the output that they have not passed on when a job is aborted. */
const OUTPUT_MILLISECONDS = 50;
const MOST_OUTPUT_WAITS = 100;
/** For a rank to come out of `close` and report an error of its own. */
const REPORT_MILLISECONDS = 1000;

const rankIn = (mpi: Mpi, group: number): number =>
  integerFrom(mpi, "tell the rank", (out) => mpi.calls.rankIn(group, out));
const sizeOf = (mpi: Mpi, group: number): number =>
  integerFrom(mpi, "count the ranks", (out) => mpi.calls.sizeOf(group, out));

class Job implements Peers {
  readonly rank: number;
  readonly size: number;
  readonly #mpi: Mpi;
  readonly #ownsMpi: boolean;
  readonly #wire: Wire;
  readonly #mailbox: Mailbox;
  #uncaught: { readonly error: unknown } | undefined;

  constructor(mpi: Mpi, ownsMpi: boolean, hasOwnCore: boolean) {
    // A communicator of our own keeps our messages apart from those of any other library in the process.
    const communicator = handleFrom(mpi, "make a communicator", (out) => mpi.calls.duplicate(mpi.world, out));
    check(mpi, mpi.calls.setErrorHandler(communicator, mpi.errorsReturn), "set an error handler");
    this.rank = rankIn(mpi, communicator);
    this.size = sizeOf(mpi, communicator);
    this.#mpi = mpi;
    this.#ownsMpi = ownsMpi;
    this.#wire = new Wire(mpi, communicator);
    this.#mailbox = new Mailbox(this.#wire, this.rank, this.size, hasOwnCore);
    process.on("uncaughtExceptionMonitor", this.#onUncaught).on("exit", this.#onExit);
  }

  sending(to: number, place: Place): Sending {
    return this.#mailbox.sending(to, place);
  }

  receiving(from: number, place: Place): Receiving {
    return this.#mailbox.receiving(from, place);
  }

  async leave(callsTo: (rank: number) => Calls, ended: Promise<void>): Promise<void> {
    this.#mailbox.announceClosing(callsTo);
    await ended;
    await this.#mailbox.end();
    this.#finalise();
  }

  #finalise(): void {
    if (this.#mailbox.isDoomed) return;
    process.off("uncaughtExceptionMonitor", this.#onUncaught).off("exit", this.#onExit);
    warnOfUnreceived(this.#mailbox.unreceived, this.rank);
    this.#wire.close();
    if (this.#ownsMpi) check(this.#mpi, this.#mpi.calls.finalise(), "shut down");
  }

  readonly #onUncaught = (error: unknown): void => {
    const isHandled = process.listenerCount("uncaughtException") > 0 || process.hasUncaughtExceptionCaptureCallback?.();
    if (!isHandled) this.#uncaught = { error };
  };

  readonly #onExit = (given: number): void => {
    const code = Number(process.exitCode ?? given);
    if (code !== 0) this.#abort(code);
    this.#mailbox.endHere();
    this.#finalise();
    // The job is to end with the code of the rank that failed.
    if (this.#mailbox.isDoomed) nap(2 * REPORT_MILLISECONDS);
  };

  /** Not every launcher ends a job when one rank fails. Nothing runs after this, so it does what Node has yet to do. */
  #abort(code: number): void {
    try {
      const cause = this.#uncaught ? `an uncaught error:\n${inspect(this.#uncaught.error)}` : `exit code ${code}.`;
      writeSync(2, `Rank ${this.rank} of ${this.size} ends the job with ${cause}\n`);
      const listeners = process.listeners("exit");
      for (const listener of listeners.slice(listeners.indexOf(this.#onExit) + 1)) listener.call(process, code);
      for (let n = 0; n < MOST_OUTPUT_WAITS && hasUnreadOutput(this.#mpi.koffi); n++) nap(OUTPUT_MILLISECONDS);
    } finally {
      nap(this.#mailbox.announceAbort() ? REPORT_MILLISECONDS : OUTPUT_MILLISECONDS);
      this.#mpi.calls.abort(this.#mpi.world, code);
    }
  }
}

/** MPICH's launcher is reached through an open socket, and without it the library ends the process. */
function checkConnection(): void {
  const { PMI_FD: descriptor, OMPI_COMM_WORLD_SIZE: isOpenMpi } = process.env;
  try {
    if (!descriptor || isOpenMpi || fstatSync(Number(descriptor)).isSocket()) return;
  } catch {
    // It is closed.
  }
  throw new DeviceError(
    "launcher-mismatch",
    "The connection to the launcher has not reached this process: npm, npx and tsx close it. Have the launcher start " +
      "node itself, as in `mpiexec -n 4 node --import tsx program.ts`.",
  );
}

/** A library that does not understand its launcher makes each process a world of its own. */
function checkSize(mpi: Mpi, { name, size }: Launcher): void {
  const found = sizeOf(mpi, mpi.world);
  if (size === undefined || size === found) return;
  throw new DeviceError(
    "launcher-mismatch",
    `${name} started ${size} ranks, but ${mpi.path} sees ${found}. Name the launcher's own library in WARPWEFT_MPI. ` +
      "Under Slurm, give srun the --mpi=pmix or --mpi=pmi2 that the library was built for.",
  );
}

/** This rank's place among those on its host, and its cores. */
function meetRanksHere(mpi: Mpi, launcher: LauncherProcess | undefined): { turn: number; cores: number } {
  const { calls, byte } = mpi;
  const action = "find the ranks on this host";
  const here = handleFrom(mpi, action, (out) => calls.splitByType(mpi.world, mpi.sharedMemory, 0, mpi.noInfo, out));
  const [turn, count] = [rankIn(mpi, here), sizeOf(mpi, here)];
  const own = claimProcessors(mpi.koffi, launcher, sizeOf(mpi, mpi.world), count);
  const all = new Uint8Array(count * MASK_BYTES);
  check(mpi, calls.allGather(own, MASK_BYTES, byte, all, MASK_BYTES, byte, here), action);
  const masks = Array.from({ length: count }, (_, rank) => all.subarray(rank * MASK_BYTES, (rank + 1) * MASK_BYTES));
  return { turn, cores: shareOfCores(masks, turn) };
}

export async function joinJob(launcher: Launcher): Promise<Peers> {
  if (!isMainThread) {
    throw new UsageError("not-main-thread", "openWorld was called in a worker thread. Call it in the main thread.");
  }
  const launcherProcess = findLauncherProcess();
  const mpi = findMpi(await loadKoffi(), launcher, launcherProcess?.program);
  const ownsMpi = integerFrom(mpi, "tell its state", mpi.calls.isInitialised) === 0;
  if (ownsMpi) {
    checkConnection();
    integerFrom(mpi, "start", (provided) => mpi.calls.initialise(null, null, THREAD_FUNNELED, provided));
  }
  checkSize(mpi, launcher);
  const { turn, cores } = meetRanksHere(mpi, launcherProcess);
  shareHost({ turn, threads: Math.max(cores, 1) });
  return new Job(mpi, ownsMpi, cores > 0);
}
