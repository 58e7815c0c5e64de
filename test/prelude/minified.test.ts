// The prelude is compiled from its own text, which a user's bundler may have rewritten.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { minify } from "terser";
import { expect, test } from "vitest";
import { preludeRoutine } from "../../src/prelude/index.ts";
import { FUNCTION_NAMES, operandsFor } from "../support/math-cases.ts";
import { runRoutine } from "../support/run-routine.ts";

async function bundle(options): Promise<string> {
  const entryPoints = [fileURLToPath(new URL("../../src/prelude/index.ts", import.meta.url))];
  const common = { entryPoints, bundle: true, write: false, format: "cjs", platform: "node", packages: "external" };
  return (await build({ ...common, ...options })).outputFiles![0].text;
}

test.each([
  ["esbuild", () => bundle({ minify: true, keepNames: true })],
  ["terser", async () => (await minify(await bundle({}), { toplevel: true, compress: { passes: 2 } })).code!],
])("the routines give the same bits after %s", async (_, rewrite) => {
  const module = { exports: { preludeRoutine } };
  new Function("module", "require", await rewrite())(module, createRequire(import.meta.url));
  expect(module.exports.preludeRoutine).not.toBe(preludeRoutine);

  // Between them, these two targets reach all of the text.
  for (const [type, hasFma] of [
    ["f32", true],
    ["f64", false],
  ] as const) {
    for (const name of FUNCTION_NAMES) {
      const inputs = operandsFor(name, type, 100);
      const [rewritten, original] = [module.exports.preludeRoutine, preludeRoutine].map((routineOf) =>
        runRoutine(routineOf(name, type, { hasFma: hasFma && name !== "fma", fast: false })!, type, inputs),
      );
      expect(rewritten, `${name} in ${type}`).toEqual(original);
    }
  }
});
