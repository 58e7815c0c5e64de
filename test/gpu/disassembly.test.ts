// Reads the machine code that NVIDIA's compiler makes of the benchmark's kernels, at the benchmark's sizes.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kernel, openDevice, reduceInto, scan, sort, transform, view, withAcc } from "warpweft";
import { draw } from "../../bench/workloads/mandelbrot-kernel.ts";
import { heatStep } from "../../examples/heat/step.ts";
import { multiply } from "../../examples/matmul/multiply.ts";
import { Body, gravity, TILE, tiledGravity, Vector } from "../../examples/nbody/gravity.ts";
import { adjustStrategy } from "../../src/algorithms/strategy.ts";
import { compile } from "../../src/drivers/cuda-like/compiler.ts";
import { VOTE_BYTES } from "../../src/drivers/hip/runtime.ts";
import { inBackground } from "../../src/drivers/native/background.ts";
import { kernelFor, watchDryLaunches } from "./launches.ts";
import { compilerFor, folderIn } from "./toolchains.ts";

let lastLaunch;
watchDryLaunches((launch) => {
  lastLaunch = launch;
});
const device = await openDevice("debug", { warpSize: 32 });
const queue = device.createQueue();
adjustStrategy(queue, { isGpu: true, checks: false, warpSize: 32, multiprocessors: 132, sharedMemoryBytes: 2 ** 17 });

const [LONG, SQUARE, BODIES] = [2 ** 28, [8192, 8192], 2 ** 18];
const buffers = (count, type, shape = LONG) => Array.from({ length: count }, () => device.alloc(type, shape));
const bodies = () => [device.alloc(Vector, BODIES), device.alloc(Body, BODIES)];
const add = (a, b) => a + b;

function elementwise(type, fn) {
  const [out, ...inputs] = buffers(1 + fn.length, type);
  transform(queue, out, fn, ...inputs);
}

const hoard = kernel([view("i32")], (acc, x) => {
  const words = acc.local("i32", 2 ** 14);
  words[x[0]] = 1;
  x[acc.globalIdx.x] = words[x[1]];
});

const KERNELS = {
  "triad in f32": () => elementwise("f32", (b, c) => b + 0.4 * c),
  "triad in f64": () => elementwise("f64", (b, c) => b + 0.4 * c),
  "n-body": () => queue.launch(gravity, { elements: BODIES }, ...bodies()),
  "tiled n-body": () => queue.launch(tiledGravity, { blocks: BODIES / TILE, threads: TILE }, ...bodies()),
  Mandelbrot: () => queue.launch(draw, { elements: SQUARE }, device.alloc("i32", SQUARE), 256, -2, -1.5, 0.001),
  "heat in f64": () => heatStep(queue, ...buffers(2, "f64", SQUARE), 0.2),
  "tiled product": () => multiply(queue, ...buffers(3, "f32", SQUARE)),
  reduce: () => reduceInto(queue, device.alloc("f32", 1), device.alloc("f32", LONG), add, 0),
  scan: () => scan(queue, ...buffers(2, "i32"), add, 0),
  sort: () => sort(queue, device.alloc("f32", LONG)),
  "power and sine": () => transform(queue, device.alloc("f32", 1), (x) => x ** Math.sin(x), device.alloc("f32", 1)),
  rsqrt: () =>
    transform(
      queue,
      device.alloc("f32", 1),
      withAcc((acc, x) => acc.math.rsqrt(x)),
      device.alloc("f32", 1),
    ),
  "a local array of 64 KiB": () => queue.launch(hoard, { blocks: 4, threads: 256 }, device.alloc("i32", 1024)),
};

async function lastLaunchOf(enqueue) {
  enqueue();
  await queue.wait();
  return lastLaunch;
}

const listings = new Map();

