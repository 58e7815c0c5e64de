// The tuner, with timings that the tests make up.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { cpuBackEnd } from "../../src/drivers/cpu/index.ts";
import { CpuStream } from "../../src/drivers/cpu/stream.ts";
import { DiskCache } from "../../src/drivers/native/cache.ts";
import { Contest } from "../../src/drivers/processor/contest.ts";
import { Tuner } from "../../src/drivers/processor/tuner.ts";
import { nodeWasmBackEnd } from "../../src/drivers/wasm/node.ts";
import { WasmStream } from "../../src/drivers/wasm/stream.ts";
import { openFrom } from "../../src/runtime/open.ts";
import { testWith } from "../support/back-ends.ts";

describe("a contest", () => {
  /** `timeOf` gets the version and the launch's number. The times of `depth` launches arrive together. */
  async function play(launches, timeOf, { depth = 1, hasWon = false, sizeOf = () => 1, fails = false } = {}) {
    const tally = { builds: 0, timed: 0, ofRival: 0, declared: [] };
    const buildRival = async () => (++tally.builds && fails ? Promise.reject(new Error("no compiler")) : "rival");
    const contest = new Contest("first", { buildRival, declare: (code) => tally.declared.push(code) }, hasWon);
    const pending = [];
    for (let n = 0; n < launches; n++) {
      const turn = contest.next(sizeOf(n));
      if (turn) pending.push(() => turn.ended(timeOf(turn.code, n)));
      tally.timed += Number(turn !== undefined);
      tally.ofRival += Number((turn?.code ?? contest.leader) === "rival");
      if ((n + 1) % depth !== 0) continue;
      for (const tell of pending.splice(0)) tell();
      await undefined;
    }
    return { ...tally, leader: contest.leader };
  }
  const steady = (first, rival) => (code) => (code === "first" ? first : rival);

  test.each([1, 100])("goes to a faster rival, with %i launches in flight", async (depth) => {
    expect(await play(3000, steady(1, 0.8), { depth })).toMatchObject({ builds: 1, declared: ["rival"] });
  });

  test("does not go to one that is level, and stops early for one that is far behind", async () => {
    expect(await play(3000, steady(1, 0.99))).toMatchObject({ leader: "first", declared: ["first"] });
    expect(await play(3000, steady(1, 20))).toMatchObject({ declared: ["first"], ofRival: 4 });
    expect(await play(100, steady(1000, 2000))).toMatchObject({ declared: ["first"], ofRival: 1 });
  });

  test("forgives a cold start", async () => {
    let runs = 0;
    const timeOf = (code) => (code === "first" ? 1 : ++runs < 5 ? 6 : 0.5);
    expect((await play(3000, timeOf)).leader).toBe("rival");
  });

  test.each([1, 30])("is not misled by work of %i ms that alternates, grows or has other sizes", async (least) => {
    const sizeOf = (n) => 1 + ((n * n) % 7);
    for (const [work, options] of [[(n) => 1 + 3 * (n % 2)], [(n) => 1 + n / 100], [sizeOf, { sizeOf }]]) {
      const slower = await play(2000, (code, n) => least * work(n) * (code === "first" ? 1 : 1.2), options);
      expect(new Set(slower.declared)).toEqual(new Set(["first"]));
    }
  });

  test("is held again when the kernel has run much longer, with the same rival", async () => {
    const timeOf = (code, n) => ((code === "first") === n < 1000 ? 2 : 1);
    expect(await play(12_000, timeOf)).toMatchObject({ builds: 1, declared: ["rival", "first"] });
  });

  test("builds nothing for short runs, small launches or a recent winner, and times few launches", async () => {
    const hiccups = (_, n) => (n % 3 === 0 ? 5 : 0.005);
    const small = await play(200_000, steady(0.005));
    expect(small.timed).toBeLessThan(200);
    const others = [play(400, steady(1)), play(15, steady(1000)), play(7000, steady(1), { hasWon: true })];
    const all = [small, await play(200_000, hiccups), ...(await Promise.all(others))];
    expect(all.map(({ builds }) => builds)).toEqual([0, 0, 0, 0, 0]);
  });

  test("gives no verdict without a rival, or on launches that did not end", async () => {
    expect(await play(20_000, steady(1, 0.5), { fails: true })).toMatchObject({ builds: 1, declared: [] });
    expect(await play(3000, steady(1, undefined))).toMatchObject({ builds: 1, declared: [], leader: "first" });
  });
});

const TESTS = { cpu: await testWith("cpu"), wasm: await testWith("wasm") };
const BACK_ENDS = { cpu: () => cpuBackEnd, wasm: nodeWasmBackEnd };
const N = 100;

const makeChase = () =>
  kernel([view("i32"), readonlyView("i32"), "i32"], (acc, sums, next, shift) => {
    for (const i of acc.elements(sums.length)) {
      const stack = [next[i + shift]];
      stack.push(next[stack[0]]);
      while (stack.length > 0) sums[i] += next[stack.pop()];
    }
  });
const NEXT = Int32Array.from({ length: N }, (_, i) => (7 * i + 3) % N);
const sumsAfter = (launches) => NEXT.map((at) => launches * (NEXT[at] + NEXT[NEXT[at]]));

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

