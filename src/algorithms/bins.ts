// Which bin of a histogram a value falls in. Every device gives the same answer: one that cannot work it out in `f64`
// searches the least value of each bin, which the host has worked out.
import { ARRAY_CLASSES } from "../core/array-classes.ts";
import { INTEGER_RANGES, isBigint, type Type } from "../language/scalars.ts";
import type { Queue, View } from "../runtime/api.ts";
import type { GeneratedKernel } from "./generated-kernel.ts";
import type { TakeScratch } from "./scratch.ts";
import { strategyFor } from "./strategy.ts";

export interface Bins {
  readonly count: number;
  readonly min: number | bigint;
  readonly max: number | bigint;
}

/** The bin of `x` is the whole part of `(x * scale - offset) * count / width`. */
function formulaOf(bins: Bins): Record<"min" | "max" | "scale" | "offset" | "width", number> {
  const [min, max] = [Number(bins.min), Number(bins.max)];
  // A power of two rounds nothing, and keeps the widest ranges finite.
  const scale = Number.isFinite((max - min) * bins.count) ? 1 : 2 ** -40;
  return { min, max, scale, offset: min * scale, width: max * scale - min * scale };
}

function byFormula(kernel: GeneratedKernel, bins: Bins): string {
  const names = Object.entries(formulaOf(bins)).map(
    ([name, value]) => `${name} = ${kernel.scalar({ type: "f64", value })}`,
  );
  return `  const ${names.join(", ")};
  const withBin = (value, visit) => {
    const x = acc.f64(value);
    if (x >= min && x <= max) visit(x === max ? bins - 1 : Math.min(acc.i32(((x * scale - offset) * bins) / width), bins - 1));
  };`;
}

/** The first whole number from `low` to `high` for which `holds` is true, else `high + 1`. It must stay true after. */
function firstThat(low: number, high: number, holds: (place: number) => boolean): number {
  let [first, end] = [low, high + 1];
  while (first < end) {
    const middle = Math.floor((first + end) / 2);
    if (holds(middle)) end = middle;
    else first = middle + 1;
  }
  return first;
}

/** Floats are searched by their place among all floats, which takes no float arithmetic. */
const PLACE_OF_FLOAT = '(x) => { const bits = acc.bitcast("i32", x); return bits < 0 ? -(bits & 0x7fffffff) : bits; }';
const PLACE_OF_INFINITY = 0x7f800000;

/** The first place in each bin, and then the first past them all. */
function edgesOfNumbers(type: Type, bins: Bins): bigint[] {
  const { min, max, scale, offset, width } = formulaOf(bins);
  const word = new Int32Array(1);
  const float = new Float32Array(word.buffer);
  const valueAt = (place: number): number => {
    word[0] = Math.abs(place);
    return type === "f32" ? Math.sign(place) * float[0] : place;
  };
  const binOf = (x: number): number => {
    if (x < min || x > max) return x < min ? -1 : bins.count;
    return Math.min(x === max ? bins.count : ((x * scale - offset) * bins.count) / width, bins.count - 1);
  };
  const [low, high] =
    type === "f32" ? [-PLACE_OF_INFINITY, PLACE_OF_INFINITY] : INTEGER_RANGES[type as "i32"].map(Number);
  return Array.from({ length: bins.count + 1 }, (_, bin) =>
    BigInt(firstThat(low, high, (place) => binOf(valueAt(place)) >= bin)),
  );
}

/** The number as a whole number and the power of two that it has been multiplied by. */
function exactly(value: number | bigint): [numerator: bigint, shift: bigint] {
  if (typeof value === "bigint" || Number.isInteger(value)) return [BigInt(value), 0n];
  const [numerator, shift] = exactly(2 * value);
  return [numerator, shift + 1n];
}

function edgesOfBigints({ count, min, max }: Bins): bigint[] {
  const [[low, lowShift], [high, highShift]] = [exactly(min), exactly(max)];
  const [first, last, divisor] = [low << highShift, high << lowShift, BigInt(count) << (lowShift + highShift)];
  const edges = Array.from({ length: count }, (_, bin) => {
    const dividend = first * BigInt(count - bin) + last * BigInt(bin);
    return dividend / divisor + (dividend % divisor > 0n ? 1n : 0n);
  });
  return [...edges, (high >> highShift) + 1n];
}

function bySearch(queue: Queue, type: Type, bins: Bins, take: TakeScratch): (kernel: GeneratedKernel) => string {
  const placeType = (type === "f32" ? "i32" : type) as keyof typeof INTEGER_RANGES;
  const [low, high] = INTEGER_RANGES[placeType].map(BigInt);
  const all = isBigint(type) ? edgesOfBigints(bins) : edgesOfNumbers(type, bins);
  // Bins that start past the type's last value are left out, as is the end if it lies there.
  const reached = all.filter((edge) => edge <= high).map((edge) => (edge < low ? low : edge));
  const edges = take(placeType, [reached.length]);
  const array = new ARRAY_CLASSES[placeType](reached.length);
  for (const [n, edge] of reached.entries()) array[n] = isBigint(type) ? edge : Number(edge);
  queue.copy(edges as unknown as View<"i32">, array as Int32Array);
  return (kernel) => `  const edges = ${kernel.view(edges, false)};
  const withBin = (value, visit) => {
    const place = (${type === "f32" ? PLACE_OF_FLOAT : "(x) => x"})(acc.cast("${type}", value));
    let passed = 0;
    for (let end = edges.length; passed < end; ) {
      const middle = passed + ((end - passed) >> 1);
      if (edges[middle] <= place) passed = middle + 1;
      else end = middle;
    }
    if (passed > 0 && passed <= bins) visit(passed - 1);
  };`;
}

/** What defines `withBin(value, visit)` in a kernel that has `bins`. It visits the value's bin, if there is one. */
export function binning(queue: Queue, type: Type, bins: Bins, take: TakeScratch): (kernel: GeneratedKernel) => string {
  const hasFormula = type === "f64" || (!isBigint(type) && strategyFor(queue).features.has("f64"));
  return hasFormula ? (kernel) => byFormula(kernel, bins) : bySearch(queue, type, bins, take);
}
