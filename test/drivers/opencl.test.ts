import { existsSync, readFileSync } from "node:fs";
import { expect, describe as group, test, vi } from "vitest";
import { kernel, openDevice, view } from "warpweft";
import { CL } from "../../src/drivers/opencl/bindings.ts";
import { describe } from "../../src/drivers/opencl/devices.ts";
import { Session } from "../../src/drivers/opencl/session.ts";
import { programs } from "../support/programs.ts";

const { run } = programs();
const ok = (stdout) => ({ status: 0, stdout, stderr: "" });
const isRequired = process.env.WARPWEFT_REQUIRE?.split(",").includes("opencl");

function deviceWith(changes) {
  const all = {
    ...{ NAME: "Test", VERSION: "OpenCL 3.0 NEO", PROFILE: "FULL_PROFILE", EXTENSIONS: "", TYPE: [4] },
    ...{ AVAILABLE: [1], COMPILER_AVAILABLE: [1], ENDIAN_LITTLE: [1], SINGLE_FP_CONFIG: [6] },
    ...{ MAX_WORK_GROUP_SIZE: [512], MAX_WORK_ITEM_SIZES: [256, 512, 512], LOCAL_MEM_SIZE: [65536], ...changes },
  };
  const bytes = (value) =>
    Buffer.from(typeof value === "string" ? `${value}\0` : BigUint64Array.from(value, BigInt).buffer);
  const properties = Object.entries(all).map(([name, value]) => [CL[`DEVICE_${name}`], bytes(value).toString("hex")]);
  return describe({ handle: 1, properties: Object.fromEntries(properties) });
}

test("features and limits come from the device's flags", () => {
  expect(deviceWith({}).info).toMatchObject({ isGpu: true, features: [], warpSizes: [1], maxThreadsPerBlock: 256 });
  const flags = { EXTENSIONS: "cl_khr_fp64 cl_khr_int64_base_atomics", ATOMIC_FENCE_CAPABILITIES: [2 | 32] };
  expect(deviceWith(flags).info.features).toEqual(["f64", "atomic64", "deviceSync"]);
  expect(deviceWith({ SINGLE_FP_CONFIG: [128 | 7] }).info.features).toEqual(["ieee"]);
  expect(deviceWith({ SINGLE_FP_CONFIG: [7] }).info.features).toEqual([]);
  expect(deviceWith({ TYPE: [2] }).info.isGpu).toBe(false);
  expect(deviceWith({ VERSION: "OpenCL 1.1 Mesa" })).toMatch(/1\.2 is needed\. Update/);
});

test("subgroups are used only if their size can be fixed and lanes may be missing", () => {
  const EXTENSIONS = "cl_khr_subgroup_ballot cl_khr_subgroup_shuffle cl_intel_required_subgroup_size";
  const full = { EXTENSIONS, SUB_GROUP_SIZES_INTEL: [8, 16, 32] };
  expect(deviceWith(full).info.warpSizes).toEqual([1, 2, 4, 8, 16]);
  expect(deviceWith({ ...full, EXTENSIONS: "cl_khr_subgroups cl_intel_required_subgroup_size" }).info.warpSize).toBe(1);
  expect(deviceWith({ ...full, VERSION: "OpenCL 3.0 PoCL HSTR: cpu" }).info.warpSize).toBe(1);
});

