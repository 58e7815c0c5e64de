// Functions of two small whole numbers that must give the same arrays in a kernel as in JavaScript.
import { kernel, readonlyView, view } from "warpweft";

const INPUTS = [0, 1, 2, 3, 5, 8];

/** `compiled` is what the kernel calls in place of `fn`. */
export async function resultsOf(queue, fn, options = {}, compiled = fn) {
  const { device } = queue;
  const [type, Results] = device.features.has("f64") ? ["f64", Float64Array] : ["f32", Float32Array];
  const xs = Int32Array.from(INPUTS.flatMap((x) => INPUTS.map(() => x)));
  const ys = Int32Array.from(INPUTS.flatMap(() => INPUTS));
  const expected = Array.from(xs, (x, n) => Array.from(Results.from(fn(x, ys[n]), Number)));
  const width = expected[0].length;
  const run = kernel(
    [view(type, 2), readonlyView("i32"), readonlyView("i32")],
    (acc, out, x, y) => {
      for (const i of acc.elements(x.length)) out[i] = [...compiled(x[i], y[i])];
    },
    options,
  );
  const out = device.alloc(type, [xs.length, width]);
  queue.launch(run, { elements: xs.length }, out, device.from(xs), device.from(ys));
  const flat = await queue.read(out);
  return { actual: expected.map((_, n) => Array.from(flat.subarray(n * width, (n + 1) * width))), expected };
}

class Vec {
  static readonly ONE = new Vec(1, 1);
  static made = "static";
  x: number;
  y: number;
  constructor(x = 0, y = 0) {
    this.x = x;
    this.y = y;
  }
  static diagonal(t: number) {
    return new this(t, t);
  }
  get sum() {
    return this.x + this.y;
  }
  set sum(total: number) {
    this.y = total - this.x;
  }
  add(other: Vec) {
    this.x += other.x;
    this.y += other.y;
    return this;
  }
  plus(other: Vec) {
    return this.clone().add(other);
  }
  clone() {
    return new (this.constructor as typeof Vec)(this.x, this.y);
  }
  *[Symbol.iterator]() {
    yield this.x;
  }
}

abstract class Shape {
  weight = 2;
  constructor(readonly at: Vec) {}
  abstract area(): number;
  cost() {
    return this.weight * this.area() + this.at.x;
  }
  get label() {
    return 1;
  }
}

class Square extends Shape {
  constructor(
    at: Vec,
    private side: number,
  ) {
    super(at);
  }
  area() {
    return this.side ** 2;
  }
}

class Strip extends Shape {
  override weight = 3;
  size = new Vec(2, 5);
  area() {
    return this.size.x * this.size.y;
  }
  override cost() {
    return super.cost() + 100;
  }
  override get label() {
    return super.label + 1;
  }
}

class Counter {
  static #step = 2;
  #count: number;
  constructor(start: number) {
    this.#count = start;
  }
  #bump(by: number) {
    this.#count += by * Counter.#step;
  }
  get #twice() {
    return 2 * this.#count;
  }
  next(by: number) {
    this.#bump(by);
    return this.#twice;
  }
  peek() {
    return this.#twice;
  }
}

function Old(this: any, v: number) {
  this.v = v;
}
Old.prototype.grow = function (by: number) {
  this.v += by;
  return this;
};
function Older(this: any, v: number) {
  Old.call(this, 2 * v);
}
Older.prototype = Object.create(Old.prototype);
Older.prototype.constructor = Older;

class Tree {
  constructor(
    readonly value: number,
    readonly children: Tree[] = [],
  ) {}
  total(scale: number): number {
    return this.children.reduce((sum, child) => sum + child.total(scale), this.value * scale);
  }
}

enum Kind {
  Rock,
  Sand,
  Water = 5,
}

const SCENE = [new Square(new Vec(1, 2), 3), new Strip(new Vec(4, 5)), new Square(new Vec(6, 7), 8)];
const COUNTER = new Counter(4);
const TREE = new Tree(1, [new Tree(2, [new Tree(3)]), new Tree(4)]);
const DENSITY = { [Kind.Rock]: 9, [Kind.Sand]: 4, [Kind.Water]: 1 };
const BYTES = Uint8Array.of(100, 200, 250);

const multiply = (a: number[], b: number[], n: number) => {
  const out = new Array(n * n).fill(0);
  for (let i = 0; i < n; i++) {
    for (let j = 0; j < n; j++) for (let k = 0; k < n; k++) out[i * n + j] += a[i * n + k] * b[k * n + j];
  }
  return out;
};

type Cases = Record<string, (x: number, y: number) => ArrayLike<unknown>>;

