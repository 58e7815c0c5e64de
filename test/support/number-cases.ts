import { type Case, given, needing } from "./language-cases.ts";

const relations = (a, b) => [a < b, a <= b, a > b, a >= b, a == b, a != b, a === b, a !== b];

const againstLiterals = (a) => [
  ...[a < 0.1, a <= 0.1, a === 0.1, 0.1 < a, a > -2.5, a >= 2.5, a < 16777217, a === 16777217, 16777217 <= a],
  ...[a < 3e9, a >= 2147483648, a > -1, a === -1, a < 1e300, a > 1e-300, a < Infinity, a > -Infinity, a !== 0 / 0],
  ...[a < 2n ** 63n, a == 1n, a >= -(2n ** 70n), a < 9007199254740993n, a <= 2 ** 64],
];

const wholeQuotients = (a, b) => {
  const q = a / b;
  return b
    ? [q | 0, q >>> 0, Math.trunc(q), Math.floor(q), Math.ceil(q), q, a % b, ~~(1 * q)]
    : [0, 0, 0, 0, 0, 0, 0, 0];
};

const bitwise = (a, b) => [
  a & b,
  a | b,
  a ^ b,
  ~a,
  a << b,
  a >> b,
  a >>> b,
  a | 0,
  a >>> 0,
  Math.imul(a, b),
  Math.clz32(a),
];

const extremes = (a, b) => [Math.min(a, b), Math.max(a, b), Math.min(a, 3e9), Math.max(b, -1), Math.max(7, a, b, 2)];

const bigintOperators = (a, b) => {
  const count = (b % 200n) - 70n + (b % 2n) * 70n;
  const safe = b === 0n ? 1n : b;
  return [
    a + b,
    a - b,
    a * b,
    a / safe,
    a % safe,
    a & b,
    a | b,
    a ^ b,
    ~a,
    -a,
    a << 64n,
    a >> 70n,
    a << -3n,
    a ** 3n,
    a / -7n,
    count,
  ];
};

const PAIRS = [
  "i32 u32",
  "u32 i32",
  "i32 f32",
  "f32 u32",
  "f32 f64",
  "i64 u64",
  "i32 u64",
  "i64 u32",
  "i64 f32",
  "f64 u64",
];

