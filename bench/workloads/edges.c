// The filter of examples/edges. The ends of a row are done apart, so that the loops between them vectorise.
#include <math.h>
#include <stdint.h>

static inline int clamp(int i, int extent) { return i < 0 ? 0 : i >= extent ? extent - 1 : i; }

static inline float blur(float a, float b, float c, float d, float e) { return (a + 4 * b + 6 * c + 4 * d + e) / 16; }

static inline float blur_clamped(const float *row, int x, int width) {
  return blur(row[clamp(x - 2, width)], row[clamp(x - 1, width)], row[x], row[clamp(x + 1, width)],
              row[clamp(x + 2, width)]);
}

static inline uint8_t sobel(const float *up, const float *row, const float *down, int left, int x, int right) {
  const float dx = up[right] + 2 * row[right] + down[right] - (up[left] + 2 * row[left] + down[left]);
  const float dy = down[left] + 2 * down[x] + down[right] - (up[left] + 2 * up[x] + up[right]);
  const int level = (int)(sqrtf(dx * dx + dy * dy) + 0.5f);
  return level < 255 ? level : 255;
}

// The picture is at least 4 pixels wide.
void edges(uint8_t *restrict out, const uint32_t *restrict pixels, float *restrict gray, float *restrict half_blurred,
           float *restrict blurred, int height, int width) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < height * width; i++) {
    const uint32_t p = pixels[i];
    const float luma = 0.299f * (p & 255) + 0.587f * (p >> 8 & 255) + 0.114f * (p >> 16 & 255);
    gray[i] = 128 + (luma - 128) * (p >> 24) * (1.0f / 255);
  }

#pragma omp parallel for schedule(static)
  for (int y = 0; y < height; y++) {
    const float *row = gray + y * width;
    float *to = half_blurred + y * width;
    for (int x = 0; x < 2; x++) to[x] = blur_clamped(row, x, width);
    for (int x = 2; x < width - 2; x++) to[x] = blur(row[x - 2], row[x - 1], row[x], row[x + 1], row[x + 2]);
    for (int x = width - 2; x < width; x++) to[x] = blur_clamped(row, x, width);
  }

#pragma omp parallel for schedule(static)
  for (int y = 0; y < height; y++) {
    const float *rows[5];
    for (int k = 0; k < 5; k++) rows[k] = half_blurred + clamp(y + k - 2, height) * width;
    for (int x = 0; x < width; x++) blurred[y * width + x] = blur(rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x]);
  }

#pragma omp parallel for schedule(static)
  for (int y = 0; y < height; y++) {
    const float *row = blurred + y * width;
    const float *up = blurred + clamp(y - 1, height) * width, *down = blurred + clamp(y + 1, height) * width;
    uint8_t *to = out + y * width;
    const int last = width - 1;
    to[0] = sobel(up, row, down, 0, 0, 1);
    for (int x = 1; x < last; x++) to[x] = sobel(up, row, down, x - 1, x, x + 1);
    to[last] = sobel(up, row, down, last - 1, last, last);
  }
}
