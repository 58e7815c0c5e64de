// The built package, installed into a project of its own.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright";
import * as vite from "vite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chromiumOptions, findProgram, ISOLATING_HEADERS } from "../support/find-program.ts";

const BUDGET_BYTES = 281_000;
/** The kernel language and the runtime. A bundler adds only those algorithms that a page imports. */
const CORE =
  "kernel, helper, view, readonlyView, constant, struct, openDevice, listDevices, createView, " +
  "copyTask, fillTask, memsetTask, launchTask";
const WORKED = { isRight: true, fault: "index-out-of-bounds" };
const STOPPED = { reason: "AbortError", isRight: true };

const root = fileURLToPath(new URL("../..", import.meta.url));
const project = realpathSync(mkdtempSync(join(tmpdir(), "warpweft-project-")));
const page = (head = "") => `<!doctype html>${head}<script type="module" src="./page.js"></script>`;
let browser;

beforeAll(async () => {
  const installed = join(project, "node_modules/warpweft");
  execFileSync(process.execPath, [join(root, "scripts/build.mjs"), join(installed, "dist"), "--no-types"]);
  cpSync(join(root, "package.json"), join(installed, "package.json"));
  symlinkSync(join(root, "node_modules/koffi"), join(project, "node_modules/koffi"));
  cpSync(join(root, "test/platforms/program.js"), join(project, "program.js"));

  const imports = { warpweft: "/node_modules/warpweft/dist/index.js" };
  const at = "/node_modules/warpweft/dist";
  const statically = { warpweft: `${at}/static.js`, [`${at}/chunks/static-system.js`]: `${at}/drivers/no-system.js` };
  const files = {
    "package.json": '{ "type": "module", "dependencies": { "warpweft": "*" } }',
    "index.html": page(),
    "mapped.html": page(`<script type="importmap">${JSON.stringify({ imports })}</script>`),
    "static.html": page(`<script type="importmap">${JSON.stringify({ imports: statically })}</script>`),
    "page.js": 'import * as program from "./program.js";\nglobalThis.program = { ...program };',
    "blocking.js": `import { runBlocking, runStopped } from "./program.js";
      console.log(JSON.stringify([runBlocking(process.argv[2]), await runStopped(process.argv[2])]));`,
    "main.js": 'import { run } from "./program.js";\nconsole.log(JSON.stringify(await run("wasm")));',
    "core.js": `import { ${CORE} } from "warpweft";\nglobalThis.core = { ${CORE} };`,
    "transform.js": `import { ${CORE}, transform } from "warpweft";\nglobalThis.core = { ${CORE}, transform };`,
    "everything.js": 'import * as all from "warpweft";\nglobalThis.all = all;',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
  browser = await chromium.launch(chromiumOptions());
});

afterAll(async () => {
  await browser?.close();
  rmSync(project, { recursive: true, force: true });
});

async function runAt(url: string, device?: string, entry = "run") {
  const tab = await browser.newPage();
  try {
    await tab.goto(url);
    const call = ([key, name]) =>
      (async () => globalThis.program[key](name))().catch(({ code, message }) => ({ code, message }));
    return await tab.evaluate(call, [entry, device]);
  } finally {
    await tab.close();
  }
}

/** Serves the folder's files as they are, and runs the page. */
async function runStatic(folder: string, path: string, headers = {}, device?: string, entry?: string) {
  const server = createServer(async ({ url }, response) => {
    const body = await readFile(join(folder, url)).catch(() => undefined);
    const type = url.endsWith(".html") ? "text/html" : "text/javascript";
    response.writeHead(body ? 200 : 404, { ...headers, "Content-Type": type }).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return runAt(`http://127.0.0.1:${server.address().port}/${path}`, device, entry).finally(() => server.close());
}

/** A new object each time, as Vite leaves in it what would steer the next build. */
const quiet = () => ({ root: project, configFile: false, logLevel: "silent" }) as const;

describe.each([
  { where: "on an isolated page", headers: ISOLATING_HEADERS, name: /2 threads/ },
  { where: "on a page that is not isolated", headers: {}, name: /1 thread, as the page is not/ },
])("$where", ({ headers, name }) => {
  const expected = { ...WORKED, backend: "wasm", name: expect.stringMatching(name) };

  test("through an import map", async () => {
    expect(await runStatic(project, "mapped.html", headers)).toEqual(expected);
  });

  test("blocking, through an import map of the static entry point", async () => {
    expect(await runStatic(project, "static.html", headers, undefined, "runBlocking")).toEqual(expected);
    expect(await runStatic(project, "mapped.html", headers, "wasm", "runBlocking")).toMatchObject({
      code: "not-loaded",
    });
  });

  test("built by Vite", async () => {
    await vite.build(quiet());
    expect(await runStatic(join(project, "dist"), "index.html", headers, undefined, "runBlocking")).toEqual(expected);
    expect(await runStatic(join(project, "dist"), "index.html", headers)).toEqual(expected);
  });

  test("served by Vite", async () => {
    const server = await vite.createServer({ ...quiet(), server: { host: "127.0.0.1", port: 0, headers } });
    await server.listen();
    expect(await runAt(server.resolvedUrls.local[0]).finally(() => server.close())).toEqual(expected);
  });
});

test("an isolated page stops an endless kernel, and blocks on running workers", async () => {
  expect(await runStatic(project, "mapped.html", ISOLATING_HEADERS, "wasm", "runStopped")).toEqual(STOPPED);
});

test("the debug device works in a page", async () => {
  expect(await runStatic(project, "mapped.html", {}, "debug")).toMatchObject({ ...WORKED, backend: "debug" });
  expect(await runStatic(project, "static.html", {}, "debug", "runBlocking")).toMatchObject(WORKED);
});

test.each([
  ["worker-src 'none'", ISOLATING_HEADERS, /worker-src blob:/],
  ["worker-src 'none'", {}, /worker-src blob:/],
  ["script-src 'self' 'unsafe-inline'", {}, /wasm-unsafe-eval/],
])("a policy of %s gets an error that says what to allow", async (policy, headers, advice) => {
  const { message } = await runStatic(project, "mapped.html", { ...headers, "Content-Security-Policy": policy });
  expect(message).toMatch(advice);
});

async function bundle(entry: string) {
  const rolldownOptions = { input: join(project, entry) };
  return (await vite.build({ ...quiet(), build: { write: false, rolldownOptions } })).output;
}

/** All that a page fetches for its entry and for the `count` modules that `lazy` matches. */
function codeWith(output, lazy: RegExp, count: number): string[] {
  // A Set's iterator also meets what is added on the way.
  const loaded = new Set(output.filter((chunk) => chunk.isEntry || lazy.test(chunk.facadeModuleId)));
  expect(loaded.size).toBe(1 + count);
  for (const { imports } of loaded) for (const chunk of output) if (imports.includes(chunk.fileName)) loaded.add(chunk);
  return [...loaded].map(({ code }) => code);
}

const codeWithWasm = (output) => codeWith(output, /chunks\/wasm\d*\.js$/, 1);
const codeWithWebGpu = (output) => codeWith(output, /chunks\/webgpu-(back-end|driver)\.js$/, 2);

const bytesOf = (codes: string[]) => codes.reduce((sum, code) => sum + gzipSync(code, { level: 9 }).length, 0);
const bytesWithWasm = (output): number => bytesOf(codeWithWasm(output));

/** Text that survives minifying, in one part of the package alone. */
const SIGNS = {
  transform: "empty array of outputs",
  sort: "digitReader",
  topK: "selectByWarps",
  reduceByKey: "fillTables",
  searchSorted: "searchEach",
  matmul: /matmul|multiplyBy/,
  fft: /transformLines|ofEight|chirp/,
  histogram: /histogram/i,
  debug: "data race on",
  wgsl: "@workgroup_size",
  cuda: "__launch_bounds__",
};

test("a page fetches no algorithm that it does not import, and no other device's code", async () => {
  const partsIn = (codes) => Object.keys(SIGNS).filter((part) => codes.some((code) => code.match(SIGNS[part])));
  expect(partsIn((await bundle("everything.js")).map(({ code }) => code ?? ""))).toEqual(Object.keys(SIGNS));
  expect(partsIn(codeWithWasm(await bundle("core.js")))).toEqual([]);
  expect(partsIn(codeWithWasm(await bundle("transform.js")))).toEqual(["transform"]);
});

test("a page on webgpu fetches no vectoriser", async () => {
  const core = await bundle("core.js");
  const sign = "once its math functions are written out";
  console.log(`Gzipped, with webgpu: ${bytesOf(codeWithWebGpu(core))} bytes.`);
  expect(codeWithWasm(core).join()).toContain(sign);
  expect(codeWithWebGpu(core).some((code) => code.includes(sign))).toBe(false);
});

test("the inspector, the reading of files and the passes' summaries are in Node, and in no page", async () => {
  const signs = ["Runtime.getProperties", "NODE_V8_COVERAGE", "findEntry", "Writes out short loops"];
  const signsIn = (text: string) => signs.filter((sign) => text.includes(sign));
  const built = ["core", "compiler"].map((name) =>
    readFile(join(project, `node_modules/warpweft/dist/chunks/${name}.js`)),
  );
  expect(signsIn((await Promise.all(built)).join())).toEqual(signs);
  expect(signsIn((await bundle("everything.js")).map(({ code }) => code).join())).toEqual([]);

  const words = ["node_modules/warpweft/dist/cli/main.js", "emit", "--passes", "--target", "c"];
  expect(execFileSync(process.execPath, words, { cwd: project, encoding: "utf8" })).toMatch(
    /unroll +optional +Writes out short loops/,
  );
});

test("a bundle has nothing of Node's, and the core with wasm keeps to its budget", async () => {
  const [core, everything] = [await bundle("core.js"), await bundle("everything.js")];
  const modules = everything.flatMap((chunk) => chunk.moduleIds);
  expect(modules.filter((id) => /koffi|node:|browser-external|chunks\/(platform|(static-)?system)/.test(id))).toEqual(
    [],
  );
  console.log(
    `Gzipped, with wasm: ${bytesWithWasm(core)} bytes, and ${bytesWithWasm(everything)} with all algorithms.`,
  );
  const atOnce = core.filter(({ isEntry }) => isEntry).flatMap((chunk) => chunk.moduleIds);
  expect(
    atOnce.filter((id) => /chunks\/(wasm|debug|vectoriser)/.test(id)),
    "without openDeviceSync",
  ).toEqual([]);
  expect(bytesWithWasm(core)).toBeLessThan(BUDGET_BYTES);
  expect(bytesWithWasm(everything) - bytesWithWasm(core), "the algorithms are left out").toBeGreaterThan(10_000);
});

test.each([
  ["bun", []],
  ["deno", ["run", "--allow-read", "--allow-env", "--allow-sys"]],
])("under %s it works, and the process then ends by itself", (runtime, flags) => {
  const options = { cwd: project, encoding: "utf8", timeout: 50_000 } as const;
  const printed = execFileSync(findProgram(runtime.toUpperCase(), runtime), [...flags, "main.js"], options);
  expect(JSON.parse(printed)).toEqual({ ...WORKED, backend: "wasm", name: expect.stringMatching(/2 threads/) });
});

test.each([
  ["node", "cpu", []],
  ["node", "wasm", []],
  ["bun", "cpu", []],
  ["bun", "wasm", []],
  ["deno", "cpu", ["run", "--allow-all"]],
  ["deno", "wasm", ["run", "--allow-read", "--allow-env", "--allow-sys"]],
])("under %s, %s blocks and stops", (runtime, backend, flags) => {
  const options = { cwd: project, encoding: "utf8", timeout: 50_000 } as const;
  const program = runtime === "node" ? process.execPath : findProgram(runtime.toUpperCase(), runtime);
  const printed = execFileSync(program, [...flags, "blocking.js", backend], options);
  expect(JSON.parse(printed)).toMatchObject([{ ...WORKED, backend }, STOPPED]);
});

test("under bun, a build on cpu leaves the program's own files open", () => {
  const text = `import { fstatSync, openSync } from "node:fs";
    import { run } from "./program.js";
    await run("cpu");
    const own = Array.from({ length: 32 }, () => openSync("/dev/null"));
    for (let turn = 0; turn < 4; turn++) await Bun.sleep(10).then(() => Bun.gc(true));
    console.log(own.every((descriptor) => fstatSync(descriptor).isCharacterDevice()));`;
  writeFileSync(join(project, "files.js"), text);
  const env = { ...process.env, WARPWEFT_CACHE_DIR: join(project, "empty-cache") };
  const options = { cwd: project, env, encoding: "utf8", timeout: 50_000 } as const;
  expect(execFileSync(findProgram("BUN", "bun"), ["files.js"], options)).toBe("true\n");
});

test.each([
  [
    "while openDevice is loading its back end",
    `let isOpen = false;
    const opening = ww.openDevice("cpu").then(() => (isOpen = true));
    for (let turn = 0; turn < Number(process.argv[2]) && !isOpen; turn++) await new Promise(setImmediate);
    console.log(ww.openDeviceSync("wasm").backend, await opening);`,
  ],
  [
    "as does openDevice, once there are file descriptors again",
    `const taken = [];
    try { for (;;) taken.push(fs.openSync("/dev/null")); } catch {}
    const { code } = await ww.openDevice("wasm").catch((error) => error);
    for (const descriptor of taken) fs.closeSync(descriptor);
    console.log((await ww.openDevice("wasm")).backend, code === "too-many-files");`,
  ],
])("under Node, openDeviceSync loads its back ends %s", (_, text) => {
  writeFileSync(
    join(project, "loading.js"),
    `import * as ww from "warpweft";\nimport * as fs from "node:fs";\n${text}`,
  );
  for (const turns of ["2", "8", "16", "32"]) {
    const words = ["-c", 'ulimit -n 200; exec "$@"', "sh", process.execPath, "loading.js", turns];
    expect(execFileSync("sh", words, { cwd: project, encoding: "utf8" })).toBe("wasm true\n");
  }
});
