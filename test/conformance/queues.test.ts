import { expect } from "vitest";
import { createView, KernelError, kernel, openDevice, view } from "warpweft";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";
import { gate, pause, refused, rejection } from "../support/outcomes.ts";

const poke = kernel(["i32", view("i32")], (_, at, x) => {
  x[at] += 1;
});
const boom = new Error("boom");
const explode = () => {
  throw boom;
};

conformance("host functions run in order with the other tasks, and never inside enqueue", async ({ device, queue }) => {
  const buffer = device.alloc("i32", 1, { memory: "unified" });
  const [array, seen] = [buffer.hostArray(), []];
  queue.enqueue(() => seen.push("first"));
  expect(seen).toEqual([]);
  for (const value of [1, 2]) {
    queue.fill(buffer, value);
    queue.enqueue(async () => {
      await pause(5);
      seen.push(array[0]);
      array[0] = 10 * value;
    });
    queue.launch(poke, ONE_THREAD, 0, buffer);
    queue.enqueue(() => seen.push(array[0]));
  }
  await queue.wait();
  expect(seen).toEqual(["first", 1, 11, 2, 21]);
  expect(queue.device).toBe(device);
});

conformance("each read sees its own point of the queue", async ({ device, queue }) => {
  const buffer = device.alloc("i32", 1);
  const reads = range(2000, () => {
    queue.launch(poke, ONE_THREAD, 0, buffer);
    return queue.read(buffer);
  });
  expect((await Promise.all(reads)).map(([value]) => value)).toEqual(range(2000, (i) => i + 1));
});

conformance("a wait does not wait for later work, nor a queue for another", async ({ device, queue, read }) => {
  const [held, other, buffer] = [gate(), device.createQueue(), device.alloc("i32", 1)];
  other.fill(buffer, 1);
  const early = other.wait();
  other.enqueue(held.hold);
  const late = other.record();
  await early;
  expect([await read(buffer), late.done]).toEqual([[1], false]);
  held.open();
  await late.wait();
  expect(late.done).toBe(true);
});

conformance("events chain many queues, across devices too", async ({ device, read }) => {
  const [other, held] = [await openDevice("debug"), gate()];
  const buffer = device.alloc("i32", 31);
  const first = device.createQueue();
  first.enqueue(held.hold);
  first.fill(buffer, 4, 1);
  let event = first.record();
  for (let i = 0; i < 30; i++) {
    const next = (i % 3 ? device : other).createQueue();
    next.waitFor(event);
    next.copy(buffer.subView(i + 1, 1), buffer.subView(i, 1));
    event = next.record();
  }
  held.open();
  await event.wait();
  expect(await read(buffer)).toEqual(range(31, () => 4));
  expect(() => event.millisecondsSince(other.createQueue().record())).toThrow(
    expect.objectContaining({ code: "wrong-device" }),
  );
  await other.close();
});

conformance(
  "two queues that wait for each other take turns, and a blocking call can end them",
  async ({ device, queue, read }) => {
    const [other, x, y, array] = [
      device.createQueue(),
      device.alloc("i32", 1),
      device.alloc("i32", 1),
      new Int32Array(1),
    ];
    const takeTurns = (rounds) => {
      for (let round = 0; round < rounds; round++) {
        queue.launch(poke, ONE_THREAD, 0, x);
        other.waitFor(queue.record());
        other.copy(y, x);
        other.launch(poke, ONE_THREAD, 0, y);
        queue.waitFor(other.record());
        queue.copy(x, y);
      }
    };
    takeTurns(200);
    expect(await read(x)).toEqual([400]);
    queue.launch(poke, ONE_THREAD, 0, x);
    queue.copy(createView(array), x);
    other.waitFor(queue.record());
    other.copy(y, createView(array));
    expect([...(await other.read(y))]).toEqual([401]);
    if (device.backend === "webgpu" || device.backend === "wasm") return;
    takeTurns(5);
    expect([...queue.readSync(x)]).toEqual([411]);
  },
);

conformance("a fault before an event spoils what the waiting queue makes of its output", async ({ device, queue }) => {
  const [follower, x, y, z] = [device.createQueue(), ...range(3, () => device.alloc("i32", 1))];
  queue.launch(poke, ONE_THREAD, 0, x);
  await queue.wait();
  queue.launch(poke, ONE_THREAD, 99, x);
  follower.waitFor(queue.record());
  follower.copy(y, x);
  follower.fill(z, 5);
  const [spoiled, sound] = [rejection(follower.read(y)), follower.read(z)];
  expect([(await spoiled).code, [...(await sound)]]).toEqual(["index-out-of-bounds", [5]]);
});

