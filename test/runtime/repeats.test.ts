// A call that is like an earlier one takes a short way, and must still do what it would have done as the first.
import { describe, expect, onTestFinished, test } from "vitest";
import { constant, kernel, openDevice, readonlyView, reduceInto, scan, stencil, transform, view } from "warpweft";

const ONE = { blocks: 1, threads: 1 };

describe.each(["debug", "wasm"])("on %s", (name) => {
  async function open() {
    const device = await openDevice(name, { threads: 2 });
    onTestFinished(() => device.close());
    const queue = device.createQueue();
    return { device, queue, read: async (buffer) => [...(await queue.read(buffer))] };
  }

  test("queued launches keep their own scalars, of any size", async () => {
    const { device, queue, read } = await open();
    const square = kernel([view("f64"), "i32", "i32", "f64", "i64"], (_, out, at, n, part, big) => {
      out[at] = n * n + part + Number(big);
    });
    const sizes = [3, 3, 2, 70_000, -5, 2 ** 31 - 1, 3];
    const out = device.alloc("f64", sizes.length);
    for (const [at, n] of sizes.entries()) queue.launch(square, ONE, out, at, n, at / 2, BigInt(-at));
    expect(await read(out)).toEqual(sizes.map((n, at) => n * n + at / 2 - at));
    expect(() => queue.launch(square, ONE, out, 0, 0.5, 0, 0n)).toThrow(/Argument 3 of kernel .* is 0.5/);
    out.dispose();
    expect(() => queue.launch(square, ONE, out, 0, 1, 0, 0n)).toThrow(/disposed/);
  });

  test("a scalar decides anew whether the turns depend on each other", async () => {
    const { device, queue, read } = await open();
    const pass = kernel([view("i32"), "i32"], (acc, x, gap) => {
      for (const i of acc.elements(5)) x[i + gap] = x[i] + 1;
    });
    const [x, expected] = [device.alloc("i32", 12), Array(12).fill(0)];
    for (const gap of [7, 6, 4, 5, 4]) {
      queue.launch(pass, { elements: 5 }, x, gap);
      for (let i = 0; i < 5; i++) expected[i + gap] = expected[i] + 1;
      expect(await read(x)).toEqual(expected);
    }
  });

  test("a scalar decides anew whether a launch overwrites what a failure spoiled", async () => {
    const { device, queue, read } = await open();
    const set = kernel([view("i32"), "i32"], (acc, x, n) => {
      for (const i of acc.elements(n)) x[i] = n;
    });
    const x = device.alloc("i32", 6);
    for (const n of [6, 7, 5]) queue.launch(set, { elements: 8 }, x, n);
    await expect(read(x)).rejects.toMatchObject({ code: "index-out-of-bounds" });
    for (const n of [5, 7, 6]) queue.launch(set, { elements: 8 }, x, n);
    expect(await read(x)).toEqual(Array(6).fill(6));
    await expect(queue.wait()).rejects.toMatchObject({ code: "index-out-of-bounds" });
  });

  test("other views, constants and grids are heeded", async () => {
    const { device, queue, read } = await open();
    const add = kernel([view("i32"), readonlyView("i32"), constant("i32")], (acc, y, x, c) => {
      for (const i of acc.elements(y.length)) y[i] = x[i] + c;
    });
    const [a, b, long] = [device.alloc("i32", 3), device.alloc("i32", 3), device.alloc("i32", 4)];
    for (let n = 0; n < 6; n++) queue.launch(add, { elements: 3 }, n % 2 ? a : b, n % 2 ? b : a, n < 4 ? 1 : 10);
    queue.launch(add, { elements: 3 }, long.subView(1, 3), long.subView(0, 3), 10);
    expect([await read(a), await read(b), await read(long)]).toEqual([
      [24, 24, 24],
      [14, 14, 14],
      [0, 10, 20, 30],
    ]);

    const count = kernel([view("i32")], (acc, out) => void acc.atomicAdd(out, 0, 1));
    for (const blocks of [2, 2, 3]) queue.launch(count, { blocks, threads: 1 }, long);
    expect((await read(long))[0]).toBe(7);
  });

  test("stencils and sub-views that are made anew at each step are told apart", async () => {
    const { device, queue, read } = await open();
    const [x, y] = [device.from(Float32Array.of(1, 2, 4, 8, 16)), device.alloc("f32", 5)];
    const steps = [
      [1, undefined, 1, [1, 2, 4]],
      [2, undefined, 1, [2, 4, 8]],
      [1, undefined, 3, [3, 6, 12]],
      [1, "clamp", 1, [2, 2, 4]],
      [1, "wrap", 1, [8, 2, 4]],
      [1, 0, 1, [0, 2, 4]],
      [1, -0, 1, [-0, 2, 4]],
      [1, 7, 2, [14, 4, 8]],
    ];
    for (const [from, border, factor, expected] of [...steps.flatMap((step) => [step, step, step]), ...steps]) {
      queue.fill(y, 0);
      transform(
        queue,
        y.subView(1, 3),
        stencil((u, by) => u.at(-1) * by, { border }),
        x.subView(from, 3),
        factor,
      );
      expect(await read(y)).toEqual([0, ...expected, 0]);
    }
    for (const step of [1, 1, 1, 2]) {
      transform(
        queue,
        y,
        stencil((u) => u.at(0) + step),
        x,
      );
      expect((await read(y))[0]).toBe(1 + step);
    }
  });

  test("a list of outputs is not taken for an output and an input", async () => {
    const { device, queue, read } = await open();
    const [a, b, x] = [1, 2, 3].map((value) => device.from(Int32Array.of(value)));
    const pair = (value) => [value, -value];
    for (let n = 0; n < 3; n++) transform(queue, [a, b], pair, x);
    expect(() => transform(queue, a, pair, b, x)).toThrow();
    transform(queue, [b, a], pair, x);
    expect([await read(a), await read(b)]).toEqual([[-3], [3]]);
  });

  test("an algorithm heeds other scalars, functions and options", async () => {
    const { device, queue, read } = await open();
    const [x, y, total] = [device.from(Float64Array.of(1, 2, 3)), device.alloc("f64", 3), device.alloc("f64", 1)];
    for (const factor of [2, 3, 0.5, 2 ** 31, 2 ** 40, 2 ** 41, -0, 4]) {
      transform(queue, y, (value, by) => value * by, x, factor);
      expect(await read(y)).toEqual([factor, 2 * factor, 3 * factor]);
    }
    transform(queue, y, (value, by) => value + by, x, 4);
    expect(await read(y)).toEqual([5, 6, 7]);
    for (const [start, exclusive] of [
      [0, false],
      [10, false],
      [10, true],
      [20, true],
    ]) {
      scan(queue, y, x, (a, b) => a + b, start, { exclusive });
      reduceInto(queue, total, x, (a, b) => a + b, start);
      expect(await read(y)).toEqual((exclusive ? [0, 1, 3] : [1, 3, 6]).map((sum) => sum + start));
      expect(await read(total)).toEqual([6 + start]);
    }
    expect(() => reduceInto(queue, total, x, (a, b) => a + b, 1n)).toThrow(/The start of reduceInto is 1n/);
    for (const step of [1, 2, 3]) {
      transform(queue, y, (value) => value + step, x);
      expect((await read(y))[0]).toBe(1 + step);
    }
  });
});
