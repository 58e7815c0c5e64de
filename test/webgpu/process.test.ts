// How Dawn sits in a Node process.
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { programs } from "../support/programs.ts";

const { run } = programs();
const bare = programs();

const PRELUDE = `
  const device = await ww.openDevice("webgpu");
  const queue = device.createQueue();
  const x = device.from(Int32Array.of(1, 5));
  const ONE = { blocks: 1, threads: 1 };
  const churn = ww.kernel(["i32", ww.view("i32")], (acc, turns, x) => {
    for (let i = 0; i < turns; i++) for (let j = 0; j < turns; j++) x[0] = Math.imul(x[0], 3) + x[1];
  });`;

test("a process ends by itself, once its queued work has, whatever has been collected", async () => {
  const text = `${PRELUDE}
    gc();
    queue.launch(churn, ONE, 1, x);
    queue.read(x).then(([first]) => console.log(first));`;
  expect(await run(text)).toMatchObject({ status: 0, stdout: "8" });
});

test("a running kernel holds up neither file I/O nor process.exit", async () => {
  const text = `${PRELUDE}
    queue.launch(churn, ONE, 1, x);
    await queue.wait();
    queue.launch(churn, ONE, 2 ** 20, x);
    await new Promise((resolve) => setTimeout(resolve, 100));
    await (await import("node:fs/promises")).stat(".");
    process.exit(7);`;
  expect(await run(text)).toMatchObject({ status: 7 });
});

test("listing devices does not load Dawn, and a software adapter is not chosen unasked", async () => {
  const text = `
    const listed = (await ww.listDevices()).find(({ backend }) => backend === "webgpu");
    const hasDawn = process.report.getReport().sharedObjects.some((path) => path.endsWith("dawn.node"));
    const isSoftware = /llvmpipe|swiftshader/i.test(listed.name);
    console.log(listed.available, hasDawn, isSoftware && (await ww.openDevice()).backend === "webgpu");`;
  expect(await run(text, { WARPWEFT_DEVICE: "" })).toMatchObject({ status: 0, stdout: "true false false" });
});

test("without the package, the error says what to install", async () => {
  const { folder, run: runBare } = bare;
  const modules = join(folder, "node_modules");
  rmSync(modules);
  mkdirSync(modules);
  symlinkSync(fileURLToPath(new URL("../../node_modules/acorn", import.meta.url)), join(modules, "acorn"));
  // Packages are looked for from the working folder too.
  const text = `process.chdir(${JSON.stringify(folder)});
    await ww.openDevice("webgpu").catch(({ code, message }) => console.log(code, message));`;
  expect(await runBare(text, { NODE_PATH: "" })).toEqual({
    status: 0,
    stderr: "",
    stdout: expect.stringMatching(/^no-such-device .*npm install webgpu$/),
  });
});
