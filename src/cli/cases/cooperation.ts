import { constant, kernel, readonlyView, view } from "../../index.ts";
import { type Case, compare, range } from "../selftest.ts";

/** No multiple of any warp size but 1 and 2, so that a block's last warp is partial. */
const THREADS = 102;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

const rotate = kernel([view("i32"), constant("i32")], (acc, out, words) => {
  const cells = acc.shared("i32", words);
  for (const i of acc.tileElements(words)) cells[i] = 3 * i + acc.blockIdx.x;
  const odd = acc.syncBlockCount((acc.threadIdx.x & 1) === 1);
  out[acc.globalIdx.x] = cells[words - 1 - acc.threadIdx.x] + 1_000_000 * odd;
});

const inWarps = kernel([view("i32", 2)], (acc, out) => {
  const { warp } = acc;
  const thread = acc.threadIdx.x;
  const value = thread * thread;
  out[thread][0] = warp.shflXor(value, 1);
  out[thread][1] = warp.shflDown(value, 2);
  out[thread][2] = warp.scan(value, "add");
  if (thread % 3 !== 0) {
    out[thread][3] = warp.reduce(value, "add");
    out[thread][4] = acc.popcount(warp.ballot(thread % 2 === 0));
    out[thread][5] = warp.shflUp(value, 1);
  }
  for (let turn = 0; turn < thread % 4; turn++) out[thread][6] += acc.popcount(warp.activeMask());
  out[thread][7] = warp.any(thread === 40) ? 1 : 0;
});

function expectedInWarps(thread: number, size: number): number[] {
  const first = thread - (thread % size);
  const warp = range(Math.min(size, THREADS - first), (lane) => first + lane);
  const read = (source: number, active = warp): number => (active.includes(source) ? source : thread) ** 2;
  const squares = (threads: number[]): number => sum(threads.map((one) => one ** 2));
  const branch = warp.filter((one) => one % 3 !== 0);
  const inBranch = [squares(branch), branch.filter((one) => one % 2 === 0).length, read(thread - 1, branch)];
  return [
    read(thread ^ 1),
    read(thread + 2),
    squares(warp.filter((one) => one <= thread)),
    ...(branch.includes(thread) ? inBranch : [0, 0, 0]),
    sum(range(thread % 4, (turn) => warp.filter((one) => turn < one % 4).length)),
    +warp.includes(40),
  ];
}

export const COOPERATION_CASES: readonly Case[] = [
  {
    name: "blocks: barriers order shared memory, up to all that the device has",
    async run(device, queue) {
      for (const words of [THREADS, Math.floor(device.sharedMemoryBytes / 4)]) {
        const out = device.alloc("i32", 3 * THREADS);
        queue.launch(rotate, { blocks: 3, threads: THREADS }, out, words);
        const cell = (i: number): number => 3 * (words - 1 - (i % THREADS)) + Math.floor(i / THREADS);
        compare(
          `${words} words`,
          await queue.read(out),
          range(out.length, (i) => cell(i) + 500_000 * THREADS),
        );
      }
    },
  },
  {
    name: "blocks: the largest block runs",
    async run(device, queue) {
      const threads = device.maxThreadsPerBlock;
      const out = device.alloc("i32", threads);
      queue.launch(rotate, { blocks: 1, threads }, out, threads);
      const expected = range(threads, (i) => 3 * (threads - 1 - i) + 1_000_000 * (threads >> 1));
      compare("results", await queue.read(out), expected);
    },
  },
  {
    name: "atomics: no update is lost, in shared memory or the device's",
    async run(device, queue) {
      const tally = kernel([view("i32"), view("f32"), readonlyView("i32")], (acc, counts, floats, x) => {
        const own = acc.shared("i32", 8);
        for (const i of acc.tileElements(8)) own[i] = 0;
        acc.syncBlock();
        for (const i of acc.elements(x.length)) {
          acc.atomicAdd(own, x[i] & 7, 1);
          acc.atomicMax(counts, 8, x[i]);
          acc.atomicXor(counts, 9, x[i]);
          acc.atomicAdd(floats, 0, x[i] & 3);
          acc.atomicMin(floats, 1, -(x[i] & 1023));
        }
        acc.syncBlock();
        for (const i of acc.tileElements(8)) acc.atomicAdd(counts, i, own[i]);
      });
      const x = range(10_000, (i) => Math.imul(i, 0x9e3779b1) >> 5);
      const [counts, floats] = [device.alloc("i32", 10), device.alloc("f32", 2)];
      queue.launch(tally, { blocks: 20, threads: THREADS }, counts, floats, device.from(Int32Array.from(x)));
      const bins = range(8, (bin) => x.filter((value) => (value & 7) === bin).length);
      compare("integers", await queue.read(counts), [...bins, Math.max(...x), x.reduce((a, b) => a ^ b)]);
      const lowest = -Math.max(...x.map((value) => value & 1023));
      compare("floats", await queue.read(floats), [sum(x.map((value) => value & 3)), lowest]);
    },
  },
  {
    name: "atomics: 64 bits",
    needs: ["atomic64"],
    async run(device, queue) {
      const add = kernel([view("i64")], (acc, totals) => {
        const value = BigInt(acc.globalIdx.x - 700) << 30n;
        acc.atomicAdd(totals, 0, value);
        acc.atomicMin(totals, 1, value);
      });
      const totals = device.alloc("i64", 2);
      queue.launch(add, { blocks: 10, threads: THREADS }, totals);
      const total = BigInt(sum(range(10 * THREADS, (i) => i - 700)));
      compare("totals", await queue.read(totals), [total << 30n, -700n << 30n]);
    },
  },
  {
    name: "warps: shuffles, votes and scans, in branches, loops and a partial warp",
    async run(device, queue) {
      const out = device.alloc("i32", [THREADS, 8]);
      queue.launch(inWarps, { blocks: 1, threads: THREADS }, out);
      const expected = range(THREADS, (thread) => expectedInWarps(thread, device.warpSize));
      compare("results", await queue.read(out), expected.flat());
    },
  },
];
