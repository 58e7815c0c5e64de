// Loop nests that a processor runs in another order. The fuzzer tries their forms; these are the long and the faulty ones.
import { expect } from "vitest";
import { KernelError, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const rowSums = kernel([view("f32"), readonlyView("f32", 2), "i32"], (acc, sums, x, n) => {
  for (const i of acc.elements(sums.length)) {
    for (let k = 0; k < n; k++) sums[i] += x[i][k];
  }
});

conformance("equal rows get equal sums, wherever they are", async ({ device, queue, read }) => {
  const [rows, n] = [11, 333];
  const values = Float32Array.from(range(rows * n, (at) => Math.sin(at % n) * 1000));
  const sums = device.alloc("f32", rows);
  queue.launch(rowSums, { elements: rows }, sums, device.from(values, [rows, n]), n);
  const found = await read(sums);
  expect(new Set(found).size).toBe(1);
  expect(found[0]).toBeCloseTo(
    values.subarray(0, n).reduce((a, b) => a + b),
    1,
  );
});

conformance("a loop past the end of its rows faults at the first index outside", async ({ device, queue }) => {
  queue.launch(rowSums, { elements: 9 }, device.alloc("f32", 9), device.alloc("f32", [9, 37]), 100);
  const error = await queue.wait().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(KernelError);
  expect(error.message).toMatch(/\b37\b.*\b37\b/s);
});

conformance("an index outside faults though the loop inside its own has no turn", async ({ device, queue }) => {
  const update = kernel([view("f32", 2), readonlyView("f32", 2), "i32"], (acc, c, a, columns) => {
    for (const i of acc.elements(c.length)) {
      for (let k = 0; k <= a.shape[1]; k++) {
        const own = a[i][k];
        for (let j = 0; j < columns; j++) c[i][j] += own * a[j][k];
      }
    }
  });
  queue.launch(update, { elements: 9 }, device.alloc("f32", [9, 9]), device.alloc("f32", [9, 37]), 0);
  await expect(queue.wait()).rejects.toMatchObject({ code: "index-out-of-bounds" });
});

for (const [type, Class] of [
  ["u8", Uint8Array],
  ["i16", Int16Array],
  ["u8clamped", Uint8ClampedArray],
]) {
  conformance(`a ${type} that a loop updates wraps or clamps at each turn`, async ({ device, queue, read }) => {
    const body = (acc, sums, tops, capped, x) => {
      for (const i of acc.elements(sums.length)) {
        for (let k = 0; k < 100; k++) sums[i] += x[i * 100 + k];
        for (let k = 0; k < 100; k++) tops[i] = Math.max(tops[i], x[i * 100 + k]);
        for (let k = 0; k < 100; k++) if (capped[i] < 200) capped[i] += x[i * 100 + k];
      }
    };
    const x = Int32Array.from(range(20 * 100, (at) => ((at * 7919) % 90_001) - 40_000));
    const expected = range(3, () => new Class(20));
    const outs = expected.map((array) => device.from(array));
    body({ elements: (count) => range(count) }, ...expected, x);
    const update = kernel([view(type), view(type), view(type), readonlyView("i32")], body);
    queue.launch(update, { elements: 20 }, ...outs, device.from(x));
    for (const [n, out] of outs.entries()) expect([...(await read(out))]).toEqual([...expected[n]]);
  });
}

conformance("elements that a loop updates under a guard fault only if it holds", async ({ device, queue, read }) => {
  const tally = kernel([view("i32", 2), view("i32"), readonlyView("i32", 2), "i32"], (acc, sums, last, x, least) => {
    for (const i of acc.elements(x.length)) {
      for (let k = 0; k < x.shape[1]; k++) {
        if (x[i][k] < least) continue;
        sums[i][0] += x[i][k];
        sums[i][1]++;
        last[i] = k;
      }
    }
  });
  const x = device.from(Int32Array.from(range(3 * 40, (at) => 120 - at)), [3, 40]);
  const launch = (rows, places, least) => {
    const outputs = [device.alloc("i32", [rows, 2]), device.alloc("i32", places)];
    queue.launch(tally, { elements: 3 }, ...outputs, x, least);
    return outputs;
  };
  const [sums, last] = launch(2, 2, 79);
  expect([...(await read(sums)), ...(await read(last))]).toEqual([4020, 40, 159, 2, 39, 1]);
  for (const sizes of [
    [2, 3],
    [3, 2],
  ]) {
    launch(...sizes, 40);
    await expect(queue.wait()).rejects.toMatchObject({ code: "index-out-of-bounds" });
  }
});

conformance("a long sum of small integers is exact past 2^32", async ({ device, queue, read, needs }) => {
  needs(device.features.has("f64"), "f64");
  const dots = kernel([view("f64"), readonlyView("u8", 2), readonlyView("u8")], (acc, out, a, b) => {
    for (const i of acc.elements(out.length)) {
      let sum = 0;
      for (let k = 0; k < b.length; k++) sum += a[i][k] * b[k];
      out[i] = sum;
    }
  });
  const [rows, n] = [5, 70001];
  const a = Uint8Array.from({ length: rows * n }, (_, at) => 255 - (at % 3));
  const b = Uint8Array.from({ length: n }, (_, k) => 255 - (k % 2));
  const out = device.alloc("f64", rows);
  queue.launch(dots, { elements: rows }, out, device.from(a, [rows, n]), device.from(b));
  expect([...(await read(out))]).toEqual(range(rows, (i) => b.reduce((sum, v, k) => sum + v * a[i * n + k], 0)));
});

conformance("a transposing copy is right across the ends of its strips", async ({ device, queue, read }) => {
  const [rows, columns] = [523, 301];
  for (const words of [1, 2]) {
    const element = struct(words === 1 ? { low: "i32" } : { low: "i32", high: "i32" });
    const source = device.from(Int32Array.from(range(rows * columns * words)), [rows, columns * words]);
    const turned = device.alloc("i32", [columns, rows * words]);
    queue.copy(turned.as(element), source.as(element).transposed());
    const sourceOf = (at) => (at % rows) * columns + Math.floor(at / rows);
    const found = await read(turned);
    expect(found.findIndex((value, at) => value !== sourceOf(Math.floor(at / words)) * words + (at % words))).toBe(-1);
  }
});

conformance("a nest that finds its element by globalIdx is right on any grid", async ({ device, queue, read }) => {
  const product = kernel([view("i32", 2), readonlyView("i32", 2), readonlyView("i32", 2)], (acc, out, a, b) => {
    const { x, y } = acc.globalIdx;
    if (y >= a.length || x >= b.length) return;
    let sum = 0;
    for (let k = 0; k < a[y].length; k++) sum = (sum + Math.imul(a[y][k], b[x][k])) | 0;
    out[y][x] += sum;
  });
  const [rows, columns, n] = [7, 23, 37];
  const [a, b] = [rows, columns].map((count) => Int32Array.from(range(count * n, (at) => (at * count) % 11)));
  const dot = (y, x) => range(n).reduce((sum, k) => sum + a[y * n + k] * b[x * n + k], 0);
  // The grid stops short of the last three columns.
  const expected = range(rows * columns, (at) => (at % columns < 20 ? dot(Math.floor(at / columns), at % columns) : 0));
  const out = device.alloc("i32", [rows, columns]);
  queue.launch(
    product,
    { blocks: [3, 2], threads: [3, 10] },
    out,
    device.from(a, [rows, n]),
    device.from(b, [columns, n]),
  );
  expect([...(await read(out))]).toEqual(expected);
});

conformance("loops that share no output each go their own way", async ({ device, queue, read }) => {
  const margins = kernel([view("f32"), view("f32"), readonlyView("f32", 2)], (acc, across, down, m) => {
    for (const y of acc.elements(across.length)) for (let x = 0; x < down.length; x++) across[y] += m[y][x];
    for (const x of acc.elements(down.length)) for (let y = 0; y < across.length; y++) down[x] += m[y][x];
  });
  const [height, width] = [45, 70];
  const at = (y, x) => (7 * y + x * x) % 13;
  const m = Float32Array.from(range(height * width, (n) => at(Math.floor(n / width), n % width)));
  const [across, down] = [device.alloc("f32", height), device.alloc("f32", width)];
  queue.launch(margins, { elements: width }, across, down, device.from(m, [height, width]));
  expect([...(await read(across))]).toEqual(range(height, (y) => range(width).reduce((sum, x) => sum + at(y, x), 0)));
  expect([...(await read(down))]).toEqual(range(width, (x) => range(height).reduce((sum, y) => sum + at(y, x), 0)));
});

conformance("whole rows are added up by key", async ({ device, queue, read }) => {
  const gather = kernel([view("f32", 2), readonlyView("f32", 2), readonlyView("i32")], (acc, sums, points, keys) => {
    for (const i of acc.elements(points.length)) {
      for (let k = 0; k < points[i].length; k++) sums[keys[i]][k] += points[i][k];
    }
  });
  const width = 21;
  for (const count of [9, 3001]) {
    const points = Float32Array.from(range(count * width, (n) => n % 17));
    const keys = Int32Array.from(range(count, (i) => (i * i) % 3));
    const expected = range(3 * width, () => 0);
    for (const [n, value] of points.entries()) expected[keys[Math.floor(n / width)] * width + (n % width)] += value;
    const sums = device.alloc("f32", [3, width]);
    queue.launch(gather, { elements: count }, sums, device.from(points, [count, width]), device.from(keys));
    expect([...(await read(sums))]).toEqual(expected);
  }
});

conformance("many short rows are updated to their ends, and no further", async ({ device, queue, read }) => {
  const shift = kernel([view("f32", 2), readonlyView("f32"), "i32"], (acc, m, by, width) => {
    for (const [y, x] of acc.elements([m.length, width])) m[y][x] += by[x] * y;
  });
  const by = Float32Array.from(range(40));
  for (const [pitch, width] of [
    [7, 7],
    [19, 17],
    [40, 32],
  ]) {
    const m = device.from(new Float32Array(131 * pitch).fill(1), [131, pitch]);
    queue.launch(shift, { elements: [131, width] }, m, device.from(by), width);
    const expected = range(131 * pitch, (at) => 1 + (at % pitch < width ? (at % pitch) * Math.floor(at / pitch) : 0));
    expect([...(await read(m))]).toEqual(expected);
  }
});

conformance("a blur of each channel is right up to the last pixel", async ({ device, queue, read }) => {
  const blur = kernel([view("u8", 3), readonlyView("u8", 3)], (acc, out, image) => {
    const [height, width] = image.shape;
    for (const [y, x] of acc.elements([height, width])) {
      for (let c = 0; c < 3; c++) {
        let [sum, count] = [0, 0];
        for (let dy = -1; dy <= 1; dy++) {
          for (let dx = -1; dx <= 1; dx++) {
            if (y + dy < 0 || y + dy >= height || x + dx < 0 || x + dx >= width) continue;
            sum += image[y + dy][x + dx][c];
            count++;
          }
        }
        out[y][x][c] = Math.floor(sum / count);
      }
    }
  });
  const shape = [4, 107, 3];
  const image = Uint8Array.from(range(4 * 107 * 3, (at) => at * at * 7 + at));
  const expected = range(image.length, (at) => {
    const [y, x] = [Math.floor(at / 321), Math.floor(at / 3) % 107];
    const near = range(9, (n) => [y + Math.floor(n / 3) - 1, x + (n % 3) - 1])
      .filter(([v, u]) => v >= 0 && v < 4 && u >= 0 && u < 107)
      .map(([v, u]) => image[v * 321 + u * 3 + (at % 3)]);
    return Math.floor(near.reduce((a, b) => a + b) / near.length);
  });
  const out = device.alloc("u8", shape);
  queue.launch(blur, { elements: [4, 107] }, out, device.from(image, shape));
  expect([...(await read(out))]).toEqual(expected);
});

const findInRows = (options) =>
  kernel(
    [view("i32"), readonlyView("i32"), "i32", "i32"],
    (acc, places, x, side, most) => {
      for (const i of acc.elements(places.length)) {
        places[i] = -1;
        for (let k = 0; k < most; k++) {
          if (x[i * side + k] < 0) {
            places[i] = k;
            break;
          }
        }
      }
    },
    options,
  );

conformance("a search may have a limit far past its view, if it ends within it", async ({ device, queue, read }) => {
  const side = 70;
  const x = device.from(Int32Array.from(range(side * side, (at) => (at % (side + 1) === 0 ? -1 : at))));
  for (const checks of [true, false]) {
    const places = device.alloc("i32", side);
    queue.launch(findInRows({ checks }), { elements: side }, places, x, side, 1e9);
    expect([...(await read(places))]).toEqual(range(side));
  }
});

conformance("a search that finds nothing faults at the first index outside", async ({ device, queue }) => {
  queue.launch(findInRows(), { elements: 1 }, device.alloc("i32", 1), device.alloc("i32", 211), 0, 1000);
  await expect(queue.wait()).rejects.toThrow(/\b211\b.*\b211\b/s);
});

conformance("a loop whose !== is never met runs until it faults", async ({ device, queue }) => {
  const sums = kernel([view("f32"), readonlyView("f32"), "i32", "i32"], (acc, out, x, first, end) => {
    for (const i of acc.elements(out.length)) for (let k = first; k !== end; k++) out[i] += x[k];
  });
  queue.launch(sums, { elements: 3 }, device.alloc("f32", 3), device.alloc("f32", 90), 5, 2);
  await expect(queue.wait()).rejects.toThrow(/\b90\b.*\b90\b/s);
});

conformance("pixels are turned whole, from a view that starts at any byte", async ({ device, queue, read }) => {
  const turn = kernel([view("u8"), readonlyView("u8"), "i32", "i32"], (acc, out, image, height, width) => {
    for (const [y, x] of acc.elements([height, width])) {
      for (let c = 0; c < 4; c++) out[(x * height + height - 1 - y) * 4 + c] = image[(y * width + x) * 4 + c];
    }
  });
  const [height, width] = [37, 70];
  const size = 4 * height * width;
  const bytes = Uint8Array.from(range(size + 1, (at) => at * 7));
  const out = device.alloc("u8", size + 3);
  queue.launch(
    turn,
    { elements: [height, width] },
    out.subView(3, size),
    device.from(bytes).subView(1, size),
    height,
    width,
  );
  const from = (at) => 4 * ((height - 1 - ((at >> 2) % height)) * width + Math.floor(at / 4 / height)) + (at & 3);
  expect([...(await read(out))]).toEqual([0, 0, 0, ...range(size, (at) => bytes[1 + from(at)])]);
});

conformance("sums across lanes keep apart, however many are made together", async ({ device, queue, read }) => {
  const pairs = kernel([view("i32", 2), view("i32"), readonlyView("i32")], (acc, onOthers, own, x) => {
    for (const i of acc.elements(x.length)) {
      let sum = 0;
      for (let j = 0; j < x.length; j++) {
        const d = (x[j] - x[i]) % 7;
        sum += (d * d) % 5;
        if (d === 3) continue;
        for (let field = 0; field < 5; field++) acc.atomicAdd(onOthers[j], field, d * field + 1);
        acc.atomicMax(onOthers[j], 5, d + i);
      }
      own[i] = sum;
    }
  });
  const x = range(203, (i) => (i * i) % 31);
  const [onOthers, own] = [device.alloc("i32", [x.length, 6]), device.alloc("i32", x.length)];
  queue.launch(pairs, { elements: x.length }, onOthers, own, device.from(Int32Array.from(x)));
  const expected = x.flatMap((other) => {
    const met = x.map((one, i) => [(other - one) % 7, i]).filter(([d]) => d !== 3);
    const sums = range(5, (field) => met.reduce((sum, [d]) => sum + d * field + 1, 0));
    return [...sums, Math.max(...met.map(([d, i]) => d + i))];
  });
  expect([...(await read(onOthers))]).toEqual(expected);
});

conformance(
  "every thread of a grid runs once, whichever axes the kernel asks about",
  async ({ device, queue, read }) => {
    const count = kernel([view("i32", 2), "i32"], (acc, visits, step) => {
      const [x, z] = [acc.blockIdx.x * acc.blockDim.x + acc.threadIdx.x, acc.globalIdx.z];
      if (x < visits.shape[1]) acc.atomicAdd(visits[z], x, step);
    });
    const visits = device.alloc("i32", [6, 70]);
    // The second launch has another scalar, and the third a grid without the middle axis, which stops short.
    for (const step of [1, 10]) queue.launch(count, { blocks: [3, 5, 5], threads: [2, 1, 16] }, visits, step);
    queue.launch(count, { blocks: [2, 1, 4], threads: [2, 1, 16] }, visits, 100);
    expect([...(await read(visits))]).toEqual(range(6 * 70, (at) => 55 + (at < 4 * 70 && at % 70 < 64 ? 100 : 0)));
  },
);

conformance("a triangle of pairs is mirrored, and its diagonal is the turn's own", async ({ device, queue, read }) => {
  const pairs = kernel([view("i32"), readonlyView("i32"), "i32", "i32"], (acc, out, data, n, m) => {
    for (const i of acc.elements(m)) {
      out[i * m + i] = -1;
      for (let j = i + 1; j < m; j++) {
        let sum = 0;
        for (let k = 0; k < n; k++) sum = (sum + Math.imul(data[k * m + i], data[k * m + j])) | 0;
        out[i * m + j] = out[j * m + i] = sum;
      }
    }
  });
  const [n, m] = [19, 75];
  const data = Int32Array.from(range(n * m, (at) => (at % 13) - 6));
  const out = device.alloc("i32", m * m);
  queue.launch(pairs, { elements: m }, out, device.from(data), n, m);
  const dot = (i, j) => range(n, (k) => data[k * m + i] * data[k * m + j]).reduce((a, b) => a + b, 0);
  expect([...(await read(out))]).toEqual(range(m * m, (at) => (at % (m + 1) ? dot(Math.floor(at / m), at % m) : -1)));
});

conformance("an element is updated in order by a loop that may reach it", async ({ device, queue, read }) => {
  const avoiding = kernel([view("i32", 2), "i32"], (acc, a, j) => {
    for (const i of acc.elements(a.length)) for (let k = 0; k < j; k++) a[i][j] += a[i][k];
  });
  const reaching = kernel([view("i32", 2), "i32"], (acc, a, j) => {
    for (const i of acc.elements(a.length)) for (let k = 0; k <= j; k++) a[i][j] += a[i][k];
  });
  for (const [step, factor] of [
    [avoiding, 1],
    [reaching, 2],
  ]) {
    const a = device.from(Int32Array.from(range(9 * 50, (at) => Math.floor(at / 50))), [9, 50]);
    queue.launch(step, { elements: 9 }, a, 40);
    expect([...(await read(a.select(1, 40)))]).toEqual(range(9, (i) => factor * 41 * i));
  }
});

conformance("a count outside its view faults only if it is made", async ({ device, queue, read }) => {
  const count = kernel([view("i32"), readonlyView("f32", 2), "f32"], (acc, counts, a, limit) => {
    for (const j of acc.elements(a.shape[1])) for (let i = 0; i < a.length; i++) if (a[i][j] > limit) counts[j]++;
  });
  const a = device.from(Float32Array.from(range(30 * 70, (at) => (at % 70 < 50 ? 2 : 1))), [30, 70]);
  const counts = device.alloc("i32", 50);
  queue.launch(count, { elements: 70 }, counts, a, 1.5);
  expect([...(await read(counts))]).toEqual(range(50, () => 30));
  queue.launch(count, { elements: 70 }, counts, a, 0.5);
  await expect(queue.wait()).rejects.toBeInstanceOf(KernelError);
});

conformance("a window is right for a radius of any size and sign", async ({ device, queue, read }) => {
  const sums = kernel([view("i32"), readonlyView("i32"), "i32"], (acc, out, x, radius) => {
    for (const i of acc.elements(out.length)) {
      let sum = 0;
      for (let k = Math.max(0, i - radius); k <= Math.min(x.length - 1, i + radius); k++) sum = (sum + x[k]) | 0;
      out[i] = sum;
    }
  });
  const values = Int32Array.from(range(300, (at) => (at * at) % 17));
  const [out, x] = [device.alloc("i32", 300), device.from(values)];
  for (const radius of [3, 0, -1, -40, 100, 1.5e9, -1.5e9]) {
    queue.launch(sums, { elements: 300 }, out, x, radius);
    const around = (i) => values.reduce((sum, value, k) => sum + (Math.abs(k - i) <= radius ? value : 0), 0);
    expect([...(await read(out))]).toEqual(range(300, around));
  }
});

conformance("distances between rows of bytes are exact at every length", async ({ device, queue, read }) => {
  const distances = kernel([view("i32"), readonlyView("u8"), readonlyView("u8")], (acc, out, rows, query) => {
    const n = query.length;
    for (const i of acc.elements(out.length)) {
      let total = 0;
      for (let k = 0; k < n; k++) total += Math.abs(rows[i * n + k] - query[k]);
      out[i] = total;
    }
  });
  for (const n of [15, 16, 33, 700]) {
    const rows = Uint8Array.from(range(9 * n, (at) => (at < n ? 255 : at * at)));
    const query = Uint8Array.from(range(n, (k) => (k % 3 ? 0 : 37 * k)));
    const out = device.alloc("i32", 9);
    queue.launch(distances, { elements: 9 }, out, device.from(rows), device.from(query));
    const apart = (i) => query.reduce((total, value, k) => total + Math.abs(rows[i * n + k] - value), 0);
    expect([...(await read(out))]).toEqual(range(9, apart));
  }
});

conformance("every short dividend gives its quotient", async ({ device, queue, read }) => {
  const quotients = kernel([view("u16", 2), readonlyView("u16")], (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      const small = Math.min(x[i], 16384);
      out[0][i] = small / 3;
      out[1][i] = small / 25;
      out[2][i] = small / 255;
      out[3][i] = (x[i] & 32767) / 7;
    }
  });
  const values = Uint16Array.from(range(32768));
  const out = device.alloc("u16", [4, values.length]);
  queue.launch(quotients, { elements: values.length }, out, device.from(values));
  const small = [3, 25, 255].flatMap((divisor) => [...values.map((value) => Math.min(value, 16384) / divisor)]);
  expect([...(await read(out))]).toEqual([...small, ...values.map((value) => value / 7)]);
});

