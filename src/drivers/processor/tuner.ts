// Where an artifact names a rival schedule, has the two compete on the user's launches, and keeps the winner on disk.
import type { LaunchFacts } from "../../codegen/facts.ts";
import type { Artifact } from "../../compiler/artifact.ts";
import { defaultSchedule, type Target } from "../../compiler/compile.ts";
import { volumeOf } from "../../core/shapes.ts";
import type { Eventually } from "../../core/steps.ts";
import { setTimeout } from "../../core/timers.ts";
import type { Program } from "../../ir/nodes.ts";
import type { Launch, Memory, Outcome, Stream } from "../../runtime/driver.ts";
import { cachedCompile, prefer } from "../native/artifact-cache.ts";
import type { DiskCache } from "../native/cache.ts";
import { TimedStream } from "../shared/timed-stream.ts";
import type { LoadedKernel } from "./commands.ts";
import { Contest } from "./contest.ts";

/** What some code was made from. */
export interface Entry<Code extends Artifact> {
  readonly program: Program;
  readonly facts: LaunchFacts;
  readonly target: Target<Code>;
  readonly artifact: Code & { readonly hasWon?: boolean };
  /** It must keep no process alive, and stop when the signal aborts. */
  load(rival: Code, signal: AbortSignal): Eventually<LoadedKernel>;
}

/** By the code that the runtime knows. It thus holds both versions, for as long as work may name that code. */
type Contests = WeakMap<LoadedKernel, Contest<LoadedKernel>>;

class TunedStream<M extends Memory> extends TimedStream<M, LoadedKernel> {
  readonly #contests: Contests;

  constructor(inner: Stream<M, LoadedKernel>, contests: Contests) {
    super(inner);
    this.#contests = contests;
  }

  override launch(code: LoadedKernel, launch: Launch<M>): void {
    const contest = this.#contests.get(code);
    const turn = contest?.next(launch.sweep ?? volumeOf(launch.gridDim));
    if (!turn) {
      super.launch(contest?.leader ?? code, launch);
      return;
    }
    let start = 0;
    const began = ({ time }: Outcome): number => (start = time);
    const ended = ({ time, error }: Outcome): void => turn.ended(error || this.isHalted ? undefined : time - start);
    this.time(() => super.launch(turn.code, launch), began, ended, true);
  }
}

/** Of one device. */
export class Tuner {
  readonly #cache: DiskCache;
  readonly #contests: Contests = new WeakMap();
  /** Rivals are built one at a time. It is made with the first, as Node takes a while to load the class. */
  #closing: AbortController | undefined;
  #built: Promise<unknown> = Promise.resolve();

  constructor(cache: DiskCache) {
    this.#cache = cache;
  }

  enter<Code extends Artifact>(code: LoadedKernel, { program, facts, target, artifact, load }: Entry<Code>): void {
    if (!artifact.rival) return;
    let other: Code;
    const buildRival = (): Promise<LoadedKernel> =>
      this.#inBackground((signal) => {
        const compiled = cachedCompile(this.#cache)(program, facts, target, artifact.rival);
        other = { ...compiled, rival: compiled.rival ?? defaultSchedule(program, facts, target) };
        return load(other, signal);
      });
    const declare = (winner: LoadedKernel): void => {
      const kept = { ...(winner === code ? artifact : other), hasWon: true };
      prefer(this.#cache, program, facts, target, kept);
    };
    this.#contests.set(code, new Contest(code, { buildRival, declare }, artifact.hasWon));
  }

  around<M extends Memory>(stream: Stream<M, LoadedKernel>): Stream<M, LoadedKernel> {
    return new TunedStream(stream, this.#contests);
  }

  close(): void {
    this.#closing?.abort();
  }

  /** In a turn of the event loop that is its own, and that a program which has ended does not wait for. */
  #inBackground(build: (signal: AbortSignal) => Eventually<LoadedKernel>): Promise<LoadedKernel> {
    this.#closing ??= new AbortController();
    const { signal } = this.#closing;
    const built = this.#built.then(async () => {
      await new Promise((resolve) => setTimeout(resolve).unref());
      signal.throwIfAborted();
      return build(signal);
    });
    // With no value, or the last rival would be held for ever.
    this.#built = Promise.allSettled([built]).then(() => {});
    return built;
  }
}
