// Which artifacts name a rival schedule, and that it gives the same bits.
import { expect, onTestFinished, test } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { compile } from "../../src/compiler/compile.ts";
import { explainVectorisation } from "../../src/compiler/explain.ts";
import { cpuBackEndWith } from "../../src/drivers/cpu/index.ts";
import { wasmBackEnd } from "../../src/drivers/wasm/index.ts";
import { nodeThreads } from "../../src/drivers/wasm/node.ts";
import { openFrom } from "../../src/runtime/open.ts";
import { testWith } from "../support/back-ends.ts";
import { launchOf, TARGETS } from "./support.ts";

const each = (turn: string) => `for (const i of acc.elements(y.length)) { ${turn} }`;
const FAR = "x[at[at[i]]]";

test.each([
  ["gathers", true, each(`y[i] = ${FAR};`)],
  ["gathers by its place in the grid", true, `const i = acc.globalIdx.x; y[i] = ${FAR};`],
  ["counts what it gathers", true, each(`if (${FAR} > 0) acc.atomicAdd(counts, 0, 1);`)],
  ["only streams", false, each("y[i] = 2 * x[i];")],
  ["adds floats in any order", false, each(`acc.atomicAdd(y, at[i], ${FAR});`)],
  ["uses an atomic's result", false, each(`y[acc.atomicAdd(counts, 0, 1)] = ${FAR};`)],
  ["prints", false, each(`y[i] = ${FAR}; if (y[i] > 9) acc.print(i);`)],
  ["keeps a sum for each thread", false, `let s = 0; ${each(`s += ${FAR};`)} y[acc.globalIdx.x] = s;`],
  [
    "adds along a row in lanes",
    false,
    each(`let s = ${FAR}; for (let k = 0; k < n; k++) s += x[i * n + k]; y[i] = s;`),
  ],
  ["uses its warp", false, `const i = acc.globalIdx.x; y[i] = acc.warp.lane + ${FAR};`],
])("a kernel that %s has a rival: %s", (_, hasRival, text) => {
  const { program, facts } = launchOf(text, { counts: true });
  const { width, isTuned } = explainVectorisation(program, facts, TARGETS.c);
  const expected = hasRival ? (width > 1 ? "never" : "always") : undefined;
  expect([compile(program, facts, TARGETS.c).rival?.vectors, isTuned]).toEqual([expected, hasRival]);
});

const TESTS = { cpu: await testWith("cpu"), wasm: await testWith("wasm") };

for (const name of ["cpu", "wasm"]) {
  TESTS[name].for([
    ["f32", "default"],
    ["f64", "fast"],
  ])(`on ${name} a rival has the same bits in %s, with math %s`, async ([type, math]) => {
    const walk = kernel(
      [view(type, 2), readonlyView(type), readonlyView("i32")],
      (acc, out, x, next) => {
        for (const i of acc.elements(out.length)) {
          let [sum, least, at] = [x[i], x[i], i];
          for (let steps = 0; steps < 700 && at !== 0; steps++) {
            if (x[at] > 0) sum += x[at] * x[next[at]];
            least = Math.min(least, x[at] * sum);
            at = next[at];
          }
          out[i] = [sum, least, Math.sin(sum * 1e6) + Math.exp(x[at]), Math.abs(sum) ** x[i] + (sum % x[at])];
        }
      },
      { math },
    );
    const N = 1001;
    const x = new (type === "f32" ? Float32Array : Float64Array)(N).map((_, i) => Math.sin(i * i + 1));
    const results = [];
    for (const isRival of [false, true]) {
      const choose = (...given) => {
        const artifact = compile(...given);
        expect(artifact.rival).toBeDefined();
        return isRival ? compile(...given, artifact.rival) : artifact;
      };
      const backEnd = name === "cpu" ? cpuBackEndWith(choose) : wasmBackEnd(nodeThreads(), choose);
      const device = await openFrom({ [name]: () => backEnd }, name, {});
      onTestFinished(() => device.close());
      const [queue, out] = [device.createQueue(), device.alloc(type, [N, 4])];
      const next = Int32Array.from(x, (_, i) => (i + 10) % N);
      queue.launch(walk, { elements: N }, out, device.from(x), device.from(next));
      results.push(await queue.read(out));
    }
    expect(results[0].every(Number.isFinite)).toBe(true);
    expect(results[1]).toEqual(results[0]);
  });
}
