// The kernels of matmul. Each computes the parts of a product: one for each matrix of the batch and each chunk of k.
import type { Acc, KernelRow, KernelRows } from "../../language/index.ts";
import type { Block } from "./collectives.ts";
import { eachTask, matrixOf, quotient, repeat, type Stack, type Tasks, tabulate, transposeInWarp } from "./matrices.ts";

export type SumType = "f32" | "f64" | "i32";

type Elements = (row: number, column: number) => number;

export interface Factor {
  /** Whether its columns lie along memory, and not its rows. */
  readonly isTransposed: boolean;
  matrix(batch: number): Elements;
}

/** The kernel sees the dense dimension of a view last, as only there is its pitch a constant. */
export function viewFactor(stack: Stack, isTransposed: boolean): Factor {
  const matrix = (batch: number): Elements => {
    const stored = matrixOf(stack, batch);
    return (row, column) => (isTransposed ? stored[column][row] : stored[row][column]);
  };
  return { isTransposed, matrix };
}

/** `read` counts the rows of all matrices through. */
export function sourceFactor(read: Elements, rows: number): Factor {
  return { isTransposed: false, matrix: (batch) => (row, column) => read((Math.imul(batch, rows) + row) | 0, column) };
}

export interface Product {
  readonly type: SumType;
  readonly a: Factor;
  readonly b: Factor;
  /** It has a matrix for each part. */
  readonly out: Stack;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly chunks: number;
  readonly chunkLength: number;
  /** 1 to add to `out`, and 0 to overwrite it. */
  readonly accumulates: number;
}

interface Part {
  readonly a: Elements;
  readonly b: Elements;
  /** The columns of `a`, and the rows of `b`. */
  readonly depth: number;
  put(row: number, column: number, sum: number, adds: boolean): void;
}

function plus(type: SumType, a: number, b: number): number {
  return type === "i32" ? (a + b) | 0 : a + b;
}

function multiplyAdd(type: SumType, sum: number, a: number, b: number): number {
  return plus(type, sum, type === "i32" ? Math.imul(a, b) : a * b);
}

function partOf(acc: Acc, product: Product, part: number): Part {
  const { type, k, chunks, chunkLength } = product;
  const batch = quotient(part, chunks);
  const first = Math.imul(part % chunks, chunkLength);
  const [a, b, out] = [product.a.matrix(batch), product.b.matrix(batch), matrixOf(product.out, part)];
  return {
    a: (row, p) => acc.cast(type, a(row, (first + p) | 0)),
    b: (p, column) => acc.cast(type, b((first + p) | 0, column)),
    // It is never negative. Knowing that, the compiler keeps the counters of loops in 32 bits.
    depth: Math.max(Math.min(chunkLength, (k - first) | 0), 0),
    put(row, column, sum, adds) {
      out[row][column] = adds ? plus(type, out[row][column], sum) : sum;
    },
  };
}

/** A thread for each element: for small matrices, and on a GPU for a few rows. */
export function multiplyByElements(acc: Acc, product: Product & { readonly parts: number }): void {
  const { type, parts, m, n, accumulates } = product;
  for (const [part, row, column] of acc.elements([parts, m, n])) {
    const { a, b, depth, put } = partOf(acc, product, part);
    let sum = acc.cast(type, 0);
    for (let p = 0; p < depth; p++) sum = multiplyAdd(type, sum, a(row, p), b(p, column));
    put(row, column, sum, accumulates !== 0);
  }
}

/** A thread for each matrix of a long batch, where `m`, `n` and `k` are literals. */
export function multiplyByMatrices(acc: Acc, product: Product & { readonly parts: number }): void {
  const { type, parts, m, n, k, accumulates } = product;
  for (const part of acc.elements(parts)) {
    const { a, b, put } = partOf(acc, product, part);
    const [left, right] = [
      tabulate(m * k, (at) => a(quotient(at, k), at % k)),
      tabulate(k * n, (at) => b(quotient(at, n), at % n)),
    ];
    const sums = tabulate(m * n, (at) => {
      let sum = acc.cast(type, 0);
      repeat(k, (p) => {
        sum = multiplyAdd(type, sum, left[quotient(at, n) * k + p], right[p * n + (at % n)]);
      });
      return sum;
    });
    const store = (adds: boolean): void => repeat(m * n, (at) => put(quotient(at, n), at % n, sums[at], adds));
    if (accumulates !== 0) store(true);
    else store(false);
  }
}

