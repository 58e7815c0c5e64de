import { expect, vi } from "vitest";
import { KernelError, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";

function bitCounts(value, width) {
  const set = range(width).filter((bit) => (value >> BigInt(bit)) & 1n);
  return [set.length, (set[0] ?? -1) + 1, width - 1 - (set.at(-1) ?? -1)];
}

/** Single bits, runs of ones from either end, and scattered bits. */
const patterns = (width) =>
  range(width + 1, (n) => [1n << BigInt(n), (1n << BigInt(n)) - 1n, -1n << BigInt(n), 0x9e3779b97f4a7c15n * BigInt(n)])
    .flat()
    .map((value) => BigInt.asUintN(width, value));

for (const [width, types, arrays] of [
  [32, ["u32", "i32", "f32"], [Uint32Array, Int32Array, Float32Array]],
  [64, ["u64", "i64", "f64"], [BigUint64Array, BigInt64Array, Float64Array]],
]) {
  const bits = arrays[0].from(patterns(width), width === 32 ? Number : BigInt);

  conformance(`popcount, ffs and clz of ${width} bits`, async ({ device, queue, read }) => {
    // Without f64, an integer type takes its place.
    const kinds = [0, 1, width === 32 || device.features.has("f64") ? 2 : 0];
    const count = kernel(
      [view("i32", 3), ...kinds.map((n) => types[n]).map((type) => readonlyView(type))],
      (acc, out, a, b, c) => {
        const all = (cell, x) => {
          cell[0] = acc.popcount(x);
          cell[1] = acc.ffs(x);
          cell[2] = acc.clz(x);
        };
        for (const i of acc.elements(a.length)) {
          all(out[0][i], a[i]);
          all(out[1][i], b[i]);
          all(out[2][i], c[i]);
        }
      },
    );
    const out = device.alloc("i32", [3, bits.length, 3]);
    queue.launch(count, { elements: bits.length }, out, ...kinds.map((n) => device.from(new arrays[n](bits.buffer))));
    const expected = patterns(width).flatMap((value) => bitCounts(value, width));
    expect(await read(out)).toEqual([expected, expected, expected].flat());
  });

  conformance(`bitcast keeps all ${width} bits, those of a NaN too`, async ({ device, queue, read, needs }) => {
    needs(width === 32 || device.features.has("f64"), "f64");
    const [unsigned, signed, float] = types;
    const cast = kernel(
      [readonlyView(unsigned), view(float), view(signed), view(unsigned)],
      (acc, input, floats, integers, back) => {
        for (const i of acc.elements(input.length)) {
          floats[i] = acc.bitcast(float, input[i]);
          integers[i] = acc.bitcast(signed, i % 2 ? floats[i] : acc.bitcast(float, input[i]));
          back[i] = acc.bitcast(unsigned, integers[i]);
        }
      },
      { uses: () => ({ unsigned, signed, float }) },
    );
    const signalling = width === 32 ? 0x7f800123 : 0x7ff0000000000123n;
    const input = arrays[0].from([...bits, signalling]);
    const outs = [float, signed, unsigned].map((type) => device.alloc(type, input.length));
    queue.launch(cast, { elements: input.length }, device.from(input), ...outs);
    expect(await read(outs[0])).toEqual([...new arrays[2](input.buffer)]);
    expect(await read(outs[1])).toEqual([...new arrays[1](input.buffer)]);
    expect(await read(outs[2])).toEqual([...input]);
  });
}

conformance(
  "f16 holds each of its values, and rounds to the nearest, ties to even",
  async ({ device, queue, read }) => {
    const hasF64 = device.features.has("f64");
    const round = kernel(
      [readonlyView("f32"), readonlyView(hasF64 ? "f64" : "f32"), view("f16"), view("f32", 2)],
      (acc, a, b, halves, out) => {
        for (const i of acc.elements(a.length)) {
          halves[i] = a[i];
          out[0][i] = halves[i];
          halves[i] = b[i];
          out[1][i] = halves[i];
        }
      },
    );
    // The positive halves in order. The one after the last would be 65536.
    const half = (n) => (n < 1024 ? n : (1024 + (n % 1024)) * 2 ** ((n >> 10) - 1)) / 2 ** 24;
    const stored = (n) => (n === 31 * 1024 ? Infinity : half(n));
    const cases = (nudge) => [
      ...range(31 * 1024).flatMap((n) => {
        const [sign, middle] = [n % 3 ? 1 : -1, (half(n) + half(n + 1)) / 2];
        const near = [
          [half(n), n],
          [middle, n + (n % 2)],
          [middle * (1 - nudge), n],
          [middle * (1 + nudge), n + 1],
        ];
        return near.map(([value, result]) => [sign * value, sign * stored(result)]);
      }),
      [1e30, Infinity],
      [-Infinity, -Infinity],
      [NaN, NaN],
    ];
    // An f64 that went by way of f32 would lose the smaller nudge.
    const [singles, doubles] = [cases(2 ** -20), cases(hasF64 ? 2 ** -40 : 2 ** -15)];
    const [a, b] = [
      Float32Array.from(singles, ([x]) => x),
      (hasF64 ? Float64Array : Float32Array).from(doubles, ([x]) => x),
    ];
    const out = device.alloc("f32", [2, a.length]);
    queue.launch(round, { elements: a.length }, device.from(a), device.from(b), device.alloc("f16", a.length), out);
    const got = await read(out);
    expect([...singles, ...doubles].filter(([, expected], n) => !Object.is(got[n], expected)).slice(0, 5)).toEqual([]);
  },
);

conformance("structs pass through arguments, views, shared and local memory", async ({ device, queue, read }) => {
  const point = struct({ x: "f32", y: "f32" });
  const body = struct({ alive: "bool", at: point, kind: "u8", id: "u64", heat: "i16" });
  const step = kernel(
    [body, view(body)],
    (acc, change, bodies) => {
      const t = acc.threadIdx.x;
      const all = acc.shared(body, [acc.blockDim.x]);
      const path = acc.local(point, [2]);
      all[t] = bodies[t];
      all[t].at.y += change.at.y;
      acc.syncBlock();
      const { at, id, ...rest } = all[acc.blockDim.x - 1 - t];
      path[t % 2] = at;
      bodies[t] = {
        alive: rest.alive !== change.alive,
        at: path[1],
        kind: rest.kind + change.kind,
        id: id + change.id,
        heat: 0,
      };
      bodies[t].heat = rest.heat * change.heat;
    },
    { uses: () => ({ body, point }) },
  );
  const before = (t) => ({
    alive: t % 3 === 0,
    at: { x: t, y: -t },
    kind: 13 * t,
    id: BigInt(t) << 50n,
    heat: 1000 * t,
  });
  const bodies = device.alloc(body, 19);
  queue.copy(bodies, range(19, before));
  queue.launch(
    step,
    { blocks: 1, threads: 19 },
    { alive: true, at: { x: 0, y: 0.5 }, kind: 200, id: 5n, heat: -3 },
    bodies,
  );
  const after = (t) => {
    const { alive, at, kind, id, heat } = before(18 - t);
    const place = t % 2 ? { x: at.x, y: at.y + 0.5 } : { x: 0, y: 0 };
    return { alive: !alive, at: place, kind: (kind + 200) % 256, id: id + 5n, heat: Int16Array.of(heat * -3)[0] };
  };
  expect(await read(bodies)).toEqual(range(19, after));
});

conformance("print writes one line for each thread that reaches it", async ({ queue }) => {
  const lines = [];
  const log = vi.spyOn(console, "log").mockImplementation((text) => lines.push(...text.split("\n")));
  try {
    const speak = kernel(["u32", "i64"], (acc, big, long) => {
      const i = acc.globalIdx.x;
      if (i % 9 === 0) acc.print("100%s of", i, acc.f32(i) / 4, i > 9, big, long);
    });
    queue.launch(speak, { blocks: 2, threads: 20 }, 2 ** 32 - 1, -(2n ** 62n));
    await queue.wait();
  } finally {
    log.mockRestore();
  }
  const expected = [0, 9, 18, 27, 36].map((i) => `100%s of ${i} ${i / 4} ${i > 9} 4294967295 -4611686018427387904`);
  expect(lines.sort()).toEqual(expected.sort());
});

conformance(
  "an assertion faults only where it is reached and false, and ends the loops",
  async ({ device, queue, read }) => {
    const check = kernel(["i32", view("i32")], (acc, bad, out) => {
      const i = acc.globalIdx.x;
      if (i % 2) acc.assert(i !== bad, "an odd one out");
      while (i === bad && i % 2) acc.assert(out[i] < 0);
      acc.syncBlock();
      out[i] = 1;
    });
    const out = device.alloc("i32", 60);
    queue.launch(check, { blocks: 3, threads: 20 }, 38, out);
    expect(await read(out)).toEqual(range(60, () => 1));
    queue.launch(check, { blocks: 3, threads: 20 }, 39, out);
    const error = await queue.wait().catch((error) => error);
    expect(error).toBeInstanceOf(KernelError);
    expect(error.message).toMatch(/an odd one out/);
    queue.launch(
      kernel([], (acc) => acc.assert(acc.threadIdx.x > 0)),
      ONE_THREAD,
    );
    await expect(queue.wait()).rejects.toThrow(/acc\.threadIdx\.x > 0/);
  },
);
