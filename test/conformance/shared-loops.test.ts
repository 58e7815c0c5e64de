import { expect } from "vitest";
import { CompileError, kernel, readonlyView, struct, view } from "warpweft";
import { ARRAY_CLASSES } from "../../src/core/array-classes.ts";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";
import { keys, LOOP_CASES, plainAcc, SIZE, start, WIDTH } from "../support/loop-cases.ts";
import { refused, rejection } from "../support/outcomes.ts";

for (const [name, body] of Object.values(LOOP_CASES).flatMap(Object.entries)) {
  conformance(`${name} gives what JavaScript gives`, async ({ device, queue }) => {
    const [out, expected] = [device.from(start()), start()];
    body(plainAcc, expected, keys(), WIDTH);
    queue.launch(
      kernel([view("i32"), readonlyView("i32"), "i32"], body),
      { elements: SIZE },
      out,
      device.from(keys()),
      WIDTH,
    );
    expect(await queue.read(out)).toEqual(expected);
  });
}

/** Each key has a row of elements, so that the neighbours in one word are busy too. The last row is left alone. */
const arithmetic = (acc, v, key, x) => {
  for (const i of acc.elements(x.length)) {
    v[5 * key[i]] += x[i];
    v[5 * key[i] + 1] -= x[i];
    v[5 * key[i] + 2] = Math.max(v[5 * key[i] + 2], x[i]);
    v[5 * key[i] + 3] = Math.min(x[i], v[5 * key[i] + 3]);
    v[5 * key[i] + 4]++;
  }
};

const bitwise = (acc, v, key, x) => {
  for (const i of acc.elements(x.length)) {
    v[4 * key[i]] |= x[i];
    v[4 * key[i] + 1] &= ~x[i];
    v[4 * key[i] + 2] ^= x[i];
    v[4 * key[i] + 3]--;
  }
};

const onBigints = (acc, v, key, x) => {
  for (const i of acc.elements(x.length)) {
    v[2 * key[i]] += x[i] << 30n;
    v[2 * key[i] + 1] ^= x[i] << 29n;
  }
};

for (const type of ["i8", "u8", "u8clamped", "i16", "u16", "i32", "u32", "f32", "f64", "i64", "u64"] as const) {
  conformance(`updates by key of ${type} lose nothing`, async ({ device, queue, needs }) => {
    needs(type !== "f64" || device.features.has("f64"), "f64");
    const isBig = type === "i64" || type === "u64";
    const of = (values: number[]) => ARRAY_CLASSES[type].from(values.map((value) => (isBig ? BigInt(value) : value)));
    const [key, x] = [Int32Array.from(range(3000, (i) => (i * i) % 5)), of(range(3000, (i) => (i * 31) % 97))];
    for (const body of isBig ? [onBigints] : type[0] === "f" ? [arithmetic] : [arithmetic, bitwise]) {
      // The view starts and ends in the middle of a word, and the last updated element is the buffer's last.
      const expected = of(range(27, (i) => 40 + i));
      const buffer = device.from(expected.slice());
      body(plainAcc, expected.subarray(2), key, x);
      const update = kernel([view(type), readonlyView("i32"), readonlyView(type)], body);
      queue.launch(update, { elements: 3000 }, buffer.subView(2, 25), device.from(key), device.from(x));
      expect(await queue.read(buffer)).toEqual(expected);
    }
  });
}

conformance("updates of halves, flags and the fields of structs lose nothing", async ({ device, queue, read }) => {
  const Cell = struct({ seen: "bool", count: "u8", half: "f16", product: "f32" });
  const tally = kernel([view(Cell), view("f32")], (acc, cells, halves) => {
    for (const i of acc.elements(600)) {
      cells[i % 3].seen |= i === 301;
      cells[i % 3].count++;
      cells[i % 3].half += acc.f32(0.5);
      cells[i % 3].product *= halves[i % 60 < 3 ? 1 : 0];
    }
  });
  const cells = device.alloc(Cell, 3);
  queue.fill(cells, { seen: false, count: 1, half: 2, product: 3 });
  queue.launch(tally, { elements: 600 }, cells, device.from(Float32Array.of(1, 2)));
  expect(await read(cells.field("seen"))).toEqual([0, 1, 0]);
  expect(await read(cells.field("count"))).toEqual([201, 201, 201]);
  expect(await read(cells.field("product"))).toEqual([3072, 3072, 3072]);
  expect(await queue.format(cells.field("half"))).toMatch(/102,\s+102,\s+102/);
});

