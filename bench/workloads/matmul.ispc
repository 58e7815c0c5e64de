// The same loops as in C, in i, k, j order.
#include "tasks.isph"

task void row(uniform float c[], uniform const float a[], uniform const float b[], uniform int size) {
  const uniform int i = taskIndex;
  uniform float *uniform to = c + i * size;
  foreach (j = 0 ... size) to[j] = 0;
  for (uniform int k = 0; k < size; k++) {
    const uniform float factor = a[i * size + k];
    uniform const float *uniform from = b + k * size;
    foreach (j = 0 ... size) to[j] += factor * from[j];
  }
}

export void multiply(uniform float c[], uniform const float a[], uniform const float b[], uniform int64 size) {
  launch[size] row(c, a, b, size);
}
