// npm run bench -- [--quick] [--device cpu,wasm] [--threads N] [--rounds N] [name...]
import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism, cpus, totalmem } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { openDevice } from "warpweft";
import { fail } from "../examples/support.ts";
import type { Measurement, Request } from "./measure.ts";
import { COMPILER, FLAGS } from "./openmp.ts";
import { WARPWEFT } from "./workload.ts";
import { WORKLOADS } from "./workloads/index.ts";

const { values: options, positionals } = parseArgs({
  options: {
    quick: { type: "boolean" },
    device: { type: "string" },
    threads: { type: "string" },
    rounds: { type: "string" },
  },
  allowPositionals: true,
});

function count(option: "threads" | "rounds", usual: number): number {
  const value = Number(options[option] ?? usual);
  return Number.isInteger(value) && value > 0 ? value : fail(`--${option} takes a whole number above 0.`);
}

const quick = options.quick ?? false;
const threads = count("threads", availableParallelism());
const rounds = count("rounds", quick ? 1 : 7);

/** A name picks each workload that contains it, such as `f32` or `triad`. */
function chosenWorkloads(): string[] {
  const all = Object.keys(WORKLOADS);
  const unknown = positionals.find((part) => !all.some((name) => name.includes(part)));
  if (unknown) fail(`no workload is called "${unknown}". There are: ${all.join(", ")}.`);
  return all.filter((name) => positionals.length === 0 || positionals.some((part) => name.includes(part)));
}

function measureInOwnProcess(request: Request): Measurement | undefined {
  const script = fileURLToPath(new URL("measure.ts", import.meta.url));
  const { status, signal, stdout } = spawnSync(
    process.execPath,
    [...process.execArgv, script, JSON.stringify(request)],
    {
      env: { ...process.env, OMP_NUM_THREADS: String(threads) },
      stdio: ["ignore", "pipe", "inherit"],
      encoding: "utf8",
    },
  );
  if (signal) console.error(`${request.name} was ended by ${signal}.`);
  if (status === 0) return JSON.parse(stdout);
  process.exitCode = 1;
  return undefined;
}

function duration(milliseconds: number): string {
  const [value, unit] = milliseconds < 1 ? [milliseconds * 1000, "µs"] : [milliseconds, "ms"];
  return `${value < 100 ? value.toPrecision(3) : value.toFixed(0)} ${unit}`.padStart(10);
}

function row({ size, milliseconds }: Measurement): string {
  const { [WARPWEFT]: own, ...others } = milliseconds;
  const peers = Object.entries(others).map(
    ([name, time]) => `${name} ${duration(time)} ${(time / own).toFixed(2).padStart(6)}x`,
  );
  return [`${size.padEnd(20)} ${WARPWEFT} ${duration(own)}`, ...peers].join(" | ");
}

const SCALING_WORKLOAD = "mandelbrot";
const names = chosenWorkloads();

/** Prints a row for each workload, and gives warpweft's own times. */
async function measureOn(deviceName: string): Promise<Map<string, number>> {
  const device = await openDevice(deviceName, { threads });
  console.log(`\nwarpweft: ${device.backend}, ${device.name}, on Node ${process.version}, with bounds checks`);
  await device.close();

  const request = { device: deviceName, quick, rounds, threads };
  const times = new Map<string, number>();
  for (const name of names) {
    const measurement = measureInOwnProcess({ ...request, name });
    if (measurement) times.set(name, measurement.milliseconds[WARPWEFT]);
    console.log(`${name.padEnd(18)} ${measurement ? row(measurement) : "FAILED"}`);
  }
  const together = times.get(SCALING_WORKLOAD);
  if (together && threads > 1) {
    const alone = measureInOwnProcess({ ...request, name: SCALING_WORKLOAD, threads: 1 })?.milliseconds[WARPWEFT];
    console.log(
      `${threads} threads against 1, on ${SCALING_WORKLOAD}: ${alone ? `${(alone / together).toFixed(2)}x` : "FAILED"}`,
    );
  }
  return times;
}

const [compiler] = execFileSync(COMPILER, ["--version"], { encoding: "utf8" }).split("\n");
console.log(`Hardware: ${cpus()[0]?.model}, ${threads} threads, ${(totalmem() / 2 ** 30).toFixed(0)} GiB`);
console.log(`C peers:  ${compiler}, ${FLAGS.join(" ")}`);
console.log(`Times are medians of ${rounds}. A ratio above 1 means that warpweft is faster than that peer.`);
if (quick) console.log("These are tiny sizes, to see that everything runs: the times mean nothing.");

const [firstDevice, ...otherDevices] = (options.device ?? (process.env.WARPWEFT_DEVICE || "cpu,wasm")).split(",");
const firstTimes = await measureOn(firstDevice);
for (const other of otherDevices) {
  const times = [...(await measureOn(other))].filter(([name]) => firstTimes.has(name) && !name.startsWith("launch"));
  const logs = times.map(([name, time]) => Math.log((firstTimes.get(name) as number) / time));
  if (logs.length === 0) continue;
  const mean = Math.exp(logs.reduce((sum, log) => sum + log) / logs.length);
  console.log(`${other} against ${firstDevice}, geometric mean without the launch costs: ${mean.toFixed(2)}x`);
}
