import { expect } from "vitest";
import { KernelError, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const ANY_SIZE = ["cpu", "wasm", "debug"];
const maskOf = (lanes) => lanes.reduce((mask, lane) => mask | (1n << BigInt(lane)), 0n);

/** One case for each warp size. `lanesOf(t)` lists the lanes that exist in the warp of thread `t`. */
function atSizes(sizes, name, run) {
  for (const size of sizes) {
    conformance(`${name} (warps of ${size})`, (context) => {
      context.needs(ANY_SIZE.includes(context.device.backend) || size <= context.device.warpSize, `warps of ${size}`);
      // Two whole warps and a partial one.
      const threads = 2 * size + Math.ceil(size * 0.6);
      const baseOf = (t) => t - (t % size);
      const lanesOf = (t) => range(Math.min(size, threads - baseOf(t)));
      return run({ ...context, size, threads, baseOf, lanesOf, options: { warpSize: size } });
    });
  }
}

atSizes([1, 2, 4, 8, 16, 32, 64], "lanes part and meet again", async (context) => {
  const { device, queue, read, size, threads, baseOf, lanesOf, options } = context;
  const trace = kernel(
    [view("u64", 2)],
    (acc, out) => {
      const { warp } = acc;
      const t = acc.threadIdx.x;
      const row = out[acc.globalIdx.x];
      row[0] = BigInt(warp.size * 10000 + warp.index * 100 + warp.lane);
      row[1] = warp.activeMask();
      if (t % 3 === 0) row[2] = warp.ballot(t % 2 === 0);
      else row[2] = acc.u64((warp.all(t % 3 > 0) ? 10 : 20) + (warp.any(t === 1) ? 1 : 2));
      for (let turn = 0; turn < 5; turn++) {
        if (turn === t % 4) continue;
        if (turn > t % 5) break;
        row[3] += warp.activeMask() * BigInt(turn + 1);
      }
      row[4] = warp.activeMask();
      const early = () => {
        if (t % 2) return 0n;
        return warp.activeMask();
      };
      row[5] = early() ^ warp.activeMask();
      if (t % 7 > 3) return;
      row[6] = warp.activeMask();
    },
    options,
  );
  const out = device.alloc("u64", [2 * threads, 7]);
  queue.launch(trace, { blocks: 2, threads }, out);
  const rows = range(threads, (t) => {
    const where = (test) => maskOf(lanesOf(t).filter((lane) => test(baseOf(t) + lane)));
    const all = where(() => true);
    const inTurn = (turn) => (u) => turn !== u % 4 && turn <= u % 5;
    const turns = range(5, (turn) => (inTurn(turn)(t) ? where(inTurn(turn)) * BigInt(turn + 1) : 0n));
    return [
      BigInt(size * 10000 + Math.floor(t / size) * 100 + (t % size)),
      all,
      t % 3 === 0 ? where((u) => u % 6 === 0) : where((u) => u === 1) ? 11n : 12n,
      BigInt.asUintN(
        64,
        turns.reduce((a, b) => a + b),
      ),
      all,
      t % 2 ? all : where((u) => u % 2 === 1),
      t % 7 > 3 ? 0n : where((u) => u % 7 <= 3),
    ];
  });
  expect(await read(out)).toEqual([rows, rows].flat(2));
});

atSizes([1, 4, 16, 64], "shuffles at every width, with lanes missing", async (context) => {
  const { device, queue, read, size, threads, baseOf, options } = context;
  const shuffle = kernel(
    ["i32", "i32", readonlyView("i32", 2), view("i32", 3)],
    (acc, width, absent, selectors, out) => {
      const { warp } = acc;
      const t = acc.threadIdx.x;
      if (t % 5 === absent) return;
      const by = selectors[acc.blockIdx.x][t];
      const cell = out[acc.blockIdx.x][t];
      cell[0] = warp.shfl(t + 1, by, width);
      cell[1] = warp.shflUp(t + 1, by, width);
      cell[2] = warp.shflDown(t + 1, by, width);
      cell[3] = warp.shflXor(t + 1, by, width);
    },
    options,
  );
  const same = [0, 1, 2, 5, size - 1, size, size + 3, -1, -(2 ** 31), 2 ** 31 - 1].map((by) =>
    range(threads, () => by),
  );
  const selectors = [...same, range(threads, (t) => ((t * 7) % 11) - 2)];
  const input = device.from(Int32Array.from(selectors.flat()), [selectors.length, threads]);
  for (const asked of [0, 1, 2, 4, 8, 16, 32, 64].filter((width) => width <= size)) {
    const width = asked || size;
    const sources = (lane, by) => {
      const group = Math.floor(lane / width) * width;
      const [delta, partner] = [by >>> 0, lane ^ (by & (size - 1))];
      return [
        group + (delta % width),
        lane - delta >= group ? lane - delta : lane,
        lane + delta < group + width ? lane + delta : lane,
        partner < group + width ? partner : lane,
      ];
    };
    for (const absent of [-1, 2]) {
      const out = device.alloc("i32", [selectors.length, threads, 4]);
      queue.launch(shuffle, { blocks: selectors.length, threads }, asked, absent, input, out);
      const isActive = (t) => t < threads && t % 5 !== absent;
      const got = (t, lane) => (isActive(t) ? 1 + (isActive(baseOf(t) + lane) ? baseOf(t) + lane : t) : 0);
      const expected = selectors.map((row) => row.map((by, t) => sources(t % size, by).map((lane) => got(t, lane))));
      expect(await read(out)).toEqual(expected.flat(2));
    }
  }
});

atSizes([2, 16], "shuffles carry every type, with fixed selectors too", async (context) => {
  const { device, queue, read, size, threads, baseOf, options } = context;
  const [wide, round] = device.features.has("f64") ? ["f64", Number] : ["f32", Math.fround];
  const inner = struct({ flag: "bool", half: "f16" });
  const record = struct({ byte: "i8", word: "u32", single: "f32", double: wide, long: "i64", inner });
  const pass = kernel(
    [readonlyView(record), view(record, 2)],
    ({ warp, threadIdx: { x: t } }, input, out) => {
      out[t][0] = warp.shfl(input[t], 1);
      out[t][1] = warp.shflUp(input[t], 1);
      out[t][2] = warp.shflDown(input[t], 1, 2);
      out[t][3] = warp.shflXor(input[t], 1);
    },
    options,
  );
  const item = (t) => ({
    byte: -t - 1,
    word: 2 ** 32 - 1 - t,
    single: t + 0.5,
    double: round(t + 0.1),
    long: -(BigInt(t) << 33n) - 7n,
    inner: { flag: t % 3 === 0, half: t / 4 },
  });
  const [input, out] = [device.alloc(record, threads), device.alloc(record, [threads, 4])];
  queue.copy(input, range(threads, item));
  queue.launch(pass, { blocks: 1, threads }, input, out);
  const sources = (t) => [baseOf(t) + 1, t % size ? t - 1 : t, t | 1, t ^ 1].map((u) => (u < threads ? u : t));
  expect(await read(out)).toEqual(range(threads, (t) => sources(t).map(item)).flat());
});

const COMBINERS = {
  add: (a, b) => a + b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a > b ? a : b),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
};

