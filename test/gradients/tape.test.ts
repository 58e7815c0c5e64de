import { describe, expect, test, vi } from "vitest";
import {
  array,
  checkGradients,
  createTape,
  createView,
  kernel,
  launchTask,
  map,
  matmul,
  openDevice,
  readonlyView,
  reduceInto,
  scan,
  sort,
  stencil,
  stopGradient,
  struct,
  transform,
  view,
  withDerivative,
} from "warpweft";
import { TaskQueue } from "../../src/runtime/queue.ts";
import { expectNear, wavy } from "../support/differences.ts";

const device = await openDevice("debug");
const queue = device.createQueue();
const ONE = { blocks: 1, threads: 1 };
const add = (a, b) => a + b;

let phase = 0;
const doubles = (...shape) =>
  device.from(
    Float64Array.from(
      wavy(
        shape.reduce((a, b) => a * b, 1),
        phase++,
      ),
    ),
    shape,
  );
const zeros = (...shape) => device.alloc("f64", shape);

const weigh = kernel([view("f64"), readonlyView("f64")], (_, loss, x) => {
  let sum = 0;
  for (let n = 0; n < x.length; n++) sum += Math.sin(x[n] + n);
  loss[0] = sum;
});

/** A loss in which each element of a dense view has a part of its own. */
function lossOf(on, values) {
  const loss = zeros(1);
  on.launch(weigh, ONE, loss, values.reshape([values.size]));
  return loss;
}

const refusal = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });
const pair = (body, options?) => kernel([view("f64"), readonlyView("f64")], body, options);
const square = pair((acc, y, x) => {
  for (const i of acc.elements(y.length)) y[i] = x[i] * x[i];
});

/** `work(queue, ...inputs)` gives a dense view. */
const agrees = (shapes, work) => {
  const inputs = shapes.map((shape) => doubles(...shape));
  return checkGradients(queue, (on) => lossOf(on, work(on, ...inputs)), inputs, { elements: 8 });
};

const into =
  (shape, call) =>
  (on, ...inputs) => {
    const out = zeros(...shape);
    call(on, out, ...inputs);
    return out;
  };

