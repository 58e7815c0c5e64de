#include "tasks.isph"

task void part(uniform float y[], uniform const int starts[], uniform const int columns[], uniform const float values[],
               uniform const float x[], uniform int rows) {
#ifdef LANE_FOR_EACH_ROW
  foreach (row = BEGIN(rows) ... END(rows)) {
    const int end = starts[row + 1];
    float sum = 0;
    for (int k = starts[row]; k < end; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
#else
  const uniform int end = END(rows);
  for (uniform int row = BEGIN(rows); row < end; row++) {
    float sum = 0;
    foreach (k = starts[row] ... starts[row + 1]) sum += values[k] * x[columns[k]];
    y[row] = reduce_add(sum);
  }
#endif
}

export void sparse_product(uniform float y[], uniform const int starts[], uniform const int columns[],
                           uniform const float values[], uniform const float x[], uniform int rows) {
  launch[THREADS] part(y, starts, columns, values, x, rows);
}
