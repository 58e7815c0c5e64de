import fc from "fast-check";
import { expect, test } from "vitest";
import { createView, openDevice, struct } from "warpweft";
import { overlaps, sameElements } from "../../src/runtime/overlap.ts";
import { placesOf, smallShapes } from "../support/layouts.ts";

const device = await openDevice("debug");

test("views overlap exactly when they share a byte", () => {
  const buffer = new ArrayBuffer(2048);
  const views = smallShapes.chain((shape) =>
    fc.record({
      shape: fc.constant(shape),
      Class: fc.constantFrom(Uint8Array, Int16Array, Float64Array),
      start: fc.nat(24),
      steps: fc.array(fc.nat(17), { minLength: shape.length, maxLength: shape.length }),
    }),
  );
  const viewOf = ({ shape, Class, start, steps }) =>
    createView(new Class(buffer).subarray(start), shape, {
      pitches: steps.map((step) => step * Class.BYTES_PER_ELEMENT),
    });
  const bytesOf = ({ shape, Class: { BYTES_PER_ELEMENT: size }, ...layout }) =>
    placesOf(shape, layout).flatMap((place) => Array.from({ length: size }, (_, byte) => place * size + byte));
  const property = fc.property(views, views, (a, b) => {
    const taken = new Set(bytesOf(a));
    return overlaps(viewOf(a), viewOf(b)) === bytesOf(b).some((byte) => taken.has(byte));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("fields, columns and boxes of a large buffer are told apart", () => {
  const table = device.alloc(struct({ x: "f32", y: "u8", z: "f64" }), [100_000, 100], { rowAlignment: 512 });
  expect(overlaps(table.field("x"), table.field("y").transposed())).toBe(false);
  expect(overlaps(table.select(1, 3), table.select(1, 4))).toBe(false);
  expect(overlaps(table.subView([0, 0], [99_000, 50]), table.subView([7, 50], [99_000, 50]))).toBe(false);
  expect(overlaps(table.subView([0, 0], [99_000, 51]), table.subView([98_999, 50], [9, 50]))).toBe(true);
  expect(overlaps(table.select(0, 5), table.field("z").select(1, 99))).toBe(true);
  expect(overlaps(table, table.subView([1, 1], [0, 5]))).toBe(false);
});

test("memory is recognised under a host array and under a pointer", () => {
  const buffer = device.alloc("f32", 8);
  const [host, wrapped] = [
    createView(buffer.hostArray().subarray(4)),
    device.wrapPointer("f32", buffer.pointer + 16n, 4),
  ];
  for (const alias of [host, wrapped]) {
    expect([overlaps(alias, buffer.subView(0, 4)), overlaps(buffer.subView(0, 5), alias)]).toEqual([false, true]);
    expect([sameElements(alias, buffer.subView(4, 4)), sameElements(alias, buffer.subView(3, 4))]).toEqual([
      true,
      false,
    ]);
  }
  expect([sameElements(host, wrapped), overlaps(host, device.alloc("f32", 8))]).toEqual([true, false]);
});

test("a view's root has the view's own dimensions", () => {
  const cube = device.alloc(struct({ a: "u8", b: "i32" }), [3, 4, 5]);
  const part = cube.subView([1, 1, 2], [2, 2, 2]).field("b").transposed().select(1, 1);
  expect([part.root().shape, part.offset]).toEqual([
    [5, 3],
    [2, 1],
  ]);
  expect(sameElements(part.root(), cube.field("b").select(1, 2).transposed())).toBe(true);
});
