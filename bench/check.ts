import type { Runner, Workload } from "./workload.ts";

type Named = Pick<Runner, "result"> & { readonly name: string };

export interface Contest extends Pick<Workload, "tolerance" | "outliers"> {
  readonly peers: readonly Named[];
}

/** The first index, past those that are allowed, at which the values disagree. */
function firstMismatch(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number, allowed: number) {
  let left = allowed;
  for (let i = 0; i < expected.length; i++) {
    if (actual[i] === expected[i]) continue;
    const agrees = Math.abs(actual[i] - expected[i]) <= tolerance * Math.max(1, Math.abs(expected[i]));
    if (!agrees && --left < 0) return i;
  }
  return undefined;
}

/** Throws unless every peer's result agrees with the last peer's. */
export async function checkResults({ peers, tolerance, outliers = 0 }: Contest): Promise<void> {
  const reference = peers[peers.length - 1];
  const expected = await reference.result();
  for (const peer of peers.slice(0, -1)) {
    const actual = await peer.result();
    if (actual.length !== expected.length) {
      throw new Error(`${peer.name} gave ${actual.length} values, and ${reference.name} ${expected.length}.`);
    }
    const i = firstMismatch(actual, expected, tolerance, outliers * expected.length);
    if (i !== undefined) {
      throw new Error(`Value ${i} is ${actual[i]} from ${peer.name}, and ${expected[i]} from ${reference.name}.`);
    }
  }
}
