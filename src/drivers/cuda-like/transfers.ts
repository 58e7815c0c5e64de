// Copies and fills on one stream. Ordinary host arrays pass through pinned memory, a piece at a time.
import type { MemoryKind } from "../../runtime/api.ts";
import { type Axis, bytesInRuns, type Copy, type Fill, type HostBytes } from "../../runtime/driver.ts";
import { copyAttached } from "../../runtime/host-transfers.ts";
import type { Block } from "./block-pool.ts";
import type { Box, CopyKernels, Issue } from "./copy-kernels.ts";
import type { GpuMemory } from "./memory.ts";
import type { NativeStream, Work } from "./native-stream.ts";

/** Copying this much holds the JavaScript thread for about a millisecond. */
const PIECE_BYTES = 2 ** 22;
/** The copy engines are slow on rows shorter than this, and some take no more rows than that. */
const SHORTEST_ROW_BYTES = 128;
const MOST_ROWS = 65535;
const WIDEST_ACCESS_BYTES = 16;

type Piece = Pick<Copy, "targetOffset" | "sourceOffset" | "runBytes" | "axes">;

function* piecesOf(whole: Piece): Iterable<Piece> {
  const { targetOffset, sourceOffset, runBytes, axes } = whole;
  if (bytesInRuns(whole) <= PIECE_BYTES) return yield whole;
  const [outer = { extent: runBytes, targetPitch: 1, sourcePitch: 1 }, ...inner] = axes;
  const step = Math.max(1, Math.floor(PIECE_BYTES / (bytesInRuns(whole) / outer.extent)));
  for (let first = 0; first < outer.extent; first += step) {
    const extent = Math.min(step, outer.extent - first);
    yield* piecesOf({
      targetOffset: targetOffset + first * outer.targetPitch,
      sourceOffset: sourceOffset + first * outer.sourcePitch,
      runBytes: axes.length === 0 ? extent : runBytes,
      axes: axes.length === 0 || extent === 1 ? inner : [{ ...outer, extent }, ...inner],
    });
  }
}

/** The same runs with one side packed. Where the other side is dense too, axes vanish into the run. */
function packed({ runBytes, axes }: Piece, side: "targetPitch" | "sourcePitch"): Pick<Piece, "runBytes" | "axes"> {
  const result: Axis[] = [];
  let pitch = runBytes;
  for (const axis of axes.toReversed()) {
    const changed = { ...axis, [side]: pitch };
    pitch *= axis.extent;
    if (result.length === 0 && changed.targetPitch === changed.sourcePitch) runBytes = pitch;
    else result.unshift(changed);
  }
  return { runBytes, axes: result };
}

export class Transfers {
  readonly #native: NativeStream;
  readonly #kernels: CopyKernels;
  /** The host arrays that pieces are still on their way to, once for each piece. */
  readonly #awaited: GpuMemory[] = [];

  constructor(native: NativeStream, kernels: CopyKernels) {
    this.#native = native;
    this.#kernels = kernels;
  }

  /** Whether JavaScript has yet to finish a copy to a host array. */
  get isDownloading(): boolean {
    return this.#awaited.length > 0;
  }

  *copy(copy: Copy<GpuMemory>): Work {
    const { target, source, runBytes, axes } = copy;
    if ([target, source].every(({ kind, host }) => host && kind !== "unified")) {
      // The driver would block its caller for this.
      yield* this.#native.drain();
      return copyAttached(copy);
    }
    this.#native.use(target.block);
    this.#native.use(source.block);
    if (source.kind === "pageable") return yield* this.#upload(copy, target.kind as MemoryKind);
    if (target.kind === "pageable") return yield* this.#download(copy, source.kind);
    const issue = yield* this.#wayFor(copy, target.kind, source.kind);
    issue({ target: target.address + copy.targetOffset, source: source.address + copy.sourceOffset, runBytes, axes });
  }