atSizes([1, 8, 64], "reduce and scan combine the active lanes", async (context) => {
  const { device, queue, read, threads, baseOf, options } = context;
  const combine = kernel(
    ["i32", view("i32", 2), view("u32", 2), view("i64", 2), view("f32", 2)],
    ({ warp, threadIdx: { x: t } }, absent, signed, unsigned, long, float) => {
      const both = (row, at, op) => {
        row[at] = warp.reduce(row[0], op);
        row[at + 1] = warp.scan(row[0], op);
      };
      const arithmetic = (row) => {
        both(row, 1, "add");
        both(row, 3, "min");
        both(row, 5, "max");
      };
      const all = (row) => {
        arithmetic(row);
        both(row, 7, "and");
        both(row, 9, "or");
        both(row, 11, "xor");
      };
      if (t % 3 !== absent) {
        all(signed[t]);
        all(unsigned[t]);
        all(long[t]);
        arithmetic(float[t]);
      }
    },
    options,
  );
  const word = (t) => Math.imul(t + 1, 0x9e3779b1) | 0x10010;
  const kinds = [
    [Int32Array, word, 6],
    [Uint32Array, (t) => word(t) >>> 0, 6],
    [BigInt64Array, (t) => BigInt(word(t)) << 31n, 6],
    [Float32Array, (t) => (word(t) >> 22) / 4, 3],
  ];
  for (const absent of [-1, 0]) {
    const table = ([array, value, count], isDone) => {
      const rows = range(threads, (t) => {
        const warp = range(threads).filter((u) => baseOf(u) === baseOf(t) && u % 3 !== absent);
        const cells = Object.values(COMBINERS)
          .slice(0, count)
          .flatMap((op) =>
            [warp, warp.filter((u) => u <= t)].map((us) =>
              isDone && t % 3 !== absent ? us.map(value).reduce(op) : value(0),
            ),
          );
        return [value(t), ...cells];
      });
      return array.from(rows.flat());
    };
    const views = kinds.map((kind) => device.from(table(kind, false), [threads, 1 + 2 * kind[2]]));
    queue.launch(combine, { blocks: 1, threads }, absent, ...views);
    for (const [n, kind] of kinds.entries()) expect(await read(views[n])).toEqual([...table(kind, true)]);
  }
});

