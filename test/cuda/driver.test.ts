// What the conformance suite cannot see of the cuda and hip drivers. Each case is a process, with a double of its own.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { programs } from "../support/programs.ts";
import { DOUBLE, ON_DOUBLE, withDouble } from "./support.ts";

const { run, folder } = programs();

const HELPERS = `
  import assert from "node:assert/strict";
  import koffi from "koffi";
  const double = koffi.load(process.env.WARPWEFT_TEST_DOUBLE);
  const count = double.func("long doubleCount(const char *)");
  const retains = double.func("int doubleRetains(int)");
  process.on("exit", () => process.stderr.write(double.func("const char *doubleTakeRefusals()")()));
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const ONE = { blocks: 1, threads: 1 };
  const poke = ww.kernel(["i32", ww.view("i32")], (acc, at, x) => { x[at] += 1; });
  const spin = ww.kernel([ww.view("i32")], (acc, flags) => {
    acc.atomicStore(flags, 1, 1);
    while (acc.atomicLoad(flags, 0) === 0);
  });
  const device = await ww.openDevice(process.env.BACK_END ?? "cuda");
  const queue = device.createQueue();
  /** Gives the function that ends the kernel. */
  const startSpinning = async (on) => {
    const flags = device.alloc("i32", 2, { memory: "pinned" });
    on.launch(spin, ONE, flags);
    while (flags.hostArray()[1] === 0) await pause(1);
    return () => (flags.hostArray()[0] = 1);
  };
  const same = (actual, expected) => assert.deepEqual([...actual], [...expected]);
`;

const passes = async (text, env = {}) =>
  expect(await run(`${HELPERS}${text}; console.log("done");`, { ...ON_DOUBLE, ...env })).toEqual({
    status: 0,
    stdout: "done",
    stderr: "",
  });

async function refusal(backEnd, env) {
  const text = `await ww.openDevice("${backEnd}").catch((error) => console.log(error.name, error.code, error.message));`;
  return (await run(text, env)).stdout;
}

test("an override that names nothing is an error, and no other place is tried", async () => {
  const env = { WARPWEFT_CUDA_DRIVER: folder, WARPWEFT_HIP_RUNTIME: join(folder, "package.json") };
  expect(await refusal("cuda", env)).toMatch(/^DeviceError missing-library .*WARPWEFT_CUDA_DRIVER points.* Install/);
  expect(await refusal("hip", env)).toMatch(/^DeviceError unusable-library .*package.json does not load.* Install/);
});

