// Turns the thread pool's C files into a module, so that bundlers and the published package carry them.
import { readFileSync, renameSync, writeFileSync } from "node:fs";

const folder = new URL("../src/drivers/cpu/", import.meta.url);
const read = (name) => readFileSync(new URL(`pool/${name}`, folder), "utf8");
const source = read("pool.c").replace(/^#include "(.+)"$/gm, (_, name) => read(name));

// By way of a rename, as a test run may be importing the module.
const draft = new URL(`pool.${process.pid}.generated.ts`, folder);
writeFileSync(
  draft,
  `// Written by scripts/embed-c.mjs from the files in pool/.\nexport const POOL_SOURCE: string = ${JSON.stringify(source)};\n`,
);
renameSync(draft, new URL("pool.generated.ts", folder));
