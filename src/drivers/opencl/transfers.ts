// Copies and fills of any rank and pitches, from OpenCL's dense ones and one kernel.
import { type Axis, bytesInRuns, type Copy, type Fill } from "../../runtime/driver.ts";
import { inBackground } from "../native/background.ts";
import { addressOf } from "../native/ffi.ts";
import { CL, check, type Handle, words } from "./bindings.ts";
import type { Allocator, OpenClMemory } from "./memory.ts";
import type { Session } from "./session.ts";

/** Each thread moves words of `width` bytes. The axes come fastest first, and end at an extent of 0. */
const MOVE_SOURCE = `
kernel void ww_move(global uchar* target, ulong target_offset, global const uchar* source, ulong source_offset,
    ulong count, ulong width, ulong16 extents, ulong16 target_pitches, ulong16 source_pitches) {
  for (ulong word = get_global_id(0); word < count; word += get_global_size(0)) {
    ulong rest = word, to = target_offset, from = source_offset;
#define STEP(s) if (extents.s != 0) { \\
      const ulong outer = rest / extents.s, index = rest - outer * extents.s; \\
      to += index * target_pitches.s; from += index * source_pitches.s; rest = outer; }
    STEP(s0) STEP(s1) STEP(s2) STEP(s3) STEP(s4) STEP(s5) STEP(s6) STEP(s7) STEP(s8) STEP(s9)
    if (width == 16) *(global uint4*)(target + to) = *(global const uint4*)(source + from);
    else if (width == 4) *(global uint*)(target + to) = *(global const uint*)(source + from);
    else target[to] = source[from];
  }
}`;

const MOVE_THREADS = 64;
const MOST_MOVE_BLOCKS = 2 ** 16;
const LONGEST_PATTERN = 128;

export const buildMover = (session: Session): Promise<Handle> =>
  inBackground(session.build(MOVE_SOURCE, "ww_move", "the kernel that copies"));

/** A place in a buffer. */
type Place = readonly [buffer: Handle, offset: number];
type Shape = Pick<Copy, "axes" | "runBytes">;
type Side = "targetPitch" | "sourcePitch";

function isDense({ axes, runBytes }: Shape, side: Side): boolean {
  let bytes = runBytes;
  for (const axis of axes.toSorted((a, b) => a[side] - b[side])) {
    if (axis[side] !== bytes) return false;
    bytes *= axis.extent;
  }
  return true;
}

/** The same runs, with one side packed without gaps. */
function packed({ axes, runBytes }: Shape, side: Side): Shape {
  const pitchOf = (n: number): number => bytesInRuns({ axes: axes.slice(n + 1), runBytes });
  return { runBytes, axes: axes.map((axis, n) => ({ ...axis, [side]: pitchOf(n) })) };
}

export class Transfers {
  readonly #session: Session;
  readonly #allocator: Allocator;
  readonly #queue: Handle;
  readonly #mover: Handle;

  constructor(session: Session, allocator: Allocator, queue: Handle, mover: Handle) {
    this.#session = session;
    this.#allocator = allocator;
    this.#queue = queue;
    this.#mover = mover;
  }

