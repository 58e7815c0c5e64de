#include <math.h>
#include <stdint.h>
#include <stdlib.h>

void matvec(float *restrict y, const float *a, const float *x, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    float sum = 0;
    for (long k = 0; k < n; k++) sum += a[i * n + k] * x[k];
    y[i] = sum;
  }
}

void gesummv(double *restrict y, const double *a, const double *b, const double *x, int n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    double first = 0, second = 0;
    for (long j = 0; j < n; j++) {
      first += a[i * n + j] * x[j];
      second += b[i * n + j] * x[j];
    }
    y[i] = 1.5 * first + 1.2 * second;
  }
}

void byteDots(int32_t *restrict scores, const int8_t *rows, const int8_t *query, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    int32_t dot = 0;
    for (long k = 0; k < n; k++) dot += rows[i * n + k] * query[k];
    scores[i] = dot;
  }
}

void byteDistances(double *restrict means, const uint8_t *rows, const uint8_t *query, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    int total = 0;
    for (long k = 0; k < n; k++) total += abs(rows[i * n + k] - query[k]);
    means[i] = (double)total / n;
  }
}

static inline float squared_distance(const float *a, const float *b, long d) {
  float sum = 0;
  for (long k = 0; k < d; k++) sum += (a[k] - b[k]) * (a[k] - b[k]);
  return sum;
}

void distances(float *restrict out, const float *a, const float *b, long m, long n, long d) {
#pragma omp parallel for
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++) out[i * n + j] = sqrtf(squared_distance(a + i * d, b + j * d, d));
}

void nearest(float *restrict out, const float *points, const float *centres, int k, int d, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    float best = 1e30f;
    for (long c = 0; c < k; c++) best = fminf(best, squared_distance(points + i * d, centres + c * d, d));
    out[i] = best;
  }
}

void softmax(float *restrict out, const float *x, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    float top = x[i * n], sum = 0;
    for (long j = 0; j < n; j++) top = fmaxf(top, x[i * n + j]);
    for (long j = 0; j < n; j++) sum += out[i * n + j] = expf(x[i * n + j] - top);
    for (long j = 0; j < n; j++) out[i * n + j] /= sum;
  }
}

void layerNorm(float *restrict out, const float *x, const float *gain, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    float mean = 0, variance = 0;
    for (long j = 0; j < n; j++) mean += x[i * n + j];
    mean /= n;
    for (long j = 0; j < n; j++) variance += (x[i * n + j] - mean) * (x[i * n + j] - mean);
    const float scale = 1 / sqrtf(variance / n + 1e-5f);
    for (long j = 0; j < n; j++) out[i * n + j] = (x[i * n + j] - mean) * scale * gain[j];
  }
}

void rowMaxima(double *restrict out, const double *x, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    double best = x[i * n];
    for (long j = 1; j < n; j++) best = fmax(best, x[i * n + j]);
    out[i] = best;
  }
}

void mvt(double *restrict x, const double *a, const double *y, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    double sum = x[i];
    for (long j = 0; j < n; j++) sum += a[i * n + j] * y[j];
    x[i] = sum;
  }
}

void argmax(int32_t *restrict out, const float *x, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    float top = x[i * n];
    int at = n;
    for (long j = 1; j < n; j++) top = fmaxf(top, x[i * n + j]);
#pragma omp simd reduction(min : at)
    for (int j = 0; j < (int)n; j++) {
      const int place = x[i * n + j] == top ? j : n;
      at = place < at ? place : at;
    }
    out[i] = at;
  }
}

void smooth(double *restrict out, const double *x, long m, long n) {
#pragma omp parallel for
  for (long i = 0; i < m; i++) {
    double level = 0;
    for (long j = 0; j < n; j++) out[i * n + j] = level = 0.9 * level + 0.1 * x[i * n + j];
  }
}