conformance("a keyed maximum of floats keeps NaN and the sign of zero", async ({ device, queue, read, needs }) => {
  needs(device.features.has("ieee"), "ieee");
  const extremes = kernel([view("f32"), readonlyView("f32")], (acc, out, x) => {
    for (const i of acc.elements(900)) {
      out[i % 3] = Math.max(out[i % 3], x[i % 6]);
      out[3 + (i % 3)] = Math.min(out[3 + (i % 3)], x[i % 6]);
    }
  });
  const out = device.from(Float32Array.of(-1, -1, -1, 1, 1, 1));
  queue.launch(extremes, { elements: 900 }, out, device.from(Float32Array.of(0, NaN, -0, -0, 5, -0)));
  expect(await read(out)).toEqual([0, NaN, -0, -0, NaN, -0]);
});

for (const type of ["f32", "f64"] as const) {
  conformance(`extremes of ${type} in one element keep NaN and the sign of zero`, async ({ device, queue, needs }) => {
    needs(device.features.has("ieee") && (type === "f32" || device.features.has("f64")), `ieee and ${type}`);
    const body = (acc, out, x) => {
      for (const i of acc.elements(500)) {
        out[0] = Math.max(out[0], x[i % 3]);
        out[1] = Math.min(out[1], x[i % 3]);
      }
    };
    const extremes = kernel([view(type), readonlyView(type)], body);
    const inputs = [
      [-3, -1, -2],
      [2, NaN, -1],
      [-0, 0, -0],
      [-0, -0, -0],
      [1e-40, -Infinity, Infinity],
      [-Infinity, -Infinity, -Infinity],
    ];
    for (const values of inputs) {
      const [x, expected] = [ARRAY_CLASSES[type].from(values), ARRAY_CLASSES[type].of(-Infinity, Infinity)];
      const out = device.from(expected.slice());
      body(plainAcc, expected, x);
      queue.launch(extremes, { elements: 500 }, out, device.from(x));
      expect(await queue.read(out)).toEqual(expected);
    }
  });
}

for (const type of ["u8", "i16", "u32", "f32", "f64", "i64"] as const) {
  conformance(`extremes of ${type} that tests pick lose nothing`, async ({ device, queue, needs }) => {
    needs(type !== "f64" || device.features.has("f64"), "f64");
    const of = (values: number[]) => ARRAY_CLASSES[type].from(values.map((v) => (type === "i64" ? BigInt(v) : v)));
    const hasNaN = type[0] === "f" && device.features.has("ieee");
    const key = Int32Array.from(range(3000, (i) => (i * i) % 7));
    const x = of(range(3000, (i) => (hasNaN && i % 11 === 0 ? NaN : (i * 31) % 199) - (type[0] === "u" ? 0 : 90)));
    const body = (acc, v, key, x) => {
      for (const i of acc.elements(x.length)) {
        if (x[i] > v[2 * key[i]]) v[2 * key[i]] = x[i];
        if (v[2 * key[i] + 1] >= x[i]) v[2 * key[i] + 1] = x[i];
      }
    };
    const expected = of(range(14, (i) => (hasNaN && i === 2 ? NaN : 50)));
    const v = device.from(expected.slice());
    body(plainAcc, expected, key, x);
    const extremes = kernel([view(type), readonlyView("i32"), readonlyView(type)], body);
    queue.launch(extremes, { elements: 3000 }, v, device.from(key), device.from(x));
    expect(await queue.read(v)).toEqual(expected);
  });
}

conformance("a keyed maximum that does not fit its element is an error", async ({ device, queue }) => {
  const peak = kernel([view("u8")], (acc, out) => {
    for (const i of acc.elements(300)) out[0] = Math.max(out[0], i);
  });
  queue.launch(peak, { elements: 300 }, device.alloc("u8", 1));
  expect(await rejection(queue.wait())).toMatchObject({ code: "unordered-update" });
});

conformance("an exact sum of floats is refused unless one thread makes it", async ({ device, queue, read, needs }) => {
  needs(device.features.has("ieee"), "ieee");
  const body = (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[0] += x[i];
  };
  const sum = kernel([view("f32"), readonlyView("f32")], body, { math: "exact" });
  const [x, expected] = [Float32Array.from(range(500, (i) => 1 / (i + 1))), new Float32Array(1)];
  const out = device.alloc("f32", 1);
  refused("unordered-update", () => queue.launch(sum, { elements: 500 }, out, device.from(x)), CompileError);
  for (const grid of [ONE_THREAD, { elements: 1 }]) {
    queue.launch(sum, grid, out, device.from(x));
    body(plainAcc, expected, x);
  }
  expect(await read(out)).toEqual([...expected]);
});

conformance("arguments that overlap count, launch by launch", async ({ device, queue }) => {
  const body = (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[i] = x[i] + 1;
  };
  const next = kernel([view("i32"), readonlyView("i32")], body);
  const [buffer, expected] = [device.from(start()), start()];
  for (const [to, from] of [
    [0, 500],
    [1, 0],
    [0, 0],
    [0, 17],
    [499, 0],
    [500, 0],
  ]) {
    queue.launch(next, { elements: 500 }, buffer.subView(to, 500), buffer.subView(from, 500));
    body(plainAcc, expected.subarray(to, to + 500), expected.subarray(from, from + 500));
    expect(await queue.read(buffer)).toEqual(expected);
  }
});