export interface Chunks extends Pick<Product, "type" | "out" | "chunks" | "accumulates"> {
  readonly batches: number;
  readonly partial: KernelRows<SumType, 3>;
}

/** Sums the parts of each matrix, where k was cut into chunks. */
export function addChunks(acc: Acc, { type, out, chunks, accumulates, batches, partial }: Chunks): void {
  for (const [batch, row, column] of acc.elements([batches, partial.shape[1], partial.shape[2]])) {
    const first = Math.imul(batch, chunks);
    let sum = acc.cast(type, 0);
    for (let chunk = 0; chunk < chunks; chunk++) sum = plus(type, sum, partial[(first + chunk) | 0][row][column]);
    const line = matrixOf(out, batch)[row];
    line[column] = accumulates !== 0 ? plus(type, line[column], sum) : sum;
  }
}

/** A part's result is cut into `down` by `across` boxes, each of which is a task. */
export interface Boxes extends Tasks {
  readonly down: number;
  readonly across: number;
  readonly height: number;
  readonly width: number;
}

function eachBox(
  acc: Acc,
  product: Product,
  boxes: Boxes,
  visit: (part: Part, top: number, left: number) => void,
): void {
  const { down, across, height, width } = boxes;
  eachTask(acc, boxes, (task) => {
    const band = quotient(task, across);
    visit(partOf(acc, product, quotient(band, down)), Math.imul(band % down, height), Math.imul(task % across, width));
  });
}

export interface Dots extends Product {
  readonly boxes: Boxes;
  readonly block: Block;
  /** The elements that one warp computes together, so that they share their loads. */
  readonly rows: number;
  readonly columns: number;
  /** The tiles that a warp takes in turn. Its rows lie so far apart, and each goes on through memory from tile to tile. */
  readonly tiles: number;
}

/** For a few columns, where both factors lie along k: the lanes of a warp go along k, and add up at the end. */
export function multiplyByDots(acc: Acc, job: Dots): void {
  const { type, m, n, accumulates, rows, columns, tiles } = job;
  const { warpSize } = job.block;
  const { warp } = acc;
  const sumTile = ({ a, b, depth, put }: Part, top: number, left: number): void => {
    const rowOf = (r: number): number => (top + Math.imul(r, tiles)) | 0;
    const sums = tabulate(rows * columns, () => acc.cast(type, 0));
    const step = (p: number): void => {
      const right = tabulate(columns, (c) => b(p, Math.min((left + c) | 0, n - 1)));
      repeat(rows, (r) => {
        const value = a(Math.min(rowOf(r), m - 1), p);
        repeat(columns, (c) => {
          sums[r * columns + c] = multiplyAdd(type, sums[r * columns + c], value, right[c]);
        });
      });
    };
    const whole = depth - (depth % warpSize);
    for (let done = 0; done < whole; done += warpSize) step((done + warp.lane) | 0);
    if (warp.lane < depth - whole) step((whole + warp.lane) | 0);
    repeat(rows * columns, (at) => {
      const [row, column] = [rowOf(quotient(at, columns)), (left + (at % columns)) | 0];
      const total = warp.reduce(sums[at], "add");
      const sum = type === "i32" ? total | 0 : total;
      if (warp.lane === 0 && row >>> 0 < m && column < n) put(row, column, sum, accumulates !== 0);
    });
  };
  eachBox(acc, job, job.boxes, (part, top, left) => {
    const first = (top + Math.imul(rows * warp.index, tiles)) | 0;
    for (let tile = 0; tile < tiles; tile++) sumTile(part, (first + tile) | 0, left);
  });
}

/** The rows of `b` that are read side by side. */
const STREAMS = 8;

/** The most columns of a box, whose sums stay in the first-level cache. */
export const SWEPT_COLUMNS = 1024;