conformance("pixels of three channels are mixed, swapped and averaged exactly", async ({ device, queue, read }) => {
  for (const [type, Class] of [
    ["u8", Uint8Array],
    ["i8", Int8Array],
    ["i16", Int16Array],
  ]) {
    const body = (acc, toned, swapped, gray, p) => {
      for (const i of acc.elements(gray.length)) {
        const [r, g, b] = [p[3 * i], p[3 * i + 1], p[3 * i + 2]];
        toned[3 * i] = Math.min(255, (50 * r + 98 * g + 24 * b) >> 7);
        toned[3 * i + 1] = Math.max(r, b) - 29 * g;
        toned[3 * i + 2] = -7;
        swapped[3 * i] = b;
        swapped[3 * i + 1] = g;
        swapped[3 * i + 2] = r;
        gray[i] = (r + g + b) / 3;
      }
    };
    const pixels = Class.from(range(3 * 333, (at) => (at < 6 ? -1 : at * at * 7)));
    const expected = [3, 3, 1].map((channels) => new Class(channels * 333));
    const outs = expected.map((array) => device.from(array));
    body({ elements: (count) => range(count) }, ...expected, pixels);
    const mix = kernel([view(type), view(type), view(type), readonlyView(type)], body);
    queue.launch(mix, { elements: 333 }, ...outs, device.from(pixels));
    for (const [n, out] of outs.entries()) expect([...(await read(out))], type).toEqual([...expected[n]]);
  }
});

