// The kernel fuzzer, with each minifier as a device: a program must give on `debug` what it gave as it was written.
import * as swc from "@swc/core";
import * as esbuild from "esbuild";
import * as terser from "terser";
import * as vite from "vite";
import { expect, test } from "vitest";
import { openDevice } from "warpweft";
import webpackMinify from "webpack/lib/javascript/jsMinify.js";
import { fuzz } from "../fuzz/fuzz.ts";

const [FIRST_SEED, COUNT] = [Number(process.env.FUZZ_SEED ?? 1), Number(process.env.FUZZ_COUNT ?? 30)];

const MINIFIERS = {
  esbuild: (text) => esbuild.transformSync(text, { minify: true, keepNames: true }).code,
  terser: (text) => terser.minify_sync(text, { ecma: 2020, module: true, compress: { passes: 2 } }).code,
  SWC: (text) => swc.minifySync(text, { ecma: 2020, module: true, compress: { passes: 2 } }).code,
  webpack: async (text) => (await webpackMinify({ "program.js": text }, undefined, { compress: { passes: 2 } })).code,
  Oxc: (text) => vite.minifySync("program.js", text, { module: true }).code,
};

const debug = await openDevice("debug");
const asDevice = ([backend, rewrite]) => ({ backend, rewrite, createQueue: () => debug.createQueue() });

test("minified kernels compute what they did before", async () => {
  const { counts, failures } = await fuzz(FIRST_SEED, COUNT, Object.entries(MINIFIERS).map(asDevice));
  expect(failures).toEqual([]);
  expect(counts.agreed).toBeGreaterThan(COUNT * 0.8);
});

test("a minifier that changes the meaning is caught", async () => {
  const { failures } = await fuzz(1, 1, [asDevice(["careless", (text) => text.replace("queue.launch", "")])]);
  expect(failures).toEqual([expect.stringMatching(/^seed 1: careless has \w+\[\d+\] = .* where debug has/)]);
});
