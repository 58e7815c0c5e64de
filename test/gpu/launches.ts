// Turns what a device is asked to run into the source that each GPU would get for it.
import type { GpuKernel, GpuMachine } from "../../src/codegen/gpu-c/abi.ts";
import { compile } from "../../src/compiler/compile.ts";
import { validateAfter } from "../../src/compiler/inspect.ts";
import { gpuCTarget } from "../../src/compiler/targets/gpu-c.ts";
import { debugBackEnd } from "../../src/drivers/debug/node.ts";
import { factsOf } from "../../src/drivers/gpu/kernels.ts";
import type { Launch } from "../../src/runtime/driver.ts";

/** Has `see` called with each launch on the `debug` devices that are opened from now on. */
export function watchLaunches(see: (launch: Launch) => void) {
  const { open } = debugBackEnd;
  debugBackEnd.open = async (...values) => {
    const driver = await open(...values);
    const compile = (launch: Launch) => {
      see(launch);
      return driver.compile(launch);
    };
    return { ...driver, compile };
  };
}

/** The same, on devices that run nothing and keep no data, so that views may have any size. */
export function watchDryLaunches(see: (launch: Launch) => void) {
  const { open } = debugBackEnd;
  debugBackEnd.open = async (...values) => {
    const driver = await open(...values);
    const idle = { copy() {}, fill() {}, launch: (_, launch) => see(launch) };
    return {
      ...driver,
      info: { ...driver.info, memoryBytes: 2 ** 40 },
      allocate: (_, kind) => driver.allocate(0, kind),
      openStream: (manner) => Object.assign(driver.openStream(manner), idle),
    };
  };
}

export const gpuFactsOf = (launch: Launch) => factsOf(launch, { addressOf: ({ byteOffset }) => byteOffset });

export const kernelFor = (launch: Launch, dialect: GpuMachine["dialect"], lanes: number): GpuKernel =>
  compile(launch.program, gpuFactsOf(launch), gpuCTarget({ dialect, lanes }), undefined, validateAfter);