test("a missing library is a DeviceError that says what to install", async () => {
  const text = `await ww.openDevice("opencl").catch((error) => console.log(error.name, error.message));`;
  const { stdout } = await run(text, { WARPWEFT_OPENCL: "/nowhere/libOpenCL.so" });
  expect(stdout).toMatch(/^DeviceError .*Install your GPU's OpenCL driver/);
});

group.skipIf(!isRequired)("with an OpenCL runtime (WARPWEFT_REQUIRE=opencl)", () => {
  const ONE = { blocks: 1, threads: 1 };

  test("our numbers are those of the headers", () => {
    const header = ["cl.h", "cl_ext.h"].map((name) => readFileSync(`/usr/include/CL/${name}`, "utf8")).join("");
    const inHeader = (name) => {
      const [, shift, plain] = new RegExp(`#define CL_${name}\\s+(?:\\(1 << (\\d+)\\)|(\\S+))`).exec(header);
      return shift ? 2 ** Number(shift) : Number(plain);
    };
    expect(CL).toEqual(Object.fromEntries(Object.keys(CL).map((name) => [name, inHeader(name)])));
  });

  test.skipIf(existsSync("/dev/dri"))("listing loads no vendor's driver, and openDevice() prefers cpu", async () => {
    const text = `import { readFileSync } from "node:fs";
      const listed = (await ww.listDevices()).find(({ backend }) => backend === "opencl");
      const { backend } = await ww.openDevice();
      const isLoaded = () => /libpocl|libintelocl/.test(readFileSync("/proc/self/maps", "utf8"));
      const before = isLoaded();
      console.log(listed.available, backend, before, (await ww.openDevice("opencl")).name === listed.name, isLoaded());`;
    expect(await run(text, { WARPWEFT_DEVICE: "" })).toEqual(ok("true cpu false true true"));
  });

  test("a loader with no driver says what to install", async () => {
    const text = `await ww.openDevice("opencl").catch((error) => console.log(error.code, error.message));`;
    expect((await run(text, { OCL_ICD_VENDORS: import.meta.dirname })).stdout).toMatch(/^no-such-device .*Install/);
  });

  test("a process ends by itself, and an endless kernel holds up neither file I/O nor process.exit", async () => {
    const start = `const device = await ww.openDevice("opencl");
      const [queue, x] = [device.createQueue(), device.alloc("i32", 2, { memory: "unified" })];
      const spin = ww.kernel(["i32", ww.view("i32")], (acc, until, x) => {
        do acc.atomicStore(x, 1, 1);
        while (acc.atomicLoad(x, 0) !== until);
      });
      const launch = (until) => queue.launch(spin, { blocks: 1, threads: 1 }, until, x);`;
    expect(await run(`${start} launch(0); queue.enqueue(() => console.log(x.hostArray()[1]));`)).toEqual(ok("1"));
    const endless = `${start} launch(1);
      while (x.hostArray()[1] === 0) await (await import("node:fs/promises")).stat(".");
      process.exit(3);`;
    expect(await run(endless)).toMatchObject({ status: 3, stderr: "" });
  });

  test("exhausted memory is a DeviceError, and disposing of buffers makes room", async () => {
    const device = await openDevice("opencl");
    const shape = [Math.floor(device.memoryBytes / 2 ** 24), 2 ** 20];
    const buffers = Array.from({ length: 16 }, () => device.alloc("u8", shape));
    const tooMuch = () => buffers.push(device.alloc("u8", shape));
    expect(tooMuch).toThrow(
      expect.objectContaining({ code: "out-of-memory", message: expect.stringMatching(/Dispose/) }),
    );
    buffers.pop().dispose();
    tooMuch();
    await device.close();
  });

  test("large local arrays across a barrier work, or are refused, and never crash the driver", async () => {
    const text = `const device = await ww.openDevice("opencl");
      const [queue, x] = [device.createQueue(), device.from(Int32Array.of(9, 0))];
      const roomy = ww.kernel([ww.view("i32")], (acc, x) => {
        const own = acc.local("i32", 16000);
        own[x[0]] = acc.threadIdx.x;
        acc.syncBlock();
        acc.atomicAdd(x, 1, own[9]);
      });
      for (const threads of [64, 256]) {
        queue.launch(roomy, { blocks: 1, threads }, x);
        console.log(await queue.format(x).catch((error) => error.code));
      }`;
    expect(await run(text)).toEqual(ok(expect.stringMatching(/^\[9, 2016\]\n(\[9, 34656\]|out-of-resources)$/)));
  });

  test("work that the driver aborts loses the device", async () => {
    const device = await openDevice("opencl");
    const queue = device.createQueue();
    const status = vi.spyOn(Session.prototype, "statusOf").mockReturnValue(CL.OUT_OF_RESOURCES);
    queue.fill(device.alloc("i32", 4), 1);
    await expect(queue.wait()).rejects.toMatchObject({
      code: "device-lost",
      message: expect.stringMatching(/Open it again/),
    });
    status.mockRestore();
    expect(() => device.alloc("i32", 4)).toThrow(/lost/);
  });

  test("unified memory has an address, which can be wrapped, and outlives its device in a typed array", async () => {
    const device = await openDevice("opencl");
    const queue = device.createQueue();
    const buffer = device.alloc("i32", 8, { memory: "unified" });
    const seven = kernel([view("i32")], (_, x) => void (x[1] = 7));
    queue.launch(seven, ONE, device.wrapPointer("i32", buffer.pointer + 8n, 6));
    expect(buffer.pointer % 256n).toBe(0n);
    expect(() => device.wrapPointer("i32", buffer.pointer + 8n, 7)).toThrow(/only addresses in its own/);
    const array = buffer.hostArray();
    await device.close();
    expect([...array]).toEqual([0, 0, 0, 7, 0, 0, 0, 0]);
  });

  test("lines that do not fit the log are counted, and later ones appear again", async () => {
    const device = await openDevice("opencl");
    const queue = device.createQueue();
    const chatty = kernel([], (acc) => acc.print(acc.globalIdx.x, 1n << BigInt(acc.threadIdx.x & 31)));
    const lines = [];
    const { log } = console;
    console.log = (line) => lines.push(line);
    queue.launch(chatty, { blocks: 1500, threads: 256 });
    queue.record();
    queue.launch(chatty, ONE);
    await queue.wait().finally(() => (console.log = log));
    const [notice, last] = lines.splice(-2);
    expect(new Set(lines).size + Number(/(\d+) more lines/.exec(notice)[1])).toBe(1500 * 256);
    expect(last).toBe("0 1");
    await device.close();
  });
});
