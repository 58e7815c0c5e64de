// node dist/bench/gpu.js [--quick] [--json] [--rounds N] [--device N] [--arch sm_90] [--build-only] [name...]
import { parseArgs } from "node:util";
import { openDevice } from "warpweft";
import { fail } from "../../examples/support.ts";
import { type Measurement, measure, Setting } from "./contest.ts";
import { buildPeers } from "./peers.ts";
import { WORKLOADS } from "./workloads.ts";

const TARGET_SHARE_OF_COPY = 0.9;

function commandLine() {
  const [flag, text] = [{ type: "boolean", default: false }, { type: "string" }] as const;
  const options = { quick: flag, json: flag, "build-only": flag, rounds: text, device: text, arch: text };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return fail((error as Error).message);
  }
}

const { values: options, positionals } = commandLine();

function count(option: "rounds" | "device", usual: number, least: number): number {
  const value = Number(options[option] ?? usual);
  return Number.isInteger(value) && value >= least ? value : fail(`--${option} takes a whole number from ${least} up.`);
}

/** A name picks each workload that contains it, such as `f32` or `triad`. */
function chosenWorkloads(): string[] {
  const all = Object.keys(WORKLOADS);
  const unknown = positionals.find((part) => !all.some((name) => name.includes(part)));
  if (unknown) fail(`no workload is called "${unknown}". There are: ${all.join(", ")}.`);
  return all.filter((name) => positionals.length === 0 || positionals.some((part) => name.includes(part)));
}

const against = (ratio: number, target: number): string =>
  `${ratio.toFixed(3)} (${ratio >= target ? "meets" : "UNDER"} ${target.toFixed(2)})`;

function row({ size, target, milliseconds, peerMilliseconds, gigabytesPerSecond, shareOfCopy }: Measurement): string {
  const time = (value: number): string => `${value.toFixed(4).padStart(10)} ms`;
  const ratio = against(peerMilliseconds / milliseconds, target);
  const times = `${size.padEnd(18)} warpweft ${time(milliseconds)} | peer ${time(peerMilliseconds)} | ${ratio}`;
  if (shareOfCopy === undefined) return times;
  return `${times} | ${gigabytesPerSecond!.toFixed(0)} GB/s, of a copy's ${against(shareOfCopy, TARGET_SHARE_OF_COPY)}`;
}

const [names, index] = [chosenWorkloads(), count("device", 0, 0)];
const rounds = count("rounds", options.quick ? 1 : 7, 1);
const say = options.json ? console.error : console.log;

if (options["build-only"]) {
  say(`The peers build with ${buildPeers(options.arch ?? "native").compiler}.`);
  process.exit(0);
}

const device = await openDevice(`cuda:${index}`).catch((error) => fail(error.message));
const peers = buildPeers(options.arch ?? "native");
peers.useDevice(index);
say(`Hardware: ${device.name}, ${(device.memoryBytes / 2 ** 30).toFixed(0)} GiB`);
say(`warpweft: on Node ${process.version}, with bounds checks`);
say(`Peers:    ${peers.compiler}`);
say(`Times are medians of ${rounds}, by device events. A ratio above 1 means that warpweft is faster.`);
say(options.quick ? "These are tiny sizes, to see that everything runs: the times mean nothing.\n" : "");

const results: Record<string, Measurement | { error: string }> = {};
for (const name of names) {
  const setting = new Setting(device, options.quick);
  const result = await measure(WORKLOADS[name], setting, peers, rounds).catch((error) => ({ error: String(error) }));
  setting.dispose();
  results[name] = result;
  if ("error" in result) process.exitCode = 1;
  say(`${name.padEnd(15)} ${"error" in result ? `FAILED: ${result.error}` : row(result)}`);
}
if (options.json) console.log(JSON.stringify({ device: device.name, peers: peers.compiler, results }, undefined, 2));
await device.close();
