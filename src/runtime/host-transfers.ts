// Copies and fills in JavaScript, between memories that the host reaches.
import type { Copy, Fill, HostBytes, Runs } from "./driver.ts";
import { checkAttached } from "./typed-arrays.ts";

/** One typed array cannot span a buffer of more than 4 GiB, so they are made for pieces. */
const PIECE_BYTES = 2 ** 30;
/** Below this, making typed arrays for a run costs more than a loop over its bytes. */
const SHORT_RUN_BYTES = 64;

const bytesAt = ({ buffer, byteOffset }: HostBytes, offset: number, length: number): Uint8Array =>
  new Uint8Array(buffer, byteOffset + offset, length);

export function copyBytes(target: HostBytes, to: number, source: HostBytes, from: number, bytes: number): void {
  for (let done = 0; done < bytes; done += PIECE_BYTES) {
    const length = Math.min(PIECE_BYTES, bytes - done);
    bytesAt(target, to + done, length).set(bytesAt(source, from + done, length));
  }
}

export function sameBytes(a: HostBytes, b: HostBytes, bytes: number): boolean {
  const [first, second] = [dataOf(a), dataOf(b)];
  let at = 0;
  while (at + 4 <= bytes && first.getInt32(at, true) === second.getInt32(at, true)) at += 4;
  while (at < bytes && first.getUint8(at) === second.getUint8(at)) at++;
  return at === bytes;
}

function forEachRun(
  { axes, targetOffset }: Runs,
  sourceOffset: number,
  visit: (to: number, from: number) => void,
): void {
  const walk = (depth: number, to: number, from: number): void => {
    const { extent, targetPitch, sourcePitch } = axes[depth];
    for (let index = 0; index < extent; index++) {
      if (depth === axes.length - 1) visit(to + index * targetPitch, from + index * sourcePitch);
      else walk(depth + 1, to + index * targetPitch, from + index * sourcePitch);
    }
  };
  if (axes.length === 0) visit(targetOffset, sourceOffset);
  else walk(0, targetOffset, sourceOffset);
}

const dataOf = ({ buffer, byteOffset }: HostBytes): DataView => new DataView(buffer, byteOffset);

export function copyOnHost(copy: Copy): void {
  const [target, source, { runBytes }] = [copy.target.host!, copy.source.host!, copy];
  if (runBytes >= SHORT_RUN_BYTES) {
    forEachRun(copy, copy.sourceOffset, (to, from) => copyBytes(target, to, source, from, runBytes));
    return;
  }
  const [output, input] = [dataOf(target), dataOf(source)];
  forEachRun(copy, copy.sourceOffset, (to, from) => {
    for (let byte = 0; byte < runBytes; byte++) output.setUint8(to + byte, input.getUint8(from + byte));
  });
}

export function fillOnHost(fill: Fill): void {
  const [target, { runBytes, pattern }] = [fill.target.host!, fill];
  const output = dataOf(target);
  const head = Math.min(runBytes, Math.ceil(SHORT_RUN_BYTES / pattern.length) * pattern.length);
  forEachRun(fill, 0, (to) => {
    for (let byte = 0; byte < head; byte++) output.setUint8(to + byte, pattern[byte % pattern.length]);
    for (let done = head; done < runBytes; done *= 2) {
      copyBytes(target, to + done, target, to, Math.min(done, runBytes - done));
    }
  });
}

/** A copy on the host that was put off, so that the user may have transferred an array meanwhile. */
export function copyAttached(copy: Copy): void {
  for (const { host } of [copy.target, copy.source]) checkAttached(host!.buffer);
  copyOnHost(copy);
}
