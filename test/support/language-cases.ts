// Functions that must compute the same as a kernel and as plain JavaScript. Each is called as fn(a, b, acc) for
// every pair of its inputs, and returns an array of results.
import { kernel, readonlyView, view } from "warpweft";

const ARRAYS = {
  i32: Int32Array,
  u32: Uint32Array,
  u8: Uint8Array,
  i16: Int16Array,
  u8clamped: Uint8ClampedArray,
  f32: Float32Array,
  f64: Float64Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};

export const INPUTS = {
  small: ["i32", [0, 1, 2, 3, 5, 8, 13]],
  i32: ["i32", [0, 1, -1, 2, -3, 7, -100, 16777217, -16777219, 2147483647, -2147483647]],
  u32: ["u32", [0, 1, 3, 100, 16777217, 2147483647, 2147483648, 4294967295]],
  f32: ["f32", [0, -0, 0.1, 0.5, -2.5, 3, 16777216, 2147483648, -2147483648, 4294967296, 1e30, NaN, -Infinity]],
  f64: ["f64", [0, -0, 0.1, 1.5, -2.5, 3, 2 ** 53, 2 ** 63, 2 ** 64, -(2 ** 63), -1e300, NaN, Infinity]],
  i64: ["i64", [0n, 1n, -1n, 7n, -64n, 63n, 65n, 2n ** 53n + 1n, 2n ** 63n - 1n, 1n - 2n ** 63n]],
  u64: ["u64", [0n, 1n, 7n, 64n, 2n ** 32n, 2n ** 53n + 1n, 2n ** 63n, 2n ** 64n - 1n]],
};

export interface Case {
  a: keyof typeof INPUTS;
  b: keyof typeof INPUTS;
  out: keyof typeof ARRAYS;
  fn(a, b, acc?): unknown[];
  options?: object;
  /** What its meaning depends on, besides the types of its inputs. */
  needs?: string;
}

export const given = (a, b, out, fn, options?): Case => ({ a, b, out, fn, options });

export const needing = (needs: string, one: Case): Case => ({ ...one, needs });

export const featuresFor = ({ a, b, needs }: Case) => [a, b, needs].filter((name) => name === "f64" || name === "ieee");

/** What plain JavaScript has of `acc`. */
const PLAIN = { local: (type, length) => new ARRAYS[type](length) };

/** Runs the case both ways, and returns each result as text that names its inputs. `compiled` stands in for `fn`. */
export async function bothWays(queue, { a, b, out: wanted, fn, options }: Case, compiled = fn) {
  const { features } = queue.device;
  const float = features.has("f64") ? undefined : "f32";
  const out = wanted === "f64" ? (float ?? wanted) : wanted;
  const [[aType, aValues], [bType, bValues]] = [INPUTS[a], INPUTS[b]];
  const xs = ARRAYS[aType].from(aValues.flatMap((x) => bValues.map(() => x)));
  const ys = ARRAYS[bType].from(aValues.flatMap(() => bValues));
  const expected = ARRAYS[out].from(Array.from(xs, (x, n) => fn(x, ys[n], PLAIN)).flat());
  const width = expected.length / xs.length;

  const run = kernel(
    [view(out, 2), readonlyView(aType), readonlyView(bType)],
    (acc, results, x, y) => {
      for (const i of acc.elements(x.length)) {
        let column = 0;
        const store = (first, ...rest) => {
          results[i][column++] = first;
          return rest;
        };
        let left = compiled(x[i], y[i], acc);
        for (const _ of [0, 1, 2, 3, 4, 5]) {
          for (const _ of [0, 1, 2, 3, 4, 5]) if (left.length > 0) left = store(...left);
        }
      }
    },
    { math: features.has("ieee") ? "exact" : "default", float, ...options, uses: () => ({ compiled }) },
  );
  const results = queue.device.alloc(out, [xs.length, width]);
  queue.launch(run, { elements: xs.length }, results, queue.device.from(xs), queue.device.from(ys));
  const show = (value) => (Object.is(value, -0) ? "-0" : String(value));
  const label = (value, n) => {
    const row = Math.floor(n / width);
    return `result ${n % width} of (${show(xs[row])}, ${show(ys[row])}) is ${show(value)}`;
  };
  return { actual: Array.from(await queue.read(results), label), expected: Array.from(expected, label) };
}