describe("gradients agree with finite differences", () => {
  test.each(
    Object.entries({
      "a copy onto itself, shifted": [[[6]], (on, x) => (on.copy(x.subView([1], [5]), x.subView([0], [5])), x)],
      "a fill of a part": [[[2, 3]], (on, x) => (on.fill(x.select(1, 1), 2), x)],
      "a copy of a transpose": [[[2, 3]], into([3, 2], (on, out, x) => on.copy(out, x.transposed()))],
      "a copy of a broadcast": [[[3]], into([2, 3], (on, out, x) => on.copy(out, x.broadcast([2, 3])))],
      "transform in place": [[[5], [5]], (on, x, y) => (transform(on, x, (a, b) => a * a * b, x, y), x)],
      "transform of a broadcast": [
        [[2, 3], [3]],
        into([2, 3], (on, out, x, row) => transform(on, out, (a, b) => a * b, x, row.broadcast([2, 3]))),
      ],
      "a stencil with a mirror": [
        [[3, 4]],
        into([3, 4], (on, out, x) =>
          transform(
            on,
            out,
            stencil((u) => u.at(-1, 0) * u.at(0, 1), { border: "mirror" }),
            x,
          ),
        ),
      ],
      "a sum along an axis": [
        [[2, 3]],
        into([3], (on, out, x) =>
          reduceInto(
            on,
            out,
            map((v) => v * v, x),
            add,
            1,
            { axis: 0 },
          ),
        ),
      ],
      "a fold that picks": [
        [[5]],
        into([1], (on, out, x) => reduceInto(on, out, x, (most, v) => (v * v > most ? v * v : most), 0)),
      ],
      "a fold": [[[5]], into([1], (on, out, x) => reduceInto(on, out, x, (sum, v) => sum + Math.exp(v), 0))],
      "a product": [
        [[20]],
        into([1], (on, out, x) =>
          reduceInto(
            on,
            out,
            map((v) => 1 + v / 4, x),
            (a, b) => a * b,
            2,
          ),
        ),
      ],
      "maxima of rows": [[[2, 3]], into([2], (on, out, x) => reduceInto(on, out, x, Math.max, -Infinity, { axis: 1 }))],
      "an operator that does not commute": [
        [[18, 2]],
        into([2], (on, out, x) => {
          const Line = struct({ a: "f64", b: "f64" });
          const compose = (p, q) => ({ a: p.a * q.a, b: p.b * q.a + q.b });
          const lines = map((line) => ({ a: 1 + line.a / 4, b: line.b }), x.as(Line));
          reduceInto(on, out.as(Line), lines, compose, { a: 1, b: 0 });
        }),
      ],
      "a scan in place": [[[6]], (on, x) => (scan(on, x, x, add, 0), x)],
      "an exclusive scan of a source": [
        [[2, 3]],
        into([2, 3], (on, out, x) => scan(on, out, map(Math.sin, x), add, 1, { exclusive: true })),
      ],
      "a batch times one matrix": [
        [
          [2, 2, 3],
          [3, 2],
        ],
        into([2, 2, 2], matmul),
      ],
      "a matrix times its transpose, added": [
        [
          [2, 3],
          [2, 2],
        ],
        (on, a, sum) => (matmul(on, sum, a, a.transposed(), { accumulate: true }), sum),
      ],
      "a source times a vector": [[[2, 3], [3]], into([2], (on, out, a, b) => matmul(on, out, map(Math.tanh, a), b))],
      "a vector times a vector": [[[3], [3]], into([1], matmul)],
      "one buffer for both arguments": [[[5]], (on, x) => (on.enqueue(launchTask(square, { elements: 5 }, x, x)), x)],
      "arguments that overlap in part": [
        [[6]],
        (on, x) => (on.launch(square, { elements: 5 }, x.subView([1], [5]), x.subView([0], [5])), x),
      ],
      "rows that follow from each other": [
        [[3, 2]],
        (on, x) => {
          for (const t of [1, 2]) on.launch(square, { elements: 2 }, x.select(0, t), x.select(0, t - 1));
          return x;
        },
      ],
      "a scatter in which the last store wins": [
        [[6]],
        into([3], (on, out, x) =>
          on.launch(
            pair((acc, y, v) => {
              for (const i of acc.elements(v.length)) y[i % 3] = v[i] * v[i];
            }),
            { elements: 6 },
            out,
            x,
          ),
        ),
      ],
      "a maximum that turns share": [
        [[6]],
        into([1], (on, out, x) =>
          on.launch(
            pair((acc, y, v) => {
              for (const i of acc.elements(v.length)) y[0] = Math.max(y[0], v[i]);
            }),
            { elements: 6 },
            out,
            x,
          ),
        ),
      ],
      "neighbours under exact math": [
        [[6]],
        into([6], (on, out, x) =>
          on.launch(
            pair(
              (acc, y, v) => {
                for (const i of acc.elements(6)) y[i] = v[i] * v[(i * 2) % 3];
              },
              { math: "exact" },
            ),
            { elements: 6 },
            out,
            x,
          ),
        ),
      ],
      "a stencil on flat memory": [
        [[20]],
        into([20], (on, out, x) => {
          const flat = pair((acc, y, u) => {
            const w = u.length >> 2;
            for (const [r, c] of acc.elements([1, 1], [3, w - 1])) {
              y[r * w + c] =
                u[r * w + c - 1] * u[(r - 1) * w + c] + u[r * w + c + 1] * u[(r + 1) * w + c] - u[r * w + c];
            }
          });
          on.launch(flat, { elements: [2, 3] }, out, x);
        }),
      ],
      "an offset that only the launch knows": [
        [[9]],
        into([6], (on, out, x) =>
          on.launch(
            pair((acc, y, u) => {
              for (const i of acc.elements(y.length)) y[i] = u[i] * u[i + u.length - y.length];
            }),
            { elements: 6 },
            out,
            x,
          ),
        ),
      ],
      "array fields": [
        [[3, 2]],
        (on, x) => {
          const Pair = struct({ at: array("f64", 2) });
          const turn = kernel([view(Pair)], (acc, p) => {
            for (const i of acc.elements(p.length)) p[i].at[i % 2] *= p[i].at[0];
          });
          on.launch(turn, { elements: 3 }, x.as(Pair).reshape([3]));
          return x;
        },
      ],
      "choices of the nearest, with a sum that they decide": [
        [[8]],
        into([4], (on, out, x) => {
          const nearest = pair((acc, y, p) => {
            for (const i of acc.elements(y.length)) {
              let [best, other, record, sum] = [Infinity, p[i], p[0], 0];
              for (let j = 4; j < p.length; j++) {
                const distance = (p[j] - p[i]) ** 2;
                if (distance < best) [best, other] = [distance, p[j] * p[j - 1]];
              }
              for (let j = 1; j < p.length; j++) if (p[j] > record) [record, sum] = [p[j], sum + p[j - 1] * p[i]];
              y[i] = best + other * record + sum;
            }
          });
          on.launch(nearest, { elements: 4 }, out, x);
        }),
      ],
      "a thread's own element, read again past a barrier": [
        [[4], [4]],
        (on, y, x) => {
          const twice = pair((acc, y, x) => {
            const [i, tile] = [acc.globalIdx.x, acc.shared("f64", 2)];
            for (let k = 0; k < x.length; k++) tile[acc.threadIdx.x] += y[i] * x[k];
            acc.syncBlock();
            y[i] = Math.sin(y[i]) * tile[1 - acc.threadIdx.x];
          });
          on.launch(twice, { blocks: 2, threads: 2 }, y, x);
          return y;
        },
      ],
      "a sum of a stencil, run again from a checkpoint": [
        [[5]],
        (on, x) => {
          const [total, products] = [zeros(1), stencil((u) => u.at(-1) * u.at(1), { border: "wrap" })];
          on.checkpoint?.();
          reduceInto(on, total, map(products, x), add, 1);
          transform(on, x, (v, sum) => v * sum * sum, x, total.broadcast([5]));
          return x;
        },
      ],
      "a log-sum-exp": [
        [[7]],
        into([1], (on, out, x) => {
          const logSumExp = pair((_, y, scores) => {
            let [most, least, sum] = [scores[0], 0.5, 0];
            for (const score of scores) [most, least] = [Math.max(most, score), Math.min(Math.abs(score), least)];
            for (const score of scores) sum += Math.exp(score - most);
            y[0] = least + 2 * most + Math.log(sum);
          });
          on.launch(logSumExp, ONE, out, x);
        }),
      ],
      "a tiled product": [
        [[16]],
        into([16], (on, out, x) => {
          const tiled = pair((acc, y, a) => {
            const [tx, ty] = [acc.threadIdx.x, acc.threadIdx.y];
            const [row, column] = [2 * acc.blockIdx.y + ty, 2 * acc.blockIdx.x + tx];
            const [left, right] = [acc.shared("f64", [2, 2]), acc.shared("f64", [2, 2])];
            let sum = 0;
            for (let first = 0; first < 4; first += 2) {
              left[ty][tx] = a[4 * row + first + tx];
              right[ty][tx] = a[4 * (first + ty) + column];
              acc.syncBlock();
              for (let k = 0; k < 2; k++) sum += left[ty][k] * right[k][tx];
              acc.syncBlock();
            }
            y[4 * row + column] = sum;
          });
          on.launch(tiled, { blocks: [2, 2], threads: [2, 2] }, out, x);
        }),
      ],
    }),
  )("for %s", (_, [shapes, work]) => agrees(shapes, work));
});

