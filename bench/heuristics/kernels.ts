// Kernels of the kinds that the compiler's heuristics are for, and that the benchmark's workloads lack.
import { createTape, kernel, type Queue, type ReadonlyView, readonlyView, struct, type View, view } from "warpweft";
import { ROWS as GRADIENTS } from "../gradients/rows.ts";
import { fillRandom, queued, type Runner } from "../workload.ts";

const floats = ({ device }: Queue, length: number) => device.from(fillRandom(new Float32Array(length)));
const matrix = ({ device }: Queue, rows: number, columns: number) =>
  device.from(fillRandom(new Float32Array(rows * columns)), [rows, columns]);

/** So many launches make one run, so that data which stay in the caches take long enough to time. */
function runner(
  queue: Queue,
  out: ReadonlyView<"f32" | "u8" | "i32" | "u32", 1 | 2 | 3>,
  times: number,
  launch: () => void,
): Runner {
  const enqueue = (): void => {
    for (let n = 0; n < times; n++) launch();
  };
  return queued(queue, enqueue, () => queue.read(out));
}

const VECTORS = [view("f32"), readonlyView("f32")] as const;
const MATRICES = [view("f32", 2), readonlyView("f32", 2)] as const;
const [CACHED, LARGE] = [2 ** 16, 2 ** 24];

const scale = kernel(VECTORS, (acc, y, x) => {
  for (const i of acc.elements(y.length)) y[i] = 2 * x[i] + 1;
});

const guarded = kernel(VECTORS, (acc, y, x) => {
  const i = acc.globalIdx.x;
  if (i < y.length) y[i] = 2 * x[i] + 1;
});

const striding = kernel(VECTORS, (acc, y, x) => {
  for (let i = acc.globalIdx.x; i < y.length; i += acc.gridDim.x * acc.blockDim.x) y[i] = 2 * x[i] + 1;
});

const fir = kernel([...VECTORS, readonlyView("f32")], (acc, y, x, taps) => {
  for (const i of acc.elements(y.length)) {
    let sum = 0;
    for (let k = 0; k < taps.length; k++) sum += taps[k] * x[i + k];
    y[i] = sum;
  }
});

const branches = kernel(VECTORS, (acc, y, x) => {
  for (const i of acc.elements(y.length)) {
    let v = x[i];
    for (let k = 0; k < 40; k++) {
      if (v < 0.01) break;
      if (v < 0.5) v = 1.75 * v;
      else v = 1.75 * (1 - v);
    }
    y[i] = v;
  }
});

const flatTorus = kernel([...VECTORS, "i32"], (acc, y, x, side) => {
  for (const i of acc.elements(y.length)) {
    const row = Math.floor(i / side);
    const column = i % side;
    y[i] = x[row * side + ((column + 1) % side)] + x[((row + 1) % side) * side + column];
  }
});

const blur = kernel([...MATRICES, readonlyView("f32", 2)], (acc, out, u, weights) => {
  for (const [y, x] of acc.elements(out.shape)) {
    let sum = 0;
    for (let dy = 0; dy < 5; dy++) for (let dx = 0; dx < 5; dx++) sum += weights[dy][dx] * u[y + dy][x + dx];
    out[y][x] = sum;
  }
});

const rowSums = kernel([view("f32"), readonlyView("f32", 2)], (acc, y, a) => {
  for (const row of acc.elements(y.length)) {
    let sum = 0;
    for (let k = 0; k < a.shape[1]; k++) sum += a[row][k];
    y[row] = sum;
  }
});

const treeSums = kernel(VECTORS, (acc, sums, x) => {
  const t = acc.threadIdx.x;
  const cells = acc.shared("f32", 256);
  cells[t] = x[acc.globalIdx.x];
  for (let half = 128; half > 0; half >>= 1) {
    acc.syncBlock();
    if (t < half) cells[t] += cells[t + half];
  }
  if (t === 0) sums[acc.blockIdx.x] = cells[0];
});

