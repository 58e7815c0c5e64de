// WebGPU outside a browser: the runtime's own, as in Deno, or else Dawn from the optional package `webgpu`.

import { DeviceError } from "../../core/errors.ts";
import type { BackEnd } from "../../runtime/driver.ts";
import { mayHaveGpu } from "../native/gpu-presence.ts";
import { packagePath } from "../native/packages.ts";
import { type Abilities, ADAPTER_FIELDS, describe, LIMITS } from "./abilities.ts";
import { ADAPTER_OPTIONS, noAdapter, ownGpu, type Provider, webGpuBackEnd } from "./back-end.ts";

/** A browser blurs timestamps for the sake of privacy, and so does Dawn unless it is told not to. */
const DAWN_OPTIONS = ["disable-dawn-features=timestamp_quantization"];

/** The package is found at run time, so that no bundler asks for it. */
async function dawnUrl(): Promise<string> {
  const { pathToFileURL } = await import("node:url");
  const path = packagePath("webgpu");
  if (!path) throw new DeviceError("no-such-device", "The webgpu device needs Dawn. Run: npm install webgpu");
  return pathToFileURL(path).href;
}

async function loadDawn(): Promise<GPU> {
  const url = await dawnUrl();
  try {
    const { create } = await import(/* webpackIgnore: true */ /* @vite-ignore */ url);
    return create(DAWN_OPTIONS);
  } catch (cause) {
    throw new DeviceError("unusable-library", `The package webgpu does not load here (${cause}). Install it again.`, {
      cause,
    });
  }
}

/** Kept for good: the process crashes if Dawn's root object is collected while anything that it made is in use. */
let dawn: Promise<GPU> | undefined;

const PROVIDER: Provider = {
  async gpu() {
    const own = ownGpu();
    if (own) return own;
    dawn ??= loadDawn();
    // It may have been installed by the next time.
    dawn.catch(() => (dawn = undefined));
    return dawn;
  },
  advice: "On Linux, install Vulkan's loader (libvulkan1) and your GPU's Vulkan driver, or a recent Mesa's lavapipe.",
};

/** Text, so that a child process can run it whatever a bundler has made of this file. */
const ASK = `async (url, options, fields, limits) => {
  globalThis.gpu = (await import(url)).create([]);
  const found = await gpu.requestAdapter(options);
  const pick = (from, keys) => Object.fromEntries(keys.map((key) => [key, from[key]]));
  return found && { adapter: pick(found.info, fields), limits: pick(found.limits, limits), features: [...found.features] };
}`;

const inProcess = webGpuBackEnd(PROVIDER);

export const dawnBackEnd: BackEnd = {
  ...inProcess,
  async probe(onlyGpus) {
    if (onlyGpus && !mayHaveGpu()) return [];
    if (dawn || ownGpu()) return inProcess.list();
    const values = [await dawnUrl(), ADAPTER_OPTIONS, ADAPTER_FIELDS, LIMITS].map((value) => JSON.stringify(value));
    const { askChildProcess } = await import("../native/ask-child.ts");
    const advice = "Update your Vulkan driver, or name another in VK_ICD_FILENAMES.";
    const abilities = await askChildProcess<Abilities | null>(`(${ASK})(${values.join(", ")})`, "WebGPU", advice);
    if (abilities) return [describe(abilities)];
    throw noAdapter(PROVIDER);
  },
};
