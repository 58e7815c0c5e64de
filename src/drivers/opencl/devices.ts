// Asks OpenCL for its devices, in this process or in another, and works out what each offers.

import { runInThisContext } from "node:vm";
import { type GpuMachine, RESERVED_SHARED_BYTES } from "../../codegen/gpu-c/abi.ts";
import { DeviceError } from "../../core/errors.ts";
import type { Feature } from "../../runtime/api.ts";
import type { DeviceInfo } from "../../runtime/driver.ts";
import { askChildProcess } from "../native/ask-child.ts";
import { koffiPath } from "../native/background.ts";
import { loadLibrary, textIn } from "../native/libraries.ts";
import { CL, type Handle, INSTALL_ADVICE, type OpenCl } from "./bindings.ts";

export interface OpenClDevice {
  readonly handle: Handle;
  readonly info: DeviceInfo;
  readonly target: GpuMachine;
  readonly isProcessor: boolean;
  readonly largestBufferBytes: number;
  readonly mostArgumentBytes: number;
  /** It and the host can work on the same memory without being told to hand it over. */
  readonly sharesMemory: boolean;
  readonly compilerOptions: readonly string[];
}

/** A device's handle, and the bytes of each of its properties in hexadecimal. One that it does not know is empty. */
export interface Answers {
  readonly handle: Handle;
  readonly properties: Readonly<Record<number, string>>;
}

const PROPERTIES = Object.entries(CL).flatMap(([name, key]) =>
  name.startsWith("DEVICE_") && key >= CL.DEVICE_TYPE ? [key] : [],
);

/** Text, so that a child process can run it whatever a bundler has made of this file. */
const ASK = `(library, keys) => {
  const getPlatforms = library.func("int32_t clGetPlatformIDs(uint32_t, void *, void *)");
  const getDevices = library.func("int32_t clGetDeviceIDs(uintptr_t, uint64_t, uint32_t, void *, void *)");
  const getInfo = library.func("int32_t clGetDeviceInfo(uintptr_t, uint32_t, size_t, void *, void *)");
  const handles = (list) => {
    const [found, count] = [new BigUint64Array(64), new Uint32Array(1)];
    return list(found.length, found, count) === 0 ? Array.from(found.subarray(0, count[0]), Number) : [];
  };
  const property = (device, key) => {
    const [bytes, size] = [Buffer.alloc(65536), new BigUint64Array(1)];
    return getInfo(device, key, bytes.length, bytes, size) === 0 ? bytes.toString("hex", 0, Number(size[0])) : "";
  };
  return handles(getPlatforms)
    .flatMap((platform) => handles((...out) => getDevices(platform, 0xffffffff, ...out)))
    .map((handle) => ({ handle, properties: Object.fromEntries(keys.map((key) => [key, property(handle, key)])) }));
}`;

const MOST_THREADS = 1024;
const PREFERRED_LANES = [16, 32, 8];
/** The first two work with lanes missing, which plain subgroups need not. The third lets a kernel fix their size. */
const WARP_EXTENSIONS = ["cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle", "cl_intel_required_subgroup_size"];

