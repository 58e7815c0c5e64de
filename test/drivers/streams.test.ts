// Halting, blocking and cancelling, through the interface that the runtime uses.
import { describe, expect, onTestFinished, test } from "vitest";
import { kernel, openDevice, view } from "warpweft";
import { cpuBackEnd } from "../../src/drivers/cpu/index.ts";
import { debugBackEnd } from "../../src/drivers/debug/node.ts";
import { wasmBackEnd } from "../../src/drivers/wasm/index.ts";
import { nodeThreads } from "../../src/drivers/wasm/node.ts";
import { THIS_THREAD } from "../../src/drivers/wasm/threads.ts";
import { openFrom } from "../../src/runtime/open.ts";
import { testWith } from "../support/back-ends.ts";

const ONE = { blocks: 1, threads: 1 };
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const onCpu = await testWith("cpu");

const poke = kernel([view("i32"), "i32"], (acc, x, at) => void acc.atomicAdd(x, at, 1), { name: "poke" });
const shout = kernel([view("i32"), "i32"], (acc, x, count) => {
  for (let n = 0; n < count; n++) acc.print(acc.blockIdx.x, n);
});
// These count their blocks in x[0]. The first reads no atomic in its loop, and the second does little but report.
const endless = kernel([view("i32"), "i32"], (acc, x, step) => {
  acc.atomicAdd(x, 0, 1);
  while (x[1] === 0) x[2] ^= step;
});
const chatter = kernel([view("i32"), "i32"], (acc, x, step) => {
  acc.atomicAdd(x, 0, 1);
  for (let n = 0; x[1] === 0; n = (n + step) & 0xffff) if (n === 0) acc.print("still here");
});

const MODES = {
  debug: () => debugBackEnd,
  cpu: () => cpuBackEnd,
  wasm: () => wasmBackEnd(nodeThreads()),
  "wasm on one worker": () => wasmBackEnd({ ...nodeThreads(), canShareMemory: false }),
  "wasm on this thread": () => wasmBackEnd(THIS_THREAD),
};

/** The runtime serves only to make launches, which are caught on their way to the compiler. */
async function open(mode, manner = { blocking: false, cancellable: true }) {
  const backEnd = MODES[mode]();
  const driver = await backEnd.open(0, { threads: 2 });
  const streams = [];
  onTestFinished(() => {
    for (const stream of streams) stream.close();
    driver.close();
  });
  let caught;
  const catcher = await debugBackEnd.open(0, {});
  catcher.compile = (launch) => (caught = launch).program;
  catcher.openStream = () => ({ launch() {}, poll() {}, close() {}, mark: (reached) => reached({ lines: [] }) });
  const front = await openFrom({ debug: () => ({ ...debugBackEnd, open: () => catcher }) }, "debug", {});

  return {
    driver,
    buffer(kind = "unified") {
      const memory = driver.allocate(16, kind);
      return { memory, array: memory.host && new Int32Array(memory.host.buffer, memory.host.byteOffset, 4) };
    },
    async stream() {
      streams.push(await driver.openStream(manner));
      return streams.at(-1);
    },
    async launch(fn, grid, { memory }, scalar) {
      const queue = front.createQueue();
      queue.launch(fn, grid, front.alloc("i32", 4), scalar);
      await queue.wait();
      const launch = { ...caught, views: [{ ...caught.views[0], memory }] };
      return [await driver.compile(launch, manner), launch];
    },
  };
}

const reach = (stream) => new Promise((resolve) => stream.mark(resolve));
const faultsOf = ({ faults = [], error }) => error ?? faults.map(({ launch, error }) => [launch, error.code]);
const whole = (target) => ({ target, targetOffset: 0, runBytes: 16, axes: [] });
const download = (driver, { memory }, array) => ({
  ...whole(driver.borrow(array.buffer)),
  source: memory,
  sourceOffset: 0,
});

