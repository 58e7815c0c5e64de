// A band of the grid's rows on one device, for a grid that is spread over devices or ranks.
import { createHash } from "node:crypto";
import type { Device, Queue, QueueEvent, View } from "warpweft";
import type { Part, World } from "warpweft/mpi";
import { heatStep } from "./step.ts";
import { RATE } from "./wave.ts";

type FillHalo = (queue: Queue) => void;

/** Its own rows are 1 to `height`. The two around them are the halo: the neighbours' edges, or else the grid's rim. */
export class Slab {
  readonly queue: Queue;
  readonly height: number;
  /** The end of the last step. */
  stepped: QueueEvent;
  readonly #haloQueues: readonly Queue[];
  readonly #width: number;
  #current: View<"f64", 2>;
  #next: View<"f64", 2>;

  /** `values` include the halo. */
  constructor(device: Device, values: Float64Array, width: number) {
    this.queue = device.createQueue();
    this.height = values.length / width - 2;
    this.stepped = this.queue.record();
    this.#haloQueues = [device.createQueue(), device.createQueue()];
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

  /** Only the first and the last row need the halo, so queues of its own fill it while the other rows are computed. */
  step(fillAbove: FillHalo | undefined, fillBelow: FillHalo | undefined): void {
    const arrivals = [fillAbove, fillBelow].flatMap((fill, side) => {
      if (!fill) return [];
      const queue = this.#haloQueues[side];
      queue.waitFor(this.stepped);
      fill(queue);
      return [queue.record()];
    });
    if (this.height > 2) this.#stepRows(2, this.height - 2);
    for (const arrival of arrivals) this.queue.waitFor(arrival);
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

/** A rank trades an edge for a halo row with each of its neighbours, and with both at once. */
export function stepAmongRanks(world: World, { before: [above], after: [below] }: Part, slab: Slab): void {
  const trade = (rank: number | null, edge: number, halo: number): FillHalo | undefined =>
    rank === null ? undefined : (queue) => world.exchange(queue, slab.row(edge), rank, slab.row(halo), rank);
  slab.step(trade(above, 1, 0), trade(below, slab.height, slab.height + 1));
}

/** Equal for two grids only if all their bits are. */
export const fingerprint = (values: Float64Array): string =>
  createHash("sha256").update(values).digest("hex").slice(0, 16);
