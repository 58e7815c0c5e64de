import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { kernel, openDevice, view } from "warpweft";
import { testWith } from "../support/back-ends.ts";
import { programs } from "../support/programs.ts";

const { folder, run, write } = programs();
const TESTS = { cpu: await testWith("cpu"), wasm: await testWith("wasm"), debug: test };
afterEach(() => vi.unstubAllEnvs());

function readTrace(name) {
  const events = JSON.parse(readFileSync(join(folder, name), "utf8"));
  const titles = new Map(events.filter(({ ph }) => ph === "M").map(({ pid, tid, args }) => [tid ?? pid, args.name]));
  const spans = events.filter(({ ph }) => ph === "X");
  return { titles, spans, on: (title) => spans.filter(({ tid }) => titles.get(tid).startsWith(title)) };
}
const names = (spans) => spans.map(({ cat, name }) => `${cat}: ${name}`);
const end = ({ ts, dur }) => ts + dur;

const poke = kernel(
  ["i32", view("i32")],
  (acc, at, x) => {
    acc.print("poke", at);
    x[at] += 1;
  },
  { name: "poke" },
);
const ONE = { blocks: 1, threads: 1 };

describe.each(["cpu", "wasm", "debug"])("%s", (backEnd) => {
  TESTS[backEnd]("a trace has each queue's work in order, and changes no result", async () => {
    vi.stubEnv("WARPWEFT_TRACE", join(folder, `${backEnd}.json`));
    const printed = vi.spyOn(console, "log").mockImplementation(() => {});
    const before = performance.now();
    const device = await openDevice(backEnd);
    const [first, second] = [device.createQueue(), device.createQueue()];
    const x = device.from(Int32Array.of(1, 2, 3));
    first.fill(x, 5);
    first.launch(poke, ONE, 1, x);
    first.enqueue(async function nap() {
      await new Promise((resolve) => setTimeout(resolve, 20));
    });
    second.waitFor(first.record());
    second.launch(poke, ONE, 2, x);
    expect(await second.read(x)).toEqual(Int32Array.of(5, 6, 6));
    second.launch(poke, ONE, 3, x);
    second.enqueue(() => expect.unreachable());
    await expect(second.wait()).rejects.toThrow("index 3");
    first.enqueue(() => Promise.reject(new Error("No.")));
    await expect(first.wait()).rejects.toThrow("No.");
    await device.close();
    const after = performance.now();
    expect(printed.mock.calls.flat()).toEqual(["poke 1", "poke 2", "poke 3"]);
    printed.mockRestore();

    const { titles, spans, on } = readTrace(`${backEnd}.json`);
    expect(titles.get(spans[0].pid)).toBe(`${backEnd}, ${device.name}`);
    const [one, two, host] = [on("queue 1"), on("queue 2"), on("host")];
    expect(names(host)).toEqual(["copy: device.from", "compile: compile poke"]);
    expect(names(one)).toEqual(["fill: fill", "kernel: poke", "host: nap", "host: host function"]);
    expect(names(two)).toEqual(["kernel: poke", "copy: copy", "kernel: poke"]);
    expect([one[0].args, one[3].args, two[1].args]).toEqual([{ bytes: 12 }, { error: "No." }, { bytes: 12 }]);
    expect(two[0].args).toEqual({ blocks: [1, 1, 1], threads: [1, 1, 1] });
    expect(two[2].args.error).toContain("index 3");
    expect(one[2].dur).toBeGreaterThan(15_000);
    expect(two[0].ts).toBeGreaterThan(one[2].ts);
    for (const track of [one, two]) {
      for (let n = 1; n < track.length; n++) expect(track[n].ts).toBeGreaterThan(end(track[n - 1]) - 0.001);
    }
    // The device's times lie within the host's own.
    expect(Math.min(...spans.map(({ ts }) => ts))).toBeGreaterThan(1000 * before);
    expect(Math.max(...spans.map(end))).toBeLessThan(1000 * after);
  });

  TESTS[backEnd]("a trace shows the grid that was asked for, however the device runs it", async () => {
    vi.stubEnv("WARPWEFT_TRACE", join(folder, `${backEnd}-grid.json`));
    const device = await openDevice(backEnd);
    const queue = device.createQueue();
    const number = kernel([view("i32")], (acc, x) => {
      x[acc.globalIdx.x] = acc.globalIdx.x;
    });
    queue.launch(number, { blocks: 3, threads: 32 }, device.alloc("i32", 96));
    await queue.wait();
    await device.close();
    const launches = readTrace(`${backEnd}-grid.json`).spans.filter(({ cat }) => cat === "kernel");
    expect(launches.map(({ args }) => args)).toEqual([{ blocks: [1, 1, 3], threads: [1, 1, 32] }]);
  });
});

test("a path that cannot be written is refused when a device is opened", async () => {
  vi.stubEnv("WARPWEFT_TRACE", join(folder, "no-such-folder", "trace.json"));
  await expect(openDevice("debug")).rejects.toMatchObject({ name: "UsageError", code: "bad-trace-file" });
});

const FILL = `
  const device = await ww.openDevice(process.env.BACK_END ?? "debug");
  const queue = device.createQueue();
  const flags = device.alloc("i32", 2, { memory: "unified" });
  queue.fill(flags, 0);`;

test("an uncaught error leaves a whole trace", async () => {
  const text = `${FILL} await new Promise((resolve) => queue.enqueue(() => new Promise(resolve))); throw new Error();`;
  expect((await run(text, { WARPWEFT_TRACE: join(folder, "thrown.json") })).status).toBe(1);
  expect(readTrace("thrown.json").spans).toMatchObject([{ cat: "fill" }, { cat: "host", args: { unfinished: true } }]);
});

TESTS.wasm("process.exit leaves a whole trace, with the kernel that was running", async () => {
  const text = `${FILL}
    const spin = ww.kernel([ww.view("i32")], (acc, flags) => {
      while (acc.atomicLoad(flags, 0) === 0) acc.atomicStore(flags, 1, 1);
    }, { name: "spin" });
    await queue.wait();
    queue.launch(spin, { blocks: 1, threads: 1 }, flags);
    while (Atomics.load(flags.hostArray(), 1) === 0) await new Promise((resolve) => setTimeout(resolve, 1));
    process.exit(3);`;
  expect((await run(text, { BACK_END: "wasm", WARPWEFT_TRACE: join(folder, "exit.json") })).status).toBe(3);
  const spans = readTrace("exit.json").on("queue");
  expect(spans).toMatchObject([{ name: "fill" }, { name: "spin", args: { unfinished: true } }]);
});

test("each rank and each worker thread has a file of its own", async () => {
  const text = `${FILL}
    import { Worker } from "node:worker_threads";
    new Worker(${JSON.stringify(write(`${FILL} queue.fill(flags, 1);`))}, { execArgv: [] });`;
  const { status } = await run(text, { WARPWEFT_TRACE: join(folder, "many.json"), OMPI_COMM_WORLD_RANK: "2" });
  const files = readdirSync(folder).filter((name) => name.startsWith("many"));
  expect([status, files.sort()]).toEqual([0, ["many.rank2.json", "many.rank2.thread1.json"]]);
  expect(files.map((name) => readTrace(name).spans.length)).toEqual([1, 2]);
});
