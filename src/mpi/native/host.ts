// The processes and processors around this rank. Only Linux tells of them.
import { fstatSync, readdirSync, readlinkSync } from "node:fs";
import { availableParallelism } from "node:os";
import type { Koffi } from "../../drivers/native/ffi.ts";
import { loadLibrary } from "../../drivers/native/libraries.ts";
import { cpuQuota, readText } from "../../drivers/native/processor.ts";

/** A bit for each of 8192 processors, the most that Linux has. */
export const MASK_BYTES = 1024;

const LAUNCHER_PROGRAMS = /\/(mpirun|mpiexec|orterun|orted|prterun|prted?|hydra_pmi_proxy)[^/]*$/;
const BINDING_ARGUMENTS =
  /^--?(bind-to|map-by|cpu-set|cpu-list|cpus-per|rankfile|rf$)|binding_policy|(taskset|numactl|hwloc-bind)$/;
const BINDING_VARIABLES = /^(OMPI|PRTE)_MCA_.*(binding_policy|mapping_policy|cpu_set|cpu_list|rankfile|rank_file)/;

const FIONREAD = 0x541b;

type NativeFunction = (...values: unknown[]) => number;

/** Bun aborts when the garbage collector takes one. */
const bound = new Map<string, NativeFunction>();

function inLibc(koffi: Koffi, prototype: string): NativeFunction {
  if (!bound.has(prototype)) bound.set(prototype, loadLibrary(koffi, null).func(prototype));
  return bound.get(prototype)!;
}

export interface LauncherProcess {
  readonly id: number;
  readonly program: string;
}

/** The nearest ancestor that is a launcher, as a shell or npm may stand between. */
export function findLauncherProcess(): LauncherProcess | undefined {
  try {
    for (let id = process.ppid; id > 0; id = Number(/^PPid:\s*(\d+)/m.exec(readText(`/proc/${id}/status`))?.[1])) {
      const program = readlinkSync(`/proc/${id}/exe`);
      if (LAUNCHER_PROGRAMS.test(program)) return { id, program };
    }
  } catch {
    // There is no /proc, or the ancestors from here on are another user's.
  }
  return undefined;
}

/** Whether the pipes of standard output and error hold bytes that the launcher has yet to read. */
export function hasUnreadOutput(koffi: Koffi): boolean {
  if (process.platform !== "linux") return false;
  const [control, count] = [inLibc(koffi, "int ioctl(int, unsigned long, ...)"), new Int32Array(1)];
  return [1, 2].some(
    (file) => fstatSync(file).isFIFO() && control(file, FIONREAD, "void *", count) === 0 && count[0] > 0,
  );
}

function processorsIn(mask: Uint8Array): number[] {
  return [...mask].flatMap((byte, at) =>
    byte ? [0, 1, 2, 3, 4, 5, 6, 7].filter((bit) => (byte >> bit) & 1).map((bit) => 8 * at + bit) : [],
  );
}

/** The processors that a process may run on, or none where the system does not tell. 0 is this process. */
function maskOf(koffi: Koffi, id: number): Uint8Array {
  const mask = new Uint8Array(MASK_BYTES);
  if (process.platform === "linux") inLibc(koffi, "int sched_getaffinity(int, size_t, void *)")(id, MASK_BYTES, mask);
  return mask;
}

/** Unasked, Open MPI confines each of one or two ranks to a core, which suits programs of one thread. */
function isBoundByDefault(launcher: LauncherProcess, size: number): boolean {
  return (
    size <= 2 &&
    process.env.OMPI_COMM_WORLD_SIZE !== undefined &&
    !Object.keys(process.env).some((name) => BINDING_VARIABLES.test(name)) &&
    !readText(`/proc/${launcher.id}/cmdline`)
      .split("\0")
      .some((argument) => BINDING_ARGUMENTS.test(argument))
  );
}

/** The processors of this rank, after lifting a binding that nobody asked for if it leaves some idle. */
export function claimProcessors(
  koffi: Koffi,
  launcher: LauncherProcess | undefined,
  size: number,
  ranksHere: number,
): Uint8Array {
  const own = maskOf(koffi, 0);
  if (!launcher || !isBoundByDefault(launcher, size)) return own;
  const all = maskOf(koffi, launcher.id);
  if (processorsIn(all).length <= ranksHere * processorsIn(own).length) return own;
  const bind = inLibc(koffi, "int sched_setaffinity(int, size_t, void *)");
  for (const thread of readdirSync("/proc/self/task")) bind(Number(thread), MASK_BYTES, all);
  return maskOf(koffi, 0);
}

/** This rank's whole cores, perhaps none: each processor is divided among the ranks that may run on it, and a quota among them all. */
export function shareOfCores(masks: readonly Uint8Array[], rankHere: number, quota = cpuQuota()): number {
  const sharers = (processor: number): number =>
    masks.filter((mask) => (mask[processor >> 3] >> (processor & 7)) & 1).length;
  const share = processorsIn(masks[rankHere]).reduce((sum, processor) => sum + 1 / sharers(processor), 0);
  const fair = Math.min(share || availableParallelism() / masks.length, Math.ceil(quota) / masks.length);
  // The sum of thirds may fall just short of a whole number.
  return Math.floor(fair + 1e-6);
}