const gram = kernel(MATRICES, (acc, out, a) => {
  const { y, x } = acc.threadIdx;
  const left = acc.shared("f32", [16, 16]);
  const right = acc.shared("f32", [16, 16]);
  let sum = 0;
  for (let start = 0; start < a.shape[1]; start += 16) {
    left[y][x] = a[acc.globalIdx.y][start + x];
    right[y][x] = a[acc.blockIdx.x * 16 + y][start + x];
    acc.syncBlock();
    for (let k = 0; k < 16; k++) sum += left[y][k] * right[x][k];
    acc.syncBlock();
  }
  out[acc.globalIdx.y][acc.globalIdx.x] = sum;
});

const haloTiles = kernel(MATRICES, (acc, out, u) => {
  const tile = acc.shared("f32", [10, 66]);
  const [top, left] = [8 * acc.blockIdx.y, 64 * acc.blockIdx.x];
  for (const [y, x] of acc.tileElements([10, 66])) tile[y][x] = u[top + y][left + x];
  acc.syncBlock();
  for (const [y, x] of acc.tileElements([8, 64])) out[top + y][left + x] = tile[y][x + 1] + tile[y + 2][x + 1];
});

const mirror = kernel([view("u8", 3), readonlyView("u8", 3)], (acc, out, image) => {
  const [height, width] = out.shape;
  for (const [y, x] of acc.elements([height, width])) {
    for (let channel = 0; channel < 4; channel++) out[y][x][channel] = image[y][width - 1 - x][channel];
  }
});

const invert = kernel([view("u8", 3), readonlyView("u8", 3)], (acc, out, image) => {
  for (const [y, x, channel] of acc.elements(out.shape)) out[y][x][channel] = 255 - image[y][x][channel];
});

const Point = struct({ x: "f32", y: "f32", z: "f32" });
const lengths = kernel([view("f32"), readonlyView(Point)], (acc, out, points) => {
  for (const i of acc.elements(out.length)) {
    const { x, y, z } = points[i];
    out[i] = Math.sqrt(x * x + y * y + z * z);
  }
});

const rotate = kernel([view("f32", 2)], (acc, points) => {
  for (const i of acc.elements(points.length)) {
    const [x, y] = [points[i][0], points[i][1]];
    points[i][0] = -y;
    points[i][1] = x;
  }
});

const highProducts = kernel([view("u32")], (acc, out) => {
  for (const i of acc.elements(out.length)) {
    let state = BigInt(i) & 0xffffffffn;
    for (let round = 0; round < 8; round++) state = (state & 0xffffffffn) * 0x6d2b79f5n + (state >> 32n);
    out[i] = Number(state & 0xffffffffn);
  }
});

const brightness = kernel([view("f32"), readonlyView("u8"), "i32"], (acc, out, bytes, n) => {
  for (const i of acc.elements(out.length)) {
    let sum = 0;
    for (let k = 0; k < n; k++) sum += bytes[i * n + k] ** 2;
    out[i] = sum;
  }
});

/** Each search goes down a tree whose nodes are four numbers of a flat array, and back up where a test fails. */
const walk = kernel([...VECTORS, readonlyView("f32")], (acc, y, x, nodes) => {
  for (const i of acc.elements(y.length)) {
    let node = 1;
    let total = 0;
    while (4 * node + 3 < nodes.length) {
      if (nodes[4 * node] + nodes[4 * node + 1] > x[i]) total += nodes[4 * node + 2] * nodes[4 * node + 3];
      node = (2 * node + (total > 1 ? 1 : 0)) | 0;
    }
    y[i] = total;
  }
});

const threshold = kernel(VECTORS, (acc, y, x) => {
  for (const i of acc.elements(y.length)) {
    if (x[i] > 0.5) y[i] = 1;
    else y[i] = 0;
  }
});

const contrast = kernel(VECTORS, (acc, y, x) => {
  for (const i of acc.elements(y.length)) y[i] = Math.max(0, Math.min(255, Math.round(300 * x[i] - 20)));
});