conformance("events are timed when the queue reaches them, not when they are awaited", async ({ queue }) => {
  const start = queue.record();
  let inside = 0;
  queue.enqueue(async () => {
    const began = performance.now();
    await pause(10);
    inside = performance.now() - began;
  });
  const end = queue.record();
  const elapsed = await end.millisecondsSince(start);
  expect(elapsed).toBeGreaterThanOrEqual(inside * 0.99);
  await pause(5);
  expect([await start.millisecondsSince(end), await end.millisecondsSince(end)]).toEqual([-elapsed, 0]);
});

for (const [kind, fail] of Object.entries({
  kernel: (queue, buffer) => queue.launch(poke, ONE_THREAD, 99, buffer),
  "host function": (queue) => queue.enqueue(explode),
  "async host function": (queue) => queue.enqueue(async () => explode()),
})) {
  conformance(
    `a failed ${kind} fails the waits up to the report, and nothing else`,
    async ({ device, queue, read }) => {
      const [buffer, follower, bystander, ran] = [
        device.alloc("i32", 1),
        device.createQueue(),
        device.createQueue(),
        [],
      ];
      const before = [queue.read(buffer), queue.record().wait()];
      fail(queue, buffer);
      queue.enqueue(() => ran.push("skipped"));
      const event = queue.record();
      follower.waitFor(event);
      follower.enqueue(() => ran.push("skipped too"));
      bystander.enqueue(() => ran.push("bystander"));
      const after = [queue.wait(), follower.wait(), follower.record().wait()];
      // A host function writes no buffer.
      (kind === "kernel" ? after : before).push(queue.read(buffer), queue.format(buffer));
      const errors = await Promise.all(after.map(rejection));
      await Promise.all([...before, bystander.wait()]);
      errors.push(await rejection(event.wait()));
      expect(new Set(errors).size).toBe(1);
      expect(kind === "kernel" ? errors[0] instanceof KernelError : errors[0] === boom).toBe(true);
      expect(event.done).toBe(true);

      follower.waitFor(event);
      follower.enqueue(() => ran.push("follower"));
      await follower.wait();
      queue.fill(buffer, 3);
      queue.enqueue(() => ran.push("queue"));
      expect([await read(buffer), ran]).toEqual([[3], ["bystander", "follower", "queue"]]);
    },
  );
}

conformance("a failure waits for a program that awaits something else first", async ({ device, queue }) => {
  queue.launch(poke, ONE_THREAD, 5, device.alloc("i32", 1));
  const event = queue.record();
  while (!event.done) await pause(1);
  let ran = false;
  queue.enqueue(() => (ran = true));
  expect([(await rejection(queue.wait())).code, ran]).toEqual(["index-out-of-bounds", false]);
});

conformance("the first failure is the one reported, and one after the report is new", async ({ device, queue }) => {
  const buffer = device.alloc("i32", 1);
  queue.launch(poke, ONE_THREAD, 111, buffer);
  const first = queue.wait();
  queue.launch(poke, ONE_THREAD, 222, buffer);
  queue.enqueue(explode);
  const second = queue.wait();
  expect((await rejection(first)).message).toMatch(/index 111/);
  queue.launch(poke, ONE_THREAD, 333, buffer);
  const errors = await Promise.all([second, queue.wait()].map(rejection));
  expect(errors.map(({ message }) => /index (\d+)/.exec(message)[1])).toEqual(["111", "333"]);
});

conformance("a queue that is held up still learns of a failure reported elsewhere", async ({ device, queue }) => {
  const [held, follower] = [gate(), device.createQueue()];
  queue.enqueue(explode);
  follower.enqueue(held.hold);
  follower.waitFor(queue.record());
  const late = follower.wait();
  expect(await rejection(queue.wait())).toBe(boom);
  const fresh = follower.wait();
  held.open();
  expect(await rejection(late)).toBe(boom);
  await fresh;
});

conformance("close lets queued work end, and then every call fails", async ({ device: { backend } }) => {
  const [device, held] = [await openDevice(backend), gate()];
  const [queue, buffer] = [device.createQueue(), device.alloc("i32", 1)];
  queue.enqueue(held.hold);
  queue.launch(poke, ONE_THREAD, 0, buffer);
  const result = queue.read(buffer);
  const closed = device.close();
  refused("device-closed", () => queue.fill(buffer, 1));
  held.open();
  await Promise.all([closed, device.close()]);
  expect([...(await result)]).toEqual([1]);
  refused("device-closed", () => device.alloc("i32", 1));
  refused("device-closed", () => device.createQueue());
  expect(await rejection(queue.wait())).toMatchObject({ code: "device-closed" });
  buffer.dispose();
});

conformance("close reports a failure that nobody has heard of", async ({ device: { backend } }) => {
  const device = await openDevice(backend);
  device.createQueue().enqueue(explode);
  expect(await rejection(device.close())).toBe(boom);
  await device.close();
});
