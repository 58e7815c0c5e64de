// A band of the grid's rows on one device, for a grid that is spread over devices or ranks.
import { createHash } from "node:crypto";
import type { Device, Queue, QueueEvent, View } from "warpweft";
import type { Part, World } from "warpweft/mpi";
import { heatStep } from "./step.ts";
import { RATE } from "./wave.ts";

/** Its own rows are 1 to `height`. The two around them are the halo: the neighbours' edges, or else the grid's rim. */
export class Slab {
  readonly queue: Queue;
  readonly height: number;
  /** The end of the last step. */
  stepped: QueueEvent;
  readonly #haloQueue: Queue;
  readonly #width: number;
  #current: View<"f64", 2>;
  #next: View<"f64", 2>;

  /** `values` include the halo. */
  constructor(device: Device, values: Float64Array, width: number) {
    this.queue = device.createQueue();
    this.height = values.length / width - 2;
    this.stepped = this.queue.record();
    this.#haloQueue = device.createQueue();
    this.#width = width;
    this.#current = device.from(values, [this.height + 2, width]);
    this.#next = device.from(values, [this.height + 2, width]);
  }

  get ownRows(): View<"f64", 2> {
    return this.#current.subView([1, 0], [this.height, this.#width]);
  }

  row(y: number): View<"f64", 1> {
    return this.#current.select(0, y);
  }

  /** Only the first and the last row need the halo, so it is filled on a second queue while the others are computed. */
  step(fillHalo: (queue: Queue) => void): void {
    this.#haloQueue.waitFor(this.stepped);
    fillHalo(this.#haloQueue);
    if (this.height > 2) this.#stepRows(2, this.height - 2);
    this.queue.waitFor(this.#haloQueue.record());
    if (this.height > 0) this.#stepRows(1, 1);
    if (this.height > 1) this.#stepRows(this.height, 1);
    this.stepped = this.queue.record();
    [this.#current, this.#next] = [this.#next, this.#current];
  }

  /** Without fused operations, no result depends on the device or on where the grid is cut. */
  #stepRows(first: number, count: number): void {
    const around = (grid: View<"f64", 2>): View<"f64", 2> => grid.subView([first - 1, 0], [count + 2, this.#width]);
    heatStep(this.queue, around(this.#next), around(this.#current), RATE, { math: "exact" });
  }
}

/** Every rank passes its first row up, and then its last row down. */
export function stepAmongRanks(world: World, { before: [above], after: [below] }: Part, slab: Slab): void {
  slab.step((queue) => {
    world.exchange(queue, slab.row(1), above, slab.row(slab.height + 1), below);
    world.exchange(queue, slab.row(slab.height), below, slab.row(0), above);
  });
}

/** Equal for two grids only if all their bits are. */
export const fingerprint = (values: Float64Array): string =>
  createHash("sha256").update(values).digest("hex").slice(0, 16);
