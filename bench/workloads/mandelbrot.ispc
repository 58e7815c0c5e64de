#include "tasks.isph"

task void row(uniform int counts[], uniform int size, uniform int limit, uniform float left, uniform float top,
              uniform float step) {
  const uniform int y = taskIndex;
  const uniform float ci = top + y * step;
  foreach (x = 0 ... size) {
    const float cr = left + x * step;
    float re = 0, im = 0;
    int count;
    for (count = 0; count < limit; count++) {
      if (re * re + im * im > 4) break;
      const float next_re = re * re - im * im + cr, next_im = 2 * re * im + ci;
      // Lanes that have left never read these again, so they need no blend.
      unmasked {
        re = next_re;
        im = next_im;
      }
    }
    counts[y * size + x] = count;
  }
}

export void mandelbrot(uniform int counts[], uniform int size, uniform int limit, uniform float left, uniform float top,
                       uniform float step) {
  launch[size] row(counts, size, limit, left, top, step);
}
