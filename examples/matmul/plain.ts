/** The product of two square matrices in plain JavaScript, in the loop order that suits the cache. */
export function plainMultiply(c: Float32Array, a: Float32Array, b: Float32Array, size: number): void {
  c.fill(0);
  for (let i = 0; i < size; i++) {
    for (let k = 0; k < size; k++) {
      const factor = a[i * size + k];
      for (let j = 0; j < size; j++) c[i * size + j] += factor * b[k * size + j];
    }
  }
}
