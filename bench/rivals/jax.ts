// The workloads as array expressions of jax-js. It has no loops with an early exit, no scatter and no need to copy.
import type { numpy } from "@jax-js/jax";
import { SOFTENING } from "../../examples/nbody/gravity.ts";
import type { InputOf, Library, Runner } from "../workload.ts";
import { RATE as INTEREST, VOLATILITY } from "../workloads/black-scholes.ts";
import { RATE as DIFFUSION, type heat } from "../workloads/heat.ts";
import type { matmul } from "../workloads/matmul.ts";
import type { sparse } from "../workloads/sparse.ts";
import { SCALAR } from "../workloads/stream.ts";
import { provideWebWorkers } from "./web-workers.ts";

// It looks for them as it loads.
provideWebWorkers(Number(process.env.OMP_NUM_THREADS));
// Node 20 lacks this class, which it names on the way to f64.
if (!("Float16Array" in globalThis)) Object.assign(globalThis, { Float16Array: class {} });
const { blockUntilReady, defaultDevice, init, jit, lax, numpy: np } = await import("@jax-js/jax");

type Tensor = numpy.Array;
type Numbers = Float32Array | Float64Array | Int32Array;

function tensor(values: Numbers, shape = [values.length]): Tensor {
  return np.array(values as Float32Array<ArrayBuffer>, { shape });
}

/** The inputs stay on jax-js's device, and so do the results until they are checked. */
function compiled(inputs: readonly Tensor[], fn: (...inputs: Tensor[]) => Tensor | Tensor[]): Runner {
  const fused = jit(fn);
  let outputs: Tensor[] = [];
  return {
    async run() {
      for (const output of outputs) output.dispose();
      outputs = await blockUntilReady([fused(...inputs.map((input) => input.ref))].flat());
    },
    result: () => (outputs.length === 1 ? outputs[0].ref : np.concatenate(outputs.map((one) => one.ref))).data(),
  };
}

const onVectors =
  (fn: (...inputs: Tensor[]) => Tensor | Tensor[]) =>
  (input: Numbers | readonly Numbers[]): Runner =>
    compiled(
      (ArrayBuffer.isView(input) ? [input] : input).slice(0, fn.length).map((values) => tensor(values)),
      fn,
    );

const normalCdf = (x: Tensor): Tensor => lax.erf(x.mul(Math.SQRT1_2)).mul(0.5).add(0.5);

function prices(spot: Tensor, strike: Tensor, years: Tensor): Tensor[] {
  const spread = np.sqrt(years.ref).mul(VOLATILITY);
  const drift = years.ref.mul(INTEREST + 0.5 * VOLATILITY * VOLATILITY);
  const d1 = np.log(spot.ref.div(strike.ref)).add(drift).div(spread.ref);
  const discounted = strike.mul(np.exp(years.mul(-INTEREST)));
  const call = spot.ref.mul(normalCdf(d1.ref)).sub(discounted.ref.mul(normalCdf(d1.sub(spread))));
  return [call.ref, call.sub(spot).add(discounted)];
}

function gravity(bodies: Float32Array): Runner {
  const fields = [0, 1, 2, 3].map((field) => tensor(bodies.filter((_, i) => i % 4 === field)));
  return compiled(fields, (x, y, z, mass) => {
    const distances = [x, y, z].map((along) => along.ref.reshape([1, -1]).sub(along.reshape([-1, 1])));
    const squared = distances
      .map((distance) => np.square(distance.ref))
      .reduce((sum, square) => sum.add(square))
      .add(SOFTENING);
    const strength = mass.div(squared.ref.mul(np.sqrt(squared)));
    const sums = distances.map((distance) => distance.mul(strength.ref).sum(1));
    strength.dispose();
    return np.stack(sums, 1);
  });
}

const heatStep = ({ size, grid }: InputOf<typeof heat>): Runner =>
  compiled([tensor(grid, [size, size])], (u) => {
    const at = (dy: number, dx: number): Tensor => u.ref.slice([1 + dy, size - 1 + dy], [1 + dx, size - 1 + dx]);
    const flow = at(-1, 0).add(at(0, -1)).add(at(0, 1)).add(at(1, 0)).sub(at(0, 0).mul(4));
    const next = at(0, 0).add(flow.mul(exactly(DIFFUSION, flow)));
    u.dispose();
    return np.pad(next, 1);
  });

/** A plain number would be rounded to f32, even beside an f64 array. */
const exactly = (value: number, { dtype }: Tensor): Tensor => np.array([value], { dtype }).reshape([]);

const mul = onVectors((b) => b.mul(exactly(SCALAR, b)));
const add = onVectors((b, c) => b.add(c));
const triad = onVectors((b, c) => b.add(c.mul(exactly(SCALAR, c))));

const RUNNERS: Readonly<Record<string, (input: never) => Runner>> = {
  "stream-mul-f32": mul,
  "stream-add-f32": add,
  "stream-triad-f32": triad,
  "stream-mul-f64": mul,
  "stream-add-f64": add,
  "stream-triad-f64": triad,
  nbody: gravity,
  "nbody-tiled": gravity,
  "black-scholes": onVectors(prices),
  heat: heatStep,
  matmul: ({ size, left, right }: InputOf<typeof matmul>) =>
    compiled([tensor(left, [size, size]), tensor(right, [size, size])], (a, b) => np.matmul(a, b)),
  "warp-sum": onVectors((values) => values.sum()),
  // It has no ragged arrays, and so is told that all rows are of one length.
  sparse: ({ columns, values, x }: InputOf<typeof sparse>) => {
    const shape = [x.length, values.length / x.length];
    return compiled([tensor(columns, shape), tensor(values, shape), tensor(x)], (at, factors, vector) =>
      np.take(vector, at).mul(factors).sum(1),
    );
  },
  dot: onVectors((x, y) => np.dot(x, y)),
  scan: onVectors((values) => np.cumsum(values)),
  sort: onVectors((keys) => np.sort(keys)),
};

export const runnerFor: Library["runnerFor"] = async (workload, input) => {
  if (!(workload in RUNNERS)) return undefined;
  await init("wasm");
  defaultDevice("wasm");
  return RUNNERS[workload](input as never);
};