withDouble("opening", () => {
  const { WARPWEFT_TEST_CUDA: cuda, WARPWEFT_TEST_HIP: hip } = process.env;

  test.each([
    ["cuda", { CUDA_DOUBLE_VERSION: "11080" }, /old-driver .*CUDA 11\.8.*version 525/],
    ["cuda", { CUDA_DOUBLE_DEVICES: "0" }, /no-such-device .*CUDA_VISIBLE_DEVICES/],
    ["cuda", { CUDA_DOUBLE_INIT_STATUS: "803" }, /no-such-device .*DRIVER_MISMATCH.*reboot/],
    ["cuda", { CUDA_DOUBLE_VERSION: "12040" }, /unusable-library .*no more than CUDA 12.*nvrtc-cu12/],
    ["cuda", { CUDA_DOUBLE_CAPABILITY: "70" }, /unusable-library .*sm_70.*Install version 12/],
    ["cuda", { CUDA_DOUBLE_CAPABILITY: "52" }, /old-device .*5\.2/],
    ["cuda", { WARPWEFT_NVRTC: folder }, /missing-library NVRTC .*pip install/],
    ["cuda", { WARPWEFT_CUDA_DRIVER: `${cuda}/lib/stubs/libcuda.so` }, /no-such-device .*toolkit's stub/],
    ["cuda:2", {}, /no-such-device .*has 2/],
    ["hip", { CUDA_DOUBLE_HIP_VERSION: "50221153" }, /old-driver .*ROCm 6/],
    [
      "hip",
      { WARPWEFT_HIP_RUNTIME: `${hip}/lib`, LD_LIBRARY_PATH: `${hip}/lib`, HIP_VISIBLE_DEVICES: "-1" },
      /rocminfo/,
    ],
  ])("%s says what to do, case %#", async (backEnd, env, pattern) => {
    expect(await refusal(backEnd, { ...ON_DOUBLE, ...env })).toMatch(pattern);
  });

  test.each([
    ["CUDA_HOME", "", "lib64/libnvrtc.so.13"],
    ["CONDA_PREFIX", "", "lib/libnvrtc.so.12"],
    ["VIRTUAL_ENV", "", "lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13"],
    ["PATH", "bin", "lib/python3.9/dist-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"],
  ])("NVRTC is found through %s", async (variable, below, file) => {
    const root = join(folder, variable);
    mkdirSync(join(root, file, ".."), { recursive: true });
    symlinkSync(DOUBLE, join(root, file));
    // Unusable on purpose, so that the error names it, whatever else this machine has.
    const env = { ...ON_DOUBLE, WARPWEFT_NVRTC: "", CUDA_DOUBLE_VERSION: "12000", CUDA_DOUBLE_NVRTC_MAJOR: "14" };
    expect(await refusal("cuda", { ...env, [variable]: join(root, below) })).toContain(
      `${join(root, file)} is of CUDA 14`,
    );
  });

  test.each([
    ["of CUDA 12", { CUDA_DOUBLE_VERSION: "12000", CUDA_DOUBLE_NVRTC_MAJOR: "12", CUDA_DOUBLE_CAPABILITY: "61" }],
    ["that is newer than NVRTC", { CUDA_DOUBLE_NVRTC_MAJOR: "12", CUDA_DOUBLE_CAPABILITY: "120" }],
  ])("kernels run on a GPU %s", (_, env) =>
    passes(`const x = device.alloc("i32", 2); queue.launch(poke, ONE, 1, x); same(await queue.read(x), [0, 1]);`, env),
  );

  test("openDevice() says once that it passes over a GPU for want of NVRTC", async () => {
    const text = `for (const _ of [1, 2]) console.log((await ww.openDevice()).backend === "cuda");`;
    const env = { ...ON_DOUBLE, WARPWEFT_NVRTC: folder, WARPWEFT_HIP_RUNTIME: "", WARPWEFT_DEVICE: "" };
    const { stdout, stderr } = await run(text, env);
    expect(stdout).toBe("false\nfalse");
    expect(stderr.match(/Warning.*/g)).toEqual([
      expect.stringMatching(/cannot use Test double 0. NVRTC .*pip install/),
    ]);
    expect((await run("await ww.listDevices();", env)).stderr).toBe("");
    expect((await run(text, { ...env, CUDA_DOUBLE_DEVICES: "0" })).stderr).toBe("");
  });

  test.each(["cuda", "hip"])("openDeviceSync opens %s, and the event loop never turns", (BACK_END) =>
    passes(
      `const own = ww.openDeviceSync("${BACK_END}:1");
      const [blocking, x] = [own.createQueue({ blocking: true }), own.alloc("i32", 2)];
      // The double compiles no kernels for hip.
      if (own.backend === "cuda") blocking.launch(poke, ONE, 1, x);
      else blocking.fill(x.subView(1, 1), 1);
      same(blocking.readSync(x), [0, 1]);
      assert.deepEqual([own.backend, ww.openDeviceSync().backend], ["${BACK_END}", "cuda"])`,
      { WARPWEFT_DEVICE: "" },
    ),
  );

  test("openDevice() prefers the GPU, and a second process finds its kernels on disk", async () => {
    const text = `
      const best = await ww.openDevice();
      assert.equal(best.backend, "cuda");
      const other = best.createQueue();
      other.launch(poke, ONE, 0, best.alloc("i32", 1));
      await other.wait();
      assert.equal(count("nvrtcCompileProgram"), Number(process.env.COMPILATIONS))`;
    const env = { WARPWEFT_DEVICE: "", WARPWEFT_CACHE_DIR: join(folder, "cache") };
    for (const COMPILATIONS of ["1", "0"]) await passes(text, { ...env, COMPILATIONS });
  });
});

withDouble("memory", () => {
  test("blocks are used again, and given up when memory runs out", () =>
    passes(
      `for (let n = 0; n < 1000; n++) device.alloc("u8", 1000 + (n % 20)).dispose();
      assert.equal(count("cuMemAlloc_v2"), 1);
      device.alloc("u8", 10 * 2 ** 20).dispose();
      const large = device.alloc("u8", 60 * 2 ** 20);
      assert.throws(() => device.alloc("u8", 5 * 2 ** 20), { code: "out-of-memory", message: /Dispose.*nvidia-smi/ });
      large.dispose();
      same(await queue.read(device.alloc("u8", 5 * 2 ** 20).subView(7, 2)), [0, 0])`,
      { CUDA_DOUBLE_MEMORY: String(64 * 2 ** 20) },
    ));

  test("large local arrays lie in a bounded buffer, and the grid runs in slices", () =>
    passes(
      `const hoard = ww.kernel([ww.view("i32", 2), "i32"], (acc, out, step) => {
        for (const [y, x] of acc.elements(out.shape)) {
          const [words, bytes] = [acc.local("i32", 2048), acc.local("u8", [3, 7])];
          for (let k = 0; k < 2048; k += step) words[k] = 1000 * y + x + k;
          bytes[y % 3][x % 7] = 9;
          out[y][x] = words[step * (x % 8)] + bytes[y % 3][x % 7];
        }
      });
      const out = device.alloc("i32", [9, 70]);
      const expected = Array.from({ length: out.size }, (_, n) => 1000 * Math.floor(n / 70) + (n % 70) + 256 * ((n % 70) % 8) + 9);
      // Two blocks of 256 threads fit.
      for (const [grid, slices] of [[{ elements: out.shape }, 3], [{ blocks: [3, 2], threads: [8, 32] }, 3]]) {
        const before = count("cuLaunchKernel");
        queue.fill(out, 0);
        queue.launch(hoard, grid, out, 256);
        same(await queue.read(out), expected);
        assert.equal(count("cuLaunchKernel") - before, slices);
      }`,
      { CUDA_DOUBLE_MEMORY: String(32 * 4.5 * 2 ** 20) },
    ));

  test("a block's old zero fill does not overtake its next contents", () =>
    passes(`
      device.alloc("i32", 3).dispose();
      const x = device.from(Int32Array.of(1, 2, 3));
      await pause(60);
      same(await queue.read(x), [1, 2, 3])`));

  test("another library finds zeros at a pointer, and its own context current", () =>
    passes(`
      const context = new BigUint64Array(1);
      double.func("int cuDevicePrimaryCtxRetain(void *, int)")(context, 1);
      double.func("int cuCtxSetCurrent(uintptr_t)")(context[0]);
      const x = device.alloc("i32", 4);
      same(new Int32Array(koffi.view(x.pointer, 16)), [0, 0, 0, 0]);
      queue.launch(poke, ONE, 1, device.wrapPointer("i32", x.pointer + 4n, 2));
      same(await queue.read(x), [0, 0, 1, 0]);
      const current = new BigUint64Array(1);
      double.func("int cuCtxGetCurrent(void *)")(current);
      same(current, context)`));

  test("a queue shares its stream with another library, and leaves that library's stream alone", () =>
    passes(`
      const setWords = double.func("int cuMemsetD32Async(uintptr_t, uint32_t, size_t, uintptr_t)");
      const [context, made] = [new BigUint64Array(1), new BigUint64Array(1)];
      double.func("int cuDevicePrimaryCtxRetain(void *, int)")(context, 0);
      double.func("int cuCtxSetCurrent(uintptr_t)")(context[0]);
      double.func("int cuStreamCreate(void *, uint32_t)")(made, 1);
      const guest = device.createQueue({ nativeStream: made[0] });
      for (const one of [queue, guest]) {
        const x = device.alloc("i32", 2);
        one.launch(poke, ONE, 0, x);
        const { nativeStream } = one;
        for (const value of [5, 7]) {
          one.enqueue(() => assert.equal(setWords(x.pointer, value, 2, nativeStream), 0));
          one.launch(poke, ONE, 1, x);
          same(await one.read(x), [value, value + 1]);
        }
        assert.equal(one.nativeStream, nativeStream);
      }
      assert.equal(guest.nativeStream, made[0]);
      assert.notEqual(device.createQueue().nativeStream, queue.nativeStream);
      assert.throws(() => device.createQueue({ nativeStream: 5 }), { code: "bad-option" });
      await device.close();
      assert.equal(double.func("int cuStreamDestroy_v2(uintptr_t)")(made[0]), 0)`));

  test("closing frees everything but an array that JavaScript still has", () =>
    passes(`
      const [x, pinned] = [device.alloc("i32", 9), { array: device.alloc("i32", 2, { memory: "pinned" }).hostArray() }];
      queue.launch(poke, ONE, 0, x);
      queue.copy(pinned.array, x.subView(0, 2));
      await device.close();
      same(pinned.array, [1, 0]);
      assert.equal(retains(0), 1);
      pinned.array = undefined;
      for (let n = 0; n < 100 && retains(0) > 0; n++) await pause(10).then(gc);
      assert.equal(retains(0), 0)`));

  test("unified memory is pinned where the host may not touch managed memory at any time", () =>
    passes(
      `const x = device.alloc("i32", 1, { memory: "unified" });
      queue.launch(poke, ONE, 0, x);
      await queue.wait();
      same([x.hostArray()[0], count("cuMemAllocManaged")], [1, 0])`,
      { CUDA_DOUBLE_CONCURRENT_MANAGED: "0" },
    ));

  test("a host array is read in queue order, after a copy or a kernel has written it", () =>
    passes(`
      const [x, y, array] = [device.from(Int32Array.of(4, 5)), device.alloc("i32", 2), new Int32Array(2)];
      queue.copy(array, x);
      queue.copy(y, array);
      same(await queue.read(y), [4, 5]);
      const pinned = device.alloc("i32", 2, { memory: "pinned" });
      for (const expected of [1, 2]) {
        queue.launch(poke, ONE, 0, pinned);
        queue.copy(y, pinned.hostArray());
        same(await queue.read(y), [expected, 0]);
      }`));

  test.each(["cuda", "hip"])("%s: large pitched arrays go in pieces, and between two devices", (BACK_END) =>
    passes(
      `const second = await ww.openDevice(process.env.BACK_END + ":1");
      for (const shape of [[3000, 701], [2, 1100000], [3, 300, 2001]]) {
        const data = new Int32Array(shape.reduce((a, b) => a * b)).map((_, i) => i);
        const [x, y] = [device.alloc("i32", shape, { rowAlignment: 1024 }), second.alloc("i32", shape, { rowAlignment: 48 })];
        queue.copy(x, data);
        queue.copy(y, x);
        assert.ok(Buffer.from((await queue.read(y)).buffer).equals(Buffer.from(data.buffer)));
      }
      assert.equal(count("blocked"), 0);
      assert.equal(count("cuMemcpy2DAsync_v2") > 0, device.backend === "cuda");
      await second.close()`,
      { BACK_END },
    ),
  );

  test("hip: the properties, fills, kinds of memory and events", () =>
    passes(
      `same([device.name, device.warpSize, device.sharedMemoryBytes], ["Test double 0", 64, 65280]);
      assert.equal((await ww.openDevice("hip:1")).warpSize, 32);
      const start = queue.record();
      for (const memory of ["device", "pinned", "unified"]) {
        const x = device.alloc("f32", 4, { memory });
        queue.fill(x.subView(1, 2), 1.5);
        same(await queue.read(x), [0, 1.5, 1.5, 0]);
      }
      assert.ok((await queue.record().millisecondsSince(start)) > 0);
      await device.close()`,
      { BACK_END: "hip" },
    ));
});

withDouble("waiting", () => {
  test("nothing blocks JavaScript behind a running kernel", () =>
    passes(
      `const [x, array] = [device.alloc("i32", 1), new Int32Array(1)];
      queue.launch(poke, ONE, 0, x);
      await queue.wait();
      const stop = await startSpinning(queue);
      for (let n = 0; n < 3000; n++) queue.launch(poke, ONE, 0, x);
      queue.copy(array, x);
      device.alloc("u8", 40 * 2 ** 20).dispose();
      const other = device.createQueue();
      same(await other.read(device.from(Int32Array.of(7))), [7]);
      await (await import("node:fs/promises")).readFile(process.argv[1]);
      assert.equal(count("cuMemFree_v2"), 0);
      stop();
      await queue.wait();
      same([array[0], count("cuMemFree_v2")], [3001, 1]);
      // The one is device.from's own copy.
      assert.equal(count("blocked"), 1)`,
      { CUDA_DOUBLE_MEMORY: String(64 * 2 ** 20) },
    ));

  test("a queue waits for another on the device, and only record() takes a timed event", () =>
    passes(`
      const [x, other] = [device.alloc("i32", 1), device.createQueue()];
      const seen = device.alloc("i32", 1, { memory: "pinned" });
      for (const view of [x, seen]) queue.launch(poke, ONE, 0, view);
      await queue.wait();
      const stop = await startSpinning(queue);
      queue.launch(poke, ONE, 0, x);
      assert.equal(count("timed events"), 0);
      other.waitFor(queue.record());
      other.copy(seen, x);
      stop();
      // JavaScript gets no turn in which it could hand the copy over.
      while (Atomics.load(seen.hostArray(), 0) !== 2);
      await other.wait();
      assert.equal(count("timed events"), 1)`));

  test("the end of long work wakes the event loop, without a timer", async () => {
    const timers = `
      const timers = process.getBuiltinModule("node:timers");
      const { setTimeout: real } = timers;
      timers.setTimeout = (task, delay) => real(task, delay === 1 ? 1e6 : delay);`;
    const text = `
      const stop = await startSpinning(queue);
      setTimeout(stop, 20);
      await queue.wait()`;
    await passes(text, { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(timers)}` });
  });

  test("process.exit does not wait for an endless kernel", () =>
    passes(`await startSpinning(queue); console.log("done"); process.exit(0)`));

  test("nor for the loading of another kernel behind it", () =>
    passes(`
      // Through the disk cache, this leaves nothing but the loading to do.
      const earlier = await ww.openDevice("cuda:1");
      earlier.createQueue().launch(poke, ONE, 0, earlier.alloc("i32", 1));
      await earlier.close();
      await startSpinning(queue);
      device.createQueue().launch(poke, ONE, 0, device.alloc("i32", 1));
      await pause(200);
      console.log("done");
      process.exit(0)`));

  test("a lost device fails what is pending, and every later call", () =>
    passes(`
      const x = device.alloc("i32", 1);
      const stop = await startSpinning(queue);
      const pending = [queue.read(x), queue.wait()];
      double.func("void doubleLose(int)")(0);
      const lost = { name: "DeviceError", code: "device-lost", message: /ILLEGAL_ADDRESS.*new process/ };
      await Promise.all(pending.map((wait) => assert.rejects(wait, lost)));
      assert.throws(() => device.alloc("i32", 1), lost);
      assert.throws(() => queue.fill(x, 1), lost);
      await device.close();
      const second = await ww.openDevice("cuda:1");
      same(await second.createQueue().read(second.alloc("i32", 1)), [0])`));
});
