// npm run bench-ranks -- [--quick] [--rounds N]
// The heat equation on two ranks of one thread, against one process with two threads. They take turns, in new processes.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createView, type Device, openDevice, type Queue, type View } from "warpweft";
import { openWorld, type Part, type World } from "warpweft/mpi";
import { fingerprint, Slab, stepAmongRanks } from "../examples/heat/slab.ts";
import { heatStep } from "../examples/heat/step.ts";
import { RATE } from "../examples/heat/wave.ts";
import { fail, median, milliseconds } from "../examples/support.ts";
import { findLaunch } from "./launchers.ts";

const { values: options } = parseArgs({
  options: { quick: { type: "boolean" }, rounds: { type: "string" }, as: { type: "string" } },
});
const [size, steps, batches] = options.quick ? [128, 2, 1] : [4096, 20, 7];
const ROWS = [
  "One process, two threads",
  "Two ranks of one thread (target 0.85x)",
  "The same, with the halo beside the inner rows",
];

interface Result {
  /** Of one step. */
  readonly milliseconds: number;
  readonly fingerprint: string;
}

function rowsOf(first: number, count: number): Float64Array {
  const values = new Float64Array(count * size);
  for (let i = 0; i < values.length; i++) values[i] = (Math.imul(first * size + i, 0x9e3779b1) >>> 0) / 2 ** 32;
  return values;
}

/** The first batch compiles, and does not count. */
async function timeSteps(queue: Queue, step: () => void): Promise<number> {
  const batch = (): Promise<void> => {
    for (let n = 0; n < steps; n++) step();
    return queue.wait();
  };
  const times: number[] = [];
  for (let n = 0; n <= batches; n++) times.push(await milliseconds(batch));
  return median(times.slice(1)) / steps;
}

/** One rank's rows, and a step on them. */
interface Stepper {
  readonly queue: Queue;
  step(): void;
  ownRows(): View<"f64", 2>;
}

/** The halo comes first, and then one kernel. In a world of one, the kernel is all. */
function inTurn(world: World, part: Part, device: Device, values: Float64Array): Stepper {
  const [queue, height, above, below] = [device.createQueue(), part.shape[0], part.before[0], part.after[0]];
  let [current, next] = [device.from(values, [height + 2, size]), device.from(values, [height + 2, size])];
  const step = (): void => {
    world.exchange(queue, current.select(0, 1), above, current.select(0, height + 1), below);
    world.exchange(queue, current.select(0, height), below, current.select(0, 0), above);
    heatStep(queue, next, current, RATE, { math: "exact" });
    [current, next] = [next, current];
  };
  return { queue, step, ownRows: () => current.subView([1, 0], [height, size]) };
}

function overlapped(world: World, part: Part, device: Device, values: Float64Array): Stepper {
  const slab = new Slab(device, values, size);
  return { queue: slab.queue, step: () => stepAmongRanks(world, part, slab), ownRows: () => slab.ownRows };
}

async function measure(way: typeof inTurn): Promise<Result | undefined> {
  const world = await openWorld();
  const device = await openDevice("cpu", { threads: 2 / world.size });
  const part = world.split([size - 2, size]);
  const { queue, step, ownRows } = way(world, part, device, rowsOf(part.offset[0], part.shape[0] + 2));
  const time = await timeSteps(queue, step);
  const all = world.rank === 0 ? new Float64Array((size - 2) * size) : undefined;
  world.gather(queue, all && createView(all), ownRows(), 0);
  await queue.wait();
  await world.close();
  return all && { milliseconds: time, fingerprint: fingerprint(all) };
}

function inNewProcess(as: string, launcher: readonly string[] = [], env = {}): Result {
  const self = [process.execPath, ...process.execArgv, fileURLToPath(import.meta.url), ...process.argv.slice(2)];
  const [program, ...rest] = [...launcher, ...self, "--as", as];
  const output = execFileSync(program, rest, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  return JSON.parse(String(output));
}

function compare(): void {
  const launch =
    findLaunch("Open MPI") ?? findLaunch("MPICH") ?? fail("there is no mpirun. Install Open MPI or MPICH.");
  const rounds = Number(options.rounds ?? (options.quick ? 1 : 3));
  if (!Number.isInteger(rounds) || rounds < 1) fail("--rounds takes a whole number above 0.");
  const results = Array.from({ length: rounds }, () => [
    inNewProcess("in-turn"),
    inNewProcess("in-turn", launch.command(2), launch.env),
    inNewProcess("overlapped", launch.command(2), launch.env),
  ]);
  if (new Set(results.flat().map((result) => result.fingerprint)).size > 1) fail("the results differ.");
  const times = ROWS.map((_, row) => median(results.map((round) => round[row].milliseconds)));
  console.log(`A step of the heat equation on ${size}² f64, under ${launch.command(2)[0]}. Medians of ${rounds}.`);
  for (const [row, title] of ROWS.entries()) {
    console.log(`${title.padEnd(50)} ${times[row].toPrecision(3)} ms  ${(times[0] / times[row]).toFixed(2)}x`);
  }
  if (options.quick) console.log("This is a tiny size, to see that it runs: the times mean nothing.");
}

if (options.as) {
  const result = await measure(options.as === "overlapped" ? overlapped : inTurn);
  if (result) console.log(JSON.stringify(result));
} else {
  compare();
}