/** For a few rows on a processor: each row of `b` is read once and in order, and added into those of the result. */
export function multiplyBySweeps(acc: Acc, job: Product & { readonly boxes: Boxes; readonly rows: number }): void {
  const { type, m, n, accumulates, boxes, rows } = job;
  const sums = acc.shared(type, [rows, SWEPT_COLUMNS]);
  eachBox(acc, job, boxes, ({ a, b, depth, put }, _, left) => {
    const columns = Math.min(boxes.width, (n - left) | 0);
    const sweep = (first: number, count: number): void => {
      const weights = tabulate(rows * count, (at) =>
        a(Math.min(quotient(at, count), m - 1), (first + (at % count)) | 0),
      );
      for (const column of acc.tileElements(columns)) {
        const values = tabulate(count, (p) => b((first + p) | 0, (left + column) | 0));
        repeat(rows, (r) => {
          let sum = acc.cast(type, 0);
          repeat(count, (p) => {
            sum = multiplyAdd(type, sum, weights[r * count + p], values[p]);
          });
          sums[r][column] = plus(type, sums[r][column], sum);
        });
      }
      acc.syncBlock();
    };
    for (let r = 0; r < rows; r++) for (const column of acc.tileElements(columns)) sums[r][column] = 0;
    acc.syncBlock();
    const whole = depth - (depth % STREAMS);
    for (let first = 0; first < whole; first += STREAMS) sweep(first, STREAMS);
    for (let first = whole; first < depth; first++) sweep(first, 1);
    for (let r = 0; r < m; r++) {
      for (const column of acc.tileElements(columns)) put(r, (left + column) | 0, sums[r][column], accumulates !== 0);
    }
    acc.syncBlock();
  });
}

/** The values of k that a panel holds. So many products of bytes add up exactly in an `f32`. */
export const PANEL_DEPTH = 256;

export interface Panels extends Product {
  readonly boxes: Boxes;
  /** What the panels hold, and their sums are made in. */
  readonly panelType: SumType;
  /** The tile of the result that stays in registers: `rows` by `vectors * lanes`. */
  readonly rows: number;
  readonly vectors: number;
  readonly lanes: number;
  /** The most columns of a box. */
  readonly widest: number;
}

/** A stretch of k, and the columns of a box. */
interface Slab {
  readonly first: number;
  readonly depth: number;
  readonly left: number;
  readonly columns: number;
}

/** Copies a slab of `b` as panels of `[PANEL_DEPTH, vectors * lanes]`. What lies past the last column is never stored. */
function packPanels(acc: Acc, job: Panels, { b }: Part, slab: Slab, packed: KernelRow<SumType>): void {
  const { panelType, vectors, lanes } = job;
  const { first, depth, left, columns } = slab;
  const { lane } = acc.warp;
  const width = vectors * lanes;
  const at = (p: number, column: number): number => acc.cast(panelType, b((first + p) | 0, (left + column) | 0));
  const placeOf = (p: number, start: number, v: number): number =>
    (Math.imul(start, PANEL_DEPTH) + p * width + v * lanes + lane) | 0;
  if (!job.b.isTransposed) {
    for (let p = 0; p < depth; p++) {
      for (let start = 0; start < columns; start += width) {
        repeat(vectors, (v) => {
          const column = (start + v * lanes + lane) | 0;
          packed[placeOf(p, start, v)] = column < columns ? at(p, column) : acc.cast(panelType, 0);
        });
      }
    }
    return;
  }
  for (let start = 0; start < columns; start += width) {
    for (let v = 0; v < vectors; v++) {
      for (let p = 0; p < depth; p += lanes) {
        const own = Math.min(p + lane, depth - 1);
        const square = tabulate(lanes, (c) => at(own, Math.min((start + v * lanes + c) | 0, columns - 1)));
        const turned = transposeInWarp(acc, square);
        repeat(lanes, (r) => {
          packed[placeOf(p + r, start, v)] = turned[r];
        });
      }
    }
  }
}

/**
 * For a processor, whose blocks are one warp. A slab of `b` is packed to stay in the second-level cache, a strip of `a`
 * is copied to stay in the first, and each tile of their product is summed in registers.
 */
