import { expect, test } from "vitest";
import { chartOf } from "../../bench/report/chart.ts";
import { reportOf } from "../../bench/report/index.ts";

const times = (byPeer) =>
  Object.fromEntries(Object.entries(byPeer).map(([who, milliseconds]) => [who, { milliseconds }]));

/** `slowdown` hits all peers alike, as a busy machine would, and `c` is Mandelbrot's time in C. */
const run = (slowdown, c) => ({
  workloads: {
    mandelbrot: times({ cpu: slowdown, wasm: 4 * slowdown, c: c * slowdown, ispc: 2 * slowdown, js: 40 * slowdown }),
    heat: times({ cpu: 10, wasm: 10, c: 9, ispc: 1.25, js: 50, jax: 5 }),
  },
  figures: { cpu: { overhead: 70 }, wasm: { overhead: 120 } },
  failed: [],
});

const results = {
  settings: { names: ["mandelbrot", "heat"], devices: ["cpu", "wasm"], threads: 2, runs: 3, rounds: 5 },
  setting: [],
  runs: [run(1, 6), run(5, 8), run(2, 30)],
};

test("the benchmark takes ratios within a run, their median across runs, and judges each by its target", () => {
  const rows = reportOf(results)
    .split("\n")
    .filter((line) => /^\| (?!-|Workload|Figure)/.test(line))
    .map((line) => line.split("|").flatMap((cell) => cell.trim() || []));
  expect(rows.map((row) => row.slice(1))).toEqual([
    ["2.00 ms", "8.00", "2.00", "40.0", "≥ 7", "yes"],
    ["10.0 ms", "0.90", "0.13", "5.00", "≥ 1", "**no**"],
    ["8.00 ms", "0.25", "2.00", "10.0", "yes"],
    ["10.0 ms", "1.00", "0.90", "5.00", "0.50", "**no**"],
    ["2.68"],
    ["0.50", "≥ 1", "**no**"],
    ["0.50", "≥ 0.4", "yes"],
    ["70.0 MB", "120 MB", "≤ 100 MB", "**no**"],
  ]);
});

test("its chart has a label for each ratio to C", () => {
  const labels = [...chartOf(results).matchAll(/>(\d+\.\d+)</g)].map(([, label]) => label);
  expect(labels).toEqual(["8.00", "4.00", "2.00", "0.90", "7.20", "0.90"]);
});