export const NUMBER_CASES: Record<string, Case> = {
  ...Object.fromEntries(PAIRS.map((pair) => [`comparing ${pair}`, given(...pair.split(" "), "i32", relations)])),
  ...Object.fromEntries(
    ["i32", "u32", "f32", "u64"].map((type) => [
      `comparing ${type} with literals`,
      given(type, "small", "i32", againstLiterals),
    ]),
  ),
  ...Object.fromEntries(
    ["i32 i32", "i32 u32", "u32 i32", "u32 u32"].map((pair) => [
      `whole quotients of ${pair}`,
      given(...pair.split(" "), "i32", wholeQuotients, { float: "f32" }),
    ]),
  ),
  "bitwise operators on integers": given("i32", "u32", "f64", bitwise),
  "bitwise operators on floats": given("f64", "f32", "f64", bitwise),
  "least and greatest of mixed signs": given("i32", "u32", "f64", extremes),
  "operators on i64": given("i64", "i64", "i64", bigintOperators),
  "operators on u64": given("u64", "u64", "u64", bigintOperators),
  "a signed bigint divided by an unsigned one": given("i64", "u64", "i64", (a, b) =>
    b ? [a / b, a % b, a * b] : [0n, 0n, 0n],
  ),

  "bigint shifts are not masked": given("i64", "i64", "i64", (a, b) => {
    const count = b % 100n;
    const low = BigInt.asUintN(64, a);
    return [
      a << count,
      a >> count,
      low >> count,
      1n << count,
      -8n >> count,
      a ** (b & 7n),
      BigInt.asIntN(8, a),
      BigInt.asUintN(33, a),
      low % 2n ** 64n,
    ];
  }),

  "a remainder of mixed signs keeps the dividend's": needing(
    "f64",
    given("i32", "u32", "f64", (a, b) =>
      b
        ? [(a % b) + 0.5, a % b < 0, Math.floor(a / b) + 0.5, Math.abs(a % b), Math.sign(a), Math.sign(b)]
        : [0, 0, 0, 0, 0, 0],
    ),
  ),

  "a quotient stays exact through merges, fields and calls": given(
    "i32",
    "small",
    "i32",
    (a, b) => {
      const half = (v) => v / 2;
      let q = b;
      if (b > 2) q = a / b;
      const { third } = { third: b & 1 ? a / 3 : 7 };
      let last = 0;
      for (let d = 1; d <= b; d++) last = a / d;
      return [q, Math.floor(third), Math.ceil(half(a)), last | 0];
    },
    { float: "f32" },
  ),

  "quotients clamp and round exactly": given(
    "i32",
    "i32",
    "u8clamped",
    (a, b) => [a / b, a / 8388608, (a & 1023) / 2, a, b >>> 0, 2.5],
    { float: "f32" },
  ),

  "a kernel that never asks for f32 never computes in it": needing(
    "f64",
    given("i32", "small", "f64", (a, b) => [
      ...[a / b, a * 0.1, Math.sqrt(b), a + 1e10, 2 ** b, b ** 2, b ** -1, Math.round(a / 7) + 0.5, Math.min(a, 0.5)],
      ...[
        b > 2 ? 0.1 : 7,
        b > 2 ? -0 : 1,
        Math.fround(a * 0.1) * 0.1,
        Number.isInteger(a / b),
        Number.isFinite(a / b),
        Number.isNaN(a / b),
      ],
    ]),
  ),

  "literals are worked out as JavaScript does it": given("small", "small", "f64", (a) => {
    const big = 100000;
    const square = (v) => v * v;
    return [
      square(big) + a,
      (2 ** 53 + 1) % 7,
      (square(big) | 0) + a,
      Math.floor(7 / 2) * a,
      Number((2n ** 70n) >> 68n),
      1 / -0,
      true + true,
      null + 1,
      Math.hypot(3, 4),
      Math.max(),
    ];
  }),

  "floats round, wrap and test as JavaScript's do": given("f64", "f64", "f64", (a, b) => [
    ...[
      a % b,
      Math.round(a),
      Math.trunc(a),
      Math.sign(a),
      Math.abs(a),
      Math.min(a, b),
      Math.max(a, b, -0),
      -a,
      a ** 2,
      a ** 0,
    ],
    ...[
      !a,
      a || b,
      a && b,
      Number.isNaN(a),
      Number.isFinite(a),
      Number.isInteger(a),
      Number.isSafeInteger(a),
      Math.fround(a),
    ],
  ]),

  "narrow stores wrap": given("f32", "i32", "i16", (a, b) => [a, b, b / 3, 70000.9, a > b, b >>> 1]),

  "a loop's literal is an integer, and wraps as one": given(
    "small",
    "small",
    "u32",
    (a, b) => {
      let state = 12345;
      let mixed = 2166136261;
      for (let n = 0; n < a; n++) {
        state = (Math.imul(state, 1103515245) + 12345) & 0x7fffffff;
        mixed = (mixed * 31 + b) >>> 0;
      }
      return [state, mixed, mixed % 1000];
    },
    { float: "f32" },
  ),

  "a variable takes the type of what it meets": given("u32", "f32", "f64", (a, b) => {
    let most = 0;
    let scale = 0.5;
    let changing = a;
    for (let n = 0; n < 3; n++) {
      if (a > most) most = a;
      scale *= 2;
    }
    changing = b;
    return [most / 2, scale, changing, a > 5 ? a : 0, a > 5 ? 3e9 : 1];
  }),

  "a difference of u32 may be used where its sign does not matter": given("u32", "u32", "f64", (a, b) => {
    const difference = a - b;
    const either = a > 3 ? a : -1;
    return [
      difference | 0,
      difference >>> 0,
      (difference * 3 + 1) & 255,
      difference === 0,
      difference ? 1 : 2,
      -a | 0,
      either | 0,
      either === 100,
    ];
  }),

  "booleans count as 0 or 1, but stay booleans": given("small", "small", "f64", (a, b) => {
    let seen = false;
    for (let n = 0; n < a; n++) seen |= n === b;
    const mixed = a > 2 && b;
    return [
      (a > b) + (a > 1),
      -(a > b) | 0,
      (a > b) * 0.5,
      seen,
      seen === false,
      seen === 0,
      mixed,
      mixed === 0,
      mixed == 0,
      a > b === 1,
      Number(a > b),
      typeof mixed === "number",
    ];
  }),

  "numbers and bigints convert": given("i64", "i32", "f64", (a, b) => [
    Number(a),
    Number(BigInt(b) * 1000n),
    Number(BigInt(b * 1.0 + 0.5 - 0.5)),
    Number(BigInt(b > 0)),
    !a,
  ]),
};
