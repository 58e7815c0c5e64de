// The kernels are those of the examples and the CPU's benchmark, with bounds checks on.
import { createView, reduceInto, scan, sort, transform } from "warpweft";
import { heatStep } from "../../examples/heat/step.ts";
import { multiply } from "../../examples/matmul/multiply.ts";
import { Body, SOFTENING, TILE, tiledGravity, Vector } from "../../examples/nbody/gravity.ts";
import { draw } from "../workloads/mandelbrot-kernel.ts";
import type { Contest, Setting, Workload } from "./contest.ts";
import { gravityByRsqrt } from "./kernels.ts";

const SCALAR = 0.4;
const ARRAYS_TOUCHED = { copy: 2, mul: 2, add: 3, triad: 3 };

const largeCount = (quick: boolean): number => (quick ? 2 ** 13 : 2 ** 28);

/** A workload on so many elements. */
type Sized = (setting: Setting, n?: number) => Contest;

const stream =
  (operation: keyof typeof ARRAYS_TOUCHED, type: "f32" | "f64"): Sized =>
  (setting, n = largeCount(setting.quick)) => {
    const { queue } = setting;
    const [a, b, c] = [setting.zeros(type, n), setting.random(type, n), setting.random(type, n)];
    const enqueue = {
      copy: () => transform(queue, a, (x) => x, b),
      mul: () => transform(queue, a, (x, s) => s * x, b, SCALAR),
      add: () => transform(queue, a, (x, y) => x + y, b, c),
      triad: () => transform(queue, a, (x, y, s) => x + s * y, b, c, SCALAR),
    };
    return {
      size: `2^${Math.log2(n)}`,
      target: 0.97,
      output: a,
      enqueue: enqueue[operation],
      peer: { symbol: `${operation}_${type}`, inputs: [b, c], numbers: [n, SCALAR] },
      traffic: ARRAYS_TOUCHED[operation] * n * a.pitches[0],
      tolerance: type === "f32" ? 1e-6 : 1e-15,
    };
  };

const nbody =
  (kernel: typeof tiledGravity, symbol: string): Workload =>
  (setting) => {
    const { device, queue, quick } = setting;
    const count = quick ? 300 : 2 ** 18;
    const [output, input] = [setting.zeros("f32", [count, 3]), setting.random("f32", [count, 4])];
    const masses = input.select(1, 3);
    transform(queue, masses, (mass, total) => (2 * mass) / total, masses, count);
    const accelerations = device.wrapPointer(Vector, output.pointer!, count);
    const bodies = device.wrapPointer(Body, input.pointer!, count);
    return {
      size: `${count} bodies`,
      target: 0.95,
      output,
      enqueue: () => queue.launch(kernel, { blocks: Math.ceil(count / TILE), threads: TILE }, accelerations, bodies),
      peer: { symbol, inputs: [input], numbers: [count, SOFTENING] },
      tolerance: 1e-3,
    };
  };

const heat: Workload = (setting) => {
  const [size, rate] = [setting.quick ? 70 : 16384, 0.2];
  const [next, current] = [setting.zeros("f64", [size, size]), setting.random("f64", [size, size])];
  return {
    size: `${size}² f64`,
    target: 0.95,
    output: next,
    enqueue: () => heatStep(setting.queue, next, current, rate),
    peer: { symbol: "heat", inputs: [current], numbers: [size, rate] },
    tolerance: 1e-14,
  };
};

const mandelbrot: Workload = (setting) => {
  const [size, limit] = [setting.quick ? 100 : 8192, 256];
  const step = 3 / size;
  const window = [limit, -2 + step * Math.random(), -1.5 + step * Math.random(), step] as const;
  const counts = setting.zeros("i32", [size, size]);
  return {
    size: `${size}², ${limit} steps`,
    target: 0.95,
    output: counts,
    enqueue: () => setting.queue.launch(draw, { elements: counts.shape }, counts, ...window),
    peer: { symbol: "mandelbrot", inputs: [], numbers: [size, ...window] },
    tolerance: 0,
    // Orbits at the rim of the set are chaotic, and two compilers may fuse different products.
    outliers: 0.005,
  };
};

const matmul: Workload = (setting) => {
  const size = setting.quick ? 40 : 8192;
  const shape = [size, size];
  const [c, a, b] = [setting.zeros("f32", shape), setting.random("f32", shape), setting.random("f32", shape)];
  return {
    size: `${size}² f32`,
    target: 0.95,
    output: c,
    enqueue: () => multiply(setting.queue, c, a, b),
    peer: { symbol: "matmul", inputs: [a, b], numbers: [size] },
    tolerance: 1e-5,
  };
};