export function multiplyByPanels(acc: Acc, job: Panels): void {
  const { type, panelType, m, n, accumulates, boxes, rows, vectors, lanes } = job;
  const { lane } = acc.warp;
  const width = vectors * lanes;
  const packed = acc.shared(panelType, PANEL_DEPTH * job.widest);
  const strip = acc.shared(panelType, rows * PANEL_DEPTH);
  const tile = acc.shared(panelType, [rows, width]);
  const inStrip = (r: number, p: number): number => (job.a.isTransposed ? p * rows + r : r * PANEL_DEPTH + p);

  const copyStrip = ({ a }: Part, { first, depth }: Slab, top: number): void => {
    const copy = (r: number, p: number): void => {
      strip[inStrip(r, p)] = a(Math.min((top + r) | 0, m - 1), (first + p) | 0);
    };
    if (job.a.isTransposed) for (let p = 0; p < depth; p++) for (const r of acc.tileElements(rows)) copy(r, p);
    else for (let r = 0; r < rows; r++) for (const p of acc.tileElements(depth)) copy(r, p);
  };

  const sumTile = (depth: number, start: number): void => {
    const panel = packed.subView(Math.imul(start, PANEL_DEPTH), PANEL_DEPTH * width);
    const sums = tabulate(rows * vectors, () => acc.cast(panelType, 0));
    for (let p = 0; p < depth; p++) {
      const right = tabulate(vectors, (v) => panel[p * width + v * lanes + lane]);
      repeat(rows, (r) => {
        const value = strip[inStrip(r, p)];
        repeat(vectors, (v) => {
          sums[r * vectors + v] = multiplyAdd(panelType, sums[r * vectors + v], value, right[v]);
        });
      });
    }
    repeat(rows * vectors, (at) => {
      tile[quotient(at, vectors)][(at % vectors) * lanes + lane] = sums[at];
    });
  };

  eachBox(acc, job, boxes, (part, top, left) => {
    const [height, columns] = [Math.min(boxes.height, (m - top) | 0), Math.min(boxes.width, (n - left) | 0)];
    for (let first = 0; first < part.depth; first += PANEL_DEPTH) {
      const slab = { first, depth: Math.min(PANEL_DEPTH, (part.depth - first) | 0), left, columns };
      const adds = accumulates !== 0 || first > 0;
      packPanels(acc, job, part, slab, packed);
      for (let done = 0; done < height; done += rows) {
        copyStrip(part, slab, (top + done) | 0);
        acc.syncBlock();
        for (let start = 0; start < columns; start += width) {
          sumTile(slab.depth, start);
          for (let r = 0; r < Math.min(rows, height - done); r++) {
            repeat(vectors, (v) => {
              const [own, row] = [v * lanes + lane, (top + done + r) | 0];
              if (own < columns - start) part.put(row, (left + start + own) | 0, acc.cast(type, tile[r][own]), adds);
            });
          }
        }
        acc.syncBlock();
      }
    }
  });
}

export interface Tiles extends Product {
  readonly boxes: Boxes;
  /** A block is `side` by `side` threads, and each of them has `reach` by `reach` elements of the result. */
  readonly side: number;
  readonly reach: number;
  /** The values of k in shared memory at a time. */
  readonly step: number;
}

/** For a GPU: a block brings tiles of both factors into shared memory, and each thread sums a tile in registers. */
export function multiplyByTiles(acc: Acc, job: Tiles): void {
  const { type, m, n, accumulates, side, reach, step } = job;
  const size = side * reach;
  const [y, x] = [quotient(acc.threadIdx.x, side), acc.threadIdx.x % side];
  // With rows of an odd length, the threads that go down a column meet in no bank.
  const [ofA, ofB] = [acc.shared(type, [step, size + 1]), acc.shared(type, [step, size + 1])];

  // Neighbouring threads read neighbouring elements.
  const fetch = (alongK: boolean, copy: (p: number, place: number) => void): void => {
    if (alongK) for (const [place, p] of acc.tileElements([size, step])) copy(p, place);
    else for (const [p, place] of acc.tileElements([step, size])) copy(p, place);
  };

  eachBox(acc, job, job.boxes, ({ a, b, depth, put }, top, left) => {
    const [height, width] = [(m - top) | 0, (n - left) | 0];
    const zero = acc.cast(type, 0);
    const sums = tabulate(reach * reach, () => zero);
    for (let first = 0; first < depth; first += step) {
      fetch(!job.a.isTransposed, (p, r) => {
        ofA[p][r] = r < height && p < depth - first ? a((top + r) | 0, (first + p) | 0) : zero;
      });
      fetch(job.b.isTransposed, (p, c) => {
        ofB[p][c] = c < width && p < depth - first ? b((first + p) | 0, (left + c) | 0) : zero;
      });
      acc.syncBlock();
      for (let p = 0; p < step; p++) {
        const right = tabulate(reach, (c) => ofB[p][c * side + x]);
        repeat(reach, (r) => {
          const value = ofA[p][r * side + y];
          repeat(reach, (c) => {
            sums[r * reach + c] = multiplyAdd(type, sums[r * reach + c], value, right[c]);
          });
        });
      }
      acc.syncBlock();
    }
    repeat(reach * reach, (at) => {
      const [r, c] = [quotient(at, reach) * side + y, (at % reach) * side + x];
      if (r < height && c < width) put((top + r) | 0, (left + c) | 0, sums[at], accumulates !== 0);
    });
  });
}