/** What the device offers, or else the reason why it is of no use. */
export function describe({ handle, properties }: Answers): OpenClDevice | string {
  const bytes = (key: number): Buffer => Buffer.from(properties[key] ?? "", "hex");
  const text = (key: number): string => textIn(bytes(key)).trim();
  const number = (key: number, index = 0): number =>
    bytes(key)
      .subarray(8 * index, 8 * index + 8)
      .reduceRight((sum, byte) => sum * 256 + byte, 0);
  const has = (key: number, flags: number): boolean => (number(key) & flags) === flags;
  const versionIn = (key: number): number => Number(/\d+\.\d/.exec(text(key))?.[0] ?? 0);

  const name = text(CL.DEVICE_NAME);
  const version = versionIn(CL.DEVICE_VERSION);
  if (version < 1.2) return `${name} has OpenCL ${version}, and 1.2 is needed. Update its driver.`;
  if (!number(CL.DEVICE_AVAILABLE) || !number(CL.DEVICE_COMPILER_AVAILABLE))
    return `${name} is busy, or has no compiler.`;
  const extensions = text(CL.DEVICE_EXTENSIONS).split(" ");
  const hasLong = text(CL.DEVICE_PROFILE) === "FULL_PROFILE" || extensions.includes("cles_khr_int64");
  if (!hasLong || !number(CL.DEVICE_ENDIAN_LITTLE)) return `${name} lacks 64-bit integers, or is big-endian.`;

  const language = version >= 3 ? "3.0" : versionIn(CL.DEVICE_OPENCL_C_VERSION) >= 2 ? "2.0" : "1.2";
  const roundsWell = has(CL.DEVICE_SINGLE_FP_CONFIG, CL.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
  const hasF64 = extensions.includes("cl_khr_fp64");
  const fences = CL.DEVICE_ATOMIC_ORDER_ACQ_REL | CL.DEVICE_ATOMIC_SCOPE_DEVICE;
  const offers: Partial<Record<Feature, boolean>> = {
    f64: hasF64,
    atomic64: extensions.includes("cl_khr_int64_base_atomics"),
    ieee:
      (roundsWell || hasF64) && has(CL.DEVICE_SINGLE_FP_CONFIG, CL.FP_DENORM | CL.FP_INF_NAN | CL.FP_ROUND_TO_NEAREST),
    deviceSync: language === "2.0" || has(CL.DEVICE_ATOMIC_FENCE_CAPABILITIES, fences),
  };

  const isProcessor = number(CL.DEVICE_TYPE) === CL.DEVICE_TYPE_CPU;
  const isPocl = /pocl/i.test(text(CL.DEVICE_VERSION));
  // PoCL lists the extensions, but takes every lane of a subgroup to be there.
  const keepsRules = WARP_EXTENSIONS.every((one) => extensions.includes(one)) && !isPocl;
  const sizes = Array.from({ length: 8 }, (_, index) => number(CL.DEVICE_SUB_GROUP_SIZES_INTEL, index));
  const warpSize = (keepsRules && language !== "1.2" && PREFERRED_LANES.find((lanes) => sizes.includes(lanes))) || 1;
  const info: DeviceInfo = {
    name,
    isGpu: has(CL.DEVICE_TYPE, CL.DEVICE_TYPE_GPU) && !/oclgrind|llvmpipe/i.test(name),
    warpSize,
    warpSizes: [1, 2, 4, 8, 16, 32].filter((size) => size <= warpSize),
    maxThreadsPerBlock: Math.min(
      MOST_THREADS,
      number(CL.DEVICE_MAX_WORK_GROUP_SIZE),
      number(CL.DEVICE_MAX_WORK_ITEM_SIZES),
    ),
    sharedMemoryBytes: number(CL.DEVICE_LOCAL_MEM_SIZE) - RESERVED_SHARED_BYTES,
    memoryBytes: number(CL.DEVICE_GLOBAL_MEM_SIZE),
    multiprocessors: number(CL.DEVICE_MAX_COMPUTE_UNITS) || 1,
    features: (Object.keys(offers) as Feature[]).filter((feature) => offers[feature]),
  };
  return {
    handle,
    info,
    target: {
      dialect: "opencl",
      lanes: warpSize,
      dividesInF64: hasF64 && !roundsWell,
      needsOneBarrier: isPocl,
      // Intel's runtime for processors (2026.2) ends the process on some loops that only keep their last values.
      needsRolledLoops: isProcessor && !isPocl && extensions.includes("cl_intel_required_subgroup_size"),
    },
    isProcessor,
    largestBufferBytes: number(CL.DEVICE_MAX_MEM_ALLOC_SIZE),
    mostArgumentBytes: number(CL.DEVICE_MAX_PARAMETER_SIZE),
    sharesMemory: has(CL.DEVICE_SVM_CAPABILITIES, CL.DEVICE_SVM_FINE_GRAIN_BUFFER),
    // Some drivers print warnings, or their number, on the user's terminal.
    compilerOptions: [`-cl-std=CL${language}`, "-w", ...(roundsWell ? ["-cl-fp32-correctly-rounded-divide-sqrt"] : [])],
  };
}

/** GPUs come first, so that plain `"opencl"` opens one. */
function usable(answers: readonly Answers[]): OpenClDevice[] {
  const described = answers.map(describe);
  const devices = described.filter((device) => typeof device !== "string");
  if (devices.length > 0) return devices.sort((a, b) => Number(b.info.isGpu) - Number(a.info.isGpu));
  throw new DeviceError("no-such-device", ["OpenCL has no usable device.", ...described, INSTALL_ADVICE].join(" "));
}

/** This loads every vendor's driver into the process. */
export const findDevices = ({ koffi, path }: OpenCl): OpenClDevice[] =>
  usable(runInThisContext(ASK)(loadLibrary(koffi, path), PROPERTIES));

/** The same, without loading them here. */
export async function probeDevices({ path }: OpenCl): Promise<DeviceInfo[]> {
  const [koffi, library, keys] = [koffiPath(), path, PROPERTIES].map((value) => JSON.stringify(value));
  const answers = `(${ASK})(require(${koffi}).load(${library}), ${keys})`;
  const advice =
    "Run clinfo to find the driver at fault, and update or remove it. OCL_ICD_VENDORS can name the ones to load.";
  return usable(await askChildProcess<Answers[]>(answers, "OpenCL", advice)).map(({ info }) => info);
}