export const REFERENCES: Cases = {
  "two names, and an out parameter": (x, y) => {
    const scale = (out: number[], v: number[], by: number) => {
      for (let k = 0; k < 2; k++) out[k] = v[k] * by;
    };
    const v = [x, 1];
    const alias = v;
    scale(alias, v, y);
    const a = { v: 1 };
    const both = [a, a];
    both[x & 1].v = y;
    return [...v, both[0].v, both[1].v, ((p, _) => p.v)(a, (a.v = 7))];
  },
  "a branch chooses the object": (x, y) => {
    const [a, b] = [{ v: 1 }, { v: 2 }];
    const p = x > 2 ? a : b;
    const q = y > 2 ? a : { v: 3 };
    p.v += 10;
    q.v *= 2;
    a.v -= 1;
    return [a.v, b.v, p.v, q.v, p === q, p === a, q !== b];
  },
  "a loop replaces the object, and keeps the one before": (x, y) => {
    const first = { v: 100 };
    let [now, before, marked] = [first, first, first];
    for (let k = 0; k < x; k++) {
      now.v++;
      before = now;
      now = { v: k };
      if (k === y) marked = now;
      marked.v += 10;
    }
    return [first.v, now.v, before.v, marked.v, marked === before, marked === first];
  },
  "an inner loop changes more of an object in the outer loop's later turns": (x, y) => {
    let [step, total] = [0, 0];
    for (let turn = 0; turn < x; turn++) {
      const tally = { sum: 0, halves: 1, same: 7 };
      const pending = [1];
      for (let k = 0; k < y; k++) {
        tally.sum += step;
        if (turn > 0) tally.halves += step / 2;
        if (turn > 1 && pending.length < 4) pending.push(k);
      }
      step += 0.5;
      total += tally.sum + tally.halves + tally.same + pending.length;
    }
    return [total];
  },
  "two buffers trade places": (x, y) => {
    let [from, to] = [
      [1, y, 0],
      [0, 0, 0],
    ];
    const kept = from;
    for (let step = 0; step < x; step++) {
      for (let k = 0; k < 3; k++) to[k] = from[k] + from[(k + 1) % 3];
      [from, to] = [to, from];
    }
    return [...from, ...to, ...kept];
  },
  "objects inside objects": (x, y) => {
    const shared = { n: 0 };
    const holders = [{ of: shared }, { of: { n: 5 } }, { of: shared }];
    for (let k = 0; k < x; k++) {
      holders[(k + y) % 3].of.n += k;
      if (k === 2) holders[1].of = holders[y % 3].of;
    }
    for (const holder of holders) holder.of.n++;
    return [shared.n, ...holders.map(({ of }) => of.n)];
  },
  "the best so far, or null": (x, y) => {
    const items = [3, x, y].map((v) => ({ v, wins: 0 }));
    let best: (typeof items)[0] | null = null;
    for (const item of items) if (item.v > 1 && item.v !== 3 && (!best || item.v > best.v)) best = item;
    if (best) best.wins++;
    return [...items.map(({ wins }) => wins), best?.v ?? -1, items.indexOf(best!)];
  },
  "a key that a branch chooses": (x, y) => {
    const p = { x: 1, y: 2, z: 3 };
    p[x > 1 ? "y" : "x"] += y;
    p["xyz"[y % 3]]++;
    return [...Object.values(p), DENSITY[x] ?? -1];
  },
  "a field that only some paths add": (x, y) => {
    const hit: { t?: number } = {};
    for (let k = 0; k < x; k++) if (k === y) hit.t = k;
    return [hit.t ?? -1];
  },
  "a value that only a later turn has": (x, y) => {
    let [last, step]: any[] = [];
    let total = 0;
    for (let k = y; k < x; k++) {
      if (k > y) total += last.k * step;
      [last, step] = [{ k }, k + 1];
    }
    return [total];
  },
  "a loop changes a choice to one of its own options": (x, y) => {
    const [near, far] = [{ v: 1 }, new Vec(2)];
    let [chosen, word] = x > 2 ? [near, "a"] : [far, "b"];
    const holder = { word };
    for (let k = 0; k < y; k++) [chosen, word, holder.word] = [far, "b", "a"];
    return [chosen === near, word === "a", holder.word === "a"];
  },
  "spreads that a branch chooses": (x, y) => {
    const { a, ...rest } = { a: 1, b: 2, ...(x > 2 && { b: x }), ...(y > 2 ? { c: y } : null) };
    return [a, rest.b, rest.c ?? -1, { key0: 5, key1: 6 }[`key${x > 1 ? "1" : "0"}`]];
  },
  "an object that contains itself": (x, y) => {
    const node: any = { v: x };
    node.self = node;
    for (let k = 0; k < y; k++) node.self.self.v++;
    return [node.v];
  },
  "a closure's object outlives a branch": (x, y) => {
    const make = (start: number) => {
      const state = { n: start };
      if (start > 2) state.n = -start;
      return { state, next: () => ++state.n };
    };
    const one = make(x);
    for (let k = 0; k < y; k++) one.next();
    return [one.state.n];
  },
  "the target of an assignment is found first": (x, y) => {
    const o = { a: [1, 2] };
    const old = o.a;
    o.a[((o.a = [3, 4]), x & 1)] = y;
    return [...old, ...o.a];
  },
};

