// Kernels whose turns go their own ways, or look things up. bench/layouts.ts times them in vectors and as scalar code.
import { readonlyView, view } from "warpweft";
import { fillRandom } from "../../workload.ts";
import { row } from "../row.ts";

const [f32, i32] = [readonlyView("f32"), readonlyView("i32")];
const below = (limit: number, count: number): Int32Array => fillRandom(new Int32Array(count), 0, limit);
const fractions = (count: number): Float32Array => fillRandom(new Float32Array(count));

/** Where each of so many rows starts. Most are short, and a few are long. */
function unevenStarts(rows: number): Int32Array {
  const starts = new Int32Array(rows + 1);
  for (let n = 0; n < rows; n++) starts[n + 1] = starts[n] + Math.floor(2 / (Math.random() + 0.005));
  return starts;
}

export const binarySearch = row({
  title: "Binary search",
  sizes: [100_000, 50_000],
  signature: [view("i32"), f32, f32],
  arguments: (n, m) => [[n], [n], fractions(m).sort()],
  body(acc, places, queries, sorted) {
    for (const i of acc.elements(queries.length)) {
      let low = 0;
      let high = sorted.length;
      while (low < high) {
        const middle = (low + high) >> 1;
        if (sorted[middle] < queries[i]) low = middle + 1;
        else high = middle;
      }
      places[i] = low;
    }
  },
});

export const hashProbes = row({
  title: "Linear probes of a hash table",
  sizes: [200_000],
  signature: [view("i32"), i32, i32],
  arguments(n) {
    const table = new Int32Array(65536).fill(-1);
    for (const key of below(100_000, 45_000)) {
      let slot = Math.imul(key, 0x2c1b3c6d) >>> 16;
      while (table[slot] !== -1) slot = (slot + 1) % table.length;
      table[slot] = key;
    }
    return [[n], below(100_000, n), table];
  },
  body(acc, slots, keys, table) {
    for (const i of acc.elements(keys.length)) {
      let slot = Math.imul(keys[i], 0x2c1b3c6d) >>> 16;
      while (table[slot] !== -1 && table[slot] !== keys[i]) slot = (slot + 1) & (table.length - 1);
      slots[i] = table[slot] === -1 ? -1 : slot;
    }
  },
});

export const trialDivision = row({
  title: "Primes by trial division",
  sizes: [60_000],
  signature: [view("i32")],
  arguments: (n) => [[n]],
  body(acc, primes) {
    for (const n of acc.elements(primes.length)) {
      let isPrime = n >= 2;
      for (let d = 2; d * d <= n; d++) {
        if (n % d === 0) {
          isPrime = false;
          break;
        }
      }
      primes[n] = isPrime ? 1 : 0;
    }
  },
});

export const collatz = row({
  title: "Lengths of Collatz sequences",
  sizes: [20_000],
  signature: [view("i32")],
  arguments: (n) => [[n]],
  body(acc, lengths) {
    for (const i of acc.elements(lengths.length)) {
      let n = i + 1;
      let steps = 0;
      while (n !== 1) {
        n = n % 2 === 0 ? n / 2 : 3 * n + 1;
        steps++;
      }
      lengths[i] = steps;
    }
  },
});

export const euclid = row({
  title: "Greatest common divisors",
  sizes: [60_000],
  signature: [view("i32"), i32, i32],
  arguments: (n) => [[n], below(1e6, n), below(1e6, n)],
  body(acc, out, x, y) {
    for (const i of acc.elements(out.length)) {
      let [a, b] = [x[i], y[i]];
      while (b !== 0) [a, b] = [b, a % b];
      out[i] = a;
    }
  },
});

export const rayMarching = row({
  title: "Ray marching over a grid of balls",
  sizes: [128],
  signature: [view("f32", 2)],
  arguments: (n) => [[n, n]],
  options: { float: "f32" },
  outliers: 0.05,
  body(acc, depths) {
    for (const [y, x] of acc.elements(depths.shape)) {
      const [dx, dy] = [x / depths.length - 0.5, y / depths.length - 0.5];
      let t = 0;
      for (let step = 0; step < 100 && t < 30; step++) {
        const [a, b, c] = [dx * t, dy * t, 0.7 * t].map((p) => p - Math.floor(p) - 0.5);
        const distance = Math.sqrt(a * a + b * b + c * c) - 0.2;
        if (distance < 0.001) break;
        t += distance;
      }
      depths[y][x] = t;
    }
  },
});

