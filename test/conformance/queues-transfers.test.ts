import fc from "fast-check";
import { expect } from "vitest";
import { copyTask, createView, fillTask, memsetTask, openDevice, struct } from "warpweft";
import { conformance, range } from "../support/conformance.ts";
import { layoutsOf, placesOf, smallShapes } from "../support/layouts.ts";
import { refused } from "../support/outcomes.ts";

const count = (length) => Int32Array.from(range(length));
const firstDifference = (array, expected) => array.findIndex((value, index) => value !== expected(index));

conformance("copies and fills of any layout, overlapping or not, do what a loop does", async ({ queue }) => {
  const cases = smallShapes.chain((shape) =>
    fc.tuple(fc.constant(shape), layoutsOf(shape), layoutsOf(shape), layoutsOf(shape), fc.nat(3)),
  );
  const property = fc.asyncProperty(cases, async ([shape, to, from, filled, type]) => {
    const array = [Uint8Array, Int16Array, Float32Array, Float64Array][type].from(range(1200, (i) => i % 251));
    const viewOf = ({ start, steps }) =>
      createView(array.subarray(start), shape, { pitches: steps.map((step) => step * array.BYTES_PER_ELEMENT) });
    const expected = array.slice();
    const sources = placesOf(shape, from);
    for (const [n, place] of placesOf(shape, to).entries()) expected[place] = array[sources[n]];
    const afterCopy = expected.slice();
    for (const place of placesOf(shape, filled)) expected[place] = 253;
    queue.copy(viewOf(to), viewOf(from));
    const copied = queue.read(createView(array));
    queue.fill(viewOf(filled), 253);
    await queue.wait();
    expect(firstDifference(await copied, (i) => afterCopy[i])).toBe(-1);
    expect(firstDifference(array, (i) => expected[i])).toBe(-1);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

conformance("large copies and fills are right where threads share them out", async ({ device, queue }) => {
  const [rows, columns] = [701, 997];
  const source = device.from(count(rows * columns), [rows, columns]);
  const padded = device.alloc("i32", [rows, columns], { rowAlignment: 512 });
  queue.copy(padded, source);
  const turned = (i) => (i % rows) * columns + Math.floor(i / rows);
  expect(firstDifference(await queue.read(padded.transposed()), turned)).toBe(-1);

  const flat = source.reshape(rows * columns);
  queue.copy(flat.subView(3, flat.size - 3), flat.subView(0, flat.size - 3));
  expect(firstDifference(await queue.read(flat), (i) => (i < 3 ? i : i - 3))).toBe(-1);

  const triples = device.alloc(struct({ a: "u8", b: "u8", c: "u8" }), [3, 300_001]);
  queue.fill(triples, { a: 1, b: 2, c: 3 }, [3, 300_000]);
  queue.memset(triples.select(0, 1), 9);
  const inRow = (value) => (i) => (Math.floor(i / 300_001) === 1 ? 9 : i % 300_001 === 300_000 ? 0 : value);
  expect(firstDifference(await queue.read(triples.field("a")), inRow(1))).toBe(-1);
  expect(firstDifference(await queue.read(triples.field("c")), inRow(3))).toBe(-1);
});

conformance("a long transposition keeps its other dimensions", async ({ device, queue }) => {
  for (const length of [128, 131]) {
    const turned = await queue.read(device.from(count(length * 60), [length, 3, 20]).transposed());
    const from = (i) => (i % length) * 60 + (Math.floor(i / length) % 3) * 20 + Math.floor(i / length / 3);
    expect(firstDifference(turned, from)).toBe(-1);
  }
});

conformance("all eight dimensions are walked", async ({ device, read }) => {
  const bits = device.from(count(256), [2, 2, 2, 2, 2, 2, 2, 2]).transposed();
  const reversed = (i) => Number.parseInt([...i.toString(2).padStart(8, "0")].reverse().join(""), 2);
  expect(await read(bits)).toEqual(range(256, reversed));
});

conformance("a square transposes onto itself", async ({ device, queue, read }) => {
  const square = device.from(count(9), [3, 3]);
  queue.copy(square, square.transposed());
  queue.copy(square, square);
  expect(await read(square)).toEqual([0, 3, 6, 1, 4, 7, 2, 5, 8]);
});

conformance("bare arrays have the other side's shape", async ({ device, queue, read }) => {
  const table = device.alloc("i32", [2, 3]);
  queue.copy(table, [1, 2, 3, 4, 5, 6], [2, 2]);
  const back = new Int32Array(6).fill(-1);
  queue.copy(back, table, [2, 1]);
  queue.copy(table.select(0, 1), Int32Array.of(8, 9), 2);
  expect([await read(table), [...back]]).toEqual([
    [1, 2, 0, 8, 9, 0],
    [1, -1, -1, 4, -1, -1],
  ]);
  queue.copy(back, count(6));
  await queue.wait();
  expect(back).toEqual(count(6));
});

conformance("values convert as they do in a typed array", async ({ device, queue, read }) => {
  const values = [300.7, -1.5, 2.5, Number.NaN];
  for (const Class of [Uint8Array, Uint8ClampedArray, Int16Array, Uint32Array, Float32Array]) {
    const buffer = device.from(new Class(4));
    queue.copy(buffer, values);
    expect(await queue.read(buffer)).toEqual(Class.from(values));
    queue.fill(buffer, values[0]);
    expect(await queue.read(buffer)).toEqual(new Class(4).fill(values[0]));
  }
  const zeros = device.alloc("f64", 20);
  queue.fill(zeros, -0);
  expect(await read(zeros)).toEqual(range(20, () => -0));
});

conformance("a copy crosses devices, on the queue of either or of neither", async ({ device, queue, read }) => {
  const [other, third] = [await openDevice("debug"), await openDevice(device.backend)];
  const [here, there] = [device.from(count(6), [2, 3]), other.alloc("i32", [3, 2], { rowAlignment: 32 })];
  queue.copy(there, here.transposed());
  queue.fill(there.select(0, 0), 7);
  const next = third.createQueue();
  next.waitFor(queue.record());
  next.copy(here.reshape([3, 2]), there);
  await next.wait();
  expect(await read(here)).toEqual([7, 7, 1, 4, 2, 5]);
  await Promise.all([other.close(), third.close()]);
  refused("device-closed", () => queue.copy(here.transposed(), there));
});

conformance("a task is checked once, and reads its memory anew in each run", async ({ device, queue, read }) => {
  const [buffer, array] = [device.alloc("i32", 3), count(3)];
  const tasks = [copyTask(buffer, array), fillTask(buffer, 5, 2), memsetTask(buffer, 255, 1)];
  for (const last of [7, 8]) {
    array[2] = last;
    for (const task of tasks) queue.enqueue(task);
    expect(await read(buffer)).toEqual([-1, 5, last]);
  }
  refused("read-only", () => fillTask(buffer.asReadonly(), 1));
  buffer.dispose();
  for (const task of tasks) refused("disposed", () => queue.enqueue(task));
});

conformance("a wrong transfer is refused at the call, and writes nothing", async ({ device, queue, read }) => {
  const table = device.from(count(4), [2, 2]);
  refused("shape-mismatch", () => queue.copy(table, device.alloc("i32", 4)));
  refused("shape-mismatch", () => queue.copy(table, count(5)));
  refused("shape-mismatch", () => queue.copy(count(3), table));
  refused("shape-mismatch", () => queue.copy(table, [1, 2], [1, 2]));
  refused("type-mismatch", () => queue.copy(table, new Uint32Array(4)));
  refused("out-of-range", () => queue.copy(table, device.alloc("i32", [1, 5]), [2, 2]));
  refused("out-of-range", () => queue.copy(table, table, 2));
  refused("bad-value", () => queue.copy(table, [9, 9, 9, "9"]));
  refused("not-a-view", () => queue.copy([0, 0, 0, 0], table));
  refused("read-only", () => queue.copy(table.asReadonly().transposed(), table));
  refused("read-only", () => queue.memset(table.asReadonly().reshape(4), 0));
  refused("bad-value", () => queue.fill(table, 1n));
  refused("bad-value", () => queue.fill(table));
  refused("bad-value", () => queue.fill(device.alloc(struct({ x: "f32", y: "f32" }), 1), { x: 1 }));
  for (const byte of [256, -1, 0.5, "0"]) refused("bad-value", () => queue.memset(table, byte));
  refused("not-a-task", () => queue.enqueue(Promise.resolve()));
  refused("not-an-event", () => queue.waitFor({ done: true }));
  expect(await read(table)).toEqual([0, 1, 2, 3]);
});
