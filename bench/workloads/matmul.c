void multiply(float *restrict c, const float *restrict a, const float *restrict b, long size) {
#pragma omp parallel for schedule(static)
  for (long i = 0; i < size; i++) {
    for (long j = 0; j < size; j++) c[i * size + j] = 0;
    for (long k = 0; k < size; k++) {
      const float factor = a[i * size + k];
      for (long j = 0; j < size; j++) c[i * size + j] += factor * b[k * size + j];
    }
  }
}
