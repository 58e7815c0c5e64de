import { type Case, given, needing } from "./language-cases.ts";

const on = (fn): Case => given("small", "small", "f64", fn);
/** An integer that may be `undefined` is stored as NaN, and only an `f64` holds both. */
const withUndefined = (fn): Case => needing("f64", on(fn));

export const STATEMENT_CASES: Record<string, Case> = {
  "labels, on loops and on blocks": on((a, b) => {
    let trace = 0;
    rows: for (let y = 0; y < a; y++) {
      columns: for (let x = 0; ; x++) {
        if (x > b) continue rows;
        if (x * y > 20) break rows;
        do {
          if (x % 3 === 0) continue columns;
          if (x % 3 === 1) continue;
          trace += 100;
        } while (false);
        trace += x;
      }
    }
    done: {
      if (a > b) break done;
      trace = 1 - trace;
    }
    return [trace];
  }),

  "a switch falls through, wherever its default stands": on((a, b) => {
    let [trace, tests, result] = [0, 0, undefined];
    const tested = (value) => (tests++, value);
    switch (a) {
      case tested(1):
        trace += 1;
      default:
        trace += 10;
      case tested(b):
      case tested(5):
        trace += 100;
        if (b > 3) break;
      case tested(8): {
        const last = 1000;
        trace += last;
      }
    }
    switch (b) {
      default:
        result = 0.5;
        break;
      case 2:
        result = 7;
    }
    for (let n = 0; n < a; n++) {
      switch (n % 3 ? (n % 2 ? "odd" : "even") : "third") {
        case "odd":
          continue;
        case "third":
          trace += 10000;
      }
      trace += 0.25;
    }
    switch (true) {
      case a > b:
        return [trace, tests, result, 1];
      case a < b:
        return [trace, tests, result, 2];
    }
    return [trace, tests, result, 3];
  }),

  "operands are evaluated from left to right": on((a, b) => {
    let n = a;
    const next = () => (n = (n * 3 + 1) % 17);
    const list = [1, 2, 3, 4];
    let i = 0;
    list[i++] = i++;
    list[i] += list[++i] = b;
    let sum = a;
    sum += (sum = b) + sum;
    return [n + next() * n, next() - next(), n++ + ++n, (next(), n), sum, ...list];
  }),

  "short circuits skip their right side": on((a, b) => {
    let calls = 0;
    const count = (value) => (calls++, value);
    let [x, y, z] = [a, a, a > 2 ? null : a];
    x ||= count(b);
    y &&= count(b);
    z ??= count(b);
    return [a && count(b), a || count(b), (a > 3 ? undefined : a) ?? count(-1), !(a && b) || count(9), x, y, z, calls];
  }),

  "var, hoisting and shadowing": withUndefined((a, b) => {
    const early = typeof late;
    for (var k = 0; k < a; k++) var late = twice(k);
    {
      const a = 100;
      b += a;
    }
    function twice(a) {
      var a;
      return (a *= 2);
    }
    let last;
    for (const value of [1, 2, 3]) if (value < a) last = value;
    return [k, late ?? -1, early === "undefined", b, last];
  }),

  "closures keep and change their variables": on((a, b) => {
    const counter = (step) => {
      let count = 0;
      return { next: () => (count += step), peek: () => count };
    };
    const [first, second] = [counter(a), counter(0.5)];
    for (let n = 0; n < b; n++) (n % 2 ? first : second).next();
    const pickOne = (k) => {
      const doubled = k * 2;
      if (k > 2) return (v) => v + doubled;
      return (v) => v * doubled;
    };
    let frozen = 0;
    for (let i = 0, get = () => i; i < a; i++) frozen += get() + 1;
    const times = (n, body) => {
      for (let k = 0; k < n; k++) body(k);
    };
    let total = 0;
    times(a, (y) => times(b, (x) => (total += x * y + 0.25)));
    const compose = (f, g) => (v) => f(g(v));
    return [
      first.peek(),
      second.peek(),
      pickOne(a)(b),
      frozen,
      total,
      compose(compose(Math.abs, pickOne(1)), Math.sqrt)(a * a),
      [Math.min, Math.max][a & 1](a, b),
    ];
  }),

  "destructuring, defaults, rest and spread": on((a, b) => {
    const f = ({ x, y: [p, , q = x + 1] = [7], ...others }, scale = x * 2, ...more) =>
      x + p + q + others.z * scale + more.length;
    const point = { x: a, z: b, ["w" + 1]: 4 };
    let [u, v, ...tail] = [a, b, 1, 2];
    [u, v] = [v, u + v];
    ({ x: tail[0], missing: tail[1] = 9 } = point);
    const merged = { ...point, z: 1, ...(a > 2 ? { x: 0.5 } : { x: 2 }) };
    return [
      f(point),
      f({ ...point, y: [1, 2, 3] }, a > 2 ? undefined : 3, 0, 0),
      u,
      v,
      ...tail,
      merged.x,
      merged.w1,
      Math.max(...tail, u),
    ];
  }),

  "objects change in place, in branches and in loops": on((a, b) => {
    const body = {
      at: { x: 0, y: a },
      path: [0, 0, 0],
      speed() {
        return this.at.x + this.at.y;
      },
    };
    for (let n = 0; n < b; n++) {
      body.at.x += 0.5;
      if (n % 2) body.at.y--;
      body.path[n % 3] += n;
    }
    let [older, newer] = [{ v: 0 }, { v: 1 }];
    for (let n = 0; n < a; n++) {
      older = newer;
      newer = { v: older.v };
      newer.v += n;
    }
    const moved = (p) => ((p.v *= 2), p);
    newer = moved({ ...newer });
    body.added = 5;
    return [body.speed(), ...body.path, older.v, newer.v, body.added];
  }),

  "arrays are indexed at run time": on((a, b) => {
    const grid = [
      [1, 2, 3],
      [4, 5, 6],
    ];
    grid[a % 2][b % 3] = a + 0.5;
    const points = [
      { x: 1, y: a },
      { x: b, y: 2 },
      { y: 3, x: 4 },
    ];
    points[a % 3].x += 10;
    const sorted = [a, 4, b, 9, 1];
    for (let end = sorted.length - 1; end > 0; end--) {
      for (let n = 0; n < end; n++)
        if (sorted[n] > sorted[n + 1]) [sorted[n], sorted[n + 1]] = [sorted[n + 1], sorted[n]];
    }
    let sum = 0;
    for (const digit of [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]) {
      if (digit === a) break;
      sum = sum * 2 + digit;
    }
    for (const [x, y] of [
      [1, a],
      [b, 2],
    ])
      sum += x * y;
    return [
      ...grid[0],
      ...grid[1],
      points[b % 3].x,
      points[b % 3].y,
      ...sorted,
      sum,
      [2, 3, 5, 7, 11, 13, 17][((a * 2) / 2) % 7],
    ];
  }),

  "an object may be absent": withUndefined((a, b) => {
    const find = (limit) => {
      for (let n = 1; n < limit; n++) if (n * n > b) return { n, square: n * n };
      return null;
    };
    const hit = find(a);
    let best = null;
    for (let n = 0; n < a; n++) if (!best || (n * 7) % 5 > best.score) best = { n, score: (n * 7) % 5 };
    if (best) best.n += 100;
    return [hit ? hit.n : -1, hit?.square ?? -2, hit === null, (hit || { n: 9 }).n, (hit && hit.n) || 0, best?.n];
  }),

  "variables swap their arrays or hand them on, and results may be absent": withUndefined((a, b) => {
    let [from, to] = [
      [1, a],
      [0, 0],
    ];
    let [older, newer] = [{ n: 0 }, { n: 1 }];
    for (let step = 0; step < b; step++) {
      to[step % 2] = (from[0] + from[1]) % 97;
      if (step !== a) [from, to] = [to, from];
      newer.n += older.n + step;
      older = newer;
      newer = { n: 0 };
    }
    const sector = (turn) => {
      switch (turn % 2) {
        case 0:
          return [a, 0.5];
        case 1:
          return [2, b];
      }
    };
    const [first, second] = sector(a);
    let sum = 0;
    for (const part of sector(b)) sum += part;
    const hit = a > b && { distance: a - b };
    return [...from, ...to, older.n, first, second, sum, hit ? hit.distance : -1];
  }),

  "a local array is zeroed each time, and may leave its branch": on((a, b, acc) => {
    let sum = 0;
    for (let n = 0; n < a; n++) {
      const tally = acc.local("i32", 4);
      tally[n % 4] += b;
      for (const count of tally) sum += count;
    }
    const chosen = a > b ? acc.local("u8", 2) : acc.local("f32", 3);
    chosen[1] = 300.5;
    let [from, to] = [acc.local("i32", 2), acc.local("i32", 2)];
    for (let n = 0; n < b; n++) {
      to[0] = from[1] + 1;
      to[1] = from[0] + n;
      [from, to] = [to, from];
    }
    const [first, second, third = -1] = from;
    return [sum, chosen[1], chosen.length, first, second, third, ...to];
  }),
};
