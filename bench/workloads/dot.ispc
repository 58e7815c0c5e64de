#include "tasks.isph"

task void part(uniform float total[], uniform const float x[], uniform const float y[], uniform int n) {
  float sum = 0;
  foreach (i = BEGIN(n) ... END(n)) sum += x[i] * y[i];
  add_atomically(total, reduce_add(sum));
}

export void dot(uniform float total[], uniform const float x[], uniform const float y[], uniform int n) {
  total[0] = 0;
  launch[THREADS] part(total, x, y, n);
}
