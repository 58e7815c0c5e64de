void dot(float *total, const float *x, const float *y, int n) {
  float sum = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  *total = sum;
}
