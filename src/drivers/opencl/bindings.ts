// The OpenCL library: where it is, the functions and numbers that we use, and its statuses as errors.
import { join } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import { type Koffi, loadKoffi } from "../native/ffi.ts";
import { type Bound, findLibrary, foldersFrom } from "../native/libraries.ts";

/** An OpenCL object. We never look inside one, so it is passed as a plain integer. */
export type Handle = number;

const WAITS = "uint32_t, const void *, void *";

const PROTOTYPES = {
  createContext: "uintptr_t clCreateContext(const void *, uint32_t, const void *, void *, void *, void *)",
  retainContext: "int32_t clRetainContext(uintptr_t)",
  releaseContext: "int32_t clReleaseContext(uintptr_t)",
  createQueue: "uintptr_t clCreateCommandQueue(uintptr_t, uintptr_t, uint64_t, void *)",
  releaseQueue: "int32_t clReleaseCommandQueue(uintptr_t)",
  flush: "int32_t clFlush(uintptr_t)",
  createBuffer: "uintptr_t clCreateBuffer(uintptr_t, uint64_t, size_t, uintptr_t, void *)",
  releaseBuffer: "int32_t clReleaseMemObject(uintptr_t)",
  createProgram: "uintptr_t clCreateProgramWithSource(uintptr_t, uint32_t, const char **, const void *, void *)",
  buildInfo: "int32_t clGetProgramBuildInfo(uintptr_t, uintptr_t, uint32_t, size_t, void *, void *)",
  releaseProgram: "int32_t clReleaseProgram(uintptr_t)",
  createKernel: "uintptr_t clCreateKernel(uintptr_t, const char *, void *)",
  kernelInfo: "int32_t clGetKernelWorkGroupInfo(uintptr_t, uintptr_t, uint32_t, size_t, void *, void *)",
  releaseKernel: "int32_t clReleaseKernel(uintptr_t)",
  setArgument: "int32_t clSetKernelArg(uintptr_t, uint32_t, size_t, const void *)",
  launch: `int32_t clEnqueueNDRangeKernel(uintptr_t, uintptr_t, uint32_t, const void *, const void *, const void *, ${WAITS})`,
  read: `int32_t clEnqueueReadBuffer(uintptr_t, uintptr_t, uint32_t, size_t, size_t, uintptr_t, ${WAITS})`,
  write: `int32_t clEnqueueWriteBuffer(uintptr_t, uintptr_t, uint32_t, size_t, size_t, uintptr_t, ${WAITS})`,
  readRows: `int32_t clEnqueueReadBufferRect(uintptr_t, uintptr_t, uint32_t, const void *, const void *, const void *, size_t, size_t, size_t, size_t, uintptr_t, ${WAITS})`,
  writeRows: `int32_t clEnqueueWriteBufferRect(uintptr_t, uintptr_t, uint32_t, const void *, const void *, const void *, size_t, size_t, size_t, size_t, uintptr_t, ${WAITS})`,
  copy: `int32_t clEnqueueCopyBuffer(uintptr_t, uintptr_t, uintptr_t, size_t, size_t, size_t, ${WAITS})`,
  fill: `int32_t clEnqueueFillBuffer(uintptr_t, uintptr_t, const void *, size_t, size_t, size_t, ${WAITS})`,
  marker: `int32_t clEnqueueMarkerWithWaitList(uintptr_t, ${WAITS})`,
  barrier: `int32_t clEnqueueBarrierWithWaitList(uintptr_t, ${WAITS})`,
  eventInfo: "int32_t clGetEventInfo(uintptr_t, uint32_t, size_t, void *, void *)",
  eventTime: "int32_t clGetEventProfilingInfo(uintptr_t, uint32_t, size_t, void *, void *)",
  releaseEvent: "int32_t clReleaseEvent(uintptr_t)",
} as const;

/** It takes long, so a worker thread calls it. */
export const BUILD_PROGRAM = "int32_t clBuildProgram(uintptr_t, uint32_t, const void *, const char *, void *, void *)";

/** Libraries for OpenCL 1.2 lack these. */
export const SHARED_MEMORY_PROTOTYPES = {
  allocate: "uintptr_t clSVMAlloc(uintptr_t, uint64_t, size_t, uint32_t)",
  free: "void clSVMFree(uintptr_t, uintptr_t)",
} as const;

