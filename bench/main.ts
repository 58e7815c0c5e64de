// npm run bench -- [--quick] [--source] [--device cpu,wasm] [--peers c,ispc] [--threads N] [--rounds N] [name...]
import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { bundle } from "./bundle.ts";
import type { Measurement } from "./measure.ts";
import { inOutput } from "./paths.ts";
import { PEERS, type PeerName } from "./peers/index.ts";
import { buildsOf } from "./peers/native.ts";
import { WORKLOADS } from "./workloads/index.ts";

const { values: options, positionals } = parseArgs({
  options: {
    quick: { type: "boolean" },
    source: { type: "boolean" },
    prepare: { type: "boolean" },
    device: { type: "string" },
    peers: { type: "string" },
    threads: { type: "string" },
    rounds: { type: "string" },
  },
  allowPositionals: true,
});

const quick = options.quick ?? false;
const threads = Number(options.threads ?? availableParallelism());
const rounds = Number(options.rounds ?? (quick ? 1 : 7));
const devices = (options.device ?? "cpu,wasm").split(",");
const peers = (options.peers?.split(",") ?? Object.keys(PEERS)) as PeerName[];
const names = Object.keys(WORKLOADS).filter(
  (name) =>
    positionals.length === 0 || positionals.some((part) => (part in WORKLOADS ? name === part : name.includes(part))),
);
const nodeOptions = await bundle(options.source ?? false);

for (const name of names) {
  const { native } = WORKLOADS[name];
  if (options.prepare) {
    for (const peer of ["c", "c-simd", "ispc"] as const)
      if (native && peers.includes(peer)) buildsOf(native, peer, quick);
    continue;
  }
  const request = JSON.stringify({ names: [name], devices, peers, quick, rounds, threads });
  const { status, stdout } = spawnSync(process.execPath, [...nodeOptions, inOutput("measure.js"), request], {
    env: { ...process.env, OMP_NUM_THREADS: String(threads) },
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
  });
  if (status !== 0) {
    process.exitCode = 1;
    console.log(name, "FAILED");
    continue;
  }
  const measurement: Measurement = JSON.parse(stdout)[1];
  const own = measurement[devices[0]].milliseconds;
  const cells = Object.entries(measurement).map(
    ([peer, { milliseconds, variant }]) =>
      `${peer} ${milliseconds.toPrecision(3)} ms ${(milliseconds / own).toFixed(2)}x${variant ? ` (${variant})` : ""}`,
  );
  console.log(`${name.padEnd(18)} ${cells.join(" | ")}`);
}