atSizes([8], "warps run through the rows and planes of a block", async ({ device, queue, read, options }) => {
  const locate = kernel(
    [view("i32", 4)],
    ({ warp, threadIdx: { x, y, z } }, out) => {
      out[z][y][x][0] = warp.index * 100 + warp.lane;
      out[z][y][x][1] = warp.shflDown(z * 100 + y * 10 + x, 3);
      out[z][y][x][2] = warp.reduce(1, "add");
    },
    options,
  );
  for (const threads of [
    [1, 7, 3],
    [3, 2, 5],
    [2, 2, 16],
  ]) {
    const [depth, height, width] = threads;
    const count = depth * height * width;
    const out = device.alloc("i32", [...threads, 3]);
    queue.launch(locate, { blocks: [1, 1, 1], threads }, out);
    const pack = (t) => Math.floor(t / (width * height)) * 100 + (Math.floor(t / width) % height) * 10 + (t % width);
    const model = (t) => [
      (t >> 3) * 100 + (t % 8),
      pack(t % 8 < 5 && t + 3 < count ? t + 3 : t),
      Math.min(8, count - (t & ~7)),
    ];
    expect(await read(out)).toEqual(range(count, model).flat());
  }
});

atSizes([4, 32], "warp.sync orders the lanes' use of shared memory", async (context) => {
  const { device, queue, read, threads, baseOf, lanesOf, options } = context;
  const fold = kernel(
    [view("i32")],
    (acc, out) => {
      const { warp } = acc;
      const t = acc.threadIdx.x;
      const cells = acc.shared("i32", [acc.blockDim.x]);
      cells[t] = t * t;
      for (let step = warp.size >> 1; step > 0; step >>= 1) {
        warp.sync();
        if (warp.lane < step && t + step < cells.length) cells[t] += cells[t + step];
      }
      warp.sync();
      out[t] = cells[t - warp.lane];
    },
    options,
  );
  const out = device.alloc("i32", threads);
  queue.launch(fold, { blocks: 1, threads }, out);
  expect(await read(out)).toEqual(
    range(threads, (t) => lanesOf(t).reduce((sum, lane) => sum + (baseOf(t) + lane) ** 2, 0)),
  );
});

conformance(
  "warp operations in an elements loop see only the lanes that have an index",
  async ({ device, queue, read }) => {
    const compact = kernel([readonlyView("i32"), view("i32"), view("i32")], (acc, input, count, out) => {
      const { warp } = acc;
      for (const i of acc.elements(input.length)) {
        const keeps = input[i] % 3 === 0;
        const upToHere = warp.scan(keeps ? 1 : 0, "add");
        const total = warp.reduce(upToHere, "max");
        const first = warp.shfl(warp.lane === 0 ? acc.atomicAdd(count, 0, total) : 0, 0);
        if (keeps) out[first + upToHere - 1] = input[i];
      }
    });
    const input = device.from(Int32Array.from(range(1000)));
    for (const grid of [{ blocks: 3, threads: 37 }, { blocks: 50, threads: 37 }, { elements: 1000 }]) {
      const [count, out] = [device.alloc("i32", 1), device.alloc("i32", 334)];
      queue.launch(compact, grid, input, count, out);
      expect(await read(count)).toEqual([334]);
      expect((await read(out)).sort((a, b) => a - b)).toEqual(range(334, (n) => 3 * n));
    }
  },
);

conformance("the default warp size is the device's, and a bad width is a fault", async ({ device, queue, read }) => {
  const sizes = kernel(["i32", view("i32")], ({ warp }, width, out) => {
    out[0] = warp.shfl(warp.size, 0, width);
    out[1] =
      (warp.sizeAtCompileTime === 0 || warp.sizeAtCompileTime === warp.size) && warp.sizeLimit >= warp.size ? 1 : 0;
  });
  const out = device.alloc("i32", 2);
  queue.launch(sizes, { blocks: 1, threads: 1 }, 0, out);
  expect(await read(out)).toEqual([device.warpSize, 1]);
  for (const width of [3, -1, 2 * device.warpSize]) {
    queue.launch(sizes, { blocks: 1, threads: 1 }, width, out);
    const error = await queue.wait().catch((error) => error);
    expect(error).toBeInstanceOf(KernelError);
    expect(error.message).toMatch(/width/);
  }
});