const largestRises = kernel([view("f32"), readonlyView("f32", 2)], (acc, rises, prices) => {
  for (const i of acc.elements(rises.length)) {
    let [low, rise] = [Infinity, 0];
    for (const price of prices[i]) {
      low = Math.min(low, price);
      rise = Math.max(rise, price - low);
    }
    rises[i] = rise;
  }
});

const rowHashes = kernel([view("i32"), readonlyView("u8", 2)], (acc, hashes, texts) => {
  for (const i of acc.elements(hashes.length)) {
    let hash = 0;
    for (const byte of texts[i]) hash = (hash * 31 + byte) % 1_000_000_007;
    hashes[i] = hash;
  }
});

/** In the order of PolyBench's own loops. */
const rankUpdate = kernel(MATRICES, (acc, c, a) => {
  for (const i of acc.elements(c.length)) {
    for (let j = 0; j <= i; j++) c[i][j] = 0;
    for (let k = 0; k < a.shape[1]; k++) for (let j = 0; j <= i; j++) c[i][j] += a[i][k] * a[j][k];
  }
});

const margins = kernel([view("f32"), view("f32"), readonlyView("f32", 2)], (acc, rows, columns, a) => {
  for (const i of acc.elements(a.length)) {
    for (let j = 0; j < a.length; j++) {
      rows[i] += a[i][j];
      columns[i] += a[j][i];
    }
  }
});

const rankFilter = kernel(VECTORS, (acc, y, x) => {
  for (const i of acc.elements(y.length - 6)) {
    const window = acc.local("f32", 6);
    for (let k = 0; k < 6; k++) window[k] = x[i + k];
    for (let pass = 0; pass < 3; pass++) {
      for (let k = 0; k < 5; k++) {
        if (window[k] > window[k + 1]) [window[k], window[k + 1]] = [window[k + 1], window[k]];
      }
    }
    y[i] = window[3];
  }
});

const nearestCentre = kernel(
  [view("f32"), readonlyView("f32", 2), readonlyView("f32", 2)],
  (acc, y, points, centres) => {
    for (const i of acc.elements(y.length)) {
      let least = Infinity;
      for (const centre of centres) {
        let sum = 0;
        for (let k = 0; k < centre.length; k++) sum += (points[i][k] - centre[k]) ** 2;
        least = Math.min(least, sum);
      }
      y[i] = least;
    }
  },
);

const potentials = kernel(VECTORS, (acc, y, p) => {
  for (const i of acc.elements(y.length)) {
    let sum = 0;
    for (let j = 0; j < y.length; j++) {
      if (j !== i) sum += 1 / Math.sqrt((p[3 * j] - p[3 * i]) ** 2 + (p[3 * j + 1] - p[3 * i + 1]) ** 2 + 0.1);
    }
    y[i] = sum;
  }
});

const reflect = kernel(MATRICES, (acc, out, p) => {
  for (const i of acc.elements(p.shape[0])) {
    for (let axis = 0; axis < 3; axis++) {
      out[i][axis] = p[i][axis];
      if (p[i][axis] > 0.9) out[i][axis] = 1.8 - p[i][axis];
    }
  }
});

const shortestPaths = kernel([view("u32", 2), readonlyView("i32", 2), "i32"], (acc, next, paths, k) => {
  for (const [i, j] of acc.elements(paths.shape)) next[i][j] = paths[i][k] + paths[k][j] < paths[i][j] ? 1 : 0;
});

const leastNeighbour = kernel([...VECTORS, readonlyView("i32"), readonlyView("i32")], (acc, y, x, starts, others) => {
  for (const i of acc.elements(y.length)) {
    let least = x[i];
    for (let k = starts[i]; k < starts[i + 1]; k++) {
      const other = others[k];
      if (other >= 0 && x[other] < least) least = x[other];
    }
    y[i] = least;
  }
});

