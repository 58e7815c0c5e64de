// What may happen around a run of the C compiler. test/drivers has the compilers that fail.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { testWith } from "../support/back-ends.ts";
import { compilersIn, DOUBLE } from "../support/compilers.ts";
import { programs } from "../support/programs.ts";

const test = await testWith("cpu");
const { folder, run, start, write } = programs();
const compiler = compilersIn(folder);

const ATTEMPT = `${DOUBLE} console.log(await attempt((await ww.openDevice("cpu")).createQueue()).catch(show));`;
const WORKED = { status: 0, stdout: "2,4,6", stderr: "" };
const newFolder = (name) => fs.mkdtempSync(join(folder, `${name} $HOME 'é" `));
const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 20 });

test.for([
  ["Ctrl-C", "SIGINT", ""],
  ["SIGKILL", "SIGKILL", ""],
  ["process.exit", "SIGUSR2", 'process.on("SIGUSR2", () => process.exit(0));'],
  ["the end of its worker", "SIGUSR2"],
])("a compiler that hangs, and its folder, go with %s", async ([name, signal, prelude]) => {
  const temporary = newFolder("tmp");
  const { path } = compiler(`${name} cc`, 'case "$*" in *-dM*) ;; *) sleep 100 & echo $! >> "$0.pids"; wait;; esac');
  const inWorker = () => `import { Worker } from "node:worker_threads";
    const worker = new Worker(${JSON.stringify(write(ATTEMPT))});
    process.on("SIGUSR2", () => worker.terminate());
    setInterval(() => {}, 1000);`;
  const { child, ended } = start(prelude === undefined ? inWorker() : prelude + ATTEMPT, {
    CC: path,
    TMPDIR: temporary,
  });
  try {
    // One builds the thread pool, and one the kernel.
    const pids = () => fs.readFileSync(`${path}.pids`, "utf8").trim().split("\n");
    await eventually(() => expect(pids()).toHaveLength(2));
    expect(pids().filter(isRunning)).toHaveLength(2);
    child.kill(signal);
    await eventually(() => expect([pids().filter(isRunning), fs.readdirSync(temporary)]).toEqual([[], []]));
  } finally {
    child.kill("SIGKILL");
    await ended;
  }
});

test("a compiler that hangs while its caller blocks goes with the process too", async () => {
  const temporary = newFolder("tmp");
  const { path } = compiler("blocked cc", 'case "$*" in *-dM*) ;; *) sleep 100 & echo $! > "$0.pid"; wait;; esac');
  const text = `${DOUBLE} attempt(ww.openDeviceSync("cpu").createQueue({ blocking: true }));`;
  const { child, ended } = start(text, { CC: path, TMPDIR: temporary });
  const pid = () => fs.readFileSync(`${path}.pid`, "utf8").trim();
  await eventually(() => expect(isRunning(pid())).toBe(true)).finally(() => child.kill("SIGKILL"));
  await ended;
  await eventually(() => expect([isRunning(pid()), fs.readdirSync(temporary)]).toEqual([false, []]));
});

