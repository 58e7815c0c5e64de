// Structs that each turn finds by an index of its own. A processor moves several of their fields at once.
import { expect } from "vitest";
import { array, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const COUNT = 77;
const ORDER = Int32Array.from(range(COUNT, (i) => (COUNT - 1 + 31 * i) % COUNT));
const Point = array("f32", 3);
const Item = struct({ a: "f32", b: "i32", c: "u32", d: "f32", e: "f32" });
const itemOf = (n) => ({ a: n / 2, b: -1 - n, c: 2 ** 31 + n, d: n + 0.25, e: 3 * n });

for (const type of ["f32", "f64"]) {
  conformance(`fields are gathered and scattered in some turns, beside ${type}`, async ({ device, queue, needs }) => {
    needs(type === "f32" || device.features.has("f64"), "f64");
    const move = kernel(
      [view(Item), readonlyView(Item), readonlyView(Point), readonlyView("i32"), readonlyView(type)],
      (acc, out, items, points, order, scale) => {
        const i = acc.globalIdx.x;
        // A warp operation keeps the lanes in vectors.
        if (!acc.warp.any(i < order.length) || i >= order.length || i % 5 === 3) return;
        const at = order[i];
        const { a, b, c, d, e } = items[at];
        const [x, y, z] = points[at];
        let factor = scale[0];
        for (let k = 1; k < scale.length; k++) factor *= scale[k];
        out[order[order.length - 1 - i]] = { a: e + x, b, c, d: (d + y) * factor, e: a + z };
      },
    );
    const [out, items, points] = [Item, Item, Point].map((element) => device.alloc(element, COUNT));
    queue.copy(items, range(COUNT, itemOf));
    queue.copy(
      points,
      range(COUNT, (n) => [n, 2 * n, 4 * n]),
    );
    const scale = device.from((type === "f32" ? Float32Array : Float64Array).of(0.5, 4));
    queue.launch(move, { blocks: 2, threads: 64 }, out, items, points, device.from(ORDER), scale);
    const expected = range(COUNT, () => ({ a: 0, b: 0, c: 0, d: 0, e: 0 }));
    for (const [i, n] of ORDER.entries()) {
      if (i % 5 !== 3) expected[ORDER.at(-1 - i)] = { ...itemOf(n), a: 4 * n, d: 6 * n + 0.5, e: 4.5 * n };
    }
    expect([...(await queue.read(out))]).toEqual(expected);
  });
}

conformance("turns that meet add to all four fields of a struct", async ({ device, queue, needs }) => {
  needs(device.features.has("ieee"), "ieee");
  const Cell = struct({ x: "f32", y: "f32", z: "f32", mass: "f32" });
  const deposit = kernel([view(Cell), readonlyView("i32")], (acc, cells, order) => {
    for (const i of acc.elements(order.length)) {
      if (i % 5 === 3) continue;
      // This is work enough for vectors.
      const root = Math.sqrt(Math.sqrt(Math.sqrt(Math.fround((i % 2) * 256))));
      const [x, y, z] = [Math.fround(i), Math.round(Math.exp(root)), root - 3];
      const cell = cells[order[i] % 7];
      cell.x += x;
      cell.y += y;
      cell.z += z;
      cell.mass += root;
    }
  });
  const cells = device.alloc(Cell, 7);
  queue.launch(deposit, { elements: COUNT }, cells, device.from(ORDER));
  const expected = range(7, () => ({ x: 0, y: 0, z: 0, mass: 0 }));
  for (const [i, n] of ORDER.entries()) {
    const { x, y, z, mass } = expected[n % 7];
    if (i % 5 !== 3)
      expected[n % 7] = { x: x + i, y: y + (i % 2 ? 7 : 1), z: z - (i % 2 ? 1 : 3), mass: mass + 2 * (i % 2) };
  }
  expect([...(await queue.read(cells))]).toEqual(expected);
});
