import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { generateC } from "../../src/codegen/c/index.ts";
import { typicalFacts } from "../../src/codegen/simd/launch-facts.ts";
import { fingerprint, sourceOf } from "../../src/drivers/cpu/source-cache.ts";
import { DiskCache } from "../../src/drivers/native/cache.ts";
import { kernel, view } from "../../src/index.ts";
import { compileKernel } from "../../src/language/compile.ts";

vi.mock("../../src/codegen/c/index.ts", { spy: true });

const folder = mkdtempSync(join(tmpdir(), "warpweft-sources-"));
afterAll(() => rmSync(folder, { recursive: true }));

function generate(step: number, { aliased = false, instructions = "portable" } = {}) {
  const add = kernel([view("f64")], (acc, x) => void (x[acc.globalIdx.x] += step), { uses: () => ({ step }) });
  const program = compileKernel(add, { blockDim: [4, 1, 1], warpSize: 4, constants: [] });
  const facts = { ...typicalFacts(program.views, false), aliased };
  vi.mocked(generateC).mockClear();
  const generated = sourceOf(new DiskCache("cpu", folder), program, facts, instructions);
  return { generated, isKept: vi.mocked(generateC).mock.calls.length === 0 };
}

test("C is generated once for each build, program, launch and instruction set", () => {
  expect([generate(0).isKept, generate(0).isKept]).toEqual([false, false]);
  vi.stubGlobal("WARPWEFT_BUILD", "one");
  const [first, second] = [generate(0), generate(0)];
  expect([first.isKept, second.isKept]).toEqual([false, true]);
  expect(first.generated.reports).not.toEqual([]);
  expect(second.generated).toEqual(first.generated);
  const others = [generate(-0), generate(1), generate(0, { aliased: true }), generate(0, { instructions: "avx2" })];
  vi.stubGlobal("WARPWEFT_BUILD", "another");
  expect([...others, generate(0)].filter(({ isKept }) => isKept)).toEqual([]);
});

test("a fingerprint tells apart all that JSON would confuse, and gives up on what it cannot see into", () => {
  const shared = {};
  const graphs = [[0], [-0], [0n], ["0"], [NaN], [Infinity], [null], [undefined], [shared, shared], [{}, {}]];
  const fields = [{ source: "f32" }, { source: "i32" }, { a: "b", c: "d" }, { a: "b1 cstring 1 d" }];
  const all = [...graphs, ...fields];
  expect(new Set(all.map(fingerprint)).size).toBe(all.length);
  expect(fingerprint([{ a: [1n] }])).toBe(fingerprint([{ a: [1n] }]));
  expect(fingerprint([new Map([[1, 2]])])).toBeUndefined();
});