/** By their names in `cl.h` and `cl_ext.h`, without `CL_`. */
export const CL = {
  DEVICE_TYPE: 0x1000,
  DEVICE_MAX_COMPUTE_UNITS: 0x1002,
  DEVICE_MAX_WORK_GROUP_SIZE: 0x1004,
  DEVICE_MAX_WORK_ITEM_SIZES: 0x1005,
  DEVICE_ADDRESS_BITS: 0x100d,
  DEVICE_MAX_MEM_ALLOC_SIZE: 0x1010,
  DEVICE_MAX_PARAMETER_SIZE: 0x1017,
  DEVICE_SINGLE_FP_CONFIG: 0x101b,
  DEVICE_GLOBAL_MEM_SIZE: 0x101f,
  DEVICE_LOCAL_MEM_SIZE: 0x1023,
  DEVICE_ENDIAN_LITTLE: 0x1026,
  DEVICE_AVAILABLE: 0x1027,
  DEVICE_COMPILER_AVAILABLE: 0x1028,
  DEVICE_NAME: 0x102b,
  DEVICE_PROFILE: 0x102e,
  DEVICE_VERSION: 0x102f,
  DEVICE_EXTENSIONS: 0x1030,
  DEVICE_OPENCL_C_VERSION: 0x103d,
  DEVICE_SVM_CAPABILITIES: 0x1053,
  DEVICE_ATOMIC_FENCE_CAPABILITIES: 0x1064,
  DEVICE_SUB_GROUP_SIZES_INTEL: 0x4108,
  DEVICE_TYPE_CPU: 2,
  DEVICE_TYPE_GPU: 4,
  DEVICE_SVM_FINE_GRAIN_BUFFER: 2,
  DEVICE_ATOMIC_ORDER_ACQ_REL: 2,
  DEVICE_ATOMIC_SCOPE_DEVICE: 32,
  FP_DENORM: 1,
  FP_INF_NAN: 2,
  FP_ROUND_TO_NEAREST: 4,
  FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: 128,
  QUEUE_PROFILING_ENABLE: 2,
  MEM_READ_WRITE: 1,
  MEM_USE_HOST_PTR: 8,
  MEM_COPY_HOST_PTR: 32,
  MEM_SVM_FINE_GRAIN_BUFFER: 1024,
  PROGRAM_BUILD_LOG: 0x1183,
  KERNEL_WORK_GROUP_SIZE: 0x11b0,
  EVENT_COMMAND_EXECUTION_STATUS: 0x11d3,
  PROFILING_COMMAND_END: 0x1283,
  DEVICE_NOT_AVAILABLE: -2,
  MEM_OBJECT_ALLOCATION_FAILURE: -4,
  OUT_OF_RESOURCES: -5,
  OUT_OF_HOST_MEMORY: -6,
  INVALID_COMMAND_QUEUE: -36,
  INVALID_WORK_GROUP_SIZE: -54,
  INVALID_BUFFER_SIZE: -61,
} as const;

export interface OpenCl {
  readonly koffi: Koffi;
  readonly path: string;
  readonly cl: Bound<typeof PROTOTYPES>;
}

export const INSTALL_ADVICE =
  "Install your GPU's OpenCL driver and the ICD loader (on Debian: ocl-icd-libopencl1, and intel-opencl-icd for an " +
  "Intel GPU or pocl-opencl-icd for the processor).";

const FILE_NAMES: Partial<Record<NodeJS.Platform, string[]>> = {
  win32: ["OpenCL.dll"],
  darwin: ["/System/Library/Frameworks/OpenCL.framework/OpenCL"],
};

/** The loader starts no vendor's driver before it is first asked for platforms. */
export async function loadOpenCl(): Promise<OpenCl> {
  const koffi = await loadKoffi();
  const { path, functions } = findLibrary(koffi, {
    title: "OpenCL library",
    prototypes: PROTOTYPES,
    override: "WARPWEFT_OPENCL",
    names: FILE_NAMES[process.platform] ?? ["libOpenCL.so.1", "libOpenCL.so"],
    folders: () => foldersFrom("CONDA_PREFIX").map((prefix) => join(prefix, "lib")),
    advice: INSTALL_ADVICE,
  });
  return { koffi, path, cl: functions };
}

const NO_ROOM: readonly number[] = [CL.MEM_OBJECT_ALLOCATION_FAILURE, CL.OUT_OF_HOST_MEMORY, CL.INVALID_BUFFER_SIZE];
const TOO_LARGE: readonly number[] = [CL.OUT_OF_RESOURCES, CL.INVALID_WORK_GROUP_SIZE];
const GONE: readonly number[] = [CL.DEVICE_NOT_AVAILABLE, CL.INVALID_COMMAND_QUEUE];

/** `action` completes "could not". Work that was accepted and then `aborted` leaves the context unusable. */
export function errorFor(status: number, action: string, aborted = false): DeviceError {
  const what = `The opencl device could not ${action} (OpenCL status ${status}).`;
  if (NO_ROOM.includes(status)) {
    return new DeviceError(
      "out-of-memory",
      `${what} It is out of memory. Dispose of buffers that are no longer needed.`,
    );
  }
  if (aborted || GONE.includes(status)) {
    const causes = "A kernel may have run for longer than the system allows, or gone astray with checks: false.";
    return new DeviceError("device-lost", `${what} The device is lost. ${causes} Open it again.`);
  }
  if (TOO_LARGE.includes(status)) {
    return new DeviceError(
      "out-of-resources",
      `${what} Use fewer threads in a block, or smaller shared and local arrays.`,
    );
  }
  return new DeviceError("driver-failed", `${what} Update its OpenCL driver, or open another device.`);
}

export function check(status: number, action: string): void {
  if (status !== 0) throw errorFor(status, action);
}

const lastStatus = new Int32Array(new ArrayBuffer(4));

/** The handle from a function that leaves its status where `make` is told to. */
export function created(action: string, make: (status: Int32Array) => Handle): Handle {
  const handle = make(lastStatus);
  check(lastStatus[0], action);
  return handle;
}

/** An array of `size_t`, or of handles. */
export const words = (...values: readonly number[]): BigUint64Array => BigUint64Array.from(values, BigInt);
