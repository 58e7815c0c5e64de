// `size` is a multiple of 64.
#include "tasks.isph"

static inline double stepped(uniform const double row[], int x, uniform int size, uniform double rate) {
  return row[x] + rate * (row[x - size] + row[x - 1] + row[x + 1] + row[x + size] - 4 * row[x]);
}

task void rows(uniform double next[], uniform const double u[], uniform int size, uniform double rate) {
  const uniform int inside = size - 2, last_gang = max(size - programCount, programCount);
  for (uniform int y = 1 + BEGIN(inside); y < 1 + END(inside); y++) {
    uniform const double *uniform row = u + y * size;
    uniform double *uniform to = next + y * size;
    // The rim stays as it is, so the first and the last gang of a row are partial.
    foreach (x = 1 ... min(programCount, size - 1)) to[x] = stepped(row, x, size, rate);
    for (uniform int x = programCount; x < last_gang; x += programCount)
      STORE(to + x, stepped(row, x + programIndex, size, rate));
    foreach (x = last_gang ... size - 1) to[x] = stepped(row, x, size, rate);
  }
  memory_barrier();
}

export void heat_step(uniform double next[], uniform const double u[], uniform int64 size, uniform double rate) {
  launch[THREADS] rows(next, u, size, rate);
}
