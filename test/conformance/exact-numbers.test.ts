// Programs whose numbers leave 32 bits, against their own text in JavaScript.
import { expect } from "vitest";
import { KernelError, kernel, readonlyView, view } from "warpweft";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";
import { rejection } from "../support/outcomes.ts";

const ARRAYS = {
  u8: Uint8Array,
  u8clamped: Uint8ClampedArray,
  i16: Int16Array,
  i32: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};
const EXTREMES = [0, 1, -1, 7, 46341, -65536, 2 ** 24 + 1, 2 ** 31 - 1, -(2 ** 31)];

/** The types of the input and the results, the inputs, a function of one of them and all, and whether it takes `f64`. */
const CASES = {
  "sums and differences are compared whole": [
    "i32",
    "i32",
    EXTREMES,
    (v, x) => [
      v + 1 > 0,
      v * 2 + 2 === 0,
      (v + v) % 7,
      (Math.max(v + 1, 0) / 4) | 0,
      Math.abs(-v - 2) >>> 1,
      Math.floor((v * 3) / 7),
      v - x[8] > v,
    ],
  ],
  "a product past 2^53 is rounded before it is added to": [
    "i32",
    "f64",
    [11, 46341, 2 ** 31 - 1, 1_000_000_007],
    (v, x) => [v * 297528130221121800 - 1, v * x[2] - 255, x[3] * v + v],
    true,
  ],
  "a product of fractions is rounded before a whole product is taken from it": [
    "u8",
    "f64",
    [7, 10, 20, 30],
    (v) => [v * 0.299 - v * v, v * 0.1 - (v >> 3) * (v >> 3)],
    true,
  ],
  "loops around a float take JavaScript's turns": [
    "f32",
    "i32",
    [0, 0.5, 1, 5.75, 8, 9, 10, 11.5, -0.25, -1, -2, -3.5, 3e9, -3e9],
    (v) => {
      const c = Math.floor(v);
      let [near, clamped, wide] = [0, 0, 0];
      for (let k = c - 1; k <= c + 1; k++) if (k >= 0 && k < 10) near += 1 << k;
      for (let k = Math.max(c - 2, 0); k < Math.min(c + 3, 10); k++) clamped += 1 << k;
      for (let k = Math.max(c, 1); k <= Math.min(v * 2.5, 20); k++) wide += 1 << k;
      return [near, clamped, wide];
    },
  ],
  "remainders of wide sums and products are exact beside each multiple": [
    "i32",
    "i32",
    [...EXTREMES, 999, 1000, -1000, -1001, 49, 2 ** 31 - 2, 1_000_000_007],
    (v, x) => [
      (v + v) % 1000,
      (v * 49) % 49,
      (v * 393_241 - 1) % 393_241,
      (v * 16_807) % 2_147_483_647,
      (((v - x[7]) % x[4]) + x[4]) % x[4],
      (v + x[7]) % v,
      (v - x[8]) % -v,
      ((v + x[8]) % 1024) >>> 0,
      1 / ((v * 3) % 3) > 0,
      (v - (v % 7)) / 7,
      (v - (v % x[4])) / x[4],
      1 / ((v - (v % x[5])) / x[5]) > 0,
      (v - (v % x[0])) / x[0],
    ],
    true,
  ],
  "a window's sum is as large as all its turns make it": [
    "u8",
    "f32",
    [0, 1, 2, 7, 128, 255],
    (v, x) => {
      let [sum, clamped, odd] = [0, 0, 0];
      for (let k = v - 2; k <= v + 2; k++) sum += 2 ** 29;
      for (let k = Math.max(0, v - x[3]); k < Math.min(200, v + x[2]); k++) clamped += 2 ** 28;
      for (let k = v - 1; k <= v + 5; k += 2) odd -= 2 ** 29 + 256;
      return [sum, clamped, odd];
    },
  ],
  "a mean of a few is rounded as a double is": [
    "u8",
    "i32",
    range(30),
    (v, x) => [0, 1, 2, 3, 4, 6, 7].map((n) => Math.round((v + 5 * x[n]) / (x[n] & 7)) | 0),
  ],
  "a quotient that is divided again is cut once": [
    "i32",
    "i32",
    [...EXTREMES, 20, 21, 22, -21, -22, 28, 2 ** 31 - 2],
    (v, x) => [
      Math.floor(v / 3 / x[3]),
      Math.ceil(v / 4 / x[3]),
      (v / x[3] / 2) | 0,
      Math.floor(v / x[4] / -3),
      (v / x[0] / 3) | 0,
    ],
  ],
  "a mean may be rounded by adding a half": [
    "u8",
    "i32",
    range(30),
    (v, x) => [
      Math.floor(v / 6 + 0.5),
      Math.trunc((v + x[9]) / 9 + 0.5),
      (v / (x[v] & 3) + 0.5) | 0,
      (v / 10 + 0.5) >>> 0,
    ],
  ],
  "a mean of a few is clamped with its ties to even": [
    "u8",
    "u8clamped",
    range(30),
    (v, x) => [0, 1, 2, 3, 4, 6, 7].map((n) => (v * v + x[n]) / (x[n] & 7)),
  ],
  "a u32 may go below zero": [
    "u32",
    "i32",
    [0, 3, 2 ** 31, 2 ** 32 - 1],
    (v, x) => {
      let turns = 0;
      for (let left = Math.min(v, 3) - 1; left >= 0; left--) turns++;
      return [v - 1 < 5, Math.max(0, v - 5) % 1000, (-v / 2) | 0, (v > 2 ? -1 : x[3]) < 0, turns];
    },
  ],
  "squares of loud samples add up": [
    "i16",
    "f32",
    range(40, (i) => 32767 - i),
    (v, x) => {
      let sum = 0;
      for (const sample of x) sum += sample * sample;
      return [sum, sum > 2 ** 35, Math.floor(sum / v)];
    },
  ],
  "powers are whole, also where there is no f64": [
    "i32",
    "u32",
    [0, 1, 5, 24, 25, 31, 33],
    (k) => [2 ** k - 1, 3 ** k % 1000, (-1) ** (k - 9), Math.floor(4e9 / 2 ** k), 2 ** k - 1 > 33_554_431, k ** 7 + 1],
  ],
  "a sum that only just passes 2^53 rounds": [
    "i32",
    "i32",
    EXTREMES,
    (v) => [-(v > 1) - 2 ** 53, (v & 1) + 2 ** 53, (v & 3) + (2 ** 53 - 2)],
    true,
  ],
  "products round where JavaScript's do": [
    "u32",
    "u32",
    [1, 77777, 123456789, 4000000001],
    (v) => {
      let state = v;
      for (let n = 0; n < 3; n++) state = (state * 1103515245 + 12345) & 0x7fffffff;
      return [v * 2654435761, v * v, state];
    },
    true,
  ],
  "zeros keep their sign, and quotients by zero are what they are": [
    "i32",
    "f64",
    EXTREMES,
    (v, x) => [
      -v,
      v * x[0],
      v * -1,
      v % 7,
      7 % v,
      1 / (v * x[2]),
      Math.floor(5 / v),
      Math.ceil(v / -8),
      Math.round(v / 2 ** 32),
      -v + 0,
    ],
    true,
  ],
  "a remainder by a power of two is exact": [
    "f64",
    "f64",
    [0, -0, 5, -4, -2.75, 5e-324, 2 ** 53 - 1, -(2 ** 60), 1.7e308, Infinity, NaN],
    (v) => [v % 1, v % 2, v % 1024, v % 2 ** 60, v % 0.5, v % -2],
    true,
  ],
  "a node that has been an index may have a child past 2^31": [
    "i32",
    "i32",
    [1, 0, 2, -1],
    (v, x) => {
      let [node, turns] = [v + 1, 0];
      while (node < 4 && x[2 * (node + 5) - 9 - node - 1] > -2) [node, turns] = [node * 2 ** 30 + 1, turns + 1];
      return [node > 2 ** 31, node % 1000, turns];
    },
  ],
  "a floor is a whole number": [
    "f32",
    "i32",
    [300.5, -301.25, 0.5, 70000.75],
    (v, x) => [
      (Math.floor(v) * 73856093) ^ (Math.floor(x[0]) * 19349663),
      (Math.round(v) * 512 + 3) * 512 + 1,
      Math.ceil(v) % 7,
    ],
  ],
  "a merge with an f32 rounds no whole number": [
    "f32",
    "i32",
    [1, -2],
    (v) => {
      const id = (v | 0) + 20000000;
      return [v > 0 ? id : v, Math.max(v, id), (v > 0 ? 20000001 : v) === 20000000];
    },
    true,
  ],
  "a search starts from Infinity": [
    "i32",
    "i32",
    [2 ** 24 + 3, 2 ** 24 + 1, 2 ** 30],
    (v, x) => {
      let least = Infinity;
      for (const other of x) if (other > v) least = Math.min(least, other);
      return [least, least === Infinity];
    },
  ],
  "a variable that was never set is NaN": [
    "i32",
    "f64",
    [1, 20000001],
    (v) => {
      let found;
      if (v > 1) found = v;
      return [found + 1];
    },
    true,
  ],
  "a time stamp keeps its milliseconds": [
    "i64",
    "f32",
    [1700000000000n, 1700000030000n],
    (v, x) => [(Number(v) - Number(x[0])) / 1000],
  ],
  "a difference of u64 has a sign": [
    "u64",
    "i64",
    [5n, 2n ** 63n + 9n, 2n ** 63n],
    (v, x) => {
      const gap = v - x[2];
      return [
        gap < 0n ? 1n : 0n,
        gap / 4n,
        gap % 7n,
        gap >> 2n,
        gap > 0n ? gap : -gap,
        (gap ^ v) < 0n ? 1n : 0n,
        v * v * v,
      ];
    },
  ],
  "a bigint may come back into range": [
    "i64",
    "u64",
    [2n ** 63n - 1n, 3n, 2n ** 32n - 1n],
    (v) => [
      (v + v) / 2n,
      (v * 4n - v * 3n) >> 1n,
      (v << 1n) % 1000n,
      (v * v) & 0xffffn,
      BigInt.asUintN(64, v * v) >> 7n,
    ],
  ],
};

