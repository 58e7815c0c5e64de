import { expect } from "vitest";
import { CompileError, helper, indices, KernelError, map, stencil, struct, transform, withAcc } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

/** Walks one element at a time, so that it shares no formula with the library. */
function walk(border, from, offset, extent) {
  let [at, step] = [from, Math.sign(offset)];
  for (let left = Math.abs(offset); left > 0; left--) {
    if (at + step >= 0 && at + step < extent) at += step;
    else if (border === "wrap") at = extent - 1 - at;
    else if (border === "mirror" && extent > 1) at += step = -step;
    else if (typeof border === "number") return undefined;
  }
  return at;
}

const cell = (y, x) => 100 * y + x + 1;

/** A box of `cell` values, inside a rim of other values. */
function framed(device, height, width) {
  const data = range(height + 2).flatMap((y) => range(width + 2, (x) => cell(y - 1, x - 1)));
  return device.from(Int32Array.from(data), [height + 2, width + 2]).subView([1, 1], [height, width]);
}

for (const border of ["clamp", "wrap", "mirror", -7]) {
  conformance(`a border of ${border} holds at any offset and extent`, async ({ device, queue, read }) => {
    const shifted = stencil((u, dy, dx) => u.at(dy, dx), { border });
    for (const [height, width] of [
      [1, 1],
      [2, 1],
      [1, 2],
      [3, 5],
      [2, 67],
      [0, 3],
    ]) {
      const [input, out] = [framed(device, height, width), device.alloc("i32", [height, width])];
      for (const [dy, dx] of [
        [0, 0],
        [-1, 1],
        [1, -1],
        [2, -2],
        [0, 5],
        [-4, -8],
        [9, 133],
        [-10, -200],
      ]) {
        transform(queue, out, shifted, input, dy, dx);
        const expected = range(out.size, (i) => {
          const [y, x] = [walk(border, Math.floor(i / width), dy, height), walk(border, i % width, dx, width)];
          return y === undefined || x === undefined ? border : cell(y, x);
        });
        expect(await read(out), `${height} x ${width} at ${dy}, ${dx}`).toEqual(expected);
      }
    }
  });

  conformance(`a border of ${border} takes literal offsets, and float ones`, async ({ device, queue, read }) => {
    const out = device.alloc("f32", 70);
    const blend = stencil((u, far) => u.at(-2) + 128 * u.at(1) + 16384 * u.at(far), { border });
    transform(queue, out, blend, device.from(Float32Array.from(range(70))), -75);
    const at = (i, offset) => walk(border, i, offset, 70) ?? border;
    expect(await read(out)).toEqual(range(70, (i) => at(i, -2) + 128 * at(i, 1) + 16384 * at(i, -75)));
  });
}

conformance("without a border, a stencil reads the root around any kind of view", async ({ device, queue, read }) => {
  const box = framed(device, 3, 35);
  const corners = stencil((u) => 1000 * u.at(-1, 1) + u.at(1, 0));
  const out = device.alloc("i32", [3, 35]);
  const each = (value) => range(3).flatMap((y) => range(35, (x) => value(y, x)));

  transform(queue, out, corners, box);
  expect(await read(out)).toEqual(each((y, x) => 1000 * cell(y - 1, x + 1) + cell(y + 1, x)));
  transform(queue, out.transposed(), corners, box.transposed());
  expect(await read(out)).toEqual(each((y, x) => 1000 * cell(y + 1, x - 1) + cell(y, x + 1)));

  const column = device.alloc("i32", 3);
  transform(
    queue,
    column,
    stencil((u) => u.at(1)),
    box.select(1, 4),
  );
  expect(await read(column)).toEqual([cell(1, 4), cell(2, 4), cell(3, 4)]);
});

conformance("a read past the root is a fault that shows the call", async ({ device, queue }) => {
  const [box, out] = [framed(device, 3, 35), device.alloc("i32", [3, 35])];
  // One step too far along a row would still be inside the buffer's bytes.
  for (const [dy, dx] of [
    [0, 2],
    [0, -2],
    [2, 0],
    [-2, 0],
  ]) {
    transform(
      queue,
      out,
      stencil((u, down, right) => u.at(0, 0) + u.at(down, right)),
      box,
      dy,
      dx,
    );
    const error = await queue.wait().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(KernelError);
    expect(error.message).toMatch(/in u\.at\(down, right\)[\s\S]*stencil\.test\.ts/);
  }
  transform(
    queue,
    out,
    stencil((u) => u.at(0, 0.5), { border: "clamp", float: "f32" }),
    box,
  );
  await expect(queue.wait()).rejects.toThrow(KernelError);
});

