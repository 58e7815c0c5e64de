// Turns the wasm back end's worker into a string in a module, which passes through any bundler as it is.
import { renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const folder = new URL("../src/drivers/wasm/", import.meta.url);
const { outputFiles } = buildSync({
  entryPoints: [fileURLToPath(new URL("worker/main.ts", folder))],
  bundle: true,
  minify: true,
  format: "iife",
  globalName: "warpweft",
  target: "es2022",
  write: false,
});

// By way of a rename, as a test run may be importing the module.
const draft = new URL(`worker.${process.pid}.generated.ts`, folder);
writeFileSync(
  draft,
  `// Written by scripts/embed-worker.mjs from worker/main.ts.\nexport const WORKER_SOURCE: string = ${JSON.stringify(outputFiles[0].text)};\n`,
);
renameSync(draft, new URL("worker.generated.ts", folder));
