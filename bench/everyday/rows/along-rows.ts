// Each turn works along a row of its own.
import { readonlyView, view } from "warpweft";
import { row } from "../row.ts";

export const matvec = row({
  title: "Matrix times vector, f32",
  sizes: [2000, 1000],
  signature: [view("f32"), readonlyView("f32", 2), readonlyView("f32")],
  arguments: (m, n) => [[m], [m, n], [n]],
  body(acc, y, a, x) {
    for (const i of acc.elements(y.length)) {
      let sum = 0;
      for (let k = 0; k < x.length; k++) sum += a[i][k] * x[k];
      y[i] = sum;
    }
  },
});

export const gesummv = row({
  title: "gesummv, flat f64",
  sizes: [900],
  signature: [view("f64"), readonlyView("f64"), readonlyView("f64"), readonlyView("f64"), "i32"],
  arguments: (n) => [[n], [n * n], [n * n], [n], n],
  body(acc, y, a, b, x, n) {
    for (const i of acc.elements(n)) {
      let first = 0;
      let second = 0;
      for (let j = 0; j < n; j++) {
        first += a[i * n + j] * x[j];
        second += b[i * n + j] * x[j];
      }
      y[i] = 1.5 * first + 1.2 * second;
    }
  },
});

export const byteDots = row({
  title: "Dot products of i8 rows",
  sizes: [10000, 384],
  signature: [view("i32"), readonlyView("i8", 2), readonlyView("i8")],
  arguments: (m, n) => [[m], [m, n], [n]],
  body(acc, scores, rows, query) {
    for (const i of acc.elements(scores.length)) {
      let dot = 0;
      for (let k = 0; k < query.length; k++) dot += rows[i][k] * query[k];
      scores[i] = dot;
    }
  },
});

export const byteDistances = row({
  title: "Mean absolute differences of u8 rows",
  sizes: [4000, 1024],
  signature: [view("f64"), readonlyView("u8"), readonlyView("u8")],
  arguments: (m, n) => [[m], [m * n], [n]],
  body(acc, means, rows, query) {
    const n = query.length;
    for (const i of acc.elements(means.length)) {
      let total = 0;
      for (let k = 0; k < n; k++) total += Math.abs(rows[i * n + k] - query[k]);
      means[i] = total / n;
    }
  },
});

export const distances = row({
  title: "Distances between all pairs, f32",
  sizes: [400, 500, 128],
  signature: [view("f32", 2), readonlyView("f32", 2), readonlyView("f32", 2)],
  arguments: (m, n, d) => [
    [m, n],
    [m, d],
    [n, d],
  ],
  body(acc, out, a, b) {
    for (const [i, j] of acc.elements(out.shape)) {
      let sum = 0;
      for (let k = 0; k < a.shape[1]; k++) {
        const difference = a[i][k] - b[j][k];
        sum += difference * difference;
      }
      out[i][j] = Math.sqrt(sum);
    }
  },
});

export const nearest = row({
  title: "Nearest of 32 centres, flat f32",
  sizes: [10000, 32, 48],
  signature: [view("f32"), readonlyView("f32"), readonlyView("f32"), "i32", "i32"],
  arguments: (n, k, d) => [[n], [n * d], [k * d], k, d],
  body(acc, out, points, centres, k, d) {
    for (const i of acc.elements(out.length)) {
      let best = Infinity;
      for (let c = 0; c < k; c++) {
        let sum = 0;
        for (let j = 0; j < d; j++) sum += (points[i * d + j] - centres[c * d + j]) ** 2;
        if (sum < best) best = sum;
      }
      out[i] = best;
    }
  },
});

export const softmax = row({
  title: "Softmax of rows, f32",
  sizes: [1000, 1000],
  signature: [view("f32", 2), readonlyView("f32", 2)],
  arguments: (m, n) => [
    [m, n],
    [m, n],
  ],
  elements: (m) => [m],
  body(acc, out, x) {
    const [rows, n] = x.shape;
    for (const i of acc.elements(rows)) {
      let top = -Infinity;
      for (let j = 0; j < n; j++) top = Math.max(top, x[i][j]);
      let sum = 0;
      for (let j = 0; j < n; j++) {
        out[i][j] = Math.exp(x[i][j] - top);
        sum += out[i][j];
      }
      for (let j = 0; j < n; j++) out[i][j] /= sum;
    }
  },
});

export const layerNorm = row({
  title: "Layer norm, flat f32",
  sizes: [1000, 768],
  signature: [view("f32"), readonlyView("f32"), readonlyView("f32")],
  arguments: (m, n) => [[m * n], [m * n], [n]],
  elements: (m) => [m],
  body(acc, out, x, gain) {
    const n = gain.length;
    for (const i of acc.elements(x.length / n)) {
      let mean = 0;
      for (let j = 0; j < n; j++) mean += x[i * n + j];
      mean /= n;
      let variance = 0;
      for (let j = 0; j < n; j++) variance += (x[i * n + j] - mean) ** 2;
      const scale = 1 / Math.sqrt(variance / n + 1e-5);
      for (let j = 0; j < n; j++) out[i * n + j] = (x[i * n + j] - mean) * scale * gain[j];
    }
  },
});

export const rowMaxima = row({
  title: "Maxima of rows, f64",
  sizes: [2000, 500],
  signature: [view("f64"), readonlyView("f64", 2)],
  arguments: (m, n) => [[m], [m, n]],
  body(acc, out, x) {
    for (const i of acc.elements(out.length)) {
      let best = x[i][0];
      for (let j = 1; j < x.shape[1]; j++) if (x[i][j] > best) best = x[i][j];
      out[i] = best;
    }
  },
});

export const mvt = row({
  title: "mvt, adding in place, f64",
  sizes: [1000],
  signature: [view("f64"), readonlyView("f64", 2), readonlyView("f64")],
  arguments: (n) => [[n], [n, n], [n]],
  body(acc, x, a, y) {
    for (const i of acc.elements(x.length)) {
      for (let j = 0; j < y.length; j++) x[i] += a[i][j] * y[j];
    }
  },
});

export const argmax = row({
  title: "Places of the maxima of rows, f32",
  sizes: [2000, 1000],
  signature: [view("i32"), readonlyView("f32", 2)],
  arguments: (m, n) => [[m], [m, n]],
  body(acc, out, x) {
    for (const i of acc.elements(out.length)) {
      let best = 0;
      for (let j = 1; j < x[i].length; j++) if (x[i][j] > x[i][best]) best = j;
      out[i] = best;
    }
  },
});

export const smooth = row({
  title: "Exponential smoothing along rows, f64",
  sizes: [1000, 500],
  signature: [view("f64", 2), readonlyView("f64", 2)],
  arguments: (m, n) => [
    [m, n],
    [m, n],
  ],
  elements: (m) => [m],
  body(acc, out, x) {
    for (const i of acc.elements(out.length)) {
      let level = 0;
      for (let j = 0; j < x.shape[1]; j++) {
        level = 0.9 * level + 0.1 * x[i][j];
        out[i][j] = level;
      }
    }
  },
});