for (const [name, [from, to, values, fn, usesF64]] of Object.entries(CASES)) {
  conformance(name, async ({ device, queue, needs }) => {
    needs(!usesF64 || device.features.has("f64"), "f64");
    const x = ARRAYS[from].from(values);
    const expected = ARRAYS[to].from(Array.from(x, (v) => fn(v, x)).flat());
    const out = device.alloc(to, [x.length, expected.length / x.length]);
    const body = (acc, out, x) => {
      for (const i of acc.elements(x.length)) {
        let n = 0;
        for (const result of fn(x[i], x)) out[i][n++] = result;
      }
    };
    queue.launch(
      kernel([view(to, 2), readonlyView(from)], body, { uses: () => ({ fn }) }),
      { elements: x.length },
      out,
      x,
    );
    expect(await queue.read(out)).toEqual(expected);
  });
}

conformance("one kernel is exact on small arguments and on large ones", async ({ device, queue, read }) => {
  const area = kernel([view("i32"), "i32", "i32"], (_, out, width, height) => {
    out[0] = Math.floor((width * height + 1) / 1024);
  });
  const out = device.alloc("i32", 1);
  for (const [width, height] of [
    [3, 500],
    [70_000, 70_000],
    [-2, 9],
    [46_340, 46_341],
    [2 ** 31 - 1, -512],
    [0, -1],
  ]) {
    queue.launch(area, ONE_THREAD, out, width, height);
    expect(await read(out)).toEqual([Math.floor((width * height + 1) / 1024)]);
  }
});