test("cancelled launches do not count, and the rival goes with the code that the runtime held", async () => {
  const tuner = new Tuner(new DiskCache("cpu"));
  let [clock, isCancelled] = [0, false];
  const stream = tuner.around({
    launch: ({ milliseconds }) => (clock += isCancelled ? 1 : milliseconds),
    mark: (reached) => reached({ time: clock, lines: [] }),
    cancel: () => (isCancelled = true),
    resume: () => (isCancelled = false),
  });
  let rival;
  await (async () => {
    const [code, target] = [{ milliseconds: 100 }, { passes: [], generate: () => ({}) }];
    const load = () => (rival = new WeakRef({ milliseconds: 200 })).deref();
    tuner.enter(code, { target, artifact: { rival: { skip: [] } }, load });
    for (; !rival; await pause(1)) stream.launch(code, { sweep: 1 });
    // Each of the rival's turns is cut short.
    for (let n = 0; n < 8; n++) {
      if ("01101001"[n] === "1") stream.cancel();
      stream.launch(code, { sweep: 1 });
      stream.resume();
    }
    const start = clock;
    stream.launch(code, { sweep: 1 });
    expect(clock - start).toBe(100);
  })();
  await expect.poll(() => [gc(), rival.deref()][1], { timeout: 30_000 }).toBeUndefined();
});

describe.each(["cpu", "wasm"])("on %s", (name) => {
  afterEach(() => void [vi.restoreAllMocks(), vi.unstubAllEnvs(), vi.unstubAllGlobals()]);

  /**
   * Gives the streams a clock on which the version that ran first takes 100 ms, and the other 50. The two are told
   * apart by their scratch memory, as a vector has a stack for each lane.
   */
  function rig() {
    const cache = mkdtempSync(join(tmpdir(), "warpweft-tuner-"));
    onTestFinished(() => rmSync(cache, { recursive: true }));
    vi.stubEnv("WARPWEFT_CACHE_DIR", cache);
    vi.stubGlobal("WARPWEFT_BUILD", "test");
    const { prototype } = name === "cpu" ? CpuStream : WasmStream;
    const { launch, mark } = prototype;
    const [versions, ran] = [[], []];
    let clock = 0;
    prototype.launch = function (code, given) {
      if (!versions.includes(code.scratchBytes)) versions.push(code.scratchBytes);
      ran.push(versions.indexOf(code.scratchBytes));
      clock += ran.at(-1) === 0 ? 100 : 50;
      launch.call(this, code, given);
    };
    prototype.mark = function (reached) {
      const time = clock;
      mark.call(this, (outcome) => reached({ ...outcome, time }));
    };
    onTestFinished(() => void Object.assign(prototype, { launch, mark }));
    return { ran, hasChanged: () => ran.length > 6 && ran.slice(-6).every((version) => version === 1) };
  }

  async function open() {
    const device = await openFrom(BACK_ENDS, name, { threads: 2 });
    onTestFinished(() => device.close());
    const [chase, next] = [makeChase(), device.from(NEXT)];
    const start = (queue, sums, shift = 0) => queue.launch(chase, { elements: N }, sums, next, shift);
    return { device, start, queue: device.createQueue(), sums: device.alloc("i32", N) };
  }

  async function runUntil(isDone, { start, queue, sums }) {
    let launches = 0;
    for (; !isDone(); launches++) {
      start(queue, sums);
      await Promise.all([queue.wait(), pause(1)]);
    }
    return launches;
  }

  TESTS[name]("the faster version takes over, runs no launch twice, and is the next device's first", async () => {
    const { ran, hasChanged } = rig();
    const first = await open();
    const launches = await runUntil(hasChanged, first);
    expect([ran.length, ran.indexOf(1) > 16]).toEqual([launches, true]);
    expect(await first.queue.read(first.sums)).toEqual(sumsAfter(launches));

    const { start, queue, sums } = await open();
    start(queue, sums);
    expect([await queue.read(sums), ran.at(-1)]).toEqual([sumsAfter(1), 1]);
  });

  TESTS[name]("it does so with no cache to write to, and on a blocking queue that yields", async () => {
    const { hasChanged } = rig();
    const file = join(process.env.WARPWEFT_CACHE_DIR, "file");
    writeFileSync(file, "");
    vi.stubEnv("WARPWEFT_CACHE_DIR", file);
    const opened = await open();
    const queue = opened.device.createQueue({ blocking: true });
    let launches = 0;
    for (; !hasChanged(); await pause(1)) {
      opened.start(queue, opened.sums);
      launches++;
    }
    expect(queue.readSync(opened.sums)).toEqual(sumsAfter(launches));
  });

  TESTS[name]("a fault among timed launches fails its own task alone", async () => {
    const { ran, hasChanged } = rig();
    const opened = await open();
    const { device, start, queue, sums } = opened;
    let launches = await runUntil(() => ran.includes(1), opened);
    const spoiled = device.alloc("i32", N);
    for (let round = 0; round < 40; round++) {
      for (let n = 0; n < 4; n++) start(queue, ...(n === round % 4 ? [spoiled, 1] : [sums]));
      launches += 3;
      expect(await queue.read(sums)).toEqual(sumsAfter(launches));
      await expect(queue.wait()).rejects.toThrow(`index ${N} is out of bounds`);
    }
    launches += await runUntil(hasChanged, opened);
    expect(await queue.read(sums)).toEqual(sumsAfter(launches));
  });
});
