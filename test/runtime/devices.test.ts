import { expect, test } from "vitest";
import { constant, DeviceError, emit, kernel, listDevices, openDevice, UsageError, view } from "warpweft";
import { rejection } from "../support/outcomes.ts";

test("every back end is listed, with a device that opens or with a reason", async () => {
  const listings = await listDevices();
  const names = ["cpu", "cuda", "debug", "hip", "opencl", "wasm", "webgpu"];
  expect([...new Set(listings.map(({ backend }) => backend))].sort()).toEqual(names);
  for (const listing of listings) {
    if (listing.available) {
      const device = await openDevice(listing.id);
      expect(device).toMatchObject({ backend: listing.backend, name: listing.name, features: listing.features });
      await device.close();
    } else {
      const error = await rejection(openDevice(listing.backend));
      expect([error instanceof DeviceError, error.message]).toEqual([true, listing.reason]);
    }
  }
});

test("the options of openDevice take effect", async () => {
  const device = await openDevice("debug:0", { warpSize: 4, requires: ["f64", "hostMemory"], threads: 1 });
  const size = kernel([view("i32")], (acc, out) => {
    out[0] = acc.warp.size;
  });
  const [queue, out] = [device.createQueue(), device.alloc("i32", 1)];
  queue.launch(size, { blocks: 1, threads: 1 }, out);
  expect([device.warpSize, ...(await queue.read(out))]).toEqual([4, 4]);
  expect(device).toMatchObject({ maxThreadsPerBlock: 1024, sharedMemoryBytes: 98304 });
});

test.each([
  ["debug:1", undefined, DeviceError, "no-such-device"],
  ["debug", { warpSize: 128 }, DeviceError, "warp-size"],
  ["debug", { requires: ["f128"] }, DeviceError, "missing-feature"],
  ["gpu", undefined, UsageError, "bad-device-name"],
  ["debug:-1", undefined, UsageError, "bad-device-name"],
  [{ threads: 2 }, undefined, UsageError, "bad-device-name"],
  ["debug", { threads: 0 }, UsageError, "bad-value"],
  ["debug", { warpSize: 12 }, UsageError, "bad-option"],
  ["debug", { requires: "f64" }, UsageError, "bad-option"],
  ["debug", { thread: 2 }, UsageError, "bad-option"],
])("openDevice(%j, %j) is refused", async (name, options, errorClass, code) => {
  const error = await rejection(openDevice(name, options));
  expect([error.constructor, error.code]).toEqual([errorClass, code]);
});

test("emit specialises on the block shape and the constants", async () => {
  const stamp = kernel([constant("i32"), view("i32")], (acc, factor, out) => {
    out[acc.threadIdx.x] = factor * acc.blockDim.y;
  });
  for (const target of ["ir", "c"]) {
    expect(await emit(stamp, target, { threads: [3, 32], constants: [1001] })).toMatch(/\b3003\b|\b1001\b/);
  }
  expect((await rejection(emit(stamp, "ir"))).code).toBe("argument-count");
  expect((await rejection(emit(stamp, "ir", { constants: [0.5] }))).code).toBe("bad-value");
  expect((await rejection(emit(stamp, "ir", { constants: [1], threads: 2048 }))).code).toBe("bad-grid");
  expect((await rejection(emit(stamp, "toString"))).code).toBe("bad-target");
  expect((await rejection(emit(() => {}, "ir"))).code).toBe("not-a-kernel");
});
