import { adjustStrategy, type Strategy } from "../../src/algorithms/strategy.ts";
import { type Context, conformance } from "./conformance.ts";

/** Small tiles and launches, so that small inputs cross their borders. */
const SMALL = { mostSteps: 5, mostElements: 4000 };

const VARIANTS: Record<string, (features: ReadonlySet<string>) => Partial<Strategy>> = {
  "as a processor": () => ({ ...SMALL, isGpu: false }),
  "as a GPU": () => ({ ...SMALL, isGpu: true }),
  "as a GPU without features": () => ({ ...SMALL, isGpu: true, features: new Set() }),
};

/** A case that runs on each back end with each strategy of the algorithms, or those whose names `pick` accepts. */
export function withEachStrategy(name: string, run: (context: Context) => unknown, pick = (_variant: string) => true) {
  for (const [variant, changes] of Object.entries(VARIANTS).filter(([one]) => pick(one))) {
    conformance(`${name}, ${variant}`, (context) => {
      const strategy = changes(context.device.features);
      // The time that SwiftShader takes to compile a GPU's sort explodes with its steps. It is never given one otherwise.
      if (strategy.isGpu && /swiftshader/i.test(context.device.name)) Object.assign(strategy, { mostSteps: 2 });
      adjustStrategy(context.queue, strategy);
      return run(context);
    });
  }
}

export const withFeatures = (variant: string) => !variant.includes("without");

/** Around every border of a vector, a block, a tile and a launch. */
export const SIZES = [0, 1, 2, ...[16, 64, 80, 256, 1280, 2560, 4000].flatMap((n) => [n - 1, n, n + 1]), 8123];

/** Reproducible 32-bit words. */
export function randomWords(length: number, seed = length + 1): Uint32Array {
  let state = seed;
  return new Uint32Array(length).map(() => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) ^ (mixed >>> 13);
  });
}

export const randomIntegers = (length: number, least: number, most: number) =>
  Int32Array.from(randomWords(length), (word) => least + (word % (most - least + 1)));

/** `x * a + b` modulo 2^16, with `a` and `b` in the halves of a word: one after the other. It does not commute. */
export const compose = (f: number, g: number) =>
  (Math.imul(f >>> 16, g >>> 16) << 16) | ((Math.imul(f, g >>> 16) + g) & 0xffff);

export const IDENTITY = 1 << 16;

/** Odd factors, so that no element wipes out what came before it. */
export const randomMaps = (length: number) => new Int32Array(randomWords(length)).map((word) => word | IDENTITY);

/** The values, in row-major order, as a transposed box inside a larger buffer. */
export function scattered({ device, queue }: Context, values, shape: number[]) {
  const dense = device.from(values, shape);
  const reversed = shape.toReversed();
  const root = device.alloc(
    dense.type,
    reversed.map((extent) => extent + 2),
  );
  const box = root.subView(Array(shape.length).fill(1), reversed).transposed();
  queue.copy(box, dense);
  return { root, box };
}
