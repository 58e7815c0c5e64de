// Copies between a strided region and a dense buffer, as which bytes travel between threads that share no memory.
import { type Axis, bytesInRuns, type HostBytes } from "../../runtime/driver.ts";
import { copyOnHost } from "../../runtime/host-transfers.ts";
import type { Region } from "./protocol.ts";

export const swapped = (axes: readonly Axis[]): Axis[] =>
  axes.map(({ extent, targetPitch, sourcePitch }) => ({ extent, targetPitch: sourcePitch, sourcePitch: targetPitch }));

const fromDense = (region: Region): Axis[] =>
  region.axes.map((axis, n) => ({ ...axis, sourcePitch: bytesInRuns({ ...region, axes: region.axes.slice(n + 1) }) }));

export function unpack(host: HostBytes, region: Region, buffer: ArrayBuffer): void {
  const source = { host: { buffer, byteOffset: 0 } };
  copyOnHost({ ...region, axes: fromDense(region), target: { host }, source, sourceOffset: 0 });
}

export function pack(host: HostBytes, region: Region): ArrayBuffer {
  const buffer = new ArrayBuffer(bytesInRuns(region));
  copyOnHost({
    runBytes: region.runBytes,
    axes: swapped(fromDense(region)),
    target: { host: { buffer, byteOffset: 0 } },
    targetOffset: 0,
    source: { host },
    sourceOffset: region.targetOffset,
  });
  return buffer;
}