conformance("a size that a kernel works out may be whole in one launch and not in the next", async (context) => {
  const { device, queue, read } = context;
  const rowStarts = kernel([view("i32"), readonlyView("i32")], (acc, out, x) => {
    const n = x.length / out.length;
    for (const i of acc.elements(out.length)) out[i] = x[i * n] + 2 * n;
  });
  const launched = async (rows, length) => {
    const out = device.alloc("i32", rows);
    queue.launch(rowStarts, { elements: rows }, out, Int32Array.from(range(length)));
    return read(out);
  };
  expect(await launched(4, 20)).toEqual([10, 15, 20, 25]);
  const hasF64 = device.features.has("f64");
  expect(await rejection(launched(4, 22))).toMatchObject({ code: hasF64 ? "index-out-of-bounds" : "missing-feature" });
  expect(await launched(1, 3)).toEqual([6]);
  expect(await launched(4, 24)).toEqual([12, 18, 24, 30]);
});

conformance("a double or a u32 that serves as a size keeps its value", async ({ device, queue, read, needs }) => {
  needs(device.features.has("f64"), "f64");
  const body = (_, out, step, size) => {
    const reach = Math.floor(Math.log2(size));
    out[(4 * step) & 1] = 1 / step;
    out[2 + (size % 2)] = size + step;
    out[4 + (reach % 2)] = reach;
  };
  const mixed = kernel([view("f64"), "f64", "u32"], body);
  const steps = [2, 2.25, 3, -3, 0, -0, 2 ** 31, 3];
  for (const [n, size] of [8, 9, 7, 2 ** 31 + 5, 1, 1000, 2 ** 32 - 1, 9].entries()) {
    const [out, expected] = [device.alloc("f64", 6), range(6, () => 0)];
    body(undefined, expected, steps[n], size);
    queue.launch(mixed, ONE_THREAD, out, steps[n], size);
    expect(await read(out)).toEqual(expected);
  }
});