conformance("index is the position in the view, at any rank", async ({ device, queue, read }) => {
  const out = device.alloc("i32", [2, 1, 3, 4]);
  const input = device.alloc("u8", [3, 2, 4, 5]).subView([1, 1, 1, 1], out.shape);
  transform(
    queue,
    out,
    stencil(({ index: [a, b, c, d] }, i) => 100 * (12 * (a + b) + 4 * c + d) + i),
    input,
    indices(out.shape),
  );
  expect(await read(out)).toEqual(range(24, (i) => 101 * i));

  const [one, other] = [device.from(Int32Array.of(5), []), device.alloc("i32", [])];
  for (const border of [undefined, 1]) {
    transform(
      queue,
      other,
      stencil((u) => u.at() + u.index.length, { border }),
      one,
    );
    expect(await read(other)).toEqual([5]);
  }
});

conformance("a stencil takes acc, uses, several views and outputs, and serves as a source", async (context) => {
  const { device, queue, read } = context;
  const WEIGHTS = [1, 10, 100];
  const weigh = (acc, u, v) => {
    let sum = 0;
    for (let d = -1; d <= 1; d++) sum += WEIGHTS[d + 1] * u.at(d);
    return [sum, acc.popcount(v.at(1))];
  };
  const uses = () => ({ WEIGHTS });
  const [u, v] = [device.from(Uint8Array.of(1, 2, 3)), device.from(Uint32Array.of(1, 3, 2 ** 32 - 1))];
  for (const fn of [
    stencil(withAcc(weigh, { uses }), { border: 0 }),
    stencil(withAcc(weigh), { border: 0, uses }),
    withAcc(stencil(weigh, { border: 0, uses })),
  ]) {
    const outs = [device.alloc("i32", 3), device.alloc("i32", 3)];
    transform(queue, outs, fn, u, v);
    transform(queue, outs[1], (old, pair) => old + pair[0], outs[1], map(fn, u, v));
    expect([await read(outs[0]), await read(outs[1])]).toEqual([
      [210, 321, 32],
      [212, 353, 32],
    ]);
  }
});

conformance("a constant border suits the type of each view", async ({ device, queue, read }) => {
  const next = async (input, outType, border) => {
    const out = device.alloc(outType, 1);
    transform(
      queue,
      out,
      stencil((u) => u.at(1), { border }),
      input,
    );
    return (await read(out))[0];
  };
  const Pair = struct({ a: "f32", b: "i64" });
  expect(await next(device.alloc("u8", 1), "f32", Infinity)).toBe(Infinity);
  expect(await next(device.alloc("u8", 1), "f32", -1)).toBe(-1);
  expect(await next(device.alloc("u32", 1), "f32", 2)).toBe(2);
  expect(await next(device.alloc("bool", 1), "bool", true)).toBe(1);
  expect(await next(device.alloc(Pair, 1), Pair, { a: 0.5, b: -3n })).toEqual({ a: 0.5, b: -3n });
  expect(await next(device.alloc(Pair, 1), Pair, 4)).toEqual({ a: 4, b: 4n });
  for (const [type, border] of [
    ["i32", 1n],
    ["i64", 0.5],
    ["f32", { a: 1 }],
    [Pair, { a: 1 }],
    ["i32", "edge"],
    ["i32", null],
  ]) {
    await expect(next(device.alloc(type, 1), type, border)).rejects.toMatchObject({ code: "bad-option" });
  }
});

conformance("a wrong number of offsets does not compile, and an output may not be read", async ({ device, queue }) => {
  const [input, out] = [device.alloc("i32", [2, 2]), device.alloc("i32", [2, 2])];
  for (const fn of [(u) => u.at(1), (u) => u.at(0, 0, 1)]) {
    expect(() => transform(queue, out, stencil(fn), input)).toThrow(CompileError);
    expect(() => transform(queue, out, stencil(fn), input)).toThrow(/one offset for each dimension[\s\S]*u\.at\(/);
  }
  const here = stencil((u) => u.at(0, 0));
  expect(() => transform(queue, out, here, out)).toThrow(expect.objectContaining({ code: "overlap" }));
  expect(() => transform(queue, out, (a) => a, map(here, out))).toThrow(expect.objectContaining({ code: "overlap" }));
});

conformance("a helper keeps the way in which its function is called", async ({ device, queue, read }) => {
  const SCALE = 10;
  const bitsOfNext = stencil(
    withAcc((acc, u) => SCALE * acc.popcount(u.at(1))),
    { border: "wrap" },
  );
  const out = device.alloc("i32", 2);
  transform(queue, out, helper(bitsOfNext, { uses: () => ({ SCALE }) }), device.from(Int32Array.of(1, 7)));
  expect(await read(out)).toEqual([30, 10]);
});