describe("a tape", () => {
  test("gives zeros for what the loss does not use, f32 for half floats, and can be asked again", async () => {
    const [half, unused, loss] = [device.alloc("f16", 2), doubles(2), device.alloc("f32", 1)];
    queue.copy(half, [1, 3]);
    using tape = createTape(queue);
    reduceInto(
      tape,
      loss,
      map((v) => 1e-9 * v * v, half),
      add,
      0,
    );
    tape.fill(half, 0);
    for (const _ of [1, 2]) {
      const [byHalf, byUnused] = tape.gradients(loss, [half, unused]);
      expect([byHalf.type, ...(await queue.read(byUnused))]).toEqual(["f32", 0, 0]);
      expectNear(
        (await queue.read(byHalf)).map((v) => v * 1e9),
        [2, 6],
      );
    }
  });

  test("passes over a NaN that the operator skips, and refuses one that makes it start anew", async () => {
    const gradientOf = async (op) => {
      const [x, loss] = [device.from(Float64Array.of(7, Number.NaN, 2, 3)), zeros(1)];
      using tape = createTape(queue);
      reduceInto(tape, loss, x, op, 0);
      return [...(await queue.read(tape.gradients(loss, [x])[0]))];
    };
    expect(await gradientOf((most, v) => (v > most ? v : most))).toEqual([1, 0, 0, 0]);
    await expect(gradientOf((most, v) => (most > v ? most : v))).rejects.toThrow(/An element is NaN/);
  });

  test("keeps the values that host arrays and captured numbers had", async () => {
    const [w, batch, loss] = [Float64Array.of(2), new Float64Array(1), zeros(1)];
    let scale = 0;
    const term = (sum, a, b) => sum + scale * a * b;
    using tape = createTape(queue);
    for (scale = 1; scale < 4; scale++) {
      batch[0] = 10 ** scale;
      transform(tape, loss, term, loss, w, batch);
    }
    expect([...(await queue.read(tape.gradients(loss, [w])[0]))]).toEqual([3210]);
  });

  test("with checkpoints takes the memory of a tenth of its steps", async () => {
    const { driver } = TaskQueue.contextOf(queue);
    const step = pair((acc, y, x) => {
      for (const i of acc.elements(y.length)) y[i] = x[i] + 1e-3 * Math.sin(x[i]);
    });
    const simulate = async (every: number) => {
      let [u, next] = [device.from(Float64Array.of(0.5, 1, 2)), zeros(3)];
      const [start, allocate] = [u, vi.spyOn(driver, "allocate")];
      using tape = createTape(queue);
      for (let t = 1; t <= 1000; t++, [u, next] = [next, u]) {
        tape.launch(step, { blocks: 1, threads: 3 }, next, u);
        if (t % every === 0) tape.checkpoint();
      }
      const gradient = await queue.read(tape.gradients(lossOf(tape, u), [start])[0]);
      const buffers = allocate.mock.calls.length;
      allocate.mockRestore();
      return { gradient, buffers };
    };
    const [kept, cut] = [await simulate(Infinity), await simulate(32)];
    expect(cut.gradient).toEqual(kept.gradient);
    expect(kept.buffers).toBeGreaterThan(1000);
    expect(cut.buffers).toBeLessThanOrEqual(110);
  });

  test("uses the memory of a gradient again once that is disposed of, and only then", async () => {
    const [x, loss] = [device.from(new Float64Array(2 ** 13).fill(3)), zeros(1)];
    const gradientAt = (at: number) => {
      using tape = createTape(queue);
      tape.launch(square, ONE, loss, x.subView([at], [1]));
      return tape.gradients(loss, [x])[0];
    };
    const [kept, dropped] = [gradientAt(0), gradientAt(1)];
    await queue.wait();
    dropped.dispose();
    const allocate = vi.spyOn(TaskQueue.contextOf(queue).driver, "allocate");
    const later = gradientAt(2);
    const sizes = allocate.mock.calls.map(([bytes]) => bytes);
    allocate.mockRestore();
    expect(sizes).not.toContain(2 ** 16);
    expect([...(await queue.read(kept.subView([0], [3])))]).toEqual([6, 0, 0]);
    expect([...(await queue.read(later.subView([0], [3])))]).toEqual([0, 0, 6]);
  });

  test("spoils the gradients of a loss that a failure has spoiled", async () => {
    const [x, y] = [doubles(2), zeros(3)];
    using tape = createTape(queue);
    tape.launch(square, { elements: 3 }, y, x);
    await expect(queue.read(tape.gradients(lossOf(tape, y), [x])[0])).rejects.toMatchObject({
      code: "index-out-of-bounds",
    });
    await queue.wait().catch(() => {});
  });

  test("lets be what the loss does not depend on", async () => {
    const [x, y, other] = [device.from(Float64Array.of(3)), zeros(1), zeros(1)];
    using tape = createTape(queue);
    queue.fill(y, 1);
    tape.copy(other, x);
    sort(tape, other);
    tape.enqueue(() => {});
    tape.launch(square, ONE, y, x);
    queue.fill(other, 0);
    expect([...(await queue.read(tape.gradients(y, [x])[0]))]).toEqual([6]);
  });
});