export const CLASSES: Cases = {
  "methods, accessors and statics": (x, y) => {
    let p = new Vec(x);
    const start = p;
    for (let k = 0; k < y; k++) p = k & 1 ? p.add(Vec.ONE) : Vec.diagonal(k).plus(p);
    p.sum += 4;
    return [p.x, p.y, start.sum, p instanceof Vec, p instanceof Shape, Vec.made.length];
  },
  "inheritance, with the class chosen at run time": (x, y) => {
    const shape = x > 2 ? new Square(new Vec(y), x) : new Strip(Vec.diagonal(y));
    shape.weight += y;
    return [shape.cost(), shape.label, shape instanceof Strip ? shape.size.y : -1, "size" in shape];
  },
  "captured instances": (x, y) => {
    let total = 0;
    for (const shape of SCENE) total += shape.cost() * x;
    return [total, SCENE[y % 3].cost(), SCENE[x % 3] === SCENE[y % 3], COUNTER.peek(), TREE.total(x)];
  },
  "private members": (x, y) => {
    const counter = new Counter(x);
    for (let k = 0; k < y; k++) counter.next(k);
    return [counter.peek()];
  },
  "constructor functions": (x, y) => {
    function Local(this: any, v: number) {
      this.v = v;
    }
    Local.prototype.twice = function () {
      return 2 * this.v;
    };
    const older = new Older(x).grow(y);
    return [older.v, older instanceof Old, new Old(x) instanceof Older, new Local(y).twice()];
  },
  "classes inside the kernel": (x, y) => {
    class Base {
      static count = 0;
      static {
        Base.count += 10;
      }
      #offset = y;
      constructor(public v: number) {
        Base.count++;
      }
      get value() {
        return this.v + this.#offset;
      }
    }
    const Derived = class extends Base {
      twice = () => 2 * super.value;
    };
    let last = new Base(0);
    for (let k = 0; k < x; k++) last = new Base(k + last.value);
    return [last.value, new Derived(x).twice(), Base.count];
  },
  "enums, arguments, call and apply": (x, y) => {
    enum Side {
      Left = 1,
      Right,
    }
    function count(this: any, ..._: number[]) {
      return this.base + arguments.length + arguments[0];
    }
    const merged = Object.assign({ base: 1 }, { base: x });
    return [y > 1 ? Side.Left : Side.Right, count.call(merged, y, 1), Math.max.apply(null, [x, y]), isNaN(x / y)];
  },
};

