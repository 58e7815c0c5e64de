// Copies and fills, and launches on memory that the host holds.
import { roundUp, sizeOf } from "../../core/element-types.ts";
import { densePitches, elementCount, spanOf } from "../../core/shapes.ts";
import type { Copy, Fill, HostBytes, Launch, Runs } from "../../runtime/driver.ts";
import { copyAttached, copyOnHost, fillOnHost } from "../../runtime/host-transfers.ts";
import { checkAttached } from "../../runtime/typed-arrays.ts";
import type { Batch } from "./batch.ts";
import { dispatch } from "./dispatch.ts";
import type { Code } from "./kernels.ts";
import { hostMemory, type WebGpuMemory } from "./memory.ts";
import { move } from "./mover.ts";

type Transfer = Copy<WebGpuMemory>;

/** Up to here, fetching the gaps between runs too is cheaper than a kernel that packs them. */
const MOST_WASTED_BYTES = 2 ** 18;
/** A fill of a run up to this size is an upload, and needs no kernel. */
const MOST_UPLOADED_FILL_BYTES = 2 ** 16;

const extentsOf = ({ axes }: Runs): number[] => axes.map(({ extent }) => extent);
const bytesIn = (runs: Runs): number => elementCount(extentsOf(runs)) * runs.runBytes;
const shifted = ({ buffer, byteOffset }: HostBytes, by: number): HostBytes => ({ buffer, byteOffset: byteOffset + by });

/** The copy, with dense memory in the place of one side. */
function withDense(copy: Transfer, side: "target" | "source", memory: WebGpuMemory): Transfer {
  const pitches = densePitches(extentsOf(copy), copy.runBytes);
  const axes = copy.axes.map((axis, n) => ({ ...axis, [`${side}Pitch`]: pitches[n] }));
  return { ...copy, axes, [side]: memory, [`${side}Offset`]: 0 };
}

function isDense(copy: Transfer, pitch: "targetPitch" | "sourcePitch"): boolean {
  return densePitches(extentsOf(copy), copy.runBytes).every((dense, n) => copy.axes[n][pitch] === dense);
}

/** Whether whole words can be written for these bytes. What follows a memory's last byte is padding. */
const isInWords = ({ bytes: size }: WebGpuMemory, offset: number, bytes: number): boolean =>
  offset % 4 === 0 && (bytes % 4 === 0 || offset + bytes === size);

function upload(batch: Batch, copy: Transfer): void {
  const { target, targetOffset } = copy;
  const bytes = bytesIn(copy);
  checkAttached(copy.source.host!.buffer);
  let dense = shifted(copy.source.host!, copy.sourceOffset);
  if (!isDense(copy, "sourcePitch")) {
    const packed = hostMemory(bytes);
    copyOnHost(withDense(copy, "target", packed));
    dense = packed.host;
  }
  if (isDense(copy, "targetPitch") && isInWords(target, targetOffset, bytes))
    batch.upload(target.buffer!, targetOffset, dense, bytes);
  else move(batch, withDense(copy, "source", batch.temporary(bytes, dense)));
}

function download(batch: Batch, copy: Transfer): void {
  const { target, source, sourceOffset } = copy;
  const bytes = bytesIn(copy);
  const span = spanOf(
    extentsOf(copy),
    copy.axes.map(({ sourcePitch }) => sourcePitch),
    copy.runBytes,
  );
  if (isDense(copy, "sourcePitch") && isDense(copy, "targetPitch")) {
    batch.download(shifted(target.host!, copy.targetOffset), source.buffer!, sourceOffset, bytes);
  } else if (span <= MOST_WASTED_BYTES || isDense(copy, "sourcePitch")) {
    const fetched = hostMemory(span);
    batch.download(fetched.host, source.buffer!, sourceOffset, span);
    batch.onHost(target.host!, () => copyOnHost({ ...copy, source: fetched, sourceOffset: 0 }));
  } else {
    const packed = batch.temporary(bytes);
    move(batch, withDense(copy, "target", packed));
    download(batch, withDense(copy, "source", packed));
  }
}

export function copyIn(batch: Batch, copy: Transfer): void {
  const { target, source, targetOffset, sourceOffset, runBytes } = copy;
  if (target.host && source.host) batch.onHost(target.host, () => copyAttached(copy));
  else if (target.host) download(batch, copy);
  else if (source.host) upload(batch, copy);
  else if (
    copy.axes.length > 0 ||
    target === source ||
    sourceOffset % 4 !== 0 ||
    !isInWords(target, targetOffset, runBytes)
  )
    move(batch, copy);
  else
    batch.commands.copyBufferToBuffer(source.buffer!, sourceOffset, target.buffer!, targetOffset, roundUp(runBytes, 4));
}

function repeated(pattern: Uint8Array, bytes: number): WebGpuMemory & { readonly host: HostBytes } {
  const target = hostMemory(bytes);
  fillOnHost({ target, targetOffset: 0, runBytes: bytes, axes: [], pattern });
  return target;
}

export function fillIn(batch: Batch, fill: Fill<WebGpuMemory>): void {
  const { target, targetOffset, runBytes, pattern } = fill;
  const isPlain = fill.axes.length === 0 && isInWords(target, targetOffset, runBytes);
  if (target.host) {
    batch.onHost(target.host, () => fillOnHost(fill));
  } else if (isPlain && pattern.every((byte) => byte === 0)) {
    batch.commands.clearBuffer(target.buffer!, targetOffset, roundUp(runBytes, 4));
  } else if (isPlain && runBytes <= MOST_UPLOADED_FILL_BYTES) {
    batch.upload(target.buffer!, targetOffset, repeated(pattern, runBytes).host, runBytes);
  } else {
    // A short pattern is written out to a word, so that the kernel needs no atomics.
    const length = 4 % pattern.length === 0 && runBytes % 4 === 0 ? 4 : pattern.length;
    const repeats = { extent: runBytes / length, targetPitch: length };
    const axes = [...fill.axes, repeats].map((axis) => ({ ...axis, sourcePitch: 0 }));
    const source = batch.temporary(length, repeated(pattern, length).host);
    move(batch, { target, targetOffset, source, sourceOffset: 0, runBytes: length, axes });
  }
}

/** A view that the host holds goes to its mirror first, and its elements come back if the kernel may write them. */
export function launchIn(batch: Batch, code: Code, launch: Launch<WebGpuMemory>, index: number): void {
  const mirrored = launch.views.flatMap((view, n) => {
    const { element, writable } = launch.program.views[n];
    return view.memory.host && elementCount(view.shape) > 0 ? [{ ...view, writable, size: sizeOf(element) }] : [];
  });
  for (const { memory, byteOffset, shape, pitches, size } of mirrored) {
    const [start, end] = [byteOffset - (byteOffset % 4), roundUp(byteOffset + spanOf(shape, pitches, size), 4)];
    checkAttached(memory.host!.buffer);
    batch.upload(memory.buffer!, start, shifted(memory.host!, start), end - start);
  }
  dispatch(batch, code, launch, index);
  for (const { memory, byteOffset, shape, pitches, size } of mirrored.filter(({ writable }) => writable)) {
    const axes = shape.map((extent, axis) => ({ extent, targetPitch: pitches[axis], sourcePitch: pitches[axis] }));
    const source = { buffer: memory.buffer, bytes: memory.bytes };
    download(batch, {
      target: memory,
      targetOffset: byteOffset,
      source,
      sourceOffset: byteOffset,
      runBytes: size,
      axes,
    });
  }
}
