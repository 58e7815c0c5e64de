// What a task puts in a timeline.
import type { Uses } from "./contents.ts";
import type { Manner, Stream } from "./driver.ts";

/** Work for the driver's stream. A step without `submit` only tells how it uses its views. */
export interface DeviceStep extends Uses {
  readonly kind: "launch" | "transfer";
  /** Gives a promise while it is not ready. */
  prepare?(manner: Manner): Promise<unknown> | undefined;
  submit?(stream: Stream): void;
}

export interface HostStep extends Uses {
  readonly kind: "host";
  /** What a trace calls it. */
  readonly name?: string;
  /** Set where the host stands in for a device. Any other step is a host function, whose effects nobody knows. */
  readonly transfer?: "copy" | "fill";
  run(blocking: boolean): unknown;
}

export type Step = DeviceStep | HostStep;
