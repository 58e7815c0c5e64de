// A worker's entry point. scripts/embed-worker.mjs bundles it into a string, so that users' bundlers need no setting.

import { MOST_PAGES, PAGE_BYTES } from "../../../codegen/wasm/abi.ts";
import { now } from "../../../core/timers.ts";
import { pack, unpack } from "../dense.ts";
import { engine } from "../engine.ts";
import { type Letter, Mailbox } from "../mailbox.ts";
import {
  clockOrigins,
  JOB,
  type JobReport,
  type Origins,
  type Post,
  type Reply,
  type Request,
  STREAM,
  STREAM_BYTES,
} from "../protocol.ts";
import { Executor } from "./executor.ts";
import { Space } from "./space.ts";
import { Teammate } from "./teammate.ts";

const MOST_DRIFT_MILLISECONDS = 5;

/** The owning thread's `performance.now()`. Its `timeOrigin` is exact, but goes stale when the computer sleeps. */
function clockOf(theirs: Origins): () => number {
  const ours = clockOrigins();
  const [precise, wall] = [ours.precise - theirs.precise, ours.wall - theirs.wall];
  const offset = Math.abs(precise - wall) < MOST_DRIFT_MILLISECONDS ? precise : wall;
  return () => now() + offset;
}

/** Gives the function that takes this worker's messages. */
export function serve(post: Post<Reply>): (request: Request) => void {
  let alone: ((request: Request) => void) | undefined;
  return (request) => {
    try {
      if (request.kind !== "start") return alone?.(request);
      const { shared, bulk, origins, spinMilliseconds } = request;
      const space = new Space(
        shared?.memory ?? new engine.Memory({ initial: 1, maximum: MOST_PAGES, shared: false }),
        bulk,
      );
      post({ kind: "started" });
      const clock = clockOf(origins);
      if (shared) {
        const mailbox = new Mailbox(shared.mailbox);
        const ring = (): void => post({ kind: "doorbell" });
        const send = (letter: Letter): void => mailbox.send(letter, ring);
        new Teammate(space, { now: clock, send, ring, sleep: Atomics.wait }, spinMilliseconds).serve();
      }
      alone = serveAlone(space, post, clock);
    } catch (error) {
      alone = undefined;
      post({ kind: "lost", message: String(error) });
    }
  };
}

/** The life of the one worker that owns a memory which cannot be shared. */
function serveAlone(space: Space, post: Post<Reply>, now: () => number): (request: Request) => void {
  const executor = new Executor(space);
  const halted = new Set<number>();

  function run({ channel, address, jobs, scratch }: Extract<Request, { kind: "run" }>): JobReport[] {
    const { words } = space;
    const [stream, first] = [address / 4, (address + STREAM_BYTES) / 4];
    words.fill(0, stream, first);
    words[stream + STREAM.halted] = Number(halted.has(channel));
    words.set(new Int32Array(jobs), first);
    const reports: JobReport[] = [];
    for (let job = first; job < first + jobs.byteLength / 4; job += words[job + JOB.step] / 4) {
      words[job + JOB.scratch] = scratch;
      words[stream + STREAM.taken] = 0;
      const report = executor.work(stream, job, 0);
      if (report) reports.push(report);
    }
    if (words[stream + STREAM.halted]) halted.add(channel);
    return reports;
  }

  return (request) => {
    const host = { buffer: space.memory.buffer, byteOffset: 0 };
    if (request.kind === "grow") space.grow(request.pages - host.buffer.byteLength / PAGE_BYTES);
    if (request.kind === "zero") space.bulk.fill(request.address, 0, request.bytes);
    if (request.kind === "write") unpack(host, request.region, request.bytes);
    if (request.kind === "resume") halted.delete(request.channel);
    if (request.kind === "read") {
      const bytes = pack(host, request.region);
      post({ kind: "read", bytes }, [bytes]);
    }
    if (request.kind === "run") post({ kind: "ran", reports: run(request), time: now() });
  };
}