conformance("a sum that passes 32 bits compares with a third number as it is", async ({ device, queue, read }) => {
  const body = (acc, out, x, y, z) => {
    for (const i of acc.elements(out.length)) {
      const [sum, gap, c] = [x[i] + y[i], x[i] - y[i], z[i]];
      const ofSum = (sum < c ? 1 : 0) | (sum <= c ? 2 : 0) | (sum > c ? 4 : 0) | (sum >= c ? 8 : 0);
      out[i] = ofSum | (gap < c ? 16 : 0) | (gap <= c ? 32 : 0) | (gap > c ? 64 : 0) | (gap >= c ? 128 : 0);
    }
  };
  const words = [-(2 ** 31), 1 - 2 ** 31, -2, -1, 0, 1, 2 ** 31 - 2, 2 ** 31 - 1];
  const inputs = [0, 3, 6].map((shift) => Int32Array.from(range(512, (at) => words[(at >> shift) & 7])));
  const [expected, out] = [range(512), device.alloc("i32", 512)];
  body({ elements: (count) => range(count) }, expected, ...inputs);
  const compare = kernel([view("i32"), readonlyView("i32"), readonlyView("i32"), readonlyView("i32")], body);
  queue.launch(compare, { elements: 512 }, out, ...inputs.map((array) => device.from(array)));
  expect([...(await read(out))]).toEqual(expected);
});

