// What JavaScript programmers write without thinking of a compiler, against the same text in JavaScript.
import { afterAll, describe, expect, test } from "vitest";
import { createView, kernel, openDevice, readonlyView, reduceInto, scan, view } from "warpweft";
import { resultsOf } from "../support/object-cases.ts";
import { compileText, fromText, thrownBy } from "./support.ts";

const device = await openDevice("debug");
const queue = device.createQueue({ blocking: true });
afterAll(() => device.close());

const TREE = { n: 4, low: { n: 2, low: null, high: { n: 3, low: null, high: null } }, high: null };
const total = (node, x) => (node ? node.n * x + total(node.low, x) + total(node.high, x + 1) : 0);
const power = (base, n) => (n === 0 ? 1 : power(base * base, n >> 1) * (n & 1 ? base : 1));
const bounce = (x, depth = 0) => (depth === 3 || x < 2 ? x : 1 + bounce(x - 2, depth + 1));
const sum = ([first, ...rest]) => (first === undefined ? 0 : first + sum(rest));
const HEX = "0123456789abcdef";

test.each(
  Object.entries({
    "recursion that a constant ends": (x, y) => [power(x, 5), bounce(x), total(TREE, y), sum([x, y, 7])],
    "items that were never set": (x, y) => {
      const sparse = new Array(4);
      sparse[x & 3] = y;
      let visits = 0;
      sparse.map((v) => v + ++visits).forEach(() => void visits++);
      return [
        visits,
        sparse.reduce((n) => n + 1, 0),
        sparse.filter(() => true).length,
        sparse.every((v) => v === y),
        sparse.indexOf(undefined),
        sparse.findIndex((v) => v === undefined),
        [[x].at(y), y].reduce((n) => n + 1, 0),
      ];
    },
    "what is read from a hole is no hole": (x, y) => {
      const sparse = new Array(4);
      sparse[x & 3] = y;
      const visits = (list) => list.reduce((n) => n + 1, 0);
      const [first] = sparse;
      const copies = [
        Array.from(sparse),
        [...sparse],
        sparse.toReversed(),
        sparse.with(0, 1),
        sparse.slice().reverse(),
      ];
      return [...copies.map(visits), sparse.lastIndexOf(undefined), visits([first, sparse[1], sparse.pop(), y])];
    },
    "splice with few arguments": (x, y) => {
      const lists = [
        [x, y, 3],
        [x, y, 3],
        [x, y, 3],
      ];
      lists[0].splice();
      lists[1].splice(1);
      lists[2].splice(1, undefined, 7);
      return lists.map((list) => list.length);
    },
    "a comparison that gives a boolean sorts nothing": (x, y) => [3, x, y].sort((a, b) => a > b),
    "an index that may be out of bounds": (x, y) => {
      const rows = [
        [1, x],
        [y, 4],
      ];
      const stack = [7];
      while (stack.length < x) stack.push(y);
      return [
        rows[0][x - 1] ?? rows[1][y / 2] ?? -1,
        rows[x]?.[y] || -2,
        stack[y] === undefined,
        null != stack[y - 2],
        typeof rows[0][x] === "undefined",
        rows[y] ? rows[y][0] : -3,
      ];
    },
    "splice and copyWithin": (x, y) => {
      const list = [1, 2, 3, 4];
      const removed = list.splice(x - 2, y, 9, x);
      return [list.length, list.at(-2), removed[0] ?? -1, ...Int8Array.of(1, 2, 3, 4).copyWithin(x - 1, y - 3)];
    },
    "the top of a stack changes in place": (x, y) => {
      const path = [{ n: x, tried: 0 }];
      let done = 0;
      while (path.length > 0) {
        const top = path[path.length - 1];
        if (top.tried++ < 2 && top.n > y + 4) path.push({ n: top.n - 1, tried: 0 });
        else {
          path.pop();
          done += top.n * top.tried;
        }
      }
      return [done];
    },
    "an item is popped, changed and pushed again": (x, y) => {
      const pending = [[x, 0]];
      let steps = 0;
      for (let item = pending.pop(); item; item = pending.pop()) {
        item[0] -= y + 1;
        steps += ++item[1];
        if (item[0] > 0) pending.push(item);
      }
      return [steps];
    },
    "two names for one item of a stack": (x, y) => {
      const runs = [{ count: 1 }];
      while (runs.length < x) runs.push({ count: runs.length });
      const [first, other] = [runs[0], runs[y % runs.length]];
      other.count += 10;
      for (const run of runs) run.count *= 2;
      return [first.count, other.count, first === other];
    },
    "Object.is": (x, y) => [Object.is(x, y), Object.is(-x, y), Object.is(x / y, 0 / y), Object.is(x ? null : y, 0)],
    "spreads of lists whose lengths differ": (x, y) => {
      const next = [[1, 2], [3], [], [2, 2, 2]];
      const found = [y];
      const count = found.push(...next[x & 3], 5, ...next[y & 3]);
      return [count, Math.min(...next[x & 3], 9), ...[found.flatMap((n) => next[n & 3])].map((all) => all.length)];
    },
    "each turn makes the next turn's list": (x, y) => {
      let [level, row] = [[y], [1]];
      let count = 0;
      while (level.length > 0) {
        const next = [];
        for (const n of level) if (n > 4) next.push(n - 1, n - 3);
        count += level.length;
        level = next;
      }
      for (let n = 0; n < x; n++) if (n !== y) row = [1, ...row.slice(1).map((v, k) => v + row[k]), 1];
      let grown = [];
      while (grown.length < y) grown = [x + grown.length, ...grown];
      return [count, row[x >> 1], row.length, grown[1] ?? -1];
    },
    "constant strings": (x, y) => {
      let hash = x;
      for (const letter of "né😀") hash = hash * 31 + letter.codePointAt(0);
      const isWrapped = "Wrap-x".toLowerCase().startsWith("wrap");
      return [hash, HEX.charCodeAt(x + y - (x & y)), "7,8".split(",").map(Number)[x & 1], isWrapped, [..."ab"].length];
    },
    "a remainder of a long product by a power of two": (x, y) => {
      let state = BigInt(x);
      for (let n = 0; n <= y; n++) state = (state * 6364136223846793005n + 1442695040888963407n) % 2n ** 64n;
      return [state >> 33n, ((state * 0x5deece66dn + 11n) % 2n ** 48n) / 7n, (BigInt(x - 4) * 5n) % 8n].map(Number);
    },
  }),
)("%s", async (_, fn) => {
  const { actual, expected } = await resultsOf(queue, fn);
  expect(actual).toEqual(expected);
});

