// One whole run: every chosen workload and probe.
import { availableParallelism } from "node:os";
import { runBundle } from "./bundle.ts";
import type { Measurement, Request } from "./measure.ts";
import type { Settings } from "./options.ts";
import { NATIVE_PEERS } from "./peers/index.ts";
import { buildsOf } from "./peers/native.ts";
import { type Figures, PROBES } from "./probes/index.ts";
import { WORKLOADS } from "./workloads/index.ts";

export interface Run {
  readonly workloads: Record<string, Measurement>;
  /** By device. */
  readonly figures: Record<string, Figures>;
  readonly failed: string[];
}

async function sideBySide(jobs: readonly (() => Promise<unknown>)[], lanes: number): Promise<void> {
  const waiting = [...jobs];
  const work = async (): Promise<void> => {
    while (waiting.length > 0) await waiting.shift()?.();
  };
  await Promise.all(Array.from({ length: lanes }, work));
}

export function buildPeers({ names, peers, quick }: Settings): Promise<void> {
  const natives = names.flatMap((name) => WORKLOADS[name]?.native ?? []);
  const chosen = NATIVE_PEERS.filter((peer) => peers.includes(peer));
  const jobs = natives.flatMap((native) => chosen.map((peer) => () => buildsOf(native, peer, quick)));
  return sideBySide(jobs, availableParallelism());
}

const asProgress = (name: string, measurement: Measurement): string =>
  `${name.padEnd(17)} ${Object.entries(measurement)
    .map(([peer, { milliseconds }]) => `${peer} ${Number(milliseconds.toPrecision(3))}`)
    .join(", ")} ms`;

export async function runOnce(settings: Settings): Promise<Run> {
  const { names, devices, quick } = settings;
  const run: Run = { workloads: {}, figures: Object.fromEntries(devices.map((device) => [device, {}])), failed: [] };
  const job = (what: string, work: () => Promise<void>) => async (): Promise<void> => {
    try {
      await work();
    } catch (error) {
      run.failed.push(what);
      const { stderr, signal } = error as { stderr?: string; signal?: string };
      console.error(`${what} FAILED: ${stderr || signal || error}`);
    }
  };

  // Where times mean nothing, a few processes share all workloads, and run at once.
  const lanes = quick ? Math.min(availableParallelism(), 4) : 1;
  const workloads = names.filter((name) => name in WORKLOADS);
  const groups = quick
    ? Array.from({ length: lanes }, (_, lane) => workloads.filter((_, n) => n % lanes === lane))
    : workloads.map((name) => [name]);
  const measurements = groups.map((group) =>
    job(group.join(", "), async () => {
      const output = await runBundle("measure.js", { ...settings, names: group } satisfies Request, settings);
      for (const [name, measurement] of output.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []))) {
        run.workloads[name] = measurement;
        console.error(asProgress(name, measurement));
      }
    }),
  );
  const probes = names
    .filter((name) => name in PROBES)
    .flatMap((name) =>
      devices.map((device) =>
        job(`${name} on ${device}`, async () => {
          Object.assign(run.figures[device], await PROBES[name](device, settings));
          console.error(`${name} on ${device}`);
        }),
      ),
    );
  await sideBySide([...measurements, ...probes], lanes);
  return run;
}
