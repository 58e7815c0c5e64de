// What the vectoriser makes of typical kernels: the shape of the code, which speed depends on.

import { expect, test } from "vitest";
import { emit, kernel, readonlyView, view } from "warpweft";
import { denseFacts } from "../../src/codegen/facts.ts";
import { usualListsOf } from "../../src/codegen/vector-ir/instructions.ts";
import { compile } from "../../src/compiler/compile.ts";
import { explainVectorisation } from "../../src/compiler/explain.ts";
import { cTarget } from "../../src/compiler/targets/c.ts";
import { ignoresGridShape } from "../../src/ir/analysis/grid-use.ts";
import { compileKernel } from "../../src/language/compile.ts";

const MATRICES = [view("f32", 2), readonlyView("f32", 2)];
const VECTORS = [view("f32"), readonlyView("f32")];

function describeCode(signature, body, blockDim = [256, 1, 1], areLarge = false, raggedTurns = undefined) {
  const program = compileKernel(kernel(signature, body), { blockDim, warpSize: 16, constants: [] });
  const facts = denseFacts(program.views, ignoresGridShape(program));
  const views = facts.views.map((one) => ({ ...one, streams: areLarge }));
  let code;
  compile(program, { ...facts, views, raggedTurns }, cTarget("avx2"), undefined, (_, result) => (code = result));
  const usual = (list) => list.flatMap((one) => [one, ...usualListsOf(one).flatMap(usual)]);
  const instructions = usual(code.body);
  const accesses = instructions.filter((one) => one.access).map(({ access }) => access);
  return {
    width: code.layout.width,
    checks: code.reports.length,
    usualChecks: explainVectorisation(program, facts, cTarget("avx2")).findings.filter(
      ({ kind }) => kind === "bounds-check",
    ).length,
    masked: accesses.filter(({ mask }) => mask.kind !== "constant").length,
    loads: instructions.filter(({ kind }) => kind === "load").length,
    vectorLoads: instructions.filter(({ kind, result }) => kind === "load" && result.vector).length,
    spreads: new Set(accesses.map(({ spread }) => (typeof spread === "object" ? "gather" : (spread ?? "scalar")))),
    gatheredLoads: instructions.filter(({ kind, access }) => kind === "load" && access.spread?.vector).length,
    prefetches: instructions.filter(({ kind }) => kind === "prefetch").length,
    warpLoops: instructions.filter(({ kind }) => kind === "eachWarp").length,
    warpsVisited: instructions.flatMap(({ kind, busy, count }) => (kind === "eachWarp" ? (busy?.value ?? count) : [])),
  };
}

test("consecutive elements are whole vectors, with masks and checks only at the edges, and none on the range's own view", () => {
  const code = describeCode(VECTORS, (acc, y, x) => {
    for (const i of acc.elements(y.length)) y[i] += x[i];
  });
  expect(code).toMatchObject({ width: 16, spreads: new Set([1]), masked: 0, usualChecks: 0, checks: 1 });
});

test("a loop that all lanes run alike keeps its counter and its loads scalar, and gets four registers", () => {
  const code = describeCode(VECTORS, (acc, y, x) => {
    for (const i of acc.elements(y.length)) {
      let sum = 0;
      for (let j = 0; j < x.length; j++) sum += x[j] * i;
      y[i] = sum;
    }
  });
  expect(code).toMatchObject({ width: 32, spreads: new Set(["scalar", 1]), checks: 0 });
});

test("clamped and wrapped neighbours are gathered only at the edges", () => {
  const code = describeCode(MATRICES, (acc, out, u) => {
    const [h, w] = u.shape;
    for (const [y, x] of acc.elements(out.shape)) {
      out[y][x] = u[(y + 1) % h][(x + 1) % w] + u[y][Math.max(x - 1, 0)] + u[y][x + 2 < w ? x + 2 : (x + 2) % w];
    }
  });
  expect(code).toMatchObject({ width: 16, spreads: new Set([1]), masked: 0, usualChecks: 0 });
});

test("a window that tests for edges, and a block behind a guard, have an interior without masks or checks", () => {
  const window = describeCode([...MATRICES, "i32"], (acc, out, u, radius) => {
    for (const [y, x] of acc.elements(out.shape)) {
      let sum = 0;
      for (let dx = -radius; dx <= radius; dx++) if (x + dx >= 0 && x + dx < u.shape[1]) sum += u[y][x + dx];
      out[y][x] = sum;
    }
  });
  const guarded = describeCode(VECTORS, (acc, y, x) => {
    const i = acc.globalIdx.x;
    if (i < y.length) y[i] += x[i];
  });
  for (const code of [window, guarded])
    expect(code).toMatchObject({ spreads: new Set([1]), masked: 0, usualChecks: 0 });
});

