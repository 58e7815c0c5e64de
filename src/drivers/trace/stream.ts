// Times the work of any driver's stream, by a mark on each side of it.
import { now } from "../../core/timers.ts";
import type { Copy, Fault, Fill, Launch, Outcome, Runs, Stream } from "../../runtime/driver.ts";
import { atExit, failedWith, type Label, type Track, UNFINISHED } from "./spans.ts";

/** From a device's times to the host's. */
export class Clock {
  #offset = Number.NEGATIVE_INFINITY;

  /** No mark is reached before it is set, and one on an idle stream hardly later. So the greatest lag is the truest. */
  learn(setAt: number, deviceTime: number): void {
    this.#offset = Math.max(this.#offset, setAt - deviceTime);
  }

  onHost(deviceTime: number): number {
    return deviceTime + this.#offset;
  }
}

const bytesOf = ({ runBytes, axes }: Runs): number => axes.reduce((bytes, { extent }) => bytes * extent, runBytes);

const gridOf = ({ program, gridDim, sweep }: Launch): object =>
  sweep === undefined ? { blocks: gridDim.toReversed(), threads: program.blockDim.toReversed() } : { elements: sweep };

export class TracedStream implements Stream {
  readonly #inner: Stream;
  readonly #track: Track;
  readonly #clock: Clock;
  /** What its own marks have been told, which the runtime's next mark passes on. */
  #lines: (readonly string[])[] = [];
  #error: Error | undefined;
  #faults: Fault[] = [];
  /** The launches since the runtime's last mark. */
  #launches = 0;
  #unfinished = 0;
  #running: { readonly label: Label; readonly start: number } | undefined;

  readonly finish: Stream["finish"];
  readonly cancel: Stream["cancel"];
  readonly resume: Stream["resume"];
  readonly placeOfMark: Stream["placeOfMark"];
  readonly waitFor: Stream["waitFor"];

  constructor(inner: Stream, track: Track, clock: Clock) {
    this.finish = inner.finish?.bind(inner);
    this.cancel = inner.cancel?.bind(inner);
    this.resume = inner.resume?.bind(inner);
    this.placeOfMark = inner.placeOfMark?.bind(inner);
    this.waitFor = inner.waitFor?.bind(inner);
    this.#inner = inner;
    this.#track = track;
    this.#clock = clock;
  }

  copy(copy: Copy): void {
    this.#time({ category: "copy", name: "copy", details: { bytes: bytesOf(copy) } }, () => this.#inner.copy(copy));
  }

  fill(fill: Fill): void {
    this.#time({ category: "fill", name: "fill", details: { bytes: bytesOf(fill) } }, () => this.#inner.fill(fill));
  }

  launch(code: unknown, launch: Launch): void {
    const label: Label = { category: "kernel", name: launch.program.name, details: gridOf(launch) };
    this.#time(label, () => this.#inner.launch(code, launch), this.#launches++);
  }

  mark(reached: (outcome: Outcome) => void): void {
    this.#launches = 0;
    this.#inner.mark((outcome) => {
      this.#keep(outcome);
      const [lines, error] = [this.#lines.splice(0).flat(), this.#error];
      this.#error = undefined;
      reached({ time: outcome.time, lines, faults: this.#faults.splice(0), error });
    });
  }

  poll(awaited: boolean): void {
    this.#inner.poll(awaited);
  }

  close(): void {
    this.#inner.close();
  }

  #keep({ lines, error }: Omit<Outcome, "time">): void {
    if (lines.length > 0) this.#lines.push(lines);
    this.#error ??= error;
  }

  #time(label: Label, submit: () => void, launch = 0): void {
    if (this.#unfinished++ === 0) atExit.add(this.#cutShort);
    const setAt = now();
    this.#inner.mark((outcome) => {
      this.#keep(outcome);
      // Only the loss of the device fails here, and then there is no time to go by.
      if (outcome.error) return;
      this.#clock.learn(setAt, outcome.time);
      this.#running = { label, start: outcome.time };
    });
    let refusal: Error | undefined;
    try {
      submit();
    } catch (error) {
      // Were it thrown, the runtime would take the stream for idle, with the mark above still pending.
      refusal = error as Error;
    }
    this.#inner.mark(({ time, lines, faults, error = refusal }) => {
      this.#keep({ lines, error });
      const fault = faults?.[0]?.error;
      if (fault) this.#faults.push({ launch, error: fault });
      if (--this.#unfinished === 0) atExit.delete(this.#cutShort);
      if (!this.#running) return;
      this.#track.add(
        label,
        this.#clock.onHost(this.#running.start),
        this.#clock.onHost(time),
        failedWith(error ?? fault),
      );
      this.#running = undefined;
    });
  }

  readonly #cutShort = (): void => {
    this.#inner.poll(false);
    if (!this.#running) return;
    this.#track.add(this.#running.label, this.#clock.onHost(this.#running.start), now(), UNFINISHED);
  };
}
