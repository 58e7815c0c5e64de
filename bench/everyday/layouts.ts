// Divergent kernels in vectors and a thread at a time, against the estimate's choice and against C.
import { cpus } from "node:os";
import { milliseconds } from "../../examples/support.ts";
import type { Schedule } from "../../src/codegen/schedule.ts";
import type { VectorProgram } from "../../src/codegen/vector-ir/instructions.ts";
import { type Compile, compile, defaultSchedule } from "../../src/compiler/compile.ts";
import { SELECT_WIDTH } from "../../src/compiler/pipelines.ts";
import { cpuBackEndWith } from "../../src/drivers/cpu/index.ts";
import { wasmBackEnd } from "../../src/drivers/wasm/index.ts";
import { nodeThreads } from "../../src/drivers/wasm/node.ts";
import type { Device } from "../../src/runtime/api.ts";
import { openFrom } from "../../src/runtime/open.ts";
import { checkResults } from "../check.ts";
import { untilIdle } from "../idle.ts";
import { PEERS } from "../peers/index.ts";
import { digits, table } from "../report/results.ts";
import { QUICK_CAPTION, readRowOptions } from "../row-options.ts";
import type { Row } from "./row.ts";
import * as divergent from "./rows/divergent.ts";
import { inC, onDevice, problemOf } from "./runners.ts";

const ROWS: Readonly<Record<string, Row>> = divergent;
const QUICK_SIZE = 64;

const { names, devices, threads, rounds, quick, summarise } = readRowOptions({
  script: "bench-layouts",
  names: Object.keys(ROWS),
  rounds: 9,
  takesManyDevices: true,
});

/** Of the kernel that was compiled last. */
let width = 0;

function open(backEnd: string, vectors: Schedule["vectors"]): Promise<Device> {
  const forced: Compile = (program, facts, target) =>
    compile(program, facts, target, { ...defaultSchedule(program, facts, target), vectors }, (pass, code) => {
      if (pass === SELECT_WIDTH) width = (code as VectorProgram).layout.width;
    });
  const load = () => (backEnd === "cpu" ? cpuBackEndWith(forced) : wasmBackEnd(nodeThreads(), forced));
  return openFrom({ [backEnd]: load }, backEnd, { threads });
}

async function measure(name: string, versions: readonly Device[]): Promise<string[]> {
  const row = ROWS[name];
  const problem = problemOf(row, quick ? row.sizes.map((size) => Math.min(size, QUICK_SIZE)) : row.sizes);
  const runners = [await inC(problem, "divergent", name), ...versions.map((device) => onDevice(problem, device))];
  for (const { run } of runners) await run();
  const peers = ["c", "vectors", "scalars", "the estimate"].map((side, n) => ({ name: side, ...runners[n] }));
  await checkResults({ peers: peers.toReversed(), tolerance: 1e-3, outliers: row.outliers });

  const times = runners.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [n, { run }] of runners.entries()) {
      if (threads > 1 && !quick) await untilIdle();
      await run();
      times[n].push(await milliseconds(run));
    }
  }
  const [c, ...ours] = times.map(summarise);
  const choice = width > 1 ? "vectors" : "scalars";
  return [name, `\`${versions[0].backend}\``, `${digits(c)} ms`, ...ours.map((time) => digits(c / time)), choice];
}

process.env.OMP_NUM_THREADS = String(threads);
const rows: string[][] = [];
for (const backEnd of devices) {
  const versions = await Promise.all((["always", "never", "estimate"] as const).map((one) => open(backEnd, one)));
  for (const name of names) rows.push(await measure(name, versions));
  for (const device of versions) await device.close();
}
const caption = quick ? QUICK_CAPTION : `${cpus()[0]?.model}, ${threads} threads. C is ${PEERS.c.describe()}.`;
const heads = ["Row", "Device", "C", "Vectors over C", "Scalars over C", "Estimate over C", "It picks"];
console.log(table(caption, heads, rows).join("\n\n"));
