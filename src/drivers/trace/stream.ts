// Gives each piece of a stream's work its span in the trace.
import { now } from "../../core/timers.ts";
import { bytesInRuns, type Copy, type Fill, type Launch, type Outcome, type Stream } from "../../runtime/driver.ts";
import { TimedStream } from "../shared/timed-stream.ts";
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

const gridOf = ({ program, gridDim, sweep }: Launch): object =>
  sweep === undefined ? { blocks: gridDim.toReversed(), threads: program.blockDim.toReversed() } : { elements: sweep };

export class TracedStream extends TimedStream {
  readonly #track: Track;
  readonly #clock: Clock;
  #unfinished = 0;
  #running: { readonly label: Label; readonly start: number } | undefined;

  constructor(inner: Stream, track: Track, clock: Clock) {
    super(inner);
    this.#track = track;
    this.#clock = clock;
  }

  override copy(copy: Copy): void {
    this.#span({ category: "copy", name: "copy", details: { bytes: bytesInRuns(copy) } }, () => super.copy(copy));
  }

  override fill(fill: Fill): void {
    this.#span({ category: "fill", name: "fill", details: { bytes: bytesInRuns(fill) } }, () => super.fill(fill));
  }

  override launch(code: unknown, launch: Launch): void {
    const label: Label = { category: "kernel", name: launch.program.name, details: gridOf(launch.asked ?? launch) };
    this.#span(label, () => super.launch(code, launch));
  }

  #span(label: Label, submit: () => void): void {
    if (this.#unfinished++ === 0) atExit.add(this.#cutShort);
    const setAt = now();
    const began = ({ time, error }: Outcome): void => {
      // Only the loss of the device fails here, and then there is no time to go by.
      if (error) return;
      this.#clock.learn(setAt, time);
      this.#running = { label, start: time };
    };
    const ended = ({ time, faults, error = faults?.[0]?.error }: Outcome): void => {
      if (--this.#unfinished === 0) atExit.delete(this.#cutShort);
      if (!this.#running) return;
      this.#track.add(label, this.#clock.onHost(this.#running.start), this.#clock.onHost(time), failedWith(error));
      this.#running = undefined;
    };
    this.time(submit, began, ended, label.category === "kernel");
  }

  readonly #cutShort = (): void => {
    this.poll(false);
    if (!this.#running) return;
    this.#track.add(this.#running.label, this.#clock.onHost(this.#running.start), now(), UNFINISHED);
  };
}
