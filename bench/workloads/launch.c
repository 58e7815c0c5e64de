void launches(float *restrict y, const float *restrict x, int n, int count) {
  for (int launch = 0; launch < count; launch++) {
#pragma omp parallel for schedule(static)
    for (int i = 0; i < n; i++) y[i] = launch * x[i];
  }
}