describe("a tape refuses", () => {
  const atomically = (body) => (tape, x, y) => tape.launch(pair(body), { blocks: 1, threads: 3 }, y, x);
  test.each([
    ["a sort", (tape, x, y) => (tape.copy(y, x), sort(tape, y)), "no-gradient", /what sort wrote/],
    ["a scan of products", (tape, x, y) => scan(tape, y, x, (a, b) => a * b, 1), "no-gradient", /what scan wrote/],
    [
      "an atomic maximum, at its line",
      atomically((acc, y, x) => acc.atomicMax(y, 0, x[acc.threadIdx.x])),
      "no-gradient",
      /only atomicAdd[\s\S]*atomicMax\(y/,
    ],
    [
      "a place that an atomic deals out",
      atomically((acc, y, x) => {
        y[acc.atomicAdd(acc.shared("i32", 1), 0, 1)] = x[acc.threadIdx.x];
      }),
      "no-gradient",
      /order of the threads/,
    ],
    [
      "a store to what another thread has read in a loop",
      (tape, x, y) =>
        tape.launch(
          pair((acc, y, x) => {
            let sum = 0;
            for (let k = 0; k < y.length; k++) sum += y[k] * x[k];
            acc.syncBlock();
            y[acc.threadIdx.x] = sum;
            y[acc.threadIdx.x] *= x[0];
          }),
          { blocks: 1, threads: 3 },
          y,
          x,
        ),
      "no-gradient",
      /other threads may see it/,
    ],
    [
      "floats that pass as integers",
      (tape, x, y) => tape.copy(y.as("u32"), x.as("u32")),
      "no-gradient",
      /as another type/,
    ],
    [
      "a value that another queue overwrote",
      (tape, x, y) => (tape.launch(square, ONE, y, x), queue.fill(x, 0)),
      "changed-outside-tape",
      /needs what it read/,
    ],
    [
      "a step that went to another queue",
      (tape, x, y) => (tape.copy(y, x), queue.launch(square, ONE, y, y)),
      "changed-outside-tape",
      /did not go through the tape/,
    ],
    [
      "a first step that did",
      (_, x, y) => queue.launch(square, ONE, y, x),
      "changed-outside-tape",
      /did not go through the tape/,
    ],
    [
      "a buffer that is gone",
      (tape, x, y) => (tape.launch(square, ONE, y, x), x.dispose()),
      "disposed",
      /after tape.gradients/,
    ],
    [
      "a host array that JavaScript changed on the way",
      async (tape, x, y) => {
        const between = new Float64Array(3);
        tape.copy(between, x);
        await tape.wait();
        between[0] *= 2;
        tape.copy(y, between);
      },
      "changed-outside-tape",
      /from JavaScript/,
    ],
    [
      "a way through a host function",
      (tape, x, y) => {
        const [there, back] = [new Float64Array(3), new Float64Array(3)];
        tape.copy(there, x);
        tape.enqueue(() => back.set(there));
        tape.copy(y, createView(back));
      },
      "changed-outside-tape",
      /host function/,
    ],
  ])("%s", async (_, work, code, message) => {
    const [x, y] = [doubles(3), zeros(3)];
    using tape = createTape(queue);
    await work(tape, x, y);
    expect(() => tape.gradients(lossOf(tape, y), [x])).toThrow(refusal(code, message));
  });

  test("no sort whose input has passed stopGradient", async () => {
    const [x, y] = [doubles(3), zeros(3)];
    using tape = createTape(queue);
    transform(tape, y, stopGradient, x);
    sort(tape, y);
    expect([...(await queue.read(tape.gradients(lossOf(tape, y), [x])[0]))]).toEqual([0, 0, 0]);
  });

  test("bad arguments, and work once it is disposed", () => {
    const tape = createTape(queue);
    expect(() => tape.gradients(zeros(2), [])).toThrow(refusal("shape-mismatch", /must be one float/));
    expect(() => tape.gradients(zeros(1), zeros(1))).toThrow(refusal("not-a-view", /array of views/));
    expect(() => createTape(tape)).toThrow(refusal("not-a-queue", /do not nest/));
    tape.dispose();
    expect(() => tape.fill(zeros(1), 0)).toThrow(refusal("disposed", /tape has been disposed/));
  });
});

test("checkGradients names the first element that differs, and puts the views back", async () => {
  const wrong = withDerivative(
    (v) => v * v,
    (v, gradient) => (v > 2 ? v : 2 * v) * gradient,
  );
  const x = device.from(Float64Array.of(1, 2, 3, 4), [2, 2]);
  const compute = (on) => (transform(on, x, wrong, x), lossOf(on, x));
  await expect(checkGradients(queue, compute, [x])).rejects.toEqual(
    refusal("gradient-mismatch", /element \[1, 0\] of view 1/),
  );
  expect([...(await queue.read(x))]).toEqual([1, 2, 3, 4]);
});
