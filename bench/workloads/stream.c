// BabelStream's four kernels. REAL is float or double.

void stream_copy(int n, REAL *restrict a, const REAL *restrict b, const REAL *restrict c, double scalar) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) a[i] = b[i];
}

void stream_mul(int n, REAL *restrict a, const REAL *restrict b, const REAL *restrict c, double scalar) {
  const REAL s = scalar;
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) a[i] = s * b[i];
}

void stream_add(int n, REAL *restrict a, const REAL *restrict b, const REAL *restrict c, double scalar) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) a[i] = b[i] + c[i];
}

void stream_triad(int n, REAL *restrict a, const REAL *restrict b, const REAL *restrict c, double scalar) {
  const REAL s = scalar;
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) a[i] = b[i] + s * c[i];
}