/** Its instructions and labels for an H100, one to a line. */
async function listingOf(name, skip) {
  const compiler = await compilerFor("sm_90", skip);
  if (listings.has(name)) return listings.get(name);
  const { source, options } = kernelFor(await lastLaunchOf(KERNELS[name]), "cuda", 32);
  const folder = mkdtempSync(join(tmpdir(), "warpweft-"));
  try {
    writeFileSync(join(folder, "kernel.cubin"), await inBackground(compile(compiler, source, options)));
    const nvdisasm = join(folderIn("WARPWEFT_TEST_CUDA", skip), "bin/nvdisasm");
    const text = execFileSync(nvdisasm, ["-c", join(folder, "kernel.cubin")], { encoding: "utf8" });
    const lines = text.matchAll(/^\s*\/\*[\da-f]+\*\/\s+(?:@\S+ )?([A-Z].*?) ?;|^(\.L_x_\d+):/gm);
    listings.set(
      name,
      Array.from(lines, ([, instruction, label]) => instruction ?? label),
    );
    return listings.get(name);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const count = (lines, pattern) => lines.filter((line) => pattern.test(line)).length;

/** The stretches from a label to a branch back to it that hold no other. */
function innerLoopsOf(lines) {
  const loops = lines.flatMap((line, end) => {
    const start = lines.indexOf(/^BRA.*\((.*)\)/.exec(line)?.[1]);
    return start >= 0 && start < end - 1 ? [{ start, end }] : [];
  });
  const isInner = (loop) =>
    !loops.some((other) => other !== loop && other.start >= loop.start && other.end <= loop.end);
  return loops.filter(isInner).map(({ start, end }) => lines.slice(start, end));
}

test.for(Object.keys(KERNELS))("%s has no stack, and no f64 that its data lack", async (name, { skip }) => {
  const lines = await listingOf(name, skip);
  expect(count(lines, /^LDG|^STG/)).toBeGreaterThan(0);
  // For sort, the compiler spills a word or two to fit one more block.
  expect(count(lines, /^(LDL|STL)/)).toBeLessThanOrEqual(name === "sort" ? 4 : 0);
  expect(count(lines, /^D(ADD|MUL|FMA|SETP)|^\S*\.F64/) > 0).toBe(name.endsWith("f64"));
});

test.for(["n-body", "tiled n-body", "Mandelbrot", "tiled product", "reduce", "scan", "sort"])(
  "the inner loops of %s have 64 bits only in addresses",
  async (name, { skip }) => {
    const loops = innerLoopsOf(await listingOf(name, skip));
    expect(loops.length).toBeGreaterThan(0);
    expect(loops.flat().filter((line) => /^\S*\.(EX|S64|U64)\b/.test(line))).toEqual([]);
  },
);

test.for(["triad in f32", "triad in f64"])("%s moves 128 bits at a time", async (name, { skip }) => {
  const lines = await listingOf(name, skip);
  expect([count(lines, /^LDG\.E\.128\.CONSTANT/), count(lines, /^STG\.E\.128/)]).toEqual([2, 1]);
});

test("n-body loads a body's four fields at once", async ({ skip }) => {
  expect(count(await listingOf("n-body", skip), /^LDG\.E\.128/)).toBeGreaterThan(0);
});

test("the tiled product starts both loads before it stores either", async ({ skip }) => {
  const moves = (await listingOf("tiled product", skip)).flatMap((line) => /^(LDG|STS|BAR)/.exec(line)?.[1] ?? []);
  expect(moves.slice(0, 5)).toEqual(["LDG", "LDG", "STS", "STS", "BAR"]);
});

test("scan polls within the device, and sleeps in between", async ({ skip }) => {
  const lines = await listingOf("scan", skip);
  const counts = [/^LDG?\.E\.64\.STRONG\.GPU/, /^NANOSLEEP/, /STRONG\.SYS/].map((pattern) => count(lines, pattern));
  expect(counts).toEqual([1, 1, 0]);
});

test("sort leaves room for three blocks, and tests a digit's bits at once", async ({ skip }) => {
  const lines = await listingOf("sort", skip);
  const registers = Array.from(lines.join().matchAll(/\bR(\d+)/g), ([, number]) => Number(number));
  expect(Math.max(...registers)).toBeLessThan(80);
  expect(count(lines, /^R2P/)).toBeGreaterThanOrEqual(count(lines, /^VOTE/) / 8);
});

test("rsqrt takes neither a root nor a division", async ({ skip }) => {
  const lines = await listingOf("rsqrt", skip);
  expect([count(lines, /^MUFU\.RSQ/) > 0, count(lines, /^MUFU\.(RCP|SQRT)|^CALL/)]).toEqual([true, 0]);
});

test("on HIP a vote takes the shared memory that the device holds back for it", async ({ skip }) => {
  const compiler = await compilerFor("gfx90a", skip);
  const vote = kernel([view("f32")], (acc, x) => {
    acc.atomicAdd(x, 0, acc.syncBlockCount(x[acc.threadIdx.x + 1] > 0));
  });
  const launch = await lastLaunchOf(() => queue.launch(vote, { blocks: 1, threads: 256 }, device.alloc("f32", 257)));
  const { source, options } = kernelFor(launch, "hip", 64);
  const code = Buffer.from(await inBackground(compile(compiler, source, options)));
  // The notes are MessagePack, in which 0xcd starts a number of 16 bits.
  const key = ".group_segment_fixed_size";
  const at = code.indexOf(key) + key.length;
  expect([code[at], code.readUInt16BE(at + 1)]).toEqual([0xcd, VOTE_BYTES]);
});
