import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";

test("importing the package loads no driver, no Node built-in and no native code", async () => {
  const { metafile } = await build({
    absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
    entryPoints: ["src/index.ts"],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    metafile: true,
    write: false,
  });

  // A Set's iterator also meets what is added on the way.
  const loaded = new Set(["src/index.ts"]);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) if (kind !== "dynamic-import") loaded.add(path);
  }
  expect([...loaded].filter((file) => !/^src\/(?!drivers\/.+\/|interpreter\/)/.test(file))).toEqual(["acorn"]);
  expect(Object.keys(metafile.inputs).some((file) => file.startsWith("src/drivers/cpu/"))).toBe(true);
});
