// IR programs that between them use every spelling of the C and WebAssembly printers, each with its data.
import { sizeOf } from "../../src/core/element-types.ts";
import { Builder } from "../../src/ir/builder.ts";
import { OPERATIONS } from "../../src/ir/operations.ts";
import { bitsOf, coerce, constant, isFloat, isInteger, loadedType, variable } from "../../src/ir/types.ts";

const site = { source: { text: "", name: "generated" }, start: 0, end: 0 };
const NUMERIC = ["i32", "u32", "f32", "i64", "u64", "f64"] as const;
const ARRAYS = {
  ...{ i8: Int8Array, u8: Uint8Array, i16: Int16Array, u16: Uint16Array, i32: Int32Array, u32: Uint32Array },
  ...{ f32: Float32Array, f64: Float64Array, i64: BigInt64Array, u64: BigUint64Array },
};
const EXACT =
  "add sub mul div neg abs min max and or xor not shl shr popcount clz ffs eq ne lt le floor ceil trunc roundHalfEven copysign sqrt".split(
    " ",
  );
const SPECIAL = [
  0,
  -0,
  1,
  -1,
  2.5,
  -3.5,
  37,
  2 ** 31,
  -(2 ** 31),
  2 ** 32 - 1,
  2 ** 63,
  -(2 ** 63),
  1e20,
  Infinity,
  NaN,
  1e-42,
];

/** `write` gets helpers, and the program is one block of `threads` threads. */
function program(threads: number, warpSize: number, write) {
  const build = new Builder(site);
  const memories = [];
  const data = [];
  function array(element, values) {
    const memory = { space: "argument", name: "view", element, writable: true, extents: [variable("i32")] };
    memories.push(memory);
    data.push(ARRAYS[element].from(values, (value) => coerce(loadedType(element), value)));
    const place = (index) => ({ memory, indices: [index], type: element, offset: 0 });
    return {
      load(index) {
        const result = variable(loadedType(element));
        build.add([{ kind: "load", site, result, place: place(index) }]);
        return result;
      },
      store: (index, value) => build.add([{ kind: "store", site, place: place(index), value }]),
    };
  }
  const thread = build.position("threadIdx");
  /** Stores each thread's value in an array of its own. */
  function show(value) {
    const shown = value.type === "bool" ? build.cast("convert", "i32", value) : value;
    array(shown.type, Array(threads).fill(0)).store(thread, shown);
  }
  // A vote makes the warp size the vector length.
  const ballot = variable("u64");
  build.add([{ kind: "warpVote", site, result: ballot, of: "ballot", predicate: build.compute("lt", thread, 5) }]);
  show(ballot);
  write({ build, array, thread, show });
  return {
    program: {
      name: "generated",
      scalars: [],
      views: memories,
      blockDim: [threads, 1, 1],
      warpSize,
      math: "exact",
      body: build.statements,
    },
    views: () =>
      data.map((values, n) => ({
        buffer: values.slice().buffer,
        byteOffset: 0,
        shape: [values.length],
        pitches: [sizeOf(memories[n].element)],
      })),
    read: (views) => views.map(({ buffer }, n) => Array.from(new ARRAYS[memories[n].element](buffer))),
  };
}

const count = (length: number, item) => Array.from({ length }, (_, n) => item(n));

/** Every exact operation and conversion, on all pairs of special values. */
export const arithmetic = (types: readonly (typeof NUMERIC)[number][], warpSize: number) =>
  program(SPECIAL.length ** 2, warpSize, ({ build, array, thread, show }) => {
    for (const type of types) {
      const a = array(
        type,
        count(SPECIAL.length ** 2, (n) => SPECIAL[n % SPECIAL.length]),
      ).load(thread);
      const b = array(
        type,
        count(SPECIAL.length ** 2, (n) => SPECIAL[Math.floor(n / SPECIAL.length)]),
      ).load(thread);
      for (const name of [...EXACT, ...(isInteger(type) ? ["rem"] : [])]) {
        const { accepts, arity } = OPERATIONS[name];
        // The sign of a NaN is not fixed, so it must not be copied.
        const second = name === "copysign" ? build.compute("select", build.compute("eq", b, b), b, 1) : b;
        if (accepts(type)) show(build.compute(name, ...[a, second].slice(0, arity)));
      }
      if (isInteger(type)) for (const name of ["div", "rem", "shr"]) show(build.compute(name, a, 7));
      else for (const name of ["min", "max"]) for (const bound of [0, -0]) show(build.compute(name, a, bound));
      for (const to of NUMERIC) {
        const conversions = isFloat(type) && isInteger(to) ? ["wrap", "saturate"] : ["convert"];
        for (const conversion of conversions) show(build.cast(conversion, to, a));
        if (bitsOf(to) !== bitsOf(type)) show(build.compute("select", build.compute("lt", a, b), constant(to, 3), 4));
      }
    }
  });

