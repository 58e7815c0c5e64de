// BabelStream: memory bandwidth.
import { transform } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

type Reals = Float32Array | Float64Array;

const SCALAR = 0.4;

const PLAIN = {
  copy(a: Reals, b: Reals) {
    for (let i = 0; i < a.length; i++) a[i] = b[i];
  },
  mul(a: Reals, b: Reals) {
    for (let i = 0; i < a.length; i++) a[i] = SCALAR * b[i];
  },
  add(a: Reals, b: Reals, c: Reals) {
    for (let i = 0; i < a.length; i++) a[i] = b[i] + c[i];
  },
  triad(a: Reals, b: Reals, c: Reals) {
    for (let i = 0; i < a.length; i++) a[i] = b[i] + SCALAR * c[i];
  },
};

export const stream =
  (operation: keyof typeof PLAIN, type: "f32" | "f64"): Workload =>
  ({ device, queue, quick }) => {
    const n = quick ? 2 ** 12 : 2 ** 25;
    const reals = (): Reals => (type === "f32" ? new Float32Array(n) : new Float64Array(n));
    const [out, first, second] = [reals(), fillRandom(reals()), fillRandom(reals())];

    const [a, b, c] = [device.alloc(type, n), device.from(first), device.from(second)];
    const enqueue = {
      copy: () => transform(queue, a, (x) => x, b),
      mul: () => transform(queue, a, (x, s) => s * x, b, SCALAR),
      add: () => transform(queue, a, (x, y) => x + y, b, c),
      triad: () => transform(queue, a, (x, y, s) => x + s * y, b, c, SCALAR),
    };

    const inC = cFunction("workloads/stream.c", `void stream_${operation}(int, void *, void *, void *, double)`, [
      `-DREAL=${type === "f32" ? "float" : "double"}`,
    ]);
    const inputs = [first, second].map(cArray);

    return {
      size: `2^${Math.log2(n)}`,
      tolerance: type === "f32" ? 1e-6 : 1e-15,
      peers: [
        warpweftPeer(queue, enqueue[operation], () => queue.read(a)),
        openMpPeer(out, (result) => inC(n, result, ...inputs, SCALAR)),
        javaScriptPeer(out, () => PLAIN[operation](out, first, second)),
      ],
    };
  };
