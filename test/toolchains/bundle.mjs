// node bundle.mjs TOOL, in the project's folder: bundles the program and the library into TOOL/, minified and mapped.
import { mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";

async function esbuild(options) {
  const { build } = await import("esbuild");
  const common = { entryPoints: ["src/main.ts"], bundle: true, platform: "node", format: "esm", external: ["koffi"] };
  return build({ ...common, sourcemap: true, ...options });
}

/** A minifier alone does not bundle, so it gets esbuild's plain output, with its map. */
async function minifyWith(folder, minify) {
  const { outputFiles } = await esbuild({ outfile: `${folder}/main.js`, write: false, sourcemap: "external" });
  const [map, code] = [".map", ".js"].map((ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text);
  const small = await minify(code, { module: true, sourceMap: { content: map } });
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/main.js`, `${small.code}\n//# sourceMappingURL=main.js.map\n`);
  writeFileSync(`${folder}/main.js.map`, small.map);
}

const TOOLS = {
  esbuild: () => esbuild({ outfile: "esbuild/main.js", minify: true }),
  "esbuild-cjs": () =>
    esbuild({ outfile: "esbuild-cjs/main.cjs", format: "cjs", minify: true, keepNames: true, sourcemap: "inline" }),
  terser: async () => minifyWith("terser", (await import("terser")).minify),
  swc: async () => minifyWith("swc", (await import("@swc/core")).minify),

  async vite() {
    const { build } = await import("vite");
    const options = { ssr: "src/main.ts", outDir: "vite", minify: true, sourcemap: true };
    await build({
      configFile: false,
      logLevel: "warn",
      build: options,
      ssr: { noExternal: true, external: ["koffi"] },
    });
  },

  async webpack() {
    const stats = await promisify((await import("webpack")).default)({
      mode: "production",
      target: "node20",
      entry: "./tsc/main.js",
      output: { path: resolve("webpack"), filename: "main.cjs", chunkFilename: "[id].cjs" },
      externals: { koffi: "commonjs koffi" },
      devtool: "source-map",
      module: { rules: [{ extractSourceMap: true }] },
    });
    if (stats.hasErrors() || stats.hasWarnings()) throw new Error(stats.toString("errors-warnings"));
  },
};

await TOOLS[process.argv[2]]();
