void mandelbrot(int *counts, int size, int limit, float left, float top, float step) {
  // Rows differ widely in cost.
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < size; y++) {
    for (int x = 0; x < size; x++) {
      const float cr = left + x * step, ci = top + y * step;
      float re = 0, im = 0;
      int count = 0;
      while (count < limit && re * re + im * im <= 4) {
        const float next = re * re - im * im + cr;
        im = 2 * re * im + ci;
        re = next;
        count++;
      }
      counts[y * size + x] = count;
    }
  }
}
