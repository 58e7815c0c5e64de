// Finding the user's MPI library, and the constants that differ between the two ABIs.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import type { Koffi } from "../../drivers/native/ffi.ts";
import { type Bound, findLibrary, foldersFrom, loadLibrary, textIn } from "../../drivers/native/libraries.ts";
import type { Abi, Launcher } from "../launcher.ts";

/** Open MPI's handles are addresses and MPICH's are `int`s. On 64-bit machines either travels as an `intptr_t`. */
const PROTOTYPES = {
  isInitialised: "int MPI_Initialized(void *)",
  initialise: "int MPI_Init_thread(void *, void *, int, void *)",
  finalise: "int MPI_Finalize()",
  abort: "int MPI_Abort(intptr_t, int)",
  version: "int MPI_Get_library_version(void *, void *)",
  errorText: "int MPI_Error_string(int, void *, void *)",
  rankIn: "int MPI_Comm_rank(intptr_t, void *)",
  sizeOf: "int MPI_Comm_size(intptr_t, void *)",
  duplicate: "int MPI_Comm_dup(intptr_t, void *)",
  splitByType: "int MPI_Comm_split_type(intptr_t, int, int, intptr_t, void *)",
  setErrorHandler: "int MPI_Comm_set_errhandler(intptr_t, intptr_t)",
  allGather: "int MPI_Allgather(void *, int, intptr_t, void *, int, intptr_t, intptr_t)",
  send: "int MPI_Isend(uintptr_t, int, intptr_t, int, int, intptr_t, uintptr_t)",
  sendSynchronously: "int MPI_Issend(uintptr_t, int, intptr_t, int, int, intptr_t, uintptr_t)",
  receive: "int MPI_Irecv(uintptr_t, int, intptr_t, int, int, intptr_t, uintptr_t)",
  test: "int MPI_Test(uintptr_t, uintptr_t, uintptr_t)",
  cancel: "int MPI_Cancel(uintptr_t)",
} as const;

type Calls = Bound<typeof PROTOTYPES>;

interface Constants {
  readonly world: number;
  readonly byte: number;
  readonly errorsReturn: number;
  readonly noInfo: number;
  readonly anySource: number;
  readonly sharedMemory: number;
}

export interface Mpi extends Constants {
  readonly koffi: Koffi;
  readonly path: string;
  readonly abi: Abi;
  readonly calls: Calls;
  /** Only held, so that the garbage collector does not unload it. */
  readonly globalHandle: unknown;
}

const FILE_NAMES: Record<Abi, readonly string[]> =
  process.platform === "darwin"
    ? { "Open MPI": ["libmpi.40.dylib"], MPICH: ["libmpi.12.dylib"] }
    : { "Open MPI": ["libmpi.so.40"], MPICH: ["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"] };

/** Libraries beneath MPI would take over signals that Node needs, SIGSEGV for WebAssembly among them. */
const LEAVE_SIGNALS_ALONE = {
  UCX_ERROR_SIGNALS: "",
  UCX_DEBUG_SIGNO: "0",
  IPATH_NO_BACKTRACE: "1",
  HFI_NO_BACKTRACE: "1",
};

/**
 * To watch allocations, UCX patches libc under Node's running threads, and tests that by growing the heap a page and
 * shrinking it. Where V8's code lies right above the heap only the shrinking succeeds, and a page in use is lost.
 */
const LEAVE_MEMORY_ALONE = { UCX_MEM_EVENTS: "no" };

/** A kernel is compiled in a child process, and on an older Linux, libfabric aborts a job on Amazon's EFA that forks. */
const ALLOW_FORKS = { FI_EFA_FORK_SAFE: "1" };

const MPICH_CONSTANTS: Constants = {
  world: 0x44000000,
  byte: 0x4c00010d,
  errorsReturn: 0x54000001,
  noInfo: 0x1c000000,
  anySource: -2,
  sharedMemory: 1,
};

