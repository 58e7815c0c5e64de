// The timelines of all devices that have work, and the signals that can abort them.
import { removeFrom } from "../core/lists.ts";
import type { Context } from "./context.ts";
import { lastOrder, unseenOn } from "./failure.ts";
import { type Point, reportToWait } from "./point.ts";

interface BusyTimeline {
  readonly context: Context;
  readonly isOnStream: boolean;
  readonly oldestOrder: number;
  point(purpose: "wait"): Point;
  abort(): void;
}

const busy: BusyTimeline[] = [];
/** One listener for each signal, and only while there is work, since Node warns of more than ten. */
const listening = new WeakMap<object, Set<BusyTimeline>>();

function onAbort({ target }: Event): void {
  for (const timeline of [...listening.get(target!)!]) timeline.abort();
}

export function addBusy(timeline: BusyTimeline, signal: AbortSignal | undefined): void {
  busy.push(timeline);
  timeline.context.hold();
  if (!signal) return;
  const peers = listening.get(signal) ?? new Set();
  listening.set(signal, peers.add(timeline));
  if (peers.size === 1) signal.addEventListener("abort", onAbort);
}

export function removeBusy(timeline: BusyTimeline, signal: AbortSignal | undefined): void {
  removeFrom(busy, timeline);
  const peers = signal && listening.get(signal);
  if (peers?.delete(timeline) && peers.size === 0) signal!.removeEventListener("abort", onAbort);
  timeline.context.letGo();
}

/** Whether some queue's stream has work, whose threads may want the cores. */
export const isAnyStreamBusy = (): boolean => busy.some((timeline) => timeline.isOnStream);

/** The least order of all work that has not ended. */
export function oldestOrder(): number {
  let oldest = lastOrder();
  for (const timeline of busy) oldest = Math.min(oldest, timeline.oldestOrder);
  return oldest;
}

/** Waits for the work that all the device's queues have so far. An abort concerns its own queue alone. */
export async function waitForDevice(context: Context): Promise<void> {
  const earlier = unseenOn(context.device);
  const points = [...busy].flatMap((timeline) => (timeline.context === context ? timeline.point("wait") : []));
  await Promise.all(points.map((point) => point.awaited()));
  const failures = [...earlier, ...points.flatMap((point) => point.failures)].filter(({ device }) => device);
  if (failures.length > 0) throw reportToWait(failures);
}
