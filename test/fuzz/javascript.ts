// Just enough of warpweft, in plain JavaScript, to run a generated program one thread after the other.

export class OutOfBounds extends Error {
  readonly code = "index-out-of-bounds";
}

const ARRAYS = {
  bool: Array,
  i8: Int8Array,
  u8: Uint8Array,
  u8clamped: Uint8ClampedArray,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};

const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

function window(cells, origin, shape, steps) {
  const without = (items, axis) => items.filter((_, d) => d !== axis);
  const select = (axis, at) => window(cells, origin + at * steps[axis], without(shape, axis), without(steps, axis));
  const own = {
    cells,
    shape,
    size: product(shape),
    select,
    transposed: () => window(cells, origin, shape.toReversed(), steps.toReversed()),
    subView: (offset, part) =>
      window(
        cells,
        offset.reduce((sum, at, d) => sum + at * steps[d], origin),
        part,
        steps,
      ),
  };
  const checked = (key) => {
    if (!(key >= 0 && key < shape[0])) throw new OutOfBounds(`index ${key}`);
    return Number(key);
  };
  return new Proxy(own, {
    get: (_, key) => own[key] ?? (shape.length > 1 ? select(0, checked(key)) : cells[origin + checked(key) * steps[0]]),
    set: (_, key, value) => Reflect.set(cells, origin + checked(key) * steps[0], value),
  });
}

function alloc(type, shape) {
  const cells = new ARRAYS[type](product(shape));
  if (type === "bool") cells.fill(false);
  return window(
    cells,
    0,
    shape,
    shape.map((_, d) => product(shape.slice(d + 1))),
  );
}

/** All indices of a box, in row-major order. */
const box = (begin, end) =>
  end.reduce(
    (all, stop, d) => all.flatMap((head) => Array.from({ length: stop - begin[d] }, (_, n) => [...head, begin[d] + n])),
    [[]],
  );

/** A cast wraps an integer and saturates a float, which JavaScript cannot tell apart: the kernel names a float's. */
function integerCast(bits, signed) {
  const wrap = (x) => (signed ? BigInt.asIntN(bits, x) : BigInt.asUintN(bits, x));
  const [low, high] = signed ? [-(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n] : [0n, 2n ** BigInt(bits) - 1n];
  const saturate = (x) => (x <= low ? low : x >= high ? high : BigInt(Math.trunc(x) || 0));
  const result = bits === 32 ? Number : BigInt;
  return [(x) => result(wrap(BigInt(x))), (x) => result(saturate(x))];
}

const CASTS = {
  i32: integerCast(32, true),
  u32: integerCast(32, false),
  i64: integerCast(64, true),
  u64: integerCast(64, false),
};

const digitsOf = (x) => {
  const bits = typeof x === "bigint" ? 64 : 32;
  return [...BigInt.asUintN(bits, BigInt(x)).toString(2).padStart(bits, "0")];
};

const ATOMICS = {
  Add: (a, b) => a + b,
  Sub: (a, b) => a - b,
  Min: (a, b) => (typeof a === "bigint" ? (a < b ? a : b) : Math.min(a, b)),
  Max: (a, b) => (typeof a === "bigint" ? (a > b ? a : b) : Math.max(a, b)),
  And: (a, b) => a & b,
  Or: (a, b) => a | b,
  Xor: (a, b) => a ^ b,
};

const ACC = {
  ...Object.fromEntries(Object.entries(CASTS).map(([type, [wrap]]) => [type, wrap])),
  ...Object.fromEntries(
    Object.entries(ATOMICS).map(([name, f]) => [`atomic${name}`, (v, i, x) => (v[i] = f(v[i], x))]),
  ),
  cast: (type, x) => CASTS[type][1](x),
  f32: (x) => Math.fround(x),
  f64: Number,
  bitcast: (type, x) => {
    const from = { i32: Float32Array, f32: Int32Array, u64: Float64Array, f64: BigUint64Array }[type];
    return new ARRAYS[type](from.of(x).buffer)[0];
  },
  popcount: (x) => digitsOf(x).filter((digit) => digit === "1").length,
  ffs: (x) => digitsOf(x).reverse().indexOf("1") + 1,
  clz: (x) => [...digitsOf(x), "1"].indexOf("1"),
  local: alloc,
};

const asXyz = (values) => Object.fromEntries(["x", "y", "z"].map((axis, n) => [axis, values.at(-1 - n) ?? 0]));

function launch(body, { elements, blocks = elements, threads = elements.map(() => 1) }, ...args) {
  const extents = blocks.map((count, d) => count * threads[d]);
  for (const [n, at] of box(
    extents.map(() => 0),
    extents,
  ).entries()) {
    const acc = {
      ...ACC,
      globalIdx: asXyz(at),
      threadIdx: asXyz(at.map((index, d) => index % threads[d])),
      blockIdx: asXyz(at.map((index, d) => Math.floor(index / threads[d]))),
      // The first thread takes all.
      elements: (...bounds) => {
        const end = [bounds.at(-1)].flat();
        const all = n > 0 ? [] : box(bounds.length > 1 ? [bounds[0]].flat() : end.map(() => 0), end);
        return end.length > 1 ? all : all.flat();
      },
    };
    body(acc, ...args);
  }
}

const nothing = () => undefined;

export const javascript = {
  ww: { kernel: (_, body) => body, view: nothing, readonlyView: nothing, constant: nothing },
  queue: {
    device: { alloc },
    copy: ({ cells }, values) => values.forEach((value, n) => void (cells[n] = value)),
    read: ({ cells }) => Array.from(cells, (value) => (typeof value === "boolean" ? +value : value)),
    launch,
  },
};