/** Loads from a new array at an index, shows the value, and stores it at that index of another. */
function copier(type: keyof typeof ARRAYS, { array, show }) {
  return (index, length: number) => {
    const value = array(
      type,
      count(length, (n) => n * 1021 - 4000),
    ).load(index);
    show(value);
    array(type, Array(length).fill(1)).store(index, value);
  };
}

/** Loads and stores at every kind of index, with all lanes on and with some. */
export const accesses = (types: readonly (keyof typeof ARRAYS)[], warpSize: number) => {
  const threads = 2 * warpSize;
  return program(threads, warpSize, ({ build, array, thread, show }) => {
    const scrambled = build.compute("xor", thread, 3);
    for (const type of types) {
      const copy = copier(type, { array, show });
      for (const step of [1, 2, 3, 8]) copy(build.compute("mul", thread, step), (threads - 1) * step + 1);
      copy(build.compute("sub", threads - 1, thread), threads);
      copy(scrambled, threads);
      build.if(build.compute("lt", thread, threads - 3), () => {
        copy(thread, threads - 3);
        copy(scrambled, threads);
      });
    }
  });
};

/** Each stride is a different set of shuffles, and gcc 12 gets one of those for doubles 5 apart wrong. */
export const strides = (types: readonly (keyof typeof ARRAYS)[], warpSize: number) =>
  program(warpSize, warpSize, ({ build, array, thread, show }) => {
    for (const type of types) {
      const copy = copier(type, { array, show });
      for (const step of [2, 3, 4, 5, 6, 7, 8]) {
        const last = (warpSize - 1) * step;
        const upwards = build.compute("mul", thread, step);
        copy(upwards, last + 1);
        copy(build.compute("sub", last, upwards), last + 1);
      }
    }
  });

/** Shuffles, reductions and scans, in a block whose last warp is partial. */
export const collectives = (warpSize: number) => {
  const threads = 2 * warpSize - 1;
  return program(threads, warpSize, ({ build, array, thread, show }) => {
    const selector = array(
      "i32",
      count(threads, (n) => n * 7 - 3),
    ).load(thread);
    for (const type of ["f32", "u64"]) {
      const value = array(
        type,
        count(threads, (n) => (n * 0.37 + 1) * 2 ** 31),
      ).load(thread);
      const add = (statement) => {
        const result = variable(type);
        build.add([{ site, result, value, ...statement }]);
        show(result);
      };
      add({ kind: "shuffle", mode: "index", selector, width: constant("i32", warpSize) });
      add({ kind: "shuffle", mode: "down", selector: constant("i32", 3), width: constant("i32", warpSize) });
      for (const mode of ["reduce", "scan"]) add({ kind: "warpCombine", mode, combiner: "add" });
      if (type === "u64") add({ kind: "warpCombine", mode: "reduce", combiner: "or", value: constant(type, 1) });
    }
  });
};

export const PROGRAMS = {
  "32-bit arithmetic": () => arithmetic(["i32", "u32", "f32"], 32),
  "64-bit arithmetic": () => arithmetic(["i64", "u64", "f64"], 16),
  "arithmetic in short vectors": () => arithmetic(["i32", "f32", "f64"], 4),
  "arithmetic on scalars": () => arithmetic(["i32", "u32", "f32", "i64", "u64", "f64"], 1),
  "narrow accesses": () => accesses(["u8", "i8", "i16"], 16),
  "wide accesses": () => accesses(["f32", "f64"], 16),
  "wide elements at every stride": () => strides(["f64", "u64"], 16),
  "accesses in short vectors": () => accesses(["u8", "u16", "i32", "u64"], 4),
  ...Object.fromEntries([2, 8, 16, 64].map((size) => [`warps of ${size}`, () => collectives(size)])),
};
