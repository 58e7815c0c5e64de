void histogram(unsigned *counts, const unsigned char *values, int n) {
  for (int bin = 0; bin < 256; bin++) counts[bin] = 0;
#pragma omp parallel for schedule(static) reduction(+ : counts[:256])
  for (int i = 0; i < n; i++) counts[values[i]]++;
}