conformance("the size of a view may pass 2^32", async ({ device, queue, read }) => {
  const count = kernel([view("u64"), readonlyView("u8", 2)], (_, out, m) => {
    out[0] = BigInt(m.size);
  });
  const out = device.alloc("u64", 1);
  queue.launch(count, ONE_THREAD, out, device.alloc("u8", 1).broadcast([100_000, 100_000]));
  expect(await read(out)).toEqual([10n ** 10n]);
});

conformance("what has no value in JavaScript, or none that fits, is a fault", async ({ device, queue }) => {
  const faults = [
    [(x) => x[x[1] * 65536], /index-out-of-bounds/],
    [(x) => x[x[2] + x[2]], /index-out-of-bounds/],
    [(x) => x[Math.floor(5 / x[0])], /index-out-of-bounds|integer-overflow/],
    [(x) => x[x[1] % x[0]], /index-out-of-bounds|integer-overflow/],
    [(x) => Number(BigInt(x[1]) ** 4n / 3n), /integer-overflow/],
    [(x) => (BigInt(x[2]) << 33n < 0n ? 1 : 0), /integer-overflow/],
    [(x) => Number(7n / BigInt(x[0])), /division-by-zero/],
  ];
  for (const [fn, code] of faults) {
    const store = kernel([view("i32")], (_, x) => void (x[0] = fn(x)), { uses: () => ({ fn }) });
    queue.launch(store, ONE_THREAD, device.from(Int32Array.of(0, 65536, -(2 ** 31))));
    const error = await rejection(queue.wait());
    expect([error instanceof KernelError, error.code]).toEqual([true, expect.stringMatching(code)]);
  }
});

conformance(
  "an index from a loaded or floored number is JavaScript's, or out of bounds",
  async ({ device, queue, read }) => {
    const body = (_, out, x, whole, real, width) => {
      const [row, cell] = [Math.floor(real[0]), Math.floor(real[1])];
      out[0] = x[8 * whole[0] + 3];
      out[1] = x[(whole[1] + 1) * width - whole[2] - 2];
      out[2] = x[(row + 1) * width + cell - 1];
    };
    const pick = kernel([view("i32"), readonlyView("i32"), readonlyView("i32"), readonlyView("f32"), "i32"], body);
    const x = Int32Array.from(range(100));
    const launch = (whole, real) => {
      const [out, given] = [device.alloc("i32", 3), [x, Int32Array.from(whole), Float32Array.from(real), 8]];
      queue.launch(pick, ONE_THREAD, out, ...given);
      return [read(out), given];
    };
    for (const numbers of [
      [
        [2, 3, 4],
        [1.5, 2.5],
      ],
      [
        [0, 2 ** 27, 2 ** 30],
        [2 ** 37, -(2 ** 40)],
      ],
    ]) {
      const [[found, given], expected] = [launch(...numbers), []];
      body(undefined, expected, ...given);
      expect(await found).toEqual(expected);
    }
    // Each of these is a valid index in its low 32 bits.
    for (const numbers of [
      [
        [2 ** 29, 3, 4],
        [1, 2],
      ],
      [
        [-(2 ** 29), 3, 4],
        [1, 2],
      ],
      [
        [2, 2 ** 29, 4],
        [1, 2],
      ],
      [
        [2, 3, 4],
        [2 ** 29, 2],
      ],
      [
        [2, 3, 4],
        [1, 2 ** 100],
      ],
    ]) {
      expect(await rejection(launch(...numbers)[0])).toBeInstanceOf(KernelError);
    }
  },
);

conformance("a quotient is an index only if it is whole", async ({ device, queue, read }) => {
  const pick = kernel([view("i32")], (_, x) => {
    x[1] = x[x[2] / x[0]];
  });
  const picked = (dividend, divisor) => {
    const x = device.from(Int32Array.of(divisor, 0, dividend, 77));
    queue.launch(pick, { blocks: 1, threads: 1 }, x);
    return read(x).then(
      ([, value]) => value,
      ({ code }) => code,
    );
  };
  expect([await picked(6, 2), await picked(-6, -2), await picked(0, -3)]).toEqual([77, 77, -3]);
  for (const [dividend, divisor] of [
    [5, 0],
    [0, 0],
    [5, 2],
    [-1, 2],
    [2 ** 30 + 1, 2 ** 30],
  ]) {
    expect(await picked(dividend, divisor)).toBe("index-out-of-bounds");
  }
});
