// What needs no adapter. test/webgpu and the conformance suite run the code.
import { expect, test } from "vitest";
import { DeviceError, emit, kernel, readonlyView, view } from "warpweft";

test("emit gives a whole module, with only the functions that it calls", async () => {
  const wave = kernel(["f32", readonlyView("f32"), view("f32")], (acc, scale, angles, heights) => {
    for (const i of acc.elements(heights.length)) heights[i] = scale * Math.exp(angles[i]);
  });
  const source = await emit(wave, "wgsl", { threads: [4, 16] });
  expect(source).toContain("@compute @workgroup_size(64)");
  expect(source).toMatch(/var<storage, read> angles_: array<u32>;\n.*var<storage, read_write> heights_/);
  const defined = source.match(/(?<=^fn )ww_\w+/gm);
  const called = source.match(/(?<!fn )\bww_\w+(?=\()/g);
  expect(new Set(called)).toEqual(new Set(defined));
  expect(defined).toContain("ww_exp_f32");
});

test("emit refuses what WGSL lacks", async () => {
  const third = kernel([view("i32")], (_, x) => void (x[0] = Math.round(x[0] * 0.3)));
  await expect(emit(third, "wgsl")).rejects.toMatchObject({
    constructor: DeviceError,
    message: expect.stringMatching(/"f64", which WGSL lacks[\s\S]*float: "f32"/),
  });
});
