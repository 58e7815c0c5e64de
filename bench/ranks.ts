// npm run bench-ranks -- [--quick] [--rounds N]
// The heat equation on two ranks of one thread, against one process with two threads. All are started once, and then
// take turns, so that a slow spell of the machine meets each alike. Between turns they sleep on a socket.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createView, type Device, openDevice, type Queue, type View } from "warpweft";
import { openWorld, type Part, type World } from "warpweft/mpi";
import { fingerprint, Slab, stepAmongRanks } from "../examples/heat/slab.ts";
import { heatStep } from "../examples/heat/step.ts";
import { RATE } from "../examples/heat/wave.ts";
import { fail, median, milliseconds } from "../examples/support.ts";
import { findLaunch, type Launch } from "./launchers.ts";

const { values: options } = parseArgs({
  options: {
    quick: { type: "boolean" },
    rounds: { type: "string" },
    way: { type: "string" },
    socket: { type: "string" },
  },
});
const [size, steps] = options.quick ? [128, 2] : [4096, 20];

const ENTRANTS = [
  { title: "One process, two threads", ranks: 1, way: "in-turn" },
  { title: "Two ranks of one thread (target 0.85x)", ranks: 2, way: "in-turn" },
  { title: "The same, with the halo beside the inner rows", ranks: 2, way: "overlapped" },
] as const;

function rowsOf(first: number, count: number): Float64Array {
  const values = new Float64Array(count * size);
  for (let i = 0; i < values.length; i++) values[i] = (Math.imul(first * size + i, 0x9e3779b1) >>> 0) / 2 ** 32;
  return values;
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

/** A rank answers "steps" once it has made them, and "result" with the fingerprint of the whole grid. */
async function serve(path: string): Promise<void> {
  const world = await openWorld();
  const device = await openDevice("cpu", { threads: 2 / world.size });
  const part = world.split([size - 2, size]);
  const way = options.way === "overlapped" ? overlapped : inTurn;
  const { queue, step, ownRows } = way(world, part, device, rowsOf(part.offset[0], part.shape[0] + 2));
  const socket = connect(path);
  for await (const request of createInterface(socket)) {
    const all = request === "result" && world.rank === 0 ? new Float64Array((size - 2) * size) : undefined;
    if (request === "result") world.gather(queue, all && createView(all), ownRows(), 0);
    else for (let n = 0; n < steps; n++) step();
    await queue.wait();
    socket.write(`${all ? fingerprint(all) : ""}\n`);
  }
  await world.close();
}

interface Team {
  /** Gives all the ranks' answers as one. */
  ask(request: "steps" | "result"): Promise<string>;
  dismiss(): void;
}

async function startTeam({ ranks, way }: (typeof ENTRANTS)[number], launch: Launch, path: string): Promise<Team> {
  const sockets: Socket[] = [];
  const server = createServer((socket) => sockets.push(socket) === ranks && server.emit("full"));
  await once(server.listen(path), "listening");
  const self = [process.execPath, ...process.execArgv, fileURLToPath(import.meta.url), ...process.argv.slice(2)];
  const [program, ...rest] = [...(ranks > 1 ? launch.command(ranks) : []), ...self, "--way", way, "--socket", path];
  const child = spawn(program, rest, { env: { ...process.env, ...launch.env }, stdio: ["ignore", 2, 2] });
  child.on("exit", (code) => code === 0 || fail(`${program} failed.`));
  await once(server, "full");
  server.close();
  return {
    async ask(request) {
      for (const socket of sockets) socket.write(`${request}\n`);
      return (await Promise.all(sockets.map((socket) => once(socket, "data")))).join("").trim();
    },
    dismiss() {
      for (const socket of sockets) socket.end();
    },
  };
}

async function compare(): Promise<void> {
  const launch =
    findLaunch("Open MPI") ?? findLaunch("MPICH") ?? fail("there is no mpirun. Install Open MPI or MPICH.");
  const rounds = Number(options.rounds ?? (options.quick ? 1 : 15));
  if (!Number.isInteger(rounds) || rounds < 1) fail("--rounds takes a whole number above 0.");
  const folder = mkdtempSync(join(tmpdir(), "warpweft-ranks-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const teams: Team[] = [];
  for (const [n, entrant] of ENTRANTS.entries()) teams.push(await startTeam(entrant, launch, join(folder, String(n))));

  const times = teams.map((): number[] => []);
  // The first round compiles, and does not count.
  for (let round = 0; round <= rounds; round++) {
    for (const [n, team] of teams.entries()) times[n].push(await milliseconds(() => team.ask("steps")));
  }
  const results = await Promise.all(teams.map((team) => team.ask("result")));
  for (const team of teams) team.dismiss();
  if (new Set(results).size > 1) fail(`the results differ: ${results.join(", ")}.`);

  const medians = times.map((all) => median(all.slice(1)) / steps);
  console.log(`A step of the heat equation on ${size}² f64, under ${launch.command(2)[0]}. Medians of ${rounds}.`);
  for (const [n, { title }] of ENTRANTS.entries()) {
    console.log(`${title.padEnd(50)} ${medians[n].toPrecision(3)} ms  ${(medians[0] / medians[n]).toFixed(2)}x`);
  }
  if (options.quick) console.log("This is a tiny size, to see that it runs: the times mean nothing.");
}

await (options.socket ? serve(options.socket) : compare());