export const ARRAYS: Cases = {
  "typed arrays convert their elements": (x, y) => {
    const bytes = new Uint8Array(4).fill(200);
    bytes[x & 3] += 100;
    const others = [
      new Int8Array([x * 50]),
      Uint8ClampedArray.of(x * 70 - y * 20),
      Int16Array.from([y], (v) => v * 9000),
    ];
    const words = new Uint32Array(1);
    words[0] = -x;
    return [
      ...bytes,
      ...others.map((one) => one[0]),
      words[0] >>> 20,
      Float32Array.of(y / 4)[0],
      ...BYTES.map((v) => v + x * 9),
    ];
  },
  "methods that visit": (x, y) => {
    const a = [x, y, 3, x * y].map((v, k) => v + k);
    let weighted = 0;
    a.forEach((v, k, all) => {
      weighted += v * k + all.length;
    });
    for (const [k, v] of a.entries()) weighted += k * v;
    return [
      ...[weighted, a.reduce((s, v) => s * 2 + v), a.reduceRight((s, v) => s * 2 + v, 1)],
      ...[a.some((v) => v > 9), a.every((v) => v > 1), a.find((v) => v > 5) ?? -1, a.findIndex((v) => v > 5)],
      ...[a.findLast((v) => v < 5) ?? -1, a.indexOf(5), a.lastIndexOf(5), a.includes(3), a.indexOf(3, -3)],
      ...[a.at(-1), a.at(x - 6) ?? -1, a.filter((v) => v & 1).length, a.slice(x).reduce((s, v) => s + v, 0)],
    ];
  },
  "methods that rearrange": (x, y) => {
    const a = [x, 4, y, 1, 7];
    const typed = Float32Array.from(a);
    typed.set([y, x], 1);
    return [
      ...[...a.slice(1, -1), ...a.toSorted((p, q) => q - p), ...a.concat([1], 2).reverse(), ...a.with(-1, 0)],
      ...[...[[x], [y, [1]]].flat(2), ...a.flatMap((v) => [v, -1]), ...typed.sort(), ...a.fill(9, x, y)],
    ];
  },
  "lengths that are known": (x, y) => {
    const grown: number[] = [];
    for (let k = 0; k < 3; k++) grown.push(k * x);
    const set: number[] = [];
    for (let k = 0; k < 2; k++) set[k] = y + k;
    const holes = new Array(2);
    holes[0] = x;
    return [
      ...grown,
      ...set,
      holes[1] ?? -1,
      ...Array.from({ length: 2 }, (_, k) => k + y),
      ...[...Array(2).keys()],
      ...Array.of(x),
    ];
  },
  "a matrix that a loop replaces": (x, y) => {
    let power = [1, 0, 0, 1];
    for (let k = 0; k < x; k++) power = multiply(power, [1, 1, y & 1, 0], 2);
    return power;
  },
  "a long array that data index": (x, y) => {
    const counts = new Array(40).fill(0);
    const seen = new Array(40);
    for (let k = 0; k < 20 + y; k++) {
      const key = (k * k + x) % 40;
      counts[key] += 2 ** 20 * (k + 1);
      if (seen[key] === undefined) seen[key] = k;
    }
    return [counts[x], counts[x + 1], seen[x + 4] ?? -1, seen[39] ?? -1, counts.reduce((s, v) => s + v / 2 ** 20, 0)];
  },
  "a long array that a loop replaces": (x, y) => {
    let row = new Array(20).fill(1);
    for (let k = 0; k < x; k++) {
      const next = row.slice();
      next[(k * y) % 20] += row[(k + y) % 20];
      row = next;
    }
    return [row[0], row[y], row[2 * y]];
  },
  "a board whose rows trade places": (x, y) => {
    const board = Array.from({ length: 19 }, (_, row) => new Array(19).fill(row & 1));
    const first = board[0];
    for (let k = 0; k < 30; k++) board[(k * x) % 19][(k + y) % 19] += k;
    [board[x], board[y]] = [board[y], board[x]];
    board[y][1]++;
    return [first[1], first[y], board[x][y], board[y].reduce((s, v) => s + v, 0)];
  },
  "a sort of a long typed array, and a part of it": (x, y) => {
    const keys = Int32Array.from({ length: 40 }, (_, k) => (k * (x + 3) + y) % 23).sort();
    const part = keys.subarray(x, -y - 1);
    part[0] = -1;
    keys.set(keys.subarray(0, 10), 1);
    return [keys[x], keys[x + 1], keys[39], part.length, part.at(-1)];
  },
  "many objects that data index": (x, y) => {
    const cells = Array.from({ length: 20 }, (_, k) => ({ mass: k }));
    const chosen = cells[x];
    for (let k = 0; k < y; k++) cells[(k * 2) % 20].mass += 100;
    return [chosen.mass, cells[2].mass];
  },
  "a stack": (x, y) => {
    const pending = [x];
    let total = 0;
    while (pending.length > 0) {
      const n = pending.pop()!;
      if (n < 2) total += n + y;
      else pending.push(n - 1, n - 2);
    }
    return [total, pending.pop() ?? -1];
  },
  "a stack of objects": (x, y) => {
    const spans = [{ at: new Vec(0, x + y), depth: 0 }];
    let deepest = 0;
    for (let span = spans.pop(); span; span = spans.pop()) {
      const { at, depth } = span;
      deepest = Math.max(deepest, depth + at.sum / 2);
      const middle = at.sum >> 1;
      if (at.y - at.x > 1)
        spans.push({ at: new Vec(at.x, middle), depth: depth + 1 }, { at: new Vec(middle, at.y), depth });
    }
    return [deepest];
  },
  "spreads of a stack, and its instances of a local class": (x, y) => {
    class Item {
      constructor(readonly n: number) {}
      get square() {
        return this.n ** 2;
      }
    }
    const items: Item[] = [];
    while (items.length < x) items.push(new Item(items.length + y));
    const squares = [7, ...items.map((item) => item.square), ...[1, 2]];
    return [squares.length, squares[x], Array.from(squares, (v, k) => v * k).at(-3)];
  },
  "a queue": (x, y) => {
    const queue: number[] = [];
    for (let k = 0; k < x; k++) queue[k] = k + y;
    for (const n of queue) if (n > 8) queue.push(n - 4);
    queue.unshift(50);
    const [first, second = -1] = queue;
    const taken = queue.shift();
    if (y === 1) queue.length = 0;
    return [
      first,
      second,
      taken,
      queue.length,
      queue[queue.length - 1 < 0 ? "length" : queue.length - 1],
      queue.map((v) => v * 2).at(0) ?? -1,
    ];
  },
};
