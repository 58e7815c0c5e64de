import * as fs from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { testWith } from "../support/back-ends.ts";
import { compilersIn, DOUBLE, REAL } from "../support/compilers.ts";
import { programs } from "../support/programs.ts";

const test = await testWith("cpu");
const { folder, run } = programs();
const compiler = compilersIn(folder);

test("without a compiler, cpu is a DeviceError that says what to install", async () => {
  const text = `
    const { reason } = (await ww.listDevices()).find(({ backend }) => backend === "cpu");
    await ww.openDevice("cpu").catch((error) => console.log(error.name, error.code, error.message === reason, reason));
    console.log((await ww.openDevice().catch(() => ({}))).backend === "debug", (await ww.openDevice("debug")).backend);`;
  for (const env of [
    { CC: "", PATH: folder },
    { CC: "no-such-compiler -O1" },
    { CC: compiler("mute", "exit 0").path },
  ]) {
    const { stdout } = await run(text, { ...env, WARPWEFT_DEVICE: "" });
    expect(stdout).toMatch(/^DeviceError no-compiler true .*Install.*\nfalse debug$/);
  }
});

test("on a Mac without developer tools, the system's compiler counts as none", async ({ skip }) => {
  if (process.platform !== "linux") skip("needs a system that has /usr/bin/cc and no xcode-select");
  const text = `
    await ww.openDevice("cpu").then((device) => device.close());
    Object.defineProperty(process, "platform", { value: "darwin" });
    process.env.CC = "/usr/bin/cc -DNOT_PROBED_YET";
    await ww.openDevice("cpu").catch((error) => console.log(error.code, error.message));`;
  expect((await run(text, {})).stdout).toMatch(/^no-compiler .*\/usr\/bin\/cc is a stub/);
});

test("a warm start runs no compiler, and a damaged cache or another flag builds anew", async () => {
  const { path, takeRuns } = compiler("counting cc");
  const [cache, temporary] = [join(folder, "the cache"), fs.mkdtempSync(join(folder, "tmp-"))];
  const env = { CC: `"${path}" -DFROM_CC`, WARPWEFT_CACHE_DIR: cache, TMPDIR: temporary };
  const text = `${DOUBLE} console.log(await attempt((await ww.openDevice("cpu")).createQueue()));`;
  const runsOf = async (more = {}) => {
    expect(await run(text, { ...env, ...more })).toEqual({ status: 0, stdout: "2,4,6", stderr: "" });
    return takeRuns();
  };
  expect((await runsOf()).map((flags) => flags.startsWith("-DFROM_CC"))).toEqual([true, true, true]);
  expect(await runsOf()).toEqual([]);
  expect(await runsOf({ WARPWEFT_SIMD: "portable" })).toEqual([expect.not.stringContaining("native")]);
  for (const name of fs.readdirSync(join(cache, "cpu"))) {
    if (name.endsWith(".so")) fs.truncateSync(join(cache, "cpu", name), 3000);
  }
  expect(await runsOf()).toHaveLength(2);
  const uncached = await runsOf({ WARPWEFT_CACHE_DIR: join(path, "no folder"), WARPWEFT_CFLAGS: "-DMINE" });
  expect(uncached.map((flags) => flags.includes("-DMINE"))).toEqual([true, true, true]);
  expect(fs.readdirSync(temporary)).toEqual([]);
});

const HALF_WRITTEN = `${REAL} "$@"; while [ "$1" != -o ]; do shift; done; head -c 5000 "$2" > "$2~"; mv "$2~" "$2"; exit`;

test("a compiler that crashes, hangs, writes rubbish or vanishes fails one task, and is tried again", async () => {
  const { path } = compiler("moody cc", '. "$0.mood"');
  const text = `${DOUBLE}
    import * as fs from "node:fs";
    const cc = process.env.CC;
    const setMood = (script) => fs.writeFileSync(cc + ".mood", script);
    setMood("");
    const queue = (await ww.openDevice("cpu")).createQueue();
    await queue.record().wait();
    process.env.WARPWEFT_COMPILE_TIMEOUT = "0.3";
    setMood("sleep 40");
    console.log(await attempt((await ww.openDevice("cpu")).createQueue()).catch(show));
    const rubbish = 'while [ "$1" != -o ]; do shift; done; echo rubbish > "$2"; exit 0';
    const halfWritten = ${JSON.stringify(HALF_WRITTEN)};
    for (const mood of ["kill -KILL $$", "exit 3", rubbish, halfWritten]) {
      setMood(mood);
      console.log(await attempt(queue).catch(show));
    }
    setMood("");
    fs.renameSync(cc, cc + ".away");
    console.log(await attempt(queue).catch(show));
    fs.renameSync(cc + ".away", cc);
    console.log(await attempt(queue));`;
  const codes = ["compiler-timeout", "compiler-failed", "compiler-failed", "load-failed", "load-failed", "no-compiler"];
  const { status, stdout } = await run(text, { CC: path });
  expect([status, ...stdout.split("\n")]).toEqual([0, ...codes.map((code) => `DeviceError ${code}`), "2,4,6"]);
});

test("a compiler whose optimiser crashes is run again without it", async () => {
  const { path } = compiler(
    "brittle cc",
    'case "$*" in *-O0*|*-dM*) ;; *) echo "internal compiler error" >&2; exit 1;; esac',
  );
  const text = `${DOUBLE} console.log(await attempt((await ww.openDevice("cpu")).createQueue()));`;
  expect(await run(text, { CC: path })).toEqual({ status: 0, stdout: "2,4,6", stderr: "" });
});
