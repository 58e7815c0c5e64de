// Stencils, images and updates in place.
import { readonlyView, view } from "warpweft";
import { row } from "../row.ts";

export const jacobi = row({
  title: "jacobi-2d, 200 launches, f64",
  sizes: [250],
  steps: 200,
  signature: [view("f64", 2), readonlyView("f64", 2)],
  arguments: (n) => [
    [n, n],
    [n, n],
  ],
  body(acc, b, a) {
    const n = a.shape[0];
    for (const [i, j] of acc.elements(a.shape)) {
      if (i === 0 || j === 0 || i === n - 1 || j === n - 1) continue;
      b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j]);
    }
  },
});

export const heat3d = row({
  title: "heat-3d, 10 launches, f64",
  sizes: [80],
  steps: 10,
  signature: [view("f64", 3), readonlyView("f64", 3)],
  arguments: (n) => [
    [n, n, n],
    [n, n, n],
  ],
  body(acc, b, a) {
    const last = a.shape[0] - 1;
    for (const [i, j, k] of acc.elements(a.shape)) {
      if (i > 0 && i < last && j > 0 && j < last && k > 0 && k < last) {
        const around =
          a[i + 1][j][k] + a[i - 1][j][k] + a[i][j + 1][k] + a[i][j - 1][k] + a[i][j][k + 1] + a[i][j][k - 1];
        b[i][j][k] = a[i][j][k] + 0.125 * (around - 6 * a[i][j][k]);
      }
    }
  },
});

export const fdtd = row({
  title: "fdtd-2d, one field, flat f32",
  sizes: [1000, 1200],
  signature: [view("f32"), readonlyView("f32"), readonlyView("f32"), "i32", "i32"],
  arguments: (m, n) => [[m * n], [m * n], [m * n], m, n],
  elements: (m, n) => [m - 1, n - 1],
  body(acc, hz, ex, ey, m, n) {
    for (const [i, j] of acc.elements([m - 1, n - 1])) {
      const at = i * n + j;
      hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
    }
  },
});

export const blur = row({
  title: "3 x 3 blur, u8",
  sizes: [1080, 1920],
  signature: [view("u8", 2), readonlyView("u8", 2)],
  arguments: (h, w) => [
    [h, w],
    [h, w],
  ],
  body(acc, out, image) {
    const [height, width] = image.shape;
    for (const [y, x] of acc.elements(image.shape)) {
      if (y < 1 || x < 1 || y >= height - 1 || x >= width - 1) continue;
      let sum = 0;
      for (let dy = -1; dy <= 1; dy++) {
        for (let dx = -1; dx <= 1; dx++) sum += image[y + dy][x + dx];
      }
      out[y][x] = Math.floor(sum / 9);
    }
  },
});

export const blend = row({
  title: "Blend of two images, u8",
  sizes: [2000000],
  signature: [view("u8"), readonlyView("u8"), readonlyView("u8")],
  arguments: (n) => [[n], [n], [n]],
  body(acc, out, a, b) {
    for (const i of acc.elements(out.length)) out[i] = Math.min(255, (3 * a[i] + 2 * b[i] + 2) >> 2);
  },
});

export const filter = row({
  title: "Filter of 31 taps, f32",
  sizes: [500000, 31],
  signature: [view("f32"), readonlyView("f32"), readonlyView("f32")],
  arguments: (n, taps) => [[n], [n + taps], [taps]],
  body(acc, out, signal, taps) {
    for (const i of acc.elements(out.length)) {
      let sum = 0;
      for (let k = 0; k < taps.length; k++) sum += signal[i + k] * taps[k];
      out[i] = sum;
    }
  },
});

export const relax = row({
  title: "A step of floyd-warshall, guarded and in place, f32",
  sizes: [700],
  signature: [view("f32", 2), "i32"],
  arguments: (n) => [[n, n], n >> 1],
  body(acc, path, k) {
    for (const [i, j] of acc.elements(path.shape)) {
      const through = path[i][k] + path[k][j];
      if (through < path[i][j]) path[i][j] = through;
    }
  },
});

export const gemver = row({
  title: "gemver, the update of rank 2, f64",
  sizes: [800],
  signature: [view("f64", 2), readonlyView("f64"), readonlyView("f64")],
  arguments: (n) => [[n, n], [n], [n]],
  body(acc, a, u, v) {
    for (const [i, j] of acc.elements(a.shape)) a[i][j] += u[i] * v[j] + v[i] * u[j];
  },
});

export const colourBlur = row({
  title: "3 x 3 blur of each RGBA channel, edges skipped, flat u8",
  sizes: [720, 1280],
  signature: [view("u8"), readonlyView("u8"), "i32", "i32"],
  arguments: (h, w) => [[4 * h * w], [4 * h * w], h, w],
  elements: (h, w) => [h, w],
  body(acc, out, image, height, width) {
    for (const [y, x] of acc.elements([height, width])) {
      for (let c = 0; c < 4; c++) {
        let sum = 0;
        let count = 0;
        for (let v = y - 1; v <= y + 1; v++) {
          for (let u = x - 1; u <= x + 1; u++) {
            if (v < 0 || v >= height || u < 0 || u >= width) continue;
            sum += image[(v * width + u) * 4 + c];
            count++;
          }
        }
        out[(y * width + x) * 4 + c] = Math.floor(sum / count);
      }
    }
  },
});

export const life = row({
  title: "Life on a torus, u8",
  sizes: [1000, 2000],
  signature: [view("u8", 2), readonlyView("u8", 2)],
  arguments: (h, w) => [
    [h, w],
    [h, w],
  ],
  body(acc, next, cells) {
    const [h, w] = cells.shape;
    for (const [y, x] of acc.elements(cells.shape)) {
      let around = 0;
      for (let dy = -1; dy <= 1; dy++) {
        for (let dx = -1; dx <= 1; dx++) {
          if (dx !== 0 || dy !== 0) around += cells[(y + dy + h) % h][(x + dx + w) % w] & 1;
        }
      }
      next[y][x] = around === 3 || (around === 2 && (cells[y][x] & 1) === 1) ? 1 : 0;
    }
  },
});

export const centre = row({
  title: "Short rows less their means, f32",
  sizes: [100000, 12],
  signature: [view("f32", 2), readonlyView("f32", 2), readonlyView("f32")],
  arguments: (m, n) => [[m, n], [m, n], [n]],
  body(acc, out, samples, means) {
    for (const [i, j] of acc.elements(out.shape)) out[i][j] = samples[i][j] - means[j];
  },
});
