/**
 * Which stretches of which buffers a launch binds. WebGPU refuses writable bindings that overlap, and a buffer that
 * is bound both writable and not. It starts a binding only at an aligned offset, and has few and small ones.
 */
import { roundUp, sizeOf } from "../../core/element-types.ts";
import { DeviceError } from "../../core/errors.ts";
import { spanOf } from "../../core/shapes.ts";
import type { Launch } from "../../runtime/driver.ts";
import type { WebGpuMemory } from "./memory.ts";

export interface Stretch {
  readonly memory: WebGpuMemory;
  readonly start: number;
  end: number;
  readonly writable: boolean;
  /** The views that lie in it. */
  readonly views: number[];
}

/** One stretch, or several that are copied side by side into a temporary buffer for the launch. */
export interface Window {
  readonly stretches: readonly Stretch[];
  readonly bytes: number;
  readonly writable: boolean;
  readonly pieces: number;
}

export interface Plan {
  readonly windows: readonly Window[];
  /** For each view, its window and its first byte there. */
  readonly places: readonly { readonly window: number; readonly origin: number }[];
}

export interface Room {
  /** The bindings that are left for views. */
  readonly slots: number;
  readonly alignment: number;
  readonly bindingBytes: number;
  readonly pieceBytes: number;
}

export const bytesOf = ({ start, end }: Stretch): number => end - start;

function stretchesOf({ views, program }: Launch<WebGpuMemory>, { alignment, bindingBytes }: Room): Stretch[] {
  const written = new Set(views.filter((_, n) => program.views[n].writable).map(({ memory }) => memory));
  const own = views.map(({ memory, byteOffset, shape, pitches }, view): Stretch => {
    const span = spanOf(shape, pitches, sizeOf(program.views[view].element));
    const [start, end] = span === 0 ? [0, 4] : [byteOffset - (byteOffset % alignment), roundUp(byteOffset + span, 4)];
    return { memory, start, end, writable: written.has(memory), views: [view] };
  });
  const stretches: Stretch[] = [];
  for (const next of own.sort((a, b) => a.start - b.start)) {
    const last = stretches.findLast(({ memory }) => memory === next.memory);
    if (last && (next.start < last.end || next.end - last.start <= bindingBytes)) {
      last.end = Math.max(last.end, next.end);
      last.views.push(...next.views);
    } else {
      stretches.push(next);
    }
  }
  return stretches;
}

function windowOf(stretches: readonly Stretch[], room: Room): Window {
  const bytes = stretches.reduce((sum, stretch) => sum + bytesOf(stretch), 0);
  const pieces = bytes <= room.bindingBytes ? 1 : Math.ceil(bytes / room.pieceBytes);
  return { stretches, bytes, pieces, writable: stretches.some(({ writable }) => writable) };
}

const firstView = ({ stretches }: Window): number => Math.min(...stretches.flatMap(({ views }) => views));

export function planWindows(launch: Launch<WebGpuMemory>, room: Room): Plan {
  const stretches = stretchesOf(launch, room);
  let windows = stretches.map((stretch) => windowOf([stretch], room));
  for (let gathered = 2; windows.reduce((sum, { pieces }) => sum + pieces, 0) > room.slots; gathered++) {
    if (gathered > stretches.length) {
      throw new DeviceError(
        "too-many-arguments",
        `The views of kernel ${launch.program.name} span more than the ${room.slots} bindings of ${room.bindingBytes} ` +
          "bytes that this WebGPU device has for them. Launch it on smaller sub-views.",
      );
    }
    // The smallest are the cheapest to copy.
    stretches.sort((a, b) => bytesOf(a) - bytesOf(b));
    const groups = [stretches.slice(0, gathered), ...stretches.slice(gathered).map((stretch) => [stretch])];
    windows = groups.map((group) => windowOf(group, room));
  }
  // In this order, where the views lie in their buffers makes no other code.
  windows.sort((a, b) => firstView(a) - firstView(b));
  const places: { window: number; origin: number }[] = [];
  for (const [window, { stretches: parts }] of windows.entries()) {
    let at = 0;
    for (const part of parts) {
      for (const view of part.views) places[view] = { window, origin: at + launch.views[view].byteOffset - part.start };
      at += bytesOf(part);
    }
  }
  return { windows, places };
}
