void sum(float *total, const float *values, int n) {
  float sum = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += values[i];
  *total = sum;
}