  *fill({ target, targetOffset, runBytes, axes, pattern }: Fill<GpuMemory>): Work {
    const native = this.#native;
    const { calls } = native.gpu;
    const address = target.address + targetOffset;
    native.use(target.block);
    if (axes.length === 0 && target.kind === "device") {
      if (pattern.length === 1)
        return native.issued(calls.setBytes(address, pattern[0], runBytes, native.handle), "fill");
      if (pattern.length === 4 && address % 4 === 0) {
        const word = Buffer.from(pattern).readUInt32LE();
        return native.issued(calls.setWords(address, word, runBytes / 4, native.handle), "fill");
      }
    }
    // A copy from a source that does not move, which holds the pattern as often as lets the accesses be wide.
    let bytes = pattern.length;
    while (bytes % WIDEST_ACCESS_BYTES !== 0 && runBytes % (2 * bytes) === 0) bytes *= 2;
    const repeated = [...axes, { extent: runBytes / bytes, targetPitch: bytes }];
    const shape = { runBytes: bytes, axes: repeated.map((axis) => ({ ...axis, sourcePitch: 0 })) };
    const issue = yield* this.#kernels.wayFor(native, shape);
    const [staged, onDevice] = [native.scratch("pinned", bytes), native.scratch("device", bytes)];
    Buffer.from(this.#hostBytes(staged).buffer, 0, bytes).fill(pattern);
    native.issued(calls.copy(onDevice.address, staged.address, bytes, native.handle), "fill");
    issue({ ...shape, target: address, source: onDevice.address });
  }

  *#upload({ target, source, ...whole }: Copy<GpuMemory>, targetKind: MemoryKind): Work {
    const native = this.#native;
    const overlaps = ({ address, bytes }: GpuMemory): boolean =>
      address < source.address + source.bytes && source.address < address + bytes;
    while (this.#awaited.some(overlaps)) yield;
    for (const piece of piecesOf(whole)) {
      const onDevice = packed(piece, "sourcePitch");
      const issue = yield* this.#wayFor(onDevice, targetKind, "pinned");
      yield* native.room();
      const staged = native.scratch("pinned", bytesInRuns(piece));
      const host = this.#hostBytes(staged);
      copyAttached({ ...piece, ...packed(piece, "targetPitch"), target: { host }, targetOffset: 0, source });
      issue({ ...onDevice, target: target.address + piece.targetOffset, source: staged.address });
      if (piece !== whole) native.checkpoint();
    }
  }

  *#download({ target, source, ...whole }: Copy<GpuMemory>, sourceKind: MemoryKind): Work {
    const native = this.#native;
    for (const piece of piecesOf(whole)) {
      const onDevice = packed(piece, "targetPitch");
      const issue = yield* this.#wayFor(onDevice, "pinned", sourceKind);
      yield* native.room();
      const staged = native.scratch("pinned", bytesInRuns(piece));
      issue({ ...onDevice, target: staged.address, source: source.address + piece.sourceOffset });
      this.#awaited.push(target);
      native.checkpoint(() => {
        this.#awaited.shift();
        if (native.gpu.lost) return;
        const host = this.#hostBytes(staged);
        copyAttached({ ...piece, ...packed(piece, "sourcePitch"), target, source: { host }, sourceOffset: 0 });
      });
    }
  }

  /** A copy engine where it surely takes the box without blocking its caller, else a kernel. */
  *#wayFor({ runBytes, axes }: Pick<Box, "runBytes" | "axes">, ...kinds: readonly MemoryKind[]): Work<Issue> {
    const native = this.#native;
    const { calls, card } = native.gpu;
    const [rows] = axes;
    if (!rows && kinds.includes("device")) {
      return ({ target, source }) => native.issued(calls.copy(target, source, runBytes, native.handle), "copy");
    }
    // Within the device, the driver promises to take only the pitches that it chose itself.
    const crossesBus = kinds.includes("device") && kinds.includes("pinned");
    if (
      calls.copyRows &&
      crossesBus &&
      axes.length === 1 &&
      runBytes >= SHORTEST_ROW_BYTES &&
      rows.extent <= MOST_ROWS
    ) {
      if ([rows.targetPitch, rows.sourcePitch].every((pitch) => pitch >= runBytes && pitch <= card.largestPitch)) {
        return ({ target, source }) =>
          native.issued(calls.copyRows!(target, source, runBytes, rows, native.handle), "copy");
      }
    }
    return yield* this.#kernels.wayFor(native, { runBytes, axes });
  }

  #hostBytes(block: Block): HostBytes {
    return { buffer: this.#native.bufferOf(block), byteOffset: 0 };
  }
}
