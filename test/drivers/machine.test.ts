import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { DeviceError } from "warpweft";
import { chooseInstructions, splitWords } from "../../src/drivers/cpu/toolchain.ts";
import { cpuQuota } from "../../src/drivers/native/processor.ts";
import { divideLaunch } from "../../src/drivers/processor/division.ts";
import { refused } from "../support/outcomes.ts";

const version1 = (folder, quota) => ({
  [`${folder}/cpu.cfs_quota_us`]: quota,
  [`${folder}/cpu.cfs_period_us`]: "100000\n",
});

test.each([
  ["none", "0::/\n", { "cpu.max": "max 100000\n" }, Number.POSITIVE_INFINITY],
  ["version 2, in a container", "0::/\n", { "cpu.max": "150000 100000\n" }, 1.5],
  ["version 2, on a parent", "0::/a/b\n", { "a/cpu.max": "200000 100000\n", "a/b/cpu.max": "400000 100000\n" }, 2],
  ["version 1, none", "1:cpu:/\n", version1("cpu", "-1\n"), Number.POSITIVE_INFINITY],
  ["version 1, with the host's path", "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n", version1("cpu,cpuacct", "50000\n"), 0.5],
])("the CPU quota: %s", (_, membership, files, expected) => {
  const mount = mkdtempSync(join(tmpdir(), "warpweft-cgroup-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(mount, name)), { recursive: true });
    writeFileSync(join(mount, name), text);
  }
  expect(cpuQuota(membership, mount)).toBe(expected);
  rmSync(mount, { recursive: true });
});

test("the instructions are the best that are complete, or exactly those asked for", () => {
  const choose = (features, wanted?) =>
    chooseInstructions({ flags: ["-native"], features: features.split(" ") }, wanted);
  const skylake = "AVX2 FMA F16C AVX512F AVX512DQ AVX512BW AVX512VL";
  const machines = [skylake, "AVX2 FMA AVX512F", "AVX2", "aarch64"];
  expect(machines.map((features) => choose(features).instructions)).toEqual(["avx512", "avx2", "portable", "neon"]);
  expect(choose("AVX2 FMA").targetFlags).toEqual(["-native"]);
  expect(choose(skylake, "avx2")).toEqual({ instructions: "avx2", targetFlags: ["-mavx2", "-mfma", "-mf16c"] });
  expect(choose(skylake, "portable")).toEqual({ instructions: "portable", targetFlags: [] });
  refused("missing-feature", () => choose("AVX2 FMA", "avx512"), DeviceError);
  refused("bad-option", () => choose(skylake, "sse"));
});

test("commands and flags split at spaces outside quotes", () => {
  expect(splitWords(` "/my tools/cc"  -DA='b c' -O2 `)).toEqual(["/my tools/cc", "-DA=b c", "-O2"]);
});

test("light work stays on one thread, and heavy work spreads evenly", () => {
  const [light, heavy] = [false, true].map((loops) => ({ statements: 12, loops, distributes: false }));
  const launch = (sweep, blocks = 1) => ({
    program: { blockDim: [32, 1, 1] },
    gridDim: [blocks, 1, 1],
    sweep,
    views: [],
  });
  expect(divideLaunch(light, launch(1000), 12).blocks).toBe(1);
  expect(divideLaunch(light, launch(undefined, 8), 12).chunk).toBeGreaterThanOrEqual(8);
  expect(divideLaunch(heavy, launch(undefined, 2), 12).chunk).toBe(1);
  expect(divideLaunch(heavy, launch(4, 4), 12).blocks).toBe(4);
  for (const [cost, elements] of [
    [heavy, 8192],
    [light, 2 ** 25],
  ]) {
    const { blocks, chunk } = divideLaunch(cost, launch(elements), 12);
    expect([blocks >= 48, blocks % 12, chunk]).toEqual([true, 0, 1]);
  }
});
