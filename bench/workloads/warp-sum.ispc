#include "tasks.isph"

task void part(uniform float total[], uniform const float values[], uniform int n) {
  float own = 0;
  foreach (i = BEGIN(n) ... END(n)) own += values[i];
  add_atomically(total, reduce_add(own));
}

export void sum(uniform float total[], uniform const float values[], uniform int n) {
  total[0] = 0;
  launch[THREADS] part(total, values, n);
}