for (const [type, Class, bits] of [
  ["f32", Float32Array, 24],
  ["f64", Float64Array, 53],
]) {
  conformance(
    `${type} values round to pixels on the right side of every half`,
    async ({ device, queue, read, needs }) => {
      needs(type === "f32" || device.features.has("f64"), "f64");
      const body = (acc, clamped, sizes, x) => {
        for (const i of acc.elements(x.length)) {
          clamped[i] = Math.max(0, Math.min(255, Math.round(x[i])));
          sizes[i] = Math.round(Math.abs(x[i]));
        }
      };
      const halves = [0.5, 1.5, 2.5, 254.5, 255.5, 2 ** (bits - 2) + 0.5, 2 ** (bits - 1) + 1, 2 ** 32 + 7];
      const near = halves.flatMap((half) => [half, half * (1 - 2 ** -bits), half * (1 + 2 ** (1 - bits))]);
      const x = Class.from([...near, 0, Infinity, Number.NaN].flatMap((value) => [value, -value]));
      const expected = [new Uint8Array(x.length), new Class(x.length)];
      const outs = expected.map((array) => device.from(array));
      body({ elements: (count) => range(count) }, ...expected, x);
      const round = kernel([view("u8"), view(type), readonlyView(type)], body);
      queue.launch(round, { elements: x.length }, ...outs, device.from(x));
      for (const [n, out] of outs.entries()) expect([...(await read(out))], type).toEqual([...expected[n]]);
    },
  );
}

