// Whole programs against OpenMP C: their speed, and the time to their first result. docs/performance.md has the method.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import koffi from "koffi";
import { type Device, openDevice } from "warpweft";
import { milliseconds } from "../../examples/support.ts";
import { bundle, runBundle } from "../bundle.ts";
import { checkResults } from "../check.ts";
import { untilIdle } from "../idle.ts";
import { inRoot } from "../paths.ts";
import { buildLibrary } from "../peers/compilers.ts";
import { PEERS } from "../peers/index.ts";
import { memoryFunctions } from "../peers/native.ts";
import { digits, table } from "../report/results.ts";
import { QUICK_CAPTION, readRowOptions } from "../row-options.ts";
import type { Runner } from "../workload.ts";
import type { ColdStart } from "./cold-start.ts";
import { PROGRAMS, type Problem } from "./programs.ts";

const {
  names,
  devices: deviceNames,
  threads,
  rounds,
  quick,
  summarise,
} = readRowOptions({
  script: "bench-programs",
  names: Object.keys(PROGRAMS),
  rounds: 45,
  takesManyDevices: true,
});

const COLD_ROUNDS = 9;

const buildPeer = (name: string, library: string): Promise<void> =>
  buildLibrary(library, inRoot("bench", "programs", `${name}.c`), []);

/** With the device ready and from before it opens, each in milliseconds and in builds of the C. */
async function coldStarts(name: string, backend: string, folder: string): Promise<string[]> {
  const [builds, ready, unopened]: number[][] = [[], [], []];
  for (let round = 0; round < Math.min(rounds, COLD_ROUNDS); round++) {
    builds.push(await milliseconds(() => buildPeer(name, join(folder, "timed.so"))));
    for (const times of [ready, unopened]) {
      const cache = mkdtempSync(join(folder, "cache-"));
      const request: ColdStart = { name, backend, threads, quick, cache, isDeviceReady: times === ready };
      times.push(Number(await runBundle("cold-start.js", request, { source: false, threads })));
    }
  }
  return [ready, unopened].map(summarise).flatMap((time) => [`${digits(time)} ms`, digits(time / summarise(builds))]);
}

async function inC(name: string, { length, inputs }: Problem, folder: string): Promise<Runner> {
  const library = join(folder, `${name}.so`);
  await buildPeer(name, library);
  const { place, copy } = await memoryFunctions();
  const host = new Float32Array(length);
  const args = [host, ...inputs].map((one) => (typeof one === "number" ? one : place(one)));
  const types = args.map((one) => (typeof one === "number" ? "int" : "void *"));
  const call = koffi.load(library).func("run", "void", types);
  function result(): Float32Array {
    copy(host, args[0], host.byteLength);
    return host;
  }
  return { run: () => call(...args), result };
}

/** A row of the table for each device. */
async function measure(name: string, devices: readonly Device[], folder: string): Promise<string[][]> {
  const problem = PROGRAMS[name](quick);
  const colds: string[][] = [];
  for (const { backend } of devices) colds.push(await coldStarts(name, backend, folder));
  const peers = [
    ...devices.map((device) => ({ name: device.backend, ...problem.on(device.createQueue()) })),
    ...(problem.plain ? [{ name: "js", ...problem.plain }] : []),
    { name: "c", ...(await inC(name, problem, folder)) },
  ];
  for (const { run } of peers) await run();
  await checkResults({ ...problem, peers });

  const times = peers.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [n, { run }] of peers.entries()) {
      if (threads > 1 && !quick) await untilIdle();
      // The first run wakes the threads and fills the caches.
      await run();
      times[n].push(await milliseconds(run));
    }
  }
  const all = times.map(summarise);
  return devices.map(({ backend }, n) => [
    problem.title,
    `\`${backend}\``,
    `${digits(all[n])} ms`,
    digits(all.at(-1)! / all[n]),
    problem.plain ? digits(all.at(-2)! / all[n]) : "",
    ...colds[n],
  ]);
}

await bundle(false);
const folder = mkdtempSync(join(tmpdir(), "warpweft-bench-"));
process.env.OMP_NUM_THREADS = String(threads);
const devices = await Promise.all(deviceNames.map((name) => openDevice(name, { threads })));
try {
  const rows: string[][] = [];
  for (const name of names) rows.push(...(await measure(name, devices, folder)));
  const caption = quick ? QUICK_CAPTION : `${cpus()[0]?.model}, ${threads} threads. C is ${PEERS.c.describe()}.`;
  const heads = [
    "Program",
    "Device",
    "Time",
    "Over C",
    "Over JavaScript",
    "Cold",
    "In builds",
    "With opening",
    "In builds",
  ];
  console.log(table(caption, heads, rows).join("\n\n"));
} finally {
  for (const device of devices) await device.close();
  rmSync(folder, { recursive: true });
}
