// Kernels that never ask which thread they are, by what it takes to give the result of their loops run in order.
// Each is (acc, out, x, w) on two i32 views of SIZE elements. `x` holds keys from 0 to 12, and `w` is WIDTH.
export const SIZE = 1200;
export const WIDTH = 40;

export const keys = () => Int32Array.from({ length: SIZE }, (_, i) => (i * i + (i >> 3)) % 13);
export const start = () => Int32Array.from({ length: SIZE }, (_, i) => (i * 7) % 11);

function* box(begin: number[], end: number[]) {
  if (begin.length === 0) yield [];
  for (let i = begin[0]; i < end[0]; i++) for (const rest of box(begin.slice(1), end.slice(1))) yield [i, ...rest];
}

/** Runs a kernel's body as plain JavaScript. */
export const plainAcc = {
  elements(begin, end?) {
    if (end === undefined) return this.elements(Array.isArray(begin) ? begin.map(() => 0) : 0, begin);
    return Array.isArray(end) ? box(begin, end) : [...box([begin], [end])].flat();
  },
  f32: Math.fround,
  local: (_, length) => new Int32Array(length),
};

const free = {
  "the turn's index": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[i] += x[i];
  },
  "y * width + x": (acc, out, x, w) => {
    for (const [r, c] of acc.elements([Math.floor(x.length / w), w])) out[r * w + c] += x[c];
  },
  "a width that was loaded": (acc, out, x) => {
    const width = x[3];
    for (const [r, c] of acc.elements([20, width])) out[r * width + c] += c;
  },
  "three dimensions in one": (acc, out, x, w) => {
    for (const [z, y, c] of acc.elements([3, x[3], w])) out[(z * x[3] + y) * w + c]++;
  },
  "a row and a column from one index": (acc, out, x, w) => {
    for (const i of acc.elements(x.length)) out[Math.floor(i / w) * w + (i % w)] += x[i];
  },
  "4 * i + c": (acc, out, x) => {
    for (const i of acc.elements(x.length >> 2)) {
      for (let c = 0; c < 3; c++) out[4 * i + c] += x[i];
      out[4 * i + 3] -= out[4 * i];
    }
  },
  "a row in an inner loop": (acc, out, x, w) => {
    for (const r of acc.elements(30)) for (let c = 1; c < w; c++) out[r * w + c] += out[r * w + c - 1] + x[c];
  },
  "a column in an inner loop": (acc, out, x, w) => {
    for (const c of acc.elements(w)) for (let at = c + w; at < x.length; at += w) out[at] += out[at - w];
  },
  "a chunk that is cut off at the end": (acc, out, x) => {
    for (const part of acc.elements(Math.ceil(x.length / 7))) {
      for (let i = part * 7; i < Math.min(part * 7 + 7, x.length); i++) out[i] += x[i];
    }
  },
  "bins of the turn's own": (acc, out, x) => {
    for (const r of acc.elements(70)) for (let k = 0; k < 16; k++) out[r * 16 + (x[r + k] & 15)]++;
  },
  "an index from the end": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x.length - 1 - i] += x[i];
  },
  "a reversal in place": (acc, out) => {
    for (const i of acc.elements(out.length >> 1))
      [out[i], out[out.length - 1 - i]] = [out[out.length - 1 - i], out[i]];
  },
  "a transposition in place": (acc, out) => {
    for (const [r, c] of acc.elements([30, 30])) {
      if (c > r) [out[r * 30 + c], out[c * 30 + r]] = [out[c * 30 + r], out[r * 30 + c]];
    }
  },
  "the red cells of a chequerboard": (acc, out, _, w) => {
    for (const [r, c] of acc.elements([1, 1], [29, w - 1])) {
      if ((r + c) % 2 !== 0) continue;
      out[r * w + c] = out[r * w + c - 1] + out[r * w + c + 1] + out[(r - 1) * w + c] + out[(r + 1) * w + c];
    }
  },
  "a step of elimination": (acc, out, _, w) => {
    const k = w >> 3;
    for (const [r, c] of acc.elements([k + 1, k + 1], [30, w])) out[r * w + c] -= out[r * w + k] * out[k * w + c];
  },
  "one half added to the other": (acc, out) => {
    const half = out.length >> 1;
    for (const i of acc.elements(half)) out[i] += out[i + half];
  },
  "an update by one turn": (acc, out, x, w) => {
    for (const i of acc.elements(x.length)) if (i === w) out[0] += x[i];
  },
  "a second loop over the same range": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[i] = x[i];
    for (const i of acc.elements(out.length)) out[i] *= 3;
  },
  "steps around a loop": (acc, out, x) => {
    for (let step = 0; step < 3; step++) for (const i of acc.elements(x.length)) out[i] += x[i] * step;
  },
  "a return past the end": (acc, out, x, w) => {
    for (const i of acc.elements(x.length)) {
      if (i >= w) return;
      out[i] += x[i];
    }
  },
  "a store and an update beside the loop": (acc, out, x) => {
    out[0] = x.length;
    out[1]++;
    for (const i of acc.elements(2, x.length)) out[i] = x[i];
  },
  "pairs that are swapped where the data say so": (acc, out, x) => {
    for (const i of acc.elements(x.length - 1)) {
      if (i % 2 === 0 && x[i] > x[i + 1]) [out[i], out[i + 1]] = [out[i + 1], out[i]];
    }
  },
  "a flag that many turns raise": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] > 3) out[x[i]] = 1;
  },
  "a scratch array from outside the loop": (acc, out, x) => {
    const window = acc.local("i32", 5);
    for (const i of acc.elements(x.length - 5)) {
      for (let k = 0; k < 4; k++) window[k] = x[i + k];
      window[4] = i;
      out[i] = window[x[i] % 5];
    }
  },
};

