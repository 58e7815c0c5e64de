/**
 * A stream keeps its work until the next mark, and then submits it as one batch. The host's memory is read when a
 * batch is encoded but written when it has ended, so work that reads what earlier work writes must wait for that.
 */
import type { Copy, Fill, Launch, Outcome, Stream } from "../../runtime/driver.ts";
import { Batch, type Parts } from "./batch.ts";
import type { Code } from "./kernels.ts";
import type { WebGpuMemory } from "./memory.ts";
import { copyIn, fillIn, launchIn } from "./transfers.ts";

interface Work {
  readonly memories: readonly WebGpuMemory[];
  /** Those that it reads, if they are the host's, as it is encoded. */
  readonly reads: readonly WebGpuMemory[];
  encode(batch: Batch): void;
}

/** The work up to a mark, and what has come of it so far. */
interface Stretch {
  readonly work: Work[];
  readonly isTimed: boolean;
  readonly reached: (outcome: Outcome) => void;
  outcome: Outcome;
}

export class WebGpuStream implements Stream<WebGpuMemory, Code> {
  readonly #parts: Parts;
  #unmarked: Work[] = [];
  readonly #waiting: Stretch[] = [];
  readonly #inFlight = new Set<Batch>();
  /** Batches are awaited and delivered in order, so that only one wait is ever pending. */
  #delivered: Promise<void> = Promise.resolve();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  copy(copy: Copy<WebGpuMemory>): void {
    const { target, source } = copy;
    this.#unmarked.push({
      memories: [target, source],
      reads: target.host ? [] : [source],
      encode: (batch) => copyIn(batch, copy),
    });
  }

  fill(fill: Fill<WebGpuMemory>): void {
    this.#unmarked.push({ memories: [fill.target], reads: [], encode: (batch) => fillIn(batch, fill) });
  }

  launch(code: Code, launch: Launch<WebGpuMemory>): void {
    const memories = launch.views.map(({ memory }) => memory);
    this.#unmarked.push({ memories, reads: memories, encode: (batch) => launchIn(batch, code, launch) });
  }

  mark(reached: (outcome: Outcome) => void, isTimed = true): void {
    this.#waiting.push({ work: this.#unmarked, isTimed, reached, outcome: { time: 0, lines: [] } });
    this.#unmarked = [];
    this.#advance();
  }

  /** WebGPU tells of its progress only through the event loop. */
  poll(): void {}

  close(): void {}

  #mustWait({ reads }: Work): boolean {
    return reads.some(({ host }) => host && [...this.#inFlight].some(({ writes }) => writes.has(host.buffer)));
  }

  #advance(): void {
    for (
      let next = this.#waiting[0];
      next && !(next.work[0] && this.#mustWait(next.work[0]));
      next = this.#waiting[0]
    ) {
      this.#submit(next);
    }
  }

  /** Submits as much of the stretch as can go now. */
  #submit(stretch: Stretch): void {
    const { session } = this.#parts;
    const { work } = stretch;
    const batch = new Batch(this.#parts);
    const memories = new Set<WebGpuMemory>();
    this.#inFlight.add(batch);
    let thrown: unknown;
    const { error: refusal } = session.watch("run a queue's work", () => {
      try {
        while (work.length > 0 && !this.#mustWait(work[0])) {
          for (const memory of work[0].memories) memories.add(memory);
          work.shift()!.encode(batch);
        }
      } catch (error) {
        thrown = error;
        work.length = 0;
      }
      batch.end(stretch.isTimed && work.length === 0);
    });
    const isLast = work.length === 0;
    if (isLast) this.#waiting.shift();
    this.#delivered = this.#delivered.then(async () => {
      const { time, lines, error } = await this.#outcomeOf(batch, refusal, memories);
      const before = stretch.outcome;
      stretch.outcome = {
        time,
        lines: before.lines.concat(lines),
        error: before.error ?? error ?? (thrown as Error | undefined),
      };
      batch.release();
      this.#inFlight.delete(batch);
      // Whatever the callback throws must not break the chain.
      if (isLast) queueMicrotask(() => stretch.reached(stretch.outcome));
      this.#advance();
    });
  }

  /** Never rejects. */
  async #outcomeOf(batch: Batch, refusal: Promise<Error | undefined>, memories: Set<WebGpuMemory>): Promise<Outcome> {
    const { session } = this.#parts;
    try {
      const [ended] = await Promise.allSettled([batch.ended()]);
      const refused = await refusal;
      if (session.loss) throw session.loss;
      // A buffer that could not be allocated is the cause of whatever was said about its use.
      if (refused) throw (await Promise.all([...memories].map(({ failure }) => failure))).find(Boolean) ?? refused;
      if (ended.status === "rejected") throw await session.explain(ended.reason, "hand back results");
      return batch.deliver(ended.value);
    } catch (error) {
      return { time: 0, lines: [], error: error as Error };
    }
  }
}
