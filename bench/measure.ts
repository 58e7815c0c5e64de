// Measures one workload, in a process of its own: no other's garbage or JIT feedback can slow a peer down.
import { setTimeout as sleep } from "node:timers/promises";
import { openDevice } from "warpweft";
import { median, milliseconds } from "../examples/support.ts";
import { checkResults } from "./check.ts";
import { WORKLOADS } from "./workloads/index.ts";

export interface Request {
  readonly name: string;
  readonly device: string;
  readonly quick: boolean;
  readonly rounds: number;
  readonly threads: number;
}

export interface Measurement {
  readonly size: string;
  /** Each peer's median, by its name. */
  readonly milliseconds: Readonly<Record<string, number>>;
}

const WARM_UP_MILLISECONDS = 100;

/** Thread pools spin for a while after their work, and would take the cores from the peer that is timed next. */
async function untilIdle(): Promise<void> {
  for (let attempt = 0; attempt < 200; attempt++) {
    const before = process.cpuUsage();
    await sleep(10);
    const { user, system } = process.cpuUsage(before);
    if (user + system < 2000) return;
  }
  throw new Error("Some threads never stop spinning. Unset OMP_WAIT_POLICY and GOMP_SPINCOUNT.");
}

async function measure({ name, device: deviceName, quick, rounds, threads }: Request): Promise<Measurement> {
  const device = await openDevice(deviceName, { threads });
  const contest = WORKLOADS[name]({ device, queue: device.createQueue(), quick });
  const { peers, size, operations = 1 } = contest;

  // The first run compiles. Every run writes the same result, so it is checked now and again at the end.
  for (const peer of peers) await peer.run();
  await checkResults(contest);

  const times = peers.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, { run }] of peers.entries()) {
      await untilIdle();
      // A short run would mostly measure how long sleeping threads and cores take to wake.
      const first = await milliseconds(run);
      times[index].push(first < WARM_UP_MILLISECONDS ? await milliseconds(run) : first);
    }
  }
  await checkResults(contest);
  await device.close();
  return { size, milliseconds: Object.fromEntries(peers.map(({ name }, i) => [name, median(times[i]) / operations])) };
}

console.log(JSON.stringify(await measure(JSON.parse(process.argv[2]))));