describe.each(Object.keys(MODES))("%s", (mode) => {
  const it = mode === "cpu" ? onCpu : test;

  it.each(["device", "unified"])("a fault names its launch, and halts all work until resume (%s)", async (kind) => {
    const rig = await open(mode);
    const [stream, other, x] = [await rig.stream(), await rig.stream(), rig.buffer(kind)];
    const [good, bad] = [await rig.launch(poke, ONE, x, 0), await rig.launch(poke, { blocks: 9, threads: 1 }, x, 7)];
    for (let round = 1; round <= 20; round++) {
      const [early, late, after] = [0, 1, 2].map(() => new Int32Array(4));
      stream.launch(...good);
      const marks = [reach(stream)];
      stream.launch(...good);
      if (round % 2) stream.copy(download(rig.driver, x, early));
      for (const launch of [good, bad, good, bad]) stream.launch(...launch);
      if (round % 4 < 2) stream.copy(download(rig.driver, x, late));
      marks.push(reach(stream));
      stream.fill({ ...whole(x.memory), pattern: Uint8Array.of(9) });
      for (const launch of [good, bad]) stream.launch(...launch);
      marks.push(reach(stream));
      expect((await Promise.all(marks)).map(faultsOf)).toEqual([[], [[2, "index-out-of-bounds"]], []]);
      stream.launch(...good);
      expect(faultsOf(await reach(stream))).toEqual([]);
      other.copy(download(rig.driver, x, after));
      await reach(other);
      expect([early[0], late[0], ...after]).toEqual([round % 2 ? 3 * round - 1 : 0, 0, 3 * round, 0, 0, 0]);
      stream.resume();
    }
  });

  it("finish reports every mark, with all that was printed, and the event loop never turns", async () => {
    const rig = await open(mode);
    expect(rig.driver.canBlock).toBe(mode !== "wasm on one worker");
    if (!rig.driver.canBlock) return;
    const [stream, x, out] = [await rig.stream(), rig.buffer("device"), new Int32Array(4)];
    // More than a worker's mailbox holds.
    const lines = mode === "debug" ? 10 : 30_000;
    const loud = await rig.launch(shout, { blocks: 4, threads: 1 }, x, lines);
    const [good, bad] = [await rig.launch(poke, ONE, x, 1), await rig.launch(poke, ONE, x, 4)];
    for (const round of [1, 2, 3]) {
      const outcomes = [];
      for (const launch of [loud, good, bad]) {
        stream.launch(...launch);
        stream.copy(download(rig.driver, x, out));
        stream.mark((outcome) => outcomes.push(outcome));
      }
      stream.finish();
      expect(outcomes.map(faultsOf)).toEqual([[], [], [[0, "index-out-of-bounds"]]]);
      expect([new Set(outcomes[0].lines).size, out[1]]).toEqual([4 * lines, round]);
      stream.resume();
      // Later rounds find the workers running.
      await pause(100);
    }
  });

  it("it knows its threads and its free memory", async () => {
    const { driver } = await open(mode);
    expect(driver.info.multiprocessors).toBe(mode === "cpu" || mode === "wasm" ? 2 : 1);
    expect(driver.freeMemoryBytes()).toBeGreaterThan(0);
    expect(driver.freeMemoryBytes()).toBeLessThanOrEqual(driver.info.memoryBytes);
  });

  if (mode !== "cpu") {
    it("a buffer that is detached under a copy gives a coded error, and the stream goes on", async () => {
      const rig = await open(mode);
      const [stream, x, out] = [await rig.stream(), rig.buffer("device"), new Int32Array(4)];
      const copy = download(rig.driver, x, out);
      structuredClone(out, { transfer: [out.buffer] });
      stream.launch(...(await rig.launch(poke, ONE, x, 0)));
      stream.copy(copy);
      expect((await reach(stream)).error.code).toBe("detached-array");
      const next = new Int32Array(4);
      stream.copy(download(rig.driver, x, next));
      expect([faultsOf(await reach(stream)), next[0]]).toEqual([[], 1]);
    });
  }
});

describe.each(["cpu", "wasm"])("%s", (mode) => {
  const it = mode === "cpu" ? onCpu : test;

  it.each([
    ["silent", endless],
    ["printing", chatter],
  ])("cancel stops a %s endless kernel on all its threads, and no other stream's", async (_, fn) => {
    const rig = await open(mode);
    const [stream, other, x, y] = [await rig.stream(), await rig.stream(), rig.buffer(), rig.buffer()];
    const [doomed, good] = [await rig.launch(fn, { blocks: 5, threads: 1 }, x, 1), await rig.launch(poke, ONE, x, 3)];
    // Or a failure here would hang the whole run, as a stream closes only once it stands still.
    onTestFinished(() => [stream, other].forEach((one) => void one.cancel()));
    other.launch(...(await rig.launch(endless, ONE, y, 1)));
    let isOtherDone = false;
    const otherDone = reach(other).then(() => (isOtherDone = true));
    for (let round = 0; round < 3; round++) {
      x.array[0] = 0;
      stream.launch(...doomed);
      stream.launch(...good);
      const ended = reach(stream);
      // On wasm, the other stream may have the worker that would help.
      while (Atomics.load(x.array, 0) < (mode === "cpu" ? 2 : 1)) await pause(1);
      stream.cancel();
      expect([faultsOf(await ended), x.array[3]]).toEqual([[], round]);
      stream.resume();
      stream.launch(...good);
      await reach(stream);
    }
    expect(isOtherDone).toBe(false);
    other.cancel();
    await otherDone;
  });
});

onCpu("a pinned buffer keeps its memory", async () => {
  const { driver } = await open("cpu");
  const { buffer } = new Int32Array(64);
  expect(driver.pin(buffer)).toBe(true);
  const { port1 } = new MessageChannel();
  onTestFinished(() => port1.close());
  for (const detach of [
    () => port1.postMessage(buffer, [buffer]),
    () => structuredClone(buffer, { transfer: [buffer] }),
    () => buffer.transfer(),
  ]) {
    // Versions of Node differ in whether they refuse or copy.
    await (async () => detach())().catch(() => {});
    expect(buffer.byteLength).toBe(256);
  }
});

onCpu(
  "launches and copies reach each element once, forward or backward, through the caches or around them",
  async () => {
    const device = await openDevice("cpu", { threads: 3 });
    onTestFinished(() => device.close());
    const queue = device.createQueue();
    const count = kernel([view("u8")], (acc, x) => {
      for (const i of acc.elements(x.length)) x[i] += i % 7;
    });
    const length = 2 ** 21 + 77;
    const [x, saved] = [device.alloc("u8", length), device.alloc("u8", length + 6)];
    for (const grid of [{ elements: length }, { blocks: 1001, threads: 16 }]) {
      for (const _ of ["forward", "backward"]) queue.launch(count, grid, x);
    }
    saved.storage.isCold = true;
    const expected = Uint8Array.from({ length: length + 6 }, (_, i) =>
      i < 3 || i >= length + 3 ? 0 : 4 * ((i - 3) % 7),
    );
    for (const _ of ["forward", "backward"]) {
      queue.copy(saved.subView(3, length), x);
      expect(Buffer.compare(await queue.read(saved.subView(0, length + 6)), expected)).toBe(0);
      queue.fill(saved, 0);
    }
  },
);
