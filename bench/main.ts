// npm run bench -- [--quick] [--threads N] [--rounds N] [name...]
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
  options: { quick: { type: "boolean" }, threads: { type: "string" }, rounds: { type: "string" } },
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
  return status === 0 ? JSON.parse(stdout) : undefined;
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

const names = chosenWorkloads();
const device = await openDevice(process.env.WARPWEFT_DEVICE ?? "cpu", { threads });
const [compiler] = execFileSync(COMPILER, ["--version"], { encoding: "utf8" }).split("\n");
console.log(`Hardware: ${cpus()[0]?.model}, ${threads} threads, ${(totalmem() / 2 ** 30).toFixed(0)} GiB`);
console.log(`warpweft: ${device.backend}, ${device.name}, on Node ${process.version}, with bounds checks`);
console.log(`C peers:  ${compiler}, ${FLAGS.join(" ")}`);
console.log(`Times are medians of ${rounds}. A ratio above 1 means that warpweft is faster than that peer.`);
console.log(quick ? "These are tiny sizes, to see that everything runs: the times mean nothing.\n" : "");
await device.close();

for (const name of names) {
  const measurement = measureInOwnProcess({ name, quick, rounds, threads });
  if (!measurement) process.exitCode = 1;
  console.log(`${name.padEnd(18)} ${measurement ? row(measurement) : "FAILED"}`);
}
