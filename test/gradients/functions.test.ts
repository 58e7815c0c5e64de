import { expect, test } from "vitest";
import {
  grad,
  kernel,
  openDevice,
  readonlyView,
  stopGradient,
  transform,
  valueAndGrad,
  view,
  withDerivative,
} from "warpweft";
import { differences, expectNear } from "../support/differences.ts";

const device = await openDevice("debug");
const queue = device.createQueue({ blocking: true });

/** Runs `fn(acc, x)` on one thread, and gives the numbers in the array that it returns. */
function run(fn, values: number[], length = 1): number[] {
  const body = (acc, out, x) => {
    const results = fn(acc, x);
    for (let n = 0; n < results.length; n++) out[n] = results[n];
  };
  const out = new Float64Array(length);
  queue.launch(
    kernel([view("f64"), readonlyView("f64")], body),
    { blocks: 1, threads: 1 },
    out,
    Float64Array.from(values),
  );
  return [...out];
}

const slopesOf = (fn, a: number, b: number) => run((_, x) => grad(fn)(x[0], x[1]), [a, b], 2);

test.each([
  ["abs at 0", (a) => Math.abs(a), [0, 0], [0, 0]],
  ["equal operands of min", (a, b) => Math.min(a, b), [2, 2], [0.5, 0.5]],
  ["equal operands of max", (a, b) => Math.max(a, b), [2, 2], [0.5, 0.5]],
  ["sqrt at 0", (a) => Math.sqrt(a), [0, 0], [Infinity, 0]],
  ["hypot at the origin", (a, b) => Math.hypot(a, b), [0, 0], [0, 0]],
  ["sign and floor at their jumps", (a, b) => Math.sign(a) + Math.floor(b), [0, 1], [0, 0]],
  ["a power of 0", (a, b) => a ** b, [0, 2], [0, 0]],
  ["a power of a negative base", (a) => a ** 3, [-2, 0], [12, 0]],
  ["a branch that is not taken", (a) => (a > 0 ? Math.sqrt(a) : 2 * a), [-1, 0], [2, 0]],
  ["a NaN that is not chosen", (a, b) => [b * Math.log(a), 3 * b][a > 0 ? 0 : 1], [-1, 1], [0, 3]],
  ["one number for both arguments' variables", (a, b) => a * b * b, [3, 3], [9, 18]],
])("the gradient of %s", (_, fn, [a, b], expected) => {
  expect(slopesOf(fn, a, b).map((slope) => slope + 0)).toEqual(expected);
});

test("a loop of 5,000 turns needs no more memory than a short one", () => {
  const settle = (x, rate) => {
    for (let k = 0; k < 5000; k++) x += 1e-3 * Math.sin(rate * x + k);
    return x;
  };
  expectNear(
    slopesOf(settle, 0.3, 1.2),
    differences(([x, rate]) => settle(x, rate), [0.3, 1.2]),
    1e-6,
  );
});

test("the elements that tie for a loop's maximum share its gradient", () => {
  const highest = (first, list) => {
    let most = first;
    for (let k = 0; k < list.length; k++) most = Math.max(most, list[k]);
    return most;
  };
  const entries = (acc, x) => {
    const list = acc.local("f64", 4);
    for (let k = 0; k < 4; k++) list[k] = x[k + 1];
    const [first, items] = grad(highest)(x[0], list);
    return [first, ...items];
  };
  const [byFirst, ...byItems] = run(entries, [1, 3, 2, 3, 0], 5);
  expect([byFirst, byItems]).toEqual([0, [0.5, 0, 0.5, 0]]);
});

test.each([
  ["the first", (x, best) => x > best, [1, 3, 2, 3], [0, 1, 0, 0]],
  ["the last", (x, best) => x >= best, [1, 3, 2, 3], [0, 0, 0, 1]],
  ["the start", (x, best) => x > best, [3, 3, 2, 3], [1, 0, 0, 0]],
])("of the elements that tie in a search by if, %s gets all where the branch takes it", (_, beats, values, slopes) => {
  const highest = (list) => {
    let best = list[0];
    for (let k = 1; k < list.length; k++) if (beats(list[k], best)) best = list[k];
    return best;
  };
  const entries = (acc, x) => {
    const list = acc.local("f64", 4);
    for (let k = 0; k < 4; k++) list[k] = x[k];
    return [...grad(highest)(list)[0]];
  };
  expect(run(entries, values, 4)).toEqual(slopes);
});

test("a loop that ends by convergence", () => {
  const root = (a) => {
    let x = a;
    while (Math.abs(x * x - a) > 1e-13) x = (x + a / x) / 2;
    return x;
  };
  expectNear(slopesOf(root, 9, 0), [1 / 6, 0], 1e-9);
});