test("all the channels of a pixel are loaded and stored as whole vectors", () => {
  const code = describeCode([view("u8")], (acc, bytes) => {
    for (const i of acc.elements(bytes.length >> 2)) {
      for (let channel = 0; channel < 4; channel++) bytes[4 * i + channel] = channel - bytes[4 * i + channel];
    }
  });
  expect(code).toMatchObject({ width: 32, spreads: new Set([1]), loads: 1 });
});

test("the rows of a block share their loads of a tile", () => {
  const body = (acc, out, u) => {
    const { y, x } = acc.threadIdx;
    const tile = acc.shared("f32", [16, 16]);
    tile[y][x] = u[y][x];
    acc.syncBlock();
    let sum = 0;
    for (let k = 0; k < 16; k++) sum += tile[y][k] * tile[k][x];
    acc.syncBlock();
    out[y][x] = sum;
  };
  // Four rows at a time read 64 scalars and 16 vectors. The other two are of `u` and of the kept sum.
  expect(describeCode(MATRICES, body, [16, 16, 1])).toMatchObject({ loads: 64 + 18, vectorLoads: 18 });
});

test("a kernel that only gathers runs a thread at a time", () => {
  const code = describeCode([view("i32"), readonlyView("i32")], (acc, ends, next) => {
    for (const i of acc.elements(ends.length)) ends[next[i]] = next[next[next[i]]];
  });
  expect(code.width).toBe(1);
});

