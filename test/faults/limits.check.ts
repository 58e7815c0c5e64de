// Each limit, as a user meets it, in a process with a cap on its heap and on its processor time.
import { expect, test } from "vitest";
import { testWith } from "../support/back-ends.ts";
import { programs } from "../support/programs.ts";

const { run } = programs();
const onCpu = await testWith("cpu");

const HEAP = { NODE_OPTIONS: "--max-old-space-size=512" };
/** Far more than is needed. Without their limits, most of these would run for years. */
const SECONDS = ["sh", "-c", 'ulimit -t 30; exec "$@"', "sh"];

const PRELUDE = `
  const device = await ww.openDevice(process.env.BACK_END);
  const queue = device.createQueue();
  const x = device.from(Int32Array.of(1, 2));
  const launch = (text, values = {}, grid = { elements: [2, 2] }) => {
    const body = new Function("return (acc, x) => { " + text + " }")();
    queue.launch(ww.kernel([ww.view("i32")], body, { uses: () => values }), grid, x);
  };
  const times = (count, start, step) => Array.from({ length: count }).reduce((value) => step(value), start);
`;

const repeated = (count, text) => Array.from({ length: count }, (_, n) => text(n)).join("");
const twice = (inner) => `${inner}(${inner}(v))`;
const doubling = (leaf, start, step = twice, levels = 40) =>
  `const f0 = (v) => ${leaf}; ${repeated(levels, (n) => `const f${n + 1} = (v) => ${step(`f${n}`)};`)} x[0] = f${levels}(${start});`;
const inLoop = (inner) => `{ for (let i = 0; i < x[1]; i++) v = ${twice(inner)}; return v; }`;
const longArray = `let a = [1, 2]; ${"a = [...a, ...a];".repeat(15)}`;

const TOO_LARGE = {
  "calls in loops": doubling("v * 3 + 1", "x[1]", inLoop),
  "warp calls in branches": doubling("x[v] ? acc.warp.shfl(v, 1) : v", "x[1]"),
  "shared arrays": doubling('(acc.shared("f32", 1)[0] = v)', "x[1]"),
  "products of long bigints": doubling("((v * v) % 3n ** 20000n) + 5n", "7n"),
  "sums of long bigints": doubling("v + 1n", "1n << 60000n"),
  "empty statements": doubling(`{ ${";".repeat(5000)} return v; }`, "1"),
  declarations: doubling(`{ let ${repeated(3000, (n) => `a${n}, `)} last; return v; }`, "1"),
  "unrolled loops": `${repeated(30, (n) => `for (const a${n} of [1, 2, 3, 4]) `)};`,
  "writes to a long array": longArray + doubling("(a[5] = v) + 1", "1"),
  "merges of large objects": `${longArray} const o = x[0] ? { z: 1, ...a } : { ...a, z: 2 }; ${doubling("o[65535]", "1")}`,
  "elements of a spread": 'x[0] = [0, ...acc.shared("i32", 2 ** 31 - 1)].length;',
  "choices in a printed line": `const s = x[0] ? "a" : "b"; acc.print(${"s, ".repeat(40)});`,
};

const REFUSED = {
  ...Object.fromEntries(
    Object.entries(TOO_LARGE).map(([name, text]) => [
      name,
      [`launch(${JSON.stringify(text)})`, "CompileError too-large"],
    ]),
  ),
  "plain text": ['launch("x[0] = x[1];".repeat(200_001))', "CompileError too-large"],
  nesting: ['launch("x[0] = " + "-(".repeat(201) + "1" + ")".repeat(201))', "CompileError too-deep"],
  "a chain of members": ['launch("x" + ".transposed()".repeat(50_000))', "CompileError too-deep"],
  "a chain of helpers": [
    'launch("x[0] = f(1)", { f: times(5000, (v) => v, (g) => ww.helper((v) => g(v), { uses: () => ({ g }) })) })',
    "CompileError too-deep",
  ],
  "a sparse table": ['launch("x[0] = t[x[1]]", { t: new Array(2 ** 32 - 1) })', "CompileError bad-uses"],
  "a long typed table": ['launch("x[0] = t[x[1]]", { t: new Uint8Array(2 ** 30) })', "CompileError bad-uses"],
  "a table that doubles": [
    'launch("x[0] = t[x[0]].length", { t: times(60, [1], (t) => [t, t]) })',
    "CompileError bad-uses",
  ],
  "a struct that doubles": ['times(60, "u8", (s) => ww.struct({ a: s, b: s }))', "UsageError bad-type"],
  "a deep struct": ['times(100_000, "u8", (s) => ww.struct({ s }))', "UsageError bad-type"],
  "a local array": ["launch(\"acc.local('f64', [2 ** 31 - 1, 2 ** 31 - 1])\")", "CompileError local-too-large"],
  "a copy of an array": ["launch(\"x[0] = [...acc.shared('i32', 2 ** 31 - 1)][5]\")", "CompileError local-too-large"],
  "a shared array": [
    "launch(\"acc.shared('f64', [2 ** 31 - 1, 2 ** 31 - 1])[x[0]][0] = 1\")",
    "DeviceError too-much-shared-memory",
  ],
  "a block": ['launch("", {}, { blocks: 1, threads: [2 ** 31 - 1, 2 ** 31 - 1] })', "DeviceError too-many-threads"],
  "a grid": ['launch("", {}, { blocks: 2 ** 21, threads: 1024 })', "UsageError grid-too-large"],
  "an extent": ['device.alloc("u8", 2 ** 31)', "UsageError extent-too-large"],
  "a buffer": ['device.alloc("f64", Array(8).fill(2 ** 31 - 1))', "DeviceError out-of-memory"],
  "a rank": ['device.alloc("u8", Array(9).fill(1))', "UsageError bad-rank"],
  "a parameter's rank": ['ww.view("u8", 9)', "UsageError bad-rank"],
  "a local array's rank": ["launch(\"acc.local('u8', [1, 1, 1, 1, 1, 1, 1, 1, 1])\")", "CompileError bad-rank"],
};

const PROCESSES = 4;
const shares = Array.from({ length: PROCESSES }, (_, share) => ({
  share,
  cases: Object.entries(REFUSED).filter((_, n) => n % PROCESSES === share),
}));

test.for(shares)("what passes a limit is refused at the call, and the queue goes on ($share)", async ({ cases }) => {
  const calls = cases.map(([name, [call]]) => `${JSON.stringify(name)}: () => ${call}`);
  const text = `${PRELUDE}
    for (const [name, call] of Object.entries({ ${calls.join(",\n")} })) {
      try { call(); } catch (error) { console.log(name + ":", error.name, error.code); }
    }
    console.log(await queue.format(x));`;
  const lines = cases.map(([name, [, error]]) => `${name}: ${error}`);
  const { status, stdout, stderr } = await run(text, { ...HEAP, BACK_END: "wasm" }, SECONDS);
  expect([status, stderr, ...stdout.split("\n")]).toEqual([0, "", ...lines, "[1, 2]"]);
});

onCpu("a kernel that is too large to optimise is still right", async () => {
  const source = JSON.stringify(doubling("((v ^ 5) + 3) ^ 6", "x[1]", twice, 14));
  const text = `${PRELUDE} launch(${source}, {}, { blocks: 1, threads: 1 }); console.log((await queue.read(x))[0]);`;
  let expected = 2;
  for (let n = 0; n < 2 ** 14; n++) expected = ((expected ^ 5) + 3) ^ 6;
  expect(await run(text, { BACK_END: "cpu" })).toEqual({ status: 0, stdout: `${expected}`, stderr: "" });
});
