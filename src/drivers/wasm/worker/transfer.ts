// Copies and fills. Their bytes are numbered run after run, so that threads can share them out like blocks.
import { TURNED_ROWS } from "../../../codegen/wasm/abi.ts";
import type { Axis } from "../../../runtime/driver.ts";
import { FILL } from "../../processor/commands.ts";
import { JOB } from "../protocol.ts";
import type { Space } from "./space.ts";

/** Up to this size, a loop is quicker than a call into the engine. */
const SHORT_RUN_BYTES = 32;
/** A fill repeats a stretch of about this size, which stays in the nearest cache. */
const PATTERN_BLOCK_BYTES = 2 ** 14;

function copyRun({ bulk, data }: Space, to: number, from: number, bytes: number): void {
  if (bytes > SHORT_RUN_BYTES) {
    bulk.copy(to, from, bytes);
    return;
  }
  let done = 0;
  for (; done + 4 <= bytes; done += 4) data.setInt32(to + done, data.getInt32(from + done, true), true);
  for (; done < bytes; done++) data.setUint8(to + done, data.getUint8(from + done));
}

function fillRun(space: Space, to: number, pattern: number, patternBytes: number, bytes: number): void {
  if (patternBytes === 1 && bytes > 1) {
    space.bulk.fill(to, space.data.getUint8(pattern), bytes);
    return;
  }
  copyRun(space, to, pattern, patternBytes);
  for (let done = patternBytes, block = patternBytes; done < bytes; ) {
    copyRun(space, to + done, to, Math.min(block, bytes - done));
    done += block;
    if (block < PATTERN_BLOCK_BYTES) block = done;
  }
}

/** The word before it asks for stores that go around the caches, which WebAssembly lacks. */
const FIRST_AXIS = 6;
const NO_AXIS: Axis = { extent: 1, targetPitch: 0, sourcePitch: 0 };

/** For a fill, `first` and `end` are multiples of the pattern's length. */
export function transfer(space: Space, job: number, first: number, end: number): void {
  const word = (n: number): number => space.wide(job + JOB.command + 2 * n);
  const [target, source, runBytes, patternBytes, rank] = [word(0), word(1), word(2), word(3), word(4)];
  const axes: Axis[] = [];
  for (let n = FIRST_AXIS; axes.length < rank; n += 3) {
    axes.push({ extent: word(n), targetPitch: word(n + 1), sourcePitch: word(n + 2) });
  }
  const pattern = 4 * (job + JOB.command) + 8 * (FIRST_AXIS + 3 * rank);
  const isFill = space.words[job + JOB.kind] === FILL;
  const [last, down] = [axes.at(-1) ?? NO_AXIS, axes.at(-2) ?? NO_AXIS];
  const copyElements = isFill ? undefined : space.bulk[`copy${runBytes}x1`];
  const copyRows = !isFill && down.sourcePitch === runBytes && space.bulk[`copy${runBytes}x${TURNED_ROWS}`];

  function moveRow(to: number, from: number, bytes: number, runs: number): void {
    if (copyElements && bytes === runBytes) copyElements(to, from, runs, last.targetPitch, last.sourcePitch, 0);
    else {
      for (let run = 0; run < runs; run++, to += last.targetPitch, from += last.sourcePitch) {
        if (isFill) fillRun(space, to, pattern, patternBytes, bytes);
        else copyRun(space, to, from, bytes);
      }
    }
  }

  for (let at = first; at < end; ) {
    const skipped = at % runBytes;
    let row = (at - skipped) / runBytes;
    const bytes = Math.min(runBytes - skipped, end - at);
    const runs = bytes < runBytes ? 1 : Math.min(Math.floor((end - at) / runBytes), last.extent - (row % last.extent));
    let [to, from] = [target + skipped, source + skipped];
    for (let n = rank - 1; n >= 0; row = Math.floor(row / axes[n--].extent)) {
      to += (row % axes[n].extent) * axes[n].targetPitch;
      from += (row % axes[n].extent) * axes[n].sourcePitch;
    }
    // Finding a row's place takes longer than a short row does, so whole ones that follow go with it.
    const rowBytes = last.extent * runBytes;
    const left = down.extent - (Math.floor(at / rowBytes) % down.extent);
    const rows = runs * bytes === rowBytes ? Math.min(left, Math.floor((end - at) / rowBytes)) : 1;
    let n = 0;
    for (; copyRows && n + TURNED_ROWS <= rows; n += TURNED_ROWS)
      copyRows(
        to + n * down.targetPitch,
        from + n * runBytes,
        runs,
        last.targetPitch,
        last.sourcePitch,
        down.targetPitch,
      );
    for (; n < rows; n++) moveRow(to + n * down.targetPitch, from + n * down.sourcePitch, bytes, runs);
    at += rows * runs * bytes;
  }
}