test("entries are shaped like the arguments, and an integer's is 0", () => {
  class Point {
    constructor(x, y) {
      this.x = x;
      this.y = y;
    }
    get area() {
      return this.x * this.y;
    }
  }
  const f = (point, [first, second], list, n, isOn) => (isOn ? n * point.area + first * second.deep + list[n] ** 2 : 0);
  const entries = (acc, x) => {
    const list = acc.local("f64", 3);
    list[2] = x[4];
    const [value, [point, pair, items, n, isOn]] = valueAndGrad(f)(
      new Point(x[0], x[1]),
      [x[2], { deep: x[3] }],
      list,
      x.length - 3,
      true,
    );
    return [value, point.x, point.y, pair[0], pair[1].deep, items[1], items[2], n, isOn];
  };
  expect(run(entries, [2, 3, 5, 7, 11], 9)).toEqual([168, 6, 4, 7, 5, 0, 22, 0, 0]);
});

test("a number that JavaScript wrote has its derivative, also when it is whole", () => {
  const out = new Float64Array(1);
  const cube = (x) => x * x * x;
  expect(run(() => grad(cube)(2), [])).toEqual([12]);
  expect(run((_, x) => grad(cube)(x[0] > 0 ? 2 : 3), [1])).toEqual([12]);
  expect(run((_, x) => grad(cube)([1, 2, 3][x.length]), [1])).toEqual([12]);
  const descend = (_, x) => {
    let at = 2;
    for (let k = 0; k < x.length; k++) at -= grad(cube)(at)[0] / 8;
    return [at];
  };
  expect(run(descend, [0, 0])).toEqual([0.40625]);
  transform(queue, out, (x) => grad(cube)(x)[0], 2);
  expect(out[0]).toBe(12);
  let at = 1;
  const captured = kernel([view("f64")], (_, y) => {
    y[0] = grad(cube)(at + 1)[0];
  });
  for (; at < 4; at++) {
    queue.launch(captured, { elements: 1 }, out);
    expect(out[0]).toBe(3 * (at + 1) ** 2);
  }
});

test("gradients nest, through a derivative of the user's too", () => {
  const softplus = withDerivative(
    (x) => Math.log1p(Math.exp(x)),
    (_x, gradient, result) => gradient * (1 - Math.exp(-result)),
  );
  const [first, second] = run(
    (_, x) => [grad(softplus)(x[0])[0], grad((y) => grad(softplus)(y)[0])(x[0])[0]],
    [0.7],
    2,
  );
  const sigmoid = 1 / (1 + Math.exp(-0.7));
  expectNear([first, second, softplus(0)], [sigmoid, sigmoid * (1 - sigmoid), Math.LN2], 1e-12);
});

test("a derivative of the user's takes and gives objects, and need not be linear", () => {
  const clipped = withDerivative(
    (p, scale) => [scale * p.x, scale * p.y],
    (_p, _scale, [gx, gy]) => [{ x: Math.min(gx, 1), y: Math.min(gy, 1) }, 7],
  );
  const f = (a, b) => {
    const [u, v] = clipped({ x: a, y: a }, b);
    return 5 * u + 0.25 * v + stopGradient({ both: [a * b] }).both[0];
  };
  expect(slopesOf(f, 2, 3)).toEqual([1.25, 7]);
});

test("on the host, the markers change nothing, and a gradient says where it can run", () => {
  expect(stopGradient(2) + withDerivative(Math.sqrt, () => 0)(9)).toBe(5);
  expect(() => grad(Math.sin)(1)).toThrow(/only be called inside a kernel/);
  expect(() => grad(1)).toThrow(/takes a function/);
});

test.each([
  ["an array for a result", (_, x) => grad((a) => [a])(x[0]), /must return one number/],
  ["the bits of a float", (_, x) => grad((a) => Math.f16round(a))(x[0]), /bits of a float[\s\S]*f16round/],
  [
    "a store to outside memory",
    (acc, x) => {
      const scratch = acc.local("f64", 4);
      return grad((a) => (scratch[x.length] = a))(x[0]);
    },
    /writes to memory from outside[\s\S]*scratch\[x.length\]/,
  ],
  ["a warp's sum", (acc, x) => grad((a) => acc.warp.reduce(a, "add"))(x[0]), /works with other threads/],
  ["the entry of a view", (_, x) => grad((all) => all[0])(x)[0], /no entry for a view/],
  ["stopGradient of a view", (_, x) => stopGradient(x), /each number that you read/],
  [
    "a derivative that misses what its function uses",
    (_, x) =>
      grad((a) =>
        withDerivative(
          (b) => a * b,
          (_b, gradient) => gradient,
        )(a),
      )(x[0]),
    /depends on others too/,
  ],
  [
    "a derivative with too few entries",
    (_, x) => [
      withDerivative(
        (a, b) => a * b,
        () => [1],
      )(x[0], x[0]),
    ],
    /no number for argument 2/,
  ],
])("%s is refused", (_, fn, message) => {
  expect(() => run(fn, [1])).toThrow(
    expect.objectContaining({ code: "no-gradient", message: expect.stringMatching(message) }),
  );
});

test("running out of room is an error", () => {
  const churn = (acc, x) =>
    grad((a) => {
      const cells = acc.local("f64", 100);
      for (let k = 0; k < x[1]; k++) cells[k % 100] = Math.sin(cells[(k + 99) % 100] + a);
      return cells[0];
    })(x[0]);
  expect(run(churn, [0, 1])).toEqual([1]);
  expect(() => run(churn, [0, 2000])).toThrow(expect.objectContaining({ code: "gradient-out-of-room" }));
});
