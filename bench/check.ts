import type { Contest } from "./workload.ts";

/** Throws unless every peer's result agrees with the last peer's. */
export async function checkResults({ peers, tolerance, outliers = 0 }: Contest): Promise<void> {
  const reference = peers[peers.length - 1];
  const expected = await reference.result();
  for (const peer of peers.slice(0, -1)) {
    const actual = await peer.result();
    if (actual.length !== expected.length) {
      throw new Error(`${peer.name} gave ${actual.length} values, and ${reference.name} ${expected.length}.`);
    }
    let allowed = outliers * expected.length;
    for (let i = 0; i < expected.length; i++) {
      const agrees = Math.abs(actual[i] - expected[i]) <= tolerance * Math.max(1, Math.abs(expected[i]));
      if (!agrees && --allowed < 0) {
        throw new Error(`Value ${i} is ${actual[i]} from ${peer.name}, and ${expected[i]} from ${reference.name}.`);
      }
    }
  }
}