export const sparseRows = row({
  title: "Sparse rows of uneven length times a vector",
  sizes: [50_000],
  signature: [view("f32"), i32, i32, f32, f32],
  arguments(n) {
    const starts = unevenStarts(n);
    return [[n], starts, below(n, starts[n]), [starts[n]], [n]];
  },
  body(acc, y, starts, columns, values, x) {
    for (const i of acc.elements(y.length)) {
      let sum = 0;
      for (let k = starts[i]; k < starts[i + 1]; k++) sum += values[k] * x[columns[k]];
      y[i] = sum;
    }
  },
});

export const commonItems = row({
  title: "Common items of two sorted lists",
  sizes: [20_000],
  signature: [view("i32"), i32, i32],
  arguments(n) {
    const starts = unevenStarts(n + 1);
    const items = below(200, starts[n + 1]);
    for (let list = 0; list <= n; list++) items.subarray(starts[list], starts[list + 1]).sort();
    return [[n], starts, items];
  },
  body(acc, counts, starts, items) {
    for (const i of acc.elements(counts.length)) {
      let [a, b, count] = [starts[i], starts[i + 1], 0];
      while (a < starts[i + 1] && b < starts[i + 2]) {
        if (items[a] < items[b]) a++;
        else if (items[a] > items[b]) b++;
        else [a, b, count] = [a + 1, b + 1, count + 1];
      }
      counts[i] = count;
    }
  },
});

export const stringMatch = row({
  title: "A pattern at each place of a text of four letters",
  sizes: [400_000, 8],
  signature: [view("u8"), readonlyView("u8"), readonlyView("u8")],
  arguments: (n, m) => [[n], Uint8Array.from(below(4, n + m)), Uint8Array.from(below(4, m))],
  body(acc, found, text, pattern) {
    for (const i of acc.elements(found.length)) {
      let k = 0;
      while (k < pattern.length && text[i + k] === pattern[k]) k++;
      found[i] = k === pattern.length ? 1 : 0;
    }
  },
});