const sum: Sized = (setting, n = largeCount(setting.quick)) => {
  const [total, input] = [setting.zeros("f32", 1), setting.random("f32", n)];
  return {
    size: `2^${Math.log2(n)} f32`,
    target: 0.95,
    output: total,
    enqueue: () => reduceInto(setting.queue, total, input, (a, b) => a + b, 0),
    peer: { symbol: "cub_reduce", inputs: [input], numbers: [n] },
    tolerance: 1e-5,
  };
};

const prefixSums: Sized = (setting, n = largeCount(setting.quick)) => {
  const [output, input] = [setting.zeros("i32", n), setting.random("i32", n, 8)];
  return {
    size: `2^${Math.log2(n)} i32`,
    target: 0.85,
    output,
    enqueue: () => scan(setting.queue, output, input, (a, b) => a + b, 0),
    peer: { symbol: "cub_scan", inputs: [input], numbers: [n] },
    tolerance: 0,
  };
};

const sorting: Sized = (setting, n = largeCount(setting.quick)) => {
  const [keys, unsorted] = [setting.zeros("f32", n), setting.random("f32", n)];
  return {
    size: `2^${Math.log2(n)} f32`,
    target: 0.6,
    output: keys,
    prepare: () => setting.queue.copy(keys, unsorted),
    enqueue: () => sort(setting.queue, keys),
    peer: { symbol: "cub_sort", inputs: [unsorted], numbers: [n] },
    tolerance: 0,
  };
};

const power: Sized = (setting, n = largeCount(setting.quick)) => {
  const [output, x, y] = [setting.zeros("f32", n), setting.random("f32", n, 4), setting.random("f32", n, 4)];
  return {
    size: `2^${Math.log2(n)} f32`,
    target: 0.8,
    output,
    enqueue: () => transform(setting.queue, output, Math.pow, x, y),
    peer: { symbol: "power", inputs: [x, y], numbers: [n] },
    tolerance: 1e-5,
  };
};

const transpose: Workload = (setting) => {
  const size = setting.quick ? 70 : 16384;
  const [output, input] = [setting.zeros("f32", [size, size]), setting.random("f32", [size, size])];
  return {
    size: `${size}² f32`,
    target: 0.9,
    output,
    enqueue: () => setting.queue.copy(output, input.transposed()),
    peer: { symbol: "transpose", inputs: [input], numbers: [size] },
    tolerance: 0,
  };
};

const transfer =
  (way: "upload" | "download", memory: "pinned" | "array"): Workload =>
  (setting) => {
    const n = largeCount(setting.quick) / 4;
    const onHost = () => (memory === "pinned" ? setting.zeros("f32", n, memory) : createView(new Float32Array(n)));
    const [onDevice, host] = [setting.random("f32", n), onHost()];
    if (way === "upload") setting.queue.copy(host, onDevice);
    const [output, input] = way === "upload" ? [setting.zeros("f32", n), host] : [host, onDevice];
    return {
      size: `${(4 * n) / 2 ** 20} MiB`,
      target: memory === "pinned" ? 0.95 : 0.7,
      output,
      enqueue: () => setting.queue.copy(output, input),
      peer: {
        symbol: "copy_bytes",
        output: way === "upload" ? undefined : onHost(),
        inputs: [input],
        numbers: [4 * n],
      },
      tolerance: 0,
    };
  };

/** The host's work for each call decides these. */
const small =
  (workload: Sized, n: number, kind: Contest["small"] = "queued"): Workload =>
  (setting) => {
    const { peer, ...contest } = workload(setting, setting.quick ? Math.min(n, largeCount(true)) : n);
    const symbol = kind === "awaited" ? `${peer.symbol}_awaited` : peer.symbol;
    // A radix sort takes as long on keys that are in order, so they need no restoring but before the first run.
    contest.prepare?.();
    return { ...contest, target: 0.5, small: kind, traffic: undefined, prepare: undefined, peer: { ...peer, symbol } };
  };

const transfers = (["upload", "download"] as const).flatMap((way) =>
  (["pinned", "array"] as const).map((memory) => [`${way}-${memory}`, transfer(way, memory)]),
);

const streams = (["f32", "f64"] as const).flatMap((type) =>
  (["copy", "mul", "add", "triad"] as const).map((operation) => [`${operation}-${type}`, stream(operation, type)]),
);

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  ...Object.fromEntries(streams),
  nbody: nbody(tiledGravity, "nbody"),
  "nbody-rsqrt": nbody(gravityByRsqrt, "nbody_rsqrt"),
  heat,
  mandelbrot,
  matmul,
  reduce: sum,
  scan: prefixSums,
  sort: sorting,
  pow: power,
  transpose,
  latency: small(stream("triad", "f32"), 2 ** 10, "awaited"),
  "small-triad": small(stream("triad", "f32"), 2 ** 16),
  "small-reduce": small(sum, 2 ** 16),
  "small-scan": small(prefixSums, 2 ** 16),
  "small-sort": small(sorting, 2 ** 16),
  ...Object.fromEntries(transfers),
};
