// The numeric library against OpenBLAS, NumPy and SciPy. docs/numeric-library.md has the method.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createView, type Device, openDevice, type ReadonlyView, type View } from "warpweft";
import { encodeNpy } from "warpweft/npy";
import { milliseconds } from "../../examples/support.ts";
import { untilIdle } from "../idle.ts";
import { digits, table } from "../report/results.ts";
import { QUICK_CAPTION, readRowOptions } from "../row-options.ts";
import { type Python, startPython } from "./python.ts";
import type { Row } from "./row.ts";
import { FFT_ROWS } from "./rows/fft.ts";
import { MATMUL_ROWS } from "./rows/matmul.ts";
import { ORDER_ROWS } from "./rows/order.ts";

const ROWS: Readonly<Record<string, Row>> = { ...MATMUL_ROWS, ...FFT_ROWS, ...ORDER_ROWS };

const { names, devices, threads, rounds, quick, summarise } = readRowOptions({
  script: "bench-library",
  names: Object.keys(ROWS),
  rounds: 9,
});

/** Each turn repeats its work for so long. Its first run does not count, as it wakes the threads and fills the caches. */
const TURN_MILLISECONDS = quick ? 0 : 30;
const rests = threads > 1 && !quick;

async function turn(run: () => Promise<void>): Promise<number[]> {
  const times: number[] = [];
  const deadline = performance.now() + TURN_MILLISECONDS;
  while (times.length < 2 || performance.now() < deadline) times.push(await milliseconds(run));
  if (rests) await untilIdle();
  return times;
}

/** The row's cells of the table, after its name and title. */
async function measure(row: Row, device: Device, python: Python, folder: string): Promise<string[]> {
  const save = (name: string, view: ReadonlyView): string => {
    writeFileSync(join(folder, `${name}.npy`), encodeNpy(view));
    return join(folder, `${name}.npy`);
  };
  const queue = device.createQueue();
  const [paths, buffers]: [Record<string, string>, Record<string, View>] = [{}, {}];
  for (const [name, view] of Object.entries(row.inputs(quick))) {
    paths[name] = save(name, view);
    buffers[name] = device.alloc(view.type, view.shape);
    queue.copy(buffers[name], view);
  }
  await python.call("prepare", { inputs: paths, threads, ...row.python });
  const { run: enqueue, out } = row.ours(queue, buffers);
  const run = async (): Promise<void> => {
    enqueue();
    await queue.wait();
  };

  await run();
  const result = createView(new Uint8Array(out.size * (out.pitches.at(-1) as number)))
    .as(out.type)
    .reshape(out.shape);
  queue.copy(result, out);
  await queue.wait();
  const { exact, mostRatio = 0 } = row.accuracy ?? {};
  const [ours, theirs] = await python.call<number[]>("errors", { path: save("result", result), exact });
  if (!(ours <= mostRatio * theirs)) throw new Error(`Our error is ${ours}, and that of ${row.peer} is ${theirs}.`);

  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    times[1].push(...(await python.call<number[]>("turn", { milliseconds: TURN_MILLISECONDS, rests })).slice(1));
    times[0].push(...(await turn(run)).slice(1));
  }
  const [own, peer] = times.map(summarise);
  return [`${digits(own)} ms`, row.peer, digits(peer / own), exact ? digits(ours / theirs) : "None"];
}

async function main(): Promise<void> {
  const python = startPython(threads);
  const device = await openDevice(devices[0], { threads });
  const folder = mkdtempSync(join(tmpdir(), "warpweft-bench-"));
  try {
    const lines: string[][] = [];
    for (const name of names) {
      const cells = await measure(ROWS[name], device, python, folder).catch((cause) => {
        throw new Error(`The row ${name} failed.`, { cause });
      });
      lines.push([name, ROWS[name].title, ...cells]);
    }
    const caption = quick
      ? QUICK_CAPTION
      : `${cpus()[0]?.model}, \`${device.backend}\`, ${threads} threads. The peers are ${await python.call("versions")}.`;
    const heads = ["Row", "Call", "Time", "Peer", "Speed over the peer's", "Error over the peer's"];
    console.log(table(caption, heads, lines).join("\n\n"));
  } finally {
    python.close();
    await device.close();
    rmSync(folder, { recursive: true });
  }
}

await main();