conformance("a matrix that is copied to its own transposition goes in order", async ({ device, queue }) => {
  const copy = kernel([view("i32", 2), readonlyView("i32", 2)], (acc, out, x) => {
    for (const [r, c] of acc.elements(x.shape)) out[r][c] = x[r][c] + 1;
  });
  const [buffer, expected] = [device.from(start()), start()];
  const matrix = buffer.subView(0, 900).reshape([30, 30]);
  queue.launch(copy, { elements: [30, 30] }, matrix, matrix.transposed());
  for (const [r, c] of plainAcc.elements([30, 30])) expected[r * 30 + c] = expected[c * 30 + r] + 1;
  expect(await queue.read(buffer)).toEqual(expected);
});

conformance("scalar arguments count, launch by launch", async ({ device, queue }) => {
  const body = (acc, out, stride, lag) => {
    for (const i of acc.elements(100)) out[i * stride + lag] += out[i * stride] + 1;
  };
  const add = kernel([view("i32"), "i32", "i32"], body);
  const [out, expected] = [device.from(start()), start()];
  for (const [stride, lag] of [
    [2, 1],
    [2, 2],
    [1, 100],
    [1, 99],
    [0, 5],
    [2, 1],
  ]) {
    queue.launch(add, { blocks: 3, threads: 32 }, out, stride, lag);
    body(plainAcc, expected, stride, lag);
    expect(await queue.read(out)).toEqual(expected);
  }
});

conformance("dependent turns run in order on a grid of any shape", async ({ device, queue, read }) => {
  const count = kernel([view("i32")], (acc, x) => {
    for (const i of acc.elements(1, x.length)) x[i] = x[i - 1] + 1;
  });
  for (const grid of [{ elements: 1, threads: 1 }, { elements: 1 }, { elements: 99, threads: 1 }, ONE_THREAD]) {
    const x = device.alloc("i32", 100);
    queue.launch(count, grid, x);
    expect([...(await read(x))]).toEqual(range(100));
  }
});

conformance("a scatter runs in parallel, and debug reports one that collides", async ({ device, queue, read }) => {
  const scatter = kernel([view("i32"), readonlyView("i32")], (acc, out, index) => {
    for (const i of acc.elements(index.length)) out[index[i]] = i;
  });
  const out = device.alloc("i32", 3);
  queue.launch(scatter, { elements: 3 }, out, device.from(Int32Array.of(2, 0, 1)));
  expect(await read(out)).toEqual([1, 2, 0]);
  if (device.backend !== "debug") return;
  queue.launch(scatter, { elements: 3 }, out, device.from(Int32Array.of(2, 0, 2)));
  expect(await rejection(queue.wait())).toMatchObject({ code: "data-race" });
});

conformance("a kernel that asks which thread it is runs in every thread", async ({ device, queue, read }) => {
  const turns = kernel([view("i32")], (acc, out) => {
    let count = 0;
    for (const _ of acc.elements(12)) count++;
    out[acc.globalIdx.x] = count;
  });
  const out = device.alloc("i32", 4);
  queue.launch(turns, { blocks: 2, threads: 2 }, out);
  expect(await read(out)).toEqual([3, 3, 3, 3]);
});

conformance("a struct that is read through one argument sees no stale field of another", async ({ device, queue }) => {
  const Point = struct({ x: "i32", y: "i32" });
  const stale = kernel([view(Point), view(Point)], (acc, a, b) => {
    for (const i of acc.elements(a.length)) {
      const p = a[i];
      b[i].x = 1;
      b[i].y = p.x;
    }
  });
  const sound = kernel([view(Point), view(Point)], (acc, a, b) => {
    for (const i of acc.elements(a.length)) {
      const p = a[i];
      b[i].x = p.x + 1;
      b[i].y = p.y + 2;
    }
  });
  const [one, other] = [device.alloc(Point, 2), device.alloc(Point, 2)];
  queue.fill(one, { x: 7, y: 8 });
  queue.launch(stale, { elements: 2 }, one, other);
  expect([...(await queue.read(other.field("y")))]).toEqual([7, 7]);
  queue.fill(other, { x: 7, y: 8 });
  queue.launch(stale, { elements: 2 }, other, other);
  expect([...(await queue.read(other.field("y")))]).toEqual([1, 1]);
  queue.launch(sound, { elements: 2 }, one, one);
  expect([...(await queue.read(one.field("y")))]).toEqual([10, 10]);
});
