// The filter of examples/edges. The ends of a row are done apart, so that the gangs between them need no gather.
#include "tasks.isph"

#define EACH_ROW for (uniform int y = BEGIN(height); y < END(height); y++)
#define ROW(image, y) (image + clamp(y, 0, height - 1) * width)

typedef uniform const float *uniform Row;

static inline float blur(float a, float b, float c, float d, float e) {
  return (a + 4 * b + 6 * c + 4 * d + e) * 0.0625f;
}

static inline int sobel(Row up, Row row, Row down, int left, int x, int right) {
  const float dx = up[right] + 2 * row[right] + down[right] - (up[left] + 2 * row[left] + down[left]);
  const float dy = down[left] + 2 * down[x] + down[right] - (up[left] + 2 * up[x] + up[right]);
  return min((int)(sqrt(dx * dx + dy * dy) + 0.5f), 255);
}

task void to_gray(uniform float gray[], uniform const unsigned int pixels[], uniform int n) {
  foreach (i = BEGIN(n) ... END(n)) {
    const unsigned int p = pixels[i];
    const float luma = 0.299f * (int)(p & 255) + 0.587f * (int)(p >> 8 & 255) + 0.114f * (int)(p >> 16 & 255);
    gray[i] = 128 + (luma - 128) * (int)(p >> 24) * (1.0f / 255);
  }
}

task void blur_rows(uniform float out[], uniform const float image[], uniform int height, uniform int width) {
  EACH_ROW {
    Row row = ROW(image, y);
    foreach (x = 2 ... width - 2) out[y * width + x] = blur(row[x - 2], row[x - 1], row[x], row[x + 1], row[x + 2]);
    foreach (k = 0 ... 4) {
      const int x = k < 2 ? k : width - 4 + k, last = width - 1;
      out[y * width + x] =
          blur(row[max(x - 2, 0)], row[max(x - 1, 0)], row[x], row[min(x + 1, last)], row[min(x + 2, last)]);
    }
  }
}

task void blur_columns(uniform float out[], uniform const float image[], uniform int height, uniform int width) {
  EACH_ROW {
    Row a = ROW(image, y - 2), b = ROW(image, y - 1), c = ROW(image, y), d = ROW(image, y + 1), e = ROW(image, y + 2);
    foreach (x = 0 ... width) out[y * width + x] = blur(a[x], b[x], c[x], d[x], e[x]);
  }
}

task void find(uniform unsigned int8 out[], uniform const float image[], uniform int height, uniform int width) {
  EACH_ROW {
    Row up = ROW(image, y - 1), row = ROW(image, y), down = ROW(image, y + 1);
    foreach (x = 1 ... width - 1) out[y * width + x] = sobel(up, row, down, x - 1, x, x + 1);
    foreach (k = 0 ... 2) {
      const int x = k * (width - 1);
      out[y * width + x] = sobel(up, row, down, max(x - 1, 0), x, min(x + 1, width - 1));
    }
  }
}

export void edges(uniform unsigned int8 out[], uniform const unsigned int pixels[], uniform float gray[],
                  uniform float half_blurred[], uniform float blurred[], uniform int height, uniform int width) {
  launch[THREADS] to_gray(gray, pixels, height * width);
  sync;
  launch[THREADS] blur_rows(half_blurred, gray, height, width);
  sync;
  launch[THREADS] blur_columns(blurred, half_blurred, height, width);
  sync;
  launch[THREADS] find(out, blurred, height, width);
}
