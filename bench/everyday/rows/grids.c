#include <stdint.h>

void jacobi(double *restrict b, const double *a, long n) {
#pragma omp parallel for
  for (long i = 1; i < n - 1; i++)
    for (long at = i * n + 1; at < (i + 1) * n - 1; at++)
      b[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at + n] + a[at - n]);
}

void heat3d(double *restrict b, const double *a, long n) {
#pragma omp parallel for
  for (long i = 1; i < n - 1; i++)
    for (long j = 1; j < n - 1; j++)
      for (long k = 1; k < n - 1; k++) {
        const long at = (i * n + j) * n + k;
        const double around = a[at + n * n] + a[at - n * n] + a[at + n] + a[at - n] + a[at + 1] + a[at - 1];
        b[at] = a[at] + 0.125 * (around - 6 * a[at]);
      }
}

void fdtd(float *restrict hz, const float *ex, const float *ey, int m, int n) {
#pragma omp parallel for
  for (long i = 0; i < m - 1; i++)
    for (long at = i * n; at < (i + 1) * n - 1; at++) hz[at] -= 0.7f * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
}

void blur(uint8_t *restrict out, const uint8_t *image, long height, long width) {
#pragma omp parallel for
  for (long y = 1; y < height - 1; y++) {
    const uint8_t *restrict from = image + y * width;
    uint8_t *restrict to = out + y * width;
    const long w = width;
#pragma omp simd
    for (long x = 1; x < w - 1; x++) {
      uint16_t sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += from[dy * w + x + dx];
      to[x] = sum / 9;
    }
  }
}

void blend(uint8_t *restrict out, const uint8_t *a, const uint8_t *b, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; i++) {
    const uint16_t mixed = (3 * a[i] + 2 * b[i] + 2) >> 2;
    out[i] = mixed < 255 ? mixed : 255;
  }
}

void filter(float *restrict out, const float *signal, const float *taps, long n, long count) {
  enum { RUN = 1024 };
#pragma omp parallel for
  for (long start = 0; start < n; start += RUN) {
    const long end = start + RUN < n ? start + RUN : n;
    for (long i = start; i < end; i++) out[i] = 0;
    for (long k = 0; k < count; k++)
      for (long i = start; i < end; i++) out[i] += signal[i + k] * taps[k];
  }
}

void relax(float *path, int k, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    const float first = path[i * n + k];
#pragma omp simd
    for (long j = 0; j < n; j++) {
      const float through = first + path[k * n + j];
      if (through < path[i * n + j]) path[i * n + j] = through;
    }
  }
}

void gemver(double *restrict a, const double *u, const double *v, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i * n + j] += u[i] * v[j] + v[i] * u[j];
}

static inline uint8_t mean_at_edge(const uint8_t *image, long height, long width, long y, long at) {
  int sum = 0, count = 0;
  for (long v = y - 1; v <= y + 1; v++)
    for (long u = at - 4; u <= at + 4; u += 4)
      if (v >= 0 && v < height && u >= 0 && u < 4 * width) sum += image[v * 4 * width + u], count++;
  return sum / count;
}

void colourBlur(uint8_t *restrict out, const uint8_t *image, int height, int width) {
#pragma omp parallel for
  for (long y = 0; y < height; y++) {
    const long w = 4L * width, edge = y == 0 || y == height - 1 ? w : 4;
    const uint8_t *restrict from = image + y * w;
    uint8_t *restrict to = out + y * w;
    for (long at = 0; at < edge; at++) to[at] = mean_at_edge(image, height, width, y, at);
    if (edge == w) continue;
#pragma omp simd
    for (long at = 4; at < w - 4; at++) {
      uint16_t sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -4; dx <= 4; dx += 4) sum += from[dy * w + at + dx];
      to[at] = sum / 9;
    }
    for (long at = w - 4; at < w; at++) to[at] = mean_at_edge(image, height, width, y, at);
  }
}

static inline uint8_t lives(const uint8_t *above, const uint8_t *row, const uint8_t *below, long left, long x, long right) {
  const uint8_t around = (above[left] & 1) + (above[x] & 1) + (above[right] & 1) + (row[left] & 1) + (row[right] & 1) +
                         (below[left] & 1) + (below[x] & 1) + (below[right] & 1);
  return (around == 3) | ((around == 2) & row[x]);
}

void life(uint8_t *restrict next, const uint8_t *cells, long height, long width) {
#pragma omp parallel for
  for (long y = 0; y < height; y++) {
    const long h = height, w = width;
    const uint8_t *above = cells + (y + h - 1) % h * w, *row = cells + y * w, *below = cells + (y + 1) % h * w;
    uint8_t *restrict to = next + y * w;
    to[0] = lives(above, row, below, w - 1, 0, 1);
#pragma omp simd
    for (long x = 1; x < w - 1; x++) to[x] = lives(above, row, below, x - 1, x, x + 1);
    to[w - 1] = lives(above, row, below, w - 2, w - 1, 0);
  }
}

void centre(float *restrict out, const float *samples, const float *means, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++) out[i * n + j] = samples[i * n + j] - means[j];
}
