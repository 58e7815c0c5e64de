// Finding and opening devices.
import { DeviceError, UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { BackEndName, Device, DeviceListing, DeviceOptions } from "./api.ts";
import { deviceOn } from "./device.ts";
import type { BackEnd, BackEnds, DeviceInfo } from "./driver.ts";
import { sharedIndex, sharedThreads } from "./host-share.ts";
import { checkInteger, checkOptions } from "./options.ts";
import { checkWarpSize } from "./requirements.ts";
import type { OpenTrace, Trace } from "./trace.ts";

const GPU_BACK_ENDS = ["cuda", "hip", "opencl", "webgpu"] as const;
const PROCESSOR_BACK_ENDS = ["cpu", "wasm"] as const;
const ALL_BACK_ENDS: readonly BackEndName[] = [...GPU_BACK_ENDS, ...PROCESSOR_BACK_ENDS, "debug"];
const MOST_THREADS = 1024;

interface Settings extends DeviceOptions {
  readonly trace: Trace | undefined;
}

async function load(backEnds: BackEnds, name: BackEndName): Promise<BackEnd> {
  const loader = backEnds[name];
  if (loader) return loader();
  if (!globalThis.process?.versions?.node) {
    throw new DeviceError(
      "no-such-device",
      `The ${name} device calls native code, which a browser cannot. Use "wasm".`,
    );
  }
  throw new DeviceError(
    "no-such-device",
    `This version of warpweft has no ${name} back end. Install a version that has one, or use ` +
      `${Object.keys(backEnds).map(show).join(" or ")}.`,
  );
}

function checkDeviceOptions(options: DeviceOptions | undefined): DeviceOptions {
  const { threads, warpSize, requires, gpuDevice } = checkOptions(
    options,
    ["threads", "warpSize", "requires", "gpuDevice"],
    "openDevice",
  );
  if (threads !== undefined) checkInteger(threads, 1, MOST_THREADS, "The option threads");
  if (warpSize !== undefined && !(Number.isInteger(warpSize) && Number.isInteger(Math.log2(warpSize)))) {
    throw new UsageError("bad-option", `The option warpSize is ${show(warpSize)}. It must be a power of two.`);
  }
  if (requires !== undefined && (!Array.isArray(requires) || requires.some((item) => typeof item !== "string"))) {
    throw new UsageError("bad-option", `The option requires is ${show(requires)}. Pass an array such as ["f64"].`);
  }
  if (gpuDevice !== undefined && typeof Object(gpuDevice).createComputePipeline !== "function") {
    throw new UsageError(
      "bad-option",
      `The option gpuDevice is ${show(gpuDevice)}. Pass what adapter.requestDevice() gives.`,
    );
  }
  return { threads, warpSize, requires, gpuDevice };
}

function checkSuits(info: DeviceInfo, { warpSize, requires = [] }: DeviceOptions): void {
  const missing = requires.find((feature) => !info.features.includes(feature));
  if (missing !== undefined) {
    throw new DeviceError(
      "missing-feature",
      `${info.name} lacks the feature ${show(missing)}. It has ${show(info.features)}. Open another device.`,
    );
  }
  if (warpSize !== undefined) checkWarpSize(warpSize, info, "openDevice");
}

/** Unless the user has chosen the index, the ranks on one host spread over the GPUs like that one. */
async function open(
  backEnds: BackEnds,
  name: BackEndName,
  index: number,
  options: Settings,
  isChosen = false,
): Promise<Device> {
  const backEnd = await load(backEnds, name);
  const infos = await backEnd.list(options);
  if (index >= infos.length) {
    throw new DeviceError(
      "no-such-device",
      `There is no device ${name}:${index}, as the ${name} back end has ${infos.length}. See listDevices().`,
    );
  }
  const opened = isChosen ? index : sharedIndex(name, infos, index);
  checkSuits(infos[opened], options);
  const driver = await backEnd.open(opened, { ...options, threads: options.threads ?? sharedThreads() });
  const trace = options.trace?.newDevice(`${name}${opened ? `:${opened}` : ""}, ${driver.info.name}`);
  return deviceOn(name, driver, options.warpSize ?? driver.info.warpSize, trace);
}

/** The first real GPU that suits, else the processor. Never `debug`, which is thousands of times slower. */
async function openBest(backEnds: BackEnds, options: Settings): Promise<Device> {
  const refusals: { name: BackEndName; error: DeviceError }[] = [];
  const attempt = <T>(name: BackEndName, work: Promise<T>): Promise<T | undefined> =>
    work.catch((error) => {
      if (!(error instanceof DeviceError)) throw error;
      refusals.push({ name, error });
      return undefined;
    });
  for (const name of [...GPU_BACK_ENDS, ...PROCESSOR_BACK_ENDS].filter((one) => one in backEnds)) {
    const listing = load(backEnds, name).then((backEnd) => backEnd.probe?.(true) ?? backEnd.list());
    for (const [index, { isGpu }] of ((await attempt(name, listing)) ?? []).entries()) {
      if (!isGpu && GPU_BACK_ENDS.some((gpu) => gpu === name)) continue;
      const device = await attempt(name, open(backEnds, name, index, options));
      if (device) return device;
    }
  }
  if (refusals.length === 1) throw refusals[0].error;
  const reasons = refusals.map(({ name, error }) => `\n${name}: ${error.message}`);
  throw new DeviceError("no-such-device", `No device can be used here.${reasons.join("")}`);
}

export async function openFrom(
  backEnds: BackEnds,
  name: unknown,
  options: DeviceOptions | undefined,
  openTrace?: OpenTrace,
): Promise<Device> {
  const tracePath = globalThis.process?.env?.WARPWEFT_TRACE;
  const checked = { ...checkDeviceOptions(options), trace: tracePath ? await openTrace?.(tracePath) : undefined };
  if (checked.gpuDevice) {
    if (name === undefined || name === "webgpu" || name === "webgpu:0") return open(backEnds, "webgpu", 0, checked);
    throw new UsageError("bad-option", `The option gpuDevice is for "webgpu", and the name is ${show(name)}.`);
  }
  const wanted = name === undefined ? globalThis.process?.env?.WARPWEFT_DEVICE || undefined : name;
  if (wanted === undefined) return openBest(backEnds, checked);
  const [, backEndName, index] = (typeof wanted === "string" && /^([a-z]+)(?::(\d+))?$/.exec(wanted)) || [];
  const known = ALL_BACK_ENDS.find((one) => one === backEndName);
  if (known) return open(backEnds, known, Number(index ?? 0), checked, index !== undefined);
  throw new UsageError(
    "bad-device-name",
    `${name === undefined ? "WARPWEFT_DEVICE" : "The name given to openDevice"} is ${show(wanted)}. ` +
      `Use one of ${ALL_BACK_ENDS.join(", ")}, with an index such as "cuda:1" if need be. Options come second.`,
  );
}

export async function listFrom(backEnds: BackEnds): Promise<DeviceListing[]> {
  const listings: DeviceListing[] = [];
  for (const backend of ALL_BACK_ENDS) {
    try {
      const backEnd = await load(backEnds, backend);
      const infos = await (backEnd.probe?.(false) ?? backEnd.list());
      for (const [index, { name, memoryBytes, features }] of infos.entries()) {
        const id = index === 0 ? backend : `${backend}:${index}`;
        listings.push({ available: true, backend, id, name, memoryBytes, features: new Set(features) });
      }
    } catch (error) {
      if (!(error instanceof DeviceError)) throw error;
      listings.push({ available: false, backend, reason: error.message });
    }
  }
  return listings;
}
