import { complex64, complex128, fft } from "warpweft";
import { noise, type Row } from "../row.ts";

/** Small, and still with two passes, or with a prime that needs Bluestein's algorithm. */
const quickFor = (extent: number): number => (extent % 2 === 0 ? Math.min(extent, 96) : 131);

function transform(title: string, part: "f32" | "f64", shape: readonly number[], axes = [...shape.keys()]): Row {
  const [type, name] = part === "f32" ? [complex64, "complex64"] : [complex128, "complex128"];
  const call = (input: string): string => `scipy.fft.fftn(${input}, axes=[${axes}], workers=threads)`;
  return {
    title: `\`${name}\`, ${title}`,
    peer: "SciPy",
    inputs: (quick) => ({ x: noise(part, quick ? shape.map(quickFor) : shape, type) }),
    ours(queue, { x }) {
      const out = queue.device.alloc(type, x.shape);
      return { run: () => fft(queue, out, x, { axes }), out };
    },
    python: { run: call("x") },
    accuracy: { exact: call(`x.astype(np.${part === "f32" ? "complex128" : "clongdouble"})`), mostRatio: 2 },
  };
}

export const FFT_ROWS: Readonly<Record<string, Row>> = {
  "fft-1024": transform("one line of 1024", "f32", [1024]),
  "fft-4096": transform("one line of 4096", "f32", [4096]),
  "fft-16384": transform("one line of 16,384", "f32", [16_384]),
  "fft-65536": transform("one line of 65,536", "f32", [65_536]),
  "fft-long": transform("one line of 2^20", "f32", [2 ** 20]),
  "fft-long-f64": transform("one line of 2^20", "f64", [2 ** 20]),
  "fft-lines": transform("1024 lines of 1024", "f32", [1024, 1024], [1]),
  "fft-lines-f64": transform("1024 lines of 1024", "f64", [1024, 1024], [1]),
  "fft-2d": transform("1024 x 1024", "f32", [1024, 1024]),
  "fft-2d-f64": transform("600 x 1000", "f64", [600, 1000]),
  "fft-3d": transform("128 x 128 x 128", "f32", [128, 128, 128]),
  "fft-mixed": transform("one line of 441,000", "f32", [441_000]),
  "fft-prime": transform("one line of 100,003, a prime", "f64", [100_003]),
  "fft-prime-lines": transform("512 lines of 1009, a prime", "f32", [512, 1009], [1]),
};
