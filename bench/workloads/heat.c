void heat_step(double *restrict next, const double *restrict u, long size, double rate) {
#pragma omp parallel for schedule(static)
  for (long y = 1; y < size - 1; y++) {
    for (long i = y * size + 1; i < (y + 1) * size - 1; i++)
      next[i] = u[i] + rate * (u[i - size] + u[i - 1] + u[i + 1] + u[i + size] - 4 * u[i]);
  }
}
