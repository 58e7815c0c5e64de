// BabelStream: memory bandwidth.
import { transform } from "warpweft";
import { CACHED_OR_STREAMING, fillRandom, ONE_WAY, powerOfTwo, queued, workload } from "../workload.ts";

type Reals = Float32Array | Float64Array;

export const SCALAR = 0.4;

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

const IN_C = { copy: "b[i]", mul: "s*b[i]", add: "b[i]+c[i]", triad: "b[i]+s*c[i]" };

export type StreamOperation = keyof typeof PLAIN;

export function stream(operation: StreamOperation, type: "f32" | "f64") {
  const reals = (n: number): Reals => (type === "f32" ? new Float32Array(n) : new Float64Array(n));
  const readsTwo = operation === "add" || operation === "triad";
  return workload({
    title: (n) => `BabelStream ${operation}, ${powerOfTwo(n)} ${type}`,
    sizes: { usual: 2 ** 25, quick: 2 ** 12 },
    target: { over: "c", ratio: 1 },
    tolerance: type === "f32" ? 1e-6 : 1e-15,
    input: (n) => [fillRandom(reals(n)), fillRandom(reals(readsTwo ? n : 1))] as const,
    output: reals,
    warpweft(queue, input) {
      const [b, c] = input.map((array) => queue.device.from(array));
      const a = queue.device.alloc(type, b.length);
      const enqueue = {
        copy: () => transform(queue, a, (x) => x, b),
        mul: () => transform(queue, a, (x, s) => s * x, b, SCALAR),
        add: () => transform(queue, a, (x, y) => x + y, b, c),
        triad: () => transform(queue, a, (x, y, s) => x + s * y, b, c, SCALAR),
      };
      return queued(queue, enqueue[operation], () => queue.read(a));
    },
    native: {
      source: "stream",
      prototype: "void stream(void *, void *, void *, double, int)",
      defines: [`REAL=${type === "f32" ? "float" : "double"}`, `VALUE=${IN_C[operation]}`],
      arguments: ([b, c]) => [b, c, SCALAR, b.length],
      ways: { c: ONE_WAY, ispc: CACHED_OR_STREAMING },
    },
    javaScript: (out, input) => PLAIN[operation](out, ...input),
  });
}
