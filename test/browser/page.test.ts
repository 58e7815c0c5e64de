import { expect, test } from "vitest";
import { kernel, listDevices, openDevice, view } from "warpweft";

const isIsolated = import.meta.env.IS_ISOLATED === "true";

test("a page gets wasm, whose name tells when it has only one thread", async () => {
  expect(crossOriginIsolated).toBe(isIsolated);
  const device = await openDevice(undefined, { threads: 3 });
  expect(device.backend).toBe("wasm");
  expect(device.name).toMatch(isIsolated ? /3 threads\)$/ : /1 thread, as the page is not cross-origin isolated/);
  await device.close();
  const available = (await listDevices()).filter((listing) => listing.available);
  expect(available.map(({ backend }) => backend)).toEqual(["wasm", "debug"]);
  await expect(openDevice("cpu")).rejects.toMatchObject({
    code: "no-such-device",
    message: expect.stringMatching(/browser/),
  });
});

test("timers run while a kernel does", async () => {
  const churn = kernel([view("u32"), "i32"], (acc, out, turns) => {
    let state = out[0];
    for (let turn = 0; turn < turns; turn++) state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    out[0] = state;
  });
  const device = await openDevice("wasm");
  const [queue, out] = [device.createQueue(), device.alloc("u32", 1)];
  queue.launch(churn, { blocks: 1, threads: 1 }, out, 1);
  await queue.wait();
  // The generator's period is 2^32, so the low 29 bits come round again.
  queue.launch(churn, { blocks: 1, threads: 1 }, out, 2 ** 29);
  const ended = queue.record();
  for (let tick = 0; tick < 3; tick++) await new Promise((resolve) => setTimeout(resolve));
  expect(ended.done).toBe(false);
  expect((await queue.read(out))[0] % 2 ** 29).toBe(1013904223 % 2 ** 29);
  await device.close();
});

test("buffers past 2 GiB work", async () => {
  const count = kernel([view("i32")], (acc, x) => {
    for (const i of acc.elements(x.length)) x[i] += i;
  });
  const device = await openDevice("wasm");
  const queue = device.createQueue();
  const tail = device.alloc("i32", 2 ** 29 + 2 ** 27).subView(2 ** 29 + 2 ** 26, 5);
  queue.fill(tail, 10);
  queue.launch(count, { elements: 5 }, tail);
  expect([...(await queue.read(tail))]).toEqual([10, 11, 12, 13, 14]);
  await device.close();
});
