// The filter of filter.ts as plain JavaScript loops, to check its result and to compare its speed.

function grayscale(out: Float32Array, pixels: Uint32Array): void {
  for (let i = 0; i < out.length; i++) {
    const pixel = pixels[i];
    const luma = 0.299 * (pixel & 255) + 0.587 * ((pixel >> 8) & 255) + 0.114 * ((pixel >> 16) & 255);
    out[i] = 128 + (luma - 128) * (pixel >>> 24) * (1 / 255);
  }
}

function blurRows(out: Float32Array, u: Float32Array, height: number, width: number): void {
  for (let y = 0; y < height; y++) {
    const first = y * width;
    const last = first + width - 1;
    for (let i = first; i <= last; i++) {
      const near = u[Math.max(i - 1, first)] + u[Math.min(i + 1, last)];
      const far = u[Math.max(i - 2, first)] + u[Math.min(i + 2, last)];
      out[i] = (6 * u[i] + 4 * near + far) / 16;
    }
  }
}

function blurColumns(out: Float32Array, u: Float32Array, height: number, width: number): void {
  for (let y = 0; y < height; y++) {
    const [farUp, up, row, down, farDown] = [-2, -1, 0, 1, 2].map((dy) => rowStart(y + dy, height, width));
    for (let x = 0; x < width; x++) {
      out[row + x] = (6 * u[row + x] + 4 * (u[up + x] + u[down + x]) + u[farUp + x] + u[farDown + x]) / 16;
    }
  }
}

function sobel(out: Uint8ClampedArray, u: Float32Array, height: number, width: number): void {
  for (let y = 0; y < height; y++) {
    const [up, row, down] = [-1, 0, 1].map((dy) => rowStart(y + dy, height, width));
    for (let x = 0; x < width; x++) {
      const left = Math.max(x - 1, 0);
      const right = Math.min(x + 1, width - 1);
      const falling = u[down + right] - u[up + left];
      const rising = u[up + right] - u[down + left];
      const dx = falling + rising + 2 * (u[row + right] - u[row + left]);
      const dy = falling - rising + 2 * (u[down + x] - u[up + x]);
      out[row + x] = Math.sqrt(dx * dx + dy * dy);
    }
  }
}

const rowStart = (y: number, height: number, width: number): number => Math.min(Math.max(y, 0), height - 1) * width;

export function plainEdgeFilter([height, width]: readonly [number, number]) {
  const gray = new Float32Array(height * width);
  const halfBlurred = new Float32Array(height * width);
  const blurred = new Float32Array(height * width);

  return (edges: Uint8ClampedArray, pixels: Uint32Array): void => {
    grayscale(gray, pixels);
    blurRows(halfBlurred, gray, height, width);
    blurColumns(blurred, halfBlurred, height, width);
    sobel(edges, blurred, height, width);
  };
}
