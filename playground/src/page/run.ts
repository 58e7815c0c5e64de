// One run of a program: its first frame, its generated code, the race with plain JavaScript, and then the animation.
import type { Frame, Picture, Target } from "../protocol.ts";
import { Halt, Remote } from "./remote.ts";

export interface Job {
  readonly text: string;
  readonly picture: Picture;
  readonly backend: string;
  /** It is one of the samples as they ship, and so is known to end. */
  readonly isSample: boolean;
}

export interface Race {
  readonly deviceMilliseconds: number;
  readonly plainMilliseconds: number;
  /** The first and last of the frames whose median the times are. */
  readonly frames: readonly [number, number];
  /** The share of the first frame's pixels on which both agree. */
  readonly agreement: number;
}

export interface Audience {
  started(deviceName: string): void;
  drew(frame: Frame, index: number): void;
  generated(code: Record<Target, string> | undefined): void;
  raced(outcome: Race | { readonly excuse: string }): void;
  /** Resolves when it wants another frame. */
  ready(): Promise<void>;
}

const RACE = { leastFrames: 4, mostFrames: 30, milliseconds: 1500 };
/** Kernels compute in f32 and JavaScript in f64, so a colour may round to a neighbouring level. */
const TOLERANCE = 2;

function agreement(a: Uint32Array, b: Uint32Array): number {
  const differs = (x: number, y: number, shift: number): boolean =>
    Math.abs(((x >> shift) & 255) - ((y >> shift) & 255)) > TOLERANCE;
  const wrong = a.filter((x, n) => differs(x, b[n], 0) || differs(x, b[n], 8) || differs(x, b[n], 16));
  return 1 - wrong.length / a.length;
}

const median = (values: readonly number[]): number => [...values].sort((a, b) => a - b)[values.length >> 1];

/** Gives the problem of a worker that failed, and passes all else on. */
function excuseOf(error: unknown): string {
  if (error instanceof Halt && error.problem) return error.problem.message;
  throw error;
}

/** The two take turns at the same frames, so that neither slows the other. The first half only warms them up. */
async function race(
  plain: Remote,
  { text, picture }: Job,
  first: Frame,
  next: () => Promise<Frame>,
): Promise<Race | { excuse: string }> {
  const plainFirst = await plain
    .call("startPlain", text, picture)
    .then(() => plain.call("draw", 0))
    .catch(excuseOf);
  if (typeof plainFirst === "string") return { excuse: plainFirst };
  const [deviceTimes, plainTimes] = [[first.milliseconds], [plainFirst.milliseconds]];
  const end = performance.now() + RACE.milliseconds;
  let count = 1;
  for (; count < RACE.leastFrames || (count < RACE.mostFrames && performance.now() < end); count++) {
    deviceTimes.push((await next()).milliseconds);
    const frame = await plain.call("draw", count).catch(excuseOf);
    if (typeof frame === "string") return { excuse: frame };
    plainTimes.push(frame.milliseconds);
  }
  const warm = count >> 1;
  return {
    deviceMilliseconds: median(deviceTimes.slice(warm)),
    plainMilliseconds: median(plainTimes.slice(warm)),
    frames: [warm, count - 1],
    agreement: agreement(first.pixels, plainFirst.pixels),
  };
}

/** Nothing can stop a GPU's kernel, so an edited program must first end one frame where it can be stopped. */
async function rehearse({ text, picture }: Job, signal: AbortSignal): Promise<void> {
  const standIn = new Remote(signal);
  await standIn.call("start", text, picture, "wasm");
  await standIn.call("draw", 0);
  standIn.stop();
}

/** Runs until `signal` aborts or the program fails, and then rejects with a `Halt`. */
export async function run(job: Job, audience: Audience, signal: AbortSignal): Promise<never> {
  const [device, assistant] = [new Remote(signal), new Remote(signal)];
  // A program that cannot be loaded fails on the device too, which reports it.
  const generating = assistant
    .call("generate", job.text)
    .catch(() => undefined)
    .then((code) => signal.aborted || audience.generated(code));
  let index = 0;
  const next = async (): Promise<Frame> => {
    const frame = await device.call("draw", index);
    audience.drew(frame, index++);
    return frame;
  };
  try {
    if (job.backend === "webgpu" && !job.isSample) await rehearse(job, signal);
    audience.started(await device.call("start", job.text, job.picture, job.backend));
    const first = await next();
    await generating;
    audience.raced(await race(assistant, job, first, next));
    assistant.stop();
    for (;;) {
      await audience.ready();
      await next();
    }
  } finally {
    device.stop();
    void generating.then(() => assistant.stop());
  }
}