export const KERNELS: Readonly<Record<string, (queue: Queue) => Runner>> = {
  "unaligned-in-cache"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, CACHED / 16 + 1).subView([1], [CACHED / 16]));
    return runner(queue, y, 1000, () => queue.launch(scale, { elements: y.length }, y, x));
  },
  "unaligned-large"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, LARGE + 1).subView([1], [LARGE]));
    return runner(queue, y, 1, () => queue.launch(scale, { elements: y.length }, y, x));
  },
  "guarded-threads"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, 4 * CACHED));
    return runner(queue, y, 100, () => queue.launch(guarded, { blocks: y.length / 256, threads: 256 }, y, x));
  },
  "nearest-centre"(queue) {
    const [y, points, centres] = [floats(queue, CACHED), matrix(queue, CACHED, 8), matrix(queue, 16, 8)];
    return runner(queue, y, 4, () => queue.launch(nearestCentre, { elements: y.length }, y, points, centres));
  },
  potentials(queue) {
    const [y, p] = [floats(queue, 3000), floats(queue, 9000)];
    return runner(queue, y, 2, () => queue.launch(potentials, { elements: y.length }, y, p));
  },
  "nbody-gradient"(queue) {
    const { inputs, forward } = GRADIENTS.nbody.prepare(queue.device, false);
    let gradient: (View & Disposable) | undefined;
    function enqueue(): void {
      using tape = createTape(queue);
      gradient?.[Symbol.dispose]();
      [gradient] = tape.gradients(forward(tape), inputs);
    }
    // Its single elements are sums that cancel, and differ too much with their order.
    const size = async () => [(await queue.read(gradient!.as("f32"))).reduce((sum, v) => sum + Math.abs(v), 0)];
    return queued(queue, enqueue, size);
  },
  reflect(queue) {
    const [out, p] = [0, 1].map(() => matrix(queue, CACHED, 3));
    return runner(queue, out, 50, () => queue.launch(reflect, { elements: CACHED }, out, p));
  },
  "shortest-paths"(queue) {
    const paths = queue.device.from(fillRandom(new Int32Array(CACHED * 4), 0, 1000), [512, 512]);
    const next = queue.device.alloc("u32", paths.shape);
    return runner(queue, next, 50, () => queue.launch(shortestPaths, { elements: paths.shape }, next, paths, 7));
  },
  "least-neighbour"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, CACHED));
    const starts = queue.device.from(Int32Array.from({ length: CACHED + 1 }, (_, i) => 12 * i));
    const others = queue.device.from(fillRandom(new Int32Array(12 * CACHED), 0, CACHED));
    return runner(queue, y, 4, () => queue.launch(leastNeighbour, { elements: y.length }, y, x, starts, others));
  },
  "grid-stride"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, LARGE));
    return runner(queue, y, 1, () => queue.launch(striding, { blocks: 64, threads: 256 }, y, x));
  },
  fir(queue) {
    const [y, x, taps] = [4 * CACHED, 4 * CACHED + 200, 200].map((length) => floats(queue, length));
    return runner(queue, y, 2, () => queue.launch(fir, { elements: y.length }, y, x, taps));
  },
  branches(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, 4 * CACHED));
    return runner(queue, y, 2, () => queue.launch(branches, { elements: y.length }, y, x));
  },
  "flat-torus"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, 500 * 500));
    return runner(queue, y, 10, () => queue.launch(flatTorus, { elements: y.length }, y, x, 500));
  },
  blur(queue) {
    const [out, u, weights] = [1024, 1028, 5].map((side) => matrix(queue, side, side));
    return runner(queue, out, 3, () => queue.launch(blur, { elements: out.shape }, out, u, weights));
  },
  "row-sums"(queue) {
    const [y, a] = [floats(queue, 4096), matrix(queue, 4096, 2048)];
    return runner(queue, y, 1, () => queue.launch(rowSums, { elements: y.length }, y, a));
  },
  "tree-sums"(queue) {
    const [sums, x] = [floats(queue, 4096), floats(queue, 4096 * 256)];
    return runner(queue, sums, 5, () => queue.launch(treeSums, { blocks: 4096, threads: 256 }, sums, x));
  },
  gram(queue) {
    const [out, a] = [0, 1].map(() => matrix(queue, 384, 384));
    return runner(queue, out, 1, () => queue.launch(gram, { blocks: [24, 24], threads: [16, 16] }, out, a));
  },
  "halo-tiles"(queue) {
    const [out, u] = [512, 514].map((side) => matrix(queue, side, side));
    return runner(queue, out, 10, () => queue.launch(haloTiles, { blocks: [64, 8], threads: 256 }, out, u));
  },
  "rotate-points"(queue) {
    const points = matrix(queue, CACHED, 2);
    // Whole turns, so that every run leaves the same.
    return runner(queue, points, 100, () => queue.launch(rotate, { elements: CACHED }, points));
  },
  "invert-pixels"(queue) {
    const [out, image] = [0, 1].map(() =>
      queue.device.from(fillRandom(new Uint8Array(2 ** 20), 0, 256), [512, 512, 4]),
    );
    return runner(queue, out, 5, () => queue.launch(invert, { elements: out.shape }, out, image));
  },
  "mirror-pixels"(queue) {
    const [out, image] = [0, 1].map(() =>
      queue.device.from(fillRandom(new Uint8Array(2 ** 20), 0, 256), [512, 512, 4]),
    );
    return runner(queue, out, 5, () => queue.launch(mirror, { elements: [512, 512] }, out, image));
  },
  "struct-lengths"(queue) {
    const [out, points] = [floats(queue, CACHED), queue.device.alloc(Point, CACHED)];
    queue.fill(points, { x: 1, y: 2, z: 3 });
    return runner(queue, out, 100, () => queue.launch(lengths, { elements: out.length }, out, points));
  },
  "wide-sums"(queue) {
    const [out, bytes] = [floats(queue, 16), queue.device.from(fillRandom(new Uint8Array(16 * CACHED), 0, 256))];
    return runner(queue, out, 10, () => queue.launch(brightness, { elements: 16 }, out, bytes, CACHED));
  },
  "flat-tree"(queue) {
    const [y, x, nodes] = [CACHED, CACHED, 4096].map((length) => floats(queue, length));
    return runner(queue, y, 2, () => queue.launch(walk, { elements: CACHED }, y, x, nodes));
  },
  threshold(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, CACHED));
    return runner(queue, y, 100, () => queue.launch(threshold, { elements: CACHED }, y, x));
  },
  contrast(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, CACHED));
    return runner(queue, y, 100, () => queue.launch(contrast, { elements: CACHED }, y, x));
  },
  "rank-filter"(queue) {
    const [y, x] = [0, 1].map(() => floats(queue, CACHED));
    return runner(queue, y, 10, () => queue.launch(rankFilter, { elements: CACHED }, y, x));
  },
  "largest-rises"(queue) {
    const [y, x] = [floats(queue, CACHED / 256), floats(queue, CACHED).reshape([CACHED / 256, 256])];
    return runner(queue, y, 100, () => queue.launch(largestRises, { elements: y.length }, y, x));
  },
  "row-hashes"(queue) {
    const [y, x] = [
      queue.device.alloc("i32", CACHED / 64),
      queue.device.from(fillRandom(new Uint8Array(CACHED), 0, 256), [CACHED / 64, 64]),
    ];
    return runner(queue, y, 100, () => queue.launch(rowHashes, { elements: y.length }, y, x));
  },
  "rank-update"(queue) {
    const [c, a] = [matrix(queue, 256, 256), matrix(queue, 256, 300)];
    return runner(queue, c, 10, () => queue.launch(rankUpdate, { elements: c.shape[0] }, c, a));
  },
  margins(queue) {
    const [rows, columns, a] = [floats(queue, 1000), floats(queue, 1000), matrix(queue, 1000, 1000)];
    return runner(queue, columns, 10, () => queue.launch(margins, { elements: a.shape[0] }, rows, columns, a));
  },
  "wide-products"(queue) {
    const out = queue.device.alloc("u32", 4 * CACHED);
    return runner(queue, out, 10, () => queue.launch(highProducts, { elements: out.length }, out));
  },
};
