void scan(unsigned *restrict sums, const unsigned *restrict values, int n) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++) sums[i] = sum += values[i];
}
