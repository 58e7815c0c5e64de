import { describe, expect } from "vitest";
import { createView, kernel, openDevice, reduce, view } from "warpweft";
import { testWith } from "../support/back-ends.ts";

const TESTS = { cpu: await testWith("cpu"), wasm: await testWith("wasm") };
const ONE = { blocks: 1, threads: 1 };

const increment = kernel([view("i32")], (acc, x) => {
  for (const i of acc.elements(x.length)) x[i] += 1;
});

const awaitFlag = kernel([view("i32")], (acc, flags) => {
  acc.atomicStore(flags, 1, 1);
  while (acc.atomicLoad(flags, 0) === 0) acc.atomicAdd(flags, 2, 1);
  flags[3] = 7;
});

const pause = () => new Promise((resolve) => setTimeout(resolve, 5));

describe.each(["cpu", "wasm"])("%s", (backEnd) => {
  const test = TESTS[backEnd];

  test("close waits for code that is being compiled, and for all queues, whose buffers may be disposed of", async () => {
    const device = await openDevice(backEnd, { threads: 3 });
    const results = [300, 1000, 2000].map((count) => {
      const [queue, x, copy] = [device.createQueue(), device.alloc("i32", 5000), new Int32Array(5000)];
      for (let n = 0; n < count; n++) queue.launch(increment, { elements: x.length }, x);
      queue.copy(copy, x);
      const sum = reduce(queue, x, (a, b) => a + b, 0);
      x.dispose();
      return { copy, sum };
    });
    await device.close();
    expect(results.map(({ copy }) => [...new Set(copy)])).toEqual([[300], [1000], [2000]]);
    expect(await Promise.all(results.map(({ sum }) => sum))).toEqual([1_500_000, 5_000_000, 10_000_000]);
  });

  test("close waits for a running kernel, and a host array outlives the device", async () => {
    const device = await openDevice(backEnd);
    const buffer = device.alloc("i32", 4, { memory: "unified" });
    const flags = buffer.hostArray();
    device.createQueue().launch(awaitFlag, ONE, buffer);
    while (Atomics.load(flags, 1) === 0) await pause();
    const closed = device.close().then(() => "closed");
    expect(await Promise.race([closed, pause()])).toBeUndefined();
    Atomics.store(flags, 0, 1);
    await closed;
    buffer.dispose();
    expect(flags[3]).toBe(7);
  });

  test("close waits for another device's queue that has yet to copy from it", async () => {
    const [device, other] = [await openDevice(backEnd), await openDevice("debug")];
    const [queue, follower, x] = [device.createQueue(), other.createQueue(), device.alloc("i32", 2)];
    const copy = new Int32Array(2);
    queue.launch(increment, { elements: 2 }, x);
    follower.waitFor(queue.record());
    follower.enqueue(pause);
    follower.copy(createView(copy), x);
    await device.close();
    await follower.wait();
    expect([...copy]).toEqual([1, 1]);
  });
});