  copy(copy: Copy<OpenClMemory>): void {
    const [to, from] = [this.#locate(copy.target, copy.targetOffset), this.#locate(copy.source, copy.sourceOffset)];
    if (typeof to !== "bigint") {
      if (typeof from === "bigint") this.#exchange("write", to, from, copy);
      else this.#move(to, from, copy);
    } else if (typeof from !== "bigint") {
      this.#exchange("read", from, to, copy);
    } else {
      this.#withTemporary(this.#session.createBuffer(bytesInRuns(copy)), (between) => {
        this.#exchange("write", between, from, packed(copy, "targetPitch"));
        this.#exchange("read", between, to, packed(copy, "sourcePitch"));
      });
    }
  }

  fill(fill: Fill<OpenClMemory>): void {
    const to = this.#locate(fill.target, fill.targetOffset);
    if (typeof to !== "bigint") {
      this.#fill(to, fill, fill.pattern);
      return;
    }
    this.#withTemporary(this.#session.createBuffer(bytesInRuns(fill)), (between) => {
      this.#fill(between, { axes: [], runBytes: bytesInRuns(fill) }, fill.pattern);
      this.#exchange("read", between, to, packed(fill, "sourcePitch"));
    });
  }

  /** A place in a buffer, or an address on the host. */
  #locate(memory: OpenClMemory, offset: number): Place | bigint {
    if (memory.buffer === undefined) return memory.address! + BigInt(offset);
    return [this.#allocator.bufferOn(this.#queue, memory), memory.start + offset];
  }

  /** OpenCL keeps a released buffer until the work on it has ended. */
  #withTemporary(buffer: Handle, work: (place: Place) => void): void {
    try {
      work([buffer, 0]);
    } finally {
      this.#session.cl.releaseBuffer(buffer);
    }
  }

  #fill(to: Place, { axes, runBytes }: Shape, pattern: Uint8Array): void {
    const { length } = pattern;
    if (axes.length === 0 && LONGEST_PATTERN % length === 0 && to[1] % length === 0) {
      check(this.#session.cl.fill(this.#queue, to[0], pattern, length, to[1], runBytes, 0, null, null), "fill a view");
      return;
    }
    const repeats = [...axes, { extent: runBytes / length, targetPitch: length }].map((axis) => ({
      ...axis,
      sourcePitch: 0,
    }));
    const address = addressOf(this.#session.library.koffi, pattern.buffer) + BigInt(pattern.byteOffset);
    this.#withTemporary(this.#session.createBuffer(length, CL.MEM_COPY_HOST_PTR, address), (from) =>
      this.#move(to, from, { axes: repeats, runBytes: length }),
    );
  }

  #move(to: Place, from: Place, shape: Shape): void {
    const { axes, runBytes } = shape;
    if (axes.length === 0) {
      check(this.#session.cl.copy(this.#queue, from[0], to[0], from[1], to[1], runBytes, 0, null, null), "copy a view");
      return;
    }
    const steps = [to[1], from[1], runBytes, ...axes.flatMap((axis) => [axis.targetPitch, axis.sourcePitch])];
    const width = [16, 4].find((bytes) => steps.every((step) => step % bytes === 0)) ?? 1;
    const all: Axis[] = [{ extent: runBytes / width, targetPitch: width, sourcePitch: width }, ...axes.toReversed()];
    const vectors = (["extent", "targetPitch", "sourcePitch"] as const).map((key) =>
      words(...Array.from({ length: 16 }, (_, n) => all[n]?.[key] ?? 0)),
    );
    const count = bytesInRuns(shape) / width;
    const threads = Math.min(MOVE_THREADS, this.#session.device.info.maxThreadsPerBlock);
    const blocks = Math.min(Math.ceil(count / threads), MOST_MOVE_BLOCKS);
    const values = [...[...to, ...from, count, width].map((value) => words(value)), ...vectors];
    this.#session.launch(this.#queue, this.#mover, values, [blocks, 1, 1], [threads, 1, 1], "copy a view");
  }

  /** Between a buffer and the host, whose bytes between the runs must be neither read nor written. */
  #exchange(way: "read" | "write", place: Place, address: bigint, shape: Shape): void {
    const { cl } = this.#session;
    const [onHost, inBuffer]: Side[] = way === "read" ? ["targetPitch", "sourcePitch"] : ["sourcePitch", "targetPitch"];
    const { axes, runBytes } = shape;
    if (axes.length === 0) {
      check(cl[way](this.#queue, place[0], 0, place[1], runBytes, address, 0, null, null), "copy a view");
      return;
    }
    if (isDense(shape, onHost)) {
      const whole = { axes: [], runBytes: bytesInRuns(shape) };
      this.#withTemporary(this.#session.createBuffer(whole.runBytes), (between) => {
        if (way === "read") this.#move(between, place, shape);
        this.#exchange(way, between, address, whole);
        if (way === "write") this.#move(place, between, shape);
      });
      return;
    }
    // One call takes the longest axis whose rows do not overlap. The others take a call for each index.
    const [rows] = axes
      .filter((axis) => Math.min(axis[onHost], axis[inBuffer]) >= runBytes)
      .sort((a, b) => b.extent - a.extent);
    const outer = axes.find((axis) => axis !== rows);
    if (!outer) {
      const pitch = rows[inBuffer];
      const box = [
        words(place[1] % pitch, Math.floor(place[1] / pitch), 0),
        words(0, 0, 0),
        words(runBytes, rows.extent, 1),
      ];
      check(
        cl[`${way}Rows`](this.#queue, place[0], 0, ...box, pitch, 0, rows[onHost], 0, address, 0, null, null),
        "copy a view",
      );
      return;
    }
    const inner = { runBytes, axes: axes.filter((axis) => axis !== outer) };
    for (let index = 0; index < outer.extent; index++) {
      this.#exchange(
        way,
        [place[0], place[1] + index * outer[inBuffer]],
        address + BigInt(index * outer[onHost]),
        inner,
      );
    }
  }
}
