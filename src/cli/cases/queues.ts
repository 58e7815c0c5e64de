import { KernelError, kernel, launchTask, type Queue, view } from "../../index.ts";
import { type Case, compare, range } from "../selftest.ts";

const ONE_THREAD = { blocks: 1, threads: 1 };

const step = kernel([view("u32"), "u32"], (acc, x, addend) => {
  for (const i of acc.elements(x.length)) x[i] = Math.imul(x[i], 31) + addend;
});

const poke = kernel([view("i32"), "i32"], (acc, x, at) => {
  acc.assert(at !== 5, "five is refused");
  x[at] = 1;
});

async function failsWith(queue: Queue, pattern: RegExp): Promise<void> {
  const error = await queue.wait().catch((reason: unknown) => reason);
  if (error instanceof KernelError && pattern.test(error.message)) return;
  throw new Error(`A KernelError that matches ${pattern} was due, but there was ${error ?? "none"}.`);
}

export const QUEUE_CASES: readonly Case[] = [
  {
    name: "queues: 2000 launches run in order",
    async run(device, queue) {
      const x = device.alloc("u32", 3);
      const tasks = [1, 2, 3].map((addend) => launchTask(step, { elements: 3 }, x, addend));
      let expected = 0;
      for (let n = 0; n < 2000; n++) {
        queue.enqueue(tasks[n % 3]);
        expected = (Math.imul(expected, 31) + (n % 3) + 1) >>> 0;
      }
      compare("the result", await queue.read(x), [expected, expected, expected]);
    },
  },
  {
    name: "queues: events order two queues, and time them",
    async run(device, queue) {
      const [x, other, start] = [device.alloc("u32", 100), device.createQueue(), queue.record()];
      queue.enqueue(() => new Promise((resolve) => setTimeout(resolve, 30)));
      queue.fill(x, 2);
      const filled = queue.record();
      other.waitFor(filled);
      other.launch(step, { elements: 100 }, x, 5);
      compare("the result", await other.read(x), new Uint32Array(100).fill(67));
      const time = await filled.millisecondsSince(start);
      if (!(time > 0 && time < 120_000)) throw new Error(`A pause of 30 ms took ${time} ms on the device's clock.`);
    },
  },
  {
    name: "queues: every thread of a three-dimensional grid knows its place",
    async run(device, queue) {
      const place = kernel([view("i32", 3)], (acc, m) => {
        const { x, y, z } = acc.globalIdx;
        if (x < m.shape[2]) m[z][y][x] = (z * 6 + y) * 19 + x + 1000 * acc.blockIdx.x;
      });
      const m = device.alloc("i32", [4, 6, 19]);
      queue.launch(place, { blocks: [2, 2, 3], threads: [2, 3, 7] }, m);
      compare(
        "indices",
        await queue.read(m),
        range(m.size, (i) => i + 1000 * Math.floor((i % 19) / 7)),
      );
    },
  },
  {
    name: "queues: faults are reported, harm nothing, and the queue goes on",
    async run(device, queue) {
      const all = device.alloc("i32", 30);
      const part = all.subView(10, 10);
      for (const at of [10, -1, 2_000_000_000]) {
        queue.launch(poke, ONE_THREAD, part, at);
        await failsWith(queue, new RegExp(`index ${at} `));
      }
      compare("the buffer", await queue.read(all), new Int32Array(30));
      queue.launch(poke, ONE_THREAD, device.alloc("i32", 10), 5);
      await failsWith(queue, /five is refused/);
      queue.launch(poke, ONE_THREAD, part, 2);
      compare(
        "afterwards",
        await queue.read(all),
        range(30, (i) => +(i === 12)),
      );
    },
  },
  {
    name: "queues: kernels print",
    async run(_, queue) {
      const speak = kernel(["f32"], (acc, x) => acc.print("thread", acc.threadIdx.x, x));
      const [lines, { log }] = [[] as string[], console];
      console.log = (line) => lines.push(line);
      try {
        queue.launch(speak, { blocks: 1, threads: 3 }, 0.5);
        await queue.wait();
      } finally {
        console.log = log;
      }
      compare(
        "lines",
        lines.sort(),
        range(3, (i) => `thread ${i} 0.5`),
      );
    },
  },
];
