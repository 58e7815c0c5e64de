// What the algorithms do where a device cannot be made to show it: other orders of blocks, skipped tasks and reuse.
import { afterAll, expect, test, vi } from "vitest";
import { openDevice, scan, sort, withAcc } from "warpweft";
import { blockText, reduceWarpText } from "../../src/algorithms/collectives.ts";
import { calleeOf } from "../../src/algorithms/functions.ts";
import { GeneratedKernel } from "../../src/algorithms/generated-kernel.ts";
import { lookBackText } from "../../src/algorithms/look-back.ts";
import { Monoid } from "../../src/algorithms/monoid.ts";
import { withScratch } from "../../src/algorithms/scratch.ts";
import { adjustStrategy, blockOf } from "../../src/algorithms/strategy.ts";
import { gate } from "../support/outcomes.ts";
import { compose, IDENTITY, randomMaps, randomWords } from "../support/strategies.ts";

const device = await openDevice("debug");
afterAll(() => device.close());

const add = (a, b) => a + b;

test.each([
  ["f32", add, true, "add"],
  ["i32", (a, b) => (b + a) | 0, true, "add"],
  ["u32", (a, b) => a ^ b, true, "xor"],
  ["u64", (a, b) => a * b, true, "mul"],
  ["f64", Math.max, true, "max"],
  ["u32", (a, b) => Math.min(a | 0, b | 0), true, undefined],
  ["u8", add, true, undefined],
  ["f32", (a, b) => a + b - a * b, true, undefined],
  ["f32", (a, b) => (a > b ? a : b), false, undefined],
  ["f32", (a) => a, false, undefined],
  ["i32", compose, false, undefined],
  ["i32", withAcc((acc, a, b) => (acc.assert(a < b), a + b)), false, undefined],
] as const)("an operator on %s is known by its code: %s", (type, op, commutes, operation) => {
  const monoid = new Monoid("reduce", type, calleeOf(op), type === "u64" ? 0n : 0, "f32");
  expect([monoid.commutes, monoid.operation]).toEqual([commutes, operation]);
});

test.each([true, false])("a tile looks back past many that are not complete (packed: %s)", async (packs) => {
  const queue = device.createQueue();
  const totals = randomMaps(50);
  const [initial, blank] = [0x30005, -2];
  const upTo = (end) => totals.subarray(0, end).reduce(compose, initial);
  const monoid = new Monoid("scan", "i32", calleeOf(compose), IDENTITY, "f32");
  const block = blockOf(16, 16);
  for (const completed of [[], [0], [3, 17], [33], [34], [2, 49]]) {
    const stateOf = (tile) => blank + (completed.includes(tile) ? 2 : 1);
    const word = (total, tile) =>
      (BigInt(stateOf(tile)) << 32n) | BigInt((completed.includes(tile) ? upTo(tile + 1) : total) >>> 0);
    const states = device.from(packs ? BigUint64Array.from(totals, word) : totals.map((_, tile) => stateOf(tile)));
    const pairs = [...totals].flatMap((total, tile) => [total, completed.includes(tile) ? upTo(tile + 1) : 0]);
    const published = packs ? undefined : device.from(Int32Array.from(pairs), [50, 2]);
    const [kernel, out] = [new GeneratedKernel(), device.alloc("i32", 1)];
    const body = `${blockText(block)}${monoid.declare(kernel, true)}${reduceWarpText(block)}
      ${lookBackText(kernel, { blank, states, published })}
      const before = lookBack(50, ${initial});
      if (lane === 0) ${kernel.view(out, true)}[0] = before;`;
    kernel.launch(queue, { blocks: 1, threads: 16 }, body, {});
    expect([...(await queue.read(out))]).toEqual([upTo(50)]);
  }
});

test("a scan whose fill was skipped neither waits nor writes", async () => {
  const queue = device.createQueue();
  adjustStrategy(queue, { mostSteps: 2 });
  scan(queue, device.alloc("i32", 1000), 0, add, 0);
  vi.spyOn(queue, "fill").mockImplementation(() => {});
  const out = device.alloc("i32", 500);
  scan(queue, out, 1, add, 0);
  expect((await queue.read(out)).some(Boolean)).toBe(false);
});

test.each([false, true])("keys that change during a sort stay inside their view (GPU: %s)", async (isGpu) => {
  const queue = device.createQueue();
  adjustStrategy(queue, { isGpu, mostSteps: 2 });
  const buffer = device.alloc("u16", 1000);
  const keys = buffer.subView(0, 300);
  queue.copy(keys, Uint16Array.from(randomWords(300)));
  const launch = queue.launch.bind(queue);
  let launches = 0;
  vi.spyOn(queue, "launch").mockImplementation((...given) => {
    // Between the first count and its scatter.
    if (++launches === 2) queue.fill(keys, 0xffff);
    launch(...given);
  });
  sort(queue, keys);
  expect((await queue.read(buffer.subView(300, 700))).some(Boolean)).toBe(false);
});

test("scratch memory goes to another queue only once its tasks have ended, and a large block is given up", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const [first, second] = [device.createQueue(), device.createQueue()];
  const use = (queue) =>
    withScratch(queue, (take) => {
      const view = take("u32", [2 ** 20]);
      queue.fill(view, 1);
      return view.storage;
    });
  const { open, hold } = gate();
  first.enqueue(hold);
  const held = use(first);
  expect(use(first)).toBe(held);
  const other = use(second);
  expect(other).not.toBe(held);
  open();
  await Promise.all([first.wait(), second.wait()]);
  expect(use(first)).toBe(other);
  await first.wait();

  vi.runAllTimers();
  vi.useRealTimers();
  for (const storage of [held, other]) expect(() => storage.checkUsable()).toThrow("disposed");
});