const atomic = {
  "counting by key from a default, with a term that a branch chooses": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i] & 3] = (out[x[i] & 3] ?? 0) + (i & 1 ? x[i] * x[i] : 0);
  },
  "counting by key": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i]]++;
  },
  "a sum that is written out": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i]] = i + out[x[i]] - 3;
  },
  "a guarded count": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] > 4) out[0]--;
  },
  "several statistics": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      out[2 * x[i]] += i;
      out[2 * x[i] + 1] = Math.max(out[2 * x[i] + 1], i);
    }
  },
  "sums of rows": (acc, out, x, w) => {
    for (const [r, c] of acc.elements([30, w])) out[r] += x[r * w + c];
  },
  "rows that overlap": (acc, out, x, w) => {
    for (const [r, c] of acc.elements([25, w + 1])) out[r * w + c] += x[c];
  },
  "a spread to both neighbours": (acc, out, x) => {
    for (const i of acc.elements(1, x.length - 1)) {
      out[i - 1] += x[i];
      out[i + 1] -= x[i] * 2;
    }
  },
  "the greatest, by a test": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] > out[0]) out[0] = x[i];
  },
  "the least and the greatest of each key, by tests": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      const [k, v] = [2 * x[i], ((i * 37) % 1009) - 500];
      if (v <= out[k]) out[k] = v;
      if (out[k + 1] < v) out[k + 1] = v;
    }
  },
  "the greatest of some, by a test": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (i % 3 === 1 && x[i] < 12 && x[i] > out[i & 1]) out[i & 1] = x[i];
  },
  "the latest of some for each key, by a test": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] !== 5 && i > out[x[i]]) out[x[i]] = i;
  },
  "a hash that wraps": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[Math.imul(i, 1 << 23) >>> 23] ^= i;
  },
};