export const cellLists = row({
  title: "Neighbours by linked cell lists",
  sizes: [20_000, 64],
  signature: [view("i32"), f32, f32, i32, i32, "i32"],
  outliers: 0.001,
  arguments(n, side) {
    const [x, y] = [0, 1].map(() => fillRandom(new Float32Array(n), 0, side - 0.01));
    const [heads, next] = [new Int32Array(side * side).fill(-1), new Int32Array(n)];
    for (let i = 0; i < n; i++) {
      const cell = Math.floor(y[i]) * side + Math.floor(x[i]);
      [next[i], heads[cell]] = [heads[cell], i];
    }
    return [[n], x, y, heads, next, side];
  },
  body(acc, counts, x, y, heads, next, side) {
    for (const i of acc.elements(counts.length)) {
      const [column, line] = [Math.floor(x[i]), Math.floor(y[i])];
      let count = 0;
      for (let r = Math.max(line - 1, 0); r <= Math.min(line + 1, side - 1); r++) {
        for (let c = Math.max(column - 1, 0); c <= Math.min(column + 1, side - 1); c++) {
          for (let j = heads[r * side + c]; j !== -1; j = next[j]) {
            if ((x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 < 1) count++;
          }
        }
      }
      counts[i] = count;
    }
  },
});

export const tableLookUp = row({
  title: "Interpolation in a table",
  sizes: [1_000_000, 1024],
  signature: [view("f32"), f32, f32],
  arguments: (n, m) => [[n], fillRandom(new Float32Array(n), 0, m - 2), [m]],
  body(acc, out, x, table) {
    for (const i of acc.elements(out.length)) {
      const k = Math.floor(x[i]);
      out[i] = table[k] + (x[i] - k) * (table[k + 1] - table[k]);
    }
  },
});

export const roots = row({
  title: "Roots of a forest of parent links",
  sizes: [200_000],
  signature: [view("i32"), i32],
  arguments: (n) => [[n], Int32Array.from(fractions(n), (x, i) => (i % 8 === 0 ? i : x * i))],
  body(acc, out, parents) {
    for (const i of acc.elements(out.length)) {
      let node = i;
      while (parents[node] !== node) node = parents[node];
      out[i] = node;
    }
  },
});

export const decisionTrees = row({
  title: "Votes of 8 decision trees",
  sizes: [10_000],
  signature: [view("i32"), readonlyView("f32", 2), i32, f32],
  arguments(n) {
    const features = below(16, 8 * 1024).map((one, at) => (at % 1024 >= 511 || Math.random() < 0.1 ? -1 : one));
    return [[n], [n, 16], features, [8 * 1024]];
  },
  body(acc, votes, samples, features, limits) {
    for (const i of acc.elements(votes.length)) {
      let count = 0;
      for (let tree = 0; tree < 8 * 1024; tree += 1024) {
        let node = 0;
        while (features[tree + node] >= 0) {
          node = samples[i][features[tree + node]] < limits[tree + node] ? 2 * node + 1 : 2 * node + 2;
        }
        if (limits[tree + node] > 0.5) count++;
      }
      votes[i] = count;
    }
  },
});

/** Puts the median of each range in its middle, by x and y in turn. */
function inTreeOrder(points: number[][], axis = 0): number[][] {
  if (points.length < 2) return points;
  const [sorted, middle] = [points.toSorted((a, b) => a[axis] - b[axis]), points.length >> 1];
  const [left, right] = [sorted.slice(0, middle), sorted.slice(middle + 1)].map((half) => inTreeOrder(half, 1 - axis));
  return [...left, sorted[middle], ...right];
}

const randomPoints = (count: number): number[][] => Array.from({ length: count }, () => [...fractions(2)]);

export const kdTree = row({
  title: "Nearest neighbours in a k-d tree",
  sizes: [10_000, 10_000],
  signature: [view("f32"), f32, f32],
  arguments: (n, m) => [[n], [2 * n], Float32Array.from(inTreeOrder(randomPoints(m)).flat())],
  body(acc, out, queries, points) {
    for (const i of acc.elements(out.length)) {
      const [x, y] = [queries[2 * i], queries[2 * i + 1]];
      let best = Math.fround(2);
      const stack = [{ low: 0, high: points.length >> 1, axis: 0, gap: Math.fround(0) }];
      while (stack.length > 0) {
        const { low, high, axis, gap } = stack.pop()!;
        if (low >= high || gap >= best) continue;
        const middle = (low + high) >> 1;
        const [dx, dy] = [x - points[2 * middle], y - points[2 * middle + 1]];
        best = Math.min(best, dx * dx + dy * dy);
        const d = axis === 0 ? dx : dy;
        if (d < 0) {
          stack.push({ low: middle + 1, high, axis: 1 - axis, gap: d * d }, { low, high: middle, axis: 1 - axis, gap });
        } else {
          stack.push({ low, high: middle, axis: 1 - axis, gap: d * d }, { low: middle + 1, high, axis: 1 - axis, gap });
        }
      }
      out[i] = Math.sqrt(best);
    }
  },
});

export const boxTree = row({
  title: "Boxes of a BVH that hold each point",
  sizes: [20_000, 4096],
  signature: [view("i32"), f32, f32],
  arguments(n, m) {
    const boxes = inTreeOrder(randomPoints(m)).map(([x, y]) => [x - 0.01, y - 0.01, x + 0.01, y + 0.01]);
    const heap = [...boxes, ...boxes];
    for (let node = m - 1; node > 0; node--)
      heap[node] = heap[2 * node].map((side, k) => (k < 2 ? Math.min : Math.max)(side, heap[2 * node + 1][k]));
    return [[n], [2 * n], Float32Array.from(heap.flat())];
  },
  body(acc, counts, points, boxes) {
    for (const i of acc.elements(counts.length)) {
      const [x, y] = [points[2 * i], points[2 * i + 1]];
      const stack = [1];
      let count = 0;
      while (stack.length > 0) {
        const node = stack.pop()!;
        if (x < boxes[4 * node] || y < boxes[4 * node + 1] || x > boxes[4 * node + 2] || y > boxes[4 * node + 3])
          continue;
        if (8 * node >= boxes.length) count++;
        else stack.push(2 * node, 2 * node + 1);
      }
      counts[i] = count;
    }
  },
});
