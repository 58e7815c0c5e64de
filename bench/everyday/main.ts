// Kernels as people write them first, against OpenMP C at its best. docs/performance.md has the method.
import { cpus } from "node:os";
import { type Device, openDevice } from "warpweft";
import { milliseconds } from "../../examples/support.ts";
import { checkResults } from "../check.ts";
import { untilIdle } from "../idle.ts";
import { PEERS } from "../peers/index.ts";
import { digits, table } from "../report/results.ts";
import { QUICK_CAPTION, readRowOptions } from "../row-options.ts";
import type { Runner } from "../workload.ts";
import { ROWS } from "./rows/index.ts";
import { inC, inJavaScript, onDevice, problemOf } from "./runners.ts";

const {
  names,
  devices: deviceNames,
  threads,
  rounds,
  quick,
  js,
  summarise,
} = readRowOptions({
  script: "bench-everyday",
  names: Object.keys(ROWS),
  rounds: 15,
  takesManyDevices: true,
  takesJavaScript: true,
});

/** Sums in another order differ by this much. Integers must be equal. */
const TOLERANCES: Readonly<Record<string, number>> = { f32: 1e-4, f64: 1e-10 };
const QUICK_SIZE = 70;
/** Each turn repeats its work for so long, as the first runs wake the threads and fill the caches. */
const TURN_MILLISECONDS = 10;
const JAVASCRIPT_ROUNDS = 3;

async function turn({ run }: Runner): Promise<number[]> {
  if (threads > 1 && !quick) await untilIdle();
  const times: number[] = [];
  const deadline = performance.now() + TURN_MILLISECONDS;
  do times.push(await milliseconds(run));
  while (times.length < 2 || performance.now() < deadline);
  return times.slice(1);
}

/** The milliseconds of each device, and of `c` and `js`. */
async function measure(name: string, devices: readonly Device[]): Promise<Record<string, number>> {
  const { file, row } = ROWS[name];
  const problem = problemOf(row, quick ? row.sizes.map((size) => Math.min(size, QUICK_SIZE)) : row.sizes);
  const peers = [
    ...devices.map((device, n) => ({ name: deviceNames[n], ...onDevice(problem, device) })),
    ...(js ? [{ name: "js", ...inJavaScript(problem) }] : []),
    { name: "c", ...(await inC(problem, file, name)) },
  ];
  for (const { run } of peers) await run();
  await checkResults({ peers, tolerance: TOLERANCES[(row.signature[0] as { type: string }).type] ?? 0 });

  const times = peers.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [n, peer] of peers.entries()) {
      if (peer.name !== "js" || round < JAVASCRIPT_ROUNDS) times[n].push(...(await turn(peer)));
    }
  }
  return Object.fromEntries(peers.map(({ name }, n) => [name, summarise(times[n])]));
}

function report(results: ReadonlyMap<string, Record<string, number>>): string {
  const [first, ...others] = deviceNames;
  const pairs = [
    [first, "c"],
    ...others.map((device) => [device, first]),
    ...(js ? deviceNames.map((device) => [device, "js"]) : []),
  ];
  const nameOf = (side: string): string => ({ c: "C", js: "JavaScript" })[side] ?? `\`${side}\``;
  const columns = pairs.map(([side, peer]) => [...results.values()].map((times) => times[peer] / times[side]));
  const rows = [...results].map(([name, times], n) => {
    const { title, sizes } = ROWS[name].row;
    return [
      name,
      title,
      sizes.join(" x "),
      `${digits(1000 * times[first])} µs`,
      ...columns.map((all) => digits(all[n])),
    ];
  });
  const mean = (all: number[]): string => digits(Math.exp(all.reduce((sum, x) => sum + Math.log(x), 0) / all.length));
  const worst = (all: number[]): string => `${digits(Math.min(...all))} (${names[all.indexOf(Math.min(...all))]})`;
  return table(
    quick ? QUICK_CAPTION : `${cpus()[0]?.model}, ${threads} threads. C is ${PEERS.c.describe()}.`,
    ["Row", "Kernel", "Sizes", "Time", ...pairs.map(([side, peer]) => `${nameOf(side)} over ${nameOf(peer)}`)],
    [
      ...rows,
      ["**Geometric mean**", "", "", "", ...columns.map(mean)],
      ["**Worst**", "", "", "", ...columns.map(worst)],
    ],
  ).join("\n\n");
}

process.env.OMP_NUM_THREADS = String(threads);
const devices = await Promise.all(deviceNames.map((name) => openDevice(name, { threads })));
const results = new Map<string, Record<string, number>>();
for (const name of names) {
  const times = await measure(name, devices).catch((cause) => {
    throw new Error(`The row ${name} failed.`, { cause });
  });
  results.set(name, times);
}
for (const device of devices) await device.close();
console.log(report(results));