const inOrder = {
  "a change by key that no atomic can make": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i] & 3] = ((out[x[i] & 3] || 1) + i) % 1009;
  },
  "a sum in a variable": (acc, out, x) => {
    let sum = 0;
    for (const i of acc.elements(x.length)) sum += x[i];
    out[0] = sum;
  },
  "a counter across turns": (acc, out, x) => {
    let next = 0;
    for (const i of acc.elements(x.length)) if (x[i] > 5) out[next++] = i;
  },
  "a ring of recent values": (acc, out, x) => {
    const ring = acc.local("i32", 2);
    for (const i of acc.elements(x.length)) {
      ring[i % 2] = x[i];
      out[i] = ring[0] + ring[1];
    }
  },
  "a search that breaks": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      if (x[i] === 12 && i > 100) break;
      out[i] = -1;
    }
  },
  "a return that skips a later loop": (acc, out, x, w) => {
    for (const i of acc.elements(100)) {
      if (i >= w) return;
      out[i] = 1;
    }
    for (const i of acc.elements(200, 400)) out[i] = x[i];
  },
  "a running sum": (acc, out, x) => {
    for (const i of acc.elements(1, x.length)) out[i] = out[i - 1] + x[i];
  },
  "a blur in place": (acc, out) => {
    for (const i of acc.elements(out.length)) out[i] = (out[Math.max(i - 1, 0)] + out[i] + 1) >> 1;
  },
  "a shift by an argument": (acc, out, _, w) => {
    for (const i of acc.elements(out.length - w)) out[i + w] = out[i];
  },
  "the last turn's store": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[0] = x[i];
  },
  "gaps filled from the element before": (acc, out, x) => {
    for (const i of acc.elements(1, x.length)) if (x[i] < 9) out[i] = out[i - 1];
  },
  "a masked relaxation with clamped neighbours": (acc, out, x, w) => {
    for (const i of acc.elements(x.length)) {
      if (x[i] === 3) continue;
      out[i] = (out[Math.max(i - w, 0)] + x[i]) >> 1;
    }
  },
  "a tally with as many keys as turns": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i]] = (out[x[i]] * 31 + i) % 1009;
  },
  "a search for the best": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] * i > out[0]) out[0] = x[i] * i;
  },
  "a depth buffer": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      const depth = (i * 37) % 101;
      if (depth > out[2 * x[i]]) {
        out[2 * x[i]] = depth;
        out[2 * x[i] + 1] = i;
      }
    }
  },
  "a depth buffer that spans are drawn into": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      const depth = (i * 37) % 101;
      for (let k = x[i]; k < x[i] + 5; k++) {
        if (i % 7 === 0 || depth <= out[k]) continue;
        out[k] = depth;
      }
    }
  },
  "the place of each row's greatest, over rows and columns": (acc, out, x, w) => {
    for (const [r, c] of acc.elements([30, w])) {
      const value = x[r * w + c] + 5;
      if (value > out[r]) {
        out[r] = value;
        out[100 + r] = c;
      }
    }
  },
  "a tested store where other turns may add": (acc, out, x) => {
    for (const i of acc.elements(1000)) {
      out[i + (x[i] & 1)] += i;
      if (i % 3 === 1 && x[i] >= out[i + 1]) out[i + 1] = x[i];
    }
  },
  "a hash of some terms for each remainder": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (x[i] > 3) out[i & 3] = (out[i & 3] * 31 + x[i]) % 1009;
  },
  "the first to claim each key": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (out[x[i]] < 11) out[x[i]] = 11 + i;
  },
  "a count of the keys that are new": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      if (out[x[i]] === -1) continue;
      out[x[i]] = -1;
      out[100]++;
    }
  },
  "the greatest, by a choice": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[0] = x[i] > out[0] ? x[i] : out[0];
  },
  "a pivot that the loop changes": (acc, out) => {
    const pivot = out[1];
    for (const i of acc.elements(out.length)) out[i] -= pivot;
  },
  "a second loop that reads what the first wrote": (acc, out, x) => {
    for (const i of acc.elements(600)) out[i] = x[i];
    for (const i of acc.elements(600)) out[600 + i] = out[x[i]];
  },
  "bins that are cleared first": (acc, out, x) => {
    for (const k of acc.elements(13)) out[k] = 0;
    for (const i of acc.elements(x.length)) out[x[i]]++;
  },
  "slots that are handed out by key": (acc, out, x) => {
    for (const i of acc.elements(500)) out[100 + x[i] * 80 + (out[x[i]]++ % 80)] = i;
  },
  "a count with a limit": (acc, out, x) => {
    for (const i of acc.elements(x.length)) if (out[x[i]] < 30) out[x[i]]++;
  },
  "updates that do not commute": (acc, out, x) => {
    for (const i of acc.elements(x.length)) {
      out[x[i]] += i;
      out[12 - x[i]] ^= i;
    }
  },
  "a fraction that an integer drops": (acc, out, x) => {
    for (const i of acc.elements(x.length)) out[x[i]] += acc.f32((i % 5) - 2) * 0.75;
  },
  "a plain loop": (_, out, x) => {
    for (let i = 0; i < x.length; i++) out[i] += x[i];
  },
};

export const LOOP_CASES = { free, atomic, inOrder };
