// What only real hardware can get wrong: races that take a full device to show, and instructions of its own.

import type { Device } from "../../index.ts";
import { KernelError, kernel, readonlyView, scan, sort, transform, view } from "../../index.ts";
import { type Case, compare, range } from "../selftest.ts";

/** Enough to keep every multiprocessor busy with many blocks at once. */
const manyOn = ({ backend, multiprocessors }: Device): number =>
  backend === "debug" ? 5003 : Math.min(multiprocessors, 128) * 2 ** 15 + 3;

const scrambled = (length: number): Int32Array => new Int32Array(length).map((_, i) => Math.imul(i + 1, 0x9e3779b1));

/** Each block publishes a word, and the one that comes last adds them all up. */
const lastBlockSums = kernel([view("i32"), view("i32"), "i32"], (acc, words, state, round) => {
  if (acc.threadIdx.x !== 0) return;
  words[acc.blockIdx.x] = acc.blockIdx.x + round;
  acc.fence("device");
  if (acc.atomicAdd(state, 0, 1) !== words.length - 1) return;
  acc.fence("device");
  let sum = 0;
  for (const word of words) sum += word;
  state[1] = sum;
});

const reverseThrough = kernel([view("i32"), readonlyView("i32")], (acc, out, x) => {
  const cells = acc.shared("i32", 64);
  cells[acc.threadIdx.x] = x[acc.globalIdx.x];
  acc.syncBlock();
  out[acc.globalIdx.x] = cells[63 - acc.threadIdx.x];
});

const HOARD = 2048;

const hoard = kernel([view("i32"), "i32"], (acc, out, step) => {
  for (const i of acc.elements(out.length)) {
    const words = acc.local("i32", HOARD);
    for (let k = 0; k < HOARD; k += step) words[k] = i + k;
    out[i] = words[(i * step) % HOARD];
  }
});

export const HARDWARE_CASES: readonly Case[] = [
  {
    name: "races: scans and sorts of many tiles, again and again",
    async run(device, queue) {
      const data = scrambled(manyOn(device));
      const sums = data.slice();
      for (let i = 1; i < sums.length; i++) sums[i] += sums[i - 1];
      const [input, out, sorted] = [device.from(data), device.alloc("i32", data.length), data.toSorted()];
      for (const round of range(device.backend === "debug" ? 1 : 3)) {
        scan(queue, out, input, (a, b) => a + b, 0);
        compare(`scan ${round + 1}`, await queue.read(out), sums);
        queue.copy(out, input);
        sort(queue, out);
        compare(`sort ${round + 1}`, await queue.read(out), sorted);
      }
    },
  },
  {
    name: "races: a fence publishes a block's stores to the other blocks",
    needs: ["deviceSync"],
    async run(device, queue) {
      const blocks = Math.ceil(manyOn(device) / 256);
      const [words, state] = [device.alloc("i32", blocks), device.alloc("i32", 2)];
      for (const round of range(20)) {
        queue.fill(state, 0);
        queue.launch(lastBlockSums, { blocks, threads: 32 }, words, state, round);
        compare(`round ${round}`, await queue.read(state), [blocks, (blocks * (blocks - 1)) / 2 + blocks * round]);
      }
    },
  },
  {
    name: "races: two queues pass a large buffer back and forth, by events",
    async run(device, queue) {
      const [other, length] = [device.createQueue(), manyOn(device)];
      const [x, y, ends] = [device.alloc("i32", length), device.alloc("i32", length), device.alloc("i32", 10)];
      for (const round of range(ends.length)) {
        queue.fill(x, round + 1);
        other.waitFor(queue.record());
        other.copy(y, x);
        queue.waitFor(other.record());
        queue.copy(ends.subView(round, 1), y.subView(length - 1, 1));
      }
      compare(
        "the last elements",
        await queue.read(ends),
        range(ends.length, (round) => round + 1),
      );
    },
  },
  {
    name: "races: a transposing copy of many tiles",
    async run(device, queue) {
      const side = Math.floor(Math.sqrt(manyOn(device))) - 1;
      const [data, turned] = [scrambled(side * side), device.alloc("i32", [side, side])];
      queue.copy(turned, device.from(data, [side, side]).transposed());
      const expected = data.map((_, i) => data[(i % side) * side + Math.floor(i / side)]);
      compare("elements", await queue.read(turned), expected);
    },
  },
  {
    name: "races: each thread has a large local array of its own",
    async run(device, queue) {
      const out = device.alloc("i32", Math.ceil(manyOn(device) / 64));
      queue.launch(hoard, { elements: out.length }, out, HOARD / 8);
      compare(
        "results",
        await queue.read(out),
        range(out.length, (i) => i + (i % 8) * (HOARD / 8)),
      );
    },
  },
  {
    name: "faults: one thread's fault before a barrier does not hang the others",
    async run(device, queue) {
      queue.launch(reverseThrough, { blocks: 3, threads: 64 }, device.alloc("i32", 192), device.alloc("i32", 191));
      const error = await queue.wait().catch((reason: unknown) => reason);
      compare("the fault", [error instanceof KernelError && error.code], ["index-out-of-bounds"]);
    },
  },
  {
    name: "numbers: f16 loads, and extremes of NaN and zeros",
    async run(device, queue) {
      const values = [0, -0, 2 ** -14, -1.5, 65_504, Number.POSITIVE_INFINITY, Number.NaN];
      const [a, b] = [values.flatMap((one) => values.map(() => one)), values.flatMap(() => values)];
      const [halves, most, least] = [
        device.alloc("f16", a.length),
        device.alloc("f32", a.length),
        device.alloc("f32", a.length),
      ];
      queue.copy(halves, a);
      transform(queue, [most, least], (x, y) => [Math.max(x, y), Math.min(x, y)], halves, Float32Array.from(b));
      compare(
        "max",
        await queue.read(most),
        a.map((x, i) => Math.max(x, b[i])),
      );
      compare(
        "min",
        await queue.read(least),
        a.map((x, i) => Math.min(x, b[i])),
      );
    },
  },
  {
    name: "memory: a view of more than 2 GiB",
    mayLack: ["out-of-memory"],
    async run(device, queue) {
      const rows = device.alloc("i32", [9, 2 ** 26]);
      const mark = kernel([view("i32", 2)], (acc, m) => {
        for (const y of acc.elements(m.length)) m[y][m.shape[1] - 1] = y + 1;
      });
      queue.launch(mark, { elements: 9 }, rows);
      compare(
        "the last column",
        await queue.read(rows.select(1, 2 ** 26 - 1)),
        range(9, (y) => y + 1),
      );
      rows.dispose();
    },
  },
];
