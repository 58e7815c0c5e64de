import { expect } from "vitest";
import { array, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";
import { medianFilter, scatterToGrid, stepParticles, trace } from "../support/ordinary-programs.ts";

const PLAIN = {
  elements: (shape) => (shape.length ? range(shape[0]).flatMap((y) => range(shape[1], (x) => [y, x])) : range(shape)),
};

const numbersIn = (value) => (typeof value === "object" ? Object.values(value).flatMap(numbersIn) : [value]);

function expectClose(actual, expected) {
  expect(numbersIn(actual)).toEqual(numbersIn(expected).map((value) => expect.closeTo(value, 3)));
}

function filled({ device, queue }, type, items) {
  const buffer = device.alloc(type, items.length);
  queue.copy(buffer, items);
  return buffer;
}

const Vector = array("f32", 3);
const Particle = struct({ position: Vector, velocity: Vector, wall: "i32" });
const particles = () =>
  range(21, (i) => ({ position: [1 + i / 4, 9.5 - i / 8, 5], velocity: [(i % 5) - 2, i % 4, i / 4], wall: i % 3 }));

conformance("a ray tracer with classes and a stack of boxes", async (context) => {
  const Sphere = struct({ centre: Vector, radius: "f32", material: "i32" });
  const Box = struct({ low: Vector, high: Vector, left: "i32", sphere: "i32" });
  const spheres = [-1.5, 0, 1.5].map((x, n) => ({ centre: [x, n / 4, n & 1], radius: 0.875, material: n }));
  const box = (first, last, left, sphere) => ({
    low: [spheres[first].centre[0] - 1, -1, -1],
    high: [spheres[last].centre[0] + 1, 2, 2],
    left,
    sphere,
  });
  const nodes = [box(0, 2, 1, -1), box(0, 0, 0, 0), box(1, 2, 3, -1), box(1, 1, 0, 1), box(2, 2, 0, 2)];
  const expected = range(6, () => range(8, () => []));
  trace(PLAIN, expected, nodes, spheres);
  expect(new Set(expected.flat().map(([light]) => light)).size).toBeGreaterThan(6);

  const image = context.device.alloc("f32", [6, 8, 3]);
  const run = kernel([view("f32", 3), readonlyView(Box), readonlyView(Sphere)], trace);
  context.queue.launch(run, { elements: [6, 8] }, image, filled(context, Box, nodes), filled(context, Sphere, spheres));
  expectClose(await context.read(image), expected);
});

conformance("a step of particles with gl-matrix, an enum and defaults", async (context) => {
  const [expected, actual] = [particles(), filled(context, Particle, particles())];
  const attractors = [
    [1, 2, 3],
    [8, 8, 4],
  ];
  stepParticles(PLAIN, expected, attractors, 1.5);
  const run = kernel([view(Particle), readonlyView("f32", 2), "f32"], stepParticles);
  context.queue.launch(
    run,
    { elements: 21 },
    actual,
    context.device.from(Float32Array.from(attractors.flat()), [2, 3]),
    1.5,
  );
  expectClose(await context.read(actual), expected);
});

conformance("a transfer from particles to a grid of structs", async (context) => {
  const Cell = struct({ mass: "f32", momentum: array("f32", 2) });
  const expected = range(12, () => range(8, () => ({ mass: 0, momentum: [0, 0] })));
  scatterToGrid(PLAIN, expected, particles());
  const grid = context.device.alloc(Cell, [12, 8]);
  const run = kernel([view(Cell, 2), readonlyView(Particle)], scatterToGrid);
  context.queue.launch(run, { elements: 21 }, grid, filled(context, Particle, particles()));
  expectClose(await context.read(grid), expected);
});

conformance("a median filter that sorts its window", async ({ device, queue, read }) => {
  const signal = Float32Array.from(range(40, (i) => (i * i * 7) % 23));
  const [expected, out] = [[], device.alloc("f32", 40)];
  medianFilter(PLAIN, expected, signal);
  queue.launch(kernel([view("f32"), readonlyView("f32")], medianFilter), { elements: 40 }, out, signal);
  expect(await read(out)).toEqual(expected);
});

conformance("rows that are longer than a stack may be copied, counted and spread", async ({ device, queue, read }) => {
  const body = (acc, out, x) => {
    for (const i of acc.elements(out.length)) {
      const sorted = [...x[i]].sort((a, b) => a - b);
      out[i][0] = sorted[sorted.length >> 1];
      out[i][1] = x[i].filter((v, k) => v > 3 && k !== i).length;
      out[i][2] = Math.max(...x[i].map((v) => 50 - v));
      out[i][3] = [1, x[i][0], x[i][1]].filter((v) => v > 0).length;
    }
  };
  const summarise = kernel([view("i32", 2), readonlyView("i32", 2)], body);
  for (const n of [20, 150]) {
    const rows = range(3, (i) => range(n, (k) => ((k + i) * 37) % 101));
    const expected = range(3, () => []);
    body(PLAIN, expected, rows);
    const out = device.alloc("i32", [3, 4]);
    queue.launch(summarise, { elements: 3 }, out, device.from(Int32Array.from(rows.flat()), [3, n]));
    expect([...(await read(out))]).toEqual(expected.flat());
  }
});

conformance("a long copy of a row may be cut and spliced", async ({ device, queue, read }) => {
  const body = (acc, out, x) => {
    for (const i of acc.elements(out.length)) {
      const [kept, rest] = [[...x[i]], Array.from(x[i])];
      kept.length = 3 + i;
      rest.splice(1, 2);
      out[i][0] = kept.reduce((sum, v) => sum + v, kept.length);
      out[i][1] = rest[1] + rest.length;
    }
  };
  const rows = range(3, (i) => range(100, (k) => ((k + i) * 37) % 101));
  const expected = range(3, () => []);
  body(PLAIN, expected, rows);
  const [out, x] = [device.alloc("i32", [3, 2]), device.from(Int32Array.from(rows.flat()), [3, 100])];
  queue.launch(kernel([view("i32", 2), readonlyView("i32", 2)], body, { stack: 128 }), { elements: 3 }, out, x);
  expect([...(await read(out))]).toEqual(expected.flat());
});
