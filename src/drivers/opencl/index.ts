// The `opencl` back end. Until it is used it loads nothing more, as `openDevice()` asks it on every machine.
import type { BackEnd } from "../../runtime/driver.ts";
import { mayHaveGpu } from "../native/gpu-presence.ts";
import type { OpenCl } from "./bindings.ts";

const loadLibrary = async (): Promise<OpenCl> => (await import("./bindings.ts")).loadOpenCl();

export const openClBackEnd: BackEnd = {
  async list() {
    const { findDevices } = await import("./devices.ts");
    return findDevices(await loadLibrary()).map(({ info }) => info);
  },

  async probe(onlyGpus) {
    if (onlyGpus && !mayHaveGpu()) return [];
    return (await import("./devices.ts")).probeDevices(await loadLibrary());
  },

  async open(index) {
    const [{ findDevices }, { openClDriver }] = await Promise.all([import("./devices.ts"), import("./driver.ts")]);
    const library = await loadLibrary();
    return openClDriver(library, findDevices(library)[index]);
  },
};