const SPARSE = [view("f32"), readonlyView("i32"), readonlyView("i32"), readonlyView("f32"), readonlyView("f32")];
const sparseProduct = (acc, y, starts, columns, values, x) => {
  for (const row of acc.elements(y.length)) {
    let sum = 0;
    for (let k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
};

test("the rows of a sparse matrix are scalar, and take lanes only if they look long", () => {
  expect(describeCode(SPARSE, sparseProduct).width).toBe(1);
  const code = describeCode(SPARSE, sparseProduct, undefined, false, 64);
  expect(code.spreads).toEqual(new Set(["scalar", 1, "gather"]));
  expect(code.gatheredLoads).toBeLessThan(code.vectorLoads / 2);
});

test("a barrier cuts the kernel into two loops over the warps, and shared indices need no checks", () => {
  const code = describeCode([view("f32")], (acc, x) => {
    const t = acc.threadIdx.x;
    const cells = acc.shared("f32", 256);
    cells[t] = t;
    acc.syncBlock();
    x[t] = cells[255 - t];
  });
  expect(code).toMatchObject({ warpLoops: 2, checks: 1 });
  expect(code.spreads).not.toContain("gather");
});

test("the warps of a block stride by the grid together, and fetch ahead", () => {
  const code = describeCode([view("f32")], (acc, x) => {
    for (let i = acc.globalIdx.x; i < x.length; i += acc.gridDim.x * acc.blockDim.x) x[i] *= 2;
  });
  expect(code.prefetches).toBe(1);
  expect(code.warpLoops).toBeGreaterThan(2);
});

test("each step of a tree visits only the warps that take part", () => {
  const code = describeCode(VECTORS, (acc, sums, x) => {
    const t = acc.threadIdx.x;
    const cells = acc.shared("f32", 256);
    cells[t] = x[acc.globalIdx.x];
    for (let half = 128; half > 0; half >>= 1) {
      acc.syncBlock();
      if (t < half) cells[t] += cells[t + half];
    }
    if (t === 0) sums[acc.blockIdx.x] = cells[0];
  });
  expect(code.warpsVisited).toEqual([16, 8, 4, 2, 1, 1, 1, 1, 1]);
});

test("a tile that is mostly read by columns is stored by columns", () => {
  const body = (acc, out, u) => {
    const { y, x } = acc.threadIdx;
    const tile = acc.shared("f32", [16, 16]);
    tile[y][x] = u[y][x];
    acc.syncBlock();
    let sum = 0;
    for (let k = 0; k < u.length; k++) sum += tile[x][k];
    out[y][x] = sum;
  };
  // Only the one store scatters.
  expect(describeCode(MATRICES, body, [16, 16, 1])).toMatchObject({ width: 16, gatheredLoads: 0 });
});

test("slow recurrences along the rows of a large matrix run one at a time, and those of a small one side by side", () => {
  const body = (acc, y, a) => {
    for (const row of acc.elements(y.length)) {
      let sum = 0;
      for (let k = 0; k < a.shape[1]; k++) sum = sum / a[row][k] + 1;
      y[row] = sum;
    }
  };
  const widths = [true, false].map((large) => describeCode([view("f32"), MATRICES[1]], body, undefined, large).width);
  expect(widths).toEqual([1, 32]);
});

test.each([
  ["a quotient", (x, y) => x.length / y.length],
  ["a root", (x) => Math.sqrt(x.length)],
  ["a half", (x) => x.length * 0.5],
  ["a rounded power", (x) => Math.round(x.length ** (1 / 3))],
])("rows whose length is %s are read as whole vectors", (_, lengthOf) => {
  const code = describeCode(VECTORS, (acc, y, x) => {
    const n = lengthOf(x, y);
    for (const i of acc.elements(y.length)) y[i] = x[i + n] - x[i + 2 * n];
  });
  expect(code).toMatchObject({ gatheredLoads: 0, usualChecks: 0 });
});

test("lanes that each go along a row transpose squares of them", () => {
  const code = describeCode([view("f32"), readonlyView("f32", 2)], (acc, y, x) => {
    for (const i of acc.elements(y.length)) {
      let value = 0;
      for (const term of x[i]) value = value * 0.5 + term;
      y[i] = value;
    }
  });
  expect(code.width).toBe(8);
  expect(code.vectorLoads - code.gatheredLoads).toBeGreaterThan(8);
});

test("a stencil fetches ahead only in its lowest row", () => {
  const hintsOf = (body) => describeCode(MATRICES, body, undefined, true).prefetches;
  const alongRow = hintsOf((acc, y, x) => {
    for (const [i, j] of acc.elements(y.shape))
      y[i][j] = (x[i][j] + x[i][j + 1]) * (x[i][j + 2] + x[i][j + 3]) - x[i][j + 4] / x[i][j + 5];
  });
  const downColumn = hintsOf((acc, y, x) => {
    for (const [i, j] of acc.elements(y.shape))
      y[i][j] = (x[i][j] + x[i + 1][j]) * (x[i + 2][j] + x[i + 3][j]) - x[i + 4][j] / x[i + 5][j];
  });
  expect(alongRow).toBeGreaterThan(0);
  expect(downColumn).toBe(alongRow);
});

test("a loop that gathers fetches its indices ahead, if their view is large", () => {
  const fetches = (large) => describeCode(SPARSE, sparseProduct, undefined, large, 64).prefetches > 0;
  expect([true, false].map(fetches)).toEqual([true, false]);
});

test("a loop with much to do for each vector fetches ahead, if its view is large", () => {
  const body = (acc, sums, x) => {
    const { warp } = acc;
    let total = 0;
    for (let k = 0; k < x.length >> 4; k++) {
      let sum = x[16 * k + warp.lane];
      for (const distance of [8, 4, 2, 1]) sum += warp.shflXor(sum, distance);
      total += sum * sum;
    }
    sums[warp.lane] = total;
  };
  expect([true, false].map((large) => describeCode(VECTORS, body, [16, 1, 1], large).prefetches)).toEqual([1, 0]);
});

test("the C for saxpy", async () => {
  const saxpy = kernel(
    ["f32", readonlyView("f32"), view("f32")],
    (acc, a, x, y) => {
      for (const i of acc.elements(y.length)) y[i] = a * x[i] + y[i];
    },
    { name: "saxpy" },
  );
  await expect(await emit(saxpy, "c")).toMatchFileSnapshot("saxpy.c.snap");
});

test("a huge kernel is compiled plainly, and one whose math functions would not fit is refused", () => {
  const repeated = (statement: string, times: number) =>
    new Function(
      "acc",
      "x",
      `for (const i of acc.elements(x.length)) { let v = x[i]; ${statement.repeat(times)} x[i] = v; }`,
    );
  expect(describeCode([view("f32")], repeated("v = v * 0.5 + 1;", 13_000)).width).toBe(1);
  expect(() => describeCode([view("f32")], repeated("v = Math.tan(v);", 30_000))).toThrow(/math functions/);
});
