// Times work on any driver's stream by a mark on each side of it, which the runtime never hears of.
import type { Copy, Fault, Fill, Launch, Memory, Outcome, Stream } from "../../runtime/driver.ts";

type Reached = (outcome: Outcome) => void;

export class TimedStream<M extends Memory = Memory, Code = unknown> implements Stream<M, Code> {
  /** As far as the marks have told. Work then takes no time, as it is skipped or cut short. */
  protected isHalted = false;
  readonly #inner: Stream<M, Code>;
  /** What its own marks have been told, which the runtime's next mark passes on. */
  #kept: Outcome[] = [];
  /** The launches since the runtime's last mark, and those of them that came before its own last one. */
  #launches = 0;
  #marked = 0;

  readonly finish: Stream["finish"];
  readonly cancel: Stream["cancel"];
  readonly resume: Stream["resume"];
  readonly placeOfMark: Stream["placeOfMark"];
  readonly waitFor: Stream["waitFor"];

  constructor(inner: Stream<M, Code>) {
    const thenHalted = (isHalted: boolean, change?: () => void): Stream["cancel"] =>
      change &&
      (() => {
        this.isHalted = isHalted;
        change.call(inner);
      });
    this.finish = inner.finish?.bind(inner);
    this.cancel = thenHalted(true, inner.cancel);
    this.resume = thenHalted(false, inner.resume);
    this.placeOfMark = inner.placeOfMark?.bind(inner);
    this.waitFor = inner.waitFor?.bind(inner);
    this.#inner = inner;
  }

  copy(copy: Copy<M>): void {
    this.#inner.copy(copy);
  }

  fill(fill: Fill<M>): void {
    this.#inner.fill(fill);
  }

  launch(code: Code, launch: Launch<M>): void {
    this.#inner.launch(code, launch);
    this.#launches++;
  }

  mark(reached: Reached, timed?: boolean): void {
    const earlier = this.#marked;
    this.#launches = this.#marked = 0;
    this.#inner.mark((outcome) => {
      if (this.#kept.length === 0 && !outcome.faults) return reached(outcome);
      this.#keep(outcome, earlier);
      const all = this.#kept.splice(0);
      const faults = all.flatMap((one) => one.faults ?? []);
      const [lines, error] = [all.flatMap((one) => one.lines), all.find((one) => one.error)?.error];
      reached({ time: outcome.time, lines, faults: faults.length > 0 ? faults : undefined, error });
    }, timed);
  }

  poll(awaited: boolean): void {
    this.#inner.poll(awaited);
  }

  close(): void {
    this.#inner.close();
  }

  /** `submit` enqueues one piece of work. */
  protected time(submit: () => void, began: Reached, ended: Reached, isLaunch: boolean): void {
    this.#ownMark(began);
    let refusal: Error | undefined;
    try {
      submit();
    } catch (error) {
      // Were it thrown, the runtime would take the stream for idle, with the mark above still pending.
      refusal = error as Error;
      if (isLaunch) this.#launches++;
    }
    this.#ownMark(ended, refusal);
  }

  #ownMark(reached: Reached, refusal?: Error): void {
    const earlier = this.#marked;
    this.#marked = this.#launches;
    this.#inner.mark((told) => {
      const outcome = { ...told, error: told.error ?? refusal };
      if (outcome.lines.length > 0 || outcome.faults || outcome.error) this.#keep(outcome, earlier);
      reached(outcome);
    });
  }

  #keep(outcome: Outcome, earlier: number): void {
    const faults = outcome.faults?.map(({ launch, error }): Fault => ({ launch: earlier + launch, error }));
    this.isHalted ||= Boolean(faults?.length);
    this.#kept.push({ ...outcome, faults });
  }
}
