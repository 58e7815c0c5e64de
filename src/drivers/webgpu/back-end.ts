// The `webgpu` back end. Until a device is opened it loads nothing more, as `openDevice()` asks it everywhere.
/// <reference types="@webgpu/types" />
import { DeviceError } from "../../core/errors.ts";
import type { BackEnd } from "../../runtime/driver.ts";
import { abilitiesOf, describe } from "./abilities.ts";

/** Where WebGPU comes from. */
export interface Provider {
  /** Rejects with a `DeviceError` if there is none. */
  gpu(): Promise<GPU>;
  /** What to do if it has no adapter. */
  readonly advice: string;
}

export const ADAPTER_OPTIONS: GPURequestAdapterOptions = { powerPreference: "high-performance" };

export const ownGpu = (): GPU | undefined => (globalThis as { navigator?: { gpu?: GPU } }).navigator?.gpu;

export const noAdapter = ({ advice }: Provider): DeviceError =>
  new DeviceError("no-such-device", `WebGPU finds no adapter. ${advice}`);

const BROWSER: Provider = {
  async gpu() {
    const gpu = ownGpu();
    if (gpu) return gpu;
    throw new DeviceError(
      "no-such-device",
      'There is no navigator.gpu. It takes a browser with WebGPU, and a page from HTTPS or localhost. Or use "wasm".',
    );
  },
  advice: 'Check that the browser\'s hardware acceleration is on, or use "wasm".',
};

export function webGpuBackEnd(provider = BROWSER): BackEnd {
  async function findAdapter(): Promise<GPUAdapter> {
    const adapter = await (await provider.gpu()).requestAdapter(ADAPTER_OPTIONS);
    if (adapter) return adapter;
    throw noAdapter(provider);
  }
  return {
    list: async (options) => [describe(abilitiesOf((options?.gpuDevice as GPUDevice) ?? (await findAdapter())))],
    async open(_, { gpuDevice }) {
      const { requestDevice, webGpuDriver } = await import("./driver.ts");
      const device = (gpuDevice as GPUDevice) ?? (await requestDevice(await findAdapter()));
      return webGpuDriver(device, { isOwn: !gpuDevice });
    },
  };
}
