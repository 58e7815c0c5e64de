// One workload, run by warpweft and by its peer in turn.
import koffi from "koffi";
import { type Device, type DeviceBuffer, indices, type Queue, transform, type View } from "warpweft";
import { median } from "../../examples/support.ts";
import type { Peers } from "./peers.ts";

type NumberType = "i32" | "f32" | "f64";
export type Numbers = View<NumberType>;

export interface Contest {
  readonly size: string;
  /** The least speed, as a share of the peer's, that warpweft should reach. */
  readonly target: number;
  readonly output: Numbers;
  enqueue(): void;
  /** For work that destroys its input: restores it, before the one run that is then timed. */
  prepare?(): void;
  readonly peer: {
    readonly symbol: string;
    /** By default it gets one on the device. */
    readonly output?: Numbers;
    readonly inputs: readonly Numbers[];
    readonly numbers: readonly number[];
  };
  /** For work so short that the host's share counts: it is timed over many runs, `"awaited"` with a wait after each. */
  readonly small?: "queued" | "awaited";
  /** For work that is bound by memory: the bytes that one run reads and writes. */
  readonly traffic?: number;
  /** How far a value may be off, relative to the larger of 1 and the peer's. */
  readonly tolerance: number;
  /** The share of values that may be further off than that, where rounding decides a result. */
  readonly outliers?: number;
}

export interface Measurement {
  readonly size: string;
  readonly target: number;
  readonly milliseconds: number;
  readonly peerMilliseconds: number;
  readonly gigabytesPerSecond?: number;
  /** That bandwidth over the one of a device-to-device copy. */
  readonly shareOfCopy?: number;
}

const REPEATS = 5;
const SMALL_REPEATS = 500;
const COMPARED_AT_ONCE = 2 ** 24;

function hashedFraction(index: number, seed: number, scale: number): number {
  let bits = Math.imul(index, 0x2c1b3c6d) ^ seed;
  bits = Math.imul(bits ^ (bits >>> 15), 0x297a2d39);
  bits = Math.imul(bits ^ (bits >>> 13), 0x2c1b3c6d);
  return ((bits ^ (bits >>> 16)) >>> 8) * 2 ** -24 * scale;
}

/** What a workload is given. It frees the buffers afterwards, as the next may need all the memory. */
export class Setting {
  readonly device: Device;
  readonly queue: Queue;
  /** Asks for a tiny size, to see that the workload runs at all. */
  readonly quick: boolean;
  readonly #buffers: DeviceBuffer<NumberType>[] = [];

  constructor(device: Device, quick: boolean) {
    this.device = device;
    this.queue = device.createQueue();
    this.quick = quick;
  }

  zeros<T extends NumberType>(type: T, shape: number | readonly number[], memory?: "pinned"): View<T> {
    const buffer = this.device.alloc(type as NumberType, shape, { memory });
    this.#buffers.push(buffer);
    return buffer as Numbers as View<T>;
  }

  /** From 0 up to `limit`. They are made on the device, as JavaScript would take seconds for each buffer. */
  random<T extends NumberType>(type: T, shape: number | readonly number[], limit = 1): View<T> {
    const buffer = this.zeros<NumberType>(type, shape);
    transform(this.queue, buffer, hashedFraction, indices(shape), Math.floor(Math.random() * 2 ** 24), limit);
    return buffer as View<T>;
  }

  dispose(): void {
    for (const buffer of this.#buffers) buffer.dispose();
  }
}

export type Workload = (setting: Setting) => Contest;

async function checkAgainst(queue: Queue, { output, tolerance, outliers = 0 }: Contest, peers: Numbers): Promise<void> {
  let allowed = outliers * output.size;
  let isBlank = true;
  for (let start = 0; start < output.size; start += COMPARED_AT_ONCE) {
    const length = Math.min(COMPARED_AT_ONCE, output.size - start);
    const piece = (view: Numbers) => queue.read(view.reshape(view.size).subView(start, length));
    const [actual, expected] = await Promise.all([piece(output), piece(peers)]);
    for (let i = 0; i < length; i++) {
      isBlank &&= expected[i] === 0;
      if (Math.abs(actual[i] - expected[i]) <= tolerance * Math.max(1, Math.abs(expected[i])) || --allowed >= 0)
        continue;
      throw new Error(`Value ${start + i} is ${actual[i]} from warpweft, and ${expected[i]} from its peer.`);
    }
  }
  if (isBlank) throw new Error("Both gave nothing but zeros.");
}

export async function measure(
  workload: Workload,
  setting: Setting,
  peers: Peers,
  rounds: number,
): Promise<Measurement> {
  const { queue, quick } = setting;
  const contest = workload(setting);
  const { size, target, output, enqueue, prepare, peer, traffic, small } = contest;
  const repeats = prepare || quick ? 1 : small ? SMALL_REPEATS : REPEATS;
  const peersOutput = peer.output ?? setting.zeros(output.type, output.shape);
  const pointers = [peersOutput, ...peer.inputs].map((one) => one.pointer ?? koffi.address(one.hostArray()));
  const copiedBytes = output.length * output.pitches[0];

  async function own(): Promise<number> {
    // Like the peers' first run, this keeps the GPU busy while the rest is enqueued.
    (prepare ?? enqueue)();
    const start = queue.record();
    for (let n = 0; n < repeats; n++) {
      enqueue();
      if (small === "awaited") await queue.wait();
    }
    return (await queue.record().millisecondsSince(start)) / repeats;
  }

  // The first run compiles.
  await own();
  await queue.wait();
  const times = { own: [] as number[], peer: [] as number[], copy: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    times.own.push(await own());
    const copy = { symbol: "copy_bytes", pointers, numbers: [copiedBytes] };
    if (traffic) times.copy.push(peers.milliseconds(copy, repeats) / repeats);
    times.peer.push(peers.milliseconds({ ...peer, pointers }, repeats) / repeats);
  }
  await checkAgainst(queue, contest, peersOutput);

  const milliseconds = median(times.own);
  const measurement = { size, target, milliseconds, peerMilliseconds: median(times.peer) };
  if (!traffic) return measurement;
  const shareOfCopy = traffic / milliseconds / ((2 * copiedBytes) / median(times.copy));
  return { ...measurement, gigabytesPerSecond: traffic / milliseconds / 1e6, shareOfCopy };
}