test.each([
  "const p = { n: 1 }; s.push(p, p); s[1].n++",
  "const p = { n: 1 }; s.push(p); s[1].n++; x[0] = p.n",
  "const top = s.at(-1); s.pop().n++; x[0] = top.n",
  "const first = s[0]; s[x[1]] = { n: 2 }; first.n++",
  "ps[0] = s[0]; s[0].n++",
])("an object that may be in two places is not changed in one: %s", (statements) => {
  const text = `const s = [{ n: 0, x: 0, y: 0 }]; while (x[0]--) s.push({ n: x[1], x: 0, y: 0 }); ${statements};`;
  expect(thrownBy(() => compileText(text)).code).toBe("shared-object");
});

test("an error whose message a kernel cannot build shows its text", () => {
  const run = kernel([view("i32")], (_, x) => {
    if (x[0] > 0) throw new Error(`no such shape: ${JSON.stringify({ sides: x[0] })}`);
  });
  queue.launch(run, { elements: 1 }, Int32Array.of(0));
  const thrown = expect.objectContaining({ code: "thrown", message: expect.stringContaining("no such shape") });
  expect(() => queue.launch(run, { elements: 1 }, Int32Array.of(2))).toThrow(thrown);
});

test("the remainder of a long product that may be negative is no guess", () => {
  const reduce = kernel([view("i64")], (_, x) => {
    x[0] = ((x[0] * x[1]) % 2n ** 64n) / 3n;
  });
  const launch = () => queue.launch(reduce, { elements: 1 }, BigInt64Array.of(-(2n ** 60n) - 1n, 2n ** 60n + 1n));
  expect(launch).toThrow(expect.objectContaining({ code: "integer-overflow" }));
});