for (const [name, type, element, step] of [
  ["bool", "bool", (n) => n % 3 === 0, (h, v) => (v ? (h * 3) & 1023 : h + 1)],
  ["f16", "f16", (n) => (n % 17) / 4, (h, v) => Math.abs(v - h)],
  ["i64", "i64", (n) => BigInt(n % 29) - 9n, (h, v) => (v > 0n ? h ^ 5 : (h + 1) & 255)],
  ["struct", struct({ x: "f32", y: "i16" }), (n) => ({ x: n % 7, y: n % 5 }), (h, { x, y }) => Math.abs(x - h) + y],
]) {
  conformance(`each lane follows its own row of ${name}`, async ({ device, queue, read }) => {
    const [rows, n] = [70, 45];
    const values = range(rows * n, element);
    const fold = kernel(
      [view("f32"), readonlyView(type, 2)],
      (acc, out, x) => {
        for (const i of acc.elements(out.length)) {
          let h = 1;
          for (const v of x[i]) h = step(h, v);
          out[i] = h;
        }
      },
      { uses: () => ({ step }) },
    );
    const [out, x] = [device.alloc("f32", rows), device.alloc(type, [rows, n])];
    queue.copy(x, values);
    queue.launch(fold, { elements: rows }, out, x);
    expect(await read(out)).toEqual(range(rows, (i) => values.slice(i * n, (i + 1) * n).reduce(step, 1)));
  });
}