function openMpiConstants(koffi: Koffi, path: string): Constants {
  const at = (name: string): number => Number(koffi.address(loadLibrary(koffi, path).symbol(`ompi_mpi_${name}`)));
  const handles = {
    world: at("comm_world"),
    byte: at("byte"),
    errorsReturn: at("errors_return"),
    noInfo: at("info_null"),
  };
  return { ...handles, anySource: -1, sharedMemory: 0 };
}

/** For a call that writes a text and its length. */
function textFrom(call: (text: Uint8Array, length: Int32Array) => unknown): string {
  const text = new Uint8Array(2 ** 14);
  call(text, new Int32Array(1));
  return textIn(text);
}

function abiOf(calls: Calls): Abi | undefined {
  const version = textFrom(calls.version);
  if (/Open MPI|Spectrum/i.test(version)) return "Open MPI";
  return /MPICH|MVAPICH|Intel/i.test(version) ? "MPICH" : undefined;
}

const foldersUnder = (prefix: string): string[] => ["lib", "lib64", "lib/release"].map((name) => join(prefix, name));

/** `program` is the launcher's own file, if it is known. */
export function findMpi(koffi: Koffi, launcher: Launcher, program: string | undefined): Mpi {
  for (const [name, value] of Object.entries({ ...LEAVE_SIGNALS_ALONE, ...LEAVE_MEMORY_ALONE, ...ALLOW_FORKS }))
    process.env[name] ??= value;
  // Where a site has set this, Cray's MPICH aborts a program that was not linked for it. We pass only host memory.
  if (process.env.MPICH_GPU_SUPPORT_ENABLED) process.env.MPICH_GPU_SUPPORT_ENABLED = "0";
  const names = launcher.abis.flatMap((abi) => FILE_NAMES[abi]);
  // The launcher's own library comes before the system's, which may be of another version.
  const own = (program ? foldersUnder(dirname(dirname(program))) : []).flatMap((folder) =>
    names.map((name) => join(folder, name)).filter(existsSync),
  );
  const search = {
    title: "MPI library",
    prototypes: PROTOTYPES,
    override: "WARPWEFT_MPI",
    names: [...own, ...names],
    folders: () =>
      [...foldersFrom("MPI_HOME", "I_MPI_ROOT"), ...foldersFrom("PATH").map(dirname)].flatMap(foldersUnder),
    advice:
      `${launcher.name} started this process, so it needs the library of ${launcher.abis.join(" or ")}. Install that ` +
      "or load its module, or else run the program without a launcher.",
  };
  const { path, functions: calls } = findLibrary(koffi, search, ({ functions }) => {
    const abi = abiOf(functions);
    if (!abi) return "is neither Open MPI nor compatible with MPICH";
    return launcher.abis.includes(abi) || process.env.WARPWEFT_MPI ? undefined : `is that of ${abi}`;
  });
  // The plug-ins that it loads look for its symbols among the global ones.
  const globalHandle = koffi.load(path, { global: true });
  const abi = abiOf(calls)!;
  return {
    koffi,
    path,
    abi,
    calls,
    globalHandle,
    ...(abi === "MPICH" ? MPICH_CONSTANTS : openMpiConstants(koffi, path)),
  };
}

export function check({ calls }: Mpi, status: number, action: string): void {
  if (status === 0) return;
  const reason = textFrom((text, length) => calls.errorText(status, text, length));
  throw new DeviceError("mpi-failed", `MPI could not ${action}: ${reason}. Look for its own messages about the cause.`);
}

/** For a call that writes an `int`. */
export function integerFrom(mpi: Mpi, action: string, call: (result: Int32Array) => number): number {
  const result = new Int32Array(1);
  check(mpi, call(result), action);
  return result[0];
}

/** For a call that writes a handle. */
export function handleFrom(mpi: Mpi, action: string, call: (result: BigInt64Array) => number): number {
  const result = new BigInt64Array(1);
  check(mpi, call(result), action);
  return Number(mpi.abi === "MPICH" ? BigInt.asIntN(32, result[0]) : result[0]);
}
