// What this process may take of a host that it shares with other ranks of its job.
import type { BackEndName } from "./api.ts";
import type { DeviceInfo } from "./driver.ts";

interface HostShare {
  /** This process among those on its host, from 0. */
  readonly turn: number;
  readonly threads?: number;
}

let share: HostShare = { turn: 0 };

export function shareHost(given: HostShare): void {
  share = given;
}

/** The default of the option `threads`, unless the host is all ours. */
export const sharedThreads = (): number | undefined => share.threads;

/** The device to open in place of the one at `index`, so that processes take the GPUs like it in turn. */
export function sharedIndex(backEnd: BackEndName, infos: readonly DeviceInfo[], index: number): number {
  if (!infos[index].isGpu) return index;
  // Other back ends list a processor's built-in GPU beside the cards.
  const isAlike = ({ name }: DeviceInfo): boolean =>
    backEnd === "cuda" || backEnd === "hip" || name === infos[index].name;
  const alike = [...infos.keys()].filter((other) => infos[other].isGpu && isAlike(infos[other]));
  return alike[(alike.indexOf(index) + share.turn) % alike.length];
}
