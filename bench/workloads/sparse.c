void sparse_product(float *restrict y, const int *restrict starts, const int *restrict columns,
                    const float *restrict values, const float *restrict x, int rows) {
#pragma omp parallel for schedule(static)
  for (int row = 0; row < rows; row++) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}
