// REAL is float or double, and VALUE is what one of BabelStream's kernels stores.
void stream(REAL *restrict a, const REAL *restrict b, const REAL *restrict c, double scalar, int n) {
  const REAL s = scalar;
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) a[i] = VALUE;
}