test.for([
  ["its program ends", ""],
  ["its device closes", 'await device.close(); while (!fs.existsSync(process.env.CC + ".end")) await pause(5);'],
])("the compiler of a rival holds up no launch, and goes when %s", async ([name, ending]) => {
  const temporary = newFolder("tmp");
  const script = '[ ! -e "$0.armed" ] || { sleep 100 & echo $! > "$0.part"; mv "$0.part" "$0.pid"; wait; }';
  const { path } = compiler(`cc until ${name}`, script);
  const text = `import * as fs from "node:fs";
    import { setTimeout as pause } from "node:timers/promises";
    const chase = ww.kernel([ww.view("i32"), ww.readonlyView("i32")], (acc, ends, next) => {
      for (const i of acc.elements(ends.length)) ends[i] = next[next[next[i]]];
    });
    const device = await ww.openDevice("cpu");
    const [queue, n] = [device.createQueue(), 2 ** 21];
    const [ends, next] = [device.alloc("i32", n), device.from(new Int32Array(n).map((_, i) => (i + 1) % n))];
    const step = async () => (queue.launch(chase, { elements: n }, ends, next), (await queue.read(ends))[0]);
    await step();
    fs.writeFileSync(process.env.CC + ".armed", "");
    while (!fs.existsSync(process.env.CC + ".pid")) await step();
    console.log(await step());
    ${ending}`;
  const { ended } = start(text, { CC: path, TMPDIR: temporary, WARPWEFT_CACHE_DIR: newFolder("cache") });
  const pid = () => fs.readFileSync(`${path}.pid`, "utf8").trim();
  await eventually(() => expect([isRunning(pid()), fs.readdirSync(temporary)]).toEqual([false, []])).finally(() =>
    fs.writeFileSync(`${path}.end`, ""),
  );
  expect(await ended).toEqual({ ...WORKED, stdout: "3" });
});

/** A container may have nobody to reap orphans, which then stay as zombies. */
function isRunning(pid: string): boolean {
  if (process.platform !== "linux") return spawnSync("ps", ["-p", pid]).status === 0;
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("a read-only cache is still read, and what it lacks is built each time", async ({ skip }) => {
  // Root may write anywhere, until it gives that right up.
  const launcher = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] : [];
  const cache = newFolder("cache");
  const { path, takeRuns } = compiler("cc of the read-only cache");
  const env = { CC: path, WARPWEFT_CACHE_DIR: cache };
  expect(await run(ATTEMPT, env)).toEqual(WORKED);
  takeRuns();
  const section = join(cache, "cpu");
  const before = fs.readdirSync(section);
  fs.chmodSync(section, 0o500);
  try {
    const [command, ...words] = [...launcher, "sh", "-c", 'true > "$0/probe" || echo refused', section];
    skip(spawnSync(command, words, { encoding: "utf8" }).stdout !== "refused\n", "root cannot give up its rights here");
    const another = ATTEMPT.replace("*= 2", "*= 3");
    expect(await run(another, env, launcher)).toEqual({ ...WORKED, stdout: "3,6,9" });
    expect([takeRuns().length, fs.readdirSync(section)]).toEqual([1, before]);
  } finally {
    fs.chmodSync(section, 0o700);
  }
});

test("a cache that fills up in the middle of an entry keeps no part of it", async () => {
  const cache = newFolder("cache");
  // Node may write no more than a few KiB to a file, and the compiler lifts that limit for itself.
  const { path } = compiler("cc of the full cache", 'ulimit -S -f "$(ulimit -H -f)"');
  const launcher = ["sh", "-c", 'ulimit -S -f 4; exec "$@"', "sh"];
  expect(await run(ATTEMPT, { CC: path, WARPWEFT_CACHE_DIR: cache }, launcher)).toEqual(WORKED);
  expect(fs.readdirSync(join(cache, "cpu")).map((name) => name.slice(64))).toEqual([".json", ".json.sha256"]);
});

test("with no room for temporary files the cache's folder serves, and with none there the error says so", async () => {
  const [temporary, cache] = [newFolder("tmp"), newFolder("cache")];
  const script = 'case "$*" in *"-o $FULL"*) echo "ld: final link failed: No space left on device" >&2; exit 1;; esac';
  const env = { CC: compiler("cramped cc", script).path, TMPDIR: temporary, WARPWEFT_CACHE_DIR: cache };
  expect((await run(ATTEMPT, { ...env, FULL: folder })).stdout).toBe("DeviceError no-temporary-folder");
  expect(await run(ATTEMPT, { ...env, FULL: temporary })).toEqual(WORKED);
  const left = [temporary, join(cache, "cpu")].flatMap((parent) => fs.readdirSync(parent));
  expect(left.filter((name) => name.startsWith("warpweft-"))).toEqual([]);
});