const ROW_STATEMENTS = [
  "out[y] = m[y].map((v) => 2 * v)",
  "const [first, ...rest] = m[y]; out[y] = [...rest, first]",
  "out[y][0] = ((a, b) => a + 10 * b)(...m[y].slice(0, 2))",
  "out[y] = Array.from({ length: m[0].length }, (_, k) => k + y)",
  "const t = new Uint8Array(m[y].length * 2); t.set(m[y], 1); out[y][0] = t[y + 1] + t.length",
  "out[y] = m[y].slice().sort((a, b) => b - a)",
  "out[y][0] = Math.max(...m[y]) - Math.min(1, ...m[y].subarray(y)) + Math.max(...m.map((row) => row[0]))",
  "out[y][0] = m[y].filter((v) => v > y + 3).map((v) => v * 2 ** 30).at(0) ?? -1",
  "out[y][0] = m[y].slice(y, m[y][0] + 4).toSorted()[0] ?? -1",
  "var a, b; out[y][0] = (b = (a = m[y - 1]) === null || a === void 0 ? void 0 : a[y]) !== null && b !== void 0 ? b : 50",
  "out[y][0] = (m[y - 1]?.[y] ?? 50) + (m[y][y + 1] || 60) + (m[y + 1] ? 100 : 0)",
];

describe.each([readonlyView, view])("the rows of a view have the methods of arrays, as case %#", (declare) => {
  test.each(ROW_STATEMENTS)("%s", (statements) => {
    const body = fromText(`(acc, out, m) => { for (const y of acc.elements(m.length)) { ${statements} } }`);
    const run = kernel([view("i32", 2), declare("i32", 2)], body);
    // One kernel meets several widths, and the first again.
    for (const width of [3, 2, 20, 3]) {
      const rows = [0, 1, 2].map((y) => Int32Array.from({ length: width }, (_, x) => ((x * 7 + y * 5) % 11) - 3));
      const expected = rows.map(() => new Int32Array(width));
      body({ elements: () => rows.keys() }, expected, rows);
      const flat = (lists) => Int32Array.from(lists.flatMap((list) => [...list]));
      const out = device.alloc("i32", [3, width]);
      queue.launch(run, { elements: 3 }, out, device.from(flat(rows), [3, width]));
      expect(queue.readSync(out)).toEqual(flat(expected));
    }
  });
});

test("a slice of a read-only view may be long, and may pass the end", () => {
  const body = (acc, out, x) => {
    for (const i of acc.elements(3)) out[i] = x.slice(90 * i, 90 * i + 100).reduce((a, b) => a + b, x.slice(i).length);
  };
  const [x, out, expected] = [Int32Array.from({ length: 200 }, (_, n) => n), new Int32Array(3), new Int32Array(3)];
  queue.launch(kernel([view("i32"), readonlyView("i32")], body), { elements: 3 }, out, x);
  body({ elements: () => [0, 1, 2] }, expected, x);
  expect(out).toEqual(expected);
});

test("a slice keeps its values when another argument overwrites them", () => {
  const x = device.from(Int32Array.of(1, 2, 3));
  const run = kernel([view("i32"), readonlyView("i32")], (_, out, same) => {
    const before = same.slice(out[0]);
    out.fill(0);
    out[0] = before.reduce((a, b) => a + b);
  });
  queue.launch(run, { elements: 1 }, x, x);
  expect([...queue.readSync(x)]).toEqual([5, 0, 0]);
});

test("a copy between two arguments is not refused for what other arguments share", () => {
  const [a, b] = [device.from(Int32Array.of(1, 2, 3)), device.from(Int32Array.of(7, 8))];
  const run = kernel([view("i32"), view("i32"), view("i32"), view("i32")], (_, to, _shifted, from) => to.set(from));
  queue.launch(run, { elements: 1 }, a.subView(0, 2), a.subView(1, 2), b, b);
  expect([...queue.readSync(a)]).toEqual([7, 8, 3]);
});

test.each([(t, v) => t + v * v, (t, v) => t - v ** 2, (t, v) => t + (v > 0 ? v * v : 0)])(
  "%s folds into integers",
  (fold) => {
    const x = Int32Array.from({ length: 700 }, (_, n) => (n % 7) - 2);
    const [sums, short] = [new Int32Array(x.length), new Int16Array(1)];
    scan(queue, sums, x, fold, 7);
    reduceInto(queue, createView(short), x, fold, 7);
    let running = 7;
    expect(sums).toEqual(x.map((v) => (running = fold(running, v))));
    expect(short[0]).toBe(running);
  },
);

test("rows of no items leave a loop with nothing to do", async () => {
  const wasm = await openDevice("wasm");
  const reverse = kernel([view("i32", 2)], (acc, m) => {
    for (const y of acc.elements(m.length)) m[y] = m[y].toReversed();
  });
  const own = wasm.createQueue();
  own.launch(reverse, { elements: 2 }, wasm.alloc("i32", [2, 0]));
  await expect(own.wait()).resolves.toBeUndefined();
  await wasm.close();
});
