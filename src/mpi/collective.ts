/**
 * Collective operations, made of messages between pairs of ranks. MPI's own must start in one order on all ranks, which
 * would make queues wait for each other, and they hang or abort when ranks disagree.
 *
 * Each begins with an agreement, after which either all ranks know that they made the same call, or all have an error.
 */
import { type Bytes, copyInSlices, NO_BYTES, newBytes, partOf } from "./bytes.ts";
import type { Combiner } from "./combine.ts";
import type { Peers, Receiving, Sending } from "./messages.ts";

/** Up to this size, latency matters more than traffic, and allReduce's values travel with the agreement. */
const SHORT_BYTES = 2 ** 15;

/** Who meets whom. Ranks beyond a power of two first hand their work to the rank below, and later get the result. */
interface Butterfly {
  /** The rank that works for this one. */
  readonly deputy?: number;
  /** The rank that this one works for. */
  readonly client?: number;
  readonly partners: readonly number[];
}

function butterflyOf(rank: number, size: number): Butterfly {
  const power = 2 ** (31 - Math.clz32(size));
  const extra = size - power;
  const isPaired = rank < 2 * extra;
  if (isPaired && rank % 2 === 1) return { deputy: rank - 1, partners: [] };
  const seat = isPaired ? rank / 2 : rank - extra;
  const partners: number[] = [];
  for (let bit = 1; bit < power; bit *= 2) partners.push((seat ^ bit) + Math.min(seat ^ bit, extra));
  return { client: isPaired ? rank + 1 : undefined, partners };
}

/** Waits for all, even after a failure, since until then they use their memory. */
export async function allEnded(work: readonly (Promise<void> | undefined)[]): Promise<void> {
  for (const result of await Promise.allSettled(work)) if (result.status === "rejected") throw result.reason;
}

/** One rank's share of one collective call. */
export class Collective {
  readonly rank: number;
  readonly size: number;
  readonly #peers: Peers;
  readonly #call: number;
  readonly #label: string;
  readonly #butterfly: Butterfly;
  readonly #sent = new Map<number, number>();
  readonly #received = new Map<number, number>();

  /** In a world of one there is nobody to talk to, and so no `peers`. */
  constructor(peers: Peers | undefined, call: number, label: string) {
    this.rank = peers?.rank ?? 0;
    this.size = peers?.size ?? 1;
    this.#peers = peers as Peers;
    this.#call = call;
    this.#label = label;
    this.#butterfly = butterflyOf(this.rank, this.size);
  }

  send(to: number, data: Bytes): Promise<void> {
    return this.#sending(to).run({ label: this.#label, data });
  }

  receive(from: number, data: Bytes): Promise<void> {
    return this.#receiving(from).run({ label: this.#label, data });
  }

  skip(from: number): void {
    this.#receiving(from).skip();
  }

  /** Ends once every rank has begun, so it is a barrier too. */
  agree(): Promise<void> {
    return this.#agree(NO_BYTES);
  }

  /** Stands for a call that cannot run, and gives the other ranks the error. */
  refuse(error: Error): Promise<void> {
    return this.#agree(NO_BYTES, undefined, error).catch(() => {});
  }

  async allReduce(data: Bytes, combiner: Combiner): Promise<void> {
    if (data.byteLength > SHORT_BYTES) {
      await this.agree();
      return this.#reduceInHalves(data, combiner);
    }
    // On a copy, so that an error leaves the view as it was.
    const values = newBytes(data.byteLength);
    await copyInSlices(values, data);
    await this.#agree(values, combiner);
    await copyInSlices(data, values);
  }

  /** Down a binomial tree. */
  async broadcast(data: Bytes, root: number): Promise<void> {
    await this.agree();
    const { rank, size } = this;
    const distance = (rank - root + size) % size;
    let bit = 1;
    while (bit < size && !(distance & bit)) bit *= 2;
    if (distance > 0) await this.receive((rank - bit + size) % size, data);
    for (bit >>= 1; bit > 0; bit >>= 1) if (distance + bit < size) await this.send((rank + bit) % size, data);
  }

  /** The messages are the same whatever the call, and an error travels in place of the values, so nobody hangs. */
  async #agree(values: Bytes, combiner?: Combiner, known?: Error): Promise<void> {
    const { deputy, client, partners } = this.#butterfly;
    const other = combiner ? newBytes(values.byteLength) : NO_BYTES;
    let error = known;
    const give = async (to: number): Promise<void> => (error ? this.#sending(to).refuse(error) : this.send(to, values));
    const take = (from: number, data: Bytes): Promise<void> =>
      this.receive(from, data).catch((caught) => {
        error ??= caught;
      });
    if (deputy !== undefined) {
      await give(deputy);
      await take(deputy, values);
    }
    if (client !== undefined) {
      await take(client, other);
      await combiner?.combine(values, other);
    }
    for (const partner of partners) {
      await allEnded([take(partner, other), give(partner)]);
      await combiner?.combine(values, other);
    }
    if (client !== undefined) await give(client);
    if (error) throw error;
  }

  /** Partners each combine half of what they have, and then share their results. The tree is that of short data. */
  async #reduceInHalves(data: Bytes, { unit, combine }: Combiner): Promise<void> {
    const { deputy, client, partners } = this.#butterfly;
    if (deputy !== undefined) {
      await this.send(deputy, data);
      return this.receive(deputy, data);
    }
    const spare = newBytes(client === undefined ? Math.ceil(data.byteLength / unit / 2) * unit : data.byteLength);
    if (client !== undefined) {
      await this.receive(client, spare);
      await combine(data, spare);
    }
    const halve = async (whole: Bytes, level: number): Promise<void> => {
      if (level === partners.length) return;
      const partner = partners[level];
      const cut = Math.floor(whole.byteLength / unit / 2) * unit;
      const halves = [partOf(whole, 0, cut), partOf(whole, cut, whole.byteLength - cut)];
      const [mine, theirs] = this.rank < partner ? halves : halves.reverse();
      const other = partOf(spare, 0, mine.byteLength);
      await allEnded([this.receive(partner, other), this.send(partner, theirs)]);
      await combine(mine, other);
      await halve(mine, level + 1);
      await allEnded([this.receive(partner, theirs), this.send(partner, mine)]);
    };
    await halve(data, 0);
    if (client !== undefined) await this.send(client, data);
  }

  #sending(to: number): Sending {
    return this.#peers.sending(to, { call: this.#call, step: counted(this.#sent, to) });
  }

  #receiving(from: number): Receiving {
    return this.#peers.receiving(from, { call: this.#call, step: counted(this.#received, from) });
  }
}

/** Counts one more for that rank, and gives the count. */
export function counted(counts: Map<number, number>, rank: number): number {
  const count = (counts.get(rank) ?? 0) + 1;
  counts.set(rank, count);
  return count;
}
