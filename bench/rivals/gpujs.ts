// The workloads as kernels of GPU.js, which computes one f32 for each cell of an output: no f64, sum, scan or sort.
import { GPU, type IKernelFunctionThis, type ThreadFunction } from "gpu.js";
import { SOFTENING } from "../../examples/nbody/gravity.ts";
import type { InputOf, Library } from "../workload.ts";
import { type blackScholes, RATE, VOLATILITY } from "../workloads/black-scholes.ts";
import type { mandelbrot } from "../workloads/mandelbrot.ts";
import type { matmul } from "../workloads/matmul.ts";
import type { sparse } from "../workloads/sparse.ts";
import { SCALAR } from "../workloads/stream.ts";

type Cell = IKernelFunctionThis;
type Floats = Float32Array;

interface Job {
  /** Its `webasm` mode has SIMD and threads, but copies every argument at each call, which `cpu` does not. */
  readonly mode?: "cpu";
  readonly output: number[];
  readonly arguments: readonly unknown[];
  kernel(this: Cell, ...parameters: never[]): number | number[];
}

const streaming =
  (kernel: Job["kernel"]) =>
  ([b, c]: readonly Floats[]): Job => ({
    mode: "cpu",
    output: [b.length],
    arguments: [b, c, SCALAR].slice(0, kernel.length),
    kernel,
  });

const gravity = (bodies: Floats): Job => ({
  output: [bodies.length / 4],
  arguments: [bodies, bodies.length, SOFTENING],
  kernel(all: Floats, length: number, softening: number) {
    const x = all[4 * this.thread.x];
    const y = all[4 * this.thread.x + 1];
    const z = all[4 * this.thread.x + 2];
    let ax = 0;
    let ay = 0;
    let az = 0;
    for (let j = 0; j < length; j += 4) {
      const dx = all[j] - x;
      const dy = all[j + 1] - y;
      const dz = all[j + 2] - z;
      const squared = dx * dx + dy * dy + dz * dz + softening;
      const strength = all[j + 3] / (squared * Math.sqrt(squared));
      ax += dx * strength;
      ay += dy * strength;
      az += dz * strength;
    }
    return [ax, ay, az];
  },
});

/** GPU.js has no erf, and its kernels can name no import. This is formula 7.1.26 of Abramowitz and Stegun. */
function normalCdf(x: number): number {
  const t = 1 / (1 + 0.2316419 * Math.abs(x));
  const series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  const tail = 0.5 * series * Math.exp(-0.5 * x * x);
  return x < 0 ? tail : 1 - tail;
}

const JOBS: Readonly<Record<string, (input: never) => Job>> = {
  "stream-copy-f32": streaming(function (b: Floats) {
    return b[this.thread.x];
  }),
  "stream-mul-f32": streaming(function (b: Floats, _c: Floats, s: number) {
    return s * b[this.thread.x];
  }),
  "stream-add-f32": streaming(function (b: Floats, c: Floats) {
    return b[this.thread.x] + c[this.thread.x];
  }),
  "stream-triad-f32": streaming(function (b: Floats, c: Floats, s: number) {
    return b[this.thread.x] + s * c[this.thread.x];
  }),
  mandelbrot: ({ size, window }: InputOf<typeof mandelbrot>) => ({
    output: [size, size],
    arguments: window,
    kernel(limit: number, left: number, top: number, step: number) {
      const cr = left + step * this.thread.x;
      const ci = top + step * this.thread.y;
      let re = 0;
      let im = 0;
      let count = 0;
      while (count < limit && re * re + im * im <= 4) {
        const next = re * re - im * im + cr;
        im = 2 * re * im + ci;
        re = next;
        count++;
      }
      return count;
    },
  }),
  nbody: gravity,
  "nbody-tiled": gravity,
  "black-scholes": (input: InputOf<typeof blackScholes>) => ({
    // A row of calls and one of puts. Cells of two values would each be an array, and take longer.
    output: [input[0].length, 2],
    arguments: [...input, RATE, VOLATILITY],
    kernel(spots: Floats, strikes: Floats, terms: Floats, rate: number, volatility: number) {
      const spot = spots[this.thread.x];
      const strike = strikes[this.thread.x];
      const years = terms[this.thread.x];
      const spread = volatility * Math.sqrt(years);
      const d1 = (Math.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
      const discounted = strike * Math.exp(-rate * years);
      const call = spot * normalCdf(d1) - discounted * normalCdf(d1 - spread);
      return this.thread.y === 0 ? call : call - spot + discounted;
    },
  }),
  matmul: ({ size, left, right }: InputOf<typeof matmul>) => {
    const rows = (all: Floats): Floats[] =>
      Array.from({ length: size }, (_, y) => all.subarray(y * size, (y + 1) * size));
    return {
      output: [size, size],
      arguments: [rows(left), rows(right), size],
      kernel(a: Floats[], b: Floats[], depth: number) {
        let sum = 0;
        for (let k = 0; k < depth; k++) sum += a[this.thread.y][k] * b[k][this.thread.x];
        return sum;
      },
    };
  },
  sparse: ({ starts, columns, values, x }: InputOf<typeof sparse>) => ({
    output: [x.length],
    arguments: [starts, columns, values, x].map((array) => new Float32Array(array)),
    kernel(first: Floats, at: Floats, factors: Floats, vector: Floats) {
      const end = first[this.thread.x + 1];
      let sum = 0;
      for (let k = first[this.thread.x]; k < end; k++) {
        const column = at[k];
        sum += factors[k] * vector[column];
      }
      return sum;
    },
  }),
};

function flattened(cells: Floats | Floats[]): Floats {
  if (!Array.isArray(cells)) return cells;
  const width = cells[0].length;
  const all = new Float32Array(cells.length * width);
  for (const [n, cell] of cells.entries()) all.set(cell, n * width);
  return all;
}

export const runnerFor: Library["runnerFor"] = async (workload, input, threads) => {
  const job = JOBS[workload]?.(input as never);
  if (!job) return undefined;
  const mode = job.mode ?? "webasm";
  const gpu = new GPU({ mode }).addFunction(normalCdf as ThreadFunction);
  // A method's text is no function by itself.
  const text = String(job.kernel).replace(/^kernel/, "function ");
  const settings = { output: job.output, loopMaxIterations: 2 ** 24, asyncMode: mode !== "cpu", poolSize: threads };
  const kernel = gpu.createKernel(text, settings) as unknown as (...values: unknown[]) => Floats | Promise<Floats>;
  let cells: Floats | Floats[] = [];
  return {
    run: async () => (cells = await kernel(...job.arguments)),
    result: () => flattened(cells),
    variant: mode,
  };
};
